"""Transforms and interface models of the shard dialect."""
