"""Linear expressions over integer unknowns, and the implications of a system of linear inequalities."""

import math
from collections import Counter
from collections.abc import Iterable, Mapping

MAX_BOUND_FACTS = 128
"""Definitions and inequalities that one index query examines. The rest count as unknown."""


_Row = tuple[tuple[int, int], ...]
"""Pairs of an unknown and its coefficient, sorted by unknown."""
_TARGET = -1


class LinearExpr:
    """A constant plus multiples of unknowns, which are numbered from zero."""

    __slots__ = ("constant", "terms")

    def __init__(self, constant: int = 0, terms: Mapping[int, int] | None = None) -> None:
        self.constant = constant
        self.terms = {unknown: coefficient for unknown, coefficient in (terms or {}).items() if coefficient}

    def __add__(self, other: LinearExpr | int) -> LinearExpr:
        if isinstance(other, int):
            return LinearExpr(self.constant + other, self.terms)
        summed_terms = {
            unknown: self.terms.get(unknown, 0) + coefficient for unknown, coefficient in other.terms.items()
        }
        return LinearExpr(self.constant + other.constant, self.terms | summed_terms)

    def __mul__(self, scale: int) -> LinearExpr:
        return LinearExpr(
            self.constant * scale,
            {unknown: coefficient * scale for unknown, coefficient in self.terms.items()},
        )

    def __neg__(self) -> LinearExpr:
        return self * -1

    def __sub__(self, other: LinearExpr | int) -> LinearExpr:
        return self + -other

    @property
    def key(self) -> tuple[int, _Row]:
        return self.constant, tuple(sorted(self.terms.items()))

    @property
    def value(self) -> int | None:
        """The constant term if there are no other terms; otherwise `None`."""
        return None if self.terms else self.constant

    def divide_exactly(self, divisor: int) -> LinearExpr | None:
        """Return `self / divisor`, or `None` if `divisor` does not divide every coefficient."""
        if math.gcd(self.constant, *self.terms.values()) % divisor:
            return None
        return LinearExpr(
            self.constant // divisor,
            {unknown: coefficient // divisor for unknown, coefficient in self.terms.items()},
        )


def _tighten_constraints(constraints: Iterable[LinearExpr]) -> list[LinearExpr]:
    """Normalize `constraints` by their GCD (`4x - 3 >= 0` becomes `x - 1 >= 0`); drop weaker duplicates."""
    rows: dict[_Row, int] = {}
    for expr in constraints:
        gcd = math.gcd(*expr.terms.values()) or 1
        row = tuple(sorted([(unknown, coefficient // gcd) for unknown, coefficient in expr.terms.items()]))
        rows[row] = min(expr.constant // gcd, rows.get(row, expr.constant // gcd))
    return [LinearExpr(constant, dict(row)) for row, constant in rows.items()]


def _eliminate_unknowns(constraints: Iterable[LinearExpr]) -> list[LinearExpr]:
    """Eliminate all but `_TARGET` from `constraints` (Fourier-Motzkin). Drop rows past `MAX_BOUND_FACTS`."""
    rows = _tighten_constraints(constraints)
    while True:
        sign_counts = Counter(
            [(unknown, coefficient > 0) for row in rows for unknown, coefficient in row.terms.items()]
        )
        costs = {
            unknown: sign_counts[unknown, True] * sign_counts[unknown, False]
            for unknown, _ in sign_counts
            if unknown != _TARGET
        }
        if not costs:
            return rows
        if one_sided := {unknown for unknown, cost in costs.items() if not cost}:
            rows = [row for row in rows if one_sided.isdisjoint(row.terms)]
            continue
        unknown = min(costs, key=costs.__getitem__)
        lower_bound_rows = [row for row in rows if row.terms.get(unknown, 0) > 0]
        upper_bound_rows = [row for row in rows if row.terms.get(unknown, 0) < 0]
        independent_rows = [row for row in rows if unknown not in row.terms]
        combined_rows = [
            lower_row * -upper_row.terms[unknown] + upper_row * lower_row.terms[unknown]
            for lower_row in lower_bound_rows
            for upper_row in upper_bound_rows
        ]
        rows = _tighten_constraints(independent_rows + combined_rows)[:MAX_BOUND_FACTS]


def implies_nonnegative(constraints: list[LinearExpr], expr: LinearExpr) -> bool:
    """Return whether `expr >= 0` holds if each of `constraints` is nonnegative."""
    if expr.value is not None:
        return expr.value >= 0
    return any(row.constant < 0 for row in _eliminate_unknowns([-expr - 1, *constraints]))


def compute_maximum(constraints: list[LinearExpr], expr: LinearExpr) -> int | None:
    """Return an upper bound of `expr` if each of `constraints` is nonnegative, or `None` if unbounded."""
    if expr.value is not None:
        return expr.value
    rows = _eliminate_unknowns([expr - LinearExpr(0, {_TARGET: 1}), *constraints])
    return min([row.constant for row in rows if row.terms], default=None)
