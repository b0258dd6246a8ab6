"""Simplifies affine ops with the value bounds of their operands."""

import math
from collections.abc import Sequence

from pyopt.analysis.affine_simplify import ZERO, count_divisions, get_summands
from pyopt.analysis.inequalities import LinearExpr
from pyopt.analysis.value_bounds import ValueBoundsConstraintSet
from pyopt.dialects.affine import AffineMinMaxOp, AffineMinOp
from pyopt.ir import AffineBinary, AffineConstant, AffineExpr, AffineMap, Value
from pyopt.ir.affine import get_binary_expr
from pyopt.rewrite import Rewriter
from pyopt.transforms.affine import builders as indices

MAX_RESOLVED_DIVISIONS = 8
"""Divisions and remainders in an affine expression that is simplified by the ranges of loop counters."""


def simplify_min_max(
    op: AffineMinMaxOp, rewriter: Rewriter, constraints: ValueBoundsConstraintSet | None = None
) -> bool:
    """Replace `op` by the map result that is provably its minimum or maximum. Return whether one exists.

    scf.for %i = 0 to 16 step 4 { affine.min (4, 16 - %i) }    ->    4
    """
    constraints = constraints or ValueBoundsConstraintSet()
    sign = 1 if isinstance(op, AffineMinOp) else -1
    linear_exprs = dict(zip(op.map.results, constraints.get_map_exprs(op.map, op.operands)))
    for expr in sorted(linear_exprs, key=lambda expr: linear_exprs[expr].value is None):
        if all(
            constraints.is_nonnegative((other_expr - linear_exprs[expr]) * sign)
            for other_expr in linear_exprs.values()
        ):
            builder = rewriter.before(op)
            selected_value = indices.make_composed_affine_apply(
                builder, op.map.with_results([expr]), op.operands
            )
            replacement = indices.get_or_create_index_value(builder, selected_value)
            builder.replace(op, [replacement])
            return True
    return False


def simplify_divisions(affine_map: AffineMap, operands: Sequence[Value]) -> AffineMap:
    """Return `affine_map` without the divisions and terms that the bounds of `operands` make redundant.

    With `0 <= d1 < 4`, `(d0 * 4 + d1) floordiv 8` is `d0 floordiv 2`, and `d1 mod 4` is `d1`.
    """
    constraints = ValueBoundsConstraintSet()

    def linearize(expr: AffineExpr) -> LinearExpr:
        return constraints.get_map_exprs(affine_map.with_results([expr]), operands)[0]

    def drop_low_order_term(terms: Sequence[AffineExpr], divisor: int) -> AffineExpr | None:
        for term_index, low_term in enumerate(terms):
            other_terms = sum([*terms[:term_index], *terms[term_index + 1 :]], ZERO)
            gcd = math.gcd(divisor, linearize(other_terms).constant, *linearize(other_terms).terms.values())
            if constraints.is_nonnegative(linearize(low_term)) and constraints.is_nonnegative(
                -linearize(low_term) + gcd - 1
            ):
                return get_binary_expr(
                    "floordiv",
                    get_binary_expr("floordiv", other_terms, AffineConstant(gcd)),
                    AffineConstant(divisor // gcd),
                )
        return None

    def simplify_division(expr: AffineExpr) -> AffineExpr:
        if not isinstance(expr, AffineBinary):
            return expr
        expr = get_binary_expr(expr.operator, simplify_division(expr.lhs), simplify_division(expr.rhs))
        match expr:
            case AffineBinary(operator, lhs, AffineConstant(divisor)) if (
                operator not in ("+", "*") and divisor > 0
            ):
                terms = get_summands(lhs)
                divisible_terms = [term for term in terms if linearize(term).divide_exactly(divisor)]
                remainder = sum([term for term in terms if term not in divisible_terms], ZERO)
                lower_bound, upper_bound = (
                    constraints.compute_lower_bound(linearize(remainder)),
                    constraints.compute_upper_bound(linearize(remainder)),
                )
                if lower_bound is None or upper_bound is None:
                    return expr
                shift = divisor - 1 if operator == "ceildiv" else 0
                if (quotient := (lower_bound + shift) // divisor) == (upper_bound + shift) // divisor:
                    if operator == "mod":
                        return remainder - quotient * divisor
                    return get_binary_expr(operator, sum(divisible_terms, ZERO), expr.rhs) + quotient
                if operator == "floordiv":
                    return drop_low_order_term(terms, divisor) or expr
        return expr

    return affine_map.with_results(
        [
            simplify_division(expr) if 0 < count_divisions(expr) <= MAX_RESOLVED_DIVISIONS else expr
            for expr in affine_map.results
        ]
    )


def drop_dominated_results(affine_map: AffineMap, operands: Sequence[Value], sign: int) -> AffineMap:
    """Drop the results that constant bounds exclude as the minimum (`sign` 1) or maximum (`sign` -1).

    With `0 <= d0 < 16`, `min(d0 + 4, 32)` is `d0 + 4`.
    """
    constraints = ValueBoundsConstraintSet()
    linear_exprs = dict(
        zip(
            affine_map.results,
            [linear_expr * sign for linear_expr in constraints.get_map_exprs(affine_map, operands)],
        )
    )
    upper_bounds = {
        expr: upper_bound
        for expr, linear_expr in linear_exprs.items()
        if (upper_bound := constraints.compute_upper_bound(linear_expr)) is not None
    }
    if not upper_bounds:
        return affine_map
    tightest_expr = min(upper_bounds, key=upper_bounds.__getitem__)
    return affine_map.with_results(
        [
            expr
            for expr, linear_expr in linear_exprs.items()
            if expr is tightest_expr
            or not constraints.is_nonnegative(linear_expr - upper_bounds[tightest_expr])
        ]
    )
