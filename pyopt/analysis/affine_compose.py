"""Composes an affine map with the ops that define its operands, and canonicalizes the operand list."""

from collections.abc import Callable, Sequence
from functools import lru_cache

from pyopt.dialects.affine import AffineApplyOp, AffineDelinearizeIndexOp
from pyopt.dialects.affine.scopes import is_only_dim, is_symbol
from pyopt.ir import (
    AffineBinary,
    AffineDim,
    AffineExpr,
    AffineMap,
    AffineSymbol,
    IntOrValue,
    Value,
    fold_to_int_or_value,
)
from pyopt.ir.affine import cache_expressions, get_binary_expr, to_affine_expr
lazy from pyopt.analysis.affine_simplify import ZERO, get_summands, simplify_map

MAX_ABSORBED_OPS = 16
"""`affine.apply` ops that are merged into a map at one time. The next rewrite of that map goes on."""

MAX_COMPOSED_SIZE = 256
"""The limit on terms and operators in a composed affine expression. Above it, ops are not composed."""

AffineValueMap = tuple[AffineMap, list[Value]]
"""A map and its operands: first the dimensions, then the symbols."""


@lru_cache(maxsize=1024)
def _get_used_inputs(affine_map: AffineMap) -> tuple[int, ...]:
    symbols = {
        affine_map.dim_count + input_index
        for expr in affine_map.results
        for input_index in expr.get_used_symbols()
    }
    return tuple(sorted(affine_map.get_used_dims() | symbols))


@cache_expressions
def _substitute_inputs(
    affine_map: AffineMap, inputs: tuple[AffineExpr, ...], dim_count: int, symbol_count: int
) -> AffineMap:
    return affine_map.replace(
        inputs[: affine_map.dim_count], inputs[affine_map.dim_count :], dim_count, symbol_count
    )


@lru_cache(maxsize=1024)
def _count_nodes(expr: AffineExpr) -> int:
    return _count_nodes(expr.lhs) + _count_nodes(expr.rhs) + 1 if isinstance(expr, AffineBinary) else 1


@lru_cache(maxsize=1024)
def _is_affine(affine_map: AffineMap) -> bool:
    """Return whether no dimension of `affine_map` is a divisor or is multiplied by another dimension."""
    binary_exprs = [
        binary_expr
        for expr in affine_map.results
        for binary_expr in expr.walk()
        if isinstance(binary_expr, AffineBinary)
    ]
    return all(
        binary_expr.operator == "+"
        or binary_expr.rhs.is_symbolic
        or (binary_expr.operator == "*" and binary_expr.lhs.is_symbolic)
        for binary_expr in binary_exprs
    )


def canonicalize_map_and_operands(affine_map: AffineMap, operands: Sequence[IntOrValue]) -> AffineValueMap:
    """Inline constant `operands`, drop unused and duplicate ones, and promote valid symbols to symbols."""

    def is_symbol_operand(input_index: int, value: Value) -> bool:
        return is_symbol(value) if input_index < affine_map.dim_count else not is_only_dim(value)

    result = _renumber_operands(affine_map, operands, is_symbol_operand)
    if _is_affine(result[0]):
        return result
    # Composition has substituted a dimension where only a symbol is valid.
    result = _renumber_operands(affine_map, operands, lambda _, value: not is_only_dim(value))
    # A map cannot multiply two dimensions or divide by one, even if its operands are only valid as such.
    return result if _is_affine(result[0]) else _renumber_operands(affine_map, operands, lambda *_: True)


def _renumber_operands(
    affine_map: AffineMap, operands: Sequence[IntOrValue], is_symbol_operand: Callable[[int, Value], bool]
) -> AffineValueMap:
    inputs: list[AffineExpr] = [ZERO] * len(operands)
    unchanged_inputs: list[tuple[int, Value, bool]] = []
    reclassified_inputs: list[tuple[int, Value, bool]] = []
    for input_index in _get_used_inputs(affine_map):
        operand = fold_to_int_or_value(operands[input_index])
        if isinstance(operand, int):
            inputs[input_index] = to_affine_expr(operand)
        else:
            is_symbolic = is_symbol_operand(input_index, operand)
            (
                unchanged_inputs
                if is_symbolic == (input_index >= affine_map.dim_count)
                else reclassified_inputs
            ).append((input_index, operand, is_symbolic))
    dims: dict[Value, AffineExpr] = {}
    symbols: dict[Value, AffineExpr] = {}
    for input_index, value, is_symbolic in unchanged_inputs + reclassified_inputs:
        variables, variable_class = (symbols, AffineSymbol) if is_symbolic else (dims, AffineDim)
        inputs[input_index] = variables.setdefault(value, variable_class(len(variables)))
    return _substitute_inputs(affine_map, tuple(inputs), len(dims), len(symbols)), [*dims, *symbols]


class MapBuilder:
    """Collects the operands of several maps, so that their results can be combined in one map."""

    def __init__(self) -> None:
        self.dims: list[Value] = []
        self.symbols: list[Value] = []

    def add_operand(self, value: Value, is_symbolic: bool) -> AffineExpr:
        """Append `value` as an operand, and return its new dimension or symbol."""
        values = self.symbols if is_symbolic else self.dims
        values.append(value)
        return (AffineSymbol if is_symbolic else AffineDim)(len(values) - 1)

    def add_map(self, affine_map: AffineMap, operands: Sequence[IntOrValue]) -> tuple[AffineExpr, ...]:
        """Append `operands`, and return the results of `affine_map` in terms of the new variables."""
        inputs = [
            to_affine_expr(operand)
            if isinstance(operand, int)
            else self.add_operand(operand, input_index >= affine_map.dim_count)
            for input_index, operand in enumerate(operands)
        ]
        return _substitute_inputs(affine_map, tuple(inputs), len(self.dims), len(self.symbols)).results

    def build_value_map(self, results: Sequence[AffineExpr]) -> AffineValueMap:
        """Return the map with `results` over the collected operands, and those operands."""
        return AffineMap(len(self.dims), len(self.symbols), results), self.dims + self.symbols


def _is_composable(operand: IntOrValue) -> bool:
    return isinstance(operand, Value) and isinstance(operand.op, (AffineApplyOp, AffineDelinearizeIndexOp))


def compose_map_and_operands(affine_map: AffineMap, operands: Sequence[IntOrValue]) -> AffineValueMap:
    """Compose `affine_map` with the `affine.apply` ops that transitively define `operands`, and simplify."""
    if {*map(type, operands)} <= {int}:
        return _evaluate_map(affine_map, tuple(operands)), []
    if any([_is_composable(operand) for operand in operands]):  # noqa: C419 (a list is faster here)
        affine_map, operands = _compose_producers(affine_map, operands)
    affine_map, values = canonicalize_map_and_operands(affine_map, operands)
    return simplify_map(affine_map), values


@cache_expressions
def _evaluate_map(affine_map: AffineMap, constants: tuple[IntOrValue, ...]) -> AffineMap:
    return simplify_map(canonicalize_map_and_operands(affine_map, constants)[0])


def _compose_producers(affine_map: AffineMap, operands: Sequence[IntOrValue]) -> AffineValueMap:
    builder = MapBuilder()
    results = builder.add_map(affine_map, operands)
    visited_counts, remaining_ops = [0, 0], MAX_ABSORBED_OPS
    while (
        visited_counts != [len(builder.dims), len(builder.symbols)]
        and sum(visited_counts) < MAX_COMPOSED_SIZE
    ):
        is_symbolic = visited_counts[0] == len(builder.dims)
        input_index = visited_counts[is_symbolic]
        visited_counts[is_symbolic] += 1
        value = (builder.symbols if is_symbolic else builder.dims)[input_index]
        if isinstance(value.op, AffineApplyOp) and remaining_ops:
            remaining_ops -= 1
            variable = (AffineSymbol if is_symbolic else AffineDim)(input_index)
            (producer_expr,) = builder.add_map(
                *canonicalize_map_and_operands(value.op.map, value.op.operands)
            )
            composed_results = tuple([_replace_variable(expr, variable, producer_expr) for expr in results])
            if all(_count_nodes(expr) <= MAX_COMPOSED_SIZE for expr in composed_results):
                results = composed_results
        elif isinstance(value.op, AffineDelinearizeIndexOp) and value is value.op.results[-1]:
            results = _undo_delinearization(value.op, builder, results)
    return builder.build_value_map(results)


@cache_expressions
def _replace_variable(expr: AffineExpr, variable: AffineExpr, replacement: AffineExpr) -> AffineExpr:
    return expr.substitute(lambda leaf: replacement if leaf is variable else leaf)


def _undo_delinearization(
    op: AffineDelinearizeIndexOp, builder: MapBuilder, results: tuple[AffineExpr, ...]
) -> tuple[AffineExpr, ...]:
    """Return `results` with each strided sum of all results of `op` replaced by its linear index."""
    variables: dict[Value, AffineExpr] = {value: AffineDim(i) for i, value in enumerate(builder.dims)}
    variables |= {value: AffineSymbol(i) for i, value in enumerate(builder.symbols)}
    if len(op.operands) > 1 or not all(index_result in variables for index_result in op.results):
        return results
    expected_terms, stride = [], 1
    for index_result, size in zip(reversed(op.results), reversed(op.padded_basis)):
        expected_terms.append(variables[index_result] * stride)
        stride *= size if isinstance(size, int) else 1
    linear_index = builder.add_operand(op.linear_index, any(term.is_symbolic for term in expected_terms))

    def replace_terms(expr: AffineExpr) -> AffineExpr:
        if not isinstance(expr, AffineBinary):
            return expr
        terms = get_summands(expr)
        if expr.operator != "+" or not set(expected_terms) <= set(terms):
            return get_binary_expr(expr.operator, replace_terms(expr.lhs), replace_terms(expr.rhs))
        for term in expected_terms:
            terms.remove(term)
        return sum(map(replace_terms, terms), linear_index)

    return tuple(map(replace_terms, results))


@lru_cache(maxsize=1024)
def _split_results(affine_map: AffineMap) -> tuple[AffineMap, ...]:
    return tuple([affine_map.with_results([expr]) for expr in affine_map.results])


def compose_per_result(affine_map: AffineMap, operands: Sequence[IntOrValue]) -> AffineValueMap:
    """Compose each result of `affine_map` separately, so that operands are numbered by first use."""
    builder = MapBuilder()
    results: list[AffineExpr] = []
    has_apply_operand = any(
        isinstance(operand, Value) and isinstance(operand.op, AffineApplyOp) for operand in operands
    )
    for single_result_map in _split_results(affine_map):
        results += builder.add_map(
            *(
                canonicalize_map_and_operands(*compose_map_and_operands(single_result_map, operands))
                if has_apply_operand
                else canonicalize_map_and_operands(single_result_map, operands)
            )
        )
    return canonicalize_map_and_operands(*builder.build_value_map(results))
