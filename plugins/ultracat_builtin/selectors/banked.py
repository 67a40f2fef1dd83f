"""Selectors that estimate the benchmark score with a bank's predictions."""

from typing import Any, ClassVar

import numpy as np

from ultracat import Draws, Estimate, Floats, Ints, ItemTest, Pool, Selector, UserError
from ultracat.irt import Belief, most_telling, prior_for
from ultracat.stats import cautious_variance, interval_from_variance, race_order

# Added to each predicted variance, so that no item's chance of being drawn is tiny.
_VARIANCE_FLOOR = 0.02


class BankSelector(Selector):
    uses_bank: ClassVar[bool] = True


class BankTest(ItemTest):
    """A test that estimates the score from the bank's posterior, which is valid however the items were chosen."""

    def __init__(self, pool: Pool) -> None:
        if pool.bank is None or pool.bank_rows is None:
            other = "stratified" if pool.history is None else "guided"
            raise UserError(f"this selector needs a bank. Give --bank, or use --selector {other}")
        self.pool = pool
        self._about = pool.bank.about
        self._belief = Belief(prior_for(pool.bank, pool.bank_rows), pool.weights)

    def belief(self, asked: Ints, scores: Floats) -> Belief:
        self._belief = self._belief.given(asked, scores)
        return self._belief

    def estimate(self, asked: Ints, scores: Floats) -> Estimate:
        return self.belief(asked, scores).estimate()

    def notes(self) -> list[str]:
        weakness = self._bank_weakness()
        return [f"Warning: this interval relies on the bank, which {weakness}. `sampled` does not."] if weakness else []

    def _bank_weakness(self) -> str | None:
        if not self.pool.same_protocol:
            known = self._about.protocol
            return f"comes from another protocol ({known})" if known else "knows its items by id only"
        return self._about.weakness

    def round_size(self, asked: int) -> int:
        # The first answers change the picture most, so the first rounds are short.
        return max(4, min(16, asked // 5), asked // 16)


class Targeted(BankSelector):
    """Asks what most narrows the benchmark score. The most accurate, under the bank's own protocol.

    It rarely asks the hardest and easiest items, so its interval often misses a model that has memorised items or loses
    answers. `details.unfamiliar` is how likely the model is to be unlike the bank's.
    """

    def start(self, pool: Pool, seed: int) -> ItemTest:
        return _TargetedTest(pool)


class _TargetedTest(BankTest):
    def choose(self, count: int, asked: Ints, scores: Floats) -> Draws:
        return Draws(most_telling(self.belief(asked, scores), count))

    def details(self, asked: Ints, scores: Floats) -> dict[str, Any]:
        return {"method": "targeted", "unfamiliar": round(self.belief(asked, scores).forecast.unfamiliar, 3)}


class Sampled(BankSelector):
    """Draws at random, favouring uncertain items. Unbiased however wrong the bank is."""

    def start(self, pool: Pool, seed: int) -> ItemTest:
        return _SampledTest(pool, seed)


class _SampledTest(BankTest):
    """Each draw gives an unbiased estimate: the predicted score, plus the draw's residual divided by its chance."""

    def __init__(self, pool: Pool, seed: int) -> None:
        super().__init__(pool)
        self._seed = seed
        # For each draw: its chance, its prediction, the predicted rest, and its estimate's predicted variance.
        self._draws: Floats = np.empty((0, 4))

    def choose(self, count: int, asked: Ints, scores: Floats) -> Draws:
        belief = self.belief(asked, scores)
        weights = np.where(belief.open_weights > 0, self.pool.weights, 0)
        predicted = belief.forecast.weights @ belief.forecast.chances
        sizes = weights * np.sqrt(predicted * (1 - predicted) + _VARIANCE_FLOOR)
        clocks = np.random.default_rng([self._seed, len(asked)]).exponential(size=len(sizes))
        open_items = np.flatnonzero(sizes)
        chosen = open_items[race_order(sizes[open_items], clocks[open_items])[:count]]

        def remaining(values: Floats) -> Floats:
            return np.asarray(values.sum() - np.cumsum(values[chosen]) + values[chosen])

        spreads = np.square(weights) * predicted * (1 - predicted) / np.maximum(sizes, 1e-300)
        chances = sizes[chosen] / remaining(sizes)
        rows = [
            chances,
            predicted[chosen],
            remaining(weights * predicted),
            remaining(sizes) * remaining(spreads),
        ]
        self._draws = np.concatenate([self._draws[: len(asked)], np.column_stack(rows)])
        return Draws(chosen, np.minimum(chances, 1))

    def estimate(self, asked: Ints, scores: Floats) -> Estimate:
        chances, predicted, rest, expected = self._draws[: len(asked)].T
        weights = self.pool.weights[asked]
        known = np.cumsum(weights * scores) - weights * scores
        estimates = known + rest + weights * (scores - predicted) / chances
        # Later draws have fewer items to guess at. These shares make uniform draws give the plain mean.
        left = len(self.pool) - np.arange(len(asked))
        shares = 1 / (left * (left - 1.0))
        shares /= shares.sum()
        score = float(shares @ estimates)
        seen = float(np.square(shares) @ np.square(estimates - score))
        variance = cautious_variance(seen, float(np.square(shares) @ expected))
        return interval_from_variance(min(1.0, max(0.0, score)), variance, len(asked), len(self.pool))

    def details(self, asked: Ints, scores: Floats) -> dict[str, Any]:
        return {"method": "sampled"}

    def notes(self) -> list[str]:
        weakness = self._bank_weakness()
        return [f"The bank {weakness}, so items were drawn at random with its guidance."] if weakness else []
