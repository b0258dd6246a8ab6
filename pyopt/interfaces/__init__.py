"""Declarations of op interfaces. No module here imports a dialect."""
