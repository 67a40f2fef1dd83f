"""Intervals and standard errors. Arrays in, numbers out."""

from ultracat.stats.intervals import (
    Z95,
    average,
    benchmark_stderr,
    dispersion,
    interval_from_variance,
    sample_interval,
)

__all__ = ["Z95", "average", "benchmark_stderr", "dispersion", "interval_from_variance", "sample_interval"]
