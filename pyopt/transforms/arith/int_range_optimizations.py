"""Rewrites that the integer range analysis justifies."""

from collections.abc import Sequence

from pyopt.analysis.dataflow.int_ranges import IntegerRangeAnalysis
from pyopt.dialects import arith
from pyopt.interfaces.int_range import IntRange, get_type_bounds
from pyopt.ir import (
    IntegerType,
    Op,
    Type,
    Value,
    clone_with_element_type,
    get_bit_width,
    get_element_type_or_self,
    index,
)
from pyopt.ir.traits import CONSTANT
from pyopt.rewrite import PatternSet, Rewriter, apply_patterns, pattern
from pyopt.transforms.arith.canonicalize.constants import get_scalar_or_splat_attr

_UNSIGNED_COUNTERPARTS: dict[type[Op], type[Op]] = {
    arith.DivSIOp: arith.DivUIOp,
    arith.CeilDivSIOp: arith.CeilDivUIOp,
    arith.FloorDivSIOp: arith.DivUIOp,
    arith.RemSIOp: arith.RemUIOp,
    arith.MinSIOp: arith.MinUIOp,
    arith.MaxSIOp: arith.MaxUIOp,
    arith.ExtSIOp: arith.ExtUIOp,
}
_UNSIGNED_OPS = (*_UNSIGNED_COUNTERPARTS.values(), arith.ShRUIOp)
_SIGNED_OPS = (*_UNSIGNED_COUNTERPARTS, arith.ShRSIOp)


def optimize_with_int_ranges(root: Op, rewriter: Rewriter) -> None:
    """Replace the values in `root` whose range is one constant, and remainders that equal their dividend.

    scf.for %i = %c0 to %c4 step %c1 { arith.cmpi slt, %i, %c8 }    ->    arith.constant true
    """
    analysis = IntegerRangeAnalysis(root)
    ops = root.walk_materialized()
    constants = {value: analysis.states[value].constant for value in analysis.states}
    for op in ops[1:]:
        if isinstance(op, arith.RemSIOp | arith.RemUIOp) and constants.get(op.result) is None:
            lower_bound, upper_bound = analysis.get_range(op.lhs).signed
            if (
                analysis.get_range(op.lhs).width
                and 0 <= lower_bound <= upper_bound < analysis.get_range(op.rhs).signed[0]
            ):
                rewriter.replace(op, [op.lhs])
    for op in ops:
        if op.traits & CONSTANT:
            continue
        arguments = [value for block in op.get_materialized_blocks() for value in block.arguments]
        for value in arguments if op is root else (*op.results, *arguments):
            if (constant_value := constants.get(value)) is not None and value.uses:
                _replace_by_constant(value, constant_value, rewriter)
    apply_patterns(root, PatternSet(), rewriter)


def _replace_by_constant(value: Value, number: int, rewriter: Rewriter) -> None:
    if (attribute := get_scalar_or_splat_attr(number, value.type)) is None:
        return
    builder = rewriter.before(value.op) if value.op else rewriter.at_start(value.block)
    rewriter.replace_uses(
        value, builder.create_constant(attribute, value.type, value.op.dialect if value.op else None)
    )


def convert_to_unsigned_ops(root: Op, rewriter: Rewriter) -> None:
    """Replace the signed ops in `root` whose operands are non-negative by their unsigned counterparts.

    scf.for %i = %c0 to %n step %c1 { arith.divsi %i, %c4 }    ->    arith.divui %i, %c4
    """
    analysis = IntegerRangeAnalysis(root)
    ops = [
        op
        for op in root.walk_materialized()
        if (type(op) in _UNSIGNED_COUNTERPARTS or (isinstance(op, arith.CmpIOp) and op.predicate[0] == "s"))
        and all(bounds.width and bounds.signed[0] >= 0 for bounds in map(analysis.get_range, op.operands))
    ]
    for op in ops:
        if isinstance(op, arith.CmpIOp):
            rewriter.update(op, predicate="u" + op.predicate[1:])
            continue
        unsigned_op = _UNSIGNED_COUNTERPARTS[type(op)](**op.get_field_values(), attributes=op.attributes)
        rewriter.before(op).replace_with(op, unsigned_op)


def narrow_int_ops(root: Op, widths: Sequence[int], rewriter: Rewriter) -> None:
    """Compute each integer op in `root` in the first of `widths` that holds its operands and its result.

    arith.addi %a, %b : i32    ->    arith.extui (arith.addi (arith.trunci %a), (arith.trunci %b) : i16)
    """
    analysis = IntegerRangeAnalysis(root)
    for op in root.walk_materialized():
        if not isinstance(op, arith.IntegerBinaryOp | arith.CmpIOp):
            continue
        # The result of a cast from an integer is not a valid affine symbol inside a loop.
        if any(user.dialect == "affine" and op.result.type is index for user in op.result.users):
            continue
        values = op.operands if isinstance(op, arith.CmpIOp) else [*op.operands, op.result]
        ranges = [analysis.get_range(value) for value in values]
        candidates = [(width, is_signed) for width in widths for is_signed in (False, True)]
        if selected_candidate := next(
            (candidate for candidate in candidates if _can_narrow(op, ranges, *candidate)), None
        ):
            result_range = analysis.get_range(op.result)
            analysis.states[_narrow_op(op, ranges, *selected_candidate, rewriter.before(op))] = result_range
    apply_patterns(root, PatternSet(_fold_index_cast_round_trip), rewriter)


def _can_narrow(op: Op, ranges: Sequence[IntRange], width: int, signed: bool) -> bool:
    """Return whether `op` has the same result in `width` bits, after a `signed` or unsigned extension."""
    if width >= ranges[0].width or not all(bounds.fits_in_width(width, signed) for bounds in ranges):
        return False
    if isinstance(op, arith.ShLIOp | arith.ShRSIOp | arith.ShRUIOp) and ranges[1].unsigned[1] >= width:
        return False
    if isinstance(op, _SIGNED_OPS) or (isinstance(op, arith.CmpIOp) and op.predicate[0] == "s"):
        may_overflow = isinstance(op, arith.RemSIOp) and ranges[1].signed[0] < 0
        if may_overflow and ranges[0].signed[0] == get_type_bounds(width, signed=True)[0]:
            return False
        return all(bounds.fits_in_width(width, signed=True) for bounds in ranges)
    return not (signed and isinstance(op, _UNSIGNED_OPS))


def _narrow_op(op: Op, ranges: Sequence[IntRange], width: int, signed: bool, rewriter: Rewriter) -> Value:
    """Replace `op` by a copy on `width` bits, and return the value that replaces its result."""
    wide_type = op.operands[0].type
    narrow_type = clone_with_element_type(wide_type, IntegerType(width))
    operands = [_create_cast(operand, narrow_type, signed, rewriter) for operand in op.operands]
    if isinstance(op, arith.CmpIOp):
        rewriter.set_operands(op, operands)
        return op.result
    narrow_op = op.create(operands, [narrow_type], op.properties, dict(op.attributes))
    if overflow_flags := op.properties.get("overflow_flags"):
        valid_flags = [
            overflow_flag
            for overflow_flag in overflow_flags
            if all(bounds.fits_in_width(width, overflow_flag == "nsw") for bounds in ranges)
        ]
        narrow_op.set_fields(overflow_flags=frozenset(valid_flags))
    result = _create_cast(rewriter.value(narrow_op), wide_type, signed, rewriter)
    rewriter.replace(op, [result], replacement_op=narrow_op)
    return result


def _create_cast(value: Value, target_type: Type, signed: bool, rewriter: Rewriter) -> Value:
    cast_class: type[arith.CastOp]
    if index in (get_element_type_or_self(value.type), get_element_type_or_self(target_type)):
        cast_class = arith.IndexCastOp if signed else arith.IndexCastUIOp
    elif get_bit_width(target_type) < get_bit_width(value.type):
        cast_class = arith.TruncIOp
    else:
        cast_class = arith.ExtSIOp if signed else arith.ExtUIOp
    return rewriter.value(cast_class(value, result=target_type))


@pattern(arith.IndexCastOp, arith.IndexCastUIOp)
def _fold_index_cast_round_trip(op: arith.CastOp, rewriter: Rewriter) -> bool:
    """Fold `op` if it truncates an extension to `index` back to its original type."""
    extension_op = op.operand.op
    if not isinstance(extension_op, arith.IndexCastOp | arith.IndexCastUIOp):
        return False
    if extension_op.operand.type is not op.result.type or get_bit_width(op.result.type) >= get_bit_width(
        op.operand.type
    ):
        return False
    rewriter.replace(op, [extension_op.operand])
    return True
