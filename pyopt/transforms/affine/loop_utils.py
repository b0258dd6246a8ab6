"""Queries and edits that the affine loop transforms share."""

from collections.abc import Callable, Sequence

from pyopt.analysis.affine_compose import AffineValueMap, MapBuilder, compose_map_and_operands
from pyopt.analysis.trip_counts import get_trip_count
from pyopt.analysis.value_bounds import ValueBoundsConstraintSet
from pyopt.dialects.affine import AffineApplyOp, AffineForOp
from pyopt.dialects.affine.scopes import get_affine_scope
from pyopt.ir import AffineExpr, Op, Value
from pyopt.rewrite import Rewriter
from pyopt.transforms.affine.builders import fold_trivial_apply, get_or_create_index_value


def find_outermost_loops(root: Op) -> list[AffineForOp]:
    """Return the `affine.for` ops under `root` that no other one encloses."""
    return [loop for loop in root.find_ops(AffineForOp) if loop.get_parent_of_type(AffineForOp) is None]


def is_rectangular(band: Sequence[AffineForOp]) -> bool:
    """Return whether all bounds and inits of the loops in `band` are defined outside it."""
    return not any(band[0].contains(value) for loop in band for value in loop.operands)


def set_bounds(
    loop: AffineForOp,
    rewriter: Rewriter,
    lower_bound: AffineValueMap | None = None,
    upper: AffineValueMap | None = None,
) -> None:
    """Set the bounds of `loop` to those of `lower_bound` and `upper` that are not `None`."""
    if lower_bound:
        rewriter.update(loop, lower_bound_map=lower_bound[0], lower_bound_operands=lower_bound[1])
    if upper:
        rewriter.update(loop, upper_bound_map=upper[0], upper_bound_operands=upper[1])


def combine_maps(combine: Callable[..., Sequence[AffineExpr]], *value_maps: AffineValueMap) -> AffineValueMap:
    """Return the simplified map whose results `combine` computes from the result tuples of `value_maps`."""
    builder = MapBuilder()
    results = combine(*[builder.add_map(*value_map) for value_map in value_maps])
    return compose_map_and_operands(*builder.build_value_map(results))


def has_ordered_bounds(loop: AffineForOp) -> bool:
    """Return whether no lower bound of `loop` can exceed an upper bound."""
    constraints = ValueBoundsConstraintSet()
    lower_bounds, upper_bounds = (
        constraints.get_map_exprs(*loop.lower),
        constraints.get_map_exprs(*loop.upper),
    )
    return all(
        constraints.is_nonnegative(upper_bound - lower_bound)
        for lower_bound in lower_bounds
        for upper_bound in upper_bounds
    )


def promote_if_single_iteration(loop: AffineForOp, rewriter: Rewriter) -> bool:
    """Replace `loop` by its body if it has one iteration and one lower bound. Return whether it did.

    affine.for %i = 4 to 5 { f(%i) }    ->    f(%c4)
    """
    if len(loop.lower[0].results) != 1 or get_trip_count(loop) != 1:
        return False
    inline_first_iteration(loop, rewriter)
    return True


def inline_first_iteration(loop: AffineForOp, rewriter: Rewriter) -> None:
    """Replace `loop`, which has a single lower bound, by its first iteration."""
    builder = rewriter.before(loop)
    start_value = fold_trivial_apply(*loop.lower) if loop.induction_variable.uses else loop.induction_variable
    if isinstance(start_value, int):
        scope = get_affine_scope(loop)
        start_value = get_or_create_index_value(
            builder.at_start(scope.entry) if scope else builder, start_value
        )
    value: Value = start_value or builder.value(AffineApplyOp.build(*loop.lower))
    builder.replace(loop, builder.inline_body(loop.body, [value, *loop.inits]))


def permute_band(band: Sequence[AffineForOp], order: Sequence[int], rewriter: Rewriter) -> None:
    """Interchange the rectangular nest `band` in place, so that loop `k` iterates as loop `order[k]` did."""
    headers = [(loop.lower, loop.upper, loop.step, list(loop.induction_variable.uses)) for loop in band]
    for loop, old_position in zip(band, order):
        if band[old_position] is not loop:
            lower_bound, upper_bound, step, uses = headers[old_position]
            set_bounds(loop, rewriter, lower_bound, upper_bound)
            rewriter.update(loop, step=step)
            for user, operand_index in uses:
                rewriter.set_operand(user, operand_index, loop.induction_variable)
