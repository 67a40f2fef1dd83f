"""A leaderboard's ranking, the differences behind it, and what each run cost."""

from collections.abc import Iterator, Mapping

from ultracat.adaptive.state import LOG_SELECTOR
from ultracat.analysis.compare import Comparison, Place
from ultracat.analysis.contrasts import Pair
from ultracat.analysis.lost_items import lost_item_notes
from ultracat.analysis.runs import RunResult
from ultracat.components.backend import Price
from ultracat.data.results import Result
from ultracat.report import charts
from ultracat.report.leaderboards import Leaderboard, verdict_of
from ultracat.report.parts import Chart, DataTable, Section, listed, number, span
from ultracat.store.manifest import OUTPUTS
from ultracat.text.plurals import counted

_AVERAGES = {
    "subjects": "a mean over subjects",
    "points": "weighted by points",
    "corpus": "computed over all items together",
    "benchmarks": "the plain mean of its benchmarks",
}


def leaderboard_section(leaderboard: Leaderboard, comparison: Comparison, prices: Mapping[str, Price]) -> Section:
    first = leaderboard.entries[0].result
    pairs = [pair for pair in comparison.pairs if pair.benchmark == leaderboard.title]
    places = {place.model: place for place in comparison.ranking if place.benchmark == leaderboard.title}
    scored = [entry for entry in leaderboard.entries if entry.result.score is not None]
    # The lead sentence leaves out a model's shorter runs if it also has a full run.
    described = [one for one in scored if all(part.whole for part in one.parts) or not leaderboard.full_run(one)]
    lead = _lead(described, places)
    if any(pair.better and pair.lost_items for pair in pairs):
        lead += " Truncated, unparsed or failed items could account for a difference."
    if described != scored:
        lead += " A model's full run stands here for its shorter ones."
    section = Section(
        leaderboard.title, lead, notes=[*leaderboard.notes, *_notes(leaderboard), *lost_item_notes(pairs)]
    )
    if scored:
        average = [_AVERAGES[first.average]] if first.average in _AVERAGES else []
        meaning = f"The score is {', '.join(average if leaderboard.is_suite else [first.metric, *average])}."
        if first.percent:
            meaning += " Higher is better."
        elif first.lower_is_better:
            meaning += " Lower is better."
        section.parts.append(Chart("Scores", meaning, charts.intervals(list(map(_bar, scored)), axis_of(first))))
    section.parts.append(_ranking(leaderboard, places, prices))
    if pairs:
        section.parts.append(_differences(pairs, first))
    others = [
        [entry.name, one.protocol, one.shown_metric, *_scores(one)]
        for entry in leaderboard.entries
        for one in entry.run.run.results
        if one is not entry.result
        and (one.benchmark, one.protocol.removesuffix("+excluded")) == (first.benchmark, entry.result.protocol)
    ]
    if others:
        meaning = "These do not count for the ranking. A protocol with +excluded leaves out the listed faulty items."
        headings = ["Model", "Protocol", "Metric", "Score", "95% interval", "Stderr", "Items"]
        section.parts.append(DataTable("Other metrics", meaning, headings, others, (0, 1, 2), folded=True))
    return section


def scale_of(result: Result) -> int:
    return 100 if result.percent else 1


def axis_of(result: Result) -> str:
    return "Score, %" if result.percent else result.metric


def _digits(result: Result) -> int:
    return 1 if result.percent else 3


def _shown(value: float | None, result: Result) -> str:
    return "" if value is None else number(value * scale_of(result), _digits(result))


def _interval(low: float, high: float, result: Result) -> str:
    return span(low, high, scale_of(result), _digits(result))


def _scores(result: Result) -> list[str]:
    interval = _interval(result.low, result.high, result)
    return [_shown(result.score, result), interval, _shown(result.stderr, result), f"{result.items}/{result.total}"]


def _stated(result: Result) -> str:
    score = _shown(result.score, result) + ("%" if result.percent else "")
    if result.low == result.high:
        return score
    interval = _interval(result.low, result.high, result)
    how = f"{result.sampling}, " if result.sampling else ""
    return f"{score} ({how}95% interval {interval}, from {result.items:,} of {counted(result.total, 'item')})"


def _lead(scored: list[RunResult], places: Mapping[str, Place]) -> str:
    if not scored:
        return "No run has a score."
    best = scored[0]
    warning = " Some items failed, so the results are incomplete." if any(one.result.errors for one in scored) else ""
    if any(not (one.result.complete or one.result.errors) for one in scored):
        warning += " A run stopped at its budget."
    if len(scored) == 1:
        return f"{best.name} scores {_stated(best.result)}.{warning}"
    if not (best.result.percent or best.result.lower_is_better):
        ends = " to ".join(f"{_shown(one.result.score, one.result)} ({one.name})" for one in (scored[-1], best))
        return f"{best.result.metric} runs from {ends}. It is no percentage, so the runs are not ranked.{warning}"
    # A log of the first rows can have the highest score, and still lose to another run on those rows.
    best = min(scored, key=lambda one: places[one.name].rank)
    if best is not scored[0]:
        return f"{best.name} ranks first with {_stated(best.result)}. Some runs answered only the first items.{warning}"
    if tied := [_named(one) for one in scored if one.name in places[best.name].tied_with]:
        return f"{best.name} has the best score, {_stated(best.result)}, but is tied with {listed(tied)}.{warning}"
    second = f"{scored[1].name} at {_stated(scored[1].result)}"
    return f"{best.name} leads with {_stated(best.result)}, clearly ahead of {second}.{warning}"


def _named(entry: RunResult) -> str:
    """Adds the number of items to the name of a short run, because a tie on few items says little."""
    few = entry.result.items < min(entry.result.total, 100)
    return f"{entry.name} (from only {counted(entry.result.items, 'item')})" if few else entry.name


def _bar(entry: RunResult) -> charts.Bar:
    result, scale = entry.result, scale_of(entry.result)
    score, low, high, stderr = (scale * (one or 0) for one in (result.score, result.low, result.high, result.stderr))
    return charts.Bar(entry.name, score, low, high, stderr, _shown(result.score, result))


def _ranking(leaderboard: Leaderboard, places: Mapping[str, Place], prices: Mapping[str, Price]) -> DataTable:
    ranks = [place.rank for place in places.values()]
    rows = []
    for entry in leaderboard.entries:
        result, place = entry.result, places.get(entry.name)
        rank = ""
        if place is not None:
            rank = f"{place.rank} (tie)" if ranks.count(place.rank) > 1 else str(place.rank)
        tokens = result.prompt_tokens, result.completion_tokens
        kind = "" if result.complete else " (incomplete)"
        if result.partial:
            kind += " (partial)"
        elif result.items + result.errors < result.total:
            kind += " (adaptive)"
        cost = ""
        if entry.name in prices and any(tokens):
            amount = prices[entry.name].of(*tokens, result.cached_tokens, result.cache_write_tokens)
            cost = number(amount, 2 if amount >= 1 else 4)
        if result.sampling:
            kind += f" ({result.sampling})"
        spent = [count if any(tokens) else "" for count in tokens]
        rows.append([rank, entry.name + kind, *_scores(result), *result.shown_counts(), *spent, cost])
    headings = ["Rank", "Model", axis_of(leaderboard.entries[0].result), "95% interval", "Stderr", "Items"]
    headings += ["Errors", "Unparsed", "Truncated", "Prompt tokens", "Output tokens", "Cost"]
    kept = [at for at in range(len(headings)) if at == 1 or any(row[at] != "" for row in rows)]
    meaning = (
        "A model ranks below only those shown to be better. The interval is for the score on the whole benchmark; "
        "stderr is the benchmark's own noise, which remains after a full run."
    )
    cells = [[row[at] for at in kept] for row in rows]
    return DataTable("Leaderboard", meaning, [headings[at] for at in kept], cells, range(kept.index(1) + 1))


def _differences(pairs: list[Pair], result: Result) -> DataTable:
    rows = []
    for pair in pairs:
        p = "< 0.001" if pair.p < 0.001 else number(pair.p, 3)
        wins = ("", "") if pair.method == "suite" or result.average == "corpus" else (len(pair.lost), len(pair.gained))
        difference, interval = _shown(pair.difference, result), _interval(pair.low, pair.high, result)
        rows.append([pair.a, pair.b, verdict_of(pair), difference, interval, p, pair.shared, *wins])
    headings = ["A", "B", "Verdict", "B less A", "95% interval", "p", "Shared items", "A wins", "B wins"]
    meaning = (
        "A tie means that the data do not tell the two apart. Each interval is for its pair alone; "
        "p is corrected for all pairs of the report, as in ultracat compare."
    )
    return DataTable("Differences", meaning, headings, rows, (0, 1, 2), folded=len(rows) > 10)


def _notes(leaderboard: Leaderboard) -> Iterator[str]:
    for entry in leaderboard.entries:
        result, details = entry.result, entry.result.details
        if result.errors:
            yield f"{entry.name}: {counted(result.errors, 'item')} failed. The interval allows for any score on them."
        if result.partial and entry.run.manifest.measured.model.backend == OUTPUTS:
            yield f"{entry.name}: its outputs cover part of the benchmark, and are taken to be a random sample."
        if result.selector == LOG_SELECTOR:
            yield f"{entry.name}: its log holds no random sample, so the interval allows for any score on the rest."
        if result.shortened:
            yield f"{entry.name}: {counted(result.shortened, 'prompt')} had to be shortened."
        if "judge" in details:
            judge = "the model itself" if details["self_judged"] else details["judge"]
            yield f"{entry.name}: judged by {judge}. The score is not corrected by labels, and tokens are the model's."
    if changes := leaderboard.entries[0].result.details.get("changes"):
        yield f"Changed from the published protocol: {', '.join(changes)}."
    if leaderboard.is_suite:
        yield f"The average of {', '.join(leaderboard.entries[0].result.details['of'])}."
