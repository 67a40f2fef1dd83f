"""Comparisons and diagnoses, from stored runs."""
