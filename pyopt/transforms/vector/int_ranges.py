"""The integer range models of the vector ops that rearrange or enumerate elements."""

from collections.abc import Sequence

from pyopt.dialects import vector
from pyopt.interfaces.int_range import InferIntRangeInterface, IntRange, unite_ranges
from pyopt.ir import Op, Value, VectorType, index


@InferIntRangeInterface.register(
    vector.BroadcastOp, vector.ExtractOp, vector.ExtractStridedSliceOp, vector.ShapeCastOp, vector.TransposeOp
)
def _get_source_range(op: Op, result: Value, operand_ranges: Sequence[IntRange]) -> IntRange:
    return operand_ranges[0]


@InferIntRangeInterface.register(vector.InsertOp, vector.InsertStridedSliceOp, vector.ShuffleOp)
def _unite_two_source_ranges(op: Op, result: Value, operand_ranges: Sequence[IntRange]) -> IntRange:
    return operand_ranges[0].union(operand_ranges[1])


@InferIntRangeInterface.register(vector.FromElementsOp)
def _unite_element_ranges(op: Op, result: Value, operand_ranges: Sequence[IntRange]) -> IntRange | None:
    return unite_ranges(operand_ranges)


@InferIntRangeInterface.register(vector.StepOp)
def _infer_step_range(op: Op, result: Value, operand_ranges: Sequence[IntRange]) -> IntRange | None:
    vector_type = result.type_as(VectorType)
    return (
        None
        if vector_type.is_scalable
        else IntRange.from_bounds(index.width, 0, vector_type.element_count - 1)
    )
