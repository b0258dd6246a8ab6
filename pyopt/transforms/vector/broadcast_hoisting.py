"""Hoists pairs of `vector.extract` and `vector.broadcast` out of `scf.for` loops."""

from pyopt.analysis.trip_counts import has_positive_trip_count
from pyopt.dialects import arith, scf, vector
from pyopt.ir import Op, Value
from pyopt.ir.dominance import properly_dominates
from pyopt.rewrite import Rewriter
lazy from pyopt.transforms.scf.guards import create_entry_condition


def hoist_broadcasts(root: Op, rewriter: Rewriter) -> None:
    """In each loop in `root`, carry the extracted value instead of the vector that it is broadcast to.

        for iter_args(%v = %init) { yield broadcast f(extract %v[0]) }
            ->    broadcast (for iter_args(%x = extract %init[0]) { yield f(%x) })

    If the loop may have no iteration, an `arith.select` yields `%init` in that case.
    """
    for loop in reversed([op for op in root.walk_materialized() if isinstance(op, scf.ForOp)]):
        for iter_arg_index in range(len(loop.iter_args)):
            _hoist_pair(loop, iter_arg_index, rewriter)


def _hoist_pair(loop: scf.ForOp, iter_arg_index: int, rewriter: Rewriter) -> None:
    iter_arg, result = loop.iter_args[iter_arg_index], loop.results[iter_arg_index]
    extract_op, broadcast_op = (
        iter_arg.users[0] if len(iter_arg.uses) == 1 else None,
        loop.yielded[iter_arg_index].op,
    )
    if not isinstance(extract_op, vector.ExtractOp) or not isinstance(broadcast_op, vector.BroadcastOp):
        return
    if extract_op.result.type is not broadcast_op.source.type:
        return
    if not all(properly_dominates(position, loop) for position in extract_op.operands[1:]):
        return
    inits = list(loop.inits)
    init, vector_type = inits[iter_arg_index], result.type
    inits[iter_arg_index] = rewriter.before(loop).clone(extract_op, {iter_arg: init}).result
    loop.set_inits(inits)
    iter_arg.type = result.type = extract_op.result.type
    rewriter.replace(extract_op, [iter_arg])
    rewriter.set_operand(loop.body.terminator, iter_arg_index, broadcast_op.source)
    if not broadcast_op.result.uses:
        rewriter.erase(broadcast_op)
    rewriter.notify_modified(loop)

    builder = rewriter.after(loop)
    new_broadcast = builder.insert(vector.BroadcastOp(result, result=vector_type))
    replacement: Value = new_broadcast.result
    if not has_positive_trip_count(loop):
        is_entered = create_entry_condition([loop], builder)
        replacement = builder.value(arith.SelectOp(is_entered, replacement, init))
    rewriter.replace_uses(result, replacement, lambda user: user is not new_broadcast)
