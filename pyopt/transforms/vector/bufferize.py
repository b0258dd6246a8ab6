"""The `BufferizableOpInterface` models of the vector dialect."""

from collections.abc import Sequence

from pyopt.dialects import bufferization, vector
from pyopt.dialects.indexing_utils import drop_indices
from pyopt.dialects.loop_like import erase_results
from pyopt.interfaces.bufferization import (
    READ_ACCESS,
    BufferConverter,
    BufferizableOpInterface,
    DestinationStyleBufferizationModel,
    OperandAccess,
)
from pyopt.ir import (
    Value,
)
from pyopt.transforms.bufferization.utils import get_tensor_uses, get_yield_access


@BufferizableOpInterface.register(vector.TransferReadOp, vector.GatherOp)
class ReadBufferizationModel(BufferizableOpInterface[vector.TransferReadOp | vector.GatherOp]):
    def get_operand_access(self, operand_index: int) -> OperandAccess:
        return READ_ACCESS

    def bufferize(self, converter: BufferConverter) -> None:
        converter.rewriter.set_operands(self.op, converter.get_buffers(self.op.operands))


@BufferizableOpInterface.register(vector.TransferWriteOp, vector.ScatterOp)
class WriteBufferizationModel(DestinationStyleBufferizationModel[vector.TransferWriteOp | vector.ScatterOp]):
    def reads_init(self, init_index: int) -> bool:
        return not (isinstance(self.op, vector.TransferWriteOp) and self.op.overwrites_base)

    def bufferize(self, converter: BufferConverter) -> Sequence[Value]:
        op, new_op = self.op, converter.create_op_on_buffers(self.op)
        return [new_op.operands[op.operands.index(op.base)]] * len(op.results)


@BufferizableOpInterface.register(vector.YieldOp)
class YieldBufferizationModel(BufferizableOpInterface[vector.YieldOp]):
    def get_operand_access(self, operand_index: int) -> OperandAccess:
        assert self.op.parent is not None
        return get_yield_access(self.op.parent, operand_index, reads=False)

    def bufferize(self, converter: BufferConverter) -> None:
        """Keep the op, ignoring `converter`. The model of `vector.mask` removes its tensor operands."""


@BufferizableOpInterface.register(vector.MaskOp)
class MaskBufferizationModel(BufferizableOpInterface[vector.MaskOp]):
    # The region contains exactly one maskable op.
    allows_copies_in_regions = False

    def bufferize(self, converter: BufferConverter) -> None:
        """Convert the masked op with `converter`; replace each tensor result with the buffer it writes."""
        op = self.op
        converter.convert_regions(op)
        rewriter, yield_op = converter.rewriter, op.body.entry.terminator
        tensor_indices = [index for _, index in get_tensor_uses(yield_op)]
        for index in tensor_indices:
            yielded_value = yield_op.operands[index]
            if isinstance(yielded_value.op, bufferization.ToTensorOp) and op.contains(yielded_value):
                rewriter.after(op).move_to_insertion_point(yielded_value.op)
            rewriter.replace_uses(op.results[index], yielded_value)
        rewriter.set_operands(yield_op, drop_indices(yield_op.operands, tensor_indices))
        erase_results(op, tensor_indices)
