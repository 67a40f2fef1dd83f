"""Reads response tables as people save them."""

import math
from collections import Counter
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np

from ultracat.errors import UserError
from ultracat.irt.fitting import Responses
from ultracat.store.files import read_jsonl
from ultracat.store.grids import Row
from ultracat.store.sheets import folded, read_rows

MAX_CELLS = 250_000_000
ITEMS_FILES = ("items.jsonl.gz", "items.jsonl")
_WORDS = {"true": 1.0, "false": 0.0, "yes": 1.0, "no": 0.0}
_MISSING = ("", "na", "n/a", "#n/a", "nan", "null", "none", "-")
_ITEM_HEADINGS = ("item", "id", "itemid", "question", "questionid", "docid")


def read_responses(path: Path) -> Responses:
    """Wide, with a column for each item, or long, with the columns test taker, item and score."""
    rows = read_rows(path)
    _, header = next(rows, (0, []))
    while len(header) > 1 and not header[-1]:
        header.pop()
    if len(header) < 2:
        raise UserError(f"{path} holds no table: it needs a header, and a column for each item")
    scores = _Scores()
    long = len(header) == 3 and folded(header[1]) in _ITEM_HEADINGS
    takers, ids, table = _long(path, rows, scores) if long else _wide(path, header, rows, scores)
    if not takers:
        raise UserError(f"{path} has a header but no test takers")
    notes = item_notes(path)
    concepts = [_concepts(notes.get(item, {})) for item in ids]
    return Responses(takers, ids, table, concepts)


def item_notes(path: Path) -> dict[str, dict[str, Any]]:
    """By id, the rows of the file that describes a table's items, if one lies beside it."""
    beside = next((file for name in ITEMS_FILES if (file := path.with_name(name)).is_file()), None)
    return {str(row["id"]): row for row in read_jsonl(beside) if "id" in row} if beside else {}


class _Scores(dict[str, float]):
    """Parses each distinct cell once."""

    def __missing__(self, cell: str) -> float:
        text = cell.strip().casefold()
        if text in _MISSING:
            score = math.nan
        else:
            number = _WORDS.get(text, text.removesuffix("%").replace(",", "."))
            score = float(number) / (100 if text.endswith("%") else 1)
            if not 0 <= score <= 1:
                raise ValueError
        if len(self) < 100_000:
            self[cell] = score
        return score

    def parse(self, path: Path, line: int, cells: list[str], columns: list[str]) -> list[float]:
        try:
            return list(map(self.__getitem__, cells))
        except ValueError:
            if len(cells) > 1:
                for cell, column in zip(cells, columns, strict=True):
                    self.parse(path, line, [cell], [column])
            raise UserError(
                f"{path}, line {line}, item '{columns[0]}': '{cells[0][:40]}' is not a score from 0 to 1"
            ) from None


def _wide(path: Path, header: list[str], rows: Iterator[Row], scores: _Scores) -> tuple[list[str], list[str], Any]:
    # The names may stand in any column that says so, and otherwise stand first.
    names = next((at for at, heading in enumerate(header) if heading.casefold() == "model"), 0)
    ids = header[:names] + header[names + 1 :]
    for item, count in Counter(ids).items():
        if not item or count > 1:
            raise UserError(f"{path}: " + (f"{count} columns are called '{item}'" if item else "a column has no name"))
    takers, table = [], []
    for line, cells in rows:
        if len(cells) < len(header) or any(map(str.strip, cells[len(header) :])):
            raise UserError(f"{path}, line {line}: {len(cells)} cells, where the header has {len(header)}")
        takers.append(cells.pop(names).strip())
        if not takers[-1]:
            raise UserError(f"{path}, line {line}: the test taker has no name")
        table.append(np.array(scores.parse(path, line, cells[: len(ids)], ids)))
        _check_size(path, len(takers) * len(ids))
    if len(takers) > 2 and set(takers) <= {"0", "1"}:
        raise UserError(f"{path}: the first column must name the test takers, but it holds scores")
    return takers, ids, np.array(table)


def _long(path: Path, rows: Iterator[Row], scores: _Scores) -> tuple[list[str], list[str], Any]:
    takers: dict[str, int] = {}
    ids: dict[str, int] = {}
    found: dict[tuple[int, int], float] = {}
    for line, cells in rows:
        if len(cells) < 3:
            raise UserError(f"{path}, line {line}: {len(cells)} cells, where the header has 3")
        taker, item = cells[0].strip(), cells[1].strip()
        place = takers.setdefault(taker, len(takers)), ids.setdefault(item, len(ids))
        if place in found:
            raise UserError(f"{path}, line {line}: a second score of '{taker}' on item '{item}'")
        found[place] = scores.parse(path, line, cells[2:3], [item])[0]
        _check_size(path, len(takers) * len(ids))
    table = np.full((len(takers), len(ids)), np.nan)
    if found:
        table[tuple(np.array(list(found)).T)] = list(found.values())
    return list(takers), list(ids), table


def _check_size(path: Path, cells: int) -> None:
    if cells > MAX_CELLS:
        raise UserError(f"{path} is over the limit of {MAX_CELLS:,} cells")


def _concepts(note: dict[str, Any]) -> tuple[str, ...]:
    given = note.get("concepts") or note.get("subject") or ()
    return tuple(map(str, given)) if isinstance(given, list | tuple) else (str(given),)
