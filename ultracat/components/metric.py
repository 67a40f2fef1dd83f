"""The interfaces of metrics."""

from abc import ABC, abstractmethod
from collections.abc import Awaitable, Callable, Sequence
from typing import Any, ClassVar, Literal, Protocol

import numpy.typing as npt
from pydantic import Field

from ultracat.components.interfaces import Mode
from ultracat.components.options import Choice, Options
from ultracat.data.items import Item
from ultracat.data.requests import Message
from ultracat.data.results import Answer, Grade

Scorer = Callable[[Answer, Item], Awaitable[Grade]]
# Given messages, a limit on tokens and a test of which replies are worth caching: the reply without its reasoning,
# or None if it was cut off.
AskJudge = Callable[[tuple[Message, ...], int, Callable[[str], bool]], Awaitable[str | None]]
# What a person is asked of an answer: whether it is right, a rating from 1 to 10, or if it beats the reference.
Scale = Literal["correct", "rating", "preference"]


class Grading(Protocol):
    """What a metric may ask of the run when it opens."""

    # The fewest samples that an item has.
    samples: int

    async def scorer(self, metric: Choice) -> Scorer:
        """Another metric's `grade`. It runs once for each answer, however many metrics ask for it."""

    async def component(self, kind: str, choice: Choice) -> Any:
        """A component with `open` and `close`, such as a sandbox: opened, shared, and closed with the run."""

    async def judge(self) -> AskJudge:
        """The run's judge. Its calls are cached, retried and counted, and the result is marked as judged."""

    def person(self) -> Callable[[Answer, Item], Awaitable[float]]:
        """Waits for a score from the page of `ultracat review`."""


class Metric(Options, ABC):
    """Scores an answer from 0 to 1. The benchmark's score is the mean over its items."""

    # None serves both. Under likelihood, an answer's text is the letter of the likeliest option.
    mode: ClassVar[Mode | None] = "generate"
    label: str | None = Field(None, description="Name in the results, if not the metric's own.")

    def default_label(self) -> str | None:
        """Where its options belong in its name, as in pass@10."""
        return None

    def scale(self) -> Scale:
        """How a person would grade what this metric grades."""
        return "correct"

    async def open(self, grading: Grading) -> None:
        """Get ready, or raise UserError. It is called before any request."""

    async def close(self) -> None:
        """Release everything. It is also called after `open` has failed."""

    def score(self, answer: Answer, item: Item) -> float:
        """Score one sample. A generated reply with no answer in it scores 0 without this call."""
        raise NotImplementedError(f"{type(self).__name__} has neither `score` nor `grade`")

    async def grade(self, answer: Answer, item: Item) -> float | Grade:
        """In place of `score`, to await something or to give a reason. Raising makes the item an error."""
        return self.score(answer, item)

    def combine(self, scores: Sequence[float], answers: Sequence[Answer]) -> float:
        """An item's score from those of its samples."""
        return sum(scores) / len(scores)

    def chosen(self, answer: Answer) -> int:
        """The option that the model picked, by this metric's reading of the likelihoods."""
        return answer.logprobs.index(max(answer.logprobs))


class CorpusMetric(Metric):
    """A function of all items together, such as BLEU. Its `score` only describes the single item."""

    bounds: ClassVar[tuple[float, float]] = (0.0, 1.0)
    percent: ClassVar[bool] = True
    # How often `total` is called for the standard error.
    resamples: ClassVar[int] = 200
    # True if a sample of the items says nothing fair about it. It is then left out of a partial result.
    needs_every_item: ClassVar[bool] = False

    @abstractmethod
    def tally(self, answer: Answer, item: Item) -> Sequence[Any]:
        """What the item contributes: JSON values, equally many for each. The answer's text may be None."""

    @abstractmethod
    def total(self, tallies: npt.NDArray[Any]) -> float:
        """From a row for each item, in any order. The array holds floats if it can, or else objects."""
