"""Several models in one command. They run one after the other, each into a folder of its own."""

import contextlib
import gc
import glob
import logging
import re
import sys
from collections.abc import Callable, Iterable, Mapping
from pathlib import Path
from typing import Any

from ultracat.benchmarks.resolving import check_settings
from ultracat.components.building import build_backend
from ultracat.data.results import Run
from ultracat.engine.config import RunConfig, configure, layers_of
from ultracat.engine.listeners import open_trackers
from ultracat.errors import UserError
from ultracat.store.ledger import Ledger
from ultracat.store.run_finder import natural_order
from ultracat.store.run_folder import new_run_path
from ultracat.store.run_reader import MANIFEST
from ultracat.text.secrets import without_url_keys
from ultracat.text.steps import step_in

log = logging.getLogger("ultracat")
IN_FULL: dict[str, Any] = dict.fromkeys(("max_items", "precision", "bank", "selector"))
IN_FULL |= {"adaptive": False, "history": []}


class Series:
    """The settings of each model. The arguments are those of `configure`, but `model` may be a list or a glob."""

    def __init__(self, targets: Iterable[Any], *layers: Mapping[str, Any]) -> None:
        given = [dict(layer) for layer in (*layers_of(targets), *layers)]
        flags = [layer.pop("first_in_full") for layer in given if "first_in_full" in layer]
        first_in_full = flags[-1] if flags else False
        if not isinstance(first_in_full, bool):
            raise UserError("first_in_full must be true or false")
        self.configs: list[RunConfig] = []
        self._labels: list[str] = []
        # A glob with one match counts as several, so that its folders stay where they are when it matches more.
        self.several = first_in_full
        named = [configure((), *chosen) for chosen in _for_each_model(given)]
        for at, config in enumerate(named):
            if any(config.model == other.model for other in named[:at]):
                raise UserError(f"the model {_shown(config)} is named twice")
            self._add(config)
        self.several |= len(self.configs) > 1
        if self.several and self.configs[0].command:
            raise UserError("a command is one agent, so it takes one --model as its name")
        if first_in_full:
            first, *rest = self.configs
            self.configs = [first.model_copy(update=IN_FULL)]
            self.configs += [config.model_copy(update={"adaptive": True}) for config in rest]

    def open_folder(self) -> Path:
        """Returns the folder that holds the models' folders. A mistake that all models share is refused first."""
        first = self.configs[0]
        for choice in first.benchmarks:
            check_settings(choice)
        open_trackers(first)
        if first.out and (first.out.is_file() or (first.out / MANIFEST).exists()):
            raise UserError(f"{first.out} is a file or holds one run. Several models need another --out.")
        return first.out or new_run_path(f"{Path(first.benchmarks[0].name).stem}-models")

    def run(self, parent: Path, run_one: Callable[[RunConfig], Run]) -> list[Run]:
        """Returns a Run for each model. That of a model that could not run has no results, and a note that says why."""
        planned = [
            config.model_copy(update={"out": parent / name})
            for config, name in zip(self.configs, self._folder_names(), strict=True)
        ]
        runs: list[Run] = []
        for config in planned:
            if any(run.budget_reached for run in runs):
                runs.append(_not_run(config, "the budget is spent", budget_reached=True))
                continue
            if config.adaptive:
                config.history = [*config.history, *(Path(run.folder) for run in runs if run.results)]
            try:
                if config.budget is not None:
                    spent = sum(_cost_so_far(other) for other in planned if other is not config)
                    # A budget must be positive. The smallest one still lets a finished folder give its result.
                    config.budget = max(config.budget - spent, sys.float_info.min)
                runs.append(run_one(config))
            except Exception as error:
                cause = str(error) if isinstance(error, UserError | OSError) else f"{type(error).__name__}: {error}"
                runs.append(_not_run(config, cause))
                log.info("%s failed. The reason follows the results.", _shown(config))
            gc.collect()
            if torch := sys.modules.get("torch"):
                torch.cuda.empty_cache()
        return runs

    def _add(self, config: RunConfig) -> None:
        matches = _matches(config.model.name)
        self.several |= bool(matches)
        steps = {name: step for name, label in matches.items() if (step := step_in(label)) is not None}
        if steps and config.step is not None:
            raise UserError(f"the checkpoints of {config.model.name} have steps of their own, so leave out --step")
        for name, label in (matches or {config.model.name: Path(_shown(config).partition(":")[2]).name}).items():
            model = config.model.model_copy(update={"name": name})
            if all(model != other.model for other in self.configs):
                self.configs.append(config.model_copy(update={"model": model, "step": steps.get(name, config.step)}))
                revision = model.options.get("revision")
                self._labels.append(f"{label}-{revision}" if revision else label)

    def _folder_names(self) -> list[str]:
        """Models that would share a name get their whole names, and then a number."""
        names: list[str] = []
        for config, label in zip(self.configs, self._labels, strict=True):
            shared = self._labels.count(label) > 1
            name = stem = folder_name(_shown(config) if shared else label)
            number = 1
            while name.lower() in map(str.lower, names):
                number += 1
                name = f"{stem}-{number}"
            names.append(name)
        return names


def folder_name(label: str) -> str:
    words = (word.strip(".") for word in re.findall(r"[\w.]+", label))
    return "-".join(filter(None, words))[-80:].lstrip("-.") or "model"


def _for_each_model(layers: list[dict[str, Any]]) -> list[list[dict[str, Any]]]:
    """Copies the layers for each model of the last list, unless a later layer names one model in its place."""
    for at, layer in reversed(list(enumerate(layers))):
        models = layer.get("model")
        if isinstance(models, str):
            break
        if isinstance(models, list | tuple):
            return [[*layers[:at], {**layer, "model": one}, *layers[at + 1 :]] for one in models or [None]]
    return [layers]


def _matches(spec: str) -> dict[str, str]:
    """Gives each model that a glob matches, with its path from the first wildcard on. Other names give none."""
    backend, _, name = spec.partition(":")
    pattern = Path(name)
    fixed = [part for part in pattern.parts if glob.escape(part) == part]
    if "://" in name or len(fixed) == len(pattern.parts) or pattern.exists():
        return {}
    paths = sorted(map(Path, glob.glob(str(pattern.expanduser()))), key=natural_order)  # noqa: PTH207
    # A log file may lie beside the checkpoints.
    paths = [path for path in paths if path.is_dir()] or paths
    if not paths and "*" in name:
        raise UserError(f"no checkpoint matches {name}")
    depth = len(pattern.parts) - next(at for at, part in enumerate(pattern.parts) if part not in fixed)
    start = "./" if name.startswith("./") else ""
    return {f"{backend}:{start}{path}": "-".join(path.parts[-depth:]) for path in paths}


def _shown(config: RunConfig) -> str:
    return without_url_keys(config.model.name, config.model.name)


def _not_run(config: RunConfig, cause: str, budget_reached: bool = False) -> Run:
    notes = [f"Warning: {_shown(config)} has no result: {cause}"]
    return Run(_shown(config), str(config.out), [], False, 0, 0, 0, 0.0, notes, budget_reached=budget_reached)


def _cost_so_far(config: RunConfig) -> float:
    """Reads what a folder has spent over all attempts, also if its run failed."""
    assert config.out is not None
    ledger, cost = Ledger(config.out), 0.0
    for role, choice in (("model", config.model), ("judge", config.judge)):
        # A faulty model is reported when its own turn comes.
        with contextlib.suppress(UserError):
            if choice and (price := build_backend(choice).price):
                cost += price.of(*ledger.tokens(role))
    return cost
