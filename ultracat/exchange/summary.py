"""Aggregates a logged task as the engine would, and checks the results against those that the tool reported."""

import math
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from ultracat.adaptive.state import LOG_SELECTOR, allowing_for_errors, finished_test
from ultracat.benchmarks.dataset import Dataset
from ultracat.components.metric import Metric
from ultracat.data.items import Item, Question, Target
from ultracat.data.records import Outcome, Sample
from ultracat.data.results import Estimate, Result
from ultracat.engine.aggregate import results_of
from ultracat.engine.score_table import COUNTS, ScoreTable
from ultracat.errors import UserError
from ultracat.exchange.logged_metrics import Formula, metric_for
from ultracat.exchange.logs import LoggedTask, Spool
from ultracat.stats import Z95, sample_interval
from ultracat.stats.luck import with_luck

# Some metrics are computed in float32.
_TOLERANCE = 1e-6


def _was_sampled(task: LoggedTask) -> bool:
    sampling = task.settings.get("sampling") or {}
    temperature = sampling.get("temperature", task.default_temperature)
    return bool(sampling.get("do_sample", isinstance(temperature, int | float) and temperature > 0))


def _outcome(facts: dict[str, Any], sampled: bool) -> Outcome:
    """Keeps of an item's facts what its samples' counts and variance need, which is none of their text."""
    samples = [
        Sample("…", one["cut_off"], one["answer"] and "…", one["score"] if type(one["score"]) in (int, float) else None)
        for one in facts.get("samples") or ()
    ]
    unparsed, truncated = bool(facts.get("unparsed")), bool(facts.get("truncated"))
    sampled = sampled and not facts.get("logprobs")
    return Outcome(scores={}, unparsed=unparsed, truncated=truncated, samples=samples or None, sampled=sampled)


@dataclass
class Summary:
    """`total` is the size of the whole benchmark, of which the task may hold a part."""

    task: LoggedTask
    benchmark: str
    protocol: str
    total: int
    results: list[Result] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)

    def add_up(self, spool: Spool) -> None:
        task = self.task
        questions = (Question(one.id, "", subject=one.subject, passage_id=one.cluster) for one in task.samples)
        self._items = Dataset((Item(question, Target()) for question in questions), task.name)
        counts, self._outcomes, sampled = [], [], _was_sampled(task)
        for sample in task.samples:
            facts = {} if sample.place is None else spool.get(sample.place).facts
            counts.append([facts.get(count, 0) for count in COUNTS])
            self._outcomes.append(_outcome(facts, sampled))
        self._counts = np.array(counts).T
        outcomes = {name: self._checked(name) for name in task.metrics}
        self.results = [one for one in outcomes.values() if isinstance(one, Result)]
        faults = {name: one for name, one in outcomes.items() if isinstance(one, str)}
        if not outcomes:
            raise UserError(f"{task.file}: no sample of {task.name} has a score")
        if (main := next(iter(outcomes))) in faults:
            others = " or ".join(result.metric for result in self.results)
            hint = f" To import the rest, give --metric {others}" if others else ""
            raise UserError(f"{task.file}: {main} of {task.name} cannot be imported: {faults[main]}.{hint}")
        self.notes += (f"Warning: {name} of {task.name} is left out: {fault}." for name, fault in faults.items())

    def _checked(self, name: str) -> Result | str:
        """Returns the metric's result, or a sentence that says why it cannot be imported."""
        task = self.task
        counted = {at: sample.values[name] for at, sample in enumerate(task.samples) if name in sample.values}
        sound = {at: value for at, value in counted.items() if task.samples[at].error is None}
        if not sound:
            return "no sample has a score"
        try:
            metric = metric_for(task.metrics[name], list(counted.values()), name.partition(",")[0] in task.losses)
            result = self._result(name, metric, sound)
            as_the_tool = result if len(sound) == len(counted) else self._result(name, metric, counted)
        except (ValueError, TypeError, ArithmeticError) as error:
            return str(error)
        if name in task.reported:
            unit = metric.unit if isinstance(metric, Formula) else 1
            ours, reported = (as_the_tool.score or 0) * unit, task.reported[name]
            if not math.isclose(ours, reported, rel_tol=_TOLERANCE, abs_tol=_TOLERANCE / 100):
                return f"its samples give {ours:.8g}, and the tool reported {reported:.8g}"
            result.details["reported"] = reported / unit
        if as_the_tool is not result:
            self.notes.append(
                f"Warning: the tool scored {len(counted) - len(sound):,} failed samples of {task.name}, for a {name} "
                f"of {as_the_tool.score:.6g}. Here they are errors, which gives {result.score:.6g}."
            )
        return self._of_the_whole(result, metric, sound) if len(task.samples) < self.total else result

    def _result(self, name: str, metric: Metric, values: dict[int, Any]) -> Result:
        """Computes the result as if the logged samples were the whole benchmark."""
        table = ScoreTable(self.benchmark, self.protocol, self._items, {name: metric}, self.task.average)
        known = list(values)
        table.finished[known] = True
        table.counts[:, known] = self._counts[:, known]
        for at, value in values.items():
            outcome = self._outcomes[at]
            table.add_samples(at, outcome)
            if self._is_reduced(name) or isinstance(metric, Formula):
                table.variances[0, at] = np.nan
            elif outcome.samples and name != next(iter(self.task.metrics)):
                # Only the main metric's epochs are kept. Right-or-wrong ones vary the most.
                table.variances[0, at] = value * (1 - value) / (outcome.sample_count - 1)
        if isinstance(metric, Formula):
            table.tallies[name] = {at: metric.logged(value) for at, value in values.items()}
        else:
            table.scores[0, known] = list(values.values())
        result = results_of(table, finished_test(self._items.weights(table.average), table.scores[0]))[0]
        return replace(result, sampling=result.sampling.replace("avg@", "n=")) if self._is_reduced(name) else result

    def _is_reduced(self, name: str) -> bool:
        """Whether the metric combines an item's epochs by something other than their mean."""
        return "," in name and name.rpartition(",")[2] in self.task.settings.get("reducers", ())

    def _of_the_whole(self, result: Result, metric: Metric, values: dict[int, Any]) -> Result:
        task, score = self.task, result.score or 0.0
        share = len(task.samples) / self.total
        result = replace(result, total=self.total, partial=True, luck=result.luck * math.sqrt(share))
        if isinstance(metric, Formula):
            return replace(result, low=metric.bounds[0], high=metric.bounds[1], selector=LOG_SELECTOR)
        if task.shuffled and sum(task.sizes.values()) == self.total:

            def drawn(fill: float | None) -> Estimate:
                scores = np.array([values.get(at, score if fill is None else fill) for at in range(len(task.samples))])
                return with_luck(sample_interval(scores * 1.0, np.ones(len(scores)), self.total), result.luck)

            estimate = allowing_for_errors(drawn)
            return replace(result, low=estimate.low, high=estimate.high)
        # The first rows say nothing certain of the rest, which may be all wrong or all right.
        weights = list(self._weights(values))
        least = math.fsum(weight * value for weight, value in zip(weights, values.values(), strict=True))
        most = min(1.0, least + 1 - math.fsum(weights))
        least, most = max(0.0, least - Z95 * result.luck), min(1.0, most + Z95 * result.luck)
        return replace(result, low=min(score, least), high=max(score, most), selector=LOG_SELECTOR)

    def _weights(self, values: dict[int, Any]) -> Iterator[float]:
        task = self.task
        sizes = Counter(task.sizes if sum(task.sizes.values()) == self.total else {})
        for at in values:
            size = len(sizes) * sizes[task.samples[at].subject] if task.average == "subjects" else self.total
            yield 1 / size if size else 0
