"""The default test where there is a bank or a history."""

import copy
from dataclasses import replace
from typing import Any, ClassVar

import numpy as np

from ultracat import Draws, Estimate, Floats, Ints, ItemTest, Pool, UserError
from ultracat.irt import FollowUp, GuardedBelief, History, Prior, guarded_prior, most_telling
from ultracat_builtin.selectors.banked import BankSelector

# Each item's worth is scaled at random, so that items of about equal worth are a fair sample of their like.
_RANDOMNESS = 0.15
# After this many targeted items the rest are drawn at random, so that a long test does not rest on the bank.
_TARGETED = 200
# A lapse is reported when it is this likely to touch at least this share of the items.
_SURE, _LEAST_LAPSE = 0.95, 0.04


class Guided(BankSelector):
    """Asks what most narrows the score, by a bank or earlier runs. It allows for memorised items and lost answers.

    `details.memorised` and `details.lossy` say how likely each is to touch 4% of the items or more. Above 0.95, a note
    says so.
    """

    def start(self, pool: Pool, seed: int) -> ItemTest:
        return _GuidedTest(pool, seed)


def _prior_of(pool: Pool) -> Prior:
    leave_bank_out = pool.bank and pool.bank.about.weakness and pool.history
    return guarded_prior(None if leave_bank_out else pool.bank, pool.bank_rows, pool.history)


class _GuidedTest(ItemTest):
    takes_any_scores: ClassVar[bool] = True

    def __init__(self, pool: Pool, seed: int) -> None:
        if pool.bank is None and pool.history is None:
            raise UserError("this selector needs a bank or earlier runs. Give --bank or --history")
        self._pool, self._seed = pool, seed
        self._prior = _prior_of(pool)
        self._appeal = np.exp(_RANDOMNESS * np.random.default_rng(seed).gumbel(size=len(pool))).astype(np.float32)
        self._beliefs: list[GuardedBelief] = []
        self._follow_up: FollowUp | None = None

    def choose(self, count: int, asked: Ints, scores: Floats) -> Draws:
        if len(asked) < _TARGETED:
            belief = self._belief(asked, scores)
            return Draws(most_telling(belief, count, self._appeal, belief.checks(count)))
        self._follow_up = self._follow_up or self._belief(asked, scores).follow_up(self._seed)
        return Draws(self._follow_up.after(asked, count))

    def estimate(self, asked: Ints, scores: Floats) -> Estimate:
        belief = self._belief(asked, scores)
        if self._follow_up is None or not (drawn := self._follow_up.holds(asked)).any():
            return belief.estimate()
        return belief.estimate_with(self._follow_up, asked[drawn], scores[drawn])

    def under(self, history: History) -> ItemTest:
        other = copy.copy(self)
        other._prior, other._beliefs = _prior_of(replace(self._pool, history=history)), []
        return other

    def round_size(self, asked: int) -> int:
        return max(8, min(16, asked // 3), asked // 8)

    def details(self, asked: Ints, scores: Floats) -> dict[str, Any]:
        memorised, lossy = self._belief(asked, scores).lapses(_LEAST_LAPSE)
        return {"method": "guided", "memorised": round(memorised, 3), "lossy": round(lossy, 3)}

    def findings(self, asked: Ints, scores: Floats) -> list[str]:
        memorised, lossy = self._belief(asked, scores).lapses(_LEAST_LAPSE)
        others = "the bank's test takers" if self._pool.history is None else "the earlier runs"
        other_cause = "another protocol" if not self._pool.same_protocol else "an unusual model"
        if memorised > _SURE and lossy > _SURE:
            return [f"The answers depart from those of {others} on the easiest and the hardest items alike."]
        if memorised > _SURE:
            finding = f"The model looks as if it has memorised items: it solves some that {others} put out of reach."
        elif lossy > _SURE:
            finding = f"The model looks lossy, as when its replies are misread: it fails items that {others} make safe."
        else:
            return []
        return [f"{finding} The cause may also be {other_cause}. The interval allows for it."]

    def _belief(self, asked: Ints, scores: Floats) -> GuardedBelief:
        """Returns the belief after the targeted items.

        Two are kept, because items that failed count for the choice of the next and not for the estimate.
        """
        if self._follow_up is not None:
            targeted = ~self._follow_up.holds(asked)
            asked, scores = asked[targeted], scores[targeted]
        for belief in self._beliefs:
            if belief.leads_to(asked, scores):
                return belief.given(asked, scores)
        self._beliefs = [GuardedBelief(self._prior, self._pool.weights).given(asked, scores), *self._beliefs[:1]]
        return self._beliefs[0]
