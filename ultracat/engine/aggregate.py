"""Adds up a table of scores to its results, and several benchmarks to their average."""

import functools
import math
from typing import Any

import numpy as np

from ultracat.adaptive.state import TestState, allowing_for_errors
from ultracat.components.backend import Price
from ultracat.components.metric import CorpusMetric, Metric
from ultracat.data.arrays import Floats, Ints
from ultracat.data.requests import TOKEN_COUNTS
from ultracat.data.results import Estimate, Result
from ultracat.engine.score_table import COUNTS, ScoreTable
from ultracat.stats import average, benchmark_stderr, design_effect, jackknife, jackknife_error, student_95
from ultracat.stats.luck import with_luck


def results_of(table: ScoreTable, test: TestState) -> list[Result]:
    """Returns a result for each metric that the test's items can speak for, the main one first."""
    asked = test.members[test.asked]
    errors = int((~table.finished[asked]).sum())
    answered = errors < len(asked)
    counts = dict(zip(COUNTS, table.counts[:, asked].sum(axis=1).tolist(), strict=True))
    counts |= zip(("unparsed_samples", "truncated_samples"), table.unread[:, asked].sum(axis=1).tolist(), strict=True)
    results: list[Result] = []
    for row, (name, metric) in enumerate(table.metrics.items()):
        scores = table.scores[row, asked]
        # Chosen items are no fair sample. Only some selectors can allow for that, and only in a mean.
        if row and len(asked) < len(test.pool) and (isinstance(metric, CorpusMetric) or not test.takes_any_scores):
            continue
        percent = getattr(metric, "percent", True)
        resampled: list[float] = []
        if not isinstance(metric, CorpusMetric):
            luck = table.luck(test, row)
            expected = functools.partial(_expected, test.for_metric(name) if row else test, scores, luck)
            estimate = allowing_for_errors(expected)
            stderr = _stderr(table, asked, scores, estimate, test.total) if answered else None
            mean_over = "points" if table.average == "items" and np.ptp(table.items.points) else table.average
        elif metric.needs_every_item and len(asked) - errors < test.total and results:
            continue
        else:
            estimate, stderr, resampled = _over_corpus(table, metric, table.tallies[name], asked, test.total)
            mean_over = "corpus"
            luck = (stderr or 0.0) if table.sampled[asked].any() else 0.0
        results.append(
            Result(
                benchmark=table.benchmark,
                protocol=table.protocol,
                metric=name,
                score=estimate.score if answered else None,
                low=estimate.low,
                high=estimate.high,
                stderr=stderr,
                items=len(asked) - errors,
                total=test.total,
                errors=errors,
                average=mean_over,
                selector=test.name,
                partial=len(test.pool) < test.total or (test.cut_short and test.selector.exhaustive),
                complete=answered and not (errors or test.cut_short),
                percent=percent,
                lower_is_better=getattr(metric, "lower_is_better", False),
                resampled=resampled if not (row or percent) and np.isfinite(resampled).all() else [],
                details=_rates(table.flags[name], asked),
                samples=int(table.samples[asked].sum()),
                sampling=_sampling(table, asked, metric),
                luck=luck,
                **counts,
            )
        )
    if len(asked) < len(test.pool) or not errors:
        results[0].details.update(test.details())
    return results


def _expected(test: TestState, scores: Floats, luck: float, fill: float | None) -> Estimate:
    return with_luck(test.estimate(fill, scores), luck)


def _sampling(table: ScoreTable, asked: Ints, metric: Metric) -> str:
    if not len(counts := table.samples[asked][table.sampled[asked]]):
        return ""
    each = f"{counts.min()}-{counts.max()}" if np.ptp(counts) else str(counts[0])
    return f"avg@{each}" if metric.is_mean_of_samples else f"n={each}"


def _rates(flags: dict[str, dict[int, bool]], asked: Ints) -> dict[str, Any]:
    rates = {}
    for name, by_item in flags.items():
        if own := [by_item[at] for at in asked.tolist() if at in by_item]:
            rates[f"{name}_rate"] = sum(own) / len(own)
    return rates


def _stderr(table: ScoreTable, asked: Ints, scores: Floats, estimate: Estimate, total: int) -> float | None:
    items, by = table.items, table.average
    known = ~np.isnan(scores)
    # The scores are put in the benchmark's order, so that the order of asking cannot change the last digit.
    order = np.argsort(asked[known])
    at, scores = asked[known][order], scores[known][order]
    if len(asked) == total:
        return benchmark_stderr(scores, items.groups(by)[at], items.clusters[at], items.points[at])
    # The variance of scores in [0, 1] is m(1 - m) less the mean of y(1 - y).
    mean = estimate.score if 0 < estimate.score < 1 else (estimate.low + estimate.high) / 2
    partial_credit = float(np.mean(scores * (1 - scores)))
    variance = max(mean * (1 - mean) - partial_credit, float(scores.var()) if partial_credit else 0.0)
    weights = items.weights(by)
    return math.sqrt(variance * float(np.square(weights).sum()) * design_effect(scores, at, items.clusters, weights))


def _over_corpus(
    table: ScoreTable, metric: CorpusMetric, tallies: dict[int, Any], asked: Ints, size: int
) -> tuple[Estimate, float | None, list[float]]:
    """Returns a corpus metric's estimate, standard error and jackknife, for a simple random sample of `size` items.

    If an item has failed, the interval is the metric's whole range.
    """
    least, most = metric.bounds
    known = np.sort(asked[table.finished[asked]])
    if not len(known):
        return Estimate(least, least, most), None, []
    rows = [tallies[at] for at in known.tolist()]
    values = np.array(rows, float if all(type(value) in (int, float) for value in rows[0]) else object)
    items = table.items
    groups = items.groups(table.average)[known]

    def total(chosen: Any) -> float:
        return float(np.mean([metric.total(values[chosen & (groups == one)]) for one in np.unique(groups[chosen])]))

    score, share = total(np.ones(len(known), bool)), len(known) / size
    noise = jackknife(total, items.clusters[known], metric.resamples)
    stderr = jackknife_error(noise) * math.sqrt(share) if noise else None
    sampled = table.sampled[known].any()
    if share == 1 and not sampled:
        return Estimate(score, score, score), stderr, noise
    drawn = jackknife(total, known, metric.resamples)
    if len(known) < len(asked) or not (drawn and jackknife_error(drawn)) or metric.needs_every_item:
        return Estimate(score, least, most), stderr, noise
    # The luck of one sample cannot be told from the differences between items, so neither shrinks in a full run.
    half = student_95(len(drawn) - 1) * jackknife_error(drawn) * math.sqrt(1 if sampled else 1 - share)
    return Estimate(score, max(least, score - half), min(most, score + half)), stderr, noise


def average_of(name: str, parts: list[tuple[ScoreTable, TestState, Result]]) -> Result:
    """Returns the plain mean of the benchmarks' main results."""

    def estimate_of(table: ScoreTable, test: TestState, main: Result, fill: float | None) -> Estimate:
        if main.average == "corpus":
            return Estimate(main.low if main.score is None else main.score, main.low, main.high)
        return _expected(test, table.scores[0, test.members[test.asked]], main.luck, fill)

    mains = [main for _, _, main in parts]
    estimate = allowing_for_errors(lambda fill: average([estimate_of(*part, fill) for part in parts]))
    stderrs = [result.stderr for result in mains if result.stderr is not None]
    counts = ("items", "total", "errors", "samples", "unparsed_samples", "truncated_samples", *COUNTS)
    sums: dict[str, Any] = {count: sum(getattr(result, count) for result in mains) for count in counts}
    return Result(
        benchmark=name,
        protocol="suite",
        metric="mean",
        score=None if any(result.score is None for result in mains) else estimate.score,
        low=estimate.low,
        high=estimate.high,
        stderr=math.hypot(*stderrs) / len(mains) if len(stderrs) == len(mains) else None,
        average="benchmarks",
        selector=mains[0].selector,
        partial=any(result.partial for result in mains),
        complete=all(result.complete for result in mains),
        details={"of": [f"{result.benchmark}:{result.protocol}" for result in mains]},
        sampling=mains[0].sampling if len({result.sampling for result in mains}) == 1 else "",
        luck=math.hypot(*(result.luck for result in mains)) / len(mains),
        **sums,
    )


def savings(benchmarks: list[tuple[ScoreTable, TestState]], price: Price | None) -> dict[str, Any]:
    """Estimates what the items that adaptive tests left unasked would have taken."""
    items, tokens = 0, np.zeros(len(TOKEN_COUNTS))
    for table, test in benchmarks:
        if not test.selector.exhaustive and table.finished.any():
            unasked = len(test.pool) - len(test.asked)
            items += unasked
            tokens += unasked * table.counts[COUNTS.index("prompt_tokens") :, table.finished].mean(axis=1)
    cost = price.of(*tokens[:4].tolist()) if price and tokens.any() else None
    return {"saved_items": items, "saved_tokens": round(tokens[:2].sum()), "saved_cost": cost}
