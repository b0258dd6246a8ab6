"""Transforms and interface models of the func dialect."""
