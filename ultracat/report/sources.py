"""What a run folder does not hold: its benchmarks' items. The report does without them where it must."""

import contextlib

from ultracat.analysis.runs import StoredRun
from ultracat.components.options import Choice
from ultracat.engine.itemset import ItemSet
from ultracat.engine.job import Job, resolve
from ultracat.errors import UserError
from ultracat.report.boards import Entry


class Sources:
    """Reads each dataset once."""

    def __init__(self) -> None:
        self._items: dict[str, ItemSet] = {}
        self._missing: set[tuple[str, str]] = set()

    def job(self, run: StoredRun, key: str) -> Job:
        spec = run.manifest["config"]["benchmarks"][run.manifest["asked"].index(key)]
        job = resolve(Choice.model_validate({**spec, "protocol": key.rpartition(":")[2]}), None)
        digest = run.benchmarks[key].measured["data"]
        if digest not in self._items and job.items.digest != digest:
            raise UserError(f"the data of {key} has changed since the run")
        job.items = self._items[digest] if digest in self._items else self._items.setdefault(digest, job.items)
        return job

    def items(self, entry: Entry) -> ItemSet | None:
        """None where the dataset is not at hand, or has changed."""
        key, digest = entry.benchmark.key, entry.benchmark.measured["data"]
        if digest not in self._items and (key, digest) not in self._missing:
            self._missing.add((key, digest))
            with contextlib.suppress(UserError):
                self.job(entry.run, key)
        return self._items.get(digest)
