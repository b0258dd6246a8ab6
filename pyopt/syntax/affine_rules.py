"""Builders for `grammar/affine_expr.lark`."""

from collections.abc import Callable
from typing import Any

from pyopt.ir import (
    AffineBinary,
    AffineConstant,
    AffineDim,
    AffineExpr,
    AffineMap,
    AffineSymbol,
    IntegerSet,
    ParseError,
)
from pyopt.ir.affine import get_binary_expr
from pyopt.limits import MAX_EXPRESSION_DEPTH
from pyopt.syntax.grammar import builds

ExpressionTree = Any
"""An integer, a name (`"d0"`, `"%i"`, `"symbol(%n)"`), or `(operator, left, right)`."""
Variables = tuple[int, int, Callable[[str], AffineExpr]]


def _check_constant_range(expr: AffineExpr) -> AffineExpr:
    """Return `expr` if its constant fits in 64 bits. A folded constant is `expr` itself or its `rhs`."""
    constant = expr.rhs if isinstance(expr, AffineBinary) else expr
    if isinstance(constant, AffineConstant) and abs(constant.value) >> 63:
        raise ParseError(f"expected an affine constant that fits in 64 bits, but got {constant.value:#x}")
    return expr


def build_expression(
    tree: ExpressionTree, resolve_name: Callable[[str], AffineExpr], depth: int = 0
) -> AffineExpr:
    if isinstance(tree, int):
        return _check_constant_range(AffineConstant(tree))
    if isinstance(tree, str):
        return resolve_name(tree)
    if depth >= MAX_EXPRESSION_DEPTH:
        raise ParseError(f"the expression nests deeper than the limit of {MAX_EXPRESSION_DEPTH}")
    operator = tree[0]
    lhs, rhs = (
        build_expression(tree[1], resolve_name, depth + 1),
        build_expression(tree[2], resolve_name, depth + 1),
    )
    if operator == "-":
        return _check_constant_range(lhs - rhs)
    if operator == "*" and not (lhs.is_symbolic or rhs.is_symbolic):
        raise ParseError("the product is not affine: one factor must consist of constants and symbols")
    if operator not in ("+", "*") and not rhs.is_symbolic:
        raise ParseError(
            f"'{operator}' is not affine here: its divisor must consist of constants and symbols"
        )
    return _check_constant_range(get_binary_expr(operator, lhs, rhs))


@builds("affine_binary")
def _build_binary(lhs: ExpressionTree, operator: str, rhs: ExpressionTree) -> ExpressionTree:
    return operator, lhs, rhs


@builds("affine_negation")
def _build_negation(operand: ExpressionTree) -> ExpressionTree:
    return "*", operand, -1


@builds("affine_symbol_use")
def _build_symbol_use(name: str) -> ExpressionTree:
    return f"symbol({name})"


@builds("affine_variables")
def _build_variables(dims: list[str] | None, symbols: list[str] | None) -> Variables:
    dims, symbols = dims or [], symbols or []
    variables: dict[str, AffineExpr] = {name: AffineDim(index) for index, name in enumerate(dims)}
    variables |= {name: AffineSymbol(index) for index, name in enumerate(symbols)}
    if len(variables) != len(dims) + len(symbols):
        raise ParseError(
            f"expected distinct dimension and symbol names, but got {', '.join([*dims, *symbols])}"
        )

    def resolve_name(name: str) -> AffineExpr:
        if name not in variables:
            raise ParseError(f"expected a declared dimension or symbol, but got '{name}'")
        return variables[name]

    return len(dims), len(symbols), resolve_name


@builds("affine_map")
def _build_map(variables: Variables, results: list[ExpressionTree] | None) -> AffineMap:
    dim_count, symbol_count, resolve_name = variables
    return AffineMap(
        dim_count, symbol_count, [build_expression(tree, resolve_name) for tree in results or ()]
    )


@builds("affine_set")
def _build_set(variables: Variables, *constraints: list[ExpressionTree]) -> IntegerSet:
    dim_count, symbol_count, resolve_name = variables
    expressions = [
        (
            build_expression(("-", rhs, lhs) if comparison == "<" else ("-", lhs, rhs), resolve_name),
            comparison == "=",
        )
        for lhs, comparison, _, rhs in constraints
    ]
    return IntegerSet(dim_count, symbol_count, expressions or [(AffineConstant(0), True)])
