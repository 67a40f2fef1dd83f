"""Intervals and standard errors. Arrays in, numbers out."""

from ultracat.stats.intervals import Z95, average, dispersion, interval_from_variance, sample_interval
from ultracat.stats.noise import benchmark_stderr, design_effect, jackknife, jackknife_error, shares, student_95
from ultracat.stats.races import cautious_variance, race_order

__all__ = [
    "Z95",
    "average",
    "benchmark_stderr",
    "cautious_variance",
    "design_effect",
    "dispersion",
    "interval_from_variance",
    "jackknife",
    "jackknife_error",
    "race_order",
    "sample_interval",
    "shares",
    "student_95",
]
