"""Finds what is wrong with a benchmark: duplicates, leaks, unsolvable items and suspect keys."""
