"""Transforms and interface models of the tensor dialect."""
