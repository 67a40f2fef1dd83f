"""spent.json: the tokens that a run folder has paid for, also those of items that never finished."""

from pathlib import Path
from typing import BinaryIO

import orjson

from ultracat.errors import UserError

FILE_NAME = "spent.json"
# Always this long and within one disk sector, so that one write in place replaces all of it.
_BYTES = 256


class Ledger:
    def __init__(self, folder: Path) -> None:
        self._path = path = folder / FILE_NAME
        self._file: BinaryIO | None = None
        try:
            stored = orjson.loads((path.exists() and path.read_bytes()) or b"{}")
            self._spent = {role: (int(own["prompt"]), int(own["completion"])) for role, own in stored.items()}
        except (ValueError, KeyError, TypeError, AttributeError):
            raise UserError(f"{path} is damaged. Delete it, and the cost is counted from nothing.") from None

    def tokens(self, role: str) -> tuple[int, int]:
        return self._spent.get(role, (0, 0))

    def write(self, role: str, tokens: tuple[int, int]) -> None:
        self._spent[role] = tokens
        content = {name: {"prompt": own[0], "completion": own[1]} for name, own in self._spent.items()}
        if self._file is None:
            self._path.touch()
            self._file = self._path.open("r+b", buffering=0)
        self._file.seek(0)
        self._file.write(orjson.dumps(content).ljust(_BYTES))

    def close(self) -> None:
        if self._file is not None:
            self._file.close()
