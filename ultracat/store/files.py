"""Reading and writing files, with errors that name the file and the line."""

import gzip
import os
import zlib
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import orjson
import platformdirs
import yaml

from ultracat.errors import UserError

MAX_YAML_BYTES = 2**20
MAX_YAML_VALUES = 100_000
MAX_YAML_DEPTH = 32
MAX_LINE_CHARACTERS = 2**26


def cache_folder() -> Path:
    return Path(os.environ.get("ULTRACAT_CACHE") or platformdirs.user_cache_dir("ultracat"))


def read_lines(path: Path) -> Iterator[str]:
    """The lines of a UTF-8 file, gzipped if its name says so."""
    opener: Any = gzip.open if path.suffix.lower() == ".gz" else open
    try:
        with opener(path, "rt", encoding="utf-8-sig") as file:
            while line := file.readline(MAX_LINE_CHARACTERS):
                if len(line) == MAX_LINE_CHARACTERS:
                    raise UserError(f"{path} has a line of over {MAX_LINE_CHARACTERS:,} characters")
                yield line
    except UnicodeDecodeError:
        raise UserError(f"{path} is not UTF-8 text. Save it as UTF-8.") from None
    except (OSError, EOFError, zlib.error) as error:
        raise UserError(f"cannot read {path}: {getattr(error, 'strerror', None) or error}") from None


def read_jsonl(path: Path) -> Iterator[dict[str, Any]]:
    for number, line in enumerate(read_lines(path), 1):
        if line.isspace():
            continue
        try:
            row = orjson.loads(line)
        except orjson.JSONDecodeError as error:
            raise UserError(f"{path}, line {number}: not JSON ({error.msg})") from None
        if not isinstance(row, dict):
            raise UserError(f"{path}, line {number}: each line must hold one JSON object")
        yield row


def read_yaml(path: Path) -> Any:
    text = ""
    for line in read_lines(path):
        text += line
        if len(text) > MAX_YAML_BYTES:
            raise UserError(f"{path} is over the limit of 1 MiB for a YAML file")
    return parse_yaml(text, str(path))


def parse_yaml(text: str, where: str) -> Any:
    try:
        root = yaml.compose(text, Loader=yaml.SafeLoader)
        if root is None:
            return None
        _check_yaml(root, where)
        return yaml.SafeLoader("").construct_document(root)
    except RecursionError:
        raise UserError(f"{where} is nested over {MAX_YAML_DEPTH} deep") from None
    except (yaml.YAMLError, ValueError) as error:
        # The parser's own text quotes the line, which may hold a key.
        mark = getattr(error, "problem_mark", None)
        place = f"{where}, line {mark.line + 1}" if mark else where
        raise UserError(f"{place}: not valid YAML ({getattr(error, 'problem', error)})") from None


def _check_yaml(root: yaml.Node, where: str) -> None:
    """Refuse repeated keys, of which YAML would keep the last, and aliases that expand without bound."""
    waiting = [(root, 0)]
    for _ in range(MAX_YAML_VALUES):
        if not waiting:
            return
        node, depth = waiting.pop()
        if depth > MAX_YAML_DEPTH:
            raise RecursionError
        if isinstance(node, yaml.SequenceNode):
            waiting += [(value, depth + 1) for value in node.value]
        elif isinstance(node, yaml.MappingNode):
            seen = set()
            for key, value in node.value:
                if not isinstance(key, yaml.ScalarNode):
                    raise UserError(f"{where}, line {key.start_mark.line + 1}: a key must be plain text")
                if key.value in seen:
                    raise UserError(f"{where}, line {key.start_mark.line + 1}: '{key.value}' is given twice")
                seen.add(key.value)
                waiting.append((value, depth + 1))
    raise UserError(f"{where} expands to over {MAX_YAML_VALUES:,} values")


def write_atomically(path: Path, content: bytes) -> None:
    """Readers see the old file or the new one, whenever the process dies."""
    path.parent.mkdir(parents=True, exist_ok=True)
    draft = path.with_name(f".{path.name}.{os.getpid()}")
    with draft.open("wb") as file:
        file.write(content)
        file.flush()
        os.fsync(file.fileno())
    draft.replace(path)
