"""Folds `tensor.extract_slice` and `tensor.insert_slice` into vector transfers."""

from pyopt.dialects import tensor, vector
from pyopt.dialects.slicing import OffsetSizeAndStrideOpInterface
from pyopt.ir import Op, Value
from pyopt.rewrite import PatternSet, Rewriter, pattern
from pyopt.transforms.affine.builders import get_or_create_index_values, make_composed_affine_apply, s0, s1
from pyopt.transforms.vector.transfer_utils import clone_with_axes, get_transfer_axes, is_unmasked_in_bounds
lazy from pyopt.transforms.memref.accesses import get_access_rewriter


def _rebase_transfer(
    op: vector.TransferOp, slice_op: OffsetSizeAndStrideOpInterface, base: Value, rewriter: Rewriter
) -> Op:
    """Return a detached copy of `op`, a transfer on the slice `slice_op`, that accesses `base` directly."""
    indices = list(slice_op.offsets)
    kept_dims = slice_op.kept_dims
    for dim, start_index in zip(kept_dims, op.indices):
        indices[dim] = make_composed_affine_apply(rewriter, s0 + s1, [indices[dim], start_index])
    axes = [None if axis is None else kept_dims[axis] for axis in get_transfer_axes(op)]
    results = {"result": base.type} if isinstance(op, vector.TransferWriteOp) else {}
    return clone_with_axes(
        op, axes, op.in_bounds, base=base, indices=get_or_create_index_values(rewriter, indices), **results
    )


@pattern(vector.TransferReadOp)
def fold_extract_slice_into_read(op: vector.TransferReadOp, rewriter: Rewriter) -> bool:
    """Rewrite `op`, `transfer_read (extract_slice %t[%k])[%i]`, as `transfer_read %t[%k + %i]`."""
    slice_op = op.base.op
    if (
        not isinstance(slice_op, tensor.ExtractSliceOp)
        or not slice_op.has_unit_strides
        or op.mask is not None
        or not all(op.in_bounds)
    ):
        return False
    index_builder = get_access_rewriter(rewriter, op)
    rewriter.replace_with(op, _rebase_transfer(op, slice_op, slice_op.source, index_builder))
    return True


@pattern(tensor.InsertSliceOp)
def fold_insert_slice_into_write(op: tensor.InsertSliceOp, rewriter: Rewriter) -> bool:
    """Rewrite `op`, `insert_slice(transfer_write)`, as a write to its destination if it fills the slice."""
    write_op = op.source.op
    if not isinstance(write_op, vector.TransferWriteOp) or not op.has_unit_strides:
        return False
    if not (is_unmasked_in_bounds(write_op) and write_op.overwrites_base):
        return False
    rewriter.replace_with(op, _rebase_transfer(write_op, op, op.dest, rewriter))
    return True


FOLD_SLICES_INTO_TRANSFERS = PatternSet(fold_extract_slice_into_read, fold_insert_slice_into_write)
