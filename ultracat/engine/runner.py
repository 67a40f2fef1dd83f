"""Sets a run up, drives the loop, and sums it up."""

import contextlib
import platform
import time
from importlib import metadata
from pathlib import Path
from typing import Any

import orjson

from ultracat.components.backend import Backend, ModelInfo
from ultracat.data.results import Result, Run
from ultracat.engine.building import build_backend
from ultracat.engine.caller import Caller
from ultracat.engine.config import RunConfig
from ultracat.engine.job import resolve
from ultracat.engine.loop import Loop, Watcher
from ultracat.engine.notes import notes_on
from ultracat.engine.pipeline import Pipeline
from ultracat.engine.schedule import Schedule
from ultracat.engine.sitting import Sitting, suite_result
from ultracat.errors import UserError
from ultracat.registry import installed
from ultracat.store.cache import ResponseCache
from ultracat.store.files import cache_folder
from ultracat.store.run_folder import RunFolder, new_run_path, read_records
from ultracat.version import __version__


async def execute(config: RunConfig, watcher: Watcher | None = None) -> Run:
    started = time.monotonic()
    for choice in config.benchmarks:
        # A misspelt name should not wait for the model.
        resolve(choice, None)
    backend = build_backend(config.model)
    async with contextlib.AsyncExitStack() as stack:
        stack.push_async_callback(backend.close)
        try:
            return await _evaluate(config, backend, await backend.open(), stack, watcher, started)
        except UserError as error:
            raise UserError(backend.redact(str(error))) from None


async def _evaluate(
    config: RunConfig,
    backend: Backend,
    info: ModelInfo,
    stack: contextlib.AsyncExitStack,
    watcher: Watcher | None,
    started: float,
) -> Run:
    caller = Caller(backend, config.concurrency or info.concurrency, config.retries)
    sittings = _prepare(config, caller, info)
    schedule = Schedule([sitting.exam for sitting in sittings], config, config.suite)
    model = {"backend": config.model.name.partition(":")[0], **backend.measured(), "identity": info.identity}
    path = config.out or new_run_path(f"{sittings[0].job.name}-{Path(backend.name).name}")
    folder = stack.enter_context(RunFolder(path, _manifest(config, backend, model, sittings)))
    if config.cache:
        shared = info.identity is not None or config.trust_model_name
        caller.cache = ResponseCache(cache_folder() if shared else path, [model, backend.private_settings()])
        stack.callback(caller.cache.close)

    by_key = {sitting.job.key: sitting for sitting in sittings}
    stored = 0
    for record in read_records(path):
        stored += 1
        if (sitting := by_key.get(f"{record.benchmark}:{record.protocol}")) is not None:
            sitting.add(record)
    loop = Loop(sittings, schedule, caller, folder)
    if watcher is not None:
        watcher(loop.progress)
    await loop.run()

    results = _results(sittings, config.suite)
    run = Run(
        model=config.model.name,
        folder=str(path),
        results=results,
        complete=not loop.halted and all(result.complete for result in results),
        requests=caller.requests,
        cache_hits=caller.cache_hits,
        resumed=loop.progress.resumed,
        seconds=round(time.monotonic() - started, 3),
        notes=[*backend.notes(), *notes_on(sittings, results, loop, stored)],
    )
    folder.finish(run)
    return run


def _prepare(config: RunConfig, caller: Caller, info: ModelInfo) -> list[Sitting]:
    sittings: list[Sitting] = []
    for choice in config.benchmarks:
        job = resolve(choice, info)
        if any(sitting.job.key == job.key for sitting in sittings):
            raise UserError(f"{job.key} is named twice")
        if job.protocol.chat and not info.chat:
            raise UserError(f"{job.key} needs a chat model, and '{caller.backend.name}' counts as a base model")
        sitting = Sitting(Pipeline(job, caller, config.seed), config)
        if info.window is not None:
            sitting.pipeline.check_fit(job.items[position] for position in sitting.members)
        sittings.append(sitting)
    return sittings


def _results(sittings: list[Sitting], suite: bool) -> list[Result]:
    each = [sitting.results() for sitting in sittings]
    results = [result for own in each for result in own]
    return [*results, suite_result(sittings, [own[0] for own in each])] if suite else results


def _version(package: str) -> str | None:
    # Some builds of a package are installed under another name.
    with contextlib.suppress(metadata.PackageNotFoundError):
        return metadata.version(package)
    return None


def _manifest(config: RunConfig, backend: Backend, model: dict[str, Any], sittings: list[Sitting]) -> Any:
    settings = config.model_dump(mode="json")
    settings["model"] = {**backend.model_dump(mode="json"), "name": config.model.name}
    packages = ("numpy", "jinja2", *backend.packages)
    manifest = {
        "config": settings,
        # What may not change on resume.
        "measured": {
            "model": model,
            "seed": config.seed,
            "benchmarks": {sitting.job.key: sitting.pipeline.measured() for sitting in sittings},
        },
        "versions": {
            "ultracat": __version__,
            "python": platform.python_version(),
            **{package: _version(package) for package in packages},
            "plugins": installed().versions,
        },
    }
    return orjson.loads(backend.redact(orjson.dumps(manifest).decode()))
