"""The `BufferizableOpInterface` models of the iree_tensor_ext dialect."""

from collections.abc import Sequence

from pyopt.dialects import memref
from pyopt.dialects.builtin import UnrealizedConversionCastOp
from pyopt.dialects.iree_tensor_ext import LoadOp, StoreOp, TensorAccess
from pyopt.interfaces.bufferization import (
    READ_ACCESS,
    BufferConverter,
    BufferizableOpInterface,
    OperandAccess,
)
from pyopt.interfaces.bufferization_options import BufferizationOptions
from pyopt.ir import MemRefType, Value


def _create_subview(op: TensorAccess, converter: BufferConverter) -> Value:
    """Return a view of the slice that the load or store `op` accesses."""
    base_type = MemRefType(op.base_type.shape, op.base_type.element_type)
    base_buffer = converter.rewriter.value(UnrealizedConversionCastOp([op.memory], outputs=[base_type]))
    return converter.rewriter.value(memref.SubViewOp.build(base_buffer, *op.slice, dropped=op.dropped_dims))


@BufferizableOpInterface.register(LoadOp)
class LoadBufferizationModel(BufferizableOpInterface[LoadOp]):
    def is_writable(self, value: Value, options: BufferizationOptions) -> bool:
        return self.op.writable

    def bufferize(self, converter: BufferConverter) -> Value:
        return _create_subview(self.op, converter)


@BufferizableOpInterface.register(StoreOp)
class StoreBufferizationModel(BufferizableOpInterface[StoreOp]):
    def get_operand_access(self, operand_index: int) -> OperandAccess:
        return READ_ACCESS

    def bufferize(self, converter: BufferConverter) -> Sequence[Value]:
        """Copy the stored buffer from `converter`, unless it already is a view of the target slice."""
        op, source = self.op, converter.get_buffer(self.op.value)
        view_op = source.op
        cast = (
            view_op.base.op if isinstance(view_op, memref.SubViewOp) and view_op.slice == op.slice else None
        )
        if not (isinstance(cast, UnrealizedConversionCastOp) and cast.operands == [op.memory]):
            converter.create_copy(source, _create_subview(op, converter))
        return ()
