"""Runs from other tools' logs, and runs as data frames."""
