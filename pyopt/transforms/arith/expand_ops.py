"""Expands the arith ops that some targets lack into simpler arith ops."""

import math
from collections.abc import Callable, Collection

from pyopt.dialects import arith
from pyopt.ir import FloatAttr, FloatType, Op, TransformError, f32, get_bit_width, get_element_type_or_self
from pyopt.rewrite import Rewriter
from pyopt.transforms.arith import expand_float_casts as casts
from pyopt.transforms.utils.expressions import Expr, has_static_shapes, replace_with_expansion

_SCALE_TYPE = FloatType("f8E8M0FNU")


def _expand_ceildivui(op: Op, lhs: Expr, rhs: Expr) -> Expr:
    zero_constant = lhs.create_constant(0)
    is_zero, one_constant = lhs.compare("eq", zero_constant), lhs.create_constant(1)
    return is_zero.select(zero_constant, (lhs - one_constant).apply("arith.divui", rhs) + one_constant)


def _expand_ceildivsi(op: Op, lhs: Expr, rhs: Expr) -> Expr:
    zero_constant, one_constant = lhs.create_constant(0), lhs.create_constant(1)
    quotient = lhs.apply("arith.divsi", rhs)
    is_inexact = lhs.compare("ne", quotient * rhs)
    is_positive = lhs.compare("slt", zero_constant).compare("eq", rhs.compare("slt", zero_constant))
    return (is_inexact & is_positive).select(quotient + one_constant, quotient)


def _expand_floordivsi(op: Op, lhs: Expr, rhs: Expr) -> Expr:
    quotient = lhs.apply("arith.divsi", rhs)
    is_inexact, zero_constant = lhs.compare("ne", quotient * rhs), lhs.create_constant(0)
    is_negative = lhs.compare("slt", zero_constant).compare("ne", rhs.compare("slt", zero_constant))
    return (is_inexact & is_negative).select(quotient + -1, quotient)


def _get_relation(op: Op) -> str:
    return "gt" if op.name.startswith("arith.max") else "lt"


def _expand_integer_min_max(op: Op, lhs: Expr, rhs: Expr) -> Expr:
    return lhs.compare(op.name[-2] + _get_relation(op), rhs).select(lhs, rhs)


def _expand_minnum_maxnum(op: Op, lhs: Expr, rhs: Expr) -> Expr:
    selected_value = lhs.compare("u" + _get_relation(op), rhs).select(lhs, rhs)
    return lhs.compare("uno", lhs).select(rhs, selected_value)


def _may_be_zero(operand: Expr, sign: float) -> bool:
    constant = arith.get_constant_scalar(operand.value)
    return not isinstance(constant, FloatAttr) or (
        constant.value == 0 and math.copysign(1, constant.value) == sign
    )


def _expand_minimum_maximum(op: arith.FastMathOp, lhs: Expr, rhs: Expr) -> Expr:
    relation = _get_relation(op)
    selected_value = lhs.compare("u" + relation, rhs).select(lhs, rhs)
    sign = 1 if relation == "gt" else -1
    # Zeros compare equal, so the select returns `rhs`. Combining the sign bits orders -0.0 below +0.0.
    if "nsz" not in op.fastmath and _may_be_zero(lhs, sign) and _may_be_zero(rhs, -sign):
        tie_bits = lhs.bitcast().apply("arith.andi" if relation == "gt" else "arith.ori", rhs.bitcast())
        selected_value = lhs.compare("oeq", rhs).select(tie_bits.bitcast(lhs.element_type), selected_value)
    return rhs.compare("uno", rhs).select(rhs, selected_value)


def _expand_scaling_cast(op: Op, operand: Expr, scale: Expr) -> Expr:
    result_type, fastmath = get_element_type_or_self(op.results[0].type), op.properties.get("fastmath")
    scale = scale.resize_float(_SCALE_TYPE, fastmath=fastmath)
    if isinstance(op, arith.ScalingExtFOp):
        scale = scale.resize_float(result_type, fastmath=fastmath)
        return operand.resize_float(result_type, fastmath=fastmath).apply(
            "arith.mulf", scale, fastmath=fastmath
        )
    quotient = operand.apply(
        "arith.divf", scale.resize_float(operand.element_type, fastmath=fastmath), fastmath=fastmath
    )
    return quotient.resize_float(result_type, **op.properties)


def _check_scaling_cast(op: arith.ScalingExtFOp | arith.ScalingTruncFOp) -> None:
    scale_type = get_element_type_or_self(op.scale.type)
    if scale_type is not _SCALE_TYPE and get_bit_width(scale_type) < 16:
        raise TransformError(
            f"failed to legalize '{op.name}': expected 'scale' to be f8E8M0FNU or to have at least 16 bits, "
            f"but got {scale_type}",
            op.location,
        )
    if (width := max(get_bit_width(op.operand.type), get_bit_width(op.result.type))) <= 8:
        raise TransformError(
            f"failed to legalize '{op.name}': expected its wider type to exceed 8 bits, but got {width}",
            op.location,
        )


_EXPANSIONS: dict[str, Callable[..., Expr]] = {
    "arith.ceildivui": _expand_ceildivui,
    "arith.ceildivsi": _expand_ceildivsi,
    "arith.floordivsi": _expand_floordivsi,
}
_CONSTANT_FREE_EXPANSIONS: dict[str, Callable[..., Expr]] = {
    **dict.fromkeys(("arith.maxsi", "arith.maxui", "arith.minsi", "arith.minui"), _expand_integer_min_max),
    **dict.fromkeys(("arith.maximumf", "arith.minimumf"), _expand_minimum_maximum),
    **dict.fromkeys(("arith.maxnumf", "arith.minnumf"), _expand_minnum_maxnum),
    **dict.fromkeys(("arith.scaling_extf", "arith.scaling_truncf"), _expand_scaling_cast),
}
_CAST_EXPANSIONS: dict[tuple[str, str], Callable[..., Expr]] = {
    ("arith.extf", "bf16"): casts.extend_bf16,
    ("arith.truncf", "bf16"): casts.truncate_to_bf16,
    ("arith.extf", "f8E8M0FNU"): casts.extend_f8e8m0,
    ("arith.truncf", "f8E8M0FNU"): casts.truncate_to_f8e8m0,
    ("arith.extf", "f4E2M1FN"): casts.extend_f4e2m1,
    ("arith.truncf", "f4E2M1FN"): casts.truncate_to_f4e2m1,
}


def _find_expansion(op: Op, cast_types: Collection[str]) -> Callable[..., Expr] | None:
    if op.name in _CONSTANT_FREE_EXPANSIONS or op.dialect != "arith" or not has_static_shapes(op):
        return _CONSTANT_FREE_EXPANSIONS.get(op.name)
    if not isinstance(op, arith.ExtFOp | arith.TruncFOp):
        return _EXPANSIONS.get(op.name)
    narrow_type, wide_type = sorted(
        map(get_element_type_or_self, (op.operand.type, op.result.type)), key=get_bit_width
    )
    is_supported = (
        str(narrow_type) in cast_types
        and (str(narrow_type) != "bf16" or wide_type is f32)
        and op.properties.get("roundingmode") in (None, "to_nearest_even")
    )
    return _CAST_EXPANSIONS[op.name, str(narrow_type)] if is_supported else None


def expand_arith_ops(root: Op, rewriter: Rewriter, cast_types: Collection[str] = ()) -> None:
    """Expand rounded divisions, minima, maxima, scaling casts, and casts of the float types `cast_types`.

        %r = arith.maxsi %a, %b    ->    %c = arith.cmpi sgt, %a, %b
                                         %r = arith.select %c, %a, %b

    An expansion that needs constants is not applied to tensors of dynamic shape.
    """
    worklist = [op for op in root.walk() if op.dialect == "arith"][::-1]
    for op in worklist:
        if isinstance(op, arith.ScalingExtFOp | arith.ScalingTruncFOp):
            _check_scaling_cast(op)
    while worklist:
        op = worklist.pop()
        if expansion := _find_expansion(op, cast_types):
            worklist += replace_with_expansion(op, expansion, rewriter)
