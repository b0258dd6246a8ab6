"""Canonicalization patterns of `affine.for`, `affine.parallel` and `affine.if`."""

from collections.abc import Callable, Sequence

from pyopt.analysis.affine_compose import AffineValueMap, canonicalize_map_and_operands
from pyopt.dialects.affine import AffineApplyOp, AffineForOp, AffineIfOp, AffineParallelOp
from pyopt.dialects.affine.scopes import is_affine_induction_variable
from pyopt.ir import AffineConstant, AffineMap, IntegerSet, Value
from pyopt.rewrite import Rewriter
from pyopt.rewrite.patterns import canonical
from pyopt.transforms.affine.canonicalize.maps import simplify_map_and_operands
from pyopt.transforms.scf.trivial import erase_empty_else, replace_empty_loop, replace_op_with_region
lazy from pyopt.analysis.trip_counts import get_trip_count
lazy from pyopt.transforms.affine.simplify_by_bounds import drop_dominated_results


def _simplify_bound(bound: AffineValueMap, min_or_max: Callable[[Sequence[int]], int]) -> AffineValueMap:
    match bound:
        case AffineMap(results=[AffineConstant()]), []:
            return bound
    affine_map, operands = simplify_map_and_operands(*bound)
    constants = [expr.value for expr in affine_map.results if isinstance(expr, AffineConstant)]
    results = [
        AffineConstant(min_or_max(constants)) if isinstance(expr, AffineConstant) else expr
        for expr in affine_map.results
    ]
    affine_map = affine_map.with_results(dict.fromkeys(results))
    if len(affine_map.results) > 1 and any(is_affine_induction_variable(value) for value in operands):
        affine_map = drop_dominated_results(affine_map, operands, 1 if min_or_max is min else -1)
    return canonicalize_map_and_operands(affine_map, operands)


@canonical(AffineForOp)
def canonicalize_loop_bounds(op: AffineForOp, rewriter: Rewriter) -> bool:
    old_bounds = op.lower, op.upper
    lower_bound, upper_bound = _simplify_bound(old_bounds[0], max), _simplify_bound(old_bounds[1], min)
    if (lower_bound, upper_bound) == old_bounds:
        return False
    rewriter.update(op, lower_bound_map=lower_bound[0], lower_bound_operands=lower_bound[1])
    rewriter.update(op, upper_bound_map=upper_bound[0], upper_bound_operands=upper_bound[1])
    return True


@canonical(AffineForOp)
def fold_empty_loop(op: AffineForOp, rewriter: Rewriter) -> bool:
    iteration_count = get_trip_count(op)
    if iteration_count == 0:
        rewriter.replace(op, op.inits)
        return True
    return replace_empty_loop(op, iteration_count, rewriter)


@canonical(AffineParallelOp)
def canonicalize_parallel_bounds(op: AffineParallelOp, rewriter: Rewriter) -> bool:
    lower_bounds, upper_bounds = simplify_map_and_operands(*op.lower), simplify_map_and_operands(*op.upper)
    if (lower_bounds, upper_bounds) == (op.lower, op.upper):
        return False
    rewriter.update(
        op,
        lower_bounds_map=lower_bounds[0],
        upper_bounds_map=upper_bounds[0],
        map_operands=lower_bounds[1] + upper_bounds[1],
    )
    return True


def _simplify_integer_set(condition: IntegerSet, operands: list[Value]) -> tuple[IntegerSet, list[Value]]:
    exprs, equality_flags = (
        [expr for expr, _ in condition.constraints],
        [is_equality for _, is_equality in condition.constraints],
    )
    has_apply_operand = any(isinstance(value.op, AffineApplyOp) for value in operands)
    affine_map, values = (simplify_map_and_operands if has_apply_operand else canonicalize_map_and_operands)(
        AffineMap(condition.dim_count, condition.symbol_count, exprs), operands
    )
    return IntegerSet(
        affine_map.dim_count, affine_map.symbol_count, zip(affine_map.results, equality_flags)
    ), values


@canonical(AffineIfOp)
def canonicalize_condition(op: AffineIfOp, rewriter: Rewriter) -> bool:
    condition, values = _simplify_integer_set(op.condition, op.operands)
    if (condition, values) == (op.condition, op.operands):
        return False
    rewriter.update(op, condition=condition, values=values)
    return True


@canonical(AffineIfOp)
def fold_constant_condition(op: AffineIfOp, rewriter: Rewriter) -> bool:
    constraints = op.condition.constraints
    constant_outcomes = [
        expr.value == 0 if is_equality else expr.value >= 0
        for expr, is_equality in constraints
        if isinstance(expr, AffineConstant)
    ]
    if all(constant_outcomes) and len(constant_outcomes) < len(constraints):
        return False
    replace_op_with_region(op, op.then_region if all(constant_outcomes) else op.else_region, rewriter)
    return True


canonical(AffineIfOp)(erase_empty_else)
