"""One benchmark's part of a run: its evaluator, its test and its scores so far."""

from dataclasses import replace
from pathlib import Path

import numpy as np

from ultracat.adaptive.curve import curve_of
from ultracat.adaptive.state import ADAPTIVE_SELECTOR, FIXED_SELECTOR, TestState
from ultracat.benchmarks.job import Job
from ultracat.components.building import build
from ultracat.components.evaluator import Evaluator
from ultracat.components.options import Choice
from ultracat.components.selector import Pool, Selector
from ultracat.data.arrays import Bools, Floats, Ints
from ultracat.data.items import stable_hash
from ultracat.data.records import ItemRecord, Outcome
from ultracat.data.results import Result
from ultracat.data.selections import Selection, StoredPool
from ultracat.engine.aggregate import results_of
from ultracat.engine.config import RunConfig
from ultracat.engine.external.evaluator import External
from ultracat.engine.guidance import Guidance, guidance_for
from ultracat.engine.score_table import ScoreTable
from ultracat.errors import UserError
from ultracat.irt.bank import Bank
from ultracat.store.bank_file import bank_digest, read_bank
from ultracat.store.manifest import Method
from ultracat.store.run_reader import RunReader, bank_copy


class BenchmarkRun:
    def __init__(
        self,
        job: Job,
        evaluator: Evaluator,
        config: RunConfig,
        earlier: RunReader | None = None,
        members: Ints | None = None,
    ) -> None:
        """`earlier` is the folder that the run continues, whose method it keeps.

        `members` are the positions of the items to ask, where they are neither all nor a random `limit` of them.
        """
        self.job = job
        self.evaluator = evaluator
        self.notes: list[str] = []
        self.members_given = members is not None
        # Each benchmark draws apart from the others, which the interval of their average relies on.
        self.seed = stable_hash(config.seed, job.name)
        self.bank_path: Path | None = None
        self.guidance = Guidance()
        self.table = ScoreTable(job.name, job.label, job.items, evaluator.metrics, job.protocol.average)
        self.test, self.method = self._start_test(config, earlier, self._members(config, members))
        self.test.luck = self.table.luck
        self._least_samples = evaluator.samples
        if earlier and (method := earlier.method(job.key)) and method.samples:
            self.grow_to(method.samples)
        # The items on the run's exclusion list, if it names any of this benchmark's.
        self.excluded: Bools | None = None
        # When a run is graded again, the selector sees the old scores, so that it chooses the same items.
        self.guiding_scores: Floats | None = None
        # By position, where the folder holds an item that needs more samples.
        self.partial_records: dict[int, int] = {}
        # True if an item may have two rows in the folder, as it gets one more when it gains samples.
        self.has_replaced_rows = False
        self._temperatures = {subject: own.temperature for subject, own in job.protocol.variants().items()}

    @property
    def can_grow(self) -> bool:
        return self.table.metrics[self.table.main_metric].gains_from_samples and not self.table.tallies

    @property
    def is_judged(self) -> bool:
        return any("judge" in self.evaluator.details(metric) for metric in self.table.metrics)

    def samples_held(self) -> int:
        return max(self.evaluator.samples, int(self.table.samples.max()))

    def grow_to(self, samples: int) -> None:
        """Only a test that has asked every item grows. When it is resumed, it must again take in all of them."""
        self.evaluator.samples = self.method.samples = max(samples, self.evaluator.samples)
        self.test.least_length = len(self.test.pool)

    def lagging(self) -> Bools:
        """Marks the finished items that have yet to gain their samples."""
        return self.table.sampled & (self.table.samples < (self.method.samples or 0))

    def add(self, position: int, outcome: Outcome, subject: str) -> None:
        # Files of outputs and the records of release 0.1.0 do not say whether they were sampled.
        if not (outcome.sampled or outcome.logprobs):
            requests = (step["request"] for step in outcome.steps or () if isinstance(step, dict))
            by_protocol = self._temperatures.get(subject, self._temperatures[""]) or self.evaluator.always_samples
            outcome.sampled = bool(by_protocol) or any(request.get("temperature") for request in requests)
        self.has_replaced_rows |= bool(self.table.finished[position])
        self.table.add(position, outcome)

    def restore(self, record: ItemRecord, offset: int) -> None:
        """Takes in a stored record. Raises ValueError if this run cannot have written it."""
        position = self.job.items.positions.get(record.id)
        scores = [record.scores.get(metric, -1) for metric in self.table.metrics]
        # The main score is stored twice, so a changed digit shows.
        if position is None or record.score != scores[0] or not all(one is None or 0 <= one <= 1 for one in scores):
            raise ValueError
        if record.sample_count < self._least_samples:
            self.partial_records[position] = offset
            self.has_replaced_rows = True
        else:
            self.add(position, record, record.subject)

    def items_held(self) -> int:
        finished = self.table.finished
        return int(finished.sum()) + sum(not finished[position] for position in self.partial_records)

    def pool_scores(self, positions: Ints) -> Floats:
        """Returns the scores that the selector sees for these positions in its pool."""
        scores = self.table.scores[0] if self.guiding_scores is None else self.guiding_scores
        return scores[self.test.members[positions]]

    def results(self, test: TestState | None = None) -> list[Result]:
        """Returns a result for each metric, the main one first. `test` may stand in for the run's own."""
        results = results_of(self.table, test or self.test)
        if self.job.protocol.external:
            # A harness gives one score for each item, and no samples.
            results = [replace(result, sampling="") for result in results]
        if isinstance(self.evaluator, External) and self.evaluator.has_unreported:
            # The mean of what was printed would be 100% for a script that prints only its successes.
            results = [replace(one, score=None, stderr=None) if one.errors else one for one in results]
        for result in results:
            result.details.update(self.evaluator.details(result.metric))
            if self.job.changes:
                result.details["changes"] = self.job.changes
        return results

    def selection(self) -> Selection:
        """Describes the asked items fully enough that comparing and reporting need neither a replay nor the data."""
        test, pool = self.test, self.test.pool
        rounds: list[int] = []
        chances: list[float | None] = []
        for number, draws in test.rounds:
            rounds += [number] * len(draws.positions)
            chances += [None] * len(draws.positions) if draws.chances is None else draws.chances.tolist()
        ids = [self.job.items.id_at(position) for position in test.members[test.asked].tolist()]
        selection = Selection(ids, rounds, chances, pool.weights[test.asked].tolist())
        if test.selector.exhaustive or not ids:
            return selection
        rows = None if pool.bank_rows is None else pool.bank_rows.tolist()
        selection.pool = StoredPool(
            pool.weights.tolist(), pool.subjects.tolist(), pool.concepts, rows, pool.same_protocol
        )
        if self.guidance.history:
            selection.pool.history_columns = test.members.tolist()
        selection.curve = curve_of(test)
        if len(pool) == test.total and self.table.finished.all():
            selection.full_score = float(pool.weights @ self.table.scores[0])
        return selection

    def _members(self, config: RunConfig, given: Ints | None) -> Ints:
        size = len(self.job.items)
        if config.limit and config.limit < size:
            # A larger limit keeps the items of a smaller one.
            return np.sort(np.random.default_rng([self.seed, 1]).permutation(size)[: config.limit])
        return np.arange(size) if given is None else given

    def _start_test(self, config: RunConfig, earlier: RunReader | None, members: Ints) -> tuple[TestState, Method]:
        choice = config.selector or Choice(name=ADAPTIVE_SELECTOR if config.adaptive else FIXED_SELECTOR)
        selector: Selector = build("selectors", choice)
        self._check_selector(selector, choice.name, config)
        recorded = self._recorded_method(earlier, choice.name, config)
        if not selector.exhaustive:
            self.guidance = guidance_for(self.job, self.table.main_metric, config, earlier)
        history, sources = self.guidance.digest, self.guidance.sources
        self.notes += self.guidance.notes
        bank = rows = None
        if selector.uses_bank:
            bank, rows = self._bank(self._bank_file(config, earlier, recorded), config)
        pool = self._pool(members, bank, rows)
        delegate = selector.delegate_for(pool)
        if recorded and recorded.history == history and recorded.delegate not in (None, delegate):
            delegate = recorded.delegate
            selector = build("selectors", Choice(name=str(delegate)))
        digest = None if self.bank_path is None else bank_digest(self.bank_path)
        test = TestState(selector, pool, self.seed, len(self.job.items), choice.name, members)
        return test, Method(
            selector=choice.name, delegate=delegate, bank=digest, history=history, history_sources=sources
        )

    def _check_selector(self, selector: Selector, name: str, config: RunConfig) -> None:
        table = self.table
        if config.bank and not selector.uses_bank:
            raise UserError(f"selector '{name}' uses no bank")
        if config.history and selector.exhaustive:
            raise UserError(f"selector '{name}' asks every item, so it takes no --history")
        if table.main_metric in table.tallies and not selector.exhaustive:
            means = [metric for metric in table.metrics if metric not in table.tallies]
            alternative = f", or give --set metrics={means[0]}" if means else ""
            raise UserError(
                f"{self.job.key} cannot be adaptive: {table.main_metric} is computed over all items together, and "
                f"is no mean of their scores. Take a random sample with --limit{alternative}."
            )

    def _recorded_method(self, earlier: RunReader | None, selector: str, config: RunConfig) -> Method | None:
        """Returns the folder's method, unless the user has now chosen another selector or bank."""
        if earlier is None or (method := earlier.method(self.job.key)) is None:
            return None
        then, now = (None if bank is None else bank.resolve() for bank in (earlier.manifest.config.bank, config.bank))
        return method if method.selector == selector and then == now else None

    def _bank_file(self, config: RunConfig, earlier: RunReader | None, recorded: Method | None) -> Path | None:
        """The folder's copy comes first, as the bank may have been calibrated again since the run began."""
        if earlier and recorded and recorded.bank and (copy := bank_copy(earlier.path, recorded.bank)).is_file():
            named = config.bank if config.bank and config.bank.is_file() else None
            if named and bank_digest(named) != recorded.bank:
                self.notes.append(f"{named} has changed, and this folder goes on with the bank that it began with.")
            return copy
        return config.bank or self.job.bank_path

    def _bank(self, path: Path | None, config: RunConfig) -> tuple[Bank, Ints] | tuple[None, None]:
        """Returns the bank and each item's row in it, if it knows any of the items."""
        job = self.job
        if path is None:
            if self.guidance.history is None:
                self.notes.append(f"{job.name} has no bank, so its items were sampled without one.")
            return None, None
        bank = read_bank(path)
        if bank.known_by == "id only" and config.bank and not job.only_ids:
            raise UserError(
                f"{path} knows its items by id only. Calibrate it with --benchmark {job.key} to use it here."
            )
        rows = job.items.rows_in(bank)
        missing = int((rows < 0).sum())
        if missing == len(rows):
            if config.bank and len(config.benchmarks) == 1:
                raise UserError(f"{path} holds none of the items of {job.name}")
            self.notes.append(f"{job.name}: no item is in the bank, so they were sampled without one.")
            return None, None
        if missing:
            self.notes.append(f"{job.name}: {missing:,} of {len(rows):,} items are not in the bank.")
        self.bank_path = path
        return bank, rows

    def _pool(self, members: Ints, bank: Bank | None, rows: Ints | None) -> Pool:
        items = self.job.items
        weights = items.weights(self.job.protocol.average)[members]
        # Ids do not show that an item is still the same, so a bank of ids counts as another protocol's.
        same_protocol = bank is None or (
            (bank.known_by != "id only" or self.job.only_ids)
            and bank.about.suits(self.job.label, self.table.main_metric)
        )
        return Pool(
            weights / weights.sum(),
            np.unique(items.subjects[members], return_inverse=True)[1],
            [items.concepts[at] for at in members],
            bank,
            None if rows is None else rows[members],
            same_protocol,
            self.guidance.history and self.guidance.history.of_items(members),
        )
