"""Finds the blocks that runs have not reached, and the arguments that decide whether they run."""

from collections.abc import Iterable, Iterator

from pyopt.dialects.function_like import FunctionLike
from pyopt.ir import Block, Op, Value

_CONTROL_FLOW_DIALECTS = ("func", "scf", "affine")


def iter_conditional_blocks(ops: Iterable[Op]) -> Iterator[Block]:
    """Yield the blocks of the loops and branches among `ops`, and those of functions but for the entries."""
    for op in ops:
        if op.dialect in _CONTROL_FLOW_DIALECTS and op.name != "scf.forall.in_parallel":
            for region in op.regions:
                yield from region.blocks[isinstance(op, FunctionLike) :]


def get_enclosing_block(block: Block) -> Block:
    """Return the block that must run before the conditional `block` can."""
    op = block.parent
    assert op is not None
    return op.regions[0].entry if isinstance(op, FunctionLike) or op.block is None else op.block


def find_controlling_arguments(block: Block, function: FunctionLike) -> set[int]:
    """Return the indices of the arguments of `function` from which the op of `block` computes its operands.

    If they come through a call or a branch, return all indices.
    """
    arguments = function.body.entry.arguments
    visited: set[Value] = set()
    worklist = [block.parent]
    for op in worklist:
        if op is None or isinstance(op, FunctionLike):
            return set(range(len(arguments)))
        operands = [value for value in op.operands if value not in visited]
        visited.update(operands)
        worklist += [
            value.op or value.block.parent
            for value in operands
            if value.block is not function.body.entry or value.op
        ]
    return {argument.index for argument in arguments if argument in visited}
