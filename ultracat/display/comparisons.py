"""Tables of comparisons and duels."""

from typing import TYPE_CHECKING

from ultracat.display.console import console, print_table, printable, say
from ultracat.text.figures import flags, interval, percent
from ultracat.text.plurals import counted

if TYPE_CHECKING:
    from ultracat.analysis.compare import Comparison, Place
    from ultracat.analysis.contrasts import Pair
    from ultracat.analysis.requirements import Requirement
    from ultracat.data.duels import Duel


def print_comparison(comparison: "Comparison", flips: int = 0) -> None:
    """The table of pairs refers to runs by number, because two long names would not fit."""
    numbers = {name: f"#{number}" for number, name in enumerate(comparison.models, 1)}
    for turn, benchmark in enumerate(dict.fromkeys(pair.benchmark for pair in comparison.pairs)):
        pairs = [pair for pair in comparison.pairs if pair.benchmark == benchmark]
        places = [place for place in comparison.ranking if place.benchmark == benchmark]
        _line(("\n" if turn else "") + f"{benchmark}, {pairs[0].metric}", "bold")
        headings = ["Rank", "Run", "Tied with", "Score", "95% interval", "Items"]
        if places:
            print_table(headings, (_place_row(place, numbers) for place in places), text_columns=3)
        else:
            _line("\n".join(f"{number} {name}" for name, number in numbers.items()))
        _line("")
        headings = ["Pair", "Method", "Better", "Difference", "95% interval", "p", "Gained/lost"]
        print_table(headings, (_pair_row(pair, numbers) for pair in pairs), text_columns=3)
        for pair in pairs if flips else ():
            for verb, ids in (("gained", pair.gained), ("lost", pair.lost)):
                more = f" and {len(ids) - flips:,} more" if len(ids) > flips else ""
                if ids:
                    _line(f"From {numbers[pair.a]} to {numbers[pair.b]}, {verb}: {', '.join(ids[:flips])}{more}")


def _line(text: str, style: str | None = None) -> None:
    console().print(printable(text), style=style, soft_wrap=True)


def _place_row(place: "Place", numbers: dict[str, str]) -> list[str]:
    result = place.result
    unit = 1 if result.percent else 0.01
    return [
        str(place.rank),
        f"{numbers[place.model]} {place.model}" + flags(partial=result.partial, INCOMPLETE=not result.complete),
        " ".join(numbers[name] for name in place.tied_with),
        f"{result.sampling} {percent(result.score and result.score * unit)}".strip(),
        "exact" if result.low == result.high else interval(result.low * unit, result.high * unit),
        f"{result.items}/{result.total}",
    ]


def _pair_row(pair: "Pair", numbers: dict[str, str]) -> list[str]:
    return [
        f"{numbers[pair.b]} - {numbers[pair.a]}",
        pair.method + flags(DIFFERENT=bool(pair.mismatches), INCOMPLETE=not pair.complete),
        numbers[pair.better] if pair.better else "tie" if pair.p >= 0.05 else "?",
        *pair.shown(),
        f"{len(pair.gained)}/{len(pair.lost)}" if pair.gained or pair.lost or pair.method == "paired" else "-",
    ]


def print_comparison_notes(comparison: "Comparison", margin: float | None) -> None:
    """Prints to stderr, so that the notes also accompany --json."""
    pairs = comparison.pairs
    if pairs:
        say(f"\n{comparison.meaning()}", "dim", wrap=True)
    if any(pair.method == "unpaired" and (pair.gained or pair.lost) for pair in pairs):
        say(
            "Unpaired runs' flips are among the items that both were asked, which are no fair sample.", "dim", wrap=True
        )
    for note in comparison.notes_with_mismatches():
        say(note, "bold yellow" if note.startswith("Warning") else None, wrap=True)
    for requirement in comparison.requirements:
        say(_outcome(requirement, comparison.models[0]), None if requirement.met else "bold red", wrap=True)
    if margin is None:
        return
    worse = f"worse than {comparison.models[0]} by more than {margin:g} {'point' if margin == 1 else 'points'}"
    for one in comparison.regressions:
        say(f"{one.model} is {worse} on {one.benchmark}: {100 * one.difference:+.2f}, p = {one.p:.2g}.", "bold red")
    if not comparison.regressions:
        say(f"No run is shown to be {worse}.")
        if doubtful := sum(pair.a == comparison.models[0] and 100 * pair.low < -margin for pair in pairs):
            say(f"A loss of that size is not ruled out in {counted(doubtful, 'comparison')}.")


def _outcome(requirement: "Requirement", baseline: str) -> str:
    start = f"{'Met' if requirement.met else 'Not met'}: {requirement.model} on {requirement.benchmark}"
    if requirement.low is None:
        return f"{start}, as a score is missing."
    what = f"Its difference from {baseline}" if requirement.kind == "no_worse" else "Its score"
    required = 100 * requirement.required + 0.0
    # A figure that is rounded up to the limit would seem to meet it.
    low = percent(requirement.low) if abs(100 * requirement.low - required) > 0.01 else f"{100 * requirement.low:.6g}"
    if requirement.met:
        return f"{start}. {what} is shown to be at least {low}, and {required:g} is required."
    return f"{start}. {what} could be as low as {low}, and at least {required:g} is required."


def print_duel(duel: "Duel") -> None:
    verdicts = {
        "a": f"{duel.a.model} (a) is better",
        "b": f"{duel.b.model} (b) is better",
        "equal": f"The models are equal within {100 * duel.margin:g} points",
        "undecided": "Undecided",
    }
    _line(f"{verdicts[duel.verdict]} on {duel.benchmark}:{duel.protocol}" + flags(INCOMPLETE=not duel.complete), "bold")
    ends = "exact" if duel.low == duel.high else f"95% interval {interval(duel.low, duel.high)}"
    _line(f"b - a: {100 * duel.difference:+.2f} points of {duel.metric} ({ends})")
    _line(f"{duel.items:,} of {duel.total:,} items, {duel.method}\n")
    rows = (
        (name, one.model, one.errors, one.unparsed, one.truncated, one.requests, one.cache_hits, one.resumed)
        for name, one in (("a", duel.a), ("b", duel.b))
    )
    print_table(["", "Model", "Errors", "Unparsed", "Truncated", "Requests", "Cached", "Resumed"], rows, text_columns=2)


def print_duel_notes(duel: "Duel") -> None:
    say("\nThe verdict is for this benchmark's own items. Stopping at it tends to overstate the gap.", "dim", wrap=True)
    for note in duel.notes:
        say(note, "bold yellow" if note.startswith("Warning") else None, wrap=True)
