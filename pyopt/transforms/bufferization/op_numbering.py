"""Numbers ops in program order, so that the analysis compares only accesses whose intervals overlap."""

from bisect import bisect_left, bisect_right
from collections.abc import Iterator
from itertools import chain
from typing import NamedTuple

from pyopt.ir import Op, Value
from pyopt.ir.dominance import sort_blocks
from pyopt.ir.values import Use


class Interval(NamedTuple):
    """An inclusive range of op indices."""

    start: int
    end: int


class UseInterval(NamedTuple):
    """The op indices during which `use` writes, or during which the value that it reads is live."""

    start: int
    end: int
    use: Use


def _list_children(op: Op) -> list[Op]:
    """Return the ops directly inside `op`, with each region's blocks in reverse post-order."""
    regions = [region for region in op.regions if region.template_block is None]
    return [child_op for region in regions for block in sort_blocks(region) for child_op in block.ops]


class OpNumbering:
    """Numbers the ops in `root` in pre-order. An op's interval ends at the last op nested in it.

    If the control-flow graph is acyclic, the indices increase along every path through a region.
    """

    def __init__(self, root: Op) -> None:
        self._intervals: dict[Op, Interval] = {}
        op_count = 0
        worklist: list[tuple[Op, int | None]] = [(root, None)]
        while worklist:
            op, interval_start = worklist.pop()
            if not op.regions:
                self._intervals[op] = Interval(op_count, op_count)
                op_count += 1
            elif interval_start is None:
                worklist.append((op, op_count))
                worklist += [(child_op, None) for child_op in reversed(_list_children(op))]
                op_count += 1
            else:
                self._intervals[op] = Interval(interval_start, op_count - 1)
        self._root_interval = self._intervals[root]

    def get_interval(self, op: Op | None) -> Interval:
        """Return the interval of `op`, or that of the root if `op` is `None` or is not numbered."""
        return self._root_interval if op is None else self._intervals.get(op, self._root_interval)

    def is_ancestor(self, op: Op, nested: Op | Value) -> bool:
        """Return `op.contains(nested)`, in constant time."""
        owner = nested if isinstance(nested, Op) else nested.block.parent
        outer_interval, inner_interval = (
            self._intervals.get(op),
            self._intervals.get(owner) if owner else None,
        )
        if outer_interval is None or inner_interval is None:
            return op.contains(nested)
        return outer_interval.start <= inner_interval.start <= outer_interval.end

    def get_definition_index(self, value: Value) -> int:
        """Return the op index at which `value` is defined."""
        block = value.block
        if value.op is None and block.region is not None and block is not block.region.entry:
            return self.get_interval(block.first).start
        return self.get_interval(value.op or block.parent).start


def _get_negated_start(interval: UseInterval) -> int:
    return -interval.start


class IntervalSet:
    """A set of intervals that supports overlap queries.

    They are grouped by the bit length of their lengths, which bounds how early an overlapping one can start.
    A group is sorted by descending start, so that the default bottom-up analysis appends to it.
    """

    __slots__ = ("_by_bit_length",)

    def __init__(self) -> None:
        self._by_bit_length: dict[int, list[UseInterval]] = {}

    def __bool__(self) -> bool:
        return bool(self._by_bit_length)

    def __iter__(self) -> Iterator[UseInterval]:
        return chain.from_iterable(map(reversed, self._by_bit_length.values()))

    def add(self, interval: UseInterval) -> None:
        bucket = self._by_bit_length.setdefault((interval.end - interval.start).bit_length(), [])
        index = bisect_left(bucket, -interval.start, key=_get_negated_start)
        bucket[index:index] = [interval]  # Unlike `insert`, this moves the rest with one `memmove`.

    def find_overlapping(self, query: UseInterval) -> Iterator[UseInterval]:
        """Yield the intervals that overlap `query`."""
        start, end, _ = query
        for bit_length, bucket in self._by_bit_length.items():
            first_index = bisect_left(bucket, -end, key=_get_negated_start)
            end_index = bisect_right(bucket, (1 << bit_length) - start, key=_get_negated_start)
            for interval in reversed(bucket[first_index:end_index]):
                if interval.end >= start:
                    yield interval
