"""Formatting of shardings, and a NumPy reference for the shard of each device."""

import functools
import itertools

import numpy as np

import pyopt
from pyopt.backend.per_device import NativeDeviceFunction
from pyopt.execute.devices import run_on_devices
from pyopt.execute.machine import Settings, Symbols
from pyopt.execute.programs import Program, convert_arguments, find_function, get_defined_results
from pyopt.execute.shard.per_device import make_per_device_program
from support.modules import transform_text


def enumerate_splits(rank, grid_rank):
    """Return each ordered assignment of a subset of `grid_rank` grid axes to `rank` tensor dimensions."""
    splits = {((),) * rank}
    for axis in range(grid_rank):
        splits |= {
            (*split_axes[:dim], (*axes[:index], axis, *axes[index:]), *split_axes[dim + 1 :])
            for split_axes in splits
            for dim, axes in enumerate(split_axes)
            for index in range(len(axes) + 1)
        }
    return sorted(splits)


def format_sharding(split, partial=""):
    """Return the sharding attribute of a `mesh.shard` on `@m`, with axes `split` and clause `partial`."""
    return f"<@m, {[list(axes) for axes in split]}{partial and f', partial = {partial}'}>"


def format_mesh(grid):
    return f"mesh.mesh @m(shape = {'x'.join(map(str, grid))})\n"


def shard_array(global_array, split, grid):
    """Return the shards of `global_array` under `split`, with the axes of `grid` as leading dimensions."""
    shards = []
    for device in itertools.product(*map(range, grid)):
        shard = np.asarray(global_array)
        for dim, axes in enumerate(split):
            for axis in axes:
                shard = np.split(shard, grid[axis], dim)[device[axis]]
        shards.append(shard)
    return np.reshape(shards, (*grid, *shards[0].shape))


def run_per_device(module, *arguments, entry=None, is_native=False):
    module = pyopt.parse(module) if isinstance(module, str) else module
    launch_function = (
        functools.partial(run_on_devices, call=NativeDeviceFunction()) if is_native else run_on_devices
    )
    program = make_per_device_program(Program(find_function(module, entry), Symbols()), launch_function)
    return get_defined_results(program, program.run(convert_arguments(program, arguments), Settings()))


def run_partitioning(text, pipeline="mesh-spmdization"):
    return transform_text(text, pipeline)
