"""Semantics of the ops that run in a kernel."""

import math
import re
from collections.abc import Callable
from functools import partial

import numpy as np

from pyopt.dialects import gpu
from pyopt.execute.combiners import combine_arrays
from pyopt.execute.errors import UndefinedBehavior, UnsupportedOpError
from pyopt.execute.gpu.threads import BlockingGpuThread, GpuThread
from pyopt.execute.machine import Machine, executes
from pyopt.execute.numbers import Data, is_float
from pyopt.execute.runtime import print_text, print_value
from pyopt.execute.values import Array, make_index_array
from pyopt.ir import Op

_INDEX_GETTERS: dict[type[Op], Callable[[GpuThread, int], int]] = {
    gpu.ThreadIdOp: lambda thread, axis: thread.thread_id[axis],
    gpu.BlockIdOp: lambda thread, axis: thread.block.block_id[axis],
    gpu.BlockDimOp: lambda thread, axis: thread.block.block_sizes[axis],
    gpu.GridDimOp: lambda thread, axis: thread.block.grid_sizes[axis],
    gpu.GlobalIdOp: lambda thread, axis: (
        thread.block.block_id[axis] * thread.block.block_sizes[axis] + thread.thread_id[axis]
    ),
    gpu.ClusterIdOp: lambda thread, axis: thread.block.block_id[axis] // thread.block.cluster_sizes[axis],
    gpu.ClusterDimOp: lambda thread, axis: thread.block.grid_sizes[axis] // thread.block.cluster_sizes[axis],
    gpu.LaneIdOp: lambda thread, _: thread.linear_id % gpu.WARP_SIZE,
    gpu.SubgroupIdOp: lambda thread, _: thread.linear_id // gpu.WARP_SIZE,
    gpu.NumSubgroupsOp: lambda thread, _: -(-math.prod(thread.block.block_sizes) // gpu.WARP_SIZE),
    gpu.SubgroupSizeOp: lambda thread, _: gpu.WARP_SIZE,
}
_CONVERSION = re.compile(r"%([-+ #0]*\d{0,3}(?:\.\d{0,3})?)(hh|h|ll|l|z|)([diuxXocfFeEgG%])")
_LENGTH_BITS = {"hh": 8, "h": 16, "": 32}


def _get_thread(machine: Machine, op: Op) -> GpuThread:
    if machine.gpu_thread is None:
        raise UnsupportedOpError(f"cannot run '{op.name}' outside a launch")
    return machine.gpu_thread


def _get_blocking_thread(machine: Machine, op: Op) -> BlockingGpuThread:
    thread = _get_thread(machine, op)
    assert isinstance(thread, BlockingGpuThread)
    return thread


@executes(*_INDEX_GETTERS)
def execute_index_op(machine: Machine, op: Op) -> Array:
    axis = op.axis if isinstance(op, gpu.DimensionOp) else 0
    return make_index_array(_INDEX_GETTERS[type(op)](_get_thread(machine, op), axis))


@executes(gpu.BarrierOp)
def execute_barrier(machine: Machine, op: gpu.BarrierOp) -> None:
    _get_blocking_thread(machine, op).exchange(op, None)


@executes(gpu.ShuffleOp)
def execute_shuffle(machine: Machine, op: gpu.ShuffleOp) -> list[Array]:
    thread, value = _get_blocking_thread(machine, op), machine[op.value]
    offset, width = machine.get_integers([op.offset, op.width])
    if not 1 <= width <= gpu.WARP_SIZE:
        raise UndefinedBehavior(f"expected a width from 1 to {gpu.WARP_SIZE}, but got {width}")
    lane = thread.linear_id % gpu.WARP_SIZE
    first_id = thread.linear_id - lane
    thread_ids = range(first_id, min(first_id + width, math.prod(thread.block.block_sizes)))
    source_lane = {"xor": lane ^ offset, "up": lane - offset, "down": lane + offset, "idx": offset}[op.mode]
    values = thread.exchange(op, value, thread_ids) if lane < width else []
    if 0 <= source_lane < len(values):
        value = values[source_lane]
    else:
        value = machine.poison_elements(value, True, op, "a lane that takes no part in a shuffle")
    return [
        value,
        Array(np.asarray(lane < width and 0 <= source_lane < width, machine.get_dtype(op.valid.type))),
    ]


@executes(gpu.AllReduceOp)
def execute_all_reduce(machine: Machine, op: gpu.AllReduceOp) -> Array:
    """Combine adjacent values of `op` pairwise, in the order of the generated PTX."""
    values = _get_blocking_thread(machine, op).exchange(op, machine[op.value])
    # The threads share the list, so only the first one finds more than the result in it.
    while len(values) > 1:
        value_pairs = list(zip(values[::2], values[1::2]))
        values[:] = [
            combine_arrays(op.combiner_mnemonic, op.value.type, *value_pair)
            if op.kind
            else machine.run_region(op.body, value_pair)[0]
            for value_pair in value_pairs
        ] + values[2 * len(value_pairs) :]
    return values[0]


def _format_argument(conversion: re.Match[str], data: Data) -> str:
    flags, length, specifier = conversion.groups()
    if specifier in "fFeEgG":
        return f"%{flags}{specifier}" % float(data)
    if is_float(data.dtype):
        raise UndefinedBehavior(f"expected an integer for '{conversion[0]}', but got {data}")
    modulus = 1 << (8 if specifier == "c" else _LENGTH_BITS.get(length, 64))
    number = int(data) % modulus
    return f"%{flags}{specifier}" % (
        number - modulus if specifier in "di" and number >= modulus // 2 else number
    )


@executes(gpu.PrintfOp)
def execute_printf(machine: Machine, op: gpu.PrintfOp) -> None:
    text, position = op.format_string, 0
    conversions = list(_CONVERSION.finditer(text))
    if "%" in _CONVERSION.sub("", text):
        raise UnsupportedOpError(
            f"expected only supported conversion specifiers in the format string, but got {text!r}"
        )
    if (conversion_count := sum([conversion[3] != "%" for conversion in conversions])) > len(op.arguments):
        raise UndefinedBehavior(
            f"expected {conversion_count} arguments for {text!r}, but got {len(op.arguments)}"
        )
    arguments = iter(op.arguments)
    for conversion in conversions:
        print_text(machine, text[position : conversion.start()])
        position = conversion.end()
        if conversion[3] == "%":
            print_text(machine, "%")
        else:
            print_value(machine, machine[next(arguments)], partial(_format_argument, conversion))
    print_text(machine, text[position:])
