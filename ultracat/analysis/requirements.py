"""Requirements that a run fails unless its data show that it meets them."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Literal

from ultracat.analysis.runs import RunResult
from ultracat.errors import UserError

# Scores are sums of floats, and a run that is exactly at the limit meets it.
_ROUNDING = 1e-9
Kind = Literal["no_worse", "at_least"]


@dataclass(frozen=True)
class Requirement:
    """`low` is the least that the difference from the first run, or the score, may be. It is None without a score."""

    kind: Kind
    model: str
    benchmark: str
    required: float
    low: float | None
    met: bool


def no_worse(
    models: Sequence[str],
    headings: Mapping[str, list[RunResult]],
    lows: Mapping[tuple[str, str], float],
    points: float,
) -> Iterator[Requirement]:
    """`lows` holds the low end of each difference from the first run, by benchmark and run.

    Every requirement has to be met, so their number needs no correction.
    """
    if not (own := {name: entries for name, entries in headings.items() if entries[0].name == models[0]}):
        raise UserError(f"the baseline {models[0]} has no score on this benchmark")
    for heading, entries in own.items():
        by_model = _by_model(entries)
        for model in models[1:]:
            low = lows.get((heading, model))
            if low is not None:
                low = _least_difference(entries[0], by_model[model], low)
            yield _requirement("no_worse", model, heading, -points / 100, low)


def at_least(models: Sequence[str], headings: Mapping[str, list[RunResult]], score: float) -> Iterator[Requirement]:
    for heading, entries in headings.items():
        lows = {name: _ends(one)[0] for name, one in _by_model(entries).items() if one.result.score is not None}
        for model in models:
            yield _requirement("at_least", model, heading, score / 100, lows.get(model))


def _by_model(entries: list[RunResult]) -> dict[str, RunResult]:
    if not entries[0].result.percent:
        raise UserError(f"a limit in points does not fit {entries[0].result.metric}. Choose another with --benchmark.")
    return {entry.name: entry for entry in entries}


def _ends(entry: RunResult) -> tuple[float, float]:
    """Returns the score's interval. A file may lack the very items that went wrong, so those may have any scores."""
    result = entry.result
    if not any(part.partial_file for part in entry.parts):
        return result.low, result.high
    if result.average != "items":
        return 0.0, 1.0
    share = result.items / result.total
    known = share * (result.score or 0.0)
    return min(result.low, known), max(result.high, known + 1 - share)


def _least_difference(baseline: RunResult, later: RunResult, low: float) -> float:
    parts = [*baseline.parts, *later.parts]
    from_intervals = _ends(later)[0] - _ends(baseline)[1]
    if all(part.whole for part in parts):
        # `low` counts the benchmark's own noise, which no run can reduce. With it, identical runs would fail.
        return max(low, from_intervals)
    if any(part.arbitrary_part for part in parts):
        # A paired difference on a log's first rows says nothing about the other items.
        return from_intervals
    return low


def _requirement(kind: Kind, model: str, benchmark: str, required: float, low: float | None) -> Requirement:
    return Requirement(kind, model, benchmark, required, low, low is not None and low >= required - _ROUNDING)
