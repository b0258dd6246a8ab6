"""The `BufferizableOpInterface` models of the ml_program dialect."""

from collections.abc import Sequence

from pyopt.dialects import memref, ml_program
from pyopt.interfaces.bufferization import (
    READ_ACCESS,
    BufferConverter,
    BufferizableOpInterface,
    OperandAccess,
    is_tensor,
)
from pyopt.interfaces.bufferization_options import BufferizationOptions
from pyopt.ir import ElementsAttr, TensorType, TransformError, Type, Value
from pyopt.ir.symbols import get_symbol_visibility


@BufferizableOpInterface.register(ml_program.GlobalOp)
class GlobalBufferizationModel(BufferizableOpInterface[ml_program.GlobalOp]):
    def get_symbol_types(self) -> Sequence[Type]:
        return [self.op.type]

    def verify_preconditions(self) -> None:
        op, value = self.op, self.op.value
        has_valid_value = value is None or (isinstance(value, ElementsAttr) and value.type is op.type)
        if isinstance(op.type, TensorType) and not (op.buffer_type and has_valid_value):
            raise TransformError(
                f"cannot bufferize a global of type {op.type}: expected a static shape, and an initial value"
                " of that type or none",
                op.location,
            )

    def bufferize(self, converter: BufferConverter) -> None:
        op = self.op
        global_op = memref.GlobalOp(
            sym_name=op.sym_name,
            sym_visibility=get_symbol_visibility(op),
            type=op.buffer_type,
            initial_value=op.initial_value,
            constant=op.constant,
        )
        converter.rewriter.replace_with(op, global_op)


@BufferizableOpInterface.register(ml_program.GlobalAccessOp)
class GlobalAccessBufferizationModel(BufferizableOpInterface[ml_program.GlobalAccessOp]):
    """Copies to and from a mutable global, because a loaded tensor must keep its value after a store."""

    def get_operand_access(self, operand_index: int) -> OperandAccess:
        return READ_ACCESS

    def is_writable(self, value: Value, options: BufferizationOptions) -> bool:
        return not isinstance(self.op, ml_program.GlobalLoadConstOp)

    def may_fail_conversion(self) -> bool:
        return is_tensor(self.op.accessed_value)

    def bufferize(self, converter: BufferConverter) -> Value | list[Value]:
        op = self.op
        global_op = converter.state.symbol_tables.lookup(op, op.symbol)
        if not isinstance(global_op, memref.GlobalOp):
            raise TransformError(
                f"cannot bufferize '{op.name}' without its global {op.symbol!r}; bufferize the whole module"
            )
        buffer = converter.rewriter.value(memref.GetGlobalOp(symbol=op.symbol, result=global_op.type))
        if isinstance(op, ml_program.GlobalStoreOp):
            converter.create_copy(converter.get_buffer(op.value), buffer)
            return []
        if isinstance(op, ml_program.GlobalLoadConstOp):
            return buffer
        return converter.clone_buffer(buffer, buffer.type, None)
