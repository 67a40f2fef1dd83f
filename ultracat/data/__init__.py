"""Plain data types. They import nothing else from the project."""
