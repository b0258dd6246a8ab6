"""Conversion patterns from the cf dialect to the LLVM dialect."""

from collections.abc import Sequence

from pyopt.conversion.llvm_common.builder import LLVMBuilder
from pyopt.dialects import cf, func, llvm
from pyopt.interfaces.llvm_conversion import ACCEPTS_CONVERTED_INDICES, ConvertToLLVMPatternInterface
from pyopt.ir import Block, Value

ACCEPTS_CONVERTED_INDICES.update((cf.BranchOp, cf.CondBranchOp))


def _convert_successors(op: cf.BranchOpInterface, builder: LLVMBuilder) -> None:
    for successor in op.successors:
        if successor.arguments:
            builder.type_converter.convert_block_signature(successor, builder.rewriter)


def _create_cond_branch(
    builder: LLVMBuilder, condition: Value, true_edge: cf.Edge, false_edge: cf.Edge
) -> Sequence[Value]:
    branch = llvm.CondBrOp(
        condition,
        true_edge[1],
        false_edge[1],
        true_dest=true_edge[0],
        false_dest=false_edge[0],
    )
    return builder.rewriter.insert(branch).results


@ConvertToLLVMPatternInterface.register(cf.BranchOp)
def _convert_branch(op: cf.BranchOp, builder: LLVMBuilder) -> None:
    _convert_successors(op, builder)
    builder.convert_in_place(llvm.BrOp, op.properties, keeps_attributes=True)


@ConvertToLLVMPatternInterface.register(cf.CondBranchOp)
def _convert_cond_branch(op: cf.CondBranchOp, builder: LLVMBuilder) -> None:
    _convert_successors(op, builder)
    builder.convert_in_place(llvm.CondBrOp, op.properties, keeps_attributes=True)


@ConvertToLLVMPatternInterface.register(cf.SwitchOp)
def _convert_switch(op: cf.SwitchOp, builder: LLVMBuilder) -> Sequence[Value]:
    """Convert `op` to a chain of comparisons, which LLVM turns into a jump table where profitable."""
    _convert_successors(op, builder)
    (default_block, default_operands), *case_edges = [
        (block, builder.convert_operands(values)) for block, values in op.edges
    ]
    flag = builder.convert_operand(op.flag)
    assert op.block is not None and op.block.region is not None
    for (case_value, _), edge in zip(op.cases, case_edges):
        next_block = op.block.region.insert(Block())
        _create_cond_branch(
            builder,
            builder.create_icmp("eq", flag, builder.create_constant(case_value, flag.type)),
            edge,
            (next_block, ()),
        )
        builder = builder.with_rewriter(builder.rewriter.at_end(next_block))
    branch = llvm.BrOp(default_operands, dest=default_block, attributes=op.attributes)
    return builder.rewriter.insert(branch).results


@ConvertToLLVMPatternInterface.register(cf.AssertOp)
def _convert_assert(op: cf.AssertOp, builder: LLVMBuilder) -> Sequence[Value] | None:
    """Convert `op` to a branch to a block that prints the message and aborts."""
    block, rewriter = op.block, builder.rewriter
    assert block is not None and block.region is not None and op.next is not None
    if op.parent is None or not (
        isinstance(op.parent, llvm.FuncOp | func.FuncOp) or op.parent.dialect == "omp"
    ):
        return None
    continuation = rewriter.split_block(op.next)
    failure_block = block.region.insert(Block())
    failure_builder = builder.with_rewriter(rewriter.at_end(failure_block))
    failure_builder.call_runtime_function("puts", [failure_builder.create_global_string(op.msg)])
    failure_builder.call_runtime_function("abort", [])
    failure_builder.create_op(llvm.UnreachableOp)
    return _create_cond_branch(builder, op.arg, (continuation, ()), (failure_block, ()))
