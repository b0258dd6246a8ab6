"""Runs a partitioned function on arrays whose leading axes are those of its grid."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from pyopt.dialects import shard
from pyopt.execute.comparison import find_reachable_symbols
from pyopt.execute.devices import Sizes, check_device_count, run_on_devices
from pyopt.execute.errors import UnsupportedOpError
from pyopt.execute.layouts import is_memref
from pyopt.execute.machine import Machine
from pyopt.execute.memref import copy_to_new_buffer
from pyopt.execute.programs import Program
from pyopt.execute.shard.shards import get_all_devices
from pyopt.execute.values import Array, Datum, assemble_arrays, expect_shape, get_contents
from pyopt.ir import Op, Shape, TensorType, Type, get_element_type_or_self, get_shape
from pyopt.ir.symbols import get_nearest_symbol_table, get_symbols_by_name

Launcher = Callable[[Machine, Op, Sizes, Sequence[Sequence[Datum]]], list[list[Any]]]
"""Runs a function on each device of a grid, as `run_on_devices` does."""

_DEFAULT_SIZES = (2, 3)
"""For the dynamic axes of a grid, in turn, where no input tells."""


def find_grid(program: Program) -> shard.GridOp:
    """Return the first grid that the function of `program` names, or else the only one of its module."""
    grids = [op for op in find_reachable_symbols(program) if isinstance(op, shard.GridOp)]
    if not grids and (symbol_table := get_nearest_symbol_table(program.function)):
        grids = [op for op in get_symbols_by_name(symbol_table).values() if isinstance(op, shard.GridOp)]
        grids = grids if len(grids) == 1 else []
    if not grids:
        message = f"@{program.function.sym_name} names no grid, and its module does not have exactly one"
        raise UnsupportedOpError(message, program.function.location)
    return grids[0]


def get_concrete_shape(shape: Shape) -> Sizes:
    sizes = [_DEFAULT_SIZES[axis % 2] if size is None else size for axis, size in enumerate(shape)]
    if not check_device_count(tuple(sizes)):
        raise UnsupportedOpError(f"expected positive grid sizes, but got {sizes}")
    return tuple(sizes)


def copy_to_device(machine: Machine, value_type: Type, array: Array) -> Datum:
    return copy_to_new_buffer(machine, value_type, array) if is_memref(value_type) else array


def _stack_results(data: Sequence[Datum], grid_shape: Sizes) -> Array:
    shards = list(map(get_contents, data))
    for device_result in shards:
        expect_shape(device_result.shape, shards[0].shape, "another device's result")
    return assemble_arrays(np.stack, shards).reshape([*grid_shape, *shards[0].shape])


def make_per_device_program(program: Program, launcher: Launcher = run_on_devices) -> Program:
    """Wrap `program` so that argument `x` is `x[i, j]` on device `(i, j)`, and likewise for results."""
    function, declared_shape = program.function, find_grid(program).shape
    types = function.function_type.inputs

    def run_per_device(machine: Machine, arguments: list[Array]) -> list[Array]:
        shape = get_concrete_shape(arguments[0].shape[: len(declared_shape)] if arguments else declared_shape)
        for value_index, array in enumerate(arguments):
            expect_shape(array.shape[: len(shape)], shape, f"argument #{value_index}")
        device_arguments = [
            [
                copy_to_device(machine, value_type, array[*device.coordinates, ...])
                for value_type, array in zip(types, arguments)
            ]
            for device in get_all_devices(shape)
        ]
        return [
            _stack_results(data, shape) for data in zip(*launcher(machine, function, shape, device_arguments))
        ]

    input_types = [
        TensorType([*declared_shape, *get_shape(value_type)], get_element_type_or_self(value_type))
        for value_type in types
    ]
    return program._replace(runner=run_per_device, input_types=input_types)
