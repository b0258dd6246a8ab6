"""Unrolling and unroll-and-jam of `affine.for`."""

from functools import partial
from operator import add

from pyopt.analysis.affine_accesses import AliasAnalysis
from pyopt.analysis.affine_dependences import has_no_conflict, is_permutable
from pyopt.analysis.trip_counts import get_trip_count
from pyopt.dialects.affine import AffineApplyOp, AffineForOp
from pyopt.ir import AffineMap, Op, TransformError, Value
from pyopt.rewrite import Rewriter
from pyopt.transforms.affine.builders import d0
from pyopt.transforms.affine.loop_utils import (
    combine_maps,
    has_ordered_bounds,
    promote_if_single_iteration,
    set_bounds,
)
from pyopt.transforms.utils.loop_bodies import append_loop_clone, get_perfect_nest, jam_body, replicate_body

MAX_UNROLLED_AFFINE_OPS = 1_000_000
"""Ops that unrolling one `affine.for` may create. Past it, unrolling is an error."""


def get_unrolling_failure_reason(loop: AffineForOp, factor: int) -> str | None:
    """Return why the bounds of `loop` prevent unrolling it by `factor`, or `None` if they do not."""
    trip_count, lower_count, upper_count = (
        get_trip_count(loop),
        len(loop.lower[0].results),
        len(loop.upper[0].results),
    )
    if trip_count is not None and trip_count < factor:
        return f"expected a trip count of at least the unroll factor {factor}, but got {trip_count}"
    if loop.step * factor >= 2**62:
        return f"the step {loop.step} multiplied by {factor} overflows index"
    if max(lower_count, upper_count) > 1 and not _divides_trip_count(loop, factor):
        return (
            "expected single-result bound maps for the epilogue loop, but got a min or max bound"
            f": {lower_count} lower bounds and {upper_count} upper bounds"
        )
    return None


def _divides_trip_count(loop: AffineForOp, factor: int) -> bool:
    """Return whether `factor` provably divides the trip count of `loop`."""
    if (trip_count := get_trip_count(loop)) is not None:
        return trip_count % factor == 0
    if len(loop.lower[0].results) > 1:
        return False
    trip_count_map, _ = combine_maps(
        lambda lower_bounds, upper: [(bound - lower_bounds[0]).ceildiv(loop.step) for bound in upper],
        loop.lower,
        loop.upper,
    )
    return all(count_expr.divisor % factor == 0 for count_expr in trip_count_map.results)


def _split_remainder(loop: AffineForOp, factor: int, rewriter: Rewriter) -> AffineForOp | None:
    """Move the iterations of `loop` past the last multiple of `factor` to a new loop after it.

    Return that loop, or `None` if at most one iteration remains.
    """
    if (op_count := len(loop.walk_materialized()) * factor) > MAX_UNROLLED_AFFINE_OPS:
        raise TransformError(
            f"expected unrolling by {factor} to create at most {MAX_UNROLLED_AFFINE_OPS} ops, "
            f"but got {op_count}"
        )
    if _divides_trip_count(loop, factor):
        return None
    step = loop.step
    split_bound = combine_maps(
        lambda lower_bounds, upper: [
            lower_bounds[0] + (upper[0] - lower_bounds[0]).ceildiv(step) // factor * (factor * step)
        ],
        loop.lower,
        loop.upper,
    )
    # With a negative span, `split_bound` is below both bounds, and the remainder loop must still be empty.
    start_bound = split_bound if has_ordered_bounds(loop) else combine_maps(add, split_bound, loop.lower)
    remainder = append_loop_clone(loop, rewriter)
    set_bounds(remainder, rewriter, start_bound)
    set_bounds(loop, rewriter, upper=split_bound)
    return None if promote_if_single_iteration(remainder, rewriter) else remainder


def _create_shifted_index(loop: AffineForOp, rewriter: Rewriter, step_count: int) -> Value:
    shift_map = AffineMap(1, 0, [d0 + step_count * loop.step])
    return rewriter.value(AffineApplyOp.build(shift_map, [loop.induction_variable]))


def unroll_loop(
    loop: AffineForOp, factor: int, rewriter: Rewriter, *, unroll_remainder: bool = False
) -> bool:
    """Unroll `loop` by `factor`, and return whether its bounds allow that.

    for %i = 0 to 5 { f(%i) }    ->    for %i = 0 to 4 step 2 { f(%i); f(%i + 1) }; f(4)
    """
    if factor == 1:
        promote_if_single_iteration(loop, rewriter)
        return True
    if get_unrolling_failure_reason(loop, factor):
        return False
    if (remainder := _split_remainder(loop, factor, rewriter)) and unroll_remainder:
        unroll_fully(remainder, rewriter)
    replicate_body(loop, rewriter, factor, partial(_create_shifted_index, loop))
    rewriter.update(loop, step=loop.step * factor)
    promote_if_single_iteration(loop, rewriter)
    return True


def unroll_fully(loop: AffineForOp, rewriter: Rewriter) -> bool:
    """Replace `loop` by one copy of its body for each iteration. Return whether it did."""
    trip_count = get_trip_count(loop)
    return bool(trip_count and unroll_loop(loop, trip_count, rewriter))


def unroll_short_loops(root: Op, rewriter: Rewriter, max_trip_count: int) -> None:
    """Fully unroll each loop under `root` with at most `max_trip_count` iterations."""
    for op in root.walk_materialized_post_order():
        if isinstance(op, AffineForOp) and (get_trip_count(op) or 0) <= max_trip_count:
            unroll_fully(op, rewriter)


def unroll_innermost_loops(
    root: Op, rewriter: Rewriter, factor: int, *, up_to_factor: bool, unroll_remainder: bool
) -> bool:
    """Unroll each innermost loop under `root` by `factor`, or fully for -1. Return whether any was."""
    loops, is_changed = root.find_ops(AffineForOp), False
    outer_loops = {loop.get_parent_of_type(AffineForOp) for loop in loops}
    for loop in loops:
        if loop in outer_loops:
            continue
        if factor == -1 or (up_to_factor and 0 < (get_trip_count(loop) or 0) < factor):
            is_changed |= unroll_fully(loop, rewriter)
        else:
            is_changed |= unroll_loop(loop, factor, rewriter, unroll_remainder=unroll_remainder)
    return is_changed


def _can_jam(loop: AffineForOp, factor: int, aliases: AliasAnalysis) -> bool:
    inner_loops = loop.find_ops(AffineForOp)[1:]
    bound_operands = [
        value for inner_loop in inner_loops for value in (*inner_loop.lower[1], *inner_loop.upper[1])
    ]
    if loop.results or any(map(loop.contains, bound_operands)):
        return False
    distance = factor * loop.step
    if has_no_conflict([loop], aliases, f"i0 != o0 and -{distance} < i0 - o0 < {distance}"):
        return True
    band = get_perfect_nest(loop)
    return len(band) == len(inner_loops) + 1 and is_permutable(band, aliases)


def unroll_and_jam_loop(loop: AffineForOp, factor: int, rewriter: Rewriter, aliases: AliasAnalysis) -> bool:
    """Unroll `loop` by `factor` and fuse the copies of its inner loops. Return whether that is legal.

    for %i = 0 to 8 { for %j { f(%i, %j) } }
    ->    for %i = 0 to 8 step 2 { for %j { f(%i, %j); f(%i + 1, %j) } }
    """
    if factor == 1 or len(loop.find_ops(AffineForOp)) == 1:
        return unroll_loop(loop, factor, rewriter)
    if not _can_jam(loop, factor, aliases) or get_unrolling_failure_reason(loop, factor):
        return False
    _split_remainder(loop, factor, rewriter)
    jam_body(loop, factor, partial(_create_shifted_index, loop), rewriter)
    rewriter.update(loop, step=loop.step * factor)
    promote_if_single_iteration(loop, rewriter)
    return True
