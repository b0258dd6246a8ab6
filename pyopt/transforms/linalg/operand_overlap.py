"""Finds the memref operands of a structured op through which it may access what it writes to an init."""

from collections.abc import Iterator

from pyopt.analysis.buffer_origins import (
    get_view_base,
    get_view_source,
    is_allocation,
    is_buffer,
    is_function_argument,
)
from pyopt.analysis.memory_accesses import MemoryAccess
from pyopt.analysis.memory_dependences import DependenceChecker
from pyopt.analysis.value_bounds import are_equal
from pyopt.dialects import bufferization, linalg, memref
from pyopt.ir import Value


def iter_overlapping_operands(op: linalg.StructuredOp) -> Iterator[tuple[int, int]]:
    """Yield the index of an operand and of a later init of `op` whose order of accesses may matter.

    Operands that are views of different function arguments are assumed to be disjoint. An input that is the
    same view as the init is independent of the order if each element is accessed by one iteration.
    """
    checker, input_count = DependenceChecker(op), len(op.inputs)
    for init_index, init in enumerate(op.inits, input_count):
        init_map = op.indexing_maps[init_index]
        for index, operand in enumerate(op.operands[:init_index]):
            if not is_buffer(operand) or _have_distinct_bases(operand, init):
                continue
            is_elementwise = (
                index < input_count and init_map.is_permutation and op.indexing_maps[index] == init_map
            )
            if is_elementwise and _are_same_view(operand, init):
                continue
            if checker.has_dependence([MemoryAccess(op, operand, False)], [MemoryAccess(op, init, True)]):
                yield index, init_index


def _have_distinct_bases(lhs: Value, rhs: Value) -> bool:
    """Return whether `lhs` and `rhs` are views of different arguments, allocations, globals or tensors."""
    lhs, rhs = get_view_base(lhs), get_view_base(rhs)
    if isinstance(lhs.op, memref.GetGlobalOp | bufferization.ToBufferOp) and type(lhs.op) is type(rhs.op):
        assert rhs.op is not None
        return list(lhs.op.operands) != list(rhs.op.operands) or (
            isinstance(lhs.op, memref.GetGlobalOp) and lhs.op.properties != rhs.op.properties
        )
    return lhs is not rhs and all(
        is_function_argument(base)
        or is_allocation(base)
        or isinstance(base.op, memref.GetGlobalOp | bufferization.ToBufferOp)
        for base in (lhs, rhs)
    )


def _are_same_view(lhs: Value, rhs: Value) -> bool:
    """Return whether equal chains of view ops derive `lhs` and `rhs` from one memref."""
    while lhs is not rhs:
        lhs_op, rhs_op = lhs.op, rhs.op
        if (
            lhs_op is None
            or rhs_op is None
            or lhs.type is not rhs.type
            or (lhs_op.name, lhs_op.properties) != (rhs_op.name, rhs_op.properties)
            or (lhs_source := get_view_source(lhs)) is None
            or (rhs_source := get_view_source(rhs)) is None
            or isinstance(lhs_op, memref.ReshapeOp | memref.DistinctObjectsOp)
            or not all(map(are_equal, lhs_op.operands[1:], rhs_op.operands[1:]))
        ):
            return False
        lhs, rhs = lhs_source, rhs_source
    return True
