"""One test taker's answers beside a bank, from a run folder or from a row of a response table."""

import contextlib
import functools
from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Literal

import numpy as np

from ultracat.adaptive.replay import Recording
from ultracat.adaptive.state import ADAPTIVE_SELECTOR, BASELINE_SELECTOR, FIXED_SELECTOR
from ultracat.analysis.profiles import Reference
from ultracat.analysis.runs import StoredBenchmark, StoredRun
from ultracat.benchmarks.dataset import subject_groups
from ultracat.benchmarks.lookup import split_benchmark
from ultracat.benchmarks.resolving import resolve, resolve_stored
from ultracat.components.options import Choice
from ultracat.data.arrays import Bools, Floats, Ints
from ultracat.data.results import Result
from ultracat.errors import UserError
from ultracat.irt.bank import Bank
from ultracat.irt.population import Population
from ultracat.stats import shares
from ultracat.store.bank_file import bank_digest, read_bank
from ultracat.store.run_reader import bank_copy

# How the answered items came to be asked: all of them, at random, at random within subjects, or otherwise.
Design = Literal["whole", "random", "by subject", "chosen"]
_WITHIN_SUBJECTS = "stratified"


class ReferenceBank:
    """A bank and its path. The population of its test takers is computed on first use."""

    def __init__(self, path: Path) -> None:
        self.path, self.bank = path, read_bank(path)

    @functools.cached_property
    def population(self) -> Population:
        return Population(self.bank)

    def reference(self, same_protocol: bool) -> Reference:
        about = self.bank.about
        return Reference(str(self.path), len(self.bank.takers), about.protocol, same_protocol, about.credit)


@dataclass(frozen=True, kw_only=True)
class ResponsePattern:
    """One test taker's scores. With a bank and the design "chosen", unasked items are listed too, as NaN."""

    model: str
    benchmark: str
    protocol: str | None
    metric: str | None
    design: Design
    total: int
    ids: list[str]
    scores: Floats
    concepts: list[tuple[str, ...]]
    weights: Floats
    clusters: Ints
    # Items that failed or wait for a person. They are not listed, and may be of any concept.
    failed: int = 0
    # False where the concepts of the unasked items are not known.
    tagged_throughout: bool = True
    result: Result | None = None
    reference_bank: ReferenceBank | None = None
    same_protocol: bool = True
    # Each item's row in the bank, or -1.
    rows: Ints
    notes: list[str] = field(default_factory=list)

    @property
    def answered(self) -> Bools:
        return ~np.isnan(self.scores)


def obstacle(stored: StoredBenchmark) -> str | None:
    """Returns the reason why a result cannot be diagnosed, or None if it can."""
    result, scores = stored.result, stored.scores[~np.isnan(stored.scores)]
    if result.average == "corpus":
        return f"{result.metric} is computed over all items together, and is no mean of their scores"
    if not len(scores) or result.score is None:
        return "no item has a score"
    if not result.percent or scores.min() < 0 or scores.max() > 1:
        return f"{result.metric} is no score from 0 to 1"
    if not stored.exact:
        return "the folder holds more items than its result used, and without the dataset they cannot be told apart"
    return None


def default_bank(run: StoredRun, stored: StoredBenchmark) -> Iterator[Path]:
    """Gives the bank that guided the run, or else the one that it was given and the benchmark's own."""
    method = run.manifest.methods.get(stored.key)
    candidates = list(_named_banks(run, stored))
    if method and method.bank and (copy := bank_copy(run.path, method.bank)).is_file():
        # The original file is preferred to the folder's copy, because its name means more to the user.
        unchanged = [path for path in candidates if bank_digest(path) == method.bank]
        candidates = unchanged or [copy]
    yield from candidates


def _named_banks(run: StoredRun, stored: StoredBenchmark) -> Iterator[Path]:
    config = run.manifest.config
    if config.bank and config.bank.is_file():
        yield config.bank
    sources = {name: source for name, source, _ in (split_benchmark(one.name) for one in config.benchmarks)}
    source = sources.get(stored.name, stored.name)
    # An imported run has another tool's protocol, so the benchmark's default is used.
    spec = source if stored.measured.tied else f"{source}:{stored.key.rpartition(':')[2]}"
    if (path := own_bank(spec, stored=True)) is not None:
        yield path


def own_bank(spec: str, stored: bool = False) -> Path | None:
    # The file or plugin that defined the benchmark may be gone by now.
    with contextlib.suppress(UserError):
        choice = Choice(name=spec)
        return (resolve_stored(choice, None) if stored else resolve(choice, None)).bank_path
    return None


def rows_of_run(stored: StoredBenchmark, bank: Bank, shipped: bool) -> Ints:
    if bank.hashes is not None:
        return bank.rows_of_hashes(stored.hashes)
    # The ids of an imported run that was tied to no benchmark are the other tool's, which may count from 1.
    if stored.measured.tied is False:
        return np.full(len(stored.ids), -1)
    # Numeric ids match any benchmark, so only the number of items can show that the bank is for another one.
    if not shipped and len(bank.ids) != stored.result.total and all(map(str.isdecimal, bank.ids)):
        return np.full(len(stored.ids), -1)
    return bank.rows_of_ids(stored.ids)


def pattern_of_run(
    model: str, stored: StoredBenchmark, reference_bank: ReferenceBank | None, rows: Ints
) -> ResponsePattern:
    result, kept = stored.result, np.flatnonzero(~np.isnan(stored.scores))
    concepts, design = [stored.concepts[at] for at in kept], _design(stored)
    if design == "by subject" and reference_bank is not None and any(reference_bank.bank.concepts):
        design = "chosen"
    elif design == "by subject":
        concepts = [(stored.subjects[at],) for at in kept]
    subjects = subject_groups(stored.subjects, result.average)
    weights = shares(stored.points, subjects) if stored.weights is None else stored.weights
    pattern = ResponsePattern(
        model=model,
        benchmark=result.benchmark,
        protocol=result.protocol,
        metric=result.metric,
        design=design,
        total=result.total,
        ids=[stored.ids[at] for at in kept],
        scores=stored.scores[kept],
        concepts=concepts,
        weights=weights[kept],
        clusters=stored.clusters[kept],
        failed=result.items + result.errors - len(kept),
        result=result,
        reference_bank=reference_bank,
        rows=rows[kept],
    )
    if reference_bank is None:
        return pattern
    bank = reference_bank.bank
    same = bank.about.protocol is not None and bank.about.suits(result.protocol, result.metric)
    pattern = replace(pattern, same_protocol=same, concepts=_own_or_bank_concepts(concepts, bank, pattern.rows))
    return _with_unasked(pattern, bank, stored) if design == "chosen" else pattern


def pattern_of_row(recording: Recording, row: int, name: str, reference_bank: ReferenceBank | None) -> ResponsePattern:
    """Treats the table's columns as the benchmark. An empty cell may have any cause, so a bank must predict it."""
    responses = recording.responses
    scores, size = responses.scores[row], len(responses.ids)
    rows = np.full(size, -1) if reference_bank is None else responses.rows_in(reference_bank.bank)
    # Numeric ids still match when one side counts from 1, so only an id that the bank lacks reveals the shift.
    numbered = reference_bank is not None and responses.hashes is None and all(map(str.isdecimal, responses.ids))
    if reference_bank and numbered and (rows < 0).any() and 0 < (rows >= 0).sum() < len(reference_bank.bank.ids):
        stray, first = responses.ids[int(np.argmin(rows))], reference_bank.bank.ids[0]
        raise UserError(
            f"column {stray} is no item of {reference_bank.path}, whose items start at {first}. Number them alike."
        )
    return ResponsePattern(
        model=responses.takers[row],
        benchmark=recording.benchmark or name,
        protocol=recording.protocol,
        metric=recording.metric,
        design="chosen" if np.isnan(scores).any() else "whole",
        total=size,
        ids=responses.ids,
        scores=scores,
        concepts=responses.concepts
        if reference_bank is None
        else _own_or_bank_concepts(responses.concepts, reference_bank.bank, rows),
        weights=np.ones(size) if recording.weights is None else recording.weights,
        clusters=np.arange(size),
        reference_bank=reference_bank,
        same_protocol=reference_bank is None or reference_bank.bank.about.suits(recording.protocol, recording.metric),
        rows=rows,
    )


def _design(stored: StoredBenchmark) -> Design:
    result = stored.result
    if stored.whole:
        return "whole"
    if result.selector in (FIXED_SELECTOR, BASELINE_SELECTOR):
        return "random"
    # The default selector names its method where a bank guided it.
    if result.selector == _WITHIN_SUBJECTS or (result.selector == ADAPTIVE_SELECTOR and "method" not in result.details):
        return "by subject" if any(stored.subjects) else "random"
    return "chosen"


def _own_or_bank_concepts(concepts: list[tuple[str, ...]], bank: Bank, rows: Ints) -> list[tuple[str, ...]]:
    return concepts if any(concepts) else [bank.concepts[row] if row >= 0 else () for row in rows]


def _with_unasked(pattern: ResponsePattern, bank: Bank, stored: StoredBenchmark) -> ResponsePattern:
    """Adds the bank's remaining items to the pattern, in place of those that the run did not ask."""
    others = np.setdiff1d(np.arange(len(bank.ids)), pattern.rows)
    tagged = any(bank.concepts)
    if tagged and (subjects := stored.measured.subjects):
        others = np.array([row for row in others if set(bank.concepts[row]) & set(subjects)], int)
    pairs = zip(pattern.rows, pattern.concepts, strict=True)
    concepts = [bank.concepts[row] if tagged and row >= 0 else own for row, own in pairs]
    concepts += [bank.concepts[row] for row in others]
    size = len(concepts)
    groups = subject_groups(["\n".join(own) for own in concepts], stored.result.average)
    notes = []
    if size != pattern.total:
        notes.append(
            f"The benchmark has {pattern.total:,} items, and the concepts' figures are for {size:,} known ones."
        )
    if stored.result.average == "points":
        notes.append("The bank holds no points, so items count equally in the concepts' scores and the groups'.")
    return replace(
        pattern,
        ids=[*pattern.ids, *(bank.ids[row] for row in others)],
        scores=np.concatenate([pattern.scores, np.full(len(others), np.nan)]),
        concepts=concepts,
        weights=shares(np.ones(size), groups),
        clusters=np.arange(size),
        tagged_throughout=tagged,
        rows=np.concatenate([pattern.rows, others]),
        notes=notes,
    )
