"""Erases dead ops, unreachable blocks and dead block arguments."""

from pyopt.dialects.cf import BranchOpInterface
from pyopt.ir import Block, Op, Region, Value
from pyopt.ir.dominance import get_reverse_post_order
from pyopt.ir.effects import is_trivially_dead, would_be_trivially_dead
from pyopt.ir.traits import ISOLATED
from pyopt.rewrite import Rewriter


def eliminate_dead_code(root: Op, rewriter: Rewriter) -> None:
    """Erase the trivially dead ops nested in `root`, and transitively the ops that become dead."""
    worklist = root.walk_materialized()[1:]
    while worklist:
        op = worklist.pop()
        if op.block is not None and is_trivially_dead(op):
            producers = [value.op for nested_op in op.walk_materialized() for value in nested_op.operands]
            worklist += [producer for producer in producers if producer and root.contains(producer)]
            rewriter.erase(op)


def erase_unreachable_blocks(region: Region, rewriter: Rewriter) -> bool:
    """Erase the blocks of `region` that are unreachable from its entry. Return whether there were any."""
    reachable_blocks = set(get_reverse_post_order(region))
    unreachable_blocks = [block for block in region.blocks if block not in reachable_blocks]
    for block in unreachable_blocks:
        rewriter.erase_block(block)
    return bool(unreachable_blocks)


def erase_dead_values(region: Region, rewriter: Rewriter) -> bool:
    """Erase the ops and block arguments of `region` that no side effect depends on, including cycles.

    ^loop(%unused: i32):                          ^loop:
      %next = arith.addi %unused, %one     ->       cf.cond_br %c, ^loop, ^exit
      cf.cond_br %c, ^loop(%next : i32), ^exit
    """
    ops = [op for block in region.blocks for op in block.ops]
    live_set = _compute_live_set(region, ops)
    dead_arguments = {
        block: argument_indices
        for block in region.blocks[1:]
        if (argument_indices := {value.index for value in block.arguments if value not in live_set})
    }
    dead_ops = [op for op in ops if op not in live_set]
    # Uses among dead ops may be cyclic, so all are dropped before any op is erased.
    for op in dead_ops:
        for nested_op in op.walk_materialized():
            nested_op.set_operands(())
    erase_block_arguments(region, dead_arguments, rewriter)
    for op in dead_ops:
        rewriter.erase(op)
    return bool(dead_ops or dead_arguments)


def erase_block_arguments(
    region: Region, argument_indices: dict[Block, set[int]], rewriter: Rewriter
) -> None:
    """Erase the block arguments at `argument_indices`, and the corresponding successor operands."""
    for branch in [block.last for block in region.blocks]:
        if isinstance(branch, BranchOpInterface) and any(
            block in argument_indices for block in branch.successors
        ):
            branch.set_edges(
                [
                    (
                        block,
                        [value for i, value in enumerate(values) if i not in argument_indices.get(block, ())],
                    )
                    for block, values in branch.edges
                ]
            )
            rewriter.notify_modified(branch)
    for block, indices in argument_indices.items():
        block.erase_arguments(indices)


def _compute_live_set(region: Region, ops: list[Op]) -> set[Op | Value]:
    incoming_values: dict[Value, list[Value]] = {}
    worklist: list[Op | Value] = [op for op in ops if not would_be_trivially_dead(op)]
    live_set: set[Op | Value] = set()
    for op in ops:
        if isinstance(op, BranchOpInterface):
            live_set.add(op)
            worklist += op.operands[: op.get_successor_operand_indices(0).start]
            for block, values in op.edges:
                for argument, value in zip(block.arguments, values):
                    incoming_values.setdefault(argument, []).append(value)
        else:
            worklist += [argument for block in op.successors for argument in block.arguments]
    while worklist:
        op_or_value = worklist.pop()
        if op_or_value in live_set:
            continue
        live_set.add(op_or_value)
        if isinstance(op_or_value, Op):
            users = [op_or_value] if op_or_value.traits & ISOLATED else op_or_value.walk_materialized()
            worklist += [value for user in users for value in user.operands if value.block.region is region]
        else:
            worklist += [op_or_value.op] if op_or_value.op else incoming_values.get(op_or_value, ())
    return live_set
