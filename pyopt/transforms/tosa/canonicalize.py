"""Folds and canonicalization patterns of the tosa dialect."""

import math

from pyopt.dialects import tosa
from pyopt.ir import DenseElementsAttr, FloatType, Op, TensorType, Value, get_shape
from pyopt.rewrite import Rewriter, canonical, register_fold


def _get_if_same_type(op: Op, value: Value) -> Value | None:
    """Return `value` if it can replace `op`. A dynamic size could be broadcast, so types must be static."""
    is_static = isinstance(value.type, TensorType) and value.type.is_static
    return value if is_static and value.type is op.results[0].type else None


@register_fold(tosa.IdentityOp, tosa.CastOp)
def fold_identity(op: tosa.UnaryOp) -> Value | None:
    return op.input1 if op.input1.type is op.output.type else None


@register_fold(tosa.ReshapeOp, tosa.SliceOp, tosa.TileOp, tosa.PadOp, tosa.ReduceOp, tosa.ConcatOp)
def fold_unchanged_shape(op: tosa.SingleResultOp) -> Value | None:
    """Fold `op`, which preserves the shape of its input only when it preserves the elements."""
    return _get_if_same_type(op, op.operands[0])


@register_fold(tosa.ReverseOp)
def fold_unit_reverse(op: tosa.ReverseOp) -> Value | None:
    shape = tosa.get_ranked_shape(op.input1)
    return op.input1 if shape and shape[op.axis] == 1 and op.input1.type is op.output.type else None


@register_fold(tosa.TransposeOp)
def fold_identity_transpose(op: tosa.TransposeOp) -> Value | None:
    return op.input1 if list(op.perms) == sorted(op.perms) and op.input1.type is op.output.type else None


@register_fold(tosa.AbsOp)
def fold_repeated_abs(op: tosa.AbsOp) -> Value | None:
    return op.input1 if isinstance(op.input1.op, tosa.AbsOp) and op.input1.type is op.output.type else None


@register_fold(tosa.AddOp, tosa.SubOp, tosa.MulOp, tosa.IntDivOp)
def fold_neutral_operand(op: tosa.BinaryOp) -> Value | None:
    """Fold `op` if it is `x + 0`, `x - 0`, `x * 1` or `x / 1`. For floats, only -0 is neutral in a sum."""
    if isinstance(op, tosa.MulOp) and tosa.get_constant_splat(op.shift) != 0:
        return None
    neutral_element = (
        1 if isinstance(op, tosa.MulOp | tosa.IntDivOp) else -0.0 if isinstance(op, tosa.AddOp) else 0
    )
    operand_pairs = [(op.input1, op.input2), (op.input2, op.input1)]
    for value, other_operand in (
        operand_pairs if isinstance(op, tosa.AddOp | tosa.MulOp) else operand_pairs[:1]
    ):
        constant = tosa.get_constant_splat(other_operand)
        if constant is not None and constant == neutral_element:
            is_float = isinstance(tosa.get_element_type(other_operand), FloatType)
            if not is_float or math.copysign(1, constant) == math.copysign(1, neutral_element):
                return _get_if_same_type(op, value)
    return None


@register_fold(tosa.SelectOp)
def fold_select(op: tosa.SelectOp) -> Value | None:
    condition = tosa.get_constant_splat(op.input1)
    if condition is None and op.input2 is not op.input3:
        return None
    return _get_if_same_type(op, op.input2 if condition else op.input3)


@canonical(tosa.SelectOp)
def swap_negated_select(op: tosa.SelectOp, rewriter: Rewriter) -> bool:
    if not isinstance(not_op := op.input1.op, tosa.LogicalNotOp):
        return False
    rewriter.set_operands(op, [not_op.input1, op.input3, op.input2])
    return True


@canonical(tosa.TransposeOp)
def merge_transposes(op: tosa.TransposeOp, rewriter: Rewriter) -> bool:
    if not isinstance(producer := op.input1.op, tosa.TransposeOp) or not _has_exact_type(producer):
        return False
    rewriter.update(op, input1=producer.input1, perms=tuple(producer.perms[dim] for dim in op.perms))
    return True


@canonical(tosa.ReshapeOp)
def merge_reshapes(op: tosa.ReshapeOp, rewriter: Rewriter) -> bool:
    if not isinstance(producer := op.input1.op, tosa.ReshapeOp) or not _has_exact_type(producer):
        return False
    rewriter.update(op, input1=producer.input1)
    return True


def _has_exact_type(op: tosa.SingleResultOp) -> bool:
    """Return whether the result type of `op` has the inferred shape, so that bypassing it stays valid."""
    return tosa.get_ranked_shape(op.output) == op.infer_shape()


def _get_order_key(bound: float) -> tuple[float, float]:
    """Return a sort key for `bound` that orders -0.0 before 0.0."""
    return bound, math.copysign(1, bound)


@canonical(tosa.ClampOp)
def merge_clamps(op: tosa.ClampOp, rewriter: Rewriter) -> bool:
    """Replace `op` and its producer, clamps to overlapping ranges, with one clamp to the intersection."""
    producer = op.input1.op
    if (
        not isinstance(producer, tosa.ClampOp)
        or producer.nan_mode != op.nan_mode
        or not _has_exact_type(producer)
    ):
        return False
    lower_clamp, upper_clamp = (
        max(op, producer, key=lambda clamp: _get_order_key(clamp.bounds[0])),
        min(op, producer, key=lambda clamp: _get_order_key(clamp.bounds[1])),
    )
    if _get_order_key(lower_clamp.bounds[0]) > _get_order_key(upper_clamp.bounds[1]):
        return False
    rewriter.update(op, input1=producer.input1, min_val=lower_clamp.min_val, max_val=upper_clamp.max_val)
    return True


@canonical(tosa.ReshapeOp, tosa.SliceOp, tosa.TransposeOp, tosa.TileOp, tosa.ReverseOp)
def fold_moved_constant(op: tosa.SingleResultOp, rewriter: Rewriter) -> bool:
    """Retype a splat constant that `op` only rearranges, or a constant that its only user `op` reshapes."""
    source, result_type = op.operands[0], op.output.type
    constant = source.constant
    if not isinstance(constant, DenseElementsAttr) or constant.type is not source.type:
        return False
    if (
        not isinstance(result_type, TensorType)
        or None in get_shape(result_type)
        or not result_type.element_count
    ):
        return False
    if not constant.is_splat and not (
        isinstance(op, tosa.ReshapeOp) and len(source.uses) == 1 and op.shape.constant is not None
    ):
        return False
    rewriter.replace_with(
        op, tosa.ConstOp(value=DenseElementsAttr(result_type, constant.data), output=result_type)
    )
    return True
