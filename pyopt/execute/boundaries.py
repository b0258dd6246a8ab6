"""Boundary values for an element type: those near the programs' constants, and the type's extremes."""

import math
from functools import cache

import numpy as np

from pyopt.execute.constants import Constants
from pyopt.execute.numbers import Data, get_dtype, round_float, wrap_to_type
from pyopt.ir import ComplexType, FloatType, Type, get_bit_width, index

_MAX_CONSTANTS = 16
"""The number of constants of each kind whose neighborhood is tested."""
_MAX_SUMMED_MAGNITUDE = 1e12
_MAX_INDEX_MAGNITUDE = 1 << 20
_SPECIAL_FLOATS = (math.nan, 0.0, math.inf, -1.0, -math.inf, -0.0, 1.0, 0.5, -2.5, 100.3, -1000.7)


def get_values_near_constants(element_type: Type, constants: Constants, *, has_extremes: bool) -> Data:
    """Return values at, next to and far from each of `constants`. Huge ones need `has_extremes`."""
    integers = constants.integers[:_MAX_CONSTANTS]
    if isinstance(element_type, ComplexType):
        real_values = get_values_near_constants(
            element_type.element_type, constants, has_extremes=has_extremes
        )
        return real_values.astype(get_dtype(element_type))
    if not isinstance(element_type, FloatType):
        integers += [int(number) for number in constants.floats[:_MAX_CONSTANTS]]
        neighbors = [value for number in integers for value in (number, number + 1, number - 1, -number)]
        return _wrap_integers(neighbors, element_type, has_extremes)
    base_values = constants.floats[:_MAX_CONSTANTS] + [
        float(integer) for integer in integers if 1 < abs(integer) < 1 << 64
    ]
    epsilon = 2.0 ** (1 - element_type.format.precision)
    values = [
        value
        for base_value in base_values
        if has_extremes or abs(base_value) <= _MAX_SUMMED_MAGNITUDE
        for value in (
            base_value,
            base_value * (1 + epsilon),
            base_value * (1 - epsilon),
            2 * base_value + 1,
            -2 * base_value - 1,
            -base_value,
            base_value / 2,
        )
    ]
    return round_float(np.array(list(dict.fromkeys(values)), float), get_dtype(element_type))


@cache
def get_extreme_values(element_type: Type, *, has_extremes: bool) -> Data:
    """Return zeros, NaN, infinities and the limits of `element_type` and of narrower types.

    Without `has_extremes`, the limits of floats and of `index` are left out.
    """
    if isinstance(element_type, ComplexType):
        return get_extreme_values(element_type.element_type, has_extremes=has_extremes).astype(
            get_dtype(element_type)
        )
    if isinstance(element_type, FloatType):
        values = round_float(np.array(_SPECIAL_FLOATS), get_dtype(element_type))
        return np.concatenate([values, _get_float_limits(element_type)]) if has_extremes else values
    width = get_bit_width(element_type)
    sign_bit = 1 << width >> 1
    integers = [0, -1, sign_bit - 1, -sign_bit, 1, 2, 1 - sign_bit, -2, sign_bit // 3]
    for bit_width in (8, 16, 32, 64):
        if bit_width < width:
            integers += [1 << bit_width - 1, (1 << bit_width) + 1, -(1 << bit_width - 1) - 1]
    return _wrap_integers(integers, element_type, has_extremes)


def _get_float_limits(element_type: FloatType) -> Data:
    """Return the largest finite and the smallest positive value of `element_type`, with both signs."""
    dtype = get_dtype(element_type)
    sign_bit = 1 << element_type.width - 1
    # Positive floats are ordered as their bits are, and only the last binade can hold non-finite values.
    last_binade = sign_bit - (1 << element_type.format.precision - 1)
    bit_patterns = np.array([1, last_binade - 1, sign_bit - 2, sign_bit - 1], f"u{dtype.itemsize}")
    magnitudes = round_float(bit_patterns.view(dtype), np.dtype(float))
    finite_magnitudes = magnitudes[np.isfinite(magnitudes)]
    return round_float(
        np.array(
            [
                finite_magnitudes.max(),
                -finite_magnitudes.max(),
                finite_magnitudes.min(),
                -finite_magnitudes.min(),
            ]
        ),
        dtype,
    )


def _wrap_integers(integers: list[int], element_type: Type, has_extremes: bool) -> Data:
    if element_type is index and not has_extremes:
        integers = [number for number in integers if abs(number) <= _MAX_INDEX_MAGNITUDE]
    wrapped_integers = wrap_to_type(np.array(integers, object), element_type)
    return np.array(list(dict.fromkeys(wrapped_integers.tolist())), wrapped_integers.dtype)
