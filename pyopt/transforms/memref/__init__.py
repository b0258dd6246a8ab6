"""Transforms and interface models of the memref dialect."""
