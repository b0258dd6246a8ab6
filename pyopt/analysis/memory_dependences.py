"""Decides whether two memory accesses in loops of any dialect may touch the same element.

Subscripts need not be affine: value bounds relate them, and what they cannot relate is a dependence.
"""

from collections.abc import Iterable, Iterator, Sequence
from functools import cached_property

from pyopt.analysis.buffer_origins import BufferOrigins, get_view_base, is_allocation, is_buffer
from pyopt.analysis.inequalities import LinearExpr
from pyopt.analysis.memory_accesses import MemoryAccess, get_op_accesses, has_injective_layout
from pyopt.analysis.value_bounds import ValueBoundsConstraintSet
from pyopt.dialects import memref
from pyopt.dialects.loop_like import CountedLoop
from pyopt.interfaces.control_flow import LoopLikeOpInterface
from pyopt.interfaces.shapes import ValueDim
from pyopt.ir import (
    AffineDim,
    AffineMap,
    MemRefType,
    Op,
    Value,
    VectorType,
    fold_to_int_or_value,
)
from pyopt.ir.effects import find_executed_op
from pyopt.ir.traits import ISOLATED

MAX_ACCESS_PAIRS = 10_000
"""Pairs of accesses that one loop transform compares. Past that, it assumes a dependence."""

_VECTOR_ACCESSES = ("vector.load", "vector.store", "vector.transfer_read", "vector.transfer_write")

type _Footprint = list[tuple[LinearExpr, LinearExpr]]
"""The first index and the size in each dimension of a memref."""


def collect_accesses(ops: Iterable[Op]) -> list[MemoryAccess]:
    """Return the accesses of `ops` and of the ops that they execute. Freeing counts as a write."""
    accesses: list[MemoryAccess] = []

    def add_accesses(op: Op) -> bool:
        accesses.extend(get_op_accesses(op))
        return False

    for op in ops:
        find_executed_op(op, add_accesses, None)
    return accesses


class DependenceChecker:
    """Answers dependence queries about ops in the isolated op that is, or encloses, `anchor`.

    With `guarded_loop`, two memrefs that are defined before that loop and may overlap are assumed not to.
    The caller must then check each of `assumed_disjoint` at run time.
    """

    def __init__(self, anchor: Op, guarded_loop: Op | None = None) -> None:
        ancestors = [anchor, *anchor.iter_ancestors()]
        self._root = next((op for op in ancestors if op.traits & ISOLATED), ancestors[-1])
        self._guarded_loop = guarded_loop
        self.assumed_disjoint: dict[frozenset[Value], tuple[Value, Value]] = {}

    @cached_property
    def _origins(self) -> BufferOrigins:
        return BufferOrigins(self._root)

    def has_dependence(
        self,
        first_accesses: Sequence[MemoryAccess],
        second_accesses: Sequence[MemoryAccess],
        loops: tuple[CountedLoop, CountedLoop] | None = None,
    ) -> bool:
        """Return whether one of `first_accesses` and one of `second_accesses` may conflict.

        `loops` are two loops with equal bounds that contain the two sequences. If given, only conflicts count
        in which an induction variable is greater for the first access than for the second.
        """
        if not any(access.is_write for access in (*first_accesses, *second_accesses)):
            return False
        if len(first_accesses) * len(second_accesses) > MAX_ACCESS_PAIRS:
            return True
        return any(
            self._may_conflict(first_access, second_access, loops)
            for first_access in _drop_duplicates(first_accesses)
            for second_access in _drop_duplicates(second_accesses)
            if first_access.is_write or second_access.is_write
        )

    def _may_conflict(
        self, first: MemoryAccess, second: MemoryAccess, loops: tuple[CountedLoop, CountedLoop] | None
    ) -> bool:
        if first.buffer is None or second.buffer is None:
            return True
        buffers = _skip_subviews(first.buffer), _skip_subviews(second.buffer)
        if loops:
            for loop, base_buffer in zip(loops, map(get_view_base, buffers)):
                if (
                    is_allocation(base_buffer)
                    and loop.contains(base_buffer)
                    and not _may_outlive_iteration(loop, base_buffer)
                ):
                    return False
        if buffers[0] is not buffers[1]:
            return self._may_alias(*buffers) and not self._assume_disjoint(*buffers)
        is_injective = isinstance(buffers[0].type, MemRefType) and has_injective_layout(
            buffers[0], trust_dynamic_strides=True
        )
        if (loops and loops[0].contains(buffers[0])) or not is_injective:
            return True
        return _may_overlap(first, second, loops)

    def _may_alias(self, lhs: Value, rhs: Value) -> bool:
        lhs_base, rhs_base = get_view_base(lhs), get_view_base(rhs)
        if lhs_base is rhs_base:
            return True
        if is_allocation(lhs_base) and is_allocation(rhs_base):
            return False
        if lhs.op is rhs.op and isinstance(lhs.op, memref.DistinctObjectsOp):
            return False
        return self._origins.may_alias(lhs, rhs)

    def _assume_disjoint(self, lhs: Value, rhs: Value) -> bool:
        loop = self._guarded_loop
        if loop is None or not all(
            has_address_range(buffer) and not loop.contains(buffer) for buffer in (lhs, rhs)
        ):
            return False
        self.assumed_disjoint.setdefault(frozenset((lhs, rhs)), (lhs, rhs))
        return True


def has_address_range(buffer: Value) -> bool:
    """Return whether `buffer` is a strided memref whose elements have a target-independent size."""
    return (
        isinstance(buffer.type, MemRefType)
        and not isinstance(buffer.type.layout, AffineMap)
        and getattr(buffer.type.element_type, "width", None) in (8, 16, 32, 64)
    )


def _may_outlive_iteration(loop: CountedLoop, allocation: Value) -> bool:
    """Return whether `loop` has a way to pass `allocation` to another iteration."""
    return any(map(is_buffer, loop.results)) or any(
        isinstance(op, memref.StoreOp) or op.name == "affine.store"
        for op in loop.walk_materialized()
        if op.operands and is_buffer(op.operands[0])
    )


def _drop_duplicates(accesses: Sequence[MemoryAccess]) -> Iterator[MemoryAccess]:
    """Yield `accesses` without the `memref.load` and `memref.store` ops that repeat an earlier one."""
    visited_keys = set()
    for access in accesses:
        op = access.op
        subscripts = tuple(op.indices) if isinstance(op, memref.LoadOp | memref.StoreOp) else op
        key = (access.buffer, access.is_write, subscripts)
        if key not in visited_keys:
            visited_keys.add(key)
            yield access


def _get_simple_subview(buffer: Value) -> memref.SubViewOp | None:
    """Return the op that defines `buffer` if it is a subview with unit strides that keeps the rank."""
    op = buffer.op
    if not isinstance(op, memref.SubViewOp) or len(op.sizes) != len(buffer.type_as(MemRefType).shape):
        return None
    return op if all(fold_to_int_or_value(stride) == 1 for stride in op.strides) else None


def _skip_subviews(buffer: Value) -> Value:
    while subview := _get_simple_subview(buffer):
        buffer = subview.source
    return buffer


def _get_footprint(access: MemoryAccess, constraints: ValueBoundsConstraintSet) -> _Footprint:
    """Return the elements that `access` touches, as indices of the memref that `_skip_subviews` returns."""
    op, buffer = access.op, access.buffer
    assert buffer is not None
    rank, fields = len(buffer.type_as(MemRefType).shape), op.get_field_values()
    sizes = [LinearExpr(1)] * rank
    if isinstance(op, memref.LoadOp | memref.StoreOp):
        start_indices = list(map(constraints.get_expr, op.indices))
    elif op.name in ("affine.load", "affine.store"):
        start_indices = constraints.get_map_exprs(fields["map"], fields["indices"])
    elif op.name in _VECTOR_ACCESSES and (vector_sizes := _get_vector_sizes(op, buffer)) is not None:
        start_indices, sizes = (
            list(map(constraints.get_expr, fields["indices"])),
            list(map(LinearExpr, vector_sizes)),
        )
    else:
        start_indices = [LinearExpr()] * rank
        sizes = [constraints.get_expr(ValueDim(buffer, dim)) for dim in range(rank)]
    while subview := _get_simple_subview(buffer):
        start_indices = [
            start_index + constraints.get_expr(offset)
            for start_index, offset in zip(start_indices, subview.offsets)
        ]
        buffer = subview.source
    return list(zip(start_indices, sizes))


def _get_vector_sizes(op: Op, buffer: Value) -> list[int] | None:
    """Return the extent of the vector access `op` in each dimension of `buffer`, if it is constant."""
    vector_type, buffer_type = (op.results or op.operands)[0].type, buffer.type_as(MemRefType)
    if not isinstance(vector_type, VectorType) or vector_type.is_scalable:
        return None
    if vector_type.element_type is not buffer_type.element_type:
        return None
    sizes = [1] * len(buffer_type.shape)
    if (permutation_map := op.get_field_values().get("permutation_map")) is None:
        return [*sizes, *vector_type.static_shape][len(vector_type.shape) :]
    for expr, size in zip(permutation_map.results, vector_type.static_shape):
        if isinstance(expr, AffineDim):
            sizes[expr.position] = size
    return sizes


def _may_overlap(
    first_access: MemoryAccess, second_access: MemoryAccess, loops: tuple[CountedLoop, CountedLoop] | None
) -> bool:
    """Return whether `first_access` and `second_access` to one memref may overlap. See `has_dependence`."""
    constraints = ValueBoundsConstraintSet()
    footprints, iterations = [], []
    for access, loop in zip((first_access, second_access), loops or (None, None)):
        footprints.append(_get_footprint(access, constraints))
        if loop:
            iterations.append(list(map(constraints.get_expr, loop.induction_variables)))
            # The other access is in another iteration, where the same SSA values may differ.
            constraints.forget_values_in(loop)
    for (first_start, first_size), (second_start, second_size) in zip(*footprints):
        constraints.assume_nonnegative(first_start + first_size - 1 - second_start)
        constraints.assume_nonnegative(second_start + second_size - 1 - first_start)
    if not loops:
        return not any(
            constraints.is_nonnegative(lhs_start - rhs_start - rhs_size)
            for footprint_pair in zip(*footprints)
            for (lhs_start, _), (rhs_start, rhs_size) in (footprint_pair, footprint_pair[::-1])
        )
    model = LoopLikeOpInterface.get(loops[0])
    if model is None or (loop_ranges := model.get_ranges()) is None:
        return True
    for first_index, second_index, (_, _, step) in zip(*iterations, loop_ranges):
        (step_expr,) = constraints.get_bound_exprs(step, is_max=False)
        constraints.assume_nonnegative(step_expr - 1)
        if not constraints.is_nonnegative(second_index + step_expr - 1 - first_index):
            return True
    return False
