"""Folds of the index dialect."""
