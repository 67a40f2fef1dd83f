"""The interfaces that plugins implement, and the benchmark file's schema."""
