"""Rebuilds a stored run's configuration and benchmarks from its folder. The benchmarks' data must be at hand."""

import contextlib
import math

from ultracat.adaptive.rounds import play_recorded
from ultracat.benchmarks.job import Job
from ultracat.benchmarks.resolving import resolve_stored
from ultracat.components.options import validate
from ultracat.data.selections import Selection
from ultracat.engine.benchmark_run import BenchmarkRun
from ultracat.engine.config import RunConfig
from ultracat.engine.resources import GradingResources
from ultracat.engine.stored_replies import StoredReplies
from ultracat.engine.suites import schedule_of
from ultracat.errors import UserError
from ultracat.models.budget import Budget
from ultracat.store.manifest import Manifest
from ultracat.store.run_reader import RunReader


def stored_config(manifest: Manifest) -> RunConfig:
    """Returns the run's settings, with each benchmark under the protocol that it ran by, and no folder to write to."""
    settings = {name: one for name, one in manifest.config.as_stored().items() if name in RunConfig.model_fields}
    named = zip(settings["benchmarks"], manifest.asked, strict=True)
    specs = [{**spec, "protocol": key.rpartition(":")[2]} for spec, key in named]
    # With no history named, a replay takes the folder's copy of it.
    return validate(RunConfig, {**settings, "benchmarks": specs, "out": None, "history": [], "trust_folder": False}, "")


def stored_job(reader: RunReader, key: str, config: RunConfig, to_grade: bool = False) -> Job:
    """Loads one of the run's benchmarks, and refuses it if its data has changed."""
    job = resolve_stored(
        config.benchmarks[reader.manifest.asked.index(key)], reader.path, config.trust_folder, to_grade
    )
    if job.items.digest != reader.manifest.measured.benchmarks[key].data:
        raise UserError(f"the data of {key} has changed since {reader.path} was run")
    return job


def recover_selections(reader: RunReader) -> dict[str, Selection]:
    """Works out selection.json for a folder of release 0.1.0, which has none, by replaying its rounds.

    A benchmark is left out if its data or bank is not at hand, or if the replay ends at another result.
    """
    if not reader.manifest.asked_a_model:
        return {}
    try:
        benchmarks = _replayed(reader)
    except (UserError, ValueError):
        return {}
    stored = {(result.benchmark, result.protocol): result for result in reversed(reader.run().results)}
    selections = {}
    for benchmark in benchmarks:
        now = benchmark.results()[0]
        then = stored.get((now.benchmark, now.protocol))
        if then and then.items == now.items and math.isclose(then.score or 0, now.score or 0, abs_tol=1e-4):
            selections[benchmark.job.key] = benchmark.selection()
    return selections


def _replayed(reader: RunReader) -> list[BenchmarkRun]:
    config = stored_config(reader.manifest)
    # Nothing is graded, so no resource is ever opened.
    resources = GradingResources(contextlib.AsyncExitStack(), config, Budget(None), None)
    jobs = [stored_job(reader, key, config) for key in reader.manifest.asked]
    by_key = {job.key: BenchmarkRun(job, StoredReplies(job, None, resources), config, reader) for job in jobs}
    for offset, record in reader.located_records():
        if record.key in by_key:
            by_key[record.key].restore(record, offset)
    benchmarks = list(by_key.values())
    for benchmark in benchmarks:
        benchmark.test.replayed = True
    scores = {one.test: one.table.scores[0, one.test.members] for one in benchmarks}
    play_recorded(schedule_of(benchmarks, config).rounds(), scores)
    return benchmarks
