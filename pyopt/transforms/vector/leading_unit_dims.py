"""Drops the leading unit dimensions of vector ops: operands are extracted, and results are broadcast."""

from pyopt.dialects import vector
from pyopt.dialects.vector.common import UNIT_DIM, get_vector_dims, get_vector_type, make_vector_type
from pyopt.dialects.vector.transfers import infer_transfer_mask_type
from pyopt.ir import AffineMap, Op, Type, Value, VectorType, get_element_type_or_self
from pyopt.rewrite import PatternSet, Rewriter, pattern
from pyopt.transforms.tensor.casts import recreate_op
from pyopt.transforms.vector.builder import VectorBuilder, get_region_mask, is_vector_elementwise
from pyopt.transforms.vector.transfer_utils import (
    clone_with_axes,
    clone_with_fields,
    get_permutation_map,
    get_transfer_axes,
    has_scalar_elements,
)


def count_leading_unit_dims(value_type: Type) -> int:
    """Return the number of leading unit dimensions of `value_type`, excluding its innermost dimension."""
    dims = get_vector_dims(value_type)[:-1]
    return next((dim_index for dim_index, dim in enumerate(dims) if dim != UNIT_DIM), len(dims))


def _drop_leading_dims(builder: VectorBuilder, value: Value, count: int) -> Value:
    return builder.extract(value, *[0] * count) if count and isinstance(value.type, VectorType) else value


def _get_trimmed_type(value: Value, count: int) -> VectorType:
    return make_vector_type(get_vector_dims(value.type)[count:], get_element_type_or_self(value.type))


def _replace_with_broadcast(builder: VectorBuilder, op: Op, value: Value) -> bool:
    return builder.replace(op, builder.broadcast(value, get_vector_dims(op.results[0].type)))


@pattern(vector.ExtractStridedSliceOp)
def trim_extract_strided_slice(op: vector.ExtractStridedSliceOp, rewriter: Rewriter) -> bool:
    if not (unit_dim_count := count_leading_unit_dims(op.source.type)):
        return False
    builder = VectorBuilder(rewriter)
    source = _drop_leading_dims(builder, op.source, unit_dim_count)
    result = builder.extract_slice(source, op.offsets[unit_dim_count:], op.sizes[unit_dim_count:])
    return _replace_with_broadcast(builder, op, result)


@pattern(vector.InsertStridedSliceOp)
def trim_insert_strided_slice(op: vector.InsertStridedSliceOp, rewriter: Rewriter) -> bool:
    source_count, dest_count = map(count_leading_unit_dims, op.operand_types)
    if not source_count and not dest_count:
        return False
    builder = VectorBuilder(rewriter)
    source = _drop_leading_dims(builder, op.value_to_store, source_count)
    dest = _drop_leading_dims(builder, op.dest, dest_count)
    return _replace_with_broadcast(builder, op, builder.insert_slice(source, dest, op.offsets[dest_count:]))


@pattern(vector.InsertOp)
def trim_insert(op: vector.InsertOp, rewriter: Rewriter) -> bool:
    source_count, dest_count = map(count_leading_unit_dims, op.operand_types[:2])
    if not source_count and not dest_count:
        return False
    builder = VectorBuilder(rewriter)
    source = _drop_leading_dims(builder, op.value_to_store, source_count)
    dest = _drop_leading_dims(builder, op.dest, dest_count)
    position = [*op.position, *[0] * source_count][dest_count:]
    return _replace_with_broadcast(builder, op, builder.insert(source, dest, *position))


@pattern(vector.ConstantMaskOp)
def trim_constant_mask(op: vector.ConstantMaskOp, rewriter: Rewriter) -> bool:
    if not (unit_dim_count := count_leading_unit_dims(op.result.type)):
        return False
    builder = VectorBuilder(rewriter)
    trimmed_op = vector.ConstantMaskOp(
        mask_dim_sizes=op.mask_dim_sizes[unit_dim_count:], result=_get_trimmed_type(op.result, unit_dim_count)
    )
    return _replace_with_broadcast(builder, op, builder.value(trimmed_op))


@pattern(vector.TransferOp)
def trim_transfer(op: vector.TransferOp, rewriter: Rewriter) -> bool:
    """Drop the leading unit dimensions of `op` that are in bounds; the others decide about the padding."""
    axes, unit_dim_count = get_transfer_axes(op), count_leading_unit_dims(op.vector_type)
    if op.masking_op or not has_scalar_elements(op):
        return False
    unit_dim_count = next(
        (dim for dim in range(unit_dim_count) if not op.in_bounds[dim] and axes[dim] is not None),
        unit_dim_count,
    )
    if not unit_dim_count:
        return False
    builder, trimmed_type = VectorBuilder(rewriter), _get_trimmed_type(op.vector, unit_dim_count)
    fields: dict[str, object] = (
        {"result": trimmed_type}
        if isinstance(op, vector.TransferReadOp)
        else {"value_to_store": _drop_leading_dims(builder, op.vector, unit_dim_count)}
    )
    if op.mask is not None:
        mask_dims = get_vector_dims(
            infer_transfer_mask_type(
                trimmed_type, get_permutation_map(len(op.indices), axes[unit_dim_count:])
            )
        )
        dropped_count = get_vector_type(op.mask).rank - len(mask_dims)
        fields["mask"] = (
            _drop_leading_dims(builder, op.mask, dropped_count)
            if get_vector_dims(op.mask.type)[dropped_count:] == mask_dims
            else builder.reshape(op.mask, mask_dims)
        )
    trimmed_op = rewriter.insert(
        clone_with_axes(op, axes[unit_dim_count:], op.in_bounds[unit_dim_count:], **fields)
    )
    if isinstance(op, vector.TransferReadOp):
        return _replace_with_broadcast(builder, op, trimmed_op.results[0])
    rewriter.replace_with(op, trimmed_op)
    return True


@pattern(vector.ContractionOp)
def trim_contraction(op: vector.ContractionOp, rewriter: Rewriter) -> bool:
    """Drop the parallel loop of the leading accumulator dimension of `op`, if that is a unit dimension."""
    if not count_leading_unit_dims(op.acc.type):
        return False
    builder = VectorBuilder.create_before(op, rewriter)
    loops_by_operand = [
        [loop or 0 for loop in indexing_map.dim_positions] for indexing_map in op.indexing_maps
    ]
    unit_loop, loop_count = loops_by_operand[2][0], len(op.iterator_types)

    def drop_unit_loop(value: Value, loops: list[int]) -> Value:
        if unit_loop not in loops:
            return value
        dim = loops.index(unit_loop)
        if any(outer_dim != UNIT_DIM for outer_dim in get_vector_dims(value.type)[:dim]):
            value = builder.transpose(
                value, [dim, *[other_dim for other_dim in range(len(loops)) if other_dim != dim]]
            )
        return builder.extract(value, 0)

    lhs, rhs, acc = map(drop_unit_loop, op.operands, loops_by_operand)
    mask = (region_mask := get_region_mask(op)) and drop_unit_loop(region_mask, list(range(loop_count)))
    trimmed_op = clone_with_fields(
        op,
        lhs=lhs,
        rhs=rhs,
        acc=acc,
        result=acc.type,
        indexing_maps=[
            AffineMap.projection(
                loop_count - 1, [loop - (loop > unit_loop) for loop in loops if loop != unit_loop]
            )
            for loops in loops_by_operand
        ],
        iterator_types=[
            iterator_type for loop, iterator_type in enumerate(op.iterator_types) if loop != unit_loop
        ],
    )
    return _replace_with_broadcast(builder, op, builder.insert_masked(mask, trimmed_op)[0])


@pattern(Op)
def trim_elementwise(op: Op, rewriter: Rewriter) -> bool:
    if not is_vector_elementwise(op) or not (unit_dim_count := count_leading_unit_dims(op.results[0].type)):
        return False
    builder = VectorBuilder(rewriter)
    operands = [_drop_leading_dims(builder, operand, unit_dim_count) for operand in op.operands]
    result = builder.value(recreate_op(op, [_get_trimmed_type(op.results[0], unit_dim_count)], operands))
    return _replace_with_broadcast(builder, op, result)


trim_elementwise.applies_to_scalars = False

DROP_LEADING_UNIT_DIMS = PatternSet(
    trim_extract_strided_slice,
    trim_insert_strided_slice,
    trim_insert,
    trim_constant_mask,
    trim_transfer,
    trim_elementwise,
    trim_contraction,
)
"""`addf %a, %b : vector<1x4xf32>` becomes `broadcast (addf (extract %a[0]), (extract %b[0]))`."""
