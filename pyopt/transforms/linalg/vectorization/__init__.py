"""Turns structured ops, and the ops that copy tensors, into vector code."""

from pyopt.interfaces.vectorization import VectorizeOptions
from pyopt.transforms.linalg.vectorization.driver import vectorize, vectorize_children

__all__ = ["VectorizeOptions", "vectorize", "vectorize_children"]
