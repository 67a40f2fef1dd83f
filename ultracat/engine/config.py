"""A run's configuration, gathered from a YAML file, keywords and `--set`."""

import contextlib
import re
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any

from pydantic import Field, TypeAdapter, ValidationError, model_validator

from ultracat.adaptive.schedule import SelectionConfig
from ultracat.benchmarks.lookup import find_suite, is_bridged, is_yaml, split_benchmark
from ultracat.benchmarks.resolving import BENCHMARK_KEYS, bridge_of
from ultracat.benchmarks.tabular.benchmark import rubric_column
from ultracat.benchmarks.tabular.columns import ROLES
from ultracat.components.backend import Backend
from ultracat.components.building import backend_class, class_of
from ultracat.components.options import Choice, Choices, Names, Paths, validate
from ultracat.components.settings import merge, merge_dotted
from ultracat.engine.run_file import in_usual_case
from ultracat.errors import UserError, unknown
from ultracat.files.yaml import read_yaml
from ultracat.models.in_memory import as_choice
from ultracat.registry import installed
from ultracat.tables.rows import is_table

MODEL_KEYS = ("base_url", "price")
# This finds the word in the name of a metric, or in a template among its options.
_NAMES_RUBRIC = re.compile(r"_rubric|\{[{%][^}]*\brubric")


class RunConfig(SelectionConfig):
    benchmarks: Choices = Field(min_length=1, description="Each is NAME, NAME:PROTOCOL or a YAML file.")
    model: Choice = Field(description="BACKEND:NAME, with the back end's options.")
    # It may hold keys, so it is never written down.
    command: str | None = Field(
        None, pattern=r"\S", exclude=True, description="A shell command that scores the ids on its stdin."
    )
    deterministic: bool = Field(False, description="Another harness gives the same scores each time it runs.")
    adaptive: bool = Field(False, description="Estimate the full score from some of the items.")
    suite: bool = Field(False, description="Add the benchmarks' average; max_items and precision apply to it.")
    suites: dict[str, Names] = Field(default_factory=dict, description="Named averages, each of some benchmarks.")
    bank: Path | None = Field(None, description="A bank to use in place of the shipped one.")
    history: Paths = Field(default_factory=list, description="Runs or tables of related models, oldest first.")
    judge: Choice | None = Field(None, description="BACKEND:NAME of the model that judged metrics ask.")
    allow_self_judge: bool = Field(False, description="Let the model judge itself. The result then says so.")
    exclude: Path | None = Field(None, description="A list from `audit`: also give the score without those items.")
    limit: int | None = Field(None, ge=1, description="Use a seeded random sample of each benchmark.")
    max_samples: int = Field(256, ge=1, le=10_000, description="The most samples of an item that `precision` asks for.")
    concurrency: int | None = Field(None, ge=1, le=4096, description="Requests in flight.")
    budget: float | None = Field(None, gt=0, description="The most that the run folder may spend, at model.price.")
    retries: int = Field(9, ge=0, le=100, description="Further tries after a temporary failure.")
    cache: bool = Field(True, description="Reuse replies.")
    trust_model_name: bool = Field(
        False, description="Reuse replies between runs even though the model cannot be verified."
    )
    trust_folder: bool = Field(False, exclude=True, description="Let a stranger's run folder name code and servers.")
    step: int | None = Field(None, ge=0, lt=2**53, description="The model's training step, for charts and trackers.")
    # These are never written down, so that grading a folder again sends nothing unasked.
    track: Choices = Field(default_factory=list, exclude=True, description="Trackers that get the scores.")
    track_timeout: float = Field(30, gt=0, le=3600, exclude=True, description="Seconds to wait for trackers to finish.")
    out: Path | None = Field(None, description="The run folder. An existing one is resumed or extended.")

    @model_validator(mode="after")
    def _imply_adaptive(self) -> "RunConfig":
        self.adaptive = self.adaptive or any((self.max_items, self.precision, self.bank, self.history))
        return self


def configure(targets: Iterable[Any], *layers: Mapping[str, Any]) -> RunConfig:
    """Builds the configuration for `targets`, which are benchmarks or a run file. Later layers of settings win."""
    settings = layered({}, [*layers_of(targets), *layers])
    if settings.get("command") is not None and not settings.get("model"):
        settings["model"] = "agent"
    model = settings.get("model")
    if isinstance(model, list):
        raise UserError("this takes one model. For several, use `ultracat run`, or `ultracat.run_each` in Python.")
    for key in ("max_tokens", "temperature", "top_p", "top_k", "min_p", "stop"):
        if isinstance(model, Mapping) and key in model:
            raise UserError(f"{key} is a setting of the protocol, not of the model: --set {key}=VALUE")
    _distribute(settings)
    if not model or (isinstance(model, Mapping) and "name" not in model):
        raise UserError("name a model with --model BACKEND:NAME (see `ultracat list backends`)")
    return validate(RunConfig, settings, "")


def layers_of(targets: Iterable[Any]) -> list[Mapping[str, Any]]:
    """Returns the settings of the run file among `targets`, and then the benchmarks that override its own."""
    files: list[Mapping[str, Any]] = []
    named: list[Any] = []
    for target in targets:
        if isinstance(target, Mapping):
            named.append(target)
        elif (run_file := _read_run_file(str(target))) is not None:
            files.append(run_file)
        else:
            named.append(str(target))
    if len(files) > 1:
        raise UserError("give one run file at a time")
    return [*files, {"benchmarks": named}] if named else files


def layered(settings: dict[str, Any], layers: Iterable[Mapping[str, Any]]) -> dict[str, Any]:
    """Lays each layer over the settings. Keys may be dotted, and `base_url` and `price` mean those of the model."""
    for layer in layers:
        settings = merge_dotted(settings, layer)
    for key in settings.keys() & MODEL_KEYS:
        value = settings.pop(key)
        settings = merge(settings, {"model": {key: value}})
    return settings


def _read_run_file(target: str) -> Mapping[str, Any] | None:
    if not is_yaml(target):
        return None
    content = read_yaml(Path(target))
    if not isinstance(content, Mapping):
        raise UserError(f"{target} must hold settings such as `benchmarks:` and `model:`")
    return None if content.keys() & {"protocols", "include"} else in_usual_case(content, target)


def _distribute(settings: dict[str, Any]) -> None:
    """Moves protocol settings, given for all benchmarks or under one's name, into the benchmarks."""
    try:
        choices = TypeAdapter(Choices).validate_python(settings.get("benchmarks") or [])
    except ValidationError:
        raise UserError("benchmarks: each must be a name, or a mapping with `name:`") from None
    choices = _with_suites_unfolded(choices, settings)
    choices = _with_bridges_settled(choices, settings)
    names = [split_benchmark(choice.name)[0] for choice in choices]
    known = {*RunConfig.model_fields, *MODEL_KEYS, *BENCHMARK_KEYS, *names}
    if strays := sorted(settings.keys() - known):
        key = strays[0]
        if any(entry.name == key for entry in installed().entries("benchmarks")):
            raise UserError(f"there are settings for {key}, which is not in this run")
        model_keys = {f"model.{option}" for option in _backend_of(settings).model_fields}
        raise UserError(unknown("setting", key, known | model_keys))
    if not choices:
        raise UserError("name a benchmark or a run file (see `ultracat list benchmarks`)")
    shared = {key: settings.pop(key) for key in BENCHMARK_KEYS if key in settings and key != "bank"}
    own = {name: settings.pop(name) for name in set(names) if name in settings}
    for name, options in own.items():
        if not isinstance(options, Mapping):
            raise UserError(f"'{name}' needs a setting after it, as in {name}.shots=3")
    settings["benchmarks"] = [
        {**merge(merge(shared, merge_dotted({}, choice.options)), own.get(name, {})), "name": choice.name}
        for choice, name in zip(choices, names, strict=True)
    ]
    for one in settings["benchmarks"]:
        environment = as_choice(one.get("environment"), "environments")
        if isinstance(environment, Mapping) and "in_memory" in environment:
            # Unlike a mapping, a Choice leaves its objects out when the settings are written down.
            one["environment"] = Choice(**environment)
        # A file of questions is refused for a faulty row, unless that row is on the list.
        if settings.get("exclude") and is_table(split_benchmark(one["name"])[1]):
            one["exclude"] = str(settings["exclude"])
        if settings.get("judge"):
            _prefer_rubric(one)


def _prefer_rubric(benchmark: dict[str, Any]) -> None:
    """With a judge, a file that has both answers and rubrics is graded by its rubrics, unless the user says how."""
    _, source, protocol = split_benchmark(benchmark["name"])
    fits = "metrics" not in benchmark or _NAMES_RUBRIC.search(str(benchmark["metrics"]))
    if is_table(source) and protocol in (None, "chat", "zero-shot") and "rubric" not in benchmark and fits:
        columns = {role: benchmark[role] for role in ROLES if role in benchmark}
        if column := rubric_column(Path(source), columns):
            benchmark["rubric"] = column


def _with_suites_unfolded(choices: list[Choice], settings: dict[str, Any]) -> list[Choice]:
    """Replaces each suite by its benchmarks. One that is named several times runs once."""
    unfolded, seen = [], {choice.name for choice in choices}
    for choice in choices:
        if (suite := find_suite(choice.name)) is None:
            unfolded.append(choice)
            continue
        settings["suites"] = {**settings.get("suites", {}), choice.name: suite.benchmarks}
        unfolded += (choice.model_copy(update={"name": name}) for name in suite.benchmarks if name not in seen)
        seen.update(suite.benchmarks)
    return unfolded


def _with_bridges_settled(choices: list[Choice], settings: dict[str, Any]) -> list[Choice]:
    """Moves each bridge's settings into its tasks, and replaces a name for several tasks by those tasks."""
    unfolded: list[Choice] = []
    taken: set[str] = set()
    for choice in choices:
        if not is_bridged(choice.name):
            unfolded.append(choice)
            continue
        prefix, name = choice.name.partition(":")[0], split_benchmark(choice.name)[0]
        keys = class_of(installed().find("bridges", prefix)).model_fields.keys() & settings.keys()
        taken |= keys
        options = merge({key: settings[key] for key in keys}, merge_dotted({}, choice.options))
        if isinstance(settings.get(name), Mapping):
            options = merge(options, settings.pop(name))
        members = bridge_of(Choice(name=choice.name, **options)).members()
        specs = [f"{prefix}:{member}" for member in members] or [choice.name]
        unfolded += (Choice(name=spec, **options) for spec in specs)
    for key in taken - {*BENCHMARK_KEYS, *RunConfig.model_fields}:
        del settings[key]
    return unfolded


def _backend_of(settings: Mapping[str, Any]) -> type[Backend]:
    with contextlib.suppress(UserError):
        return backend_class(validate(Choice, settings.get("model"), "model").name)
    return Backend
