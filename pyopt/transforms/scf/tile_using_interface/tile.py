"""Replaces an op by a loop nest over its tiles."""

from collections.abc import Callable, Mapping, Sequence
from functools import partial
from typing import Any, NamedTuple

from pyopt.dialects import linalg
from pyopt.dialects.loop_like import CountedLoop
from pyopt.interfaces.tiling import (
    TilingInterface,
)
from pyopt.ir import Attribute, IntOrValue, Op, TransformError, Value
from pyopt.ir.dominance import properly_dominates
from pyopt.limits import MAX_REGION_DEPTH
from pyopt.rewrite import Rewriter
from pyopt.transforms.scf.tile_using_interface.loop_nests import (
    LoopNest,
    ProcInfo,
    check_mapping,
    create_for_nest,
    create_forall_nest,
    create_thread_nest,
    get_per_loop_sizes,
    get_tiled_dims,
)
from pyopt.transforms.scf.tile_using_interface.utils import get_tiling_model

LoopNestBuilder = Callable[[Rewriter, Sequence[IntOrValue], Sequence[Value]], LoopNest]
"""Creates a loop nest from a rewriter, the iteration domain and the inits of the loops."""


class SCFTilingResult(NamedTuple):
    """The `op` on one tile, its `loops` (outermost first), the `slices` it reads, and the `tiled_dims`."""

    op: Op
    loops: Sequence[CountedLoop] = ()
    slices: Sequence[Op] = ()
    tiled_dims: Sequence[int] = ()


def check_sizes_dominate(op: Op, sizes: Sequence[IntOrValue]) -> None:
    """Raise `TransformError` if one of `sizes` does not dominate `op`."""
    for size_index, size in enumerate(sizes):
        if isinstance(size, Value) and not properly_dominates(size, op):
            error = TransformError(f"size #{size_index} does not dominate '{op.name}'")
            raise error.attach_note("the size", size.location)


def _get_multi_tile_dims(
    model: TilingInterface[Any],
    tiled_dims: Sequence[int],
    sizes_or_counts: Sequence[IntOrValue],
    *,
    are_thread_counts: bool,
) -> list[int]:
    """Return `tiled_dims` without the loops that are statically known to have a single tile."""

    def has_single_tile(loop: int) -> bool:
        size_or_count, size = sizes_or_counts[loop], model.get_single_tile_size(loop)
        return (
            size is not None
            and isinstance(size_or_count, int)
            and (size_or_count == 1 if are_thread_counts else size_or_count >= size)
        )

    return [loop for loop in tiled_dims if not has_single_tile(loop)]


def tile_with_loop_nest(
    model: TilingInterface[Any], rewriter: Rewriter, build_nest: LoopNestBuilder
) -> SCFTilingResult:
    """Replace the op of `model` by its tile inside the loops of `build_nest`. Call `check_tiling` first."""
    if len(list(model.op.iter_ancestors())) + model.loop_count >= MAX_REGION_DEPTH:
        raise TransformError(
            f"the loops could nest deeper than the limit of {MAX_REGION_DEPTH}"
            f": '{model.op.name}' has {model.loop_count} loops"
        )
    rewriter = rewriter.before(model.op)
    loop_nest = build_nest(rewriter, model.get_iteration_domain(rewriter), model.get_destinations(rewriter))
    tiling_result = model.get_tiled_implementation(
        loop_nest.body_rewriter, loop_nest.tile, loop_nest.destinations
    )
    tile_positions = [
        model.get_result_tile_position(loop_nest.body_rewriter, result_index, loop_nest.tile, destination)
        for result_index, destination in enumerate(loop_nest.destinations)
    ]
    rewriter.replace(model.op, loop_nest.insert_result_tiles(tiling_result.values, tile_positions))
    return SCFTilingResult(
        tiling_result.op, loop_nest.loops, tiling_result.slices, tuple(loop_nest.tile.tiled_dims)
    )


def tile_using_for(
    op: Op,
    sizes: Sequence[IntOrValue],
    rewriter: Rewriter,
    *,
    interchange: Sequence[int] = (),
    proc_infos: Mapping[int, ProcInfo] | None = None,
) -> SCFTilingResult:
    """Tile `op` by `sizes` with a nest of `scf.for`, and return the result. A zero leaves its loop untiled.

    %r = linalg.exp ins(%a) outs(%b)    ->    %r = scf.for %i = 0 to %n step 4 iter_args(%t = %b) {
                                                %e = linalg.exp ins(%a[%i][4]) outs(%t[%i][4])
                                                scf.yield (insert_slice %e into %t[%i][4])
                                              }
    """
    model = get_tiling_model(op)
    sizes = get_per_loop_sizes(sizes, model.loop_count, "tile size")
    check_sizes_dominate(op, sizes)
    tiled_dims = get_tiled_dims(sizes, interchange)
    multi_tile_dims = _get_multi_tile_dims(model, tiled_dims, sizes, are_thread_counts=False)
    build_nest = partial(create_for_nest, sizes=sizes, interchange=interchange, proc_infos=proc_infos)
    if not proc_infos and (rewrite := model.get_order_independent_rewrite(tiled_dims, multi_tile_dims)):
        rewriter = rewriter.before(op)
        tiling_result = tile_with_loop_nest(
            get_tiling_model(rewrite.create_op(rewriter)), rewriter, build_nest
        )
        rewrite.replace_original(rewriter, tiling_result.loops[0].results)
        return tiling_result
    model.check_tiling(multi_tile_dims, in_parallel=False)
    if proc_infos:
        model.check_tiling([loop for loop in tiled_dims if loop in proc_infos], in_parallel=True)
    if not tiled_dims:
        return SCFTilingResult(op)
    return tile_with_loop_nest(model, rewriter, build_nest)


def tile_using_forall(
    op: Op,
    rewriter: Rewriter,
    *,
    num_threads: Sequence[IntOrValue] = (),
    sizes: Sequence[IntOrValue] = (),
    interchange: Sequence[int] = (),
    mapping: Sequence[Attribute] | None = None,
    normalized: bool = True,
) -> SCFTilingResult:
    """Tile `op` with one `scf.forall`, by `num_threads` or by `sizes`. Threads write disjoint elements.

    %r = linalg.exp ins(%a) outs(%b)    ->    %r = scf.forall (%i) in (2) shared_outs(%t = %b) {
                                                %e = linalg.exp ins(%a[4 * %i][4]) outs(%t[4 * %i][4])
                                                in_parallel { parallel_insert_slice %e into %t[4 * %i][4] }
                                              }
    """
    if num_threads and sizes:
        raise TransformError(
            "expected either thread counts or tile sizes, but got both"
            f": {len(num_threads)} thread counts and {len(sizes)} tile sizes"
        )
    model = get_tiling_model(op)
    sizes_or_counts = get_per_loop_sizes(
        num_threads or sizes, model.loop_count, "thread count" if num_threads else "tile size"
    )
    check_sizes_dominate(op, sizes_or_counts)
    check_mapping(mapping, tiled_dims := get_tiled_dims(sizes_or_counts, interchange))
    model.check_tiling(
        _get_multi_tile_dims(model, tiled_dims, sizes_or_counts, are_thread_counts=bool(num_threads)),
        in_parallel=True,
    )
    if num_threads:
        return tile_with_loop_nest(
            model, rewriter, partial(create_thread_nest, thread_counts=sizes_or_counts, mapping=mapping)
        )
    build_nest = partial(
        create_forall_nest,
        sizes=sizes_or_counts,
        interchange=interchange,
        mapping=mapping,
        normalized=normalized,
    )
    return tile_with_loop_nest(model, rewriter, build_nest)


def scalarize_dynamic_dims(op: linalg.StructuredOp, rewriter: Rewriter) -> SCFTilingResult:
    """Tile each dynamically sized loop of `op` by 1, so that the tiled op has a static shape."""
    sizes = [
        int(linalg.get_operand_shape(value.type)[dim] is None) for value, dim in op.get_loop_size_sources()
    ]
    return tile_using_for(op, sizes, rewriter)
