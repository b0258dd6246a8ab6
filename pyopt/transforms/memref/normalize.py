"""Rewrites memrefs with a static layout map to the identity layout, and applies the map in each access.

    %m = memref.alloc() : memref<16xf32, affine_map<(i) -> (i floordiv 4, i mod 4)>>
    %x = affine.load %m[%i]

becomes

    %m = memref.alloc() : memref<4x4xf32>
    %x = affine.load %m[%i floordiv 4, %i mod 4]

Values that calls and returns connect change together, and only if all their definitions and users support it.
"""

from collections import defaultdict
from collections.abc import Sequence
from typing import NamedTuple

from pyopt.analysis.affine_compose import canonicalize_map_and_operands
from pyopt.dialects import affine, func, memref
from pyopt.ir import (
    AffineBinary,
    AffineConstant,
    AffineDim,
    AffineExpr,
    AffineMap,
    FunctionType,
    MemRefType,
    Op,
    StridedLayout,
    Type,
    Value,
)
from pyopt.ir.affine import cache_expressions
from pyopt.ir.symbols import SymbolTableCollection, iter_symbol_references
from pyopt.rewrite import Rewriter
from pyopt.transforms.affine.builders import (
    get_or_create_index_values,
    make_composed_multi_result_affine_apply,
)

_AffineAccessOp = affine.AffineLoadOp | affine.AffineStoreOp | affine.AffinePrefetchOp
_IndexedAccessOp = (
    memref.LoadOp | memref.StoreOp | memref.PrefetchOp | memref.AtomicRMWOp | memref.GenericAtomicRMWOp
)


class _SignatureEntry(NamedTuple):
    """The argument or result number `position` of `function`."""

    function: func.FuncOp
    is_result: bool
    position: int


_Node = Value | _SignatureEntry


def _compute_range(expr: AffineExpr, shape: Sequence[int]) -> tuple[int, int] | None:
    """Return inclusive bounds of `expr` over the indices of `shape`, or `None` if they are unknown."""
    if isinstance(expr, AffineConstant):
        return expr.value, expr.value
    if isinstance(expr, AffineDim):
        return 0, shape[expr.position] - 1
    if not isinstance(expr, AffineBinary):
        return None
    lhs, rhs = _compute_range(expr.lhs, shape), _compute_range(expr.rhs, shape)
    if lhs is None or rhs is None:
        return None
    (lhs_low, lhs_high), (constant, rhs_high) = lhs, rhs
    match expr:
        case AffineBinary("+"):
            return lhs_low + constant, lhs_high + rhs_high
        case AffineBinary("*", _, AffineConstant()):
            return min(lhs_low * constant, lhs_high * constant), max(lhs_low * constant, lhs_high * constant)
        case AffineBinary("floordiv", _, AffineConstant()) if constant > 0:
            return lhs_low // constant, lhs_high // constant
        case AffineBinary("ceildiv", _, AffineConstant()) if constant > 0:
            return -(-lhs_low // constant), -(-lhs_high // constant)
        case AffineBinary("mod", _, AffineConstant()) if constant > 0:
            return 0, lhs_high % constant if lhs_low // constant == lhs_high // constant else constant - 1
    return None


@cache_expressions
def _normalize_type(memref_type: Type) -> tuple[MemRefType, AffineMap] | None:
    """Return the normalized `memref_type` and the map to its indices, or `None` if it does not change."""
    if not isinstance(memref_type, MemRefType) or None in memref_type.shape or 0 in memref_type.shape:
        return None
    layout = memref_type.layout
    if isinstance(layout, StridedLayout) and layout.offset is not None and None not in layout.strides:
        terms = [AffineDim(dim) * stride for dim, stride in enumerate(layout.strides) if stride is not None]
        layout = AffineMap(memref_type.rank, 0, [sum(terms) + layout.offset])
    if not isinstance(layout, AffineMap) or layout.symbol_count:
        return None
    ranges = [_compute_range(expr, memref_type.static_shape) for expr in layout.results]
    shape = [bounds[1] + 1 for bounds in ranges if bounds is not None and bounds[0] >= 0]
    if len(shape) != len(ranges):
        return None
    return MemRefType(shape, memref_type.element_type, None, memref_type.memory_space), layout


def _is_supported(value: Value) -> bool:
    """Return whether the definition and all users of `value` can be rewritten for a normalized type."""
    if isinstance(value.op, memref.ReinterpretCastOp):
        # Its offset and strides describe a single linear index.
        normalized_type = _normalize_type(value.type)
        if normalized_type is None or normalized_type[0].rank != 1:
            return False
    elif value.op is None:
        owner = value.block.parent
        if not isinstance(owner, func.FuncOp) or value.block is not owner.body.entry:
            return False
    elif not isinstance(value.op, memref.AllocLike | func.CallOp):
        return False
    return all(
        isinstance(user, memref.DeallocOp | func.CallOp | func.ReturnOp)
        or (isinstance(user, _AffineAccessOp | _IndexedAccessOp) and user.memref is value)
        for user in value.users
    )


def _connect_values(root: Op) -> tuple[dict[_Node, list[_Node]], set[func.FuncOp]]:
    """Return the graph of the values and signature entries that must have one type, and the functions that
    are referenced other than by a call.
    """
    graph: dict[_Node, list[_Node]] = defaultdict(list)
    symbols, address_taken = SymbolTableCollection(), set[func.FuncOp]()

    def connect(function: func.FuncOp, values: Sequence[Value], *, is_result: bool) -> None:
        for position, value in enumerate(values):
            if _normalize_type(value.type):
                graph[value].append(signature_entry := _SignatureEntry(function, is_result, position))
                graph[signature_entry].append(value)

    for op in root.walk_materialized():
        if isinstance(op, func.FuncOp):
            signature = op.function_type
            for is_result, types in ((False, signature.inputs), (True, signature.results)):
                for position, entry_type in enumerate(types):
                    if _normalize_type(entry_type):
                        graph.setdefault(_SignatureEntry(op, is_result, position), [])
            connect(op, () if op.is_declaration else op.body.entry.arguments, is_result=False)
        elif isinstance(op, func.ReturnOp) and isinstance(op.parent, func.FuncOp):
            connect(op.parent, op.operands, is_result=True)
        elif isinstance(op, func.CallOp) and isinstance(callee := symbols.lookup(op, op.callee), func.FuncOp):
            connect(callee, op.operands, is_result=False)
            connect(callee, op.results, is_result=True)
        elif isinstance(op, memref.AllocLike | memref.ReinterpretCastOp):
            if _normalize_type(op.result.type):
                graph.setdefault(op.result, [])
        else:
            targets = [symbols.lookup(op, reference) for reference in iter_symbol_references(op)]
            address_taken.update(target for target in targets if isinstance(target, func.FuncOp))
    return graph, address_taken


def normalize_memrefs(root: Op, rewriter: Rewriter) -> None:
    """Normalize the memrefs in the functions of the module `root`."""
    graph, address_taken = _connect_values(root)
    visited: set[_Node] = set()
    for start_node in graph:
        if start_node in visited:
            continue
        visited.add(start_node)
        component = [start_node]
        for node in component:
            neighbors = [neighbor for neighbor in dict.fromkeys(graph[node]) if neighbor not in visited]
            visited.update(neighbors)
            component += neighbors
        if all(
            _is_supported(node) if isinstance(node, Value) else node.function not in address_taken
            for node in component
        ):
            for node in component:
                if isinstance(node, Value):
                    _normalize_value(node, rewriter)
                else:
                    _normalize_signature_entry(node, rewriter)


def _normalize_signature_entry(entry: _SignatureEntry, rewriter: Rewriter) -> None:
    inputs, results = list(entry.function.function_type.inputs), list(entry.function.function_type.results)
    types = results if entry.is_result else inputs
    normalized_type = _normalize_type(types[entry.position])
    assert normalized_type is not None
    types[entry.position] = normalized_type[0]
    rewriter.update(entry.function, function_type=FunctionType(inputs, results))


def _normalize_value(value: Value, rewriter: Rewriter) -> None:
    normalized_type = _normalize_type(value.type)
    assert normalized_type is not None
    value.type, layout = normalized_type
    if isinstance(value.op, memref.ReinterpretCastOp):
        rewriter.update(value.op, offsets=[0], sizes=list(normalized_type[0].static_shape), strides=[1])
    for user in list(value.users):
        if isinstance(user, _AffineAccessOp):
            affine_map, operands = canonicalize_map_and_operands(layout.compose(user.map), user.indices)
            rewriter.update(user, map=affine_map, indices=operands)
        elif isinstance(user, _IndexedAccessOp):
            builder = rewriter.before(user)
            indices = make_composed_multi_result_affine_apply(builder, layout, user.indices)
            rewriter.update(user, indices=get_or_create_index_values(builder, indices))
