"""Folds and canonicalization patterns of the arith dialect."""

from collections.abc import Sequence

from pyopt.dialects.arith import ScalarOp
from pyopt.ir import Attribute, Op
from pyopt.rewrite import register_fold, requires_constant_operand
from pyopt.transforms.arith.canonicalize import casts, comparisons, constants, floats, integers, selects
lazy from pyopt.transforms.arith.evaluation import evaluate_op

__all__ = ["casts", "comparisons", "constants", "floats", "integers", "selects"]


# Registered after the identity folds, which reuse an existing constant where this creates a new one.
@register_fold(ScalarOp)
@requires_constant_operand
def _fold_constant_operands(op: Op) -> Sequence[Attribute] | None:
    return evaluate_op(op, [value.constant for value in op.operands])
