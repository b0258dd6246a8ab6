"""Infers static shapes of structured ops, and simplifies copies, broadcasts and transposes."""

from collections.abc import Sequence

from pyopt.dialects import linalg, tensor
from pyopt.dialects.shaped import may_have_same_shape
from pyopt.ir import IntegerAttr, MemRefType, OpaqueAttr, TensorType, Type, Value, index
from pyopt.ir.effects import is_always_reached
from pyopt.rewrite import Rewriter, canonical, register_fold, requires_producer
from pyopt.transforms.tensor.casts import (
    fold_memref_cast_operands,
    fold_tensor_cast_operands,
    get_cast_source_types,
    preserves_static_tensor_information,
    refine_operand_types,
)
lazy from pyopt.transforms.linalg.transposes import create_transpose
lazy from pyopt.transforms.utils.shapes import create_cast_if_needed

register_fold(linalg.StructuredOp, linalg.SoftmaxOp)(fold_memref_cast_operands)
canonical(linalg.SoftmaxOp)(fold_tensor_cast_operands)


@register_fold(linalg.IndexOp)
def fold_index_of_unit_loop(op: linalg.IndexOp) -> IntegerAttr | None:
    parent_op = op.parent
    is_unit_loop = isinstance(parent_op, linalg.StructuredOp) and parent_op.static_loop_sizes()[op.dim] == 1
    return IntegerAttr(0, index) if is_unit_loop else None


@canonical(linalg.StructuredOp)
def erase_op_on_empty_memref(op: linalg.StructuredOp, rewriter: Rewriter) -> bool:
    for value in op.operands:
        if isinstance(value.type, MemRefType) and 0 in value.type.shape:
            rewriter.replace(op, op.inits[: len(op.results)])
            return True
    return False


def _has_dynamic_tensor(operand_types: Sequence[Type]) -> bool:
    for operand_type in operand_types:
        if isinstance(operand_type, TensorType) and None in operand_type.shape:
            return True
    return False


def _propagate_static_sizes(op: linalg.StructuredOp, operand_types: Sequence[Type]) -> Sequence[Type]:
    """Return `operand_types` with each loop's static size in every dimension that the loop indexes."""
    if not op.results or not _has_dynamic_tensor(operand_types):
        return operand_types
    indexing_maps = op.indexing_maps
    if not all(indexing_map.is_projected_permutation for indexing_map in indexing_maps):
        return operand_types
    shapes = [list(linalg.get_operand_shape(operand_type)) for operand_type in operand_types]
    for operand_dims in linalg.get_loop_operand_dims(indexing_maps):
        static_size = next(
            (size for operand_index, dim in operand_dims if (size := shapes[operand_index][dim]) is not None),
            None,
        )
        for operand_index, dim in operand_dims:
            if shapes[operand_index][dim] is None:
                shapes[operand_index][dim] = static_size
    return [
        operand_type.with_shape(shape) if isinstance(operand_type, TensorType) else operand_type
        for operand_type, shape in zip(operand_types, shapes)
    ]


def _refine_operands(rewriter: Rewriter, op: linalg.StructuredOp, operand_types: Sequence[Type]) -> bool:
    # Some ops require equally static operands, so a single operand cannot always be refined.
    return refine_operand_types(rewriter, op, operand_types) or refine_operand_types(
        rewriter, op, _propagate_static_sizes(op, operand_types)
    )


@canonical(linalg.StructuredOp)
def infer_static_operand_shapes(op: linalg.StructuredOp, rewriter: Rewriter) -> bool:
    if not op.results or not _has_dynamic_tensor(operand_types := op.operand_types):
        return False
    return refine_operand_types(rewriter, op, _propagate_static_sizes(op, operand_types))


@canonical(linalg.StructuredOp)
@requires_producer("tensor.cast")
def fold_operand_casts(op: linalg.StructuredOp, rewriter: Rewriter) -> bool:
    operand_types = get_cast_source_types(op)
    return operand_types != op.operand_types and _refine_operands(rewriter, op, operand_types)


@canonical(tensor.CastOp)
def fold_cast_into_producer(cast: tensor.CastOp, rewriter: Rewriter) -> bool:
    op = cast.source.op
    if not isinstance(op, linalg.StructuredOp) or not preserves_static_tensor_information(
        cast.result.type, cast.source.type
    ):
        return False
    # The static sizes of a cast that may not be executed need not hold at the op.
    if not is_always_reached(cast, op):
        return False
    operand_types = op.operand_types
    operand_types[len(op.inputs) + cast.source.index] = cast.result.type
    return _refine_operands(rewriter.before(op), op, operand_types)


@canonical(linalg.CopyOp)
def erase_self_copy(op: linalg.CopyOp, rewriter: Rewriter) -> bool:
    if op.inputs != op.inits:
        return False
    rewriter.replace(op, op.inputs[: len(op.results)])
    return True


def _is_sparse_tensor(value_type: Type) -> bool:
    encoding = value_type.encoding if isinstance(value_type, TensorType) else None
    return isinstance(encoding, OpaqueAttr) and encoding.text.startswith("#sparse_tensor.encoding")


def _can_cast_tensor(source_type: Type, result_type: Type) -> bool:
    """Return whether `tensor.cast` converts `source_type` to `result_type`. It keeps the storage format."""
    if not (isinstance(source_type, TensorType) and isinstance(result_type, TensorType)):
        return False
    return may_have_same_shape(source_type, result_type) and (
        source_type.encoding is result_type.encoding
        or not (_is_sparse_tensor(source_type) or _is_sparse_tensor(result_type))
    )


@canonical(linalg.GenericOp, linalg.BroadcastOp)
def erase_identity_op(op: linalg.StructuredOp, rewriter: Rewriter) -> bool:
    """Replace `op` by its operands if it only yields block arguments and has one permutation indexing map."""
    block = op.regions[0].entry
    if block.first is not block.last:
        return False
    if len(set(op.indexing_maps)) != 1 or not op.indexing_maps[0].is_permutation:
        return False
    if any(value.block is not block for value in op.yielded_values):
        return False
    sources = [op.operands[value.index] for value in op.yielded_values]
    if not op.results:
        if sources != op.inits:
            return False
        rewriter.erase(op)
        return True
    if not all(map(_can_cast_tensor, [value.type for value in sources], op.result_types)):
        return False
    rewriter.replace(
        op,
        [
            create_cast_if_needed(rewriter, value, result_type)
            for value, result_type in zip(sources, op.result_types)
        ],
    )
    return True


def _get_tensor_producer[OpT: linalg.StructuredOp](
    op: linalg.StructuredOp, op_class: type[OpT]
) -> OpT | None:
    """Return the `op_class` op that defines the input of `op`, unless it reads a memref, which may change."""
    producer = op.inputs[0].op
    return producer if isinstance(producer, op_class) and producer.has_tensor_semantics else None


@canonical(linalg.BroadcastOp)
def fold_broadcast_of_broadcast(op: linalg.BroadcastOp, rewriter: Rewriter) -> bool:
    if (producer := _get_tensor_producer(op, linalg.BroadcastOp)) is None:
        return False
    source_dims = [dim for dim in range(op.loop_count) if dim not in op.dimensions]
    broadcast_dims = sorted([*op.dimensions, *[source_dims[dim] for dim in producer.dimensions]])
    rewriter.replace_with(op, linalg.BroadcastOp(producer.inputs, op.inits, dimensions=broadcast_dims))
    return True


@register_fold(linalg.TransposeOp)
def fold_identity_transpose(op: linalg.TransposeOp) -> Value | None:
    is_identity = list(op.permutation) == sorted(op.permutation)
    return op.input if is_identity and op.result_types == [op.input.type] else None


@canonical(linalg.TransposeOp)
def fold_transpose_of_transpose(op: linalg.TransposeOp, rewriter: Rewriter) -> bool:
    if (producer := _get_tensor_producer(op, linalg.TransposeOp)) is None:
        return False
    permutation = [producer.permutation[dim] for dim in op.permutation]
    rewriter.replace_with(op, linalg.TransposeOp(producer.inputs, op.inits, permutation=permutation))
    return True


@canonical(linalg.TransposeOp)
def swap_transpose_with_broadcast(op: linalg.TransposeOp, rewriter: Rewriter) -> bool:
    """Rewrite `op`, `transpose(broadcast(x))`, to `broadcast(transpose(x))` to transpose fewer elements."""
    broadcast_op = _get_tensor_producer(op, linalg.BroadcastOp)
    if broadcast_op is None or len(op.input.uses) != 1:
        return False
    source_dims = [dim for dim in range(op.loop_count) if dim not in broadcast_op.dimensions]
    permutation = [source_dims.index(dim) for dim in op.permutation if dim in source_dims]
    transposed_input = create_transpose(rewriter, broadcast_op.input, permutation).results[0]
    broadcast_dims = [op.permutation.index(dim) for dim in broadcast_op.dimensions]
    rewriter.replace_with(op, linalg.BroadcastOp([transposed_input], op.inits, dimensions=broadcast_dims))
    return True
