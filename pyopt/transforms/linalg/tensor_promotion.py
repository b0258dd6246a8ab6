"""Copies a tensor to a new allocation, typically in a faster memory space."""

from pyopt.dialects import bufferization, linalg, scf
from pyopt.dialects.shaped import get_dynamic_sizes
from pyopt.interfaces.bufferization import BufferizableOpInterface
from pyopt.ir import (
    Attribute,
    Op,
    TensorType,
    TransformError,
    Value,
)
from pyopt.rewrite import Rewriter
from pyopt.transforms.utils.shapes import get_mixed_sizes


def promote_tensor(value: Value, memory_space: Attribute | None, rewriter: Rewriter) -> Value:
    """Replace the uses of the tensor `value` with a copy in `memory_space`, and return that copy.

    use %t    ->    use (materialize_in_destination %t in (alloc_tensor {memory_space}))

    If every user overwrites the tensor, the allocation stays uninitialized.
    """
    check_ranked_tensor(value)
    users = {*value.users}
    needs_contents = any(
        _may_read_operand(user, index)
        for user in users
        for index, operand in enumerate(user.operands)
        if operand is value
    )
    builder = rewriter.after_value(value)
    sizes = get_dynamic_sizes(get_mixed_sizes(builder, value))
    promoted_tensor = builder.value(
        bufferization.AllocTensorOp(sizes, memory_space=memory_space, result=value.type)
    )
    if needs_contents:
        promoted_tensor = builder.value(bufferization.MaterializeInDestinationOp(value, promoted_tensor))
    rewriter.replace_uses(value, promoted_tensor, users.__contains__)
    return promoted_tensor


def check_ranked_tensor(value: Value) -> None:
    """Raise `TransformError` unless `value` is a ranked tensor that can be copied where it is defined."""
    if not isinstance(value.type, TensorType):
        raise TransformError(f"expected a ranked tensor, but got {value.type}", value.location)
    if value.op is None and isinstance(value.block.parent, scf.ForallOp):
        raise TransformError(
            "cannot copy a shared output of 'scf.forall'"
            f": block argument #{value.index} of type {value.type}",
            value.location,
        )


def _may_read_operand(op: Op, operand_index: int) -> bool:
    model = BufferizableOpInterface.get(op) if isinstance(op, linalg.StructuredOp) else None
    return model is None or model.get_operand_access(operand_index).reads
