"""The `BufferizableOpInterface` models of the bufferization dialect."""

from collections.abc import Sequence

from pyopt.dialects import bufferization, memref
from pyopt.dialects.shaped import get_mixed_values
from pyopt.interfaces.bufferization import (
    NO_ACCESS,
    READ_ACCESS,
    BufferConverter,
    BufferizableOpInterface,
    OperandAccess,
    get_init_access,
)
from pyopt.interfaces.bufferization_options import BufferizationOptions
from pyopt.ir import IntegerAttr, Op, TransformError, Value, get_shape
from pyopt.transforms.bufferization.utils import get_memory_space


class _BufferizationDialectModel[OpT: Op](BufferizableOpInterface[OpT]):
    """The base of these models. Their ops can introduce memory spaces and layouts that do not match."""

    def may_fail_conversion(self) -> bool:
        return True


@BufferizableOpInterface.register(bufferization.AllocTensorOp)
class AllocTensorBufferizationModel(_BufferizationDialectModel[bufferization.AllocTensorOp]):
    is_allocation = True

    def get_operand_access(self, operand_index: int) -> OperandAccess:
        return READ_ACCESS

    def bufferize(self, converter: BufferConverter) -> Value:
        op, result_type = self.op, self.op.result.type
        is_default_space = isinstance(op.memory_space, IntegerAttr) and not op.memory_space.value
        explicit_space = None if is_default_space else op.memory_space
        if op.copy is None:
            memory_space = (
                explicit_space if op.memory_space else converter.get_default_memory_space(result_type)
            )
            sizes = get_mixed_values(get_shape(result_type), op.dynamic_sizes)
            return converter.create_alloc(result_type, sizes, memory_space)
        source = converter.get_buffer(op.copy)
        memory_space = explicit_space if op.memory_space else get_memory_space(source)
        return converter.clone_buffer(source, result_type, memory_space)


@BufferizableOpInterface.register(bufferization.DeallocTensorOp)
class DeallocTensorBufferizationModel(_BufferizationDialectModel[bufferization.DeallocTensorOp]):
    def get_operand_access(self, operand_index: int) -> OperandAccess:
        return NO_ACCESS

    def bufferize(self, converter: BufferConverter) -> Sequence[Value]:
        converter.rewriter.insert(memref.DeallocOp(converter.get_buffer(self.op.tensor)))
        return ()


@BufferizableOpInterface.register(bufferization.MaterializeInDestinationOp)
class MaterializeBufferizationModel(_BufferizationDialectModel[bufferization.MaterializeInDestinationOp]):
    def get_operand_access(self, operand_index: int) -> OperandAccess:
        if operand_index == 0:
            return READ_ACCESS
        return get_init_access(self.op, reads=False)._replace(must_be_in_place=True)

    def is_elementwise_access(self, read_index: int, write_index: int) -> bool:
        return True

    def bufferize(self, converter: BufferConverter) -> Sequence[Value]:
        dest = converter.get_buffer(self.op.dest)
        converter.create_copy(converter.get_buffer(self.op.source), dest)
        return [dest] * len(self.op.results)


@BufferizableOpInterface.register(bufferization.ToBufferOp)
class ToBufferBufferizationModel(_BufferizationDialectModel[bufferization.ToBufferOp]):
    exposes_buffer = True

    def get_operand_access(self, operand_index: int) -> OperandAccess:
        return OperandAccess(reads=True, writes=not self.op.read_only)

    def bufferize(self, converter: BufferConverter) -> Value | None:
        producer = self.op.tensor.op
        if not isinstance(producer, bufferization.ToTensorOp):
            return None
        return converter.cast_or_copy_buffer(producer.buffer, self.op.result.type)


@BufferizableOpInterface.register(bufferization.ToTensorOp)
class ToTensorBufferizationModel(_BufferizationDialectModel[bufferization.ToTensorOp]):
    imports_buffer = True

    def is_writable(self, value: Value, options: BufferizationOptions) -> bool:
        return self.op.writable

    def verify_analyzable(self) -> None:
        op = self.op
        if not op.restrict and not op.is_unused:
            message = f"cannot bufferize '{op.name}' without 'restrict': its buffer may have other aliases"
            raise TransformError(message, op.location)

    def bufferize(self, converter: BufferConverter) -> None:
        """Keep the op, ignoring `converter`. Its users take the buffer from it; it is erased when unused."""
