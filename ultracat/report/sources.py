"""What a run folder does not hold: its benchmarks' items. The report does without them where it must."""

from ultracat.components.options import Choice
from ultracat.engine.itemset import ItemSet
from ultracat.engine.job import Job, resolve
from ultracat.errors import UserError
from ultracat.report.boards import Entry


class Sources:
    """Reads each dataset once."""

    def __init__(self) -> None:
        self._items: dict[str, ItemSet | None] = {}

    def items(self, entry: Entry) -> ItemSet | None:
        """None where the dataset is not at hand, or has changed."""
        digest = entry.benchmark.measured["data"]
        if digest not in self._items:
            try:
                items = _job(entry).items
                self._items[digest] = items if items.digest == digest else None
            except UserError:
                self._items[digest] = None
        return self._items[digest]


def _job(entry: Entry) -> Job:
    manifest, key = entry.run.manifest, entry.benchmark.key
    spec = manifest["config"]["benchmarks"][manifest["asked"].index(key)]
    return resolve(Choice.model_validate({**spec, "protocol": key.rpartition(":")[2]}), None)
