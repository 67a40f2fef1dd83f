"""Consoles and tables on which text from users, datasets and models stays text."""

import re
from collections.abc import Iterable, Sequence

from rich import box
from rich.console import Console
from rich.table import Table

_CONTROL = re.compile(r"[\x00-\x08\x0b-\x1f\x7f-\x9f]")


def console(stderr: bool = False) -> Console:
    made = Console(stderr=stderr, markup=False, highlight=False, emoji=False)
    if not made.is_terminal:
        # A file has no width, and a wrapped cell is hard to search for.
        made.width = 240
    return made


def printable(text: object) -> str:
    return _CONTROL.sub("?", str(text))


def say(text: str, style: str | None = None) -> None:
    """A message on stderr, unwrapped, so that a command in it can be copied."""
    console(stderr=True).print(printable(text), style=style, soft_wrap=True)


def print_table(headings: Sequence[str], rows: Iterable[Sequence[object]], text_columns: int) -> None:
    """The columns after `text_columns` hold numbers. Those are never cut short, however narrow the terminal."""
    table = Table(box=box.SIMPLE_HEAD, pad_edge=False, show_edge=False, collapse_padding=True)
    for number, heading in enumerate(headings):
        if number < text_columns:
            table.add_column(heading, overflow="fold")
        else:
            table.add_column(heading, justify="right", no_wrap=True)
    for row in rows:
        table.add_row(*map(printable, row))
    out = console()
    if text_columns < len(headings):
        out.width = max(out.width, out.measure(table, options=out.options.update_width(1000)).maximum)
    out.print(table)


def percent(share: float | None, digits: int = 2) -> str:
    return "-" if share is None else f"{100 * share:.{digits}f}"
