"""The lowering of `tosa.const` and `tosa.apply_scale` to the arith dialect."""

from pyopt.conversion.tosa_common.builder import Builder, get_signless_type
from pyopt.conversion.tosa_common.driver import (
    LoweringTable,
    check_numeric_types,
    check_rounding_mode,
    make_lowering_error,
)
from pyopt.dialects import arith, tosa
from pyopt.ir import Op, Value, clone_with_element_type, get_bit_width, i32, i64
from pyopt.rewrite import Rewriter


def _lower_const(builder: Builder, op: tosa.ConstOp) -> Value:
    return builder("constant", value=op.value, result=op.output.type)


def _lower_apply_scale(builder: Builder, op: tosa.ApplyScaleOp) -> Value:
    type32, type64 = (clone_with_element_type(op.output.type, width) for width in (i32, i64))
    zero_constant, one_constant = (
        builder.create_constant(0, op.value.type),
        builder.create_constant(1, type64),
    )
    thirty_one = builder.create_constant(31, type32)
    shift32 = builder.convert_width(op.shift, i32, unsigned=True)
    product = builder("muli", builder.convert_width(op.value, i64), builder.convert_width(op.multiplier, i64))
    shift = builder.convert_width(shift32, i64, unsigned=True)
    product = builder("addi", product, builder("shrui", builder("shli", one_constant, shift), one_constant))
    if op.rounding_mode == "DOUBLE_ROUND":
        positive_rounding, negative_rounding = builder.create_constants((1 << 30, -(1 << 30)), type64)
        rounded_product = builder(
            "addi",
            builder(
                "select",
                builder.create_cmp("sge", op.value, zero_constant),
                positive_rounding,
                negative_rounding,
            ),
            product,
        )
        product = builder("select", builder.create_cmp("sgt", shift32, thirty_one), rounded_product, product)
    return builder.convert_width(builder("shrsi", product, shift), tosa.get_element_type(op.output))


def _lower_apply_scale_in_32_bits(builder: Builder, op: tosa.ApplyScaleOp) -> Value:
    """Compute the product of `op`, its rounding and its shift on the low and the high 32 bits separately."""
    if any(get_bit_width(tosa.get_element_type(value)) > 32 for value in (*op.operands, op.output)):
        return _lower_apply_scale(builder, op)
    value, multiplier = builder.convert_width(op.value, i32), builder.convert_width(op.multiplier, i32)
    shift = builder.convert_width(op.shift, i32, unsigned=True)
    zero_constant, one_constant, two_constant, rounding_shift, width = builder.create_constants(
        (0, 1, 2, 30, 32), value.type
    )
    low_bits, high_bits = builder.rewriter.insert(arith.MulSIExtendedOp(value, multiplier)).results
    drops_low, rounds_high = builder.create_cmp("sge", shift, width), builder.create_cmp("sgt", shift, width)
    left_shift, right_shift = builder("subi", width, shift), builder("subi", shift, width)
    left_shift = builder("select", drops_low, zero_constant, left_shift)
    right_shift = builder("select", drops_low, right_shift, zero_constant)
    if op.rounding_mode == "DOUBLE_ROUND":
        minus_one = builder.create_constant(-1, value.type)
        sign = builder("select", builder.create_cmp("sge", value, zero_constant), one_constant, minus_one)
        sign = builder("select", drops_low, sign, zero_constant)
        carry = builder(
            "shrsi", builder("addi", builder("shrui", low_bits, rounding_shift), sign), two_constant
        )
        low_bits, high_bits = (
            builder("addi", low_bits, builder("shli", sign, rounding_shift)),
            builder("addi", high_bits, carry),
        )
    low_bit = builder(
        "select",
        rounds_high,
        zero_constant,
        builder("shli", one_constant, builder("subi", shift, one_constant)),
    )
    rounded_low = builder("addi", low_bits, low_bit)
    high_bits = builder(
        "addi",
        high_bits,
        builder.convert_width(builder.create_cmp("ugt", low_bits, rounded_low), i32, unsigned=True),
    )
    high_bits = builder(
        "addi",
        high_bits,
        builder(
            "select",
            rounds_high,
            builder("shli", one_constant, builder("subi", right_shift, one_constant)),
            zero_constant,
        ),
    )
    high_bits = builder("shrsi", builder("shli", high_bits, left_shift), right_shift)
    low_bits = builder("select", drops_low, zero_constant, builder("shrui", rounded_low, shift))
    return builder.convert_width(builder("addi", low_bits, high_bits), tosa.get_element_type(op.output))


def _check_op(op: Op) -> None:
    check_numeric_types(op)
    if isinstance(op, tosa.ApplyScaleOp):
        check_rounding_mode(op)
        for value_type in (*op.operand_types, *op.result_types):
            if get_signless_type(value_type) is not value_type:
                raise make_lowering_error(op, f"expected signless integers, but got {value_type}")


def convert_tosa_to_arith(
    root: Op, rewriter: Rewriter, *, include_apply_scale: bool = False, use_32_bit: bool = False
) -> None:
    """Replace each `tosa.const` under `root` with `arith.constant`.

    With `include_apply_scale`, also expand `tosa.apply_scale` to a 64-bit multiplication, addition and
    shift, or to 32-bit ops where `use_32_bit` is set and the operands fit.
    """
    lowering_table = LoweringTable(_check_op)
    lowering_table.register(tosa.ConstOp)(_lower_const)
    if include_apply_scale:
        lowering_table.register(tosa.ApplyScaleOp)(
            _lower_apply_scale_in_32_bits if use_32_bit else _lower_apply_scale
        )
    lowering_table.convert_ops(root, rewriter)
