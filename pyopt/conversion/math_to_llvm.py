"""Conversion patterns from the math dialect to the LLVM dialect."""

import math as python_math
from collections.abc import Sequence
from functools import partial

from pyopt.conversion.llvm_common.builder import LLVMBuilder
from pyopt.conversion.llvm_common.elementwise import (
    convert_elementwise,
    convert_to_intrinsic,
    parse_name_pairs,
    register_elementwise,
)
from pyopt.conversion.llvm_common.type_converter import has_emulated_floats
from pyopt.dialects import llvm, math
from pyopt.interfaces.llvm_conversion import ConvertToLLVMPatternInterface
from pyopt.ir import (
    IntegerType,
    Op,
    Type,
    Value,
    VectorType,
    bf16,
    clone_with_element_type,
    f16,
    f32,
    f64,
    get_bit_width,
    get_element_type_or_self,
)
lazy from pyopt.conversion.scalar_calls import can_unroll

for _source_name, _target_name in parse_name_pairs(
    "absf=fabs ceil floor round roundeven trunc sqrt exp exp2 log log2 log10 sin cos tan asin acos atan atan2"
    " sinh cosh tanh powf=pow fma copysign ctpop"
):
    register_elementwise(f"math.{_source_name}")(partial(convert_to_intrinsic, _target_name, {}))
register_elementwise("math.absi")(partial(convert_to_intrinsic, "abs", {"is_int_min_poison": False}))
for _source_name in ("ctlz", "cttz"):
    register_elementwise(f"math.{_source_name}")(
        partial(convert_to_intrinsic, _source_name, {"is_zero_poison": False})
    )


@register_elementwise("math.rsqrt")
def _convert_rsqrt(op: Op, builder: LLVMBuilder, result_type: Type, operand: Value) -> Value:
    return builder.create_value(
        llvm.FDivOp, builder.create_constant(1, result_type), builder.create_intrinsic("sqrt", operand)
    )


@register_elementwise("math.expm1")
def _convert_expm1(op: Op, builder: LLVMBuilder, result_type: Type, x: Value) -> Value:
    """Return `exp(x) - 1`, as `2t / (1 - t)` with `t = tanh(x / 2)` for `x < 1` to avoid cancellation."""
    one_constant = builder.create_constant(1, result_type)
    tanh_value = builder.create_intrinsic(
        "tanh", builder.create_value(llvm.FMulOp, x, builder.create_constant(0.5, result_type))
    )
    small_result = builder.create_value(
        llvm.FDivOp,
        builder.create_value(llvm.FAddOp, tanh_value, tanh_value),
        builder.create_value(llvm.FSubOp, one_constant, tanh_value),
    )
    large_result = builder.create_value(llvm.FSubOp, builder.create_intrinsic("exp", x), one_constant)
    return builder.create_value(
        llvm.SelectOp,
        builder.create_value(llvm.FCmpOp, x, one_constant, predicate="olt"),
        small_result,
        large_result,
    )


@ConvertToLLVMPatternInterface.register(math.Log1pOp)
def _convert_log1p(op: Op, builder: LLVMBuilder) -> Sequence[Value] | None:
    return convert_elementwise(_approximate_log1p, op, builder) if builder.options.approximate_log1p else None


def _approximate_log1p(op: Op, builder: LLVMBuilder, result_type: Type, x: Value) -> Value:
    """Return `log(u) * x / (u - 1)` with `u = 1 + x`. The quotient corrects the rounding error of `u`."""
    one_constant = builder.create_constant(1, result_type)
    u = builder.create_value(llvm.FAddOp, one_constant, x)
    logarithm = builder.create_intrinsic("log", u)
    correction = builder.create_value(llvm.FDivOp, x, builder.create_value(llvm.FSubOp, u, one_constant))
    is_exact = builder.create_value(llvm.FCmpOp, u, logarithm, predicate="oeq")
    is_exact = builder.create_value(
        llvm.OrOp, is_exact, builder.create_value(llvm.FCmpOp, u, one_constant, predicate="oeq")
    )
    return builder.create_value(
        llvm.SelectOp, is_exact, x, builder.create_value(llvm.FMulOp, logarithm, correction)
    )


@register_elementwise("math.isnan", "math.isinf", "math.isfinite")
def _convert_float_classification(op: Op, builder: LLVMBuilder, result_type: Type, operand: Value) -> Value:
    predicate = {"math.isnan": "uno", "math.isinf": "oeq", "math.isfinite": "olt"}[op.name]
    infinity = builder.create_constant(python_math.inf, operand.type)
    return builder.create_value(
        llvm.FCmpOp, builder.create_intrinsic("fabs", operand), infinity, predicate=predicate
    )


@register_elementwise("math.isnormal")
def _convert_isnormal(op: Op, builder: LLVMBuilder, result_type: Type, operand: Value) -> Value:
    """Return whether the exponent bits of `operand` are neither all zeros nor all ones."""
    integer_type = clone_with_element_type(operand.type, IntegerType(get_bit_width(operand.type)))
    exponent_mask = builder.create_value(
        llvm.BitcastOp, builder.create_constant(python_math.inf, operand.type), result=integer_type
    )
    exponent = builder.create_value(
        llvm.AndOp, builder.create_value(llvm.BitcastOp, operand, result=integer_type), exponent_mask
    )
    return builder.create_value(
        llvm.AndOp,
        *[
            builder.create_icmp("ne", exponent, bound)
            for bound in (builder.create_constant(0, integer_type), exponent_mask)
        ],
    )


@register_elementwise("math.sincos")
def _convert_sincos(op: Op, builder: LLVMBuilder, result_type: Type, operand: Value) -> Sequence[Value]:
    return builder.create_intrinsic("sin", operand), builder.create_intrinsic("cos", operand)


@ConvertToLLVMPatternInterface.register(
    math.AcoshOp, math.AsinhOp, math.AtanhOp, math.CbrtOp, math.ErfOp, math.ErfcOp
)
def _convert_to_libm_call(op: Op, builder: LLVMBuilder) -> Sequence[Value] | None:
    """Convert `op` to one call of the C math library for each element."""
    if not can_unroll(op):
        return None
    element_type = get_element_type_or_self(op.results[0].type)
    name = op.name.removeprefix("math.") + ("" if element_type is f64 else "f")

    def convert_row(op: Op, builder: LLVMBuilder, result_type: Type, operand: Value) -> Value:
        if result_type in (f16, bf16):
            f32_result = convert_row(
                op, builder, f32, builder.create_value(llvm.FPExtOp, operand, result=f32)
            )
            return builder.create_value(llvm.FPTruncOp, f32_result, result=result_type)
        if not isinstance(result_type, VectorType):
            return builder.call_runtime_function(name, [operand], result_type)[0]
        lanes = [
            builder.create_value(llvm.ExtractElementOp, operand, lane)
            for lane in range(result_type.static_shape[0])
        ]
        return builder.create_1d_vector(
            result_type, [convert_row(op, builder, element_type, lane) for lane in lanes]
        )

    return convert_elementwise(convert_row, op, builder) if element_type in (f16, bf16, f32, f64) else None


@register_elementwise("math.clampf")
def _convert_clampf(
    op: Op, builder: LLVMBuilder, result_type: Type, operand: Value, low: Value, high: Value
) -> Value:
    return builder.create_intrinsic("maximum", builder.create_intrinsic("minimum", operand, high), low)


@ConvertToLLVMPatternInterface.register(math.FPowIOp)
def _convert_fpowi(op: Op, builder: LLVMBuilder) -> Value | None:
    base, exponent = op.operands
    if exponent.type is not IntegerType(32) or has_emulated_floats(op):
        return None
    return builder.create_intrinsic("powi", base, exponent)
