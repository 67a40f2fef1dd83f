"""Run folders, loaded as arrays: each benchmark's main result and the items behind it."""

import os
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import NamedTuple

import numpy as np

from ultracat.adaptive.state import FIXED_SELECTOR, LOG_SELECTOR
from ultracat.benchmarks.dataset import subject_groups
from ultracat.data.arrays import Bools, Floats, Ints
from ultracat.data.results import Result, Run
from ultracat.data.selections import Selection
from ultracat.errors import UserError
from ultracat.stats import shares
from ultracat.store.manifest import OUTPUTS, Manifest, MeasuredBenchmark
from ultracat.store.run_reader import ITEMS, RESULTS, RunReader


@dataclass(frozen=True)
class StoredBenchmark:
    """The finished items of the main result, round by round. Within a round they are in the order of their ids."""

    # NAME:PROTOCOL, without +custom.
    key: str
    result: Result
    # What the manifest records of the protocol, the data and the judge.
    measured: MeasuredBenchmark
    selection: Selection | None
    ids: list[str]
    # NaN where a score waits for a person. Under a corpus metric their mean is not the result.
    scores: Floats
    subjects: list[str]
    # An item's concepts, or else its subject.
    concepts: list[tuple[str, ...]]
    # Numbered from 0. An item that stands alone has a number of its own.
    clusters: Ints
    points: Floats
    rounds: Ints
    hashes: Ints
    unparsed: Bools
    truncated: Bools
    # Each item's share of the weighted mean of these items. It is None where the folder cannot tell.
    weights: Floats | None
    # False where a folder of release 0.1.0 holds more items than the result used, and its dataset is not at hand
    # to tell which. The arrays then hold them all.
    exact: bool = True
    # True for a file of outputs that lacks items. Nobody knows how its items were chosen.
    partial_file: bool = False

    @property
    def name(self) -> str:
        return self.result.benchmark

    @property
    def arbitrary_part(self) -> bool:
        """The items are those that a log or a file happens to hold, so they do not speak for the others."""
        return self.partial_file or self.result.selector == LOG_SELECTOR

    @property
    def whole(self) -> bool:
        """Every item of the benchmark was asked, though some may have failed."""
        return self.result.items + self.result.errors == self.result.total


@dataclass(frozen=True)
class StoredRun:
    # The model's name, with its step or else its folder where several runs share that name.
    name: str
    reader: RunReader
    run: Run
    # By NAME:PROTOCOL, in the order of the run. Suite averages are in `run.results` only.
    benchmarks: dict[str, StoredBenchmark]

    @property
    def path(self) -> Path:
        return self.reader.path

    @property
    def manifest(self) -> Manifest:
        return self.reader.manifest


@dataclass(frozen=True, eq=False)
class RunResult:
    """One run's main result on a benchmark, or its average over the benchmarks in `parts`."""

    run: StoredRun
    result: Result
    parts: list[StoredBenchmark]

    @property
    def name(self) -> str:
        return self.run.name

    @property
    def benchmark(self) -> StoredBenchmark:
        return self.parts[0]

    def alone(self) -> StoredRun:
        """Returns the run as if it held only this result."""
        results = replace(self.run.run, results=[self.result])
        return replace(self.run, run=results, benchmarks={part.key: part for part in self.parts})


class _ItemRow(NamedTuple):
    id: str
    score: float | None
    subject: str
    concepts: tuple[str, ...]
    cluster: str
    points: float
    round: int
    content_hash: int
    unparsed: bool
    truncated: bool


def suite_results(run: StoredRun) -> Iterator[RunResult]:
    labelled = {f"{one.name}:{one.result.protocol}": one for one in run.benchmarks.values()}
    for result in run.run.results:
        if result.average == "benchmarks":
            yield RunResult(run, result, [labelled[label] for label in sorted(result.details["of"])])


def is_adaptive(result: Result) -> bool:
    return result.selector not in (FIXED_SELECTOR, LOG_SELECTOR)


def load_runs(folders: Iterable[str | os.PathLike[str]]) -> list[StoredRun]:
    """Loads the folders in the order given, each under a name of its own."""
    return named_apart([load_run(folder) for folder in folders])


def named_apart(runs: Sequence[StoredRun]) -> list[StoredRun]:
    losses = {(one.benchmark, one.metric) for run in runs for one in run.run.results if one.lower_is_better}
    named = zip(runs, _distinct_names(runs), strict=True)
    return [replace(_with_losses(run, losses), name=name) for run, name in named]


def _with_losses(run: StoredRun, losses: set[tuple[str, str]]) -> StoredRun:
    """An older folder does not say that lower is better, and learns it from the runs beside it."""
    marked = {id(one): replace(one, lower_is_better=(one.benchmark, one.metric) in losses) for one in run.run.results}
    benchmarks = {key: replace(one, result=marked[id(one.result)]) for key, one in run.benchmarks.items()}
    return replace(run, run=replace(run.run, results=list(marked.values())), benchmarks=benchmarks)


def load_run(folder: str | os.PathLike[str]) -> StoredRun:
    path = Path(folder)
    if not path.is_dir():
        raise UserError(f"there is no run folder {path}")
    if (path / "duel.json").exists() or ((path.parent / "duel.json").exists() and not (path / RESULTS).exists()):
        raise UserError(
            f"{path} is of a duel, whose verdict is in duel.json. It holds no score of a model until "
            "`ultracat run` has completed the duel's folder a or b."
        )
    reader = RunReader(path)
    run, measured = reader.run(), reader.manifest.measured.benchmarks
    results = {(one.benchmark, one.protocol): one for one in reversed(run.results)}
    try:
        mains = {key: results[key.rpartition(":")[0], measured[key].label] for key in reader.manifest.asked}
    except KeyError:
        raise UserError(f"the run.json and results.json of {path} do not belong together") from None
    rows = _read_rows(reader)
    for key, result in mains.items():
        if len(rows[key]) < result.items:
            raise UserError(f"{path / ITEMS} holds {len(rows[key]):,} of the {result.items:,} items of {key}")
    selections = reader.selections()
    if selections is None:
        needed = any(_needs_selection(mains[key], rows[key]) for key in mains)
        selections = recovered_selections(reader) if needed else {}
    benchmarks = {key: _benchmark(key, mains[key], measured[key], rows[key], selections.get(key)) for key in mains}
    if reader.manifest.measured.model.backend == OUTPUTS:
        benchmarks = {key: replace(one, partial_file=not one.whole) for key, one in benchmarks.items()}
    return StoredRun(run.model, reader, run, benchmarks)


def recovered_selections(reader: RunReader) -> dict[str, Selection]:
    # Only folders of release 0.1.0 need the engine, which takes a while to import.
    from ultracat.engine.stored_runs import recover_selections

    return recover_selections(reader)


def _read_rows(reader: RunReader) -> dict[str, dict[str, _ItemRow]]:
    rows: dict[str, dict[str, _ItemRow]] = {key: {} for key in reader.manifest.asked}
    shared: dict[tuple[str, ...], tuple[str, ...]] = {}
    for record in reader.records():
        if (own := rows.get(record.key)) is not None:
            concepts = record.concepts or ((record.subject,) if record.subject else ())
            own[record.id] = _ItemRow(
                record.id,
                record.score,
                record.subject,
                shared.setdefault(concepts, concepts),
                record.cluster,
                record.points,
                record.round,
                int(record.content_hash, 16),
                record.unparsed,
                record.truncated,
            )
    return rows


def _needs_selection(result: Result, rows: dict[str, _ItemRow]) -> bool:
    """Whether the rows alone cannot tell which of them were used, or how large their subjects are."""
    return len(rows) > result.items or (result.average == "subjects" and result.partial)


def _used_rows(
    result: Result, stored: dict[str, _ItemRow], selection: Selection | None
) -> tuple[list[_ItemRow], Floats | None]:
    """Returns the rows behind the result, and their weights where those are known."""
    if selection is not None:
        asked = zip(selection.ids, selection.rounds, selection.weights, strict=True)
        used = {item: (number, weight) for item, number, weight in asked if item in stored}
        if used and len(used) == result.items:
            rows = _in_order(stored[item]._replace(round=number) for item, (number, _) in used.items())
            weights = np.array([used[row.id][1] for row in rows])
            return rows, weights / weights.sum()
    rows = _in_order(stored.values())
    # An item of round -1 was asked only for an exclusion list.
    if len(chosen := [row for row in rows if row.round >= 0]) == result.items:
        rows = chosen
    if not rows or (result.average == "subjects" and len(rows) != result.total):
        return rows, None
    groups = subject_groups([row.subject for row in rows], result.average)
    return rows, shares(np.array([row.points for row in rows]), groups)


def _in_order(rows: Iterable[_ItemRow]) -> list[_ItemRow]:
    """Items are stored as they finish, which differs from run to run."""
    return sorted(rows, key=lambda row: (row.round, len(row.id), row.id))


def _benchmark(
    key: str, result: Result, measured: MeasuredBenchmark, stored: dict[str, _ItemRow], selection: Selection | None
) -> StoredBenchmark:
    rows, weights = _used_rows(result, stored, selection)
    numbers: dict[str | int, int] = {}
    return StoredBenchmark(
        key=key,
        result=result,
        measured=measured,
        selection=selection,
        ids=[row.id for row in rows],
        scores=np.array([row.score for row in rows], float),
        subjects=[row.subject for row in rows],
        concepts=[row.concepts for row in rows],
        clusters=np.array([numbers.setdefault(row.cluster or at, len(numbers)) for at, row in enumerate(rows)], int),
        points=np.array([row.points for row in rows]),
        rounds=np.array([row.round for row in rows], int),
        hashes=np.array([row.content_hash for row in rows], np.int64),
        unparsed=np.array([row.unparsed for row in rows], bool),
        truncated=np.array([row.truncated for row in rows], bool),
        weights=weights,
        exact=len(rows) == result.items,
    )


def _distinct_names(runs: Sequence[StoredRun]) -> list[str]:
    names = [run.name for run in runs]
    folders = [run.path.resolve().name for run in runs]
    steps = [run.manifest.config.step for run in runs]
    preferred = [folder if step is None else f"step {step}" for folder, step in zip(folders, steps, strict=True)]
    for marks in (preferred, folders, [run.path for run in runs], range(1, len(runs) + 1)):
        names = [
            name if names.count(name) == 1 else f"{run.name} ({mark})"
            for name, run, mark in zip(names, runs, marks, strict=True)
        ]
    return names
