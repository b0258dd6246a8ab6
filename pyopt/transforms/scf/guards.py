"""Wraps ops in an `scf.if`, such as the check that a loop has at least one iteration."""

from collections.abc import Iterable, Sequence

from pyopt.dialects import arith, scf
from pyopt.ir import Block, Op, Value
from pyopt.rewrite import Rewriter
from pyopt.transforms.utils.conditions import create_conjunction


def create_entry_condition(loops: Sequence[scf.ForOp], rewriter: Rewriter) -> Value:
    """Create an `i1` value that is true if each of `loops` has at least one iteration."""
    conditions = [
        rewriter.value(
            arith.CmpIOp(loop.lower_bound, loop.upper_bound, predicate="ult" if loop.unsigned_cmp else "slt")
        )
        for loop in loops
    ]
    return create_conjunction(conditions, rewriter)


def move_into_branch(
    block: Block, ops: Iterable[Op], yielded_values: Sequence[Value], rewriter: Rewriter
) -> None:
    """Move `ops` into `block`, a branch of a new `scf.if`, and yield `yielded_values` if there are any."""
    builder = rewriter.at_start(block)
    for op in ops:
        builder.move_to_insertion_point(op)
    if yielded_values:
        builder.insert(scf.YieldOp(list(yielded_values)))


def create_if_for_results(
    op: Op, condition: Value, rewriter: Rewriter, *, with_else: bool = False
) -> scf.IfOp:
    """Create an empty `scf.if` on `condition` before `op`, whose results replace the uses of `op`."""
    if_op = rewriter.before(op).insert(scf.IfOp.build(condition, op.result_types, with_else=with_else))
    for old_result, new_result in zip(op.results, if_op.results):
        rewriter.replace_uses(old_result, new_result)
    return if_op


def wrap_in_zero_trip_check(loop: scf.ForOp, rewriter: Rewriter) -> None:
    """Move `loop` into an `scf.if` that is taken only if `loop` has at least one iteration.

    %r = scf.for ... iter_args(%x)    ->    %r = scf.if (%lb < %ub) { yield scf.for ... } else { yield %x }
    """
    builder = rewriter.before(loop)
    if_op = create_if_for_results(loop, create_entry_condition([loop], builder), builder)
    move_into_branch(if_op.then_block, [loop], loop.results, builder)
    if loop.results:
        move_into_branch(if_op.else_region.entry, [], loop.inits, builder)
