"""Fuses reshapes with structured ops by expanding the iteration space of those ops."""

from collections.abc import Sequence

from pyopt.dialects import linalg, tensor
from pyopt.dialects.reassociation import Reassociation, create_reassociation, infer_collapsed_shape
from pyopt.dialects.shaped import get_static_sizes
from pyopt.ir import AffineDim, AffineExpr, AffineMap, AffineSymbol, IntOrValue, Op, TensorType, Value
from pyopt.ir.dominance import properly_dominates
from pyopt.ir.effects import is_always_reached, is_memory_effect_free
from pyopt.rewrite import PatternSet, Rewriter, pattern, requires_producer
from pyopt.transforms.affine.builders import get_or_create_index_value
from pyopt.transforms.linalg.body_utils import build_generic_with_body, substitute_indices
from pyopt.transforms.linalg.elementwise_fusion.fusion import ControlFusionFn, has_single_use
from pyopt.transforms.utils.shapes import create_cast_if_needed, create_folded_dim, get_mixed_sizes
lazy from pyopt.analysis.speculation import can_speculate


def is_fusable_by_expansion(op: Op | None, operand_index: int) -> bool:
    """Return whether `expand_loops` can expand operand `operand_index` of `op`."""
    return (
        isinstance(op, linalg.StructuredOp)
        and op.has_tensor_semantics
        and all(indexing_map.is_projected_permutation for indexing_map in op.indexing_maps)
        and bool(op.indexing_maps[operand_index].results)
        and not any(getattr(operand_type, "encoding", None) for operand_type in op.operand_types)
    )


def expand_loops(
    op: linalg.StructuredOp,
    operand_index: int,
    groups: Reassociation,
    sizes: Sequence[IntOrValue],
    rewriter: Rewriter,
    expanded_operand: Value | None = None,
) -> linalg.StructuredOp:
    """Split the loops of `op` so that operand `operand_index` expands to `groups` of `sizes`; return the new
    op.

    The operands are expanded to match, and the results are collapsed. The iteration order is preserved.
    `expanded_operand` is that operand in its new shape, if such a value already exists.
    """
    split_sizes: dict[int | None, list[IntOrValue]] = {
        loop: [sizes[dim] for dim in loop_group]
        for loop, loop_group in zip(op.indexing_maps[operand_index].dim_positions, groups)
    }
    split_sizes = {loop: factors for loop, factors in split_sizes.items() if len(factors) > 1}
    new_loops = create_reassociation([len(split_sizes.get(loop, [0])) for loop in range(op.loop_count)])
    new_loop_count = sum(map(len, new_loops))
    operand_loop_groups = [
        [new_loops[loop] for loop in indexing_map.dim_positions if loop is not None]
        for indexing_map in op.indexing_maps
    ]
    operands = [
        (i == operand_index and expanded_operand)
        or create_expand_shape(rewriter, value, [split_sizes.get(dim) for dim in indexing_map.dim_positions])
        for i, (value, indexing_map) in enumerate(zip(op.operands, op.indexing_maps))
    ]
    indexing_maps = [
        AffineMap.projection(new_loop_count, [loop for loop_group in dims for loop in loop_group])
        for dims in operand_loop_groups
    ]
    iterator_types = [
        iterator_type for iterator_type, loop_group in zip(op.iterator_types, new_loops) for _ in loop_group
    ]
    new_op: linalg.StructuredOp
    if isinstance(op, linalg.FillOp | linalg.CopyOp):
        new_op = rewriter.insert(type(op)(operands[:1], operands[1:], **op.properties))
    elif isinstance(op, linalg.TransposeOp):
        permutation = tuple(map(indexing_maps[0].dim_positions.index, indexing_maps[1].dim_positions))
        new_op = rewriter.insert(linalg.TransposeOp(operands[:1], operands[1:], permutation=permutation))
    else:
        new_op = rewriter.insert(build_generic_with_body(op, operands, indexing_maps, iterator_types))
    old_loop_exprs: list[AffineExpr] = []
    for loop_group in new_loops:
        old_loop_exprs.append(AffineDim(loop_group[0]))
        for loop in loop_group[1:]:
            old_loop_exprs[-1] = AffineDim(loop) + old_loop_exprs[-1] * AffineSymbol(loop)
    extents = [size for loop in range(op.loop_count) for size in split_sizes.get(loop, [0])]
    substitute_indices(
        new_op.get_index_ops(), AffineMap(new_loop_count, new_loop_count, old_loop_exprs), extents, rewriter
    )
    results = []
    for value, old_result, dims in zip(new_op.results, op.results, operand_loop_groups[len(op.inputs) :]):
        if any(len(loop_group) > 1 for loop_group in dims):
            value = rewriter.value(tensor.CollapseShapeOp.build(value, create_reassociation(map(len, dims))))
        results.append(create_cast_if_needed(rewriter, value, old_result.type))
    rewriter.replace(op, results, replacement_op=new_op)
    return new_op


def create_expand_shape(
    rewriter: Rewriter, value: Value, split_sizes: Sequence[list[IntOrValue] | None]
) -> Value:
    """Return `value` with each dimension split into its entry of `split_sizes`; `None` leaves it unsplit."""
    if not any(split_sizes):
        return value
    reassociation = create_reassociation([len(factors or [0]) for factors in split_sizes])
    sizes = [
        size
        for dim, factors in enumerate(split_sizes)
        for size in factors or [create_folded_dim(rewriter, value, dim)]
    ]
    source = create_cast_if_needed(
        rewriter,
        value,
        value.type_as(TensorType).with_shape(infer_collapsed_shape(get_static_sizes(sizes), reassociation)),
    )
    return rewriter.value(tensor.ExpandShapeOp.build(source, reassociation, sizes))


def get_reshape_by_expansion_patterns(control_fn: ControlFusionFn = has_single_use) -> PatternSet:
    """Return the patterns that fuse reshapes with structured ops where `control_fn` allows."""

    @pattern(linalg.StructuredOp)
    @requires_producer("tensor.collapse_shape")
    def fuse_producer_collapse(op: linalg.StructuredOp, rewriter: Rewriter) -> bool:
        """Rewrite `op(collapse(x))` to `collapse(op(x))`."""
        for operand_index, value in enumerate(op.inputs):
            collapse_op = value.op
            if (
                isinstance(collapse_op, tensor.CollapseShapeOp)
                and is_fusable_by_expansion(op, operand_index)
                and control_fn(op, operand_index)
            ):
                if collapse_op.src.type is not value.type:
                    sizes = get_mixed_sizes(rewriter, collapse_op.src)
                    expand_loops(
                        op, operand_index, collapse_op.reassociation, sizes, rewriter, collapse_op.src
                    )
                    return True
        return False

    @pattern(tensor.ExpandShapeOp)
    def fuse_consumer_expand(expand: tensor.ExpandShapeOp, rewriter: Rewriter) -> bool:
        """Rewrite `expand(op(x))` to `op(expand(x))`."""
        op, result_index = expand.src.op, expand.src.index
        if not isinstance(op, linalg.StructuredOp) or not is_fusable_by_expansion(
            op, len(op.inputs) + result_index
        ):
            return False
        # Insert the new op at the old one, unless the output sizes are defined, or checked, after it.
        can_hoist = all(
            isinstance(size, int) or properly_dominates(size, op) for size in expand.output_shape
        ) and (can_speculate(expand) or is_always_reached(expand, op))
        can_sink = op.block is expand.block and is_memory_effect_free(op) and has_single_use(expand, 0)
        if not (can_hoist or can_sink) or not control_fn(expand, 0):
            return False
        builder = rewriter.before(op if can_hoist else expand)
        shape = expand.result.type_as(TensorType).shape
        sizes = [
            get_or_create_index_value(builder, size) if static_size is None else static_size
            for size, static_size in zip(expand.output_shape, shape)
        ]
        new_op = expand_loops(op, len(op.inputs) + result_index, expand.reassociation, sizes, builder)
        rewriter.replace(
            expand, [create_cast_if_needed(rewriter, new_op.results[result_index], expand.result.type)]
        )
        return True

    return PatternSet(fuse_producer_collapse, fuse_consumer_expand)
