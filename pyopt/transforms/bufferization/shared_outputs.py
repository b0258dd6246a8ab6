"""Restricts each thread of an `scf.forall` to the slices of a shared output that it inserts."""

from collections.abc import Iterator, Sequence
from itertools import starmap

from pyopt.dialects import tensor
from pyopt.interfaces.bufferization_options import BufferizationOptions
from pyopt.ir import IntOrValue, Op, Value, fold_to_int_or_value, get_shape
from pyopt.ir.values import Use
from pyopt.rewrite import Rewriter
from pyopt.transforms.bufferization.utils import get_used_value, is_same_index, is_same_slice
lazy from pyopt.dialects import scf, vector


def iter_non_local_uses(loop: scf.ForallOp) -> Iterator[tuple[Use, Value]]:
    """Yield each use of a shared output that may access elements outside the slices its thread inserts.

    Each comes with the output's init, which has the same value.
    """
    for output, init in zip(loop.iter_args, loop.inits):
        uses = list(output.uses)
        insert_ops = [op for op, index in uses if isinstance(op, tensor.ParallelInsertSliceOp) and index == 1]
        if not any(_overwrites_output(insert_op, init) for insert_op in insert_ops):
            yield from ((use, init) for use in uses if not _is_thread_local(use, insert_ops))


def find_non_local_uses(root: Op, options: BufferizationOptions) -> Iterator[tuple[Use, Value]]:
    """Yield the non-local uses in `root`, inner loops first: their init may be an outer shared output."""
    for loop in root.walk_materialized_post_order():
        if isinstance(loop, scf.ForallOp) and options.is_op_allowed(loop):
            yield from iter_non_local_uses(loop)


def redirect_non_local_uses(
    root: Op, rewriter: Rewriter, options: BufferizationOptions
) -> list[tuple[Use, Value]]:
    """Make the non-local uses in `root` use the init, which has the same value. Return their old operands.

    The conflict analysis then copies what a thread writes, and the init if a thread reads it.

        scf.forall shared_outs(%o = %t) { extract_slice %o[%j]; parallel_insert_slice %x into %o[%i] }

    becomes

        scf.forall shared_outs(%o = %t) { extract_slice %t[%j]; parallel_insert_slice %x into %o[%i] }
    """
    old_operands = []
    for use, init in find_non_local_uses(root, options):
        old_operands.append((use, get_used_value(use)))
        rewriter.set_operand(*use, init)
    return old_operands


def _is_thread_local(use: Use, insert_ops: Sequence[tensor.ParallelInsertSliceOp]) -> bool:
    op, operand_index = use
    if isinstance(op, tensor.DimOp | tensor.RankOp):
        return True
    if isinstance(op, tensor.ParallelInsertSliceOp) and operand_index == 1:
        return True
    return any(_is_inside_slice(op, insert_op) for insert_op in insert_ops)


def _overwrites_output(insert_op: tensor.ParallelInsertSliceOp, init: Value) -> bool:
    """Return whether `insert_op` overwrites the entire shared output whose initial value is `init`."""

    def is_full_size(dim: int, size: IntOrValue) -> bool:
        if isinstance(size, Value) and isinstance(size.op, tensor.DimOp):
            return size.op.source in (init, insert_op.dest) and fold_to_int_or_value(size.op.index) == dim
        return fold_to_int_or_value(size) == get_shape(init.type)[dim]

    return insert_op.has_unit_strides and all(starmap(is_full_size, enumerate(insert_op.sizes)))


def _is_inside_slice(op: Op, insert_op: tensor.ParallelInsertSliceOp) -> bool:
    """Return whether `op` accesses only elements that `insert_op` overwrites."""
    if isinstance(op, tensor.ExtractSliceOp):
        return is_same_slice(op, insert_op) or (
            op.has_unit_strides and _is_slice_prefix(op.offsets, op.sizes, insert_op)
        )
    if isinstance(op, tensor.ExtractOp):
        return _is_slice_prefix(op.indices, [1] * len(op.indices), insert_op)
    if op.name == "vector.transfer_read":
        assert isinstance(op, vector.TransferReadOp)
        return not op.vector_type.is_scalable and _is_slice_prefix(op.indices, op.extents, insert_op)
    return False


def _is_slice_prefix(
    offsets: Sequence[IntOrValue], sizes: Sequence[IntOrValue], insert: tensor.ParallelInsertSliceOp
) -> bool:
    """Return whether `offsets` equal those of `insert`, and `sizes` are at most those of `insert`."""

    def is_at_most(size: IntOrValue, limit: IntOrValue) -> bool:
        size, limit = fold_to_int_or_value(size), fold_to_int_or_value(limit)
        return (
            size <= limit if isinstance(size, int) and isinstance(limit, int) else is_same_index(size, limit)
        )

    return (
        insert.has_unit_strides
        and all(map(is_same_index, offsets, insert.offsets))
        and all(map(is_at_most, sizes, insert.sizes))
    )
