"""Adapters of the transform ops that prepare for bufferization or place its allocations."""

from pyopt.dialects.tensor import EmptyOp
from pyopt.dialects.transform.bufferization import (
    BufferLoopHoistingOp,
    EliminateEmptyTensorsOp,
    EliminateLinalgEmptyTensorsOp,
    EmptyTensorToAllocTensorOp,
)
from pyopt.ir import Op
from pyopt.schedule.adapters import ApplicationSite, applies_to_each
from pyopt.schedule.interpreter import TransformResults
lazy from pyopt.transforms.bufferization.empty_tensor_elimination import (
    eliminate_empty_linalg_inputs,
    eliminate_empty_tensors,
    replace_with_alloc_tensor,
)
lazy from pyopt.transforms.bufferization.placement import hoist_buffers_from_loops


@applies_to_each(BufferLoopHoistingOp)
def _apply_buffer_loop_hoisting(transform_op: Op, op: Op, site: ApplicationSite) -> None:
    hoist_buffers_from_loops(op, site.rewriter)


@applies_to_each(EliminateEmptyTensorsOp)
def _apply_eliminate_empty_tensors(transform_op: Op, op: Op, site: ApplicationSite) -> None:
    eliminate_empty_tensors(op, site.rewriter)


@applies_to_each(EliminateLinalgEmptyTensorsOp)
def _apply_eliminate_linalg_empty_tensors(transform_op: Op, op: Op, site: ApplicationSite) -> None:
    eliminate_empty_linalg_inputs(op, site.rewriter)


@applies_to_each(EmptyTensorToAllocTensorOp, EmptyOp)
def _apply_empty_tensor_to_alloc_tensor(
    transform_op: Op, op: EmptyOp, site: ApplicationSite
) -> TransformResults:
    return replace_with_alloc_tensor(op, site.rewriter)
