"""`score`: enters the loop at the postprocessors, with outputs from a file or from a run folder."""

import contextlib
import dataclasses
import tempfile
import time
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np
from pydantic import TypeAdapter

from ultracat.components.backend import ModelInfo
from ultracat.components.options import Choice, Choices, validate
from ultracat.data.items import Item
from ultracat.data.requests import Message, Reply
from ultracat.data.results import Record, Run
from ultracat.engine.building import split_benchmark
from ultracat.engine.config import RunConfig, configure, merge, merge_dotted
from ultracat.engine.grader import Grader
from ultracat.engine.job import Job, resolve
from ultracat.engine.loop import Watcher
from ultracat.engine.outputs import read_outputs
from ultracat.engine.proceedings import Proceedings
from ultracat.engine.prompter import Prompter
from ultracat.engine.sitting import Sitting
from ultracat.engine.workshop import Workshop
from ultracat.errors import RequestError, UserError
from ultracat.store.run_folder import RunFolder, read_manifest, read_records

# The back end that a run folder names if it was made from another tool's log.
IMPORTED = "imported"
# Outputs are texts, so by default they are read as a chat model's are.
_WRITER = ModelInfo(chat=True, likelihood=False)
# The rest would need other replies.
_REGRADABLE = {"postprocessors", "metrics", "average"}
_ASKING = ("prompt", "options", "shortened", "cached", "prompt_tokens", "completion_tokens", "steps", "turns")


class Stored:
    """Grades replies that exist already."""

    def __init__(self, job: Job, model_level: list[Choice] | None) -> None:
        self.job = job
        self.grader = Grader(job, model_level)
        # By item id: the replies, and what else is known of how they were asked for.
        self.replies: dict[str, tuple[list[Reply], dict[str, Any]]] = {}
        self.sample_scores: dict[str, list[Any]] = {}
        # What a run folder says of how they were asked for.
        self.earlier: dict[str, Any] = {}
        self._prompter = Prompter(job, 0)

    def measured(self) -> dict[str, Any]:
        return self.earlier | self.grader.measured()

    async def evaluate(self, item: Item, round_number: int, chance: float | None) -> Record:
        if item.question.id not in self.replies:
            raise RequestError("the run holds no reply to it")
        replies, facts = self.replies.pop(item.question.id)
        texts = self._prompter.options(item.question) if replies[0].logprobs else ()
        turns = [tuple(Message(**turn) for turn in own) for own in facts.pop("turns", None) or ()]
        record = await self.grader.mark(item, replies, texts, turns, round=round_number, chance=chance, **facts)
        self.sample_scores[record.id] = [one["score"] for one in record.samples or ()] or [record.score]
        return record


async def score_outputs(benchmark: str, path: Path, settings: Mapping[str, Any], watcher: Watcher | None) -> Run:
    started = time.monotonic()
    config = configure([benchmark], {"model": f"outputs:{path.name}"}, settings)
    if len(config.benchmarks) > 1 or config.adaptive or config.limit or config.selector:
        raise UserError("`score` grades every output in the file, against one benchmark")
    job = resolve(config.benchmarks[0], _WRITER)
    outputs = read_outputs(path, job, "shuffle_choices" in config.benchmarks[0].options)
    if outputs.items is not None:
        job.items = outputs.items
        by_subject = any(own.keys() & {"postprocessors", "metrics"} for own in job.protocol.by_subject.values())
        if by_subject and not set(job.items.subject_names) <= {*job.benchmark.subjects, *job.protocol.by_subject}:
            raise UserError(
                f"{job.name} grades each subject in its own way, so a row with a `target` needs its `subject`"
            )
    stored = Stored(job, _model_level(config))
    stored.replies = {name: (replies, {}) for name, replies in outputs.replies.items()}
    stored.grader.samples = min(map(len, outputs.replies.values()))
    sitting = Sitting(stored, config, np.array(sorted(job.items.positions[name] for name in outputs.replies)))
    if outputs.items is not None and job.benchmark.fields.points:
        sitting.notes.append(f"Warning: rows with their own target count equally, where {job.name} gives points.")
    if len(sitting.members) < len(job.items):
        sitting.notes.append(
            f"The file has {len(sitting.members):,} of the {len(job.items):,} items. "
            "The interval holds only if they are a random sample."
        )
    model = {"backend": "outputs", "name": str(path), "identity": None}
    run = await _grade([sitting], config, model, watcher, started)
    each = stored.sample_scores
    scores = [float(np.mean(each[name][at : at + n])) if name in each else None for name, at, n in outputs.rows]
    return dataclasses.replace(run, scores=scores)


async def regrade(source: Path, settings: Mapping[str, Any], watcher: Watcher | None) -> Run:
    """The folder is only read. An adaptive run keeps its items, and is estimated from their new scores."""
    started = time.monotonic()
    manifest = read_manifest(source)
    earlier = manifest["measured"]["benchmarks"]
    if manifest["measured"]["model"]["backend"] == "outputs":
        raise UserError(f"{source} was graded from {manifest['measured']['model']['name']}. Score that file again.")
    if manifest["measured"]["model"]["backend"] == IMPORTED:
        raise UserError(
            f"{source} was imported, and keeps the other tool's scores. To grade its outputs here, write their "
            "`output` and `target` to a file, and give: ultracat score BENCHMARK FILE"
        )
    _check_regradable(merge_dotted({}, settings), {key.partition(":")[0] for key in earlier})
    stored_config: dict[str, Any] = {**manifest["config"], "out": None}
    keys = manifest["asked"]
    specs = [
        {**one, "protocol": key.partition(":")[2]} for one, key in zip(stored_config["benchmarks"], keys, strict=True)
    ]
    before = RunConfig.model_validate({**stored_config, "benchmarks": specs})
    config = _changed(before, settings)
    evaluators = {
        key: Stored(resolve(choice, None), _model_level(config))
        for key, choice in zip(keys, config.benchmarks, strict=True)
    }
    for key, stored in evaluators.items():
        if stored.job.items.digest != earlier[key]["data"]:
            raise UserError(f"the data of {key} has changed since {source} was run")
    sittings = [Sitting(stored, config) for stored in evaluators.values()]
    old_scores = {key: np.full(len(stored.job.items), np.nan) for key, stored in evaluators.items()}
    for record in read_records(source):
        if (key := f"{record.benchmark}:{record.protocol}") in evaluators:
            stored = evaluators[key]
            stored.replies[record.id] = _replies_of(record), {name: getattr(record, name) for name in _ASKING}
            old_scores[key][stored.job.items.positions[record.id]] = record.score
            if config.adaptive and next(iter(record.scores)) != next(iter(stored.grader.metrics)):
                raise UserError(f"the items of {key} were chosen for {next(iter(record.scores))}, and fit no other")
    for sitting, (key, stored) in zip(sittings, evaluators.items(), strict=True):
        stored.earlier, sitting.steering = earlier[key], old_scores[key]
    if config.out and config.out.resolve() == source.resolve():
        raise UserError("--out must name a new folder: the run itself is never changed")
    return await _grade(sittings, config, manifest["measured"]["model"], watcher, started)


def _check_regradable(settings: Mapping[str, Any], benchmarks: set[str], place: str = "") -> None:
    for key, value in settings.items():
        if not place and key in {*benchmarks, "model"} and isinstance(value, Mapping):
            _check_regradable(value, set(), f"{key}.")
        elif key not in _REGRADABLE | {
            "out",
            "suite",
            "concurrency",
            "budget",
            "exclude",
            "judge",
            "allow_self_judge",
            "trust_model_name",
        }:
            others = ", ".join(sorted(_REGRADABLE))
            raise UserError(f"{place}{key} cannot change without asking the model again. These can: {others}")


def _changed(config: RunConfig, settings: Mapping[str, Any]) -> RunConfig:
    changes = merge_dotted({}, settings)
    shared = {key: changes.pop(key) for key in _REGRADABLE & changes.keys()}
    names = [split_benchmark(choice.name)[0] for choice in config.benchmarks]
    specs = [
        {**one.model_dump(), **shared, **changes.get(name, {})}
        for one, name in zip(config.benchmarks, names, strict=True)
    ]
    rest = {key: value for key, value in changes.items() if key not in names}
    return validate(RunConfig, merge(config.model_dump(), {**rest, "benchmarks": specs}), "")


async def _grade(
    sittings: list[Sitting], config: RunConfig, model: dict[str, Any], watcher: Watcher | None, started: float
) -> Run:
    if config.out and (config.out / "items.jsonl").exists():
        raise UserError(f"{config.out} holds a run already. Choose another folder.")
    async with contextlib.AsyncExitStack() as stack:
        proceedings = Proceedings(sittings, config, Workshop(stack, config, model), started)
        await proceedings.open_graders()
        path = config.out or Path(stack.enter_context(tempfile.TemporaryDirectory()))
        folder = stack.enter_context(RunFolder(path, proceedings.manifest(config.model_dump(mode="json"), model)))
        return await proceedings.hold(folder, str(config.out or ""), None, watcher)


def _model_level(config: RunConfig) -> list[Choice] | None:
    return TypeAdapter[list[Choice] | None](Choices | None).validate_python(config.model.options.get("postprocessors"))


def _replies_of(record: Record) -> list[Reply]:
    if record.logprobs:
        return [Reply(logprobs=tuple(record.logprobs), greedy=tuple(record.greedy or ()))]
    samples = record.samples or [{"output": record.output, "cut_off": record.cut_off}]
    return [Reply(sample["output"], cut_off=sample["cut_off"]) for sample in samples]
