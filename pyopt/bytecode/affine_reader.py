"""Decodes affine maps and integer sets, which releases after 22 store in binary rather than as text."""

from pyopt.bytecode.encoding import Decoder
from pyopt.ir import AffineDim, AffineExpr, AffineMap, AffineSymbol, IntegerSet
from pyopt.limits import MAX_BYTECODE_VARIABLES, MAX_EXPRESSION_DEPTH
from pyopt.syntax.affine_rules import ExpressionTree, build_expression

_IDENTITY, _PERMUTATION, _PROJECTED_PERMUTATION = range(3)
_DIM, _SYMBOL, _CONSTANT = range(3)
_OPERATORS = dict(enumerate(["+", "*", "mod", "floordiv", "ceildiv"], start=3))


def read_affine_map(decoder: Decoder) -> AffineMap:
    dim_count, map_kind = divmod(decoder.read_varint(), 4)
    _check_variable_count(decoder, dim_count)
    if map_kind == _IDENTITY:
        return AffineMap.identity(dim_count)
    if map_kind in (_PERMUTATION, _PROJECTED_PERMUTATION):
        result_count = dim_count if map_kind == _PERMUTATION else decoder.read_count()
        positions = [decoder.read_element(range(dim_count), "dimension") for _ in range(result_count)]
        return AffineMap.projection(dim_count, positions)
    symbol_count = _check_variable_count(decoder, decoder.read_varint())
    return AffineMap(dim_count, symbol_count, _read_expressions(decoder, dim_count, symbol_count))


def read_integer_set(decoder: Decoder) -> IntegerSet:
    dim_count, symbol_count = [_check_variable_count(decoder, decoder.read_varint()) for _ in range(2)]
    expressions = _read_expressions(decoder, dim_count, symbol_count)
    if not expressions:
        raise decoder.make_error("expected at least one constraint in an integer set, but got 0")
    return IntegerSet(dim_count, symbol_count, [(expr, bool(decoder.read_byte())) for expr in expressions])


def _check_variable_count(decoder: Decoder, count: int) -> int:
    if count > MAX_BYTECODE_VARIABLES:
        raise decoder.make_error(f"{count} affine variables are above the limit of {MAX_BYTECODE_VARIABLES}")
    return count


def _read_expressions(decoder: Decoder, dim_count: int, symbol_count: int) -> list[AffineExpr]:
    """Read a list of expressions from `decoder`, each in prefix order."""

    def read_tree(depth: int) -> ExpressionTree:
        expr_kind = decoder.read_varint()
        if expr_kind == _DIM:
            return f"d{decoder.read_element(range(dim_count), 'dimension')}"
        if expr_kind == _SYMBOL:
            return f"s{decoder.read_element(range(symbol_count), 'symbol')}"
        if expr_kind == _CONSTANT:
            return decoder.read_signed()
        if expr_kind not in _OPERATORS:
            raise decoder.make_error(f"unknown affine expression code {expr_kind}")
        if depth >= MAX_EXPRESSION_DEPTH:
            raise decoder.make_error(f"the expression nests deeper than the limit of {MAX_EXPRESSION_DEPTH}")
        return _OPERATORS[expr_kind], read_tree(depth + 1), read_tree(depth + 1)

    def resolve_name(name: str) -> AffineExpr:
        return AffineDim(int(name[1:])) if name[0] == "d" else AffineSymbol(int(name[1:]))

    return [build_expression(read_tree(0), resolve_name) for _ in range(decoder.read_count())]
