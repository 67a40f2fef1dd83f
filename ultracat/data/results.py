"""Answers, grades and results."""

import html
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from typing import Any

from ultracat.data.parts import ToolCall
from ultracat.data.requests import Message


@dataclass(frozen=True, slots=True)
class Answer:
    """A reply after postprocessing. `text` is None where no answer could be read, and "" if there are only calls."""

    text: str | None = None
    logprobs: tuple[float, ...] = ()
    options: tuple[str, ...] = ()
    truncated: bool = False
    greedy: tuple[bool, ...] = ()
    # The messages between the question and this reply.
    turns: tuple[Message, ...] = ()
    # The whole reply, after only the model's postprocessors. It is None where the reply is empty or unfinished.
    reply: str | None = field(default=None, compare=False)
    # The calls that the reply made.
    tool_calls: tuple[ToolCall, ...] = ()
    # Where there are calls or an episode's outcome: the reply together with those, as judges and people read it.
    with_actions: str | None = field(default=None, compare=False)


@dataclass(frozen=True, slots=True)
class Grade:
    """A score, and a note that explains it. The note is stored with the item, and may be any JSON value.

    If the note is a mapping, the result's details give the rate of each of its true-or-false entries.
    """

    score: float
    note: Any = None


@dataclass(frozen=True, slots=True)
class Estimate:
    """A score on the whole benchmark, with its 95% interval."""

    score: float
    low: float
    high: float

    @property
    def half_width(self) -> float:
        return (self.high - self.low) / 2


@dataclass(frozen=True, slots=True)
class Result:
    """One metric on one benchmark.

    `low` and `high` bound the model's expected score on the whole benchmark. They meet only in a full run whose
    replies are not sampled. `stderr` is the benchmark's own noise as a finite sample of questions.
    """

    benchmark: str
    protocol: str
    metric: str
    score: float | None
    low: float
    high: float
    stderr: float | None
    items: int
    total: int
    errors: int
    unparsed: int
    truncated: int
    shortened: int
    average: str
    selector: str
    partial: bool
    complete: bool
    prompt_tokens: int
    completion_tokens: int
    # False for a metric that is no share, such as perplexity.
    percent: bool = True
    details: dict[str, Any] = field(default_factory=dict)
    # For sampled replies, "avg@8" if an item's score is the mean of 8, and "n=8" if the metric combines them otherwise.
    sampling: str = ""
    # The standard error due to sampled replies. Both the interval and `stderr` include it.
    luck: float = 0.0
    # The samples of all items together. `unparsed` and `truncated` count the items that have any such sample.
    samples: int = 0
    unparsed_samples: int = 0
    truncated_samples: int = 0
    # The prompt tokens that a server read from its cache and wrote to it, and the completion tokens of reasoning.
    cached_tokens: int = 0
    cache_write_tokens: int = 0
    reasoning_tokens: int = 0
    # True where a metric that is no share is known to be better when lower.
    lower_is_better: bool = False
    # If such a metric is the main one, its scores without each part of the items in turn. `compare` pairs them.
    resampled: list[float] = field(default_factory=list, repr=False)

    @property
    def shown_metric(self) -> str:
        return f"{self.metric} {self.sampling}".strip()

    def shown_counts(self) -> list[int | str]:
        """Returns the errors, the unparsed and the truncated. With several samples, each says what it counts."""
        counts: list[int | str] = [self.errors]
        for items, samples in ((self.unparsed, self.unparsed_samples), (self.truncated, self.truncated_samples)):
            both = f"{samples}/{self.samples} samples in {items} item{'s' if items > 1 else ''}"
            counts.append(both if items and self.samples > self.items else items)
        return counts

    def _repr_html_(self) -> str:
        return _results_table([self], "")


@dataclass(frozen=True, slots=True)
class Judging:
    """What the judge of a run was asked, and what that cost."""

    model: str
    is_the_model: bool
    requests: int
    cache_hits: int
    prompt_tokens: int
    completion_tokens: int
    cost: float | None = None


@dataclass(frozen=True, slots=True)
class RunInfo:
    """What the hooks that watch a run are told about it."""

    model: str
    # The model's name without its step, which the checkpoints of one training share.
    family: str
    step: int | None
    # It is empty where `score` keeps no folder.
    folder: str
    # Each is NAME:PROTOCOL.
    benchmarks: tuple[str, ...]


@dataclass(frozen=True, slots=True)
class Run:
    """What `ultracat.run` returns and results.json holds."""

    model: str
    folder: str
    results: list[Result]
    complete: bool
    requests: int
    cache_hits: int
    resumed: int
    seconds: float
    notes: list[str]
    judge: Judging | None = None
    # `score` gives one for each row of the outputs. It is None where the row could not be graded.
    scores: list[float | None] | None = None
    # What the folder has spent over all attempts, the judge included. None without prices.
    cost: float | None = None
    budget_reached: bool = False
    # What an adaptive run saved, supposing that the items it left out were like those it asked.
    saved_items: int = 0
    saved_tokens: int = 0
    saved_cost: float | None = None

    def main_results(self) -> list[Result]:
        """Returns the result of the first metric of each benchmark and average."""
        mains: dict[tuple[str, str], Result] = {}
        for result in self.results:
            mains.setdefault((result.benchmark, result.protocol), result)
        return list(mains.values())

    def _repr_html_(self) -> str:
        return _results_table(self.results, self.model, self.notes)


@dataclass(frozen=True, slots=True)
class Replay:
    """One recorded test taker's adaptive test, beside its score on all `total` items."""

    model: str
    full: float
    estimate: float
    low: float
    high: float
    asked: list[str]
    total: int
    details: dict[str, Any]


@dataclass(frozen=True, slots=True)
class ReplaySummary:
    """One selector at one length. `error` is the mean absolute error; `saved` the share of items not asked."""

    selector: str
    items: float
    error: float
    coverage: float
    half_width: float
    rank_correlation: float | None
    saved: float
    tests: int


@dataclass(frozen=True, slots=True)
class Simulation:
    """`models` holds the first selector's tests."""

    models: list[Replay]
    summary: list[ReplaySummary]
    total: int

    def _repr_html_(self) -> str:
        headings = ("Selector", "Items", "Error", "Half-width", "Coverage", "Rank correlation", "Items saved")
        rows = (
            (
                one.selector,
                f"{one.items:.0f}",
                *(f"{share:.2%}" for share in (one.error, one.half_width, one.coverage)),
                "-" if one.rank_correlation is None else f"{one.rank_correlation:.3f}",
                f"{one.saved:.1%}",
            )
            for one in self.summary
        )
        return html_table(headings, rows)


def html_table(
    headings: Sequence[str], rows: Iterable[Iterable[object]], caption: str = "", notes: Iterable[str] = ()
) -> str:
    """Formats a table for notebooks. The classes keep MathJax from reading dollar signs as formulas."""

    def tagged(tag: str, texts: Iterable[object]) -> str:
        return "".join(f"<{tag}>{html.escape(str(text))}</{tag}>" for text in texts)

    head = f"{tagged('caption', filter(None, [caption]))}<thead><tr>{tagged('th', headings)}</tr></thead>"
    body = "".join(f"<tr>{tagged('td', row)}</tr>" for row in rows)
    table = f"<table>{head}<tbody>{body}</tbody></table>"
    return f'<div class="tex2jax_ignore mathjax_ignore">{table}{tagged("p", notes)}</div>'


def note_about(subject: str, note: str) -> str:
    """Says whom a note concerns. A warning is known by its first word, so that word stays in front."""
    start = "Warning: " if note.startswith("Warning: ") else ""
    return f"{start}{subject}: {note.removeprefix(start)}"


def _results_table(results: Iterable[Result], caption: str, notes: Iterable[str] = ()) -> str:
    headings = ("Benchmark", "Metric", "Score", "95% interval", "Stderr", "Items", "Errors", "Unparsed", "Truncated")
    return html_table(headings, map(_cells, results), caption, notes)


def _cells(result: Result) -> tuple[object, ...]:
    score, low, high, stderr = (
        "-" if value is None else format(value, ".2%" if result.percent else ".3f")
        for value in (result.score, result.low, result.high, result.stderr)
    )
    flags = " (partial)" if result.partial else ""
    if not result.complete:
        flags += " (INCOMPLETE)"
    if "judge" in result.details:
        flags += " (self-judged)" if result.details["self_judged"] else " (judge unchecked)"
    interval = "exact" if result.low == result.high else f"{low} to {high}"
    counts = f"{result.items}/{result.total}", *result.shown_counts()
    return f"{result.benchmark}:{result.protocol}{flags}", result.shown_metric, score, interval, stderr, *counts
