"""Jinja2 prompt templates, shared between benchmarks."""
