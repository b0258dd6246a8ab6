"""Splits the iteration range of an `scf.for` into two loops."""

from pyopt.analysis.value_bounds import is_less_or_equal
from pyopt.dialects import arith
from pyopt.dialects.scf import ForOp
from pyopt.ir import AffineMap, IntegerAttr, Op, TransformError, Value
from pyopt.limits import MAX_UNROLLED_OPS
from pyopt.rewrite import Rewriter
from pyopt.transforms.affine import builders as indices
from pyopt.transforms.affine.builders import s0, s1, s2
from pyopt.transforms.scf.control_flow import (
    get_constant_operand,
    has_index_bounds,
)
from pyopt.transforms.utils.loop_bodies import append_loop_clone


def create_induction_constant(rewriter: Rewriter, loop: ForOp, constant: int) -> Value:
    return rewriter.create_constant(IntegerAttr(constant, loop.step.type), loop.step.type)


def get_constant_range(loop: ForOp) -> range | None:
    """Return the values of the induction variable of `loop`, or `None` if they are not constant."""
    lower_bound, upper_bound, step = [get_constant_operand(loop, value) for value in loop.operands[:3]]
    return (
        None
        if lower_bound is None or upper_bound is None or step is None or step <= 0
        else range(lower_bound, upper_bound, step)
    )


def _create_span(rewriter: Rewriter, loop: ForOp) -> Value:
    """Create the unsigned length of the range of `loop`, which is zero if the range is empty."""
    max_op_class = arith.MaxUIOp if loop.unsigned_cmp else arith.MaxSIOp
    clamped_bound = rewriter.create_or_fold(max_op_class(loop.upper_bound, loop.lower_bound))
    return rewriter.create_or_fold(arith.SubIOp(clamped_bound, loop.lower_bound))


def create_aligned_upper_bound(rewriter: Rewriter, loop: ForOp, step: Value) -> Value:
    """Create `lower + k * step` for the largest `k >= 0` that does not exceed the upper bound of `loop`.

    If the range is empty, the result is the lower bound.
    """
    if (iteration_range := get_constant_range(loop)) is not None and (
        constant_step := get_constant_operand(loop, step)
    ):
        return create_induction_constant(
            rewriter,
            loop,
            iteration_range.start
            + max(iteration_range.stop - iteration_range.start, 0) // constant_step * constant_step,
        )
    if has_index_bounds(loop):
        aligned_bound = s1 - (s1 - s0) % s2
        is_ordered = is_less_or_equal(loop.lower_bound, loop.upper_bound)
        bound_map = AffineMap(0, 3, [aligned_bound] if is_ordered else [aligned_bound, s0])
        create_bound = indices.make_composed_affine_apply if is_ordered else indices.make_composed_affine_max
        return indices.get_or_create_index_value(
            rewriter, create_bound(rewriter, bound_map, [loop.lower_bound, loop.upper_bound, step])
        )
    span = _create_span(rewriter, loop)
    aligned_span = rewriter.create_or_fold(
        arith.SubIOp(span, rewriter.create_or_fold(arith.RemUIOp(span, step)))
    )
    return rewriter.create_or_fold(arith.AddIOp(loop.lower_bound, aligned_span))


def create_first_iteration_bound(rewriter: Rewriter, loop: ForOp) -> Value:
    """Create `min(lower + step, upper)` from the bounds of `loop`."""
    if (iteration_range := get_constant_range(loop)) is not None:
        return create_induction_constant(
            rewriter, loop, min(iteration_range.start + iteration_range.step, iteration_range.stop)
        )
    if has_index_bounds(loop):
        return indices.get_or_create_index_value(
            rewriter, indices.make_composed_affine_min(rewriter, [s0 + s2, s1], loop.operands[:3])
        )
    length = rewriter.create_or_fold(arith.MinUIOp(_create_span(rewriter, loop), loop.step))
    return rewriter.create_or_fold(arith.AddIOp(loop.lower_bound, length))


def split_epilogue(loop: ForOp, split_bound: Value, rewriter: Rewriter) -> ForOp:
    """End `loop` at `split_bound`, and return a new loop for the remaining iterations."""
    epilogue = append_loop_clone(loop, rewriter)
    rewriter.update(epilogue, lower_bound=split_bound)
    rewriter.update(loop, upper_bound=split_bound)
    return epilogue


def split_prologue(loop: ForOp, split_bound: Value, rewriter: Rewriter) -> ForOp:
    """Start `loop` at `split_bound`, and return a new loop for the preceding iterations."""
    prologue = rewriter.before(loop).clone(loop)
    rewriter.update(prologue, upper_bound=split_bound)
    rewriter.update(loop, lower_bound=split_bound, init_args=prologue.results)
    return prologue


def check_cloned_op_count(loop: Op, clone_count: int) -> None:
    """Raise `TransformError` if `clone_count` clones of `loop` exceed `MAX_UNROLLED_OPS` ops."""
    if (op_count := len(loop.walk()) * clone_count) > MAX_UNROLLED_OPS:
        message = (
            f"cloning the loop body would create {op_count} ops, more than the limit of {MAX_UNROLLED_OPS}"
        )
        raise TransformError(message, loop.location)
