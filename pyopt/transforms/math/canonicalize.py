"""Folds of the math dialect, which shares the constant folding of arith."""

from pyopt.transforms.arith import canonicalize as arith

__all__ = ["arith"]
