"""Intervals and standard errors. Arrays in, numbers out."""

from ultracat.stats.intervals import Z95, average, dispersion, interval_from_variance, sample_interval
from ultracat.stats.noise import benchmark_stderr, design_effect, jackknife, jackknife_error, shares, student_95

__all__ = [
    "Z95",
    "average",
    "benchmark_stderr",
    "design_effect",
    "dispersion",
    "interval_from_variance",
    "jackknife",
    "jackknife_error",
    "sample_interval",
    "shares",
    "student_95",
]
