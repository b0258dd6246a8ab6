"""Traverses, sorts and remaps the ops of a block."""

from collections.abc import Iterable, Iterator, Mapping
from functools import cmp_to_key
from itertools import takewhile

from pyopt.ir import Op, Value
from pyopt.rewrite import Rewriter


def iter_neighbors(op: Op, *, backward: bool = False) -> Iterator[Op]:
    """Yield the ops after `op` in its block, or before it if `backward`, nearest first."""
    neighbor: Op | None = op
    while neighbor and (neighbor := neighbor.previous if backward else neighbor.next):
        yield neighbor


def iter_ops_between(start: Op, end: Op | None, *, backward: bool = False) -> Iterator[Op]:
    """Like `iter_neighbors` on `start`, but stop before `end`."""
    return takewhile(lambda op: op is not end, iter_neighbors(start, backward=backward))


def sort_in_block_order(ops: Iterable[Op]) -> list[Op]:
    """Return `ops`, which are in one block, in program order."""

    def compare_ops(lhs: Op, rhs: Op) -> int:
        return -1 if lhs.is_before_in_block(rhs) else 1

    return sorted(ops, key=cmp_to_key(compare_ops))


def remap_operands(ops: Iterable[Op], mapping: Mapping[Value, Value], rewriter: Rewriter) -> None:
    """Replace each operand of `ops` that is a key of `mapping` by its value."""
    for op in ops:
        if not mapping.keys().isdisjoint(op.operands):
            rewriter.set_operands(op, [mapping.get(value, value) for value in op.operands])
