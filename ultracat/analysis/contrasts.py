"""Two runs of one benchmark: whether they measured the same thing, and by how much they differ."""

import math
from collections import Counter
from dataclasses import dataclass, field, replace
from typing import Any, Literal

import numpy as np

from ultracat.adaptive.state import ADAPTIVE_SELECTOR, BASELINE_SELECTOR, FIXED_SELECTOR, LOG_SELECTOR
from ultracat.analysis.runs import StoredBenchmark, StoredRun
from ultracat.benchmarks.dataset import subject_groups
from ultracat.data.arrays import Floats, Ints
from ultracat.data.results import Estimate, Result
from ultracat.stats import Z95, jackknife_error, shares
from ultracat.stats.differences import Difference, Overlap, paired, unpaired
from ultracat.store.manifest import PROMPT_FIELDS, differences, protocol_defaults
from ultracat.text.figures import interval

_STRATIFIED = "stratified"
# Under these selectors, the items of one subject all have the same chance of being asked.
_FAIR_SELECTORS = {FIXED_SELECTOR, BASELINE_SELECTOR, _STRATIFIED}
# The likeness of two runs is estimated as if they had also shared this many items with unrelated scores.
_UNRELATED_ITEMS = 4
# A test that sees few flips from its history can be too sure. Beside a full run, nothing else would widen it, so its
# error is at least this share of a paired random sample's. The share was chosen on close copies of GSM8K models.
_LEAST_GUIDED_ERROR = 0.75


@dataclass(frozen=True)
class Contrast:
    difference: Difference
    method: Literal["paired", "unpaired", "suite"]
    # Items that both answered, and of those the ids that b scored higher and lower on.
    shared: int = 0
    gained: list[str] = field(default_factory=list)
    lost: list[str] = field(default_factory=list)


@dataclass(frozen=True)
class Pair:
    """`difference` is b minus a. The 95% interval is for this pair alone; `p` is corrected for all pairs."""

    a: str
    b: str
    benchmark: str
    difference: float
    low: float
    high: float
    p: float
    p_uncorrected: float
    # The run that is ahead, where `p` is below 0.05 and the metric has a known direction.
    better: str | None
    metric: str
    percent: bool
    # "paired", "unpaired", or "suite" for a mean of other pairs.
    method: str
    complete: bool
    # How the two measurements differ, where that was allowed.
    mismatches: list[str]
    # How many items both answered, and the ids of those on which b scored higher and lower than a.
    shared: int
    gained: list[str]
    lost: list[str]
    # The truncated, unparsed and failed items of either run, where they could account for the difference.
    lost_items: list[str] = field(default_factory=list)

    def shown(self) -> list[str]:
        """Returns the difference, its interval and p as text."""
        unit = 1 if self.percent else 0.01
        p = "<0.001" if self.p < 0.001 else f"{self.p:.3f}"
        return [f"{100 * self.difference * unit:+.2f}", interval(self.low * unit, self.high * unit), p]


def mismatches(run_a: StoredRun, a: StoredBenchmark, run_b: StoredRun, b: StoredBenchmark) -> list[str]:
    """Describes each way in which the two did not measure the same thing."""
    first, second, defaults = _measurement(run_a, a), _measurement(run_b, b), protocol_defaults()
    if a.key != b.key:
        # Naming each setting of two protocols would bury the rest.
        names = ["label", "data", "judge", "metric"]
    else:
        names = [name for name in first | second if name not in PROMPT_FIELDS or (name in first and name in second)]
    differing = {name.partition(".")[0] for name, _, _ in differences(first, second, defaults)}
    if _parts_of_one_dataset(a, b):
        differing.discard("data")
    return [
        f"{'protocol' if name == 'label' else name}: "
        f"{first.get(name, defaults.get(name))!r:.80} against {second.get(name, defaults.get(name))!r:.80}"
        for name in names
        if name in differing
    ]


def _parts_of_one_dataset(a: StoredBenchmark, b: StoredBenchmark) -> bool:
    """The digest of an imported log covers only its own samples, so two such logs are compared sample by sample."""
    if (a.measured.tied, b.measured.tied) != (False, False) or (a.whole and b.whole):
        return False
    at_a, at_b = _shared_positions(a, b)
    fit = len(a.ids) + len(b.ids) - len(at_a) <= a.result.total == b.result.total
    return fit and np.array_equal(a.hashes[at_a], b.hashes[at_b])


def _shared_positions(a: StoredBenchmark, b: StoredBenchmark) -> tuple[Ints, Ints]:
    """Returns the positions, in a and in b, of the ids that both hold."""
    if a.ids == b.ids:
        return np.arange(len(a.ids)), np.arange(len(a.ids))
    places = {name: at for at, name in enumerate(b.ids)}
    in_b = np.array([places.get(name, -1) for name in a.ids], int)
    at_a = np.flatnonzero(in_b >= 0)
    return at_a, in_b[at_a]


def _measurement(run: StoredRun, benchmark: StoredBenchmark) -> dict[str, Any]:
    of_task = run.manifest.task_postprocessors(benchmark.key)
    return benchmark.measured.as_stored() | {"metric": benchmark.result.metric, "postprocessors": of_task}


def contrast(run_a: StoredRun, a: StoredBenchmark, run_b: StoredRun, b: StoredBenchmark) -> Contrast:
    """Both results must have a score."""
    same_data = a.measured.data == b.measured.data or _parts_of_one_dataset(a, b)
    at_a, at_b = _shared_positions(a, b)
    changes = b.scores[at_b] - a.scores[at_a]
    known = ~np.isnan(changes) & (same_data | (a.hashes[at_a] == b.hashes[at_b]))
    at_a, at_b, changes = at_a[known], at_b[known], changes[known]
    if "corpus" in (a.result.average, b.result.average):
        if same_data and (resampled := _of_jackknives(a, b)):
            return Contrast(resampled, "paired", len(a.ids))
        return Contrast(_unpaired_difference(a.result, b.result), "unpaired", len(changes))
    flips = [[a.ids[at] for at in at_a[moved].tolist()] for moved in (changes > 1e-9, changes < -1e-9)]
    asked = a.result.items + a.result.errors
    alike = same_data and len(changes) and a.result.average == b.result.average
    pairs = alike and _same_items(run_a, a, run_b, b)
    selectors = {_selector(run_a, a), _selector(run_b, b)}
    on_shared = None
    if alike and a.exact and b.exact and not (pairs and a.weights is not None):
        if LOG_SELECTOR in selectors and selectors <= {FIXED_SELECTOR, LOG_SELECTOR}:
            # A log of a benchmark's first rows says nothing about the other items.
            if on_shared := _on_overlap(a, b, at_a, changes, np.ones(len(changes))):
                return Contrast(on_shared, "paired", len(changes), *flips)
        elif selectors <= _FAIR_SELECTORS and 2 * len(changes) >= min(a.result.items, b.result.items):
            drawn = [one for run, one in ((run_a, a), (run_b, b)) if _selector(run, one) == _STRATIFIED]
            on_shared = _on_overlap(a, b, at_a, changes, _expansions([a.subjects[at] for at in at_a], drawn))
    # The weight of a failed item is known only where all weigh the same.
    if not pairs or a.weights is None or (len(changes) < asked and a.result.average != "items"):
        if on_shared:
            apart = _unpaired_difference(a.result, b.result, _unshared_noise(a, b, changes))
            if on_shared.high - on_shared.low < apart.high - apart.low:
                return Contrast(on_shared, "paired", len(changes), *flips)
        else:
            methods = (run_a.manifest.methods.get(a.key), run_b.manifest.methods.get(b.key))
            guided = any(method and method.history for method in methods)
            apart = _of_estimates(a, b, changes, guided) if alike else _unpaired_difference(a.result, b.result)
        return Contrast(apart, "unpaired", len(changes), *flips)
    strata = np.unique(a.subjects, return_inverse=True)[1] if a.result.average == "subjects" and a.whole else None
    difference = paired(changes, a.weights[at_a], a.clusters[at_a], None if strata is None else strata[at_a])
    if len(changes) < asked:
        # Every failed item may have been right or wrong.
        answered = float(np.nansum(b.scores) - np.nansum(a.scores)) / asked
        open_a, open_b = (1 - float(np.isfinite(one.scores).sum()) / asked for one in (a, b))
        step = difference.most - difference.value
        difference = replace(difference, least=answered - open_a - step, most=answered + open_b + step)
    return Contrast(difference, "paired", len(changes), *flips)


def _of_jackknives(a: StoredBenchmark, b: StoredBenchmark) -> Difference | None:
    """Pairs a corpus metric. Runs of the same items leave out the same parts, so what they share cancels."""
    first, second = a.result, b.result
    alike = a.exact and b.exact and set(a.ids) == set(b.ids) and len(first.resampled) == len(second.resampled)
    if not (alike and first.resampled) or first.errors or second.errors:
        return None
    gap = (second.score or 0.0) - (first.score or 0.0)
    error = jackknife_error(np.subtract(second.resampled, first.resampled).tolist())
    return Difference(gap, gap, gap, error, error, len(first.resampled) - 1)


def _selector(run: StoredRun, benchmark: StoredBenchmark) -> str:
    """Returns the name of the selector that chose the items, which the default hands to another."""
    if benchmark.arbitrary_part:
        return LOG_SELECTOR
    method = run.reader.method(benchmark.key) if benchmark.result.selector == ADAPTIVE_SELECTOR else None
    name = (method.delegate if method else None) or benchmark.result.selector
    # Without its chances, a stratified sample cannot be weighed.
    return ADAPTIVE_SELECTOR if name == _STRATIFIED and benchmark.selection is None else name


def _expansions(subjects: list[str], stratified: list[StoredBenchmark]) -> Floats:
    """Returns how many of the benchmark's items each shared item stands for, up to a common factor."""
    if not stratified:
        return np.ones(len(subjects))
    run, selection = stratified[0], stratified[0].selection
    assert selection is not None
    # A subject's first item was drawn from all of its items, so its chance tells their number.
    chances = dict(zip(selection.ids, selection.chances, strict=True))
    sizes: dict[str, float] = {}
    for item, subject in zip(run.ids, run.subjects, strict=True):
        sizes[subject] = max(sizes.get(subject, 1.0), 1 / (chances[item] or 1.0))
    counts = Counter(subjects)
    expansions = np.array([sizes[subject] / counts[subject] for subject in subjects])
    # Subjects without a shared item are small ones, so the items of the other small subjects stand for them too.
    total = len(selection.pool.weights) if selection.pool else run.result.total
    rising = np.sort(expansions)
    levels = (total - rising.sum() + rising.cumsum()) / np.arange(1, len(rising) + 1)
    raised: Floats = np.maximum(expansions, levels.min())
    return raised


def _on_overlap(
    a: StoredBenchmark, b: StoredBenchmark, at_a: Ints, changes: Floats, expansions: Floats
) -> Difference | None:
    """Pairs two runs on the items that both answered."""
    fewest_asked = min(one.result.items + one.result.errors for one in (a, b))
    # This counts the items that both may have been asked, and that failed for one of them.
    failed = min(a.result.errors + b.result.errors, fewest_asked - len(changes))
    if failed and a.result.average != "items":
        return None
    groups = subject_groups(a.subjects, a.result.average)[at_a]
    difference = paired(changes, shares(a.points[at_a] * expansions, groups), a.clusters[at_a])
    share = failed / (expansions.sum() / expansions.max() + failed)
    least, most = (1 - share) * difference.least - share, (1 - share) * difference.most + share
    return replace(difference, least=least, most=most)


def _same_items(run_a: StoredRun, a: StoredBenchmark, run_b: StoredRun, b: StoredBenchmark) -> bool:
    """Whether both runs were asked the same items, chosen without regard to the answers."""
    if a.whole and b.whole:
        return True
    if not (a.exact and b.exact and {a.result.selector, b.result.selector} <= {FIXED_SELECTOR, LOG_SELECTOR}):
        return False
    if run_a.manifest.logged and run_b.manifest.logged:
        return run_a.manifest.logged[a.key] == run_b.manifest.logged[b.key]
    if not (a.result.errors or b.result.errors):
        return set(a.ids) == set(b.ids)
    first, second = ((run.manifest.config.limit, run.manifest.config.seed) for run in (run_a, run_b))
    return first == second and first[0] is not None


def _of_estimates(a: StoredBenchmark, b: StoredBenchmark, changes: Floats, by_history: bool) -> Difference:
    """Subtracts the two scores. Their errors cancel as far as the runs were asked the same items and agree on them."""
    unshared = _unshared_noise(a, b, changes)
    if a.result.luck or b.result.luck:
        # The intervals then hold the luck of sampled replies, which never cancels.
        return _unpaired_difference(a.result, b.result, unshared)
    correlation = len(changes) / math.sqrt(a.result.items * b.result.items) * (1 - unshared**2)
    # A history may explain all of the agreement. So the error stays at least that of a paired random sample.
    variance = float(changes.var()) + 2 / len(changes)
    least_error = math.sqrt(
        variance * (1 / min(a.result.items, b.result.items) - 1 / max(a.result.total, b.result.total))
    )
    floor = _LEAST_GUIDED_ERROR * least_error if by_history and (a.whole or b.whole) else 0.0
    gap = (b.result.score or 0.0) - (a.result.score or 0.0)
    least_errors = _shrunk_errors(least_error, gap, float(changes.mean()))
    return _unpaired_difference(a.result, b.result, unshared, Overlap(correlation, least_errors, floor))


def _shrunk_errors(error: float, gap: float, shared_gap: float) -> tuple[float, float]:
    """Carries the standard error of the shared items' gap over to the gap of the estimates, downwards and upwards.

    Guided tests ask the items that flip, and their estimates lean towards what was expected. Both make `gap` the
    smaller, and shrink its error alike. So the side towards 0 shrinks, and excludes 0 only if the shared items do.
    """
    if gap * shared_gap <= 0 or abs(gap) >= abs(shared_gap):
        return error, error
    inwards = max(error * gap / shared_gap, error - abs(shared_gap - gap) / Z95)
    return (inwards, error) if gap > 0 else (error, inwards)


def _unshared_noise(a: StoredBenchmark, b: StoredBenchmark, changes: Floats) -> float:
    """Returns the share of the benchmark's noise that does not cancel between two models which miss the same items.

    Adaptive tests favour the items on which models differ, so their shared items tend to overstate it.
    """
    noise = math.hypot(_noise_of_items(a.result), _noise_of_items(b.result))
    # The standard errors may leave out the variance between subjects, or add that of clusters. The lesser is safer.
    unrelated = min(float(np.nanvar(a.scores) + np.nanvar(b.scores)), noise**2 * a.result.total)
    if not unrelated:
        return 1.0
    share = (np.square(changes).sum() / unrelated + _UNRELATED_ITEMS) / (len(changes) + _UNRELATED_ITEMS)
    return math.sqrt(min(1.0, share))


def _unpaired_difference(a: Result, b: Result, unshared: float = 1.0, overlap: Overlap | None = None) -> Difference:
    noise = unshared * math.hypot(_noise_of_items(a), _noise_of_items(b))
    if a.percent and b.percent:
        # A score of 0% or 100% has a standard error of 0, so each run is given the noise of one flipped item.
        noise = math.hypot(noise, 1 / a.total, 1 / b.total)
    first, second = (Estimate(one.score or 0.0, one.low, one.high) for one in (a, b))
    return unpaired(first, second, noise, (_unknown_share(a), _unknown_share(b)), overlap)


def _noise_of_items(result: Result) -> float:
    """The luck of sampled replies is taken out of the standard error, as the interval holds it too."""
    return math.inf if result.stderr is None else math.sqrt(max(0.0, result.stderr**2 - result.luck**2))


def _unknown_share(result: Result) -> float:
    if result.selector == LOG_SELECTOR:
        return math.inf
    if not result.errors:
        return 0.0
    plain = result.average == "items" and result.selector == FIXED_SELECTOR
    return result.errors / (result.items + result.errors) if plain else math.inf
