"""Conversion patterns from the complex dialect to the LLVM dialect, where a complex number is a struct."""

from collections.abc import Sequence

from pyopt.conversion.llvm_common.builder import LLVMBuilder
from pyopt.conversion.llvm_common.constants import convert_constant_attribute
from pyopt.conversion.llvm_common.expressions import create_llvm_expr
from pyopt.dialects import complex as complex_ops
from pyopt.interfaces.llvm_conversion import ConvertToLLVMPatternInterface
from pyopt.ir import ComplexType, IntegerType, Op, Value, get_bit_width
from pyopt.transforms.complex.formulas import Pair, build_formula
from pyopt.transforms.utils.expressions import Expr


def _create_struct(op: Op, parts: Sequence[Value], builder: LLVMBuilder) -> Value:
    members = [((part_index,), complex_part) for part_index, complex_part in enumerate(parts)]
    return builder.create_aggregate(builder.convert_type(op.results[0].type), members)


def _extract_parts(value: Value, builder: LLVMBuilder) -> Pair:
    real_part, imaginary_part = [create_llvm_expr(builder.extract_value(value, i), builder) for i in range(2)]
    return real_part, imaginary_part


@ConvertToLLVMPatternInterface.register(complex_ops.CreateOp)
def _convert_create(op: complex_ops.CreateOp, builder: LLVMBuilder) -> Value:
    return _create_struct(op, op.operands, builder)


@ConvertToLLVMPatternInterface.register(complex_ops.ConstantOp)
def _convert_constant(op: complex_ops.ConstantOp, builder: LLVMBuilder) -> Value:
    part_type = complex_ops.get_part_type(op.result.type)
    parts = [
        convert_constant_attribute(builder.type_converter, complex_part, part_type)
        for complex_part in op.value.elements
    ]
    return _create_struct(
        op,
        [builder.create_constant(complex_part, builder.convert_type(part_type)) for complex_part in parts],
        builder,
    )


@ConvertToLLVMPatternInterface.register(complex_ops.ReOp, complex_ops.ImOp)
def _convert_part(op: Op, builder: LLVMBuilder) -> Value:
    return builder.extract_value(op.operands[0], int(isinstance(op, complex_ops.ImOp)))


@ConvertToLLVMPatternInterface.register(complex_ops.BitcastOp)
def _convert_bitcast(op: complex_ops.BitcastOp, builder: LLVMBuilder) -> Value:
    source, target = op.operand.type, op.result.type
    if source is target:
        return builder.convert_operand(op.operand)
    if isinstance(target, ComplexType):
        bits, width = create_llvm_expr(op.operand, builder).bitcast(), get_bit_width(target.element_type)
        halves = [
            half_bits.apply("arith.trunci", result=IntegerType(width)) for half_bits in (bits, bits >> width)
        ]
        part_type = builder.convert_type(target.element_type)
        return _create_struct(op, [half_bits.bitcast(part_type).value for half_bits in halves], builder)
    width = get_bit_width(target)
    low_bits, high_bits = [
        complex_part.bitcast().apply("arith.extui", result=IntegerType(width))
        for complex_part in _extract_parts(op.operand, builder)
    ]
    return (low_bits | high_bits << width // 2).bitcast(builder.convert_type(target)).value


@ConvertToLLVMPatternInterface.register(complex_ops.ComplexOp)
def _convert_arithmetic(op: Op, builder: LLVMBuilder) -> Value | None:
    part_type = complex_ops.get_part_type(op.operands[0].type)
    if builder.convert_type(part_type) is not part_type:
        return None
    operands = [
        _extract_parts(operand, builder)
        if isinstance(operand.type, ComplexType)
        else create_llvm_expr(operand, builder)
        for operand in op.operands
    ]
    result = build_formula(op.name, operands, scales_division=builder.options.scales_complex_division)
    return (
        result.value
        if isinstance(result, Expr)
        else _create_struct(op, [complex_part.value for complex_part in result], builder)
    )
