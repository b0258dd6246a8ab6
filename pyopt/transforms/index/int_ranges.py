"""The integer range models of index ops. A range holds whether `index` has 32 or 64 bits."""

from collections.abc import Sequence

from pyopt.analysis.int_range_arithmetic import BINARY_RANGE_FUNCTIONS, infer_cast, infer_comparison
from pyopt.dialects import index as index_ops
from pyopt.interfaces.int_range import InferIntRangeInterface, IntRange, get_range_width
from pyopt.ir import Op, Value, index

_NARROW_WIDTH = 32


def _truncate_range(bounds: IntRange) -> IntRange:
    return infer_cast(bounds, _NARROW_WIDTH, signed=True)


@InferIntRangeInterface.register(index_ops.BinaryOp)
def _infer_binary_range(
    op: index_ops.BinaryOp, result: Value, operand_ranges: Sequence[IntRange]
) -> IntRange:
    function = BINARY_RANGE_FUNCTIONS[op.name.removeprefix("index.")]
    wide_range, narrow_range = function(*operand_ranges), function(*map(_truncate_range, operand_ranges))
    truncated_range = _truncate_range(wide_range)
    # Only the ops that end in `s` or `u` can differ in their low bits.
    if op.name[-1] not in "su" or truncated_range.union(narrow_range) == truncated_range:
        return wide_range
    return wide_range.union(infer_cast(narrow_range, index.width, signed=op.name.endswith("s")))


@InferIntRangeInterface.register(index_ops.CmpOp)
def _infer_comparison_range(
    op: index_ops.CmpOp, result: Value, operand_ranges: Sequence[IntRange]
) -> IntRange:
    narrow_result = infer_comparison(op.predicate, *map(_truncate_range, operand_ranges))
    return infer_comparison(op.predicate, *operand_ranges).union(narrow_result)


@InferIntRangeInterface.register(index_ops.CastOp)
def _infer_cast_range(
    op: index_ops.CastOp, result: Value, operand_ranges: Sequence[IntRange]
) -> IntRange | None:
    if not operand_ranges[0].width:
        return None
    width, is_signed = get_range_width(result.type), isinstance(op, index_ops.CastSOp)
    wide_range = infer_cast(operand_ranges[0], width, is_signed)
    return (
        wide_range
        if result.type is index
        else wide_range.union(infer_cast(_truncate_range(operand_ranges[0]), width, is_signed))
    )


@InferIntRangeInterface.register(index_ops.SizeOfOp)
def _infer_width_range(op: Op, result: Value, operand_ranges: Sequence[IntRange]) -> IntRange:
    return IntRange.from_bounds(index.width, _NARROW_WIDTH, index.width)
