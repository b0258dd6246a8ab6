"""Drops the unit dimensions of vectors with `vector.shape_cast`, and those of memrefs with subviews."""

from collections.abc import Collection
from itertools import takewhile

from pyopt.dialects import arith, memref, scf, vector
from pyopt.dialects.memref.layouts import get_strided_layout, try_get_strided_layout
from pyopt.dialects.vector.common import UNIT_DIM, Dim, get_vector_dims, make_vector_type
from pyopt.ir import MemRefType, Op, Type, Value, get_element_type_or_self
from pyopt.rewrite import PatternSet, Rewriter, pattern
from pyopt.transforms.tensor.casts import recreate_op
from pyopt.transforms.utils.shapes import get_mixed_sizes
from pyopt.transforms.vector.builder import VectorBuilder, get_region_mask, is_vector_elementwise
from pyopt.transforms.vector.transfer_utils import clone_with_axes, get_transfer_axes, has_scalar_elements


def _get_reduced_dims(value_type: Type) -> list[Dim] | None:
    """Return the non-unit dimensions of `value_type`, at least one, or `None` if that drops no dimension."""
    dims = get_vector_dims(value_type)
    reduced_dims = [dim for dim in dims if dim != UNIT_DIM] or [UNIT_DIM]
    return reduced_dims if len(reduced_dims) < len(dims) else None


@pattern(Op)
def drop_elementwise_unit_dims(op: Op, rewriter: Rewriter) -> bool:
    if (
        not is_vector_elementwise(op)
        or (dims := _get_reduced_dims(result_type := op.results[0].type)) is None
    ):
        return False
    builder = VectorBuilder(rewriter)
    operands = [
        builder.reshape(operand, dims) if get_vector_dims(operand.type) else operand
        for operand in op.operands
    ]
    result = builder.value(
        recreate_op(op, [make_vector_type(dims, get_element_type_or_self(result_type))], operands)
    )
    return builder.replace(op, builder.reshape(result, get_vector_dims(result_type)))


drop_elementwise_unit_dims.applies_to_scalars = False


@pattern(vector.TransposeOp)
def drop_transpose_unit_dims(op: vector.TransposeOp, rewriter: Rewriter) -> bool:
    if (reduced_dims := _get_reduced_dims(op.vector.type)) is None:
        return False
    builder, dims = VectorBuilder(rewriter), get_vector_dims(op.vector.type)
    kept_dims = [dim for dim in op.permutation if dims[dim] != UNIT_DIM]
    result = builder.transpose(
        builder.reshape(op.vector, reduced_dims), list(map(sorted(kept_dims).index, kept_dims))
    )
    return builder.replace(op, builder.reshape(result, get_vector_dims(op.result.type)))


@pattern(scf.ForOp)
def drop_iter_arg_unit_dims(op: scf.ForOp, rewriter: Rewriter) -> bool:
    """Make the loop `op` carry its vectors without their unit dimensions."""
    builder, terminator, is_changed = VectorBuilder(rewriter), op.body.terminator, False
    for arg_index, (argument, result) in enumerate(zip(op.iter_args, op.results)):
        if (dims := _get_reduced_dims(result.type)) is None:
            continue
        old_dims, init_index = get_vector_dims(result.type), len(op.operands) - len(op.results) + arg_index
        init = builder.reshape(op.operands[init_index], dims)
        rewriter.set_operand(op, init_index, init)
        yielded_value = VectorBuilder(rewriter.before(terminator)).reshape(
            terminator.operands[arg_index], dims
        )
        rewriter.set_operand(terminator, arg_index, yielded_value)
        for value in (argument, result):
            uses, value.type = list(value.uses), init.type
            restored_value = VectorBuilder(rewriter.after_value(value)).reshape(value, old_dims)
            for user, operand_index in uses:
                rewriter.set_operand(user, operand_index, restored_value)
        is_changed = True
    return is_changed


def _drop_transfer_dims(op: vector.TransferOp, rewriter: Rewriter, dropped: Collection[int]) -> bool:
    """Rewrite the minor identity transfer `op` to access a subview without the unit dimensions `dropped`."""
    builder, axes = VectorBuilder.create_before(op, rewriter), get_transfer_axes(op)
    kept_dims = [dim for dim, axis in enumerate(axes) if axis not in dropped]
    old_dims, rank = get_vector_dims(op.vector_type), len(op.indices) - len(dropped)
    dims = [old_dims[dim] for dim in kept_dims]

    def reshape_mask(mask: Value) -> Value:
        if isinstance(producer := mask.op, vector.CreateMaskOp):
            bounds = producer.bounds
            if all(dim in kept_dims or arith.constant_int(bound) == 1 for dim, bound in enumerate(bounds)):
                return builder.create_mask([bounds[dim] for dim in kept_dims], dims)
        return builder.reshape(mask, dims)

    region_mask = get_region_mask(op)
    fields: dict[str, object] = {"mask": op.mask and reshape_mask(op.mask)}
    sizes = get_mixed_sizes(builder.rewriter, op.base)
    fields["base"] = builder.value(memref.SubViewOp.build(op.base, [0] * len(sizes), sizes, dropped=dropped))
    fields["indices"] = [value for dim, value in enumerate(op.indices) if dim not in dropped]
    if isinstance(op, vector.TransferReadOp):
        fields["result"] = make_vector_type(dims, op.vector_type.element_type)
    else:
        fields["value_to_store"] = builder.reshape(op.vector, dims)
    transfer_op = clone_with_axes(
        op, range(rank - len(kept_dims), rank), [op.in_bounds[dim] for dim in kept_dims], **fields
    )
    results = builder.insert_masked(region_mask and builder.reshape(region_mask, dims), transfer_op)
    return builder.replace(op, *[builder.reshape(result, old_dims) for result in results])


def _find_droppable_dims(op: vector.TransferOp) -> list[int]:
    """Return the unit dimensions of the memref of `op` in which it accesses exactly the only element."""
    base_type, axes = op.base.type, get_transfer_axes(op)
    if not isinstance(base_type, MemRefType) or try_get_strided_layout(base_type) is None:
        return []
    if not op.is_minor_identity or None in axes or not has_scalar_elements(op):
        return []
    if isinstance(mask_op := op.masking_op, vector.MaskOp) and mask_op.passthru is not None:
        return []
    retained_axes = {
        axis
        for axis, dim, is_in_bounds in zip(axes, get_vector_dims(op.vector_type), op.in_bounds)
        if dim != UNIT_DIM or not is_in_bounds
    }
    return [dim for dim, size in enumerate(base_type.shape) if size == 1 and dim not in retained_axes]


@pattern(vector.TransferOp)
def drop_transfer_unit_dims(op: vector.TransferOp, rewriter: Rewriter) -> bool:
    """Make `op`, `transfer_read : memref<1x4x1xf32>, vector<4x1xf32>`, a 1-D read of a 1-D subview."""
    dropped_dims = _find_droppable_dims(op)
    # A mask has rank 1 or more.
    if not dropped_dims or (op.is_masked and set(get_transfer_axes(op)) <= set(dropped_dims)):
        return False
    return _drop_transfer_dims(op, rewriter, dropped_dims)


@pattern(vector.TransferOp)
def drop_transfer_inner_unit_dims(op: vector.TransferOp, rewriter: Rewriter) -> bool:
    """Drop the innermost dimensions of `op` with size 1 in both the vector and the memref, and stride 1."""
    droppable_dims = _find_droppable_dims(op)
    if not droppable_dims or op.is_masked or op.vector_type.rank < 2:
        return False
    strides = get_strided_layout(op.base.type).strides
    inner_axes = range(len(op.indices))[::-1][: op.vector_type.rank]
    dropped_dims = list(takewhile(lambda axis: axis in droppable_dims and strides[axis] == 1, inner_axes))
    return bool(dropped_dims) and _drop_transfer_dims(op, rewriter, dropped_dims)


DROP_UNIT_DIMS = PatternSet(drop_elementwise_unit_dims, drop_transpose_unit_dims, drop_iter_arg_unit_dims)
