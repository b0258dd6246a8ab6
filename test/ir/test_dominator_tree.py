"""Compares `DominatorTree` with the definition of dominance."""

import random

import pytest

from pyopt.dialects import cf
from pyopt.ir import Block, Region
from pyopt.ir.dominance import DominatorTree


def find_reachable_blocks(region, removed_block=None):
    blocks = [] if region.entry is removed_block else [region.entry]
    for block in blocks:
        blocks += set(block.successors) - {removed_block, *blocks}
    return set(blocks)


@pytest.mark.parametrize("block_count", [2, 5, 12])
def test_dominator_is_on_every_path_from_entry(block_count):
    generator = random.Random(block_count)
    for _ in range(200):
        blocks = [Block() for _ in range(block_count)]
        for block in blocks:
            successors = generator.choices(blocks[1:], k=generator.randint(1, 3))
            block.insert(cf.SwitchOp.create([], (), {}, {}, successors=successors))
        region = Region(*blocks)
        tree = DominatorTree(region)
        for dominator in blocks:
            expected = set(blocks) - find_reachable_blocks(region, dominator)
            assert {block for block in blocks if tree.dominates(dominator, block)} == expected
        assert set(tree.children) == find_reachable_blocks(region)
        for block, children in tree.children.items():
            assert all(tree.get_immediate_dominator(child) is block for child in children)
