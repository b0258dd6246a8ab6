"""Adapters of the transform ops that tile, fuse and split."""

from collections.abc import Sequence

from pyopt.dialects import arith
from pyopt.dialects.linalg import StructuredOp
from pyopt.dialects.transform import tiling as transform_ops
from pyopt.dialects.transform.types import PARAMETER, ParamType
from pyopt.ir import (
    ArrayAttr,
    Attribute,
    IntegerAttr,
    IntOrValue,
    Op,
    TransformError,
    Type,
    Value,
    i64,
)
from pyopt.ir.diagnostics import format_count
from pyopt.schedule.adapters import (
    ApplicationSite,
    applies,
    applies_to_each,
    get_payload_index,
    require_constants,
    require_op_class,
)
from pyopt.schedule.interpreter import TransformResults, TransformState
from pyopt.transforms.affine.builders import get_or_create_index_value
from pyopt.transforms.scf.tile_using_interface.loop_nests import get_per_loop_sizes
from pyopt.transforms.scf.tile_using_interface.tile import (
    SCFTilingResult,
    check_sizes_dominate,
    scalarize_dynamic_dims,
    tile_using_for,
    tile_using_forall,
)
from pyopt.transforms.scf.tile_using_interface.utils import get_tiling_model
lazy from pyopt.dialects.vector.shapes import VScaleOp
lazy from pyopt.transforms.linalg import split, tile_reduction
lazy from pyopt.transforms.linalg.partial_reduction import MergeForm
lazy from pyopt.transforms.linalg.split_reduction import split_reduction
lazy from pyopt.transforms.linalg.tile_sizes import (
    compute_static_continuous_tiles,
    compute_static_multi_tile_sizes,
    create_continuous_tiles,
    create_multi_tile_sizes,
)
lazy from pyopt.transforms.scf.tile_using_interface.fuse_into_containing_op import fuse_into_containing_op
lazy from pyopt.transforms.scf.tile_using_interface.fusion import tile_and_fuse


def get_tiling_handles(tiling_result: SCFTilingResult, loop_count: int) -> TransformResults:
    """Return the tiled op and `loop_count` loop handles.

    A dynamic tile size of zero creates no loop, so the trailing handles may be empty.
    """
    return tiling_result.op, *tiling_result.loops, *[None] * (loop_count - len(tiling_result.loops))


def _get_mapping_attributes(mapping: ArrayAttr | None) -> Sequence[Attribute] | None:
    return mapping.elements if mapping else None


@applies_to_each(transform_ops.TileUsingForOp)
def _apply_tile_using_for(
    transform_op: transform_ops.TileUsingForOp, op: Op, site: ApplicationSite
) -> TransformResults:
    if len(transform_op.sizes) > (loop_count := get_tiling_model(op).loop_count):
        raise TransformError(
            f"expected at most {format_count(loop_count, 'tile size')}, one for each loop,"
            f" but got {len(transform_op.sizes)}"
        )
    sizes, size_ops = site.resolve_indices(transform_op.sizes), list[Op]()
    check_sizes_dominate(op, sizes)
    get_per_loop_sizes(sizes, loop_count, "tile size")
    for loop, is_scalable in enumerate(transform_op.scalable_sizes or ()):
        if is_scalable and (size := sizes[loop]) != 0:
            factor = get_or_create_index_value(site.rewriter, size)
            vscale_op = site.rewriter.insert(VScaleOp())
            multiply_op = site.rewriter.insert(arith.MulIOp(factor, vscale_op.results[0]))
            size_ops += [*([factor.op] if factor.op and factor is not size else []), vscale_op, multiply_op]
            sizes[loop] = multiply_op.results[0]
    try:
        tiling_result = tile_using_for(op, sizes, site.rewriter, interchange=transform_op.interchange or ())
    except TransformError:
        for size_op in reversed(size_ops):
            site.rewriter.erase(size_op)
        raise
    return get_tiling_handles(tiling_result, len(transform_op.loops))


@applies_to_each(transform_ops.TileUsingForallOp)
def _apply_tile_using_forall(
    transform_op: transform_ops.TileUsingForallOp, op: Op, site: ApplicationSite
) -> TransformResults:
    def resolve_sizes(mixed_sizes: Sequence[IntOrValue], packed_handle: Value | None) -> list[IntOrValue]:
        if packed_handle is None:
            return site.resolve_shared_indices(mixed_sizes)
        payload = site.state.get_payload(packed_handle)
        return [
            get_payload_index(size)
            for entity in payload
            for size in (entity.elements if isinstance(entity, ArrayAttr) else [entity])
        ]

    tiling_result = tile_using_forall(
        op,
        site.rewriter,
        num_threads=resolve_sizes(transform_op.num_threads, transform_op.packed_num_threads),
        sizes=resolve_sizes(transform_op.tile_sizes, transform_op.packed_tile_sizes),
        mapping=_get_mapping_attributes(transform_op.mapping),
    )
    return get_tiling_handles(tiling_result, 1)


def _get_reduction_options(
    transform_op: transform_ops.TileReductionOp, op: StructuredOp
) -> tile_reduction.ReductionTilingOptions:
    """Return the options that the op version and the result count of `transform_op` imply for `op`."""
    init_count, handle_count = len(op.inits), len(transform_op.results)
    if handle_count not in (4, init_count + 3, 2 * init_count + 2):
        raise TransformError(
            f"expected 4 or {2 * init_count + 2} result handles for a target with"
            f" {format_count(init_count, 'result')}, but got {handle_count}"
        )
    default_merge_form: MergeForm = "joint" if 4 < handle_count == init_count + 3 else "reduce"
    merge_form: MergeForm = getattr(transform_op.source_version_class, "merge_form", default_merge_form)
    return tile_reduction.ReductionTilingOptions(
        getattr(transform_op.source_version_class, "follows_init", False), merge_form
    )


def _get_reduction_handles(
    transform_op: transform_ops.TileReductionOp,
    tiling_result: tile_reduction.ReductionTilingResult,
    init_count: int,
) -> TransformResults:
    """Return the payload of each result handle.

    If fewer than `init_count` results are reduced, the trailing fill and merge handles are empty.
    """
    handle_count = len(transform_op.results)
    fill_groups = (
        [list(tiling_result.fills)]
        if handle_count == 4
        else [list(tiling_result.fills[init_index : init_index + 1]) for init_index in range(init_count)]
    )
    merge_groups = (
        [list(tiling_result.merges[init_index : init_index + 1]) for init_index in range(init_count)]
        if handle_count == 2 * init_count + 2
        else [list(dict.fromkeys(tiling_result.merges))]
    )
    op_groups: list[list[Op]] = [*fill_groups, [tiling_result.op], *merge_groups, [tiling_result.loops[0]]]
    return tuple(op_groups)


@applies_to_each(transform_ops.TileReductionUsingForOp, StructuredOp)
def _apply_tile_reduction_using_for(
    transform_op: transform_ops.TileReductionUsingForOp, op: StructuredOp, site: ApplicationSite
) -> TransformResults:
    init_count = len(op.results)
    tiling_result = tile_reduction.tile_reduction_using_for(
        op,
        transform_op.tile_sizes,
        site.rewriter,
        reduction_dims=transform_op.reduction_dims,
        options=_get_reduction_options(transform_op, op),
    )
    return _get_reduction_handles(transform_op, tiling_result, init_count)


@applies_to_each(transform_ops.TileReductionUsingForallOp, StructuredOp)
def _apply_tile_reduction_using_forall(
    transform_op: transform_ops.TileReductionUsingForallOp, op: StructuredOp, site: ApplicationSite
) -> TransformResults:
    init_count = len(op.results)
    tiling_result = tile_reduction.tile_reduction_using_forall(
        op,
        site.rewriter,
        num_threads=transform_op.num_threads,
        sizes=transform_op.tile_sizes,
        reduction_dims=transform_op.reduction_dims,
        mapping=_get_mapping_attributes(transform_op.mapping),
        options=_get_reduction_options(transform_op, op),
    )
    return _get_reduction_handles(transform_op, tiling_result, init_count)


@applies_to_each(transform_ops.ScalarizeOp, StructuredOp)
def _apply_scalarize(
    transform_op: transform_ops.ScalarizeOp, op: StructuredOp, site: ApplicationSite
) -> TransformResults:
    return scalarize_dynamic_dims(op, site.rewriter).op


@applies_to_each(transform_ops.FuseOp)
def _apply_fuse(transform_op: transform_ops.FuseOp, op: Op, site: ApplicationSite) -> TransformResults:
    permutation = require_constants(site.resolve_shared_indices(transform_op.tile_interchange), "interchange")
    tiling_result = tile_and_fuse(
        op,
        site.resolve_shared_indices(transform_op.tile_sizes),
        site.rewriter,
        interchange=permutation,
        use_forall=transform_op.use_forall,
        through_views=transform_op.apply_cleanup,
    )
    return get_tiling_handles(tiling_result, len(transform_op.loops))


@applies(transform_ops.FuseIntoContainingOp)
def _apply_fuse_into_containing_op(
    transform_op: transform_ops.FuseIntoContainingOp, state: TransformState
) -> TransformResults:
    containing_op = state.get_single_op(transform_op.containing_op, "the handle to the containing op")
    return fuse_into_containing_op(
        state.ops(transform_op.producer_op), containing_op, state.rewriter
    ), containing_op


@applies(transform_ops.SplitOp)
def _apply_split(transform_op: transform_ops.SplitOp, state: TransformState) -> TransformResults:
    ops = [require_op_class(op, StructuredOp) for op in state.ops(transform_op.target)]
    dim = transform_op.dimension
    if transform_op.multiway:
        return _apply_multiway_split(transform_op, ops, state)
    target_set = set(ops)
    for op in ops:
        # Splitting clones the body, which would erase a nested target op or its parts.
        if not target_set.isdisjoint(op.iter_ancestors()):
            raise TransformError(f"expected no target op in another, but got '{op.name}'", op.location)
    split_points = [
        ApplicationSite(state, op, target_index, len(ops)).resolve_index(transform_op.split_point)
        for target_index, op in enumerate(ops)
    ]
    for op, split_point in zip(ops, split_points):
        split.check_split(op, dim, split_point)
    if len({split.has_upper_range(op, dim, split_point) for op, split_point in zip(ops, split_points)}) > 1:
        raise TransformError(
            f"the split point is out of bounds for some target ops, but not for all: dimension {dim}"
        )
    split_pairs = [
        split.split_op(op, dim, split_point, state.rewriter) for op, split_point in zip(ops, split_points)
    ]
    lower_ops, upper_ops = (
        [lower_op for lower_op, _ in split_pairs],
        [upper_op for _, upper_op in split_pairs if upper_op],
    )
    return (lower_ops, upper_ops) if len(transform_op.results) == 2 else lower_ops + upper_ops


def _apply_multiway_split(
    transform_op: transform_ops.SplitOp, ops: list[StructuredOp], state: TransformState
) -> TransformResults:
    if len(ops) != 1:
        raise TransformError(f"expected one target op for a multiway split, but got {len(ops)}")
    split_point = transform_op.split_point
    sizes = (
        [split_point]
        if isinstance(split_point, int)
        else list(map(get_payload_index, state.get_payload(split_point)))
    )
    for size in sizes:
        split.check_split(ops[0], transform_op.dimension, size)
    chunk_ops: list[Op] = []
    remainder_op: Op | None = ops[0]
    for size in sizes:
        if isinstance(remainder_op, StructuredOp):
            chunk_op, remainder_op = split.split_op(
                remainder_op, transform_op.dimension, size, state.rewriter
            )
            chunk_ops.append(chunk_op)
    remainder_ops = [remainder_op] if remainder_op else []
    return (chunk_ops, remainder_ops) if len(transform_op.results) == 2 else chunk_ops + remainder_ops


def _make_size_parameters(sizes: Sequence[int], handle_type: Type) -> list[IntegerAttr]:
    """Return `sizes` as parameters of `handle_type`. Raise `TransformError` if one does not fit."""
    element_type = handle_type.element_type if isinstance(handle_type, ParamType) else i64
    parameters = [IntegerAttr(size, element_type) for size in sizes]
    for size, parameter in zip(sizes, parameters):
        if parameter.value != size:
            raise TransformError(f"expected a result type that can hold {size}, but got {handle_type}")
    return parameters


@applies_to_each(transform_ops.MultiTileSizesOp, StructuredOp)
def _apply_multitile_sizes(
    transform_op: transform_ops.MultiTileSizesOp, op: StructuredOp, site: ApplicationSite
) -> TransformResults:
    arguments = op, transform_op.dimension, transform_op.target_size, transform_op.divisor
    if PARAMETER.accepts(handle_type := transform_op.low_size.type):
        return tuple(_make_size_parameters(compute_static_multi_tile_sizes(*arguments), handle_type))
    return tuple([value.op for value in create_multi_tile_sizes(*arguments, site.rewriter)])


@applies(transform_ops.ContinuousTileSizesOp)
def _apply_continuous_tile_sizes(
    transform_op: transform_ops.ContinuousTileSizesOp, state: TransformState
) -> TransformResults:
    op = state.get_single_op(transform_op.target, "the target handle")
    loop, target_size = transform_op.dimension, transform_op.target_size
    if not PARAMETER.accepts(handle_type := transform_op.tile_sizes.type):
        tiles = create_continuous_tiles(op, loop, target_size, state.rewriter)
        return tuple([[value.op or value for value in column] for column in zip(*tiles)])
    op = require_op_class(op, StructuredOp)
    columns = zip(*compute_static_continuous_tiles(op, loop, target_size))
    return tuple([_make_size_parameters(column, handle_type) for column in columns])


@applies_to_each(transform_ops.SplitReductionOp, StructuredOp)
def _apply_split_reduction(
    transform_op: transform_ops.SplitReductionOp, op: StructuredOp, site: ApplicationSite
) -> TransformResults:
    split_result = split_reduction(
        op,
        transform_op.split_factor,
        site.rewriter,
        insert_dim=transform_op.insert_split_dimension,
        inner_parallel=transform_op.inner_parallel,
        scaling=transform_op.use_scaling_algorithm,
        allocate=transform_op.use_alloc,
    )
    init_ops = [init_op for fill in split_result.fills if (init_op := fill.operands[1].op)]
    return init_ops, list(split_result.fills), split_result.op, list(dict.fromkeys(split_result.merges))
