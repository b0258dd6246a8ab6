"""Integer identities. They assume that a commutative op has its constant operand on the right."""

from collections.abc import Callable

from pyopt.dialects import arith
from pyopt.ir import IntegerAttr, Op, Value, get_bit_width
from pyopt.rewrite import Rewriter, canonical, register_fold
from pyopt.rewrite.patterns import FoldResult
from pyopt.transforms.arith.canonicalize.constants import (
    get_scalar_or_splat_attr,
    is_constant_int_value,
    match_bitwise_not,
)
lazy from pyopt.transforms.arith.evaluation.integers import get_integer_range

_NEUTRAL_ELEMENTS: dict[type[Op], int] = {
    **dict.fromkeys((arith.AddIOp, arith.SubIOp, arith.OrIOp, arith.XOrIOp, arith.MaxUIOp), 0),
    **dict.fromkeys((arith.ShLIOp, arith.ShRUIOp, arith.ShRSIOp), 0),
    **dict.fromkeys((arith.MulIOp, arith.DivUIOp, arith.DivSIOp), 1),
    **dict.fromkeys((arith.CeilDivUIOp, arith.CeilDivSIOp, arith.FloorDivSIOp), 1),
    **dict.fromkeys((arith.AndIOp, arith.MinUIOp), -1),
}
_ABSORBING_ELEMENTS: dict[type[Op], int] = {
    **dict.fromkeys((arith.MulIOp, arith.AndIOp, arith.MinUIOp), 0),
    **dict.fromkeys((arith.OrIOp, arith.MaxUIOp), -1),
}


@register_fold(*_NEUTRAL_ELEMENTS)
def _fold_neutral_or_absorbing_element(op: arith.IntegerBinaryOp) -> FoldResult:
    if op.rhs.constant is None:
        return None
    if is_constant_int_value(op.rhs, _NEUTRAL_ELEMENTS[type(op)]):
        return op.lhs
    if type(op) not in _ABSORBING_ELEMENTS or not is_constant_int_value(
        op.rhs, _ABSORBING_ELEMENTS[type(op)]
    ):
        return None
    # Both are correct. The choice determines the order of the constants, which must match mlir-opt's.
    return op.rhs if isinstance(op, arith.MulIOp | arith.AndIOp) else op.rhs.constant


@register_fold(arith.MaxSIOp, arith.MinSIOp)
def _fold_signed_min_max(op: arith.IntegerBinaryOp) -> FoldResult:
    if op.rhs.constant is None:
        return None
    value_range = get_integer_range(get_bit_width(op.rhs.type), signed=True)
    neutral_element, absorbing_element = sorted(
        [value_range[0], value_range[-1]], reverse=isinstance(op, arith.MinSIOp)
    )
    if is_constant_int_value(op.rhs, absorbing_element):
        return op.rhs.constant
    return op.lhs if is_constant_int_value(op.rhs, neutral_element) else None


@register_fold(arith.AndIOp, arith.OrIOp, arith.MaxSIOp, arith.MaxUIOp, arith.MinSIOp, arith.MinUIOp)
@register_fold(arith.MaximumFOp, arith.MinimumFOp, arith.MaxNumFOp, arith.MinNumFOp)
def _fold_idempotent_op(op: Op) -> Value | None:
    return op.operands[0] if op.operands[0] is op.operands[1] else None


@register_fold(arith.SubIOp, arith.XOrIOp)
def _fold_equal_operands_to_zero(op: arith.IntegerBinaryOp) -> FoldResult:
    return get_scalar_or_splat_attr(0, op.result.type) if op.lhs is op.rhs else None


@register_fold(arith.RemUIOp, arith.RemSIOp)
def _fold_remainder_by_one(op: arith.IntegerBinaryOp) -> FoldResult:
    return get_scalar_or_splat_attr(0, op.result.type) if is_constant_int_value(op.rhs, 1) else None


def _get_operand_permutations(op: Op) -> tuple[tuple[Value, Value], tuple[Value, Value]]:
    lhs, rhs = op.operands
    return (lhs, rhs), (rhs, lhs)


def _match_other_operand(result: Value, op_class: type[Op], operand: Value) -> Value | None:
    """Return `x` if `result` is defined by a commutative `op_class` op on `x` and `operand`, or `None`."""
    if not isinstance(result.op, op_class):
        return None
    return next((lhs for lhs, rhs in _get_operand_permutations(result.op) if rhs is operand), None)


@register_fold(arith.AddIOp)
def _fold_addi_of_subi(op: arith.AddIOp) -> Value | None:
    for difference, value in _get_operand_permutations(op):
        if isinstance(inner_op := difference.op, arith.SubIOp) and inner_op.rhs is value:
            return inner_op.lhs
    return None


@register_fold(arith.SubIOp)
def _fold_subi_of_addi_or_subi(op: arith.SubIOp) -> Value | None:
    if isinstance(inner_op := op.rhs.op, arith.SubIOp) and inner_op.lhs is op.lhs:
        return inner_op.rhs
    return _match_other_operand(op.lhs, arith.AddIOp, op.rhs)


@register_fold(arith.DivUIOp, arith.DivSIOp)
def _fold_div_of_muli(op: arith.IntegerBinaryOp) -> Value | None:
    overflow_flag = "nuw" if isinstance(op, arith.DivUIOp) else "nsw"
    if isinstance(multiply_op := op.lhs.op, arith.MulIOp) and overflow_flag in multiply_op.overflow_flags:
        return _match_other_operand(op.lhs, arith.MulIOp, op.rhs)
    return None


@register_fold(arith.XOrIOp)
def _fold_xori_of_xori(op: arith.XOrIOp) -> Value | None:
    return _match_other_operand(op.lhs, arith.XOrIOp, op.rhs) or _match_other_operand(
        op.rhs, arith.XOrIOp, op.lhs
    )


@register_fold(arith.AndIOp)
def _fold_andi_of_andi(op: arith.AndIOp) -> Value | None:
    return next(
        (lhs for lhs, rhs in _get_operand_permutations(op) if _match_other_operand(lhs, arith.AndIOp, rhs)),
        None,
    )


@register_fold(arith.AndIOp, arith.OrIOp)
def _fold_complementary_operands(op: arith.IntegerBinaryOp) -> FoldResult:
    if match_bitwise_not(op.lhs) is op.rhs or match_bitwise_not(op.rhs) is op.lhs:
        return get_scalar_or_splat_attr(_ABSORBING_ELEMENTS[type(op)], op.result.type)
    return None


def _match_constant_offset(op: Op | None) -> tuple[int, Value, int, IntegerAttr] | None:
    """Return `(sign, value, sign, constant)` if `op` is a sum or difference of a value and a constant."""
    if not isinstance(op, arith.AddIOp | arith.SubIOp):
        return None
    sign = 1 if isinstance(op, arith.AddIOp) else -1
    if isinstance(constant := op.rhs.constant, IntegerAttr):
        return 1, op.lhs, sign, constant
    if sign < 0 and isinstance(constant := op.lhs.constant, IntegerAttr):
        return -1, op.rhs, 1, constant
    return None


def _intersect_overflow_flags(
    outer_op: Op, inner_op: Op, is_preserved: Callable[[bool], bool] = lambda signed: True
) -> frozenset[str]:
    """Return the overflow flags of both `outer_op` and `inner_op` that `is_preserved(signed)` accepts."""
    outer_flags, inner_flags = (
        op.properties.get("overflow_flags", arith.NO_FLAGS) for op in (outer_op, inner_op)
    )
    return frozenset(
        [overflow_flag for overflow_flag in outer_flags & inner_flags if is_preserved(overflow_flag == "nsw")]
    )


def _get_int_value(constant: IntegerAttr, signed: bool) -> int:
    return constant.signed if signed else constant.unsigned


@canonical(arith.AddIOp, arith.SubIOp)
def merge_added_constants(op: arith.IntegerBinaryOp, rewriter: Rewriter) -> bool:
    """Rewrite `op` from `(x + 1) - 3` to `x + -2`, and likewise for each operand order."""
    if (outer_match := _match_constant_offset(op)) is None or (
        inner_match := _match_constant_offset(outer_match[1].op)
    ) is None:
        return False
    outer_sign, inner_result, outer_constant_sign, outer_constant = outer_match
    inner_sign, value, inner_constant_sign, inner_constant = inner_match
    sign = outer_sign * inner_sign
    subtracts_constant = sign > 0 and outer_sign * inner_constant_sign < 0 and outer_constant_sign < 0

    def get_offset(signed: bool) -> int:
        return outer_sign * inner_constant_sign * _get_int_value(
            inner_constant, signed
        ) + outer_constant_sign * _get_int_value(outer_constant, signed)

    def is_flag_preserved(signed: bool) -> bool:
        """Return whether the overflow flag for `signed` or unsigned arithmetic is valid on the new op."""
        # It is if the new constant is exact, or if the original ops overflow for every value.
        value_range = get_integer_range(get_bit_width(value.type), signed)
        lower_bound, upper_bound = sorted(
            [sign * endpoint + get_offset(signed) for endpoint in (value_range[0], value_range[-1])]
        )
        constant = -get_offset(signed) if subtracts_constant else get_offset(signed)
        return constant in value_range or upper_bound < value_range[0] or lower_bound > value_range[-1]

    assert inner_result.op is not None
    overflow_flags = _intersect_overflow_flags(op, inner_result.op, is_flag_preserved)
    constant = rewriter.value(
        arith.ConstantOp.build(get_offset(True) * (-1 if subtracts_constant else 1), value.type)
    )
    op_class = arith.SubIOp if sign < 0 or subtracts_constant else arith.AddIOp
    operands = (constant, value) if sign < 0 else (value, constant)
    rewriter.replace_with(op, op_class(*operands, overflow_flags=overflow_flags))
    return True


@canonical(arith.MulIOp)
def merge_multiplied_constants(op: arith.MulIOp, rewriter: Rewriter) -> bool:
    """Rewrite `op` from `(x * 2) * 3` to `x * 6`."""
    if not isinstance(inner_op := op.lhs.op, arith.MulIOp):
        return False
    inner_constant, outer_constant, result_type = inner_op.rhs.constant, op.rhs.constant, op.result.type
    if not (isinstance(inner_constant, IntegerAttr) and isinstance(outer_constant, IntegerAttr)):
        return False

    def is_flag_preserved(signed: bool) -> bool:
        """Return whether the overflow flag for `signed` or unsigned arithmetic is valid on the new op."""
        return _get_int_value(inner_constant, signed) * _get_int_value(
            outer_constant, signed
        ) in get_integer_range(get_bit_width(result_type), signed)

    product = rewriter.value(arith.ConstantOp.build(inner_constant.value * outer_constant.value, result_type))
    rewriter.replace_with(
        op,
        arith.MulIOp(
            inner_op.lhs, product, overflow_flags=_intersect_overflow_flags(op, inner_op, is_flag_preserved)
        ),
    )
    return True


@canonical(arith.AddIOp)
def subtract_negated_term(op: arith.AddIOp, rewriter: Rewriter) -> bool:
    """Rewrite `op` from `x + y * -1` to `x - y`."""
    for value, term in _get_operand_permutations(op):
        if isinstance(multiply_op := term.op, arith.MulIOp) and is_constant_int_value(multiply_op.rhs, -1):
            rewriter.replace_with(op, arith.SubIOp(value, multiply_op.lhs))
            return True
    return False


@canonical(arith.SubIOp)
def cancel_minuend(op: arith.SubIOp, rewriter: Rewriter) -> bool:
    """Rewrite `op` from `(a - b) - a` to `0 - b`."""
    inner_op, result_type = op.lhs.op, op.result.type
    if (
        not isinstance(inner_op, arith.SubIOp)
        or inner_op.lhs is not op.rhs
        or (zero_attr := get_scalar_or_splat_attr(0, result_type)) is None
    ):
        return False
    overflow_flags = _intersect_overflow_flags(op, inner_op)
    rewriter.replace_with(
        op,
        arith.SubIOp(
            rewriter.create_constant(zero_attr, result_type), inner_op.rhs, overflow_flags=overflow_flags
        ),
    )
    return True


@register_fold(arith.AddUIExtendedOp, arith.MulSIExtendedOp, arith.MulUIExtendedOp)
def _fold_extended_op_identity(op: Op) -> FoldResult:
    lhs, rhs = op.operands
    if is_constant_int_value(rhs, 0):
        low_half = lhs if isinstance(op, arith.AddUIExtendedOp) else rhs
    elif is_constant_int_value(rhs, 1) and isinstance(op, arith.MulUIExtendedOp):
        low_half = lhs
    else:
        return None
    high_half = get_scalar_or_splat_attr(0, op.results[1].type)
    return high_half and [low_half, high_half]


@canonical(arith.AddUIExtendedOp, arith.MulSIExtendedOp, arith.MulUIExtendedOp)
def drop_unused_high_half(op: Op, rewriter: Rewriter) -> bool:
    if op.results[1].uses:
        return False
    low_half = rewriter.value(
        (arith.AddIOp if isinstance(op, arith.AddUIExtendedOp) else arith.MulIOp)(*op.operands)
    )
    rewriter.replace(op, [low_half, low_half], replacement_op=low_half.op)
    return True


@canonical(arith.MulSIExtendedOp)
def fold_mulsi_extended_by_one(op: arith.MulSIExtendedOp, rewriter: Rewriter) -> bool:
    """Replace the results of `op`, `x * 1`, by `x` and the extended sign bit of `x`."""
    result_type = op.lhs.type
    if (
        get_bit_width(result_type) < 2
        or not is_constant_int_value(op.rhs, 1)
        or not arith.FIXED_WIDTH_LIKE.accepts(result_type)
    ):
        return False
    zero_constant = rewriter.value(arith.ConstantOp.build(0, result_type))
    is_negative = rewriter.value(arith.CmpIOp(op.lhs, zero_constant, predicate="slt"))
    rewriter.replace(op, [op.lhs, rewriter.value(arith.ExtSIOp(is_negative, result=result_type))])
    return True
