"""Lowers transfers of contiguous rows to loads and stores."""

from pyopt.dialects import arith, vector
from pyopt.dialects.vector.common import UNIT_DIM, get_vector_dims, make_vector_type
from pyopt.ir import Op, get_element_type_or_self
from pyopt.rewrite import PatternSet, Rewriter, pattern
from pyopt.transforms.affine.builders import get_or_create_index_value
from pyopt.transforms.vector.builder import VectorBuilder, get_masking_op
lazy from pyopt.transforms.utils.shapes import create_folded_dim
lazy from pyopt.transforms.vector.transfer_utils import (
    get_transfer_axes,
    has_contiguous_inner_dim,
    has_scalar_elements,
    is_minor_identity_with_broadcasts,
)


def is_contiguous(op: vector.TransferOp) -> bool:
    has_matching_element_type = (
        has_scalar_elements(op) or get_element_type_or_self(op.base.type) is op.vector_type
    )
    return (
        has_matching_element_type
        and has_contiguous_inner_dim(op.base)
        and is_minor_identity_with_broadcasts(get_transfer_axes(op), len(op.indices))
    )


def lower_to_load_or_store(op: vector.TransferOp, rewriter: Rewriter) -> bool:
    """Lower `op`, `transfer_read %m[%i] {in_bounds = [true]}`, to `load`; with a mask, to `maskedload`."""
    if get_masking_op(op) or op.has_out_of_bounds_dim or not is_contiguous(op):
        return False
    if op.mask is not None and op.vector_type.rank != 1:
        return False
    builder = VectorBuilder(rewriter)
    if isinstance(op, vector.TransferReadOp):
        result_dims = get_vector_dims(op.vector_type)
        dims = [
            UNIT_DIM if axis is None else dim for axis, dim in zip(get_transfer_axes(op), result_dims)
        ] or result_dims
        vector_type = make_vector_type(dims, op.vector_type.element_type)
        if op.mask is None:
            load: Op = vector.LoadOp(op.base, op.indices, result=vector_type)
        else:
            load = vector.MaskedLoadOp(
                op.base, op.indices, op.mask, builder.broadcast(op.padding, dims), result=vector_type
            )
        return builder.replace(op, builder.broadcast(builder.value(load), result_dims))
    if op.mask is None:
        rewriter.replace_with(op, vector.StoreOp(op.vector, op.base, op.indices))
    else:
        rewriter.replace_with(op, vector.MaskedStoreOp(op.base, op.indices, op.mask, op.vector))
    return True


@pattern(vector.TransferOp)
def mask_out_of_bounds(op: vector.TransferOp, rewriter: Rewriter) -> bool:
    """Replace the out-of-bounds flag of the 1-D transfer `op` with a mask."""
    if (
        get_masking_op(op)
        or op.vector_type.rank != 1
        or not op.has_out_of_bounds_dim
        or not is_contiguous(op)
    ):
        return False
    builder = VectorBuilder(rewriter)
    size = get_or_create_index_value(rewriter, create_folded_dim(rewriter, op.base, len(op.indices) - 1))
    remaining_size = rewriter.create_or_fold(arith.SubIOp(size, op.indices[-1]))
    mask = builder.intersect_masks(
        op.mask, builder.create_mask([remaining_size], get_vector_dims(op.vector_type))
    )
    rewriter.update(op, mask=mask, in_bounds=[True])
    return True


def get_transfer_lowering_patterns(max_rank: int = 1) -> PatternSet:
    """Return patterns that lower transfers of at most `max_rank` to loads and stores."""

    @pattern(vector.TransferOp)
    def lower_transfer(op: vector.TransferOp, rewriter: Rewriter) -> bool:
        return op.vector_type.rank <= max_rank and lower_to_load_or_store(op, rewriter)

    return PatternSet(lower_transfer)
