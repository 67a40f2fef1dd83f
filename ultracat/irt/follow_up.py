"""The random sample that follows the targeted items of a long test.

What a bank gets wrong about a model does not shrink with more targeted answers. Answers to random items measure it.
"""

from typing import NamedTuple

import numpy as np

from ultracat.data.arrays import Bools, Floats, Ints
from ultracat.stats import cautious_variance, race_order

# Added to each predicted variance, so that no item's chance of being drawn is tiny.
_VARIANCE_FLOOR = 0.01
_NEWTON_STEPS = 30


class Measurement(NamedTuple):
    """An unbiased estimate of how far the predictions fall short of the benchmark score."""

    shortfall: float
    variance: float


class FollowUp:
    """A random order of the items with a weight above 0, which favours those whose scores are uncertain."""

    def __init__(self, weights: Floats, predicted: Floats, seed: int) -> None:
        self._sizes = weights * np.sqrt(predicted * (1 - predicted) + _VARIANCE_FLOOR)
        members = np.flatnonzero(self._sizes)
        clocks = np.random.default_rng([seed, 1]).exponential(size=len(members))
        self._order = members[race_order(self._sizes[members], clocks)]

    def holds(self, items: Ints) -> Bools:
        return np.asarray(self._sizes[items] > 0)

    def after(self, asked: Ints, count: int) -> Ints:
        start = np.count_nonzero(self.holds(asked))
        return self._order[start : start + count]

    def error_of(self, predicted: Floats, weights: Floats, drawn: Ints, scores: Floats) -> Measurement:
        """Estimates by how much the predictions fall short of the benchmark score, as a ratio (Hájek, 1971)."""
        chances = self._chances(len(drawn))[drawn]
        stands_for, guesses = weights[drawn] / chances, predicted[drawn]
        stands_for *= weights[self._order].sum() / stands_for.sum()
        residuals = scores - guesses
        factors = (1 - chances) * np.square(stands_for)
        seen = float(factors @ np.square(residuals - np.average(residuals, weights=stands_for)))
        expected = float(factors @ (guesses * (1 - guesses) + _VARIANCE_FLOOR))
        return Measurement(float(stands_for @ residuals), max(cautious_variance(seen, expected), 1e-12))

    def _chances(self, count: int) -> Floats:
        """Returns each item's chance of being among the first `count`, from the time that the race then takes."""
        time = 0.0
        for _ in range(_NEWTON_STEPS):
            waiting = np.exp(-time * self._sizes)
            missing = count - (1 - waiting).sum()
            if missing < 1e-3:
                break
            time += missing / (waiting @ self._sizes)
        return np.asarray(-np.expm1(-time * self._sizes))
