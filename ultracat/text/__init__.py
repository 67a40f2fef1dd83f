"""How alike two questions are."""
