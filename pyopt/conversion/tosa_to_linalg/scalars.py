"""The scalar computation of each elementwise tosa op."""

import math

from pyopt.conversion.tosa_common.builder import (
    Builder,
    get_signless_element_type,
    get_value_range,
    is_float,
)
from pyopt.conversion.tosa_common.driver import make_lowering_error
from pyopt.dialects import tosa
from pyopt.ir import FloatType, IntegerType, Op, Type, Value, get_bit_width, i1, i8, i32, i64

# The op for floats, for signed integers and for unsigned integers. A `:` precedes a comparison's predicate.
_SCALAR_OPS = {
    name: tuple(scalar_ops.split())
    for name, scalar_ops in {
        "add": "addf addi addi",
        "sub": "subf subi subi",
        "intdiv": "- divsi divui",
        "maximum": "maximumf maxsi maxui",
        "minimum": "minimumf minsi minui",
        "equal": ":oeq :eq :eq",
        "greater": ":ogt :sgt :ugt",
        "greater_equal": ":oge :sge :uge",
        "select": "select select select",
        "bitwise_and": "- andi andi",
        "bitwise_or": "- ori ori",
        "bitwise_xor": "- xori xori",
        "logical_and": "- andi andi",
        "logical_or": "- ori ori",
        "logical_xor": "- xori xori",
        "logical_left_shift": "- shli shli",
        "logical_right_shift": "- shrui shrui",
        "clz": "- math.ctlz math.ctlz",
        "pow": "math.powf - -",
        "reduce_sum": "addf addi addi",
        "reduce_product": "mulf muli muli",
        "reduce_max": "maximumf maxsi maxui",
        "reduce_min": "minimumf minsi minui",
        "reduce_all": "- andi andi",
        "reduce_any": "- ori ori",
    }.items()
} | {
    name: (f"math.{name}", "-", "-")
    for name in ("ceil", "cos", "erf", "exp", "floor", "log", "rsqrt", "sin", "tanh")
}


def get_scalar_op_name(op: Op) -> str | None:
    """Return the single scalar op that computes `op`: `-` for invalid types, `None` if it takes several."""
    names, source = _SCALAR_OPS.get(op.name.removeprefix("tosa.")), op.operands[0]
    return None if names is None else names[0 if is_float(source) else 2 if tosa.is_unsigned(source) else 1]


def _scales_unsigned_input(op: Op) -> bool:
    """Return whether `op` passes an unsigned input to `tosa.apply_scale`, which is signed."""
    if isinstance(op, tosa.MulOp):
        return tosa.is_unsigned(op.input1) and tosa.get_constant_splat(op.shift) != 0
    return isinstance(op, tosa.RescaleOp) and (op.input_unsigned or tosa.is_unsigned(op.input1))


def check_element_types(op: Op) -> None:
    """Raise `TransformError` if `op` has no definition for the element type of its input."""
    source = op.operands[0]
    needs_floats = isinstance(op, tosa.ReciprocalOp | tosa.SigmoidOp | tosa.FourierOp)
    if get_scalar_op_name(op) == "-" or (needs_floats and not is_float(source)):
        raise make_lowering_error(
            op, f"expected {'integers' if is_float(source) else 'floats'}, but got {source.type}"
        )
    if _scales_unsigned_input(op) and (width := get_bit_width(tosa.get_element_type(source))) >= 32:
        raise make_lowering_error(op, f"expected an unsigned input of fewer than 32 bits, but got {width}")
    if isinstance(op, tosa.TableOp):
        types_text = " ".join(str(tosa.get_element_type(value)) for value in (*op.operands, op.output))
        if types_text not in ("i8 i8 i8", "i16 i16 i32"):
            raise make_lowering_error(
                op, f"expected element types i8 i8 i8 or i16 i16 i32, but got {types_text}"
            )


def ignore_nan(builder: Builder, lhs: Value, rhs: Value, result: Value) -> Value:
    """Return `result`, or the other operand if `lhs` or `rhs` is NaN."""
    lhs_is_nan, rhs_is_nan = builder.create_cmp("uno", lhs, lhs), builder.create_cmp("uno", rhs, rhs)
    return builder("select", rhs_is_nan, lhs, builder("select", lhs_is_nan, rhs, result))


def _convert_float_to_integer(builder: Builder, value: Value, target: Type, unsigned: bool) -> Value:
    source, name = value.type_as(FloatType), "fptoui" if unsigned else "fptosi"
    lower_bound, upper_bound = get_value_range(target, unsigned)
    rounded_value = builder("math.roundeven", value)
    if upper_bound + 1 > source.format.get_largest_finite():
        # Only the infinities exceed the range.
        if unsigned:
            rounded_value = builder("maximumf", rounded_value, builder.create_constant(0, source))
        result = builder(name, rounded_value, result=target)
        if get_value_range(source)[1] != math.inf:
            return result
        infinities = builder.create_constants((math.inf, -math.inf), source)
        is_overflow, is_underflow = (
            builder.create_cmp("ueq", rounded_value, infinity) for infinity in infinities
        )
        min_value, max_value = builder.create_constants((lower_bound, upper_bound), target)
        return builder("select", is_underflow, min_value, builder("select", is_overflow, max_value, result))
    min_value = builder.create_constant(lower_bound, source)
    if source.format.decode(source.format.encode(float(upper_bound))) == upper_bound:
        return builder(
            name,
            builder.create_clamp(rounded_value, min_value, builder.create_constant(upper_bound, source)),
            result=target,
        )
    exclusive_bound, max_value = (
        builder.create_constant(upper_bound + 1, source),
        builder.create_constant(upper_bound, target),
    )
    result = builder(name, builder("maximumf", rounded_value, min_value), result=target)
    return builder("select", builder.create_cmp("uge", rounded_value, exclusive_bound), max_value, result)


def _compute_cast(builder: Builder, op: tosa.CastOp, value: Value) -> Value:
    target, is_unsigned = (
        get_signless_element_type(op.output),
        tosa.is_unsigned(op.input1) or value.type is i1,
    )
    if target is i1 and value.type is not i1:
        return builder.create_cmp(
            "une" if is_float(value) else "ne", value, builder.create_constant(0, value.type)
        )
    if is_float(value) == is_float(op.output):
        return builder.convert_width(value, target, is_unsigned)
    if is_float(value):
        return _convert_float_to_integer(builder, value, target, tosa.is_unsigned(op.output))
    return builder("uitofp" if is_unsigned else "sitofp", value, result=target)


def _compute_product(
    builder: Builder, op: tosa.MulOp, lhs: Value, rhs: Value, shift: Value | None = None
) -> Value:
    if is_float(lhs):
        return builder("mulf", lhs, rhs)
    target, is_unsigned = get_signless_element_type(op.output), tosa.is_unsigned(op.input1)
    static_shift = tosa.get_constant_splat(op.shift)
    if static_shift == 0:
        return builder("muli", *[builder.convert_width(value, target, is_unsigned) for value in (lhs, rhs)])
    shift = shift or builder.create_constant(static_shift or 0, i8)
    wide_type = i64 if get_bit_width(target) > 32 else i32
    lhs, rhs = (builder.convert_width(value, wide_type, is_unsigned) for value in (lhs, rhs))
    result = builder("tosa.apply_scale", lhs, rhs, shift, rounding_mode="SINGLE_ROUND", output=wide_type)
    if static_shift is None:
        # `apply_scale` is not defined for a shift of 0.
        is_unshifted = builder.create_cmp("eq", shift, builder.create_constant(0, i8))
        result = builder("select", is_unshifted, builder("muli", lhs, rhs), result)
    return builder.convert_width(result, target)


def _compute_negation(builder: Builder, op: tosa.NegateOp, value: Value, *zero_points: Value) -> Value:
    if is_float(value):
        return builder("negf", value)
    width, is_unsigned = get_bit_width(value.type), tosa.is_unsigned(op.input1)
    if zero_points:
        offset = builder(
            "addi",
            *[
                builder.convert_width(zero_point, IntegerType(max(64, 2 * width)), is_unsigned)
                for zero_point in zero_points
            ],
        )
    else:
        zero_point_sum = sum(tosa.get_constant_splat(zero_point) or 0 for zero_point in op.operands[1:])
        offset = builder.create_constant(zero_point_sum, IntegerType(max(16, 2 * width)))
    return builder.create_saturation(
        builder("subi", offset, builder.convert_width(value, offset.type, is_unsigned)),
        value.type,
        is_unsigned,
    )


def _compute_right_shift(
    builder: Builder, op: tosa.ArithmeticRightShiftOp, value: Value, shift: Value
) -> Value:
    result = builder("shrsi", value, shift)
    if not op.round:
        return result
    one_constant, zero_constant = builder.create_constants((1, 0), value.type)
    false_constant, true_constant = builder.create_constants((0, 1), i1)
    is_shifted = builder.create_cmp("sgt", shift, zero_constant)
    last_bit = builder(
        "andi",
        builder.convert_width(builder("shrsi", value, builder("subi", shift, one_constant)), i1),
        true_constant,
    )
    return builder(
        "addi",
        result,
        builder.convert_width(
            builder("select", is_shifted, last_bit, false_constant), value.type, unsigned=True
        ),
    )


def compute_element(builder: Builder, op: tosa.ElementwiseOp, *elements: Value) -> Value:
    """Build the computation of one element of `op` from the signless `elements` of its operands."""
    value = elements[0]
    ignores_nan = is_float(value) and isinstance(op, tosa.NanModeOp) and op.nan_mode == "IGNORE"
    if name := get_scalar_op_name(op):
        result = builder.create_cmp(name[1:], *elements) if name[0] == ":" else builder(name, *elements)
        return ignore_nan(builder, value, elements[1], result) if ignores_nan else result
    match op:
        case tosa.AbsOp() if is_float(value):
            return builder("math.absf", value)
        case tosa.AbsOp():
            return (
                value
                if tosa.is_unsigned(op.input1)
                else builder("maxsi", value, builder("subi", builder.create_constant(0, value.type), value))
            )
        case tosa.BitwiseNotOp() | tosa.LogicalNotOp():
            return builder("xori", value, builder.create_constant(-1, value.type))
        case tosa.ReciprocalOp():
            return builder("divf", builder.create_constant(1, value.type), value)
        case tosa.SigmoidOp():
            one_constant = builder.create_constant(1, value.type)
            return builder(
                "divf",
                one_constant,
                builder("addf", builder("math.exp", builder("negf", value)), one_constant),
            )
        case tosa.ClampOp():
            lower_bound, upper_bound = builder.create_constants(op.bounds, value.type)
            result = builder.create_clamp(value, lower_bound, upper_bound, tosa.is_unsigned(op.input1))
            return (
                builder("select", builder.create_cmp("uno", value, value), lower_bound, result)
                if ignores_nan
                else result
            )
        case tosa.CastOp():
            return _compute_cast(builder, op, value)
        case tosa.MulOp():
            return _compute_product(builder, op, *elements)
        case tosa.NegateOp():
            return _compute_negation(builder, op, *elements)
    assert isinstance(op, tosa.ArithmeticRightShiftOp), f"no scalar computation for '{op.name}'"
    return _compute_right_shift(builder, op, *elements)
