"""`diagnose`: where a model is strong or weak, beside a bank's test takers, and whether it answers as they do."""

import os
from collections import Counter
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
from pydantic import Field

from ultracat.analysis.answer_sheets import (
    Sheet,
    Shelf,
    default_bank,
    obstacle,
    own_bank,
    rows_of_run,
    sheet_of_row,
    sheet_of_run,
)
from ultracat.analysis.diagnoses import Diagnosis, PersonFit, Profile, Rate
from ultracat.analysis.runs import StoredBenchmark, StoredRun, is_adaptive, load_run
from ultracat.analysis.standings import MOST_CONCEPTS, Standings
from ultracat.components.options import Options, Texts, validate
from ultracat.engine.recordings import read_recording
from ultracat.errors import UserError, unknown
from ultracat.irt.abilities import Abilities, overall_ability
from ultracat.irt.curves import probability
from ultracat.irt.lapses import Lapse, lapses
from ultracat.irt.person_fit import REPLICAS, person_fit

MOST_UNNAMED_ROWS = 20
# A rate whose interval is wider than this says too little to be given a value.
_WIDEST = 0.3
_FEWEST_ANSWERS = 5
_SURPRISING, _MOST_SURPRISES = 0.25, 10

File = str | os.PathLike[str]


class DiagnosisConfig(Options):
    bank: Path | None = Field(None, description="By default the one that the run used, or the benchmark's own.")
    benchmark: str | None = Field(None, description="One of a run's benchmarks, or the NAME:PROTOCOL of a table.")
    takers: Texts = Field(default_factory=list, description="The rows of a table, by name.")
    alpha: float = Field(0.05, ge=1 / (REPLICAS + 1), le=0.5, description="The false-alarm rate of person fit.")
    seed: int = Field(0, ge=0, description="Seeds the simulated test takers.")


def diagnose(source: File | StoredRun, *, bank: File | None = None, **settings: Any) -> Diagnosis:
    """Diagnose each benchmark of a run folder, or rows of a response table.

    >>> diagnose("answers.csv", bank="students.bank", takers="my-model").profiles[0].overall.percentile
    """
    config = validate(DiagnosisConfig, {"bank": bank, **settings}, "")
    if not isinstance(source, StoredRun | str | os.PathLike):
        raise UserError(f"give the path of a table or a run folder, not a {type(source).__name__}")
    notes: list[str] = []
    if isinstance(source, StoredRun) or Path(source).is_dir():
        sheets, notes = _of_run(source if isinstance(source, StoredRun) else load_run(source), config)
    else:
        sheets = _of_table(Path(source), config)
    return Diagnosis([profile(sheet, config) for sheet in sheets], notes)


def profile(sheet: Sheet, config: DiagnosisConfig) -> Profile:
    standings = Standings(sheet)
    guessing, slipping, fit = _behaviour(sheet, config)
    notes = [*_notes(sheet), *sheet.notes]
    if standings.left_out:
        notes.append(f"Only the {MOST_CONCEPTS} largest concepts are given, and {standings.left_out:,} are left out.")
    if fit is not None and fit.flagged:
        notes.append("The answers do not fit the bank's pattern, so the ability and its interval may mislead.")
    if sheet.shelf is not None and fit is None:
        notes.append(f"Guessing, slipping and person fit need {_FEWEST_ANSWERS} answers to items of the bank.")
    return Profile(
        model=sheet.model,
        benchmark=sheet.benchmark,
        protocol=sheet.protocol,
        metric=sheet.metric,
        adaptive=sheet.design != "whole" and sheet.result is not None and is_adaptive(sheet.result),
        overall=standings.overall(),
        concepts=standings.by_concept(),
        reference=None if sheet.shelf is None else sheet.shelf.reference(sheet.same_protocol),
        guessing=guessing,
        slipping=slipping,
        fit=fit,
        notes=notes,
    )


def _of_run(run: StoredRun, config: DiagnosisConfig) -> tuple[list[Sheet], list[str]]:
    if config.takers:
        raise UserError(f"--taker picks rows of a table, and {run.path} is a run folder")
    wanted = [one for one in run.benchmarks.values() if config.benchmark in (None, one.key, one.name)]
    if not wanted:
        raise UserError(f"{run.path}: {unknown('benchmark', str(config.benchmark), run.benchmarks)}")
    given = None if config.bank is None else Shelf(config.bank)
    sheets, notes = [], []
    for stored in wanted:
        if why := obstacle(stored):
            notes.append(f"{stored.key} cannot be diagnosed: {why}.")
            continue
        shelf, rows = None, np.full(len(stored.ids), -1)
        for candidate in _shelves(given, run, stored):
            if ((found := rows_of_run(stored, candidate.bank, candidate is not given)) >= 0).any():
                shelf, rows = candidate, found
                break
        sheets.append(sheet_of_run(run.name, stored, shelf, rows))
    if not sheets:
        raise UserError(f"{run.path}: {' '.join(notes)}")
    if given is not None and all(sheet.shelf is not given for sheet in sheets):
        raise UserError(f"{given.path} holds none of the items of {run.path}")
    return sheets, notes


def _shelves(given: Shelf | None, run: StoredRun, stored: StoredBenchmark) -> Iterator[Shelf]:
    """A bank is of one benchmark, so the run's others keep their own."""
    if given is not None:
        yield given
    yield from map(Shelf, default_bank(run, stored))


def _of_table(path: Path, config: DiagnosisConfig) -> list[Sheet]:
    recording = read_recording([path], config.benchmark)
    responses = recording.responses
    rows = _picked(path, responses.takers, config.takers)
    bank_path = config.bank or (own_bank(config.benchmark) if config.benchmark else None)
    shelf = None if bank_path is None else Shelf(bank_path)
    if shelf is not None and (responses.rows_in(shelf.bank) < 0).all():
        example = f"it has '{shelf.bank.ids[0]}', not '{responses.ids[0]}'"
        raise UserError(f"{shelf.path} holds none of the items of {path}: {example}")
    sheets = [sheet_of_row(recording, row, path.name, shelf) for row in rows]
    for sheet in sheets:
        if shelf is None and sheet.design == "chosen":
            raise UserError(f"{path}: '{sheet.model}' has empty cells, which only a bank can allow for. Give --bank.")
        if shelf is not None and sheet.total < len(shelf.bank.ids):
            sheet.notes.append(f"The figures are for the table's {sheet.total:,} items, of {len(shelf.bank.ids):,}.")
    return sheets


def _picked(path: Path, takers: list[str], names: list[str]) -> list[int]:
    if not names and len(takers) > MOST_UNNAMED_ROWS:
        raise UserError(f"{path} has {len(takers):,} test takers. Pick some by name, as in --taker '{takers[0]}'")
    counts, rows = Counter(takers), {name: row for row, name in enumerate(takers)}
    for name in names:
        if not counts[name]:
            raise UserError(f"{path}: {unknown('test taker', name, takers)}")
        if counts[name] > 1:
            raise UserError(f"{path}: {counts[name]} rows are called '{name}'")
    return [rows[name] for name in names] or list(range(len(takers)))


def _behaviour(sheet: Sheet, config: DiagnosisConfig) -> tuple[Rate, Rate, PersonFit] | tuple[None, None, None]:
    items = np.flatnonzero(sheet.answered & (sheet.rows >= 0))
    if sheet.shelf is None or len(items) < _FEWEST_ANSWERS:
        return None, None, None
    # In the bank's order, so that the simulation does not depend on the order of asking.
    items = items[np.argsort(sheet.rows[items], kind="stable")]
    population, rows, scores = sheet.shelf.population, sheet.rows[items], sheet.scores[items]
    chosen = sheet.design == "chosen"
    guessing, slipping = map(_rate, lapses(population, rows, scores, config.seed, chosen))
    statistic, p = person_fit(population, rows, scores, config.seed, chosen)
    curves = population.bank.curves.of(rows)
    residuals = scores - probability(curves, overall_ability(Abilities(curves).log_likelihood(scores)).mean)

    def surprises(sign: int) -> list[str]:
        worst = np.argsort(-sign * residuals, kind="stable")[:_MOST_SURPRISES]
        return [sheet.ids[items[at]] for at in worst if sign * residuals[at] > 1 - _SURPRISING]

    return guessing, slipping, PersonFit(statistic, p, p <= config.alpha, surprises(-1), surprises(1))


def _rate(lapse: Lapse) -> Rate:
    identified = lapse.high - lapse.low <= _WIDEST
    return Rate(lapse.value if identified else None, lapse.low, lapse.high, identified)


def _notes(sheet: Sheet) -> Iterator[str]:
    if sheet.failed:
        yield f"Items that failed or wait for a grade: {sheet.failed:,}. The scores' intervals allow for them."
    if sheet.design in ("random", "by subject"):
        yield "The items are taken to be a random sample" + " of each subject" * (sheet.design == "by subject") + "."
    if not any(sheet.concepts):
        yield "The items have no concepts or subjects."
    elif sheet.design == "chosen" and (sheet.shelf is None or not sheet.tagged_throughout):
        yield "The items are no random sample, so scores by concept need a bank that holds their concepts."
    elif sheet.design == "chosen":
        yield "The answered items are no random sample, so scores by concept come through the bank's model."
    if sheet.shelf is None:
        yield "There is no bank of these items, so there are scores only. `ultracat calibrate` makes one."
        return
    bank = sheet.shelf.bank
    if not sheet.same_protocol:
        origin = f"another protocol or metric ({bank.about.protocol})" if bank.about.protocol else "an unknown protocol"
        yield f"The bank comes from {origin}. Its test takers sat a different test, so place and fit may mislead."
    if sheet.design in ("random", "by subject"):
        yield "The percentile and the bank's groups are for the sampled items, so they differ from sample to sample."
    if bank.about.weakness:
        yield f"The bank {bank.about.weakness}."
    if missing := int((sheet.rows < 0).sum()):
        yield f"{missing:,} of {len(sheet.rows):,} items are not in the bank, and count for the scores only."
    if sheet.model in bank.takers:
        yield "The bank was calibrated on a test taker of this name, which flatters its fit."
