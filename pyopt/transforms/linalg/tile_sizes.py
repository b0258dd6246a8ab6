"""Computes tile sizes that leave no partial tile."""

from functools import partial

from pyopt.analysis.affine_compose import compose_map_and_operands
from pyopt.dialects import arith, cf, linalg
from pyopt.dialects.affine import AffineApplyOp
from pyopt.ir import AffineExpr, AffineMap, IntOrValue, Op, TransformError, Value, fold_to_int_or_value
from pyopt.rewrite import Rewriter
from pyopt.transforms.affine.builders import (
    get_or_create_index_value,
    make_composed_affine_apply,
    make_composed_affine_max,
    s0,
    s1,
    s2,
    s3,
)
from pyopt.transforms.linalg.split import check_loop
from pyopt.transforms.linalg.tiling.indexing import get_loop_sizes
from pyopt.transforms.scf.tile_using_interface.utils import get_tiling_model


def _get_checked_loop_size(op: linalg.StructuredOp, loop: int, target_size: int, divisor: int) -> int | None:
    check_loop(loop, op.loop_count)
    if target_size <= 0 or divisor <= 0:
        raise TransformError(
            f"expected a positive target size and divisor, but got {target_size} and {divisor}"
        )
    return op.static_loop_sizes()[loop]


def compute_static_multi_tile_sizes(
    op: linalg.StructuredOp, loop: int, target_size: int, divisor: int
) -> tuple[int, int, int]:
    """Compute two multiples of `divisor` near `target_size` that tile the static `loop` without a remainder.

    Return the lower size, the higher size, and the split point up to which the lower size is used.
    """
    loop_size = _get_checked_loop_size(op, loop, target_size, divisor)
    if loop_size is None:
        raise TransformError(
            f"expected a static size of loop {loop} for tile sizes that are parameters, but it is dynamic"
        )
    if loop_size % divisor:
        raise TransformError(f"{divisor} does not divide {loop_size}, the size of loop {loop}")
    unit_count = loop_size // divisor
    tile_count = max(-(-unit_count // -(-target_size // divisor)), 1)
    low_size = unit_count // tile_count * divisor
    return low_size, low_size + divisor, low_size * (tile_count - unit_count % tile_count)


def _create_affine_apply(rewriter: Rewriter, expr: AffineExpr, *operands: IntOrValue) -> Value:
    """Create an `affine.apply` even for a constant `expr`, because a transform handle refers to it."""
    return rewriter.value(
        AffineApplyOp.build(*compose_map_and_operands(AffineMap(0, len(operands), [expr]), operands))
    )


def create_multi_tile_sizes(
    op: linalg.StructuredOp, loop: int, target_size: int, divisor: int, rewriter: Rewriter
) -> tuple[Value, Value, Value]:
    """Create ops before `op` that compute the tile sizes and split point, and assert that they tile
    `loop`.
    """
    is_empty = not _get_checked_loop_size(op, loop, target_size, divisor)
    rewriter = rewriter.before(op)
    create_affine_apply = partial(_create_affine_apply, rewriter)
    loop_size = get_loop_sizes(op, rewriter)[loop]
    unit_count = create_affine_apply(s0 // s1, loop_size, divisor)
    tile_count: IntOrValue = create_affine_apply((s0 + s1 - 1) // s1, unit_count, -(-target_size // divisor))
    if is_empty:
        tile_count = make_composed_affine_max(rewriter, [s0, 1], [tile_count])
    low_size = create_affine_apply(s0 // s1 * s2, unit_count, tile_count, divisor)
    high_count = create_affine_apply(s0 % s1, unit_count, tile_count)
    low_count = create_affine_apply(s0 - s1, tile_count, high_count)
    high_size = create_affine_apply(s0 + s1, low_size, divisor)
    covered_size = create_affine_apply(s0 * s1 + s2 * s3, low_size, low_count, high_size, high_count)
    is_exact = rewriter.value(
        arith.CmpIOp(covered_size, get_or_create_index_value(rewriter, loop_size), predicate="eq")
    )
    rewriter.insert(cf.AssertOp(is_exact, msg="could not compute dynamic multi-size tile shapes"))
    return low_size, high_size, create_affine_apply(s0 * s1, low_size, low_count)


def get_continuous_tile_sizes(target_size: int) -> list[int]:
    """Return `target_size`, followed by the smaller powers of 2 in descending order."""
    return [target_size, *[1 << exponent for exponent in reversed(range((target_size - 1).bit_length()))]]


def compute_static_continuous_tiles(
    op: linalg.StructuredOp, loop: int, target_size: int
) -> list[tuple[int, int]]:
    """Cover the static `loop` with tiles of decreasing sizes. Return each tile size and its chunk size."""
    remainder = _get_checked_loop_size(op, loop, target_size, 1)
    if remainder is None:
        raise TransformError(
            f"expected a static size of loop {loop} for tile sizes that are parameters, but it is dynamic"
        )
    tiles = []
    for size in get_continuous_tile_sizes(target_size):
        if remainder >= size or size == target_size:
            tiles.append((size, remainder - remainder % size))
        remainder %= size
    return tiles


def create_continuous_tiles(
    op: Op, loop: int, target_size: int, rewriter: Rewriter
) -> list[tuple[Value, Value]]:
    """Create ops before `op` that compute what `compute_static_continuous_tiles` returns, at run time."""
    model = get_tiling_model(op)
    check_loop(loop, model.loop_count)
    if target_size <= 0:
        raise TransformError(f"expected a positive target size, but got {target_size}")
    rewriter = rewriter.before(op)
    remainder = fold_to_int_or_value(model.get_iteration_domain(rewriter)[loop])
    tiles = []
    for size in get_continuous_tile_sizes(target_size):
        if not isinstance(remainder, int) or remainder >= size or size == target_size:
            chunk_size = _create_affine_apply(rewriter, s0 // size * size, remainder)
            tiles.append((get_or_create_index_value(rewriter, size), chunk_size))
        remainder = make_composed_affine_apply(rewriter, s0 % size, [remainder])
    return tiles
