"""The local page on which a person grades answers and settles findings."""
