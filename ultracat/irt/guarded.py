"""The posterior behind the default test. It rests on a bank, on earlier runs or on both, and expects lapses."""

import math
from dataclasses import replace

import numpy as np

from ultracat.data.arrays import Floats, Ints
from ultracat.data.results import Estimate
from ultracat.irt.bank import Bank
from ultracat.irt.belief import Belief, quantiles
from ultracat.irt.follow_up import FollowUp
from ultracat.irt.history import History, history_prior
from ultracat.irt.prior import Prior, prior_for, side_by_side

# The score and the findings take lapses to be this much rarer than the interval does.
_DOUBT_OF_LAPSES = 0.12
# Each end of the interval takes the lapses that would move it to be this much likelier still.
_SUSPICION = 1.8
_BANK_BESIDE_HISTORY = 0.25
# Where a bank pins the score down, a small lapse would break the interval. So a test spends up to this share of its
# items on checking the surest ones. It spends all of that once its error is this small beside a random sample's.
_CHECK_SHARE, _PINNED = 0.42, 0.25
_GOLDEN_RATIO = (1 + math.sqrt(5)) / 2
# A bank's widening is measured on `targeted`, whose intervals are narrower than these by about this factor.
_WIDER_ALREADY = 1.3
# This many imagined surprises keep a few close graded scores from claiming no noise.
_SURPRISES = 2.0


def guarded_prior(bank: Bank | None, rows: Ints | None, history: History | None) -> Prior:
    if bank is None or rows is None:
        assert history is not None
        return history_prior(history)
    banked = prior_for(bank, rows, expect_lapses=True)
    banked = replace(banked, widening=max(1.0, banked.widening / _WIDER_ALREADY))
    if history is None:
        return banked
    ease = np.where(rows < 0, 0, 4 * (bank.item_means[rows] - bank.item_means.mean()))
    return side_by_side(history_prior(history, ease), banked, _BANK_BESIDE_HISTORY)


class GuardedBelief(Belief):
    def __init__(self, prior: Prior, item_weights: Floats) -> None:
        super().__init__(prior, item_weights)
        self._squared_errors, self._partial_credit = _SURPRISES, 0.0

    def _note_answer(self, score: float, chances: Floats) -> None:
        """A graded score varies less about its prediction than a right-or-wrong one, and so says more."""
        weights = np.exp(self._log_weights - self._log_weights.max())
        self._squared_errors += (score - float(weights @ chances / weights.sum())) ** 2
        self._partial_credit += score * (1 - score)
        self._dispersion = self._squared_errors / (self._squared_errors + self._partial_credit)

    def estimate(self) -> Estimate:
        forecast = self.forecast
        return self.stretched(self._interval(forecast.weights, forecast.scores, forecast.deviations), self.stretch)

    def estimate_with(self, follow_up: FollowUp, drawn: Ints, scores: Floats) -> Estimate:
        """Updates each kind's prediction of the benchmark score with what a random sample has measured."""
        forecast, likely = self.forecast, self._likely_weights()
        predicted_score = likely @ forecast.scores
        error = follow_up.error_of(likely @ forecast.chances, self.item_weights, drawn, scores)
        centres = predicted_score + self.stretch * (forecast.scores - predicted_score)
        doubts = np.square(self.stretch * forecast.deviations)
        gaps, totals = predicted_score + error.shortfall - centres, doubts + error.variance
        surprises = np.square(gaps) / totals + np.log(totals)
        weights = forecast.weights * np.exp((surprises.min() - surprises) / 2)
        gains = doubts / totals
        return self.stretched(self._interval(weights, centres + gains * gaps, np.sqrt(gains * error.variance)), 1.0)

    def _interval(self, weights: Floats, centres: Floats, deviations: Floats) -> Estimate:
        floors, slips = (self.prior.lapses[self.forecast.live] > 0).T
        [low] = quantiles(weights * np.where(slips, _SUSPICION, 1), centres, deviations, [0.025])
        [middle] = quantiles(self._doubting_lapses(weights), centres, deviations, [0.5])
        [high] = quantiles(weights * np.where(floors, _SUSPICION, 1), centres, deviations, [0.975])
        return Estimate(middle, min(low, middle), max(high, middle))

    def follow_up(self, seed: int) -> FollowUp:
        weights = np.where(self.open_weights > 0, self.item_weights, 0)
        return FollowUp(weights, self.forecast.weights @ self.forecast.chances, seed)

    def checks(self, count: int) -> Ints:
        """Says for the next turns whether to ask an item that is sure to be right (1), wrong (-1) or neither (0)."""
        # Multiples of the golden ratio spread any share evenly over the turns.
        places = (len(self._asked) + 1 + np.arange(count)) * _GOLDEN_RATIO % 1
        forecast = self.forecast
        familiar = forecast.weights * self.prior.familiar[forecast.live]
        if not familiar.any():
            return np.zeros(count, int)
        without_lapses = forecast.weights[~self.prior.lapses[forecast.live].any(1)].sum()
        of_random = np.average(forecast.deviations, weights=familiar) * 2 * math.sqrt(len(self._asked) + 1)
        share = _CHECK_SHARE * familiar.sum() / without_lapses * min(1, _PINNED / of_random)
        # A slip costs in proportion to the score, and a floor adds in proportion to the rest.
        score = forecast.weights @ forecast.scores
        return np.asarray((places < share * score).astype(int) - (places > 1 - share * (1 - score)))

    def lapses(self, least: float) -> tuple[float, float]:
        """Returns how likely the model is to have a floor, and a slip, of at least this rate."""
        rates, weights = self.prior.lapses[self.forecast.live], self._likely_weights()
        floor, slip = (math.fsum(weights[own >= least]) for own in rates.T)
        return floor, slip

    def _likely_weights(self) -> Floats:
        weights = self._doubting_lapses(self.forecast.weights)
        return np.asarray(weights / weights.sum())

    def _doubting_lapses(self, weights: Floats) -> Floats:
        return weights * np.where(self.prior.lapses[self.forecast.live].any(1), _DOUBT_OF_LAPSES, 1)
