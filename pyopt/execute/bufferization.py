"""Semantics of the bufferization dialect."""

import numpy as np

from pyopt.dialects import bufferization
from pyopt.execute.machine import Machine, executes
from pyopt.execute.memref import copy_to_new_buffer, free_buffer, track_heap_buffer
from pyopt.execute.values import Array, Buffer, expect_shape


@executes(bufferization.AllocTensorOp)
def execute_alloc_tensor(machine: Machine, op: bufferization.AllocTensorOp) -> Array:
    if op.copy is not None:
        return machine[op.copy]
    shape = machine.get_shape(op.result.type, op.dynamic_sizes)
    return machine.make_undefined(op, "the contents of a new tensor", op.result.type, shape)


@executes(bufferization.DeallocTensorOp)
def execute_dealloc_tensor(machine: Machine, op: bufferization.DeallocTensorOp) -> None:
    """Ignore `op`: a tensor value stays valid after its storage is freed."""


@executes(bufferization.CloneOp, bufferization.ToBufferOp)
def execute_to_buffer(machine: Machine, op: bufferization.CloneOp | bufferization.ToBufferOp) -> Buffer:
    buffer = copy_to_new_buffer(machine, op.result.type, machine.contents(op.operands[0]))
    buffer.allocation.is_constant = isinstance(op, bufferization.ToBufferOp) and op.read_only
    return track_heap_buffer(machine, op, buffer) if isinstance(op, bufferization.CloneOp) else buffer


@executes(bufferization.ToTensorOp)
def execute_to_tensor(machine: Machine, op: bufferization.ToTensorOp) -> Array:
    buffer = machine.get_buffer(op.buffer)
    buffer.allocation.backs_writable_tensor |= op.writable
    return buffer.read()


@executes(bufferization.MaterializeInDestinationOp)
def execute_materialize_in_destination(
    machine: Machine, op: bufferization.MaterializeInDestinationOp
) -> list[Array]:
    source, dest = machine.get_values(op.operands)
    expect_shape(source.shape, dest.shape, "the source")
    if isinstance(dest, Buffer):
        machine.store(dest, ..., source)
    return [source] if op.results else []


@executes(bufferization.DeallocOp)
def execute_dealloc(machine: Machine, op: bufferization.DeallocOp) -> list[Array]:
    buffer_conditions = zip(machine.get_values(op.memrefs), machine.get_integers(op.conditions))
    owned_buffers = {buffer.allocation: buffer for buffer, condition in buffer_conditions if condition}
    retained_allocations = [buffer.allocation for buffer in machine.get_values(op.retained)]
    for allocation, buffer in owned_buffers.items():
        if allocation not in retained_allocations:
            free_buffer(machine, buffer)
    return [Array(np.bool_(allocation in owned_buffers)) for allocation in retained_allocations]
