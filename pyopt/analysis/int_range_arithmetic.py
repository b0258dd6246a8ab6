"""Integer operations on ranges. An execution that is undefined or yields poison does not widen a result."""

import operator
from collections.abc import Callable, Collection, Sequence
from functools import partial

from pyopt.interfaces.int_range import Bounds, IntRange, get_type_bounds
from pyopt.ir import AffineBinary, AffineConstant, AffineDim, AffineExpr, AffineMap, AffineSymbol, index

type _Operator = Callable[[int, int], int]
type RangeFunction = Callable[[IntRange, IntRange], IntRange]


def _evaluate_corners(function: _Operator, lhs: Bounds, rhs: Bounds) -> Bounds:
    """Return the bounds of `function`, which must be monotonic in each operand."""
    corner_values = [function(lhs_bound, rhs_bound) for lhs_bound in lhs for rhs_bound in rhs]
    return min(corner_values), max(corner_values)


def infer_wrapping_op(
    function: _Operator, lhs: IntRange, rhs: IntRange, overflow_flags: Collection[str] = ()
) -> IntRange:
    """Return the range of an addition, subtraction, multiplication or left shift of `lhs` and `rhs`."""
    result = IntRange.from_width(lhs.width)
    is_shift = function is operator.lshift
    if is_shift and rhs.unsigned[1] >= lhs.width:
        return result
    for is_signed, overflow_flag in ((False, "nuw"), (True, "nsw")):
        rhs_bounds = rhs.get_bounds(is_signed and not is_shift)
        lower_bound, upper_bound = _evaluate_corners(function, lhs.get_bounds(is_signed), rhs_bounds)
        type_minimum, type_maximum = get_type_bounds(lhs.width, is_signed)
        if overflow_flag in overflow_flags:
            lower_bound, upper_bound = max(lower_bound, type_minimum), min(upper_bound, type_maximum)
        if type_minimum <= lower_bound and upper_bound <= type_maximum:
            result = result.intersection(IntRange.from_bounds(lhs.width, lower_bound, upper_bound))
    return result


def _infer_monotonic_op(function: _Operator, signed: bool, lhs: IntRange, rhs: IntRange) -> IntRange:
    bounds = _evaluate_corners(function, lhs.get_bounds(signed), rhs.get_bounds(signed))
    return IntRange.from_bounds(lhs.width, *bounds)


def _divide_up(lhs: int, rhs: int) -> int:
    return -(-lhs // rhs)


def _divide_toward_zero(lhs: int, rhs: int) -> int:
    return lhs // rhs if (lhs < 0) == (rhs < 0) else _divide_up(lhs, rhs)


def _infer_division(function: _Operator, signed: bool, lhs: IntRange, rhs: IntRange) -> IntRange:
    lower_bound, upper_bound = rhs.get_bounds(signed)
    if not signed and upper_bound:
        lower_bound = max(lower_bound, 1)
    if lower_bound <= 0 <= upper_bound:
        return IntRange.from_width(lhs.width)
    return IntRange.from_bounds(
        lhs.width, *_evaluate_corners(function, lhs.get_bounds(signed), (lower_bound, upper_bound))
    )


def _infer_remainder(divide: _Operator, signed: bool, lhs: IntRange, rhs: IntRange) -> IntRange:
    """Return the range of the remainder of `divide`. A floor division must have a positive divisor."""
    (lower_bound, upper_bound), divisor_bounds = lhs.get_bounds(signed), rhs.get_bounds(signed)
    modulus = max(map(abs, divisor_bounds))
    if not modulus or (signed and divisor_bounds[0] <= 0 <= divisor_bounds[1]):
        return IntRange.from_width(lhs.width)
    if divisor_bounds[0] == divisor_bounds[1] and (quotient := divide(lower_bound, modulus)) == divide(
        upper_bound, modulus
    ):
        return IntRange.from_bounds(
            lhs.width, lower_bound - quotient * modulus, upper_bound - quotient * modulus
        )
    if divide is operator.floordiv:
        return IntRange.from_bounds(
            lhs.width, 0, modulus - 1 if lower_bound < 0 else min(upper_bound, modulus - 1)
        )
    return IntRange.from_bounds(
        lhs.width, 1 - modulus if lower_bound < 0 else 0, modulus - 1 if upper_bound > 0 else 0
    )


def _infer_right_shift(signed: bool, lhs: IntRange, rhs: IntRange) -> IntRange:
    if rhs.unsigned[1] >= lhs.width:
        return IntRange.from_width(lhs.width)
    bounds = _evaluate_corners(operator.rshift, lhs.get_bounds(signed), rhs.unsigned)
    return IntRange.from_bounds(lhs.width, *bounds)


def _infer_bitwise_op(function: _Operator, lhs: IntRange, rhs: IntRange) -> IntRange:
    # The bits above the highest one in which the bounds differ are the same in all values.
    lhs_mask, rhs_mask = [
        (1 << operator.xor(*operand_range.unsigned).bit_length()) - 1 for operand_range in (lhs, rhs)
    ]
    lhs_minimum, rhs_minimum = lhs.unsigned[0], rhs.unsigned[0]
    if function is operator.xor:
        mask = lhs_mask | rhs_mask
        return IntRange.from_bounds(
            lhs.width, (lhs_minimum ^ rhs_minimum) & ~mask, lhs_minimum ^ rhs_minimum | mask
        )
    lower_bound, upper_bound = (
        function(lhs_minimum & ~lhs_mask, rhs_minimum & ~rhs_mask),
        function(lhs_minimum | lhs_mask, rhs_minimum | rhs_mask),
    )
    return IntRange.from_bounds(lhs.width, lower_bound, upper_bound)


BINARY_RANGE_FUNCTIONS: dict[str, RangeFunction] = {
    "add": partial(infer_wrapping_op, operator.add),
    "sub": partial(infer_wrapping_op, operator.sub),
    "mul": partial(infer_wrapping_op, operator.mul),
    "shl": partial(infer_wrapping_op, operator.lshift),
    "divu": partial(_infer_division, operator.floordiv, False),
    "divs": partial(_infer_division, _divide_toward_zero, True),
    "ceildivu": partial(_infer_division, _divide_up, False),
    "ceildivs": partial(_infer_division, _divide_up, True),
    "floordivs": partial(_infer_division, operator.floordiv, True),
    "remu": partial(_infer_remainder, operator.floordiv, False),
    "rems": partial(_infer_remainder, _divide_toward_zero, True),
    "maxu": partial(_infer_monotonic_op, max, False),
    "maxs": partial(_infer_monotonic_op, max, True),
    "minu": partial(_infer_monotonic_op, min, False),
    "mins": partial(_infer_monotonic_op, min, True),
    "shru": partial(_infer_right_shift, False),
    "shrs": partial(_infer_right_shift, True),
    "and": partial(_infer_bitwise_op, operator.and_),
    "or": partial(_infer_bitwise_op, operator.or_),
    "xor": partial(_infer_bitwise_op, operator.xor),
}
"""By the mnemonic of the `index` op. The `arith` op has the suffix `i`."""


def infer_cast(source: IntRange, width: int, signed: bool) -> IntRange:
    """Return the range after a truncation, or a `signed` or unsigned extension, to `width` bits."""
    if width > source.width:
        return IntRange.from_bounds(width, *source.get_bounds(signed))
    return IntRange.from_bounds(width, *source.unsigned).intersection(
        IntRange.from_bounds(width, *source.signed)
    )


def infer_comparison(predicate: str, lhs: IntRange, rhs: IntRange) -> IntRange:
    """Return the `i1` range of the comparison of `lhs` and `rhs` with `predicate`, such as `slt`."""
    if predicate in ("eq", "ne"):
        bound_pairs = ((lhs.signed, rhs.signed), (lhs.unsigned, rhs.unsigned))
        if any(
            lhs_bounds[1] < rhs_bounds[0] or rhs_bounds[1] < lhs_bounds[0]
            for lhs_bounds, rhs_bounds in bound_pairs
        ):
            return IntRange.from_bounds(1, predicate == "ne", predicate == "ne")
        if lhs.constant is None or lhs.constant != rhs.constant:
            return IntRange.from_width(1)
        return IntRange.from_bounds(1, predicate == "eq", predicate == "eq")
    is_signed = predicate[0] == "s"
    bounds = _evaluate_corners(
        getattr(operator, predicate[1:]), lhs.get_bounds(is_signed), rhs.get_bounds(is_signed)
    )
    return IntRange.from_bounds(1, *bounds)


_AFFINE_MNEMONICS = {"+": "add", "*": "mul", "floordiv": "floordivs", "ceildiv": "ceildivs"}


def infer_affine_map(affine_map: AffineMap, operands: Sequence[IntRange], is_max: bool = False) -> IntRange:
    """Return the range of the minimum, or with `is_max` the maximum, of the results of `affine_map`."""

    def infer_expr(expr: AffineExpr) -> IntRange:
        match expr:
            case AffineConstant(value):
                return IntRange.from_bounds(index.width, value, value)
            case AffineDim(position):
                return operands[position]
            case AffineSymbol(position):
                return operands[affine_map.dim_count + position]
        assert isinstance(expr, AffineBinary)
        lhs, rhs = infer_expr(expr.lhs), infer_expr(expr.rhs)
        if expr.operator not in ("+", "*") and rhs.signed[0] <= 0:
            return IntRange.from_width(index.width)
        if expr.operator == "mod":
            return _infer_remainder(operator.floordiv, True, lhs, rhs)
        return BINARY_RANGE_FUNCTIONS[_AFFINE_MNEMONICS[expr.operator]](lhs, rhs)

    result, *other_ranges = [infer_expr(expr) for expr in affine_map.results] or [
        IntRange.from_width(index.width)
    ]
    for other_range in other_ranges:
        result = BINARY_RANGE_FUNCTIONS["maxs" if is_max else "mins"](result, other_range)
    return result
