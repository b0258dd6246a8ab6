"""Semantics of the tosa dialect."""

from pyopt.execute.tosa import elementwise, layout, variables, windows

__all__ = ["elementwise", "layout", "variables", "windows"]
