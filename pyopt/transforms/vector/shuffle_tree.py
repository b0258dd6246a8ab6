"""Lowers `vector.from_elements` of `vector.to_elements` results to a binary tree of shuffles."""

from itertools import batched
from typing import NamedTuple

from pyopt.dialects import vector
from pyopt.dialects.vector.common import get_vector_type
from pyopt.dialects.vector.shapes import POISON_INDEX
from pyopt.ir import Value
from pyopt.rewrite import Rewriter, pattern
from pyopt.transforms.vector.builder import VectorBuilder, check_unrolling


class _TreeNode(NamedTuple):
    value: Value
    lanes: dict[int, int]
    """The lane of `value` for each position of the final result that it provides."""


def _merge_pairs(nodes: list[_TreeNode], builder: VectorBuilder) -> list[_TreeNode]:
    """Shuffle each pair of `nodes` into one vector that starts at the pair's first position of the result."""
    node_pairs = []
    for node_group in batched(nodes, 2, strict=False):
        lhs, rhs = node_group[0], node_group[-1]
        lhs_size = get_vector_type(lhs.value).shape[0]
        lanes = {position: lhs_size + lane for position, lane in rhs.lanes.items()} | lhs.lanes
        node_pairs.append((lhs.value, rhs.value, lanes))
    # All vectors of a level have one size, which LLVM requires of the operands of a shuffle.
    size = max(max(lanes) - min(lanes) + 1 for _, _, lanes in node_pairs)
    parent_nodes = []
    for lhs_value, rhs_value, lanes in node_pairs:
        start_position = min(lanes)
        mask = [
            lanes.get(position, POISON_INDEX) for position in range(start_position, start_position + size)
        ]
        shuffled_vector = builder.shuffle(lhs_value, rhs_value, mask)
        parent_nodes.append(
            _TreeNode(shuffled_vector, {position: position - start_position for position in lanes})
        )
    return parent_nodes


@pattern(vector.FromElementsOp)
def lower_from_elements_to_shuffle_tree(op: vector.FromElementsOp, rewriter: Rewriter) -> bool:
    """Replace `op` by shuffles, if it is 1-D and all its elements come from 1-D vectors.

    %a:2 = to_elements %x; %b:2 = to_elements %y; from_elements %b#1, %a#0    ->    shuffle %y, %x [1, 2]
    """
    if get_vector_type(op.result).rank != 1:
        return False
    leaves: dict[vector.ToElementsOp, _TreeNode] = {}
    for position, element in enumerate(op.elements):
        if not isinstance(producer := element.op, vector.ToElementsOp):
            return False
        if (source_type := get_vector_type(producer.source)).rank != 1 or source_type.is_scalable:
            return False
        leaves.setdefault(producer, _TreeNode(producer.source, {})).lanes[position] = element.index
    check_unrolling(op, [len(leaves), len(op.elements)])
    builder = VectorBuilder(rewriter)
    nodes = _merge_pairs(list(leaves.values()), builder)
    while len(nodes) > 1:
        nodes = _merge_pairs(nodes, builder)
    return builder.replace(op, nodes[0].value)
