"""Constant evaluation of floating-point ops on scalars.

Arithmetic uses doubles. A second rounding to a type with at most 25 significand bits yields the correctly
rounded result. Types wider than a double use exact fractions.
"""

import math
import operator
from collections.abc import Callable
from typing import Any
lazy from fractions import Fraction

from pyopt.dialects.arith import CmpFOp
from pyopt.ir import FloatAttr, FloatType, Op, f32, f64
from pyopt.transforms.arith.evaluation.integers import COMPARISON_OPERATORS

_Evaluator = Callable[..., FloatAttr | int | None]


def get_exact_double(attribute: FloatAttr) -> float | None:
    """Return `attribute` as a double, or `None` if it exceeds a double's precision or range."""
    value = attribute.value
    is_exact = (
        attribute.type.width <= 64 or math.isnan(value) or FloatAttr(value, attribute.type) is attribute
    )
    return value if is_exact else None


def round_to_float_type(value: float, float_type: FloatType) -> FloatAttr | None:
    """Return `value` rounded to `float_type`, or `None` if it lacks the required infinity, NaN or sign."""
    float_format = float_type.format
    if float_format.non_finite_encoding != "ieee" and not (
        abs(value) <= float_format.get_largest_finite() and (float_format.signed or value > 0)
    ):
        return None
    return FloatAttr(value, float_type)


def _make_double_evaluator(function: Callable[..., FloatAttr | int | None]) -> _Evaluator:
    """Return an evaluator that calls `function` with the op, its first operand type and operand values."""

    def evaluate_op(op: Op, *operands: FloatAttr) -> FloatAttr | int | None:
        values = [get_exact_double(operand) for operand in operands]
        return None if None in values else function(op, operands[0].type, *values)

    return evaluate_op


def _make_nan_propagating_evaluator(function: Callable[..., float]) -> _Evaluator:
    """Return an evaluator that rounds the result of `function`, and returns NaN if an operand is NaN.

    A double must represent that result at least as precisely as the operand type does.
    """

    def evaluate_doubles(op: Op, float_type: FloatType, *values: float) -> FloatAttr | None:
        result = math.nan if any(map(math.isnan, values)) else function(*values)
        return round_to_float_type(math.nan if math.isnan(result) else result, float_type)

    return _make_double_evaluator(evaluate_doubles)


def _make_arithmetic_evaluator(function: Callable[[Any, Any], Any]) -> _Evaluator:
    double_evaluator = _make_nan_propagating_evaluator(function)

    def evaluate_op(op: Op, lhs: FloatAttr, rhs: FloatAttr) -> FloatAttr | int | None:
        lhs_value, rhs_value = get_exact_double(lhs), get_exact_double(rhs)
        if (
            lhs.type.width > 64
            and lhs_value
            and rhs_value
            and math.isfinite(lhs_value)
            and math.isfinite(rhs_value)
        ):
            result = function(Fraction(lhs_value), Fraction(rhs_value))
            bits = lhs.type.format.encode_ratio(result < 0, abs(result.numerator), result.denominator)
            return FloatAttr.from_bits(bits, lhs.type)
        return double_evaluator(op, lhs, rhs)

    return evaluate_op


def _make_libm_evaluator(
    function: Callable[..., float], pole: tuple[float, float] | None = None
) -> _Evaluator:
    """Return an evaluator for the libm `function`, on `f32` and `f64` only.

    `pole` is an argument at which the function is infinite, with the result there.
    """

    def evaluate_doubles(op: Op, float_type: FloatType, *values: float) -> FloatAttr | None:
        if float_type is not f32 and float_type is not f64:
            return None
        try:
            return FloatAttr(pole[1] if pole and values[0] == pole[0] else function(*values), float_type)
        except ValueError, OverflowError:
            return None

    return _make_double_evaluator(evaluate_doubles)


def _compute_quotient(lhs: float, rhs: float) -> float:
    return lhs / rhs if rhs else lhs * math.copysign(math.inf, rhs)


def _compute_remainder(lhs: float, rhs: float) -> float:
    return math.fmod(lhs, rhs) if rhs and math.isfinite(lhs) else math.nan


def _make_min_max_evaluator(min_or_max: Callable[..., FloatAttr], *, propagates_nan: bool) -> _Evaluator:
    def evaluate_op(op: Op, lhs: FloatAttr, rhs: FloatAttr) -> FloatAttr | None:
        if get_exact_double(lhs) is None or get_exact_double(rhs) is None:
            return None
        if math.isnan(lhs.value) or math.isnan(rhs.value):
            return lhs if math.isnan(lhs.value) == propagates_nan else rhs
        return min_or_max(
            lhs, rhs, key=lambda attribute: (attribute.value, math.copysign(1, attribute.value))
        )

    return evaluate_op


def _make_rounding_evaluator(function: Callable[[float], float]) -> _Evaluator:
    return _make_nan_propagating_evaluator(lambda x: math.copysign(function(x), x) if math.isfinite(x) else x)


def _round_half_away(x: float) -> int:
    return math.trunc(abs(x)) + (abs(x) % 1 >= 0.5)


def _is_negative(attribute: FloatAttr) -> bool:
    return attribute.type.format.signed and bool(attribute.bits >> attribute.type.width - 1)


def _set_sign(attribute: FloatAttr, is_negative: bool) -> FloatAttr | None:
    float_format, sign_bit = attribute.type.format, 1 << attribute.type.width - 1
    if not float_format.signed:
        return None
    if float_format.non_finite_encoding == "nan_negative_zero" and not attribute.bits & ~sign_bit:
        return attribute
    return FloatAttr.from_bits(attribute.bits & ~sign_bit | sign_bit * is_negative, attribute.type)


def compare_floats(predicate: str, lhs: float, rhs: float) -> bool:
    """Return the result of `arith.cmpf` with `predicate` on `lhs` and `rhs`."""
    if predicate in ("true", "false"):
        return predicate == "true"
    if math.isnan(lhs) or math.isnan(rhs):
        return predicate[0] == "u"
    return (
        predicate == "ord" if predicate in ("ord", "uno") else COMPARISON_OPERATORS[predicate[1:]](lhs, rhs)
    )


def _evaluate_cmpf(op: CmpFOp, float_type: FloatType, lhs: float, rhs: float) -> bool:
    return compare_floats(op.predicate, lhs, rhs)


def _is_finite(op: Op, attribute: FloatAttr) -> bool:
    return attribute.type.format.is_finite(attribute.bits)


def _is_normal(op: Op, float_type: FloatType, x: float) -> bool:
    return (
        math.isfinite(x) and x != 0 and math.frexp(x)[1] > float_type.format.signed - float_type.format.bias
    )


_LIBRARY_FUNCTIONS = (
    "acos acosh asin asinh atan atan2 atanh cos cosh erf erfc exp exp2 expm1 sin sinh sqrt tan tanh"
)

EVALUATORS: dict[str, _Evaluator] = {
    "arith.addf": _make_arithmetic_evaluator(operator.add),
    "arith.subf": _make_arithmetic_evaluator(operator.sub),
    "arith.mulf": _make_arithmetic_evaluator(operator.mul),
    "arith.divf": _make_arithmetic_evaluator(_compute_quotient),
    "arith.remf": _make_nan_propagating_evaluator(_compute_remainder),
    "arith.negf": lambda op, operand: _set_sign(operand, not _is_negative(operand)),
    "arith.maximumf": _make_min_max_evaluator(max, propagates_nan=True),
    "arith.minimumf": _make_min_max_evaluator(min, propagates_nan=True),
    "arith.maxnumf": _make_min_max_evaluator(max, propagates_nan=False),
    "arith.minnumf": _make_min_max_evaluator(min, propagates_nan=False),
    "arith.cmpf": _make_double_evaluator(_evaluate_cmpf),
    "math.absf": lambda op, operand: _set_sign(operand, False),
    "math.copysign": lambda op, lhs, rhs: _set_sign(lhs, _is_negative(rhs)),
    "math.ceil": _make_rounding_evaluator(math.ceil),
    "math.floor": _make_rounding_evaluator(math.floor),
    "math.trunc": _make_rounding_evaluator(math.trunc),
    "math.round": _make_rounding_evaluator(_round_half_away),
    "math.roundeven": _make_rounding_evaluator(round),
    "math.isfinite": _is_finite,
    "math.isnan": lambda op, operand: math.isnan(operand.value),
    "math.isinf": _make_double_evaluator(lambda op, float_type, x: math.isinf(x)),
    "math.isnormal": _make_double_evaluator(_is_normal),
    "math.powf": _make_libm_evaluator(math.pow),
    "math.log1p": _make_libm_evaluator(math.log1p, pole=(-1, -math.inf)),
}
EVALUATORS |= {
    f"math.{name}": _make_libm_evaluator(getattr(math, name)) for name in _LIBRARY_FUNCTIONS.split()
}
EVALUATORS |= {
    f"math.{name}": _make_libm_evaluator(getattr(math, name), pole=(0, -math.inf))
    for name in ("log", "log2", "log10")
}
