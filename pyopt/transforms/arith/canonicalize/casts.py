"""Folds and canonicalization patterns of chains of arith casts."""

from pyopt.dialects import arith
from pyopt.ir import FloatType, Op, Type, Value, get_bit_width, get_element_type_or_self
from pyopt.ir.floats import FloatFormat
from pyopt.rewrite import Rewriter, canonical, register_fold
from pyopt.rewrite.patterns import FoldResult
from pyopt.transforms.arith.canonicalize.constants import is_constant_int_value

IntegerExtensionOp = arith.ExtSIOp | arith.ExtUIOp
IntToFloatOp = arith.SIToFPOp | arith.UIToFPOp


def get_float_format(value_type: Type) -> FloatFormat:
    element_type = get_element_type_or_self(value_type)
    assert isinstance(element_type, FloatType)
    return element_type.format


def is_exact_conversion(op: IntToFloatOp) -> bool:
    """Return whether the result type of `op` represents every integer of its operand type exactly."""
    result_format, magnitude_bits = (
        get_float_format(op.result.type),
        get_bit_width(op.operand.type) - isinstance(op, arith.SIToFPOp),
    )
    return result_format.non_finite_encoding == "ieee" and magnitude_bits <= min(
        result_format.precision, result_format.bias
    )


def match_extended_operands(op: Op) -> tuple[type[IntegerExtensionOp], Value, Value] | None:
    """Return the extension class and the sources of `op`'s two operands, or `None`.

    Both must be extended by the same op class from the same type.
    """
    lhs, rhs = op.operands[0].op, op.operands[1].op
    if (
        isinstance(lhs, IntegerExtensionOp)
        and isinstance(rhs, type(lhs))
        and lhs.operand.type is rhs.operand.type
    ):
        return type(lhs), lhs.operand, rhs.operand
    return None


def _fold_to_source(op: arith.CastOp, source: Value) -> FoldResult:
    """Return `source` if it has the result type of `op`; otherwise make it the operand and return `True`."""
    if source.type is op.result.type:
        return source
    op.set_operand(0, source)
    return True


@register_fold(arith.ExtUIOp, arith.ExtSIOp, arith.BitcastOp)
def _fold_repeated_cast(op: arith.CastOp) -> FoldResult:
    if op.operand.type is op.result.type:
        return op.operand
    inner_op = op.operand.op
    return (
        _fold_to_source(op, inner_op.operand)
        if isinstance(inner_op, type(op)) and inner_op is not op
        else None
    )


@register_fold(arith.TruncIOp)
def _fold_trunci_of_cast(op: arith.TruncIOp) -> FoldResult:
    inner_op = op.operand.op
    if isinstance(inner_op, arith.TruncIOp):
        op.set_fields(overflow_flags=op.overflow_flags & inner_op.overflow_flags)
        return _fold_to_source(op, inner_op.operand)
    if isinstance(inner_op, IntegerExtensionOp) and get_bit_width(inner_op.operand.type) >= get_bit_width(
        op.result.type
    ):
        return _fold_to_source(op, inner_op.operand)
    return None


@register_fold(arith.ExtFOp)
def _fold_extf_of_truncf(op: arith.ExtFOp) -> Value | None:
    inner_op = op.operand.op
    if isinstance(inner_op, arith.TruncFOp) and inner_op.operand.type is op.result.type:
        if all("contract" in (flags or ()) for flags in (op.fastmath, inner_op.fastmath)):
            return inner_op.operand
    return None


@register_fold(arith.TruncFOp)
def _fold_truncf_of_extf(op: arith.TruncFOp) -> FoldResult:
    if not isinstance(inner_op := op.operand.op, arith.ExtFOp):
        return None
    source = inner_op.operand
    narrow_format, wide_format = get_float_format(source.type), get_float_format(inner_op.result.type)
    is_lossless = (
        wide_format.non_finite_encoding == "ieee" and wide_format.precision >= narrow_format.precision
    )
    is_lossless &= wide_format.exponent_bits >= narrow_format.exponent_bits + (
        narrow_format.non_finite_encoding != "ieee"
    )
    if is_lossless and (source.type is op.result.type or narrow_format.width > get_bit_width(op.result.type)):
        return _fold_to_source(op, source)
    return None


@canonical(arith.IndexCastOp, arith.IndexCastUIOp)
def fold_index_cast_of_index_cast(op: arith.CastOp, rewriter: Rewriter) -> bool:
    """Rewrite `op` from `index_cast(index_cast(x))` to `x`, unless the intermediate type is narrower."""
    inner_op = op.operand.op
    if isinstance(inner_op, type(op)) and inner_op.operand.type is op.result.type:
        if get_bit_width(op.operand.type) >= get_bit_width(op.result.type):
            rewriter.replace(op, [inner_op.operand])
            return True
    return False


@canonical(arith.IndexCastOp, arith.IndexCastUIOp)
def fold_index_cast_of_extension(op: arith.CastOp, rewriter: Rewriter) -> bool:
    inner_op = op.operand.op
    if not isinstance(inner_op, arith.ExtSIOp if isinstance(op, arith.IndexCastOp) else arith.ExtUIOp):
        return False
    rewriter.set_operands(op, inner_op.operands)
    return True


def _can_merge_casts(op: arith.CastOp, inner_op: Op | None) -> bool:
    if isinstance(op, arith.ExtSIOp):
        return isinstance(inner_op, arith.ExtUIOp)
    if isinstance(op, arith.TruncFOp):
        if not isinstance(inner_op, IntToFloatOp) or op.roundingmode is not None:
            return False
        # Double rounding can differ from single rounding, unless inexact integers overflow the narrow type.
        wide_format, narrow_format = get_float_format(op.operand.type), get_float_format(op.result.type)
        overflows_first = (
            wide_format.non_finite_encoding == narrow_format.non_finite_encoding == "ieee"
            and narrow_format.bias < min(wide_format.precision, wide_format.bias)
        )
        return overflows_first or is_exact_conversion(inner_op)
    return isinstance(inner_op, IntegerExtensionOp) and get_bit_width(inner_op.operand.type) < get_bit_width(
        op.result.type
    )


@canonical(arith.ExtSIOp, arith.TruncIOp, arith.TruncFOp)
def merge_consecutive_casts(op: arith.CastOp, rewriter: Rewriter) -> bool:
    """Replace two casts by the inner cast with the result type of `op`."""
    inner_op = op.operand.op
    if inner_op is None or not _can_merge_casts(op, inner_op):
        return False
    rewriter.replace_with(op, type(inner_op)(*inner_op.operands, result=op.result.type))
    return True


@canonical(arith.TruncIOp)
def convert_truncated_shrsi_to_shrui(op: arith.TruncIOp, rewriter: Rewriter) -> bool:
    """Rewrite `op`, `trunci(shrsi(x, n))`, to `trunci(shrui(x, n))` if it drops exactly the `n` high bits."""
    shift_op = op.operand.op
    truncated_bit_count = get_bit_width(op.operand.type) - get_bit_width(op.result.type)
    if not (isinstance(shift_op, arith.ShRSIOp) and is_constant_int_value(shift_op.rhs, truncated_bit_count)):
        return False
    unsigned_shift = rewriter.value(arith.ShRUIOp(shift_op.lhs, shift_op.rhs, is_exact=shift_op.is_exact))
    rewriter.update(op, operand=unsigned_shift, overflow_flags=arith.NO_FLAGS)
    return True


@canonical(arith.AndIOp, arith.OrIOp, arith.XOrIOp)
def sink_extension_through_bitwise_op(op: arith.IntegerBinaryOp, rewriter: Rewriter) -> bool:
    """Rewrite `op` from `ext(a) & ext(b)` to `ext(a & b)`, and likewise for `|` and `^`."""
    if (extension_match := match_extended_operands(op)) is None:
        return False
    extension_class, lhs, rhs = extension_match
    rewriter.replace_with(op, extension_class(rewriter.value(type(op)(lhs, rhs)), result=op.result.type))
    return True
