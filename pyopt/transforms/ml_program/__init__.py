"""Transforms and interface models of the ml_program dialect."""
