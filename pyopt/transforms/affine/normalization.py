"""Normalization of affine loops."""

from pyopt.analysis.affine_compose import AffineValueMap, MapBuilder, canonicalize_map_and_operands
from pyopt.dialects.affine import AffineApplyOp, AffineForOp, AffineParallelOp
from pyopt.dialects.affine.control import split_into_groups
from pyopt.ir import AffineConstant, AffineMap, Op, Value
from pyopt.rewrite import Rewriter
from pyopt.transforms.affine.loop_utils import (
    promote_if_single_iteration,
    set_bounds,
)
from pyopt.transforms.affine.simplify_structures import simplify_value_map

_ZERO_MAP = AffineMap(0, 0, [0])


def _rescale_variable(variable: Value, lower_bound: AffineValueMap, step: int, rewriter: Rewriter) -> None:
    """Replace the uses of the induction variable `variable` with `lower + variable * step`."""
    builder = MapBuilder()
    (start_expr,) = builder.add_map(*lower_bound)
    value_map = builder.build_value_map([start_expr + builder.add_operand(variable, False) * step])
    apply_op = rewriter.insert(AffineApplyOp.build(*canonicalize_map_and_operands(*value_map)))
    rewriter.replace_uses(variable, apply_op.result, lambda user: user is not apply_op)


def is_normalized(loop: AffineForOp) -> bool:
    return loop.lower[0].results == _ZERO_MAP.results and loop.step == 1


def normalize_for(loop: AffineForOp, rewriter: Rewriter) -> None:
    """Make `loop` start at 0 with step 1, unless its lower bound is a maximum.

    for %i = 2 to 11 step 3 { f(%i) }    ->    for %i = 0 to 3 { f(%i * 3 + 2) }
    """
    if is_normalized(loop) or len(loop.lower[0].results) != 1:
        return
    builder = MapBuilder()
    upper_bounds, (lower_bound,) = builder.add_map(*loop.upper), builder.add_map(*loop.lower)
    trip_counts = builder.build_value_map(
        [(upper_bound - lower_bound).ceildiv(loop.step) for upper_bound in upper_bounds]
    )
    _rescale_variable(loop.induction_variable, loop.lower, loop.step, rewriter.at_start(loop.body))
    set_bounds(loop, rewriter, (_ZERO_MAP, []), simplify_value_map(*trip_counts))
    rewriter.update(loop, step=1)


def normalize_parallel(loop: AffineParallelOp, rewriter: Rewriter) -> None:
    """Make each dimension of `loop` start at 0 with step 1, unless a lower bound is a maximum."""
    lower_map, lower_operands = loop.lower
    if len(lower_map.results) != loop.rank or (
        set(lower_map.results) <= {AffineConstant(0)} and set(loop.steps) <= {1}
    ):
        return
    builder, body_builder = MapBuilder(), rewriter.at_start(loop.body)
    upper_groups = split_into_groups(builder.add_map(*loop.upper), loop.upper_bounds_groups)
    trip_counts = [
        (upper_bound - lower_bound).ceildiv(step)
        for lower_bound, upper_group, step in zip(builder.add_map(*loop.lower), upper_groups, loop.steps)
        for upper_bound in upper_group
    ]
    for variable, lower_bound, step in zip(loop.induction_variables, lower_map.results, loop.steps):
        _rescale_variable(
            variable, (lower_map.with_results([lower_bound]), lower_operands), step, body_builder
        )
    upper_map, operands = simplify_value_map(*builder.build_value_map(trip_counts))
    zero_map = AffineMap(0, 0, [0] * loop.rank)
    rewriter.update(
        loop,
        lower_bounds_map=zero_map,
        upper_bounds_map=upper_map,
        map_operands=operands,
        steps=(1,) * loop.rank,
    )


def normalize_loops(root: Op, rewriter: Rewriter, *, promote_single_iterations: bool) -> None:
    """Normalize each affine loop under `root`, inner loops first."""
    for op in root.walk_materialized_post_order():
        if isinstance(op, AffineParallelOp):
            normalize_parallel(op, rewriter)
        elif isinstance(op, AffineForOp):
            if not (promote_single_iterations and promote_if_single_iteration(op, rewriter)):
                normalize_for(op, rewriter)
