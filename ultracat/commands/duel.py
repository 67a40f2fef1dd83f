"""`duel`: two models get the same items, round by round, each through its own pipeline and run folder."""

import contextlib
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any, Literal

import numpy as np
import orjson
from pydantic import Field, field_validator

from ultracat.adaptive.rounds import Answers, Round, play
from ultracat.adaptive.sequential import BaselineTest, SampledTest, SequentialTest, TargetedTest
from ultracat.commands.arguments import Benchmark, Model
from ultracat.commands.duel_baseline import Baseline
from ultracat.components.options import Options, validate
from ultracat.components.selector import Pool
from ultracat.components.settings import merge_dotted
from ultracat.concurrency import all_or_none, wait_for
from ultracat.data.arrays import Ints
from ultracat.data.duels import Duel, Side
from ultracat.data.items import stable_hash
from ultracat.display.progress import ProgressDisplay
from ultracat.engine.benchmark_run import BenchmarkRun
from ultracat.engine.config import MODEL_KEYS, RunConfig, configure
from ultracat.engine.loop import Progress, Watcher
from ultracat.engine.notes import MANY
from ultracat.engine.score_table import COUNTS
from ultracat.engine.session import RunSession
from ultracat.errors import UserError
from ultracat.files.text import write_atomically
from ultracat.irt import prior_for
from ultracat.models.budget import Budget
from ultracat.models.in_memory import as_choice, with_objects_named
from ultracat.result_warnings import with_warnings
from ultracat.store.run_folder import new_run_path
from ultracat.store.run_reader import MANIFEST, RESULTS
from ultracat.text.plurals import counted

SIDES = ("a", "b")
# Settings of a run that have no meaning in a duel.
_OF_A_RUN = ("selector", "precision", "round_size", "limit", "exclude", "suite", "history")
_FOREIGN = ("model", "benchmarks", "adaptive", *_OF_A_RUN, "track")


class Rules(Options):
    margin: float = Field(2, gt=0, le=50, description="Models closer than this, in points, count as equal.")
    method: Literal["auto", "targeted", "sampled"] = Field("auto", description="How items are chosen and weighed.")
    against: Path | None = Field(None, description="A full run that stands in for model a, which is then not asked.")

    @field_validator("margin")
    @classmethod
    def _in_points(cls, margin: float) -> float:
        if margin <= 0.05:
            raise ValueError(f"it is in points out of 100, so for {margin:.0%} give {100 * margin:g}")
        return margin


def duel(benchmark: Benchmark, /, *models: Model, progress: bool = True, **settings: Any) -> Duel:
    """Ask two models the same items, until one is better or they are equal within `margin` points.

    With `against`, the folder of a full run is model a, and the one model given is b.
    """
    configs, rules = configure_duel(benchmark, [as_choice(model) for model in models], with_objects_named(settings))
    with ProgressDisplay() as display:
        outcome = wait_for(run_duel(configs, rules, display.watch if progress else None))
    return with_warnings(outcome)


def configure_duel(benchmark: Any, models: Sequence[Any], settings: Mapping[str, Any]) -> tuple[list[RunConfig], Rules]:
    """Settings hold for both models. Those under `a` and `b` are options of one model."""
    shared = merge_dotted({}, settings)
    rules = validate(Rules, {name: shared.pop(name) for name in Rules.model_fields if name in shared}, "")
    if len(models) + bool(rules.against) != len(SIDES):
        raise UserError("a duel needs two models: --model A --model B, or --model NEW --against RUN_DIR")
    if rules.against and (rules.method == "targeted" or "a" in shared):
        raise UserError("a duel --against a run takes neither the method `targeted` nor options of model a")
    own = [shared.pop(side, {}) for side in SIDES[-len(models) :]]
    common = shared.pop("model") if isinstance(shared.get("model"), Mapping) else {}
    common = {**common, **{key: shared.pop(key) for key in MODEL_KEYS if key in shared}}
    if foreign := [name for name in _FOREIGN if name in shared]:
        raise UserError(f"a duel takes no setting '{foreign[0]}'")
    if not all(isinstance(options, Mapping) for options in own):
        raise UserError("'a' and 'b' need an option of that model after them, as in a.base_url=URL")
    configs = [
        configure([benchmark], {"model": model, "adaptive": True}, {"model": common}, {"model": options}, shared)
        for model, options in zip(models, own, strict=True)
    ]
    config = configs[0]
    if len(config.benchmarks) > 1 or any(getattr(config, name) for name in _OF_A_RUN):
        raise UserError("a duel is on one whole benchmark")
    return configs, rules


async def run_duel(configs: Sequence[RunConfig], rules: Rules, watcher: Watcher | None = None) -> Duel:
    """Each model that is asked has a session and a run folder of its own. They share the budget and the rounds."""
    async with contextlib.AsyncExitStack() as stack:
        config, budget = configs[0], Budget(configs[0].budget)
        sessions = [await stack.enter_async_context(RunSession(one, budget)) for one in configs]
        out = config.out
        baseline = Baseline(rules.against, config.benchmarks[0]) if rules.against else None
        runs = await (_prepare_against(sessions[0], baseline) if baseline else _prepare(sessions, out))
        benchmark = runs[1]
        job = benchmark.job
        seed = stable_hash(config.seed, job.name, "duel")
        if baseline:
            method, test, notes = _baseline_test(benchmark.test.pool, rules, seed, runs[0])
        else:
            method, test, notes = _sequential_test(benchmark.test.pool, rules, seed, _earlier_method(out))
        test.spreads = [run.table.spread for run in runs]
        path = out or new_run_path(job.name, "duels")
        _open_folders(sessions, path)
        progress = Progress(str(path), min(len(job.items), config.max_items or len(job.items)), benchmark=job.name)
        if watcher is not None:
            watcher(progress)

        async def ask_both(chosen: Round[SequentialTest], number: int) -> Answers[SequentialTest]:
            [(_, draws)] = chosen
            await all_or_none(one.loop.evaluate([(one.benchmarks[0], draws)], number) for one in sessions)
            scores = np.array([run.pool_scores(draws.positions) for run in runs])
            return [] if budget.reached else [(test, draws, scores)]

        def go_on() -> bool:
            progress.done, progress.estimate = len(test.asked), test.difference
            progress.errors = sum(one.loop.progress.errors for one in sessions)
            progress.resumed = min(one.loop.progress.resumed for one in sessions)
            return not (budget.reached or any(one.loop.halted for one in sessions))

        await play(test.rounds(config.max_items), ask_both, go_on)

        sides = [_side(session, test.asked) for session in sessions]
        for session, side in zip(sessions, sides, strict=True):
            session.tidy_folder()
            notes += _notes(session, side, len(test.asked))
        if baseline:
            sides.insert(0, Side(baseline.run.model, str(baseline.reader.path), **_counts(runs[0], test.asked)))
        a, b = sides
        outcome = Duel(
            benchmark=job.name,
            protocol=job.label,
            metric=benchmark.table.main_metric,
            verdict=test.verdict,
            difference=test.difference.score,
            low=test.difference.low,
            high=test.difference.high,
            margin=test.margin,
            method=method,
            items=len(test.asked),
            total=len(job.items),
            complete=not (a.errors or b.errors or budget.reached),
            a=a,
            b=b,
            folder=str(path),
            notes=list(dict.fromkeys(notes)),
            cost=budget.cost,
            budget_reached=budget.reached,
        )
        write_atomically(path / "duel.json", orjson.dumps(outcome, option=orjson.OPT_INDENT_2))
        return outcome


async def _prepare(sessions: list[RunSession], out: Path | None) -> list[BenchmarkRun]:
    for side, session in zip(SIDES, sessions, strict=True):
        # A resumed duel goes on under the protocol that its folders recorded.
        session.config.out = None if out is None else out / side
        await session.prepare(session.benchmarks_for(await session.open_model()))
    first, second = (session.benchmarks[0].job.key for session in sessions)
    if first != second:
        raise UserError(f"one model would run {first} and the other {second}. Name the protocol for both.")
    return [session.benchmarks[0] for session in sessions]


async def _prepare_against(session: RunSession, baseline: Baseline) -> list[BenchmarkRun]:
    config = session.config
    baseline.check_trusted(config)
    config.benchmarks = [baseline.choice]
    if "seed" not in config.model_fields_set:
        # The seed chooses the shots, so the same one gives the same prompts.
        config.seed = baseline.reader.manifest.measured.seed
    # The benchmark is loaded as if the stored run were resumed. `_open_folders` then names the duel's own folder.
    config.out = baseline.reader.path
    await session.prepare(session.benchmarks_for(await session.open_model()))
    return [baseline.scores_beside(session.benchmarks[0], config), session.benchmarks[0]]


def _open_folders(sessions: list[RunSession], path: Path) -> None:
    if path.is_file():
        raise UserError(f"{path} is a file, and --out needs a folder")
    for taken in (path / MANIFEST, *(path / side / RESULTS for side in SIDES)):
        if taken.exists():
            raise UserError(f"{taken.parent} holds a run of its own. Choose another folder with --out.")
    for side, session in zip(SIDES[-len(sessions) :], sessions, strict=True):
        session.config.out = path / side
        session.open_folder(path / side)
    (path / "duel.json").unlink(missing_ok=True)


def _side(session: RunSession, asked: Ints) -> Side:
    client, progress = session.client, session.loop.progress
    assert client is not None
    return Side(
        model=client.name,
        folder=progress.folder,
        requests=client.requests,
        cache_hits=client.cache_hits,
        resumed=progress.resumed,
        **_counts(session.benchmarks[0], asked),
    )


def _counts(run: BenchmarkRun, asked: Ints) -> dict[str, int]:
    counts = dict(zip(COUNTS, run.table.counts[:, asked].sum(axis=1).tolist(), strict=True))
    return {"errors": int((~run.table.finished[asked]).sum()), **counts}


def _notes(session: RunSession, side: Side, items: int) -> Iterator[str]:
    assert session.client is not None
    yield from session.client.backend.notes()
    yield from (*session.benchmarks[0].notes, *session.budget.notes(), *session.resources.notes())
    for count, what in ((side.truncated, "was cut off or empty"), (side.unparsed, "held no readable answer")):
        if count > MANY * items:
            yield f"Warning: in {count:,} of {items:,} items in {side.folder} a reply {what}, and counts as wrong."
    if session.loop.halted:
        yield f"Warning: stopped early, because every request to {side.model} was failing."
    for message, count in session.loop.failures.most_common(3):
        yield f"Warning: {counted(count, 'item')} failed for {side.model}: {message}"


def _earlier_method(out: Path | None) -> str | None:
    """A folder goes on under its method, as the default of release 0.1.0 was `targeted` where the bank suited."""
    if out is not None:
        with contextlib.suppress(OSError, ValueError, KeyError, TypeError):
            return str(orjson.loads((out / "duel.json").read_bytes())["method"])
    return None


def _baseline_test(pool: Pool, rules: Rules, seed: int, old: BenchmarkRun) -> tuple[str, SequentialTest, list[str]]:
    scores, notes = old.table.scores[0], []
    if failed := int(np.isnan(scores).sum()):
        notes.append(f"Warning: {counted(failed, 'item')} failed in {rules.against}. Resume that run to ask them.")
    return "sampled", BaselineTest(pool, rules.margin / 100, seed, scores), notes


def _sequential_test(pool: Pool, rules: Rules, seed: int, earlier: str | None) -> tuple[str, SequentialTest, list[str]]:
    """Returns the method's name, its test, and notes on the choice."""
    margin = rules.margin / 100
    if pool.bank is None or pool.bank_rows is None:
        if rules.method == "targeted":
            raise UserError("the method `targeted` needs a bank. Give --bank, or use --method sampled")
        return "sampled", SampledTest(pool.weights, margin, None, seed), []
    prior = prior_for(pool.bank, pool.bank_rows)
    if (earlier if rules.method == "auto" else rules.method) != "targeted":
        return "sampled", SampledTest(pool.weights, margin, prior, seed), []
    doubt = pool.bank.about.weakness if pool.same_protocol else "is not known to come from this protocol"
    note = f"Warning: the verdict relies on the bank, which {doubt}." if doubt else "The verdict relies on the bank."
    advice = "It may be wrong if a model has memorised items or loses answers. With --method sampled it holds."
    return "targeted", TargetedTest(pool.weights, margin, prior), [f"{note} {advice}"]
