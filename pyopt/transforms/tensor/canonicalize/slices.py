"""Folds and canonicalization patterns of `tensor.extract_slice` and `tensor.insert_slice`."""

from pyopt.dialects import tensor
from pyopt.ir import Type, Value, fold_to_int_or_value, get_shape
from pyopt.rewrite import Rewriter, canonical, register_fold, requires_constant_operand, requires_producer
from pyopt.transforms.utils.shaped_patterns import (
    fold_constant_slice_arguments,
    has_constant_index_operands,
    is_identity_slice,
)
lazy from pyopt.dialects.slicing import OffsetSizeAndStrideOpInterface, Slice
lazy from pyopt.transforms.tensor.casts import (
    get_foldable_cast_source,
    preserves_static_tensor_information,
    replace_op_and_cast_results,
    replace_op_with_result_type,
)
lazy from pyopt.transforms.tensor.slices import get_insert_slice_rewriter
lazy from pyopt.transforms.utils.shapes import create_cast_if_needed


@register_fold(tensor.ExtractSliceOp)
def fold_extract_slice(op: tensor.ExtractSliceOp) -> Value | None:
    if op.slice_value.type is op.base.type and is_identity_slice(op):
        return op.source
    insert_op = op.source.op
    if isinstance(insert_op, tensor.InsertSliceOp) and insert_op.source.type is op.result.type:
        # With a stride of 0, the inserted elements overwrite each other.
        if insert_op.slice == op.slice and 0 not in map(fold_to_int_or_value, op.strides):
            return insert_op.source
    return None


@register_fold(tensor.InsertSliceOp)
def fold_insert_slice(op: tensor.InsertSliceOp) -> Value | bool:
    if op.slice_value.type is op.base.type and is_identity_slice(op):
        return op.source
    previous_insert, extract_op = op.dest.op, op.source.op
    if (
        isinstance(previous_insert, tensor.InsertSliceOp)
        and previous_insert.slice == op.slice
        and previous_insert is not op
    ):
        op.set_fields(dest=previous_insert.dest)
        return True
    if (
        isinstance(extract_op, tensor.ExtractSliceOp)
        and extract_op.source is op.dest
        and extract_op.slice == op.slice
    ):
        return op.dest
    return 0 in map(fold_to_int_or_value, op.sizes) and op.dest


def refine_slice_sizes(op: OffsetSizeAndStrideOpInterface, slice_type: Type) -> Slice:
    """Return the slice of `op` with the static sizes of `slice_type`, a refined type of the sliced value."""
    dropped_dims, shape = op.dropped_dims, iter(get_shape(slice_type))
    sizes = [
        size if dim in dropped_dims or (static_size := next(shape)) is None else static_size
        for dim, size in enumerate(op.sizes)
    ]
    return op.slice._replace(sizes=sizes)


@canonical(tensor.CastOp)
def fold_cast_of_extract_slice(op: tensor.CastOp, rewriter: Rewriter) -> bool:
    extract_op, result_type = op.source.op, op.result.type
    if not isinstance(extract_op, tensor.ExtractSliceOp) or not preserves_static_tensor_information(
        result_type, op.source.type
    ):
        return False
    new_slice = refine_slice_sizes(extract_op, result_type)
    if new_slice.find_out_of_bounds_dim(get_shape(extract_op.source.type)) is not None:
        return False
    rewriter.replace_with(op, tensor.ExtractSliceOp(extract_op.source, *new_slice, result=result_type))
    return True


@canonical(tensor.ExtractSliceOp)
@requires_constant_operand
def fold_constant_extract_slice_arguments(op: tensor.ExtractSliceOp, rewriter: Rewriter) -> bool:
    if (new_slice := fold_constant_slice_arguments(op)) is None:
        return False
    return replace_op_with_result_type(
        rewriter,
        op,
        tensor.infer_slice_result_type(op.result.type, new_slice.sizes, op.dropped_dims),
        **new_slice._asdict(),
    )


@canonical(tensor.ExtractSliceOp)
@requires_producer("tensor.cast")
def fold_extract_slice_of_cast(op: tensor.ExtractSliceOp, rewriter: Rewriter) -> bool:
    source = get_foldable_cast_source(op.source)
    if (
        source is op.source
        or has_constant_index_operands(op)
        or op.slice.find_out_of_bounds_dim(get_shape(source.type)) is not None
    ):
        return False
    return replace_op_with_result_type(rewriter, op, op.result.type, source=source)


@canonical(tensor.InsertSliceLike)
@requires_constant_operand
def fold_constant_insert_slice_arguments(op: tensor.InsertSliceLike, rewriter: Rewriter) -> bool:
    if (new_slice := fold_constant_slice_arguments(op)) is None:
        return False
    refined_type = tensor.infer_slice_result_type(op.source.type, new_slice.sizes, op.dropped_dims)
    source = create_cast_if_needed(get_insert_slice_rewriter(rewriter, op), op.source, refined_type)
    return replace_op_and_cast_results(
        rewriter, op, type(op)(source, op.dest, *new_slice, attributes=op.attributes)
    )


@canonical(tensor.InsertSliceLike)
@requires_producer("tensor.cast")
def fold_insert_slice_of_casts(op: tensor.InsertSliceLike, rewriter: Rewriter) -> bool:
    source, dest = get_foldable_cast_source(op.source), get_foldable_cast_source(op.dest)
    if (source is op.source and dest is op.dest) or has_constant_index_operands(op):
        return False
    new_slice = refine_slice_sizes(op, source.type)
    if new_slice.find_out_of_bounds_dim(get_shape(dest.type)) is not None:
        return False
    return replace_op_and_cast_results(
        rewriter, op, type(op)(source, dest, *new_slice, attributes=op.attributes)
    )
