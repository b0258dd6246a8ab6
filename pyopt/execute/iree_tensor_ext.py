"""Dispatch tensors, which are buffers while a program runs."""

from collections.abc import Sequence

from pyopt.dialects.iree_tensor_ext import LoadOp, StoreOp, TensorAccess
from pyopt.dialects.shaped import get_mixed_values
from pyopt.execute.machine import Machine, executes
from pyopt.execute.tensor import resolve_insertion, resolve_slice
from pyopt.execute.values import Array, expect_shape
from pyopt.ir import Type, Value, get_shape


def resolve_shape(machine: Machine, value_type: Type, dims: Sequence[Value]) -> list[int]:
    return machine.get_integers(get_mixed_values(get_shape(value_type), dims))


def _check_dims(machine: Machine, op: TensorAccess) -> None:
    expect_shape(
        machine.get_buffer(op.memory).shape, machine.get_integers(op.base_sizes), "the dispatch tensor"
    )


@executes(LoadOp)
def execute_load(machine: Machine, op: LoadOp) -> Array:
    _check_dims(machine, op)
    subscript, _, result_shape = resolve_slice(machine, op)
    buffer = machine.get_buffer(op.memory)
    slice_value = buffer.contents[subscript]
    return (slice_value.drop_empty_mask() if buffer.allocation.is_constant else slice_value.copy()).reshape(
        result_shape
    )


@executes(StoreOp)
def execute_store(machine: Machine, op: StoreOp) -> None:
    _check_dims(machine, op)
    machine.store(machine.get_buffer(op.memory), *resolve_insertion(machine, op))
