"""`compare`: differences between runs, corrected for their number, and the ranking that they support."""

import itertools
import os
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any, NamedTuple

from pydantic import Field, field_validator

from ultracat.analysis.contrasts import Contrast, Pair, contrast, mismatches
from ultracat.analysis.lost_items import describe_lost_items, lost_item_notes
from ultracat.analysis.requirements import Requirement, at_least, no_worse
from ultracat.analysis.runs import RunResult, StoredRun, load_runs, suite_results
from ultracat.components.options import Options, validate
from ultracat.data.results import Result
from ultracat.errors import UserError, unknown
from ultracat.result_warnings import warn_of
from ultracat.stats.differences import holm, mean_difference
from ultracat.store.run_finder import runs_in
from ultracat.store.run_reader import RESULTS

LEVEL = 0.05
MAX_RUNS = 100


class CompareConfig(Options):
    benchmark: str | None = Field(None, description="Compare only this benchmark or suite.")
    allow_different: bool = Field(False, description="Compare runs that measured different things, and mark them.")
    lower_is_better: bool | None = Field(None, description="Of metrics that are no percentage, such as perplexity.")
    fail_if_worse: float | None = Field(
        None, ge=0, le=100, description="Flag runs that are worse than the first by more than this, in points."
    )
    require_no_worse: float | None = Field(
        None, ge=0, le=100, description="Require that later runs are shown to be within this many points of the first."
    )
    require_at_least: float | None = Field(
        None, ge=0, le=100, description="Require that intervals lie at or above this percentage, a baseline's aside."
    )

    @field_validator("require_at_least")
    @classmethod
    def _in_percent(cls, score: float | None) -> float | None:
        if score is not None and 0 < score < 1:
            raise ValueError(f"it is a percentage, so for {score:.0%} give {100 * score:g}")
        return score

    @property
    def has_baseline(self) -> bool:
        return self.fail_if_worse is not None or self.require_no_worse is not None


@dataclass(frozen=True)
class Place:
    """`rank` is 1 plus the number of runs shown to be better. `tied_with` names those that do not differ from it."""

    benchmark: str
    model: str
    rank: int
    tied_with: list[str]
    result: Result


@dataclass(frozen=True)
class Regression:
    """A run shown to be worse than the first by more than the margin. `p` is one-sided, and corrected."""

    model: str
    benchmark: str
    difference: float
    p: float


@dataclass(frozen=True)
class Comparison:
    models: list[str]
    pairs: list[Pair]
    # Benchmark by benchmark, the best score first.
    ranking: list[Place]
    regressions: list[Regression]
    # False if a compared result lacks items that failed.
    complete: bool
    notes: list[str]
    requirements: list[Requirement] = field(default_factory=list)

    @property
    def passed(self) -> bool:
        """No run is flagged as worse, and every requirement is met."""
        return not self.regressions and all(one.met for one in self.requirements)

    def meaning(self) -> str:
        corrected = f"p is corrected for {len(self.pairs):,} comparisons (Holm). " if len(self.pairs) > 1 else ""
        return (
            "A difference's interval is for that pair alone, and includes the benchmark's own noise.\n"
            f"{corrected}A tie is p of 0.05 or more: no difference was shown."
        )

    def notes_with_mismatches(self) -> list[str]:
        different = (
            f"Warning: {pair.a} and {pair.b} differ on {pair.benchmark} in {'; '.join(pair.mismatches)}"
            for pair in self.pairs
            if pair.mismatches
        )
        return [*self.notes, *different]


class _Match(NamedTuple):
    heading: str
    a: RunResult
    b: RunResult
    contrast: Contrast
    mismatches: list[str]


def compare(*folders: str | os.PathLike[str], **settings: Any) -> Comparison:
    """Compare two or more run folders, pair by pair, on the benchmarks that they share. A parent gives its runs.

    >>> compare("runs/old", "runs/new", fail_if_worse=1).regressions
    """
    config = validate(CompareConfig, settings, "")
    given = [Path(folder) for folder in folders]
    found = [run for path in given for run in _runs_of(path, given)]
    if config.has_baseline and found[:1] != given[:1]:
        raise UserError(f"this check needs the baseline's own folder first, and {given[0]} holds several runs")
    unfinished = [run for run in found if run not in given and not (run / RESULTS).exists()]
    found = [run for run in found if run not in unfinished]
    fewest = 1 if config.require_at_least is not None and not config.has_baseline else 2
    if not fewest <= len(found) <= MAX_RUNS:
        raise UserError(f"give from {fewest} to {MAX_RUNS} finished runs to compare, each as an argument of its own")
    comparison = compare_runs(load_runs(found), **settings)
    if unfinished:
        notes = [f"Warning: {run} has no result, and is left out." for run in unfinished]
        comparison = replace(comparison, complete=False, notes=[*comparison.notes, *notes])
    if not (comparison.pairs or comparison.requirements):
        raise UserError("\n  ".join(["the runs have no scored benchmark in common:", *comparison.notes]))
    warn_of(comparison.notes_with_mismatches(), "" if comparison.complete else "a compared run lacks items")
    return comparison


def _runs_of(path: Path, given: list[Path]) -> list[Path]:
    """A parent folder stands for the runs below it that are not `given` themselves."""
    if (path / "duel.json").exists() or (below := runs_in(path)) in ([], [path]):
        return [path]
    return [run for run in below if run.resolve() not in map(Path.resolve, given)]


def compare_runs(
    runs: Sequence[StoredRun], headings: dict[str, list[RunResult]] | None = None, **settings: Any
) -> Comparison:
    """Compares loaded runs, and may return no pairs. `headings` groups their results, by default by benchmark."""
    config = validate(CompareConfig, settings, "")
    headings = headings or _headings(runs, config.benchmark)
    scored = {name: [one for one in entries if one.result.score is not None] for name, entries in headings.items()}
    matches = [
        match
        for heading, entries in scored.items()
        for a, b in itertools.combinations(entries, 2)
        if (match := _match(heading, a, b, config.allow_different))
    ]
    notes = [*_partial_log_warnings(headings, matches), *_missing_result_notes(headings, runs)]
    corrected = holm([match.contrast.difference.p for match in matches]) if matches else []
    pairs = [_pair(match, p, config) for match, p in zip(matches, corrected, strict=True)]
    notes += (f"Warning: {note}" for note in lost_item_notes(pairs))
    for metric in sorted({match.a.result.metric for match in matches if not _direction(match.a.result, config)}):
        notes.append(f"{metric} is no percentage. To rank by it, give --lower-is-better or --higher-is-better.")
    if config.lower_is_better and any(pair.percent for pair in pairs):
        notes.append(
            "Warning: --lower-is-better is for metrics that are no percentage. Of the others, higher is better."
        )
    models = [run.name for run in runs]
    requirements: list[Requirement] = []
    if config.require_no_worse is not None:
        lows = {(pair.benchmark, pair.b): pair.low for pair in pairs if pair.a == models[0]}
        requirements += no_worse(models, headings, lows, config.require_no_worse)
    if config.require_at_least is not None:
        requirements += at_least(models[1:] if config.has_baseline else models, headings, config.require_at_least)
    used = [entries for entries in headings.values() if len(entries) > 1 or config.require_at_least is not None]
    return Comparison(
        models=models,
        pairs=pairs,
        ranking=[place for heading, entries in scored.items() for place in _ranking(heading, entries, pairs, config)],
        regressions=[] if config.fail_if_worse is None else _regressions(runs, headings, matches, config.fail_if_worse),
        complete=all(one.result.complete for entries in used for one in entries),
        notes=notes,
        requirements=requirements,
    )


def _headings(runs: Sequence[StoredRun], only: str | None) -> dict[str, list[RunResult]]:
    """Groups results by benchmark name, or by NAME:PROTOCOL where one run has a benchmark under several protocols."""
    own_names = [[one.name for one in run.benchmarks.values()] for run in runs]
    repeated = {name for names in own_names for name in names if names.count(name) > 1}
    headings: dict[str, list[RunResult]] = {}
    for run in runs:
        for one in run.benchmarks.values():
            if only in (None, one.name, one.key):
                heading = one.key if one.name in repeated else one.name
                headings.setdefault(heading, []).append(RunResult(run, one.result, [one]))
    for run in runs:
        for suite in suite_results(run):
            name = suite.result.benchmark
            if only in (None, name):
                taken = any(name in names for names in own_names)
                headings.setdefault(f"{name}:suite" if taken else name, []).append(suite)
    if only and not headings:
        raise UserError(unknown("benchmark", only, {one.benchmark for run in runs for one in run.run.results}))
    return headings


def _partial_log_warnings(headings: dict[str, list[RunResult]], matches: list[_Match]) -> Iterator[str]:
    paired = {
        (one.heading, side.run.name) for one in matches if one.contrast.method == "paired" for side in (one.a, one.b)
    }
    for heading, entries in headings.items():
        for log in (one for one in entries if one.benchmark.arbitrary_part):
            are = "may be" if log.benchmark.partial_file else "are"
            note = f"Warning: the {log.result.items:,} items of {heading} that {log.name} answered"
            note += f" {are} no random sample."
            if (heading, log.name) in paired:
                note += " A paired difference is of those that both runs answered,"
                note += " and does not hold for the whole benchmark."
            yield note


def _missing_result_notes(headings: dict[str, list[RunResult]], runs: Sequence[StoredRun]) -> Iterator[str]:
    for heading, entries in headings.items():
        present = {entry.run.name for entry in entries}
        if absent := [run.name for run in runs if run.name not in present]:
            yield f"{heading} was not run by {', '.join(absent)}."
        for entry in entries:
            run, result = entry.run, entry.result
            if result.score is None:
                yield f"Warning: {run.name} has no score on {heading}, and is left out."
            elif run.run.budget_reached and not (result.complete or result.errors):
                yield f"{run.name} stopped at its budget after {result.items:,} items of {heading}."
            elif not result.complete:
                yield (
                    f"Warning: {result.errors:,} items of {heading} failed for {run.name}. "
                    "Its intervals and p-values allow for them being all right or all wrong."
                )


def _match(heading: str, a: RunResult, b: RunResult, allow_different: bool) -> _Match | None:
    if [one.name for one in a.parts] != [one.name for one in b.parts]:
        if allow_different:
            return None
        raise UserError(
            f"{heading} is of other benchmarks in {a.run.name} than in {b.run.name}. "
            "Choose one with --benchmark, or leave this average out with --allow-different."
        )
    parts = [(a.run, first, b.run, second) for first, second in zip(a.parts, b.parts, strict=True)]
    differing = list(dict.fromkeys(line for part in parts for line in mismatches(*part)))
    if differing and not allow_different:
        listed = "".join(f"\n  {line}" for line in differing[:8])
        raise UserError(
            f"{a.run.name} and {b.run.name} did not measure {heading} in the same way:{listed}\n"
            "To compare them all the same, give --allow-different."
        )
    if (a.result.percent, b.result.percent) != (True, True) and a.result.metric != b.result.metric:
        raise UserError(f"{heading}: {a.result.metric} and {b.result.metric} are on different scales")
    each = [contrast(*part) for part in parts]
    if a.result.average != "benchmarks":
        return _Match(heading, a, b, each[0], differing)
    mean = Contrast(mean_difference([one.difference for one in each]), "suite", sum(one.shared for one in each))
    return _Match(heading, a, b, mean, differing)


def _direction(result: Result, config: CompareConfig) -> int:
    """Returns 1 if higher is better, -1 if lower is, and 0 if that is unknown."""
    if result.percent:
        return 1
    if result.lower_is_better:
        return -1
    return {True: -1, False: 1, None: 0}[config.lower_is_better]


def _pair(match: _Match, p: float, config: CompareConfig) -> Pair:
    heading, a, b, found, differing = match
    difference = found.difference
    low, high = difference.low, difference.high
    lead = difference.value * _direction(a.result, config)
    return Pair(
        a=a.run.name,
        b=b.run.name,
        benchmark=heading,
        difference=difference.value,
        low=max(low, -1.0) if a.result.percent else low,
        high=min(high, 1.0) if a.result.percent else high,
        p=p,
        p_uncorrected=difference.p,
        better=(b if lead > 0 else a).run.name if p < LEVEL and lead else None,
        metric=a.result.metric,
        percent=a.result.percent,
        method=found.method,
        complete=a.result.complete and b.result.complete,
        mismatches=differing,
        shared=found.shared,
        gained=found.gained,
        lost=found.lost,
        lost_items=describe_lost_items(a, b, difference, p < LEVEL) if a.result.percent and lead else [],
    )


def _ranking(heading: str, entries: list[RunResult], pairs: list[Pair], config: CompareConfig) -> list[Place]:
    places, own = [], [pair for pair in pairs if pair.benchmark == heading]
    for entry in sorted(entries, key=lambda one: -_direction(one.result, config) * (one.result.score or 0)):
        run, result = entry.run, entry.result
        verdicts = {one.b if one.a == run.name else one.a: one.better for one in own if run.name in (one.a, one.b)}
        if verdicts and _direction(result, config):
            rank = 1 + sum(better == other for other, better in verdicts.items())
            tied = [other for other, better in verdicts.items() if better is None]
            places.append(Place(heading, run.name, rank, tied, result))
    return places


def _regressions(
    runs: Sequence[StoredRun], headings: dict[str, list[RunResult]], matches: list[_Match], points: float
) -> list[Regression]:
    """Finds the runs that are worse than the first. A missing comparison raises, so that it cannot pass unnoticed."""
    checked = [match for match in matches if match.a.run is runs[0]]
    done = {(match.heading, match.b.run.name) for match in checked}
    for heading in (name for name, entries in headings.items() if entries[0].run is runs[0]):
        if not (result := headings[heading][0].result).percent:
            cure = " Choose another benchmark with --benchmark." if len(headings) > 1 else ""
            raise UserError(f"a margin in points does not fit {result.metric}, which is no percentage.{cure}")
        for run in runs[1:]:
            if (heading, run.name) not in done:
                raise UserError(f"{run.name} cannot be checked against {runs[0].name} on {heading}: a score is missing")
    if not checked:
        raise UserError(f"the baseline {runs[0].name} has no score on this benchmark")
    corrected = holm([match.contrast.difference.p_below(-points / 100) for match in checked])
    return [
        Regression(match.b.run.name, match.heading, match.contrast.difference.value, p)
        for match, p in zip(checked, corrected, strict=True)
        if p < LEVEL / 2
    ]
