"""Patterns that merge a slice with an adjacent slice or vector transfer."""

from pyopt.analysis.value_bounds import are_equal
from pyopt.dialects import tensor
from pyopt.rewrite import PatternSet, Rewriter, pattern
from pyopt.transforms.tensor.slices import compose_slices, get_insert_slice_rewriter
from pyopt.transforms.vector.slice_folding import FOLD_SLICES_INTO_TRANSFERS


@pattern(tensor.ExtractSliceOp)
def merge_consecutive_extract_slices(op: tensor.ExtractSliceOp, rewriter: Rewriter) -> bool:
    """Merge two `extract_slice` ops by adding their offsets and multiplying their strides.

    extract_slice (extract_slice %t[2] [8] [2])[1] [4] [1]    ->    extract_slice %t[4] [4] [2]
    """
    if not isinstance(producer := op.source.op, tensor.ExtractSliceOp):
        return False
    new_slice = compose_slices(rewriter, producer, op.slice)
    rewriter.replace_with(op, tensor.ExtractSliceOp(producer.source, *new_slice, result=op.result.type))
    return True


@pattern(tensor.InsertSliceLike)
def merge_consecutive_insert_slices(op: tensor.InsertSliceLike, rewriter: Rewriter) -> bool:
    """Insert the source of a producing `insert_slice` directly, if it overwrites its entire destination.

    insert_slice (insert_slice %a into %b[0] [4] [1]) into %t[2] [4] [1]
        ->    insert_slice %a into %t[2] [4] [1]
    """
    producer = op.source.op
    if not isinstance(producer, tensor.InsertSliceOp) or not all(
        map(are_equal, producer.sizes, op.reduced_sizes)
    ):
        return False
    if not producer.has_unit_strides:
        return False
    builder = get_insert_slice_rewriter(rewriter, op)
    new_slice = compose_slices(builder, op, producer.slice)
    rewriter.replace_with(op, type(op)(producer.source, op.dest, *new_slice))
    return True


MERGE_CONSECUTIVE_SLICES = PatternSet(merge_consecutive_extract_slices, merge_consecutive_insert_slices)
FOLD_SUBSET_OPS = PatternSet(merge_consecutive_insert_slices) + FOLD_SLICES_INTO_TRANSFERS
