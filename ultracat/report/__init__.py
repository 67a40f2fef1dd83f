"""One HTML file from stored runs."""
