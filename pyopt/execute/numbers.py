"""How numbers of each type are held in NumPy arrays.

An `i1` is a bool. Any other integer is sign-extended in the smallest NumPy integer that holds it, or is a
Python integer in an array of objects if it has more than 64 bits.
"""

from collections.abc import Callable
from functools import cache
from typing import Any

import numpy as np
from numpy.typing import NDArray
lazy import ml_dtypes

from pyopt.execute.errors import UnsupportedOpError
from pyopt.ir import (
    ComplexType,
    FloatType,
    IndexType,
    IntegerType,
    Type,
    f32,
    f64,
    get_bit_width,
    get_element_type_or_self,
    i1,
)
from pyopt.limits import MAX_COMPUTED_BITS

Data = NDArray[Any]
DType = np.dtype[Any]

_NUMPY_FLOATS = {"f16": "float16", "f32": "float32", "f64": "float64"}


@cache
def get_dtype(element_type: Type) -> DType:
    if element_type is i1:
        return np.dtype(bool)
    if isinstance(element_type, IntegerType | IndexType):
        if element_type.width > MAX_COMPUTED_BITS:
            raise UnsupportedOpError(f"{element_type} is past the limit of {MAX_COMPUTED_BITS} bits")
        size = next((size for size in (1, 2, 4, 8) if element_type.width <= 8 * size), None)
        return np.dtype(f"{'u' if is_unsigned(element_type) else 'i'}{size}" if size else object)
    if isinstance(element_type, FloatType):
        if element_type.name in _NUMPY_FLOATS:
            return np.dtype(_NUMPY_FLOATS[element_type.name])
        name = (
            "bfloat16"
            if element_type.name == "bf16"
            else f"float{element_type.width}_{element_type.name[2:].lower()}"
        )
        if hasattr(ml_dtypes, name):
            return np.dtype(getattr(ml_dtypes, name))
    if isinstance(element_type, ComplexType) and element_type.element_type in (f32, f64):
        return np.dtype(f"c{get_bit_width(element_type.element_type) // 4}")
    raise UnsupportedOpError(f"cannot compute with values of type {element_type}")


def is_unsigned(element_type: Type) -> bool:
    return isinstance(element_type, IntegerType) and element_type.signedness == "u"


def get_scalar_type(value_type: Type) -> Type:
    """Return the element type of `value_type`, or that of its elements if they are vectors."""
    return get_element_type_or_self(get_element_type_or_self(value_type))


def is_float(dtype: DType) -> bool:
    return dtype.kind not in "biuO"


def get_float_type(value_type: Type) -> FloatType | None:
    """Return the type of the float elements or complex parts of `value_type`, if it has any."""
    scalar_type = get_scalar_type(value_type)
    part_type = scalar_type.element_type if isinstance(scalar_type, ComplexType) else scalar_type
    return part_type if isinstance(part_type, FloatType) else None


def get_double_dtype(dtype: DType) -> DType:
    """Return `complex128` if `dtype` is complex, else `float64`."""
    return np.dtype(complex if dtype.kind == "c" else float)


def to_double(data: Data) -> Data:
    """Return the floats `data` as `float64` or `complex128`."""
    return data.astype(get_double_dtype(data.dtype))


def to_signed(data: Data) -> Data:
    return np.asarray(-data.astype(np.int8)) if data.dtype == bool else data


def to_unsigned(data: Data, width: int) -> Data:
    if data.dtype != object:
        data = data.view(f"u{data.itemsize}")
        if width == 8 * data.itemsize:
            return data
    return np.asarray(data & (1 << width) - 1, data.dtype)


def widen_integers(data: Data, width: int) -> Data:
    """Return `data` in a dtype that holds `width` bits and a sign without overflow."""
    return data.astype(np.int64 if width < 64 else object)


def wrap_to_type(integers: Any, element_type: Type) -> Data:
    """Return `integers` truncated to the width of `element_type`."""
    dtype, width = get_dtype(element_type), get_bit_width(element_type)
    data = np.asarray(integers, object if isinstance(integers, int) else None)
    if element_type is i1:
        return data if data.dtype == bool else np.asarray(data & 1, bool)
    if data.dtype == object or dtype.kind == "O":
        sign_bit = 0 if is_unsigned(element_type) else 1 << width >> 1
        return np.asarray((data.astype(object) + sign_bit & (1 << width) - 1) - sign_bit, dtype)
    data = data.astype(dtype, copy=False)
    padding_bits = 8 * dtype.itemsize - width
    return np.asarray(data << padding_bits >> padding_bits) if padding_bits else data


def round_to_odd(nearest_value: Data, error: Data) -> Data:
    """Adjust `nearest_value` by `error` so that a second, coarser rounding treats it as the exact value."""
    is_even = nearest_value.view(f"u{nearest_value.itemsize}") & 1 == 0
    direction = np.where(error > 0, np.inf, -np.inf).astype(nearest_value.dtype)
    is_inexact = np.isfinite(nearest_value) & ((error > 0) | (error < 0))
    return np.where(is_even & is_inexact, np.nextafter(nearest_value, direction), nearest_value)


def round_float(values: Any, dtype: DType) -> Data:
    """Return `values` converted to `dtype` with a single rounding."""
    data = np.asarray(values)
    if data.dtype == dtype:
        return data
    if data.itemsize < 4:
        data = data.astype(np.float32)
    elif data.dtype == np.float64 and dtype.itemsize < 4:
        nearest_value = data.astype(np.float32)
        data = round_to_odd(nearest_value, data - nearest_value)
    if dtype.itemsize == 1 and dtype.name == "float8_e8m0fnu":
        # The format has no zero. LLVM rounds +0.0 to the smallest value, but ml_dtypes yields NaN.
        data = np.where((data == 0) & ~np.signbit(data), np.float32(2.0**-127), data)
    return data.astype(dtype)


def _round_to_sticky_float(number: int) -> float:
    """Return `number` truncated to 53 bits, with the dropped bits ORed into the last one."""
    dropped_bits = max(abs(number).bit_length() - 53, 0)
    mantissa = abs(number) >> dropped_bits | bool(abs(number) & (1 << dropped_bits) - 1)
    return float(np.ldexp(float(mantissa if number > 0 else -mantissa), dropped_bits))


def round_integers(integers: Data, dtype: DType) -> Data:
    """Return `integers` converted to the float type `dtype` with a single rounding."""
    if integers.dtype != object and dtype.itemsize >= 4:
        return integers.astype(dtype)
    if not integers.size or max(int(integers.max()), -int(integers.min())) <= 2**53:
        return round_float(integers.astype(np.float64), dtype)

    def convert_integer(number: int) -> float:
        is_final = dtype == np.float64 and number.bit_length() < 1024
        return float(number) if is_final else _round_to_sticky_float(number)

    return round_float(map_elements(convert_integer, float, integers), dtype)


def reinterpret_bits(data: Data, source: Type, target: Type) -> Data:
    """Return the bits of `data`, of type `source`, as values of the equally wide type `target`."""
    if isinstance(source, FloatType):
        data = round_float(data, get_dtype(source))
        data = data.view(f"u{data.itemsize}")
    if isinstance(target, FloatType):
        return to_unsigned(data, target.width).view(get_dtype(target))
    return wrap_to_type(data, target)


def from_bytes(raw_bytes: bytes, element_type: Type) -> Data:
    """Return the numbers in `raw_bytes` of a dense attribute, each padded to whole bytes."""
    dtype = get_dtype(element_type)
    if isinstance(element_type, FloatType | ComplexType):
        return np.frombuffer(raw_bytes, dtype)
    size = max((get_bit_width(element_type) + 7) // 8, 1)
    if size == dtype.itemsize and dtype.kind != "O":
        return wrap_to_type(np.frombuffer(raw_bytes, dtype), element_type)
    numbers = [
        int.from_bytes(raw_bytes[offset : offset + size], "little")
        for offset in range(0, len(raw_bytes), size)
    ]
    return wrap_to_type(np.array(numbers, object), element_type)


def map_elements(function: Callable[..., Any], dtype: type, *data: Data) -> Data:
    """Return the result of applying `function` to each element of `data`, as `dtype`."""
    return np.asarray(np.frompyfunc(function, len(data), 1)(*data), dtype)


def get_unequal_mask(lhs: Data, rhs: Data) -> Data:
    """Return where `lhs` and `rhs` differ. All NaNs are equal."""
    return np.asarray((lhs != rhs) & ((lhs == lhs) | (rhs == rhs)))
