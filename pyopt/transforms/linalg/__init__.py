"""Transforms and interface models of the linalg dialect."""
