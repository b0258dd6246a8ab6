"""Detects read-after-write conflicts and data races between accesses to one buffer."""

from collections.abc import Callable
from typing import TypeGuard

from pyopt.dialects.loop_like import LoopLike, SequentialLoop
from pyopt.interfaces.bufferization import READ_ACCESS, BufferizableOpInterface, RegionExecution
from pyopt.ir import Block, Op, Value, fold_to_int_or_value, get_shape
from pyopt.ir.values import Use
from pyopt.transforms.bufferization.alias_graph import AliasGraph
from pyopt.transforms.bufferization.op_numbering import Interval, OpNumbering, UseInterval
from pyopt.transforms.bufferization.utils import get_used_value, is_same_slice
lazy from pyopt.dialects.slicing import OffsetSizeAndStrideOpInterface
lazy from pyopt.transforms.bufferization.deallocation import find_last_user


def _get_region_execution(op: Op) -> RegionExecution:
    if (model := BufferizableOpInterface.get(op)) is not None:
        return model.region_execution
    if isinstance(op, SequentialLoop):
        return RegionExecution.SEQUENTIAL_LOOP
    return RegionExecution.PARALLEL_LOOP if isinstance(op, LoopLike) else RegionExecution.ONCE


def _is_slice_insertion(op: Op) -> TypeGuard[OffsetSizeAndStrideOpInterface]:
    """Return whether `op` takes a slice as an operand, and so stores it into its base."""
    return isinstance(op, OffsetSizeAndStrideOpInterface) and op.slice_value.op is not op


def _is_repetitive(op: Op) -> bool:
    return _get_region_execution(op) in (RegionExecution.SEQUENTIAL_LOOP, RegionExecution.PARALLEL_LOOP)


def _is_buffer_exposed(op: Op) -> bool:
    model = BufferizableOpInterface.get(op)
    return model is not None and model.exposes_buffer


class ConflictDetector:
    """Answers conflict queries for IR whose control-flow graphs are acyclic."""

    def __init__(self, graph: AliasGraph, numbering: OpNumbering) -> None:
        self.graph = graph
        self.numbering = numbering
        self._last_use_indices: dict[Op, int] = {}
        self._parallel_loops: dict[Op, Op | None] = {}
        self._innermost_loops: dict[Block | None, Op | None] = {}

    def _get_enclosing_loop(self, op: Op) -> Op | None:
        """Return the innermost ancestor of `op` that may execute its regions repeatedly."""
        if op.block not in self._innermost_loops:
            self._innermost_loops[op.block] = next(filter(_is_repetitive, op.iter_ancestors()), None)
        return self._innermost_loops[op.block]

    def _find_parallel_loop(self, op: Op | None) -> Op | None:
        """Return the innermost parallel loop that is `op` or an ancestor of `op`."""
        if op is None or _get_region_execution(op) is RegionExecution.PARALLEL_LOOP:
            return op
        if op not in self._parallel_loops:
            self._parallel_loops[op] = self._find_parallel_loop(op.parent)
        return self._parallel_loops[op]

    def get_access_interval(self, op: Op) -> Interval:
        """Return the interval in which `op`, or a buffer that it exposes, may access its operands."""
        interval = self.numbering.get_interval(op)
        if _is_buffer_exposed(op):
            if op not in self._last_use_indices:
                self._last_use_indices[op] = self.numbering.get_interval(find_last_user(op)).end
            return Interval(interval.start, self._last_use_indices[op])
        return interval

    def get_live_interval(self, read: Use) -> UseInterval:
        """Return the interval from the first definition that `read` reads to the last repetition of it."""
        definitions = self.graph.find_definitions(get_used_value(read))
        outermost_op = read[0]
        while (loop := self._get_enclosing_loop(outermost_op)) and not self._contains_all(loop, definitions):
            outermost_op = loop
        interval_start, interval_end = self.numbering.get_interval(outermost_op)
        interval_end = max(interval_end, self.get_access_interval(read[0]).end)
        return UseInterval(
            min([interval_start, *map(self.numbering.get_definition_index, definitions)]), interval_end, read
        )

    def _contains_all(self, op: Op, values: list[Value]) -> bool:
        return all(self.numbering.is_ancestor(op, value) for value in values)

    def has_conflict(self, read: Use, write: Use) -> bool:
        """Return whether `write` may overwrite the contents that `read` expects, if they share a buffer."""
        reader, writer = read[0], write[0]
        definitions = self.graph.find_definitions(get_used_value(read))
        if not definitions:
            return False
        if _is_buffer_exposed(reader):
            interval_start, interval_end = self.get_access_interval(reader)
            if interval_start < self.numbering.get_interval(writer).start <= interval_end:
                return True
        if self._can_use_op_order(reader, writer, definitions):
            if read == write or self._happens_before(reader, writer) or self._are_exclusive(reader, writer):
                return False
            if reader is writer and self._is_elementwise_access(read, write):
                return False
        if self._are_non_conflicting_subsets(read, write):
            return False
        return any(self._may_overwrite_definition(write, definition) for definition in definitions)

    def has_data_race(self, write: Use) -> bool:
        """Return whether `write` is in a parallel loop and may write to a buffer defined outside it."""
        loop = self._find_parallel_loop(write[0].parent)
        if loop is None:
            return False

        def may_be_shared(value: Value) -> bool:
            return value in self.graph.search_cutoffs or not self.numbering.is_ancestor(loop, value)

        # An earlier update in the loop gets the same check, so its result is thread-local.
        origins = self.graph.find_origins(
            get_used_value(write), lambda value: may_be_shared(value) or self.graph.is_update(value)
        )
        return any(map(may_be_shared, origins))

    def _can_use_op_order(self, reader: Op, writer: Op, definitions: list[Value]) -> bool:
        """Return false if a loop repeats `reader` and `writer` without repeating all `definitions`."""
        loop = self._get_enclosing_loop(reader)
        while loop and (loop is writer or not self.numbering.is_ancestor(loop, writer)):
            loop = self._get_enclosing_loop(loop)
        return loop is None or self._contains_all(loop, definitions)

    def _find_sibling_ancestors(self, first: Op, second: Op) -> tuple[Op, Op]:
        """Return the ancestors of `first` and `second` that are children of their closest common parent."""
        if first.block is second.block:
            return first, second
        parent = second.parent
        while first.parent is not None and parent and not self.numbering.is_ancestor(first.parent, parent):
            first = first.parent
        while second.parent is not None and second.parent is not first.parent:
            second = second.parent
        return first, second

    def _happens_before(self, first: Op, second: Op) -> bool:
        """Return whether `first` ends before `second` starts, on every path through both."""
        first, second = self._find_sibling_ancestors(first, second)
        if first.block is None or second.block is None or first.block.region is not second.block.region:
            return False
        return self.numbering.get_interval(first).end < self.numbering.get_interval(second).start

    def _are_exclusive(self, first: Op, second: Op) -> bool:
        """Return whether `first` and `second` are in mutually exclusive regions of one op."""
        if first.block is second.block:
            return False
        first, second = self._find_sibling_ancestors(first, second)
        if first.parent is None or first.block is None or second.block is None:
            return False
        return (
            first.block.region is not second.block.region
            and _get_region_execution(first.parent) is RegionExecution.MUTUALLY_EXCLUSIVE
        )

    def _may_overwrite_definition(self, write: Use, definition: Value) -> bool:
        writer, defining_op = write[0], definition.op
        if defining_op is not None:
            if self._happens_before(writer, defining_op) or (
                defining_op is not writer and self.numbering.is_ancestor(defining_op, writer)
            ):
                return False
        elif (region := definition.block.region) is not None and len(region.blocks) == 1:
            if definition.block.find_ancestor_op(writer) is None:
                return False
        return list(self.graph.accesses[write].aliases) != [definition]

    def _is_elementwise_access(self, read: Use, write: Use) -> bool:
        """Return whether one op reads each buffer element (`read`) just before it writes it (`write`)."""
        model = BufferizableOpInterface.get(read[0])
        if model is None or not model.is_elementwise_access(read[1], write[1]):
            return False
        source, dest = get_used_value(read), get_used_value(write)
        return get_shape(source.type) == get_shape(dest.type) and (
            self._is_equivalent_to(source, dest) or self._is_equivalent_to(dest, source)
        )

    def _find_origins(
        self, value: Value, is_match: Callable[[Value], bool], limit: Value, *, equivalent_only: bool = False
    ) -> list[Value]:
        """Return the origins of `value`, stopping at `is_match` and at values defined before `limit`."""
        get_index = self.numbering.get_definition_index
        return self.graph.find_origins(
            value,
            lambda origin: is_match(origin) or get_index(origin) < get_index(limit),
            equivalent_only=equivalent_only,
        )

    def _is_equivalent_to(self, value: Value, origin: Value) -> bool:
        """Return whether `value` derives from `origin` through equivalent aliases only."""
        origins = self._find_origins(value, lambda alias: alias is origin, origin, equivalent_only=True)
        return origins == [origin]

    def _are_non_conflicting_subsets(self, read: Use, write: Use) -> bool:
        """Return whether `read`, `write` are in a matching `extract_slice`, update, `insert_slice` chain."""
        reader, writer = read[0], write[0]
        if (
            _is_slice_insertion(reader)
            and get_used_value(read) is reader.base
            and self.graph.accesses.get(read, READ_ACCESS).writes
            and (
                self._is_full_update(reader)
                or self._matches_insert_destination(get_used_value(write), reader)
            )
        ):
            return True
        if not _is_slice_insertion(writer):
            return False
        source = writer.slice_value
        return get_used_value(read) is source and (
            self._matches_insert_destination(source, writer) or self._is_full_update(writer)
        )

    def _is_full_update(self, insert: OffsetSizeAndStrideOpInterface) -> bool:
        """Return whether the source of `insert` is an update of its entire destination."""
        has_zero_offsets = all(fold_to_int_or_value(offset) == 0 for offset in insert.offsets)
        return has_zero_offsets and self._is_equivalent_to(insert.slice_value, insert.base)

    def _matches_insert_destination(self, value: Value, insert: OffsetSizeAndStrideOpInterface) -> bool:
        """Return whether every origin of `value` extracts the slice that `insert` overwrites."""

        def is_matching_extract(candidate: Value) -> bool:
            op = candidate.op
            return (
                isinstance(op, OffsetSizeAndStrideOpInterface)
                and op.slice_value is candidate
                and op.base is insert.base
                and is_same_slice(op, insert)
            )

        return all(map(is_matching_extract, self._find_origins(value, is_matching_extract, insert.base)))
