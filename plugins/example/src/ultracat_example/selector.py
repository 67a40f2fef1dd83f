import numpy as np
from pydantic import Field

from ultracat import Draws, Estimate, Floats, Ints, ItemTest, Pool, Selector
from ultracat.stats import sample_interval


class SpotCheck(Selector):
    """A short random sample, whatever the benchmark's size."""

    length: int = Field(30, ge=1, description="Items to ask, unless --max-items or --precision is given.")

    def start(self, pool: Pool, seed: int) -> ItemTest:
        return _Shuffled(pool, seed)

    def default_length(self, pool_size: int) -> int:
        return self.length


class _Shuffled(ItemTest):
    def __init__(self, pool: Pool, seed: int) -> None:
        self._pool = pool
        self._order = np.random.default_rng(seed).permutation(len(pool))

    def choose(self, count: int, asked: Ints, scores: Floats) -> Draws:
        return Draws(self._order[len(asked) : len(asked) + count])

    def estimate(self, asked: Ints, scores: Floats) -> Estimate:
        return sample_interval(scores, self._pool.weights[asked], len(self._pool))
