"""One module for each protocol that the service speaks."""
