"""Composition of tensor and memref slices."""

from pyopt.dialects import tensor
from pyopt.dialects.slicing import OffsetSizeAndStrideOpInterface, Slice
from pyopt.ir import Op
from pyopt.rewrite import Rewriter
from pyopt.transforms.affine.builders import (
    get_or_create_index_values,
    make_composed_affine_apply,
    s0,
    s1,
    s2,
)


def get_insert_slice_rewriter(rewriter: Rewriter, op: Op) -> Rewriter:
    """Return a rewriter that inserts before `op`, or before its parent for a `parallel_insert_slice`.

    The block of a `parallel_insert_slice` cannot hold the ops that compute its operands.
    """
    parent = op.parent if isinstance(op, tensor.ParallelInsertSliceOp) else None
    return rewriter.before(parent or op)


def compose_slices(rewriter: Rewriter, outer_op: OffsetSizeAndStrideOpInterface, inner_slice: Slice) -> Slice:
    """Return the composition of `outer_op`'s slice and `inner_slice`, as a slice of `outer_op`'s base."""
    offsets, sizes, strides = map(list, outer_op.slice)
    for dim, offset, size, stride in zip(outer_op.kept_dims, *inner_slice):
        offsets[dim] = make_composed_affine_apply(
            rewriter, s0 + s1 * s2, [offsets[dim], offset, strides[dim]]
        )
        sizes[dim] = size
        strides[dim] = make_composed_affine_apply(rewriter, s0 * s1, [strides[dim], stride])
    new_slice = Slice(offsets, sizes, strides)
    # Code that is never executed may be out of bounds, which verifies only with dynamic offsets.
    if new_slice.find_out_of_bounds_dim(outer_op.base_type.shape) is not None or any(
        isinstance(offset, int) and offset < 0 for offset in offsets
    ):
        return new_slice._replace(offsets=get_or_create_index_values(rewriter, offsets))
    return new_slice
