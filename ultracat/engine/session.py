"""A run from start to end. `run_model` shows all of it."""

import contextlib
import os
import time
from dataclasses import replace
from pathlib import Path
from typing import Any, Self

import orjson

from ultracat.adaptive.rounds import play
from ultracat.adaptive.schedule import Schedule
from ultracat.benchmarks.resolving import check_settings
from ultracat.benchmarks.trust import remember, risks_in, risks_of
from ultracat.components.building import build_backend
from ultracat.components.options import Choice, defaults_of
from ultracat.data.results import Result, Run, RunInfo
from ultracat.engine.aggregate import average_of, savings
from ultracat.engine.benchmark_run import BenchmarkRun
from ultracat.engine.config import RunConfig
from ultracat.engine.exclusion import excluded_but_unasked, mark_excluded, results_without_excluded
from ultracat.engine.external.command import Command
from ultracat.engine.external.evaluator import External, Harness
from ultracat.engine.growth import next_samples
from ultracat.engine.guidance import history_hint
from ultracat.engine.listeners import Listeners
from ultracat.engine.loading import load_for_harness, load_for_model, without_unloaded
from ultracat.engine.loop import Loop, Progress, Watcher
from ultracat.engine.notes import notes_on
from ultracat.engine.resources import AskPerson, GradingResources
from ultracat.engine.suites import has_overall_average, schedule_of, suites_of
from ultracat.engine.versions import versions_of
from ultracat.errors import UserError
from ultracat.models.budget import Budget
from ultracat.models.client import ModelClient
from ultracat.store.history_file import keep_history
from ultracat.store.manifest import EXTERNAL, FORMAT, Manifest, model_postprocessors
from ultracat.store.run_folder import RunFolder, new_run_path
from ultracat.store.run_reader import ITEMS, RunReader
from ultracat.text.steps import without_step

_MOST_FAILURES_WHILE_A_PERSON_WAITS = 3


async def run_model(config: RunConfig, watcher: Watcher | None = None, person: AskPerson | None = None) -> Run:
    """Evaluates one model, and leaves the results in a run folder."""
    if config.command:
        return await run_harness(config, Command(config.command), watcher)
    async with RunSession(config, person=person) as session:
        client = await session.open_model()
        benchmarks = session.benchmarks_for(client, skip_unloadable=True)
        # Whatever can be refused is refused before a folder is touched.
        await session.prepare(benchmarks)
        name = f"{benchmarks[0].job.name}-{Path(client.backend.redact(client.backend.name)).name}"
        session.open_folder(config.out or new_run_path(name))
        if not any(benchmark.guidance.sources for benchmark in benchmarks):
            benchmarks[-1].notes += history_hint(session.folder.reader)
        await session.ask_rounds(watcher)
        return session.finish()


async def run_harness(config: RunConfig, harness: Harness, watcher: Watcher | None = None) -> Run:
    """Does the same with another harness in the place of the model and the metrics."""
    if config.budget or config.judge or config.model.options:
        raise UserError("another harness calls its own models, so it takes no budget, judge or options of a model")
    async with RunSession(config) as session:
        benchmarks = session.benchmarks_scored_by(harness)
        await session.prepare(benchmarks)
        session.open_folder(config.out or new_run_path(f"{benchmarks[0].job.name}-{config.model.name}"))
        await session.ask_rounds(watcher)
        return session.finish()


class RunSession(contextlib.AsyncExitStack):
    """Holds what a run has open: the model, the judge, sandboxes and the folder. Leaving it closes them all.

    A preview stops after `benchmarks_for`. `score` opens no model, and a duel plays its own rounds.
    """

    # `prepare` sets the benchmarks and their schedule, and `open_folder` sets the folder and the loop.
    benchmarks: list[BenchmarkRun]
    schedule: Schedule
    folder: RunFolder
    loop: Loop

    def __init__(self, config: RunConfig, budget: Budget | None = None, person: AskPerson | None = None) -> None:
        super().__init__()
        self._started = time.monotonic()
        self.config = config
        self._as_one = has_overall_average(config)
        # Warnings about the benchmarks that could not be loaded.
        self.omissions: list[str] = []
        self.budget = budget or Budget(config.budget)
        self.client: ModelClient | None = None
        self._command = Command(config.command) if config.command else None
        self.resources = GradingResources(self, config, self.budget, person)
        self._listeners = Listeners(config, self._redact)

    async def __aenter__(self) -> Self:
        return self

    async def open_model(self, peek: bool = False) -> ModelClient:
        """With `peek`, the model is only described, which needs no key."""
        config = self.config
        if config.command:
            raise UserError("--command is only for `run`, and has no preview, as the harness makes its own requests")
        if config.deterministic:
            raise UserError("`deterministic` describes another harness, so it needs --command")
        for choice in config.benchmarks:
            # A misspelt name should not wait for the model.
            check_settings(choice)
        backend = build_backend(config.model)
        self.enter_context(backend.redacting_errors())
        self.push_async_callback(backend.close)
        info = await (backend.peek() if peek else backend.open())
        info = replace(info, concurrency=config.concurrency or info.concurrency)
        account = self.budget.open_account(backend, "model")
        self.client = ModelClient(config.model, backend, info, config.retries, account)
        self.resources.model = self.client.measured
        return self.client

    def benchmarks_for(self, client: ModelClient, skip_unloadable: bool = False) -> list[BenchmarkRun]:
        benchmarks, unloaded = load_for_model(
            self.config, client, self.resources, lambda: self.folder.path, skip_unloadable
        )
        if unloaded:
            self.config, self.omissions = without_unloaded(self.config, unloaded)
        return benchmarks

    def benchmarks_scored_by(self, harness: Harness) -> list[BenchmarkRun]:
        """Takes the place of `open_model` and `benchmarks_for`."""
        config, earlier = self.config, RunReader.of_items_in(self.config.out)
        config.model.name = self._redact(config.model.name)
        digest = self._command.digest if self._command else None
        if earlier and earlier.manifest.measured.model.backend == EXTERNAL:
            recorded = earlier.manifest.measured.model.as_stored().get("command")
            if recorded != digest and not config.trust_model_name:
                raise UserError(
                    f"{earlier.path} was begun with another command. Choose another folder with --out, or, if the "
                    "agent is still the same, add --set trust_model_name=true"
                )
            digest = recorded
        self.resources.model = {"backend": EXTERNAL, "name": config.model.name, "identity": None, "command": digest}
        return load_for_harness(config, harness, earlier)

    def schedule_for(self, benchmarks: list[BenchmarkRun]) -> Schedule:
        return schedule_of(benchmarks, self.config, self._as_one)

    async def prepare(self, benchmarks: list[BenchmarkRun]) -> None:
        """Plans the rounds, and opens the metrics with their sandboxes and judge."""
        self.benchmarks = benchmarks
        self.schedule = self.schedule_for(benchmarks)
        mark_excluded(self.config.exclude, benchmarks)
        for benchmark in benchmarks:
            await benchmark.evaluator.open()

    def open_folder(self, path: Path, shown: str | None = None) -> None:
        """Locks the folder and takes in the items that it holds. `shown` is its name for the user, if not its path."""
        if earlier := RunReader.of_items_in(path):
            self._check_resumable(earlier)
            if self.config.step is None:
                self.config.step = earlier.manifest.config.step
        defaults = {role: defaults_of(type(client.backend)) for role, client in self._clients().items()}
        self.folder = folder = self.enter_context(RunFolder(path, self._manifest(), defaults, self._redact))
        self._remember_risks()
        for role, client in self._clients().items():
            client.account.keep_in(folder.ledger)
            if self.config.cache:
                self._open_cache(role, client)
        self.callback(self._drop_cut_items)
        for benchmark in self.benchmarks:
            if benchmark.bank_path and benchmark.method.bank:
                folder.keep_bank(benchmark.bank_path, benchmark.method.bank)
            if benchmark.guidance.history:
                keep_history(path, benchmark.guidance.history)
        stored = self._restore_items()
        progress = Progress(str(path) if shown is None else shown, self.schedule.expected_length(), stored)
        progress.failure = lambda: self.client.failure if self.client else ""
        # Without a model, only sandboxes and the judge have to be kept busy.
        concurrency = self.client.info.concurrency if self.client else max(32, os.cpu_count() or 1)
        self.loop = Loop(
            self.benchmarks, folder, progress, self.config.concurrency or concurrency, self.budget, self._redact
        )
        if self.resources.person:
            self.loop.most_failures_in_a_row = _MOST_FAILURES_WHILE_A_PERSON_WAITS

    async def ask_rounds(self, watcher: Watcher | None) -> None:
        """Asks round after round, until every test has ended, the budget is spent or nothing works."""
        if watcher is not None:
            watcher(self.loop.progress)
        self._start_listeners()
        await play(self.schedule.rounds(), self.loop.ask_round, self._after_round)
        # An exclusion list needs the scores of its items. No test chose them, so their round is -1.
        excluded = excluded_but_unasked(self.benchmarks)
        self.loop.progress.expected += sum(len(draws.positions) for _, draws in excluded)
        await self.loop.evaluate(excluded, -1)
        if self.client and self.config.precision:
            await self._grow()

    def finish(self) -> Run:
        """Adds up the scores, and stores the results."""
        for model in self._clients().values():
            # Another sample's failure may have hidden this error.
            model.cut_detector.raise_if_cut()
        client, budget, results = self.client, self.budget, self._results()
        notes = notes_on(self.benchmarks, results, self.schedule, self.loop, asked_a_model=client is not None)
        lagging = self.config.precision and client and any(one.lagging().any() for one in self.benchmarks)
        complete = not (self.loop.halted or budget.reached or lagging or self.omissions)
        complete = complete and all(result.complete for result in results)
        saved = {}
        if complete and (client or isinstance(self.benchmarks[0].evaluator, External)):
            price = client.backend.price if client else None
            saved = savings([(one.table, one.test) for one in self.benchmarks], price)
        run = Run(
            model=self._model_name(),
            folder=self.loop.progress.folder,
            results=results,
            complete=complete,
            requests=client.requests if client else 0,
            cache_hits=client.cache_hits if client else 0,
            resumed=self.loop.progress.resumed,
            seconds=round(time.monotonic() - self._started, 3),
            notes=[
                *map(self._redact, client.backend.notes() if client else ()),
                *map(self._redact, self.omissions),
                *notes,
                *budget.notes(),
                *self.resources.notes(judged=any(one.is_judged for one in self.benchmarks)),
            ],
            judge=self.resources.judging(),
            cost=budget.cost,
            budget_reached=budget.reached,
            **saved,
        )
        self.tidy_folder()
        # A fixed run of a whole benchmark rests on every item, which needs no list.
        listed = (one for one in self.benchmarks if not one.test.selector.exhaustive or not one.test.asked_all)
        self.folder.finish(run, {one.job.key: one.selection() for one in listed})
        return replace(run, notes=[*run.notes, *self._listeners.finish(run)])

    def tidy_folder(self) -> None:
        """Drops the older rows of the items that have gained samples."""
        if any(benchmark.has_replaced_rows for benchmark in self.benchmarks):
            self.folder.drop_replaced_rows()

    def _model_name(self) -> str:
        return self.client.name if self.client else self.config.model.name

    def _remember_risks(self) -> None:
        """What this user has run may be built from the folder again. The judge is taken in its stored form."""
        risks = {risk for benchmark in self.benchmarks for risk in risks_in(benchmark.job)}
        risks.update(risks_of("postprocessors", model_postprocessors(self.config.model) or ()))
        if judge := self.folder.manifest.config.as_stored().get("judge"):
            # A plugin's options need not be valid once their secrets are hidden.
            with contextlib.suppress(UserError):
                risks.update(risks_of("backends", [Choice(**judge)]))
        remember(risks, self.folder.path)

    def _start_listeners(self) -> None:
        model, step = self._redact(self._model_name()), self.config.step
        keys = tuple(benchmark.job.key for benchmark in self.benchmarks)
        self.callback(self._listeners.close)
        self._listeners.start(RunInfo(model, without_step(model, step) or model, step, self.loop.progress.folder, keys))
        if self._listeners.of_items:
            self.loop.on_item = self._listeners.finish_item

    async def _grow(self) -> None:
        """Adds samples, step by step, until the precision is reached. An interrupted step is finished first."""
        while True:
            for benchmark in self.benchmarks:
                await self.loop.add_samples(benchmark)
            if not (self._after_round() and (steps := next_samples(self.benchmarks, self.schedule, self.config))):
                return
            for benchmark, samples in steps.items():
                benchmark.grow_to(samples)
            self.folder.record_samples({benchmark.job.key: samples for benchmark, samples in steps.items()})

    def _drop_cut_items(self) -> None:
        """Where a server was found to cut prompts, nothing that rests on them may be resumed."""
        keys = {benchmark.job.key for benchmark in self.benchmarks}
        for role, client in self._clients().items():
            if client.cut_detector.cut_to is None:
                continue
            client.discard_cache()
            if role == "model":
                self.folder.drop_rows(client.cut_detector.may_have_cut)
            else:
                # Records do not hold the judge's prompts. The model's replies are still in its cache.
                self.folder.drop_rows(lambda record: record.key in keys)

    def _after_round(self) -> bool:
        """Updates the live estimate, and says whether to go on."""
        if self.loop.halted or self.budget.reached:
            return False
        adaptive = [one for one in self.benchmarks if one.test.rounds and not one.test.selector.exhaustive]
        if adaptive:
            latest, progress = max(adaptive, key=lambda one: one.test.rounds[-1][0]), self.loop.progress
            progress.benchmark, progress.estimate = latest.job.name, latest.test.expected()
            progress.expected = self.schedule.expected_length()
        return True

    def _results(self) -> list[Result]:
        each = {benchmark: benchmark.results() for benchmark in self.benchmarks}
        results = []
        for benchmark, own in each.items():
            results += [*own, *results_without_excluded(benchmark, own[0])]
        for name, members in suites_of(self.benchmarks, self.config).items():
            results.append(average_of(name, [(one.table, one.test, each[one][0]) for one in members]))
        return results

    def _check_resumable(self, earlier: RunReader) -> None:
        """Asks each back end whether it can go on from what the folder recorded of it."""
        measured, settings = earlier.manifest.measured, earlier.manifest.config.as_stored()
        judges = (one.as_stored().get("judge") for one in measured.benchmarks.values())
        recorded = {"model": measured.model.as_stored(), "judge": next(filter(None, judges), {})}
        for role, client in self._clients().items():
            if recorded[role].get("backend") == client.measured["backend"]:
                try:
                    client.measured.update(client.backend.resume(recorded[role], settings.get(role) or {}, role))
                except UserError as error:
                    raise UserError(f"{earlier.path} is not resumed: {error}") from None

    def _open_cache(self, role: str, client: ModelClient) -> None:
        if client.info.identity is not None or self.config.trust_model_name:
            client.use_cache(folder=None, stack=self)
        else:
            # A name does not prove that a model is still the same, so its replies stay in this folder.
            recorded = self.folder.manifest.measured.model.as_stored() if role == "model" else None
            client.use_cache(self.folder.path, stack=self, recorded=recorded)

    def _restore_items(self) -> int:
        """Hands the folder's records to their benchmarks, and returns how many items it holds."""
        by_key, others = {benchmark.job.key: benchmark for benchmark in self.benchmarks}, 0
        for offset, record in self.folder.reader.located_records(unfinished=True):
            if record.key not in by_key:
                others += 1
                continue
            try:
                by_key[record.key].restore(record, offset)
            except ValueError:
                raise UserError(
                    f"{self.folder.path / ITEMS}: the record of item '{record.id}' is damaged. "
                    "Delete its line, and the item is asked again."
                ) from None
        return others + sum(benchmark.items_held() for benchmark in self.benchmarks)

    def _manifest(self) -> Manifest:
        config = self.config
        # Models are recorded as their back ends describe them, without secrets. An unused judge is left out.
        settings: dict[str, Any] = config.model_dump(mode="json") | {"judge": None}
        settings |= {role: client.settings for role, client in self._clients().items()}
        benchmarks = {one.job.key: one.evaluator.measured() for one in self.benchmarks}
        content = {
            "format": FORMAT,
            "config": settings,
            "asked": list(benchmarks),
            "measured": {"model": self.resources.model, "seed": config.seed, "benchmarks": benchmarks},
            "methods": {one.job.key: one.method.as_stored() for one in self.benchmarks},
            "versions": versions_of(config, self.benchmarks, self.client.backend.packages if self.client else ()),
        }
        return Manifest.model_validate(orjson.loads(self._redact(orjson.dumps(content).decode())))

    def _clients(self) -> dict[str, ModelClient]:
        """Returns the open models by their roles."""
        judge = self.resources.judge
        clients = {"model": self.client, "judge": judge.client if judge else None}
        return {role: client for role, client in clients.items() if client is not None}

    def _redact(self, text: str) -> str:
        for client in self._clients().values():
            text = client.backend.redact(text)
        return self._command.redact(text) if self._command else text
