"""Symbolic definitions of `index` values, from which the value bounds analysis derives constraints."""

from collections.abc import Sequence
from typing import NamedTuple

from pyopt.interfaces.shapes import ShapeExpr
from pyopt.ir import AffineMap, IntOrValue, Op, OpInterface


class MinMaxExpr(NamedTuple):
    """The minimum, or with `is_max` the maximum, of the results of `affine_map` applied to `operands`."""

    affine_map: AffineMap
    operands: Sequence[IntOrValue]
    is_max: bool = False


class RangeExpr(NamedTuple):
    """Any value `lower + k * step` with `k >= 0` that is less than `upper`."""

    lower: IndexExpr
    upper: IndexExpr
    step: IntOrValue = 1


type IndexExpr = ShapeExpr | MinMaxExpr | RangeExpr


class ValueBoundsOpInterface[OpT: Op = Op](OpInterface[OpT], module="value_bounds", method="get_index_expr"):
    """Defines an op's `index` results. `LoopLikeOpInterface.get_ranges` defines induction variables."""

    def get_index_expr(self, result_index: int) -> IndexExpr | None:
        """Return result `result_index` in terms of the operands, or `None` if it is unknown."""
        raise NotImplementedError
