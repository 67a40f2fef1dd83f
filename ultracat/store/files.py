"""Reading and writing files, with errors that name the file and the line."""

import gzip
import io
import os
import re
import zlib
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import orjson
import platformdirs
import yaml

from ultracat.errors import UserError
from ultracat.store.packing import check_gzip

MAX_TYPED_CHARACTERS = 2**20
MAX_YAML_VALUES = 100_000
MAX_YAML_DEPTH = 32
MAX_LINE_CHARACTERS = 2**26
MAX_BLANK_LINES = 1_100_000
MAX_JSON_CONTAINERS = 3_000_000
MAX_JSON_VALUES = 12_000_000
# Settings whose value is a text, even where it looks like a number or a truth value.
TEXT_SETTINGS = frozenset(
    {"name", "path", "config", "revision", "split", "shot_split", "out", "bank", "exclude", "protocol", "stop"}
    | {"id", "text", "question", "answer", "choices", "context", "subject", "subjects", "problem", "solution"}
    | {"description", "licence", "citation", "category", "caveat", "base", "version", "api_version", "labels"}
    | {"input", "image"}
)
_TEXT_TAG = "tag:yaml.org,2002:str"
# YAML would make 7 of 007, 90 of 1:30, and a date of 2024-01-02.
_CODE = re.compile(r"0\d+|\d+(?::\d\d)+|\d{4}-\d\d?-\d\d?.*")
# These print as they were typed.
_PLAIN_NUMBER = re.compile(r"-?(?:0|[1-9]\d*)|-?(?:0|[1-9]\d{0,7})\.(?:0|(?!0000)\d{0,6}[1-9])")


def cache_folder() -> Path:
    return Path(os.environ.get("ULTRACAT_CACHE") or platformdirs.user_cache_dir("ultracat"))


def read_lines(path: Path) -> Iterator[str]:
    """The lines of a UTF-8 file, gzipped if its name says so."""
    opener: Any = gzip.open if path.suffix.lower() == ".gz" else open
    blanks = 0
    try:
        if opener is gzip.open:
            check_gzip(path)
        with opener(path, "rt", encoding="utf-8-sig") as file:
            while line := file.readline(MAX_LINE_CHARACTERS):
                if len(line) == MAX_LINE_CHARACTERS:
                    raise UserError(f"{path} has a line of over {MAX_LINE_CHARACTERS:,} characters")
                if (blanks := blanks + 1 if line.isspace() else 0) > MAX_BLANK_LINES:
                    raise UserError(f"{path} has over the limit of {MAX_BLANK_LINES:,} blank lines on end")
                yield line
    except UnicodeDecodeError:
        raise UserError(f"{path} is not UTF-8 text. Save it as UTF-8.") from None
    except (OSError, EOFError, zlib.error) as error:
        raise UserError(f"cannot read {path}: {getattr(error, 'strerror', None) or error}") from None


def check_json_size(text: str, path: Path, line: int) -> None:
    """Two characters can make a list of 56 bytes. Marks inside strings count too, which keeps this quick."""
    if len(text) > MAX_JSON_CONTAINERS and (
        text.count("[") + text.count("{") > MAX_JSON_CONTAINERS or text.count(",") > MAX_JSON_VALUES
    ):
        raise UserError(
            f"{path}, line {line}: over the limit of {MAX_JSON_CONTAINERS:,} lists and objects, or "
            f"{MAX_JSON_VALUES:,} values, in one piece of JSON. Put each row on a line of its own."
        )


def read_jsonl(path: Path) -> Iterator[dict[str, Any]]:
    for number, line in enumerate(read_lines(path), 1):
        if line.isspace():
            continue
        check_json_size(line, path, number)
        try:
            row = orjson.loads(line)
        except orjson.JSONDecodeError as error:
            raise UserError(f"{path}, line {number}: not JSON ({error.msg})") from None
        if not isinstance(row, dict):
            raise UserError(f"{path}, line {number}: each line must hold one JSON object")
        yield row


def read_small_text(path: Path, kind: str) -> str:
    """A file that a person wrote. `kind` names it in the refusal."""
    text = io.StringIO()
    for line in read_lines(path):
        text.write(line)
        if text.tell() > MAX_TYPED_CHARACTERS:
            raise UserError(f"{path} is over the limit of 1 MiB for {kind}")
    return text.getvalue()


def read_yaml(path: Path) -> Any:
    return parse_yaml(read_small_text(path, "a YAML file"), str(path))


class _CountingLoader(yaml.SafeLoader):
    """Stops at the limit, as parsing a megabyte of small values takes many seconds."""

    values = 0

    def compose_node(self, parent: Any, index: Any) -> Any:
        self.values += 1
        if self.values > MAX_YAML_VALUES:
            raise OverflowError
        return super().compose_node(parent, index)


def parse_yaml(text: str, where: str) -> Any:
    try:
        root = yaml.compose(text, Loader=_CountingLoader)
        if root is None:
            return None
        _check_yaml(root, where)
        return yaml.SafeLoader("").construct_document(root)
    except RecursionError:
        raise UserError(f"{where} is nested over {MAX_YAML_DEPTH} deep") from None
    except OverflowError:
        raise UserError(f"{where} expands to over {MAX_YAML_VALUES:,} values or 16 MiB") from None
    except (LookupError, AttributeError):
        raise UserError(f"{where}: not valid YAML (a value does not fit its !!tag)") from None
    except (yaml.YAMLError, ValueError) as error:
        # The parser's own text quotes the line, which may hold a key.
        mark = getattr(error, "problem_mark", None)
        place = f"{where}, line {mark.line + 1}" if mark else where
        line = "".join(text.splitlines()[max(mark.line - 1, 0) : mark.line + 1]) if mark else ""
        stray = "a tab" if "\t" in line else "a no-break space" if "\u00a0" in line else ""
        hint = f". There is {stray} on it or just above: type spaces instead." if stray else ""
        raise UserError(f"{place}: not valid YAML ({getattr(error, 'problem', error)}){hint}") from None


def _check_yaml(root: yaml.Node, where: str) -> None:
    """Refuse repeated keys, of which YAML would keep the last, and aliases that expand without bound.

    On the way, mark what is meant as text.
    """
    waiting, characters = [(root, 0)], 0
    for _ in range(MAX_YAML_VALUES):
        if not waiting:
            return
        node, depth = waiting.pop()
        if depth > MAX_YAML_DEPTH:
            raise RecursionError
        if isinstance(node, yaml.ScalarNode):
            if (characters := characters + len(node.value)) > 16 * MAX_TYPED_CHARACTERS:
                break
        elif isinstance(node, yaml.SequenceNode):
            waiting += [(value, depth + 1) for value in node.value]
            for value in node.value:
                _keep_as_typed(value, _is_word_or_figure(value))
        elif isinstance(node, yaml.MappingNode):
            seen = set()
            for key, value in node.value:
                if not isinstance(key, yaml.ScalarNode):
                    raise UserError(f"{where}, line {key.start_mark.line + 1}: a key must be plain text")
                if key.value in seen:
                    raise UserError(f"{where}, line {key.start_mark.line + 1}: '{key.value}' is given twice")
                seen.add(key.value)
                _keep_as_typed(key, _is_word_or_figure(key))
                is_text = key.value.rpartition(".")[2].lower() in TEXT_SETTINGS
                for one in value.value if isinstance(value, yaml.SequenceNode) else [value]:
                    _keep_as_typed(one, is_text)
                characters += len(key.value)
                waiting.append((value, depth + 1))
    raise OverflowError


def _is_word_or_figure(node: yaml.Node) -> bool:
    """As a key or in a list, `no` and 1.10 are names."""
    return isinstance(node, yaml.ScalarNode) and node.value.lower() not in ("true", "false")


def _keep_as_typed(node: yaml.Node, is_text: bool) -> None:
    if not (isinstance(node, yaml.ScalarNode) and node.tag.endswith((":int", ":float", ":bool", ":timestamp"))):
        return
    if _CODE.fullmatch(node.value) or (is_text and not _PLAIN_NUMBER.fullmatch(node.value)):
        node.tag = _TEXT_TAG


def write_atomically(path: Path, content: bytes) -> None:
    """Readers see the old file or the new one, whenever the process dies."""
    path.parent.mkdir(parents=True, exist_ok=True)
    draft = path.with_name(f".{path.name}.{os.getpid()}")
    try:
        with draft.open("wb") as file:
            file.write(content)
            file.flush()
            os.fsync(file.fileno())
        draft.replace(path)
    except OSError as error:
        draft.unlink(missing_ok=True)
        raise OSError(error.errno, error.strerror, str(path)) from None
