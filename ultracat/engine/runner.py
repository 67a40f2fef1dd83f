"""`run`: opens the model, and gives each benchmark a pipeline to it."""

import contextlib
import time
from pathlib import Path

import orjson

from ultracat.components.backend import ModelInfo
from ultracat.data.results import Run
from ultracat.engine.building import build_backend
from ultracat.engine.caller import Caller
from ultracat.engine.config import RunConfig
from ultracat.engine.job import resolve
from ultracat.engine.loop import Watcher
from ultracat.engine.pipeline import Pipeline
from ultracat.engine.proceedings import Proceedings
from ultracat.engine.sitting import Sitting
from ultracat.engine.workshop import Desk, Workshop
from ultracat.errors import UserError
from ultracat.store.run_folder import RunFolder, new_run_path


async def execute(config: RunConfig, watcher: Watcher | None = None, desk: Desk | None = None) -> Run:
    started = time.monotonic()
    for choice in config.benchmarks:
        # A misspelt name should not wait for the model.
        resolve(choice, None)
    backend = build_backend(config.model)
    async with contextlib.AsyncExitStack() as stack:
        stack.push_async_callback(backend.close)
        try:
            info = await backend.open()
            caller = Caller(backend, config.concurrency or info.concurrency, config.retries)
            workshop = Workshop(stack, config, caller.model(config.model, info), desk)
            return await _evaluate(config, caller, info, workshop, watcher, started)
        except UserError as error:
            raise UserError(backend.redact(str(error))) from None


async def _evaluate(
    config: RunConfig, caller: Caller, info: ModelInfo, workshop: Workshop, watcher: Watcher | None, started: float
) -> Run:
    backend, model = caller.backend, caller.model(config.model, info)
    pipelines = _pipelines(config, caller, info)
    sittings = [Sitting(pipeline, config) for pipeline in pipelines]
    proceedings = Proceedings(sittings, config, workshop, started)
    for pipeline, sitting in zip(pipelines, sittings, strict=True) if info.window is not None else ():
        pipeline.check_fit(pipeline.job.items[position] for position in sitting.members)
    await proceedings.open_graders()

    settings = config.model_dump(mode="json")
    settings["model"] = {**backend.model_dump(mode="json"), "name": config.model.name}
    manifest = orjson.dumps(proceedings.manifest(settings, model, backend.packages)).decode()
    path = config.out or new_run_path(f"{sittings[0].job.name}-{Path(backend.name).name}")
    folder = workshop.stack.enter_context(RunFolder(path, orjson.loads(backend.redact(manifest))))
    if config.cache:
        shared = info.identity is not None or config.trust_model_name
        caller.use_cache(model, None if shared else path, workshop.stack)
    return await proceedings.hold(folder, str(path), caller, watcher)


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
