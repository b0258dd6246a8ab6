"""Helpers that the bufferization analysis and the `BufferizableOpInterface` models share."""

from collections.abc import Sequence

from pyopt.dialects import memref, tensor
from pyopt.interfaces.bufferization import (
    TENSOR_CLASSES,
    BufferConverter,
    BufferizableOpInterface,
    OperandAccess,
)
from pyopt.ir import (
    Attribute,
    IntOrValue,
    MemRefType,
    Op,
    TransformError,
    Type,
    UnrankedMemRefType,
    Value,
    fold_to_int_or_value,
)
from pyopt.ir.traits import SYMBOL
from pyopt.ir.values import Use
lazy from pyopt.dialects.memref.layouts import with_dynamic_layout
lazy from pyopt.dialects.slicing import OffsetSizeAndStrideOpInterface


def get_tensor_uses(op: Op) -> list[Use]:
    return [(op, index) for index, value in enumerate(op.operands) if type(value.type) in TENSOR_CLASSES]


def get_used_value(use: Use) -> Value:
    return use[0].operands[use[1]]


def get_yield_access(parent: Op, result_index: int, *, reads: bool) -> OperandAccess:
    """Return the access of a terminator operand that becomes result `result_index` of `parent`."""
    has_one_block = len(parent.regions) == 1 and len(parent.regions[0].blocks) == 1
    aliases = [parent.results[result_index]]
    return OperandAccess(reads, aliases=aliases, is_equivalent=has_one_block, must_be_in_place=True)


def has_tensor_semantics(op: Op) -> bool:
    """Return whether `op` has a tensor as an operand, result or block argument, or in its symbol's type."""
    values = op.operands + op.results
    if op.regions:
        values += [value for block in op.get_materialized_blocks() for value in block.arguments]
    if function_type := op.properties.get("function_type"):
        values += map(Value, function_type.inputs + function_type.results)
    elif op.traits & SYMBOL and (model := BufferizableOpInterface.get(op)):
        values += map(Value, model.get_symbol_types())
    return not TENSOR_CLASSES.isdisjoint([type(value.type) for value in values])


def is_same_index(lhs: IntOrValue, rhs: IntOrValue) -> bool:
    """Return whether `lhs` and `rhs` are the same constant or value, or results of equivalent affine ops."""
    lhs, rhs = fold_to_int_or_value(lhs), fold_to_int_or_value(rhs)
    if isinstance(lhs, int) or isinstance(rhs, int) or lhs.op is None or rhs.op is None or lhs is rhs:
        return lhs == rhs
    return (
        lhs.op.name == rhs.op.name
        and lhs.op.name in ("affine.apply", "affine.min", "affine.max")
        and lhs.op.operands == rhs.op.operands
        and lhs.op.properties == rhs.op.properties
    )


def is_same_slice(lhs: OffsetSizeAndStrideOpInterface, rhs: OffsetSizeAndStrideOpInterface) -> bool:
    """Return whether `lhs` and `rhs` have the same offsets, sizes and strides."""
    return all(all(map(is_same_index, *index_lists)) for index_lists in zip(lhs.slice, rhs.slice))


def get_memory_space(buffer: Value) -> Attribute | None:
    assert isinstance(buffer.type, MemRefType | UnrankedMemRefType)
    return buffer.type.memory_space


def erase_static_layout(value_type: Type) -> Type:
    """Return `value_type` with a fully dynamic layout if it is a ranked memref, and otherwise unchanged."""
    return with_dynamic_layout(value_type) if isinstance(value_type, MemRefType) else value_type


def get_common_type(buffer_types: Sequence[Type], op: Op) -> Type:
    """Return a type to which all `buffer_types` can be cast. Raise `TransformError` at `op` if none is."""
    if len({getattr(buffer_type, "memory_space", None) for buffer_type in buffer_types}) > 1:
        type_list = ", ".join(map(str, dict.fromkeys(buffer_types)))
        raise TransformError(
            f"cannot bufferize '{op.name}': expected one memory space, but got different memory spaces"
            f" in {type_list}",
            op.location,
        )
    return buffer_types[0] if len(set(buffer_types)) == 1 else erase_static_layout(buffer_types[0])


def convert_trailing_operands(
    op: Op, target_types: Sequence[Type], converter: BufferConverter, is_equivalent: Sequence[bool] = ()
) -> None:
    """Replace the last operands of `op` with buffers of `target_types`.

    An operand whose entry in `is_equivalent` is true has its target type at run time, and is never copied.
    """
    outer_rewriter, converter.rewriter = converter.rewriter, converter.rewriter.before(op)
    for index, target_type in enumerate(target_types):
        operand_index = len(op.operands) - len(target_types) + index
        buffer = converter.get_buffer(op.operands[operand_index])
        if is_equivalent and is_equivalent[index]:
            buffer = converter.cast_buffer(buffer, target_type)
        else:
            buffer = converter.cast_or_copy_buffer(buffer, target_type)
        converter.rewriter.set_operand(op, operand_index, buffer)
    converter.rewriter = outer_rewriter


def unify_terminator_types(terminators: Sequence[Op], parent: Op, converter: BufferConverter) -> list[Type]:
    """Cast the operands of `terminators`, which are in `parent`, to common types, and return those types."""
    operand_types = [terminator.operand_types for terminator in terminators]
    common_types = [get_common_type(candidate_types, parent) for candidate_types in zip(*operand_types)]
    for terminator in terminators:
        convert_trailing_operands(terminator, common_types, converter)
    return common_types


def get_insertion_anchor(op: Op) -> Op:
    """Return the op before which the bufferized form of `op` is inserted.

    That is `op`, except that a parallel insertion precedes its terminator and the deallocations before that.
    """
    if isinstance(op, tensor.ParallelInsertSliceOp) and op.parent is not None:
        op = op.parent
        while isinstance(op.previous, memref.DeallocOp):
            op = op.previous
    return op
