"""Loaders, strategies and postprocessors."""

from abc import ABC, abstractmethod
from collections.abc import Awaitable, Callable, Iterable, Mapping, Sequence
from pathlib import Path
from typing import Any, ClassVar, Literal, Protocol

from ultracat.components.options import Options
from ultracat.data.items import Item, Question
from ultracat.data.requests import Step, Task

Mode = Literal["generate", "likelihood"]


class Loader(Options, ABC):
    """Fetches a dataset's rows. The benchmark file says how a row becomes an item."""

    @abstractmethod
    def rows(self, split: str, subject: str | None, folder: Path) -> Iterable[Mapping[str, Any]]:
        """Gives the rows of a split, always in the same order. Relative paths start at `folder`.

        In place of a row that it cannot read, it may give `{"__fault__": why}`.
        """

    def unsafe_options(self) -> set[str]:
        return {name for name, value in self if "://" in str(value)}

    def text(self, name: str) -> str:
        """Returns a text that belongs to no single row. A field's expression gets it as `text(name)`."""
        raise KeyError(name)

    def origin(self) -> str | None:
        """Names the version of the data that `rows` gave, which the run folder records."""
        return None


class Setting(Protocol):
    """What a strategy may know of the run. It never holds the key of the strategy's question, or any score."""

    seed: int
    # The number of solved examples that the protocol asks for.
    shots: int
    # True if prompts are messages.
    chat: bool
    # True if the model writes its answer, and false if the options' likelihoods are compared.
    generates: bool

    def room(self, usual: int) -> int:
        """Returns the token limit for an intermediate reply. Give it as `Task.free_tokens` if the user has set none.

        A chat model gets as much room as for its answer. A base model needs an end, and gets `usual`.
        """

    def candidates(self, question: Question) -> Sequence[Question]:
        """Returns the questions that may serve as this question's shots. They have no keys."""

    def examples(self, question: Question, order: Iterable[int], keep_twins: bool = False) -> tuple[Item, ...]:
        """Returns the first `shots` candidates in this order, with their keys.

        The question itself is passed over. So are its duplicates, the other parts of its problem and, as the
        protocol's `near_shots` says, its near copies, unless `keep_twins` is true.
        """

    def answer(self, step: Step, question: Question, plain: bool = False) -> str | None:
        """Returns the answer that the postprocessors read in a reply. With `plain`, only the model-level ones run."""

    def ids(self, question: Question) -> Sequence[str]:
        """Returns the ids of the items loaded with this question. They are in the order of their source."""


Ask = Callable[[Task], Awaitable[Step]]


class Strategy(Options, ABC):
    """Changes a task before handing it on, or hands it on several times. Strategies form a chain."""

    @abstractmethod
    async def solve(self, task: Task, ask: Ask, setting: Setting) -> Step:
        """Awaits `ask(task)` once or more, and returns the step whose reply is to be graded.

        It must depend on its arguments alone, so that an item gets the same prompt in every run.
        """


class Postprocessor(Options, ABC):
    """Reads the answer out of a reply, as one link in a chain."""

    # Set this where space around the answer matters, as indentation does. Otherwise the answer is stripped.
    keeps_space: ClassVar[bool] = False
    # Set this where the answer is the reply's tool calls. `extract` then decides only on a reply that makes none.
    reads_calls: ClassVar[bool] = False

    @abstractmethod
    def extract(self, text: str, question: Question, cut_off: bool) -> str | None:
        """Returns the text for the next link, or None if the reply holds no answer.

        `cut_off` is true if a limit on tokens ended the reply. Raise UnfinishedError if it ends before its answer.
        """

    def key(self, text: str, question: Question) -> str:
        """Rewrites an accepted answer in the form that `extract` gives, so that a right reply can match it."""
        return text
