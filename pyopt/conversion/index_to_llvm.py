"""Conversion patterns from the index dialect to the LLVM dialect."""

from pyopt.conversion.llvm_common.builder import LLVMBuilder
from pyopt.conversion.llvm_common.expressions import create_llvm_expr
from pyopt.dialects import index
from pyopt.interfaces.llvm_conversion import ConvertToLLVMPatternInterface
from pyopt.ir import Value


@ConvertToLLVMPatternInterface.register(index.BinaryOp, index.CmpOp)
def _convert_binary(op: index.BinaryOp | index.CmpOp, builder: LLVMBuilder) -> Value:
    lhs, rhs = [create_llvm_expr(operand, builder) for operand in op.operands]
    return lhs.apply(op.arith_name, rhs, result=builder.convert_type(op.result.type), **op.properties).value


@ConvertToLLVMPatternInterface.register(index.CastOp)
def _convert_cast(op: index.CastOp, builder: LLVMBuilder) -> Value:
    value, result_type = builder.convert_operand(op.operand), builder.convert_type(op.result.type)
    return builder.create_integer_cast(value, result_type, signed=isinstance(op, index.CastSOp))


@ConvertToLLVMPatternInterface.register(index.ConstantOp, index.BoolConstantOp)
def _convert_constant(op: index.ConstantOp | index.BoolConstantOp, builder: LLVMBuilder) -> Value:
    return builder.create_constant(op.value.signed, builder.convert_type(op.result.type))


@ConvertToLLVMPatternInterface.register(index.SizeOfOp)
def _convert_sizeof(op: index.SizeOfOp, builder: LLVMBuilder) -> Value:
    return builder.convert_operand(builder.index_type.width)
