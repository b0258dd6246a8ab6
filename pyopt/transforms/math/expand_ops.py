"""Expands math ops into arith ops and more basic math ops.

An expansion may round differently, but it keeps the results for signed zeros, infinities and NaN.
"""

import math
from collections.abc import Callable, Sequence

from pyopt.dialects import arith
from pyopt.dialects.math import ClampFOp, FmaOp
from pyopt.ir import (
    FloatAttr,
    FloatType,
    IntegerAttr,
    IntegerType,
    Op,
    TransformError,
    get_bit_width,
    get_element_type_or_self,
)
from pyopt.rewrite import PatternSet, Rewriter, pattern
from pyopt.rewrite.greedy import apply_patterns
from pyopt.transforms.utils.expressions import Expr, has_static_shapes, replace_with_expansion

type _Function = Callable[[Expr], Expr]


def _expand_ctlz(op: Op, x: Expr) -> Expr:
    """Count leading zeros by binary search: shift `x` left whenever its top `step` bits are zero."""
    width = get_bit_width(x.element_type)
    shifted_value, zero_count = x, x.create_constant(0)
    for step in (1 << power for power in reversed(range((width - 1).bit_length()))):
        is_clear = shifted_value.compare("ule", (1 << width - step) - 1)
        next_count, next_shifted = zero_count + step, shifted_value << step
        shifted_value, zero_count = (
            is_clear.select(next_shifted, shifted_value),
            is_clear.select(next_count, zero_count),
        )
    return x.compare("eq", 0).select(width, zero_count)


def _compute_exponential_halves(magnitude: Expr) -> tuple[Expr, Expr]:
    """Return `exp(magnitude) / 2` and `exp(-magnitude) / 2`, without overflow for a large `magnitude`."""
    is_large = magnitude.compare("ogt", (magnitude.float_format.bias - 1) * math.log(2))
    first_factor = is_large.select(magnitude * 0.5, magnitude).apply("math.exp")
    second_factor = is_large.select(first_factor, 1)
    return first_factor * 0.5 * second_factor, 0.5 / first_factor / second_factor


def _expand_sinh(op: Op, x: Expr) -> Expr:
    magnitude = abs(x)
    half_exp, half_exp_inverse = _compute_exponential_halves(magnitude)
    t = magnitude.apply("math.expm1")
    return (
        magnitude.compare("olt", 1).select((t + t / (t + 1)) * 0.5, half_exp - half_exp_inverse).copy_sign(x)
    )


def _expand_cosh(op: Op, x: Expr) -> Expr:
    half_exp, half_exp_inverse = _compute_exponential_halves(abs(x))
    return half_exp + half_exp_inverse


def _expand_tanh(op: Op, x: Expr) -> Expr:
    t = (abs(x) * -2).apply("math.expm1")
    return (t / (t + 2)).copy_sign(x)


def _select_logarithm_if_large(x: Expr, small_result: Expr) -> Expr:
    """Return `log(2 * x)` where 1 is negligible beside `x * x`, else `small_result`."""
    is_large = x.compare("ogt", 2.0 ** (x.float_format.precision // 2 + 1))
    return is_large.select(x.apply("math.log") + math.log(2), small_result)


def _expand_asinh(op: Op, x: Expr) -> Expr:
    magnitude, square = abs(x), x * x
    small_result = (magnitude + square / ((square + 1).apply("math.sqrt") + 1)).apply("math.log1p")
    return _select_logarithm_if_large(magnitude, small_result).copy_sign(x)


def _expand_acosh(op: Op, x: Expr) -> Expr:
    t = x - 1
    small_result = (t + t.apply("math.sqrt") * (x + 1).apply("math.sqrt")).apply("math.log1p")
    return _select_logarithm_if_large(x, small_result)


def _expand_atanh(op: Op, x: Expr) -> Expr:
    magnitude = abs(x)
    return ((magnitude * 2 / (1 - magnitude)).apply("math.log1p") * 0.5).copy_sign(x)


def _round_with(x: Expr, round_small: Callable[[Expr], Expr]) -> Expr:
    """Return `round_small(abs(x))` with the sign of `x`, or `x` if it is too large to have a fraction."""
    magnitude = abs(x)
    has_fraction = magnitude.compare("olt", 2.0**x.float_format.fraction_bits)
    return has_fraction.select(round_small(magnitude).copy_sign(x), x)


def _truncate(x: Expr) -> Expr:
    integer_value = x.apply("arith.fptosi", result=IntegerType(max(32, get_bit_width(x.element_type))))
    return integer_value.apply("arith.sitofp", result=x.element_type)


def _expand_ceil(op: Op, x: Expr) -> Expr:
    def round_small(magnitude: Expr) -> Expr:
        truncated_value = _truncate(magnitude)
        return x.compare("ogt", truncated_value).select(truncated_value + 1, truncated_value)

    return _round_with(x, round_small)


def _expand_round(op: Op, x: Expr) -> Expr:
    def round_small(magnitude: Expr) -> Expr:
        truncated_value = _truncate(magnitude)
        return (magnitude - truncated_value).compare("oge", 0.5).select(truncated_value + 1, truncated_value)

    return _round_with(x, round_small)


def _expand_roundeven(op: Op, x: Expr) -> Expr:
    """Round `x` by adding and subtracting the smallest power of two whose unit in the last place is 1."""
    offset = 2.0**x.float_format.fraction_bits
    return _round_with(x, lambda magnitude: magnitude + offset - offset)


def _raise_to_constant(base: Expr, exponent: int) -> Expr:
    """Return `base` to the power `exponent`, by repeated squaring."""
    product: Expr | None = None
    for bit_index in range(abs(exponent).bit_length()):
        base = base * base if bit_index else base
        if abs(exponent) >> bit_index & 1:
            product = base if product is None else base * product
    if product is None:
        return base.create_constant(1)
    return 1 / product if exponent < 0 else product


def _create_exp(x: Expr) -> Expr:
    return x.apply("math.exp")


def _create_log(x: Expr) -> Expr:
    return x.apply("math.log")


def _raise_magnitude(
    base: Expr, exponent: Expr, is_odd: Expr, exp: _Function = _create_exp, log: _Function = _create_log
) -> Expr:
    """Return `abs(base)` to the power `exponent`, with the sign of `base` where `is_odd`."""
    magnitude = abs(base)
    power = exp(exponent.resize_float(base.element_type) * log(magnitude))
    power = (exponent.compare("oeq", 0) | magnitude.compare("oeq", 1)).select(1, power)
    return is_odd.select(power.copy_sign(base), power)


def _expand_fpowi(op: Op, base: Expr, exponent: Expr) -> Expr:
    if isinstance(constant := arith.get_constant_scalar(exponent.value), IntegerAttr):
        return _raise_to_constant(base, constant.signed)
    if not isinstance(exponent.element_type, IntegerType):
        exponent = exponent.apply("arith.index_cast", result=IntegerType(64))
    is_odd = (exponent & 1).compare("ne", 0)
    return _raise_magnitude(base, exponent.apply("arith.sitofp", result=base.element_type), is_odd)


def create_power(
    op: arith.FastMathOp,
    base: Expr,
    exponent: Expr,
    exp: _Function = _create_exp,
    log: _Function = _create_log,
) -> Expr:
    """Return the result of the `math.powf` `op` in the type of `base`, from the functions `exp` and `log`."""
    constant = arith.get_constant_scalar(exponent.value)
    exponent_value = constant.value if isinstance(constant, FloatAttr) else math.nan
    if exponent_value in (-2, -1, 0, 1, 2, 3):
        return _raise_to_constant(base, int(exponent_value))
    if abs(exponent_value) == 0.5:
        root = base.apply("math.sqrt")
        if not {"nsz", "ninf"} <= op.fastmath:
            root = base.compare("oeq", -math.inf).select(math.inf, abs(root))
        return root if exponent_value > 0 else 1 / root
    floor, half_exponent = exponent.apply("math.floor"), exponent * 0.5
    is_odd = floor.compare("oeq", exponent) & half_exponent.apply("math.floor").compare("one", half_exponent)
    is_invalid = floor.compare("une", exponent) & base.compare("olt", 0) & base.compare("ogt", -math.inf)
    return is_invalid.select(math.nan, _raise_magnitude(base, exponent, is_odd, exp, log))


def _expand_fma(op: FmaOp, a: Expr, b: Expr, c: Expr) -> Expr:
    return a * b + c


def _expand_clampf(op: ClampFOp, x: Expr, low: Expr, high: Expr) -> Expr:
    capped_value = x.apply("arith.minimumf", high, fastmath=op.fastmath)
    return capped_value.apply("arith.maximumf", low, fastmath=op.fastmath)


_EXPANSIONS: dict[str, Callable[..., Expr]] = {
    "acosh": _expand_acosh,
    "asinh": _expand_asinh,
    "atanh": _expand_atanh,
    "ceil": _expand_ceil,
    "clampf": _expand_clampf,
    "cosh": _expand_cosh,
    "ctlz": _expand_ctlz,
    "exp2": lambda op, x: (x * math.log(2)).apply("math.exp"),
    "fma": _expand_fma,
    "fpowi": _expand_fpowi,
    "powf": create_power,
    "round": _expand_round,
    "roundeven": _expand_roundeven,
    "rsqrt": lambda op, x: 1 / x.apply("math.sqrt"),
    "sinh": _expand_sinh,
    "tan": lambda op, x: x.apply("math.sin") / x.apply("math.cos"),
    "tanh": _expand_tanh,
}


def _is_expandable(op: Op) -> bool:
    element_type = get_element_type_or_self(op.results[0].type)
    if isinstance(element_type, FloatType):
        # The formulas rely on infinities and signed zeros.
        is_supported = element_type.format.non_finite_encoding == "ieee"
    else:
        is_supported = isinstance(element_type, IntegerType) and element_type.width > 0
    return is_supported and (has_static_shapes(op) or isinstance(op, FmaOp | ClampFOp))


def expand_math_ops(root: Op, rewriter: Rewriter, mnemonics: Sequence[str] = ()) -> None:
    """Expand the math ops under `root` that are named in `mnemonics`, or all that have an expansion.

    %r = math.rsqrt %x    ->    %s = math.sqrt %x
                                %r = arith.divf %one, %s
    """
    for mnemonic in mnemonics:
        if mnemonic not in _EXPANSIONS:
            raise TransformError(
                f"expected each of 'ops' to be one of {', '.join(_EXPANSIONS)}, but got {mnemonic!r}",
                root.location,
            )
    expansions = {f"math.{mnemonic}": _EXPANSIONS[mnemonic] for mnemonic in mnemonics or _EXPANSIONS}

    @pattern(arith.ScalarOp)
    def expand_op(op: Op, rewriter: Rewriter) -> bool:
        if op.name not in expansions or not _is_expandable(op):
            return False
        replace_with_expansion(op, expansions[op.name], rewriter)
        return True

    apply_patterns(root, PatternSet(expand_op), rewriter)
