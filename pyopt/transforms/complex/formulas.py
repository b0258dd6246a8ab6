"""Complex functions as arith and math ops on pairs of real and imaginary parts."""

import math
from collections.abc import Callable, Sequence

from pyopt.ir import Type, f32, get_bit_width
from pyopt.transforms.utils.expressions import Expr

type Pair = tuple[Expr, Expr]


def _select_pair(condition: Expr, if_true: tuple[Expr | float, Expr | float], if_false: Pair) -> Pair:
    return condition.select(if_true[0], if_false[0]), condition.select(if_true[1], if_false[1])


def _is_zero(z: Pair) -> Expr:
    return z[0].compare("oeq", 0) & z[1].compare("oeq", 0)


def _is_infinite(x: Expr) -> Expr:
    return abs(x).compare("oeq", math.inf)


def _multiply(z: Pair, w: Pair) -> Pair:
    (a, b), (c, d) = z, w
    return a * c - b * d, b * c + a * d


def _divide_algebraically(z: Pair, w: Pair) -> Pair:
    (a, b), (c, d) = z, w
    norm = c * c + d * d
    return (a * c + b * d) / norm, (b * c - a * d) / norm


def _divide(z: Pair, w: Pair) -> Pair:
    """Divide by Smith's method, which does not square `w`. Zeros and infinities follow C's Annex G."""
    (a, b), (c, d) = z, w
    is_tall = abs(c).compare("olt", abs(d))
    # Multiplying both operands by -i makes the divisor's real part the larger one.
    p, q = _select_pair(is_tall, (b, -a), z)
    larger_part, smaller_part = _select_pair(is_tall, (d, -c), w)
    # Halving all parts keeps the sums finite.
    is_huge = _get_larger_magnitude((_get_larger_magnitude(z), larger_part)).compare(
        "ogt", 2.0 ** min(c.float_format.bias - 1, 1023)
    )
    scale = is_huge.select(0.5, c.create_constant(1))
    ratio, p, q = smaller_part / larger_part, p * scale, q * scale
    norm = larger_part * scale + smaller_part * scale * ratio
    quotient = (p + q * ratio) / norm, (q - p * ratio) / norm

    def get_direction(x: Expr) -> Expr:
        return _is_infinite(x).select(1, x.create_constant(0)).copy_sign(x)

    def is_finite(pair: Pair) -> Expr:
        return abs(pair[0]).compare("olt", math.inf) & abs(pair[1]).compare("olt", math.inf)

    infinity = c.create_constant(math.inf).copy_sign(c)
    x, y = _multiply((get_direction(a), get_direction(b)), (c, -d))
    recovered_quotient = _select_pair(
        (_is_infinite(a) | _is_infinite(b)) & is_finite(w), (x * math.inf, y * math.inf), quotient
    )
    x, y = _multiply(z, (get_direction(c), -get_direction(d)))
    recovered_quotient = _select_pair(
        (_is_infinite(c) | _is_infinite(d)) & is_finite(z), (x * 0, y * 0), recovered_quotient
    )
    recovered_quotient = _select_pair(_is_zero(w), (infinity * a, infinity * b), recovered_quotient)
    is_nan = quotient[0].compare("uno", quotient[0]) & quotient[1].compare("uno", quotient[1])
    return _select_pair(is_nan, recovered_quotient, quotient)


def _get_larger_magnitude(z: Pair) -> Expr:
    return abs(z[0]).apply("arith.maximumf", abs(z[1]))


def _factor_magnitude(z: Pair) -> Pair:
    """Return `m`, the magnitude of the larger part of `z`, and `r` such that `abs(z) = m * sqrt(1 + r)`."""
    larger_magnitude = (_is_infinite(z[0]) | _is_infinite(z[1])).select(math.inf, _get_larger_magnitude(z))
    ratio = abs(z[0]).apply("arith.minimumf", abs(z[1])) / larger_magnitude
    return larger_magnitude, ratio.compare("uno", ratio).select(0, ratio * ratio)


def _compute_abs(z: Pair) -> Expr:
    larger_magnitude, ratio = _factor_magnitude(z)
    return larger_magnitude * (ratio + 1).apply("math.sqrt")


def _compute_angle(z: Pair) -> Expr:
    return z[1].apply("math.atan2", z[0])


def _compute_sign(z: Pair) -> Pair:
    larger_magnitude, ratio = _factor_magnitude(z)
    root = (ratio + 1).apply("math.sqrt")
    return _select_pair(_is_zero(z), z, (z[0] / larger_magnitude / root, z[1] / larger_magnitude / root))


def _multiply_keeping_zero(factor: Expr, large_factor: Expr) -> Expr:
    """Return `factor * large`, which is zero if `factor` is, even where `large_factor` has overflowed."""
    return factor * factor.compare("oeq", 0).select(
        large_factor.create_constant(1).copy_sign(large_factor), large_factor
    )


def _compute_exp(z: Pair) -> Pair:
    a, b = z
    # `exp(a)` may overflow although its product with the sine or cosine does not.
    is_large = a.compare("ogt", (a.float_format.bias - 1) * math.log(2))
    first_factor = is_large.select(a * 0.5, a).apply("math.exp")
    second_factor = is_large.select(first_factor, 1)
    imaginary = b.compare("oeq", 0).select(b, first_factor * b.apply("math.sin") * second_factor)
    return first_factor * b.apply("math.cos") * second_factor, imaginary


def _compute_expm1(z: Pair) -> Pair:
    (a, b), (real, imaginary) = z, _compute_exp(z)
    sine = (b * 0.5).apply("math.sin")
    near_zero = a.apply("math.expm1") * b.apply("math.cos") - sine * sine * 2
    return a.compare("olt", 1).select(near_zero, real - 1), imaginary


def _compute_log(z: Pair) -> Pair:
    larger_magnitude, ratio = _factor_magnitude(z)
    return larger_magnitude.apply("math.log") + ratio.apply("math.log1p") * 0.5, _compute_angle(z)


def _compute_log1p(z: Pair) -> Pair:
    a, b = z
    real, imaginary = _compute_log((a + 1, b))
    near_zero = (a * (a + 2) + b * b).apply("math.log1p") * 0.5
    return _get_larger_magnitude(z).compare("olt", 0.5).select(near_zero, real), imaginary


def _compute_sqrt(z: Pair) -> Pair:
    a, b = z
    # Scaling by a power of four prevents overflow and underflow, and is exact to undo.
    root_scale = _get_larger_magnitude(z).compare("ogt", 1).select(0.5, a.create_constant(2))
    scale = root_scale * root_scale
    larger_part = ((abs(a) * scale + _compute_abs((a * scale, b * scale))) * 0.5).apply(
        "math.sqrt"
    ) / root_scale
    smaller_part = _is_zero(z).select(0, abs(b) / (larger_part * 2))
    real, imaginary = _select_pair(
        a.compare("olt", 0), (smaller_part, larger_part), (larger_part, smaller_part)
    )
    return _select_pair(_is_infinite(b), (math.inf, b), (real, imaginary.copy_sign(b)))


def _compute_rsqrt(z: Pair) -> Pair:
    return _divide((z[0].create_constant(1), z[0].create_constant(0)), _compute_sqrt(z))


def _multiply_hyperbolic(even_factor: Expr, odd_factor: Expr, x: Expr) -> Pair:
    """Return `even_factor * cosh(x)` and `odd_factor * sinh(x)`."""
    return (
        _multiply_keeping_zero(even_factor, x.apply("math.cosh")),
        _multiply_keeping_zero(odd_factor, x.apply("math.sinh")),
    )


def _compute_tanh(z: Pair) -> Pair:
    """Return tanh of `z` by Kahan's formula, or its limit where the result's real part rounds to 1 or -1."""
    a, b = z
    tangent, sinh = b.apply("math.tan"), a.apply("math.sinh")
    secant_squared = tangent * tangent + 1
    norm = secant_squared * sinh * sinh + 1
    real = secant_squared * (sinh * sinh + 1).apply("math.sqrt") * sinh / norm
    limit = a.create_constant(1).copy_sign(a), tangent / secant_squared * 4 * (abs(a) * -2).apply("math.exp")
    is_large = abs(a).compare("ogt", a.float_format.precision * math.log(2) / 2 + 1)
    return _select_pair(is_large, limit, (real, tangent / norm))


def _compute_tan(z: Pair) -> Pair:
    imaginary, real = _compute_tanh((z[1], z[0]))
    return real, imaginary


def _compute_pow(z: Pair, w: Pair) -> Pair:
    power = _compute_exp(_multiply(w, _compute_log(z)))
    power = _select_pair(_is_zero(z) & w[0].compare("ogt", 0), (0, 0), power)
    return _select_pair(_is_zero(w), (1, 0), power)


def _compute_powi(z: Pair, exponent: Expr) -> Pair:
    float_exponent = exponent.apply("arith.sitofp", result=z[0].element_type)
    return _compute_pow(z, (float_exponent, float_exponent.create_constant(0)))


def _compute_atan2(y: Pair, x: Pair) -> Pair:
    (a, b), (c, d) = _multiply(y, y), _multiply(x, x)
    real, imaginary = _compute_log(_divide((x[0] - y[1], x[1] + y[0]), _compute_sqrt((a + c, b + d))))
    return imaginary, -real


type Formula = Callable[..., Pair | Expr]

_BASIC_FORMULAS: dict[str, Formula] = {
    "complex.add": lambda z, w: (z[0] + w[0], z[1] + w[1]),
    "complex.sub": lambda z, w: (z[0] - w[0], z[1] - w[1]),
    "complex.mul": _multiply,
    "complex.neg": lambda z: (-z[0], -z[1]),
    "complex.conj": lambda z: (z[0], -z[1]),
    "complex.eq": lambda z, w: z[0].compare("oeq", w[0]) & z[1].compare("oeq", w[1]),
    "complex.neq": lambda z, w: z[0].compare("une", w[0]) | z[1].compare("une", w[1]),
}
_COMPOUND_FORMULAS: dict[str, Formula] = {
    "complex.abs": _compute_abs,
    "complex.angle": _compute_angle,
    "complex.atan2": _compute_atan2,
    "complex.cos": lambda z: _multiply_hyperbolic(z[0].apply("math.cos"), -z[0].apply("math.sin"), z[1]),
    "complex.div": _divide,
    "complex.exp": _compute_exp,
    "complex.expm1": _compute_expm1,
    "complex.log": _compute_log,
    "complex.log1p": _compute_log1p,
    "complex.pow": _compute_pow,
    "complex.powi": _compute_powi,
    "complex.rsqrt": _compute_rsqrt,
    "complex.sign": _compute_sign,
    "complex.sin": lambda z: _multiply_hyperbolic(z[0].apply("math.sin"), z[0].apply("math.cos"), z[1]),
    "complex.sqrt": _compute_sqrt,
    "complex.tan": _compute_tan,
    "complex.tanh": _compute_tanh,
}
FORMULA_NAMES = _BASIC_FORMULAS.keys() | _COMPOUND_FORMULAS.keys()


def build_formula(name: str, operands: Sequence[Pair | Expr], *, scales_division: bool = True) -> Pair | Expr:
    """Return the result of the op `name` on `operands`. A long formula on narrow floats is computed in f32.

    Without `scales_division`, `complex.div` uses the textbook formula, which overflows early.
    """
    if name in _BASIC_FORMULAS:
        return _BASIC_FORMULAS[name](*operands)
    formula: Formula = (
        _divide_algebraically if name == "complex.div" and not scales_division else _COMPOUND_FORMULAS[name]
    )
    assert isinstance(operands[0], tuple)
    part_type = operands[0][0].element_type
    compute_type = f32 if get_bit_width(part_type) < 32 else part_type
    result = formula(
        *[
            operand if isinstance(operand, Expr) else resize_parts(operand, compute_type)
            for operand in operands
        ]
    )
    return result.resize_float(part_type) if isinstance(result, Expr) else resize_parts(result, part_type)


def resize_parts(z: Pair, part_type: Type) -> Pair:
    return z[0].resize_float(part_type), z[1].resize_float(part_type)
