"""A bank's test takers, item by item. The bank keeps no answers, so these are its model's chances."""

import math

import numpy as np

from ultracat.data.arrays import Floats, Ints
from ultracat.irt.bank import Bank
from ultracat.irt.curves import sigmoid

TOP, MIDDLE = (0.8, 1.0), (0.4, 0.6)
# A larger bank is represented by test takers at even steps of rank.
_MOST_CELLS, _FEWEST_KEPT = 3_000_000, 200
# The fewest peers, and their share of the bank.
_OF_A_LEVEL, _ALIKE = (40, 0.15), (10, 0.05)

_erf = np.frompyfunc(math.erf, 1, 1)


class Population:
    def __init__(self, bank: Bank) -> None:
        self.bank = bank
        order = np.argsort(bank.taker_scores, kind="stable")
        kept = min(len(order), max(_FEWEST_KEPT, _MOST_CELLS // len(bank.ids)))
        order = order[((np.arange(kept) + 0.5) * len(order) / kept).astype(int)]
        self.scores = bank.taker_scores[order]
        self._abilities = bank.factors.abilities[order]
        self._floors = (bank.curves.guessing * bank.one_dimensional).astype(np.float32)
        # Fitted abilities are drawn towards the average, so each row is moved to the score that it really had.
        logits = self._logits(self._abilities, np.arange(len(bank.ids)))
        self.chances = _with_means(logits, self._floors, self.scores)

    def group(self, quantiles: tuple[float, float]) -> Floats:
        """The mean chance on each item of those between two quantiles of score."""
        edges = np.clip(np.linspace(0, 1, len(self.scores) + 1), *quantiles)
        chances: Floats = (np.diff(edges) / np.ptp(edges)).astype(np.float32) @ self.chances
        return chances.astype(float)

    def percentiles(self, scores: Floats, weights: Floats) -> Floats:
        """The share that score lower, with ties counted half. `weights` are the bank's items' shares of the score."""
        if not np.ptp(weights):
            gaps = scores[:, None] - self.bank.taker_scores
            shares: Floats = (np.sign(gaps) * (np.abs(gaps) > 1e-6)).mean(1) / 2 + 0.5
            return shares
        items = np.flatnonzero(weights)
        chances, own = self.chances[:, items], weights[items].astype(np.float32)
        luck = chances * (1 - chances)
        # Their totals are known, which takes some of the luck out of a part.
        known = np.square(luck @ own) / (np.vecdot(self.chances, 1 - self.chances) + 1e-9)
        deviations = np.sqrt(np.maximum(luck @ np.square(own) - known, 0)) + 1e-4
        # A score moves in steps of an item, so none lies beyond half a step past 0 or 1.
        step = float(own.max())
        centres = chances @ own

        def below(bounds: Floats) -> Floats:
            shares = np.asarray(_erf((bounds[:, None] - centres) / deviations / math.sqrt(2)), float).mean(1) / 2 + 0.5
            return np.where(bounds < 0, 0, np.where(bounds > 1, 1, shares))

        return (below(scores - step / 2) + below(scores + step / 2)) / 2

    def peers(self, rows: Ints, scores: Floats, chosen: bool) -> Ints:
        """Those to set beside a test taker with these scores on the items at `rows`: the ones of its level.

        Items that were `chosen` by its answers single out its own quirks, so its peers must share those too.
        """
        chances = np.clip(self.chances[:, rows], 1e-3, 1 - 1e-3)
        if chosen:
            distances = -(np.log(chances) @ scores + np.log1p(-chances) @ (1 - scores))
        else:
            distances = np.abs(chances.mean(1) - scores.mean())
        fewest, share = _ALIKE if chosen else _OF_A_LEVEL
        return np.argsort(distances, kind="stable")[: max(fewest, int(share * len(distances)))]

    def newcomers(self, peers: Ints, rows: Ints, mean: float, count: int, random: np.random.Generator) -> Floats:
        """The chances on these items of `count` new test takers that expect `mean` on them.

        Each has the strengths and quirks of a peer, and departs from it as far as the bank is unsure.
        """
        factors = self.bank.factors
        abilities = self._abilities[np.resize(random.permutation(peers), count)]
        centre = np.zeros(abilities.shape[1])
        abilities = abilities + random.multivariate_normal(centre, factors.ability_noise, count, check_valid="ignore")
        # The items' parameters were fitted to the peers, and suit a newcomer less well (MacKay, 1992).
        doubt = factors.noise[rows, 0] + np.outer(np.vecdot(abilities, abilities), factors.noise[rows, 1])
        logits = self._logits(abilities, rows) / np.sqrt(1 + math.pi / 8 * doubt.astype(np.float32))
        return _with_means(logits, self._floors[rows], np.full(count, mean))

    def _logits(self, abilities: Floats, rows: Ints) -> Floats:
        loadings = self.bank.factors.loadings[rows].astype(np.float32)
        return abilities.astype(np.float32) @ loadings[:, :-1].T + loadings[:, -1]


def _with_means(logits: Floats, floors: Floats, means: Floats) -> Floats:
    """The chances once each row's logits are shifted to give its mean, by damped Newton steps."""
    shifts = np.zeros((len(logits), 1), np.float32)
    for turn in range(16):
        known = sigmoid(logits + shifts)
        chances: Floats = floors + (1 - floors) * known
        gaps = means - chances.mean(1)
        if np.abs(gaps).max() < 2e-4:
            break
        slopes = ((chances - floors) * (1 - known)).mean(1)
        longest = 2 * 0.85**turn
        shifts[:, 0] += np.clip(gaps / (slopes + 1e-9), -longest, longest)
    return chances
