"""Reads and writes files, with errors that name the file and the line."""

import gzip
import io
import os
import zlib
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any

import orjson
import platformdirs

from ultracat.data.surrogates import parse_json
from ultracat.errors import UserError
from ultracat.files.archives import check_gzip

MAX_TYPED_CHARACTERS = 2**20
MAX_LINE_CHARACTERS = 2**26
MAX_BLANK_LINES = 1_100_000
MAX_JSON_CONTAINERS = 3_000_000
MAX_JSON_VALUES = 12_000_000


def cache_folder() -> Path:
    return Path(os.environ.get("ULTRACAT_CACHE") or platformdirs.user_cache_dir("ultracat"))


def read_lines(path: Path) -> Iterator[str]:
    """Yields the lines of a UTF-8 file, which is unpacked if its name ends in .gz."""
    opener: Any = gzip.open if path.suffix.lower() == ".gz" else open
    blanks = 0
    try:
        if opener is gzip.open:
            check_gzip(path)
        with opener(path, "rt", encoding="utf-8-sig") as file:
            while line := file.readline(MAX_LINE_CHARACTERS):
                if len(line) == MAX_LINE_CHARACTERS:
                    raise UserError(f"{path} has a line of over {MAX_LINE_CHARACTERS:,} characters")
                blanks = blanks + 1 if line.isspace() else 0
                if blanks > MAX_BLANK_LINES:
                    raise UserError(f"{path} has over the limit of {MAX_BLANK_LINES:,} blank lines on end")
                yield line
    except UnicodeDecodeError:
        raise UserError(f"{path} is not UTF-8 text. Save it as UTF-8.") from None
    except (OSError, EOFError, zlib.error) as error:
        raise UserError(f"cannot read {path}: {getattr(error, 'strerror', None) or error}") from None


def check_json_size(text: str, path: Path, line: int) -> None:
    """Refuses JSON that would take too much memory to parse: the two characters `[]` become 56 bytes.

    Brackets and commas inside strings are counted too, which keeps the check quick.
    """
    if len(text) > MAX_JSON_CONTAINERS and (
        text.count("[") + text.count("{") > MAX_JSON_CONTAINERS or text.count(",") > MAX_JSON_VALUES
    ):
        raise UserError(
            f"{path}, line {line}: over the limit of {MAX_JSON_CONTAINERS:,} lists and objects, or "
            f"{MAX_JSON_VALUES:,} values, in one piece of JSON. Put each row on a line of its own."
        )


def read_jsonl(path: str | Path) -> Iterator[dict[str, Any]]:
    path = Path(path)
    for number, line in enumerate(read_lines(path), 1):
        if line.isspace():
            continue
        check_json_size(line, path, number)
        try:
            row = parse_json(line)
        except orjson.JSONDecodeError as error:
            raise UserError(f"{path}, line {number}: not JSON ({error.msg})") from None
        if not isinstance(row, dict):
            raise UserError(f"{path}, line {number}: each line must hold one JSON object")
        yield row


def read_small_text(path: Path, kind: str) -> str:
    """Reads a file that a person wrote, of up to 1 MiB. `kind` names it in the error."""
    text = io.StringIO()
    for line in read_lines(path):
        text.write(line)
        if text.tell() > MAX_TYPED_CHARACTERS:
            raise UserError(f"{path} is over the limit of 1 MiB for {kind}")
    return text.getvalue()


def write_atomically(path: Path, content: bytes | Iterable[bytes]) -> None:
    """Readers see the old file or the new one, whenever the process dies."""
    path.parent.mkdir(parents=True, exist_ok=True)
    draft = path.with_name(f".{path.name}.{os.getpid()}")
    try:
        with draft.open("wb") as file:
            file.writelines([content] if isinstance(content, bytes) else content)
            file.flush()
            os.fsync(file.fileno())
        draft.replace(path)
    except OSError as error:
        draft.unlink(missing_ok=True)
        raise OSError(error.errno, error.strerror, str(path)) from None
