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
        """The rows of a split, always in the same order. Relative paths start at `folder`."""

    def text(self, name: str) -> str:
        """A text that belongs to the benchmark but to no row; `text(name)` in a field's expression."""
        raise KeyError(name)


class Setting(Protocol):
    """What a strategy may know of the run: never the key of its question, and no score."""

    seed: int
    shots: int
    # Whether prompts are messages, and whether the protocol generates its answer.
    chat: bool
    generates: bool

    def candidates(self, question: Question) -> Sequence[Question]:
        """What its shots may be chosen from, without their keys."""

    def examples(self, question: Question, order: Iterable[int], keep_twins: bool = False) -> tuple[Item, ...]:
        """The first `shots` of the candidates at these positions, with their keys.

        The item itself is passed over. So are its near duplicates and the other parts of its problem, unless kept.
        """

    def answer(self, step: Step, question: Question, plain: bool = False) -> str | None:
        """What the postprocessors read in a generated reply. `plain`: only the model-level ones."""

    def ids(self, question: Question) -> Sequence[str]:
        """The ids of the evaluated rows that it was loaded with, in the source's order."""


Ask = Callable[[Task], Awaitable[Step]]


class Strategy(Options, ABC):
    """Changes a task before handing it on, or hands it on several times. Strategies form a chain."""

    @abstractmethod
    async def solve(self, task: Task, ask: Ask, setting: Setting) -> Step:
        """Return the step whose reply is to be graded. Depend on the arguments alone."""


class Postprocessor(Options, ABC):
    """One link in the chain from a reply to its answer."""

    # True where space around the answer has a meaning, as indentation has. Otherwise it is stripped.
    keeps_space: ClassVar[bool] = False

    @abstractmethod
    def extract(self, text: str, question: Question, cut_off: bool) -> str | None:
        """The text to hand on, or None if it holds no answer. `cut_off`: the token limit ended it."""

    def key(self, text: str, question: Question) -> str:
        """An accepted answer in the form that `extract` gives, so that a right reply can match it."""
        return text
