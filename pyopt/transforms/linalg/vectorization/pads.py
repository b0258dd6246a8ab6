"""Patterns that fold `tensor.pad` into vector transfers, or decompose it."""

from pyopt.analysis.value_bounds import are_equal
from pyopt.dialects import tensor, vector
from pyopt.interfaces.shapes import ValueDim
from pyopt.ir import TensorType, TransformError, Value, fold_to_int_or_value, get_shape
from pyopt.rewrite import PatternSet, Rewriter, pattern
from pyopt.transforms.affine.builders import get_or_create_index_values
from pyopt.transforms.linalg.vectorization.transfer_utils import (
    check_vector_element_type,
    create_full_read,
    resolve_vector_dims,
)
from pyopt.transforms.tensor.splats import has_negative_padding, materialize_padding_value
from pyopt.transforms.vector.builder import VectorBuilder
from pyopt.transforms.vector.transfer_utils import (
    clone_with_fields,
    get_permutation_map,
    get_transfer_axes,
    has_scalar_elements,
    is_unmasked_in_bounds,
)


def _match_high_pad(value: Value) -> tensor.PadOp | None:
    """Return the pad that defines `value`, if it has only high padding with a uniform value."""
    op = value.op
    if not isinstance(op, tensor.PadOp) or op.padding_value is None or has_negative_padding(op):
        return None
    return op if all(fold_to_int_or_value(low_padding) == 0 for low_padding in op.low) else None


def _pads_only_transfer_dims(pad: tensor.PadOp, op: vector.TransferOp) -> bool:
    """Return whether `pad` pads only dimensions that `op` transfers, the only ones that may be out of
    bounds.
    """
    return all(
        dim in get_transfer_axes(op) or fold_to_int_or_value(high_padding) == 0
        for dim, high_padding in enumerate(pad.high)
    )


@pattern(vector.TransferReadOp, benefit=2)
def fold_pad_into_transfer_read(op: vector.TransferReadOp, rewriter: Rewriter) -> bool:
    """Read past the end of the source, with the pad's value for padding.

    transfer_read (pad %t high[%h] { %x })[%i], %unused    ->    transfer_read %t[%i], %x
    """
    if (
        (pad := _match_high_pad(op.base)) is None
        or not is_unmasked_in_bounds(op)
        or not _pads_only_transfer_dims(pad, op)
    ):
        return False
    in_bounds = [axis is None for axis in get_transfer_axes(op)]
    rewriter.update(
        op,
        base=pad.source,
        padding=materialize_padding_value(pad, rewriter),
        in_bounds=in_bounds,
    )
    return True


@pattern(tensor.ExtractSliceOp, benefit=2)
def fold_pad_into_transfer_write(op: tensor.ExtractSliceOp, rewriter: Rewriter) -> bool:
    """Rewrite `op`, `extract_slice(transfer_write(pad))` removing the padding, as an out-of-bounds write."""
    write_op = op.source.op
    if not isinstance(write_op, vector.TransferWriteOp) or (pad := _match_high_pad(write_op.base)) is None:
        return False
    if (
        op.result.type is not pad.source.type
        or not op.has_unit_strides
        or any(fold_to_int_or_value(offset) != 0 for offset in op.offsets)
    ):
        return False
    if not all(are_equal(size, ValueDim(pad.source, dim)) for dim, size in enumerate(op.sizes)):
        return False
    if not has_scalar_elements(write_op) or not _pads_only_transfer_dims(pad, write_op):
        return False
    in_bounds = [False] * len(write_op.in_bounds)
    rewriter.replace_with(
        op, clone_with_fields(write_op, base=pad.source, in_bounds=in_bounds, result=pad.source.type)
    )
    return True


@pattern(tensor.InsertSliceOp, benefit=2)
def vectorize_pad_with_insert_slice(op: tensor.InsertSliceOp, rewriter: Rewriter) -> bool:
    """Rewrite `op`, `insert_slice(pad)`, as an out-of-bounds read of the pad's source and a write."""
    if (pad := _match_high_pad(op.source)) is None or not op.has_unit_strides:
        return False
    try:
        check_vector_element_type(pad.result.type_as(TensorType).element_type)
        dims = resolve_vector_dims(get_shape(pad.result.type), ())
    except TransformError:
        return False
    builder, rank = VectorBuilder(rewriter), len(op.offsets)
    value = create_full_read(builder, pad.source, dims, materialize_padding_value(pad, rewriter), mask=False)
    permutation_map = get_permutation_map(rank, op.kept_dims)
    indices, in_bounds = get_or_create_index_values(rewriter, op.offsets), [True] * len(dims)
    rewriter.replace_with(
        op,
        vector.TransferWriteOp.build(
            value, op.dest, indices, permutation_map=permutation_map, in_bounds=in_bounds
        ),
    )
    return True


PAD_VECTORIZATION_PATTERNS = PatternSet(
    fold_pad_into_transfer_read, fold_pad_into_transfer_write, vectorize_pad_with_insert_slice
)
