"""Semantics of launches and of the other ops that run on the host."""

import math
from collections.abc import Callable, Sequence
from typing import Any

from pyopt import limits
from pyopt.dialects import gpu, memref
from pyopt.dialects.gpu.kernels import KernelBodyOp
from pyopt.dialects.gpu.types import is_address_space
from pyopt.execute.errors import ResourceLimitError, UndefinedBehavior, UnsupportedOpError
from pyopt.execute.gpu.races import LaunchRaceDetector
from pyopt.execute.gpu.threads import BlockContext, GpuThread, run_block_threads
from pyopt.execute.machine import Machine, executes
from pyopt.execute.memref import allocate_uninitialized, free_buffer, track_heap_buffer
from pyopt.execute.values import Array, Buffer, delinearize, expect_shape, make_index_array
from pyopt.ir import MemRefType, Op, Value


def _make_tokens(op: Op) -> list[Array]:
    return [make_index_array(0) for result in op.results if result.type is gpu.async_token]


def _allocate_attributions(machine: Machine, kernel: Op, arguments: Sequence[Value]) -> list[Buffer]:
    if not all(argument.type_as(MemRefType).is_static for argument in arguments):
        raise UnsupportedOpError(
            "cannot allocate a workgroup or private buffer of a dynamic size:"
            f" {', '.join(str(argument.type) for argument in arguments)}"
        )
    return [
        allocate_uninitialized(machine, kernel, argument.type, machine.get_shape(argument.type))
        for argument in arguments
    ]


def _reset_workgroup_globals(machine: Machine) -> None:
    for op in list(machine.globals):
        memref_type = op.type if isinstance(op, memref.GlobalOp) else None
        if isinstance(memref_type, MemRefType) and is_address_space(memref_type.memory_space, gpu.WORKGROUP):
            del machine.globals[op]


def _run_grid(
    machine: Machine,
    launch: gpu.LaunchOp | gpu.LaunchFuncOp,
    kernel: KernelBodyOp,
    get_arguments: Callable[[GpuThread], list[Any]],
    captured: dict[Value, Any],
) -> None:
    """Run the body of `kernel` on each thread of `launch`, with `get_arguments(thread)` and `captured`."""
    sizes = [machine.get_integers(values) for values in (launch.grid_sizes, launch.block_sizes)]
    sizes.append(machine.get_integers(launch.cluster_sizes) or [1, 1, 1])
    grid_sizes, block_sizes, cluster_sizes = sizes
    if min(map(min, sizes)) < 1:
        raise UndefinedBehavior(f"expected positive launch sizes, but got {grid_sizes} and {block_sizes}")
    if (thread_count := math.prod(block_sizes)) > limits.MAX_SIMULATED_DEVICES:
        raise ResourceLimitError(
            f"a block has {thread_count} threads, past the limit of {limits.MAX_SIMULATED_DEVICES}"
        )
    if machine.gpu_thread:
        raise UnsupportedOpError("expected a launch from the host, but got a launch from a GPU thread")
    for key, actual_sizes in (("known_grid_size", grid_sizes), ("known_block_size", block_sizes)):
        if (known_sizes := list(kernel.properties.get(key, actual_sizes))) != actual_sizes:
            raise UndefinedBehavior(f"expected the kernel's {key} {known_sizes}, but got {actual_sizes}")
    workgroup_buffers: list[Buffer] = []

    def create_arguments(thread_machine: Machine) -> list[Any]:
        assert thread_machine.gpu_thread is not None
        thread_machine.values.update(captured)
        private_buffers = _allocate_attributions(thread_machine, kernel, kernel.private_buffers)
        return [*get_arguments(thread_machine.gpu_thread), *workgroup_buffers, *private_buffers]

    race_detector, block_count = LaunchRaceDetector(), math.prod(grid_sizes)
    for linear_id in machine.limit_iterations(range(block_count), block_count):
        _reset_workgroup_globals(machine)
        workgroup_buffers[:] = _allocate_attributions(machine, kernel, kernel.workgroup_buffers)
        block = BlockContext(
            delinearize(linear_id, grid_sizes), grid_sizes, block_sizes, cluster_sizes, race_detector
        )
        run_block_threads(machine, block, kernel, create_arguments)


def _get_captured_values(op: gpu.LaunchOp) -> list[Value]:
    return op.body.get_used_values_defined_above()


@executes(gpu.LaunchOp)
def execute_launch(machine: Machine, op: gpu.LaunchOp) -> list[Array]:
    def get_arguments(thread: GpuThread) -> list[Array]:
        block = thread.block
        index_values = [*block.block_id, *thread.thread_id, *block.grid_sizes, *block.block_sizes]
        if op.cluster_sizes:
            index_values += [index // size for index, size in zip(block.block_id, block.cluster_sizes)]
            index_values += [
                grid_size // size for grid_size, size in zip(block.grid_sizes, block.cluster_sizes)
            ]
        return list(map(make_index_array, index_values))

    captured_values = {value: machine.values[value] for value in machine.get_cached(_get_captured_values, op)}
    _run_grid(machine, op, op, get_arguments, captured_values)
    return _make_tokens(op)


@executes(gpu.LaunchFuncOp)
def execute_launch_func(machine: Machine, op: gpu.LaunchFuncOp) -> list[Array]:
    kernel = machine.lookup_symbol(op, op.kernel)
    if not isinstance(kernel, gpu.FuncOp):
        raise UnsupportedOpError(
            f"expected the kernel {op.kernel} to be a 'gpu.func', but got '{kernel.name}'"
        )
    arguments = machine.get_values(op.arguments)
    _run_grid(machine, op, kernel, lambda _: arguments, {})
    return _make_tokens(op)


@executes(gpu.WaitOp, gpu.HostRegisterOp, gpu.HostUnregisterOp)
def execute_wait(machine: Machine, op: Op) -> list[Array]:
    """Ignore `op`: earlier work has completed, and the host and the device share their memory."""
    return _make_tokens(op)


@executes(gpu.AllocOp)
def execute_alloc(machine: Machine, op: gpu.AllocOp) -> list[Buffer | Array]:
    shape = machine.get_shape(op.memref.type, op.dynamic_sizes)
    buffer = allocate_uninitialized(machine, op, op.memref.type, shape)
    return [track_heap_buffer(machine, op, buffer), *_make_tokens(op)]


@executes(gpu.DeallocOp)
def execute_dealloc(machine: Machine, op: gpu.DeallocOp) -> list[Array]:
    free_buffer(machine, machine.get_buffer(op.memref))
    return _make_tokens(op)


@executes(gpu.MemcpyOp)
def execute_memcpy(machine: Machine, op: gpu.MemcpyOp) -> list[Array]:
    source, target = machine.get_buffer(op.source), machine.get_buffer(op.target)
    expect_shape(source.shape, target.shape, "the source")
    machine.store(target, ..., source.contents)
    return _make_tokens(op)


@executes(gpu.MemsetOp)
def execute_memset(machine: Machine, op: gpu.MemsetOp) -> list[Array]:
    machine.store(machine.get_buffer(op.target), ..., machine[op.value])
    return _make_tokens(op)
