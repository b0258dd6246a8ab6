"""Prepares the region of a `tensor.pad` to be evaluated at every index of its result."""

from pyopt.dialects import tensor
from pyopt.ir import Value
from pyopt.ir.effects import is_memory_effect_free
from pyopt.rewrite import Rewriter
from pyopt.transforms.affine.builders import get_or_create_index_values
from pyopt.transforms.utils.shapes import get_mixed_sizes
lazy from pyopt.analysis.speculation import can_speculate
lazy from pyopt.dialects import arith, scf, ub
lazy from pyopt.transforms.scf.guards import move_into_branch
lazy from pyopt.transforms.utils.conditions import create_disjunction


def guard_padding_region(op: tensor.PadOp, source: Value, rewriter: Rewriter) -> None:
    """Make the region of `op` skip the indices of the source, if it could trap or has side effects.

    A lowering fills the entire result before it copies `source`, the source of `op` or its buffer.

        ^bb0(%i): yield (extract %t[%low - %i])
            ->    ^bb0(%i): yield (scf.if (%i - %low uge %size) { extract %t[%low - %i] } else { ub.poison })
    """
    block = op.region.entry
    body_ops, terminator = block.body_ops, block.terminator
    if all(is_memory_effect_free(body_op) and can_speculate(body_op) for body_op in body_ops):
        return
    source_sizes = get_mixed_sizes(rewriter, source)
    builder, conditions = rewriter.before(terminator), []
    for result_index, *bounds in zip(block.arguments, op.low, source_sizes):
        low_padding, size = get_or_create_index_values(builder, bounds)
        source_index = builder.value(arith.SubIOp(result_index, low_padding))
        conditions.append(builder.value(arith.CmpIOp(source_index, size, predicate="uge")))
    (element,) = terminator.operands
    if_op = builder.insert(scf.IfOp.build(create_disjunction(conditions, builder), [element.type]))
    move_into_branch(if_op.then_block, body_ops, [element], builder)
    else_builder = builder.at_end(if_op.else_region.entry)
    else_builder.insert(scf.YieldOp([else_builder.value(ub.PoisonOp(result=element.type))]))
    rewriter.set_operands(terminator, if_op.results)
