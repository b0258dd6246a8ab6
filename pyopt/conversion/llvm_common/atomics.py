"""The compare-and-swap loop that implements an arbitrary atomic update."""

from collections.abc import Callable

from pyopt.conversion.llvm_common.builder import LLVMBuilder
from pyopt.dialects import llvm
from pyopt.ir import Block, IntegerType, Op, Value, get_bit_width

_SINGLE_BLOCK_DIALECTS = ("affine", "linalg", "memref", "scf")


def can_split_block(op: Op) -> bool:
    """Return whether the region that contains `op` may have more than one block."""
    return op.parent is not None and op.parent.dialect not in _SINGLE_BLOCK_DIALECTS


def create_compare_and_swap_loop(
    builder: LLVMBuilder, op: Op, address: Value, compute_update: Callable[[LLVMBuilder, Value], Value]
) -> Value:
    """Insert a loop before `op` that stores `compute_update` of the value at `address` until it succeeds.

    Return the previous value, which has the type of the result of `op`.
    """
    rewriter, entry_block, value_type = builder.rewriter, op.block, op.results[0].type
    assert entry_block is not None and entry_block.region is not None
    # `cmpxchg` accepts no floats.
    bits_type = IntegerType(get_bit_width(value_type))
    initial_value = builder.create_value(llvm.LoadOp, address, result=bits_type)
    exit_block = rewriter.split_block(op)
    loop = entry_block.region.insert(
        Block([bits_type], op.location), entry_block.region.get_block_index(exit_block)
    )
    rewriter.at_end(entry_block).insert(llvm.BrOp([initial_value], dest=loop))
    builder = builder.with_rewriter(rewriter.at_end(loop))
    current_value = expected = loop.arguments[0]
    if value_type is not bits_type:
        current_value = builder.create_value(llvm.BitcastOp, expected, result=value_type)
    updated_value = compute_update(builder, current_value)
    if value_type is not bits_type:
        updated_value = builder.create_value(llvm.BitcastOp, updated_value, result=bits_type)
    cmpxchg_result = builder.create_value(
        llvm.AtomicCmpXchgOp,
        address,
        expected,
        updated_value,
        ordering="acq_rel",
        failure_ordering="monotonic",
    )
    observed_value, has_succeeded = (
        builder.extract_value(cmpxchg_result, 0),
        builder.extract_value(cmpxchg_result, 1),
    )
    builder.rewriter.insert(
        llvm.CondBrOp(has_succeeded, [], [observed_value], true_dest=exit_block, false_dest=loop)
    )
    return current_value
