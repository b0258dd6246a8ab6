"""Replaces common math functions on vectors by polynomials, which need no call for each lane.

The coefficients, highest degree first, are minimax fits whose error is below 0.3 ulp of `f32`.
"""

import math
from collections.abc import Callable, Sequence
from functools import reduce

from pyopt.dialects import scf, vector
from pyopt.ir import Op, VectorType, f32, get_bit_width, get_element_type_or_self, get_shape, i1
from pyopt.rewrite import Rewriter
from pyopt.transforms.utils.expressions import Expr, replace_with_expansion

_EXP = (0.0013813159, 0.008369411, 0.041668456, 0.16666515, 0.49999994, 1, 1)
"""`exp(r)` for `|r| <= 0.35`."""
_LOG = (
    *(-0.076247886, 0.12907688, -0.13243395, 0.14181344, -0.16608976),
    *(0.20001996, -0.25001588, 0.33333325, -0.49999988),
)
"""`(log(1 + f) - f) / f**2` for `1 + f` between `sqrt(1/2)` and `sqrt(2)`."""
EXPM1_COEFFICIENTS = (0.0013882489, 0.008366692, 0.041667204, 0.16666542, 0.49999997)
"""`(exp(r) - 1 - r) / r**2` for `|r| <= 0.35`."""
_ERF = (7.889119e-05, -0.0008020841, 0.005189535, -0.026854444, 0.112836, -0.37612626, 0.12837917)
"""`erf(x) / x - 1` in `x**2`, for `|x| < 1`."""
_LOG_ERFC = (0.00018008008, -0.0028880462, 0.021607745, -0.10264145, -0.63866365, -1.1267862, -0.00041395423)
"""`log(1 - erf(x))` for `x` from 1 to 4."""
_SIN = (2.5935833e-06, -0.0001980417, 0.008332994, -0.16666657)
"""`(sin(r) / r - 1) / r**2` in `r**2`, for `|r| <= 0.52 pi`."""
_PI_TERMS = (3.1415927410125732, -8.742277657347586e-08, -3.4302490200117637e-15)
_MAX_REDUCIBLE_ANGLE = 2.0**18
"""For larger angles, subtracting multiples of `_PI_TERMS` loses accuracy."""
_LN2_HIGH = 0.693359375
_LN2_LOW = math.log(2) - _LN2_HIGH
_ROUNDING_SHIFT = 1.5 * 2**23
"""Adding it rounds a small number to an integer, which is then in the low bits of the sum."""
_MANTISSA_BITS = 23
_SIGN_BIT = 31
_ONE_BITS = 0x3F800000
_SQRT_HALF_BITS = 0x3F3504F3


def multiply_add(lhs: Expr, rhs: Expr | float, addend: Expr | float) -> Expr:
    return lhs.apply("math.fma", rhs, addend)


def evaluate_polynomial(coefficients: Sequence[float], x: Expr) -> Expr:
    leading_coefficient = x.create_constant(coefficients[0])
    return reduce(
        lambda accumulator, coefficient: multiply_add(accumulator, x, coefficient),
        coefficients[1:],
        leading_coefficient,
    )


def clamp_above(x: Expr, bound: float) -> Expr:
    """Return `min(x, bound)`, which is NaN if `x` is."""
    return x.compare("ogt", bound).select(bound, x)


def _round_to_power_of_two(x: Expr) -> tuple[Expr, Expr]:
    """Return the `n` for which `2**n` is nearest to the exponential of `x`, as a float and as an integer."""
    shifted_exponent = multiply_add(x, math.log2(math.e), _ROUNDING_SHIFT)
    shift_bits = x.create_constant(_ROUNDING_SHIFT).bitcast()
    return shifted_exponent - _ROUNDING_SHIFT, shifted_exponent.bitcast() - shift_bits


def _reduce_exp(x: Expr) -> tuple[Expr, Expr]:
    """Return `m` and the integer `n` for `x` such that `exp(x) = m * 2**n`."""
    power, exponent = _round_to_power_of_two(x)
    remainder = multiply_add(power, -_LN2_LOW, multiply_add(power, -_LN2_HIGH, x))
    return evaluate_polynomial(_EXP, remainder), exponent


def _create_power_of_two(exponent: Expr) -> Expr:
    return ((exponent << _MANTISSA_BITS) + _ONE_BITS).bitcast(f32)


def _approximate_normal_exp(x: Expr) -> Expr:
    """Return the exponential of `x` for `|x| < 87`."""
    mantissa, exponent = _reduce_exp(x)
    return mantissa * _create_power_of_two(exponent)


def _approximate_exp(x: Expr) -> Expr:
    x = clamp_above(x, 89)
    # Lanes that underflow compute exp(0), since processors are slow to produce subnormal numbers.
    is_zero = x.compare("olt", -104)
    mantissa, exponent = _reduce_exp(is_zero.select(0, x))
    # Two factors reach both the subnormal numbers and infinity.
    half_exponent = exponent.apply("arith.shrsi", 1)
    return is_zero.select(
        0, mantissa * _create_power_of_two(half_exponent) * _create_power_of_two(exponent - half_exponent)
    )


def _approximate_log(x: Expr) -> Expr:
    is_subnormal = x.compare("olt", 2.0**-126)
    bits = is_subnormal.select(x * 2.0**_MANTISSA_BITS, x).bitcast()
    exponent = (bits - _SQRT_HALF_BITS).apply("arith.shrsi", _MANTISSA_BITS)
    fraction = (bits - (exponent << _MANTISSA_BITS)).bitcast(f32) - 1
    power = is_subnormal.select(exponent - _MANTISSA_BITS, exponent).apply("arith.sitofp", result=f32)
    tail = multiply_add(fraction * fraction, evaluate_polynomial(_LOG, fraction), power * _LN2_LOW)
    return select_log_limits(x, multiply_add(power, _LN2_HIGH, tail + fraction))


def select_log_limits(x: Expr, logarithm: Expr) -> Expr:
    """Return `logarithm` where `x` is positive and finite, and the logarithm of `x` elsewhere."""
    result = x.compare("olt", math.inf).select(logarithm, x)
    return x.compare("olt", 0).select(math.nan, x.compare("oeq", 0).select(-math.inf, result))


def _approximate_log1p(x: Expr) -> Expr:
    """Return the logarithm of the rounded `1 + x`, plus the first-order term of the rounding error."""
    total = x + 1
    logarithm = _approximate_log(total)
    corrected = (logarithm + (x - (total - 1)) / total).copy_sign(x)
    return abs(logarithm).compare("olt", math.inf).select(corrected, logarithm)


def _approximate_shifted_sin(x: Expr, phase: float) -> Expr:
    """Return `sin(x + phase * pi)` for `x` from 0 to `_MAX_REDUCIBLE_ANGLE`."""
    shifted_multiple = multiply_add(x, 1 / math.pi, phase) + _ROUNDING_SHIFT
    multiple, remainder = shifted_multiple - _ROUNDING_SHIFT - phase, x
    for term in _PI_TERMS:
        remainder = multiply_add(multiple, -term, remainder)
    square = remainder * remainder
    sine = multiply_add(square * evaluate_polynomial(_SIN, square), remainder, remainder)
    return _flip_sign(sine, shifted_multiple.bitcast())


def _flip_sign(x: Expr, count: Expr) -> Expr:
    """Return `x * (-1)**count`."""
    return x.bitcast().apply("arith.xori", count << _SIGN_BIT).bitcast(f32)


def _approximate_sin(x: Expr) -> Expr:
    return _flip_sign(_approximate_shifted_sin(abs(x), 0), x.bitcast() >> _SIGN_BIT)


def _approximate_cos(x: Expr) -> Expr:
    return _approximate_shifted_sin(abs(x), 0.5)


def _approximate_tanh(x: Expr) -> Expr:
    """Return `t / (t + 2)` for `t = expm1(2 * |x|)`, with the sign of `x`. No range cancels."""
    magnitude = clamp_above(abs(x), 10)
    argument = magnitude + magnitude
    power, exponent = _round_to_power_of_two(argument)
    remainder = multiply_add(power, -math.log(2), argument)
    fraction = multiply_add(
        remainder * remainder, evaluate_polynomial(EXPM1_COEFFICIENTS, remainder), remainder
    )
    scale = _create_power_of_two(exponent)
    numerator = multiply_add(scale, fraction, scale - 1)
    return (numerator / (numerator + 2)).copy_sign(x)


def _approximate_erf(x: Expr) -> Expr:
    magnitude = clamp_above(abs(x), 4)
    small_result = multiply_add(magnitude, evaluate_polynomial(_ERF, magnitude * magnitude), magnitude)
    large_result = 1 - _approximate_normal_exp(evaluate_polynomial(_LOG_ERFC, magnitude))
    return magnitude.compare("olt", 1).select(small_result, large_result).copy_sign(x)


_APPROXIMATIONS: dict[str, Callable[[Expr], Expr]] = {
    "math.exp": _approximate_exp,
    "math.log": _approximate_log,
    "math.log1p": _approximate_log1p,
    "math.sin": _approximate_sin,
    "math.cos": _approximate_cos,
    "math.tanh": _approximate_tanh,
    "math.erf": _approximate_erf,
}


def _approximate_op(op: Op, operand: Expr) -> Expr:
    return _APPROXIMATIONS[op.name](operand.resize_float(f32)).resize_float(operand.element_type)


def _guard_large_angles(op: Op, rewriter: Rewriter) -> Op:
    """Keep the `math.sin` or `math.cos` `op` for irreducible angles, and return its clone for the others."""
    builder = rewriter.before(op)
    is_large = abs(Expr(op.operands[0], builder.value).resize_float(f32)).compare("ogt", _MAX_REDUCIBLE_ANGLE)
    condition = builder.value(vector.ReductionOp(is_large.value, kind="or", result=i1))
    branch, clones = builder.insert(scf.IfOp.build(condition, op.result_types)), []
    for region in branch.regions:
        clones.append(builder.at_end(region.entry).clone(op))
        builder.at_end(region.entry).insert(scf.YieldOp(clones[-1].results))
    rewriter.replace_with(op, branch)
    return clones[-1]


def has_approximable_elements(op: Op) -> bool:
    """Return whether the accuracy of `f32` suffices for the result of the math op `op`."""
    element_type = get_element_type_or_self(op.results[0].type)
    return element_type is f32 or get_bit_width(element_type) == 16


def approximate_math_ops(root: Op, rewriter: Rewriter, *, includes_scalars: bool = False) -> None:
    """Expand the supported math ops under `root` that are on vectors of `f32` or of a 16-bit float.

    `includes_scalars` also expands those on scalars of these types. `sin` and `cos` must have rank 1.

    %y = math.exp %x : vector<8xf32>    ->    %n = round(%x / ln 2);  %y = polynomial(%x - %n ln 2) * 2^%n
    """
    for op in root.walk_materialized():
        if op.name not in _APPROXIMATIONS:
            continue
        result_type = op.results[0].type
        element_type = get_element_type_or_self(result_type)
        if not isinstance(result_type, VectorType) and not (includes_scalars and result_type is element_type):
            continue
        if not has_approximable_elements(op):
            continue
        if op.name in ("math.sin", "math.cos"):
            if len(get_shape(result_type)) != 1:
                continue
            op = _guard_large_angles(op, rewriter)
        replace_with_expansion(op, _approximate_op, rewriter)
