"""Tiles an op and fuses its producers into the tile loops."""

from collections import deque
from collections.abc import Container, Sequence

from pyopt.dialects import tensor
from pyopt.interfaces.destination_style import get_tied_init
from pyopt.ir import IntOrValue, Op, Value
from pyopt.ir.effects import is_trivially_dead
from pyopt.rewrite import Rewriter
from pyopt.transforms.scf.tile_using_interface.coverage import is_same_slice
from pyopt.transforms.scf.tile_using_interface.producers import can_produce_slice, produce_slice
from pyopt.transforms.scf.tile_using_interface.tile import SCFTilingResult, tile_using_for, tile_using_forall
from pyopt.transforms.scf.tile_using_interface.utils import get_tiling_model
from pyopt.transforms.tensor.bubble_up_slice import bubble_up_slice


def tile_and_fuse(
    op: Op,
    sizes: Sequence[IntOrValue],
    rewriter: Rewriter,
    *,
    interchange: Sequence[int] = (),
    use_forall: bool = False,
    through_views: bool = False,
) -> SCFTilingResult:
    """Tile `op` by `sizes`, fuse its transitive producers where that is legal, and return the tiling result.

    %f = fill 0 into %c                     scf.for %i iter_args(%t = %c) {
    %r = matmul %a, %b into %f    ->          matmul %a[%i], %b into (fill 0 into %t[%i])
                                            }

    With `through_views`, fusion continues through casts, slices and reshapes.
    """
    model = get_tiling_model(op)
    result_loops = [model.get_result_loops(result_index) for result_index in range(len(op.results))]
    if use_forall:
        tiling_result = tile_using_forall(
            op, rewriter, sizes=sizes, interchange=interchange, normalized=False
        )
    else:
        tiling_result = tile_using_for(op, sizes, rewriter, interchange=interchange)
    partitioned_results = [
        result_index
        for result_index, loops in enumerate(result_loops)
        if loops is not None and {*tiling_result.tiled_dims} <= {*loops}
    ]
    fuse_producers(tiling_result, partitioned_results, rewriter, through_views=through_views)
    return tiling_result


def fuse_producers(
    tiled: SCFTilingResult,
    partitioned_results: Sequence[int],
    rewriter: Rewriter,
    *,
    through_views: bool = False,
    only: Container[Op] | None = None,
    shares_tiles: bool = False,
) -> list[Op]:
    """Fuse the producers of `tiled.slices`, breadth first, and return the fused ops.

    The producer of an init is fused only for `partitioned_results`, the indices of the results that the tiles
    partition. In a reduction loop it would reinitialize the accumulator in every iteration. `only` restricts
    the producers. A producer is tiled once for each use, as in mlir-opt, or with `shares_tiles` once for each
    distinct slice.
    """
    if not tiled.loops:
        return []
    outermost_loop, iter_args = tiled.loops[0], tiled.loops[-1].iter_args
    worklist = deque(tiled.slices)
    producers, fused_ops = [], []
    while worklist:
        slice_op = _pop_merged_slice(worklist, rewriter) if shares_tiles else worklist.popleft()
        if not isinstance(slice_op, tensor.ExtractSliceOp) or slice_op.block is None:
            continue
        if through_views and (new_slice_op := bubble_up_slice(slice_op, rewriter)):
            worklist.appendleft(new_slice_op)
            continue
        source = slice_op.source
        init_index = iter_args.index(source) if source in iter_args else None
        result: Value = source if init_index is None else outermost_loop.inits[init_index]
        if result.op is None or outermost_loop.contains(result.op) or not can_produce_slice(result, slice_op):
            continue
        if only is not None and result.op not in only:
            continue
        if init_index is None:
            tiling_result = produce_slice(result, slice_op, rewriter)
        elif init_index in partitioned_results:
            init = get_tied_init(result)
            tiling_result = produce_slice(result, slice_op, rewriter, source if init else None)
            init = (
                init
                or get_tiling_model(result.op).get_destinations(rewriter.before(outermost_loop))[result.index]
            )
            rewriter.set_operand(
                outermost_loop, len(outermost_loop.operands) - len(iter_args) + init_index, init
            )
        else:
            continue
        producers.append(result.op)
        fused_ops.append(tiling_result.op)
        worklist += tiling_result.slices
    for producer in producers:
        if producer.block is not None and is_trivially_dead(producer):
            rewriter.erase(producer)
    return fused_ops


def _pop_merged_slice(worklist: deque[Op], rewriter: Rewriter) -> Op:
    """Remove and return the slice in `worklist` of the latest producer, merged with those equal to it.

    All fused users of that producer have been tiled by then, so no further slice of it will appear.
    """
    slice_ops = [op for op in worklist if isinstance(op, tensor.ExtractSliceOp) and op.block and op.source.op]
    if not slice_ops:
        return worklist.popleft()
    selected = slice_ops[0]
    for op in slice_ops:
        if _is_before(selected.source.op, op.source.op) or (
            op.source is selected.source and _is_before(op, selected)
        ):
            selected = op
    for op in slice_ops:
        if op.source is selected.source and op.result.type is selected.result.type:
            if _is_before(selected, op) and is_same_slice(selected, op):
                rewriter.replace(op, selected.results)
    worklist.remove(selected)
    return selected


def _is_before(lhs: Op | None, rhs: Op | None) -> bool:
    return lhs is not None and rhs is not None and lhs.block is rhs.block and lhs.is_before_in_block(rhs)
