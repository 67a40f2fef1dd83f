"""Says where truncated, unparsed or failed items could account for the difference between two runs."""

from collections.abc import Iterator, Sequence

import numpy as np

from ultracat.analysis.contrasts import Pair
from ultracat.analysis.runs import RunResult, StoredBenchmark
from ultracat.stats.differences import Difference


def describe_lost_items(a: RunResult, b: RunResult, difference: Difference, significant: bool) -> list[str]:
    """Describes the items without a graded answer, if other scores on them could close the gap or leave a tie."""
    behind, ahead = (a, b) if difference.value > 0 else (b, a)
    counts = [(behind, kind, getattr(behind.result, kind)) for kind in ("truncated", "unparsed")]
    counts += [(side, "failed", side.result.errors) for side in (behind, ahead)]
    room = np.mean([_unread_share(one) + _failed_share(one) * (1 - (one.result.score or 0)) for one in behind.parts])
    room += np.mean([_failed_share(one) * (one.result.score or 0) for one in ahead.parts])
    gap = min(abs(difference.low), abs(difference.high)) if significant else abs(difference.value)
    if room < gap - 1e-9:
        return []
    return [f"{count:,} {kind} of {side.name}" for side, kind, count in counts if count]


def _unread_share(benchmark: StoredBenchmark) -> float:
    """Returns by how much the score would rise if every truncated or unparsed reply were right."""
    result, unread = benchmark.result, benchmark.truncated | benchmark.unparsed
    if not unread.any():
        return 0.0
    share = float(np.average(np.where(unread, 1 - np.nan_to_num(benchmark.scores), 0), weights=benchmark.weights))
    if result.sampling.startswith("avg") and result.average == "items":
        # The item's other samples were read, and may be plainly wrong.
        return min(share, (result.truncated_samples + result.unparsed_samples) / result.samples)
    return share


def _failed_share(benchmark: StoredBenchmark) -> float:
    return benchmark.result.errors / (benchmark.result.items + benchmark.result.errors)


def lost_item_notes(pairs: Sequence[Pair]) -> Iterator[str]:
    """Gives one note for all the pairs in which a run trails with the same items lost."""
    leaders: dict[tuple[str, str, str], list[str]] = {}
    for pair in (pair for pair in pairs if pair.lost_items):
        behind, ahead = (pair.a, pair.b) if pair.difference > 0 else (pair.b, pair.a)
        leaders.setdefault((pair.benchmark, behind, ", ".join(pair.lost_items)), []).append(ahead)
    for (benchmark, behind, items), names in leaders.items():
        yield (
            f"On {benchmark}, items without a graded answer could account for {behind} scoring below "
            f"{', '.join(names)}: {items}."
        )
