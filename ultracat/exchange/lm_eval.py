"""Reads a run of lm-evaluation-harness: its files of samples, and the results file that explains them."""

import functools
import json
import math
import re
from collections.abc import Iterator
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from ultracat.errors import UserError
from ultracat.exchange.lm_eval_rows import metric_name, read_texts, read_values
from ultracat.exchange.logs import Log, LoggedSample, LoggedTask, Spool, fingerprint, main_first
from ultracat.exchange.streams import json_stream, reading
from ultracat.text.secrets import secrets_in

TOOL = "lm-eval"
_DATE = re.compile(r"_(\d{4}-\d\d-\d\dT\d\d[-:]\d\d[-:]\d\d(?:\.\d+)?)$")
_TEMPLATE = ("description", "doc_to_text", "doc_to_target", "doc_to_choice", "target_delimiter", "gen_prefix")
_GRADING = ("output_type", "filter_list", "metric_list", "process_results", "repeats")
_SAMPLING = ("until", "do_sample", "temperature", "top_p", "top_k", "max_gen_toks", "max_tokens", "max_new_tokens")
_MODEL_NAMES = ("peft", "delta", "pretrained", "model", "path", "engine")


def date_of(file: Path) -> str:
    """Returns the date in a file's name, which all files of one run share. Versions before 0.4.3 wrote none."""
    found = _DATE.search(file.stem)
    return found[1] if found else ""


def read_run(results_file: Path | None, files: list[Path], wanted: tuple[str, ...], spool: Spool) -> Log:
    results: dict[str, Any] = {}
    with reading(results_file or files[0]):
        if results_file:
            with json_stream(results_file) as stream:
                results = stream.value()
        config = results.get("config") or {}
        arguments = config.get("model_args") or {}
        secrets = secrets_in([config, [own.get("generation_kwargs") for own in results.get("configs", {}).values()]])
        if isinstance(arguments, str):
            arguments = dict(pair.strip().partition("=")[::2] for pair in arguments.split(","))
        named = (str(arguments[key]) for key in _MODEL_NAMES if arguments.get(key))
        model = next(named, config.get("model")) or files[0].resolve().parent.name.replace("__", "/")
        by_task: dict[str, Path] = {}
        for file in files:
            if by_task.setdefault(name := _task_of(file, results), file) != file:
                raise UserError(f"{file} and {by_task[name]} are both of the task {name}. Import them one by one.")
        tasks = list(_Run(results, by_task, wanted, spool).tasks())
        version, revision = results.get("lm_eval_version"), arguments.get("revision")
        loading = fingerprint([config.get("model"), arguments])
        return Log(TOOL, version, str(model), loading, tasks, secrets, str(revision) if revision else None)


def _task_of(file: Path, results: dict[str, Any]) -> str:
    name = _DATE.sub("", file.stem)
    if name.startswith("samples_") and (not results or name[8:] in results["results"]):
        return name[8:]
    # The oldest names start with the model's arguments, keys included.
    known = [task for task in results.get("results", ()) if f"_{name}".endswith(f"_{task}")]
    if not known and (results or re.search("__|=", name)):
        raise UserError(f"{file}: no results file beside it names its task. Rename it to samples_TASK.jsonl.")
    return max(known, key=len, default=name)


@dataclass
class _Run:
    results: dict[str, Any]
    files: dict[str, Path]
    wanted: tuple[str, ...]
    spool: Spool

    def tasks(self) -> Iterator[LoggedTask]:
        """Yields the widest groups that have a score of their own and all their files, then the remaining tasks."""
        left = dict(self.files)
        groups = {name: self._leaf_tasks(name) for name, members in self._members.items() if members}
        for name, leaves in sorted(groups.items(), key=lambda pair: -len(pair[1])):
            if set(leaves) <= left.keys() and self._reported(name) and (group := self._group(name, leaves)):
                left = {task: file for task, file in left.items() if task not in leaves}
                yield group
        for name in left:
            task = self._task(name, self._values(name)[1])
            for group_name in (one for one, leaves in groups.items() if name == leaves[0] and self._reported(one)):
                task.notes.append(
                    f"Warning: the score of the group {group_name} is left out: a file of its samples is missing, "
                    "or it is no plain mean of items or of tasks."
                )
            yield task

    @property
    def _members(self) -> dict[str, list[str]]:
        return self.results.get("group_subtasks") or {}

    def _leaf_tasks(self, name: str) -> list[str]:
        members = self._members.get(name)
        return list(dict.fromkeys(leaf for one in members for leaf in self._leaf_tasks(one))) if members else [name]

    def _config(self, name: str) -> dict[str, Any]:
        return self.results.get("configs", {}).get(name) or {}

    def _filters(self, name: str) -> list[str]:
        names = [one["name"] for one in self._config(name).get("filter_list") or ()]
        return names if names or not self.results else ["none"]

    def _reported(self, name: str) -> dict[str, float]:
        scores = {}
        for key, value in self.results.get("results", {}).get(name, {}).items():
            metric, comma, filter_name = key.partition(",")
            if comma and not metric.endswith("_stderr") and isinstance(value, int | float):
                scores[metric_name(metric, filter_name)] = float(value)
        return scores

    @functools.cached_property
    def _values_by_task(self) -> dict[str, tuple[dict[int, LoggedSample], dict[str, str | None]]]:
        return {name: read_values(file, self._filters(name)) for name, file in self.files.items()}

    def _values(self, name: str) -> tuple[dict[int, LoggedSample], dict[str, str | None]]:
        samples = self._values_by_task[name][0]
        if len(samples) < (count := self.results.get("results", {}).get(name, {}).get("sample_len", 0)):
            raise UserError(f"{self.files[name]} holds {len(samples):,} of the {count:,} documents that were scored")
        return self._values_by_task[name]

    def _task(self, name: str, metrics: dict[str, str | None]) -> LoggedTask:
        file, samples, metrics = self.files[name], self._values(name)[0], main_first(metrics, self.wanted)
        prompts = read_texts(file, self._filters(name), next(iter(metrics), ""), samples, self.spool)
        # Without the configuration, only the prompts themselves show that two runs were alike.
        settings = self._settings(name) if self._config(name) else {"shots": None, "prompts": f"{prompts:x}"}
        task = LoggedTask(name, file, list(samples.values()), metrics, self._reported(name), settings)
        directions = self.results.get("higher_is_better", {}).get(name) or {}
        task.losses = {metric for metric, higher in directions.items() if higher is False}
        if size := self.results.get("n-samples", {}).get(name, {}).get("original"):
            task.sizes = {"": int(size)}
        if unlogged := task.reported.keys() - self._values(name)[1].keys():
            task.notes.append(
                f"Warning: the samples of {name} hold no {', '.join(sorted(unlogged))}, which is left out."
            )
        if not self.results:
            task.notes.append(
                f"Warning: {name} has no results file, so its scores were not checked against the tool's."
            )
        return task

    def _settings(self, name: str) -> dict[str, Any]:
        config, results = self._config(name), self.results
        # Functions are logged with their memory addresses, which differ from run to run.
        own = json.loads(re.sub(r" at 0x[0-9a-fA-F]+", "", json.dumps(config)))
        shots = config.get("num_fewshot") or 0
        drawn = [own.get("fewshot_config"), own.get("fewshot_split"), results["config"].get("fewshot_seed")]
        return {
            "task_version": str(results.get("versions", {}).get(name)),
            "shots": shots,
            "shot_choice": fingerprint([*drawn, bool(results.get("fewshot_as_multiturn"))]) if shots else None,
            "chat": bool(results.get("chat_template") or results.get("chat_template_sha")),
            "system": results.get("system_instruction_sha"),
            "template": fingerprint([own.get(key) for key in _TEMPLATE]),
            "grading": fingerprint([own.get(key) for key in _GRADING]),
            "sampling": {key: value for key, value in (own.get("generation_kwargs") or {}).items() if key in _SAMPLING},
        }

    def _group(self, name: str, leaves: list[str]) -> LoggedTask | None:
        reported = self._reported(name)
        metrics = main_first(
            {key: one for key, one in self._values(leaves[0])[1].items() if key in reported}, self.wanted
        )
        if not metrics or (average := self._average(leaves, next(iter(metrics)), reported)) is None:
            return None
        parts = {leaf: self._task(leaf, metrics) for leaf in leaves}
        prefix = f"{name}_" if all(leaf.startswith(f"{name}_") for leaf in leaves) else ""
        first = parts[leaves[0]]
        group = LoggedTask(name, first.file.parent, [], metrics, reported, {}, average=average, losses=first.losses)
        for leaf, part in parts.items():
            subject = leaf.removeprefix(prefix)
            group.samples += (replace(one, id=f"{subject}/{one.id}", subject=subject) for one in part.samples)
            if part.sizes:
                group.sizes[subject] = sum(part.sizes.values())
        for key, value in first.settings.items():
            each = {leaf: part.settings.get(key) for leaf, part in parts.items()}
            group.settings[key] = value if all(one == value for one in each.values()) else fingerprint(each)
        if others := {key for leaf in leaves for key in self._values(leaf)[1]} - metrics.keys():
            group.notes.append(f"{name}: the group has no score for {', '.join(sorted(others))}, so that is left out.")
        return group

    def _average(self, leaves: list[str], metric: str, reported: dict[str, float]) -> str | None:
        """Returns "items" or "subjects", whichever mean gives the group's score. The results file does not say."""
        each = [[sample.values.get(metric) for sample in self._values(leaf)[0].values()] for leaf in leaves]
        values: list[list[Any]] = [[value for value in own if isinstance(value, int | float)] for own in each]
        if values != each:
            return None
        means = {
            "items": math.fsum(map(math.fsum, values)) / sum(map(len, values)),
            "subjects": math.fsum(math.fsum(own) / len(own) for own in values) / len(values),
        }
        return next((how for how, mean in means.items() if math.isclose(mean, reported[metric], abs_tol=1e-9)), None)
