"""Folds and canonicalization patterns of `scf.if`, `scf.index_switch` and `scf.execute_region`."""

from pyopt.dialects import arith
from pyopt.dialects.func import FuncOp
from pyopt.dialects.loop_like import add_results
from pyopt.dialects.scf import ExecuteRegionOp, IfOp, IndexSwitchOp, YieldOp
from pyopt.ir import Block, IntegerAttr, Value, fold_to_int_or_value, i1
from pyopt.ir.values import Use
from pyopt.rewrite import Rewriter, canonical, register_fold, requires_constant_operand
from pyopt.transforms.arith.canonicalize.constants import match_bitwise_not
from pyopt.transforms.scf.trivial import erase_empty_else, replace_op_with_region
lazy from pyopt.analysis.poison import may_be_poison
lazy from pyopt.dialects.cf import BranchOp
lazy from pyopt.transforms.affine.operand_uses import may_reach_affine_operand

_MERGE_FIRST_USE_THRESHOLD = 16


def create_bool_constant(rewriter: Rewriter, is_true: bool) -> Value:
    return rewriter.create_constant(IntegerAttr(is_true, i1), i1)


def _get_yielded_values(block: Block | None) -> list[Value]:
    return list(block.terminator.operands) if block else []


@register_fold(IfOp)
def fold_negated_condition(op: IfOp) -> bool:
    """Fold `op` from `if (not c) A else B` to `if c B else A`."""
    if op.else_block is None or (condition := match_bitwise_not(op.condition)) is None:
        return False
    op.set_fields(condition=condition)
    op.regions = op.regions[::-1]
    return True


def _find_result_uses(op: IfOp, block: Block | None) -> list[Use]:
    """Return the uses of the results of `op` that are nested in `block`."""
    return [
        (user, operand_index)
        for body_op in (block.ops if block else ())
        for user in body_op.walk_materialized()
        for operand_index, operand in enumerate(user.operands)
        if operand.op is op
    ]


@canonical(IfOp)
def merge_with_previous_if(op: IfOp, rewriter: Rewriter) -> bool:
    """Merge `op` into an immediately preceding `scf.if` with the same or the negated condition."""
    previous_if = op.previous
    if not isinstance(previous_if, IfOp):
        return False
    blocks = [op.then_block, op.else_block]
    if previous_if.condition is not op.condition:
        if (
            match_bitwise_not(op.condition) is not previous_if.condition
            and match_bitwise_not(previous_if.condition) is not op.condition
        ):
            return False
        blocks.reverse()
    result_uses = [_find_result_uses(previous_if, block) for block in blocks]
    # A result that is a valid affine symbol would be replaced by a value in a region, which need not be one.
    if any(uses and may_reach_affine_operand(uses) for uses in result_uses):
        return False
    if blocks[1] is not None and previous_if.else_block is None:
        rewriter.at_end(previous_if.else_region.insert(Block())).insert(YieldOp())
    target_blocks = previous_if.then_block, previous_if.else_block
    for target_block, source_block, uses in zip(target_blocks, blocks, result_uses):
        if target_block is not None and source_block is not None:
            builder, yielded_values = (
                rewriter.before(target_block.terminator),
                _get_yielded_values(target_block),
            )
            for user, operand_index in uses:
                rewriter.set_operand(user, operand_index, yielded_values[user.operands[operand_index].index])
            rewriter.set_operands(target_block.terminator, yielded_values + builder.inline_body(source_block))
    rewriter.replace(op, add_results(previous_if, op.result_types), replacement_op=previous_if)
    return True


@canonical(IfOp)
def merge_nested_ifs(op: IfOp, rewriter: Rewriter) -> bool:
    """Rewrite `op`, `if a { if b {...} }`, to `if (a and b) {...}` if the else blocks yield equal values."""
    inner_op = op.then_block.first
    if not isinstance(inner_op, IfOp) or inner_op.next is not op.then_block.last:
        return False
    if any(
        block is not None and block.first is not block.last for block in (op.else_block, inner_op.else_block)
    ):
        return False
    then_values, else_values = _get_yielded_values(op.then_block), _get_yielded_values(op.else_block)
    value_pairs = list(zip(then_values, else_values))
    if any(
        then_value.op is inner_op
        and _get_yielded_values(inner_op.else_block)[then_value.index] is not else_value
        for then_value, else_value in value_pairs
    ):
        return False
    outer_condition = op.condition
    # `andi` would propagate poison from the inner condition where the outer one is false.
    combined_condition = rewriter.value(
        arith.SelectOp(outer_condition, inner_op.condition, create_bool_constant(rewriter, False))
        if may_be_poison(inner_op.condition)
        else arith.AndIOp(outer_condition, inner_op.condition)
    )
    merged_if = rewriter.insert(IfOp(combined_condition, outputs=op.result_types))
    results = [
        result
        if then_value.op is inner_op
        else rewriter.before(merged_if).value(arith.SelectOp(outer_condition, then_value, else_value))
        for result, (then_value, else_value) in zip(merged_if.results, value_pairs)
    ]
    yielded_values = _get_yielded_values(inner_op.then_block)
    rewriter.move_blocks(inner_op.then_region, merged_if.then_region)
    values = [yielded_values[value.index] if value.op is inner_op else value for value in then_values]
    rewriter.set_operands(merged_if.then_block.terminator, values)
    if op.results:
        rewriter.move_blocks(op.else_region, merged_if.else_region)
    rewriter.replace(op, results, replacement_op=merged_if)
    return True


@canonical(IfOp)
def propagate_condition(op: IfOp, rewriter: Rewriter) -> bool:
    """Replace the uses of the condition inside each region of `op` by a constant."""
    condition = op.condition
    if condition.constant is not None or len(condition.uses) == 1:
        return False
    # Merge a long sequence of ifs first; otherwise the growing body is walked after each merge.
    if (
        len(condition.uses) > _MERGE_FIRST_USE_THRESHOLD
        and isinstance(op.next, IfOp)
        and op.next.condition is condition
    ):
        return False
    has_changed = False
    for region, is_true in zip(op.regions, (True, False)):
        if users := [user for user in region.walk_materialized() if condition in user.operands]:
            rewriter.replace_uses(condition, create_bool_constant(rewriter, is_true), set(users).__contains__)
            has_changed = True
    return has_changed


@canonical(IfOp)
def convert_trivial_if_to_select(op: IfOp, rewriter: Rewriter) -> bool:
    """Replace a result of `op` by an `arith.select` if both regions yield values defined above."""
    if not op.results:
        return False
    has_changed = False
    for result, then_value, else_value in zip(
        op.results, _get_yielded_values(op.then_block), _get_yielded_values(op.else_block)
    ):
        if result.uses and then_value.block is not op.then_block and else_value.block is not op.else_block:
            rewriter.replace_uses(
                result,
                then_value
                if then_value is else_value
                else rewriter.value(arith.SelectOp(op.condition, then_value, else_value)),
            )
            has_changed = True
    return has_changed


canonical(IfOp)(erase_empty_else)


@canonical(IfOp)
@requires_constant_operand
def fold_constant_condition(op: IfOp, rewriter: Rewriter) -> bool:
    if (is_true := arith.constant_int(op.condition)) is None:
        return False
    replace_op_with_region(op, op.then_region if is_true else op.else_region, rewriter)
    return True


@canonical(IndexSwitchOp)
def fold_constant_case(op: IndexSwitchOp, rewriter: Rewriter) -> bool:
    if not isinstance(case_value := fold_to_int_or_value(op.arg), int):
        return False
    replace_op_with_region(op, op.get_case_region(case_value), rewriter)
    return True


@canonical(ExecuteRegionOp)
def inline_execute_region(op: ExecuteRegionOp, rewriter: Rewriter) -> bool:
    """Inline the region of `op`. A multi-block region requires a parent that allows multiple blocks."""
    if op.no_inline:
        return False
    if len(op.region.blocks) == 1 and isinstance(op.region.entry.last, YieldOp):
        replace_op_with_region(op, op.region, rewriter)
        return True
    entry_block = op.block
    if (
        not isinstance(op.parent, FuncOp | ExecuteRegionOp)
        or entry_block is None
        or entry_block.region is None
    ):
        return False
    continuation_block = rewriter.split_block(op)
    rewriter.at_end(entry_block).insert(BranchOp([], dest=op.region.entry))
    for terminator in [block.terminator for block in op.region.blocks]:
        if isinstance(terminator, YieldOp):
            rewriter.before(terminator).replace_with(
                terminator, BranchOp(terminator.operands, dest=continuation_block)
            )
    rewriter.move_blocks(
        op.region, entry_block.region, entry_block.region.get_block_index(continuation_block)
    )
    rewriter.replace(
        op, [continuation_block.add_argument(result_type, op.location) for result_type in op.result_types]
    )
    return True
