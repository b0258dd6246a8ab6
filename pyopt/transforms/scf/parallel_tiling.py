"""Tiling of `scf.parallel`."""

from collections.abc import Sequence

from pyopt.analysis.trip_counts import get_range_length
from pyopt.dialects import arith
from pyopt.dialects.affine import AffineMinOp
from pyopt.dialects.scf import IfOp, ParallelOp
from pyopt.ir import AffineMap, Op, TransformError, fold_to_int_or_value
from pyopt.rewrite import Rewriter
from pyopt.transforms.affine.builders import d0, d1, d2, get_or_create_index_values
from pyopt.transforms.utils.conditions import create_conjunction


def tile_parallel_loops(
    root: Op, rewriter: Rewriter, tile_sizes: Sequence[int], *, fixed_bounds: bool
) -> None:
    """Tile each innermost `scf.parallel` without reductions under `root`. A missing tile size is 1.

        scf.parallel (%i) = (%lb) to (%ub) step (%s) { f(%i) }

    becomes, for a tile size of 4,

        scf.parallel (%t) = (%lb) to (%ub) step (%s * 4) {
          scf.parallel (%i) = (0) to (min(%s * 4, %ub - %t)) step (%s) { f(%i + %t) }
        }

    With `fixed_bounds`, the inner loop has full tiles, and an `scf.if` skips the indices past `%ub`.
    """
    loops = root.find_ops(ParallelOp)
    outer_loops = {loop.get_parent_of_type(ParallelOp) for loop in loops}
    loops = [loop for loop in loops if loop not in outer_loops and not loop.results]
    for loop in loops:
        for step, size in zip(map(fold_to_int_or_value, loop.steps), tile_sizes):
            if isinstance(step, int) and step * size >= 2**63:
                raise TransformError(f"the step {step} multiplied by {size} overflows index", loop.location)
    for loop in loops:
        _tile_loop(loop, rewriter.before(loop), [*tile_sizes, *[1] * loop.rank][: loop.rank], fixed_bounds)


def _tile_loop(loop: ParallelOp, builder: Rewriter, tile_sizes: Sequence[int], fixed_bounds: bool) -> None:
    zero_index, *size_values = get_or_create_index_values(builder, [0, *tile_sizes])
    tile_steps = [builder.value(arith.MulIOp(step, size)) for step, size in zip(loop.steps, size_values)]
    outer_loop = builder.insert(ParallelOp.build(loop.lower_bounds, loop.upper_bounds, tile_steps))
    builder = builder.at_start(outer_loop.body)
    trip_counts = map(get_range_length, loop.lower_bounds, loop.upper_bounds, loop.steps)
    partial_dims = [
        dim
        for dim, trip_count in enumerate(trip_counts)
        if trip_count is None or trip_count % tile_sizes[dim]
    ]
    extents = list(tile_steps)
    for dim in [] if fixed_bounds else partial_dims:
        operands = [tile_steps[dim], loop.upper_bounds[dim], outer_loop.induction_variables[dim]]
        extents[dim] = builder.value(AffineMinOp.build(AffineMap(3, 0, [d0, d1 - d2]), operands))
    inner_loop = builder.insert(ParallelOp.build([zero_index] * loop.rank, extents, loop.steps))
    builder = builder.before(inner_loop.body.terminator)
    indices = [
        builder.value(arith.AddIOp(*index_pair))
        for index_pair in zip(inner_loop.induction_variables, outer_loop.induction_variables)
    ]
    if fixed_bounds and partial_dims:
        conditions = [
            builder.value(arith.CmpIOp(indices[dim], loop.upper_bounds[dim], predicate="slt"))
            for dim in partial_dims
        ]
        builder = builder.at_start(
            builder.insert(IfOp.build(create_conjunction(conditions, builder))).then_block
        )
    builder.inline_body(loop.body, indices)
    builder.replace(loop, [], replacement_op=outer_loop)
