"""Converts `scf.for` to `scf.while`."""

from pyopt.dialects import arith
from pyopt.dialects.loop_like import build_single_block_region
from pyopt.dialects.scf import ConditionOp, ForOp, WhileOp
from pyopt.rewrite import Rewriter


def convert_for_to_while(loop: ForOp, rewriter: Rewriter) -> WhileOp:
    """Replace `loop` by an `scf.while` that also carries the induction variable, and return it.

        scf.for %i = %lb to %ub step %s { f(%i) }

    becomes

        scf.while (%i = %lb) { condition(%i < %ub) %i } do { f(%i); yield %i + %s }
    """
    argument_types = loop.body.argument_types
    before_region, after_region = (
        build_single_block_region(None, argument_types),
        build_single_block_region(None, argument_types),
    )
    while_op = rewriter.before(loop).insert(
        WhileOp(
            [loop.lower_bound, *loop.inits],
            outputs=argument_types,
            before=before_region,
            after=after_region,
            attributes=loop.attributes,
        )
    )
    builder, arguments = rewriter.before(loop).at_end(before_region.entry), before_region.entry.arguments
    predicate = "ult" if loop.unsigned_cmp else "slt"
    builder.insert(
        ConditionOp(
            builder.value(arith.CmpIOp(arguments[0], loop.upper_bound, predicate=predicate)), arguments
        )
    )
    builder, arguments = builder.at_end(after_region.entry), after_region.entry.arguments
    next_index = builder.value(arith.AddIOp(arguments[0], loop.step))
    builder.inline_block(loop.body, arguments)
    rewriter.set_operands(while_op.yield_op, [next_index, *while_op.yield_op.operands])
    rewriter.replace(loop, while_op.results[1:], replacement_op=while_op)
    return while_op
