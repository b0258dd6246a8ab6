"""Collects the constants of two programs, from which their test inputs are derived."""

import math
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from functools import lru_cache

import numpy as np

from pyopt.execute.errors import UnsupportedOpError
from pyopt.execute.numbers import Data, from_bytes, is_float
from pyopt.ir import (
    AffineMap,
    Attribute,
    DenseElementsAttr,
    FloatAttr,
    FloatType,
    IntegerAttr,
    IntegerSet,
    Op,
    VectorType,
    get_element_type_or_self,
    index,
)
from pyopt.ir.affine import AffineConstant

_DENSE_PREFIX_BYTES = 128
"""How much of a dense constant is read. It is a multiple of every power-of-two element size."""
_MAX_TILE_SIZE = 1 << 16


class Constants:
    """The numbers in the ops of two programs. Those that only one program has come first.

    `integers` and `floats` have all of them. `sizes` has the magnitudes of those that may be a tile size or a
    bound: `index` constants, affine coefficients, static steps, offsets and sizes, and vector lengths.
    """

    def __init__(self, before: Sequence[Op], after: Sequence[Op]) -> None:
        old_constants, new_constants = [
            dict.fromkeys(constant_entry for op in ops for constant_entry in _read_op(op))
            for ops in (before, after)
        ]
        constant_entries = sorted(
            old_constants | new_constants,
            key=lambda constant_entry: constant_entry in old_constants and constant_entry in new_constants,
        )
        numbers = [number for number, _ in constant_entries]
        self.integers = list(dict.fromkeys(number for number in numbers if isinstance(number, int)))
        self.floats = [number for number in numbers if isinstance(number, float) and math.isfinite(number)]
        sizes = [abs(int(number)) for number, is_size in constant_entries if is_size]
        self.sizes = list(dict.fromkeys(size for size in sizes if 1 < size <= _MAX_TILE_SIZE))


def _read_op(op: Op) -> Iterator[tuple[int | float, bool]]:
    """Yield each number in `op`, and whether it may be a size."""
    worklist = list(op.properties.values())
    for value in worklist:
        if isinstance(value, tuple | list):
            worklist += value
        elif isinstance(value, Attribute):
            yield from _read_attribute(value)
        elif isinstance(value, int) and not isinstance(value, bool):
            yield value, True
    for result in op.results:
        if isinstance(result.type, VectorType):
            yield from [(size, True) for size in result.type.shape if size]


def _read_attribute(attribute: Attribute) -> Iterable[tuple[int | float, bool]]:
    if isinstance(attribute, IntegerAttr):
        return [(attribute.value, attribute.type is index)]
    if isinstance(attribute, FloatAttr):
        return [(float(attribute.value), False)]
    if isinstance(attribute, AffineMap | IntegerSet):
        return _read_coefficients(attribute)
    if isinstance(attribute, DenseElementsAttr):
        with suppress(UnsupportedOpError):
            data = from_bytes(attribute.data[:_DENSE_PREFIX_BYTES], attribute.type.element_type)
            numbers = data.real.astype(float).tolist() if is_float(data.dtype) else map(int, data)
            return [(number, False) for number in numbers]
    return ()


@lru_cache(maxsize=1024)
def _read_coefficients(attribute: AffineMap | IntegerSet) -> list[tuple[int, bool]]:
    root_exprs = (
        attribute.results if isinstance(attribute, AffineMap) else [expr for expr, _ in attribute.constraints]
    )
    return [
        (expr.value, True) for root in root_exprs for expr in root.walk() if isinstance(expr, AffineConstant)
    ]


def find_rounded_constants(ops: Sequence[Op]) -> dict[Attribute, object]:
    """Return the float constants of `ops` except reduction identities, each with a key that ignores its
    shape.
    """
    keys: dict[Attribute, object] = {}
    for op in ops:
        value = op.properties.get("value")
        if isinstance(value, DenseElementsAttr) and isinstance(value.type.element_type, FloatType):
            key = value.splat_value or value.data
        elif isinstance(value, FloatAttr):
            key = value
        else:
            continue
        if not isinstance(key, FloatAttr) or (key.value not in (0, 1) and np.isfinite(key.value)):
            keys[value] = key
    return keys


def generate_perturbations(constants: dict[Attribute, Data]) -> Iterator[dict[Attribute, Data]]:
    """Yield `f64` copies of `constants`, with each element offset by the rounding error of its type.

    The signs vary between the copies, so that the errors of several constants do not always cancel.
    """
    rounding_errors = {
        attribute: _get_rounding_error(attribute, data) for attribute, data in constants.items()
    }
    rng = np.random.default_rng(0)
    yield {attribute: data + rounding_errors[attribute] for attribute, data in constants.items()}
    for _ in range(4 if sum([data.size for data in constants.values()]) > 1 else 0):
        yield {
            attribute: data + rounding_errors[attribute] * rng.choice([-1, 1], data.shape)
            for attribute, data in constants.items()
        }


def _get_rounding_error(attribute: Attribute, data: Data) -> Data:
    """Return the allowed rounding error of `data`: 0.75 ULP, or 8 ULP from `f32` on, where math libraries
    differ.
    """
    assert isinstance(attribute, FloatAttr | DenseElementsAttr)
    element_type = get_element_type_or_self(attribute.type)
    assert isinstance(element_type, FloatType)
    ulp_count = 8 if element_type.width >= 32 else 0.75
    return np.asarray(np.ldexp(ulp_count * np.sign(data), np.frexp(data)[1] - element_type.format.precision))
