"""Transforms and interface models of the scf dialect."""
