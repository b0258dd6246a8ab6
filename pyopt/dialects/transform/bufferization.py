"""Transform ops that prepare for bufferization or place its allocations."""

from pyopt.dialects.transform.base import (
    FUNCTIONAL_TYPE,
    TARGET_FORMAT,
    Consumed,
    Handle,
    Produced,
    TransformOp,
)
from pyopt.dialects.transform.types import make_op_handle_constraint


class _InPlaceTransformOp(TransformOp):
    target = Handle()
    format = TARGET_FORMAT


class BufferLoopHoistingOp(_InPlaceTransformOp, name="transform.bufferization.buffer_loop_hoisting"):
    """Move the allocations in each target out of sequential loops."""


class EliminateEmptyTensorsOp(_InPlaceTransformOp, name="transform.bufferization.eliminate_empty_tensors"):
    """Replace `tensor.empty` ops in each target by the destinations that they are inserted into."""


class EliminateLinalgEmptyTensorsOp(_InPlaceTransformOp, name="transform.structured.eliminate_empty_tensors"):
    """Replace `tensor.empty` ops in each target by unread inits of the elementwise ops that consume them."""


class EmptyTensorToAllocTensorOp(TransformOp, name="transform.bufferization.empty_tensor_to_alloc_tensor"):
    """Replace each target `tensor.empty` with a `bufferization.alloc_tensor`."""

    target = Consumed(make_op_handle_constraint("tensor.empty"))
    transformed = Produced(make_op_handle_constraint("bufferization.alloc_tensor"))
    format = f"$target {FUNCTIONAL_TYPE}"
