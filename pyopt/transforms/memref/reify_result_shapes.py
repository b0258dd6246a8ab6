"""Refines the result types of `tensor.pad` and `tensor.concat` with the sizes that their operands determine.

    %p = tensor.pad %t low[0] high[%c2] : tensor<6xf32> to tensor<?xf32>

becomes

    %s = tensor.pad %t low[0] high[%c2] : tensor<6xf32> to tensor<8xf32>
    %p = tensor.cast %s : tensor<8xf32> to tensor<?xf32>
"""

from pyopt.dialects import tensor
from pyopt.ir import Op, TensorType, fold_to_int_or_value
from pyopt.ir.effects import is_trivially_dead
from pyopt.rewrite import Rewriter
from pyopt.transforms.utils.shapes import reify_result_shape


def reify_result_shapes(root: Op, rewriter: Rewriter) -> None:
    """Refine the type of each pad and concatenation under `root`, with a cast to the original type."""
    for op in list(root.walk_materialized()):
        if not isinstance(op, tensor.PadOp | tensor.ConcatOp):
            continue
        old_type, previous_op = op.result.type_as(TensorType), op.previous
        sizes = list(map(fold_to_int_or_value, reify_result_shape(rewriter.before(op), op.result)))
        while (
            (helper_op := op.previous) is not previous_op
            and helper_op is not None
            and is_trivially_dead(helper_op)
        ):
            rewriter.erase(helper_op)
        new_type = old_type.with_shape(
            [
                size if old_size is None and isinstance(size, int) and size >= 0 else old_size
                for old_size, size in zip(old_type.shape, sizes)
            ]
        )
        if new_type is not old_type:
            new_op = op.clone()
            new_op.result.type = new_type
            builder = rewriter.before(op)
            builder.replace_with(op, tensor.CastOp(builder.value(new_op), result=old_type))
