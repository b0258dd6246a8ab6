"""Distributes over threads the work that a kernel's own parallel loops would distribute badly."""

import math

from pyopt.codegen.accumulators import find_reassociable_combiners, get_exact_identity
from pyopt.codegen.fusion import find_tensor_ops
from pyopt.codegen.machine import CACHE_LINE_BYTES, MachineModel
from pyopt.codegen.pad_fusion import fuse_padding
from pyopt.codegen.row_fusion import fuse_rows
from pyopt.codegen.vectorization import is_in_parallel_loop
from pyopt.dialects import bufferization, linalg, scf, tensor
from pyopt.ir import Op, TensorType, fold_to_int_or_value
from pyopt.ir.effects import is_memory_effect_free
from pyopt.ir.elements import get_element_byte_size
from pyopt.rewrite import Rewriter, apply_patterns
from pyopt.transforms.linalg.tile_reduction import tile_reduction_using_forall
from pyopt.transforms.tensor.empty_folding import get_fold_tensor_empty_patterns

_MIN_SPLIT_ITERATIONS = 1 << 17
_PARTS_PER_THREAD = 4


def _split_reduction(op: linalg.StructuredOp, rewriter: Rewriter, machine: MachineModel) -> None:
    """Split the outermost reduction loop of `op` over the threads, if its result is too small to share."""
    static_sizes = op.static_loop_sizes()
    sizes = [_MIN_SPLIT_ITERATIONS if size is None else size for size in static_sizes]
    part_count = _PARTS_PER_THREAD * machine.thread_count
    if math.prod([sizes[loop] for loop in op.parallel_loops]) >= part_count:
        return
    loop = next((loop for loop in op.reduction_loops if sizes[loop] >= part_count), None)
    if loop is None or math.prod(sizes) < _MIN_SPLIT_ITERATIONS or not is_memory_effect_free(op):
        return
    is_simple = all(indexing_map.is_projected_permutation for indexing_map in op.indexing_maps)
    if not is_simple or any(loop in init_map.dim_positions for init_map in op.init_maps):
        return
    if combiners := find_reassociable_combiners(op):
        thread_counts = [part_count * (other_loop == loop) for other_loop in range(op.loop_count)]
        fill_ops = tile_reduction_using_forall(op, rewriter, num_threads=thread_counts).fills
        for fill_op, combiner in zip(fill_ops, combiners):
            identity = get_exact_identity(combiner)
            rewriter.set_operand(
                fill_op, 0, rewriter.before(fill_op).create_constant(identity, identity.type)
            )


def _get_contiguous_bytes(slice_op: tensor.ExtractSliceOp) -> float:
    """Return the size of each contiguous run of the elements of `slice_op`, or infinity if it is dynamic."""
    source_type = slice_op.source.type_as(TensorType)
    byte_count = get_element_byte_size(source_type)
    for extent, size, stride in reversed([*zip(source_type.shape, slice_op.sizes, slice_op.strides)]):
        if fold_to_int_or_value(stride) != 1:
            break
        if not isinstance(static_size := fold_to_int_or_value(size), int):
            return math.inf
        byte_count *= static_size
        if static_size != extent:
            break
    return byte_count


def _privatize_accumulators(loop: scf.ForOp, rewriter: Rewriter) -> None:
    """Make `loop` update a copy of each slice of a shared output that has cache lines of other threads."""
    for init_index, init in enumerate(loop.inits):
        slice_op = init.op
        if isinstance(slice_op, tensor.ExtractSliceOp) and isinstance(
            parent := slice_op.parent, scf.ForallOp
        ):
            if slice_op.source in parent.iter_args and _get_contiguous_bytes(slice_op) < CACHE_LINE_BYTES:
                copy = rewriter.before(loop).value(bufferization.AllocTensorOp([], init, result=init.type))
                rewriter.set_operand(loop, len(loop.operands) - len(loop.inits) + init_index, copy)


def distribute_kernels(root: Op, rewriter: Rewriter, machine: MachineModel) -> None:
    """Fuse the row reductions under `root`, and split each large reduction with a small result over threads.

    %r = sum %a : 4096    ->    %p = scf.forall (8) { sum %a[512 * %i][512] };  %r = sum %p

    In an `scf.forall` that is already there, a loop accumulates in private memory, to avoid false sharing.
    A depthwise convolution or pooling is fused with the pad of its input.
    """
    for loop in root.find_ops(scf.ForOp) if machine.thread_count > 1 else ():
        _privatize_accumulators(loop, rewriter)
    for op in find_tensor_ops(root):
        if op.block is not None and not is_in_parallel_loop(op):
            fuse_padding(op, rewriter, machine)
    for op in reversed(find_tensor_ops(root)):
        if op.block is not None and not is_in_parallel_loop(op):
            fuse_rows(op, rewriter, machine)
    for op in find_tensor_ops(root):
        if op.reduction_loops and machine.thread_count > 1 and not is_in_parallel_loop(op):
            _split_reduction(op, rewriter, machine)
    apply_patterns(root, get_fold_tensor_empty_patterns(), rewriter)
