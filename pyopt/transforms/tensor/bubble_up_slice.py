"""Moves a `tensor.extract_slice` above the cast, slice or reshape that defines its source, for fusion."""

import math
from collections.abc import Sequence

from pyopt.dialects import affine, tensor
from pyopt.dialects.slicing import Slice
from pyopt.ir import IntOrValue, Op, TensorType, fold_to_int_or_value, get_shape
from pyopt.ir.effects import is_trivially_dead
from pyopt.rewrite import Rewriter, pattern
from pyopt.transforms.affine.builders import (
    d0,
    d1,
    get_or_create_index_values,
    make_composed_affine_apply,
    s0,
)
from pyopt.transforms.scf.tile_using_interface.utils import create_slice, is_full_range, may_be_zero
from pyopt.transforms.tensor.slices import compose_slices
from pyopt.transforms.utils.shapes import create_cast_if_needed


def bubble_up_slice(slice_op: tensor.ExtractSliceOp, rewriter: Rewriter) -> Op | None:
    """Move `slice_op` above its producer and return the new slice, or return `None` if that is illegal.

    extract_slice (expand_shape %t : 32 into 4x8)[%i, 0] [1, 8]
        ->    expand_shape (extract_slice %t[%i * 8] [8]) : 8 into 1x8
    """
    producer, rewriter = slice_op.source.op, rewriter.before(slice_op)
    new_ops: tuple[Op, Op] | None = None
    if isinstance(producer, tensor.CastOp) and isinstance(producer.source.type, TensorType):
        if slice_op.slice.find_out_of_bounds_dim(producer.source.type.shape) is None:
            new_ops = (create_slice(rewriter, producer.source, slice_op.slice, slice_op.dropped_dims),) * 2
    elif isinstance(producer, tensor.ExtractSliceOp):
        dropped_dims = [*producer.dropped_dims, *[producer.kept_dims[dim] for dim in slice_op.dropped_dims]]
        new_ops = (
            create_slice(
                rewriter, producer.source, compose_slices(rewriter, producer, slice_op.slice), dropped_dims
            ),
        ) * 2
    elif slice_op.has_unit_strides and not slice_op.dropped_dims:
        if isinstance(producer, tensor.ExpandShapeOp):
            new_ops = _bubble_up_through_expand_shape(slice_op, producer, rewriter)
        elif isinstance(producer, tensor.CollapseShapeOp):
            new_ops = _bubble_up_through_collapse_shape(slice_op, producer, rewriter)
    if new_ops is None or producer is None:
        return None
    rewriter.replace(slice_op, [create_cast_if_needed(rewriter, new_ops[1].results[0], slice_op.result.type)])
    if is_trivially_dead(producer):
        rewriter.erase(producer)
    return new_ops[0]


@pattern(tensor.ExtractSliceOp)
def bubble_up_slice_of_reshape(op: tensor.ExtractSliceOp, rewriter: Rewriter) -> bool:
    """Apply `bubble_up_slice` to `op` if its source is an `expand_shape` or a `collapse_shape`."""
    is_reshaped = isinstance(op.source.op, tensor.ExpandShapeOp | tensor.CollapseShapeOp)
    return is_reshaped and bubble_up_slice(op, rewriter) is not None


def _bubble_up_through_expand_shape(
    slice_op: tensor.ExtractSliceOp, expand_op: tensor.ExpandShapeOp, rewriter: Rewriter
) -> tuple[Op, Op] | None:
    """Return the new slice and `tensor.expand_shape`, or `None` if the slice is not contiguous.

    In each reassociation group, a contiguous slice has unit sizes, then any one size, then full dimensions.
    """
    reassociation, offsets, shape = expand_op.reassociation, slice_op.offsets, expand_op.output_shape
    sizes = list(map(fold_to_int_or_value, slice_op.sizes))
    for dim_group in reassociation:
        inner_dims = [
            dim
            for index, dim in enumerate(dim_group)
            if any(sizes[outer_dim] != 1 for outer_dim in dim_group[:index])
        ]
        if not all(
            isinstance(sizes[dim], int) and is_full_range(slice_op.source, dim, offsets[dim], sizes[dim])
            for dim in inner_dims
        ):
            return None
    source_offsets, source_sizes = [], []
    for dim_group in reassociation:
        if len(dim_group) == 1:
            source_offsets.append(offsets[dim_group[0]])
        elif any(sizes[dim] == 0 or may_be_zero(sizes[dim]) for dim in dim_group):
            # The offsets of an empty slice may be out of bounds, and `linearize_index` would yield poison.
            linear_offset = offsets[dim_group[0]]
            for dim in dim_group[1:]:
                operands = [linear_offset, offsets[dim], shape[dim]]
                linear_offset = make_composed_affine_apply(rewriter, d0 * s0 + d1, operands)
            source_offsets.append(linear_offset)
        else:
            multi_index, basis = (
                get_or_create_index_values(rewriter, [offsets[dim] for dim in dim_group]),
                [shape[dim] for dim in dim_group],
            )
            source_offsets.append(
                rewriter.value(affine.AffineLinearizeIndexOp(multi_index, basis, disjoint=True))
            )
        static_size = math.prod([size for dim in dim_group if isinstance(size := sizes[dim], int)])
        dynamic_sizes = [sizes[dim] for dim in dim_group if not isinstance(sizes[dim], int)]
        source_sizes.append(
            get_or_create_index_values(
                rewriter, [make_composed_affine_apply(rewriter, d0 * static_size, dynamic_sizes)]
            )[0]
            if dynamic_sizes
            else static_size
        )
    source = create_slice(rewriter, expand_op.src, Slice.from_lists(source_offsets, source_sizes))
    return source, rewriter.insert(tensor.ExpandShapeOp.build(source.results[0], reassociation, sizes))


def _bubble_up_through_collapse_shape(
    slice_op: tensor.ExtractSliceOp, collapse_op: tensor.CollapseShapeOp, rewriter: Rewriter
) -> tuple[Op, Op] | None:
    """Return the new slice and `collapse_shape`, or `None` if no source slice is equivalent to `slice_op`."""
    shape = get_shape(collapse_op.src.type)
    offsets: list[IntOrValue] = []
    sizes: list[IntOrValue] = []
    for dim_group, offset, size in zip(collapse_op.reassociation, slice_op.offsets, slice_op.sizes):
        source_range = _delinearize_range(
            [shape[dim] for dim in dim_group], fold_to_int_or_value(offset), fold_to_int_or_value(size)
        )
        if source_range is None:
            return None
        offsets += source_range[0]
        sizes += source_range[1]
    if len(offsets) != len(shape):
        return None
    source = create_slice(rewriter, collapse_op.src, Slice.from_lists(offsets, sizes))
    return source, rewriter.insert(tensor.CollapseShapeOp.build(source.results[0], collapse_op.reassociation))


def _delinearize_range(
    shape: Sequence[int | None], offset: IntOrValue, size: IntOrValue
) -> tuple[list[IntOrValue], list[IntOrValue]] | None:
    """Return the offsets and sizes in `shape` of a row-major range, or `None` if it is not rectangular."""
    non_unit_dims = [index for index, dim_size in enumerate(shape) if dim_size != 1] or [0]
    if len(non_unit_dims) == 1:
        dims = range(len(shape))
        return [offset if index == non_unit_dims[0] else 0 for index in dims], [
            size if index == non_unit_dims[0] else 1 for index in dims
        ]
    if not isinstance(offset, int) or not isinstance(size, int):
        return None
    offsets: list[IntOrValue] = []
    sizes: list[IntOrValue] = []
    for dim_size in reversed(shape):
        if not dim_size:
            return None
        offset, start_index = divmod(offset, dim_size)
        length = min(size, dim_size)
        if start_index + length > dim_size or (size > dim_size and size % dim_size):
            return None
        offsets.insert(0, start_index)
        sizes.insert(0, length)
        size = max(size // dim_size, 1)
    return offsets, sizes
