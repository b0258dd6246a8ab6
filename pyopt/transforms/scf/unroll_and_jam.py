"""Unroll-and-jam of `scf.for`."""

from pyopt.analysis.memory_dependences import DependenceChecker, collect_accesses
from pyopt.analysis.trip_counts import get_trip_count
from pyopt.dialects import arith
from pyopt.dialects.scf import ForOp
from pyopt.ir import TransformError, Value
from pyopt.rewrite import Rewriter
from pyopt.transforms.scf.control_flow import get_constant_operand, get_induction_bit_width
from pyopt.transforms.scf.splitting import check_cloned_op_count, create_induction_constant
from pyopt.transforms.scf.trivial import promote_if_single_iteration
from pyopt.transforms.scf.versioning import guard_with_overlap_check
from pyopt.transforms.utils.loop_bodies import jam_body


def unroll_and_jam_loop(loop: ForOp, rewriter: Rewriter, factor: int) -> None:
    """Unroll `loop` by `factor`, at most by its trip count, and fuse the copies of its inner loops.

        scf.for %i = 0 to 8 { scf.for %j { f(%i, %j) } }

    becomes

        scf.for %i = 0 to 8 step 2 { scf.for %j { f(%i, %j); f(%i + 1, %j) } }

    If the memrefs may overlap, a run-time check selects the original loop.
    """
    if factor == 1 or not loop.body.body_ops:
        return
    if loop.results:
        raise TransformError(f"expected a loop without results, but got {len(loop.results)}", loop.location)
    trip_count, step = get_trip_count(loop), get_constant_operand(loop, loop.step)
    if trip_count is None or step is None:
        raise TransformError(
            "expected a constant trip count and a constant step"
            f", but got trip count {'?' if trip_count is None else trip_count}"
            f" and step {'?' if step is None else step}",
            loop.location,
        )
    if (factor := min(factor, trip_count)) <= 1:
        return
    if trip_count % factor:
        message = f"expected a trip count that is a multiple of the factor {factor}, but got {trip_count}"
        raise TransformError(message, loop.location)
    if step * factor >= 1 << (get_induction_bit_width(loop) - (not loop.unsigned_cmp)):
        raise TransformError(
            f"the step multiplied by {factor} overflows {loop.step.type}: the step is {step}", loop.location
        )
    check_cloned_op_count(loop, factor)
    _check_and_guard(loop, rewriter)
    builder = rewriter.before(loop)
    unrolled_step = builder.create_or_fold(
        arith.MulIOp(loop.step, create_induction_constant(builder, loop, factor))
    )
    rewriter.update(loop, step=unrolled_step)

    def create_shifted_index(body_builder: Rewriter, step_count: int) -> Value:
        offset = create_induction_constant(body_builder, loop, step * step_count)
        return body_builder.value(arith.AddIOp(loop.induction_variable, offset))

    jam_body(loop, factor, create_shifted_index, rewriter)
    promote_if_single_iteration(loop, rewriter)


def _check_and_guard(loop: ForOp, rewriter: Rewriter) -> None:
    """Raise `TransformError` unless the iterations of `loop` may be interleaved, given disjoint memrefs."""
    if not (inner_loops := loop.find_ops(ForOp)[1:]):
        return
    for inner_loop in inner_loops:
        if any(loop.contains(bound) and bound.constant is None for bound in inner_loop.operands[:3]):
            raise TransformError(
                "expected the bounds of each inner loop to be loop-invariant", inner_loop.location
            )
    checker, accesses = DependenceChecker(loop, guarded_loop=loop), collect_accesses([loop])
    if checker.has_dependence(accesses, accesses, (loop, loop)):
        raise TransformError("different iterations of the loop may access the same memory", loop.location)
    guard_with_overlap_check(loop, checker.assumed_disjoint.values(), rewriter)
