"""Bufferizes one op into a new allocation, and leaves the surrounding IR on tensors."""

from typing import NamedTuple, override

from pyopt.dialects import bufferization, linalg, memref, tensor, vector
from pyopt.dialects.loop_like import erase_results
from pyopt.dialects.memref.layouts import with_dynamic_layout
from pyopt.dialects.shaped import get_dynamic_sizes
from pyopt.interfaces.bufferization import BufferizableOpInterface, is_tensor
from pyopt.interfaces.bufferization_options import BufferizationOptions
from pyopt.ir import (
    Attribute,
    MemRefType,
    Op,
    TensorType,
    TransformError,
    Type,
    Value,
    fold_to_int_or_value,
)
from pyopt.rewrite import Rewriter
from pyopt.transforms.bufferization.converter import BufferizationDriver
from pyopt.transforms.bufferization.utils import has_tensor_semantics
from pyopt.transforms.linalg.destination_passing import check_nonnegative_padding, create_padding_fill
from pyopt.transforms.utils.shapes import create_verifiable_slice, get_mixed_sizes, reify_result_shape


class AllocationOptions(NamedTuple):
    """The options of `transform.structured.bufferize_to_allocation`."""

    memory_space: Attribute | None = None
    copy_op_name: str = bufferization.MaterializeInDestinationOp.name
    use_alloca: bool = False
    destination_only: bool = False
    """Whether the op stays on tensors, and only its destination moves to the allocation."""
    emit_dealloc: bool = False
    """Whether a heap allocation is freed at the end of its block."""


def bufferize_to_allocation(op: Op, options: AllocationOptions, rewriter: Rewriter) -> Value:
    """Make `op` compute its result in a new buffer, and return that buffer.

    %r = tensor.insert %x into %t[%i]    ->    %m = memref.alloc; copy %t to %m; memref.store %x, %m[%i]
                                               %r = bufferization.to_tensor %m restrict writable
    """
    check_allocatable(op, options)
    builder = rewriter.before(op)
    if isinstance(op, tensor.PadOp):
        buffer = _create_padded_buffer(op, options, builder)
    elif isinstance(op, bufferization.AllocTensorOp):
        buffer = _create_buffer(op.result, options, builder)
        if op.copy:
            _create_copy(op.copy, buffer, options, builder)
    else:
        writer, index = _find_destination(op, options)
        destination = writer.operands[index]
        buffer = _create_buffer(destination, options, builder)
        if not isinstance(destination.op, tensor.EmptyOp):
            _create_copy(destination, buffer, options, builder)
        if isinstance(op, vector.MaskOp) and not options.destination_only:
            _bufferize_masked_write(op, index, buffer, rewriter)
            return buffer
        new_destination = _create_writable_tensor(buffer, destination.type, builder)
        rewriter.set_operand(writer, index, new_destination)
        if options.destination_only:
            return buffer
        model = BufferizableOpInterface.get(op)
        assert model is not None
        converter = _SingleOpConverter(buffer, builder)
        if model.bufferize(converter) is not None:
            rewriter.replace(op, [converter.create_to_tensor(buffer, op.results[0].type)])
        if (to_tensor := new_destination.op) and to_tensor.block is not None and to_tensor.is_unused:
            rewriter.erase(to_tensor)
        return buffer
    rewriter.replace(op, [_create_writable_tensor(buffer, op.result.type, builder)])
    return buffer


def check_allocatable(op: Op, options: AllocationOptions) -> None:
    """Raise `TransformError` if `bufferize_to_allocation` does not apply to `op`."""
    if isinstance(op, tensor.PadOp):
        check_nonnegative_padding(op)
    if not isinstance(op, tensor.PadOp | bufferization.AllocTensorOp):
        _find_destination(op, options)
    elif not isinstance(op.result.type, TensorType):
        raise TransformError(f"expected a ranked tensor, but got {op.result.type}", op.location)


def _find_destination(op: Op, options: AllocationOptions) -> tuple[Op, int]:
    """Return the op and the operand index of the only tensor that `op` updates."""
    masked_ops = op.regions[0].entry.body_ops if isinstance(op, vector.MaskOp) else []
    writer = masked_ops[0] if masked_ops else op
    model = BufferizableOpInterface.get(writer)
    accesses = {
        index: model.get_operand_access(index)
        for index, value in enumerate(writer.operands)
        if model and is_tensor(value)
    }
    indices = [index for index, access in accesses.items() if access.aliases and access.writes]
    if model is None or len(indices) != 1 or not isinstance(writer.operands[indices[0]].type, TensorType):
        raise TransformError(
            f"expected '{op.name}' to update one ranked tensor, but got {len(indices)} updated operands",
            op.location,
        )
    if not options.destination_only:
        has_nested_tensors = any(
            has_tensor_semantics(nested_op) for nested_op in writer.walk() if nested_op is not writer
        )
        if len(op.results) != 1 or has_nested_tensors or not accesses[indices[0]].is_equivalent:
            raise TransformError(
                f"expected '{op.name}' to have one result and no nested tensor ops, or else"
                " 'bufferize_destination_only'"
                f", but got {len(op.results)} results"
                f"{' and nested tensor ops' if has_nested_tensors else ''}",
                op.location,
            )
        model.verify_preconditions()
    return writer, indices[0]


class _SingleOpConverter(BufferizationDriver):
    """Reads all tensors but that of `destination_buffer` through ops that a later analysis sees as reads."""

    def __init__(self, destination_buffer: Value, rewriter: Rewriter) -> None:
        super().__init__(BufferizationOptions(), rewriter)
        self.rewriter = rewriter
        self._destination_buffer = destination_buffer

    @override
    def materialize_source(self, value: Value, source_type: Type, rewriter: Rewriter) -> Value:
        return _create_writable_tensor(value, source_type, rewriter)

    @override
    def materialize_target(self, value: Value, rewriter: Rewriter) -> Value:
        if isinstance(value.op, bufferization.ToTensorOp) and value.op.buffer is self._destination_buffer:
            return self._destination_buffer
        return _create_read_only_buffer(value, rewriter)


def _create_writable_tensor(buffer: Value, tensor_type: Type, builder: Rewriter) -> Value:
    return builder.value(bufferization.ToTensorOp(buffer, restrict=True, writable=True, result=tensor_type))


def _create_read_only_buffer(value: Value, builder: Rewriter) -> Value:
    tensor_type = value.type_as(TensorType)
    buffer_type = with_dynamic_layout(MemRefType(tensor_type.shape, tensor_type.element_type))
    return builder.value(bufferization.ToBufferOp(value, read_only=True, result=buffer_type))


def _create_buffer(value: Value, options: AllocationOptions, builder: Rewriter) -> Value:
    """Allocate a buffer with the shape of the tensor `value`."""
    tensor_type = value.type_as(TensorType)
    sizes = reify_result_shape(builder, value) if value.op else get_mixed_sizes(builder, value)
    alloc_class = memref.AllocaOp if options.use_alloca else memref.AllocOp
    buffer_type = MemRefType(tensor_type.shape, tensor_type.element_type, None, options.memory_space)
    alloc = builder.insert(alloc_class(get_dynamic_sizes(sizes), result=buffer_type))
    if options.emit_dealloc and not options.use_alloca:
        assert alloc.block is not None
        builder.before(alloc.block.terminator).insert(memref.DeallocOp(alloc.result))
    return alloc.result


def _create_copy(source: Value, target: Value, options: AllocationOptions, builder: Rewriter) -> None:
    if options.copy_op_name == bufferization.MaterializeInDestinationOp.name:
        builder.insert(bufferization.MaterializeInDestinationOp(source, target, writable=True))
    elif options.copy_op_name == "memref.copy":
        builder.insert(memref.CopyOp(_create_read_only_buffer(source, builder), target))
    else:
        builder.insert(linalg.CopyOp([_create_read_only_buffer(source, builder)], [target]))


def _create_padded_buffer(op: tensor.PadOp, options: AllocationOptions, builder: Rewriter) -> Value:
    buffer = _create_buffer(op.result, options, builder)
    if any(fold_to_int_or_value(size) != 0 for size in (*op.low, *op.high)):
        create_padding_fill(op, buffer, builder)
    interior = create_verifiable_slice(builder, buffer, op.low, get_mixed_sizes(builder, op.source))
    interior_view = builder.value(memref.SubViewOp.build(buffer, *interior))
    _create_copy(op.source, interior_view, options, builder)
    return buffer


def _bufferize_masked_write(op: vector.MaskOp, operand_index: int, buffer: Value, rewriter: Rewriter) -> None:
    """Make the op in the mask `op` write to `buffer` instead of its tensor operand `operand_index`."""
    block = op.regions[0].entry
    writer = block.body_ops[0]
    rewriter.replace_uses(
        op.results[0], _create_writable_tensor(buffer, op.results[0].type, rewriter.after(op))
    )
    rewriter.set_operands(block.terminator, [])
    rewriter.set_operand(writer, operand_index, buffer)
    for modified_op in (writer, op):
        erase_results(modified_op, [0])
        rewriter.notify_modified(modified_op)
