"""The textbook adaptive test: one ability, and the most informative item next (Lord, 1980)."""

from collections import Counter
from typing import Any, Literal

import numpy as np
from pydantic import Field

from ultracat import Bools, Draws, Floats, Ints, ItemTest, Pool, UserError
from ultracat.irt import Ability, eap_ability, information, ml_ability, probability
from ultracat_builtin.selectors.banked import BankSelector, BankTest


class Fisher(BankSelector):
    """The classical test: maximum Fisher information at the current ability. 20 items by default.

    It uses a one-ability bank's curves, or the 3PL curves that a default bank also holds. `details` has `ability`,
    `ability_se` and `curve_score`, which is read off the test's curve. An interval on that curve alone is too narrow,
    so the score and the interval come from the same posterior as those of `targeted`.
    """

    ability: Literal["eap", "ml"] = Field("eap", description="Posterior mean, or maximum likelihood within ±6.")
    se: float | None = Field(None, gt=0, description="Stop when the ability's standard error is this low.")
    balance: bool = Field(False, description="Ask each concept in proportion to its share of the items.")
    exposure: int = Field(1, ge=1, description="Draw each item at random from this many of the best.")

    def start(self, pool: Pool, seed: int) -> ItemTest:
        return _FisherTest(pool, seed, self)

    def default_length(self, pool_size: int) -> int:
        return pool_size if self.se else 20


class _FisherTest(BankTest):
    def __init__(self, pool: Pool, seed: int, options: Fisher) -> None:
        super().__init__(pool)
        assert pool.bank is not None and pool.bank_rows is not None
        self._options = options
        self._seed = seed
        self._curves = pool.bank.curves.of(pool.bank_rows)
        self._calibrated = pool.bank_rows >= 0
        self._members = _members(pool.concepts) if options.balance else {}
        if options.balance and not self._members:
            raise UserError("balancing needs items with concepts or subjects")

    def round_size(self, asked: int) -> int:
        return 1

    def choose(self, count: int, asked: Ints, scores: Floats) -> Draws:
        ability = self._ability(asked, scores, choosing=True)
        if self._options.se and len(asked) and self._ability(asked, scores).error <= self._options.se:
            count = 0
        values = information(self._curves, ability.value)
        available = self._calibrated.copy()
        available[asked] = False
        chosen: list[int] = []
        chances = []
        while len(chosen) < count and available.any():
            candidates = self._due_concept(available, [*asked, *chosen]) if self._members else available
            best = _best(np.where(candidates, values, -1), min(self._options.exposure, int(candidates.sum())))
            # The randomesque method of Kingsbury and Zara (1989).
            turn = len(asked) + len(chosen)
            chosen.append(int(best[np.random.default_rng([self._seed, turn]).integers(len(best))]))
            chances.append(1 / len(best))
            available[chosen[-1]] = False
        return Draws(np.array(chosen, np.intp), np.array(chances))

    def details(self, asked: Ints, scores: Floats) -> dict[str, Any]:
        ability = self._ability(asked, scores)
        known = self._calibrated
        curve = np.average(probability(self._curves, ability.value)[known], weights=self.pool.weights[known])
        return {"ability": ability.value, "ability_se": ability.error, "curve_score": float(curve)}

    def _ability(self, asked: Ints, scores: Floats, choosing: bool = False) -> Ability:
        # Until there is a right and a wrong answer, the likelihood would send the test to the scale's end.
        one_sided = not len(scores) or scores.min() == scores.max()
        use_ml = self._options.ability == "ml" and not (choosing and one_sided)
        return (ml_ability if use_ml else eap_ability)(self._curves.of(asked), scores)

    def _due_concept(self, available: Bools, asked: list[int]) -> Bools:
        """The available items of the concept that is furthest behind its share."""
        counts = Counter(concept for position in asked for concept in self.pool.concepts[position] or ("",))
        turn = (len(asked) + 1) / len(available)
        for concept in sorted(self._members, key=lambda one: counts[one] - turn * len(self._members[one])):
            candidates = np.zeros_like(available)
            candidates[self._members[concept]] = True
            if (candidates := candidates & available).any():
                break
        return candidates


def _members(concepts: list[tuple[str, ...]]) -> dict[str, Ints]:
    members: dict[str, list[int]] = {}
    for position, own in enumerate(concepts):
        for concept in own or ("",):
            members.setdefault(concept, []).append(position)
    if set(members) == {""}:
        return {}
    return {concept: np.array(members[concept]) for concept in sorted(members)}


def _best(values: Floats, count: int) -> Ints:
    return np.array([values.argmax()]) if count == 1 else np.sort(np.argpartition(-values, count - 1)[:count])
