"""Writes a new plugin's package."""
