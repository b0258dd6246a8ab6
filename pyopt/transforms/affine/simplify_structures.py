"""Simplifies the maps and integer sets of affine ops."""

from collections.abc import Mapping, Sequence
from math import gcd

from pyopt.analysis.affine_compose import AffineValueMap, canonicalize_map_and_operands
from pyopt.analysis.affine_relations import is_condition_unsatisfiable
from pyopt.analysis.affine_simplify import flatten_expr, simplify_expr, simplify_map
from pyopt.analysis.value_bounds import ValueBoundsConstraintSet
from pyopt.dialects.affine import AffineApplyOp, AffineForOp, AffineIfOp, AffineMinMaxOp
from pyopt.ir import AffineConstant, AffineExpr, AffineMap, IntegerSet, Op, Value
from pyopt.rewrite import PatternSet, Rewriter
from pyopt.rewrite.greedy import apply_patterns_to_ops
from pyopt.transforms.affine.simplify_by_bounds import simplify_min_max


def simplify_value_map(affine_map: AffineMap, operands: Sequence[Value]) -> AffineValueMap:
    """Return `affine_map` in normal form and its distinct, used operands, without composing producers."""
    affine_map, operands = canonicalize_map_and_operands(affine_map, operands)
    return canonicalize_map_and_operands(simplify_map(affine_map), operands)


def _simplify_condition(op: AffineIfOp) -> IntegerSet:
    """Return the condition of `op` without constraints that hold always or that a tighter one implies."""
    condition = op.condition
    if is_condition_unsatisfiable(op):
        return IntegerSet(condition.dim_count, condition.symbol_count, [(AffineConstant(1), True)])
    constraints: list[tuple[AffineExpr, bool]] = []
    for expr, is_equality in condition.constraints:
        expr = simplify_expr(expr)
        if isinstance(expr, AffineConstant) and (expr.value == 0 if is_equality else expr.value >= 0):
            continue
        if (terms := flatten_expr(expr)) and (divisor := gcd(*terms.values())) > 1:
            expr = simplify_expr(expr // divisor)
        for position, (other_expr, is_other_equality) in enumerate(() if is_equality else constraints):
            if not is_other_equality and isinstance(
                slack := simplify_expr(expr - other_expr), AffineConstant
            ):
                constraints[position] = (expr if slack.value < 0 else other_expr, False)
                break
        else:
            constraints.append((expr, is_equality))
    return IntegerSet(condition.dim_count, condition.symbol_count, constraints or [(AffineConstant(0), True)])


def simplify_structures(root: Op, rewriter: Rewriter) -> None:
    """Simplify the maps and conditions of the affine ops under `root`, and canonicalize those ops.

    affine.if (%i >= 0, -%i - 1 >= 0) { f() } else { g() }    ->    g()
    """
    ops = [op for op in root.walk_materialized_post_order() if op.dialect == "affine"]
    for op in ops:
        if isinstance(op, AffineIfOp):
            rewriter.update(op, condition=_simplify_condition(op))
        for key, value in op.get_field_values().items():
            if isinstance(value, AffineMap) and simplify_map(value) is not value:
                rewriter.update(op, **{key: simplify_map(value)})
    ops_to_rewrite = [op for op in ops if isinstance(op, AffineApplyOp | AffineForOp | AffineIfOp)]
    apply_patterns_to_ops(ops_to_rewrite, PatternSet(with_canonical=True), rewriter)


def simplify_min_max_ops(
    ops: Sequence[AffineMinMaxOp], rewriter: Rewriter, ranges: Mapping[Value, range] | None = None
) -> bool:
    """Replace each of `ops` by its provably extreme result, or else canonicalize it.

    `ranges` holds bounds that are assumed for some values. Return whether the IR changed.
    """
    remaining_ops = []
    for op in ops:
        constraints = ValueBoundsConstraintSet()
        for value, bounds in (ranges or {}).items():
            constraints.assume_nonnegative(constraints.get_expr(value) - bounds.start)
            constraints.assume_nonnegative(-constraints.get_expr(value) + (bounds.stop - 1))
        if not simplify_min_max(op, rewriter, constraints):
            remaining_ops.append(op)
    is_canonicalized = apply_patterns_to_ops(
        remaining_ops, PatternSet(with_canonical=True), rewriter
    ).has_changed
    return is_canonicalized or len(remaining_ops) < len(ops)
