"""Vectors. A scalable one is `VSCALE` times as long as its type says."""

from pyopt.execute.vector import masks, memory, reductions, shape_ops

__all__ = ["masks", "memory", "reductions", "shape_ops"]
