"""The one reader for tables as people save them, and a writer of tables that are safe to open."""

import csv
import functools
import io
import itertools
import json
import math
import re
from collections import Counter
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any

from ultracat.errors import UserError
from ultracat.store.files import read_lines, write_atomically
from ultracat.store.grids import delimited_rows, workbook_rows
from ultracat.store.margins import Row

MAX_JSON_CHARACTERS = 2**28
_DELIMITED = (".csv", ".tsv")
_JSON = (".json", ".jsonl", ".ndjson")
_WORKBOOKS = (".xlsx", ".xlsm")
_OTHER_WORKBOOKS = (".xls", ".xlsb", ".ods", ".numbers")
# Apostrophes count in, so that escaping can be undone. A plain negative number is no formula.
_FORMULA = re.compile(r"'*+(?!-\d+(?:\.\d+)?\Z)(?:[\t\r\n]|\s*+[-=+@＝＋－＠])")

Record = tuple[int, dict[str, Any]]


def is_table(name: str) -> bool:
    """Whether a file's name marks it as a table."""
    return _suffix(Path(name)) in (*_DELIMITED, *_JSON, *_WORKBOOKS, *_OTHER_WORKBOOKS, ".parquet")


def has_header(path: Path) -> bool:
    """Whether every row has the same columns, which in JSON they need not."""
    return _suffix(path) in (*_DELIMITED, *_WORKBOOKS, ".parquet")


def read_table(path: Path) -> Iterator[Record]:
    """Each row's number as a spreadsheet or an editor shows it, and its cells by heading.

    Cells of delimited files and workbooks are texts, empty where nothing is typed. JSON and Parquet keep their
    types, but a JSON number that would not print as typed, such as 1.10, is a text.
    """
    suffix = _suffix(path)
    if suffix == ".parquet":
        return _parquet(path)
    if suffix in (*_DELIMITED, *_WORKBOOKS, *_OTHER_WORKBOOKS):
        return _by_heading(path, read_rows(path))
    start, lines = _peeked(read_lines(path))
    if suffix in _JSON or start.lstrip().startswith(("{", "[")):
        return _json(path, start, lines)
    return _by_heading(path, delimited_rows(path, lines))


def read_rows(path: Path) -> Iterator[Row]:
    """The header and then the rows, as lists of texts, which is faster for wide tables."""
    suffix = _suffix(path)
    if suffix in _OTHER_WORKBOOKS:
        raise UserError(f"{path}: {suffix} files are not read. Save it as .xlsx or CSV.")
    if suffix in _WORKBOOKS:
        return workbook_rows(path)
    if suffix in (*_JSON, ".parquet"):
        return _as_grid(path)
    return delimited_rows(path, read_lines(path))


def find_column(headings: Iterable[str], usual_names: Iterable[str]) -> str | None:
    """The heading that is one of the names, whatever its case, spaces and underscores. Several are refused."""
    names = set(map(folded, usual_names))
    found = [heading for heading in headings if folded(heading) in names]
    if len(found) > 1:
        raise UserError(f"the columns '{found[0]}' and '{found[1]}' could mean the same. Rename one.")
    return found[0] if found else None


@functools.lru_cache(maxsize=1024)
def folded(heading: str) -> str:
    return re.sub(r"[\s_-]", "", heading).casefold()


def cell_text(cell: Any) -> str:
    """A cell of any format as it would stand in a CSV file."""
    if type(cell) is str:
        return cell
    if isinstance(cell, list | dict):
        return json.dumps(cell, ensure_ascii=False, default=str)
    return "" if cell is None else str(cell)


def write_csv(path: Path, headings: Iterable[str], rows: Iterable[Iterable[Any]]) -> None:
    """A cell that a spreadsheet would run as a formula gets an apostrophe in front, which `unescaped` removes."""
    text = io.StringIO()
    # Quoted, so that a spreadsheet that splits at semicolons cannot start a cell in the middle of a text.
    writer = csv.writer(text, quoting=csv.QUOTE_ALL)
    for row in itertools.chain([headings], rows):
        writer.writerow(f"'{cell}" if _FORMULA.match(cell) else cell for cell in map(cell_text, row))
    # Excel needs the byte-order mark to take the file for UTF-8.
    write_atomically(path, text.getvalue().encode("utf-8-sig"))


def unescaped(cell: str) -> str:
    return cell[1:] if cell.startswith("'") and _FORMULA.match(cell) else cell


def _suffix(path: Path) -> str:
    return Path(path.name.lower().removesuffix(".gz")).suffix


def _peeked(lines: Iterator[str]) -> tuple[str, Iterator[str]]:
    """The first line that is not blank, and all of the lines."""
    ahead, lines = itertools.tee(lines)
    return next((line for line in ahead if not line.isspace()), ""), lines


def _by_heading(path: Path, rows: Iterator[Row]) -> Iterator[Record]:
    """Columns without a heading are left out."""
    _, header = next(rows, (0, []))
    for heading, count in Counter(filter(None, header)).items():
        if count > 1:
            raise UserError(f"{path}: {count} columns are called '{heading}'")
    named = [(at, heading) for at, heading in enumerate(header) if heading]
    for number, cells in rows:
        spills = len(cells) > len(header) and any(map(str.strip, cells[named[-1][0] + 1 :]))
        if spills or len(cells) == 1 < len(named):
            raise UserError(
                f"{path}, row {number}: {len(cells)} cell{'s' * spills}, where the header has {len(header)}. "
                "A cell that holds the separator or a line break must be in quotes."
            )
        yield number, {heading: cells[at] if at < len(cells) else "" for at, heading in named}


def _as_grid(path: Path) -> Iterator[Row]:
    header = list({heading: None for _, row in read_table(path) for heading in row})
    if header:
        yield 0, header
        yield from ((number, [cell_text(row.get(heading)) for heading in header]) for number, row in read_table(path))


def _json(path: Path, start: str, lines: Iterator[str]) -> Iterator[Record]:
    """Names are no guide: tools write JSON Lines to .json files, and people save lists as .jsonl."""
    start = start.strip()
    if start.startswith("{") and (start.endswith("}") or (_suffix(path) != ".json" and start != "{")):
        rows: Iterator[tuple[int, Any]] = (
            (number, _parsed(path, line.rstrip(), number)) for number, line in enumerate(lines, 1) if not line.isspace()
        )
        first = list(itertools.islice(rows, 2))
        if len(first) == 1 and _suffix(path) == ".json":
            rows = enumerate(_listed(path, first[0][1]), 1)
        else:
            rows = itertools.chain(first, rows)
    elif start:
        text = io.StringIO()
        for line in lines:
            text.write(line)
            if text.tell() > MAX_JSON_CHARACTERS:
                raise UserError(f"{path} is over the limit of {MAX_JSON_CHARACTERS:,} characters. Use JSON Lines.")
        rows = enumerate(_listed(path, _parsed(path, text.getvalue(), 1)), 1)
    else:
        return
    for number, row in rows:
        if not isinstance(row, dict):
            raise UserError(f"{path}, row {number}: each row must be a JSON object")
        yield number, row


def _listed(path: Path, document: Any) -> list[Any]:
    if not isinstance(document, dict):
        return document if isinstance(document, list) else [document]
    lists = [name for name, rows in document.items() if isinstance(rows, list) and rows and isinstance(rows[0], dict)]
    if len(lists) > 1:
        raise UserError(f"{path} holds several lists of rows: {', '.join(lists)}. Keep one.")
    if not lists and document and all(isinstance(value, list | dict) for value in document.values()):
        raise UserError(f"{path} must hold a list with an object for each row. In pandas, that is orient='records'.")
    rows: list[Any] = document[lists[0]] if lists else [document]
    return rows


def _as_typed(number: str) -> float | str:
    return value if repr(value := float(number)) == number else number


_DECODER = json.JSONDecoder(parse_float=_as_typed, parse_constant=lambda name: None if name == "NaN" else name)
_SURROGATE = re.compile(r"\\u[dD][89a-fA-F]")


def _parsed(path: Path, text: str, line: int) -> Any:
    try:
        value = _DECODER.decode(text)
        if _SURROGATE.search(text):
            # Half of a surrogate pair cannot be stored or sent.
            json.dumps(value, ensure_ascii=False).encode()
    except json.JSONDecodeError as error:
        raise UserError(f"{path}, line {line + error.lineno - 1}: not JSON ({error.msg})") from None
    except (ValueError, RecursionError) as error:
        raise UserError(f"{path}, line {line}: not JSON ({getattr(error, 'reason', error)})") from None
    return value


def _parquet(path: Path) -> Iterator[Record]:
    import pyarrow
    import pyarrow.parquet

    try:
        with path.open("rb") as file:
            batches = pyarrow.parquet.ParquetFile(file).iter_batches(batch_size=256)
            for number, row in enumerate((row for batch in batches for row in batch.to_pylist()), 1):
                yield number, {name: None if _is_nan(cell) else cell for name, cell in row.items()}
    except (OSError, ValueError, pyarrow.ArrowException) as error:
        raise UserError(f"cannot read {path} as Parquet: {getattr(error, 'strerror', None) or error}") from None


def _is_nan(cell: Any) -> bool:
    return isinstance(cell, float) and math.isnan(cell)
