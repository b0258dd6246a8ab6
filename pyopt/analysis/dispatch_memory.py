"""Alias analysis for the loads and stores of a dispatch."""

from collections.abc import Hashable

from pyopt.analysis.value_bounds import are_equal
from pyopt.dialects import flow, hal
from pyopt.dialects.iree_tensor_ext import TensorAccess
from pyopt.ir import Op, Value


def get_storage_key(dispatch_tensor: Value) -> Hashable:
    """Return a key for `dispatch_tensor` that is equal for dispatch tensors that may alias."""
    while isinstance(dispatch_tensor.op, flow.TieShapeOp):
        dispatch_tensor = dispatch_tensor.op.source
    return (
        (dispatch_tensor.op.set_number, dispatch_tensor.op.binding)
        if isinstance(dispatch_tensor.op, hal.SubspanOp)
        else dispatch_tensor
    )


def group_accesses_by_storage(kernel: Op) -> dict[Hashable, list[TensorAccess]]:
    """Return the loads and stores in `kernel` in program order, grouped by storage key."""
    accesses: dict[Hashable, list[TensorAccess]] = {}
    for op in kernel.walk_materialized():
        if isinstance(op, TensorAccess):
            accesses.setdefault(get_storage_key(op.memory), []).append(op)
    return accesses


def is_same_slice(lhs: TensorAccess, rhs: TensorAccess) -> bool:
    """Return whether `lhs` and `rhs` provably access the same elements."""
    return lhs.memory is rhs.memory and all(
        lhs_value == rhs_value or are_equal(lhs_value, rhs_value)
        for lhs_values, rhs_values in zip(lhs.slice, rhs.slice)
        for lhs_value, rhs_value in zip(lhs_values, rhs_values)
    )
