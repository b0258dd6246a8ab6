"""Mathematical functions. Those of floats are computed in `f64` and then rounded."""

import math
from fractions import Fraction
from typing import Any

import numpy as np

from pyopt.execute.numbers import Data, map_elements, round_float, round_to_odd, to_signed
from pyopt.execute.scalars import Evaluation, Formula, register_float_op, register_scalar_op
from pyopt.ir import FloatType, get_element_type_or_self

_F64 = np.dtype(np.float64)


def _round_half_away(x: Data) -> Data:
    integer_part = np.trunc(x)
    return np.copysign(integer_part + np.copysign(abs(x - integer_part) >= 0.5, x), x)


_SAME_NAME = (
    "cbrt ceil copysign cos cosh exp exp2 expm1 floor log log10 log1p log2 sin sinh sqrt tan tanh trunc"
)
_FUNCTIONS: dict[str, Formula] = {
    **{name: getattr(np, name) for name in f"{_SAME_NAME} isfinite isinf isnan".split()},
    **{
        f"a{name}": getattr(np, f"arc{name}")
        for name in ("cos", "cosh", "sin", "sinh", "tan", "tanh", "tan2")
    },
    "absf": np.abs,
    "clampf": lambda x, low, high: np.maximum(np.minimum(x, high), low),
    "erf": lambda x: map_elements(math.erf, float, x),
    "erfc": lambda x: map_elements(math.erfc, float, x),
    "powf": np.float_power,
    "round": _round_half_away,
    "roundeven": np.rint,
    "rsqrt": lambda x: 1 / np.sqrt(x),
    "sincos": lambda x: (np.sin(x), np.cos(x)),
}
for _name, _function in _FUNCTIONS.items():
    register_float_op(f"math.{_name}", _function, in_double=True)


@register_scalar_op("math.isnormal")
def _is_normal(evaluation: Evaluation, x: Data) -> Any:
    element_type = get_element_type_or_self(evaluation.op.operands[0].type)
    assert isinstance(element_type, FloatType)
    return np.isfinite(x) & (abs(round_float(x, _F64)) >= 2.0 ** (1 - element_type.format.bias))


def _compute_exact_fma(a: float, b: float, c: float) -> float:
    if not (math.isfinite(a) and math.isfinite(b)):
        return a * b + c
    if not math.isfinite(c):
        return c
    exact_sum = Fraction(a) * Fraction(b) + Fraction(c)
    try:
        return float(exact_sum) if exact_sum else a * b + c
    except OverflowError:
        return math.inf if exact_sum > 0 else -math.inf


@register_scalar_op("math.fma")
def compute_fma(evaluation: Evaluation, a: Data, b: Data, c: Data) -> Any:
    if evaluation.machine.settings.wide_floats:
        return a * b + c
    if a.dtype == _F64:
        return map_elements(_compute_exact_fma, float, a, b, c)
    product, addend = round_float(a, _F64) * round_float(b, _F64), round_float(c, _F64)
    rounded_sum = np.asarray(product + addend)
    rounded_addend = rounded_sum - product
    return round_to_odd(rounded_sum, (product - (rounded_sum - rounded_addend)) + (addend - rounded_addend))


@register_scalar_op("math.fpowi")
def _compute_fpowi(evaluation: Evaluation, base: Data, exponent: Data) -> Any:
    base, exponent = round_float(base, _F64), to_signed(exponent)
    magnitude = np.float_power(abs(base), exponent.astype(_F64))
    return np.where(exponent & 1, np.copysign(magnitude, base), magnitude)


@register_scalar_op("math.absi")
def _compute_absi(evaluation: Evaluation, x: Data) -> Any:
    return abs(to_signed(x))


@register_scalar_op("math.ipowi")
def _compute_ipowi(evaluation: Evaluation, base: Data, exponent: Data) -> Data:
    base, exponent, modulus = to_signed(base), to_signed(exponent), 1 << evaluation.width
    evaluation.fail_if((base == 0) & (exponent < 0), "division by zero")
    return map_elements(
        lambda x, n: pow(x, abs(n), modulus) if n >= 0 or abs(x) == 1 else 0, object, base, exponent
    )


_BIT_COUNTS: dict[str, Formula] = {
    "math.ctlz": lambda x, width: width - x.bit_length(),
    "math.cttz": lambda x, width: (x & -x).bit_length() - 1 if x else width,
    "math.ctpop": lambda x, width: x.bit_count(),
}


@register_scalar_op(*_BIT_COUNTS)
def _count_bits(evaluation: Evaluation, x: Data) -> Data:
    return map_elements(
        _BIT_COUNTS[evaluation.op.name], object, evaluation.unsigned(x), np.asarray(evaluation.width)
    )
