"""Unrolls the outer dimensions of vector ops, which keeps the ops themselves on rows."""

from pyopt.dialects import vector
from pyopt.dialects.vector.common import get_vector_dims, get_vector_type, make_vector_type
from pyopt.ir import Op, VectorType, get_element_type_or_self
from pyopt.rewrite import PatternSet, Rewriter, pattern
from pyopt.transforms.tensor.casts import recreate_op
from pyopt.transforms.vector.builder import VectorBuilder, check_unrolling, get_masking_op, iterate_positions
from pyopt.transforms.vector.shape_lowering import lower_interleave


def _get_unrolled_shape(op: Op, vector_type: VectorType) -> tuple[int, ...]:
    """Return the outer sizes of `vector_type`, up to its innermost or its first scalable dimension."""
    shape = vector_type.shape[: [*vector_type.scalable[:-1], True].index(True)]
    check_unrolling(op, shape)
    return shape


def unroll_rows(op: Op, rewriter: Rewriter) -> bool:
    """Replace `op`, whose vector operands and results have the same outer dimensions, by a copy per row."""
    if get_masking_op(op) or not (shape := _get_unrolled_shape(op, get_vector_type(op.results[0]))):
        return False
    builder = VectorBuilder(rewriter)
    results = [builder.create_poison(result_type) for result_type in op.result_types]
    row_types = [
        make_vector_type(get_vector_dims(result_type)[len(shape) :], get_element_type_or_self(result_type))
        for result_type in op.result_types
    ]
    for position in iterate_positions(shape):
        operands = [
            builder.extract(operand, *position) if isinstance(operand.type, VectorType) else operand
            for operand in op.operands
        ]
        rows = rewriter.insert(recreate_op(op, row_types, operands)).results
        results = [builder.insert(row, result, *position) for row, result in zip(rows, results)]
    return builder.replace(op, *results)


@pattern(vector.FromElementsOp)
def unroll_from_elements(op: vector.FromElementsOp, rewriter: Rewriter) -> bool:
    builder, result_type = VectorBuilder(rewriter), get_vector_type(op.result)
    if not (shape := _get_unrolled_shape(op, result_type)):
        return False
    row_type, elements = result_type.with_shape(result_type.shape[-1:]), iter(op.elements)
    result = builder.insert_subvectors(
        builder.create_poison(result_type),
        len(shape),
        lambda _: builder.value(
            vector.FromElementsOp([next(elements) for _ in range(row_type.element_count)], result=row_type)
        ),
    )
    return builder.replace(op, result)


@pattern(vector.ToElementsOp)
def unroll_to_elements(op: vector.ToElementsOp, rewriter: Rewriter) -> bool:
    if not (shape := _get_unrolled_shape(op, get_vector_type(op.source))):
        return False
    builder = VectorBuilder(rewriter)
    rows = [builder.extract(op.source, *position) for position in iterate_positions(shape)]
    return builder.replace(
        op, *[element for row in rows for element in rewriter.insert(vector.ToElementsOp(row)).results]
    )


@pattern(vector.InterleaveOp)
def convert_interleave_to_shuffle(op: vector.InterleaveOp, rewriter: Rewriter) -> bool | None:
    return get_vector_type(op.result).rank == 1 and lower_interleave.apply(op, rewriter)


UNROLL_BITCASTS = PatternSet(pattern(vector.BitCastOp)(unroll_rows))
UNROLL_GATHERS = PatternSet(pattern(vector.GatherOp)(unroll_rows))
UNROLL_INTERLEAVES = PatternSet(pattern(vector.InterleaveOp, vector.DeinterleaveOp)(unroll_rows))
