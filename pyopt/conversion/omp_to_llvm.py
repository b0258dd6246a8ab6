"""Conversion patterns for the omp dialect, whose ops remain but get LLVM types."""

from pyopt.conversion.llvm_common.builder import LLVMBuilder
from pyopt.dialects import omp
from pyopt.interfaces.llvm_conversion import ConvertToLLVMPatternInterface


@ConvertToLLVMPatternInterface.register(omp.LoopNestOp)
def _convert_loop_nest(op: omp.LoopNestOp, builder: LLVMBuilder) -> None:
    # The parent must contain only `op`, so the casts of the bounds precede the parent.
    assert op.parent is not None
    outer_builder = builder.with_rewriter(builder.rewriter.before(op.parent))
    builder.rewriter.set_operands(op, outer_builder.convert_operands(op.bounds))
    builder.type_converter.convert_block_signature(op.region.entry, builder.rewriter)
