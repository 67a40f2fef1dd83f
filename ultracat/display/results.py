"""Tables of results, replays and banks."""

import re
from collections.abc import Iterable
from pathlib import Path
from typing import TYPE_CHECKING

from ultracat.analysis.overview import Columns, columns_of, overview
from ultracat.data.results import ReplaySummary, Result, Run, note_about
from ultracat.display.console import console, money, print_table, printable, say, table_width
from ultracat.text.figures import flags, interval, percent
from ultracat.text.plurals import counted

if TYPE_CHECKING:
    from ultracat.irt.bank import Bank


_HEADINGS = ["Benchmark", "Metric", "Score", "95% interval", "Stderr", "Items", "Errors", "Unparsed", "Truncated"]


def print_run(run: Run) -> None:
    _print_rows(_HEADINGS, [_row(result) for result in run.results], text_columns=2)


def print_series(runs: list[Run]) -> None:
    """Prints each model's main scores. A model goes by its folder's name, which is short and distinct."""
    rows = []
    for run in runs:
        own = [_row(result) for result in run.main_results()] or [["no result", *["-"] * (len(_HEADINGS) - 1)]]
        rows += [[Path(run.folder).name, *row] for row in own]
    _print_rows(["Model", *_HEADINGS], rows, text_columns=3)
    by_name = {Path(run.folder).name: run for run in runs}
    # With one benchmark, the table above has a row for each model already.
    if len(columns := columns_of(by_name)) > 1:
        _print_overview(list(by_name), columns)


def _print_overview(models: list[str], columns: Columns) -> None:
    """Columns that do not fit the terminal go on in another table."""
    parts: list[Columns] = [{}]
    for title, results in columns.items():
        wider = {**parts[-1], title: results}
        if parts[-1] and table_width(*overview(models, wider)) > console().width:
            parts.append({title: results})
        else:
            parts[-1] = wider
    for part in parts:
        console().print()
        print_table(*overview(models, part), text_columns=len(part) + 1)


def print_series_notes(runs: list[Run]) -> None:
    say("\nThe interval is for the whole benchmark. `ultracat compare` says which differences are real.", "dim")
    if costs := [run.cost for run in runs if run.cost is not None]:
        say(f"Cost of the models that have a result and a price: {money(sum(costs))}.")
    for note in dict.fromkeys(note for run in runs for note in run.notes):
        # The note of a model without a result names it already.
        names = [Path(run.folder).name for run in runs if note in run.notes and run.results]
        text = note_about(", ".join(names), note) if 0 < len(names) < len(runs) else note
        # Each later model would suggest the folders before it as history again.
        if note in runs[0].notes or ": --history " not in note:
            say(text, "bold yellow" if note.startswith("Warning") else None, wrap=True)


def _print_rows(headings: list[str], rows: list[list[str]], text_columns: int) -> None:
    if table_width(headings, rows) <= console().width:
        print_table(headings, rows, text_columns)
        return
    # On a narrow terminal the names stack in one column.
    stacked = []
    for row in rows:
        *model, benchmark, metric = row[:text_columns]
        names = [*model, *re.split(r":| (?=\()", benchmark), *metric.split(" ")]
        stacked.append(["\n ".join(names), *row[text_columns:]])
    print_table([headings[0], *headings[text_columns:]], stacked, text_columns=1, gap=1)


def _row(result: Result) -> list[str]:
    marks = flags(partial=result.partial, INCOMPLETE=not result.complete)
    if "judge" in result.details:
        marks += " (self-judged)" if result.details["self_judged"] else " (judge unchecked)"
    unit = 1 if result.percent else 0.01
    return [
        f"{result.benchmark}:{result.protocol}{marks}",
        result.shown_metric,
        percent(result.score and result.score * unit),
        "exact" if result.low == result.high else interval(result.low * unit, result.high * unit),
        percent(result.stderr and result.stderr * unit),
        f"{result.items}/{result.total}",
        *(str(count).replace(" samples in ", "\nsamples in\n") for count in result.shown_counts()),
    ]


def print_run_notes(run: Run) -> None:
    """Prints to stderr, so that the notes also accompany --json."""
    mains = run.main_results()
    own = [result for result in mains if result.average != "benchmarks" and "excluded" not in result.details]
    plain = ", ".join(dict.fromkeys(result.metric for result in run.results if not result.percent))
    but = f" (but for {plain})" if plain else ""
    say(f"\nScores are percentages{but}, and means over items{_exceptions(run)}.", "dim")
    say("The interval is for the whole benchmark; stderr is the benchmark's own noise.", "dim")
    if any(result.sampling for result in own):
        say("Replies were sampled, so the interval is for the score to expect over all seeds.", "dim")
    for result in own:
        if "ability" in (details := result.details):
            say(f"{result.benchmark}: ability {details['ability']:.2f}, standard error {details['ability_se']:.2f}")
    prompt, completion = sum(r.prompt_tokens for r in own), sum(r.completion_tokens for r in own)
    resumed = f", {counted(run.resumed, 'item')} resumed" if run.resumed else ""
    calls = f"{counted(run.requests, 'request')}, {counted(run.cache_hits, 'cache hit')}"
    if run.requests or run.cache_hits or run.resumed:
        say(f"{calls}{resumed}, in {run.seconds:,.1f} s.", "dim")
        cached, reasoning = sum(r.cached_tokens for r in own), sum(r.reasoning_tokens for r in own)
        of_prompt = f" ({cached:,} cached)" if cached else ""
        of_completion = f" ({reasoning:,} reasoning)" if reasoning else ""
        whose = "" if run.complete else " of the finished items"
        say(f"Tokens{whose}: {prompt:,} prompt{of_prompt}, {completion:,} completion{of_completion}.", "dim")
    if (judge := run.judge) is not None:
        calls = f"{counted(judge.requests, 'request')}, {counted(judge.cache_hits, 'cache hit')}"
        tokens = f"{judge.prompt_tokens:,} prompt, {judge.completion_tokens:,} completion tokens"
        say(f"Judge {judge.model}: {calls}; {tokens}.", "dim")
    if run.cost is not None:
        share = f", {money(judge.cost)} of it for the judge" if judge and judge.cost is not None else ""
        say(f"Cost: {money(run.cost)}{' so far in this folder' if run.resumed else ''}{share}.")
    elif judge and judge.cost is not None:
        say(f"Cost of the judge: {money(judge.cost)}. The model has no price.")
    if run.saved_items:
        whole = run.saved_items + sum(result.items + result.errors for result in own)
        tokens = f", about {run.saved_tokens:,} tokens" if run.saved_tokens else ""
        cost = f", which would cost {money(run.saved_cost)}" if run.saved_cost else ""
        say(f"Saved {run.saved_items:,} of {whole:,} items ({run.saved_items / whole:.0%}){tokens}{cost}.")
    for note in run.notes:
        say(note, "bold yellow" if note.startswith("Warning") else None, wrap=True)


def _exceptions(run: Run) -> str:
    named = {
        "over subjects for": [result.benchmark for result in run.results if result.average == "subjects"],
        "weighted by points for": [result.benchmark for result in run.results if result.average == "points"],
        "computed over the corpus for": [result.metric for result in run.results if result.average == "corpus"],
    }
    return "".join(f"; {how} {', '.join(dict.fromkeys(names))}" for how, names in named.items() if names)


def print_summaries(summaries: Iterable[ReplaySummary]) -> None:
    rows = (
        (
            one.selector,
            f"{one.items:.0f}",
            percent(one.error),
            percent(one.half_width),
            f"{percent(one.coverage, 1)}%",
            "-" if one.rank_correlation is None else f"{one.rank_correlation:.3f}",
            f"{percent(one.saved, 1)}%",
        )
        for one in summaries
    )
    print_table(("Selector", "Items", "Error", "Half-width", "Coverage", "Rank correlation", "Items saved"), rows, 1)


def print_bank(bank: "Bank") -> None:
    about = bank.about
    dimensions = bank.factors.abilities.shape[1]
    widening = f"{about.widening:.2f} times, as too few of the intervals below held"
    facts = {
        "Model": about.model if bank.one_dimensional else f"{counted(dimensions, 'dimension')}, and 3PL curves",
        "Items": f"{len(bank.ids):,}, known by {bank.known_by}",
        "Test takers": f"{len(bank.takers):,}, scoring {percent(bank.taker_scores.min(), 1)}% "
        f"to {percent(bank.taker_scores.max(), 1)}%",
        "Protocol": f"{about.benchmark}:{about.protocol}, {about.metric}" if about.benchmark else "",
        "Log-likelihood": f"{about.log_likelihood:.3f}" if bank.one_dimensional else "",
        "Widening": widening if about.widening > 1 else "",
        "Credit": about.credit,
        "Licence": about.licence,
    }
    out = console()
    for name, fact in facts.items():
        if fact:
            out.print(printable(f"{name}: {fact}"), soft_wrap=True)
    if about.held_out:
        summaries = [ReplaySummary(**row) for row in about.held_out]
        out.print(
            f"\nIn {summaries[0].tests} tests of test takers left out of the fit (error and half-width in points):"
        )
        print_summaries(summaries)
        ratio = summaries[len(summaries) // 2 - 1].error / max(summaries[-1].error, 1e-9)
        out.print(f"Its error is {ratio:.2f} times that of random sampling.")
    if about.weakness:
        out.print(f"Expect it to save little: it {about.weakness}. Runs will only use it to guide a random sample.")
