"""Dialect conversions: one module for each `<source>_to_<target>`."""
