"""Draws with unequal chances, which favour the items whose scores are uncertain."""

import numpy as np

from ultracat.data.arrays import Floats, Ints


def race_order(sizes: Floats, clocks: Floats) -> Ints:
    """Orders items by an exponential race, which is a draw without replacement, in proportion to size."""
    return np.argsort(clocks / sizes)


def cautious_variance(seen: float, predicted: float) -> float:
    """A few answers can miss rare surprises, so a low observed variance is raised halfway to the predicted one."""
    return max(seen, (seen + predicted) / 2)
