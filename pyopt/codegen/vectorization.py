"""Replaces the structured ops that came from tensors by vectorized, multithreaded loop nests."""

from dataclasses import replace

from pyopt.analysis.buffer_origins import get_view_base
from pyopt.codegen.cache_hints import create_next_tile_access, find_prefetched_tiles, has_streamed_output
from pyopt.codegen.kernels import create_kernel, has_linear_accesses
from pyopt.codegen.loop_nests import emit_kernel
from pyopt.codegen.machine import MachineModel
from pyopt.dialects import cf, linalg, memref, scf
from pyopt.ir import AffineMap, MemRefType, Op, unit
from pyopt.ir.effects import has_only_read_effects, is_memory_effect_free
from pyopt.ir.traits import CONCURRENT_REGIONS
from pyopt.rewrite import Rewriter
from pyopt.transforms.utils.kernel_builder import KernelBuilder

DISJOINT_ATTRIBUTE = "codegen.disjoint"
"""Marks an op whose iterations do not read what others write, as holds for each op that was on tensors."""


def is_in_parallel_loop(op: Op) -> bool:
    return any(ancestor.traits & CONCURRENT_REGIONS for ancestor in op.iter_ancestors())


def is_kernel_op(op: Op) -> bool:
    """Return whether `op` is a structured op on memrefs whose iterations may be reordered."""
    if not (isinstance(op, linalg.StructuredOp) and DISJOINT_ATTRIBUTE in op.attributes):
        return False
    return (
        op.has_buffer_semantics
        and has_linear_accesses(op)
        and all(index_op.parent is op for index_op in op.get_index_ops())
        and all(
            isinstance(body_op, cf.AssertOp) or has_only_read_effects(body_op)
            for body_op in op.read_only_body.body_ops
        )
    )


def _find_elementwise_neighbor(root: linalg.StructuredOp, *, is_after: bool) -> linalg.StructuredOp | None:
    """Return the next or previous op that accesses memory, if it is elementwise on the output of `root`."""
    op: Op | None = root
    while op is not None and (
        op is root or isinstance(op, memref.AllocOp | memref.DeallocOp) or is_memory_effect_free(op)
    ):
        op = op.next if is_after else op.previous
    if not (isinstance(op, linalg.StructuredOp) and is_kernel_op(op) and len(root.inits) == 1):
        return None
    # A kernel stores its output after the epilogue, which therefore cannot load it as an input.
    if is_after and get_view_base(root.inits[0]) in map(get_view_base, op.inputs):
        return None
    is_elementwise = op.inits == root.inits and not op.reduction_loops and op.init_maps[0].is_permutation
    return op if is_elementwise and root.init_maps[0].is_projected_permutation else None


def _sink_deallocations(first_op: Op, last_op: Op, rewriter: Rewriter) -> None:
    """Move the deallocations between `first_op` and `last_op` after `last_op`."""
    op: Op | None = first_op
    while op is not None and op is not last_op:
        current_op, op = op, op.next
        if isinstance(current_op, memref.DeallocOp):
            rewriter.after(last_op).move_to_insertion_point(current_op)


def _convert_copy(op: memref.CopyOp, rewriter: Rewriter) -> None:
    source_type, target_type = op.operand_types
    if (
        isinstance(source_type, MemRefType)
        and isinstance(target_type, MemRefType)
        and op.source is not op.target
    ):
        indexing_maps, iterators = (
            [AffineMap.identity(source_type.rank)] * 2,
            [linalg.PARALLEL] * source_type.rank,
        )
        generic_op = linalg.GenericOp.build(
            [op.source], [op.target], indexing_maps, iterators, lambda _, values: values[:1]
        )
        generic_op.attributes[DISJOINT_ATTRIBUTE] = unit
        if has_linear_accesses(generic_op):
            rewriter.before(op).replace_with(op, generic_op)
        else:
            generic_op.erase()


def vectorize_kernels(root: Op, rewriter: Rewriter, machine: MachineModel) -> None:
    """Replace each marked structured op and each copy under `root` by the loop nest of `loop_nests`.

    A reduction absorbs the elementwise ops that update its output directly before and after it:

        fill %c;  matmul %a, %b into %c;  relu %c    ->    for each tile { %c[tile] = relu(0 + %a * %b) }
    """
    for copy_op in root.find_ops(memref.CopyOp):
        _convert_copy(copy_op, rewriter)
    kernel_ops = [op for op in root.find_ops(linalg.StructuredOp) if is_kernel_op(op)]
    # Both are selected first, since an emitted kernel adds users to its buffers.
    streaming_ops = {op for op in kernel_ops if has_streamed_output(op, machine)}
    prefetched_tiles: dict[linalg.StructuredOp, list[memref.SubViewOp]] = {}
    for loop in root.find_ops(scf.ForallOp):
        prefetched_tiles |= find_prefetched_tiles(loop, machine)
    for op in sorted(kernel_ops, key=lambda op: not op.reduction_loops):
        if op.block is None or op.get_parent_of_type(linalg.StructuredOp):
            continue
        init, epilogue = [
            _find_elementwise_neighbor(op, is_after=is_after) if op.reduction_loops else None
            for is_after in (False, True)
        ]
        _sink_deallocations(init or op, epilogue or op, rewriter)
        builder = KernelBuilder(rewriter.before(epilogue or op))
        prefetches = [create_next_tile_access(builder, tile) for tile in prefetched_tiles.get(op, ())]
        kernel = create_kernel(builder, op, init, epilogue, prefetches)
        kernel = replace(kernel, is_nontemporal=op in streaming_ops)
        emit_kernel(builder, kernel, machine._replace(thread_count=1) if is_in_parallel_loop(op) else machine)
        for fused_op in filter(None, (init, op, epilogue)):
            rewriter.erase(fused_op)
