"""The `TilingInterface` models of the linalg dialect."""

from pyopt.transforms.linalg.tiling import relayouts, softmax, structured

__all__ = ["relayouts", "softmax", "structured"]
