"""Lets a conversion pattern be written with arith and math ops, which are converted as they are created."""

from functools import partial

from pyopt.conversion.llvm_common.builder import LLVMBuilder
from pyopt.interfaces.llvm_conversion import ConvertToLLVMPatternInterface
from pyopt.ir import Op, Value
from pyopt.transforms.utils.expressions import Expr


def _insert_converted(builder: LLVMBuilder, op: Op) -> Value:
    builder.rewriter.insert(op)
    model = ConvertToLLVMPatternInterface.get(op)
    op_builder = LLVMBuilder(builder.rewriter.before(op), op, builder.context)
    results = model.convert_to_llvm(op_builder) if model else None
    if op.dialect == "llvm":  # It was converted in place.
        return op.results[0]
    assert results is not None, f"'{op.name}' has no conversion to LLVM"
    builder.rewriter.erase(op)
    return results if isinstance(results, Value) else results[0]


def create_llvm_expr(value: Value, builder: LLVMBuilder) -> Expr:
    """Return the converted scalar `value` as an `Expr` whose operators create LLVM ops with `builder`."""
    return Expr(builder.convert_operand(value), partial(_insert_converted, builder))
