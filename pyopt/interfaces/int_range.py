"""Ranges of integer values, and the interface through which an op infers them."""

from collections.abc import Callable, Iterable, Sequence
from functools import reduce
from typing import NamedTuple, Self

from pyopt.ir import (
    IndexType,
    IntegerType,
    MemRefType,
    Op,
    OpInterface,
    Type,
    UnrankedMemRefType,
    Value,
    get_element_type_or_self,
)
from pyopt.limits import MAX_COMPUTED_BITS

type Bounds = tuple[int, int]
"""An inclusive minimum and maximum."""


def get_type_bounds(width: int, signed: bool) -> Bounds:
    """Return the bounds of the `signed` or unsigned integers of `width` bits."""
    minimum = -((1 << width) >> 1) if signed else 0
    return minimum, minimum + (1 << width) - 1


def wrap_bounds(bounds: Bounds, width: int, signed: bool) -> Bounds:
    """Return the bounds of the integers within `bounds` after they wrap to `width` bits."""
    minimum, maximum = get_type_bounds(width, signed)
    offset = (bounds[0] - minimum) >> width << width
    return (bounds[0] - offset, bounds[1] - offset) if bounds[1] - offset <= maximum else (minimum, maximum)


def get_range_width(value_type: Type) -> int:
    """Return the bit width of the signless integer elements of `value_type`, or 0 if it has no range."""
    element_type = get_element_type_or_self(value_type)
    if isinstance(value_type, MemRefType | UnrankedMemRefType):
        return 0
    if isinstance(element_type, IntegerType):
        return 0 if element_type.signedness or element_type.width > MAX_COMPUTED_BITS else element_type.width
    return element_type.width if isinstance(element_type, IndexType) else 0


class IntRange(NamedTuple):
    """Bounds on both interpretations of an integer, or of each element of a vector or tensor."""

    width: int
    unsigned: Bounds
    signed: Bounds

    @classmethod
    def from_width(cls, width: int) -> Self:
        """Return the range of all integers of `width` bits."""
        return cls(width, get_type_bounds(width, False), get_type_bounds(width, True))

    @classmethod
    def from_bounds(cls, width: int, minimum: int, maximum: int) -> Self:
        """Return the range of the integers from `minimum` to `maximum`, wrapped to `width` bits."""
        if minimum > maximum:
            return cls.from_width(width)
        bounds = (minimum, maximum)
        return cls(width, wrap_bounds(bounds, width, False), wrap_bounds(bounds, width, True))

    @property
    def constant(self) -> int | None:
        """The only unsigned value in the range, or `None` if there are several."""
        if self.width and self.unsigned[0] == self.unsigned[1]:
            return self.unsigned[0]
        return self.signed[0] % (1 << self.width) if self.width and self.signed[0] == self.signed[1] else None

    def get_bounds(self, signed: bool) -> Bounds:
        return self.signed if signed else self.unsigned

    def fits_in_width(self, width: int, signed: bool) -> bool:
        """Return whether truncating to `width` bits and extending again preserves each value."""
        minimum, maximum = get_type_bounds(width, signed)
        lower_bound, upper_bound = self.get_bounds(signed)
        return minimum <= lower_bound and upper_bound <= maximum

    def union(self, other: IntRange) -> IntRange:
        return self._combine_bounds(other, min, max)

    def intersection(self, other: IntRange) -> IntRange:
        """Return the range shared with `other`. If there is none, the value is poison: return `self`."""
        result = self._combine_bounds(other, max, min)
        is_empty = result.unsigned[0] > result.unsigned[1] or result.signed[0] > result.signed[1]
        return self if is_empty else result

    def _combine_bounds(
        self, other: IntRange, lower: Callable[[int, int], int], upper: Callable[[int, int], int]
    ) -> IntRange:
        return IntRange(
            self.width,
            (lower(self.unsigned[0], other.unsigned[0]), upper(self.unsigned[1], other.unsigned[1])),
            (lower(self.signed[0], other.signed[0]), upper(self.signed[1], other.signed[1])),
        )


def unite_ranges(ranges: Iterable[IntRange]) -> IntRange | None:
    """Return the union of `ranges`, or `None` if there are none."""
    range_list = list(ranges)
    return reduce(IntRange.union, range_list) if range_list else None


class InferIntRangeInterface[OpT: Op = Op](OpInterface[OpT], module="int_ranges", method="infer_range"):
    """An op that bounds its integer results or region arguments, given the ranges of its operands."""

    def infer_range(self, value: Value, operand_ranges: Sequence[IntRange]) -> IntRange | None:
        """Return the range of `value`, a result or a region argument, or `None` if it is unknown."""
        raise NotImplementedError
