"""The symbolic shape model of an op, which serves shape reification, value bounds and bufferization."""

from typing import NamedTuple

from pyopt.ir import Op, OpInterface, Value


class ValueDim(NamedTuple):
    """The size of dimension `dim` of the tensor or memref `source`."""

    source: Value
    dim: int


class ShapeSum:
    """The sum of `terms`."""

    def __init__(self, *terms: ShapeExpr) -> None:
        self.terms = terms


class ShapeProduct:
    """The product of `factors`."""

    def __init__(self, *factors: ShapeExpr) -> None:
        self.factors = factors


type ShapeExpr = int | Value | ValueDim | ShapeSum | ShapeProduct
"""A size in terms of integers, `index` values and the sizes of other values."""


class ReifyShapeInterface[OpT: Op = Op](OpInterface[OpT], module="shapes", method="get_result_dim"):
    """States the dynamic sizes of an op's results (`ReifyRankedShapedTypeOpInterface`)."""

    def get_result_dim(self, result_index: int, dim: int) -> ShapeExpr | None:
        """Return the size of dimension `dim` of result `result_index`, or `None` if it is unknown.

        The expression refers to the op's operands, never to its results. Create no ops.
        """
        raise NotImplementedError


def get_shape_expr(result: Value, dim: int) -> ShapeExpr | None:
    """Return the size of dimension `dim` of `result` by its op's shape model, or `None` if it has none."""
    model = ReifyShapeInterface.get(result.op)
    return None if model is None else model.get_result_dim(result.index, dim)


class ShapedDimOpInterface[OpT: Op = Op](OpInterface[OpT], module="shapes", method="get_queried_dim"):
    """An op that returns the size of one dimension of its operand, and accesses no elements."""

    def get_queried_dim(self) -> ValueDim | None:
        """Return the operand and the dimension, or `None` if the dimension is not a valid constant."""
        raise NotImplementedError


class ShapeCastOpInterface[OpT: Op = Op](OpInterface[OpT], module="shapes", method="get_source"):
    """An op that changes the static type of a tensor or memref, and preserves its run-time shape."""

    def get_source(self) -> Value:
        """Return the operand that is cast."""
        raise NotImplementedError
