"""Loop unrolling."""

from pyopt.analysis.trip_counts import get_trip_count
from pyopt.dialects import arith
from pyopt.dialects.affine import AffineForOp
from pyopt.dialects.scf import ForOp
from pyopt.ir import Op, TransformError, Value
from pyopt.rewrite import Rewriter
from pyopt.transforms.scf.control_flow import (
    get_constant_operand,
    get_induction_bit_width,
)
from pyopt.transforms.scf.splitting import (
    check_cloned_op_count,
    create_aligned_upper_bound,
    create_induction_constant,
    get_constant_range,
    split_epilogue,
)
from pyopt.transforms.scf.trivial import promote_if_single_iteration
from pyopt.transforms.utils.loop_bodies import replicate_body
lazy from pyopt.transforms.affine import unrolling as affine_unrolling


def unroll_loop(loop: Op, rewriter: Rewriter, factor: int) -> None:
    """Unroll the `scf.for` or `affine.for` `loop` by `factor`. An epilogue runs the remaining iterations.

        scf.for %i = 0 to 7 step 1 { f(%i) }

    becomes, for a factor of 2,

        scf.for %i = 0 to 6 step 2 { f(%i); f(%i + 1) }
        f(6)

    A loop that then runs once is replaced by its body.
    """
    if not isinstance(loop, ForOp | AffineForOp):
        raise TransformError(
            f"expected 'scf.for' or 'affine.for' to unroll, but got '{loop.name}'", loop.location
        )
    if factor < 1:
        raise TransformError(f"expected a positive unroll factor, but got {factor}", loop.location)
    if factor > 1:
        check_cloned_op_count(loop, factor)
        if isinstance(loop, ForOp):
            _unroll_scf(loop, rewriter.before(loop), factor)
        elif failure_reason := affine_unrolling.get_unrolling_failure_reason(loop, factor):
            raise TransformError(failure_reason, loop.location)
        else:
            affine_unrolling.unroll_loop(loop, factor, rewriter)
            return
    promote_if_single_iteration(loop, rewriter)


def _unroll_scf(loop: ForOp, rewriter: Rewriter, factor: int) -> None:
    iteration_count, step, bit_width = get_trip_count(loop), loop.step, get_induction_bit_width(loop)
    constant_step = get_constant_operand(loop, step)
    if iteration_count is not None and iteration_count < factor:
        return
    if (
        bit_width < 64
        if constant_step is None
        else constant_step * factor >= 1 << (bit_width - (not loop.unsigned_cmp))
    ):
        raise TransformError(f"the step multiplied by {factor} may overflow {step.type}", loop.location)

    def create_scaled_step(body_builder: Rewriter, step_count: int) -> Value:
        if constant_step is not None:
            return create_induction_constant(body_builder, loop, constant_step * step_count)
        return body_builder.create_or_fold(
            arith.MulIOp(step, create_induction_constant(body_builder, loop, step_count))
        )

    def create_shifted_index(body_builder: Rewriter, step_count: int) -> Value:
        return body_builder.value(
            arith.AddIOp(loop.induction_variable, create_scaled_step(body_builder, step_count))
        )

    unrolled_step = create_scaled_step(rewriter, factor)
    if iteration_count is None or iteration_count % factor:
        if iteration_count is not None and (iteration_range := get_constant_range(loop)) is not None:
            split_bound = create_induction_constant(
                rewriter, loop, iteration_range[iteration_count - iteration_count % factor]
            )
        else:
            split_bound = create_aligned_upper_bound(rewriter, loop, unrolled_step)
        promote_if_single_iteration(split_epilogue(loop, split_bound, rewriter), rewriter)
    rewriter.update(loop, step=unrolled_step)
    replicate_body(loop, rewriter, factor, create_shifted_index)
