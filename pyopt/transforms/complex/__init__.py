"""Folds and expansions of the complex dialect."""
