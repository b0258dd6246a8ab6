"""Simplifies loops with an empty body or a single iteration, and conditionals with a known branch."""

from collections.abc import Sequence

from pyopt.dialects.loop_like import Conditional, SequentialLoop
from pyopt.dialects.scf import ForallOp, ForOp, IfOp
from pyopt.ir import IntegerAttr, Op, Region, TransformError, Value
from pyopt.rewrite import Rewriter
from pyopt.transforms.affine import builders as indices
lazy from pyopt.analysis.trip_counts import get_range_length, get_trip_count
lazy from pyopt.dialects.affine import AffineForOp
lazy from pyopt.dialects.tensor import InsertSliceOp, ParallelInsertSliceOp
lazy from pyopt.transforms.memref.allocas import scope_allocas


def promote_if_single_iteration(loop: Op, rewriter: Rewriter) -> bool:
    """Replace `loop` by its body if its trip count is provably 1, and return whether it was replaced.

    %r = scf.for %i = 0 to 1 step 1 iter_args(%a = %x) { yield f(%i, %a) }    ->    %r = f(0, %x)
    """
    builder = rewriter.before(loop)
    if isinstance(loop, ForallOp):
        if any(
            get_range_length(*bounds) != 1 for bounds in zip(loop.lower_bounds, loop.upper_bounds, loop.steps)
        ):
            return False
        if not loop.results:
            preserve_alloca_lifetimes(loop, rewriter)
        induction_values = indices.get_or_create_index_values(builder, loop.lower_bounds)
        builder.replace(loop, inline_forall_body(loop, builder, induction_values, loop.inits))
        return True
    if not isinstance(loop, ForOp | AffineForOp) or get_trip_count(loop) != 1:
        return False
    if isinstance(loop, ForOp):
        lower_bound = loop.lower_bound
    elif len(loop.lower_bound_map.results) == 1:
        lower_bound = indices.get_or_create_index_value(
            builder, indices.make_composed_affine_apply(builder, *loop.lower)
        )
    else:
        return False
    preserve_alloca_lifetimes(loop, rewriter)
    builder.replace(loop, builder.inline_body(loop.body, [lower_bound, *loop.inits]))
    return True


def preserve_alloca_lifetimes(loop: Op, rewriter: Rewriter) -> None:
    """Scope the allocas of `loop` before its body replaces it, if branches may repeat the enclosing block."""
    outermost_loop = loop
    while isinstance(outermost_loop.parent, Conditional):
        outermost_loop = outermost_loop.parent
    block = outermost_loop.block
    if block and block.region and block is not block.region.entry:
        scope_allocas(loop.regions[0], rewriter)


def inline_forall_body(
    loop: ForallOp, rewriter: Rewriter, induction_values: Sequence[Value], shared_outputs: Sequence[Value]
) -> list[Value]:
    """Inline one iteration of `loop` at the insertion point, and return the updated `shared_outputs`."""
    terminator, updated_outputs = loop.in_parallel, list(shared_outputs)
    indexed_inserts = [(op, op.operands[1].index - loop.rank) for op in terminator.body.ops]
    rewriter.inline_block(loop.body, [*induction_values, *shared_outputs])
    for op, output_index in indexed_inserts:
        assert isinstance(op, ParallelInsertSliceOp)
        updated_outputs[output_index] = rewriter.value(
            InsertSliceOp.build(op.source, updated_outputs[output_index], *op.slice)
        )
    rewriter.erase(terminator)
    return updated_outputs


def replace_empty_loop(loop: SequentialLoop, iteration_count: int | None, rewriter: Rewriter) -> bool:
    """Replace `loop` if it only yields and `iteration_count` determines its results. Return `True` if so."""
    if loop.body.first is not loop.body.last or not (iteration_count or loop.yielded == loop.iter_args):
        return False
    inits = dict(zip(loop.iter_args, loop.inits))
    yield_arg_pairs = zip(loop.yielded, loop.iter_args)
    values = [
        inits.get(value, value) if iteration_count == 1 or value is iter_arg else value
        for value, iter_arg in yield_arg_pairs
    ]
    if any(map(loop.contains, values)):
        return False
    rewriter.replace(loop, values)
    return True


def replace_op_with_region(op: Op, region: Region, rewriter: Rewriter) -> None:
    """Replace `op` by the contents of `region`, which has at most one block."""
    builder = rewriter.before(op)
    builder.replace(op, builder.inline_body(region.entry) if region.blocks else [])


def erase_empty_else(op: Conditional, rewriter: Rewriter) -> bool:
    block = op.else_block
    if op.results or block is None or block.first is not block.last:
        return False
    rewriter.erase_block(block)
    rewriter.notify_modified(op)
    return True


def take_assumed_branch(op: IfOp, rewriter: Rewriter, *, take_else_branch: bool = False) -> None:
    """Replace `op` by its then branch, or its else branch, which the caller asserts is always taken.

    scf.if %c { f() } else { g() }    ->    f()
    """
    region, name = (op.else_region, "else") if take_else_branch else (op.then_region, "then")
    if not region.blocks:
        raise TransformError("expected an 'scf.if' with an else region, but it has none", op.location)
    if (
        isinstance(constant := op.condition.constant, IntegerAttr)
        and bool(constant.value) == take_else_branch
    ):
        raise TransformError(f"the condition is constant, and never selects the {name} branch", op.location)
    replace_op_with_region(op, region, rewriter)
