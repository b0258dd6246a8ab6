"""Folds ops that only add or remove unit dimensions into rank-reducing slices."""

from pyopt.analysis.value_bounds import are_equal
from pyopt.dialects import tensor
from pyopt.dialects.reassociation import ReassociativeReshapeOp
from pyopt.interfaces.shapes import ValueDim
from pyopt.ir import Op, get_shape
from pyopt.rewrite import PatternSet, Rewriter, pattern
from pyopt.transforms.tensor.casts import replace_op_if_valid


def _is_unit_dim_reshape(op: Op | None) -> bool:
    """Return whether `op` is a reshape that only adds or removes unit dimensions."""
    if not isinstance(op, tensor.ExpandShapeOp | tensor.CollapseShapeOp):
        return False
    shape = get_shape((op.result if isinstance(op, tensor.ExpandShapeOp) else op.src).type)
    return all(sum(shape[dim] != 1 for dim in dim_group) <= 1 for dim_group in op.reassociation)


def _overwrites_dest(op: tensor.InsertSliceOp) -> bool:
    return op.has_unit_strides and all(
        are_equal(size, ValueDim(op.dest, dim)) for dim, size in enumerate(op.sizes)
    )


@pattern(tensor.ExpandShapeOp, tensor.CollapseShapeOp)
def _fold_reshape_into_extract(op: ReassociativeReshapeOp, rewriter: Rewriter) -> bool:
    """Rewrite `op`, `expand_shape (extract_slice %t to 4) into 1x4`, as `extract_slice %t to 1x4`."""
    producer = op.src.op
    if not isinstance(producer, tensor.ExtractSliceOp) or not _is_unit_dim_reshape(op):
        return False
    if isinstance(op, tensor.CollapseShapeOp):
        if len(op.src.uses) > 1:
            return False
    elif len(get_shape(op.result.type)) != len(producer.sizes):
        return False
    new_op = tensor.ExtractSliceOp(producer.source, *producer.slice, result=op.result.type)
    return replace_op_if_valid(rewriter, op, new_op)


@pattern(tensor.InsertSliceLike)
def _fold_reshape_into_insert(op: tensor.InsertSliceLike, rewriter: Rewriter) -> bool:
    """Rewrite `op`, `insert_slice (collapse_shape %t)`, as `insert_slice %t`; likewise for expansions."""
    producer = op.source.op
    if producer is None or not _is_unit_dim_reshape(producer):
        return False
    source = producer.operands[0]
    if isinstance(producer, tensor.CollapseShapeOp) and len(get_shape(source.type)) != len(op.sizes):
        return False
    return replace_op_if_valid(rewriter, op, type(op)(source, op.dest, *op.slice))


@pattern(tensor.ExtractSliceOp)
def _drop_expansion_before_extract(op: tensor.ExtractSliceOp, rewriter: Rewriter) -> bool:
    """Rewrite `op`, `extract_slice (insert_slice %t : 8 into 1x8)[0, 2]`, as `extract_slice %t[2]`."""
    producer = op.source.op
    if not isinstance(producer, tensor.InsertSliceOp) or len(op.source.uses) > 1:
        return False
    if not _overwrites_dest(producer) or any(op.sizes[dim] != 1 for dim in producer.dropped_dims):
        return False
    offsets, sizes, strides = ([values[dim] for dim in producer.kept_dims] for values in op.slice)
    new_op = tensor.ExtractSliceOp(producer.source, offsets, sizes, strides, result=op.result.type)
    return replace_op_if_valid(rewriter, op, new_op)


@pattern(tensor.InsertSliceOp)
def _drop_expansion_after_extract(op: tensor.InsertSliceOp, rewriter: Rewriter) -> bool:
    """Rewrite `op`, `insert_slice (extract_slice %t to 4) into 1x4`, as `extract_slice %t to 1x4`."""
    producer = op.source.op
    if not isinstance(producer, tensor.ExtractSliceOp) or len(op.source.uses) > 1 or not _overwrites_dest(op):
        return False
    new_op = tensor.ExtractSliceOp(producer.source, *producer.slice, result=op.result.type)
    return replace_op_if_valid(rewriter, op, new_op)


FOLD_RESHAPES_INTO_SLICES = PatternSet(_fold_reshape_into_extract, _fold_reshape_into_insert)
DROP_RANK_EXPANSIONS = PatternSet(_drop_expansion_before_extract, _drop_expansion_after_extract)
