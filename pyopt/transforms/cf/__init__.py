"""Transforms and interface models of the cf dialect."""
