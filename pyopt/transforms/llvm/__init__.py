"""Transforms of the `llvm` dialect."""
