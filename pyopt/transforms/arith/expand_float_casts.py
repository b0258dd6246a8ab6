"""Expansions of `arith.extf` and `arith.truncf` on bf16, f8E8M0FNU and f4E2M1FN into integer ops."""

from itertools import pairwise

from pyopt.ir import FloatType, IntegerType, Op, f32, get_bit_width, get_element_type_or_self, i32
from pyopt.transforms.utils.expressions import Expr

_I4, _I8, _I16 = IntegerType(4), IntegerType(8), IntegerType(16)
_F4_MAGNITUDES = (0.0, 0.5, 1.0, 1.5, 2.0, 3.0, 4.0, 6.0)
"""The non-negative values of f4E2M1FN, indexed by their bits."""
_F32_SMALLEST_SCALE = 0x0040_0000
"""The bits of 2^-127, the smallest f8E8M0FNU, which is subnormal in f32."""
_F32_INFINITY = 0x7F80_0000


def _get_result_type(op: Op) -> FloatType:
    result_type = get_element_type_or_self(op.results[0].type)
    assert isinstance(result_type, FloatType)
    return result_type


def extend_bf16(op: Op, operand: Expr) -> Expr:
    return (operand.bitcast().apply("arith.extui", result=i32) << 16).bitcast(f32)


def truncate_to_bf16(op: Op, operand: Expr) -> Expr:
    """Round `operand` to nearest even by adding a bias to the bits. A carry into the exponent is correct."""
    is_nan, bits = operand.compare("une", operand), operand.bitcast()
    shift = bits.create_constant(16)
    rounded_bits = ((bits + (((bits >> shift) & 1) + 0x7FFF)) >> shift).apply("arith.trunci", result=_I16)
    return is_nan.select(0x7FC0, rounded_bits).bitcast(_get_result_type(op))


def extend_f8e8m0(op: Op, operand: Expr) -> Expr:
    result_type, exponent = _get_result_type(op), operand.bitcast()
    nan_exponent = exponent.create_constant(-1)
    nan_bits, shift = operand.create_constant(-1, i32), operand.create_constant(23, i32)
    bits = exponent.apply("arith.extui", result=i32) << shift
    if result_type.format.exponent_bits >= 8:
        bits = exponent.compare("eq", 0).select(_F32_SMALLEST_SCALE, bits)
    return exponent.compare("eq", nan_exponent).select(nan_bits, bits).bitcast(f32).resize_float(result_type)


def truncate_to_f8e8m0(op: Op, operand: Expr) -> Expr:
    """Round `operand` to the nearest power of two, ties upward. Negative and infinite values yield NaN."""
    f32_value = operand.resize_float(f32)
    bits = f32_value.bitcast()
    if get_bit_width(operand.element_type) > 32:
        # Round toward zero, so that the first rounding does not create a tie.
        bits = f32_value.resize_float(operand.element_type).compare("ogt", operand).select(bits - 1, bits)
    exponent = (bits.apply("arith.minui", _F32_INFINITY) + (1 << 22)) >> 23
    exponent = bits.compare("ult", _F32_SMALLEST_SCALE * 3 // 2).select(0, exponent)
    return exponent.apply("arith.trunci", result=_I8).bitcast(_get_result_type(op))


def extend_f4e2m1(op: Op, operand: Expr) -> Expr:
    bits = operand.bitcast()
    magnitude_bits, result = bits & 7, operand.create_constant(0, _get_result_type(op))
    for encoding, magnitude in enumerate(_F4_MAGNITUDES[1:], 1):
        result = magnitude_bits.compare("eq", encoding).select(magnitude, result)
    return bits.compare("slt", 0).select(-result, result)


def truncate_to_f4e2m1(op: Op, operand: Expr) -> Expr:
    """Compare `operand` with each midpoint of two f4E2M1FN values. Ties go to even; overflow saturates."""
    operand = operand.resize_float(f32) if get_bit_width(operand.element_type) < 32 else operand
    is_negative = operand.bitcast().compare("slt", 0)
    magnitude, bits = is_negative.select(-operand, operand), operand.create_constant(0, _I4)
    for encoding, (lower_magnitude, upper_magnitude) in enumerate(pairwise(_F4_MAGNITUDES), 1):
        bits = magnitude.compare(
            "ugt" if encoding % 2 else "uge", (lower_magnitude + upper_magnitude) / 2
        ).select(encoding, bits)
    return is_negative.select(bits | -8, bits).bitcast(_get_result_type(op))
