"""Conversion patterns from the ub dialect to the LLVM dialect."""

from pyopt.conversion.llvm_common.builder import LLVMBuilder
from pyopt.dialects import llvm, ub
from pyopt.interfaces.llvm_conversion import ConvertToLLVMPatternInterface
from pyopt.ir import (
    Value,
)


@ConvertToLLVMPatternInterface.register(ub.PoisonOp)
def _convert_poison(op: ub.PoisonOp, builder: LLVMBuilder) -> Value:
    return builder.create_value(llvm.PoisonOp, result=builder.convert_type(op.result.type))
