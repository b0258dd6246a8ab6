"""Coalesces perfectly nested `scf.for` loops into one."""

import math
from collections.abc import Sequence
from itertools import pairwise

from pyopt.analysis.trip_counts import get_trip_count
from pyopt.analysis.value_bounds import is_less_or_equal
from pyopt.dialects import arith
from pyopt.dialects.affine import AffineDelinearizeIndexOp
from pyopt.dialects.scf import ForOp
from pyopt.ir import AffineMap, IntOrValue, Type, Value, index
from pyopt.rewrite import Rewriter
from pyopt.transforms.affine import builders as indices
from pyopt.transforms.affine.builders import s0, s1, s2
from pyopt.transforms.scf.control_flow import get_induction_bit_width
from pyopt.transforms.scf.splitting import create_induction_constant, get_constant_range
from pyopt.transforms.utils.conditions import create_conjunction
from pyopt.transforms.utils.loop_bodies import get_perfect_nest


def coalesce_nest(root: ForOp, rewriter: Rewriter) -> bool:
    """Coalesce each maximal rectangular band of the perfect nest at `root`. Return whether there is one.

        scf.for %i = 0 to 4 { scf.for %j = 0 to 8 { f(%i, %j) } }

    becomes

        scf.for %k = 0 to 32 { %i, %j = affine.delinearize_index %k into (4, 8); f(%i, %j) }
    """
    loop_nest, is_changed = get_perfect_nest(root), False
    while loop_nest:
        band = [loop_nest.pop()]
        while loop_nest and _can_join_band(loop_nest[-1], band):
            band.insert(0, loop_nest.pop())
        if len(band) > 1:
            _coalesce_band(band, rewriter)
            is_changed = True
    return is_changed


def _can_join_band(outer_loop: ForOp, band: Sequence[ForOp]) -> bool:
    """Return whether `outer_loop` only forwards its iter args to `band`, whose bounds do not depend on it."""
    return (
        outer_loop.iter_args == band[0].inits
        and outer_loop.yielded == list(band[0].results)
        and not any(bound.block is outer_loop.body for loop in band for bound in loop.operands[:3])
        # The iterations are counted in a signed 64-bit integer.
        and all(get_induction_bit_width(loop) + loop.unsigned_cmp <= 64 for loop in (outer_loop, band[0]))
    )


def _coalesce_band(band: Sequence[ForOp], rewriter: Rewriter) -> None:
    outermost_loop, innermost_loop = band[0], band[-1]
    builder, first_op = rewriter.before(outermost_loop), innermost_loop.body.first
    assert first_op is not None
    body_builder = rewriter.before(first_op)
    linearize = _linearize_in_integer_type if _fits_integer_type(band) else _linearize_in_index
    bounds, iteration_numbers, induction_values = linearize(band, builder, body_builder)
    for loop, value in zip(band, induction_values):
        for user, operand_index in list(loop.induction_variable.uses):
            # The users before `first_op` compute `value`.
            if user.block is not innermost_loop.body or not user.is_before_in_block(first_op):
                rewriter.set_operand(user, operand_index, value)
    result_count = len(innermost_loop.results)
    saved_values = _save_outer_iter_args(band, iteration_numbers, body_builder)
    rewriter.update(
        outermost_loop, lower_bound=bounds[0], upper_bound=bounds[1], step=bounds[2], unsigned_cmp=False
    )
    for outer_loop, inner_loop in reversed(list(pairwise(band))):
        inner_builder = rewriter.before(inner_loop)
        yielded_values = inner_builder.inline_body(
            inner_loop.body, [outer_loop.body.arguments[0], *inner_loop.inits]
        )
        rewriter.replace(inner_loop, yielded_values)
    rewriter.set_operands(
        outermost_loop.body.terminator, [*outermost_loop.yielded[:result_count], *saved_values]
    )


def _save_outer_iter_args(
    band: Sequence[ForOp], iteration_numbers: Sequence[Value], builder: Rewriter
) -> list[Value]:
    """Add an iter arg to `band[0]` for each outer iter arg that the body reads. Return their next values.

    Such a value must not change until the loops inside its own loop restart.
    """
    body, saved_values = band[-1].body, []
    for depth, loop in enumerate(band[:-1]):
        for iter_arg, current_value, init in zip(loop.iter_args, band[-1].iter_args, band[0].inits):
            uses = [use for use in iter_arg.uses if body.find_ancestor_op(use[0]) is not None]
            if not uses:
                continue
            conditions = [
                builder.value(
                    arith.CmpIOp(
                        iteration_number,
                        builder.value(arith.ConstantOp.build(0, iteration_number.type)),
                        predicate="eq",
                    )
                )
                for iteration_number in iteration_numbers[depth + 1 :]
            ]
            (previous_value,) = band[0].add_iter_args(builder, [init])
            saved_values.append(
                builder.value(
                    arith.SelectOp(create_conjunction(conditions, builder), current_value, previous_value)
                )
            )
            for user, operand_index in uses:
                builder.set_operand(user, operand_index, saved_values[-1])
    return saved_values


type _Linearization = tuple[list[Value], list[Value], list[Value]]
"""The bounds and step of the new loop, and each original loop's iteration number and induction variable."""


def _fits_integer_type(band: Sequence[ForOp]) -> bool:
    """Return whether the loops of `band` have one integer type that fits their constant, positive total."""
    trip_counts = [(get_constant_range(loop) and get_trip_count(loop)) or 0 for loop in band]
    return (
        band[0].step.type is not index
        and len({loop.step.type for loop in band}) == 1
        and 0 < math.prod(trip_counts) < 1 << get_induction_bit_width(band[0]) - 1
    )


def _linearize_in_integer_type(
    band: Sequence[ForOp], builder: Rewriter, body_builder: Rewriter
) -> _Linearization:
    normalized_bounds = [
        [create_induction_constant(builder, loop, constant) for constant in (get_trip_count(loop) or 0, 0, 1)]
        for loop in band
    ]
    (total_trip_count, zero, one), remaining_index, iteration_numbers = (
        normalized_bounds[0],
        band[0].induction_variable,
        [],
    )
    for trip_count, _, _ in reversed(normalized_bounds[1:]):
        total_trip_count = builder.value(arith.MulIOp(total_trip_count, trip_count))
        iteration_numbers.append(body_builder.value(arith.RemSIOp(remaining_index, trip_count)))
        remaining_index = body_builder.value(arith.DivSIOp(remaining_index, trip_count))
    iteration_numbers = [remaining_index, *reversed(iteration_numbers)]
    values = [
        body_builder.create_or_fold(
            arith.AddIOp(
                body_builder.create_or_fold(arith.MulIOp(iteration_number, loop.step)), loop.lower_bound
            )
        )
        for loop, iteration_number in zip(band, iteration_numbers)
    ]
    return [zero, total_trip_count, one], iteration_numbers, values


def _linearize_in_index(band: Sequence[ForOp], builder: Rewriter, body_builder: Rewriter) -> _Linearization:
    def cast(cast_builder: Rewriter, loop: ForOp, value: Value, result_type: Type) -> Value:
        cast_class = arith.IndexCastUIOp if loop.unsigned_cmp else arith.IndexCastOp
        return (
            value
            if value.type is result_type
            else cast_builder.create_or_fold(cast_class(value, result=result_type))
        )

    loop_ranges = [[cast(builder, loop, bound, index) for bound in loop.operands[:3]] for loop in band]
    trip_counts: list[IntOrValue] = []
    total_trip_count: IntOrValue = 1
    has_negative_factor = False
    for lower_bound, upper_bound, step in loop_ranges:
        # The step of an inner loop may be zero if that loop is never reached.
        is_valid_step = not trip_counts or is_less_or_equal(1, step)
        divisor = step if is_valid_step else indices.make_composed_affine_max(builder, [s0, 1], [step])
        trip_count = indices.make_composed_affine_apply(
            builder, AffineMap(0, 3, [(s1 - s0).ceildiv(s2)]), [lower_bound, upper_bound, divisor]
        )
        if not is_less_or_equal(lower_bound, upper_bound):
            # One negative count yields an empty loop, but the product of two is positive.
            if has_negative_factor or isinstance(trip_count, int):
                trip_count = indices.make_composed_affine_max(builder, [s0, 0], [trip_count])
            else:
                has_negative_factor = True
        trip_counts.append(trip_count)
        total_trip_count = indices.make_composed_affine_apply(
            builder, s0 * s1, [total_trip_count, trip_count]
        )
    zero, one, total = indices.get_or_create_index_values(builder, [0, 1, total_trip_count])
    iteration_numbers = [zero] * len(band)
    depths = [depth for depth, trip_count in enumerate(trip_counts) if trip_count not in (0, 1)]
    linear_index = band[0].induction_variable
    linear_index.type = index
    index_components = [linear_index]
    if len(depths) > 1:
        index_components = body_builder.insert(
            AffineDelinearizeIndexOp.build(linear_index, [trip_counts[depth] for depth in depths])
        ).results
    for depth, index_component in zip(depths, index_components):
        iteration_numbers[depth] = index_component
    values = []
    for loop, iteration_number, (lower_bound, _, step) in reversed(
        list(zip(band, iteration_numbers, loop_ranges))
    ):
        value = indices.make_composed_affine_apply(
            body_builder, indices.d0 * s1 + s0, [iteration_number, lower_bound, step]
        )
        values.append(
            cast(body_builder, loop, indices.get_or_create_index_value(body_builder, value), loop.step.type)
        )
    return [zero, total, one], iteration_numbers, values[::-1]
