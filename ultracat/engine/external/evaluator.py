"""The evaluator whose scores come from another harness, a round at a time."""

import reprlib
from collections.abc import Awaitable, Callable
from typing import Any

import numpy as np

from ultracat.benchmarks.job import SOURCE_KEYS, Job
from ultracat.components.evaluator import Evaluator
from ultracat.components.metric import Metric
from ultracat.data.items import Item
from ultracat.data.records import Outcome
from ultracat.errors import RequestError, TransientError, UserError

# It takes an item's id with its score, or with the reason why it has none. An error withdraws an earlier score.
Report = Callable[[str, float | RequestError], None]
# It takes a benchmark and the ids of a round, reports on each of them, and returns warnings for the result.
# A TransientError says that the harness itself has failed.
Harness = Callable[[Job, list[str], Report], Awaitable[list[str]]]


class UnreportedError(RequestError):
    """The harness said nothing of an item. It may report only its successes."""


class CrashError(UnreportedError, TransientError):
    """The same, from a harness that ended with a failure."""


class External(Evaluator):
    def __init__(self, job: Job, harness: Harness, deterministic: bool) -> None:
        if idle := sorted(job.changes.keys() - {*SOURCE_KEYS, "fields", "subjects", "average"}):
            raise UserError(f"{job.name}: another harness runs the items, so `{idle[0]}` would have no effect")
        self.harness = harness
        # A plain Metric only says that the scores add up to their mean.
        self.metrics = {job.main_metric if job.protocol.external else "score": Metric()}
        self.always_samples = not deterministic
        self.has_unreported = False
        self._job = job

    def outcome(self, score: float) -> Outcome:
        return Outcome(scores=dict.fromkeys(self.metrics, score), sampled=self.always_samples)

    async def evaluate(self, item: Item, earlier: Outcome | None) -> Outcome:
        raise NotImplementedError("a harness takes whole rounds")

    def measured(self) -> dict[str, Any]:
        return self._job.measured() | {"deterministic": not self.always_samples}


def checked_score(score: object) -> float | RequestError:
    if isinstance(score, int | float | np.integer | np.floating | np.bool_) and 0 <= score <= 1:
        return float(score)
    return RequestError(f"its score must be a number from 0 to 1, true or false, and is {reprlib.repr(score)}")
