"""The tests. As a regular package, it comes before any `tests` that a library installs."""
