"""Ops that extract a strided subset of a tensor, or insert one."""

from collections.abc import Hashable, Sequence
from typing import NamedTuple

from pyopt.ir import IntOrValue, Op, OpInterface, Value


class Subset(NamedTuple):
    """The elements of `container` that an op extracts as its result `value`, or replaces by its operand."""

    container: Value
    value: Value
    offsets: Sequence[IntOrValue]
    sizes: Sequence[IntOrValue]
    strides: Sequence[IntOrValue]
    layout: Hashable
    """The arrangement of the elements in `value`, or `None` if `value` is not exactly these elements."""


class SubsetOpInterface[OpT: Op = Op](OpInterface[OpT], module="subsets", method="get_subset"):
    """An op with one result: the extracted subset, or the updated container."""

    def get_subset(self) -> Subset | None:
        """Return the subset that the op accesses, or `None` if it is unknown."""
        raise NotImplementedError
