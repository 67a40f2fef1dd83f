"""Evaluates a round's items, many at a time, and stores each as it finishes."""

import asyncio
import time
from collections import Counter
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import NamedTuple, Protocol

import numpy as np

from ultracat.adaptive.rounds import Answers, Round
from ultracat.adaptive.state import TestState
from ultracat.benchmarks.job import Job
from ultracat.components.selector import Draws
from ultracat.concurrency import all_or_none
from ultracat.data.records import ItemError, ItemRecord
from ultracat.data.results import Estimate
from ultracat.engine.benchmark_run import BenchmarkRun
from ultracat.engine.external.evaluator import External, UnreportedError
from ultracat.errors import PromptRefusedError, RequestError, TransientError, UserError
from ultracat.models.budget import Budget, OverBudgetError
from ultracat.store.run_folder import RunFolder

# Items that wait to be retried hold no request slot, so there are more workers than slots.
_WORKERS_PER_SLOT = 4
_TURN_SECONDS = 0.05
_MOST_KINDS_OF_FAILURE = 100


@dataclass
class Progress:
    """The run changes this in place, and a display reads it whenever it likes."""

    folder: str
    expected: int
    # The number of items that the folder held at the start.
    stored: int = 0
    done: int = 0
    resumed: int = 0
    errors: int = 0
    # How many of the errors are refusals, which asking again does not cure.
    refusals: int = 0
    benchmark: str = ""
    # An adaptive run's estimate after its latest round.
    estimate: Estimate | None = None
    # The sum and the number of the current benchmark's scores.
    score_sum: float = 0.0
    scored: int = 0
    # This tells why the model's requests are being tried again, if they are.
    failure: Callable[[], str] = lambda: ""


class Watcher(Protocol):
    def __call__(self, progress: Progress) -> None:
        """It is called once, when the items start to go out."""


class _Work(NamedTuple):
    benchmark: BenchmarkRun
    position: int
    round: int
    chance: float | None


class Loop:
    def __init__(
        self,
        benchmarks: list[BenchmarkRun],
        folder: RunFolder,
        progress: Progress,
        concurrency: int,
        budget: Budget,
        redact: Callable[[str], str],
    ) -> None:
        self.progress = progress
        self.failures: Counter[str] = Counter()
        # True once so many requests have failed in a row that no more are sent.
        self.halted = False
        # The number of stored items that were asked for more samples.
        self.grown = 0
        # It is told the benchmark, the id and the score of each item that is done.
        self.on_item: Callable[[str, str, float | None], None] | None = None
        self._benchmarks = {benchmark.test: benchmark for benchmark in benchmarks}
        self._folder = folder
        self._budget = budget
        self._redact = redact
        self._workers = concurrency * _WORKERS_PER_SLOT
        self._failed: set[tuple[BenchmarkRun, int]] = set()
        self._failures_in_a_row = 0
        self.most_failures_in_a_row = max(32, self._workers)
        self._next_turn = 0.0
        self._sums = dict.fromkeys(benchmarks, (0.0, 0))

    async def ask_round(self, chosen: Round[TestState], number: int) -> Answers[TestState]:
        """Evaluates the items that the tests have chosen, and returns their scores. A failed item's is NaN."""
        parts = [(self._benchmarks[test], draws) for test, draws in chosen]
        if self._budget.limit is not None:
            parts = [(benchmark, _in_random_order(benchmark, draws)) for benchmark, draws in parts]
        await self.evaluate(parts, number)
        if self._budget.reached:
            parts = [(benchmark, self._paid_for(benchmark, draws)) for benchmark, draws in parts]
        return [(benchmark.test, draws, benchmark.pool_scores(draws.positions)) for benchmark, draws in parts]

    async def evaluate(self, parts: list[tuple[BenchmarkRun, Draws]], number: int) -> None:
        """Evaluates those of the items that the folder does not hold yet."""
        if any(isinstance(benchmark.evaluator, External) for benchmark in self._benchmarks.values()):
            for benchmark, draws in parts:
                await self._ask_harness(benchmark, draws, number)
            return
        work = self._unfinished(parts, number)
        workers = min(self._workers, sum(len(draws.positions) for _, draws in parts))
        await all_or_none(self._work_through(work) for _ in range(workers))

    async def add_samples(self, benchmark: BenchmarkRun) -> None:
        """Brings the finished items up to the evaluator's samples. One that fails to gain them keeps its score."""
        if not (lagging := benchmark.lagging()).any():
            return
        work = {}
        for offset, record in self._folder.reader.located_records():
            if record.key == benchmark.job.key and lagging[position := benchmark.job.items.positions[record.id]]:
                benchmark.partial_records[position] = offset
                work[position] = _Work(benchmark, position, record.round, record.chance)
        self.progress.expected = self.progress.done + len(work)
        shared = (work[position] for position in sorted(work) if not self.halted)
        await all_or_none(self._work_through(shared) for _ in range(min(self._workers, len(work))))
        benchmark.test.rescore(benchmark.pool_scores(benchmark.test.asked))

    def _unfinished(self, parts: list[tuple[BenchmarkRun, Draws]], number: int) -> Iterator[_Work]:
        for benchmark, draws in parts:
            for turn, position in enumerate(benchmark.test.members[draws.positions]):
                if benchmark.table.finished[position]:
                    self.progress.resumed += 1
                    self._count_done(benchmark, position)
                elif not self.halted:
                    chance = None if draws.chances is None else float(draws.chances[turn])
                    yield _Work(benchmark, int(position), number, chance)

    async def _work_through(self, work: Iterator[_Work]) -> None:
        for benchmark, position, number, chance in work:
            if self._budget.reached:
                return
            job, offset = benchmark.job, benchmark.partial_records.get(position)
            item = job.items[position]
            earlier = None
            if offset is not None:
                earlier = self._folder.reader.record_at(offset)
                self.grown += not benchmark.table.finished[position]
            try:
                async with self._budget.admitting():
                    outcome = await benchmark.evaluator.evaluate(item, earlier)
            except UserError:
                raise
            except OverBudgetError:
                return
            except Exception as error:
                self._failed.add((benchmark, position))
                self._count_failure(job, item.question.id, error)
                continue
            self._folder.add(ItemRecord.of(outcome, item, job.name, job.protocol_name, number, chance))
            benchmark.add(position, outcome, item.question.subject)
            self._failures_in_a_row = 0
            self._count_done(benchmark, position)
            if time.monotonic() > self._next_turn:
                # Cached and stored replies await nothing, and Ctrl-C needs a turn of the event loop.
                self._next_turn = time.monotonic() + _TURN_SECONDS
                await asyncio.sleep(0)

    async def _ask_harness(self, benchmark: BenchmarkRun, draws: Draws, number: int) -> None:
        """Hands a round to another harness all at once, and stores each score as it comes."""
        job, evaluator = benchmark.job, benchmark.evaluator
        assert isinstance(evaluator, External)
        work = {job.items.id_at(one.position): one for one in self._unfinished([(benchmark, draws)], number)}
        if not work:
            return
        errors: list[RequestError] = []

        def report(item_id: str, score: float | RequestError) -> None:
            position, chance = work[item_id].position, work[item_id].chance
            if isinstance(score, RequestError):
                if benchmark.table.finished[position]:
                    self._withdraw(benchmark, position)
                errors.append(score)
                evaluator.has_unreported |= isinstance(score, UnreportedError)
                self._count_failure(job, item_id, score)
            else:
                item, outcome = job.items[position], evaluator.outcome(score)
                self._folder.add(ItemRecord.of(outcome, item, job.name, job.protocol_name, number, chance))
                benchmark.add(position, outcome, item.question.subject)
                self._count_done(benchmark, position)

        for warning in await evaluator.harness(job, list(work), report):
            if (note := self._redact(f"Warning: {warning}.")) not in benchmark.notes:
                benchmark.notes.append(note)
        # What looks like a refusal may be the harness's passing fault, so the run is worth resuming.
        self.progress.refusals = 0
        broken = len(errors) == len(work) or any(isinstance(error, TransientError) for error in errors)
        # Items that are tried again never halt a run, or one that always fails would bar the later rounds.
        if len(work) == len(draws.positions):
            self.halted = broken

    def _withdraw(self, benchmark: BenchmarkRun, position: int) -> None:
        job, table = benchmark.job, benchmark.table
        self._folder.drop_rows(lambda record: (record.key, record.id) == (job.key, job.items.id_at(position)))
        total, count = self._sums[benchmark]
        self._sums[benchmark] = total - float(table.scores[0, position]), count - 1
        table.finished[position], table.scores[:, position], table.samples[position] = False, np.nan, 0
        table.sampled[position] = False
        self.progress.done -= 1

    def _paid_for(self, benchmark: BenchmarkRun, draws: Draws) -> Draws:
        """Cuts a round at the first item that the budget did not cover. Items that were never asked are no errors."""
        test, count = benchmark.test, 0
        for position in test.members[draws.positions].tolist():
            if not (benchmark.table.finished[position] or (benchmark, position) in self._failed):
                break
            count += 1
        test.cut_short = count < len(draws.positions) or not test.selector.exhaustive
        return draws.at(np.arange(count))

    def _count_done(self, benchmark: BenchmarkRun, position: int) -> None:
        total, count = self._sums[benchmark]
        score = float(benchmark.table.scores[0, position])
        self._sums[benchmark] = sums = total + score, count + 1
        if self.on_item:
            self.on_item(benchmark.job.key, benchmark.job.items.id_at(position), score)
        progress = self.progress
        progress.done += 1
        if progress.estimate is None:
            progress.benchmark = benchmark.job.name
            progress.score_sum, progress.scored = sums

    def _count_failure(self, job: Job, item: str, error: Exception) -> None:
        message = str(error) if isinstance(error, RequestError) else f"{type(error).__name__}: {error}"
        message = self._redact(message)
        self._folder.add_error(ItemError(job.name, item, message))
        if self.on_item:
            self.on_item(job.key, item, None)
        if len(self.failures) < _MOST_KINDS_OF_FAILURE or message in self.failures:
            self.failures[message] += 1
        self.progress.done += 1
        self.progress.errors += 1
        self.progress.refusals += isinstance(error, RequestError) and not isinstance(error, TransientError)
        # A server that is down, or refuses everything, is not sent the whole benchmark.
        nothing_works = self.progress.errors == self.progress.done and not isinstance(error, PromptRefusedError)
        if isinstance(error, TransientError) or nothing_works:
            self._failures_in_a_row += 1
        self.halted |= self._failures_in_a_row >= self.most_failures_in_a_row


def _in_random_order(benchmark: BenchmarkRun, draws: Draws) -> Draws:
    """Shuffles a fixed run's items, so that they are a random sample wherever the budget ends."""
    if not benchmark.test.selector.exhaustive:
        return draws
    return draws.at(np.random.default_rng([benchmark.seed, 2]).permutation(len(draws.positions)))
