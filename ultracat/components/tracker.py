"""The interface of trackers, which send a run's scores to a tool that charts them."""

import math
import re
from abc import abstractmethod

from ultracat.components.options import Options
from ultracat.data.results import Run, RunInfo


class Tracker(Options):
    """Sends scores to a tool that charts them. It watches only the runs that name it under `track`.

    It may implement any of the hooks that watch a run, with all of their arguments and without `hookimpl`.
    """

    def open(self) -> None:
        """Imports the library. This is called before the run starts, and a UserError stops it."""

    @abstractmethod
    def log(self, run: RunInfo, scores: dict[str, float]) -> None:
        """Sends the scores. This is called on the tracker's own thread, once the results are stored."""

    def destination(self) -> str:
        """Says where the scores went, such as "the folder logs", for a note under the result."""
        return ""

    def ultracat_run_finished(self, run: RunInfo, outcome: Run | None) -> None:
        if outcome is None:
            return
        scores: dict[str, float] = {}
        for result in outcome.results:
            if result.score is not None:
                key = "/".join(map(self.plain, (result.benchmark, result.protocol, result.metric)))
                scores |= {key: result.score, f"{key}_low": result.low, f"{key}_high": result.high}
                scores |= {f"{key}_items": result.items, f"{key}_errors": result.errors}
        if not scores:
            raise ValueError("the run has no score to log")
        self.log(run, {key: float(value) for key, value in scores.items() if math.isfinite(value)})

    @staticmethod
    def plain(name: str) -> str:
        """Returns the name in a form that every tracker takes as a key or a folder."""
        return re.sub(r"[^\w.-]+", "_", name).strip("._")[-80:] or "_"
