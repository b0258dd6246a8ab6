"""Transforms and interface models of the math dialect."""
