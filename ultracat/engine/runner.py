"""Sets a run up, drives the loop, and sums it up."""

import contextlib
import platform
import time
from importlib import metadata
from pathlib import Path
from typing import Any

import orjson

from ultracat.components.backend import Backend, ModelInfo
from ultracat.data.results import Run
from ultracat.engine.building import build_backend
from ultracat.engine.caller import Caller
from ultracat.engine.config import RunConfig
from ultracat.engine.grader import Workshop
from ultracat.engine.job import resolve
from ultracat.engine.loop import Loop, Watcher
from ultracat.engine.notes import notes_on
from ultracat.engine.pipeline import Pipeline
from ultracat.engine.schedule import Schedule
from ultracat.engine.sitting import Sitting
from ultracat.engine.summing import all_results, averaged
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
    pipelines = _pipelines(config, caller, info)
    sittings = [Sitting(pipeline, config) for pipeline in pipelines]
    averages, workshop = averaged(sittings, config), Workshop(stack)
    schedule = schedule_of(sittings, config, averages)
    for pipeline, sitting in zip(pipelines, sittings, strict=True):
        if info.window is not None:
            pipeline.check_fit(pipeline.job.items[position] for position in sitting.members)
        await pipeline.grader.open(workshop)
    model = {"backend": config.model.name.partition(":")[0], **backend.measured(), "identity": info.identity}
    path = config.out or new_run_path(f"{sittings[0].job.name}-{Path(backend.name).name}")
    settings = {
        **config.model_dump(mode="json"),
        "model": {**backend.model_dump(mode="json"), "name": config.model.name},
    }
    measured = {pipeline.job.key: pipeline.measured() for pipeline in pipelines}
    manifest = orjson.dumps(manifest_of(settings, model, measured, backend.packages)).decode()
    folder = stack.enter_context(RunFolder(path, orjson.loads(backend.redact(manifest))))
    if config.cache:
        shared = info.identity is not None or config.trust_model_name
        caller.cache = ResponseCache(cache_folder() if shared else path, [model, backend.private_settings()])
        stack.callback(caller.cache.close)

    by_key = {sitting.job.key: sitting for sitting in sittings}
    stored = 0
    for record in read_records(path):
        stored += 1
        if (key := f"{record.benchmark}:{record.protocol}") in by_key:
            by_key[key].add(record)
    loop = Loop(sittings, schedule, folder, caller.concurrency, backend.redact)
    if watcher is not None:
        watcher(loop.progress)
    await loop.run()

    results = all_results(sittings, averages)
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


def _pipelines(config: RunConfig, caller: Caller, info: ModelInfo) -> list[Pipeline]:
    pipelines: list[Pipeline] = []
    for choice in config.benchmarks:
        job = resolve(choice, info)
        if any(pipeline.job.key == job.key for pipeline in pipelines):
            raise UserError(f"{job.key} is named twice")
        if job.protocol.chat and not info.chat:
            raise UserError(f"{job.key} needs a chat model, and '{caller.backend.name}' counts as a base model")
        pipelines.append(Pipeline(job, caller, config.seed))
    return pipelines


def schedule_of(sittings: list[Sitting], config: RunConfig, averages: dict[str, list[int]]) -> Schedule:
    """Where an average is of all benchmarks, the length and the precision are its own."""
    of_all = any(len(members) == len(sittings) for members in averages.values())
    return Schedule([sitting.exam for sitting in sittings], config, of_all)


def _version(package: str) -> str | None:
    # Some builds of a package are installed under another name.
    with contextlib.suppress(metadata.PackageNotFoundError):
        return metadata.version(package)
    return None


def manifest_of(
    settings: dict[str, Any], model: dict[str, Any], benchmarks: dict[str, Any], packages: tuple[str, ...] = ()
) -> dict[str, Any]:
    return {
        "config": settings,
        # The latest attempt's benchmarks, with the protocols that they ran under.
        "asked": list(benchmarks),
        # What may not change on resume.
        "measured": {"model": model, "seed": settings["seed"], "benchmarks": benchmarks},
        "versions": {
            "ultracat": __version__,
            "python": platform.python_version(),
            **{package: _version(package) for package in ("numpy", "jinja2", *packages)},
            "plugins": installed().versions,
        },
    }
