"""Moving vectors to and from tensors and memory."""

import math
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from pyopt.execute.errors import UndefinedBehavior, UnsupportedOpError
from pyopt.execute.machine import Machine, executes
from pyopt.execute.numbers import Data, to_signed
from pyopt.execute.ownership import insert_subset
from pyopt.execute.values import (
    Array,
    Buffer,
    Subscript,
    broadcast_data,
    expect_in_bounds,
    get_row_major_strides,
)
from pyopt.execute.vector.masks import register_maskable
from pyopt.ir import AffineMap, IntOrValue, Op, Value, VectorType, get_element_type_or_self, get_shape
lazy from pyopt.dialects import vector as vector_ops


class _Lanes:
    """The position in `base` that each lane of a vector stands for, and which lanes are `active`."""

    def __init__(
        self, machine: Machine, base: Value, indices: Sequence[IntOrValue], shape: Sequence[int]
    ) -> None:
        self.machine = machine
        self.base = base
        self.extents = machine.values[base].shape
        self.positions: list[Any] = machine.get_integers(indices)
        self.shape = tuple(shape[: len(shape) - len(get_shape(get_element_type_or_self(base.type)))])
        """Without the dimensions that belong to the elements of `base`."""
        self.active: Data = np.ones(self.shape, bool)

    def map_dims(self, dims: Sequence[int | None]) -> _Lanes:
        """Map each vector dimension to the dimension of `base` given in `dims`, or to none."""
        for dim, grid in zip(dims, np.ix_(*map(np.arange, self.shape))):
            if dim is not None:
                self.positions[dim] = self.positions[dim] + grid
        return self

    def map_innermost_dims(self) -> _Lanes:
        rank = len(self.extents)
        return self.map_dims([dim if dim >= 0 else None for dim in range(rank - len(self.shape), rank)])

    def restrict(self, mask: Any) -> _Lanes:
        self.active = np.asarray(self.active & mask)
        return self

    def _get_subscript(self) -> Subscript:
        subscript = [
            Array(broadcast_data(np.asarray(lane_indices), self.shape)[self.active])
            for lane_indices in self.positions
        ]
        return self.machine.get_subscript(self.extents, subscript)

    def read(self, pass_through: Array) -> Array:
        """Return `pass_through` with the active lanes read from `base`."""
        result = pass_through.copy()
        result[self.active] = self.machine.load(self.base, self._get_subscript())
        return result.drop_empty_mask()

    def write(self, op: Op, vector: Array) -> Array | None:
        subscript, active_values = self._get_subscript(), vector[self.active]
        if not subscript:
            subscript, active_values = (
                (..., active_values[-1]) if self.active.any() else (..., self.machine.contents(self.base))
            )
        return _write_elements(self.machine, op, self.base, subscript, active_values)


def _write_elements(
    machine: Machine, op: Op, base: Value, subscript: Subscript, elements: Array
) -> Array | None:
    """Write `elements` to `base[subscript]`. If `base` is a tensor, return the result of `op`."""
    target = machine.values[base]
    if isinstance(target, Buffer):
        machine.store(target, subscript, elements)
        return None
    return insert_subset(machine, target, subscript, elements, op.results[0])


def _get_transfer_lanes(
    machine: Machine, op: vector_ops.TransferOp, shape: Sequence[int], mask: Data | None
) -> _Lanes:
    """Return the lanes of the transfer `op` of a vector of `shape`, under `mask` and the op's own mask."""
    lanes, dims = _Lanes(machine, op.base, op.indices, shape), op.permutation_map.dim_positions
    if len(dims) != len(lanes.shape):
        raise UnsupportedOpError(
            "cannot transfer a vector that regroups the elements of its source:"
            f" expected rank {len(dims)}, but got {len(lanes.shape)}"
        )
    lanes.map_dims(dims)
    operand_masks = [machine.defined(machine[op.mask])] if op.mask else []
    for transfer_mask in operand_masks if mask is None else [*operand_masks, mask]:
        # A mask has the transferred dimensions in the order of the source, and none for a broadcast.
        used_dims = [dim for dim in dims if dim is not None]
        transposed_mask = (
            transfer_mask.transpose([sorted(used_dims).index(dim) for dim in used_dims])
            if used_dims
            else transfer_mask
        )
        lanes.restrict(
            transposed_mask.reshape([1 if dim is None else size for dim, size in zip(dims, lanes.shape)])
        )
    for dim, is_in_bounds in zip(dims, op.in_bounds):
        if dim is not None and not is_in_bounds:
            lanes.restrict(lanes.positions[dim] < lanes.extents[dim])
    return lanes


class _SliceLayout(NamedTuple):
    """How the vector of a transfer relates to a slice of its tensor or memref."""

    dims: Sequence[int | None]
    """The dimension of the base for each one of the vector."""
    axis_order: list[int]
    """The dimension of the slice for each one of the vector that is not broadcast."""
    expansion: Subscript
    """Inserts the broadcast dimensions."""


def _get_slice_layout(permutation_map: AffineMap) -> _SliceLayout:
    dims = permutation_map.dim_positions
    used_dims = [dim for dim in dims if dim is not None]
    expansion = (*[None if dim is None else slice(None) for dim in dims], ...)
    return _SliceLayout(dims, [sorted(used_dims).index(dim) for dim in used_dims], expansion)


def _find_transfer_slice(
    machine: Machine, op: vector_ops.TransferReadOp | vector_ops.TransferWriteOp, shape: Sequence[int]
) -> tuple[Subscript, _SliceLayout] | None:
    """Return the slice of its base that the transfer `op` of `shape` accesses.

    The result is `None` unless all lanes are active and in bounds. A slice is much faster than `_Lanes`.
    """
    if op.mask is not None or isinstance(get_element_type_or_self(op.base.type), VectorType):
        return None
    extents, layout = machine.values[op.base].shape, machine.get_cached(_get_slice_layout, op.permutation_map)
    sizes, subscript = dict(zip(layout.dims, shape)), list[int | slice]()
    for dim, start in enumerate(machine.get_integers(op.indices)):
        if not 0 <= start <= extents[dim] - sizes.get(dim, 1):
            return None
        subscript.append(slice(start, start + sizes[dim]) if dim in sizes else start)
    return (*subscript, ...), layout


@register_maskable("vector.transfer_read")
def execute_transfer_read(machine: Machine, op: vector_ops.TransferReadOp, mask: Data | None) -> Array:
    shape = machine.get_shape(op.result.type)
    if mask is None and (transfer_slice := _find_transfer_slice(machine, op, shape)):
        subscript, layout = transfer_slice
        elements = machine.load(op.base, subscript).copy()
        return elements.transpose(layout.axis_order)[layout.expansion].broadcast(shape)
    return _get_transfer_lanes(machine, op, shape, mask).read(machine[op.padding].broadcast(shape))


@register_maskable("vector.transfer_write")
def execute_transfer_write(
    machine: Machine, op: vector_ops.TransferWriteOp, mask: Data | None
) -> Array | None:
    vector = machine[op.operands[0]]
    if mask is None and (transfer_slice := _find_transfer_slice(machine, op, vector.shape)):
        subscript, layout = transfer_slice
        inverse_order = sorted(range(len(vector.shape)), key=layout.axis_order.__getitem__)
        return _write_elements(machine, op, op.base, subscript, vector.transpose(inverse_order))
    return _get_transfer_lanes(machine, op, vector.shape, mask).write(op, vector)


@executes("vector.load")
def execute_load(machine: Machine, op: Op) -> Array:
    return load_vector(machine, op, op.operands[0], op.operands[1:])


def load_vector(machine: Machine, op: Op, base: Value, indices: Sequence[IntOrValue]) -> Array:
    """Return the result of `op`, read from the innermost dimensions of `base` from `indices` on."""
    value_type = op.results[0].type
    lanes = _Lanes(machine, base, indices, machine.get_shape(value_type)).map_innermost_dims()
    for dim, (lane_indices, extent) in enumerate(zip(lanes.positions, lanes.extents)):
        if np.ndim(lane_indices):
            lanes.restrict(lane_indices < extent)
        else:
            expect_in_bounds(lane_indices, lane_indices, extent, dim)
    return lanes.read(
        machine.make_undefined(
            op, "a load past the end of a memref", value_type, machine.get_shape(value_type)
        )
    )


@executes("vector.store")
def execute_store(machine: Machine, op: Op) -> None:
    store_vector(machine, op, op.operands[1], op.operands[2:])


def store_vector(machine: Machine, op: Op, base: Value, indices: Sequence[IntOrValue]) -> None:
    """Write the first operand of `op` to the innermost dimensions of `base` from `indices` on."""
    vector = machine[op.operands[0]]
    _Lanes(machine, base, indices, vector.shape).map_innermost_dims().write(op, vector)


def _get_masked_lanes(machine: Machine, op: Op) -> _Lanes:
    """Return the lanes of `op`, whose operands are a base, indices, optional offsets, a mask and a vector."""
    base, mask = op.operands[0], machine.defined(machine[op.operands[-2]])
    lanes = _Lanes(machine, base, op.operands[1:][: len(get_shape(base.type))], mask.shape).restrict(mask)
    if op.name.startswith("vector.masked"):
        return lanes.map_innermost_dims()
    if op.name in ("vector.expandload", "vector.compressstore"):
        lanes.positions[-1] += mask.cumsum(axis=-1) - 1
        return lanes.map_dims([*range(len(lanes.extents) - mask.ndim, len(lanes.extents) - 1)])
    return lanes


@executes("vector.maskedload", "vector.expandload")
def execute_masked_load(machine: Machine, op: Op) -> Array:
    return _get_masked_lanes(machine, op).read(machine[op.operands[-1]])


@executes("vector.maskedstore", "vector.compressstore")
def execute_masked_store(machine: Machine, op: Op) -> None:
    _get_masked_lanes(machine, op).write(op, machine[op.operands[-1]])


@register_maskable("vector.gather", "vector.scatter")
def execute_gather_or_scatter(machine: Machine, op: Op, mask: Data | None) -> Array | None:
    """Execute the gather or scatter `op`. Offsets are row-major, so they may carry into the next rows."""
    lanes, offsets = (
        _get_masked_lanes(machine, op).restrict(True if mask is None else mask),
        machine[op.operands[-3]],
    )
    machine.defined(offsets[lanes.active])
    carry = to_signed(offsets.data).astype(np.int64)
    for dim in range(len(lanes.extents) - 1, 0, -1):
        carry, lanes.positions[dim] = divmod(lanes.positions[dim] + carry, lanes.extents[dim] or 1)
    lanes.positions[:1] = [lane_indices + carry for lane_indices in lanes.positions[:1]]
    vector = machine[op.operands[-1]]
    return lanes.read(vector) if op.name == "vector.gather" else lanes.write(op, vector)


@executes("vector.type_cast")
def execute_type_cast(machine: Machine, op: Op) -> Buffer:
    """Execute `op`: the last dimensions of a contiguous memref become its elements', or the reverse."""
    source, value_type = machine.get_buffer(op.operands[0]), op.results[0].type
    shape, element_shape = (
        machine.get_shape(value_type),
        machine.get_shape(get_element_type_or_self(value_type)),
    )
    if not source.contents.data.flags.c_contiguous:
        raise UndefinedBehavior(
            f"the memref is not contiguous: shape {source.shape}, strides {source.strides}"
        )
    memory_shape = math.prod(shape), *element_shape
    memory = source.contents.reshape(memory_shape)
    byte_masks = [source.apply_view(byte_mask).reshape(memory_shape) for byte_mask in source.byte_masks]
    return Buffer(
        source.allocation, memory, 0, shape, get_row_major_strides(shape), source.byte_shift, byte_masks
    )
