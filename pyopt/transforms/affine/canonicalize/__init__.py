"""Folds and canonicalization patterns of the affine dialect."""

from pyopt.transforms.affine.canonicalize import control, linearize_index, maps

__all__ = ["control", "linearize_index", "maps"]
