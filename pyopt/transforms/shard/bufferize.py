"""The `BufferizableOpInterface` models of the shard dialect."""

from pyopt.dialects import shard
from pyopt.interfaces.bufferization import (
    READ_ACCESS,
    BufferConverter,
    BufferizableOpInterface,
    OperandAccess,
    get_init_access,
)
from pyopt.interfaces.bufferization_options import IDENTITY_LAYOUT
from pyopt.ir import Op, Type, Value


def _clone_on_buffers(op: Op, result_type: Type, converter: BufferConverter) -> Value:
    new_op = op.clone_without_regions({})
    new_op.set_operands(converter.get_buffers(op.operands))
    new_op.set_result_types([result_type])
    return converter.rewriter.value(new_op)


@BufferizableOpInterface.register(shard.CollectiveOp)
class CollectiveBufferizationModel(BufferizableOpInterface[shard.CollectiveOp]):
    """On memrefs, a collective reads its input in any layout and allocates its result."""

    def get_operand_access(self, operand_index: int) -> OperandAccess:
        return READ_ACCESS

    def bufferize(self, converter: BufferConverter) -> Value:
        result_type = converter.get_buffer_type(self.op.result.type, IDENTITY_LAYOUT)
        return _clone_on_buffers(self.op, result_type, converter)


@BufferizableOpInterface.register(shard.UpdateHaloOp)
class UpdateHaloBufferizationModel(BufferizableOpInterface[shard.UpdateHaloOp]):
    def get_operand_access(self, operand_index: int) -> OperandAccess:
        return get_init_access(self.op)

    def bufferize(self, converter: BufferConverter) -> Value:
        buffer = converter.get_buffer(self.op.destination)
        _clone_on_buffers(self.op, buffer.type, converter)
        return buffer
