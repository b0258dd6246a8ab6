"""Lowers broadcasts, transposes, shape casts, strided slices and interleaves to extracts, inserts and
shuffles.
"""

import math

from pyopt.dialects import vector
from pyopt.dialects.indexing_utils import invert_permutation
from pyopt.dialects.vector.common import UNIT_DIM, get_vector_dims, get_vector_type, make_vector_type
from pyopt.ir import Op, TransformError, Value, VectorType, get_element_type_or_self
from pyopt.rewrite import PatternSet, Rewriter, pattern
from pyopt.transforms.vector.builder import (
    Position,
    VectorBuilder,
    check_unrolling,
    delinearize,
    iterate_positions,
    linearize,
)


@pattern(vector.BroadcastOp)
def lower_broadcast(op: vector.BroadcastOp, rewriter: Rewriter) -> bool:
    """Unroll the outermost dimension of the broadcast `op`, unless its source is a scalar.

    broadcast %v : 4 to 2x4    ->    insert %v, (insert %v, poison[0])[1]
    """
    source, vector_type, builder = op.source.type, get_vector_type(op.result), VectorBuilder(rewriter)
    if not isinstance(source, VectorType) or source is vector_type:
        return False
    dims = get_vector_dims(vector_type)
    if source.rank <= 1 and vector_type.rank == 1:
        return builder.replace(op, builder.broadcast(builder.extract(op.source, *[0] * source.rank), dims))
    if vector_type.scalable[0]:
        return False
    check_unrolling(op, vector_type.shape[:-1])
    if source.rank == vector_type.rank and source.shape[0] == vector_type.shape[0]:
        return builder.replace(
            op,
            builder.insert_subvectors(
                builder.create_poison(vector_type),
                1,
                lambda position: builder.broadcast(builder.extract(op.source, *position), dims[1:]),
            ),
        )
    row = builder.broadcast(
        op.source if source.rank < vector_type.rank else builder.extract(op.source, 0), dims[1:]
    )
    return builder.replace(
        op, builder.insert_subvectors(builder.create_poison(vector_type), 1, lambda _: row)
    )


def is_order_preserving(op: vector.TransposeOp) -> bool:
    """Return whether `op` permutes only unit dimensions."""
    dims = get_vector_dims(op.vector.type)
    non_unit_dims = [dim for dim in op.permutation if dims[dim] != UNIT_DIM]
    return non_unit_dims == sorted(non_unit_dims)


def _lower_transpose_elementwise(op: vector.TransposeOp, builder: VectorBuilder) -> bool:
    source, permutation = get_vector_type(op.vector), op.permutation
    depth = max([dim + 1 for dim, source_dim in enumerate(permutation) if dim != source_dim], default=0)
    if source.rank == 2 and UNIT_DIM in get_vector_dims(source):
        return builder.replace(op, builder.reshape(op.vector, get_vector_dims(op.result.type)))
    if any(source.scalable[:depth]):
        return False
    check_unrolling(op, source.shape[:depth])
    result = builder.create_poison(op.result.type)
    for position in iterate_positions(source.shape[:depth]):
        result = builder.insert(
            builder.extract(op.vector, *position), result, *[position[dim] for dim in permutation[:depth]]
        )
    return builder.replace(op, result)


def _transpose_16x16(matrix: Value, builder: VectorBuilder) -> Value:
    """Transpose `matrix` in four rounds of shuffles of two rows, each of which is one AVX-512 instruction."""

    def repeat_per_block(*lanes: int) -> list[int]:
        return [block_start + lane for block_start in range(0, 16, 4) for lane in lanes]

    def select_blocks(first_block: int) -> list[int]:
        return [4 * block + lane for block in range(first_block, 8, 2) for lane in range(4)]

    rows = [builder.extract(matrix, row) for row in range(16)]
    for distance, masks in (
        (1, (repeat_per_block(0, 16, 1, 17), repeat_per_block(2, 18, 3, 19))),
        (2, (repeat_per_block(0, 1, 16, 17), repeat_per_block(2, 3, 18, 19))),
    ):
        rows = [
            builder.shuffle(rows[row], rows[row + distance], mask)
            for row in range(16)
            if not row & distance
            for mask in masks
        ]
    for distance in (4, 8):
        rows = [
            builder.shuffle(rows[row & ~distance], rows[row | distance], select_blocks(bool(row & distance)))
            for row in range(16)
        ]
    return builder.insert_subvectors(
        builder.create_poison(matrix.type), 1, lambda position: rows[position[0]]
    )


def _lower_transpose_to_shuffle(op: vector.TransposeOp, builder: VectorBuilder, strategy: str) -> bool:
    source, result = get_vector_type(op.vector), get_vector_type(op.result)
    if source.is_scalable or sum([size > 1 for size in source.shape]) != 2 or is_order_preserving(op):
        return _lower_transpose_elementwise(op, builder)
    if strategy == "shuffle_16x16" and [size for size in source.shape if size > 1] == [16, 16]:
        transposed_matrix = _transpose_16x16(builder.reshape(op.vector, [(16, False)] * 2), builder)
        return builder.replace(op, builder.reshape(transposed_matrix, get_vector_dims(result)))
    check_unrolling(op, source.shape)
    inverse_permutation = invert_permutation(op.permutation)
    lanes = [
        linearize([position[dim] for dim in inverse_permutation], source.shape)
        for position in iterate_positions(result.shape)
    ]
    flat_vector = builder.reshape(op.vector, [(len(lanes), False)])
    return builder.replace(
        op, builder.reshape(builder.shuffle(flat_vector, flat_vector, lanes), get_vector_dims(result))
    )


def get_transpose_lowering_patterns(strategy: str = "eltwise") -> PatternSet:
    """Return transpose lowerings: "eltwise" moves each element or row, "shuffle_1d" shuffles a flat matrix,
    and "shuffle_16x16" does too, except that it shuffles the rows of a 16x16 matrix.
    """
    if strategy not in ("eltwise", "shuffle_1d", "shuffle_16x16"):
        raise TransformError(
            f"expected the transpose lowering strategy eltwise, shuffle_1d or shuffle_16x16,"
            f" but got '{strategy}'"
        )

    @pattern(vector.TransposeOp)
    def lower_transpose(op: vector.TransposeOp, rewriter: Rewriter) -> bool:
        if strategy == "eltwise":
            return _lower_transpose_elementwise(op, VectorBuilder(rewriter))
        return _lower_transpose_to_shuffle(op, VectorBuilder(rewriter), strategy)

    return PatternSet(lower_transpose)


@pattern(vector.ShapeCastOp)
def lower_shape_cast(op: vector.ShapeCastOp, rewriter: Rewriter) -> bool:
    """Lower `op` by copying the longest contiguous chunks that lie within one row of both shapes."""
    source, result, builder = (
        get_vector_dims(op.source.type),
        get_vector_dims(op.result.type),
        VectorBuilder(rewriter),
    )
    suffix = []
    while source and result and source[-1] == result[-1]:
        suffix.append(source.pop())
        result.pop()
    if any(is_scalable for _, is_scalable in source + result):
        return False
    source_shape, result_shape = [size for size, _ in source], [size for size, _ in result]
    chunk_size = math.gcd(source_shape[-1], result_shape[-1]) if source_shape and result_shape else 1
    check_unrolling(op, [chunk_count := math.prod(source_shape) // chunk_size])
    dest = builder.create_poison(op.result.type)
    if chunk_size == 1:
        for linear_index in range(chunk_count):
            chunk = (
                builder.extract(op.source, *delinearize(linear_index, source_shape))
                if source_shape or not suffix
                else op.source
            )
            dest = (
                builder.insert(chunk, dest, *delinearize(linear_index, result_shape))
                if result_shape or not suffix
                else chunk
            )
        return builder.replace(op, dest)
    poison_row = builder.create_poison(
        make_vector_type([result[-1], *reversed(suffix)], get_element_type_or_self(op.result.type))
    )
    source_row = result_row = poison_row
    for linear_index in range(0, chunk_count * chunk_size, chunk_size):
        *old_row, old_offset = delinearize(linear_index, source_shape)
        *new_row, new_offset = delinearize(linear_index, result_shape)
        source_row = source_row if old_offset else builder.extract(op.source, *old_row)
        chunk = builder.extract_slice(source_row, [old_offset], [chunk_size])
        result_row = builder.insert_slice(
            chunk, result_row if new_offset else poison_row, [new_offset] + [0] * len(suffix)
        )
        if new_offset + chunk_size == result_shape[-1]:
            dest = builder.insert(result_row, dest, *new_row)
    return builder.replace(op, dest)


def _check_shuffles(op: Op, shape: tuple[int, ...]) -> None:
    """Check the unrolling limit for the rows of `shape` (one shuffle each) and for the lanes of a row."""
    check_unrolling(op, shape[:-1])
    check_unrolling(op, shape[-1:])


@pattern(vector.ExtractStridedSliceOp)
def lower_extract_strided_slice(op: vector.ExtractStridedSliceOp, rewriter: Rewriter) -> bool:
    builder, vector_type, depth = VectorBuilder(rewriter), get_vector_type(op.result), len(op.offsets) - 1
    if vector_type.is_scalable or depth < 0:
        return False
    _check_shuffles(op, vector_type.shape[: depth + 1])

    def create_row(position: Position) -> Value:
        source_row = builder.extract(
            op.source, *[offset + coordinate for offset, coordinate in zip(op.offsets, position)]
        )
        return builder.shuffle(source_row, source_row, range(op.offsets[-1], op.offsets[-1] + op.sizes[-1]))

    return builder.replace(
        op, builder.insert_subvectors(builder.create_poison(vector_type), depth, create_row)
    )


@pattern(vector.InsertStridedSliceOp)
def lower_insert_strided_slice(op: vector.InsertStridedSliceOp, rewriter: Rewriter) -> bool:
    builder, source_type, result = VectorBuilder(rewriter), get_vector_type(op.value_to_store), op.dest
    if get_vector_type(result).is_scalable:
        return False
    if not source_type.rank:
        return builder.replace(op, builder.insert(builder.extract(op.value_to_store), result, *op.offsets))
    _check_shuffles(op, (*source_type.shape[:-1], get_vector_type(result).shape[-1]))
    *outer_offsets, inner_offset = op.offsets
    length, lanes = source_type.shape[-1], range(get_vector_type(result).shape[-1])
    for position in iterate_positions(source_type.shape[:-1]):
        dest_position = [
            offset + coordinate
            for offset, coordinate in zip(
                outer_offsets, [0] * (len(outer_offsets) - len(position)) + list(position)
            )
        ]
        row = builder.extract(op.value_to_store, *position)
        if length != len(lanes):
            widened_row = builder.shuffle(row, row, [min(lane, length - 1) for lane in lanes])
            shuffle_mask = [
                lane - inner_offset if 0 <= lane - inner_offset < length else len(lanes) + lane
                for lane in lanes
            ]
            row = builder.shuffle(widened_row, builder.extract(result, *dest_position), shuffle_mask)
        result = builder.insert(row, result, *dest_position)
    return builder.replace(op, result)


@pattern(vector.InterleaveOp)
def lower_interleave(op: vector.InterleaveOp, rewriter: Rewriter) -> bool:
    builder, vector_type = VectorBuilder(rewriter), get_vector_type(op.result)
    if vector_type.is_scalable:
        return False
    _check_shuffles(op, vector_type.shape)
    lanes = [lane // 2 + lane % 2 * vector_type.shape[-1] // 2 for lane in range(vector_type.shape[-1])]

    def create_row(position: Position) -> Value:
        lhs, rhs = [builder.extract(operand, *position) if position else operand for operand in op.operands]
        return builder.shuffle(lhs, rhs, lanes)

    return builder.replace(
        op, builder.insert_subvectors(builder.create_poison(vector_type), vector_type.rank - 1, create_row)
    )


@pattern(vector.DeinterleaveOp)
def lower_deinterleave(op: vector.DeinterleaveOp, rewriter: Rewriter) -> bool:
    builder, vector_type = VectorBuilder(rewriter), get_vector_type(op.res1)
    if vector_type.is_scalable:
        return False
    _check_shuffles(op, vector_type.shape)

    def create_result(first_lane: int) -> Value:
        def create_row(position: Position) -> Value:
            source_row = builder.extract(op.source, *position)
            return builder.shuffle(source_row, source_row, range(first_lane, 2 * vector_type.shape[-1], 2))

        return builder.insert_subvectors(builder.create_poison(vector_type), vector_type.rank - 1, create_row)

    return builder.replace(op, create_result(0), create_result(1))


LOWER_BROADCASTS = PatternSet(lower_broadcast)
lower_shape_cast.inverse_names = ("convert_from_elements_to_shape_cast",)
LOWER_SHAPE_CASTS = PatternSet(lower_shape_cast)
LOWER_SLICES = PatternSet(
    lower_extract_strided_slice, lower_insert_strided_slice, lower_interleave, lower_deinterleave
)
