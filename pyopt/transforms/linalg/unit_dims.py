"""Drops the loops and operand dimensions of size 1 from `linalg.generic` and `tensor.pad`.

    linalg.generic ins(%t : tensor<1x5xf32>) outs(%u : tensor<1x5xf32>)

becomes

    expand_shape (linalg.generic ins(collapse_shape %t : tensor<5xf32>) outs(collapse_shape %u))

With `use_slices`, rank-reducing slices replace the reshapes.
"""

from collections.abc import Collection, Sequence
from functools import partial

from pyopt.dialects import linalg, memref, tensor
from pyopt.dialects.indexing_utils import drop_indices
from pyopt.interfaces.shapes import ValueDim
from pyopt.ir import (
    AffineConstant,
    AffineDim,
    AffineExpr,
    AffineMap,
    IntOrValue,
    MemRefType,
    Op,
    TensorType,
    Value,
    fold_to_int_or_value,
    get_shape,
)
from pyopt.ir.blocks import drain_list
from pyopt.rewrite import Pattern, PatternSet, Rewriter, pattern
from pyopt.rewrite.greedy import apply_patterns
from pyopt.rewrite.patterns import get_canonicalization_patterns
from pyopt.transforms.affine.builders import get_or_create_index_value
from pyopt.transforms.canonicalize import simplify_regions
from pyopt.transforms.linalg.body_utils import build_generic_with_body
from pyopt.transforms.linalg.canonicalize import fills
from pyopt.transforms.linalg.elementwise_fusion.operands import get_operand_entries, set_generic_operands
from pyopt.transforms.tensor.canonicalize import sizes as size_patterns
from pyopt.transforms.tensor.dim_resolution import get_dim_resolution_patterns
from pyopt.transforms.tensor.empty_folding import get_fold_tensor_empty_patterns
from pyopt.transforms.tensor.slices import get_insert_slice_rewriter
from pyopt.transforms.tensor.splats import materialize_padding_value
from pyopt.transforms.utils.shapes import create_empty_like, get_mixed_sizes
lazy from pyopt.analysis.value_bounds import are_equal


def _compute_reassociation(rank: int, unit_dims: Collection[int]) -> list[list[int]]:
    """Return the groups that merge each of `unit_dims` into the preceding kept dimension, or the first."""
    kept_dims = [dim for dim in range(rank) if dim not in unit_dims]
    if not kept_dims:
        return []
    return [
        list(range(start_dim, end_dim))
        for start_dim, end_dim in zip([0, *kept_dims[1:]], [*kept_dims[1:], rank])
    ]


def _is_collapsible(value: Value) -> bool:
    """Return whether `value` has neither a layout nor an encoding, which could depend on its rank."""
    if isinstance(value.type, MemRefType):
        return value.type.layout is None
    return value.type_as(TensorType).encoding is None


def _collapse_value(rewriter: Rewriter, value: Value, unit_dims: Collection[int], use_slices: bool) -> Value:
    """Return the tensor or memref `value` without `unit_dims`."""
    if not unit_dims:
        return value
    rank, is_tensor = len(get_shape(value.type)), isinstance(value.type, TensorType)
    if use_slices:
        build_slice = tensor.ExtractSliceOp.build if is_tensor else memref.SubViewOp.build
        sizes = get_mixed_sizes(rewriter, value)
        return rewriter.value(build_slice(value, [0] * rank, sizes, dropped=unit_dims))
    build_collapse = tensor.CollapseShapeOp.build if is_tensor else memref.CollapseShapeOp.build
    return rewriter.value(build_collapse(value, _compute_reassociation(rank, unit_dims)))


def _get_expanded_sizes(rewriter: Rewriter, value: Value, unit_dims: Collection[int]) -> list[IntOrValue]:
    sizes = get_mixed_sizes(rewriter, value)
    for dim in sorted(unit_dims):
        sizes.insert(dim, 1)
    return sizes


def _expand_value(rewriter: Rewriter, value: Value, unit_dims: Collection[int]) -> Value:
    """Return the tensor `value` with additional dimensions of size 1 at the result indices `unit_dims`."""
    sizes = _get_expanded_sizes(rewriter, value, unit_dims)
    return rewriter.value(
        tensor.ExpandShapeOp.build(value, _compute_reassociation(len(sizes), unit_dims), sizes)
    )


def _insert_full_slice(rewriter: Rewriter, value: Value, dest: Value) -> Value:
    sizes = get_mixed_sizes(rewriter, dest)
    return rewriter.value(tensor.InsertSliceOp.build(value, dest, [0] * len(sizes), sizes))


def _find_kept_loops(op: linalg.GenericOp) -> list[int]:
    """Return the loops of `op` whose size is not 1, and those of size 1 that an indexing map requires.

    A dimension that `i + k` indexes may be longer than loop `i`, but one that `i` alone indexes may not.
    """
    size_sources = [ValueDim(*source) for source in op.get_loop_size_sources()]
    kept_loops = {loop for loop, (value, dim) in enumerate(size_sources) if get_shape(value.type)[dim] != 1}
    compound_indices = [
        (ValueDim(value, dim), expr)
        for value, indexing_map in zip(op.operands, op.indexing_maps)
        for dim, expr in enumerate(indexing_map.results)
        if not isinstance(expr, AffineDim)
    ]
    while True:
        loop_exprs = [AffineDim(loop) if loop in kept_loops else 0 for loop in range(op.loop_count)]
        required_loops = {
            loop
            for size, expr in compound_indices
            if isinstance(new_expr := expr.replace(loop_exprs), AffineDim)
            and not are_equal(size, size_sources[new_expr.position])
            for loop in expr.get_used_dims()
        }
        if required_loops <= kept_loops:
            return sorted(kept_loops)
        kept_loops |= required_loops


def drop_generic_unit_dims(op: linalg.GenericOp, rewriter: Rewriter, *, use_slices: bool = False) -> bool:
    """Drop the loops of size 1 of `op` and the dimensions they index, and return whether `op` changed."""
    kept_loops = _find_kept_loops(op)
    old_indices: list[AffineExpr | int] = [
        AffineDim(kept_loops.index(loop)) if loop in kept_loops else 0 for loop in range(op.loop_count)
    ]
    new_to_old_map = AffineMap(len(kept_loops), 0, old_indices)
    indexing_maps = [indexing_map.compose(new_to_old_map) for indexing_map in op.indexing_maps]
    operand_unit_dims = [
        [
            dim
            for dim, (size, expr) in enumerate(
                zip(linalg.get_operand_shape(value.type), indexing_map.results)
            )
            if size == 1 and isinstance(expr, AffineConstant) and expr.value == 0
        ]
        for value, indexing_map in zip(op.operands, indexing_maps)
    ]
    if len(kept_loops) == op.loop_count and not any(operand_unit_dims):
        return False
    if not all(_is_collapsible(value) for value, dims in zip(op.operands, operand_unit_dims) if dims):
        return False
    builder = rewriter.before(op)
    operands = [
        _collapse_value(builder, value, dims, use_slices)
        for value, dims in zip(op.operands, operand_unit_dims)
    ]
    indexing_maps = [
        indexing_map.with_results(drop_indices(indexing_map.results, dims))
        for indexing_map, dims in zip(indexing_maps, operand_unit_dims)
    ]
    index_ops = op.get_index_ops()
    new_op = builder.insert(
        build_generic_with_body(op, operands, indexing_maps, [op.iterator_types[loop] for loop in kept_loops])
    )
    for index_op in index_ops:
        if index_op.dim in kept_loops:
            builder.update(index_op, dim=kept_loops.index(index_op.dim))
        else:
            builder.replace(index_op, [get_or_create_index_value(builder.before(index_op), 0)])
    tensor_inits = [
        (init, dims)
        for init, dims in zip(op.inits, operand_unit_dims[len(op.inputs) :])
        if isinstance(init.type, TensorType)
    ]
    results = list(new_op.results)
    for result_index, (result, (init, dims)) in enumerate(zip(new_op.results, tensor_inits)):
        if dims:
            results[result_index] = (
                _insert_full_slice(builder, result, init)
                if use_slices
                else _expand_value(builder, result, dims)
            )
    builder.replace(op, results, replacement_op=new_op)
    return True


def drop_pad_unit_dims(op: tensor.PadOp, rewriter: Rewriter, *, use_slices: bool = False) -> bool:
    """Drop the unpadded dimensions of size 1 of `op`, and return whether `op` changed."""
    result_type = op.result.type_as(TensorType)
    unit_dims = [
        dim
        for dim, (size, low_padding, high_padding) in enumerate(
            zip(get_shape(op.source.type), op.low, op.high)
        )
        if size == result_type.shape[dim] == 1
        and fold_to_int_or_value(low_padding) == fold_to_int_or_value(high_padding) == 0
    ]
    if not unit_dims or op.padding_value is None or not all(map(_is_collapsible, (op.source, op.result))):
        return False
    # Static paddings of a static source dimension require a static result dimension.
    low_padding, high_padding = [
        [
            pad_size if source_size is not None and size is None else fold_to_int_or_value(pad_size)
            for pad_size, source_size, size in zip(pad_sizes, get_shape(op.source.type), result_type.shape)
        ]
        for pad_sizes in (op.low, op.high)
    ]
    builder = rewriter.before(op)
    new_op = builder.insert(
        tensor.PadOp.build(
            _collapse_value(builder, op.source, unit_dims, use_slices),
            drop_indices(low_padding, unit_dims),
            drop_indices(high_padding, unit_dims),
            materialize_padding_value(op, builder),
            nofold=op.nofold,
            result=result_type.with_shape(drop_indices(result_type.shape, unit_dims)),
        )
    )
    if use_slices:
        sizes = _get_expanded_sizes(builder, new_op.result, unit_dims)
        dest = builder.value(tensor.EmptyOp.build(sizes, result_type.element_type))
        result = _insert_full_slice(builder, new_op.result, dest)
    else:
        result = _expand_value(builder, new_op.result, unit_dims)
    builder.replace(op, [result], replacement_op=new_op)
    return True


def _get_static_unit_dims(value: Value) -> list[int]:
    """Return the dimensions of size 1 of the tensor `value`, or none if it cannot be collapsed."""
    return [dim for dim, size in enumerate(get_shape(value.type)) if size == 1 and _is_collapsible(value)]


def _compute_slice_reassociation(rank: int, unit_dims: Sequence[int]) -> list[list[int]]:
    """Return the groups that merge each of `unit_dims` into the following kept dimension, or the last."""
    mirrored_groups = _compute_reassociation(rank, [rank - 1 - dim for dim in unit_dims])
    return [[rank - 1 - dim for dim in reversed(dim_group)] for dim_group in reversed(mirrored_groups)]


@pattern(tensor.ExtractSliceOp)
def reduce_extract_slice_rank(op: tensor.ExtractSliceOp, rewriter: Rewriter) -> bool:
    """Rewrite `op` from `extract_slice to 1x4` to `expand_shape (extract_slice to 4)`."""
    if not (unit_dims := _get_static_unit_dims(op.result)):
        return False
    result_type = op.result.type_as(TensorType)
    reduced_type = result_type.with_shape(drop_indices(result_type.shape, unit_dims))
    reduced_slice = rewriter.value(tensor.ExtractSliceOp(op.source, *op.slice, result=reduced_type))
    reassociation = _compute_slice_reassociation(result_type.rank, unit_dims)
    sizes = [op.sizes[dim] for dim in op.kept_dims]
    rewriter.replace(op, [rewriter.value(tensor.ExpandShapeOp.build(reduced_slice, reassociation, sizes))])
    return True


@pattern(tensor.InsertSliceLike)
def reduce_insert_slice_rank(op: tensor.InsertSliceLike, rewriter: Rewriter) -> bool:
    """Rewrite `op` from `insert_slice %t : 1x4` to `insert_slice (collapse_shape %t : 4)`."""
    if not (unit_dims := _get_static_unit_dims(op.source)):
        return False
    reassociation = _compute_slice_reassociation(len(get_shape(op.source.type)), unit_dims)
    builder = get_insert_slice_rewriter(rewriter, op)
    rewriter.update(op, source=builder.value(tensor.CollapseShapeOp.build(op.source, reassociation)))
    return True


@pattern(linalg.GenericOp)
def move_inits_to_inputs(op: linalg.GenericOp, rewriter: Rewriter) -> bool:
    """Turn each init that a parallel `op` reads into an input, and write to a `tensor.empty` instead.

    Dropping the last reduction loop of an op leaves such inits, and elementwise fusion only fuses inputs.
    """
    if op.reduction_loops or not op.has_tensor_semantics:
        return False
    inputs, inits = get_operand_entries(op)
    for init_index, init_entry in enumerate(inits):
        # Any other map may skip elements of the init, or read an element that an earlier iteration wrote.
        if (
            init_entry.argument.uses
            and init_entry.indexing_map.is_permutation
            and _is_collapsible(init_entry.value)
        ):
            inputs.append(init_entry._replace(yielded=None, result=None))
            inits[init_index] = init_entry._replace(
                value=create_empty_like(rewriter.after_value(init_entry.value), init_entry.value),
                argument=op.body.entry.add_argument(init_entry.argument.type),
            )
    if len(inputs) == len(op.inputs):
        return False
    set_generic_operands(op, inputs, inits, rewriter)
    return True


def get_unit_dim_patterns(*, use_slices: bool) -> PatternSet:
    """Return the patterns that drop unit dimensions of `linalg.generic` and `tensor.pad` per `use_slices`."""
    return PatternSet(
        Pattern((linalg.GenericOp,), partial(drop_generic_unit_dims, use_slices=use_slices)),
        Pattern((tensor.PadOp,), partial(drop_pad_unit_dims, use_slices=use_slices)),
    )


def get_unit_dim_cleanup_patterns(*, use_slices: bool) -> PatternSet:
    """Return the patterns that fold reshapes or slices of `get_unit_dim_patterns(use_slices)` into ops."""
    patterns = PatternSet(
        *fills.FILL_PATTERNS,
        *get_canonicalization_patterns(tensor.EmptyOp),
        size_patterns.fold_dim_of_empty,
    )
    if not use_slices:
        patterns += PatternSet(
            reduce_extract_slice_rank,
            reduce_insert_slice_rank,
            *get_canonicalization_patterns(tensor.CollapseShapeOp, tensor.ExpandShapeOp),
        )
    return patterns + get_fold_tensor_empty_patterns() + get_dim_resolution_patterns()


def fold_unit_extent_dims(root: Op, rewriter: Rewriter, *, use_slices: bool = False) -> None:
    """Drop the unit dimensions of the ops under `root`, and simplify the resulting reshapes or slices."""
    for op in drain_list(root.walk_materialized_post_order()):
        if isinstance(op, linalg.GenericOp):
            drop_generic_unit_dims(op, rewriter, use_slices=use_slices)
        elif isinstance(op, tensor.PadOp):
            drop_pad_unit_dims(op, rewriter, use_slices=use_slices)
    patterns = PatternSet(move_inits_to_inputs) + get_unit_dim_cleanup_patterns(use_slices=use_slices)
    apply_patterns(root, patterns, rewriter, simplify_regions=simplify_regions)
