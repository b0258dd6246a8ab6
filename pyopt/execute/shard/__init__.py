"""The shard dialect: collectives on devices, and the comparison of partitioned functions with global ones."""

from pyopt.execute.shard import checking, collectives, queries

__all__ = ["checking", "collectives", "queries"]
