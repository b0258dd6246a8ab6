"""Adapters of the transform ops that map loops to a GPU."""

from pyopt.dialects.transform import gpu as transform_ops
from pyopt.ir import Op
from pyopt.schedule import ApplicationSite, TransformResults, applies_to_each
lazy from pyopt.transforms.gpu.block_mapping import map_forall_to_blocks
lazy from pyopt.transforms.gpu.thread_mapping import map_nested_forall_to_threads


@applies_to_each(transform_ops.MapForallToBlocksOp)
def _apply_map_forall_to_blocks(
    transform_op: transform_ops.MapForallToBlocksOp, op: Op, site: ApplicationSite
) -> TransformResults:
    return map_forall_to_blocks(
        op, transform_op.grid_dims, site.rewriter, generate_launch=transform_op.generate_gpu_launch
    )


@applies_to_each(transform_ops.MapNestedForallToThreadsOp)
def _apply_map_nested_forall_to_threads(
    transform_op: transform_ops.MapNestedForallToThreadsOp, op: Op, site: ApplicationSite
) -> TransformResults:
    return map_nested_forall_to_threads(
        op,
        transform_op.block_dims,
        site.rewriter,
        warp_size=transform_op.warp_size,
        sync_after_distribute=transform_op.sync_after_distribute,
    )
