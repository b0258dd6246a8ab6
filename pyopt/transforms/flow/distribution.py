"""Tiles a dispatch over its grid of workgroups.

%r = matmul (load %a), (load %b) into %e      scf.for %i = id[1] * 64 to %m step count[1] * 64 {
store %r, %out                           ->     scf.for %j = id[0] * 64 to %n step count[0] * 64 {
                                                  %r = matmul (load %a[%i, 0]), (load %b[0, %j]) into %tile
                                                  store %r, %out[%i, %j]
"""

from collections.abc import Callable, Sequence
from functools import cache, partial
from typing import Any

from pyopt.debugging import dump_op
from pyopt.dialects import flow, hal, scf, tensor
from pyopt.dialects.iree_codegen import LoweringConfigAttr, TranslationInfoAttr
from pyopt.dialects.iree_tensor_ext import StoreOp
from pyopt.ir import Block, IntOrValue, Op, Region, TransformError, index
from pyopt.ir.diagnostics import Diagnostic, emit_diagnostic
from pyopt.ir.effects import would_be_trivially_dead
from pyopt.ir.symbols import SymbolTableCollection, get_symbol_name
from pyopt.rewrite import PatternSet, Rewriter
from pyopt.rewrite.greedy import apply_patterns
from pyopt.transforms.affine.builders import (
    d0,
    get_or_create_index_values,
    make_composed_affine_apply,
    make_composed_affine_max,
    s0,
)
from pyopt.transforms.flow.destructive_updates import check_independent, store_tiles
from pyopt.transforms.flow.workload import get_dispatch_tiling_model, get_partitionable_loops, is_compute_op
from pyopt.transforms.linalg.tiling_cleanup import get_tiling_cleanup_patterns
from pyopt.transforms.scf.tile_using_interface.fusion import fuse_producers
from pyopt.transforms.scf.tile_using_interface.loop_nests import ProcInfo, create_for_nest
from pyopt.transforms.scf.tile_using_interface.tile import tile_with_loop_nest
from pyopt.transforms.tensor.dim_resolution import get_dim_resolution_patterns

DEBUG_NAME = "tile-and-distribute-to-workgroups"

TileSizes = dict[int, int]
"""The tile size of each loop that is distributed, in the order x, y, z."""


def distribute_to_workgroups(function: Op, rewriter: Rewriter, default_sizes: Sequence[int] = ()) -> None:
    """Distribute `function` over workgroups if it is an entry point, or else each dispatch in it.

    `default_sizes` has a tile size for each loop, and applies if no op has a `lowering_config`.
    """
    if (entry_point := _find_entry_point(function)) is not None:
        if not entry_point.count.blocks and len(function.regions[0].blocks) == 1:
            _distribute_entry_point(function, entry_point, rewriter, default_sizes)
        return
    for op in function.walk_materialized():
        if isinstance(op, flow.WorkgroupsOp):
            _distribute_dispatch(op, rewriter, default_sizes)


def _find_entry_point(function: Op) -> hal.EntryPointOp | None:
    module = function.parent
    if (
        module is None
        or not isinstance(module.parent, hal.VariantOp)
        or module.parent.body.entry.first is None
    ):
        return None
    entry_point = SymbolTableCollection().lookup(
        module.parent.body.entry.first, get_symbol_name(function) or ""
    )
    return entry_point if isinstance(entry_point, hal.EntryPointOp) else None


def _get_compute_ops(kernel: Op) -> list[Op]:
    """Return the top-level compute ops of `kernel`, or an empty list if it is already distributed."""
    if any(isinstance(op, flow.WorkgroupIdOp | hal.WorkgroupIdOp) for op in kernel.walk_materialized()):
        return []
    return list(filter(is_compute_op, kernel.regions[0].entry.ops))


def _get_tile_sizes(ops: Sequence[Op], default_sizes: Sequence[int]) -> TileSizes:
    def get_distributed_sizes(op: Op, sizes: Sequence[int]) -> TileSizes:
        if min(sizes, default=0) < 0:
            raise TransformError(f"expected a non-negative tile size, but got {min(sizes)}", op.location)
        return {
            loop: sizes[loop] for loop in get_partitionable_loops(op) if loop < len(sizes) and sizes[loop]
        }

    configured_sizes = [
        (op, get_distributed_sizes(op, config.tile_sizes[0] if config.tile_sizes else ()))
        for op in ops
        if isinstance(config := op.attributes.get("lowering_config"), LoweringConfigAttr)
    ]
    if not configured_sizes:
        return get_distributed_sizes(ops[-1], default_sizes)
    (first_op, sizes), *other_configs = configured_sizes
    for op, other_sizes in other_configs:
        if other_sizes != sizes:
            error = TransformError(
                "inconsistent distribution of ops for first level of distribution"
                f": expected tile sizes {sizes}, but got {other_sizes}",
                op.location,
            )
            raise error.attach_note("the op with other tile sizes", first_op.location)
    return {loop: sizes[loop] for loop in get_partitionable_loops(ops[-1]) if loop in sizes}


def _distribute_entry_point(
    function: Op, entry_point: hal.EntryPointOp, rewriter: Rewriter, default_sizes: Sequence[int]
) -> None:
    if not (ops := _get_compute_ops(function)):
        return
    sizes, workload_loops = _get_tile_sizes(ops, default_sizes), get_partitionable_loops(ops[-1])
    if sizes:
        _tile_kernel(function, sizes, rewriter, hal.WorkgroupIdOp, hal.WorkgroupCountOp)
    translation_info = entry_point.attributes.get("translation_info")
    pipeline = (
        translation_info.pipeline if isinstance(translation_info, TranslationInfoAttr) else "CPUDefault"
    )
    rewriter.set_attribute(entry_point, "translation_info", TranslationInfoAttr(pipeline, sizes.values()))
    block = entry_point.count.insert(Block([index] * len(flow.AXES), entry_point.location))
    count_rewriter = rewriter.at_end(block)
    count_rewriter.insert(
        hal.ReturnOp(
            get_or_create_index_values(
                count_rewriter,
                _create_workgroup_counts(count_rewriter, block.arguments, workload_loops, sizes),
            )
        )
    )


def _distribute_dispatch(op: flow.WorkgroupsOp, rewriter: Rewriter, default_sizes: Sequence[int]) -> None:
    if not (ops := _get_compute_ops(op)) or not (sizes := _get_tile_sizes(ops, default_sizes)):
        return
    workload_loops = get_partitionable_loops(ops[-1])
    try:
        _tile_kernel(op, sizes, rewriter, flow.WorkgroupIdOp, flow.WorkgroupCountOp)
    except TransformError as error:
        emit_diagnostic(
            Diagnostic("warning", f"{error.diagnostic.message}; it stays one workgroup", op.location)
        )
        return
    for old_block in list(op.count.blocks):
        rewriter.erase_block(old_block)
    block = op.count.insert(Block([index] * len(op.workload), op.location))
    count_rewriter = rewriter.at_end(block)
    # Every non-empty grid covers all tiles, so this is correct for any user-written workload.
    workgroup_counts = _create_workgroup_counts(
        count_rewriter, [*block.arguments, *[1] * len(flow.AXES)], workload_loops, sizes
    )
    count_rewriter.insert(
        flow.ReturnOp(
            get_or_create_index_values(
                count_rewriter,
                [
                    make_composed_affine_max(count_rewriter, [d0, 1], [workgroup_count])
                    for workgroup_count in workgroup_counts
                ],
            )
        )
    )


def _create_workgroup_counts(
    rewriter: Rewriter, workload: Sequence[IntOrValue], workload_loops: Sequence[int], sizes: TileSizes
) -> list[IntOrValue]:
    """Return the workgroup counts, one workgroup per tile. `workload[i]` is the size of
    `workload_loops[i]`.
    """
    workgroup_counts = [
        make_composed_affine_apply(rewriter, s0.ceildiv(size), [workload[workload_loops.index(loop)]])
        for loop, size in sizes.items()
    ]
    return workgroup_counts + [1] * (len(flow.AXES) - len(workgroup_counts))


def _tile_kernel(kernel: Op, sizes: TileSizes, rewriter: Rewriter, *query_classes: Callable[..., Op]) -> None:
    """Tile a clone of `kernel`, and take its body on success: independence is only checked after tiling."""
    kernel_clone = kernel.clone()
    if kernel.block is not None:
        kernel.block.insert(kernel_clone, kernel)  # So that dumps can name its operands.
    try:
        _tile_in_place(kernel_clone, sizes, Rewriter(), query_classes)
    except TransformError as error:
        kernel_clone.erase()
        raise TransformError(f"cannot distribute this dispatch: {error.diagnostic.message}") from None
    body: Region = kernel.regions[0]
    rewriter.erase_block(body.entry)
    rewriter.move_blocks(kernel_clone.regions[0], body)
    kernel_clone.erase()


def _tile_in_place(
    kernel: Op, sizes: TileSizes, rewriter: Rewriter, query_classes: Sequence[Callable[..., Op]]
) -> None:
    root = _get_compute_ops(kernel)[-1]
    for op in kernel.regions[0].entry.body_ops:
        if not would_be_trivially_dead(op) and not (isinstance(op, StoreOp) and op.value.op is root):
            raise TransformError(f"every workgroup would run this '{op.name}'")
    model, before_root = get_dispatch_tiling_model(root), rewriter.before(root)
    model.check_tiling(sorted(sizes), in_parallel=True)
    is_result_covered = [model.covers_result(result.index) for result in root.results]
    proc_infos = {
        loop: ProcInfo(*[before_root.value(query_class(axis=axis)) for query_class in query_classes])
        for axis, loop in enumerate(sizes)
    }
    loop_tile_sizes = [sizes.get(loop, 0) for loop in range(model.loop_count)]
    tiling_result = tile_with_loop_nest(
        model, rewriter, partial(create_for_nest, sizes=loop_tile_sizes, proc_infos=proc_infos)
    )
    loops: Any = tiling_result.loops
    _read_inits_directly(loops, rewriter)
    fuse_producers(tiling_result, (), rewriter)
    dump_op(DEBUG_NAME, "After Tile + Distribute", kernel)

    apply_patterns(kernel, _get_cleanup_patterns(), rewriter)
    dump_op(DEBUG_NAME, "After Canonicalize", kernel)

    if loops[0].block is not None:
        store_tiles(kernel, loops, is_result_covered, rewriter)
    dump_op(DEBUG_NAME, "After Rewriting destructive updates", kernel)

    # Only `tensor.dim` ops still use the untiled ops at this point.
    apply_patterns(kernel, get_dim_resolution_patterns(), rewriter)
    check_independent(kernel)


def _read_inits_directly(loops: Sequence[scf.ForOp], rewriter: Rewriter) -> None:
    """Make the tiles of `loops` read the inits instead of the iter args, which is valid for disjoint
    tiles.
    """
    for iter_arg, init in zip(loops[-1].iter_args, loops[0].inits):
        rewriter.replace_uses(iter_arg, init, lambda user: not isinstance(user, tensor.InsertSliceOp))


@cache
def _get_cleanup_patterns() -> PatternSet:
    """Return the tiling cleanup patterns, except those that can replace an `scf.for`."""
    patterns = get_tiling_cleanup_patterns().patterns
    return PatternSet(*[pattern for pattern in patterns if not issubclass(scf.ForOp, pattern.roots)])
