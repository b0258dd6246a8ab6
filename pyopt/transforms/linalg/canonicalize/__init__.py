"""Folds and canonicalization patterns of the linalg dialect."""

from pyopt.transforms.linalg.canonicalize import fills, relayouts, structured

__all__ = ["fills", "relayouts", "structured"]
