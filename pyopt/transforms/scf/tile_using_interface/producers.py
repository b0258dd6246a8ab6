"""Replaces a slice of an op's result by one tile of that op."""

from collections.abc import Sequence

from pyopt.dialects import tensor
from pyopt.dialects.slicing import Slice
from pyopt.interfaces.tiling import (
    IterationTile,
    TilingInterface,
    TilingResult,
)
from pyopt.ir import IntOrValue, Value, fold_to_int_or_value
from pyopt.ir.effects import is_memory_effect_free
from pyopt.rewrite import Rewriter
from pyopt.transforms.affine.builders import d0, make_composed_affine_apply, make_composed_affine_max
from pyopt.transforms.scf.tile_using_interface.utils import (
    create_slice,
    get_tiling_model,
    is_full_range,
    may_be_zero,
)
from pyopt.transforms.utils.shapes import create_cast_if_needed


def _get_sliced_loops(result: Value, slice_op: tensor.ExtractSliceOp) -> list[int] | None:
    """Return the producer's loops that `slice_op` restricts, or `None` if no tile computes the slice."""
    op = result.op
    if op is None or (model := TilingInterface.get(op)) is None or not is_memory_effect_free(op):
        return None
    loops = model.get_result_loops(result.index)
    strides = list(map(fold_to_int_or_value, slice_op.strides))
    if loops is None or not all(isinstance(stride, int) and stride > 0 for stride in strides):
        return None
    tiled_dims = []
    for dim, (loop, offset, size) in enumerate(zip(loops, slice_op.offsets, slice_op.sizes)):
        if not (is_full_range(result, dim, offset, size) and strides[dim] == 1):
            if loop is None:
                return None
            tiled_dims.append(loop)
    return tiled_dims if model.can_produce_tile(result.index, tiled_dims) else None


def can_produce_slice(result: Value, slice_op: tensor.ExtractSliceOp) -> bool:
    """Return whether one tile of the op that defines `result` computes its slice `slice_op`."""
    return _get_sliced_loops(result, slice_op) is not None


def produce_slice(
    result: Value, slice_op: tensor.ExtractSliceOp, rewriter: Rewriter, destination: Value | None = None
) -> TilingResult:
    """Replace `slice_op` by a tile of the producer of `result`. `destination`, if any, replaces its init.

    %p = exp %a into %b                      %p = exp %a into %b
    %s = extract_slice %p[%i][4]    ->       %s = exp %a[%i][4] into %b[%i][4]
    """
    tiled_dims, op = _get_sliced_loops(result, slice_op), result.op
    assert tiled_dims is not None and op is not None
    model = get_tiling_model(op)
    rewriter, loops = rewriter.before(slice_op), model.get_result_loops(result.index) or ()
    extents = [
        _compute_strided_extent(rewriter, size, stride)
        for size, stride in zip(slice_op.sizes, slice_op.strides)
    ]
    indexes_all_loops = len({*loops} - {None}) == model.loop_count
    sizes: list[IntOrValue] = (
        [0] * model.loop_count if indexes_all_loops else model.get_iteration_domain(rewriter)
    )
    offsets: list[IntOrValue] = [0] * model.loop_count
    for loop, offset, extent in zip(loops, slice_op.offsets, extents):
        if loop is not None:
            offsets[loop], sizes[loop] = offset, extent
    destinations: Sequence[Value] = model.get_destinations(rewriter) if model.get_inits() else ()
    if destination is not None:
        destinations = [
            destination if index == result.index else init for index, init in enumerate(destinations)
        ]
    may_be_empty = any(may_be_zero(sizes[loop]) for loop in tiled_dims)
    tiling_result = model.get_tiled_implementation(
        rewriter, IterationTile(offsets, sizes, tiled_dims, may_be_empty), destinations
    )
    value = tiling_result.values[result.index]
    if slice_op.dropped_dims or not slice_op.has_unit_strides:
        strided_slice = Slice([0] * len(extents), slice_op.sizes, slice_op.strides)
        value = create_slice(rewriter, value, strided_slice, slice_op.dropped_dims).results[0]
    rewriter.replace(slice_op, [create_cast_if_needed(rewriter, value, slice_op.result.type)])
    return tiling_result


def _compute_strided_extent(rewriter: Rewriter, size: IntOrValue, stride: IntOrValue) -> IntOrValue:
    """Return the length of the contiguous range that contains a slice of `size` and `stride`."""
    step = fold_to_int_or_value(stride)
    assert isinstance(step, int)
    return (
        size
        if step == 1
        else make_composed_affine_max(
            rewriter, [0, d0], [make_composed_affine_apply(rewriter, (d0 - 1) * step + 1, [size])]
        )
    )
