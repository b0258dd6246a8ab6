"""Splits a reduction dimension into a parallel and a reduction dimension, without creating loops."""

from collections.abc import Sequence
from typing import NamedTuple

from pyopt.analysis.reductions import drop_overflow_flags
from pyopt.dialects import linalg, tensor
from pyopt.ir import AffineDim, AffineExpr, AffineMap, IntOrValue, Op, TensorType, TransformError, Value, i1
from pyopt.rewrite import Rewriter
from pyopt.transforms.linalg.body_utils import substitute_indices
from pyopt.transforms.linalg.partial_reduction import PartialReduction
from pyopt.transforms.utils.shapes import create_cast_if_needed, get_mixed_sizes


class SplitReductionResult(NamedTuple):
    fills: Sequence[Op]
    op: Op
    merges: Sequence[Op]


def split_reduction(
    op: linalg.StructuredOp,
    factor: int,
    rewriter: Rewriter,
    *,
    insert_dim: int = 0,
    inner_parallel: bool = False,
    scaling: bool = False,
    allocate: bool = False,
) -> SplitReductionResult:
    """Split the first reduction loop of `op`. The partial results get a new dimension at `insert_dim`.

    %r = sum %a : 32 into %b    ->    %p = sum (expand_shape %a : 4x8) into (fill 0 : 4)
                                      %r = sum %p into %b

    The parallel loop has `factor` iterations, and is the outer one unless `inner_parallel`. With `scaling`,
    the inputs keep their shape and are indexed by `k * factor + j`, where `j` is the loop that is reduced.
    """
    partial_reduction = PartialReduction(op)
    loop = op.reduction_loops[0]
    loop_size = _get_checked_loop_size(op, loop, factor, insert_dim, scaling)
    rewriter = rewriter.before(op)
    op = partial_reduction.prepare_op(rewriter)
    new_loop = loop + 1 if inner_parallel or scaling else insert_dim
    dims: list[AffineExpr] = [
        AffineDim(old_entry + (old_entry >= new_loop)) for old_entry in range(op.loop_count)
    ]
    new_is_inner = inner_parallel or scaling
    outer_dim, inner_dim = (
        (dims[loop], AffineDim(new_loop)) if new_is_inner else (AffineDim(new_loop), dims[loop])
    )
    extents = [loop_size // factor, factor] if new_is_inner else [factor, loop_size // factor]
    partial_expr, partial_size = (
        (inner_dim, factor) if inner_parallel and not scaling else (outer_dim, extents[0])
    )
    dims[loop] = outer_dim * extents[1] + inner_dim
    indexing_maps = [
        indexing_map.replace(dims, (), op.loop_count + 1, 0) for indexing_map in op.indexing_maps
    ]
    inputs = op.inputs
    if not scaling:
        for operand_index, indexing_map in enumerate(op.input_maps):
            if loop in indexing_map.dim_positions:
                inputs[operand_index] = _expand_split_dims(
                    rewriter,
                    inputs[operand_index],
                    [dim_loop == loop for dim_loop in indexing_map.dim_positions],
                    extents,
                )
                loop_exprs = zip(indexing_map.dim_positions, indexing_maps[operand_index].results)
                indexing_maps[operand_index] = indexing_maps[operand_index].with_results(
                    [
                        expr
                        for dim_loop, old_entry in loop_exprs
                        for expr in ([outer_dim, inner_dim] if dim_loop == loop else [old_entry])
                    ]
                )
    fill_ops = []
    for result_index, init in enumerate(op.inits):
        sizes, operand_index = get_mixed_sizes(rewriter, init), len(inputs) + result_index
        sizes.insert(insert_dim, partial_size)
        fill_ops.append(
            partial_reduction.create_partial_init(rewriter, result_index, sizes, allocate=allocate)
        )
        indexing_maps[operand_index] = indexing_maps[operand_index].with_results(
            [
                *indexing_maps[operand_index].results[:insert_dim],
                partial_expr,
                *indexing_maps[operand_index].results[insert_dim:],
            ]
        )
    if scaling:
        # No other operand is indexed by a new loop alone, so this one defines their sizes.
        indexing_maps.insert(len(inputs), AffineMap(op.loop_count + 1, 0, [outer_dim, inner_dim]))
        inputs.append(rewriter.value(tensor.EmptyOp.build(extents, i1)))
    iterators = list(op.iterator_types)
    iterators.insert(loop if scaling else new_loop, linalg.PARALLEL)
    inits = [fill.results[0] for fill in fill_ops]
    split_op = rewriter.insert(
        linalg.GenericOp.build(inputs, inits, indexing_maps, iterators, op.body.clone())
    )
    if scaling:
        split_op.body.entry.add_argument(i1, index=len(inputs) - 1)
    substitute_indices(split_op.get_index_ops(), AffineMap(op.loop_count + 1, 0, dims), (), rewriter)
    drop_overflow_flags(split_op, rewriter)
    merge_ops = partial_reduction.merge_and_replace(
        rewriter, split_op.results, [[insert_dim]] * len(fill_ops), "generic"
    )
    return SplitReductionResult(fill_ops[: len(merge_ops)], split_op, merge_ops)


def _get_checked_loop_size(
    op: linalg.StructuredOp, loop: int, factor: int, position: int, scaling: bool
) -> int:
    loop_size = op.static_loop_sizes()[loop]
    if factor < 2:
        raise TransformError(f"expected a split factor of at least 2, but got {factor}")
    if loop_size is None:
        raise TransformError(
            f"expected a static size of reduction loop {loop}, but it is dynamic; use"
            " tile_reduction_using_for"
        )
    if loop_size % factor or not loop_size:
        raise TransformError(
            f"{factor} does not divide {loop_size}, the size of reduction loop {loop}, into non-empty ranges"
        )
    rank = min(op.loop_count, *[len(indexing_map.results) for indexing_map in op.init_maps])
    if not 0 <= position <= rank:
        raise TransformError(
            f"expected 'insert_split_dimension' in the range [0, {rank}], but got {position}"
        )
    for indexing_map in op.init_maps:
        if loop in indexing_map.get_used_dims():
            raise TransformError(
                f"expected init maps that do not use a split reduction loop, but got {indexing_map}"
            )
    for indexing_map in () if scaling else op.input_maps:
        for expr, direct_loop in zip(indexing_map.results, indexing_map.dim_positions):
            if direct_loop is None and loop in expr.get_used_dims():
                raise TransformError(
                    f"cannot split the compound expression '{expr}' of {indexing_map} by a reshape; try"
                    " 'use_scaling_algorithm'"
                )
    return loop_size


def _expand_split_dims(
    rewriter: Rewriter, value: Value, is_split: Sequence[bool], extents: Sequence[int]
) -> Value:
    tensor_type = value.type_as(TensorType)
    shape = [
        extents[0] * extents[1] if is_split_dim else size
        for is_split_dim, size in zip(is_split, tensor_type.shape)
    ]
    value = create_cast_if_needed(rewriter, value, tensor_type.with_shape(shape))
    dim_groups: list[range] = []
    sizes: list[IntOrValue] = []
    for is_split_dim, size in zip(is_split, get_mixed_sizes(rewriter, value)):
        dim_groups.append(range(len(sizes), len(sizes) + 1 + is_split_dim))
        sizes += extents if is_split_dim else [size]
    return rewriter.value(
        tensor.ExpandShapeOp.build(value, [list(dim_group) for dim_group in dim_groups], sizes)
    )
