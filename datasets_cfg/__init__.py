"""One YAML file for each benchmark, with the banks beside them."""
