"""Converts `scf.forall` to `scf.for` or `scf.parallel`, and `scf.parallel` to `scf.for`."""

from pyopt.dialects.scf import ForallOp, ForOp, ParallelOp
from pyopt.ir import TransformError, Value
from pyopt.rewrite import Rewriter
from pyopt.transforms.affine.builders import get_or_create_index_values
from pyopt.transforms.scf.trivial import inline_forall_body
lazy from pyopt.transforms.bufferization.shared_outputs import iter_non_local_uses


def _create_bound_values(loop: ForallOp, rewriter: Rewriter) -> list[list[Value]]:
    return [
        get_or_create_index_values(rewriter, bounds)
        for bounds in (loop.lower_bounds, loop.upper_bounds, loop.steps)
    ]


def convert_forall_to_for(loop: ForallOp, rewriter: Rewriter) -> list[ForOp]:
    """Replace `loop` by a nest of `scf.for` loops, and return them, outermost first.

        scf.forall (%i) in (4) shared_outs(%o = %t) { in_parallel { parallel_insert_slice %x into %o } }

    becomes

        scf.for %i = 0 to 4 step 1 iter_args(%o = %t) { yield insert_slice %x into %o }
    """
    # A thread reads the initial values, but an iter arg has the insertions of the earlier iterations.
    for use, init in iter_non_local_uses(loop) if loop.results else ():
        rewriter.set_operand(*use, init)
    builder, iter_args = rewriter.before(loop), loop.inits
    loop_nest: list[ForOp] = []
    for lower_bound, upper_bound, step in zip(*_create_bound_values(loop, builder)):
        loop_nest.append(builder.insert(ForOp.build(lower_bound, upper_bound, step, iter_args)))
        builder, iter_args = builder.before(loop_nest[-1].body.terminator), loop_nest[-1].iter_args
    results = inline_forall_body(
        loop, builder, [for_op.induction_variable for for_op in loop_nest], iter_args
    )
    for for_op in reversed(loop_nest):
        rewriter.set_operands(for_op.body.terminator, results)
        results = for_op.results
    rewriter.replace(loop, results, replacement_op=loop_nest[0] if loop_nest else None)
    return loop_nest


def convert_forall_to_parallel(loop: ForallOp, rewriter: Rewriter) -> ParallelOp:
    """Replace the bufferized `loop` by an `scf.parallel`, and return it.

    `scf.forall (%i) in (4) {...}` becomes `scf.parallel (%i) = (0) to (4) step (1) {...}`.
    """
    if loop.results:
        raise TransformError(
            f"expected no shared outputs, but got {len(loop.results)}; bufferize the loop first",
            loop.location,
        )
    if not loop.rank:
        raise TransformError("expected at least one induction variable, but got 0", loop.location)
    builder = rewriter.before(loop)
    parallel_op = builder.insert(ParallelOp.build(*_create_bound_values(loop, builder)))
    if loop.mapping is not None:
        builder.set_attribute(parallel_op, "mapping", loop.mapping)
    inline_forall_body(loop, builder.at_start(parallel_op.body), parallel_op.induction_variables, ())
    return builder.replace_with(loop, parallel_op)


def convert_parallel_to_for(op: ParallelOp, rewriter: Rewriter) -> ForOp:
    """Replace `op` with a nest of `scf.for` whose iter_args carry the reductions. Return the outermost.

    `scf.parallel (%i, %j) ... {...}` becomes `scf.for %i ... { scf.for %j ... {...} }`.
    """
    rewriter = rewriter.before(op)
    loops: list[ForOp] = []
    for bounds in zip(op.lower_bounds, op.upper_bounds, op.steps):
        loop = rewriter.insert(ForOp.build(*bounds, loops[-1].iter_args if loops else op.inits))
        if loops:
            rewriter.set_operands(loops[-1].body.terminator, loop.results)
        loops.append(loop)
        rewriter = rewriter.before(loop.body.terminator)
    reduce_op = op.body.terminator
    rewriter.inline_block(op.body, [loop.induction_variable for loop in loops])
    new_accumulators = [
        rewriter.inline_body(region.entry, [accumulator, reduce_op.operands[result_index]])[0]
        for result_index, (region, accumulator) in enumerate(zip(reduce_op.regions, loops[-1].iter_args))
    ]
    rewriter.erase(reduce_op)
    rewriter.set_operands(loops[-1].body.terminator, new_accumulators)
    rewriter.replace(op, loops[0].results, replacement_op=loops[0])
    return loops[0]
