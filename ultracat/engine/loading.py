"""Loads the benchmarks of a run, each with the evaluator that scores its items."""

from collections.abc import Callable
from pathlib import Path

from ultracat.benchmarks.job import BridgedJob
from ultracat.benchmarks.resolving import COMMAND_PROTOCOL, resolve, resolve_for_folder
from ultracat.benchmarks.trust import check_trusted, risks_in
from ultracat.components.evaluator import Evaluator
from ultracat.components.options import Choice
from ultracat.engine.benchmark_run import BenchmarkRun
from ultracat.engine.bridged import Bridged
from ultracat.engine.config import RunConfig
from ultracat.engine.external.evaluator import External, Harness
from ultracat.engine.pipeline import Pipeline
from ultracat.engine.resources import GradingResources
from ultracat.errors import LoadError, UserError
from ultracat.models.client import ModelClient
from ultracat.store.manifest import Manifest
from ultracat.store.run_reader import RunReader

Unloaded = list[tuple[Choice, LoadError]]


def load_for_model(
    config: RunConfig, client: ModelClient, resources: GradingResources, folder: Callable[[], Path], may_skip: bool
) -> tuple[list[BenchmarkRun], Unloaded]:
    """Loads each benchmark under the protocol that suits the model, and checks that its questions fit."""
    info, earlier = client.info, RunReader.of_items_in(config.out)
    benchmarks: list[BenchmarkRun] = []
    unloaded: Unloaded = []
    if earlier and config.precision:
        config.benchmarks = [_with_stored_samples(choice, earlier.manifest) for choice in config.benchmarks]
    for choice in config.benchmarks:
        try:
            job = resolve_for_folder(choice, info, earlier.manifest) if earlier else resolve(choice, info)
            if earlier and job.outdated:
                check_trusted(risks_in(job) - risks_in(resolve(choice, info)), earlier.path, config.trust_folder)
            if any(other.job.key == job.key for other in benchmarks):
                raise UserError(f"{job.key} is named twice")
            if isinstance(job, BridgedJob):
                evaluator: Evaluator = Bridged(job, client, resources, config.seed, folder)
            else:
                evaluator = Pipeline(job, client, resources, config.seed)
            benchmarks.append(BenchmarkRun(job, evaluator, config, earlier))
        except LoadError as error:
            if not may_skip:
                raise
            unloaded.append((choice, error))
    if not benchmarks:
        raise unloaded[0][1]
    _check_history(config, benchmarks)
    for benchmark in benchmarks:
        if info.window is not None and isinstance(benchmark.evaluator, Pipeline):
            benchmark.evaluator.check_fit(benchmark.job.items[position] for position in benchmark.test.members)
    return benchmarks, unloaded


def load_for_harness(config: RunConfig, harness: Harness, earlier: RunReader | None) -> list[BenchmarkRun]:
    jobs = [resolve(Choice(**{"protocol": COMMAND_PROTOCOL, **one.model_dump()}), None) for one in config.benchmarks]
    if len({job.name for job in jobs}) < len(jobs):
        raise UserError("a benchmark is named twice")
    benchmarks = [BenchmarkRun(job, External(job, harness, config.deterministic), config, earlier) for job in jobs]
    _check_history(config, benchmarks)
    return benchmarks


def without_unloaded(config: RunConfig, unloaded: Unloaded) -> tuple[RunConfig, list[str]]:
    """Takes these benchmarks out of the run, with every average that needs one of them. Returns the warnings too."""
    choices = [choice for choice, _ in unloaded]
    names = {choice.name for choice in choices}
    suites = {name: members for name, members in config.suites.items() if names.isdisjoint(members)}
    kept = [choice for choice in config.benchmarks if choice not in choices]
    warnings = [f"Warning: {one.name} was not run, as it did not load: {error}" for one, error in unloaded]
    if config.suite or suites != config.suites:
        warnings.append(f"Warning: no average that needs {', '.join(sorted(names))} is given.")
    return config.model_copy(update={"benchmarks": kept, "suites": suites, "suite": False}), warnings


def _with_stored_samples(choice: Choice, earlier: Manifest) -> Choice:
    """A run to a precision goes on from the samples that an earlier command set."""
    for stored in earlier.config.benchmarks:
        if stored.name == choice.name and "samples" in stored.options and "samples" not in choice.options:
            return choice.model_copy(update={"samples": stored.options["samples"]})
    return choice


def _check_history(config: RunConfig, benchmarks: list[BenchmarkRun]) -> None:
    if config.history and not any(benchmark.guidance.history for benchmark in benchmarks):
        names = ", ".join(benchmark.job.name for benchmark in benchmarks)
        raise UserError(
            f"the history holds none of the items of {names}. It needs another run of the same questions, "
            "or a table with their ids."
        )
