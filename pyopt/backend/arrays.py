"""Converts between NumPy arrays and the memory that compiled code reads and writes."""

import ctypes
import math
import sys
from collections.abc import Sequence

import numpy as np

from pyopt.execute.numbers import Data, DType, get_dtype, to_unsigned, wrap_to_type
from pyopt.ir import IndexType, IntegerType, PyoptError, Type, VectorType, get_bit_width, i1

# The whole address space, from address 1 because a buffer cannot start at null.
_MEMORY = memoryview((ctypes.c_char * sys.maxsize).from_address(1))


def view_memory(address: int, dtype: DType, shape: Sequence[int], strides: Sequence[int]) -> Data:
    """Return the array at `address` without a copy. `strides` are in bytes."""
    if 0 in shape:
        return np.empty(shape, dtype)
    return np.ndarray(shape, dtype, _MEMORY, address - 1, strides)


def allocate_aligned(byte_count: int, alignment: int = 64) -> Data:
    """Return `byte_count` zero bytes at a multiple of `alignment`."""
    buffer = np.zeros(byte_count + alignment, np.uint8)
    start_offset = -buffer.ctypes.data % alignment
    return buffer[start_offset : start_offset + byte_count]


class ElementFormat:
    """How LLVM stores `element_type`, a scalar or vector type, and how NumPy holds it.

    A vector's dimensions are the last ones of the array. Its rows are padded to a power of two.
    """

    def __init__(self, element_type: Type) -> None:
        is_vector = isinstance(element_type, VectorType)
        self.shape: tuple[int, ...] = element_type.shape if isinstance(element_type, VectorType) else ()
        self.scalar_type = element_type.element_type if isinstance(element_type, VectorType) else element_type
        self.dtype = self.storage_dtype = get_dtype(self.scalar_type)
        self.is_plain = True
        """Whether NumPy's bytes are LLVM's."""
        if isinstance(self.scalar_type, IntegerType | IndexType) and self.scalar_type is not i1:
            width = get_bit_width(self.scalar_type)
            self.is_plain = width in (8, 16, 32, 64)
            if width > 64:
                self.storage_dtype = np.dtype(f"V{-(-width // 128) * 16}")
        size = self.storage_dtype.itemsize
        self.row_size = size << ((self.shape or (1,))[-1] - 1).bit_length()
        self.size = self.row_size * math.prod(self.shape[:-1])
        row_strides = [self.row_size * math.prod(self.shape[dim:-1]) for dim in range(1, len(self.shape))]
        self.strides = (*row_strides, size) if self.shape else ()
        self.is_bit_packed = is_vector and (get_bit_width(self.scalar_type) < 8 or not self.is_plain)

    def encode(self, data: Data) -> Data:
        """Return `data` in `storage_dtype`, with integers zero-extended."""
        if self.is_plain:
            return data
        unsigned_data = to_unsigned(data, get_bit_width(self.scalar_type))
        if self.dtype.kind != "O":
            return unsigned_data.view(self.dtype)
        element_bytes = [
            int(integer_value).to_bytes(self.storage_dtype.itemsize, "little")
            for integer_value in unsigned_data.flat
        ]
        return np.frombuffer(b"".join(element_bytes), self.storage_dtype).reshape(data.shape)

    def decode(self, stored: Data) -> Data:
        """Return a new C-contiguous array with the values of `stored`."""
        if self.is_plain:
            return stored.copy()
        if self.dtype.kind == "O":
            integer_values = [int.from_bytes(raw_element.tobytes(), "little") for raw_element in stored.flat]
            stored = np.array(integer_values, object).reshape(stored.shape)
        return np.array(wrap_to_type(stored, self.scalar_type), order="C")

    def view_elements(self, address: int, sizes: Sequence[int], strides: Sequence[int]) -> Data:
        """Return the stored elements of a memref that starts at `address`. `strides` count elements."""
        if self.is_bit_packed:
            raise PyoptError(f"cannot exchange a memref of vectors of {self.scalar_type} with NumPy")
        byte_strides = [stride * self.size for stride in strides]
        return view_memory(address, self.storage_dtype, (*sizes, *self.shape), (*byte_strides, *self.strides))


def read_ranked_descriptor(address: int, rank: int) -> list[int]:
    """Return the words of the memref descriptor at `address`: two pointers, offset, sizes and strides."""
    return list((ctypes.c_int64 * (3 + 2 * rank)).from_address(address))


def view_descriptor(words: Sequence[int], element_format: ElementFormat) -> Data:
    """Return the stored elements of the memref whose descriptor has `words`."""
    strides_index = (len(words) + 3) // 2
    return element_format.view_elements(
        words[1] + words[2] * element_format.size, words[3:strides_index], words[strides_index:]
    )
