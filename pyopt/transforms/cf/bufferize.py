"""The `BufferizableOpInterface` models of the cf dialect."""

from pyopt.dialects import cf
from pyopt.interfaces.bufferization import (
    BufferConverter,
    BufferizableOpInterface,
    OperandAccess,
    is_tensor,
)
from pyopt.transforms.bufferization.utils import erase_static_layout, get_common_type


@BufferizableOpInterface.register(cf.BranchOpInterface)
class BranchBufferizationModel(BufferizableOpInterface[cf.BranchOpInterface]):
    def get_operand_access(self, operand_index: int) -> OperandAccess:
        aliases = []
        for successor_index, block in enumerate(self.op.successors):
            if operand_index in (operand_indices := self.op.get_successor_operand_indices(successor_index)):
                aliases.append(block.arguments[operand_indices.index(operand_index)])
        return OperandAccess(aliases=aliases)

    def bufferize(self, converter: BufferConverter) -> None:
        op, edges = self.op, []
        for block, values in op.edges:
            buffers = converter.get_buffers(values)
            assert block.region is not None
            has_one_predecessor = len(converter.state.predecessors[block.region][block]) == 1
            for argument, buffer in zip(block.arguments, buffers):
                if is_tensor(argument):
                    buffer_type = buffer.type if has_one_predecessor else erase_static_layout(buffer.type)
                    converter.set_buffer_types([argument], [buffer_type])
            for buffer, argument in zip(buffers, block.arguments):
                get_common_type([buffer.type, argument.type], op)  # Checks the memory spaces.
            edges.append((block, list(map(converter.cast_buffer, buffers, block.argument_types))))
        op.set_edges(edges)
        converter.rewriter.notify_modified(op)
