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
# It takes messages, a limit on tokens or None, and a function that says whether a reply is worth caching. It returns
# the judge's reply without its reasoning, or None if the reply was cut off.
AskJudge = Callable[[tuple[Message, ...], int | None, Callable[[str], bool]], Awaitable[str | None]]
# What a person is asked of an answer: whether it is right, a rating from 1 to 10, if it beats the reference, or
# whether it meets each criterion of its rubric.
Scale = Literal["correct", "rating", "preference", "criteria"]


class Grading(Protocol):
    """What a metric may ask of the run when it opens."""

    # Every item has at least this many samples.
    samples: int

    async def scorer(self, metric: Choice) -> Scorer:
        """Returns another metric's `grade`. That runs once for each answer, however many metrics use it."""

    async def component(self, kind: str, choice: Choice) -> Any:
        """Returns an open component, such as a sandbox. The run's metrics share it, and the run closes it."""

    async def judge(self) -> AskJudge:
        """Returns the run's judge. Its calls are cached, retried and counted, and the result is marked as judged."""

    def person(self) -> Callable[[Answer, Item], Awaitable[float]]:
        """Returns a function that waits for a person's score from the page of `ultracat review`."""


class Metric(Options, ABC):
    """Scores an answer from 0 to 1. The benchmark's score is the mean over its items."""

    # The kind of protocol that the metric can score, or None for both. Under likelihood, an answer's text is the
    # letter of the likeliest option.
    mode: ClassVar[Mode | None] = "generate"
    # A judged metric that sets this gets the whole reply as the answer's text, and the key as it was written.
    judges_whole_reply: ClassVar[bool] = False
    label: str | None = Field(None, description="Name in the results, if not the metric's own.")

    def default_label(self) -> str | None:
        """Returns a name for the results that shows the options, such as pass@10. None keeps the plain name."""
        return None

    def scale(self) -> Scale:
        """Says what a person is asked when they grade the same answers."""
        return "correct"

    async def open(self, grading: Grading) -> None:
        """Prepares the metric, or raises UserError. It is called before any request."""

    def check_item(self, item: Item) -> None:
        """Raises UserError if the metric cannot grade this item. It is called for each item before any request."""

    async def close(self) -> None:
        """Releases everything. It is also called after `open` has failed."""

    def score(self, answer: Answer, item: Item) -> float:
        """Scores one sample. A generated reply with no answer in it scores 0 without this call."""
        raise NotImplementedError(f"{type(self).__name__} has neither `score` nor `grade`")

    async def grade(self, answer: Answer, item: Item) -> float | Grade:
        """Override this instead of `score` to await something or to give a reason.

        An exception makes the item an error, which never counts as a wrong answer.
        """
        return self.score(answer, item)

    def combine(self, scores: Sequence[float], answers: Sequence[Answer]) -> float:
        """Returns an item's score, given those of its samples."""
        return sum(scores) / len(scores)

    def variance(self, scores: Sequence[float], answers: Sequence[Answer]) -> float | None:
        """Estimates how much `combine` varies from seed to seed, given two or more samples.

        A metric with its own `combine` may override this. With None, the interval is a wide one that always holds.
        """
        if not self.is_mean_of_samples:
            return None
        mean = sum(scores) / len(scores)
        return sum((score - mean) ** 2 for score in scores) / (len(scores) * (len(scores) - 1))

    @property
    def is_mean_of_samples(self) -> bool:
        return type(self).combine is Metric.combine

    @property
    def gains_from_samples(self) -> bool:
        """Whether more samples measure the same thing more precisely. A vote among more of them is another thing."""
        return self.is_mean_of_samples

    def chosen(self, answer: Answer) -> int:
        """Returns the position of the option that the model picked, as this metric reads the likelihoods."""
        return answer.logprobs.index(max(answer.logprobs))


class CorpusMetric(Metric):
    """A metric that is computed over all items together, such as BLEU. Its `score` only describes a single item."""

    bounds: ClassVar[tuple[float, float]] = (0.0, 1.0)
    percent: ClassVar[bool] = True
    # Set this, with `percent` false, for a metric such as perplexity.
    lower_is_better: ClassVar[bool] = False
    # How often `total` is called for the standard error.
    resamples: ClassVar[int] = 200
    # Set this if the metric cannot be estimated from a sample of the items. A partial result then leaves it out.
    needs_every_item: ClassVar[bool] = False

    @abstractmethod
    def tally(self, answer: Answer, item: Item) -> Sequence[Any]:
        """Returns what the item contributes, as JSON values. Every item must give the same number of them.

        The answer's text is None where no answer could be read.
        """

    @abstractmethod
    def total(self, tallies: npt.NDArray[Any]) -> float:
        """Computes the metric from the tallies, which have a row for each item, in any order.

        The array holds floats if every value is a number, and objects otherwise.
        """
