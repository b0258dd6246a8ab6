"""Affine expressions. The operators simplify as they build, the way that MLIR's do."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from contextvars import ContextVar
from functools import lru_cache
from typing import Any, Literal, Self, cast
lazy import math

from pyopt.ir.interning import AsmFormatter, Attribute

Operator = Literal["+", "*", "floordiv", "ceildiv", "mod"]
_sorts_terms = ContextVar("sorts_terms", default=True)
_expression_caches: list[Any] = []


class AffineExpr(Attribute):
    """An affine expression, built with `+`, `-`, `*`, `//`, `%` and `ceildiv`. Operands may be `int`s."""

    is_symbolic: bool
    """Whether the expression has no dimensions."""
    divisor: int
    """The largest number known to divide the value."""
    depth: int = 0

    def __add__(self, other: AffineExpr | int) -> AffineExpr:
        return _simplify_add(self, to_affine_expr(other))

    def __mul__(self, other: AffineExpr | int) -> AffineExpr:
        return _simplify_mul(self, to_affine_expr(other))

    def __radd__(self, other: int) -> AffineExpr:
        return self + other

    def __rmul__(self, other: int) -> AffineExpr:
        return self * other

    def __neg__(self) -> AffineExpr:
        return self * -1

    def __sub__(self, other: AffineExpr | int) -> AffineExpr:
        return self + -to_affine_expr(other)

    def __rsub__(self, other: int) -> AffineExpr:
        return -self + other

    def __floordiv__(self, other: AffineExpr | int) -> AffineExpr:
        return _simplify_div("floordiv", self, to_affine_expr(other))

    def ceildiv(self, other: AffineExpr | int) -> AffineExpr:
        return _simplify_div("ceildiv", self, to_affine_expr(other))

    def __mod__(self, other: AffineExpr | int) -> AffineExpr:
        return _simplify_mod(self, to_affine_expr(other))

    def walk(self) -> Iterator[AffineExpr]:
        """Yield every subexpression in post-order."""
        yield self

    def substitute(self, replace: Callable[[AffineExpr], AffineExpr]) -> AffineExpr:
        """Return the expression with `replace` applied to each dimension, symbol and constant."""
        return replace(self)

    def replace(
        self, dims: Sequence[AffineExpr | int] = (), symbols: Sequence[AffineExpr | int] = ()
    ) -> AffineExpr:
        """Replace `dk` with `dims[k]` and `sk` with `symbols[k]`. Higher positions are unchanged."""

        def replace_leaf(expr: AffineExpr) -> AffineExpr:
            if isinstance(expr, AffineDim) and expr.position < len(dims):
                return to_affine_expr(dims[expr.position])
            if isinstance(expr, AffineSymbol) and expr.position < len(symbols):
                return to_affine_expr(symbols[expr.position])
            return expr

        return self.substitute(replace_leaf)

    @property
    def may_trap(self) -> bool:
        """Whether it has a `mod`, `floordiv` or `ceildiv` whose divisor is not a positive constant."""
        return any(
            not (isinstance(expr.rhs, AffineConstant) and expr.rhs.value > 0)
            for expr in self.walk()
            if isinstance(expr, AffineBinary) and expr.operator not in ("+", "*")
        )

    def get_used_dims(self) -> set[int]:
        return {expr.position for expr in self.walk() if isinstance(expr, AffineDim)}

    def get_used_symbols(self) -> set[int]:
        return {expr.position for expr in self.walk() if isinstance(expr, AffineSymbol)}

    def format_asm(self, nested: AsmFormatter) -> str:
        return format_affine_expr(self)


class AffineDim(AffineExpr):
    __match_args__ = ("position",)
    position: int
    is_symbolic = False
    divisor = 1

    def __new__(cls, position: int) -> Self:
        return cls.intern(position)


class AffineSymbol(AffineExpr):
    __match_args__ = ("position",)
    position: int
    is_symbolic = True
    divisor = 1

    def __new__(cls, position: int) -> Self:
        return cls.intern(position)


class AffineConstant(AffineExpr):
    __match_args__ = ("value", "divisor")
    value: int
    is_symbolic = True

    def __new__(cls, value: int) -> Self:
        return cls.intern(int(value), abs(value))


class AffineBinary(AffineExpr):
    """A binary expression. The constructor does not simplify; `get_binary_expr` and the operators do."""

    __match_args__ = ("operator", "lhs", "rhs")
    operator: Operator
    lhs: AffineExpr
    rhs: AffineExpr

    def __new__(cls, operator: Operator, lhs: AffineExpr, rhs: AffineExpr) -> Self:
        self = cls.intern(operator, lhs, rhs)
        if not self.depth:
            self.depth = max(lhs.depth, rhs.depth) + 1
            self.is_symbolic = lhs.is_symbolic and rhs.is_symbolic
            self.divisor = _get_largest_known_divisor(operator, lhs, rhs)
        return self

    def walk(self) -> Iterator[AffineExpr]:
        # Sums nest on the left, where nested generators would take quadratic time.
        ancestors = [self]
        while isinstance(expr := ancestors[-1].lhs, AffineBinary):
            ancestors.append(expr)
        yield expr
        for ancestor in reversed(ancestors):
            yield from ancestor.rhs.walk()
            yield ancestor

    def substitute(self, replace: Callable[[AffineExpr], AffineExpr]) -> AffineExpr:
        lhs, rhs = self.lhs.substitute(replace), self.rhs.substitute(replace)
        return self if lhs is self.lhs and rhs is self.rhs else get_binary_expr(self.operator, lhs, rhs)


def to_affine_expr(value: AffineExpr | int) -> AffineExpr:
    return value if isinstance(value, AffineExpr) else AffineConstant(value)


def get_binary_expr(operator: Operator, lhs: AffineExpr, rhs: AffineExpr) -> AffineExpr:
    if operator == "+":
        return _simplify_add(lhs, rhs)
    if operator == "*":
        return _simplify_mul(lhs, rhs)
    return _simplify_mod(lhs, rhs) if operator == "mod" else _simplify_div(operator, lhs, rhs)


def _get_largest_known_divisor(operator: Operator, lhs: AffineExpr, rhs: AffineExpr) -> int:
    if operator == "*":
        return lhs.divisor * rhs.divisor
    if operator in ("+", "mod"):
        return math.gcd(lhs.divisor, rhs.divisor)
    if isinstance(rhs, AffineConstant) and rhs.value and lhs.divisor % rhs.value == 0:
        return lhs.divisor // rhs.divisor
    return 1


def _match_constant_rhs(expr: AffineExpr, operator: Operator) -> tuple[AffineExpr, int] | None:
    """Return `(x, c)` if `expr` is `x operator c` for a constant `c`, else `None`."""
    if isinstance(expr, AffineBinary) and expr.operator == operator and isinstance(expr.rhs, AffineConstant):
        return expr.lhs, expr.rhs.value
    return None


def _fold_if_in_range(operator: Operator, lhs: AffineExpr, rhs: AffineExpr, value: int) -> AffineExpr:
    return AffineConstant(value) if -(2**63) <= value < 2**63 else AffineBinary(operator, lhs, rhs)


def cache_expressions[F: Callable[..., Any]](function: F) -> F:
    """Return `function` with an LRU cache. Use it if the results hold expressions that `function` builds.

    Those depend on `disable_term_sorting`, which therefore clears the cache.
    """
    _expression_caches.append(cached_function := lru_cache(maxsize=2048)(function))
    return cast(F, cached_function)


def _clear_expression_caches() -> None:
    for cached_function in _expression_caches:
        cached_function.cache_clear()


@contextmanager
def disable_term_sorting() -> Iterator[None]:
    """Disable the sorting of commutative operands: `d1 + d0` is kept, as in releases before 21."""
    token = _sorts_terms.set(False)
    _clear_expression_caches()
    try:
        yield
    finally:
        _sorts_terms.reset(token)
        _clear_expression_caches()


def _build_commutative(operator: Operator, lhs: AffineExpr, rhs: AffineExpr) -> AffineExpr:
    """Return `lhs operator rhs`, with dimensions before symbols and lower positions first."""
    if isinstance(rhs, (AffineDim, AffineSymbol)) and isinstance(lhs, (AffineDim, AffineSymbol)):
        if (lhs.is_symbolic, lhs.position) > (rhs.is_symbolic, rhs.position) and _sorts_terms.get():
            lhs, rhs = rhs, lhs
    return AffineBinary(operator, lhs, rhs)


def _simplify_add(lhs: AffineExpr, rhs: AffineExpr) -> AffineExpr:
    if isinstance(lhs, AffineConstant) and isinstance(rhs, AffineConstant):
        return _fold_if_in_range("+", lhs, rhs, lhs.value + rhs.value)
    if isinstance(lhs, AffineConstant) or (lhs.is_symbolic and not rhs.is_symbolic):
        return _simplify_add(rhs, lhs)
    add_match = _match_constant_rhs(lhs, "+")
    if isinstance(rhs, AffineConstant):
        if rhs.value == 0:
            return lhs
        if add_match:
            return add_match[0] + (add_match[1] + rhs.value)
    lhs_term, lhs_factor = _match_constant_rhs(lhs, "*") or (lhs, 1)
    rhs_term, rhs_factor = _match_constant_rhs(rhs, "*") or (rhs, 1)
    if lhs_term is rhs_term:
        return lhs_term * (lhs_factor + rhs_factor)
    if add_match:
        return add_match[0] + rhs + add_match[1]
    return _match_modulo(lhs, rhs) or _build_commutative("+", lhs, rhs)


def _match_modulo(lhs: AffineExpr, rhs: AffineExpr) -> AffineExpr | None:
    """Return `x mod q` if `lhs + rhs` is `x - (x floordiv q) * q`, else `None`."""
    match rhs:
        case AffineBinary(
            "*", AffineBinary("*", AffineBinary("floordiv", x, q), factor), AffineConstant(-1)
        ) if x is lhs and q is factor:
            return lhs % q
        case AffineBinary("*", AffineBinary("floordiv", x, AffineConstant(q)), AffineConstant(factor)):
            if q > 0 and q == -factor:
                if x is lhs:
                    return lhs % q
                if isinstance(lhs, AffineBinary) and lhs.operator == "+" and lhs.rhs is x:
                    return lhs.lhs + x % q
    return None


def _simplify_mul(lhs: AffineExpr, rhs: AffineExpr) -> AffineExpr:
    if isinstance(lhs, AffineConstant) and isinstance(rhs, AffineConstant):
        return _fold_if_in_range("*", lhs, rhs, lhs.value * rhs.value)
    if not lhs.is_symbolic and not rhs.is_symbolic:
        return _build_commutative("*", lhs, rhs)
    if not rhs.is_symbolic or isinstance(lhs, AffineConstant):
        return _simplify_mul(rhs, lhs)
    mul_match = _match_constant_rhs(lhs, "*")
    if isinstance(rhs, AffineConstant):
        if rhs.value in (0, 1):
            return lhs if rhs.value else rhs
        if mul_match:
            return mul_match[0] * (mul_match[1] * rhs.value)
    return mul_match[0] * rhs * mul_match[1] if mul_match else _build_commutative("*", lhs, rhs)


def _simplify_div(operator: Operator, lhs: AffineExpr, rhs: AffineExpr) -> AffineExpr:
    if isinstance(rhs, AffineConstant) and (divisor := rhs.value):
        if isinstance(lhs, AffineConstant):
            quotient = lhs.value // divisor if operator == "floordiv" else -(-lhs.value // divisor)
            return _fold_if_in_range(operator, lhs, rhs, quotient)
        if divisor == 1:
            return lhs
        if (mul_match := _match_constant_rhs(lhs, "*")) and mul_match[1] % divisor == 0:
            return mul_match[0] * (mul_match[1] // divisor)
        is_sum = isinstance(lhs, AffineBinary) and lhs.operator == "+"
        if is_sum and operator == "floordiv":
            assert isinstance(lhs, AffineBinary)
            if lhs.lhs.divisor % divisor == 0 or lhs.rhs.divisor % divisor == 0:
                return lhs.lhs // divisor + lhs.rhs // divisor
    return AffineBinary(operator, lhs, rhs)


def _simplify_mod(lhs: AffineExpr, rhs: AffineExpr) -> AffineExpr:
    if isinstance(rhs, AffineConstant) and (modulus := rhs.value) > 0:
        if isinstance(lhs, AffineConstant):
            return AffineConstant(lhs.value % modulus)
        if lhs.divisor % modulus == 0:
            return AffineConstant(0)
        if isinstance(lhs, AffineBinary) and lhs.operator == "+":
            if lhs.lhs.divisor % modulus == 0:
                return lhs.rhs % modulus
            if lhs.rhs.divisor % modulus == 0:
                return lhs.lhs % modulus
        if (
            (mod_match := _match_constant_rhs(lhs, "mod"))
            and mod_match[1] > 0
            and mod_match[1] % modulus == 0
        ):
            return mod_match[0] % modulus
    return AffineBinary("mod", lhs, rhs)


def _format_variable(variable: AffineDim | AffineSymbol) -> str:
    return f"{'s' if variable.is_symbolic else 'd'}{variable.position}"


def format_affine_expr(
    expr: AffineExpr,
    get_name: Callable[[AffineDim | AffineSymbol], str] = _format_variable,
    parenthesize: bool = False,
) -> str:
    """Return the text of `expr`. `parenthesize` puts a binary expression in parentheses."""
    if isinstance(expr, AffineConstant):
        return str(expr.value)
    if isinstance(expr, (AffineDim, AffineSymbol)):
        return get_name(expr)
    assert isinstance(expr, AffineBinary)
    lhs, rhs = expr.lhs, expr.rhs
    if expr.operator == "*" and rhs is AffineConstant(-1):
        text = f"-{format_affine_expr(lhs, get_name, True)}"
    elif expr.operator != "+":
        lhs_text = format_affine_expr(lhs, get_name, True)
        text = f"{lhs_text} {expr.operator} {format_affine_expr(rhs, get_name, True)}"
    elif (mul_match := _match_constant_rhs(rhs, "*")) and mul_match[1] == -1:
        is_sum = isinstance(mul_match[0], AffineBinary) and mul_match[0].operator == "+"
        text = f"{format_affine_expr(lhs, get_name)} - {format_affine_expr(mul_match[0], get_name, is_sum)}"
    elif mul_match and mul_match[1] < -1:
        term_text = format_affine_expr(mul_match[0], get_name, True)
        text = f"{format_affine_expr(lhs, get_name)} - {term_text} * {-mul_match[1]}"
    elif isinstance(rhs, AffineConstant) and rhs.value < 0:
        text = f"{format_affine_expr(lhs, get_name)} - {-rhs.value}"
    else:
        text = f"{format_affine_expr(lhs, get_name)} + {format_affine_expr(rhs, get_name)}"
    return f"({text})" if parenthesize else text
