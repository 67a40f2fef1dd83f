"""Sorts results into leaderboards. Two results share one only if they measured the same thing."""

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from ultracat.analysis.compare import LEVEL, Comparison, compare_runs
from ultracat.analysis.contrasts import Pair, mismatches
from ultracat.analysis.runs import RunResult, StoredRun, suite_results
from ultracat.store.manifest import differences
from ultracat.text.figures import flags


@dataclass(eq=False)
class Leaderboard:
    title: str
    # The best score first.
    entries: list[RunResult]
    notes: list[str]

    @property
    def is_suite(self) -> bool:
        return self.entries[0].result.average == "benchmarks"

    def full_run(self, entry: RunResult) -> RunResult | None:
        """Returns a run of the same model, settings and seed that was asked every item, if there is one."""
        whole = [one for one in self.entries if one.result.items + one.result.errors == one.result.total]
        same = [one for one in whole if one is not entry and one.result.score is not None and _same_model(one, entry)]
        return min(same, key=lambda one: one.result.errors, default=None)


def _same_model(a: RunResult, b: RunResult) -> bool:
    first, second = a.run.manifest, b.run.manifest
    if (first.measured.seed, first.config.step) != (second.measured.seed, second.config.step):
        return False
    if any(differences(first.measured.model.as_stored(), second.measured.model.as_stored(), {})):
        return False
    if first.asked_a_model:
        return True
    # The name of a file or a command does not tell which model is behind it, so every score must agree.
    scores = {(part.key, item): score for part in a.parts for item, score in zip(part.ids, part.scores, strict=True)}
    own = (((part.key, item), score) for part in b.parts for item, score in zip(part.ids, part.scores, strict=True))
    return all(scores.get(item, score) == score for item, score in own)


def comparison_of(runs: Sequence[StoredRun], leaderboards: Sequence[Leaderboard]) -> Comparison:
    """Compares all leaderboards at once and in the order of the runs, so that each verdict is that of `compare`."""
    names = [run.name for run in runs]
    headings = {one.title: sorted(one.entries, key=lambda entry: names.index(entry.name)) for one in leaderboards}
    return compare_runs(runs, headings)


def verdict_of(pair: Pair) -> str:
    if pair.better:
        verdict = "A is better" if pair.better == pair.a else "B is better"
    else:
        verdict = "Differ" if pair.p < LEVEL else "Tie"
    return verdict + flags(INCOMPLETE=not pair.complete)


def leaderboards_of(runs: Sequence[StoredRun]) -> list[Leaderboard]:
    """Returns the leaderboards of suites first, and then those of single benchmarks."""
    leaderboards: list[Leaderboard] = []
    for entry in (entry for run in runs for entry in _entries(run)):
        same_name = [
            leaderboard
            for leaderboard in leaderboards
            if leaderboard.entries[0].result.benchmark == entry.result.benchmark
        ]
        conflicts = [
            [line for other in leaderboard.entries for line in _differences(entry, other)] for leaderboard in same_name
        ]
        if [] in conflicts:
            same_name[conflicts.index([])].entries.append(entry)
            continue
        result = entry.result
        title = result.benchmark if result.average == "benchmarks" else f"{result.benchmark}:{result.protocol}"
        reasons = ["; ".join(list(dict.fromkeys(lines))[:4]) for lines in conflicts]
        notes = (
            [f"Ranked apart from the runs of {same_name[0].title}, which differ in {reasons[0]}."] if same_name else []
        )
        leaderboards.append(Leaderboard(title, [entry], notes))
    seen: Counter[str] = Counter()
    for leaderboard in leaderboards:
        leaderboard.entries.sort(key=_order)
        seen[leaderboard.title] += 1
        if seen[leaderboard.title] > 1:
            leaderboard.title += f" (variant {seen[leaderboard.title]})"
    return sorted(leaderboards, key=lambda leaderboard: not leaderboard.is_suite)


def _entries(run: StoredRun) -> Iterator[RunResult]:
    yield from (RunResult(run, one.result, [one]) for one in run.benchmarks.values())
    yield from suite_results(run)


def _differences(a: RunResult, b: RunResult) -> list[str]:
    kinds = [(one.result.average == "benchmarks", [part.name for part in one.parts]) for one in (a, b)]
    if kinds[0] != kinds[1]:
        return ["their benchmarks"]
    return [line for own, other in zip(a.parts, b.parts, strict=True) for line in mismatches(a.run, own, b.run, other)]


def _order(entry: RunResult) -> tuple[bool, float]:
    score = entry.result.score
    return score is None, (score or 0) * (1 if entry.result.lower_is_better else -1)
