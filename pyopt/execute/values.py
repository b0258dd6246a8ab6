"""The runtime representations of SSA values."""

from collections.abc import Callable, Iterable, Sequence
from functools import lru_cache, reduce
from typing import Any
from weakref import WeakKeyDictionary

import numpy as np
from numpy.lib.stride_tricks import as_strided

from pyopt.execute.errors import SizeMismatch, UndefinedBehavior, UnsupportedOpError
from pyopt.execute.numbers import Data
from pyopt.ir import Op

CAUSE = np.dtype(np.uint16)
Subscript = Any
"""A NumPy index expression."""


class Array:
    """A scalar, tensor or vector.

    `undefined` is `None` if all elements are defined. Otherwise it has the shape of `data`, and holds zero
    for a defined element and the id of a cause (see `Machine.get_cause_id`) for any other. An array never
    changes, unless it `is_owned`: then one SSA value alone holds it, whose last user may update it.
    """

    __slots__ = ("data", "is_owned", "undefined")

    def __init__(self, data: Any, undefined: Any = None) -> None:
        self.data: Data = np.asarray(data, object) if type(data) is int else np.asarray(data)
        self.undefined: Data | None = (
            None if undefined is None else broadcast_data(undefined, self.data.shape)
        )
        self.is_owned = False

    @property
    def shape(self) -> tuple[int, ...]:
        return self.data.shape

    @property
    def causes(self) -> Data:
        return broadcast_data(np.zeros((), CAUSE), self.shape) if self.undefined is None else self.undefined

    def rearrange(self, move: Callable[[Data], Any]) -> Array:
        """Return the result of applying `move`, which only rearranges elements, to the data and the mask."""
        return Array(move(self.data), None if self.undefined is None else move(self.undefined))

    def __getitem__(self, subscript: Subscript) -> Array:
        return Array(self.data[subscript], None if self.undefined is None else self.undefined[subscript])

    def __setitem__(self, subscript: Subscript, value: Array) -> None:
        self.data[subscript] = value.data[()]
        if self.undefined is None and value.undefined is not None:
            self.undefined = np.zeros(self.shape, CAUSE)
        if self.undefined is not None:
            self.undefined[subscript] = 0 if value.undefined is None else value.undefined

    def reshape(self, shape: Sequence[int]) -> Array:
        return self.rearrange(lambda data: data.reshape(shape))

    def transpose(self, order: Sequence[int]) -> Array:
        return self.rearrange(lambda data: data.transpose(order))

    def broadcast(self, shape: Sequence[int]) -> Array:
        return self.rearrange(lambda data: broadcast_data(data, tuple(shape)))

    def copy(self) -> Array:
        """Return a copy that may be written to."""
        return self.drop_empty_mask().rearrange(np.ndarray.copy)

    def drop_empty_mask(self) -> Array:
        """Return this array, without the `undefined` mask if that is all zero."""
        return self if self.undefined is None or self.undefined.any() else Array(self.data)

    def with_undefined(self, causes: Data | None) -> Array:
        return Array(self.data, merge_causes([self.undefined, causes]))


def broadcast_data(data: Any, shape: tuple[int, ...]) -> Data:
    return np.asarray(data) if data.shape == shape else np.broadcast_to(data, shape)


def merge_causes(causes: Iterable[Data | None]) -> Data | None:
    present_causes = [cause for cause in causes if cause is not None]
    return reduce(np.maximum, present_causes) if present_causes else None


def assemble_arrays(join_data: Callable[[list[Data]], Any], arrays: Sequence[Array]) -> Array:
    """Return the result of `join_data`, a function that only selects elements from `arrays`."""
    is_defined = all(value.undefined is None for value in arrays)
    return Array(
        join_data([value.data for value in arrays]),
        None if is_defined else join_data([array.causes for array in arrays]),
    )


def select_elements(condition: Array, true_value: Array, false_value: Array) -> Array:
    selected_array = assemble_arrays(
        lambda arrays: np.where(condition.data, *arrays), [true_value, false_value]
    )
    return selected_array.with_undefined(condition.undefined).drop_empty_mask()


@lru_cache(maxsize=4096)
def make_index_array(number: int) -> Array:
    return Array(np.int64((number + 2**63) % 2**64 - 2**63))


def get_row_major_strides(shape: Sequence[int]) -> list[int]:
    strides = [1] * len(shape)
    for dim in range(len(shape) - 1, 0, -1):
        strides[dim - 1] = strides[dim] * shape[dim]
    return strides


def delinearize(linear_id: int, sizes: Sequence[int]) -> list[int]:
    """Return the x, y and z coordinates of `linear_id` in `sizes`, with x varying fastest."""
    return [linear_id % sizes[0], linear_id // sizes[0] % sizes[1], linear_id // (sizes[0] * sizes[1])]


def make_strided_view(flat_data: Data, offset: int, shape: Sequence[int], strides: Sequence[int]) -> Data:
    """Return a view along the first axis of `flat_data`. The caller has checked that it stays inside."""
    steps = [stride * flat_data.strides[0] if size > 1 else 0 for size, stride in zip(shape, strides)]
    shape, steps = (*shape, *flat_data.shape[1:]), [*steps, *flat_data.strides[1:]]
    if flat_data.flags.c_contiguous and flat_data.dtype.kind != "O" and 0 not in shape:
        return np.ndarray(shape, flat_data.dtype, flat_data, offset * flat_data.strides[0], steps)
    return as_strided(flat_data[offset:], shape, steps)


def get_offset_range(offset: int, shape: Sequence[int], strides: Sequence[int]) -> tuple[int, int]:
    """Return the lowest and highest offset of the non-empty layout of `offset`, `shape` and `strides`."""
    dim_offsets = [(size - 1) * stride for size, stride in zip(shape, strides)]
    return offset + sum([min(dim_offset, 0) for dim_offset in dim_offsets]), offset + sum(
        [max(dim_offset, 0) for dim_offset in dim_offsets]
    )


class Allocation:
    """One memory allocation. Views of it with other element types share this object."""

    def __init__(self) -> None:
        self.is_freed = False
        self.is_constant = False
        self.is_on_stack = False
        self.has_overlapping_arguments = False
        self.wide_memory: Array | None = None
        """With `Settings.wide_floats`, the elements of its views, which no longer fit in its bytes."""
        self.backs_writable_tensor = False
        """Whether a `bufferization.to_tensor` has allowed overwriting it, and no store has followed."""


class Buffer:
    """A memref: a strided view of `memory`, a flat array. Elements that are vectors add axes to both.

    `byte_shift` is the distance from the start of the allocation to that of `memory`. In a view of bytes, the
    mask of `memory` is that of each element's first byte, and `byte_masks` are those of its other bytes.
    """

    __slots__ = (
        "_contents",
        "allocation",
        "byte_masks",
        "byte_shift",
        "memory",
        "offset",
        "shape",
        "strides",
    )

    def __init__(
        self,
        allocation: Allocation,
        memory: Array,
        offset: int,
        shape: Sequence[int],
        strides: Sequence[int],
        byte_shift: int = 0,
        byte_masks: Sequence[Data] = (),
    ) -> None:
        self.byte_shift = byte_shift
        self.byte_masks = byte_masks
        self.allocation = allocation
        self.memory = memory
        self.offset = offset
        self.shape = tuple(shape)
        self.strides = tuple(strides)
        self._contents: Array | None = None

    def view(self, offset: int, shape: Sequence[int], strides: Sequence[int]) -> Buffer:
        return Buffer(self.allocation, self.memory, offset, shape, strides, self.byte_shift, self.byte_masks)

    @property
    def contents(self) -> Array:
        """The elements, in place. Write through `Machine.store`."""
        if self.allocation.is_freed:
            if self.allocation.is_on_stack:
                raise UndefinedBehavior("use of a 'memref.alloca' after the end of its function or scope")
            raise UndefinedBehavior("use of a freed buffer")
        if self._contents is None:
            min_offset, max_offset = get_offset_range(self.offset, self.shape, self.strides)
            if 0 not in self.shape and (min_offset < 0 or max_offset >= self.memory.shape[0]):
                raise UndefinedBehavior(
                    "access to a view that is out of bounds of its allocation:"
                    f" offsets {min_offset} to {max_offset}, size {self.memory.shape[0]}"
                )
            self._contents = self.memory.rearrange(self.apply_view)
        return self._contents

    def apply_view(self, flat: Data) -> Data:
        return make_strided_view(flat, self.offset, self.shape, self.strides)

    def read(self) -> Array:
        return self.contents.copy()


class ShadowMemory:
    """A state of `dtype`, at first `initial_state`, for each element of each allocation."""

    def __init__(self, initial_state: object, dtype: type) -> None:
        self._initial_state, self._dtype = initial_state, dtype
        self._tables: WeakKeyDictionary[Allocation, dict[object, Data]] = WeakKeyDictionary()

    def get_states(self, buffer: Buffer) -> Data:
        """Return the states of the elements of `buffer`, in place.

        Views of bytes share their states only if they have the same start and element count.
        """
        tables, key = self._tables.setdefault(buffer.allocation, {}), (buffer.byte_shift, buffer.memory.shape)
        if key not in tables:
            tables[key] = np.full(buffer.memory.shape, self._initial_state, self._dtype)
        return buffer.apply_view(tables[key])


Datum = Array | Buffer | Op
"""An op is the value of a reference to a function."""


def get_contents(datum: object) -> Array:
    """Return the elements of the array or buffer `datum`."""
    if not isinstance(datum, Array | Buffer):
        raise UnsupportedOpError(
            f"expected each result to be a scalar, tensor, vector or memref, but got {type(datum).__name__}"
        )
    return datum.contents if isinstance(datum, Buffer) else datum


def expect_shape(actual: Sequence[int], expected: Sequence[int | None], subject: str) -> None:
    if len(actual) != len(expected):
        raise UndefinedBehavior(f"expected {subject} to have rank {len(expected)}, but got {len(actual)}")
    for dim, (size, expected_size) in enumerate(zip(actual, expected)):
        if expected_size is not None and size != expected_size:
            raise SizeMismatch(
                f"expected dimension {dim} of {subject} to be {expected_size}, but got {size}",
                size,
                expected_size,
            )


def expect_in_bounds(low: int, high: int, size: int, dim: int) -> None:
    """Fail unless the indices from `low` to `high` are in bounds of dimension `dim`, of `size` elements."""
    if low < 0 or high >= size:
        message = f"index {low if low < 0 else high} is out of bounds: dimension {dim} has size {size}"
        raise UndefinedBehavior(message) if low < 0 else SizeMismatch(message, size, high + 1)


def get_slice_subscript(
    shape: Sequence[int], offsets: Sequence[int], sizes: Sequence[int], strides: Sequence[int]
) -> Subscript:
    """Return the subscript of a slice, which must lie inside `shape`. An empty slice may lie anywhere."""
    if min(sizes, default=0) < 0:
        raise UndefinedBehavior(f"expected non-negative slice sizes, but got {list(sizes)}")
    if 0 in sizes:
        return (np.zeros(sizes, np.intp),) * len(sizes)
    subscript = []
    for dim, (extent, offset, size, stride) in enumerate(zip(shape, offsets, sizes, strides)):
        last_index = offset + (size - 1) * stride
        expect_in_bounds(min(offset, last_index), max(offset, last_index), extent, dim)
        end_index = offset + size * (stride or 1)
        subscript.append(slice(offset, end_index if end_index >= 0 else None, stride or 1))
    if 0 in strides:
        return np.ix_(
            *[
                start_offset + np.arange(size) * step
                for start_offset, size, step in zip(offsets, sizes, strides)
            ]
        )
    return (*subscript, ...)
