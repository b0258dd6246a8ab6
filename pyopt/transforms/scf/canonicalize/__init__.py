"""Folds and canonicalization patterns of the scf dialect."""

from pyopt.transforms.scf.canonicalize import branches, casts, forwarding, parallel, sequential

__all__ = ["branches", "casts", "forwarding", "parallel", "sequential"]
