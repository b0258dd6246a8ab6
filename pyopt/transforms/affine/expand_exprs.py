"""Expands affine expressions and maps to arith ops."""

from collections.abc import Sequence
from functools import reduce
from typing import Any

from pyopt.dialects import affine, arith
from pyopt.ir import (
    AffineBinary,
    AffineConstant,
    AffineDim,
    AffineExpr,
    AffineMap,
    AffineSymbol,
    Op,
    TransformError,
    Value,
)
from pyopt.rewrite import Rewriter
from pyopt.transforms.affine.builders import get_or_create_index_value


def expand_map_ops(root: Op, rewriter: Rewriter) -> None:
    """Replace each `affine.apply`, `affine.min` and `affine.max` under `root` with arith ops."""
    ops = [
        op for op in root.walk_materialized() if isinstance(op, affine.AffineApplyOp | affine.AffineMinMaxOp)
    ]
    for op in ops:
        check_divisors(op)
    for op in ops:
        expand_map_op(op, rewriter.before(op))


def check_divisors(op: Op) -> None:
    """Raise `TransformError` if an affine map of `op` has a constant divisor that is not positive."""
    affine_maps = [
        value for value in (*op.properties.values(), *op.attributes.values()) if isinstance(value, AffineMap)
    ]
    for expr in [
        subexpr for affine_map in affine_maps for result in affine_map.results for subexpr in result.walk()
    ]:
        match expr:
            case AffineBinary("mod" | "floordiv" | "ceildiv", _, AffineConstant(divisor)) if divisor <= 0:
                raise TransformError(
                    f"expected a positive divisor in '{expr}', but got {divisor}", op.location
                )


class AffineExprExpander:
    """Creates the arith ops for affine expressions of `operands`: `dim_count` dims, then the symbols."""

    def __init__(self, rewriter: Rewriter, dim_count: int, operands: Sequence[Value]) -> None:
        self.rewriter = rewriter
        self.dims, self.symbols = operands[:dim_count], operands[dim_count:]

    def _create_value(self, op_class: type[Op], *operands: Value, **fields: Any) -> Value:
        return self.rewriter.value(op_class(*operands, **fields))

    def _create_constant(self, value: int) -> Value:
        return get_or_create_index_value(self.rewriter, value)

    def expand(self, expr: AffineExpr) -> Value:
        """Return the value of `expr`."""
        if isinstance(expr, AffineConstant):
            return self._create_constant(expr.value)
        if isinstance(expr, (AffineDim, AffineSymbol)):
            return (self.symbols if expr.is_symbolic else self.dims)[expr.position]
        assert isinstance(expr, AffineBinary)
        lhs, rhs = self.expand(expr.lhs), self.expand(expr.rhs)
        if expr.operator == "+":
            return self._create_value(arith.AddIOp, lhs, rhs)
        if expr.operator == "*":
            return self._create_value(arith.MulIOp, lhs, rhs, overflow_flags=frozenset(["nsw"]))
        return {"mod": self.create_mod, "floordiv": self.create_floordiv, "ceildiv": self._create_ceildiv}[
            expr.operator
        ](lhs, rhs)

    def create_mod(self, lhs: Value, rhs: Value) -> Value:
        """Return the non-negative remainder of `lhs` divided by the positive `rhs`."""
        remainder = self._create_value(arith.RemSIOp, lhs, rhs)
        is_negative = self._create_value(arith.CmpIOp, remainder, self._create_constant(0), predicate="slt")
        return self._create_value(
            arith.SelectOp, is_negative, self._create_value(arith.AddIOp, remainder, rhs), remainder
        )

    def create_floordiv(self, lhs: Value, rhs: Value) -> Value:
        """Return `lhs < 0 ? -1 - (-1 - lhs) / rhs : lhs / rhs`."""
        zero_constant, minus_one = self._create_constant(0), self._create_constant(-1)
        is_negative = self._create_value(arith.CmpIOp, lhs, zero_constant, predicate="slt")
        dividend = self._create_value(
            arith.SelectOp, is_negative, self._create_value(arith.SubIOp, minus_one, lhs), lhs
        )
        quotient = self._create_value(arith.DivSIOp, dividend, rhs)
        return self._create_value(
            arith.SelectOp, is_negative, self._create_value(arith.SubIOp, minus_one, quotient), quotient
        )

    def _create_ceildiv(self, lhs: Value, rhs: Value) -> Value:
        """Return `lhs <= 0 ? -(-lhs / rhs) : (lhs - 1) / rhs + 1`."""
        zero_constant, one_constant = self._create_constant(0), self._create_constant(1)
        is_non_positive = self._create_value(arith.CmpIOp, lhs, zero_constant, predicate="sle")
        dividends = (
            self._create_value(arith.SubIOp, zero_constant, lhs),
            self._create_value(arith.SubIOp, lhs, one_constant),
        )
        quotient = self._create_value(
            arith.DivSIOp, self._create_value(arith.SelectOp, is_non_positive, *dividends), rhs
        )
        results = (
            self._create_value(arith.SubIOp, zero_constant, quotient),
            self._create_value(arith.AddIOp, quotient, one_constant),
        )
        return self._create_value(arith.SelectOp, is_non_positive, *results)


def expand_affine_map(rewriter: Rewriter, affine_map: AffineMap, operands: Sequence[Value]) -> list[Value]:
    """Return the value of each result of `affine_map` for `operands`."""
    expander = AffineExprExpander(rewriter, affine_map.dim_count, operands)
    return [expander.expand(expr) for expr in affine_map.results]


def expand_and_reduce(
    rewriter: Rewriter, combiner: type[Op], affine_map: AffineMap, operands: Sequence[Value]
) -> Value:
    """Return the results of `affine_map` for `operands`, reduced with the binary op class `combiner`."""
    return reduce(
        lambda lhs, rhs: rewriter.value(combiner(lhs, rhs)), expand_affine_map(rewriter, affine_map, operands)
    )


def expand_map_op(op: affine.AffineApplyOp | affine.AffineMinMaxOp, rewriter: Rewriter) -> None:
    """Replace the `affine.apply`, `affine.min` or `affine.max` `op` with arith ops."""
    combiner = arith.MaxSIOp if isinstance(op, affine.AffineMaxOp) else arith.MinSIOp
    rewriter.replace(op, [expand_and_reduce(rewriter, combiner, op.map, op.operands)])
