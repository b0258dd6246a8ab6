"""Constant evaluation of integer ops on scalars. The caller wraps each result to the width of its type."""

import operator
from collections.abc import Callable

from pyopt.dialects.arith import CmpIOp
from pyopt.ir import IntegerAttr, Op, get_bit_width

_BinaryFunction = Callable[[int, int], int]
_Evaluator = Callable[..., int | tuple[int, int] | None]

COMPARISON_OPERATORS: dict[str, Callable[[float, float], bool]] = {
    name: getattr(operator, name) for name in ("eq", "ne", "lt", "le", "gt", "ge")
}


def get_integer_range(width: int, signed: bool) -> range:
    """Return the range of the `signed` or unsigned integers with `width` bits."""
    min_value = -((1 << width) >> 1) if signed else 0
    return range(min_value, min_value + (1 << width))


def _make_signed_evaluator(function: _BinaryFunction) -> _Evaluator:
    return lambda op, lhs, rhs: function(lhs.signed, rhs.signed)


def _make_unsigned_evaluator(function: _BinaryFunction) -> _Evaluator:
    return lambda op, lhs, rhs: function(lhs.unsigned, rhs.unsigned)


def _make_unsigned_div_evaluator(function: _BinaryFunction) -> _Evaluator:
    return lambda op, lhs, rhs: function(lhs.unsigned, rhs.unsigned) if rhs.value else None


def _make_signed_div_evaluator(function: _BinaryFunction) -> _Evaluator:
    def evaluate_division(op: Op, lhs: IntegerAttr, rhs: IntegerAttr) -> int | None:
        if not rhs.value:
            return None
        result = function(lhs.signed, rhs.signed)
        return result if result in get_integer_range(get_bit_width(lhs.type), signed=True) else None

    return evaluate_division


def _make_shift_evaluator(evaluator: _Evaluator) -> _Evaluator:
    return lambda op, lhs, rhs: evaluator(op, lhs, rhs) if rhs.unsigned < get_bit_width(lhs.type) else None


def _make_extended_evaluator(evaluator: Callable[..., object]) -> _Evaluator:
    def evaluate_low_and_high(op: Op, lhs: IntegerAttr, rhs: IntegerAttr) -> tuple[int, int]:
        wide_result = evaluator(op, lhs, rhs)
        assert isinstance(wide_result, int)
        return wide_result, wide_result >> get_bit_width(lhs.type)

    return evaluate_low_and_high


def _divide_rounding_up(lhs: int, rhs: int) -> int:
    return -(-lhs // rhs)


def _divide_toward_zero(lhs: int, rhs: int) -> int:
    return lhs // rhs if (lhs < 0) == (rhs < 0) else _divide_rounding_up(lhs, rhs)


def _evaluate_cmpi(op: CmpIOp, lhs: IntegerAttr, rhs: IntegerAttr) -> bool:
    relation = COMPARISON_OPERATORS[op.predicate[-2:]]
    return (
        relation(lhs.signed, rhs.signed) if op.predicate[0] == "s" else relation(lhs.unsigned, rhs.unsigned)
    )


def _evaluate_ipowi(op: Op, base: IntegerAttr, exponent: IntegerAttr) -> int | None:
    if exponent.signed >= 0:
        return pow(base.unsigned, exponent.signed, 1 << get_bit_width(base.type))
    if abs(base.signed) == 1:
        return base.signed if exponent.signed & 1 else 1
    return 0 if base.value else None


def _count_trailing_zeros(op: Op, operand: IntegerAttr) -> int:
    return (operand.value & -operand.value).bit_length() - 1 if operand.value else get_bit_width(operand.type)


EVALUATORS: dict[str, _Evaluator] = {
    "arith.addi": _make_unsigned_evaluator(operator.add),
    "arith.subi": _make_unsigned_evaluator(operator.sub),
    "arith.muli": _make_unsigned_evaluator(operator.mul),
    "arith.andi": _make_unsigned_evaluator(operator.and_),
    "arith.ori": _make_unsigned_evaluator(operator.or_),
    "arith.xori": _make_unsigned_evaluator(operator.xor),
    "arith.maxui": _make_unsigned_evaluator(max),
    "arith.minui": _make_unsigned_evaluator(min),
    "arith.maxsi": _make_signed_evaluator(max),
    "arith.minsi": _make_signed_evaluator(min),
    "arith.divui": _make_unsigned_div_evaluator(operator.floordiv),
    "arith.ceildivui": _make_unsigned_div_evaluator(_divide_rounding_up),
    "arith.remui": _make_unsigned_div_evaluator(operator.mod),
    "arith.divsi": _make_signed_div_evaluator(_divide_toward_zero),
    "arith.ceildivsi": _make_signed_div_evaluator(_divide_rounding_up),
    "arith.floordivsi": _make_signed_div_evaluator(operator.floordiv),
    "arith.remsi": _make_signed_div_evaluator(lambda lhs, rhs: lhs - rhs * _divide_toward_zero(lhs, rhs)),
    "arith.shli": _make_shift_evaluator(_make_unsigned_evaluator(operator.lshift)),
    "arith.shrui": _make_shift_evaluator(_make_unsigned_evaluator(operator.rshift)),
    "arith.shrsi": _make_shift_evaluator(_make_signed_evaluator(operator.rshift)),
    "arith.addui_extended": _make_extended_evaluator(_make_unsigned_evaluator(operator.add)),
    "arith.mului_extended": _make_extended_evaluator(_make_unsigned_evaluator(operator.mul)),
    "arith.mulsi_extended": _make_extended_evaluator(_make_signed_evaluator(operator.mul)),
    "arith.cmpi": _evaluate_cmpi,
    "math.absi": lambda op, operand: abs(operand.signed),
    "math.ctlz": lambda op, operand: get_bit_width(operand.type) - operand.unsigned.bit_length(),
    "math.cttz": _count_trailing_zeros,
    "math.ctpop": lambda op, operand: operand.unsigned.bit_count(),
    "math.ipowi": _evaluate_ipowi,
}
