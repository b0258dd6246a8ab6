"""Builders and patterns that the transforms of several dialects share."""
