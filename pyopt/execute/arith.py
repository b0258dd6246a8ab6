"""Semantics of the arith dialect."""

import operator
from collections.abc import Callable
from typing import Any

import numpy as np

from pyopt.dialects import arith
from pyopt.execute.combiners import COMBINERS, combine_arrays
from pyopt.execute.errors import UnsupportedOpError
from pyopt.execute.machine import Machine, executes
from pyopt.execute.numbers import (
    Data,
    get_dtype,
    map_elements,
    round_float,
    round_integers,
    to_signed,
    to_unsigned,
    widen_integers,
)
from pyopt.execute.scalars import (
    Evaluation,
    Formula,
    apply_fastmath_flags,
    register_float_op,
    register_scalar_op,
)
from pyopt.execute.tensor import execute_bitcast
from pyopt.execute.values import Array, Datum, expect_shape, select_elements
from pyopt.ir import FloatType, ShapedType, get_bit_width, get_element_type_or_self

_F64 = np.dtype(np.float64)


@executes(arith.ConstantOp, elementwise=True)
def execute_constant(machine: Machine, op: arith.ConstantOp) -> Array:
    return machine.get_constant(op.value)


@executes(arith.SelectOp, elementwise=True)
def execute_select(machine: Machine, op: arith.SelectOp) -> Datum:
    condition, true_value, false_value = machine.get_values(op.operands)
    if not isinstance(true_value, Array) or (not condition.shape and condition.undefined is None):
        return true_value if machine.defined(condition) else false_value
    if isinstance(op.result.type, ShapedType):
        for operand in (false_value, condition) if condition.shape else (false_value,):
            expect_shape(operand.shape, true_value.shape, "an operand")
    return select_elements(condition, true_value, false_value)


# Integers.


def _check_overflow(evaluation: Evaluation, formula: Formula, *operands: Data) -> None:
    """Poison the elements where the exact result of `formula` violates the op's overflow flags."""
    width = get_bit_width(evaluation.result_type)
    for flag in evaluation.op.properties.get("overflow_flags", ()):
        convert_integers, lower_bound = (
            (to_signed, -(1 << width >> 1)) if flag == "nsw" else (evaluation.unsigned, 0)
        )
        result = formula(
            *[widen_integers(convert_integers(data), 2 * evaluation.width + 1) for data in operands]
        )
        evaluation.poison(
            (result < lower_bound) | (result >= lower_bound + (1 << width)),
            f"an overflow that violates '{flag}'",
        )


def _register_wrapping_op(name: str, formula: Formula) -> None:
    @register_scalar_op(f"arith.{name}")
    def compute_result(evaluation: Evaluation, *operands: Data) -> Any:
        if evaluation.op.properties:
            _check_overflow(evaluation, formula, *operands)
        return formula(*map(to_signed, operands))


def _register_min_max_op(kind: str) -> None:
    @register_scalar_op(f"arith.{kind}")
    def compute_result(evaluation: Evaluation, a: Data, b: Data) -> Data:
        return combine_arrays(kind, evaluation.result_type, Array(a), Array(b)).data


def _get_shift_amount(evaluation: Evaluation, shift_operand: Data) -> Data:
    shift_amount = evaluation.unsigned(shift_operand)
    is_oversized = shift_amount >= evaluation.width
    evaluation.poison(is_oversized, "a shift amount of at least the bit width")
    return np.where(is_oversized, 0, shift_amount).astype(shift_amount.dtype)


@register_scalar_op("arith.shli")
def _shift_left(evaluation: Evaluation, a: Data, b: Data) -> Any:
    shift_amount = _get_shift_amount(evaluation, b)
    _check_overflow(evaluation, lambda x: x << widen_integers(shift_amount, 2 * evaluation.width + 1), a)
    return evaluation.unsigned(a) << shift_amount


@register_scalar_op("arith.shrui", "arith.shrsi")
def _shift_right(evaluation: Evaluation, a: Data, b: Data) -> Any:
    value = evaluation.unsigned(a) if evaluation.op.name.endswith(("ui", "u")) else to_signed(a)
    shift_amount = _get_shift_amount(evaluation, b).astype(value.dtype)
    if evaluation.op.properties.get("is_exact"):
        evaluation.poison(value >> shift_amount << shift_amount != value, "a shift that is not exact")
    return value >> shift_amount


def _register_division_op(name: str, select_result: Callable[[Any, Any, Any, Any], Any]) -> None:
    """Register `arith.<name>`. `select_result` takes the floored quotient, the remainder, whether
    truncation differs, and the divisor.
    """

    @register_scalar_op(f"arith.{name}")
    def compute_result(evaluation: Evaluation, a: Data, b: Data) -> Any:
        a, b = (
            (evaluation.unsigned(a), evaluation.unsigned(b))
            if name.endswith("ui")
            else (to_signed(a), to_signed(b))
        )
        evaluation.fail_if(b == 0, "division by zero")
        if name.endswith("si"):
            evaluation.fail_if(
                (a == -(1 << evaluation.width >> 1)) & (b == -1), "the signed division overflows"
            )
        b = np.where(b == 0, 1, b).astype(a.dtype)
        floor_quotient, remainder = np.asarray(a // b, a.dtype), np.asarray(a % b, a.dtype)
        if evaluation.op.properties.get("is_exact"):
            evaluation.poison(remainder != 0, "a division that is not exact")
        return select_result(
            floor_quotient, remainder, np.asarray((remainder != 0) & ((a < 0) != (b < 0))), b
        )


@register_scalar_op("arith.addui_extended")
def _add_extended(evaluation: Evaluation, a: Data, b: Data) -> tuple[Any, Any]:
    wide_sum = widen_integers(evaluation.unsigned(a), evaluation.width + 1) + widen_integers(
        evaluation.unsigned(b), evaluation.width + 1
    )
    return wide_sum, wide_sum >> evaluation.width


@register_scalar_op("arith.mulsi_extended", "arith.mului_extended")
def _multiply_extended(evaluation: Evaluation, a: Data, b: Data) -> tuple[Any, Any]:
    convert_integers = to_signed if "mulsi" in evaluation.op.name else evaluation.unsigned
    product = widen_integers(convert_integers(a), 2 * evaluation.width) * widen_integers(
        convert_integers(b), 2 * evaluation.width
    )
    return product, product >> evaluation.width


@register_scalar_op("arith.cmpi")
def _compare_integers(evaluation: Evaluation, a: Data, b: Data) -> Any:
    predicate = evaluation.op.properties["predicate"]
    convert_integers = evaluation.unsigned if predicate[0] == "u" else to_signed
    return getattr(operator, predicate[-2:])(convert_integers(a), convert_integers(b))


@register_scalar_op("arith.cmpf")
def _compare_floats(evaluation: Evaluation, a: Data, b: Data) -> Any:
    predicate, is_unordered = evaluation.op.properties["predicate"], np.isnan(a) | np.isnan(b)
    if predicate in ("false", "true"):
        return np.full_like(is_unordered, predicate == "true")
    if predicate in ("ord", "uno"):
        return is_unordered == (predicate == "uno")
    return np.where(is_unordered, predicate[0] == "u", getattr(operator, predicate[1:])(a, b))


# Conversions.


@register_scalar_op("arith.extui", "arith.index_castui", "arith.extsi", "arith.index_cast")
def _extend_integer(evaluation: Evaluation, a: Data) -> Data:
    return evaluation.unsigned(a) if evaluation.op.name.endswith("ui") else to_signed(a)


@register_scalar_op("arith.sitofp", "arith.uitofp")
def _convert_to_float(evaluation: Evaluation, a: Data) -> Data:
    value = to_signed(a) if evaluation.op.name == "arith.sitofp" else evaluation.unsigned(a)
    return round_integers(value, get_dtype(evaluation.result_type))


@register_scalar_op("arith.fptosi", "arith.fptoui")
def _convert_to_integer(evaluation: Evaluation, a: Data) -> Data:
    width, truncated_value = get_bit_width(evaluation.result_type), np.trunc(round_float(a, _F64))
    range_size = np.ldexp(1.0, width)
    lower_bound, upper_bound = (
        (-range_size / 2, range_size / 2) if evaluation.op.name == "arith.fptosi" else (0, range_size)
    )
    is_in_range = (
        (truncated_value >= lower_bound) & (truncated_value < upper_bound) & np.isfinite(truncated_value)
    )
    evaluation.poison(~is_in_range, "a float that the integer type cannot hold")
    truncated_value = np.where(is_in_range, truncated_value, 0)
    return (
        map_elements(int, object, truncated_value)
        if width > 64
        else truncated_value.astype(np.int64 if lower_bound else np.uint64)
    )


@register_scalar_op("arith.extf", "arith.truncf")
def _resize_float(evaluation: Evaluation, a: Data) -> Data:
    result_type, mode = (
        evaluation.result_type,
        evaluation.op.properties.get("roundingmode", "to_nearest_even"),
    )
    assert isinstance(result_type, FloatType)
    may_skip = evaluation.machine.settings.wide_floats and "contract" in evaluation.op.properties.get(
        "fastmath", ()
    )
    if evaluation.op.name == "arith.extf" or may_skip:
        return a
    if result_type.format.non_finite_encoding == "finite":
        evaluation.poison(np.isnan(a), "a NaN that the float type cannot hold")
    nearest_value = round_float(a, get_dtype(result_type))
    if mode == "to_nearest_even":
        return nearest_value
    if result_type.format.non_finite_encoding != "ieee":
        raise UnsupportedOpError(
            f"expected a type with IEEE infinities for the rounding mode {mode}, but got {result_type}"
        )
    # Magnitudes are ordered as their bits are, so the two candidates are neighbours.
    value, bits = round_float(a, _F64), to_unsigned(nearest_value, result_type.width)
    toward_zero_bits = bits - np.asarray(abs(round_float(nearest_value, _F64)) > abs(value)).astype(
        bits.dtype
    )
    toward_zero_value, away_from_zero_value = [
        round_float(np.asarray(bit_pattern).view(nearest_value.dtype), _F64)
        for bit_pattern in (toward_zero_bits, toward_zero_bits + 1)
    ]
    if mode == "to_nearest_away":
        return np.where(
            value - toward_zero_value == away_from_zero_value - value,
            away_from_zero_value,
            round_float(nearest_value, _F64),
        )
    is_away_from_zero = {"upward": value > 0, "downward": value < 0, "toward_zero": np.array(False)}[mode]
    return np.where(is_away_from_zero & (toward_zero_value != value), away_from_zero_value, toward_zero_value)


@register_scalar_op("arith.scaling_extf", "arith.scaling_truncf")
def _resize_scaled_float(evaluation: Evaluation, a: Data, scale: Data) -> Data:
    op = evaluation.op
    is_extension = isinstance(op, arith.ScalingExtFOp)
    dtype = get_dtype(get_element_type_or_self((op.results if is_extension else op.operands)[0].type))
    power_of_two = round_float(scale, get_dtype(FloatType("f8E8M0FNU")))
    value, factor = [round_float(round_float(operand, dtype), _F64) for operand in (a, power_of_two)]
    scaled_value = np.asarray(value * factor) if is_extension else round_float(value / factor, dtype)
    apply_fastmath_flags(evaluation, op.properties.get("fastmath") or frozenset(), [factor, scaled_value])
    return scaled_value if is_extension else _resize_float(evaluation, scaled_value)


executes(arith.BitcastOp, elementwise=True)(execute_bitcast)

_INTEGER_OPS: dict[str, Formula] = {
    "addi": operator.add,
    "subi": operator.sub,
    "muli": operator.mul,
    "andi": operator.and_,
    "ori": operator.or_,
    "xori": operator.xor,
    "trunci": lambda a: a,
}
for _name, _compute in _INTEGER_OPS.items():
    _register_wrapping_op(_name, _compute)
for _name in COMBINERS:
    if _name.startswith(("max", "min")):
        _register_min_max_op(_name)
for _sign in ("si", "ui"):
    _register_division_op(f"div{_sign}", lambda floor, rest, differs, b: floor + differs)
    _register_division_op(f"rem{_sign}", lambda floor, rest, differs, b: rest - b * differs)
    _register_division_op(f"ceildiv{_sign}", lambda floor, rest, differs, b: floor + np.asarray(rest != 0))
_register_division_op("floordivsi", lambda floor, rest, differs, b: floor)
register_float_op("arith.addf", operator.add)
register_float_op("arith.subf", operator.sub)
register_float_op("arith.mulf", operator.mul)
register_float_op("arith.divf", operator.truediv)
register_float_op("arith.negf", operator.neg)
register_float_op("arith.remf", np.fmod)
