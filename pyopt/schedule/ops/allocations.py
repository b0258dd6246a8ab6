"""Adapters of the transform ops that move operands and results to new allocations."""

from pyopt.dialects import linalg, tensor
from pyopt.dialects.transform import allocations as transform_ops
from pyopt.ir import TransformError
from pyopt.rewrite import Rewriter
from pyopt.schedule import ApplicationSite, TransformResults, TransformState, applies, applies_to_each
from pyopt.schedule.handles import NewOpRecorder
from pyopt.syntax.type_rules import normalize_memory_space
lazy from pyopt.transforms.linalg.promotion import GpuMemory, PromotionOptions, promote_subviews
lazy from pyopt.transforms.linalg.tensor_promotion import check_ranked_tensor, promote_tensor
lazy from pyopt.transforms.linalg.to_allocation import (
    AllocationOptions,
    bufferize_to_allocation,
    check_allocatable,
)
lazy from pyopt.transforms.tensor.loop_independence import make_loop_independent

_GPU_MEMORY_BY_MAPPING: dict[str, GpuMemory] = {
    "[#gpu.memory_space<private>]": "private",
    "[#gpu.memory_space<workgroup>]": "workgroup",
}


@applies_to_each(transform_ops.PromoteOp, linalg.StructuredOp)
def _apply_promote(
    transform_op: transform_ops.PromoteOp, op: linalg.StructuredOp, site: ApplicationSite
) -> TransformResults:
    mapping = transform_op.mapping
    gpu_memory = _GPU_MEMORY_BY_MAPPING.get(str(mapping))
    if mapping is not None and gpu_memory is None:
        raise TransformError(
            f"expected 'mapping' to be {' or '.join(_GPU_MEMORY_BY_MAPPING)}, but got {mapping}"
        )
    full_tile_flags = [
        *transform_op.use_full_tile_buffers,
        *[transform_op.use_full_tiles_by_default] * len(op.operands),
    ]
    options = PromotionOptions(
        operand_indices=transform_op.operands_to_promote or None,
        full_tile_indices=[index for index, is_full_tile in enumerate(full_tile_flags) if is_full_tile],
        use_original_size=transform_op.use_original_subview_size,
        use_alloca=transform_op.use_alloca,
        gpu_memory=gpu_memory,
        memory_space=normalize_memory_space(transform_op.memory_space),
        alignment=transform_op.alignment,
    )
    promote_subviews(op, options, site.rewriter)
    return op


@applies(transform_ops.PromoteTensorOp)
def _apply_promote_tensor(
    transform_op: transform_ops.PromoteTensorOp, state: TransformState
) -> TransformResults:
    values = state.get_values(transform_op.tensor)
    for value in values:
        check_ranked_tensor(value)
    return [promote_tensor(value, transform_op.memory_space, state.rewriter) for value in values]


@applies(transform_ops.BufferizeToAllocationOp)
def _apply_bufferize_to_allocation(
    transform_op: transform_ops.BufferizeToAllocationOp, state: TransformState
) -> TransformResults:
    options = AllocationOptions(
        memory_space=normalize_memory_space(transform_op.memory_space),
        copy_op_name=transform_op.memcpy_op,
        use_alloca=transform_op.alloc_op == "memref.alloca",
        destination_only=transform_op.bufferize_destination_only,
        emit_dealloc=transform_op.emit_dealloc,
    )
    ops, recorder = state.ops(transform_op.target), NewOpRecorder()
    for op in ops:
        check_allocatable(op, options)
    rewriter = Rewriter([*state.rewriter.listeners, recorder])
    buffers = [bufferize_to_allocation(op, options, rewriter) for op in ops if state.is_alive(op)]
    return buffers, list(recorder.ops)


@applies_to_each(transform_ops.MakeLoopIndependentOp, tensor.PadOp, tensor.EmptyOp)
def _apply_make_loop_independent(
    transform_op: transform_ops.MakeLoopIndependentOp,
    op: tensor.PadOp | tensor.EmptyOp,
    site: ApplicationSite,
) -> TransformResults:
    return make_loop_independent(op, transform_op.num_loops, site.rewriter)
