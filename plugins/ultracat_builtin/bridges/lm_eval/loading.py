"""Finds and loads the tasks of the installed lm-eval."""

import contextlib
import functools
import io
import json
import os
import random
import sys
from collections.abc import Iterator
from pathlib import Path
from typing import Any
from unittest import mock

import datasets
import lm_eval.tasks
import lm_eval.utils
import numpy as np
from lm_eval.tasks._index import Entry, Kind, TaskIndex
from lm_eval.tasks._yaml_loader import load_yaml

from ultracat import UserError, cache_folder, stable_hash, write_atomically

_OWN_TASKS = Path(lm_eval.tasks.__file__).parent
# These graders pass the model's text to `eval` or to Prolog, though not all of their tasks are marked unsafe.
_EVALUATE_REPLIES = (_OWN_TASKS / "longproc", _OWN_TASKS / "score/math", _OWN_TASKS / "slr_bench")


@functools.cache
def _own_index() -> dict[str, Entry]:
    """lm-eval parses all its 14,000 files to find one task, so we keep what it found until a file changes."""
    paths = (f"{folder}/{name}" for folder, _, names in os.walk(_OWN_TASKS) for name in names if name.endswith(".yaml"))
    files = "\n".join(sorted(f"{path} {os.stat(path).st_mtime_ns}" for path in paths))  # noqa: PTH116 - speed
    stored = cache_folder() / "lm_eval" / f"{stable_hash(files):x}.json"
    try:
        rows = json.loads(stored.read_bytes())
    except (OSError, ValueError):
        # Thousands of files include the same few templates, which this parses once.
        included = functools.cache(functools.partial(load_yaml, resolve_func=False))
        with mock.patch("lm_eval.tasks._yaml_loader.load_yaml", lambda path, **_: included(path)):
            entries = TaskIndex.build([_OWN_TASKS]).values()
        rows = [(one.name, one.kind.name, str(one.yaml_path or ""), sorted(one.tags)) for one in entries]
        with contextlib.suppress(OSError, UserError):
            write_atomically(stored, json.dumps(rows).encode())
    return {
        name: Entry(name, Kind[kind], Path(path) if path else None, tags=set(tags)) for name, kind, path, tags in rows
    }


class Catalogue:
    """lm-eval's own tasks, and those under `include_path`."""

    def __init__(self, include_path: Path | None, metadata: dict[str, Any]) -> None:
        if include_path and not include_path.is_dir():
            raise UserError(f"include_path: there is no folder {include_path}")
        self._manager = lm_eval.tasks.TaskManager(include_path=include_path, include_defaults=False, metadata=metadata)
        self._index = self._manager.task_index

    def members(self, name: str) -> list[str]:
        """Lists the parts of a tag, or of a group that has no score of its own."""
        if "@" in name:
            return []
        entry, config = self._find(name)
        if entry.kind is Kind.TAG:
            return sorted(entry.tags)
        if entry.kind is not Kind.GROUP or config.get("aggregate_metric_list"):
            return []
        # A group may change the settings of its parts, which must then be loaded through it.
        unchanged = not _is_file(name) and config.keys() <= {"group", "group_alias", "task", "metadata"}
        found: list[str] = []
        for part_name, part in _parts_of(config).items():
            found += (self.members(part) or [part]) if unchanged and part == part_name else [f"{name}@{part_name}"]
        return found

    def load(self, spec: str) -> Any:
        """Returns the task or group with its data. `spec` is a name, a file, or GROUP@PART."""
        name, _, part = spec.partition("@")
        entry, config = self._find(name)
        if part:
            config = load_yaml(entry.yaml_path, resolve_func=True)
            if part not in _parts_of(config):
                raise UserError(f"the lm-eval group {name} has no part '{part}'")
            self._index[name] = Entry(name, Kind.GROUP, None, config | {"task": [_parts_of(config)[part]]})
        # Merely loading such a task can run code, so it is refused here where that can be told.
        refuse_unsafe(name, config.get("unsafe_code"), entry.yaml_path)
        with mock.patch.object(datasets, "load_dataset", functools.partial(_dataset, datasets.load_dataset)):
            loaded = self._manager.load([name])
        whole = next(iter(loaded["groups"].values()), None) or next(iter(loaded["tasks"].values()))
        if not part:
            return whole
        return next(iter(whole)) if len(whole) == 1 else whole

    def _find(self, name: str) -> tuple[Entry, dict[str, Any]]:
        """Returns the entry and its configuration, without running any of the task's code."""
        if _is_file(name):
            self._add_file(name)
        if name not in self._index or self._index[name].kind is Kind.GROUP:
            self._index.update(_own_index() | self._index)
        if (entry := self._index.get(name)) is None:
            close = ", ".join(sorted(known for known in self._index if name in known)[:5])
            raise UserError(
                f"lm-eval has no task '{name}'. " + (f"It has {close}" if close else "See `lm-eval ls tasks`")
            )
        return entry, load_yaml(entry.yaml_path, resolve_func=False) if entry.yaml_path else {}

    def _add_file(self, name: str) -> None:
        if not (path := Path(name).resolve()).is_file():
            raise UserError(f"there is no file {name}")
        config = load_yaml(path, resolve_func=False)
        if not config.keys() & {"task", "group"}:
            raise UserError(f"{name} names no `task` and no `group`")
        is_group = "group" in config and isinstance(config.get("task"), list)
        self._index[name] = Entry(name, Kind.GROUP if is_group else Kind.TASK, path)
        # A group's tasks may lie beside it, among files that are no tasks at all.
        for other in sorted(path.parent.glob("*.yaml")) if is_group else ():
            with contextlib.suppress(Exception):
                TaskIndex.process_cfg(load_yaml(other, resolve_func=False), other, self._index)


def _is_file(name: str) -> bool:
    return name.endswith((".yaml", ".yml"))


def _parts_of(group: dict[str, Any]) -> dict[str, Any]:
    parts = group["task"] if isinstance(group["task"], list) else [group["task"]]
    return {part if isinstance(part, str) else part.get("group") or part["task"]: part for part in parts}


def refuse_unsafe(name: str, marked: object, source: Path | None) -> None:
    if marked or (source and any(map(source.is_relative_to, _EVALUATE_REPLIES))):
        raise UserError(
            f"the lm-eval task {name} would run the model's code outside a sandbox. "
            "UltraCAT's own benchmarks of code run it in one: see `ultracat list benchmarks`."
        )


def _dataset(from_hub: Any, path: str, name: str | None = None, *more: Any, **options: Any) -> Any:
    """A copy under ULTRACAT_DATA takes the place of the download."""
    root = os.environ.get("ULTRACAT_DATA")
    files = sorted(Path(root, path, name or "default").expanduser().glob("*.jsonl.gz")) if root else []
    if not files or more or any(options.values()):
        return from_hub(path, name, *more, **options)
    return datasets.DatasetDict({one.name.split(".")[0]: datasets.Dataset.from_json(str(one)) for one in files})


@functools.cache
def _set_up() -> None:
    # `datasets` and `evaluate` would report each load to Hugging Face. They read this setting as they are imported.
    os.environ["HF_UPDATE_DOWNLOAD_COUNTS"] = "0"
    for config in filter(None, map(sys.modules.get, ("datasets.config", "evaluate.config"))):
        vars(config)["HF_UPDATE_DOWNLOAD_COUNTS"] = False
    # lm-eval compiles a template anew for every document, which is most of the time that its prompts take.
    lm_eval.utils.env.from_string = functools.lru_cache(1024)(lm_eval.utils.env.from_string)
    # Jinja copies a template's globals each time that it renders, which is slow for its own chain of mappings.
    lm_eval.utils.env.make_globals = lambda own: lm_eval.utils.env.globals | (own or {})


@contextlib.contextmanager
def as_in_lm_eval(name: str) -> Iterator[None]:
    """Seeds the generators that tasks draw from as lm-eval does, hides its progress bars, and explains its errors."""
    _set_up()
    states = random.getstate(), np.random.get_state()
    random.seed(0)
    np.random.seed(1234)
    had_bars = datasets.is_progress_bar_enabled()
    datasets.disable_progress_bars()
    try:
        with contextlib.redirect_stdout(io.StringIO()), mock.patch("lm_eval.api.task.tqdm", lambda rows, **_: rows):
            yield
    except UserError:
        raise
    except (Exception, SystemExit) as error:
        cause = " ".join(str(error).split())[:400]
        raise UserError(f"lm-eval cannot load {name}: {type(error).__name__}: {cause}") from error
    finally:
        if had_bars:
            datasets.enable_progress_bars()
        random.setstate(states[0])
        np.random.set_state(states[1])
