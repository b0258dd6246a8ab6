"""Canonicalization patterns of `scf.for` and `scf.while`."""

from pyopt.dialects import arith
from pyopt.dialects.loop_like import add_results
from pyopt.dialects.scf import ForOp, IfOp, WhileOp
from pyopt.rewrite import Rewriter, canonical
from pyopt.transforms.arith.canonicalize.comparisons import invert_predicate
from pyopt.transforms.scf.canonicalize.branches import create_bool_constant
lazy from pyopt.analysis.trip_counts import get_trip_count
lazy from pyopt.transforms.affine.operand_uses import may_reach_affine_operand
lazy from pyopt.transforms.scf.trivial import promote_if_single_iteration, replace_empty_loop


@canonical(ForOp)
def remove_trivial_loop(op: ForOp, rewriter: Rewriter) -> bool:
    iteration_count = get_trip_count(op)
    if iteration_count == 0:
        rewriter.replace(op, op.inits)
        return True
    return (
        promote_if_single_iteration(op, rewriter)
        if iteration_count == 1
        else replace_empty_loop(op, iteration_count, rewriter)
    )


@canonical(WhileOp)
def propagate_condition(op: WhileOp, rewriter: Rewriter) -> bool:
    """Replace an argument of the `after` region of `op` by `true` if the condition is forwarded to it."""
    condition = op.condition_op
    for value, argument in zip(condition.args, op.after_block.arguments):
        if value is condition.condition and argument.uses:
            rewriter.replace_uses(argument, create_bool_constant(rewriter, True))
            return True
    return False


@canonical(WhileOp)
def fold_repeated_comparison(op: WhileOp, rewriter: Rewriter) -> bool:
    """Fold a comparison in `op`'s `after` region to a constant if it repeats or inverts the condition."""
    comparison_op = op.condition_op.condition.op
    if not isinstance(comparison_op, arith.CmpIOp):
        return False
    for value, argument in zip(op.condition_op.args, op.after_block.arguments):
        for operand_index in (0, 1):
            if comparison_op.operands[operand_index] is not value:
                continue
            expected_operands = (
                [argument, comparison_op.operands[1]]
                if operand_index == 0
                else [comparison_op.operands[0], argument]
            )
            for user in argument.users:
                if isinstance(user, arith.CmpIOp) and user.operands == expected_operands:
                    if user.predicate in (comparison_op.predicate, invert_predicate(comparison_op.predicate)):
                        rewriter.replace(
                            user,
                            [
                                create_bool_constant(
                                    rewriter.before(user), user.predicate == comparison_op.predicate
                                )
                            ],
                        )
                        return True
    return False


@canonical(WhileOp)
def align_forwarded_arguments(op: WhileOp, rewriter: Rewriter) -> bool:
    """Restore the argument order of `op` if `scf.condition` forwards permuted `before` arguments."""
    arguments, forwarded_values = op.before_block.arguments, op.condition_op.args
    if (
        forwarded_values == arguments
        or len(forwarded_values) != len(arguments)
        or set(forwarded_values) != set(arguments)
    ):
        return False
    for values in (op.results, op.after_block.arguments):
        for value, source in zip(values, forwarded_values):
            value.index = source.index
        values.sort(key=lambda value: value.index)
    rewriter.update(op.condition_op, args=arguments)
    return True


@canonical(WhileOp)
def move_if_into_after_region(op: WhileOp, rewriter: Rewriter) -> bool:
    """Move the body of an `scf.if` on the condition of `op` from the end of `before` into `after`."""
    condition = op.condition_op
    if_op = condition.previous
    if not isinstance(if_op, IfOp) or if_op.condition is not condition.condition:
        return False
    else_block = if_op.else_block
    if else_block is not None and else_block.first is not else_block.last:
        return False
    captured_values = [
        value for value in if_op.then_region.get_used_values_defined_above() if value.block is op.before_block
    ]
    moved_ops = set(if_op.then_region.walk())
    # A captured value becomes a block argument, which is not a valid affine dimension or symbol.
    if may_reach_affine_operand(
        use for value in captured_values for use in value.uses if use[0] in moved_ops
    ):
        return False
    builder = rewriter.at_start(op.after_block)
    forwarded_values = condition.args
    for operand_index, value in enumerate(forwarded_values):
        if value.op is if_op and else_block is not None:
            forwarded_values[operand_index] = else_block.terminator.operands[value.index]
    for value in captured_values:
        add_results(op, [value.type])
        rewriter.replace_uses(
            value, op.after_block.add_argument(value.type, value.location), moved_ops.__contains__
        )
    yielded_values = builder.inline_body(if_op.then_block)
    for value, argument in zip(condition.args, op.after_block.arguments):
        if value.op is if_op:
            rewriter.replace_uses(argument, yielded_values[value.index])
    rewriter.update(condition, args=forwarded_values + captured_values)
    rewriter.erase(if_op)
    return True
