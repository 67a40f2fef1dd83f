"""Logged values as metrics that the engine can sum up: means, and lm-evaluation-harness's corpus metrics."""

import math
from collections.abc import Sequence
from typing import Any, ClassVar

import numpy as np
import numpy.typing as npt

from ultracat.components.metric import CorpusMetric, Metric
from ultracat.data.items import Item
from ultracat.data.results import Answer

Table = npt.NDArray[Any]


class Share(Metric):
    """A mean of scores from 0 to 1."""


class Formula(CorpusMetric):
    """A mean of any numbers, such as ratings."""

    bounds: ClassVar[tuple[float, float]] = (-math.inf, math.inf)
    percent: ClassVar[bool] = False
    # The tool prints this many times our score.
    unit: ClassVar[float] = 1

    def tally(self, answer: Answer, item: Item) -> Sequence[Any]:
        raise NotImplementedError("its tallies come from a log")

    def logged(self, value: Any) -> list[float]:
        return [_finite(value)]

    def total(self, tallies: Table) -> float:
        return float(tallies.mean())


class Loss(Formula):
    lower_is_better: ClassVar[bool] = True


class Perplexity(Loss):
    bounds: ClassVar[tuple[float, float]] = (1, math.inf)

    def logged(self, value: Any) -> list[float]:
        likelihood, length = value if isinstance(value, list) else (value, 1)
        return [_finite(likelihood), _finite(length)]

    def total(self, tallies: Table) -> float:
        return math.exp(-tallies[:, 0].sum() / tallies[:, 1].sum())


class BitsPerByte(Perplexity):
    bounds: ClassVar[tuple[float, float]] = (0, math.inf)

    def total(self, tallies: Table) -> float:
        return math.log2(super().total(tallies))


class F1(Formula):
    """The F1 score, with class 1 as the positive class."""

    bounds: ClassVar[tuple[float, float]] = (0, 1)
    percent: ClassVar[bool] = True

    def logged(self, value: Any) -> list[float]:
        key, chosen = value
        if not {key, chosen} <= {0, 1}:
            raise ValueError("it has more than two classes")
        return [2.0 * key * chosen, float(key + chosen)]

    def total(self, tallies: Table) -> float:
        return float(tallies[:, 0].sum() / max(tallies[:, 1].sum(), 1))


class Matthews(Formula):
    bounds: ClassVar[tuple[float, float]] = (-1, 1)

    def logged(self, value: Any) -> list[float]:
        key, chosen = value
        return [_finite(key), _finite(chosen)]

    def total(self, tallies: Table) -> float:
        keys, chosen = ((column[:, None] == np.unique(tallies)) * 1.0 for column in tallies.T)
        keys, chosen = keys - keys.mean(0), chosen - chosen.mean(0)
        spread = math.sqrt(np.square(keys).sum() * np.square(chosen).sum())
        return spread and float((keys * chosen).sum() / spread)


class Overlap(Formula):
    bounds: ClassVar[tuple[float, float]] = (0, 1)
    percent: ClassVar[bool] = True
    unit: ClassVar[float] = 100
    scorer: Any

    def logged(self, value: Any) -> list[float]:
        references, text = ([one] if isinstance(one, str) else one for one in value)
        return [float(count) for count in self.scorer._extract_corpus_statistics(text, [[r] for r in references])[0]]

    def total(self, tallies: Table) -> float:
        return float(self.scorer._compute_score_from_stats(tallies.sum(0).tolist()).score) / self.unit


class EditRate(Overlap):
    bounds: ClassVar[tuple[float, float]] = (0, math.inf)
    percent: ClassVar[bool] = False
    lower_is_better: ClassVar[bool] = True
    unit: ClassVar[float] = 1


_BY_NAME: dict[str, type[Formula]] = {
    "perplexity": Perplexity,
    "word_perplexity": Perplexity,
    "byte_perplexity": Perplexity,
    "bits_per_byte": BitsPerByte,
    "f1": F1,
    "mcc": Matthews,
}
_OF_SACREBLEU: dict[str, tuple[type[Overlap], str, dict[str, int]]] = {
    "bleu": (Overlap, "BLEU", {}),
    "chrf": (Overlap, "CHRF", {}),
    "chrf++": (Overlap, "CHRF", {"word_order": 2}),
    "ter": (EditRate, "TER", {}),
}


def metric_for(formula: str | None, values: Sequence[Any], is_loss: bool = False) -> Metric:
    """Raises ValueError where the values cannot be summed up."""
    if formula != "perplexity" and all(isinstance(value, int | float) for value in values):
        if is_loss:
            return Loss()
        return Share() if all(0 <= value <= 1 for value in values) else Formula()
    if formula in _BY_NAME:
        return _BY_NAME[formula]()
    if formula in _OF_SACREBLEU:
        import sacrebleu

        kind, name, options = _OF_SACREBLEU[formula]
        return kind(scorer=getattr(sacrebleu, name)(**options))
    stray = next(value for value in values if not isinstance(value, int | float))
    raise ValueError(f"it holds a value of the type {type(stray).__name__}, and its formula is not known")


def _finite(value: Any) -> float:
    if not math.isfinite(value):
        raise ValueError(f"it holds the value {value}")
    return float(value)
