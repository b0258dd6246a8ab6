"""Folds and canonicalization patterns of the vector dialect."""

from pyopt.transforms.vector.canonicalize import (
    constants,
    element_lists,
    elements,
    masks,
    reductions,
    shapes,
    slices,
    transfers,
)

__all__ = ["constants", "element_lists", "elements", "masks", "reductions", "shapes", "slices", "transfers"]
