"""Loop peeling. The original op remains the main loop, so handles to its nested ops remain valid."""

from pyopt.analysis.affine_compose import MapBuilder, compose_map_and_operands
from pyopt.analysis.trip_counts import get_trip_count
from pyopt.analysis.value_bounds import ValueBoundsConstraintSet
from pyopt.dialects.affine import AffineMinMaxOp
from pyopt.dialects.scf import ForOp
from pyopt.ir import AffineConstant, AffineMap, Op, TransformError, Value
from pyopt.rewrite import Rewriter
from pyopt.transforms.affine.builders import s0
from pyopt.transforms.affine.simplify_by_bounds import simplify_min_max
from pyopt.transforms.scf.control_flow import (
    get_constant_operand,
    get_constant_span,
    has_index_bounds,
)
from pyopt.transforms.scf.splitting import (
    check_cloned_op_count,
    create_aligned_upper_bound,
    create_first_iteration_bound,
    split_epilogue,
    split_prologue,
)


def _step_divides_range(loop: ForOp) -> bool:
    step, span = get_constant_operand(loop, loop.step), get_constant_span(loop)
    if step is not None and span is not None:
        return span % step == 0
    if step == 1 or not has_index_bounds(loop):
        return step == 1
    builder, upper_bound_op = MapBuilder(), loop.upper_bound.op
    if isinstance(upper_bound_op, AffineMinMaxOp):
        upper_bounds = builder.add_map(upper_bound_op.map, upper_bound_op.operands)
    else:
        upper_bounds = builder.add_map(AffineMap(0, 1, [s0]), [loop.upper_bound])
    lower_bound, step_expr = builder.add_operand(loop.lower_bound, True), builder.add_operand(loop.step, True)
    remainders, _ = compose_map_and_operands(
        *builder.build_value_map([(upper_bound - lower_bound) % step_expr for upper_bound in upper_bounds])
    )
    return all(remainder is AffineConstant(0) for remainder in remainders.results)


def get_peeling_failure_reason(loop: ForOp, *, front: bool = False) -> str | None:
    """Return why `loop` has no last (with `front`, first) iteration to peel, or `None` if it may have one."""
    trip_count = get_trip_count(loop)
    if trip_count == 0:
        return "expected at least one iteration, but got a trip count of 0"
    if front:
        return "expected at least two iterations, but got a trip count of 1" if trip_count == 1 else None
    return "the step divides the range, so no iteration is partial" if _step_divides_range(loop) else None


def _check_step(loop: ForOp) -> None:
    if (step := get_constant_operand(loop, loop.step)) is not None and step <= 0:
        raise TransformError(f"expected a positive step, but got {step}", loop.location)


def peel_last_iteration(loop: ForOp, rewriter: Rewriter) -> ForOp:
    """Move the partial last iteration of `loop` into a new loop, and return the new loop.

        scf.for %i = 0 to 10 step 4 { f(min(4, 10 - %i)) }

    becomes

        scf.for %i = 0 to 8 step 4 { f(4) }
        scf.for %i = 8 to 10 step 4 { f(10 - %i) }
    """
    if get_trip_count(loop) != 0 and (failure_reason := get_peeling_failure_reason(loop)):
        raise TransformError(f"cannot peel the last iteration: {failure_reason}", loop.location)
    _check_step(loop)
    upper_bound = loop.upper_bound
    remainder = split_epilogue(
        loop, create_aligned_upper_bound(rewriter.before(loop), loop, loop.step), rewriter
    )
    if has_index_bounds(loop):
        _simplify_min_max_ops(loop, upper_bound, rewriter, is_main_loop=True)
        _simplify_min_max_ops(remainder, upper_bound, rewriter, is_main_loop=False)
    return remainder


def _simplify_min_max_ops(loop: ForOp, upper_bound: Value, rewriter: Rewriter, *, is_main_loop: bool) -> None:
    for op in loop.walk_materialized():
        if isinstance(op, AffineMinMaxOp):
            constraints = ValueBoundsConstraintSet()
            slack = (
                constraints.get_expr(upper_bound)
                - constraints.get_expr(loop.induction_variable)
                - constraints.get_expr(loop.step)
            )
            constraints.assume_nonnegative(slack if is_main_loop else -slack - 1)
            simplify_min_max(op, rewriter, constraints)


def peel_first_iteration(loop: ForOp, rewriter: Rewriter) -> ForOp:
    """Move the first iteration of `loop` into a new loop, and return the new loop.

    scf.for %i = 0 to 10 step 4    ->    scf.for %i = 0 to 4 step 4; scf.for %i = 4 to 10 step 4
    """
    _check_step(loop)
    return split_prologue(loop, create_first_iteration_bound(rewriter.before(loop), loop), rewriter)


def peel_all_loops(root: Op, rewriter: Rewriter, *, front: bool = False, skip_partial: bool = True) -> None:
    """Peel each loop in `root`. With `skip_partial`, skip the loops nested in a partial last iteration."""
    loops = root.find_ops(ForOp)
    # Pre-order leaves the loops in a remainder unpeeled. In reverse order they are peeled, then cloned.
    for loop in loops if skip_partial and not front else reversed(loops):
        if not get_peeling_failure_reason(loop, front=front):
            check_cloned_op_count(loop, 1)
            (peel_first_iteration if front else peel_last_iteration)(loop, rewriter)
