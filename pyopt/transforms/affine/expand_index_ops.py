"""Expands `affine.delinearize_index` and `affine.linearize_index` to arith ops or to `affine.apply`."""

from collections.abc import Sequence
from typing import Any

from pyopt.dialects import arith
from pyopt.dialects.affine import AffineDelinearizeIndexOp, AffineLinearizeIndexOp
from pyopt.dialects.affine.scopes import is_only_dim
from pyopt.dialects.loop_like import LoopLike
from pyopt.ir import AffineConstant, AffineExpr, AffineSymbol, IntOrValue, Op, Value
from pyopt.rewrite import PatternSet, Rewriter
from pyopt.rewrite.patterns import pattern
from pyopt.transforms.affine.builders import (
    d0,
    d1,
    get_or_create_index_value,
    get_or_create_index_values,
    make_composed_affine_apply,
    s0,
    s1,
)

_NO_SIGNED_WRAP: dict[str, Any] = {"overflow_flags": frozenset({"nsw"})}
_NO_WRAP: dict[str, Any] = {"overflow_flags": frozenset({"nsw", "nuw"})}


def _defines_affine_dimension(op: Op) -> bool:
    """Return whether an affine op uses a result of `op` as a dimension, which arith ops cannot define."""
    return any(
        any(user.dialect == "affine" for user in result.users) and is_only_dim(result)
        for result in op.results
    )


def _create_strides(basis: Sequence[IntOrValue], rewriter: Rewriter, flags: dict[str, Any]) -> list[Value]:
    """Create the product of each suffix of `basis`, and return them longest first."""
    strides, static_part = [], 1
    dynamic_part: Value | None = None
    for size in reversed(basis):
        if isinstance(size, int):
            static_part *= size
        else:
            dynamic_part = (
                rewriter.create_or_fold(arith.MulIOp(dynamic_part, size, **flags)) if dynamic_part else size
            )
        stride = get_or_create_index_value(rewriter, static_part)
        strides.append(
            rewriter.create_or_fold(arith.MulIOp(dynamic_part, stride, **flags)) if dynamic_part else stride
        )
    return strides[::-1]


@pattern(AffineDelinearizeIndexOp)
def expand_delinearize(op: AffineDelinearizeIndexOp, rewriter: Rewriter) -> bool:
    """Replace `op`, `delinearize %x into (4, 8)`, by `%x floordiv 8` and `%x mod 8` in arith ops."""
    if _defines_affine_dimension(op):
        return bool(expand_delinearize_as_affine.apply(op, rewriter))
    linear_index, strides = op.linear_index, _create_strides(op.effective_basis, rewriter, _NO_WRAP)
    zero_constant = get_or_create_index_value(rewriter, 0)
    indices = [rewriter.value(arith.FloorDivSIOp(linear_index, strides[0])) if strides else linear_index]
    for position, stride in enumerate(strides, 1):
        remainder = rewriter.value(arith.RemSIOp(linear_index, stride))
        is_negative = rewriter.value(arith.CmpIOp(remainder, zero_constant, predicate="slt"))
        # The sum is selected only if `remainder` is negative, where it cannot overflow.
        shifted_remainder = rewriter.value(arith.AddIOp(remainder, stride, **_NO_SIGNED_WRAP))
        index = rewriter.value(arith.SelectOp(is_negative, shifted_remainder, remainder))
        indices.append(
            rewriter.value(arith.DivSIOp(index, strides[position])) if position < len(strides) else index
        )
    rewriter.replace(op, indices)
    return True


@pattern(AffineLinearizeIndexOp)
def expand_linearize(op: AffineLinearizeIndexOp, rewriter: Rewriter) -> bool:
    """Replace `op`, `linearize [%i, %j] by (4, 8)`, by `%i * 8 + %j`, most loop-invariant terms first."""
    if _defines_affine_dimension(op):
        return bool(expand_linearize_as_affine.apply(op, rewriter))
    strides = _create_strides(op.effective_basis, rewriter, _NO_WRAP if op.disjoint else _NO_SIGNED_WRAP)
    terms = [
        rewriter.value(arith.MulIOp(index, stride, **_NO_SIGNED_WRAP))
        for index, stride in zip(op.multi_index, strides)
    ]
    loops = [ancestor for ancestor in op.iter_ancestors() if isinstance(ancestor, LoopLike)]
    index_term_pairs = sorted(
        zip(op.multi_index, [*terms, op.multi_index[-1]]),
        key=lambda index_term_pair: sum(loop.contains(index_term_pair[0]) for loop in loops),
    )
    sum_value = index_term_pairs[0][1]
    for _, term in index_term_pairs[1:]:
        sum_value = rewriter.value(arith.AddIOp(sum_value, term, **_NO_SIGNED_WRAP))
    rewriter.replace(op, [sum_value])
    return True


def _compute_strides(basis: Sequence[IntOrValue], rewriter: Rewriter) -> list[IntOrValue]:
    strides: list[IntOrValue] = [1]
    for size in reversed(basis):
        strides.append(make_composed_affine_apply(rewriter, s0 * s1, [size, strides[-1]]))
    return strides[::-1]


@pattern(AffineDelinearizeIndexOp)
def expand_delinearize_as_affine(op: AffineDelinearizeIndexOp, rewriter: Rewriter) -> bool:
    """Replace `op` by one `affine.apply` for each result."""
    remainder: IntOrValue = op.linear_index
    indices = []
    for stride in _compute_strides(op.effective_basis, rewriter)[:-1]:
        indices.append(make_composed_affine_apply(rewriter, d0 // d1, [remainder, stride]))
        remainder = make_composed_affine_apply(rewriter, d0 % d1, [remainder, stride])
    rewriter.replace(op, get_or_create_index_values(rewriter, [*indices, remainder]))
    return True


@pattern(AffineLinearizeIndexOp)
def expand_linearize_as_affine(op: AffineLinearizeIndexOp, rewriter: Rewriter) -> bool:
    """Replace `op` by one `affine.apply`."""
    operands: list[IntOrValue] = []
    sum_expr: AffineExpr = AffineConstant(0)
    for index, stride in zip(op.multi_index, _compute_strides(op.effective_basis, rewriter)):
        sum_expr += AffineSymbol(len(operands)) * AffineSymbol(len(operands) + 1)
        operands += [index, stride]
    rewriter.replace(
        op, [get_or_create_index_value(rewriter, make_composed_affine_apply(rewriter, sum_expr, operands))]
    )
    return True


EXPAND_TO_ARITH = PatternSet(expand_delinearize, expand_linearize)
EXPAND_TO_AFFINE = PatternSet(expand_delinearize_as_affine, expand_linearize_as_affine)
