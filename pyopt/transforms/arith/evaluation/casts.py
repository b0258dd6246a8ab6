"""Constant evaluation of arith casts on scalars."""

import math
from collections.abc import Callable

from pyopt.ir import (
    FloatAttr,
    FloatType,
    IntegerAttr,
    Op,
    ScalarAttr,
    get_bit_width,
    get_element_type_or_self,
)
from pyopt.transforms.arith.evaluation.floats import get_exact_double, round_to_float_type
from pyopt.transforms.arith.evaluation.integers import get_integer_range


def _get_float_result_type(op: Op) -> FloatType:
    result_type = get_element_type_or_self(op.results[0].type)
    assert isinstance(result_type, FloatType)
    return result_type


def _convert_int_to_float(op: Op, value: int) -> FloatAttr | None:
    result_type = _get_float_result_type(op)
    if result_type.format.non_finite_encoding != "ieee":
        return round_to_float_type(value, result_type) if value.bit_length() <= 53 else None
    return FloatAttr.from_bits(result_type.format.encode_ratio(value < 0, abs(value)), result_type)


def _convert_float_to_int(op: Op, operand: FloatAttr, signed: bool) -> int | None:
    value = get_exact_double(operand)
    if value is None or not math.isfinite(value):
        return None
    return int(value) if int(value) in get_integer_range(get_bit_width(op.results[0].type), signed) else None


def _convert_float_to_float(op: Op, operand: FloatAttr) -> FloatAttr | None:
    """Return `operand` in the result type of `op` if that is exact in every rounding mode, or `None`."""
    value = get_exact_double(operand)
    if value is None or (result := round_to_float_type(value, _get_float_result_type(op))) is None:
        return None
    return result if result.value == value or math.isnan(value) else None


def _evaluate_bitcast(op: Op, operand: ScalarAttr) -> FloatAttr | int:
    bits = operand.unsigned if isinstance(operand, IntegerAttr) else operand.bits
    result_type = get_element_type_or_self(op.results[0].type)
    return FloatAttr.from_bits(bits, result_type) if isinstance(result_type, FloatType) else bits


EVALUATORS: dict[str, Callable[..., FloatAttr | int | None]] = {
    **dict.fromkeys(
        ("arith.extui", "arith.trunci", "arith.index_castui"), lambda op, operand: operand.unsigned
    ),
    **dict.fromkeys(("arith.extsi", "arith.index_cast"), lambda op, operand: operand.signed),
    **dict.fromkeys(("arith.extf", "arith.truncf"), _convert_float_to_float),
    "arith.uitofp": lambda op, operand: _convert_int_to_float(op, operand.unsigned),
    "arith.sitofp": lambda op, operand: _convert_int_to_float(op, operand.signed),
    "arith.fptoui": lambda op, operand: _convert_float_to_int(op, operand, signed=False),
    "arith.fptosi": lambda op, operand: _convert_float_to_int(op, operand, signed=True),
    "arith.bitcast": _evaluate_bitcast,
}
