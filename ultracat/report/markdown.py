"""The scores and their differences as Markdown, for a pull request."""

import re
from collections.abc import Iterable, Sequence

from ultracat.analysis.contrasts import Pair
from ultracat.analysis.overview import MEANING, overview
from ultracat.analysis.runs import StoredRun
from ultracat.report.leaderboards import comparison_of, leaderboards_of, verdict_of

_HEADINGS = ["Benchmark", "A", "B", "Verdict", "B less A", "95% interval", "p"]


def markdown_of(runs: Sequence[StoredRun], title: str | None, notes: Iterable[str] = ()) -> str:
    leaderboards = leaderboards_of(runs)
    columns = {board.title: {one.name: one.result for one in board.entries} for board in leaderboards}
    headings, rows = overview([run.name for run in runs], columns)
    scores = _table(list(map(_literal, headings)), [[_literal(model), *cells] for model, *cells in rows], 1)
    blocks = [f"## {_literal(title or 'Evaluation report')}", scores, MEANING]
    comparison = comparison_of(runs, leaderboards)
    if comparison.pairs:
        blocks += ["### Differences", _table(_HEADINGS, map(_row, comparison.pairs), 4), comparison.meaning()]
    apart = [note for board in leaderboards for note in board.notes]
    if listed := [f"- {_literal(note)}" for note in (*notes, *apart, *comparison.notes)]:
        blocks += ["### Notes", "\n".join(listed)]
    return "\n\n".join(blocks) + "\n"


def _row(pair: Pair) -> list[str]:
    return [*map(_literal, (pair.benchmark, pair.a, pair.b)), verdict_of(pair), *pair.shown()]


def _table(headings: list[str], rows: Iterable[list[str]], text_columns: int) -> str:
    rule = ["-" if number < text_columns else "-:" for number in range(len(headings))]
    escaped = ([cell.replace("|", r"\|") for cell in row] for row in (headings, rule, *rows))
    return "\n".join(f"| {' | '.join(row)} |" for row in escaped)


def _literal(text: str) -> str:
    """Puts all but plain words in a code span. Backslashes would not keep GitHub from linking @names and #numbers."""
    text = " ".join("".join(one if one.isprintable() else " " for one in text).split())
    if re.fullmatch(r"[A-Za-z\d ]*", text):
        return text
    if "`" not in text:
        return f"`{text}`"
    fence = "`" + max(re.findall("`+", text), key=len)
    return f"{fence} {text} {fence}"
