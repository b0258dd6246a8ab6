"""Equivalence, disjointness and bounds of the tensor subsets that ops read and write."""

from collections.abc import Hashable, Sequence
from typing import NamedTuple

from pyopt.analysis.value_bounds import ValueBoundsConstraintSet, are_equal
from pyopt.interfaces.shapes import ValueDim
from pyopt.interfaces.subset import SubsetOpInterface
from pyopt.ir import IntOrValue, Op, Value, fold_to_int_or_value


class SubsetAccess(NamedTuple):
    """An op that extracts `value` from the tensor `container`, or inserts it."""

    op: Op
    container: Value
    value: Value
    offsets: Sequence[IntOrValue]
    sizes: Sequence[IntOrValue]
    strides: Sequence[IntOrValue]
    layout: Hashable
    """The arrangement of the elements in `value`, or `None` if `value` is not exactly these elements."""

    @property
    def is_write(self) -> bool:
        return self.value.op is not self.op

    def is_equivalent(self, other: SubsetAccess) -> bool:
        """Return whether reading this subset returns exactly the value written to `other`, and vice versa."""
        if self.layout is None or self.layout != other.layout:
            return False
        lhs, rhs = [[*access.offsets, *access.sizes, *access.strides] for access in (self, other)]
        return all(map(are_equal, lhs, rhs))

    def is_in_bounds(self, container: Value) -> bool:
        """Return whether the subset is provably within the bounds of `container`."""
        constraints = ValueBoundsConstraintSet()
        for dim, (offset, size, step) in enumerate(zip(self.offsets, self.sizes, self.strides)):
            start_expr, size_expr, stride = (
                constraints.get_expr(offset),
                constraints.get_expr(size),
                constraints.get_expr(step).value,
            )
            if (
                stride is None
                or stride < 1
                or not (constraints.is_nonnegative(start_expr) and constraints.is_nonnegative(size_expr))
            ):
                return False
            if not constraints.is_nonnegative(
                constraints.get_expr(ValueDim(container, dim)) - start_expr - (size_expr - 1) * stride - 1
            ):
                return False
        return True

    def is_disjoint(self, other: SubsetAccess) -> bool:
        """Return whether the subset provably shares no element with `other`."""
        dims = range(len(self.offsets))
        return any(self._ends_before(other, dim) or other._ends_before(self, dim) for dim in dims)

    def _ends_before(self, other: SubsetAccess, dim: int) -> bool:
        match list(
            map(
                fold_to_int_or_value,
                (self.offsets[dim], self.sizes[dim], self.strides[dim], other.offsets[dim]),
            )
        ):
            case [int(start), int(size), int(step), int(other_start)] if (
                type(other_stride := other.strides[dim]) is int
            ):
                return step >= 1 and other_stride >= 0 and start + (size - 1) * step < other_start
        constraints = ValueBoundsConstraintSet()
        stride = constraints.get_expr(self.strides[dim]).value
        if (
            stride is None
            or stride < 1
            or not constraints.is_nonnegative(constraints.get_expr(other.strides[dim]))
        ):
            return False
        last_index = (
            constraints.get_expr(self.offsets[dim]) + (constraints.get_expr(self.sizes[dim]) - 1) * stride
        )
        return constraints.is_nonnegative(constraints.get_expr(other.offsets[dim]) - last_index - 1)


def get_subset_access(op: Op) -> SubsetAccess | None:
    """Return the subset that `op` reads or writes, or `None` if it is unknown."""
    model = SubsetOpInterface.get(op)
    subset = model.get_subset() if model else None
    return None if subset is None else SubsetAccess(op, *subset)
