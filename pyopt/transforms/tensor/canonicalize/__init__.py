"""Folds and canonicalization patterns of the tensor dialect."""

# Some patterns about linalg ops are rooted at the tensor ops that use them.
from pyopt.transforms.linalg import canonicalize as linalg
from pyopt.transforms.tensor.canonicalize import casts, elements, pads, reshapes, sizes, slices
from pyopt.transforms.utils import reassociation_patterns as reassociation

__all__ = ["casts", "elements", "linalg", "pads", "reassociation", "reshapes", "sizes", "slices"]
