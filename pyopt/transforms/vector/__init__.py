"""Transforms and interface models of the vector dialect."""
