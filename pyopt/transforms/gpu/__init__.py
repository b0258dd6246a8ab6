"""Transforms of the gpu dialect."""
