"""Semantics of the collective ops of the shard dialect."""

from collections.abc import Sequence

import numpy as np

from pyopt.dialects import shard
from pyopt.dialects.shard import Axes
from pyopt.execute.devices import Message
from pyopt.execute.errors import UndefinedBehavior
from pyopt.execute.layouts import is_memref
from pyopt.execute.machine import Machine, executes
from pyopt.execute.memref import copy_to_new_buffer, track_heap_buffer
from pyopt.execute.shaped import expect_type
from pyopt.execute.shard.queries import get_current_device
from pyopt.execute.shard.shards import get_device_group, get_even_shard_size, reduce_shards
from pyopt.execute.values import Array, Buffer, Datum, assemble_arrays, expect_shape
from pyopt.ir import Value


class CollectiveGroup:
    """The devices that differ from the current one only along `axes`."""

    def __init__(self, machine: Machine, op: shard.GridUserOp, axes: Axes) -> None:
        self.machine = machine
        self.op = op
        self.axes = axes
        self.device, self.device_coordinates = get_current_device(machine, op)
        self.members = get_device_group(self.device_coordinates, axes)
        self.count = len(self.members)
        self.member_index = self.device_coordinates.get_group_index(axes)

    def get_member_index(self, coordinates: Sequence[int]) -> int:
        return self.device_coordinates.with_coordinates(self.axes, coordinates).get_group_index(self.axes)

    def exchange(self, messages: Sequence[Message]) -> list[Message]:
        self.machine.consume_steps(self.count)
        return self.device.exchange(self.op, self.members, messages)

    def exchange_sparse(self, messages: dict[int, Array]) -> list[Message]:
        return self.exchange([messages.get(member_index) for member_index in range(self.count)])


def _slice_along(dim: int, start: int, stop: int) -> tuple[slice, ...]:
    return (*[slice(None)] * dim, slice(start, stop))


def _split_evenly(array: Array, dim: int | None, count: int) -> list[Array]:
    if dim is None:
        return [array] * count
    size = get_even_shard_size(array.shape[dim], count, dim)
    return [
        array[_slice_along(dim, member_index * size, (member_index + 1) * size)]
        for member_index in range(count)
    ]


def _read_value(machine: Machine, value: Value) -> Array:
    return machine.get_buffer(value).read() if is_memref(value.type) else machine[value]


def _merge_messages(machine: Machine, op: shard.CollectiveOp, received: Sequence[Message]) -> Datum:
    """Return the result of `op` from the `received` messages, reduced or concatenated if it says so."""
    shards, value_type, dim = (
        [message for message in received if message is not None],
        op.result.type,
        op.concat_dim,
    )
    if isinstance(op, shard.ReductionCollectiveOp) and shards:
        result = reduce_shards(machine, op.reduction, value_type, shards)
    elif dim is not None and shards:
        for received_shard in shards:
            expect_shape(received_shard.shape, shards[0].shape, "another device's input")
        machine.check_allocation([len(shards), *shards[0].shape], shards[0].data.dtype)
        result = assemble_arrays(lambda data: np.concatenate(data, dim), shards)
    elif len(shards) == 1:
        result = shards[0]
    else:
        raise UndefinedBehavior(
            f"the devices of a group do not agree on its root: expected 1 root, but got {len(shards)}"
        )
    expect_type(result.shape, value_type)
    return _make_result(machine, op, result)


def _make_result(machine: Machine, op: shard.CollectiveOp, contents: Array) -> Datum:
    """Return `contents`, or a new heap buffer with them if the result of `op` is a memref."""
    if not is_memref(op.result.type):
        return contents
    return track_heap_buffer(machine, op, copy_to_new_buffer(machine, op.result.type, contents))


@executes(shard.AllGatherOp, shard.AllReduceOp, shard.AllToAllOp, shard.ReduceScatterOp)
def execute_all_to_all(machine: Machine, op: shard.CollectiveOp) -> Datum:
    device_group = CollectiveGroup(machine, op, op.grid_axes)
    return _merge_messages(
        machine,
        op,
        device_group.exchange(
            _split_evenly(_read_value(machine, op.input), op.split_dim, device_group.count)
        ),
    )


@executes(shard.AllSliceOp)
def execute_all_slice(machine: Machine, op: shard.AllSliceOp) -> Datum:
    device_group = CollectiveGroup(machine, op, op.grid_axes)
    return _merge_messages(
        machine,
        op,
        [
            _split_evenly(_read_value(machine, op.input), op.slice_axis, device_group.count)[
                device_group.member_index
            ]
        ],
    )


@executes(shard.BroadcastOp, shard.ScatterOp)
def execute_from_root(machine: Machine, op: shard.CollectiveOp) -> Datum:
    device_group = CollectiveGroup(machine, op, op.grid_axes)
    is_root = device_group.get_member_index(machine.get_integers(op.peer)) == device_group.member_index
    messages = (
        dict(enumerate(_split_evenly(_read_value(machine, op.input), op.split_dim, device_group.count)))
        if is_root
        else {}
    )
    return _merge_messages(machine, op, device_group.exchange_sparse(messages))


@executes(shard.GatherOp, shard.ReduceOp)
def execute_to_root(machine: Machine, op: shard.CollectiveOp) -> Datum:
    device_group, local_input = CollectiveGroup(machine, op, op.grid_axes), _read_value(machine, op.input)
    root = device_group.get_member_index(machine.get_integers(op.peer))
    received_messages = device_group.exchange_sparse({root: local_input})
    if root == device_group.member_index:
        return _merge_messages(machine, op, received_messages)
    shape = [
        size * device_group.count if dim == op.concat_dim else size
        for dim, size in enumerate(local_input.shape)
    ]
    return _make_result(
        machine, op, machine.make_undefined(op, "a result that only the root has", op.result.type, shape)
    )


@executes(shard.ShiftOp)
def execute_shift(machine: Machine, op: shard.ShiftOp) -> Datum:
    device_group, local_input = CollectiveGroup(machine, op, (op.shift_axis,)), _read_value(machine, op.input)
    target = device_group.member_index + op.offset
    received_messages = device_group.exchange_sparse(
        {target % device_group.count if op.rotate else target: local_input}
    )
    if any(message is not None for message in received_messages):
        return _merge_messages(machine, op, received_messages)
    undefined_array = machine.make_undefined(
        op, "what no device has shifted here", op.result.type, local_input.shape
    )
    return _make_result(machine, op, undefined_array)


@executes(shard.SendOp)
def execute_send(machine: Machine, op: shard.SendOp) -> Datum:
    device_group = CollectiveGroup(machine, op, op.grid_axes)
    device_group.device.send(
        device_group.members[device_group.get_member_index(machine.get_integers(op.peer))],
        _read_value(machine, op.input),
    )
    return _make_result(machine, op, _read_value(machine, op.input))


@executes(shard.RecvOp)
def execute_recv(machine: Machine, op: shard.RecvOp) -> Datum:
    device_group = CollectiveGroup(machine, op, op.grid_axes)
    senders = (
        [device_group.members[device_group.get_member_index(machine.get_integers(op.peer))]]
        if op.peer
        else device_group.members
    )
    return _merge_messages(machine, op, [device_group.device.receive(op, senders)])


@executes(shard.UpdateHaloOp)
def execute_update_halo(machine: Machine, op: shard.UpdateHaloOp) -> Datum:
    """Exchange the halos of `op` one dimension at a time, including earlier halos, which fills corners."""
    local_shard, sizes = _read_value(machine, op.destination).copy(), machine.get_integers(op.halo_sizes)
    split_dims = [(dim, axes) for dim, axes in enumerate(op.split_axes) if axes]
    if len(sizes) not in (0, 2 * len(split_dims)) or any(
        dim >= len(local_shard.shape) for dim, _ in split_dims
    ):
        raise UndefinedBehavior(
            "the halo sizes and split axes do not fit the tensor:"
            f" {len(sizes)} halo sizes, {len(split_dims)} split dimensions, rank {len(local_shard.shape)}"
        )
    for (dim, axes), before, high_halo_size in zip(split_dims, sizes[::2], sizes[1::2]):
        device_group, end = CollectiveGroup(machine, op, axes), local_shard.shape[dim] - high_halo_size
        if min(before, high_halo_size) < 0 or max(before, high_halo_size) > end - before:
            raise UndefinedBehavior(
                f"expected halo sizes of dimension {dim} between 0 and the interior size {end - before},"
                f" but got {before} and {high_halo_size}"
            )
        boundary_slices = {
            device_group.member_index - 1: _slice_along(dim, before, before + high_halo_size),
            device_group.member_index + 1: _slice_along(dim, end - before, end),
        }
        halo_slices = {
            device_group.member_index - 1: _slice_along(dim, 0, before),
            device_group.member_index + 1: _slice_along(dim, end, end + high_halo_size),
        }
        received_messages = device_group.exchange_sparse(
            {
                member_index: local_shard[boundary_slice].copy()
                for member_index, boundary_slice in boundary_slices.items()
            }
        )
        for member_index, message in enumerate(received_messages):
            if message is not None:
                expect_shape(message.shape, local_shard[halo_slices[member_index]].shape, "a neighbor's halo")
                local_shard[halo_slices[member_index]] = message
    if isinstance(buffer := machine.values[op.destination], Buffer):
        machine.store(buffer, ..., local_shard)
        return buffer
    return local_shard
