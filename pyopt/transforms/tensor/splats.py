"""Utilities for splat tensors and for padding."""

from pyopt.dialects.function_like import FunctionLike
from pyopt.ir import (
    DenseElementsAttr,
    ScalarAttr,
    ShapedType,
    TransformError,
    Type,
    Value,
    fold_to_int_or_value,
    get_shape,
)
from pyopt.rewrite import Rewriter
lazy from pyopt.dialects import tensor


def get_resized_splat(source: Value, result_type: Type) -> DenseElementsAttr | None:
    """Return the splat constant `source` with the static `result_type`, or `None` if there is none."""
    constant = source.constant
    if isinstance(constant, DenseElementsAttr) and constant.is_splat:
        if (
            isinstance(result_type, ShapedType)
            and result_type.is_static
            and result_type.element_type is constant.type.element_type
        ):
            return DenseElementsAttr(result_type, constant.data)
    return None


def get_splat_value(value: Value) -> ScalarAttr | None:
    """Return the element of `value` if it is a splat constant, or `None`."""
    constant = value.constant
    return constant.splat_value if isinstance(constant, DenseElementsAttr) else None


def is_same_scalar(lhs: Value | None, rhs: Value | None) -> bool:
    """Return whether `lhs` and `rhs` are the same value or equal constants, and not `None`."""
    return (
        lhs is not None
        and rhs is not None
        and (lhs is rhs or (lhs.constant is not None and lhs.constant is rhs.constant))
    )


def has_negative_padding(op: tensor.PadOp) -> bool:
    """Return whether a padding amount of `op` is a negative constant, or must be to give its result type."""
    shapes = get_shape(op.source.type), get_shape(op.result.type)
    for low, high, source_size, result_size in zip(op.low, op.high, *shapes):
        amounts = [amount for amount in map(fold_to_int_or_value, (low, high)) if isinstance(amount, int)]
        if min(amounts, default=0) < 0:
            return True
        if result_size is not None and (source_size or 0) + sum(amounts) > result_size:
            return True
    return False


def check_padding(op: tensor.PadOp, action: str) -> None:
    """Raise "cannot `action` ..." if `op` has a negative amount and each call of its function reaches it.

    Elsewhere such an op may be dead code, as in a loop that peeling has left empty.
    """
    function = op.parent
    if isinstance(function, FunctionLike) and op.block is function.body.entry and has_negative_padding(op):
        raise TransformError(
            f"cannot {action} a negative padding; use 'tensor.extract_slice' instead"
            f" on the source of type {op.source.type}",
            op.location,
        )


def materialize_padding_value(op: tensor.PadOp, rewriter: Rewriter) -> Value:
    """Return the uniform padding value of `op`. A constant in its region is cloned at `rewriter`."""
    value = op.padding_value
    assert value is not None
    return rewriter.clone(value.op).results[0] if value.op and op.contains(value) else value
