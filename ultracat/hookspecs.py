"""Every hook: the plugin author's reference.

A plugin is a module named in the `ultracat` entry-point group. Most hooks run once, when their kind
of component is first needed, and call `register(name, source)` for each component.
`source` is a class, or "module:Class" to put off the import until the component is used.

A package that leaves out the hook for benchmarks, suites or templates supplies the files in its
folder of that name. docs/reference/plugins.md has the contract of each kind.

The last three hooks watch each `run` and `score`. They are plain functions, and may leave out arguments. A plugin's
are called in order, on a thread of its own. If one raises or hangs, the run goes on and its result has a warning.
"""

from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING

import pluggy

if TYPE_CHECKING:
    from ultracat.data.results import Run, RunInfo

hookspec = pluggy.HookspecMarker("ultracat")
hookimpl = pluggy.HookimplMarker("ultracat")

Register = Callable[[str, type | str | Path], None]


@hookspec
def ultracat_benchmarks(register: Register) -> None:
    """Register the `Path` of each benchmark's YAML file."""


@hookspec
def ultracat_suites(register: Register) -> None:
    """Register the `Path` of each suite's YAML file, which lists benchmarks to average."""


@hookspec
def ultracat_loaders(register: Register) -> None:
    """Register `Loader` classes, which fetch a dataset's rows."""


@hookspec
def ultracat_templates(register: Register) -> None:
    """Register the `Path` of each Jinja2 template, or `Template` classes."""


@hookspec
def ultracat_strategies(register: Register) -> None:
    """Register `Strategy` classes, which choose shots and decide how a question is put."""


@hookspec
def ultracat_postprocessors(register: Register) -> None:
    """Register `Postprocessor` classes, which read the answer out of a reply."""


@hookspec
def ultracat_metrics(register: Register) -> None:
    """Register `Metric` classes, which score an answer against the key."""


@hookspec
def ultracat_sandboxes(register: Register) -> None:
    """Register `Sandbox` classes, which run a model's code in isolation."""


@hookspec
def ultracat_environments(register: Register) -> None:
    """Register `Environment` classes, which give each attempt its own tools, state and outcome."""


@hookspec
def ultracat_selectors(register: Register) -> None:
    """Register `Selector` classes, which choose the items to ask and estimate the full score."""


@hookspec
def ultracat_backends(register: Register) -> None:
    """Register `Backend` classes, which answer requests. The name is the prefix in `name:MODEL`."""


@hookspec
def ultracat_bridges(register: Register) -> None:
    """Register `Bridge` classes, which run another tool's tasks. The name is the prefix in `name:TASK`."""


@hookspec
def ultracat_trackers(register: Register) -> None:
    """Register `Tracker` classes, which log the scores of the runs that name them with `--track`."""


@hookspec
def ultracat_run_started(run: "RunInfo") -> None:
    """The run has passed its checks, and is about to ask its first item."""


@hookspec
def ultracat_item_finished(run: "RunInfo", benchmark: str, item_id: str, score: float | None) -> None:
    """An item has its main score, or failed and has None. `benchmark` is NAME:PROTOCOL.

    The items that a resumed folder holds are told too, and an item is told again when it gains samples.
    """


@hookspec
def ultracat_run_finished(run: "RunInfo", outcome: "Run | None") -> None:
    """The results are stored. `outcome` is None if an error or an interrupt ended the run first."""
