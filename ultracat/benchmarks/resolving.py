"""Makes a job of a benchmark's name and settings: which protocol runs, and what the user has changed in it."""

from pathlib import Path
from typing import Any

from ultracat.benchmarks.job import SOURCE_KEYS, UNMEASURED, BridgedJob, Job, loading
from ultracat.benchmarks.lookup import find_benchmark, is_bridged, is_file, is_folder, is_ours, split_benchmark
from ultracat.benchmarks.tabular.columns import ROLES
from ultracat.benchmarks.trust import check_trusted, risks_in
from ultracat.components.backend import ModelInfo
from ultracat.components.benchmark import Benchmark, Fields, Protocol
from ultracat.components.bridge import Bridge
from ultracat.components.building import build
from ultracat.components.options import Choice, validate
from ultracat.components.settings import merge
from ultracat.errors import UserError, unknown
from ultracat.store.manifest import Manifest

BENCHMARK_KEYS = ("protocol", *SOURCE_KEYS, *ROLES, *Protocol.model_fields)
# The name of a bridged task's only protocol.
_TASKS_OWN = "default"
# Every benchmark has this protocol, under which another harness scores its items.
COMMAND_PROTOCOL = "command"
# These settings say how a file of questions is read.
_OF_A_FILE = (*ROLES, "exclude")
_KINDS_OF_MODEL = [ModelInfo(chat, likelihood) for chat in (False, True) for likelihood in (True, False)]


def bridge_of(choice: Choice) -> Bridge:
    """Builds the bridge with its settings. That loads no task yet."""
    name, source, protocol = split_benchmark(choice.name)
    options = {key: value for key, value in choice.options.items() if key not in ("protocol", "bank")}
    if (protocol or choice.options.get("protocol", _TASKS_OWN)) != _TASKS_OWN:
        raise UserError(f"{name} has only the task's own protocol. Change its settings with --set.")
    bridge: Bridge = build("bridges", Choice(name=source, **options))
    return bridge


def _bridged_job(choice: Choice) -> BridgedJob:
    name, bridge = split_benchmark(choice.name)[0], bridge_of(choice)
    with loading():
        info = bridge.info()
    bank = resolve(Choice(name=info.bank), None).bank_path if isinstance(info.bank, str) else info.bank
    bank = choice.options.get("bank", bank)
    protocol = Protocol.model_validate({"template": name, "metrics": [info.metric], "average": info.average})
    protocol.bank = str(bank) if bank else None
    benchmark = Benchmark(caveat=info.caveat, source=choice, fields=Fields(), protocols={_TASKS_OWN: protocol})
    changes = bridge.model_dump(mode="json", exclude_defaults=True, exclude={"name"})
    return BridgedJob(name, _TASKS_OWN, benchmark, protocol, Path(), changes, bridge=bridge)


def _definition(choice: Choice) -> tuple[Benchmark, Path]:
    columns = {key: choice.options[key] for key in _OF_A_FILE if key in choice.options}
    return find_benchmark(split_benchmark(choice.name)[1], columns)


def resolve(choice: Choice, model: ModelInfo | None) -> Job:
    """Picks the protocol that was named or that suits the model, and applies the user's settings."""
    if is_bridged(choice.name):
        return _bridged_job(choice)
    name, source, named = split_benchmark(choice.name)
    benchmark, folder = _definition(choice)
    options = {key: value for key, value in choice.options.items() if key not in _OF_A_FILE}
    job = job_of(name, benchmark, folder, named, options, model)
    is_built_in = is_ours(source) and not (is_file(source) or is_folder(source))
    job.published = is_built_in and not job.changes.keys() & {"source", "fields"}
    return job


def resolve_stored(choice: Choice, folder: Path | None, trusted: bool = False, to_grade: bool = False) -> Job:
    """Resolves a benchmark that a run folder names. The folder may be a stranger's, so its risks are checked.

    Without `to_grade`, only the job's items may be loaded, and without a folder not even those.
    """
    if is_bridged(choice.name):
        raise UserError(f"{choice.name} is loaded and graded by its own tool, whose code runs only in a new `run`")
    job, source = resolve(choice, None), split_benchmark(choice.name)[1]
    if folder and (risks := risks_in(job) if to_grade else risks_in(job, ["loaders"])):
        if not (is_file(source) or is_folder(source)):
            # What an installed benchmark names by itself does not come from the folder.
            risks -= risks_in(resolve(Choice(name=f"{source}:{job.protocol_name}"), None))
        check_trusted(risks, folder, trusted)
    return job


def check_settings(choice: Choice) -> None:
    """Refuses a misspelt name or a bad setting before the model is known, unless some kind of model could run it."""
    if is_bridged(choice.name):
        bridge_of(choice)
        return
    # A faulty file suits no kind of model, so it is not read again for each.
    _definition(choice)
    problems = []
    for model in _KINDS_OF_MODEL:
        try:
            resolve(choice, model).refuse_if_external()
        except UserError as problem:
            problems.append(problem)
        else:
            return
    raise problems[0]


def resolve_for_folder(choice: Choice, model: ModelInfo, earlier: Manifest) -> Job:
    """Resolves a benchmark for a folder that is being resumed.

    If the folder was started with the same settings, it goes on under the protocol that it recorded, even if a
    release has changed ours since. A benchmark file of the user's is always read as it is now, but its folder
    keeps its rule for near copies among the shots.
    """
    if is_bridged(choice.name):
        return _bridged_job(choice)
    more_samples = {name: value for name, value in choice.options.items() if name == "samples"}
    keys = [
        key
        for key, stored in zip(earlier.asked, earlier.config.benchmarks, strict=False)
        if stored.name == choice.name and stored.options | more_samples == choice.options
    ]
    if keys and earlier.asked_a_model and is_ours(split_benchmark(choice.name)[1]):
        job = resolve(choice.model_copy(update={"protocol": keys[0].rpartition(":")[2]}), model)
        settings = earlier.protocol_settings(keys[0]) | more_samples | job.protocol.model_dump(include=UNMEASURED)
    else:
        job = resolve(choice, model)
        kept = _earlier_defaults(job, earlier)
        settings = job.protocol.model_dump() | {name: one for name, one in kept.items() if name not in choice.options}
    # An environment may hold Python objects, which no folder records.
    recorded = validate(Protocol, settings | {"environment": job.protocol.environment}, job.name)
    before, now = recorded.model_dump(mode="json"), job.protocol.model_dump(mode="json")
    job.protocol, job.outdated = recorded, [name for name in before if before[name] != now[name]]
    return job


def _earlier_defaults(job: Job, earlier: Manifest) -> dict[str, Any]:
    """Returns those defaults of release 0.1.0 that the folder began with. A benchmark file leaves them unsaid."""
    if (begun := earlier.measured.benchmarks.get(job.key)) is None or not earlier.asked_a_model:
        return {}
    defaults: dict[str, Any] = {}
    if begun.as_stored().get("near_shots", "keep") == "keep":
        defaults["near_shots"] = "keep"
    if not begun.must_end:
        defaults |= {"must_end": False, "max_tokens": job.protocol.max_tokens or begun.max_tokens}
    return defaults


def job_of(
    name: str, benchmark: Benchmark, folder: Path, named: str | None, options: dict[str, Any], model: ModelInfo | None
) -> Job:
    if strays := [key for key in options if key not in BENCHMARK_KEYS]:
        raise UserError(f"{name}: {unknown('setting', strays[0], BENCHMARK_KEYS)}")
    fallback = options.pop("protocol", None)
    protocol_name = str(named or fallback or _default_protocol(benchmark, model))
    if protocol_name == COMMAND_PROTOCOL and protocol_name not in benchmark.protocols:
        benchmark = _with_command_protocol(benchmark)
    if protocol_name not in benchmark.protocols:
        raise UserError(f"{name}: {unknown('protocol', protocol_name, benchmark.protocols)}")

    own = {key: options.pop(key) for key in SOURCE_KEYS if key in options}
    published = benchmark.protocols[protocol_name]
    other_shots = own.get("shot_split", benchmark.shot_split) != benchmark.shot_split
    if other_shots or "near_shots" not in published.model_fields_set:
        published = published.model_copy(update={"near_shots": "skip"})
    protocol = validate(Protocol, merge(published.model_dump(), options), name)
    # What the user sets holds for every subject.
    kept = {name: {k: v for k, v in own.items() if k not in options} for name, own in protocol.by_subject.items()}
    protocol.by_subject = kept
    changed = validate(Benchmark, merge(benchmark.model_dump(), own), name) if own else benchmark
    changes = {key: own[key] for key in own if getattr(changed, key) != getattr(benchmark, key)}
    for key in options.keys() - UNMEASURED:
        if getattr(protocol.with_limits(), key) != getattr(published.with_limits(), key):
            changes[key] = options[key].model_dump() if isinstance(options[key], Choice) else options[key]
    protocol.shot_strategy = protocol.shot_strategy or benchmark.shot_strategy
    if protocol.shots and benchmark.fields_of(protocol).expected_calls:
        raise UserError(f"{name}: shots cannot show tool calls. Put the examples into each question's messages.")
    if not protocol.shots:
        protocol.near_shots = "keep"
    if protocol.shuffle_choices is None:
        protocol.shuffle_choices = benchmark.shuffle_choices
    job = Job(name, protocol_name, changed, protocol.with_limits(), folder, dict(sorted(changes.items())))
    job.given = frozenset(options)
    if model is not None and protocol.mode == "likelihood" and model.likelihood is False:
        others = [f"{name}:{key}" for key, other in benchmark.protocols.items() if other.mode == "generate"]
        hint = f" These generate instead: {', '.join(others)}" if others else ""
        raise UserError(f"{job.key} needs log-probabilities, which this model does not give.{hint}")
    return job


def _with_command_protocol(benchmark: Benchmark) -> Benchmark:
    """The items, their weights and their bank are those of the protocol that a chat model would get."""
    usual = benchmark.protocols[benchmark.preferred(chat=True)[0]]
    kept = usual.model_dump(include={"template", "fields", "subjects", "average", "bank"})
    protocol = Protocol.model_validate({**kept, "external": True, "metrics": "score"})
    return benchmark.model_copy(update={"protocols": benchmark.protocols | {COMMAND_PROTOCOL: protocol}})


def _default_protocol(benchmark: Benchmark, model: ModelInfo | None) -> str:
    preferred = benchmark.preferred(chat=model is not None and model.chat)
    if model is None or model.likelihood:
        return preferred[0]
    return next((name for name in preferred if benchmark.protocols[name].mode == "generate"), preferred[0])
