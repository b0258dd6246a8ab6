"""Canonicalization patterns that fold `linalg.fill` into its consumers."""

from pyopt.dialects import linalg, tensor
from pyopt.ir import Op, Value, get_element_type_or_self
from pyopt.rewrite import Rewriter, canonical, requires_producer
lazy from pyopt.dialects.reassociation import ReassociativeReshapeOp
lazy from pyopt.dialects.slicing import Slice
lazy from pyopt.transforms.affine.builders import d0, d1, make_composed_affine_apply, s0
lazy from pyopt.transforms.tensor.casts import recreate_op, replace_op_and_cast_results
lazy from pyopt.transforms.tensor.splats import has_negative_padding, is_same_scalar
lazy from pyopt.transforms.utils.shapes import create_verifiable_slice, get_mixed_sizes, reify_result_shape


def _get_defining_fill(value: Value) -> linalg.FillOp | None:
    """Return the `linalg.fill` that defines `value` without converting its scalar, or `None`."""
    op = value.op
    return (
        op
        if isinstance(op, linalg.FillOp) and op.value.type is get_element_type_or_self(value.type)
        else None
    )


def _replace_with_fill(rewriter: Rewriter, op: Op, fill: linalg.FillOp, init: Value) -> bool:
    return replace_op_and_cast_results(rewriter, op, linalg.FillOp([fill.value], [init]))


@canonical(tensor.ConcatOp)
def fold_concat_of_fills(op: tensor.ConcatOp, rewriter: Rewriter) -> bool:
    fill_ops = [fill for value in op.inputs if (fill := _get_defining_fill(value))]
    if len(fill_ops) != len(op.inputs) or not all(
        is_same_scalar(fill.value, fill_ops[0].value) for fill in fill_ops
    ):
        return False
    init = rewriter.value(recreate_op(op, op.result_types, [fill.init for fill in fill_ops]))
    return _replace_with_fill(rewriter, op, fill_ops[0], init)


@canonical(linalg.CopyOp, linalg.TransposeOp)
def fold_copy_of_fill(op: linalg.NamedOp, rewriter: Rewriter) -> bool:
    fill = _get_defining_fill(op.operands[0])
    if fill is None or fill.value.type is not get_element_type_or_self(op.init.type):
        return False
    return _replace_with_fill(rewriter, op, fill, op.init)


@canonical(linalg.CopyOp)
def fold_copy_into_fill(op: linalg.CopyOp, rewriter: Rewriter) -> bool:
    if not isinstance(fill := op.init.op, linalg.FillOp):
        return False
    rewriter.update(op, inits=fill.inits)
    return True


@canonical(tensor.ExtractOp)
def fold_extract_of_fill(op: tensor.ExtractOp, rewriter: Rewriter) -> bool:
    if (fill := _get_defining_fill(op.tensor)) is None:
        return False
    rewriter.replace(op, [fill.value])
    return True


@canonical(linalg.PackOp)
def fold_pack_of_fill(op: linalg.PackOp, rewriter: Rewriter) -> bool:
    fill = _get_defining_fill(op.source)
    if (
        fill is None
        or len(op.dest.uses) != 1
        or not is_same_scalar(op.padding_value or fill.value, fill.value)
    ):
        return False
    return _replace_with_fill(rewriter, op, fill, op.dest)


@canonical(tensor.PadOp)
def fold_pad_of_fill(op: tensor.PadOp, rewriter: Rewriter) -> bool:
    fill = _get_defining_fill(op.source)
    if fill is None or not is_same_scalar(op.padding_value, fill.value):
        return False
    init = rewriter.value(tensor.EmptyOp.build(reify_result_shape(rewriter, op.result), fill.value.type))
    return _replace_with_fill(rewriter, op, fill, init)


@canonical(tensor.CollapseShapeOp, tensor.ExpandShapeOp)
def fold_reshape_of_fill(op: ReassociativeReshapeOp, rewriter: Rewriter) -> bool:
    if not isinstance(fill := op.src.op, linalg.FillOp):
        return False
    return _replace_with_fill(
        rewriter, op, fill, rewriter.value(recreate_op(op, op.result_types, src=fill.init))
    )


def _are_slices_disjoint(lhs: Slice, rhs: Slice) -> bool:
    def get_bounds(offset: object, size: object, stride: object) -> list[int] | None:
        if isinstance(offset, int) and isinstance(size, int) and isinstance(stride, int):
            return sorted([offset, offset + (size - 1) * stride])
        return None

    return any(
        lhs_bounds and rhs_bounds and (lhs_bounds[1] < rhs_bounds[0] or rhs_bounds[1] < lhs_bounds[0])
        for lhs_bounds, rhs_bounds in zip(map(get_bounds, *lhs), map(get_bounds, *rhs))
    )


@canonical(tensor.InsertSliceOp)
@requires_producer("tensor.pad")
def fold_insert_of_pad_into_fill(op: tensor.InsertSliceOp, rewriter: Rewriter) -> bool:
    """Make `op` insert a pad's source directly if the destination is filled with the padding value."""
    pad = op.source.op
    if not isinstance(pad, tensor.PadOp) or op.dropped_dims or has_negative_padding(pad):
        return False
    dest, inserted_slice = op.dest, op.slice
    while isinstance(previous_insert := dest.op, tensor.InsertSliceOp) and _are_slices_disjoint(
        previous_insert.slice, inserted_slice
    ):
        dest = previous_insert.dest
    fill = _get_defining_fill(dest)
    if fill is None or not is_same_scalar(pad.padding_value, fill.value):
        return False
    offsets = [
        make_composed_affine_apply(rewriter, d0 * s0 + d1, operands)
        for operands in zip(pad.low, inserted_slice.offsets, inserted_slice.strides)
    ]
    sizes = get_mixed_sizes(rewriter, pad.source)
    interior = create_verifiable_slice(rewriter, op.dest, offsets, sizes, inserted_slice.strides)
    rewriter.replace_with(op, tensor.InsertSliceOp(pad.source, op.dest, *interior))
    return True


FILL_PATTERNS = (
    fold_concat_of_fills,
    fold_copy_of_fill,
    fold_copy_into_fill,
    fold_extract_of_fill,
    fold_pack_of_fill,
    fold_pad_of_fill,
    fold_reshape_of_fill,
    fold_insert_of_pad_into_fill,
)
