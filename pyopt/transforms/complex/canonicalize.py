"""Folds and canonicalization patterns of the complex dialect."""

import math

from pyopt.dialects import arith
from pyopt.dialects import complex as complex_ops
from pyopt.ir import ArrayAttr, Attribute, ComplexType, FloatAttr, Op, Value
from pyopt.rewrite import Rewriter, canonical, register_fold
from pyopt.transforms.arith.evaluation.floats import EVALUATORS, get_exact_double

_ALGEBRAIC_FLAGS = frozenset({"reassoc", "nsz"})


def _get_constant_parts(value: Value) -> list[FloatAttr]:
    """Return the real and imaginary parts of `value` if it is a constant, or else an empty list."""
    parts = value.constant.elements if isinstance(value.constant, ArrayAttr) else ()
    return [part for part in parts if isinstance(part, FloatAttr)]


def _get_constant_numbers(value: Value) -> list[float | None]:
    return list(map(get_exact_double, _get_constant_parts(value)))


@register_fold(complex_ops.CreateOp)
def _fold_create(op: complex_ops.CreateOp) -> Value | None:
    real_op, imaginary_op = op.real.op, op.imaginary.op
    if isinstance(real_op, complex_ops.ReOp) and isinstance(imaginary_op, complex_ops.ImOp):
        return real_op.operand if real_op.operand is imaginary_op.operand else None
    return None


@register_fold(complex_ops.ReOp, complex_ops.ImOp)
def _fold_part(op: complex_ops.ReOp | complex_ops.ImOp) -> Value | Attribute | None:
    part_index = int(isinstance(op, complex_ops.ImOp))
    if isinstance(producer := op.operand.op, complex_ops.CreateOp):
        return producer.operands[part_index]
    return parts[part_index] if (parts := _get_constant_parts(op.operand)) else None


@canonical(complex_ops.ReOp, complex_ops.ImOp)
def negate_created_part(op: complex_ops.ReOp | complex_ops.ImOp, rewriter: Rewriter) -> bool:
    """Rewrite `op` from `re(neg(create(a, b)))` to `negf(a)`, and likewise `im`."""
    neg_op = op.operand.op
    if not isinstance(neg_op, complex_ops.NegOp) or not isinstance(
        create_op := neg_op.operand.op, complex_ops.CreateOp
    ):
        return False
    rewriter.replace_with(op, arith.NegFOp(create_op.operands[isinstance(op, complex_ops.ImOp)]))
    return True


@register_fold(complex_ops.NegOp, complex_ops.ConjOp)
def _fold_involution(op: Op) -> Value | None:
    producer = op.operands[0].op
    return producer.operands[0] if isinstance(producer, type(op)) else None


@register_fold(complex_ops.AddOp, complex_ops.SubOp)
def _fold_add_sub(op: complex_ops.AddOp | complex_ops.SubOp) -> Value | Attribute | None:
    is_addition = isinstance(op, complex_ops.AddOp)
    lhs_parts, rhs_parts = _get_constant_parts(op.lhs), _get_constant_parts(op.rhs)
    if lhs_parts and rhs_parts:
        evaluate = EVALUATORS["arith.addf" if is_addition else "arith.subf"]
        results = [evaluate(op, lhs, rhs) for lhs, rhs in zip(lhs_parts, rhs_parts)]
        parts = [result for result in results if isinstance(result, FloatAttr)]
        return ArrayAttr(parts) if len(parts) == 2 else None
    if _get_constant_numbers(op.rhs) == [0, 0]:
        # Only adding -0.0 and subtracting +0.0 keep the sign of every zero.
        keeps_signs = all((math.copysign(1, part.value) < 0) == is_addition for part in rhs_parts)
        return op.lhs if keeps_signs or "nsz" in op.fastmath else None
    inverse_class = complex_ops.SubOp if is_addition else complex_ops.AddOp
    for value, other_operand in ((op.lhs, op.rhs), (op.rhs, op.lhs))[: 1 + is_addition]:
        inner_op = value.op
        if isinstance(inner_op, inverse_class) and inner_op.rhs is other_operand:
            return inner_op.lhs if op.fastmath & inner_op.fastmath >= _ALGEBRAIC_FLAGS else None
    return None


@register_fold(complex_ops.MulOp, complex_ops.DivOp)
def _fold_unit_factor(op: complex_ops.MulOp | complex_ops.DivOp) -> Value | None:
    return op.lhs if _get_constant_numbers(op.rhs) == [1, 0] else None


@register_fold(complex_ops.ExpOp, complex_ops.LogOp)
def _fold_inverse_function(op: complex_ops.ExpOp | complex_ops.LogOp) -> Value | None:
    """Fold `op`, `exp(log(z))` or `log(exp(z))`, for a constant `z` without overflow or branch change."""
    is_exponential, inner_op = isinstance(op, complex_ops.ExpOp), op.operand.op
    if not isinstance(inner_op, complex_ops.LogOp if is_exponential else complex_ops.ExpOp):
        return None
    if not (parts := _get_constant_parts(inner_op.operand)):
        return None
    real_magnitude, imaginary_magnitude = [abs(part.value) for part in parts]
    if is_exponential:
        is_invertible = 0 < real_magnitude + imaginary_magnitude < math.inf
    else:
        is_invertible = (
            real_magnitude < (parts[0].type.format.bias - 1) * math.log(2) and imaginary_magnitude < math.pi
        )
    return inner_op.operand if is_invertible else None


@register_fold(complex_ops.BitcastOp)
def _fold_identity_bitcast(op: complex_ops.BitcastOp) -> Value | None:
    return op.operand if op.operand.type is op.result.type else None


def _merge_bitcasts(source: Value, op: Op, rewriter: Rewriter) -> bool:
    """Replace `op` with a single bitcast of `source`, if an op can cast between their types."""
    result_type = op.results[0].type
    cast_types = (source.type, result_type)
    complex_count = sum(isinstance(value_type, ComplexType) for value_type in cast_types)
    if source.type is result_type:
        rewriter.replace(op, [source])
    elif complex_count == 1:
        rewriter.replace_with(op, complex_ops.BitcastOp(source, result=result_type))
    elif complex_count == 0 and not any(getattr(value_type, "signedness", "") for value_type in cast_types):
        rewriter.replace_with(op, arith.BitcastOp(source, result=result_type))
    else:
        return False
    return True


@canonical(complex_ops.BitcastOp)
def merge_adjacent_bitcasts(op: complex_ops.BitcastOp, rewriter: Rewriter) -> bool:
    """Merge `op` with a bitcast that produces its operand, or with an `arith.bitcast` of its result."""
    if isinstance(producer := op.operand.op, complex_ops.BitcastOp | arith.BitcastOp):
        if _merge_bitcasts(producer.operand, op, rewriter):
            return True
    users = [user for user in dict.fromkeys(op.result.users) if isinstance(user, arith.BitcastOp)]
    return sum(_merge_bitcasts(op.operand, user, rewriter.before(user)) for user in users) > 0
