"""Folds and canonicalization patterns of `tensor.pad`."""

from collections.abc import Sequence

from pyopt.dialects import tensor
from pyopt.dialects.shaped import join_shapes
from pyopt.ir import IntOrValue, TensorType, Value, are_shapes_compatible, fold_to_int_or_value, get_shape
from pyopt.ir.effects import is_always_reached
from pyopt.rewrite import Rewriter, canonical, register_fold
from pyopt.transforms.utils.shaped_patterns import fold_to_static_entry
lazy from pyopt.dialects.slicing import Slice
lazy from pyopt.transforms.affine.builders import (
    d0,
    d1,
    get_or_create_index_values,
    make_composed_affine_apply,
)
lazy from pyopt.transforms.tensor.casts import (
    get_foldable_cast_source,
    preserves_static_tensor_information,
    recreate_op,
    replace_op_with_cast,
    replace_op_with_result_type,
)
lazy from pyopt.transforms.tensor.splats import has_negative_padding, is_same_scalar


def _get_padded_dims(pad_sizes: Sequence[IntOrValue]) -> set[int]:
    return {dim for dim, pad_size in enumerate(pad_sizes) if fold_to_int_or_value(pad_size) != 0}


@register_fold(tensor.PadOp)
def fold_identity_pad(op: tensor.PadOp) -> Value | None:
    has_same_static_type = op.source.type is op.result.type and None not in get_shape(op.result.type)
    return op.source if has_same_static_type and not op.nofold and not has_negative_padding(op) else None


@canonical(tensor.PadOp)
def fold_zero_padding(op: tensor.PadOp, rewriter: Rewriter) -> bool:
    if op.nofold or _get_padded_dims([*op.low, *op.high]):
        return False
    return are_shapes_compatible(
        get_shape(op.source.type), get_shape(op.result.type)
    ) and replace_op_with_cast(rewriter, op, op.source)


def _refine_result_type(
    op: tensor.PadOp, source: Value, low: Sequence[IntOrValue], high: Sequence[IntOrValue]
) -> TensorType | None:
    """Return the result type of `op` refined by `source`, `low` and `high`, or `None` if they conflict."""
    result_type, shape = (
        op.result.type_as(TensorType),
        tensor.infer_padded_shape(get_shape(source.type), low, high),
    )
    if not are_shapes_compatible(shape, result_type.shape) or any(size and size < 0 for size in shape):
        return None
    return result_type.with_shape(join_shapes(shape, result_type.shape))


@canonical(tensor.PadOp)
def fold_source_cast(op: tensor.PadOp, rewriter: Rewriter) -> bool:
    source = get_foldable_cast_source(op.source)
    if source is op.source or (result_type := _refine_result_type(op, source, op.low, op.high)) is None:
        return False
    return replace_op_with_result_type(rewriter, op, result_type, source=source)


@canonical(tensor.PadOp)
def fold_target_cast(op: tensor.PadOp, rewriter: Rewriter) -> bool:
    cast = op.result.users[0] if len(op.result.uses) == 1 else None
    # The static sizes of a cast that may not be executed need not hold at the pad.
    if not isinstance(cast, tensor.CastOp) or not is_always_reached(cast, op):
        return False
    if not preserves_static_tensor_information(cast.result.type, op.result.type):
        return False
    new_op = rewriter.replace_with(op, recreate_op(op, cast.result_types))
    rewriter.replace(cast, new_op.results)
    return True


@canonical(tensor.PadOp)
def fold_orthogonal_paddings(op: tensor.PadOp, rewriter: Rewriter) -> bool:
    """Rewrite `op`, `pad(slice(pad(slice(x))))`, to `pad(slice(x))` if the ops pad disjoint dimensions."""
    inner_slice = op.source.op
    if not isinstance(inner_slice, tensor.ExtractSliceOp) or not isinstance(
        outer_pad := inner_slice.source.op, tensor.PadOp
    ):
        return False
    outer_slice = outer_pad.source.op
    if outer_pad.nofold or not isinstance(outer_slice, tensor.ExtractSliceOp):
        return False
    if any(slice_op.dropped_dims or not slice_op.has_unit_strides for slice_op in (inner_slice, outer_slice)):
        return False
    if _get_padded_dims([*op.low, *outer_pad.low]) or not is_same_scalar(
        op.padding_value, outer_pad.padding_value
    ):
        return False
    outer_padded_dims, inner_padded_dims = _get_padded_dims(outer_pad.high), _get_padded_dims(op.high)
    offsets, sizes, high_padding = inner_slice.offsets, inner_slice.sizes, op.high
    for dim, padded_size in enumerate(get_shape(outer_pad.result.type)):
        if dim not in inner_padded_dims and fold_to_int_or_value(offsets[dim]) == 0:
            offsets[dim] = outer_slice.offsets[dim]
        elif dim in outer_padded_dims or fold_to_int_or_value(outer_slice.offsets[dim]) != 0:
            return False
        if dim in outer_padded_dims:
            if sizes[dim] != padded_size:
                return False
            sizes[dim], high_padding[dim] = outer_slice.sizes[dim], outer_pad.high[dim]
    if (
        Slice.from_lists(offsets, sizes).find_out_of_bounds_dim(get_shape(outer_slice.source.type))
        is not None
    ):
        return False
    source = rewriter.value(tensor.ExtractSliceOp.build(outer_slice.source, offsets, sizes))
    return replace_op_with_result_type(rewriter, op, op.result.type, source=source, high=high_padding)


@canonical(tensor.PadOp)
def fold_static_padding(op: tensor.PadOp, rewriter: Rewriter) -> bool:
    low_padding, high_padding = (
        list(map(fold_to_static_entry, op.low)),
        list(map(fold_to_static_entry, op.high)),
    )
    result_type = _refine_result_type(op, op.source, low_padding, high_padding)
    return (
        result_type is not None
        and result_type is not op.result.type
        and replace_op_with_result_type(rewriter, op, result_type, low=low_padding, high=high_padding)
    )


@canonical(tensor.PadOp)
def fold_consecutive_constant_padding(op: tensor.PadOp, rewriter: Rewriter) -> bool:
    producer = op.source.op
    if (
        not isinstance(producer, tensor.PadOp)
        or op.nofold
        or producer.nofold
        or has_negative_padding(op)
        or has_negative_padding(producer)
    ):
        return False
    if not is_same_scalar(op.padding_value, producer.padding_value):
        return False
    high_padding, low_padding = [
        [make_composed_affine_apply(rewriter, d0 + d1, size_pair) for size_pair in zip(*pad_sizes)]
        for pad_sizes in ((op.high, producer.high), (op.low, producer.low))
    ]
    if result_type := _refine_result_type(op, producer.source, low_padding, high_padding):
        return replace_op_with_result_type(
            rewriter, op, result_type, source=producer.source, low=low_padding, high=high_padding
        )
    # Sizes may conflict in code that is never executed, which verifies only with dynamic padding.
    return replace_op_with_result_type(
        rewriter,
        op,
        op.result.type,
        source=producer.source,
        low=get_or_create_index_values(rewriter, low_padding),
        high=high_padding,
    )
