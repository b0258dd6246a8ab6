"""Replaces powers, and the relatives of `exp` and `log`, on vectors by polynomials in `f64`.

The wider type absorbs the error of scaling a logarithm or an exponent, and has no overflow or subnormal
number in the range of `f32`.
"""

import math
from collections.abc import Callable

from pyopt.dialects import arith
from pyopt.ir import Op, VectorType, f32, f64
from pyopt.rewrite import Rewriter
from pyopt.transforms.math.approximation import (
    EXPM1_COEFFICIENTS,
    clamp_above,
    evaluate_polynomial,
    has_approximable_elements,
    multiply_add,
    select_log_limits,
)
from pyopt.transforms.math.expand_ops import create_power
from pyopt.transforms.utils.expressions import Expr, replace_with_expansion

_ATANH_COEFFICIENTS = tuple(1 / denominator for denominator in range(13, 0, -2))
"""`atanh(s) / s` in `s**2`, to 2e-12 for `|s| <= 0.172`."""
_MAX_EXPONENT = 200
"""Past it, the exponential is 0 or infinite in `f32`."""
_MANTISSA_BITS = 52
_ROUNDING_SHIFT = 1.5 * 2**_MANTISSA_BITS
"""Adding it rounds a small number to an integer, which is then in the low bits of the sum."""
_ONE_BITS = 0x3FF0_0000_0000_0000
_SQRT_HALF_BITS = 0x3FE6_A09E_667F_3BCD


def _split_exp(x: Expr) -> tuple[Expr, Expr]:
    """Return a power of two `scale` and a small `fraction` such that `exp(x) = scale * (1 + fraction)`."""
    x = clamp_above(abs(x), _MAX_EXPONENT).copy_sign(x)
    shifted_exponent = multiply_add(x, math.log2(math.e), _ROUNDING_SHIFT)
    remainder = multiply_add(shifted_exponent - _ROUNDING_SHIFT, -math.log(2), x)
    tail = evaluate_polynomial(EXPM1_COEFFICIENTS, remainder)
    scale = ((shifted_exponent.bitcast() << _MANTISSA_BITS) + _ONE_BITS).bitcast(f64)
    return scale, multiply_add(remainder * remainder, tail, remainder)


def _compute_exp(x: Expr) -> Expr:
    scale, fraction = _split_exp(x)
    return multiply_add(scale, fraction, scale)


def _compute_expm1(x: Expr) -> Expr:
    scale, fraction = _split_exp(x)
    return multiply_add(scale, fraction, scale - 1).copy_sign(x)


def _compute_sinh(x: Expr) -> Expr:
    growth = _compute_expm1(abs(x))
    return ((growth + growth / (growth + 1)) * 0.5).copy_sign(x)


def _compute_cosh(x: Expr) -> Expr:
    exponential = _compute_exp(x)
    return (exponential + 1 / exponential) * 0.5


def _compute_log(x: Expr) -> Expr:
    """Return `n * log(2) + 2 * atanh((m - 1) / (m + 1))` for `x = m * 2**n` with `m` near 1."""
    bits = x.bitcast()
    biased_exponent = (bits + (_ONE_BITS - _SQRT_HALF_BITS)) >> _MANTISSA_BITS
    mantissa = (bits - (biased_exponent << _MANTISSA_BITS) + _ONE_BITS).bitcast(f64)
    # AVX2 has no conversion from `i64`.
    shifted_exponent = (biased_exponent + x.create_constant(_ROUNDING_SHIFT).bitcast()).bitcast(f64)
    exponent = shifted_exponent - (_ROUNDING_SHIFT + x.float_format.bias)
    ratio = (mantissa - 1) / (mantissa + 1)
    mantissa_log = (ratio + ratio) * evaluate_polynomial(_ATANH_COEFFICIENTS, ratio * ratio)
    return select_log_limits(x, multiply_add(exponent, math.log(2), mantissa_log))


_FUNCTIONS: dict[str, Callable[[Expr], Expr]] = {
    "math.exp2": lambda x: _compute_exp(x * math.log(2)),
    "math.expm1": _compute_expm1,
    "math.sinh": _compute_sinh,
    "math.cosh": _compute_cosh,
    "math.log2": lambda x: _compute_log(x) * math.log2(math.e),
    "math.log10": lambda x: _compute_log(x) * math.log10(math.e),
}


def _expand_op(op: arith.FastMathOp, operand: Expr, exponent: Expr | None = None) -> Expr:
    wide_operand = operand.resize_float(f64)
    if exponent is None:
        result = _FUNCTIONS[op.name](wide_operand)
    else:
        result = create_power(op, wide_operand, exponent, _compute_exp, _compute_log)
    # A vector has no direct conversion to a 16-bit float.
    return result.resize_float(f32).resize_float(operand.element_type)


def approximate_exponentials(root: Op, rewriter: Rewriter) -> None:
    """Expand the supported math ops under `root` that are on vectors of `f32` or of a 16-bit float.

    %z = math.powf %x, %y : vector<8xf32>    ->    %z = truncf (exp (extf %y * log (extf %x)))
    """
    for op in root.walk_materialized():
        if op.name in _FUNCTIONS or op.name == "math.powf":
            if isinstance(op.results[0].type, VectorType) and has_approximable_elements(op):
                replace_with_expansion(op, _expand_op, rewriter)
