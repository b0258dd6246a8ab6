"""Normalizes affine expressions by flattening them to sums of terms.

The order of terms is mlir-opt's: dimensions, symbols, divisions as they first appear, then the constant.
"""

import math
from collections.abc import Iterable, Sequence
from functools import lru_cache

from pyopt.ir import AffineBinary, AffineConstant, AffineDim, AffineExpr, AffineMap, AffineSymbol
from pyopt.ir.affine import Operator, cache_expressions, get_binary_expr

ZERO, ONE = AffineConstant(0), AffineConstant(1)
Terms = dict[AffineExpr, int]
"""The coefficient of each variable, division and product. The constant is the coefficient of `ONE`."""


class _FlatteningError(Exception):
    """The expression divides by a constant that is not positive, or overflows 64 bits."""


class _Flattener:
    def __init__(self) -> None:
        self.locals: dict[AffineExpr, int] = {}
        """The terms that are not dimensions or symbols, numbered in order of first occurrence."""

    def flatten(self, expr: AffineExpr) -> Terms:
        if not isinstance(expr, AffineBinary):
            return {ONE: expr.value} if isinstance(expr, AffineConstant) else {expr: 1}
        lhs, rhs = self.flatten(expr.lhs), self.flatten(expr.rhs)
        if expr.operator == "+":
            for term, coefficient in rhs.items():
                lhs[term] = lhs.get(term, 0) + coefficient
            return lhs
        if not isinstance(expr.rhs, AffineConstant):
            return self._add_local(get_binary_expr(expr.operator, self.rebuild(lhs), self.rebuild(rhs)))
        if expr.operator == "*":
            return {term: coefficient * expr.rhs.value for term, coefficient in lhs.items()}
        return self._divide(expr.operator, lhs, expr.rhs.value)

    def _divide(self, operator: Operator, terms: Terms, divisor: int) -> Terms:
        if divisor <= 0:
            raise _FlatteningError
        gcd = math.gcd(divisor, *terms.values())
        reduced_terms = {term: coefficient // gcd for term, coefficient in terms.items()}
        if gcd == divisor:
            return {} if operator == "mod" else reduced_terms
        division_operator: Operator = "floordiv" if operator == "mod" else operator
        quotient = self._add_local(
            get_binary_expr(division_operator, self.rebuild(reduced_terms), AffineConstant(divisor // gcd))
        )
        if operator != "mod":
            return quotient
        for term, coefficient in quotient.items():
            terms[term] = terms.get(term, 0) - coefficient * divisor
        return terms

    def _add_local(self, expr: AffineExpr) -> Terms:
        if not isinstance(expr, AffineBinary):
            return self.flatten(expr)
        self.locals.setdefault(expr, len(self.locals))
        return {expr: 1}

    def _get_sort_key(self, term: AffineExpr) -> tuple[int, int]:
        if isinstance(term, (AffineDim, AffineSymbol)):
            return term.is_symbolic, term.position
        return (3, 0) if term is ONE else (2, self.locals[term])

    def sort_terms(self, terms: Terms) -> list[AffineExpr]:
        return sorted([term for term, coefficient in terms.items() if coefficient], key=self._get_sort_key)

    def rebuild(self, terms: Terms) -> AffineExpr:
        return _build_sum(self.sort_terms(terms), terms)


def _build_sum(order: Iterable[AffineExpr], terms: Terms) -> AffineExpr:
    sum_expr: AffineExpr = ZERO
    for term in order:
        if not -(2**63) <= terms[term] < 2**63:
            raise _FlatteningError
        sum_expr += term * terms[term]
    return sum_expr


def _sort_semi_affine_terms(terms: Sequence[AffineExpr]) -> list[AffineExpr]:
    """Sort `terms` so that those with the same position are adjacent, as in `d0 * s0 + s0 + d1 * s1`."""

    def get_sort_key(indexed_term: tuple[int, AffineExpr]) -> tuple[float, int, int]:
        term_index, term = indexed_term
        match term:
            case AffineDim(position):
                return position, 0, 0
            case AffineBinary(_, AffineDim(position), AffineConstant()):
                return position, 1, term_index
            case AffineBinary(_, AffineDim(position), AffineSymbol(symbol_position)):
                return position, 2, symbol_position
            case AffineSymbol(position) | AffineBinary(
                _, AffineSymbol(position), AffineSymbol() | AffineConstant()
            ):
                return position, 3, term_index
        return math.inf, 0, term_index

    return [term for _, term in sorted(enumerate(terms), key=get_sort_key)]


@lru_cache(maxsize=2048)
def is_pure_affine(expr: AffineExpr) -> bool:
    """Return whether `expr` multiplies and divides by constants only."""
    if not isinstance(expr, AffineBinary):
        return True
    is_linear = expr.operator == "+" or isinstance(expr.rhs, AffineConstant)
    return is_linear and is_pure_affine(expr.lhs) and is_pure_affine(expr.rhs)


def _divide_exactly(expr: AffineExpr, symbol: AffineExpr) -> AffineExpr | None:
    """Return `expr / symbol` if `expr` is syntactically a multiple of `symbol`; otherwise `None`."""
    if not isinstance(expr, AffineBinary):
        return ONE if expr is symbol else ZERO if expr is ZERO else None
    lhs, rhs = _divide_exactly(expr.lhs, symbol), _divide_exactly(expr.rhs, symbol)
    if expr.operator == "*":
        return lhs * expr.rhs if lhs else rhs and expr.lhs * rhs
    return get_binary_expr(expr.operator, lhs, rhs) if lhs and rhs and expr.operator in ("+", "mod") else None


def _cancel_division(operator: Operator, expr: AffineExpr, symbol: AffineExpr) -> AffineExpr | None:
    """Return `expr <operator> symbol` with `symbol` cancelled, or `None`. Divisions of one kind commute."""
    if (exact_quotient := _divide_exactly(expr, symbol)) or not isinstance(expr, AffineBinary):
        return exact_quotient
    lhs = _cancel_division(operator, expr.lhs, symbol) if expr.operator in ("+", operator) else None
    rhs = _divide_exactly(expr.rhs, symbol) if expr.operator == "+" else expr.rhs
    return get_binary_expr(expr.operator, lhs, rhs) if lhs and rhs else None


def _cancel_symbols(expr: AffineExpr) -> AffineExpr:
    if not isinstance(expr, AffineBinary):
        return expr
    operator, lhs, rhs = expr.operator, _cancel_symbols(expr.lhs), _cancel_symbols(expr.rhs)
    if operator == "mod":
        if _subtracts_remainder(lhs, rhs) or (isinstance(rhs, AffineSymbol) and _divide_exactly(lhs, rhs)):
            return ZERO
    elif operator not in ("+", "*") and isinstance(rhs, AffineSymbol):
        return _cancel_division(operator, lhs, rhs) or get_binary_expr(operator, lhs, rhs)
    return get_binary_expr(operator, lhs, rhs)


def _subtracts_remainder(expr: AffineExpr, modulus: AffineExpr) -> bool:
    """Return whether `expr` has the form `x - x mod modulus`."""
    for term in get_summands(expr):
        match term:
            case AffineBinary("*", AffineBinary("mod", dividend, divisor), AffineConstant(-1)) if (
                divisor is modulus
            ):
                if flatten_expr(expr - term - dividend) == {}:
                    return True
    return False


@cache_expressions
def simplify_expr(expr: AffineExpr) -> AffineExpr:
    """Return the normal form of `expr`: `d0 + 2 * (d1 + d0) - 3` becomes `d0 * 3 + d1 * 2 - 3`."""
    if not is_pure_affine(expr):
        expr = _cancel_symbols(expr)
    flattener = _Flattener()
    try:
        terms = flattener.flatten(expr)
        flat_expr = flattener.rebuild(terms)
        if flat_expr is expr or is_pure_affine(expr):
            return flat_expr
        return _build_sum(_sort_semi_affine_terms(flattener.sort_terms(terms)), terms)
    except _FlatteningError:
        return expr


@cache_expressions
def simplify_map(affine_map: AffineMap) -> AffineMap:
    return affine_map.with_results([simplify_expr(expr) for expr in affine_map.results])


@cache_expressions
def fold_redundant_divisions(expr: AffineExpr) -> AffineExpr:
    """Fold `(x mod a) mod b` to `x mod a` and `(x mod a) floordiv b` to 0 in `expr`, where `a <= b`."""
    if not isinstance(expr, AffineBinary):
        return expr
    expr = get_binary_expr(
        expr.operator, fold_redundant_divisions(expr.lhs), fold_redundant_divisions(expr.rhs)
    )
    match expr:
        case AffineBinary(
            "floordiv" | "mod", AffineBinary("mod", _, AffineConstant(modulus)), AffineConstant(divisor)
        ):
            if 0 < modulus <= divisor:
                return expr.lhs if expr.operator == "mod" else ZERO
    return expr


def flatten_expr(expr: AffineExpr) -> Terms | None:
    """Return the nonzero terms of `expr`, with `mod` expanded to `floordiv`; `None` if it is undefined."""
    try:
        return {term: coefficient for term, coefficient in _Flattener().flatten(expr).items() if coefficient}
    except _FlatteningError:
        return None


@lru_cache(maxsize=2048)
def count_divisions(expr: AffineExpr) -> int:
    """Return the number of `floordiv`, `ceildiv` and `mod` operators in `expr`."""
    if not isinstance(expr, AffineBinary):
        return 0
    return count_divisions(expr.lhs) + count_divisions(expr.rhs) + (expr.operator not in ("+", "*"))


def get_summands(expr: AffineExpr) -> list[AffineExpr]:
    """Return the operands of the top-level additions of `expr`, unsimplified."""
    if isinstance(expr, AffineBinary) and expr.operator == "+":
        return get_summands(expr.lhs) + get_summands(expr.rhs)
    return [expr]
