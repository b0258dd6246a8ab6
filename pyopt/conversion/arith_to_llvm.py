"""Conversion patterns from the arith dialect to the LLVM dialect."""

from collections.abc import Sequence
from functools import partial

from pyopt.conversion.llvm_common.builder import LLVMBuilder
from pyopt.conversion.llvm_common.constants import convert_constant_attribute
from pyopt.conversion.llvm_common.elementwise import (
    convert_elementwise,
    convert_to_intrinsic,
    get_llvm_flags,
    parse_name_pairs,
    register_elementwise,
    register_instruction,
)
from pyopt.dialects import arith, llvm
from pyopt.interfaces.llvm_conversion import ConvertToLLVMPatternInterface
from pyopt.ir import (
    IntegerType,
    MemRefType,
    Op,
    Type,
    UnrankedMemRefType,
    Value,
    clone_with_element_type,
    get_bit_width,
    registry,
)

for _source_name, _target_name in parse_name_pairs(
    "addi=add subi=sub muli=mul divsi=sdiv divui=udiv remsi=srem remui=urem andi=and ori=or xori=xor shli=shl"
    " shrui=lshr shrsi=ashr addf=fadd subf=fsub mulf=fmul divf=fdiv remf=frem negf=fneg extsi=sext extui=zext"
    " trunci=trunc extf=fpext sitofp uitofp fptosi fptoui select"
):
    _source_class = registry.find_op(f"arith.{_source_name}")
    _target_class = registry.find_op(f"llvm.{_target_name}")
    assert _source_class is not None and _target_class is not None
    register_instruction(_source_class, _target_class)
register_instruction(arith.CmpIOp, llvm.ICmpOp, lambda op, _: op.properties)
for _source_name, _target_name in parse_name_pairs(
    "maxsi=smax minsi=smin maxui=umax minui=umin maximumf=maximum minimumf=minimum"
    " maxnumf=maxnum minnumf=minnum"
):
    register_elementwise(f"arith.{_source_name}")(partial(convert_to_intrinsic, _target_name, {}))


@register_elementwise("arith.truncf")
def _convert_truncf(op: arith.TruncFOp, builder: LLVMBuilder, result_type: Type, value: Value) -> Value:
    """Round to nearest, then step to the adjacent float where the rounding mode of `op` selects that one.

    LLVM's constrained intrinsic only assumes a rounding mode and does not set it.
    """
    nearest_value = builder.create_value(llvm.FPTruncOp, value, result=result_type)
    if op.roundingmode in (None, "to_nearest_even"):
        return nearest_value
    integer_type = clone_with_element_type(result_type, IntegerType(get_bit_width(result_type)))
    bits, one_constant = (
        builder.create_value(llvm.BitcastOp, nearest_value, result=integer_type),
        builder.create_constant(1, integer_type),
    )
    smaller_value, larger_value = [
        builder.create_value(
            llvm.BitcastOp, builder.create_value(step, bits, one_constant), result=result_type
        )
        for step in (llvm.SubOp, llvm.AddOp)
    ]

    def compare(predicate: str, lhs: Value, rhs: Value) -> Value:
        return builder.create_value(llvm.FCmpOp, lhs, rhs, predicate=predicate)

    def compute_error(candidate: Value) -> Value:
        extended_value = builder.create_value(llvm.FPExtOp, candidate, result=value.type)
        return builder.create_intrinsic("fabs", builder.create_value(llvm.FSubOp, extended_value, value))

    if op.roundingmode == "to_nearest_away":
        is_tie = compare("oeq", compute_error(nearest_value), compute_error(larger_value))
        return builder.create_value(llvm.SelectOp, is_tie, larger_value, nearest_value)
    extended_value = builder.create_value(llvm.FPExtOp, nearest_value, result=value.type)
    is_too_large = compare(
        "ogt", *[builder.create_intrinsic("fabs", operand) for operand in (extended_value, value)]
    )
    if op.roundingmode == "toward_zero":
        return builder.create_value(llvm.SelectOp, is_too_large, smaller_value, nearest_value)
    is_wrong_side = compare("ogt" if op.roundingmode == "downward" else "olt", extended_value, value)
    adjacent_value = builder.create_value(llvm.SelectOp, is_too_large, smaller_value, larger_value)
    return builder.create_value(llvm.SelectOp, is_wrong_side, adjacent_value, nearest_value)


@register_elementwise("arith.cmpf")
def _convert_cmpf(op: arith.CmpFOp, builder: LLVMBuilder, result_type: Type, lhs: Value, rhs: Value) -> Value:
    predicate = f"_{op.predicate}" if op.predicate in ("true", "false") else op.predicate
    return builder.create_value(llvm.FCmpOp, lhs, rhs, predicate=predicate, **get_llvm_flags(op, llvm.FCmpOp))


@ConvertToLLVMPatternInterface.register(arith.BitcastOp, arith.IndexCastOp, arith.IndexCastUIOp)
def _convert_cast(op: Op, builder: LLVMBuilder) -> Value | Sequence[Value] | None:
    """Convert `op`. A cast of a memref keeps the descriptor, so it cannot change the element width."""
    source, result = op.operands[0], op.results[0]
    if not isinstance(source.type, MemRefType | UnrankedMemRefType):
        return convert_elementwise(_convert_row_cast, op, builder)
    widths = {get_bit_width(builder.convert_element_type(value.type)) for value in (source, result)}
    return builder.convert_operand(source) if len(widths) == 1 else None


def _convert_row_cast(op: Op, builder: LLVMBuilder, result_type: Type, value: Value) -> Value:
    if isinstance(op, arith.BitcastOp):
        return builder.create_value(llvm.BitcastOp, value, result=result_type)
    return builder.create_integer_cast(value, result_type, signed=isinstance(op, arith.IndexCastOp))


@register_elementwise("arith.floordivsi", "arith.ceildivsi", "arith.ceildivui")
def _convert_rounded_division(
    op: Op, builder: LLVMBuilder, result_type: Type, lhs: Value, rhs: Value
) -> Value:
    """Return truncated `lhs` / `rhs`, adjusted by one if it is inexact and rounded in the wrong direction."""
    is_signed, rounds_up = op.name.endswith("si"), op.name != "arith.floordivsi"
    zero_constant = builder.create_constant(0, result_type)
    quotient = builder.create_value(llvm.SDivOp if is_signed else llvm.UDivOp, lhs, rhs)
    needs_adjustment = builder.create_icmp("ne", builder.create_value(llvm.MulOp, quotient, rhs), lhs)
    if is_signed:
        truncation_differs = builder.create_icmp(
            "sge" if rounds_up else "slt", builder.create_value(llvm.XOrOp, lhs, rhs), zero_constant
        )
        needs_adjustment = builder.create_value(llvm.AndOp, needs_adjustment, truncation_differs)
    return builder.create_value(
        llvm.AddOp if rounds_up else llvm.SubOp,
        quotient,
        builder.create_integer_cast(needs_adjustment, result_type, signed=False),
    )


@register_elementwise("arith.addui_extended")
def _convert_addui_extended(
    op: Op, builder: LLVMBuilder, result_type: Type, lhs: Value, rhs: Value
) -> Sequence[Value]:
    sum_value = builder.create_value(llvm.AddOp, lhs, rhs)
    return sum_value, builder.create_icmp("ult", sum_value, lhs)


@register_elementwise("arith.mulsi_extended", "arith.mului_extended")
def _convert_mul_extended(
    op: Op, builder: LLVMBuilder, result_type: Type, lhs: Value, rhs: Value
) -> Sequence[Value]:
    wide_type = clone_with_element_type(result_type, IntegerType(2 * get_bit_width(result_type)))
    factors = [
        builder.create_integer_cast(value, wide_type, signed=op.name == "arith.mulsi_extended")
        for value in (lhs, rhs)
    ]
    full_product = builder.create_value(llvm.MulOp, *factors)
    high_half = builder.create_value(
        llvm.LShrOp, full_product, builder.create_constant(get_bit_width(result_type), wide_type)
    )
    return [
        builder.create_integer_cast(product_half, result_type, signed=False)
        for product_half in (full_product, high_half)
    ]


@ConvertToLLVMPatternInterface.register(arith.ConstantOp)
def _convert_constant(op: arith.ConstantOp, builder: LLVMBuilder) -> None:
    value = convert_constant_attribute(builder.type_converter, op.value, op.result.type)
    builder.convert_in_place(llvm.ConstantOp, {"value": value})
