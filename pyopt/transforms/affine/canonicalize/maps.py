"""Folds and canonicalization patterns of `affine.apply`, `min`, `max`, `load` and `store`."""

from collections.abc import Sequence
from typing import get_args

from pyopt.analysis.affine_compose import (
    MAX_COMPOSED_SIZE,
    AffineValueMap,
    MapBuilder,
    canonicalize_map_and_operands,
    compose_map_and_operands,
)
from pyopt.analysis.affine_simplify import ONE, ZERO, flatten_expr, fold_redundant_divisions, is_pure_affine
from pyopt.dialects import ub
from pyopt.dialects.affine import (
    AffineApplyOp,
    AffineForOp,
    AffineLoadOp,
    AffineMinMaxOp,
    AffinePrefetchOp,
    AffineStoreOp,
)
from pyopt.dialects.affine.memory import AffineAccessOp
from pyopt.dialects.affine.scopes import is_affine_induction_variable
from pyopt.ir import (
    AffineBinary,
    AffineConstant,
    AffineDim,
    AffineExpr,
    AffineMap,
    AffineSymbol,
    IntegerAttr,
    IntOrValue,
    Value,
    fold_to_int_or_value,
    index,
)
from pyopt.ir.affine import cache_expressions
from pyopt.rewrite import Rewriter, requires_producer
from pyopt.rewrite.patterns import FoldResult, canonical, register_fold
from pyopt.transforms.affine.builders import fold_trivial_apply, fold_trivial_min_max
lazy from pyopt.transforms.affine.simplify_by_bounds import simplify_divisions
lazy from pyopt.transforms.tensor.casts import fold_accessed_memref_cast
lazy from pyopt.transforms.tensor.constant_elements import get_constant_element, get_constant_global_value


def _to_fold_result(int_or_value: IntOrValue) -> Value | IntegerAttr:
    return IntegerAttr(int_or_value, index) if isinstance(int_or_value, int) else int_or_value


def _fold_constant_results(affine_map: AffineMap, operands: Sequence[Value]) -> AffineMap:
    """Return `affine_map` with each result that depends only on constant `operands` replaced by its value."""
    ints_or_values = [fold_to_int_or_value(value) for value in operands]
    if not any(isinstance(int_or_value, int) for int_or_value in ints_or_values):
        return affine_map
    variables = (
        [AffineDim(i) for i in range(affine_map.dim_count)],
        [AffineSymbol(i) for i in range(affine_map.symbol_count)],
    )
    replacements = [
        int_or_value if isinstance(int_or_value, int) else old_expr
        for int_or_value, old_expr in zip(ints_or_values, [*variables[0], *variables[1]])
    ]
    folded_exprs = [
        expr.replace(replacements[: affine_map.dim_count], replacements[affine_map.dim_count :])
        for expr in affine_map.results
    ]
    return affine_map.with_results(
        [
            new_expr if isinstance(new_expr, AffineConstant) else old_expr
            for old_expr, new_expr in zip(affine_map.results, folded_exprs)
        ]
    )


def simplify_map_and_operands(affine_map: AffineMap, operands: Sequence[Value]) -> AffineValueMap:
    """Return `affine_map` and `operands`, composed with their producers and simplified."""
    composed = compose_map_and_operands(affine_map, operands)
    # Simplifying may leave operands unused.
    affine_map, values = (
        composed if composed == (affine_map, operands) else canonicalize_map_and_operands(*composed)
    )
    if any(
        is_affine_induction_variable(value) and isinstance(value.block.parent, AffineForOp)
        for value in values
    ):
        affine_map = simplify_divisions(affine_map, values)
    return affine_map.with_results([fold_redundant_divisions(expr) for expr in affine_map.results]), values


def _has_division_by_zero(op: AffineApplyOp) -> bool:
    (expr,) = canonicalize_map_and_operands(op.map, op.operands)[0].results
    return any(isinstance(subexpr, AffineBinary) and subexpr.rhs is ZERO for subexpr in expr.walk())


@register_fold(AffineApplyOp)
def fold_apply(op: AffineApplyOp) -> FoldResult:
    fold_result = fold_trivial_apply(op.map, op.operands)
    if fold_result is None and all(value.constant is not None for value in op.operands):
        fold_result = fold_trivial_apply(_fold_constant_results(op.map, op.operands), op.operands)
        if fold_result is None and _has_division_by_zero(op):
            return ub.POISON
    return None if fold_result is None else _to_fold_result(fold_result)


@register_fold(AffineMinMaxOp)
def fold_min_max(op: AffineMinMaxOp) -> FoldResult:
    affine_map = _fold_constant_results(op.map, op.operands)
    if (fold_result := fold_trivial_min_max(type(op), affine_map, op.operands)) is not None:
        return _to_fold_result(fold_result)
    if affine_map is op.map:
        return None
    op.set_fields(map=affine_map)
    return True


def _replace_map(
    op: AffineApplyOp | AffineMinMaxOp, rewriter: Rewriter, map_and_operands: AffineValueMap
) -> bool:
    if map_and_operands == (op.map, op.operands):
        return False
    rewriter.replace_with(op, op.build(*map_and_operands))
    return True


@canonical(AffineMinMaxOp)
def convert_single_result_min_max_to_apply(op: AffineMinMaxOp, rewriter: Rewriter) -> bool:
    if len(op.map.results) != 1:
        return False
    rewriter.replace_with(op, AffineApplyOp.build(op.map, op.operands))
    return True


@canonical(AffineMinMaxOp)
def deduplicate_min_max_results(op: AffineMinMaxOp, rewriter: Rewriter) -> bool:
    results = dict.fromkeys(op.map.results)
    return len(results) < len(op.map.results) and _replace_map(
        op, rewriter, (op.map.with_results(results), op.operands)
    )


@canonical(AffineMinMaxOp)
@requires_producer("affine.min", "affine.max")
def merge_nested_min_max(op: AffineMinMaxOp, rewriter: Rewriter) -> bool:
    """Rewrite `op` from `min(a, min(b, c))` to `min(a, b, c)`, and likewise for `max`."""
    builder = MapBuilder()
    builder.add_map(op.map, op.operands)
    remaining_exprs: list[AffineExpr] = []
    merged_exprs: list[AffineExpr] = []
    for expr in op.map.results:
        operand = fold_trivial_apply(op.map.with_results([expr]), op.operands)
        inner_op = operand.op if isinstance(operand, Value) else None
        if isinstance(inner_op, type(op)) and inner_op is not op:
            merged_exprs += builder.add_map(inner_op.map, inner_op.operands)
        else:
            remaining_exprs.append(expr)
    if not merged_exprs or len(remaining_exprs) + len(merged_exprs) > MAX_COMPOSED_SIZE:
        return False
    return _replace_map(op, rewriter, builder.build_value_map(remaining_exprs + merged_exprs))


@canonical(AffineApplyOp, AffineMinMaxOp)
def simplify_affine_op(op: AffineApplyOp | AffineMinMaxOp, rewriter: Rewriter) -> bool:
    return _replace_map(op, rewriter, simplify_map_and_operands(op.map, op.operands))


@canonical(AffineMinMaxOp)
def sort_min_max_results(op: AffineMinMaxOp, rewriter: Rewriter) -> bool:
    """Sort the linear results of `op` by their coefficients, so that equivalent ops become identical."""
    return _replace_map(op, rewriter, (_sort_results(op.map), op.operands))


@cache_expressions
def _sort_results(affine_map: AffineMap) -> AffineMap:
    """Return `affine_map` with its results sorted by their coefficients, if all are linear."""
    variables: list[AffineExpr] = [AffineDim(i) for i in range(affine_map.dim_count)]
    variables += [*[AffineSymbol(i) for i in range(affine_map.symbol_count)], ONE]
    coefficients = {}
    for expr in affine_map.results:
        terms = flatten_expr(expr) if is_pure_affine(expr) else None
        if terms is None or any(isinstance(term, AffineBinary) for term in terms):
            return affine_map
        coefficients[expr] = [terms.get(variable, 0) for variable in variables]
    return affine_map.with_results(sorted(affine_map.results, key=coefficients.__getitem__))


@canonical(*get_args(AffineAccessOp))
def simplify_access_map(op: AffineAccessOp, rewriter: Rewriter) -> bool:
    affine_map, values = simplify_map_and_operands(op.map, op.indices)
    if (affine_map, values) == (op.map, op.indices):
        return False
    rewriter.update(op, map=affine_map, indices=values)
    return True


@register_fold(AffineLoadOp, AffineStoreOp, AffinePrefetchOp)
def fold_access_of_cast(op: AffineLoadOp | AffineStoreOp | AffinePrefetchOp) -> FoldResult:
    return op.memref.op is not None and fold_accessed_memref_cast(op)


@register_fold(AffineLoadOp)
def fold_load_of_constant_global(op: AffineLoadOp) -> FoldResult:
    if (constant := get_constant_global_value(op.memref)) is None:
        return None
    exprs = _fold_constant_results(op.map, op.indices).results
    return get_constant_element(
        constant, [expr.value if isinstance(expr, AffineConstant) else None for expr in exprs]
    )
