"""Semantics of DMA transfers, which complete as soon as they start."""

import math
from collections.abc import Sequence

import numpy as np

from pyopt.dialects.memref.layouts import get_memory_space
from pyopt.execute.errors import UndefinedBehavior, UnsupportedOpError
from pyopt.execute.machine import Machine
from pyopt.execute.values import Subscript, expect_in_bounds, make_index_array
from pyopt.ir import IntegerAttr, Value


def _get_memory_space_number(memref: Value) -> int:
    memory_space = get_memory_space(memref.type)
    return memory_space.value if isinstance(memory_space, IntegerAttr) else 0


def execute_dma_transfer(
    machine: Machine, accesses: Sequence[tuple[Value, Sequence[int]]], sizes: Sequence[Value]
) -> None:
    """Copy from the first of `accesses`, each a memref and its start indices, to the second.

    `sizes` holds the element count, and optionally a stride and the number of elements for each stride, which
    apply to the memref with the lower memory space. Elements are numbered in row-major order.
    """
    (source, _), (target, _) = accesses[:2]
    element_count, *strides = machine.get_integers(sizes)
    memory_spaces = [_get_memory_space_number(source), _get_memory_space_number(target)]
    if strides and memory_spaces[0] == memory_spaces[1]:
        raise UnsupportedOpError(
            "expected different source and target memory spaces for a strided DMA transfer,"
            f" but got {memory_spaces[0]} for both"
        )
    if strides and strides[1] <= 0:
        raise UndefinedBehavior(f"expected a positive number of elements per stride, but got {strides[1]}")
    if element_count <= 0:
        return
    subscripts: list[Subscript] = []
    for (memref, indices), memory_space in zip(accesses, memory_spaces):
        shape = machine.get_buffer(memref).shape
        machine.get_subscript(shape, list(map(make_index_array, indices)))
        expect_in_bounds(0, element_count - 1, math.prod(shape), 0)
        offsets = np.arange(element_count)
        if strides and memory_space == min(memory_spaces):
            offsets = offsets // strides[1] * strides[0] + offsets % strides[1]
        offsets += np.ravel_multi_index(tuple(indices), shape) if shape else 0
        expect_in_bounds(int(offsets.min()), int(offsets.max()), math.prod(shape), 0)
        subscripts.append(np.unravel_index(offsets, shape) if shape else (np.newaxis,))
    machine.store(machine.get_buffer(target), subscripts[1], machine.load(source, subscripts[0]))
