"""Semantics of tosa's elementwise ops and reductions."""

import math
from typing import Any

import numpy as np

from pyopt.dialects import tosa
from pyopt.execute.errors import UndefinedBehavior
from pyopt.execute.numbers import Data, get_dtype, is_float, map_elements, round_float, round_integers
from pyopt.execute.tosa.formulas import (
    Formula,
    apply_scale,
    expect_range,
    get_width,
    register_formula,
    saturate,
)
from pyopt.ir import FloatType, Op, i1


def _register_function(op_class: type[Op], function: Formula) -> None:
    register_formula(op_class)(lambda op, *data: function(*data))


_FUNCTIONS: dict[type[Op], Formula] = {
    tosa.AbsOp: np.abs,
    tosa.AddOp: np.add,
    tosa.SubOp: np.subtract,
    tosa.PowOp: np.power,
    tosa.CeilOp: np.ceil,
    tosa.FloorOp: np.floor,
    tosa.CosOp: np.cos,
    tosa.SinOp: np.sin,
    tosa.ExpOp: np.exp,
    tosa.LogOp: np.log,
    tosa.TanhOp: np.tanh,
    tosa.ErfOp: lambda data: map_elements(math.erf, float, data),
    tosa.ReciprocalOp: lambda data: 1 / data,
    tosa.RsqrtOp: lambda data: 1 / np.sqrt(data),
    tosa.SigmoidOp: lambda data: 1 / (1 + np.exp(-data)),
    tosa.BitwiseNotOp: np.invert,
    tosa.BitwiseAndOp: np.bitwise_and,
    tosa.BitwiseOrOp: np.bitwise_or,
    tosa.BitwiseXorOp: np.bitwise_xor,
    tosa.LogicalNotOp: np.logical_not,
    tosa.LogicalAndOp: np.logical_and,
    tosa.LogicalOrOp: np.logical_or,
    tosa.LogicalXorOp: np.logical_xor,
    tosa.EqualOp: np.equal,
    tosa.GreaterOp: np.greater,
    tosa.GreaterEqualOp: np.greater_equal,
    tosa.SelectOp: np.where,
}
for _op_class, _function in _FUNCTIONS.items():
    _register_function(_op_class, _function)


def get_extremum_function(op: tosa.NanModeOp, data: Data, *, is_maximum: bool) -> np.ufunc:
    """Return the NumPy function for the maximum or minimum of `data` under the NaN mode of `op`."""
    if op.nan_mode == "IGNORE" and is_float(data.dtype):
        return np.fmax if is_maximum else np.fmin
    return np.maximum if is_maximum else np.minimum


@register_formula(tosa.MaximumOp, tosa.MinimumOp)
def compute_extremum(op: tosa.NanModeOp, lhs: Data, rhs: Data) -> Any:
    return get_extremum_function(op, lhs, is_maximum=isinstance(op, tosa.MaximumOp))(lhs, rhs)


@register_formula(tosa.ClampOp)
def compute_clamp(op: tosa.ClampOp, data: Data) -> Any:
    return np.minimum(get_extremum_function(op, data, is_maximum=True)(data, op.bounds[0]), op.bounds[1])


@register_formula(tosa.IntDivOp)
def compute_quotient(op: Op, lhs: Data, rhs: Data) -> Any:
    if not np.all(rhs):
        raise UndefinedBehavior("expected a nonzero divisor, but got 0")
    return abs(lhs) // abs(rhs) * np.where((lhs < 0) != (rhs < 0), -1, 1)


@register_formula(tosa.LogicalLeftShiftOp, tosa.LogicalRightShiftOp, tosa.ArithmeticRightShiftOp)
def compute_shift(op: tosa.BinaryOp, data: Data, shift: Data) -> Any:
    width = get_width(op.input1)
    expect_range(shift, 0, width - 1, "a shift")
    if isinstance(op, tosa.LogicalLeftShiftOp):
        return data << shift
    if isinstance(op, tosa.ArithmeticRightShiftOp):
        signed_data = (data + 2 ** (width - 1)) % 2**width - 2 ** (width - 1)
        return (signed_data + ((1 << shift) >> 1) * op.round) >> shift
    return data % 2**width >> shift


@register_formula(tosa.ClzOp)
def count_leading_zeros(op: tosa.ClzOp, data: Data) -> Any:
    width = get_width(op.input1)
    return map_elements(lambda value: width - (int(value) % 2**width).bit_length(), int, data)


@register_formula(tosa.MulOp)
def compute_product(op: Op, lhs: Data, rhs: Data, shift: Data) -> Any:
    return (
        apply_scale(lhs, rhs, shift[0], "SINGLE_ROUND") if shift[0] and not is_float(lhs.dtype) else lhs * rhs
    )


@register_formula(tosa.NegateOp)
def compute_negation(op: tosa.NegateOp, data: Data, input_zp: Data, output_zp: Data) -> Any:
    return -data if is_float(data.dtype) else saturate(input_zp[0] + output_zp[0] - data, op.output)


@register_formula(tosa.CastOp)
def compute_cast(op: tosa.CastOp, data: Data) -> Any:
    target = tosa.get_element_type(op.output)
    if target is i1:
        return data != 0
    if isinstance(target, FloatType):
        return (round_float if is_float(data.dtype) else round_integers)(data, get_dtype(target))
    if not is_float(data.dtype):
        return data
    if np.isnan(data).any():
        raise UndefinedBehavior(f"expected a number to convert to {target}, but got NaN")
    return saturate(map_elements(int, object, np.rint(np.clip(data, -(2.0**128), 2.0**128))), op.output)


@register_formula(tosa.TableOp)
def look_up_elements(op: tosa.TableOp, data: Data, table: Data) -> Any:
    if get_width(op.input1) == 8:
        expect_range(data + 128, 0, len(table) - 1, "a table index")
        return table[data + 128]
    table_index, fraction = np.divmod(data + 32768, 128)
    expect_range(table_index + 1, 1, len(table) - 1, "a table index")
    return table[table_index] * (128 - fraction) + table[table_index + 1] * fraction


@register_formula(tosa.ApplyScaleOp)
def compute_scaled_value(op: tosa.ApplyScaleOp, value: Data, multiplier: Data, shift: Data) -> Any:
    return apply_scale(value, multiplier, shift, op.rounding_mode)


@register_formula(tosa.RescaleOp)
def compute_rescale(
    op: tosa.RescaleOp, data: Data, multiplier: Data, shift: Data, input_zp: Data, output_zp: Data
) -> Any:
    if op.input_unsigned or tosa.is_unsigned(op.input1):
        data, input_zp = data % 2 ** get_width(op.input1), input_zp % 2 ** get_width(op.input1)
    if op.output_unsigned or tosa.is_unsigned(op.output):
        output_zp = output_zp % 2 ** get_width(op.output)
    if not op.per_channel:
        multiplier, shift = multiplier[0], shift[0]
    scaled_data = apply_scale(data - input_zp[0], multiplier, shift, op.rounding_mode)
    expect_range(scaled_data + int(output_zp[0]), -(2**31), 2**31 - 1, "a scaled value")
    return saturate(scaled_data + int(output_zp[0]), op.output, op.output_unsigned)


_COMBINERS: dict[type[Op], np.ufunc] = {
    tosa.ReduceSumOp: np.add,
    tosa.ReduceProductOp: np.multiply,
    tosa.ReduceAllOp: np.bitwise_and,
    tosa.ReduceAnyOp: np.bitwise_or,
}


def _expect_elements(op: tosa.AxisOp, data: Data) -> None:
    if op.axis >= data.ndim or not data.shape[op.axis]:
        raise UndefinedBehavior(f"expected elements along axis {op.axis}, but got the shape {data.shape}")


@register_formula(tosa.ReduceOp)
def compute_reduction(op: tosa.ReduceOp, data: Data) -> Any:
    if not isinstance(op, tosa.NanModeOp):
        return _COMBINERS[type(op)].reduce(data, op.axis, keepdims=True)
    _expect_elements(op, data)
    function = get_extremum_function(op, data, is_maximum=op.name == tosa.ReduceMaxOp.name)
    return function.reduce(data, op.axis, keepdims=True)


@register_formula(tosa.ArgMaxOp)
def compute_argmax(op: tosa.ArgMaxOp, data: Data) -> Any:
    _expect_elements(op, data)
    if op.nan_mode == "IGNORE" and is_float(data.dtype):
        data = np.where(np.isnan(data), -np.inf, data)
    return np.argmax(data, op.axis)
