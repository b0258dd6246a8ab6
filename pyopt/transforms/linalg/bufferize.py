"""The `BufferizableOpInterface` models of the linalg dialect."""

from pyopt.dialects import linalg
from pyopt.interfaces.bufferization import (
    NO_ACCESS,
    READ_ACCESS,
    BufferConverter,
    BufferizableOpInterface,
    DestinationStyleBufferizationModel,
    OperandAccess,
    RegionExecution,
    get_init_access,
)
from pyopt.ir import Value
lazy from pyopt.transforms.linalg.relayout_buffers import create_buffer_pack, create_buffer_unpack


@BufferizableOpInterface.register(linalg.StructuredOp)
class StructuredBufferizationModel(DestinationStyleBufferizationModel[linalg.StructuredOp]):
    # The body may be lowered to a parallel loop.
    region_execution = RegionExecution.PARALLEL_LOOP

    def get_operand_access(self, operand_index: int) -> OperandAccess:
        op = self.op
        init_index = operand_index - op.segments[0]
        if init_index < 0:
            return READ_ACCESS if op.reads_operand(operand_index) else NO_ACCESS
        init_map = op.init_maps[init_index]
        unmapped_sizes = [
            size for loop, size in enumerate(op.static_loop_sizes()) if loop not in init_map.dim_positions
        ]
        overwrites_init = init_map.is_projected_permutation and all(unmapped_sizes)
        return get_init_access(op, init_index, reads=op.reads_operand(operand_index) or not overwrites_init)

    def is_elementwise_access(self, read_index: int, write_index: int) -> bool:
        if self.op.reduction_loops:
            return False
        indexing_maps = self.op.indexing_maps
        return indexing_maps[read_index].is_identity and indexing_maps[write_index].is_identity


@BufferizableOpInterface.register(linalg.SoftmaxOp)
class SoftmaxBufferizationModel(DestinationStyleBufferizationModel[linalg.SoftmaxOp]):
    def get_operand_access(self, operand_index: int) -> OperandAccess:
        return READ_ACCESS if operand_index == 0 else get_init_access(self.op, reads=False)


@BufferizableOpInterface.register(linalg.RelayoutOp)
class RelayoutBufferizationModel(BufferizableOpInterface[linalg.PackOp | linalg.UnPackOp]):
    def get_operand_access(self, operand_index: int) -> OperandAccess:
        return READ_ACCESS if operand_index == 0 else get_init_access(self.op, reads=False)

    def bufferize(self, converter: BufferConverter) -> Value:
        op = self.op
        source, dest = converter.get_buffers([op.source, op.dest])
        if isinstance(op, linalg.PackOp):
            create_buffer_pack(op, source, dest, converter.rewriter)
        else:
            create_buffer_unpack(op, source, dest, converter.rewriter)
        return dest
