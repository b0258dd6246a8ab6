"""Coalesces perfectly nested `affine.for` loops into one."""

from collections.abc import Sequence

from pyopt.dialects.affine import AffineApplyOp, AffineForOp, AffineMaxOp, AffineMinOp
from pyopt.dialects.affine.scopes import is_symbol
from pyopt.ir import AffineMap, Value
from pyopt.rewrite import Rewriter
from pyopt.transforms.affine.builders import d0, s0
from pyopt.transforms.affine.loop_utils import (
    has_ordered_bounds,
    is_rectangular,
    set_bounds,
)
from pyopt.transforms.affine.normalization import is_normalized
from pyopt.transforms.utils.loop_bodies import get_perfect_nest


def _create_trip_count(loop: AffineForOp, rewriter: Rewriter) -> Value:
    """Create the trip count of the normalized `loop`. Two negative bounds must not multiply to iterations."""
    op_class = AffineApplyOp if len(loop.upper[0].results) == 1 else AffineMinOp
    trip_count = rewriter.value(op_class.build(*loop.upper))
    if has_ordered_bounds(loop):
        return trip_count
    return rewriter.value(AffineMaxOp.build(AffineMap(0, 1, [s0, 0]), [trip_count]))


def _coalesce_band(band: Sequence[AffineForOp], rewriter: Rewriter) -> None:
    outer_loop, builder = band[0], rewriter.before(band[0])
    trip_counts = [_create_trip_count(outer_loop, builder)]
    total_trip_count = trip_counts[0]
    for loop in band[1:]:
        trip_counts.append(_create_trip_count(loop, builder))
        total_trip_count = builder.value(
            AffineApplyOp.build(AffineMap(1, 1, [d0 * s0]), [total_trip_count, trip_counts[-1]])
        )
    set_bounds(outer_loop, rewriter, upper=(AffineMap(0, 1, [s0]), [total_trip_count]))
    builder, quotient = rewriter.at_start(outer_loop.body), outer_loop.induction_variable
    outer_uses, indices = list(quotient.uses), []
    for trip_count in reversed(trip_counts[1:]):
        indices.append(builder.value(AffineApplyOp.build(AffineMap(1, 1, [d0 % s0]), [quotient, trip_count])))
        quotient = builder.value(AffineApplyOp.build(AffineMap(1, 1, [d0 // s0]), [quotient, trip_count]))
    for user, operand_index in outer_uses:
        rewriter.set_operand(user, operand_index, quotient)
    for loop, index in zip(reversed(band[1:]), indices):
        builder = rewriter.before(loop)
        builder.replace(loop, builder.inline_body(loop.body, [index]))


def coalesce_nest(loop: AffineForOp, rewriter: Rewriter) -> bool:
    """Coalesce each run of normalized loops with symbolic bounds in the perfect nest of `loop`.

        for %i = 0 to 4 { for %j = 0 to 8 { f(%i, %j) } }
        ->    for %k = 0 to 32 { f(%k floordiv 8, %k mod 8) }

    Return whether any run has more than one loop.
    """
    bands: list[list[AffineForOp]] = [[]]
    for nest_loop in get_perfect_nest(loop):
        if is_normalized(nest_loop) and not nest_loop.results and all(map(is_symbol, nest_loop.upper[1])):
            bands[-1].append(nest_loop)
        else:
            bands.append([])
    bands = [band for band in bands if len(band) > 1 and is_rectangular(band)]
    for band in reversed(bands):
        _coalesce_band(band, rewriter)
    return bool(bands)
