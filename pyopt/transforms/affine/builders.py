"""Index arithmetic on integers and values, which folds constants and composes chains of affine ops.

# Returns an int, an existing value, or the result of a new affine.apply.
make_composed_affine_apply(rewriter, d0 + d1 - 1, [offset, 4])
# The operands are dimensions first, then symbols.
make_composed_affine_min(rewriter, [s0, s1 - d0], [i, tile, size])
"""

from collections.abc import Iterable, Mapping, Sequence
from functools import lru_cache

from pyopt.dialects import arith
from pyopt.ir import (
    AffineConstant,
    AffineDim,
    AffineExpr,
    AffineMap,
    AffineSymbol,
    IntegerAttr,
    IntOrValue,
    Value,
    index,
)
from pyopt.ir.affine import to_affine_expr
from pyopt.rewrite import Rewriter
lazy from pyopt.analysis.affine_compose import (
    compose_map_and_operands,
    compose_per_result,
)
lazy from pyopt.dialects.affine import AffineApplyOp, AffineMaxOp, AffineMinMaxOp, AffineMinOp

d0, d1, d2 = map(AffineDim, range(3))
s0, s1, s2, s3 = map(AffineSymbol, range(4))

_MapOrExprs = AffineMap | Sequence[AffineExpr | int]


@lru_cache(maxsize=1024)
def _get_index_properties(value: int) -> Mapping[str, IntegerAttr]:
    return {"value": IntegerAttr(value, index)}


def get_or_create_index_value(rewriter: Rewriter, int_or_value: IntOrValue) -> Value:
    """Return `int_or_value` if it is a value, and otherwise an `index` constant that holds it."""
    if isinstance(int_or_value, int):
        return rewriter.value(arith.ConstantOp.create([], (index,), _get_index_properties(int_or_value), {}))
    return int_or_value


def get_or_create_index_values(rewriter: Rewriter, ints_or_values: Iterable[IntOrValue]) -> list[Value]:
    return [get_or_create_index_value(rewriter, int_or_value) for int_or_value in ints_or_values]


@lru_cache(maxsize=1 << 12)
def _get_affine_map(results: tuple[AffineExpr | int, ...], operand_count: int) -> AffineMap:
    """Return the map from `operand_count` operands to `results`.

    The operands up to the last used dimension are dimensions; all of them are if no symbol is used.
    """
    exprs = list(map(to_affine_expr, results))
    dim_count = max([position + 1 for expr in exprs for position in expr.get_used_dims()], default=0)
    if not any(expr.get_used_symbols() for expr in exprs):
        dim_count = operand_count
    return AffineMap(dim_count, operand_count - dim_count, exprs)


def fold_trivial_apply(affine_map: AffineMap, operands: Sequence[Value]) -> IntOrValue | None:
    """Return the single result of `affine_map` if it is a constant or one of `operands`, or `None`."""
    expr = affine_map.results[0]
    if isinstance(expr, (AffineDim, AffineSymbol)):
        return operands[expr.position + affine_map.dim_count * expr.is_symbolic]
    return expr.value if isinstance(expr, AffineConstant) else None


def make_composed_affine_apply(
    rewriter: Rewriter, expr: AffineExpr | AffineMap, operands: Sequence[IntOrValue]
) -> IntOrValue:
    """Return `expr`, an expression or a single-result map, applied to `operands`.

    Create an `affine.apply` only if the composed map does not fold.
    """
    affine_map, composed_operands = compose_map_and_operands(
        expr if isinstance(expr, AffineMap) else _get_affine_map((expr,), len(operands)), operands
    )
    fold_result = fold_trivial_apply(affine_map, composed_operands)
    return (
        rewriter.value(AffineApplyOp.build(affine_map, composed_operands))
        if fold_result is None
        else fold_result
    )


def make_composed_multi_result_affine_apply(
    rewriter: Rewriter, affine_map: AffineMap, operands: Sequence[IntOrValue]
) -> list[IntOrValue]:
    """Return each result of `affine_map` applied to `operands`."""
    return [
        make_composed_affine_apply(rewriter, affine_map.with_results([expr]), operands)
        for expr in affine_map.results
    ]


def make_composed_affine_min(
    rewriter: Rewriter, exprs: _MapOrExprs, operands: Sequence[IntOrValue]
) -> IntOrValue:
    """Return the minimum of `exprs` applied to `operands`, as an `affine.min` unless it folds."""
    return _make_composed_min_max(rewriter, AffineMinOp, exprs, operands)


def make_composed_affine_max(
    rewriter: Rewriter, exprs: _MapOrExprs, operands: Sequence[IntOrValue]
) -> IntOrValue:
    """Return the maximum of `exprs` applied to `operands`, as an `affine.max` unless it folds."""
    return _make_composed_min_max(rewriter, AffineMaxOp, exprs, operands)


def _make_composed_min_max(
    rewriter: Rewriter, op_class: type[AffineMinMaxOp], exprs: _MapOrExprs, operands: Sequence[IntOrValue]
) -> IntOrValue:
    input_map = exprs if isinstance(exprs, AffineMap) else _get_affine_map(tuple(exprs), len(operands))
    affine_map, composed_operands = compose_per_result(input_map, operands)
    fold_result = fold_trivial_min_max(op_class, affine_map, composed_operands)
    return (
        rewriter.value(op_class.build(affine_map, composed_operands)) if fold_result is None else fold_result
    )


def fold_trivial_min_max(
    op_class: type[AffineMinMaxOp], affine_map: AffineMap, operands: Sequence[Value]
) -> IntOrValue | None:
    """Return the result of an `op_class` op with `affine_map` and `operands`, or `None` if it does not fold.

    It folds if all map results are constants, or if the only result is an operand.
    """
    constants = [expr.value for expr in affine_map.results if isinstance(expr, AffineConstant)]
    if len(constants) == len(affine_map.results):
        return min(constants) if op_class is AffineMinOp else max(constants)
    return fold_trivial_apply(affine_map, operands) if len(affine_map.results) == 1 else None
