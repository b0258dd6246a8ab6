"""Semantics of sharding annotations and grid queries."""

import math

from pyopt.dialects import shard
from pyopt.dialects.shard import Sharding
from pyopt.execute.devices import Device, Sizes
from pyopt.execute.errors import UndefinedBehavior, UnsupportedOpError
from pyopt.execute.machine import Machine, executes
from pyopt.execute.shard.shards import (
    DeviceCoordinates,
    get_all_devices,
    get_device_group,
    get_grid_shape,
    get_shard_bounds,
    get_shard_shape,
)
from pyopt.execute.values import Array, make_index_array
from pyopt.ir import Op


class UnpartitionedGrid(Device):
    """Represents all devices while a function runs on global tensors, which must be shardable as
    annotated.
    """


def _get_grid_shape(machine: Machine, op: Op, name: str) -> Sizes:
    return get_grid_shape(machine, op, name, machine.device.grid_shape if machine.device else None)


def get_current_device(machine: Machine, op: shard.GridUserOp) -> tuple[Device, DeviceCoordinates]:
    device = machine.device
    if device is None or isinstance(device, UnpartitionedGrid):
        raise UnsupportedOpError(f"'{op.name}' runs on the devices of a grid: use pyopt-run --per-device")
    shape = _get_grid_shape(machine, op, op.grid)
    if math.prod(shape) != math.prod(device.grid_shape):
        raise UnsupportedOpError(
            f"the grid {op.grid!r} differs from the running grid in device count:"
            f" expected {math.prod(device.grid_shape)}, but got {math.prod(shape)}"
        )
    return device, get_all_devices(shape)[device.index]


@executes(shard.ShardingOp)
def execute_sharding(machine: Machine, op: shard.ShardingOp) -> None:
    sharding = op.sharding
    halo_sizes, offsets = [
        tuple(machine.get_integers(operands)) for operands in (sharding.halo_sizes, sharding.offsets)
    ]
    machine.values[op.result] = sharding._replace(halo_sizes=halo_sizes, offsets=offsets)


@executes(shard.GetShardingOp)
def execute_get_sharding(machine: Machine, op: shard.GetShardingOp) -> None:
    if not isinstance(source := op.source.op, shard.ShardOp):
        raise UnsupportedOpError("cannot determine the sharding of a tensor without an annotation")
    machine.values[op.result] = machine.values[source.sharding]


@executes(shard.ShardOp)
def execute_shard(machine: Machine, op: shard.ShardOp) -> Array:
    sharding: Sharding = machine.values[op.sharding]
    if isinstance(machine.device, UnpartitionedGrid) and sharding.split_axes:
        get_shard_bounds(sharding, _get_grid_shape(machine, op, sharding.grid), machine[op.src].shape)
    return machine[op.src]


def _get_device_at(shape: Sizes, coordinates: list[int]) -> DeviceCoordinates:
    if len(coordinates) != len(shape):
        raise UndefinedBehavior(f"expected {len(shape)} device coordinates, but got {len(coordinates)}")
    return DeviceCoordinates(shape, (0,) * len(shape)).with_coordinates(tuple(range(len(shape))), coordinates)


@executes(shard.ShardShapeOp)
def execute_shard_shape(machine: Machine, op: shard.ShardShapeOp) -> list[Array]:
    sharding: Sharding = machine.values[op.sharding]
    device_coordinates = _get_device_at(
        _get_grid_shape(machine, op, sharding.grid), machine.get_integers(op.device)
    )
    if len(op.dims) != len(op.results):
        raise UndefinedBehavior(
            f"expected {len(op.dims)} results, one per dimension, but got {len(op.results)}"
        )
    return list(
        map(make_index_array, get_shard_shape(sharding, device_coordinates, machine.get_integers(op.dims)))
    )


@executes(shard.GridShapeOp)
def execute_grid_shape(machine: Machine, op: shard.GridShapeOp) -> list[Array]:
    shape = _get_grid_shape(machine, op, op.grid)
    return [make_index_array(shape[axis]) for axis in op.queried_axes]


@executes(shard.ProcessMultiIndexOp)
def execute_process_multi_index(machine: Machine, op: shard.ProcessMultiIndexOp) -> list[Array]:
    _, device_coordinates = get_current_device(machine, op)
    return [make_index_array(device_coordinates.coordinates[axis]) for axis in op.queried_axes]


@executes(shard.ProcessLinearIndexOp)
def execute_process_linear_index(machine: Machine, op: shard.ProcessLinearIndexOp) -> Array:
    return make_index_array(get_current_device(machine, op)[1].linear_index)


@executes(shard.NeighborsLinearIndicesOp)
def execute_neighbors_linear_indices(machine: Machine, op: shard.NeighborsLinearIndicesOp) -> list[Array]:
    device_coordinates = _get_device_at(
        _get_grid_shape(machine, op, op.grid), machine.get_integers(op.device)
    )
    padded_group = [-1, *get_device_group(device_coordinates, op.split_axes), -1]
    group_index = device_coordinates.get_group_index(op.split_axes)
    return [make_index_array(padded_group[group_index]), make_index_array(padded_group[group_index + 2])]
