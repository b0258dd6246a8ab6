"""Folds and canonicalization patterns of `tensor.cast`, `tensor.bitcast` and `tensor.concat`."""

from pyopt.dialects import tensor
from pyopt.dialects.shaped import join_shapes, may_have_same_shape, preserves_static_information
from pyopt.ir import TensorType, Value
from pyopt.rewrite import Rewriter, canonical, register_fold
from pyopt.transforms.tensor.casts import (
    fold_tensor_cast_operands,
    replace_op_with_cast,
    replace_op_with_result_type,
)
lazy from pyopt.transforms.utils.shapes import create_cast_if_needed

canonical(tensor.InsertOp)(fold_tensor_cast_operands)


@register_fold(tensor.CastOp, tensor.BitcastOp, tensor.ConcatOp)
def fold_identity_op(op: tensor.CastOp | tensor.BitcastOp | tensor.ConcatOp) -> Value | None:
    return op.operands[0] if op.operand_types == op.result_types else None


@canonical(tensor.BitcastOp)
def fold_chained_bitcasts(op: tensor.BitcastOp, rewriter: Rewriter) -> bool:
    producer = op.source.op
    if not isinstance(producer, tensor.BitcastOp) or not may_have_same_shape(
        producer.source.type, op.result.type
    ):
        return False
    return replace_op_with_result_type(rewriter, op, op.result.type, source=producer.source)


@canonical(tensor.CastOp)
def fold_chained_casts(op: tensor.CastOp, rewriter: Rewriter) -> bool:
    """Merge `op` with its source cast, unless only the intermediate type has some static size."""
    producer = op.source.op
    if not isinstance(producer, tensor.CastOp) or not may_have_same_shape(
        producer.source.type, op.result.type
    ):
        return False
    if isinstance(intermediate_type := op.source.type, TensorType):
        outer_shapes = [
            outer_type.shape
            for outer_type in (producer.source.type, op.result.type)
            if isinstance(outer_type, TensorType)
        ]
        if not outer_shapes or not preserves_static_information(
            join_shapes(outer_shapes[0], outer_shapes[-1]), intermediate_type.shape
        ):
            return False
    return replace_op_with_result_type(rewriter, op, op.result.type, source=producer.source)


@canonical(tensor.ConcatOp)
def fold_single_input_concat(op: tensor.ConcatOp, rewriter: Rewriter) -> bool:
    return len(op.inputs) == 1 and replace_op_with_cast(rewriter, op, op.inputs[0])


@canonical(tensor.ConcatOp)
def refine_concat_inputs(op: tensor.ConcatOp, rewriter: Rewriter) -> bool:
    shape, dim = op.inferred_result_type.shape, op.dim
    refined_types = [
        input_type.with_shape((*shape[:dim], input_type.shape[dim], *shape[dim + 1 :]))
        for input_type in op.input_types
    ]
    if refined_types == op.input_types:
        return False
    rewriter.set_operands(
        op,
        [
            create_cast_if_needed(rewriter, value, input_type)
            for value, input_type in zip(op.inputs, refined_types)
        ],
    )
    return True


@canonical(tensor.ConcatOp)
def refine_concat_result(op: tensor.ConcatOp, rewriter: Rewriter) -> bool:
    result_type = op.result.type_as(TensorType)
    shape = join_shapes(result_type.shape, op.inferred_result_type.shape)
    return shape != result_type.shape and replace_op_with_result_type(
        rewriter, op, result_type.with_shape(shape)
    )
