"""The `pyopt` and `pyopt-run` commands."""
