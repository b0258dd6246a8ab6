"""Transforms and interface models of the affine dialect."""
