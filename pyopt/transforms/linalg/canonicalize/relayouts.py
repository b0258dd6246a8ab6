"""Folds and canonicalization patterns of `linalg.pack` and `linalg.unpack`."""

from pyopt.dialects import linalg, tensor
from pyopt.ir import Attribute, Type, fold_to_int_or_value, get_shape
from pyopt.ir.effects import is_always_reached
from pyopt.rewrite import Rewriter, canonical, register_fold
lazy from pyopt.analysis.speculation import can_speculate
lazy from pyopt.analysis.value_bounds import are_equal
lazy from pyopt.interfaces.destination_style import get_tied_init
lazy from pyopt.interfaces.shapes import ValueDim
lazy from pyopt.transforms.tensor.casts import (
    get_foldable_cast_source,
    is_valid_op,
    recreate_op,
    refine_operand_types,
    replace_op_and_cast_results,
)
lazy from pyopt.transforms.tensor.splats import get_resized_splat, get_splat_value


@register_fold(linalg.PackOp, linalg.UnPackOp)
def fold_relayout_of_splat(op: linalg.RelayoutOp) -> Attribute | None:
    if op.padding_value is not None:
        if (scalar := get_splat_value(op.source)) is None or op.padding_value.constant is not scalar:
            return None
    return get_resized_splat(op.source, op.result.type)


@canonical(linalg.RelayoutOp)
def fold_operand_casts(op: linalg.RelayoutOp, rewriter: Rewriter) -> bool:
    source, dest = get_foldable_cast_source(op.source), get_foldable_cast_source(op.dest)
    if source is op.source and dest is op.dest:
        return False
    unpacked_shape, packed_shape = [get_shape(value.type) for value in (source, dest)][
        :: 1 if isinstance(op, linalg.PackOp) else -1
    ]
    tile_sizes = [
        tile if size is None else size
        for tile, size in zip(op.inner_tiles, packed_shape[len(unpacked_shape) :])
    ]
    new_op = recreate_op(op, [dest.type], source=source, dest=dest, inner_tiles=tile_sizes)
    if not is_valid_op(new_op):
        new_op.erase()
        return False
    return replace_op_and_cast_results(rewriter, op, new_op)


def _has_same_layout(lhs: linalg.RelayoutOp, rhs: linalg.RelayoutOp) -> bool:
    tile_sizes = [list(map(fold_to_int_or_value, op.inner_tiles)) for op in (lhs, rhs)]
    return (lhs.outer_order, lhs.inner_dims_pos, tile_sizes[0]) == (
        rhs.outer_order,
        rhs.inner_dims_pos,
        tile_sizes[1],
    )


@canonical(linalg.RelayoutOp)
def cancel_pack_unpack_pair(op: linalg.RelayoutOp, rewriter: Rewriter) -> bool:
    producer = op.source.op
    if (
        not isinstance(producer, linalg.RelayoutOp)
        or type(producer) is type(op)
        or producer.source.type is not op.dest.type
    ):
        return False
    if op.padding_value or producer.padding_value or not _has_same_layout(producer, op):
        return False
    # An unpack may drop the end of the last tile.
    if isinstance(op, linalg.UnPackOp):
        if not all(
            are_equal(ValueDim(producer.source, dim), ValueDim(op.dest, dim)) for dim in op.inner_dims_pos
        ):
            return False
    rewriter.replace(op, [producer.source])
    return True


@canonical(linalg.PackOp)
def drop_unused_padding(op: linalg.PackOp, rewriter: Rewriter) -> bool:
    sizes = [op.unpacked_type.shape[dim] for dim in op.inner_dims_pos]
    if op.padding_value is None or None in (*sizes, *op.static_tiles) or op.needs_padding():
        return False
    rewriter.update(op, padding_value=None)
    return True


@canonical(linalg.UnPackOp)
def forward_unpack_destination(op: linalg.UnPackOp, rewriter: Rewriter) -> bool:
    if (dest := get_tied_init(op.dest)) is None:
        return False
    rewriter.update(op, dest=dest)
    return True


@canonical(linalg.UnPackOp)
def fold_slice_into_unpack(op: linalg.UnPackOp, rewriter: Rewriter) -> bool:
    """Slice the destination of `op` instead of its result, if the slice only truncates the last tiles."""
    user = op.result.users[0] if len(op.result.uses) == 1 else None
    if not isinstance(user, tensor.ExtractSliceOp) or len(user.operands) > 1 or user.dropped_dims:
        return False
    if any(user.offsets) or not user.has_unit_strides or not op.packed_type.is_static:
        return False
    shape = get_shape(user.result.type)
    if (
        linalg.infer_packed_shape(shape, op.static_tiles, op.inner_dims_pos, op.outer_order)
        != op.packed_type.shape
    ):
        return False
    # The slice moves up to `op`, above any condition or assertion that ensures that it is in bounds.
    if not (can_speculate(user) or is_always_reached(user, op)):
        return False
    dest = rewriter.value(recreate_op(user, user.result_types, source=op.dest))
    new_op = rewriter.insert(recreate_op(op, [dest.type], dest=dest))
    rewriter.replace(user, new_op.results)
    rewriter.replace(op, [op.dest], replacement_op=new_op)
    return True


@canonical(linalg.RelayoutOp)
def infer_static_untiled_sizes(op: linalg.RelayoutOp, rewriter: Rewriter) -> bool:
    unpacked_shape, packed_shape = list(op.unpacked_type.shape), list(op.packed_type.shape)
    for outer_dim, dim in enumerate(op.outer_order):
        if dim not in op.inner_dims_pos:
            unpacked_shape[dim] = packed_shape[outer_dim] = (
                packed_shape[outer_dim] if unpacked_shape[dim] is None else unpacked_shape[dim]
            )
    operand_types: list[Type] = [
        op.unpacked_type.with_shape(unpacked_shape),
        op.packed_type.with_shape(packed_shape),
    ]
    if isinstance(op, linalg.UnPackOp):
        operand_types.reverse()
    return refine_operand_types(rewriter, op, operand_types + op.operand_types[2:])
