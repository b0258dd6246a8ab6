"""Sparse data-flow analyses: over SSA values, across branches, regions and calls."""
