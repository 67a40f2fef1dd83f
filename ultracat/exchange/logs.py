"""The readers of other tools' logs return these tasks and samples. Their texts are kept on disk."""

import os
import pickle
from dataclasses import dataclass, field
from pathlib import Path
from typing import IO, Any

import orjson

from ultracat.data.items import stable_hash
from ultracat.errors import UserError

MAX_SAMPLES = 2_000_000


@dataclass(frozen=True, slots=True)
class Texts:
    # This is the dataset's row, or as much of it as the log has.
    row: dict[str, Any]
    # The key holds the texts of the right options, not their letters.
    key: tuple[str, ...]
    # These become fields of the item's record.
    facts: dict[str, Any]


class Spool:
    """Holds texts in a temporary file, so that memory does not grow with them."""

    def __init__(self, file: IO[bytes]) -> None:
        self._file = file

    def put(self, texts: Texts) -> int:
        # This refuses what a record cannot hold, before the run folder is written.
        orjson.dumps(texts.facts)
        place = self._file.seek(0, os.SEEK_END)
        pickle.dump(texts, self._file)
        return place

    def get(self, place: int) -> Texts:
        self._file.seek(place)
        texts: Texts = pickle.load(self._file)
        return texts


@dataclass(slots=True)
class LoggedSample:
    id: str
    content_hash: int = 0
    # This is where its texts are in the spool, or None if the log only announces the sample.
    place: int | None = None
    # These are the values that the tool counted, by metric. A failed sample may have some too.
    values: dict[str, Any] = field(default_factory=dict)
    error: str | None = None
    subject: str = ""
    concepts: tuple[str, ...] = ()
    cluster: str = ""


@dataclass
class LoggedTask:
    """A task or a group of tasks. It becomes one benchmark."""

    name: str
    file: Path
    samples: list[LoggedSample]
    # The main metric comes first. Each maps to the name of its formula, or to None for a mean.
    metrics: dict[str, str | None]
    # These are the scores that the tool printed, by metric.
    reported: dict[str, float]
    # The settings say what was measured, so that two runs can be told apart.
    settings: dict[str, Any]
    # Each subject maps to its number of items in the whole dataset, if the log gives it.
    sizes: dict[str, int] = field(default_factory=dict)
    average: str = "items"
    shuffled: bool = False
    # The temperature of the tool's requests where its settings name none.
    default_temperature: float = 0.0
    notes: list[str] = field(default_factory=list)
    # The metrics, without their filters, that the log says are better when lower.
    losses: set[str] = field(default_factory=set)


@dataclass
class Log:
    tool: str
    version: str | None
    model: str
    # This fingerprint differs between logs whose models were loaded differently.
    arguments: str
    tasks: list[LoggedTask]
    secrets: list[str]
    revision: str | None = None


def fingerprint(value: Any) -> str:
    """Returns a hash that is stored in place of settings that are long, or that may hold a key."""
    return f"{hash_of(value):016x}"


def hash_of(value: Any) -> int:
    try:
        return stable_hash(orjson.dumps(value, option=orjson.OPT_SORT_KEYS).decode())
    except TypeError:
        # orjson refuses integers of over 64 bits.
        return stable_hash(ascii(value))


def check_count(count: int, file: Path) -> None:
    if count > MAX_SAMPLES:
        raise UserError(f"{file} is over the limit of {MAX_SAMPLES:,} samples")


def main_first(metrics: dict[str, str | None], wanted: tuple[str, ...]) -> dict[str, str | None]:
    return {name: metrics[name] for name in wanted if name in metrics} | metrics
