"""Adapters of the loop transform ops."""

from pyopt.dialects.affine import AffineForOp
from pyopt.dialects.loop_like import LoopLike
from pyopt.dialects.scf import ForallOp, ForOp, IfOp, ParallelOp
from pyopt.dialects.transform import loops as transform_ops
from pyopt.ir import Op, TransformError
from pyopt.ir.diagnostics import format_count
from pyopt.ir.traits import ISOLATED
from pyopt.rewrite import PatternSet
from pyopt.schedule import (
    ApplicationSite,
    SilenceableFailure,
    TransformResults,
    TransformState,
    applies,
    applies_to_each,
    gives_patterns,
)
from pyopt.schedule.adapters import require_op_class
from pyopt.transforms.licm import hoist_invariants
from pyopt.transforms.scf.forall import (
    convert_forall_to_for,
    convert_forall_to_parallel,
    convert_parallel_to_for,
)
from pyopt.transforms.scf.outlining import outline_loop
from pyopt.transforms.scf.peeling import get_peeling_failure_reason, peel_first_iteration, peel_last_iteration
from pyopt.transforms.scf.simplification import LOOP_CANONICALIZATION
from pyopt.transforms.scf.trivial import promote_if_single_iteration, take_assumed_branch
from pyopt.transforms.scf.unrolling import unroll_loop
from pyopt.transforms.subset_hoisting import hoist_subsets
lazy from pyopt.analysis.affine_accesses import AliasAnalysis
lazy from pyopt.transforms.affine import coalescing as affine_coalescing
lazy from pyopt.transforms.affine import unrolling as affine_unrolling
lazy from pyopt.transforms.scf.coalescing import coalesce_nest
lazy from pyopt.transforms.scf.pipelining import pipeline_loop
lazy from pyopt.transforms.scf.sibling_fusion import fuse_sibling_loops
lazy from pyopt.transforms.scf.unroll_and_jam import unroll_and_jam_loop


@applies_to_each(transform_ops.LoopPeelOp, ForOp)
def _apply_peel(
    transform_op: transform_ops.LoopPeelOp, loop: ForOp, site: ApplicationSite
) -> TransformResults:
    # The legacy op with one result returns `loop` itself if it cannot be peeled.
    allows_unpeeled = (
        transform_op.source_version_class not in (None, transform_ops.LoopPeelOp)
        and not transform_op.fail_if_already_divisible
    )
    if allows_unpeeled and get_peeling_failure_reason(loop):
        return loop, loop
    return loop, (peel_first_iteration if transform_op.peel_front else peel_last_iteration)(
        loop, site.rewriter
    )


@applies_to_each(transform_ops.LoopOutlineOp)
def _apply_outline(
    transform_op: transform_ops.LoopOutlineOp, loop: Op, site: ApplicationSite
) -> TransformResults:
    return outline_loop(loop, site.rewriter, transform_op.func_name)


@applies_to_each(transform_ops.LoopUnrollOp)
def _apply_unroll(transform_op: transform_ops.LoopUnrollOp, loop: Op, site: ApplicationSite) -> None:
    unroll_loop(loop, site.rewriter, transform_op.factor)


@applies_to_each(transform_ops.LoopPromoteIfOneIterationOp, LoopLike)
def _apply_promote_if_one_iteration(transform_op: Op, loop: Op, site: ApplicationSite) -> None:
    promote_if_single_iteration(loop, site.rewriter)


@applies(transform_ops.ForallToForOp, transform_ops.ForallToParallelOp)
def _convert_forall(
    transform_op: transform_ops.ForallToForOp | transform_ops.ForallToParallelOp, state: TransformState
) -> TransformResults:
    loop = require_op_class(state.get_single_op(transform_op.target), ForallOp)
    creates_loop_nest = isinstance(transform_op, transform_ops.ForallToForOp)
    if len(transform_op.results) != (loop_count := loop.rank if creates_loop_nest else 1):
        expected = format_count(loop_count, "result")
        message = f"expected {expected}, one for each new loop, but got {len(transform_op.results)}"
        raise TransformError(message, loop.location)
    return (
        tuple(convert_forall_to_for(loop, state.rewriter))
        if creates_loop_nest
        else convert_forall_to_parallel(loop, state.rewriter)
    )


@applies(transform_ops.ParallelForToNestedForsOp)
def _convert_parallel(
    transform_op: transform_ops.ParallelForToNestedForsOp, state: TransformState
) -> TransformResults:
    loop = require_op_class(state.get_single_op(transform_op.target), ParallelOp)
    if (result_count := len(transform_op.results)) != 1:
        raise TransformError(
            f"expected 1 result, for the outermost loop, but got {result_count}", loop.location
        )
    return convert_parallel_to_for(loop, state.rewriter)


@applies_to_each(transform_ops.LoopUnrollAndJamOp, ForOp, AffineForOp)
def _apply_unroll_and_jam(
    transform_op: transform_ops.LoopUnrollAndJamOp, loop: ForOp | AffineForOp, site: ApplicationSite
) -> None:
    if isinstance(loop, ForOp):
        unroll_and_jam_loop(loop, site.rewriter, transform_op.factor)
        return
    root = next((op for op in loop.iter_ancestors() if op.traits & ISOLATED), loop)
    if not affine_unrolling.unroll_and_jam_loop(
        loop, transform_op.factor, site.rewriter, AliasAnalysis(root)
    ):
        raise TransformError(
            f"the loop's bounds, results or memory dependences rule out the factor {transform_op.factor}",
            loop.location,
        )


@applies_to_each(transform_ops.LoopCoalesceOp, ForOp, AffineForOp)
def _apply_coalesce(transform_op: Op, loop: ForOp | AffineForOp, site: ApplicationSite) -> TransformResults:
    if isinstance(loop, ForOp):
        is_changed = coalesce_nest(loop, site.rewriter)
    else:
        is_changed = affine_coalescing.coalesce_nest(loop, site.rewriter)
    if not is_changed:
        raise TransformError(
            "expected a perfect nest of two or more loops with independent bounds", loop.location
        )
    return loop


@applies_to_each(transform_ops.LoopPipelineOp, ForOp)
def _apply_pipeline(
    transform_op: transform_ops.LoopPipelineOp, loop: ForOp, site: ApplicationSite
) -> TransformResults:
    return pipeline_loop(loop, site.rewriter, transform_op.iteration_interval, transform_op.read_latency)


@applies(transform_ops.LoopFuseSiblingOp)
def _fuse_siblings(transform_op: transform_ops.LoopFuseSiblingOp, state: TransformState) -> TransformResults:
    target = state.get_single_op(transform_op.target, "'target'")
    source = state.get_single_op(transform_op.source, "'source'")
    try:
        return fuse_sibling_loops(target, source, state.rewriter)
    except TransformError as error:
        # mlir-opt reports these failures at the payload op.
        cause = error.diagnostic
        location = cause.location if cause.location.source else transform_op.location
        raise SilenceableFailure(f"'{transform_op.name}' failed: {cause.message}", location) from None


@applies_to_each(transform_ops.TakeAssumedBranchOp, IfOp)
def _apply_take_assumed_branch(
    transform_op: transform_ops.TakeAssumedBranchOp, if_op: IfOp, site: ApplicationSite
) -> None:
    take_assumed_branch(if_op, site.rewriter, take_else_branch=transform_op.take_else_branch)


@applies_to_each(transform_ops.HoistLoopInvariantSubsetsOp, LoopLike)
def _apply_hoist_subsets(transform_op: Op, loop: Op, site: ApplicationSite) -> None:
    hoist_subsets(loop, site.rewriter)


@applies_to_each(transform_ops.ApplyLoopInvariantCodeMotionOp, LoopLike)
def _apply_licm(transform_op: Op, loop: Op, site: ApplicationSite) -> None:
    hoist_invariants(loop, site.rewriter)


@gives_patterns(transform_ops.ApplyForLoopCanonicalizationPatternsOp)
def _get_loop_canonicalization_patterns(transform_op: Op) -> PatternSet:
    return LOOP_CANONICALIZATION
