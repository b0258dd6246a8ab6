"""The MLIR parser and printer. This module exports what a dialect needs to define custom syntax."""

from pyopt.syntax.grammar import add_grammar, builds, prints, register_dialect_syntax
from pyopt.syntax.parsed_fields import Argument, Fields, RegionText
from pyopt.syntax.printer import Printer

__all__ = [
    "Argument",
    "Fields",
    "Printer",
    "RegionText",
    "add_grammar",
    "builds",
    "prints",
    "register_dialect_syntax",
]
