"""Transforms and interface models of the builtin dialect."""
