"""Merges equivalent blocks, and erases block arguments that have a single incoming value."""

from collections.abc import Hashable, Sequence

from pyopt.dialects.cf import BranchOpInterface
from pyopt.ir import Block, Region, Value
from pyopt.ir.traits import AFFINE_SCOPE
from pyopt.rewrite import Rewriter
from pyopt.transforms.cse import get_op_signature
from pyopt.transforms.dead_code import erase_block_arguments
lazy from pyopt.transforms.affine.operand_uses import may_reach_affine_operand


def merge_identical_blocks(region: Region, rewriter: Rewriter) -> bool:
    """Merge the blocks of `region` that differ only in external values, which become block arguments.

      cf.cond_br %c, ^a, ^b               cf.cond_br %c, ^a(%x : i32), ^a(%y : i32)
    ^a: return %x : i32           ->    ^a(%v: i32): return %v : i32
    ^b: return %y : i32
    """
    has_changed = False
    while True:
        blocks_by_key: dict[Hashable, list[Block]] = {}
        for block in region.blocks[1:]:
            blocks_by_key.setdefault(_get_block_key(block), []).append(block)
        predecessors = region.get_predecessors()
        modified_blocks: set[Block] = set()
        for blocks in blocks_by_key.values():
            # A merge modifies the branches into its blocks, so their predecessors wait for the next round.
            if len(blocks) > 1 and modified_blocks.isdisjoint(blocks):
                predecessor_blocks = list(
                    dict.fromkeys([predecessor for block in blocks for predecessor in predecessors[block]])
                )
                if modified_blocks.isdisjoint(predecessor_blocks) and _merge_blocks(
                    blocks, predecessor_blocks, rewriter
                ):
                    modified_blocks.update(blocks, predecessor_blocks)
        if not modified_blocks:
            return has_changed
        has_changed = True


def _get_block_key(block: Block) -> Hashable:
    """Return a key for `block` that is equal for blocks that can be merged."""
    ops = block.ops
    defined_values = block.arguments + [value for op in ops for value in op.results]
    if any(region.blocks for op in ops for region in op.regions):
        return block
    if any(user.block is not block for value in defined_values for user, _ in value.uses):
        return block
    value_numbers = {value: value_number for value_number, value in enumerate(defined_values)}
    return (
        tuple(block.argument_types),
        tuple(block.successors),
        *[
            (get_op_signature(op), *[value_numbers.get(value, value.type) for value in op.operands])
            for op in ops
        ],
    )


def _merge_blocks(blocks: Sequence[Block], predecessor_blocks: Sequence[Block], rewriter: Rewriter) -> bool:
    leader_block = blocks[0]
    differing_operands = [
        (ops[0], operand_index, values)
        for ops in zip(*[block.ops for block in blocks])
        for operand_index, values in enumerate(zip(*[op.operands for op in ops]))
        if values[0].block is not leader_block and len(set(values)) > 1
    ]
    if differing_operands and not all(
        isinstance(predecessor.last, BranchOpInterface) for predecessor in predecessor_blocks
    ):
        return False
    # A block argument is a valid affine symbol only at the top level of a function.
    is_top_level = leader_block.parent is not None and leader_block.parent.traits & AFFINE_SCOPE
    if not is_top_level and may_reach_affine_operand((op, i) for op, i, _ in differing_operands):
        return False
    arguments: dict[tuple[Value, ...], Value] = {}
    for op, operand_index, values in differing_operands:
        if values not in arguments:
            arguments[values] = leader_block.add_argument(values[0].type, values[0].location)
        rewriter.set_operand(op, operand_index, arguments[values])
    extra_operands = {
        block: [values[block_index] for values in arguments] for block_index, block in enumerate(blocks)
    }
    for branch in [predecessor.terminator for predecessor in predecessor_blocks]:
        if isinstance(branch, BranchOpInterface):
            branch.set_edges(
                [(block, [*values, *extra_operands.get(block, ())]) for block, values in branch.edges]
            )
        branch.successors = [
            leader_block if block in extra_operands else block for block in branch.successors
        ]
        rewriter.notify_modified(branch)
    for block in blocks[1:]:
        rewriter.erase_block(block)
    return True


def drop_redundant_arguments(region: Region, rewriter: Rewriter) -> bool:
    """Replace each block argument in `region` that has a single incoming value. Return whether any did."""
    dropped_indices: dict[Block, set[int]] = {}
    for block, predecessor_blocks in region.get_predecessors().items():
        branches = [
            predecessor.last
            for predecessor in dict.fromkeys(predecessor_blocks)
            if isinstance(predecessor.last, BranchOpInterface)
        ]
        if len(branches) < len(set(predecessor_blocks)):
            continue
        for argument in block.arguments:
            incoming_values = {
                values[argument.index]
                for branch in branches
                for target, values in branch.edges
                if target is block
            }
            if len(incoming_values) == 1 and argument not in incoming_values:
                rewriter.replace_uses(argument, incoming_values.pop())
                dropped_indices.setdefault(block, set()).add(argument.index)
    erase_block_arguments(region, dropped_indices, rewriter)
    return bool(dropped_indices)
