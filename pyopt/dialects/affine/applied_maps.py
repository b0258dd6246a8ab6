"""The syntax of a map together with its operands: `#map(%i)[%n]`, and `[%i + symbol(%n)]`."""

from collections.abc import Sequence

from pyopt.ir import (
    AffineDim,
    AffineExpr,
    AffineMap,
    AffineSymbol,
    Attribute,
    IntegerSet,
    ParseError,
    Value,
)
from pyopt.ir.affine import format_affine_expr
from pyopt.ir.diagnostics import format_count
from pyopt.syntax import Printer, builds, prints
from pyopt.syntax.affine_rules import ExpressionTree, build_expression

MapApplication = tuple[AffineMap | IntegerSet, list[str]]


@builds("affine_loosely_applied")
def _parse_map_application_unchecked(
    affine_map: Attribute, dims: list[str], symbols: list[str] | None
) -> MapApplication:
    if not isinstance(affine_map, AffineMap | IntegerSet):
        raise ParseError(f"expected an affine map or set, but got {str(affine_map)[:80]}")
    return affine_map, dims + (symbols or [])


@builds("affine_applied")
def _parse_map_application(
    attribute: Attribute, dims: list[str], symbols: list[str] | None
) -> MapApplication:
    affine_map, names = _parse_map_application_unchecked(attribute, dims, symbols)
    if (len(dims), len(symbols or ())) != (affine_map.dim_count, affine_map.symbol_count):
        dim_count_text = format_count(affine_map.dim_count, "dimension")
        expected = f"{dim_count_text} and {format_count(affine_map.symbol_count, 'symbol')}"
        raise ParseError(f"expected operands for {expected}, but got {len(dims)} and {len(symbols or ())}")
    return affine_map, names


@prints("affine_applied", "affine_loosely_applied")
def print_map_application(
    printer: Printer, affine_map: AffineMap | IntegerSet, operands: Sequence[Value]
) -> str:
    text = (
        f"{printer.format_attribute(affine_map)}({printer.format_values(operands[: affine_map.dim_count])})"
    )
    return (
        f"{text}[{printer.format_values(operands[affine_map.dim_count :])}]"
        if len(operands) > affine_map.dim_count
        else text
    )


def build_map_of_ssa_ids(groups: Sequence[Sequence[ExpressionTree]]) -> tuple[AffineMap, list[str]]:
    """Return one affine map for the expressions in `groups`, and its operand names.

    Within a group, the first use of a value determines whether it is a dimension or a symbol.
    """
    dims: dict[str, AffineExpr] = {}
    symbols: dict[str, AffineExpr] = {}
    expr_by_name: dict[str, AffineExpr] = {}

    def resolve(text: str) -> AffineExpr:
        name = text.removeprefix("symbol(").removesuffix(")")
        if not name.startswith("%"):
            raise ParseError(f"expected a value such as '%{name}', but got '{name}'")
        if name not in expr_by_name:
            variables, variable_class = (dims, AffineDim) if name == text else (symbols, AffineSymbol)
            expr_by_name[name] = variables.setdefault(name, variable_class(len(variables)))
        return expr_by_name[name]

    results = []
    for group in groups:
        expr_by_name.clear()
        results += [build_expression(tree, resolve) for tree in group]
    return AffineMap(len(dims), len(symbols), results), [*dims, *symbols]


def print_map_of_ssa_ids(printer: Printer, affine_map: AffineMap, operands: Sequence[Value]) -> list[str]:
    """Return each result of `affine_map` as text, with `operands` as its dimensions and symbols."""

    def print_variable(leaf: AffineDim | AffineSymbol) -> str:
        if leaf.is_symbolic:
            return f"symbol({printer.format_value(operands[affine_map.dim_count + leaf.position])})"
        return printer.format_value(operands[leaf.position])

    return [format_affine_expr(expr, print_variable) for expr in affine_map.results]


@builds("affine_subscripts")
def _parse_subscripts(trees: list[ExpressionTree] | None) -> tuple[AffineMap, list[str]]:
    return build_map_of_ssa_ids([trees or ()])


@prints("affine_subscripts")
def _print_subscripts(printer: Printer, affine_map: AffineMap, operands: Sequence[Value]) -> str:
    return f"[{', '.join(print_map_of_ssa_ids(printer, affine_map, operands))}]"
