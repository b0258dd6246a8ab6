"""Places memref arguments in memory: with non-unit strides, or overlapping each other."""

from collections.abc import Iterator, Sequence
from itertools import combinations
from typing import Any, NamedTuple

import numpy as np

from pyopt.execute.values import CAUSE, Allocation, Array, Buffer
from pyopt.ir import MemRefType, Type, UnrankedMemRefType, get_element_type_or_self


class Layout(NamedTuple):
    """The memory at the start of a run. By default, memref arguments are contiguous and disjoint."""

    is_strided: bool = False
    """Whether the dynamic strides and offsets of their types leave gaps."""
    shifts: tuple[tuple[int, int], ...] = ()
    """The arguments that share one allocation: the index of each, and the element at which it starts."""
    is_second_call: bool = False
    """Whether the globals hold what an earlier call on the same inputs has left in them."""

    def describe(self) -> str:
        """Return a clause to append to the description of a difference; empty for the default layout."""
        if self.is_second_call:
            return ", when the function is called a second time"
        if self.shifts:
            offsets_text = ", ".join(
                [f"#{value_index} at element {shift}" for value_index, shift in self.shifts]
            )
            return f", when arguments overlap in one allocation ({offsets_text})"
        return ", when memref arguments have non-unit strides and an offset" if self.is_strided else ""


DEFAULT_LAYOUT = Layout()


def is_memref(value_type: Type) -> bool:
    return isinstance(value_type, MemRefType | UnrankedMemRefType)


def may_be_strided(value_type: Type) -> bool:
    """Return whether `value_type` is a memref whose layout can leave strides or the offset dynamic."""
    return isinstance(value_type, UnrankedMemRefType) or (
        isinstance(value_type, MemRefType) and value_type.layout is not None
    )


def generate_overlaps(types: dict[int, Type]) -> Iterator[Layout]:
    """Yield layouts in which memrefs of one element type overlap. `types` maps argument indices to types."""
    argument_groups: dict[object, list[int]] = {}
    for value_index, value_type in types.items():
        argument_groups.setdefault(
            (get_element_type_or_self(value_type), getattr(value_type, "memory_space", None)), []
        ).append(value_index)
    aliasing_groups = [
        argument_group for argument_group in argument_groups.values() if len(argument_group) > 1
    ]
    for argument_group in aliasing_groups:
        yield Layout(shifts=tuple([(value_index, 0) for value_index in argument_group]))
        for argument_order in (argument_group, argument_group[::-1]):
            yield Layout(
                shifts=tuple([(value_index, shift) for shift, value_index in enumerate(argument_order)])
            )
    for argument_group in aliasing_groups:
        for first_index, second_index in combinations(argument_group, 2) if len(argument_group) > 2 else ():
            yield Layout(shifts=((first_index, 0), (second_index, 0)))


def overlap_arguments(arguments: list[Any], shifts: Sequence[tuple[int, int]]) -> None:
    """Move the buffers that `shifts` names into one allocation. A later buffer's contents take precedence."""
    memories = [arguments[value_index].memory.data for value_index, _ in shifts]
    length = max([len(memory) + shift for memory, (_, shift) in zip(memories, shifts)])
    shape = (length, *memories[0].shape[1:])
    shared_memory = Array(np.zeros(shape, memories[0].dtype), np.zeros(shape, CAUSE))
    allocation = Allocation()
    allocation.has_overlapping_arguments = True
    for value_index, shift in shifts:
        old_buffer = arguments[value_index]
        memory = shared_memory[shift : shift + old_buffer.memory.shape[0]]
        byte_shift = shift * shared_memory.data.strides[0]
        arguments[value_index] = new_buffer = Buffer(
            allocation, memory, old_buffer.offset, old_buffer.shape, old_buffer.strides, byte_shift
        )
        new_buffer.contents[...] = old_buffer.contents
