"""Turns the permutation maps of transfers into transposes and broadcasts."""

from pyopt.dialects import vector
from pyopt.dialects.vector.common import UNIT_DIM, get_vector_dims
from pyopt.rewrite import PatternSet, Rewriter, pattern
from pyopt.transforms.vector.builder import VectorBuilder, get_masking_op
lazy from pyopt.dialects.vector.transfers import infer_transfer_mask_type
lazy from pyopt.transforms.vector.transfer_utils import (
    clone_with_axes,
    create_read_of_dims,
    get_permutation_map,
    get_transfer_axes,
    has_scalar_elements,
    is_minor_identity_with_broadcasts,
    permute_transfer,
)


@pattern(vector.TransferOp)
def lower_transfer_permutation(op: vector.TransferOp, rewriter: Rewriter) -> bool:
    """Rewrite `op`, `read (d0, d1) -> (d1, d0)`, as `transpose` of an identity read; a write likewise."""
    axes = get_transfer_axes(op)
    first_minor_dim = len(op.indices) - len(axes)
    if (
        get_masking_op(op)
        or not has_scalar_elements(op)
        or any(axis is not None and axis < first_minor_dim for axis in axes)
    ):
        return False
    broadcast_dims = iter([dim for dim, axis in enumerate(axes) if axis is None])
    minor_dims = range(first_minor_dim, len(op.indices))
    permutation = [axes.index(axis) if axis in axes else next(broadcast_dims) for axis in minor_dims]
    return permute_transfer(op, VectorBuilder(rewriter), permutation)


@pattern(vector.TransferWriteOp)
def expand_write_to_minor_dims(op: vector.TransferWriteOp, rewriter: Rewriter) -> bool:
    """Add a unit vector dimension to `op` for each inner dimension of the base that the map skips."""
    axes = [axis for axis in get_transfer_axes(op) if axis is not None]
    skipped_dims = [
        dim for dim in range(min(axes, default=len(op.indices)), len(op.indices)) if dim not in axes
    ]
    if not skipped_dims or get_masking_op(op) or not has_scalar_elements(op):
        return False
    builder, mask = VectorBuilder(rewriter), op.mask
    value = builder.broadcast(op.vector, [UNIT_DIM] * len(skipped_dims) + get_vector_dims(op.vector_type))
    if mask is not None:
        mask_type = infer_transfer_mask_type(
            value.type, get_permutation_map(len(op.indices), skipped_dims + axes)
        )
        mask = builder.reshape(mask, get_vector_dims(mask_type))
    in_bounds = [True] * len(skipped_dims) + list(op.in_bounds)
    rewriter.replace_with(
        op, clone_with_axes(op, skipped_dims + axes, in_bounds, value_to_store=value, mask=mask)
    )
    return True


@pattern(vector.TransferReadOp)
def lower_transfer_broadcast(op: vector.TransferReadOp, rewriter: Rewriter) -> bool:
    """Rewrite `op`, `read (d0, d1) -> (0, d1)`, as `broadcast(read (d0, d1) -> (d1))`."""
    axes = get_transfer_axes(op)
    broadcast_count = next((dim for dim, axis in enumerate(axes) if axis is not None), len(axes))
    if (
        not broadcast_count
        or get_masking_op(op)
        or not has_scalar_elements(op)
        or not is_minor_identity_with_broadcasts(axes[broadcast_count:], len(op.indices))
    ):
        return False
    if broadcast_count == len(axes) and op.mask is not None:
        return False
    builder = VectorBuilder(rewriter)
    inner_vector = create_read_of_dims(op, builder, range(broadcast_count, len(axes)))
    return builder.replace(op, builder.broadcast(inner_vector, get_vector_dims(op.vector_type)))


LOWER_PERMUTATION_MAPS = PatternSet(
    lower_transfer_permutation, expand_write_to_minor_dims, lower_transfer_broadcast
)
