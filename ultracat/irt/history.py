"""Earlier runs of related models, which stand in for a bank."""

from dataclasses import dataclass, field, replace

import numpy as np

from ultracat.data.arrays import Floats, Ints
from ultracat.irt.prior import UNCALIBRATED_DEVIATION, ModelKind, Prior, bands_of, mixture, with_lapses
from ultracat.stats.ranks import midranks

# The share of a run's margins that count as narrow.
_NARROW = 0.15
# Each run counts this much beside the next one. The latest few may also count by themselves.
_DECAY, _LATEST = 0.6, 6
_MIX_DEVIATION = 0.15
# A run is short if it has under this share of the items that the longest has.
_BROAD = 0.9
# These are logits for each unit of evidence: from a copy that hardly ever flips to one that flips a quarter.
_CLOSENESS = (6, 4, 2.8, 2, 1.2)
_RELATIVE = ModelKind(0.17, shift_deviation=0.7, band_deviation=0.55)
_LOOSE = ModelKind(0.0, sharpness=4, sharpness_deviation=1.4, shift_deviation=0.7, band_deviation=0.4)
_STRANGERS = [
    ModelKind(0.1, sharpness=0.3, sharpness_deviation=0.6, shift_deviation=1.5, band_deviation=0.5),
    ModelKind(0.05, sharpness=0.0, sharpness_deviation=0.03, shift_deviation=1.6, band_deviation=0.05),
]


@dataclass(frozen=True)
class History:
    """Earlier runs' results, with a row for each run, oldest first, and a column for each item. NaN is unknown."""

    # From 0 to 1.
    scores: Floats
    # For a likelihood run: by how much the right option beat the best wrong one, in the main metric's own terms.
    margins: Floats
    # By name, the history of each other metric, from the runs that recorded it.
    other_metrics: dict[str, "History"] = field(default_factory=dict)

    def of_items(self, columns: Ints) -> "History":
        others = {metric: other.of_items(columns) for metric, other in self.other_metrics.items()}
        return History(self.scores[:, columns], self.margins[:, columns], others)

    def evidence(self) -> Floats:
        """Returns what each run says of each item: about 1 for a right answer, -1 for a wrong one, NaN for none."""
        evidence = np.log((0.05 + 0.9 * self.scores) / (0.95 - 0.9 * self.scores)) / np.log(19)
        for own, margins in zip(evidence, self.margins, strict=True):
            known = np.isfinite(margins) & (margins != 0)
            if known.any():
                # Narrow margins are those that flip. Past them, each doubling says about as much as the last.
                scaled = np.arcsinh(margins[known] / np.quantile(np.abs(margins[known]), _NARROW))
                own[known] = 1.3 * scaled / np.abs(scaled).mean()
        return np.asarray(evidence)


def history_prior(history: History, difficulty: Floats | None = None) -> Prior:
    """A new model's logit on an item is some multiple of the history's evidence, which its answers determine.

    `difficulty` is a further feature, such as a bank's.
    """
    evidence = history.evidence()
    counts = np.isfinite(evidence).sum(1)
    broad = counts >= _BROAD * counts.max()
    summary, unknown = _decaying_mean(evidence[broad])
    departures = np.nan_to_num(evidence[broad] - summary)
    runs = departures[-_LATEST:] if len(departures) > 1 else departures[:0]
    mixed = [*runs, departures.mean(0), *([] if difficulty is None else [difficulty])]
    free = [unknown, *_corrections(evidence[~broad], summary)]
    bands = bands_of(midranks(summary))
    features = np.column_stack([summary, *mixed, np.ones(len(summary)), bands, *free]).astype(np.float32)

    def gaussian(kind: ModelKind, run: int | None = None) -> tuple[ModelKind, Floats, Floats]:
        mean = np.zeros(features.shape[1])
        mean[[0] if run is None else [0, 1 + run]] = kind.sharpness
        deviations = [
            kind.sharpness_deviation,
            *[_MIX_DEVIATION * max(kind.sharpness, 1)] * len(mixed),
            kind.shift_deviation,
            *[kind.band_deviation] * bands.shape[1],
            *[UNCALIBRATED_DEVIATION] * len(free),
        ]
        return kind, mean, np.diag(np.square(deviations))

    single = range(len(runs))
    parts = [
        *(gaussian(replace(_RELATIVE, sharpness=one, sharpness_deviation=0.2 * one)) for one in _CLOSENESS),
        # The history may hold one relative among strangers.
        *(gaussian(replace(_LOOSE, weight=_RELATIVE.weight / len(single)), run) for run in single),
        *map(gaussian, _STRANGERS),
    ]
    parts += map(gaussian, with_lapses(_LOOSE, sum(kind.weight for kind, _, _ in parts)))
    kinds, means, covariances = zip(*parts, strict=True)
    no_noise = np.zeros((len(kinds), len(summary)), np.float32)
    return mixture(features, kinds, np.array(means), np.array(covariances), no_noise, no_noise[0])


def _decaying_mean(evidence: Floats) -> tuple[Floats, Floats]:
    """Returns each item's mean evidence, in which later runs count more, and 1 for each item that has none."""
    weights = np.maximum(_DECAY ** np.arange(len(evidence))[::-1], 1e-30)
    totals = weights @ np.isfinite(evidence)
    return weights @ np.nan_to_num(evidence) / np.maximum(totals, 1e-300), np.asarray(totals == 0, float)


def _corrections(evidence: Floats, summary: Floats) -> list[Floats]:
    """Returns the features of short runs. Those chose their items, so what holds there may not hold for the rest."""
    if not len(evidence):
        return []
    latest, unknown = _decaying_mean(evidence)
    return [1 - unknown, (1 - unknown) * summary, latest]
