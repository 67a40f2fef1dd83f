"""One benchmark's part of a run: its pipeline, its exam, and the scores and counts so far."""

import functools
import math
from typing import Any

import numpy as np

from ultracat.components.options import Choice
from ultracat.components.selector import Pool, Selector
from ultracat.data.arrays import Floats, Ints
from ultracat.data.items import stable_hash
from ultracat.data.results import Estimate, Record, Result
from ultracat.engine.building import build
from ultracat.engine.config import RunConfig
from ultracat.engine.exam import Exam, allowing_for_errors
from ultracat.engine.pipeline import Pipeline
from ultracat.errors import UserError
from ultracat.irt.bank import Bank
from ultracat.stats import average, benchmark_stderr
from ultracat.store.bank_file import read_bank

FIXED_SELECTOR = "all"
ADAPTIVE_SELECTOR = "auto"
_COUNTS = ("unparsed", "truncated", "shortened", "prompt_tokens", "completion_tokens")


class Sitting:
    def __init__(self, pipeline: Pipeline, config: RunConfig) -> None:
        self.pipeline = pipeline
        self.job = pipeline.job
        self.notes: list[str] = []
        self.metrics = list(pipeline.grader.metrics)
        choice = config.selector or Choice(name=ADAPTIVE_SELECTOR if config.adaptive else FIXED_SELECTOR)
        self._selector_name = choice.name
        selector: Selector = build("selectors", choice)
        if config.bank and not selector.uses_bank:
            raise UserError(f"selector '{choice.name}' uses no bank")
        size = len(self.job.items)
        # Each benchmark draws apart from the others, which the interval of their average relies on.
        seed = stable_hash(config.seed, self.job.name)
        # Where in the benchmark each item of the pool lies. A larger limit keeps a smaller one's items.
        self.members: Ints = np.arange(size)
        if config.limit and config.limit < size:
            self.members = np.sort(np.random.default_rng([seed, 1]).permutation(size)[: config.limit])
        self.exam = Exam(selector, self._pool(config, selector.uses_bank), seed, size)
        self.finished = np.zeros(size, bool)
        self.scores: Floats = np.full((len(self.metrics), size), np.nan)
        self._counts = np.zeros((len(_COUNTS), size), np.int32)

    def add(self, record: Record) -> None:
        position = self.job.items.positions[record.id]
        self.finished[position] = True
        self.scores[:, position] = [record.scores[metric] for metric in self.metrics]
        self._counts[:, position] = [getattr(record, count) for count in _COUNTS]

    def results(self) -> list[Result]:
        exam = self.exam
        asked = self.members[exam.asked]
        errors = int((~self.finished[asked]).sum())
        counts = dict(zip(_COUNTS, self._counts[:, asked].sum(axis=1).tolist(), strict=True))
        # Items chosen for what they say about the main metric are no fair sample of another.
        metrics = self.metrics if len(asked) == len(self.members) else self.metrics[:1]
        results = []
        for metric, scores in zip(metrics, self.scores[:, asked], strict=False):
            estimate = allowing_for_errors(functools.partial(exam.estimate, scores=scores))
            answered = errors < len(asked)
            results.append(
                Result(
                    benchmark=self.job.name,
                    protocol=self.job.label,
                    metric=metric,
                    score=estimate.score if answered else None,
                    low=estimate.low,
                    high=estimate.high,
                    stderr=self._stderr(asked, scores, estimate) if answered else None,
                    items=len(asked) - errors,
                    total=exam.total,
                    errors=errors,
                    average=self.job.protocol.average,
                    selector=self._selector_name,
                    partial=len(self.members) < exam.total,
                    complete=answered and not errors,
                    details={"changes": self.job.changes} if self.job.changes else {},
                    **counts,
                )
            )
        if len(asked) < len(self.members) or not errors:
            results[0].details.update(exam.details())
        return results

    def _stderr(self, asked: Ints, scores: Floats, estimate: Estimate) -> float | None:
        items, by = self.job.items, self.job.protocol.average
        known = ~np.isnan(scores)
        if len(asked) == len(items):
            groups = items.subjects[asked] if by == "subjects" else np.zeros_like(asked)
            # In the benchmark's order, so that the last digit does not depend on the order of asking.
            order = np.argsort(asked[known])
            return benchmark_stderr(scores[known][order], groups[known][order])
        # The variance of scores in [0, 1] is m(1 - m) less the mean of y(1 - y).
        mean = estimate.score if 0 < estimate.score < 1 else (estimate.low + estimate.high) / 2
        partial_credit = float(np.mean(scores[known] * (1 - scores[known])))
        variance = max(mean * (1 - mean) - partial_credit, partial_credit and float(scores[known].var()))
        return math.sqrt(variance * float(np.square(items.weights(by)).sum()))

    def _pool(self, config: RunConfig, uses_bank: bool) -> Pool:
        items, members = self.job.items, self.members
        weights = items.weights(self.job.protocol.average)[members]
        subjects = np.unique(items.subjects[members], return_inverse=True)[1]
        concepts = [items.concepts[at] for at in members]
        bank, rows = self._bank(config) if uses_bank else (None, None)
        return Pool(
            weights / weights.sum(),
            subjects,
            concepts,
            bank,
            None if rows is None else rows[members],
            same_protocol=bank is None or bank.about.suits(self.job.label, self.metrics[0]),
        )

    def _bank(self, config: RunConfig) -> tuple[Bank, Ints] | tuple[None, None]:
        job = self.job
        path = config.bank or job.bank_path
        if path is None:
            self.notes.append(f"{job.name} has no bank, so its items were sampled without one.")
            return None, None
        bank = read_bank(path)
        if bank.hashes is None:
            raise UserError(
                f"{path} knows its items by id only. Calibrate it with --benchmark {job.key} to use it here."
            )
        rows = bank.rows_of_hashes(job.items.hashes())
        missing = int((rows < 0).sum())
        if missing == len(rows):
            if config.bank and len(config.benchmarks) == 1:
                raise UserError(f"{path} holds none of the items of {job.name}")
            self.notes.append(f"{job.name}: no item is in the bank, so they were sampled without one.")
            return None, None
        if missing:
            self.notes.append(f"{job.name}: {missing:,} of {len(rows):,} items are not in the bank.")
        return bank, rows


def suite_result(sittings: list[Sitting], mains: list[Result]) -> Result:
    """The plain mean of the benchmarks' main metrics."""
    estimate = allowing_for_errors(lambda fill: average([one.exam.estimate(fill) for one in sittings]))
    stderrs = [result.stderr for result in mains if result.stderr is not None]
    counts = ("items", "total", "errors", *_COUNTS)
    sums: dict[str, Any] = {count: sum(getattr(result, count) for result in mains) for count in counts}
    return Result(
        benchmark="average",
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
        **sums,
    )
