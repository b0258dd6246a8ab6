"""Device coordinates in a grid, and the shards of a tensor on each device."""

import math
from collections.abc import Iterable, Sequence
from functools import lru_cache, reduce
from itertools import product
from typing import NamedTuple

import numpy as np

from pyopt.dialects import shard
from pyopt.dialects.shard import Axes, Sharding
from pyopt.execute.combiners import combine_arrays, get_neutral_element
from pyopt.execute.devices import Sizes
from pyopt.execute.errors import SizeMismatch, UndefinedBehavior, UnsupportedOpError
from pyopt.execute.machine import Machine
from pyopt.execute.numbers import (
    get_unequal_mask,
    is_float,
    is_unsigned,
    round_float,
    round_integers,
    wrap_to_type,
)
from pyopt.execute.values import Array, Subscript, expect_shape, select_elements
from pyopt.ir import ComplexType, FloatType, IntOrValue, Op, Type, get_element_type_or_self

_COMBINERS = {
    # For floats, for signed or signless integers, and for unsigned ones.
    "sum": ("addf", "addi", "addi"),
    "average": ("addf", "addi", "addi"),
    "product": ("mulf", "muli", "muli"),
    "max": ("maximumf", "maxsi", "maxui"),
    "min": ("minimumf", "minsi", "minui"),
    "bitwise_and": ("", "andi", "andi"),
    "bitwise_or": ("", "ori", "ori"),
    "bitwise_xor": ("", "xori", "xori"),
}


class DeviceCoordinates(NamedTuple):
    """A device in a grid."""

    shape: Sizes
    coordinates: Sizes

    @property
    def linear_index(self) -> int:
        return self.get_group_index(range(len(self.shape)))

    def get_group_index(self, axes: Iterable[int]) -> int:
        """Return this device's index in the group of devices that differ only along `axes`."""
        return reduce(
            lambda outer_index, axis: outer_index * self.shape[axis] + self.coordinates[axis], axes, 0
        )

    def get_group_size(self, axes: Axes) -> int:
        return math.prod([self.shape[axis] for axis in axes])

    def with_coordinates(self, axes: Axes, coordinates: Sequence[int]) -> DeviceCoordinates:
        new_coordinates = dict(zip(axes, coordinates))
        for axis, coordinate in new_coordinates.items():
            if not 0 <= coordinate < self.shape[axis]:
                raise UndefinedBehavior(
                    f"expected an index in [0, {self.shape[axis]}) on grid axis {axis}, but got {coordinate}"
                )
        return DeviceCoordinates(
            self.shape,
            tuple(
                [new_coordinates.get(axis, coordinate) for axis, coordinate in enumerate(self.coordinates)]
            ),
        )


@lru_cache(maxsize=64)
def get_all_devices(shape: Sizes) -> list[DeviceCoordinates]:
    return [DeviceCoordinates(shape, coordinates) for coordinates in product(*map(range, shape))]


@lru_cache(maxsize=1 << 12)
def get_device_group(device: DeviceCoordinates, axes: Axes) -> list[int]:
    """Return the linear indices of the devices that differ from `device` only along `axes`, in group
    order.
    """
    if not all(0 <= axis < len(device.shape) for axis in axes):
        raise UndefinedBehavior(f"expected grid axes in [0, {len(device.shape)}), but got {list(axes)}")
    return [
        device.with_coordinates(axes, coordinates).linear_index
        for coordinates in product(*[range(device.shape[axis]) for axis in axes])
    ]


def get_grid_shape(machine: Machine, user: Op, name: str, running_shape: Sizes | None) -> Sizes:
    """Return the shape of the grid `name`, with dynamic sizes taken from `running_shape`."""
    grid = machine.lookup_symbol(user, name)
    if not isinstance(grid, shard.GridOp):
        raise UnsupportedOpError(f"expected {name!r} to be a 'shard.grid', but got '{grid.name}'")
    if None not in grid.shape:
        return tuple([size or 0 for size in grid.shape])
    if running_shape is None or len(running_shape) != len(grid.shape):
        raise UnsupportedOpError(f"the sizes of the grid {name!r} are not known")
    return tuple(
        [running_size if size is None else size for size, running_size in zip(grid.shape, running_shape)]
    )


def _get_combiner(kind: str, value_type: Type) -> str:
    element_type = get_element_type_or_self(value_type)
    column_index = 0 if isinstance(element_type, FloatType | ComplexType) else 1 + is_unsigned(element_type)
    if not (name := _COMBINERS.get(kind, ("", "", ""))[column_index]):
        raise UnsupportedOpError(f"cannot run a reduction of the kind '{kind}' on {element_type}")
    return name


def reduce_shards(machine: Machine, kind: str, value_type: Type, shards: Sequence[Array]) -> Array:
    """Return the reduction `kind` of `shards`, each first converted to the element type of `value_type`."""
    name, dtype = _get_combiner(kind, value_type), machine.get_dtype(value_type)

    def convert_shard(local_shard: Array) -> Array:
        expect_shape(local_shard.shape, shards[0].shape, "another device's input")
        data = local_shard.data
        if data.dtype == dtype:
            return local_shard
        if not is_float(dtype):
            integers = data.astype(np.int64) if is_float(data.dtype) else data
            data = wrap_to_type(integers, get_element_type_or_self(value_type))
        elif is_float(data.dtype):
            data = round_float(data, dtype)
        else:
            data = round_integers(data, dtype)
        return Array(data, local_shard.undefined)

    reduced_array = reduce(lambda a, b: combine_arrays(name, value_type, a, b), map(convert_shard, shards))
    if kind != "average":
        return reduced_array
    if not is_float(dtype):
        raise UnsupportedOpError(
            f"cannot run an average of integers: its rounding is not defined for {dtype}"
        )
    return Array(round_float(reduced_array.data / len(shards), dtype), reduced_array.undefined)


def get_even_shard_size(size: int, count: int, dim: int) -> int:
    if size % count:
        message = f"dimension {dim} cannot be split evenly: {count} does not divide {size}"
        raise SizeMismatch(message, size, size + -size % count)
    return size // count


def expect_constants(sizes: Iterable[IntOrValue]) -> list[int]:
    operands = list(sizes)
    if len(static_values := [operand for operand in operands if isinstance(operand, int)]) != len(operands):
        raise UnsupportedOpError("cannot split a tensor by halo sizes or offsets that are not constants")
    return static_values


def get_shard_bounds(sharding: Sharding, grid_shape: Sizes, shape: Sequence[int]) -> list[list[int]]:
    """Return, for each dimension of `shape`, the start offset of each shard and the end of the last one."""
    if len(sharding.split_axes) > len(shape) or max(sharding.used_axes, default=0) >= len(grid_shape):
        raise UndefinedBehavior(
            "the sharding does not fit its tensor and grid:"
            f" split axes {sharding.split_axes}, tensor rank {len(shape)}, grid rank {len(grid_shape)}"
        )
    explicit_bounds, bounds = sharding.get_offsets_by_dim(grid_shape), []
    for dim, size in enumerate(shape):
        shard_count = math.prod([grid_shape[axis] for axis in sharding.get_split_axes(dim)])
        if dim in explicit_bounds:
            bounds.append(expect_constants(explicit_bounds[dim]))
            expect_shape([size], bounds[-1][-1:], "the range of the offsets")
        else:
            bounds.append(
                [
                    shard_index * get_even_shard_size(size, shard_count, dim)
                    for shard_index in range(shard_count + 1)
                ]
            )
    return bounds


def _get_shard_ranges(sharding: Sharding, device: DeviceCoordinates, shape: Sequence[int]) -> list[range]:
    """Return the index ranges of the shard of `device` in the global tensor. Halos may be out of bounds."""
    shard_ranges = []
    for dim, bounds in enumerate(get_shard_bounds(sharding, device.shape, shape)):
        shard_index, (low_halo_size, high_halo_size) = (
            device.get_group_index(sharding.get_split_axes(dim)),
            expect_constants(sharding.halos.get(dim, (0, 0))),
        )
        shard_ranges.append(
            range(bounds[shard_index] - low_halo_size, bounds[shard_index + 1] + high_halo_size)
        )
    return shard_ranges


def _intersect_ranges(spans: Sequence[range], shape: Sequence[int]) -> tuple[Subscript, Subscript]:
    """Return the in-bounds region of `spans` as a subscript of the global tensor and as one of the shard."""
    global_subscript = [
        slice(max(shard_range.start, 0), min(shard_range.stop, size))
        for shard_range, size in zip(spans, shape)
    ]
    local_subscript = [
        slice(global_slice.start - shard_range.start, global_slice.stop - shard_range.start)
        for global_slice, shard_range in zip(global_subscript, spans)
    ]
    return (*global_subscript, ...), (*local_subscript, ...)


def get_shard(
    machine: Machine,
    global_tensor: Array,
    value_type: Type,
    sharding: Sharding,
    device: DeviceCoordinates,
    owner: Op,
) -> Array:
    """Return the shard of `global_tensor` on `device`. Elements of a partial tensor are distributed
    cyclically; other devices hold the neutral element.
    """
    shard_ranges = _get_shard_ranges(sharding, device, global_tensor.shape)
    global_subscript, local_subscript = _intersect_ranges(shard_ranges, global_tensor.shape)
    local_shard = global_tensor[global_subscript]
    if sharding.partial_axes:
        partial_kind, group_size = sharding.partial_kind, device.get_group_size(sharding.partial_axes)
        owner_indices = (
            np.arange(global_tensor.data.size).reshape(global_tensor.shape)[global_subscript] % group_size
        )
        if partial_kind == "average":
            local_shard = reduce_shards(machine, "sum", value_type, [local_shard] * group_size)
        neutral_element = get_neutral_element(machine, _get_combiner(partial_kind, value_type), value_type)
        local_shard = select_elements(
            Array(owner_indices == device.get_group_index(sharding.partial_axes)),
            local_shard,
            neutral_element,
        )
    if not sharding.halo_sizes:
        return local_shard
    padded_shard = machine.make_undefined(
        owner, "a halo past the end of its tensor", value_type, list(map(len, shard_ranges))
    ).copy()
    padded_shard[local_subscript] = local_shard
    return padded_shard


def join_shards(
    machine: Machine, shards: Sequence[Array], value_type: Type, sharding: Sharding, grid_shape: Sizes
) -> Array:
    """Return the global tensor of `shards`. Replicas and halos of one element must be equal."""
    devices = get_all_devices(grid_shape)
    if axes := sharding.partial_axes:
        device_groups = [get_device_group(device, axes) for device in devices]
        shards = [
            reduce_shards(
                machine,
                sharding.partial_kind,
                value_type,
                [shards[shard_index] for shard_index in device_group],
            )
            for device_group in device_groups
        ]
    shape = [
        sum(
            [
                shards[shard_index].shape[dim] - sum(expect_constants(sharding.halos.get(dim, ())))
                for shard_index in device_group
            ]
        )
        for dim, device_group in enumerate(
            [
                get_device_group(devices[0], sharding.get_split_axes(dim))
                for dim in range(len(shards[0].shape))
            ]
        )
    ]
    global_tensor, is_seen = Array(np.zeros(shape, shards[0].data.dtype)), np.zeros(shape, bool)
    for device, local_shard in zip(devices, shards):
        shard_ranges = _get_shard_ranges(sharding, device, shape)
        expect_shape(
            local_shard.shape, list(map(len, shard_ranges)), f"the shard on device {list(device.coordinates)}"
        )
        global_subscript, local_subscript = _intersect_ranges(shard_ranges, shape)
        old_elements, new_elements = global_tensor[global_subscript], local_shard[local_subscript]
        mismatch_mask = get_unequal_mask(old_elements.data, new_elements.data)
        if np.any(
            mismatch_mask
            & is_seen[global_subscript]
            & (old_elements.causes == 0)
            & (new_elements.causes == 0)
        ):
            raise UndefinedBehavior(f"device {list(device.coordinates)} disagrees with another on a result")
        global_tensor[global_subscript] = new_elements.with_undefined(old_elements.undefined)
        is_seen[global_subscript] = True
    return global_tensor.drop_empty_mask()


def get_shard_shape(sharding: Sharding, device: DeviceCoordinates, shape: Sequence[int]) -> list[int]:
    return list(map(len, _get_shard_ranges(sharding, device, shape)))
