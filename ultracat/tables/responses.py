"""Reads response tables as people save them."""

import itertools
import math
import unicodedata
from array import array
from collections import Counter
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np

from ultracat.errors import UserError
from ultracat.irt.fitting import Responses
from ultracat.tables.margins import Row, is_summary, left_out, loosely
from ultracat.tables.rows import folded, read_rows, read_table

MAX_CELLS = 250_000_000
ITEMS_FILES = ("items.jsonl.gz", "items.jsonl")
_WORDS = {"true": 1.0, "false": 0.0, "yes": 1.0, "no": 0.0}
_MISSING = ("", "na", "n/a", "#n/a", "nan", "null", "none", "-")
_LOOK_AHEAD = 30
# This marks a cell of a long table that no row has filled yet. An empty score is NaN instead.
_UNSEEN = -1.0
# These are folded headings, in order of preference.
_TAKER_HEADINGS = ("model", "modelname", "modelid", "testtaker", "taker", "system", "respondent", "subjectid", "name")
_ITEM_HEADINGS = ("item", "itemid", "questionid", "docid", "taskid", "id", "question")
_SCORE_HEADINGS = ("score", "correct", "iscorrect", "acc", "accuracy", "exactmatch", "passed", "result", "response")
_REMARKS = ("note", "notes", "remark", "remarks", "comment", "comments", "rank", "index", "unnamed:0")

# The test takers, the ids of the items, and the scores with a row for each test taker.
_Table = tuple[list[str], list[str], Any]


def read_responses(path: Path) -> Responses:
    """Reads a wide table, with a column for each item, or a long one, with test taker, item and score."""
    rows = read_rows(path)
    _, header = next(rows, (0, []))
    while len(header) > 1 and not header[-1]:
        header.pop()
    if len(header) < 2:
        raise UserError(f"{path} holds no table: it needs a header, and a column for each item")
    headings = list(map(folded, header))
    long = _long_columns(path, header, headings)
    takers, ids, table = _read_long(path, header, long, rows) if long else _read_wide(path, header, headings, rows)
    if not takers:
        raise UserError(f"{path} has a header but no test takers")
    notes = item_notes(path)
    concepts = [_concepts(notes.get(item, {})) for item in ids]
    return Responses(takers, ids, table, concepts)


def item_notes(path: Path) -> dict[str, dict[str, Any]]:
    """Maps ids to the rows of the items file beside a table. Without such a file, the result is empty."""
    beside = next((file for name in ITEMS_FILES if (file := path.with_name(name)).is_file()), None)
    return {str(row["id"]): row for _, row in read_table(beside) if "id" in row} if beside else {}


class _ScoreParser(dict[str, float]):
    """Maps a cell to its score, and parses each distinct cell once. Any other cell raises a ValueError."""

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

    def is_text(self, cell: str) -> bool:
        """Whether the cell holds words, and not a score, a number out of range or a spreadsheet's error."""
        try:
            self[cell]
        except ValueError:
            return any(map(str.isalpha, cell)) and not cell.startswith("#")
        return False

    def parse(self, path: Path, line: int, cell: str, item: str) -> float:
        try:
            return self[cell]
        except ValueError:
            raise UserError(f"{path}, line {line}, item '{item}': '{cell[:40]}' is not a score from 0 to 1") from None

    def parse_row(self, path: Path, line: int, cells: list[str], items: list[str]) -> list[float]:
        try:
            return list(map(self.__getitem__, cells))
        except ValueError:
            # The slower way names the item.
            return [self.parse(path, line, cell, item) for cell, item in zip(cells, items, strict=True)]


def _find_heading(headings: list[str], names: tuple[str, ...]) -> int | None:
    return next((headings.index(name) for name in names if name in headings), None)


def _long_columns(path: Path, header: list[str], headings: list[str]) -> list[int] | None:
    """Returns the positions of the test taker, the item and the score, or None if the table is wide."""
    found = [_find_heading(headings, names) for names in (_TAKER_HEADINGS, _ITEM_HEADINGS, _SCORE_HEADINGS)]
    taker, item, _ = found
    if item is None:
        return None
    rest = [at for at in range(len(header)) if at not in found]
    # In a table of three columns, an unknown heading takes the role that is left.
    if None not in found or (len(header) == 3 and (item == 1 or len(rest) == 1)):
        return [rest.pop(0) if at is None else at for at in found]
    if headings[item] == "id":
        return None
    missing = "model" if taker is None else "score"
    raise UserError(
        f"{path} has the column '{header[item]}', but none called '{missing}'. A table needs the columns model, "
        "item and score, or a row for each test taker and a column for each item."
    )


def _wide_columns(
    path: Path, header: list[str], headings: list[str], sample: list[list[str]], scores: _ScoreParser
) -> tuple[int, list[int]]:
    """Returns the position of the test takers' names in a wide table, and the positions of the items."""
    word_columns = set()
    for at in range(len(header)):
        filled = (cells[at] for cells in sample if at < len(cells) and cells[at].strip().casefold() not in _MISSING)
        # A column of words needs at least two of them, because a single one may be a typing error.
        if all(map(scores.is_text, (next(filled, ""), next(filled, "")))) and all(map(scores.is_text, filled)):
            word_columns.add(at)
    names = _find_heading(headings, _TAKER_HEADINGS)
    if names is None:
        names = min(word_columns) if len(word_columns) == 1 and not header[0] else 0
    others = {
        at
        for at, heading in enumerate(header)
        if at != names
        and (at in word_columns or is_summary(heading) or headings[at] in _REMARKS or (at, heading) == (0, ""))
    }
    # If most columns hold words, they are unscored answers. They stay items, so that the first cell is refused.
    if 2 * len(word_columns - {names}) >= len(header):
        others -= word_columns
    if named := [repr(header[at][:40]) for at in sorted(others) if header[at]]:
        left_out(path, f"what is no item: the {'columns' if len(named) > 1 else 'column'} {', '.join(named)}")
    return names, [at for at in range(len(header)) if at != names and at not in others]


def _read_wide(path: Path, header: list[str], headings: list[str], rows: Iterator[Row]) -> _Table:
    scores = _ScoreParser()
    sample = list(itertools.islice(rows, _LOOK_AHEAD))
    names, item_columns = _wide_columns(path, header, headings, [cells for _, cells in sample], scores)
    ids = [header[at] for at in item_columns]
    if not ids:
        raise UserError(f"{path} has no column for an item")
    for item, count in Counter(ids).items():
        if not item:
            raise UserError(f"{path}: a column has no name")
        if count > 1:
            raise UserError(f"{path}: {count} columns are called '{item}'")
    takers, table = [], []
    for line, cells in itertools.chain(sample, rows):
        if len(cells) < len(header) or any(map(str.strip, cells[len(header) :])):
            raise UserError(f"{path}, line {line}: {len(cells)} cells, where the header has {len(header)}")
        if not (taker := cells[names].strip()):
            raise UserError(f"{path}, line {line}: the test taker has no name")
        if is_summary(taker):
            left_out(path, f"row {line}, {taker!r}, which is no test taker")
            continue
        takers.append(taker)
        table.append(np.array(scores.parse_row(path, line, list(map(cells.__getitem__, item_columns)), ids)))
        _check_size(path, len(takers) * len(ids))
    if len(takers) > 2 and set(takers) <= {"0", "1"}:
        raise UserError(f"{path}: the first column must name the test takers, but it holds scores")
    return takers, ids, np.array(table)


def _read_long(path: Path, header: list[str], columns: list[int], rows: Iterator[Row]) -> _Table:
    scores = _ScoreParser()
    takers: dict[str, int] = {}
    ids: dict[str, int] = {}
    spellings: dict[str, str] = {}
    found: list[array[float]] = []
    for line, cells in rows:
        if len(cells) <= max(columns) or any(map(str.strip, cells[len(header) :])):
            raise UserError(f"{path}, line {line}: {len(cells)} cells, where the header has {len(header)}")
        taker, item, score = (cells[at].strip() for at in columns)
        taker = unicodedata.normalize("NFC", taker)
        if taker not in takers or item not in ids:
            if is_summary(taker) or is_summary(item):
                left_out(path, f"the rows for {taker if is_summary(taker) else item!r}")
                continue
            if not (taker and item):
                raise UserError(f"{path}, line {line}: the {'item' if taker else 'test taker'} has no name")
            if (first := spellings.setdefault(loosely(taker), taker)) != taker:
                raise UserError(f"{path}, line {line}: '{taker}' is spelt '{first}' above. Spell each name one way.")
        row, column = takers.setdefault(taker, len(takers)), ids.setdefault(item, len(ids))
        _check_size(path, len(takers) * len(ids))
        if row == len(found):
            found.append(array("d"))
        if column >= len(taker_scores := found[row]):
            taker_scores.extend(array("d", [_UNSEEN]) * (len(ids) - len(taker_scores)))
        if taker_scores[column] != _UNSEEN:
            raise UserError(f"{path}, line {line}: a second score of '{taker}' on item '{item}'")
        taker_scores[column] = scores.parse(path, line, score, item)
    table = np.full((len(takers), len(ids)), np.nan)
    for row, taker_scores in enumerate(found):
        table[row, : len(taker_scores)] = taker_scores
    table[table == _UNSEEN] = np.nan
    return list(takers), list(ids), table


def _check_size(path: Path, cells: int) -> None:
    if cells > MAX_CELLS:
        raise UserError(f"{path} is over the limit of {MAX_CELLS:,} cells")


def _concepts(note: dict[str, Any]) -> tuple[str, ...]:
    given = note.get("concepts") or note.get("subject") or ()
    return tuple(map(str, given)) if isinstance(given, list | tuple) else (str(given),)
