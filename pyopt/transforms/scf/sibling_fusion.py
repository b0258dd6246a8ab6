"""Fuses loops of one block that have the same iteration space."""

from collections.abc import Sequence

from pyopt.analysis.memory_accesses import MemoryAccess
from pyopt.analysis.memory_dependences import DependenceChecker, collect_accesses
from pyopt.analysis.value_bounds import are_equal
from pyopt.dialects import memref
from pyopt.dialects.loop_like import CountedLoop, add_results
from pyopt.dialects.scf import ForallOp, ForOp, ParallelOp, ReduceOp
from pyopt.ir import Block, IntOrValue, Op, TransformError, Value
from pyopt.ir.dominance import properly_dominates
from pyopt.ir.effects import EffectCache, is_memory_effect_free
from pyopt.rewrite import Rewriter
lazy from pyopt.transforms.utils.op_lists import iter_ops_between

type _Loop = ForOp | ForallOp | ParallelOp

MAX_FUSED_ACCESSES = 128
"""Accesses or reductions in a fused `scf.parallel`, past which no further loop is fused with it."""


def fuse_sibling_loops(target: Op, source: Op, rewriter: Rewriter) -> Op:
    """Fuse `target` into `source`, both `scf.for`, `scf.forall` or `scf.parallel`. Return the fused loop.

        %a = scf.for %i ... iter_args(%x) { yield f(%x) }
        %b = scf.for %i ... iter_args(%y) { yield g(%y) }

    becomes, at the position of `source`,

        %a, %b = scf.for %i ... iter_args(%x, %y) { yield f(%x), g(%y) }
    """
    if target is source or target.block is not source.block:
        raise TransformError(
            "expected 'target' and 'source' to be distinct ops of one block"
            f", but got {'the same op' if target is source else 'ops in different blocks'}",
            source.location,
        )
    first_loop, second_loop = (target, source) if target.is_before_in_block(source) else (source, target)
    if error := _find_dominance_error(target, source):
        raise error
    if not (
        isinstance(first_loop, ForOp | ForallOp | ParallelOp) and isinstance(second_loop, type(first_loop))
    ):
        message = f"expected two scf loops of one kind, but got '{target.name}' and '{source.name}'"
        raise TransformError(message, target.location)
    if not _have_same_iterations(first_loop, second_loop):
        raise TransformError("expected loops with equal bounds, steps and mappings", target.location)
    checker, crossed_ops = DependenceChecker(target), iter_ops_between(first_loop, second_loop)
    if checker.has_dependence(collect_accesses([target]), collect_accesses(crossed_ops)):
        raise TransformError(
            "'target' may have a memory dependence with an op between the loops", target.location
        )
    first_accesses, second_accesses = collect_accesses([first_loop]), collect_accesses([second_loop])
    if _has_fusion_preventing_dependence(checker, first_loop, first_accesses, second_loop, second_accesses):
        raise TransformError("fusing the loops may reverse a memory dependence between them", target.location)
    rewriter.before(source).move_to_insertion_point(target)
    # The body of `target` comes first, as in mlir-opt, unless the order matters.
    if second_loop is target and not checker.has_dependence(first_accesses, second_accesses):
        first_loop, second_loop = second_loop, first_loop
    _append_loop(first_loop, second_loop, rewriter)
    for key in [key for key in first_loop.attributes if key != "mapping"]:
        rewriter.set_attribute(first_loop, key, None)
    return first_loop


def fuse_parallel_loops(root: Op, rewriter: Rewriter) -> None:
    """Fuse the innermost `scf.parallel` loops under `root` that no op with memory effects separates."""
    checker = DependenceChecker(root)
    loops = root.find_ops(ParallelOp)
    outer_loops = {loop.get_parent_of_type(ParallelOp) for loop in loops}
    for block in dict.fromkeys(loop.block for loop in loops):
        assert block is not None
        _fuse_in_block(block, outer_loops, checker, rewriter)


def _fuse_in_block(
    block: Block, outer_loops: set[ParallelOp | None], checker: DependenceChecker, rewriter: Rewriter
) -> None:
    fused_loop: ParallelOp | None = None
    fused_accesses: list[MemoryAccess] = []
    effect_cache: EffectCache = {}
    for op in block.ops:
        if not isinstance(op, ParallelOp) or op in outer_loops:
            if isinstance(op, ParallelOp) or (fused_loop and not is_memory_effect_free(op, effect_cache)):
                fused_loop = None
            continue
        accesses = collect_accesses([op])
        if (
            fused_loop
            and max(len(fused_accesses), len(fused_loop.results)) <= MAX_FUSED_ACCESSES
            and _have_same_iterations(fused_loop, op)
            and not _find_dominance_error(fused_loop, op)
            # mlir-opt does not fuse these loops, and its users' tests depend on that.
            and not any(op.contains(load.memref) for load in op.find_ops(memref.LoadOp))
            and not _has_fusion_preventing_dependence(checker, fused_loop, fused_accesses, op, accesses)
        ):
            rewriter.before(op).move_to_insertion_point(fused_loop)
            _append_loop(fused_loop, op, rewriter)
            fused_accesses += accesses
        else:
            fused_loop, fused_accesses = op, accesses


def _find_dominance_error(target: Op, source: Op) -> TransformError | None:
    """Return an error at the first use that would precede its definition if `target` moved into `source`."""
    assert source.block is not None
    if target.is_before_in_block(source):
        for user in [user for result in target.results for user in result.users]:
            ancestor = source.block.find_ancestor_op(user)
            if ancestor is not None and not source.is_before_in_block(ancestor):
                return TransformError(
                    "expected each user of a result of 'target' to follow 'source'", user.location
                )
        return None
    for op in target.walk_materialized():
        if any(not target.contains(value) and not properly_dominates(value, source) for value in op.operands):
            return TransformError(
                "expected each value that 'target' uses to be defined before 'source'", op.location
            )
    return None


def _get_bounds(loop: _Loop) -> list[IntOrValue]:
    if isinstance(loop, ForOp):
        return list(loop.operands[:3])
    return [*loop.lower_bounds, *loop.upper_bounds, *loop.steps]


def _have_same_iterations(first_loop: _Loop, second_loop: _Loop) -> bool:
    def get_signature(loop: _Loop) -> list[object]:
        properties = [loop.properties.get(name) for name in ("mapping", "unsigned_cmp")]
        return [*properties, loop.attributes.get("mapping"), loop.body.argument_types[: loop.rank]]

    def are_same_bound(lhs: IntOrValue, rhs: IntOrValue) -> bool:
        if isinstance(lhs, Value) and isinstance(rhs, Value) and lhs.constant is not None:
            return lhs.constant == rhs.constant
        return lhs is rhs or are_equal(lhs, rhs)

    return get_signature(first_loop) == get_signature(second_loop) and all(
        map(are_same_bound, _get_bounds(first_loop), _get_bounds(second_loop))
    )


def _has_fusion_preventing_dependence(
    checker: DependenceChecker,
    first: CountedLoop,
    first_accesses: Sequence[MemoryAccess],
    second: CountedLoop,
    second_accesses: Sequence[MemoryAccess],
) -> bool:
    """Return whether an access of `second` could run before a conflicting one of `first` after fusion."""
    return checker.has_dependence(first_accesses, second_accesses, (first, second)) or (
        not isinstance(first, ForOp)
        and checker.has_dependence(second_accesses, first_accesses, (second, first))
    )


def _append_loop(loop: _Loop, appended_loop: _Loop, rewriter: Rewriter) -> None:
    """Append the body, inits and results of `appended_loop` to those of `loop`, and erase `appended_loop`."""
    result_count, terminator, appended_terminator = (
        len(loop.results),
        loop.body.terminator,
        appended_loop.body.terminator,
    )
    iter_args = []
    if isinstance(loop, ParallelOp):
        loop.set_inits([*loop.inits, *appended_loop.inits])
        add_results(loop, appended_loop.result_types)
        rewriter.notify_modified(loop)
    else:
        iter_args = loop.add_iter_args(rewriter, appended_loop.inits)
    builder = rewriter.before(terminator)
    builder.inline_block(appended_loop.body, [*loop.induction_variables, *iter_args])
    yielded_values = [*terminator.operands[:result_count], *appended_terminator.operands]
    if isinstance(loop, ForOp):
        rewriter.set_operands(terminator, yielded_values)
    elif isinstance(loop, ForallOp):
        rewriter.at_end(loop.in_parallel.body).inline_block(appended_terminator.regions[0].entry)
    elif appended_loop.results:
        regions = [region.take_body() for region in (*terminator.regions, *appended_terminator.regions)]
        builder.replace_with(terminator, ReduceOp(yielded_values, reductions=regions))
    rewriter.erase(appended_terminator)
    rewriter.replace(appended_loop, loop.results[result_count:], replacement_op=loop)
