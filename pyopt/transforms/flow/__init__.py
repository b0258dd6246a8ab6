"""Transforms and interface models of the flow dialect."""
