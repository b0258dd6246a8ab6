"""The propagation of static sizes through tosa ops."""

from pyopt.dialects import tosa
from pyopt.dialects.shaped import join_shapes
from pyopt.ir import Op, TensorType, TransformError, VerifyError
from pyopt.rewrite import Rewriter
from pyopt.transforms.utils.shapes import create_cast_if_needed


def infer_shapes(root: Op, rewriter: Rewriter) -> None:
    """Infer the result sizes of each tosa op under `root` from its operands.

        %r = tosa.abs %a : (tensor<4xf32>) -> tensor<*xf32>

    gets the type `tensor<4xf32>`. Users that do not infer their shapes get a cast to the previous type.
    """
    for op in root.find_ops(tosa.TosaOp):
        try:
            op.verify()
        except VerifyError as error:
            raise TransformError(f"after shape inference, {error.diagnostic.message}", op.location) from None
        if (inferred_shape := op.infer_shape()) is None:
            continue
        for result in op.results:
            declared_shape, previous_type = tosa.get_ranked_shape(result), result.type
            shape = inferred_shape if declared_shape is None else join_shapes(declared_shape, inferred_shape)
            if shape == declared_shape:
                continue
            result.type = TensorType(
                shape, tosa.get_element_type(result), getattr(previous_type, "encoding", None)
            )
            rewriter.notify_modified(op)
            if users := {user for user in result.users if not isinstance(user, tosa.TosaOp)}:
                cast = create_cast_if_needed(rewriter.after(op), result, previous_type)
                rewriter.replace_uses(result, cast, users.__contains__)
