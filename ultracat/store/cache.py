"""The response cache: replies in SQLite, keyed by everything that can change them."""

import contextlib
import hashlib
import logging
import sqlite3
from pathlib import Path
from typing import Any

import orjson

from ultracat.data.requests import Reply, Request

log = logging.getLogger("ultracat")

FILE_NAME = "replies-v1.sqlite"


class ResponseCache:
    """A cache that fails is switched off with a warning: the replies can be asked for again."""

    def __init__(self, folder: Path, model: Any) -> None:
        self._path = folder / FILE_NAME
        self._model = hashlib.sha256(orjson.dumps(model, option=orjson.OPT_SORT_KEYS))
        self._database: sqlite3.Connection | None = None
        try:
            folder.mkdir(parents=True, exist_ok=True)
            self._database = sqlite3.connect(self._path, timeout=60, isolation_level=None)
        except (OSError, sqlite3.Error) as error:
            self._give_up(error)
        self._execute("PRAGMA journal_mode = WAL")
        self._execute("PRAGMA synchronous = NORMAL")
        self._execute("CREATE TABLE IF NOT EXISTS replies (key BLOB PRIMARY KEY, reply BLOB)")

    def key(self, request: Request) -> bytes:
        digest = self._model.copy()
        digest.update(orjson.dumps(request))
        return digest.digest()

    def get(self, key: bytes) -> Reply | None:
        row = self._execute("SELECT reply FROM replies WHERE key = ?", key)
        if row is None:
            return None
        try:
            return Reply.from_json(orjson.loads(row[0]))
        except (ValueError, TypeError, KeyError):
            return None

    def put(self, key: bytes, reply: Reply) -> None:
        self._execute("INSERT OR REPLACE INTO replies VALUES (?, ?)", key, orjson.dumps(reply))

    def close(self) -> None:
        if self._database is not None:
            with contextlib.suppress(sqlite3.Error):
                self._database.close()
            self._database = None

    def _execute(self, statement: str, *values: bytes) -> Any:
        if self._database is None:
            return None
        try:
            return self._database.execute(statement, values).fetchone()
        except sqlite3.Error as error:
            self._give_up(error)
            return None

    def _give_up(self, error: Exception) -> None:
        log.warning("Going on without the response cache %s: %s", self._path, error)
        self.close()
