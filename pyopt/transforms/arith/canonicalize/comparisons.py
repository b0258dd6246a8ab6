"""Folds and canonicalization patterns of `arith.cmpi` and `arith.cmpf`."""

import math

from pyopt.dialects import arith
from pyopt.ir import FloatAttr, get_bit_width
from pyopt.rewrite import Rewriter, canonical, register_fold
from pyopt.rewrite.patterns import FoldResult
from pyopt.transforms.arith.canonicalize.casts import (
    IntegerExtensionOp,
    IntToFloatOp,
    get_float_format,
    is_exact_conversion,
    match_extended_operands,
)
from pyopt.transforms.arith.canonicalize.constants import (
    get_scalar_or_splat_attr,
    is_constant_int_value,
    match_bitwise_not,
)
from pyopt.transforms.arith.canonicalize.floats import get_constant_float
lazy from pyopt.transforms.arith.evaluation.floats import compare_floats
lazy from pyopt.transforms.arith.evaluation.integers import COMPARISON_OPERATORS, get_integer_range

_SWAPPED_RELATIONS = {"eq": "eq", "ne": "ne", "lt": "gt", "le": "ge", "gt": "lt", "ge": "le"}
_INVERTED_RELATIONS = {"eq": "ne", "ne": "eq", "lt": "ge", "le": "gt", "gt": "le", "ge": "lt"}


def _map_predicate(predicate: str, relations: dict[str, str]) -> str:
    return predicate[:-2] + relations[predicate[-2:]]


def invert_predicate(predicate: str) -> str:
    """Return the `arith.cmpi` predicate that is the negation of `predicate`."""
    return _map_predicate(predicate, _INVERTED_RELATIONS)


@register_fold(arith.CmpIOp)
def _fold_cmpi(op: arith.CmpIOp) -> FoldResult:
    lhs, rhs, predicate = op.lhs, op.rhs, op.predicate
    if lhs is rhs:
        return get_scalar_or_splat_attr(COMPARISON_OPERATORS[predicate[-2:]](0, 0), op.result.type)
    if predicate == "ne" and is_constant_int_value(rhs, 0):
        condition = lhs.op.operand if isinstance(lhs.op, IntegerExtensionOp) else lhs
        if condition.type is op.result.type:
            return condition
    if predicate == "eq" and lhs.type is op.result.type and is_constant_int_value(rhs, 1):
        return lhs
    if lhs.constant is not None and rhs.constant is None:
        op.set_fields(lhs=rhs, rhs=lhs, predicate=_map_predicate(predicate, _SWAPPED_RELATIONS))
        return True
    return None


@canonical(arith.CmpIOp)
def fold_cmpi_of_extensions(op: arith.CmpIOp, rewriter: Rewriter) -> bool:
    if op.predicate not in ("eq", "ne") or (extension_match := match_extended_operands(op)) is None:
        return False
    rewriter.set_operands(op, extension_match[1:])
    return True


@canonical(arith.XOrIOp)
def invert_comparison(op: arith.XOrIOp, rewriter: Rewriter) -> bool:
    """Rewrite `op` from `not (a < b)` to `a >= b`, and likewise for the other predicates."""
    if not isinstance(inner_op := op.lhs.op, arith.CmpIOp) or match_bitwise_not(op.result) is None:
        return False
    rewriter.replace_with(
        op, arith.CmpIOp(*inner_op.operands, predicate=invert_predicate(inner_op.predicate))
    )
    return True


@register_fold(arith.CmpFOp)
def _fold_cmpf_with_nan(op: arith.CmpFOp) -> FoldResult:
    if any(math.isnan(get_constant_float(value) or 0) for value in op.operands):
        return get_scalar_or_splat_attr(compare_floats(op.predicate, math.nan, math.nan), op.result.type)
    return None


def _can_rounding_affect_comparison(conversion_op: IntToFloatOp, bound: float) -> bool:
    """Return whether the operand and the result of `conversion_op` can compare differently with `bound`."""
    result_format, width = (
        get_float_format(conversion_op.result.type),
        get_bit_width(conversion_op.operand.type),
    )
    if result_format.non_finite_encoding != "ieee":
        return True
    is_in_exact_range = abs(bound) < 1 << min(result_format.precision, result_format.bias)
    is_out_of_range = width <= result_format.bias and abs(bound) > 1 << width
    return not (is_exact_conversion(conversion_op) or is_in_exact_range or is_out_of_range)


@canonical(arith.CmpFOp)
def convert_cmpf_of_int_to_cmpi(op: arith.CmpFOp, rewriter: Rewriter) -> bool:
    """Rewrite `op`, which compares a converted integer with a constant: `float(i) < 4.4` becomes `i <= 4`."""
    conversion_op, bound = op.lhs.op, get_constant_float(op.rhs)
    if not (isinstance(conversion_op, IntToFloatOp) and isinstance(op.rhs.constant, FloatAttr)):
        return False
    if bound is None or math.isnan(bound) or _can_rounding_affect_comparison(conversion_op, bound):
        return False
    value, is_signed, relation = (
        conversion_op.operand,
        isinstance(conversion_op, arith.SIToFPOp),
        op.predicate[1:],
    )
    value_range = get_integer_range(get_bit_width(value.type), is_signed)
    is_equality = relation in ("eq", "ne")
    if (
        relation not in COMPARISON_OPERATORS
        or not value_range[0] <= bound <= value_range[-1]
        or (is_equality and bound % 1)
    ):
        # The result is the same for every integer, so evaluate the comparison for zero.
        rewriter.replace_with(
            op, arith.ConstantOp.build(compare_floats(op.predicate, 0, bound), op.result.type)
        )
        return True
    if bound % 1:
        relation = relation[0] + ("e" if COMPARISON_OPERATORS[relation](int(bound), bound) else "t")
    predicate = relation if is_equality else "us"[is_signed] + relation
    constant = rewriter.value(arith.ConstantOp.build(int(bound), value.type))
    rewriter.replace_with(op, arith.CmpIOp(value, constant, predicate=predicate))
    return True
