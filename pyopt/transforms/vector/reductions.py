"""Lowers `vector.multi_reduction` and `vector.scan`."""

import math
from collections.abc import Sequence

from pyopt.dialects import vector
from pyopt.dialects.vector.common import Dim, get_vector_dims, get_vector_type
from pyopt.ir import Value
from pyopt.rewrite import PatternSet, Rewriter, pattern
from pyopt.transforms.vector.builder import (
    Position,
    VectorBuilder,
    check_unrolling,
    get_region_mask,
    has_arith_element_type,
)


def collapse_vector_dims(dims: Sequence[Dim]) -> Dim:
    return math.prod([size for size, _ in dims]), any(is_scalable for _, is_scalable in dims)


def _reshape_if_needed(builder: VectorBuilder, value: Value, dims: list[Dim]) -> Value:
    return value if get_vector_dims(value.type) == dims else builder.reshape(value, dims)


def get_multi_reduction_lowering_patterns(strategy: str = "innerparallel") -> PatternSet:
    """Return patterns that reshape the source to 2-D, and combine ("innerparallel") or reduce
    ("innerreduction") its rows.
    """

    @pattern(vector.MultiDimReductionOp)
    def lower_multi_reduction(op: vector.MultiDimReductionOp, rewriter: Rewriter) -> bool:
        if not has_arith_element_type(op.source):
            return False
        builder, dims, reduction_dims = (
            VectorBuilder.create_before(op, rewriter),
            get_vector_dims(op.source.type),
            sorted(op.reduction_dims),
        )
        parallel_dims = [dim for dim in range(len(dims)) if dim not in reduction_dims]
        is_inner_parallel = strategy == "innerparallel"
        dim_groups = [
            dim_group
            for dim_group in (
                (reduction_dims, parallel_dims) if is_inner_parallel else (parallel_dims, reduction_dims)
            )
            if dim_group
        ]
        matrix_dims = [collapse_vector_dims([dims[dim] for dim in dim_group]) for dim_group in dim_groups]
        if sum(get_vector_type(op.source).scalable) > 1 or any(
            is_scalable for _, is_scalable in matrix_dims[:-1]
        ):
            return False
        check_unrolling(op, [size for size, _ in matrix_dims[:-1]])
        if not reduction_dims:
            return builder.replace(
                op, builder.select(get_region_mask(op), builder.combine(op.kind, op.source, op.acc), op.acc)
            )

        def reshape_to_matrix(value: Value) -> Value:
            return _reshape_if_needed(
                builder,
                builder.transpose(value, [dim for dim_group in dim_groups for dim in dim_group]),
                matrix_dims,
            )

        mask = (source_mask := get_region_mask(op)) and reshape_to_matrix(source_mask)
        source = reshape_to_matrix(op.source)
        if not parallel_dims:
            return builder.replace(op, builder.reduce(op.kind, source, op.acc, mask))
        result = acc = _reshape_if_needed(builder, op.acc, [matrix_dims[is_inner_parallel]])

        def reduce_row(position: Position) -> Value:
            row, row_acc = builder.extract(source, *position), builder.extract(acc, *position)
            return builder.reduce(op.kind, row, row_acc, mask and builder.extract(mask, *position))

        if is_inner_parallel:
            for step in range(matrix_dims[0][0]):
                row, row_mask = builder.extract(source, step), mask and builder.extract(mask, step)
                result = builder.select(row_mask, builder.combine(op.kind, row, result), result)
        else:
            result = builder.insert_subvectors(builder.create_constant(0, acc.type), 1, reduce_row)
        return builder.replace(op, _reshape_if_needed(builder, result, get_vector_dims(op.result.type)))

    return PatternSet(lower_multi_reduction)


@pattern(vector.ScanOp)
def lower_scan(op: vector.ScanOp, rewriter: Rewriter) -> bool:
    vector_type, dim, builder = get_vector_type(op.source), op.reduction_dim, VectorBuilder(rewriter)
    if vector_type.is_scalable or not has_arith_element_type(op.source):
        return False
    check_unrolling(op, [vector_type.shape[dim]])
    sizes = [1 if other_dim == dim else size for other_dim, size in enumerate(vector_type.shape)]

    def get_offsets(step: int) -> list[int]:
        return [step * (other_dim == dim) for other_dim in range(vector_type.rank)]

    if op.inclusive:
        accumulator = builder.extract_slice(op.source, get_offsets(0), sizes)
    else:
        accumulator = builder.reshape(op.initial_value, [(size, False) for size in sizes])
    result = builder.insert_slice(accumulator, builder.create_poison(vector_type), get_offsets(0))
    for step in range(1, vector_type.shape[dim]):
        accumulator = builder.combine(
            op.kind,
            accumulator,
            builder.extract_slice(op.source, get_offsets(step - (not op.inclusive)), sizes),
        )
        result = builder.insert_slice(accumulator, result, get_offsets(step))
    return builder.replace(op, result, builder.reshape(accumulator, get_vector_dims(op.initial_value.type)))
