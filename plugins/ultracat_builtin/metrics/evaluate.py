"""Any metric of the `evaluate` library."""

import math
from collections.abc import Sequence
from typing import Any, ClassVar

import numpy.typing as npt
from pydantic import Field, PrivateAttr

from ultracat import LETTERS, Answer, CorpusMetric, Grading, Item, Mode, UserError, missing_extra


class Evaluate(CorpusMetric):
    """`evaluate:NAME`: that library's metric, on its own scale. Loading one downloads and runs its code."""

    mode: ClassVar[Mode | None] = None
    bounds: ClassVar[tuple[float, float]] = (-math.inf, math.inf)
    percent: ClassVar[bool] = False
    resamples: ClassVar[int] = 20

    name: str = Field(description="A metric on the hub, or the path of one.")
    config: str | None = Field(None, description="Its configuration.")
    key: str | None = Field(None, description="Which of its results to report, where it has several.")
    arguments: dict[str, Any] = Field(default_factory=dict, description="Passed to its `compute`.")

    _module: Any = PrivateAttr(None)
    _features: Any = PrivateAttr(None)

    def unsafe_options(self) -> set[str]:
        return {"name", "config", "arguments"}

    async def open(self, grading: Grading) -> None:
        try:
            import evaluate
        except ModuleNotFoundError as error:
            raise missing_extra(f"evaluate:{self.name}", error, "evaluate") from None
        try:
            self._module = evaluate.load(self.name, self.config, keep_in_memory=True)
        except Exception as error:
            raise UserError(f"cannot load evaluate:{self.name}: {str(error).strip().splitlines()[0]}") from error
        features = self._module.features
        self._features = features[0] if isinstance(features, list) else features
        if not all(hasattr(_element(self._features.get(one)), "dtype") for one in ("predictions", "references")):
            raise UserError(f"evaluate:{self.name} takes more than texts or numbers as predictions and references")

    def score(self, answer: Answer, item: Item) -> float:
        return float(answer.text in item.target.answers)

    def tally(self, answer: Answer, item: Item) -> Sequence[Any]:
        return answer.text or "", {"keys": item.target.answers}

    def total(self, tallies: npt.NDArray[Any]) -> float:
        given, expected = self._features["predictions"], self._features["references"]
        keys = [[_converted(_element(expected), key) for key in row["keys"]] for row in tallies[:, 1]]
        try:
            found = self._module.compute(
                predictions=[_converted(given, text) for text in tallies[:, 0]],
                references=[own[0] for own in keys] if expected is _element(expected) else keys,
                **self.arguments,
            )
        except Exception as error:
            raise UserError(f"evaluate:{self.name} failed: {error}") from error
        return self._reported_value(found)

    def _reported_value(self, found: dict[str, Any]) -> float:
        own = self.name.rpartition("/")[2].removesuffix(".py")
        usual = list(found) if len(found) == 1 else [name for name in (own, "score") if name in found]
        key = self.key or next(iter(usual), None)
        if key not in found:
            raise UserError(f"evaluate:{self.name} gives {', '.join(found)}. Choose one with its option `key`.")
        # A list has a value for each item.
        return float(sum(found[key]) / len(found[key]) if isinstance(found[key], list) else found[key])


def _element(feature: Any) -> Any:
    return getattr(feature, "feature", feature)


def _converted(feature: Any, text: str) -> Any:
    """Convert a text to the feature's type. As a number, an option's letter is its position and other text is -1."""
    if "string" in feature.dtype:
        return text
    try:
        number = LETTERS.index(text) if len(text) == 1 and text in LETTERS else float(text)
        return int(number) if "int" in feature.dtype else number
    except (ValueError, OverflowError):
        return -1
