"""Which allocations each memref value may be a view of, and the alias queries that follow from that."""

from collections.abc import Callable, Hashable, Iterator, Sequence

from pyopt.dialects import arith, memref
from pyopt.ir import MemRefType, Op, UnrankedMemRefType, Value
from pyopt.ir.dominance import is_defined_before
from pyopt.ir.traits import ISOLATED, TERMINATOR
lazy from pyopt.interfaces.control_flow import RegionBranchOpInterface, RegionEdgeGroup

MAX_ORIGINS = 32
"""Allocations that are tracked for one memref. Past that, it may alias every escaped buffer."""

_VIEWS = (
    memref.AssumeAlignmentOp,
    memref.CastOp,
    memref.CollapseShapeOp,
    memref.ExpandShapeOp,
    memref.ExtractStridedMetadataOp,
    memref.MemorySpaceCastOp,
    memref.ReinterpretCastOp,
    memref.ReshapeOp,
    memref.SubViewOp,
    memref.TransposeOp,
    memref.ViewOp,
)
EXTERNAL_KEY = "external"
"""The alias key of the arguments and the globals, any two of which may overlap."""
_UNKNOWN = "unknown"


def is_buffer(value: Value) -> bool:
    """Return whether `value` is a ranked or unranked memref."""
    return isinstance(value.type, (MemRefType, UnrankedMemRefType))


def is_allocation(value: Value) -> bool:
    """Return whether the op that defines `value` allocates it, on the heap or on the stack."""
    return value.op is not None and ("allocate", value) in (value.op.get_effects() or ())


def is_heap_allocation(value: Value) -> bool:
    """Return whether the op that defines `value` allocates it, so that `memref.dealloc` can free it."""
    return (
        value.op is not None and value.op.name not in ("memref.alloca", "gpu.alloc") and is_allocation(value)
    )


def get_view_source(value: Value) -> Value | None:
    """Return the memref that the memref `value` is a view of, or `None` if no view op defines it."""
    if isinstance(value.op, memref.DistinctObjectsOp):
        return value.op.operands[value.index]
    return value.op.operands[0] if isinstance(value.op, _VIEWS) else None


def get_view_base(value: Value) -> Value:
    """Return the source of the chain of view ops that defines `value`."""
    while (source := get_view_source(value)) is not None:
        value = source
    return value


def get_region_edge_groups(op: Op) -> Sequence[RegionEdgeGroup]:
    """Return the edges that forward values into and out of the regions of `op`, if they are known."""
    if isinstance(op, memref.AllocaScopeOp):
        return [RegionEdgeGroup([(op.body.entry.terminator, 0)], [(op, 0)])]
    model = RegionBranchOpInterface.get(op) if op.regions else None
    return model.get_edge_groups() if model else ()


def _iter_flow_edges(op: Op) -> Iterator[tuple[Value, Value]]:
    """Yield `(source, target)` for each value that `op` forwards or takes a view of."""
    for result in filter(is_buffer, op.results):
        if (source := get_view_source(result)) is not None:
            yield source, result
        elif isinstance(op, arith.SelectOp):
            yield from ((op.true_value, result), (op.false_value, result))
    for edge_group in get_region_edge_groups(op):
        for sources, targets in edge_group.tied_values:
            yield from ((source, target) for source in sources for target in targets)
    for successor_index, block in enumerate(op.successors if op.dialect == "cf" else ()):
        operand_indices = op.get_successor_operand_indices(successor_index)
        yield from zip([op.operands[i] for i in operand_indices], block.arguments)


def _iter_captured_operands(op: Op, has_flow_edges: bool) -> Iterator[Value]:
    """Yield the memref operands that `op` may make available in a way that no flow edge describes."""
    if op.traits & TERMINATOR:
        parent = op.parent
        is_tracked = op.dialect == "cf" or (
            parent is not None and (parent.traits & ISOLATED or _has_region_edge_model(parent))
        )
        yield from () if is_tracked else filter(is_buffer, op.operands)
    elif op.name in ("memref.store", "affine.store"):
        yield from filter(is_buffer, op.operands[:1])
    elif not has_flow_edges and (
        (op.get_effects() is None and not op.regions)
        or op.name in _CAPTURING_OPS
        or any(is_buffer(result) and not is_allocation(result) for result in op.results)
    ):
        yield from filter(is_buffer, op.operands)


_CAPTURING_OPS = (
    "bufferization.to_tensor",
    "builtin.unrealized_conversion_cast",
    "memref.extract_aligned_pointer_as_index",
)


def _has_region_edge_model(op: Op) -> bool:
    return isinstance(op, memref.AllocaScopeOp) or RegionBranchOpInterface.is_implemented_by(op)


class BufferOrigins:
    """The origins of the memrefs under `root`. An origin is a memref that no other one flows into.

    `returns_new_buffers(op)` tells which ops without an allocate effect return only new allocations.
    """

    def __init__(self, root: Op, returns_new_buffers: Callable[[Op], bool] = lambda _: False) -> None:
        self.targets: dict[Value, list[Value]] = {}
        """The memrefs that each memref flows into directly."""
        self.captured: set[Value] = set()
        """The memrefs that are stored, passed to a call, or otherwise used beyond the flow edges."""
        self._returns_new_buffers = returns_new_buffers
        self._bases: dict[Value, Value] = {}
        self._origins: dict[Value, set[Value]] = {}
        self._sources: dict[Value, list[Value]] = {}
        self._overflowed: set[Value] = set()
        for op in root.walk_materialized():
            edges = [edge for edge in _iter_flow_edges(op) if is_buffer(edge[0])]
            for source, target in edges:
                self.targets.setdefault(source, []).append(target)
                self._sources.setdefault(target, []).append(source)
            self.captured.update(_iter_captured_operands(op, bool(edges)))
        self._propagate_origins()
        self._escaped = self.collect_sources([*self.captured, *self._overflowed])

    def _propagate_origins(self) -> None:
        for origin in [value for value in self.targets if value not in self._sources]:
            worklist = list(self.targets[origin])
            while worklist:
                value = worklist.pop()
                origins = self._origins.setdefault(value, set())
                if len(origins) == MAX_ORIGINS and origin not in origins:
                    self._overflowed.add(value)
                elif origin not in origins:
                    origins.add(origin)
                    worklist += self.targets.get(value, ())
        self._overflowed = collect_reachable(list(self._overflowed), self.targets)

    def collect_sources(self, values: list[Value]) -> set[Value]:
        """Return `values` and the memrefs that flow into them."""
        return collect_reachable(values, self._sources)

    def get_origins(self, value: Value) -> set[Value]:
        """Return at most `MAX_ORIGINS` of the origins of `value`."""
        return self._origins.get(value) or {value}

    def has_untracked_origins(self, value: Value) -> bool:
        """Return whether `value` may have more than `MAX_ORIGINS` origins."""
        return value in self._overflowed

    def get_base(self, value: Value) -> Value:
        """Return a representative memref that is always a view of the same allocation as `value`."""
        view_chain = []
        while value not in self._bases and (source := get_view_source(value)) is not None:
            view_chain.append(value)
            value = source
        if value not in self._bases:
            origins = self.get_origins(value)
            self._bases[value] = next(iter(origins)) if len(origins) == 1 else value
        self._bases.update(dict.fromkeys(view_chain, self._bases[value]))
        return self._bases[value]

    def _is_new_buffer(self, value: Value) -> bool:
        return value.op is not None and (is_allocation(value) or self._returns_new_buffers(value.op))

    def is_unknown(self, value: Value) -> bool:
        """Return whether `value` may be a view of any escaped allocation."""
        return _UNKNOWN in self.get_alias_keys(value, with_escapes=False)

    def is_externally_visible(self, value: Value) -> bool:
        """Return whether a callee or the caller may access the memory of `value` during the function."""
        return not self.get_alias_keys(self.get_base(value), with_escapes=True).isdisjoint(
            (EXTERNAL_KEY, _UNKNOWN)
        )

    def get_alias_keys(self, value: Value, *, with_escapes: bool) -> set[Hashable]:
        """Return keys such that two memrefs without a common key do not alias.

        `with_escapes` must be true if either of the two memrefs `is_unknown`.
        """
        keys: set[Hashable] = {EXTERNAL_KEY, _UNKNOWN} if value in self._overflowed else set()
        for origin in self.get_origins(value):
            if self._is_new_buffer(origin):
                keys.add(origin.op)
                if with_escapes and origin in self._escaped:
                    keys.add(_UNKNOWN)
            elif is_function_argument(origin) or isinstance(origin.op, memref.GetGlobalOp):
                keys.add(EXTERNAL_KEY)
            else:
                keys |= {EXTERNAL_KEY, _UNKNOWN}
        return keys

    def may_alias(self, lhs: Value, rhs: Value) -> bool:
        """Return whether `lhs` and `rhs` may be views of one allocation, where both are visible."""
        lhs, rhs = self.get_base(lhs), self.get_base(rhs)
        if lhs is rhs:
            return True
        for newer_buffer, older_buffer in ((lhs, rhs), (rhs, lhs)):
            if (
                newer_buffer.op is not None
                and self._is_new_buffer(newer_buffer)
                and is_defined_before(older_buffer, newer_buffer.op)
            ):
                return False
        with_escapes = self.is_unknown(lhs) or self.is_unknown(rhs)
        return not self.get_alias_keys(lhs, with_escapes=with_escapes).isdisjoint(
            self.get_alias_keys(rhs, with_escapes=with_escapes)
        )


def is_function_argument(value: Value) -> bool:
    parent = value.block.parent
    return (
        value.op is None
        and parent is not None
        and bool(parent.traits & ISOLATED)
        and value.block is parent.regions[0].entry
    )


def collect_reachable(roots: list[Value], edges: dict[Value, list[Value]]) -> set[Value]:
    """Return `roots` and the values that `edges` lead to from them."""
    reachable_values, worklist = set(roots), list(roots)
    while worklist:
        for neighbor in edges.get(worklist.pop(), ()):
            if neighbor not in reachable_values:
                reachable_values.add(neighbor)
                worklist.append(neighbor)
    return reachable_values
