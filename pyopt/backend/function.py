"""The Python callable for a compiled function."""

import ctypes
import struct
from collections.abc import Collection
from itertools import accumulate, pairwise, starmap
from typing import Any

import numpy as np

from pyopt.backend.allocation_checks import ALLOCATION_MESSAGE_SUFFIX
from pyopt.backend.arrays import ElementFormat, allocate_aligned, read_ranked_descriptor, view_descriptor
from pyopt.backend.entry_point import count_words
from pyopt.backend.jit import LoadedModule
from pyopt.backend.runtime import CallState, get_runtime
from pyopt.backend.shape_checks import SHAPE_MESSAGE_PREFIX
from pyopt.dialects.memref.layouts import get_strided_layout
from pyopt.execute.errors import FailedAssertion
from pyopt.execute.numbers import Data
from pyopt.execute.programs import check_argument_count, convert_argument
from pyopt.execute.shared_arrays import find_aliasing_pairs, is_same_view, make_aliasing_error
from pyopt.execute.values import expect_shape, get_row_major_strides
from pyopt.ir import (
    ContainerType,
    FunctionType,
    Location,
    MemRefType,
    PyoptError,
    ShapedType,
    Type,
    UnrankedMemRefType,
    VectorType,
)

_MIN_ADOPTED_BYTES = 1 << 15
"""A smaller result is copied, which is faster than handing its memory to NumPy."""


class _Slot:
    """An argument or a result of `value_type`, and its words in the frame. A buffer needs `alignment`."""

    def __init__(self, value_type: Type, index: int, alignment: int = 1) -> None:
        self.type, self.index, self.word_count = value_type, index, count_words(value_type)
        self.is_buffer = isinstance(value_type, ContainerType) and not isinstance(value_type, VectorType)
        self.is_mutable = isinstance(value_type, MemRefType | UnrankedMemRefType)
        self.alignment = alignment if self.is_buffer else 1
        self.is_unranked = self.is_buffer and not isinstance(value_type, ShapedType)
        self.element = ElementFormat(
            value_type.element_type
            if isinstance(value_type, ContainerType) and self.is_buffer
            else value_type
        )
        has_layout = isinstance(value_type, MemRefType) and value_type.layout is not None
        self.layout = get_strided_layout(value_type) if has_layout else None
        self.needs_staging = self.is_buffer and bool(self.element.shape or not self.element.is_plain)
        self._last_shape: tuple[tuple[int, ...] | None, tuple[int, ...]] = (None, ())

    def check_shape(self, shape: tuple[int, ...]) -> tuple[int, ...]:
        """Return the sizes and then the strides for an array of `shape`, or raise an error."""
        last_shape, words = self._last_shape
        if shape == last_shape:
            return words
        subject, words = f"argument #{self.index}", ()
        if self.is_buffer:
            sizes = shape[: max(len(shape) - len(self.element.shape), 0)]
            if isinstance(self.type, ShapedType):
                expect_shape(sizes, self.type.shape, subject)
            expect_shape(shape[len(sizes) :], self.element.shape, f"an element of {subject}")
            words = (*sizes, *self._get_strides(sizes))
        else:
            expect_shape(shape, self.element.shape, subject)
        self._last_shape = shape, words
        return words

    def _get_strides(self, sizes: tuple[int, ...]) -> list[int]:
        """Return the layout's strides for `sizes`. A dynamic one spans all static and later dimensions."""
        if self.layout is None:
            return list(get_row_major_strides(sizes))
        strides = [stride or 0 for stride in self.layout.strides]
        for dim in reversed(range(len(sizes))):
            if self.layout.strides[dim] is None:
                strides[dim] = 1 + sum(abs(stride) * max(size - 1, 0) for stride, size in zip(strides, sizes))
        return strides

    def stage(self, data: Data, layout_words: tuple[int, ...]) -> tuple[Data, Data]:
        """Copy `data` into a buffer with this layout. Return the buffer, and the view of its elements."""
        rank, element_format = len(layout_words) // 2, self.element
        sizes, strides = layout_words[:rank], layout_words[rank:]
        extents = [stride * max(size - 1, 0) * element_format.size for size, stride in zip(sizes, strides)]
        alignment = max(64, self.alignment, 1 << element_format.row_size.bit_length())
        buffer = allocate_aligned(sum(map(abs, extents)) + element_format.size, alignment)
        view = element_format.view_elements(
            buffer.ctypes.data - sum(min(extent, 0) for extent in extents), sizes, strides
        )
        view[...] = element_format.encode(data)
        return buffer, view


class CompiledFunction:
    """Machine code that takes and returns what `pyopt.run` does. Several threads may call it at once.

    An array whose address is no multiple of `argument_alignment` is copied. The function never stores
    through the memref arguments at `read_only_indices`.
    """

    def __init__(
        self,
        module: LoadedModule,
        name: str,
        signature: FunctionType,
        location: Location,
        thread_count: int,
        argument_alignment: int,
        read_only_indices: Collection[int] = (),
    ) -> None:
        self.name, self.signature, self.thread_count = name, signature, thread_count
        self._module, self._location, self._runtime = module, location, get_runtime()
        self._worker_count = thread_count - 1 if module.has_parallel_loops else 0
        self._arguments = [
            _Slot(value_type, index, argument_alignment) for index, value_type in enumerate(signature.inputs)
        ]
        self._has_memrefs = any(slot.is_mutable for slot in self._arguments)
        self._read_only_indices = read_only_indices
        self._results = [_Slot(value_type, index) for index, value_type in enumerate(signature.results)]
        word_offsets = list(accumulate([slot.word_count for slot in self._arguments], initial=0))
        self._word_slices = list(starmap(slice, pairwise(word_offsets)))
        self._result_start = word_offsets[-1]
        word_count = self._result_start + sum(slot.word_count for slot in self._results)
        self._frame_type, self._frame_format = ctypes.c_int64 * word_count, struct.Struct(f"{word_count}q")

    def __repr__(self) -> str:
        return f"<compiled function @{self.name}: {self.signature}>"

    def __call__(self, *arguments: Any) -> list[Data]:
        """Return the results for `arguments`. A NumPy array passed for a memref is updated in place."""
        words: list[int] = []
        temporaries: list[object] = []
        copies: dict[int, Data] = {}
        try:
            if len(arguments) != len(self._arguments):
                check_argument_count(self.name, len(self._arguments), len(arguments))
            for slot, argument in zip(self._arguments, arguments):
                if self._has_memrefs and slot.is_buffer and not slot.is_mutable:
                    argument = self._copy_if_aliased(argument, arguments)
                words += _pass_argument(slot, argument, temporaries, copies)
            if copies:
                self._share_copies(arguments, words, copies)
        except PyoptError as error:
            raise error.set_default_location(self._location) from None
        outputs: list[Any] = []
        for slot in self._results:
            output = None if slot.is_buffer else np.zeros(slot.element.shape, slot.element.storage_dtype)
            outputs.append(output)
            words += [0] * slot.word_count if output is None else [output.ctypes.data]
        frame = self._frame_type.from_buffer_copy(self._frame_format.pack(*words))
        runtime = self._runtime
        if runtime.worker_count < self._worker_count:
            runtime.start_workers(self._worker_count)
        try:
            state = runtime.idle_states.pop()
        except IndexError:
            state = runtime.create_state()
        state.thread_count, state_address = self.thread_count, ctypes.addressof(state)
        try:
            runtime.invoke(state_address, self._module.entry_address, frame)
            if state.failure_message is not None:
                raise self._make_failure(state, arguments)
            for index, view in copies.items():
                if arguments[index].flags.writeable:
                    element_format = self._arguments[index].element
                    arguments[index][...] = view if element_format.is_plain else element_format.decode(view)
            word_offset = self._result_start
            for slot in self._results:
                if slot.is_buffer:
                    outputs[slot.index] = self._take_result(
                        slot, frame[word_offset : word_offset + slot.word_count], state
                    )
                elif not slot.element.is_plain:
                    outputs[slot.index] = slot.element.decode(outputs[slot.index])
                word_offset += slot.word_count
            return outputs
        finally:
            state.failure_message = None
            if state.allocations:
                (runtime.detach_blocks if self._module.stores_pointers else runtime.release_call)(
                    state_address
                )
            runtime.idle_states.append(state)

    def _copy_if_aliased(self, argument: Any, arguments: tuple[Any, ...]) -> Any:
        """Return the tensor `argument`, or a copy if a store to a memref in `arguments` could change it."""
        is_aliased = isinstance(argument, np.ndarray) and any(
            slot.is_mutable and isinstance(other, np.ndarray) and np.may_share_memory(argument, other)
            for slot, other in zip(self._arguments, arguments)
        )
        return argument.copy() if is_aliased else argument

    def _share_copies(self, arguments: tuple[Any, ...], words: list[int], copies: dict[int, Data]) -> None:
        """Use one of `copies` for equal views among `arguments`. Raise if another copy hides a store."""
        types = self.signature.inputs
        for first, second in find_aliasing_pairs(arguments, types, self._read_only_indices):
            if first not in copies and second not in copies:
                continue
            if types[first] is not types[second] or not is_same_view(arguments[first], arguments[second]):
                raise make_aliasing_error(first, second)
            source, target = (first, second) if first in copies else (second, first)
            words[self._word_slices[target]] = words[self._word_slices[source]]
            copies[target] = copies[source]

    def _make_failure(self, state: CallState, arguments: tuple[Any, ...]) -> PyoptError:
        message = state.failure_message.decode(errors="replace")
        if state.failure_index < 0:
            return PyoptError(f"@{self.name} failed: {message}", self._location)
        if message.endswith(ALLOCATION_MESSAGE_SUFFIX):
            location = self._module.assert_locations[state.failure_index]
            return PyoptError(f"@{self.name} failed: {message}", location)
        if message.startswith(SHAPE_MESSAGE_PREFIX):
            shapes = ", ".join([str(list(np.shape(argument))) for argument in arguments])
            location = self._module.assert_locations[state.failure_index]
            return PyoptError(f"{message}, but got the shapes {shapes}", location)
        return FailedAssertion(message).set_default_location(
            self._module.assert_locations[state.failure_index]
        )

    def _take_result(self, slot: _Slot, words: list[int], state: CallState) -> Data:
        if slot.is_unranked:
            words = read_ranked_descriptor(words[1], words[0])
        view = view_descriptor(words, slot.element)
        is_large = view.nbytes >= _MIN_ADOPTED_BYTES and not self._module.stores_pointers
        if is_large and slot.element.is_plain and view.flags.c_contiguous:
            if (array := self._runtime.adopt_block(state, view)) is not None:
                return array
        return slot.element.decode(view)


def _pass_argument(
    slot: _Slot, argument: Any, temporaries: list[object], copies: dict[int, Data]
) -> tuple[int, ...]:
    """Return the words for `argument`. Extend `temporaries` with what they point to.

    If an array for a memref is copied, add the copy to `copies`, by argument index.
    """
    element_format, data = slot.element, argument
    if type(data) is not np.ndarray or data.dtype != element_format.dtype or not element_format.is_plain:
        data = convert_argument(argument, slot.type, slot.index)
    layout_words, flags = slot.check_shape(data.shape), data.flags
    is_staged, offset = slot.needs_staging, 0
    if slot.layout is not None:
        offset = slot.layout.offset or 0
        is_staged |= list(layout_words[data.ndim :]) != list(get_row_major_strides(data.shape))
    needs_copy = not (flags.c_contiguous and flags.aligned) or (slot.is_mutable and not flags.writeable)
    if slot.alignment > 1:
        is_staged |= needs_copy or data.ctypes.data % slot.alignment != 0
    if is_staged:
        buffer, data = slot.stage(data, layout_words)
        temporaries.append(buffer)
    elif not element_format.is_plain:
        data = np.require(element_format.encode(data), requirements="C")
    elif needs_copy:
        data = data.copy()
    temporaries.append(data)
    if data is not argument and slot.is_mutable and isinstance(argument, np.ndarray):
        if not (data.size and data.ctypes.data == argument.ctypes.data):  # Conversion may return a view.
            copies[slot.index] = data
    address = data.ctypes.data - offset * element_format.size
    if not slot.is_buffer:
        return (address,)
    # The allocated pointer is null, so that a `memref.dealloc` does not free NumPy's memory.
    words = (0, address, offset, *layout_words)
    if not slot.is_unranked:
        return words
    temporaries.append(descriptor := np.array(words, np.int64))
    return len(layout_words) // 2, descriptor.ctypes.data
