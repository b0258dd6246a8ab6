"""Dominance of blocks and values."""

from functools import reduce

from pyopt.ir.blocks import Block, Region
from pyopt.ir.core import Op
from pyopt.ir.traits import GRAPH_REGIONS, UNREGISTERED
from pyopt.ir.values import Value


def is_graph_region(region: Region) -> bool:
    """Return whether uses may precede definitions in `region`."""
    return bool(region.op and region.op.traits & (GRAPH_REGIONS | UNREGISTERED)) and len(region.blocks) == 1


def get_reverse_post_order(region: Region) -> list[Block]:
    """Return the reachable blocks of `region` in reverse post-order."""
    block_order: list[Block] = []
    visited_blocks = {region.entry}
    stack = [(region.entry, iter(region.entry.successors))]
    while stack:
        block, successors = stack[-1]
        for successor in successors:
            if successor not in visited_blocks:
                visited_blocks.add(successor)
                stack.append((successor, iter(successor.successors)))
                break
        else:
            block_order.append(block)
            stack.pop()
    return block_order[::-1]


def sort_blocks(region: Region) -> list[Block]:
    """Return the blocks of `region` in reverse post-order, followed by the unreachable ones."""
    reachable_blocks = get_reverse_post_order(region) if len(region.blocks) > 1 else []
    return list(dict.fromkeys([*reachable_blocks, *region.blocks]))


def has_cycle(region: Region) -> bool:
    if len(region.read_only_blocks) < 2:
        return False
    indices = {block: index for index, block in enumerate(get_reverse_post_order(region))}
    return any(
        indices[successor] <= index for block, index in indices.items() for successor in block.successors
    )


class DominatorTree:
    """The dominator tree of a region, computed by the iterative algorithm of Cooper, Harvey and Kennedy."""

    def __init__(self, region: Region) -> None:
        self._blocks = blocks = get_reverse_post_order(region)
        self._indices = indices = {block: index for index, block in enumerate(blocks)}
        # The reachable predecessors in post-order, so that a chain with many of them is traversed once.
        predecessors: list[list[int]] = [[] for _ in blocks]
        for index in reversed(range(len(blocks))):
            for successor in blocks[index].successors:
                predecessors[indices[successor]].append(index)
        self._dominators = dominators = [0, *[sources[-1] for sources in predecessors[1:]]]
        """The index of each block's immediate dominator. It starts as that of its earliest predecessor."""
        join_indices = [index for index in range(1, len(blocks)) if len(predecessors[index]) > 1]
        previous_dominators = None
        while dominators != previous_dominators:
            previous_dominators = dominators.copy()
            for index in join_indices:
                dominators[index] = reduce(self._find_common_dominator, predecessors[index])
        self.children: dict[Block, list[Block]] = {block: [] for block in blocks}
        """For each reachable block, the blocks that it immediately dominates."""
        for index in range(1, len(blocks)):
            self.children[blocks[dominators[index]]].append(blocks[index])

    def _find_common_dominator(self, lhs_index: int, rhs_index: int) -> int:
        while lhs_index != rhs_index:
            if lhs_index > rhs_index:
                lhs_index = self._dominators[lhs_index]
            else:
                rhs_index = self._dominators[rhs_index]
        return lhs_index

    def get_immediate_dominator(self, block: Block) -> Block | None:
        """Return the immediate dominator of `block`, or `None` if it is the entry block or unreachable."""
        index = self._indices.get(block)
        return self._blocks[self._dominators[index]] if index else None

    def dominates(self, dominator: Block, block: Block) -> bool:
        if block not in self._indices:
            return True
        index = self._indices.get(dominator)
        return index is not None and self._find_common_dominator(index, self._indices[block]) == index


def is_defined_before(value: Value, op: Op) -> bool:
    """Return whether `value` is defined before `op` in the block of `op` or of one of its ancestors."""
    ancestor = value.block.find_ancestor_op(op)
    return ancestor is not None and (value.op is None or value.op.is_before_in_block(ancestor))


def properly_dominates(value: Value, op: Op) -> bool:
    """Return whether the definition of `value` properly dominates `op`."""
    defining_block = value.block
    user: Op | None = op
    while user is not None and user.block is not None and user.block.region is not defining_block.region:
        user = user.parent
    if user is None or user.block is None or defining_block.region is None:
        return False
    if user.block is not defining_block:
        return DominatorTree(defining_block.region).dominates(defining_block, user.block)
    return value.op is None or value.op.is_before_in_block(user) or is_graph_region(defining_block.region)
