"""Transforms and interface models of the arith dialect."""
