"""The Python interface. The command line calls these same functions."""

from collections.abc import Mapping, Sequence
from os import PathLike
from pathlib import Path
from typing import TYPE_CHECKING, Any

from ultracat.components.options import validate
from ultracat.data.results import Run, Simulation
from ultracat.display.progress import ProgressDisplay
from ultracat.engine.config import configure, merge_dotted
from ultracat.engine.runner import execute
from ultracat.engine.waiting import wait_for
from ultracat.errors import UserError

if TYPE_CHECKING:
    from ultracat.engine.duelling import Duel
    from ultracat.irt.bank import Bank

File = str | PathLike[str]
Benchmark = File | Mapping[str, Any]


def run(*benchmarks: Benchmark | Sequence[Benchmark], progress: bool = True, **settings: Any) -> Run:
    """Evaluate a model on benchmarks, or as a run file says. The settings are those of a run file.

    >>> run("gsm8k", model="openai:gpt-4o", adaptive=True, max_items=100).results[0].score
    """
    return wait_for(run_async(*benchmarks, progress=progress, **settings))


async def run_async(*benchmarks: Benchmark | Sequence[Benchmark], progress: bool = True, **settings: Any) -> Run:
    """`run`, on the caller's event loop."""
    flat = [one for given in benchmarks for one in (given if isinstance(given, list | tuple) else [given])]
    config = configure(flat, settings)
    with ProgressDisplay() as display:
        return await execute(config, display.watch if progress else None)


def score(benchmark: File, outputs: File | None = None, *, progress: bool = True, **settings: Any) -> Run:
    """Grade a file of outputs against a benchmark, or with one argument grade a run folder again. No model is asked."""
    from ultracat.engine.scoring import regrade, score_outputs

    with ProgressDisplay() as display:
        watcher = display.watch if progress else None
        if outputs is not None:
            return wait_for(score_outputs(str(benchmark), _paths([outputs])[0], settings, watcher))
        if not Path(benchmark).is_dir():
            raise UserError(f"give a benchmark and a file of outputs, or a run folder, which {benchmark} is not")
        return wait_for(regrade(Path(benchmark), settings, watcher))


def duel(benchmark: Benchmark, a: Any, b: Any, /, *, progress: bool = True, **settings: Any) -> "Duel":
    """Ask two models the same items, until one is better or they are equal within `margin` points."""
    from ultracat.engine.duelling import configure_duel, hold_duel

    with ProgressDisplay() as display:
        return wait_for(hold_duel(*configure_duel(benchmark, (a, b), settings), display.watch if progress else None))


def calibrate(*sources: File, **settings: Any) -> "Bank":
    """Fit a bank to a response table or to run folders, and write it to `out`."""
    from ultracat.engine.calibration import CalibrationConfig, run_calibration

    return run_calibration(_paths(sources), validate(CalibrationConfig, settings, ""))


def simulate(*sources: File, **settings: Any) -> Simulation:
    """Replay adaptive tests from a response table or from finished runs, beside random sampling."""
    from ultracat.engine.simulation import SimulationConfig, run_simulation

    config = validate(SimulationConfig, merge_dotted({}, settings), "")
    return run_simulation(_paths(sources), config)


def _paths(sources: Sequence[File]) -> list[Path]:
    for source in sources:
        if not isinstance(source, str | PathLike):
            raise UserError(f"give the path of a table or a run folder, not a {type(source).__name__}")
    return [Path(source) for source in sources]
