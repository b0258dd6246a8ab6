"""The integer range models of arith ops."""

import operator
from collections.abc import Sequence

from pyopt.analysis.int_range_arithmetic import (
    BINARY_RANGE_FUNCTIONS,
    infer_cast,
    infer_comparison,
    infer_wrapping_op,
)
from pyopt.dialects import arith
from pyopt.interfaces.int_range import InferIntRangeInterface, IntRange, get_range_width
from pyopt.ir import Value

_WRAPPING_OPERATORS = {
    arith.AddIOp: operator.add,
    arith.SubIOp: operator.sub,
    arith.MulIOp: operator.mul,
    arith.ShLIOp: operator.lshift,
}


@InferIntRangeInterface.register(arith.IntegerBinaryOp)
def _infer_binary_range(
    op: arith.IntegerBinaryOp, result: Value, ranges: Sequence[IntRange]
) -> IntRange | None:
    if isinstance(op, arith.AddIOp | arith.SubIOp | arith.MulIOp | arith.ShLIOp):
        return infer_wrapping_op(_WRAPPING_OPERATORS[type(op)], ranges[0], ranges[1], op.overflow_flags)
    function = BINARY_RANGE_FUNCTIONS.get(op.name.removeprefix("arith.").removesuffix("i"))
    return function(ranges[0], ranges[1]) if function else None


@InferIntRangeInterface.register(
    arith.ExtSIOp, arith.ExtUIOp, arith.TruncIOp, arith.IndexCastOp, arith.IndexCastUIOp
)
def _infer_cast_range(op: arith.CastOp, result: Value, ranges: Sequence[IntRange]) -> IntRange | None:
    is_signed = isinstance(op, arith.ExtSIOp | arith.IndexCastOp)
    return infer_cast(ranges[0], get_range_width(result.type), is_signed) if ranges[0].width else None


@InferIntRangeInterface.register(arith.CmpIOp)
def _infer_comparison_range(op: arith.CmpIOp, result: Value, ranges: Sequence[IntRange]) -> IntRange | None:
    return infer_comparison(op.predicate, ranges[0], ranges[1]) if ranges[0].width else None


@InferIntRangeInterface.register(arith.SelectOp)
def _infer_select_range(op: arith.SelectOp, result: Value, ranges: Sequence[IntRange]) -> IntRange:
    condition, if_true, if_false = ranges
    if condition.constant is None:
        return if_true.union(if_false)
    return if_true if condition.constant else if_false
