"""Floating-point identities that also hold for signed zeros, infinities and NaN."""

import math
from functools import lru_cache

from pyopt.dialects import arith
from pyopt.ir import FloatAttr, Op, Value
from pyopt.rewrite import Rewriter, canonical, register_fold, requires_constant_operand, requires_producer
lazy from pyopt.transforms.arith.evaluation.floats import get_exact_double

# Compared by `repr`, which distinguishes the signed zeros and treats all NaNs as equal.
_NEUTRAL_ELEMENTS: dict[type[Op], str] = {
    arith.AddFOp: repr(-0.0),
    arith.SubFOp: repr(0.0),
    arith.MulFOp: repr(1.0),
    arith.DivFOp: repr(1.0),
    arith.MaximumFOp: repr(-math.inf),
    arith.MinimumFOp: repr(math.inf),
    arith.MaxNumFOp: repr(math.nan),
    arith.MinNumFOp: repr(math.nan),
}


def get_constant_float(value: Value) -> float | None:
    """Return the value of the scalar or splat float constant `value`, or `None`."""
    scalar = arith.get_constant_scalar(value)
    return get_exact_double(scalar) if isinstance(scalar, FloatAttr) else None


@lru_cache(maxsize=1024)
def _get_double_repr(scalar: FloatAttr) -> str:
    return repr(get_exact_double(scalar))


@register_fold(*_NEUTRAL_ELEMENTS)
@requires_constant_operand
def _fold_neutral_element(op: arith.FloatBinaryOp) -> Value | None:
    lhs, rhs = op.operands
    scalar = arith.get_constant_scalar(rhs)
    is_neutral = isinstance(scalar, FloatAttr) and _get_double_repr(scalar) == _NEUTRAL_ELEMENTS[type(op)]
    return lhs if is_neutral else None


@register_fold(arith.MulFOp)
@requires_constant_operand
def _fold_mulf_by_zero(op: arith.MulFOp) -> Value | None:
    return op.rhs if op.fastmath >= {"nnan", "nsz"} and get_constant_float(op.rhs) == 0 else None


@register_fold(arith.NegFOp)
def _fold_double_negation(op: arith.NegFOp) -> Value | None:
    return inner_op.operand if isinstance(inner_op := op.operand.op, arith.NegFOp) else None


@canonical(arith.MulFOp, arith.DivFOp)
@requires_producer("arith.negf")
def cancel_negations(op: arith.FloatBinaryOp, rewriter: Rewriter) -> bool:
    """Rewrite `op` from `-a * -b` to `a * b`, and likewise for division."""
    lhs, rhs = op.lhs.op, op.rhs.op
    if not (isinstance(lhs, arith.NegFOp) and isinstance(rhs, arith.NegFOp)):
        return False
    rewriter.set_operands(op, [lhs.operand, rhs.operand])
    return True
