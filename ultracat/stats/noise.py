"""A benchmark's own noise, as a finite sample of questions. Items that share a passage count as one draw."""

import math
from collections.abc import Callable

import numpy as np

from ultracat.data.arrays import Bools, Floats, Ints


def shares(points: Floats, groups: Ints) -> Floats:
    """Each item's share of the plain mean of the groups' means."""
    _, group = np.unique(groups, return_inverse=True)
    totals = np.bincount(group, points)
    weights: Floats = points / (totals[group] * len(totals))
    return weights


def benchmark_stderr(
    scores: Floats, groups: Ints, clusters: Ints | None = None, points: Floats | None = None
) -> float | None:
    """Return the cluster-robust standard error of the mean of the groups' means (Liang and Zeger, 1986).

    A group with only one cluster borrows the variance of all scores.
    """
    if len(scores) < 2:
        return None
    _, group = np.unique(groups, return_inverse=True)
    weights = shares(np.ones(len(scores)) if points is None else points, group)
    own = np.arange(len(scores)) if clusters is None else np.unique(clusters, return_inverse=True)[1]
    _, first, cluster = np.unique(group * len(scores) + own, return_index=True, return_inverse=True)
    means = np.bincount(group, weights * scores) / np.bincount(group, weights)
    sums = np.bincount(cluster, weights * (scores - means[group]))
    counts = np.bincount(group[first])
    variances = np.bincount(group[first], np.square(sums)) * counts / np.maximum(counts - 1, 1)
    return math.sqrt(np.where(counts > 1, variances, scores.var(ddof=1) / len(counts) ** 2).sum())


def design_effect(scores: Floats, asked: Ints, clusters: Ints, weights: Floats) -> float:
    """By how much clusters raise the whole benchmark's variance, judged from the asked items that share one."""
    residuals, own = scores - scores.mean(), clusters[asked]
    sizes = np.bincount(own)
    pairs, squares = (sizes * (sizes - 1)).sum(), np.square(residuals).sum()
    if not pairs or not squares:
        return 1.0
    correlation = (np.square(np.bincount(own, residuals)).sum() - squares) / pairs / (squares / len(scores))
    together = np.square(np.bincount(clusters, weights)).sum() / np.square(weights).sum() - 1
    return float(1 + np.clip(correlation, 0, 1) * together)


def jackknife(statistic: Callable[[Bools], float], clusters: Ints, most_parts: int) -> list[float]:
    """The values of any statistic of the chosen items, with each part of the clusters left out in turn (Kott, 2001)."""
    names, cluster = np.unique(clusters, return_inverse=True)
    if (parts := min(most_parts, len(names))) < 2:
        return []
    part = (np.random.default_rng(0).permutation(len(names)) % parts)[cluster]
    return [statistic(part != left_out) for left_out in range(parts)]


def jackknife_error(values: list[float]) -> float:
    """The standard error that a jackknife's values show. It has one degree of freedom fewer than there are values."""
    return math.sqrt((len(values) - 1) * np.var(values))


def student_95(freedom: int) -> float:
    """Return the 97.5% point of Student's t, which is the half-width of a 95% interval in standard errors."""
    from scipy.special import stdtrit

    return float(stdtrit(freedom, 0.975))
