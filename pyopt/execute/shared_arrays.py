"""Handles NumPy arrays that share memory and are passed for different memref arguments."""

import math
from collections.abc import Collection, Iterator, Sequence
from itertools import combinations
from typing import Any

import numpy as np

from pyopt.dialects.func import FuncOp
from pyopt.execute.layouts import is_memref, overlap_arguments
from pyopt.execute.numbers import Data
from pyopt.execute.values import Buffer
from pyopt.ir import Op, PyoptError, Type, Value, get_element_type_or_self
from pyopt.ir.traits import NO_EFFECT, TERMINATOR

_MAX_OVERLAP_WORK = 100_000
"""The `max_work` of NumPy's exact overlap test, which can take exponential time."""


def find_read_only_arguments(function: Op) -> frozenset[int]:
    """Return the indices of the memref arguments through which `function` provably never stores."""
    arguments = function.body.entry.arguments if isinstance(function, FuncOp) else ()
    return frozenset(
        index for index, value in enumerate(arguments) if is_memref(value.type) and _is_read_only(value)
    )


def _is_read_only(argument: Value) -> bool:
    views = {argument}
    worklist = [argument]
    for view in worklist:
        for user in view.users:
            if user.name in ("memref.dim", "memref.rank"):
                continue
            if not user.traits & NO_EFFECT:
                if {kind for kind, value in user.get_effects() or () if value is view} != {"read"}:
                    return False
            elif user.traits & TERMINATOR or not all(is_memref(result.type) for result in user.results):
                return False
            if user.name == "bufferization.to_tensor":
                return False
            worklist += [result for result in user.results if is_memref(result.type) and result not in views]
            views.update(user.results)
    return True


def _shares_memory(lhs: Data, rhs: Data) -> bool:
    try:
        return np.shares_memory(lhs, rhs, max_work=_MAX_OVERLAP_WORK)
    except np.exceptions.TooHardError:
        return True


def find_aliasing_pairs(
    arrays: Sequence[Any], types: Sequence[Type], read_only_indices: Collection[int]
) -> Iterator[tuple[int, int]]:
    """Yield the index pairs of the `arrays` for memrefs that share memory, unless both are only read."""
    indices = [
        index
        for index, (array, value_type) in enumerate(zip(arrays, types))
        if isinstance(array, np.ndarray) and is_memref(value_type)
    ]
    for first, second in combinations(indices, 2):
        is_written = first not in read_only_indices or second not in read_only_indices
        if is_written and _shares_memory(arrays[first], arrays[second]):
            yield first, second


def is_same_view(lhs: Data, rhs: Data) -> bool:
    """Return whether each index refers to the same bytes in `lhs` and in `rhs`."""
    return lhs.ctypes.data == rhs.ctypes.data and (lhs.dtype, lhs.shape, lhs.strides) == (
        rhs.dtype,
        rhs.shape,
        rhs.strides,
    )


def make_aliasing_error(first: int, second: int) -> PyoptError:
    return PyoptError(
        f"arguments #{first} and #{second} share memory that the function may write, but converting them "
        "to their memref types would separate them: pass a copy, or C-contiguous arrays of the element type"
    )


def alias_buffers(function: FuncOp, buffers: list[Any], arrays: Sequence[Any]) -> None:
    """Make the `buffers` of the arguments of `function` overlap as their source `arrays` do."""
    types = function.function_type.inputs
    groups: dict[int, set[int]] = {}
    for first, second in find_aliasing_pairs(arrays, types, find_read_only_arguments(function)):
        group = groups.get(first, {first}) | groups.get(second, {second})
        groups |= dict.fromkeys(group, group)
    for first, *others in {tuple(sorted(group)) for group in groups.values()}:
        starts = {first: -buffers[first].offset}
        for index in others:
            distance = _get_element_distance(arrays[first], buffers[first], arrays[index], buffers[index])
            element_types = [get_element_type_or_self(types[position]) for position in (first, index)]
            if distance is None or element_types[0] is not element_types[1]:
                raise make_aliasing_error(first, index)
            starts[index] = distance - buffers[index].offset
        min_start = min(starts.values())
        overlap_arguments(buffers, [(index, start - min_start) for index, start in starts.items()])


def _get_element_distance(base: Data, base_buffer: Buffer, array: Data, buffer: Buffer) -> int | None:
    """Return the elements from `base` to `array`, or `None` if their buffers cannot overlap as they do."""
    if is_same_view(base, array) and base_buffer.strides == buffer.strides:
        return 0
    element_bytes = array.itemsize * math.prod(buffer.memory.shape[1:])
    distance, remainder = divmod(array.ctypes.data - base.ctypes.data, element_bytes)
    has_same_layouts = _has_same_layout(base, base_buffer) and _has_same_layout(array, buffer)
    return distance if has_same_layouts and array.dtype == base.dtype and not remainder else None


def _has_same_layout(array: Data, buffer: Buffer) -> bool:
    """Return whether `array` and `buffer` have the same strides, counted in scalars."""
    contents = buffer.contents.data
    return all(
        size == 1 or array_stride * contents.itemsize == buffer_stride * array.itemsize
        for size, array_stride, buffer_stride in zip(array.shape, array.strides, contents.strides)
    )
