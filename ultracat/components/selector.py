"""The interface of item selection."""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from typing import Any, ClassVar, NamedTuple

from ultracat.components.options import Options
from ultracat.data.arrays import Floats, Ints
from ultracat.data.results import Estimate
from ultracat.irt.bank import Bank
from ultracat.irt.history import History


@dataclass(frozen=True)
class Pool:
    """The items that a test may ask, by position. It holds no text, and no score of the model under test."""

    # Each item's share of the benchmark's score. They sum to 1.
    weights: Floats
    # Each item's subject, numbered from 0.
    subjects: Ints
    # Each item's concepts, or else its subject. They are empty where the items have neither.
    concepts: list[tuple[str, ...]]
    bank: Bank | None = None
    # Each item's row in the bank, or -1 where it is uncalibrated.
    bank_rows: Ints | None = None
    # False if the bank's responses are known to come from another protocol.
    same_protocol: bool = True
    history: History | None = None

    def __len__(self) -> int:
        return len(self.weights)


class Draws(NamedTuple):
    """The items that a test has chosen, as positions in its pool."""

    positions: Ints
    # Each item's chance of being the one drawn at its turn, where the selector knows it.
    chances: Floats | None = None

    def at(self, turns: Ints) -> "Draws":
        return Draws(self.positions[turns], None if self.chances is None else self.chances[turns])


class ItemTest(ABC):
    """One model's test, in which `asked` holds the pool positions drawn so far and `scores` their scores."""

    # True if `estimate` also holds for another metric's scores, and for any part of `asked`, such as those answered.
    takes_any_scores: ClassVar[bool] = False

    @abstractmethod
    def choose(self, count: int, asked: Ints, scores: Floats) -> Draws:
        """Returns the next `count` items, or none to end the test.

        With a smaller `count` it must return the first of the same items, so that a short run can be extended.
        """

    @abstractmethod
    def estimate(self, asked: Ints, scores: Floats) -> Estimate:
        """Estimates the score on the whole pool, with a 95% interval.

        It must not depend on earlier calls, as it is also called with other scores and with the start of `asked`.
        """

    def under(self, history: History) -> "ItemTest":
        """Returns a copy that estimates another metric under its history, or itself if the test uses no history."""
        return self

    def round_size(self, asked: int) -> int:
        """Says how many items to choose next. Rounds grow in a long test, where a few answers change little."""
        return max(32, asked // 16)

    def details(self, asked: Ints, scores: Floats) -> dict[str, Any]:
        """Returns anything more for the result, such as an ability."""
        return {}

    def findings(self, asked: Ints, scores: Floats) -> list[str]:
        """Returns what the pattern of the answers says about the model, as notes for the result."""
        return []

    def notes(self) -> list[str]:
        """Returns what the reader of the result should know about how the items were chosen."""
        return []


class Selector(Options, ABC):
    """Chooses which items to ask, in rounds, and estimates the score on all of them."""

    # True if every item is asked, whatever the scores. They then all go out in one round.
    exhaustive: ClassVar[bool] = False
    uses_bank: ClassVar[bool] = False

    @abstractmethod
    def start(self, pool: Pool, seed: int) -> ItemTest:
        """Begins a test whose choices depend only on the pool, the seed and the scores."""

    def delegate_for(self, pool: Pool) -> str | None:
        """Names the selector that `start` hands the test to, if any. A resumed run keeps the one it recorded."""
        return None

    def default_length(self, pool_size: int) -> int:
        """Returns the test's length for when neither `max_items` nor `precision` is given."""
        return max(100, pool_size // 10)
