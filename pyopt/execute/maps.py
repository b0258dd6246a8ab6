"""Evaluates affine expressions, on integers or on arrays of them."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from pyopt.execute.errors import UndefinedBehavior
from pyopt.ir import AffineBinary, AffineConstant, AffineDim, AffineExpr, AffineMap, AffineSymbol


def evaluate_expr(expr: AffineExpr, dims: Sequence[Any], symbols: Sequence[Any] = ()) -> Any:
    if isinstance(expr, AffineDim):
        return dims[expr.position]
    if isinstance(expr, AffineConstant):
        return expr.value
    if isinstance(expr, AffineSymbol):
        return symbols[expr.position]
    assert isinstance(expr, AffineBinary)
    lhs, rhs = evaluate_expr(expr.lhs, dims, symbols), evaluate_expr(expr.rhs, dims, symbols)
    if expr.operator == "+":
        return lhs + rhs
    if expr.operator == "*":
        return lhs * rhs
    if rhs <= 0 if isinstance(rhs, int) else np.any(rhs <= 0):
        # Only a literal divisor may be negative: its sign is visible to every analysis.
        if expr.operator == "mod" or np.any(rhs == 0) or not isinstance(expr.rhs, AffineConstant):
            raise UndefinedBehavior(
                f"expected a positive divisor for '{expr.operator}', but got {np.min(rhs)}"
            )
    if expr.operator == "mod":
        return lhs % rhs
    return lhs // rhs if expr.operator == "floordiv" else -(-lhs // rhs)


def apply_map(affine_map: AffineMap, operands: Sequence[Any]) -> list[Any]:
    symbols = operands[affine_map.dim_count :]
    return [evaluate_expr(expr, operands, symbols) for expr in affine_map.results]


def get_linear_form(expr: AffineExpr, dim_count: int) -> tuple[int, list[int]] | None:
    """Return the constant term and the factor of each dimension, if `expr` only adds and scales."""
    for subexpr in expr.walk():
        if isinstance(subexpr, AffineBinary) and subexpr.operator != "+":
            if subexpr.operator != "*" or not (subexpr.lhs.is_symbolic or subexpr.rhs.is_symbolic):
                return None
    constant = evaluate_expr(expr, [0] * dim_count)
    unit_vectors = [[int(dim == other_dim) for other_dim in range(dim_count)] for dim in range(dim_count)]
    return constant, [evaluate_expr(expr, unit_vector) - constant for unit_vector in unit_vectors]
