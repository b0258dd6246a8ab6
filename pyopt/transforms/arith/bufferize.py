"""The `BufferizableOpInterface` models of the arith dialect."""

from pyopt.dialects import arith, memref
from pyopt.interfaces.bufferization import (
    BufferConverter,
    BufferizableOpInterface,
    OperandAccess,
    is_tensor,
)
from pyopt.interfaces.bufferization_options import BufferizationOptions
from pyopt.ir import MemRefType, TensorType, TransformError, Value
from pyopt.ir.symbols import get_nearest_symbol_table
from pyopt.transforms.bufferization.utils import get_common_type
from pyopt.transforms.utils.symbols import generate_symbol_name


@BufferizableOpInterface.register(arith.SelectOp)
class SelectBufferizationModel(BufferizableOpInterface[arith.SelectOp]):
    is_selection = True

    def get_operand_access(self, operand_index: int) -> OperandAccess:
        return OperandAccess(aliases=self.op.results)

    def may_fail_conversion(self) -> bool:
        return is_tensor(self.op.results[0])

    def bufferize(self, converter: BufferConverter) -> Value:
        op = self.op
        if is_tensor(op.condition):
            raise TransformError(
                f"cannot bufferize 'arith.select': expected an i1 condition, but got {op.condition.type};"
                " convert it to a linalg op first",
                op.location,
            )
        buffers = converter.get_buffers(op.operands[1:])
        result_type = get_common_type([buffer.type for buffer in buffers], op)
        operands = [converter.cast_buffer(buffer, result_type) for buffer in buffers]
        return converter.rewriter.value(arith.SelectOp(op.condition, *operands))


@BufferizableOpInterface.register(arith.ConstantOp)
class ConstantBufferizationModel(BufferizableOpInterface[arith.ConstantOp]):
    """Converts a tensor constant to a read-only `memref.global`, which equal constants share."""

    def is_writable(self, value: Value, options: BufferizationOptions) -> bool:
        return False

    def bufferize(self, converter: BufferConverter) -> Value:
        op, rewriter = self.op, converter.rewriter
        tensor_type, symbol_table = op.result.type_as(TensorType), get_nearest_symbol_table(op)
        assert symbol_table is not None
        memory_space = converter.get_default_memory_space(tensor_type)
        buffer_type = MemRefType(tensor_type.shape, tensor_type.element_type, None, memory_space)
        if (name := converter.state.global_names.get((symbol_table, op.value))) is None:
            shape_text = "x".join(map(str, buffer_type.shape))
            name = generate_symbol_name(
                f"__constant_{shape_text}x{buffer_type.element_type}", symbol_table, rewriter
            )
            converter.state.global_names[symbol_table, op.value] = name
            rewriter.at_start(symbol_table.regions[0].entry).insert(
                memref.GlobalOp(
                    sym_name=name,
                    sym_visibility="private",
                    type=buffer_type,
                    initial_value=op.value,
                    constant=True,
                    alignment=converter.options.alignment or None,
                )
            )
        return rewriter.value(memref.GetGlobalOp(symbol=name, result=buffer_type))
