"""Converts elementwise ops on ranked tensors to `linalg.generic`.

    %sum = arith.addf %a, %b : tensor<4xf32>

becomes

    %sum = linalg.generic ins(%a, %b) outs(%a) { ^bb0(%x, %y, %out): yield (arith.addf %x, %y : f32) }
"""

from pyopt.dialects import arith, linalg, tensor
from pyopt.ir import AffineMap, Op, TensorType, UnrankedTensorType, Value, get_shape, i1
from pyopt.ir.blocks import drain_list
from pyopt.ir.traits import ELEMENTWISE
from pyopt.rewrite import Rewriter
from pyopt.transforms.affine.builders import get_or_create_index_value
from pyopt.transforms.utils.shapes import create_folded_dim


def is_elementwise_on_ranked_tensors(op: Op) -> bool:
    """Return whether `op` maps a scalar function over ranked tensors, and possibly scalar operands."""
    return (
        bool(op.traits & ELEMENTWISE)
        and {type(result.type) for result in op.results} == {TensorType}
        and any(isinstance(operand_type, TensorType) for operand_type in op.operand_types)
        and not any(isinstance(operand_type, UnrankedTensorType) for operand_type in op.operand_types)
        and not _selects_dynamic_tensor(op)
    )


def _selects_dynamic_tensor(op: Op) -> bool:
    """Return whether `op` selects one of two entire tensors, whose dynamic sizes may differ."""
    return isinstance(op, arith.SelectOp) and op.condition.type is i1 and None in get_shape(op.result.type)


def _get_or_create_init(op: Op, result_type: TensorType, rewriter: Rewriter) -> Value:
    """Return the first operand of `op` that has `result_type`, or else a new `tensor.empty`."""
    for operand in op.operands:
        if operand.type is result_type:
            return operand
    source = next(operand for operand in op.operands if isinstance(operand.type, TensorType))
    dynamic_sizes = [
        get_or_create_index_value(rewriter, create_folded_dim(rewriter, source, dim))
        for dim, size in enumerate(result_type.shape)
        if size is None
    ]
    return rewriter.value(tensor.EmptyOp(dynamic_sizes, result=result_type))


def convert_elementwise_op(op: Op, rewriter: Rewriter) -> linalg.GenericOp:
    """Replace `op`, which `is_elementwise_on_ranked_tensors` accepts, and return the new op."""
    builder, rank = rewriter.before(op), len(get_shape(op.results[0].type))
    inits = [_get_or_create_init(op, result.type_as(TensorType), builder) for result in op.results]
    indexing_maps = [
        AffineMap.projection(rank, range(len(linalg.get_operand_shape(value.type))))
        for value in (*op.operands, *inits)
    ]

    def build_scalar_op(body_rewriter: Rewriter, arguments: list[Value]) -> list[Value]:
        scalar_op = op.clone_without_regions({})
        scalar_op.set_operands(arguments[: len(op.operands)])
        scalar_op.set_result_types([argument.type for argument in arguments[len(op.operands) :]])
        return body_rewriter.insert(scalar_op).results

    generic_op = linalg.GenericOp.build(
        op.operands, inits, indexing_maps, [linalg.PARALLEL] * rank, build_scalar_op
    )
    return builder.replace_with(op, generic_op)


def convert_elementwise_ops(root: Op, rewriter: Rewriter) -> None:
    """Convert each elementwise op on ranked tensors under `root`."""
    for op in drain_list([op for op in root.walk_materialized_post_order() if op.traits & ELEMENTWISE]):
        if op is not root and is_elementwise_on_ranked_tensors(op):
            convert_elementwise_op(op, rewriter)
