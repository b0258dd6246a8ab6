"""Builders that combine `i1` values."""

from collections.abc import Sequence
from functools import reduce

from pyopt.dialects import arith
from pyopt.ir import IntegerAttr, Value, i1
from pyopt.rewrite import Rewriter


def create_conjunction(conditions: Sequence[Value], rewriter: Rewriter) -> Value:
    """Create the logical and of the non-empty `conditions`."""
    return reduce(lambda lhs, rhs: rewriter.value(arith.AndIOp(lhs, rhs)), conditions)


def create_disjunction(conditions: Sequence[Value], rewriter: Rewriter) -> Value:
    """Create the logical or of `conditions`, which is false if there are none."""
    if not conditions:
        return rewriter.create_constant(IntegerAttr(0, i1), i1)
    return reduce(lambda lhs, rhs: rewriter.value(arith.OrIOp(lhs, rhs)), conditions)
