"""Tiling of perfect `affine.for` nests."""

from collections.abc import Sequence
from math import prod

from pyopt.analysis.affine_accesses import AliasAnalysis, collect_accesses
from pyopt.analysis.affine_compose import AffineValueMap, MapBuilder, canonicalize_map_and_operands
from pyopt.analysis.affine_dependences import is_permutable
from pyopt.analysis.trip_counts import get_trip_count
from pyopt.dialects.affine import AffineForOp, AffineIfOp, AffineYieldOp
from pyopt.dialects.loop_like import build_single_block_region
from pyopt.ir import AffineMap, IntegerSet, MemRefType, Op, Value
from pyopt.ir.types import get_element_type_or_self
from pyopt.rewrite import Rewriter
from pyopt.transforms.affine.builders import d0
from pyopt.transforms.affine.loop_utils import combine_maps, find_outermost_loops, is_rectangular, set_bounds
from pyopt.transforms.utils.loop_bodies import get_perfect_nest

_DEFAULT_TILE_SIZE = 4


def _get_tile_end(loop: AffineForOp, start: Value, size: int) -> AffineValueMap:
    """Return the upper bound of the tile of `size` iterations of `loop` that begins at `start`."""
    trip_count = get_trip_count(loop)
    if trip_count is not None and (trip_count < size or trip_count % size == 0):
        return AffineMap(1, 0, [d0 + min(trip_count, size) * loop.step]), [start]
    builder = MapBuilder()
    upper_bounds = builder.add_map(*loop.upper)
    return builder.build_value_map([builder.add_operand(start, False) + size * loop.step, *upper_bounds])


def tile_band(band: Sequence[AffineForOp], sizes: Sequence[int], rewriter: Rewriter) -> None:
    """Tile the rectangular, permutable nest `band` by `sizes`. Its loops become the intra-tile loops.

    for %i = 0 to %n { f(%i) }    ->    for %t = 0 to %n step 4 { for %i = %t to min(%t + 4, %n) { f(%i) } }
    """
    builder = rewriter.before(band[0])
    for loop, size in zip(band, sizes):
        tile_loop = builder.insert(AffineForOp.build(loop.lower, loop.upper, loop.step * size))
        tile_start = tile_loop.induction_variable
        set_bounds(
            loop, rewriter, (AffineMap.identity(1), [tile_start]), _get_tile_end(loop, tile_start, size)
        )
        builder = rewriter.before(tile_loop.body.terminator)
    builder.move_to_insertion_point(band[0])


def separate_full_tiles(band: Sequence[AffineForOp], rewriter: Rewriter) -> None:
    """Branch to a copy of the intra-tile loops `band` with constant trip counts if the tile is full."""
    if not (partial_loops := [loop for loop in band if len(loop.upper[0].results) > 1]):
        return
    slack, operands = combine_maps(
        lambda *bounds: [limit - tile_end for tile_end, *limits in bounds for limit in limits],
        *[loop.upper for loop in partial_loops],
    )
    condition = IntegerSet(slack.dim_count, slack.symbol_count, [(expr, False) for expr in slack.results])
    then_region, else_region = (build_single_block_region(AffineYieldOp(), []) for _ in range(2))
    rewriter.before(band[0]).insert(
        AffineIfOp(
            operands, condition=condition, outputs=(), then_region=then_region, else_region=else_region
        )
    )
    for loop in get_perfect_nest(rewriter.at_start(then_region.entry).clone(band[0]))[: len(band)]:
        upper_map, operands = loop.upper
        tile_end = canonicalize_map_and_operands(upper_map.with_results(upper_map.results[:1]), operands)
        set_bounds(loop, rewriter, upper=tile_end)
    rewriter.at_start(else_region.entry).move_to_insertion_point(band[0])


def _estimate_footprint(loop: AffineForOp) -> int | None:
    """Return the total size in bytes of the memrefs that `loop` accesses, or `None` if it is dynamic."""
    byte_count = 0
    for memref in {access.memref for access in collect_accesses(loop)}:
        if memref is None or not isinstance(memref.type, MemRefType) or None in memref.type.shape:
            return None
        byte_count += prod(size or 0 for size in memref.type.shape) * get_element_size(memref.type)
    return byte_count


def get_element_size(memref_type: MemRefType) -> int:
    """Return an estimate of the size in bytes of an element of `memref_type`."""
    element_type = memref_type.element_type
    lane_count = prod(size or 1 for size in getattr(element_type, "shape", ()))
    return lane_count * -(-getattr(get_element_type_or_self(element_type), "width", 64) // 8)


def choose_tile_sizes(band: Sequence[AffineForOp], cache_bytes: int) -> list[int]:
    """Return tile sizes for `band` from the ratio of its footprint to `cache_bytes`."""
    footprint = _estimate_footprint(band[0])
    if footprint is None:
        sizes = [_DEFAULT_TILE_SIZE] * len(band)
    elif not cache_bytes or (excess_factor := -(-footprint // cache_bytes)) <= 1:
        return [1] * len(band)
    else:
        sizes = [int(excess_factor ** (1 / len(band)))] * (len(band) - 1)
        sizes.append(max(1, excess_factor // prod(sizes)))
    for dim, loop in enumerate(band):
        # A divisor of the trip count avoids partial tiles.
        if trip_count := get_trip_count(loop):
            max_tile_size = min(sizes[dim], max(1, trip_count // 2), 1 << 16)
            sizes[dim] = next(size for size in range(max_tile_size, 0, -1) if trip_count % size == 0)
    return sizes


def tile_loop_nests(
    root: Op, rewriter: Rewriter, sizes: Sequence[int], *, fill_size: int, cache_bytes: int, separate: bool
) -> None:
    """Tile each outermost perfect nest under `root` where that is legal.

    Loops past the end of `sizes` get `fill_size`. If both are unset, the sizes follow from `cache_bytes`.
    """
    aliases = AliasAnalysis(root)
    for band in map(get_perfect_nest, find_outermost_loops(root)):
        if any(loop.results for loop in band) or not is_rectangular(band) or not is_permutable(band, aliases):
            continue
        if sizes or fill_size:
            band_sizes = [*sizes, *[fill_size or _DEFAULT_TILE_SIZE] * len(band)]
        else:
            band_sizes = choose_tile_sizes(band, cache_bytes)
        if all(loop.step * size < 2**62 for loop, size in zip(band, band_sizes)):
            tile_band(band, band_sizes, rewriter)
            if separate:
                separate_full_tiles(band, rewriter)
