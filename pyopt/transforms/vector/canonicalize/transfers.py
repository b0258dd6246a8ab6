"""Folds and canonicalization patterns of vector transfers: `in_bounds` inference and store-to-load
forwarding.
"""

from collections.abc import Iterator

from pyopt.dialects import arith, vector
from pyopt.dialects.vector.common import get_vector_dims
from pyopt.ir import fold_to_int_or_value, get_shape
from pyopt.rewrite import Rewriter, canonical, register_fold
from pyopt.rewrite.patterns import FoldResult
from pyopt.transforms.tensor.casts import (
    fold_memref_cast_operands,
    fold_tensor_cast_operands,
    get_foldable_cast_source,
)
from pyopt.transforms.vector.builder import VectorBuilder, get_masking_op
from pyopt.transforms.vector.canonicalize.masks import get_uniform_mask_value
lazy from pyopt.analysis.subsets import get_subset_access
lazy from pyopt.analysis.value_bounds import are_equal
lazy from pyopt.dialects import tensor
lazy from pyopt.transforms.vector.transfer_utils import (
    clone_with_fields,
    get_transfer_axes,
    have_same_access,
    is_unmasked_in_bounds,
)

MAX_PASSED_WRITES = 64
"""Vector writes to a tensor through which one transfer looks back for a write to the same indices."""

register_fold(vector.TransferOp)(fold_memref_cast_operands)


@register_fold(vector.TransferOp)
def _fold_bounds_and_mask(op: vector.TransferOp) -> FoldResult:
    if op.mask is not None and get_uniform_mask_value(op.mask):
        op.set_fields(mask=None)
        return True
    if all(op.in_bounds):
        return False
    shape, indices, axes = get_shape(op.base.type), op.indices, get_transfer_axes(op)

    def is_in_bounds(axis: int, size: int, is_scalable: bool) -> bool:
        start_index, dim_size = arith.constant_int(indices[axis]), shape[axis]
        return (
            start_index is not None
            and dim_size is not None
            and 0 <= start_index <= dim_size - size
            and not is_scalable
        )

    in_bounds = [
        is_declared_in_bounds or (axis is not None and is_in_bounds(axis, *dim))
        for is_declared_in_bounds, axis, dim in zip(op.in_bounds, axes, get_vector_dims(op.vector_type))
    ]
    if all(is_dim_in_bounds or axis is None for is_dim_in_bounds, axis in zip(in_bounds, axes)):
        in_bounds = [True] * len(in_bounds)
    if tuple(in_bounds) == op.in_bounds:
        return False
    op.set_fields(in_bounds=in_bounds)
    return True


def _iter_preceding_writes(op: vector.TransferOp) -> Iterator[vector.TransferWriteOp]:
    """Yield the writes that define the base of `op`, last first, through the first that may overlap `op`."""
    write_op = op.base.op
    op_access = get_subset_access(op) if isinstance(write_op, vector.TransferWriteOp) else None
    for _ in range(MAX_PASSED_WRITES):
        if not isinstance(write_op, vector.TransferWriteOp):
            break
        yield write_op
        if (
            op_access is None
            or (write_access := get_subset_access(write_op)) is None
            or not op_access.is_disjoint(write_access)
        ):
            break
        write_op = write_op.base.op


@register_fold(vector.TransferReadOp)
def _fold_transfer_read(op: vector.TransferReadOp) -> FoldResult:
    if (source := get_foldable_cast_source(op.base)) is not op.base:
        op.set_fields(base=source)
        return True
    for write_op in _iter_preceding_writes(op) if is_unmasked_in_bounds(op) else ():
        if is_unmasked_in_bounds(write_op) and have_same_access(op, write_op):
            return write_op.vector
    return None


@register_fold(vector.TransferWriteOp)
def _fold_transfer_write(op: vector.TransferWriteOp) -> FoldResult:
    """Fold `op`, a write of a vector read from `x`, to `x` if it writes back to `x` or copies all of `x`."""
    read_op = op.vector.op
    if (
        not op.is_on_tensor
        or op.is_masked
        or not isinstance(read_op, vector.TransferReadOp)
        or read_op.is_masked
    ):
        return None
    is_full_copy = op.overwrites_base and read_op.base.type is op.base.type
    return (
        read_op.base if (is_full_copy or read_op.base is op.base) and have_same_access(op, read_op) else None
    )


@canonical(vector.TransferReadOp)
def fold_read_after_write(op: vector.TransferReadOp, rewriter: Rewriter) -> bool:
    """Replace `op`, a permuted or broadcasting read of a written vector, by a broadcast and a transpose."""
    write_op = op.base.op
    if not isinstance(write_op, vector.TransferWriteOp) or not (
        is_unmasked_in_bounds(op) and is_unmasked_in_bounds(write_op)
    ):
        return False
    axes = [~dim if axis is None else axis for dim, axis in enumerate(get_transfer_axes(op))]
    if not set(get_transfer_axes(write_op)) <= set(axes) or op.extents != write_op.extents:
        return False
    if op.vector_type.is_scalable or write_op.vector_type.is_scalable:
        return False
    builder = VectorBuilder(rewriter)
    return all(map(are_equal, op.indices, write_op.indices)) and builder.replace(
        op,
        builder.align_dims(
            write_op.vector, get_transfer_axes(write_op), axes, get_vector_dims(op.vector_type)
        ),
    )


@canonical(vector.TransferWriteOp)
def fold_write_after_write(op: vector.TransferWriteOp, rewriter: Rewriter) -> bool:
    next_write = op
    for previous_write in () if op.is_masked else _iter_preceding_writes(op):
        if have_same_access(op, previous_write):
            rewriter.update(next_write, base=previous_write.base)
            return True
        if len(next_write.base.uses) != 1:
            break
        next_write = previous_write
    return False


@canonical(vector.TransferWriteOp)
def fold_write_to_cast(op: vector.TransferWriteOp, rewriter: Rewriter) -> bool:
    return op.is_on_tensor and not get_masking_op(op) and fold_tensor_cast_operands(op, rewriter)


@canonical(vector.TransferWriteOp)
def swap_write_with_extract_slice(op: vector.TransferWriteOp, rewriter: Rewriter) -> bool:
    """Write into a slice of the final destination, so that bufferization needs no temporary buffer.

    insert_slice (extract_slice (write %v, %tmp)) into %d
    ->    insert_slice (write %v, (extract_slice %d)) into %d
    """
    if not op.is_on_tensor or len(op.results[0].uses) != 1:
        return False
    ((extract_op, _),) = op.results[0].uses
    if not isinstance(extract_op, tensor.ExtractSliceOp) or len(extract_op.result.uses) != 1:
        return False
    ((insert_op, operand_index),) = extract_op.result.uses
    if not isinstance(insert_op, tensor.InsertSliceOp) or operand_index != 0 or not op.overwrites_base:
        return False
    rank = op.vector_type.rank
    if any(len(get_shape(value.type)) != rank for value in (op.base, extract_op.result, insert_op.dest)):
        return False
    if not (
        all(fold_to_int_or_value(offset) == 0 for offset in (*extract_op.offsets, *op.indices))
        and all(fold_to_int_or_value(stride) == 1 for stride in (*extract_op.strides, *insert_op.strides))
        and all(map(are_equal, extract_op.sizes, insert_op.sizes))
    ):
        return False
    rewriter = rewriter.before(insert_op)
    dest = rewriter.value(
        tensor.ExtractSliceOp(
            insert_op.dest,
            insert_op.offsets,
            insert_op.sizes,
            insert_op.strides,
            result=extract_op.result.type,
        )
    )
    write_op = clone_with_fields(op, base=dest, in_bounds=[False] * rank, result=dest.type)
    rewriter.update(insert_op, source=rewriter.value(write_op))
    return True
