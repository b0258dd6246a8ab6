"""The `BufferizableOpInterface` models of the flow dialect."""

from pyopt.dialects import flow
from pyopt.interfaces.bufferization import (
    READ_ACCESS,
    BufferConverter,
    BufferizableOpInterface,
    OperandAccess,
)


@BufferizableOpInterface.register(flow.WorkgroupsOp)
class WorkgroupsBufferizationModel(BufferizableOpInterface[flow.WorkgroupsOp]):
    def get_operand_access(self, operand_index: int) -> OperandAccess:
        return READ_ACCESS

    def bufferize(self, converter: BufferConverter) -> None:
        """Convert the body with `converter`. The op's own operands and results stay tensors."""
        converter.convert_regions(self.op)
