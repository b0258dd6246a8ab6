"""Runs programs on NumPy, and compares what two programs compute.

It shares no code with the transforms and folds, so that one bug cannot sit on both sides of a comparison.
"""

from pyopt.execute.api import compare, make_inputs, run
from pyopt.execute.comparison import Verdict, pairing
from pyopt.execute.errors import UndefinedBehavior, UnsupportedOpError
from pyopt.execute.machine import Machine, executes
from pyopt.execute.values import Array, Buffer

__all__ = [
    "Array",
    "Buffer",
    "Machine",
    "UndefinedBehavior",
    "UnsupportedOpError",
    "Verdict",
    "compare",
    "executes",
    "make_inputs",
    "pairing",
    "run",
]
