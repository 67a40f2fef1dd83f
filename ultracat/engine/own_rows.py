"""The rows of a user's file of questions in one form, checked, with each key tied to its options."""

import re
from collections import Counter
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

from ultracat.data.items import LETTERS
from ultracat.engine.own_cells import (
    KEY_READINGS,
    Option,
    as_keyed_in,
    flagged,
    is_flagged,
    listed,
    options_of,
    positions,
    text_of,
)
from ultracat.errors import UserError
from ultracat.store.sheets import folded, read_table

_TEXTS = ("question", "id", "context", "subject", "problem", "solution")
_WORKED = re.compile(r"(.*)\n#### *(\S[^\n]*)", re.DOTALL)
# A leading zero marks a code.
NUMBER = re.compile(
    r"-?[$€£]?(?:(?:[1-9]\d{0,2}(?:,\d{3})+|[1-9]\d*|0)(?:\.\d+)?|\.\d+)(?:[eE][-+]?\d\d?)?%?", re.ASCII
)
_SHEET_ERROR = re.compile(r"#(?:DIV/0!|NAME\?|NULL!|NUM!|REF!|VALUE!|SPILL!|CALC!|N/A)")


def read_questions(path: Path, columns: Mapping[str, Any], reading: str | None = None) -> Iterator[dict[str, Any]]:
    """Each has a text for every role, and `answers`, or `choices` and `correct`. `columns` are by role.

    Without a `reading`, a key of multiple choice is a letter or an option's text, whichever fits its row.
    """
    ids: dict[str, int] = {}
    for number, row in read_table(path):
        try:
            question: dict[str, Any] = {role: text_of(row.get(columns.get(role, ""))) for role in _TEXTS}
            if not question["question"] and not question["context"]:
                raise ValueError("its question is empty")
            if "id" in columns and not question["id"]:
                raise ValueError("its id is empty. To number the rows instead, give --set id=")
            if "id" in columns and (first := ids.setdefault(question["id"], number)) != number:
                raise ValueError(f"row {first} has the id '{question['id']}' too. To number the rows, give --set id=")
            if "choices" in columns:
                options = _options(row, columns)
                question["choices"] = [option.text for option in options]
                question["correct"] = _correct(row, columns["answer"], options, reading)
            else:
                question |= _answers(row, columns["answer"], reading)
        except ValueError as error:
            raise UserError(f"{path}, row {number}: {error}") from None
        yield question | {"row": number}


def reading_of_keys(path: Path, columns: Mapping[str, Any]) -> str | None:
    """The one way to read every key of multiple choice. None where letters and texts are mixed."""
    column = columns["answer"]
    fits, misses, clashes = Counter[str](), dict[str, int](), dict[tuple[str, str], str]()
    for number, row in read_table(path):
        try:
            options, keys = _options(row, columns), _keys(row, column)
        except ValueError as error:
            raise UserError(f"{path}, row {number}: {error}") from None
        named = {reading: _named(keys, options, reading) for reading in KEY_READINGS}
        for reading, found in named.items():
            fits[reading] += bool(found)
            if not found:
                misses.setdefault(reading, number)
                continue
            for other in (other for other in named if named[other] and not set(found) & set(named[other])):
                clashes.setdefault((reading, other), f"row {number}: the key '{keys[0]}'")
    whole = [reading for reading in KEY_READINGS if reading not in misses]
    for (one, other), where in clashes.items():
        if one in whole and other in whole:
            raise UserError(
                f"{path}, {where} could be {KEY_READINGS[one]} or {KEY_READINGS[other]}, and no row settles it. "
                f"Choose with --set 'answer={column}:{one}' or --set 'answer={column}:{other}'."
            )
    # Where none fits all rows, the nearest one finds the row that is at fault.
    nearest = max(KEY_READINGS, key=fits.__getitem__)
    return nearest if whole or nearest.startswith("from") else None


def _options(row: Mapping[str, Any], columns: Mapping[str, Any]) -> list[Option]:
    options = options_of(row, columns["choices"])
    if not 2 <= len(options) <= len(LETTERS):
        raise ValueError(f"a question needs 2 to 26 options, and it has {len(options)}")
    for letter, option in zip(LETTERS, options, strict=False):
        if not option.text:
            raise ValueError(f"its option {letter} is empty")
    return options


def _keys(row: Mapping[str, Any], column: str) -> list[str]:
    cell = row.get(column)
    # SQuAD's form.
    cell = cell.get("text", cell) if isinstance(cell, dict) else cell
    members = cell if isinstance(cell, list) else [cell]
    if any(isinstance(member, dict | list) for member in members):
        raise ValueError("its answer must be a text, or a list of accepted texts")
    keys = [key for key in map(text_of, members) if key]
    if not keys:
        raise ValueError("its answer is empty")
    return keys


def _named(keys: list[str], options: list[Option], reading: str) -> list[int]:
    found = [positions(key, options, reading) for key in keys]
    return sorted({at for some in found for at in some}) if all(found) else []


def _correct(row: Mapping[str, Any], column: str, options: list[Option], reading: str | None) -> list[int]:
    if is_flagged(column):
        if not (right := flagged(row.get(column))):
            raise ValueError("none of its options is marked as right")
        return right
    keys = _keys(row, column)
    found = [named for one in ([reading] if reading else ["letter", "text"]) if (named := _named(keys, options, one))]
    if not found:
        wanted = KEY_READINGS[reading] if reading else "an option's letter or text"
        raise ValueError(f"its key '{', '.join(keys)[:60]}' is not {wanted}; it has {len(options)} options")
    if not set(found[0]) & set(found[-1]):
        raise ValueError(f"its key '{keys[0]}' is one option's letter and another's text. Write all keys alike.")
    return found[-1]


def _answers(row: Mapping[str, Any], column: str, reading: str | None) -> dict[str, Any]:
    keys, cell = _keys(row, column), row.get(column)
    if _SHEET_ERROR.fullmatch(keys[0]) and reading != "text":
        raise ValueError(
            f"its answer is the spreadsheet error {keys[0]}. To ask for that: --set 'answer={column}:text'"
        )
    if isinstance(cell, str) and reading != "text" and (members := listed(cell)):
        if reading == "list" or folded(column).endswith(("answers", "targets")):
            return {"answers": members}
        if re.match(r"""\s*\[\s*['"]""", cell):
            raise ValueError(
                f"{cell[:60]} could be the answer, or a list of accepted ones. "
                f"Choose with --set 'answer={column}:text' or --set 'answer={column}:list'."
            )
    if reading != "text" and len(keys) == 1 and (worked := _WORKED.fullmatch(keys[0])):
        return {"answers": [worked[2]], "solution": worked[1].strip()}
    return {"answers": list(dict.fromkeys(form for key in keys for form in _spellings(key)))}


def _spellings(key: str) -> list[str]:
    """A right reply need not copy the key's typography, and it loses its full stop before it is compared."""
    plain = as_keyed_in(key)
    forms = [plain] if NUMBER.fullmatch(plain) else [key, plain]
    return forms + [form[:-1] for form in forms if re.search(r"[^.][.。]\Z", form)]
