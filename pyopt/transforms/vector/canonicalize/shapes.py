"""Folds and canonicalization patterns of vector broadcasts, transposes, shape casts and bitcasts."""

from pyopt.dialects import ub, vector
from pyopt.dialects.vector.common import UNIT_DIM, get_vector_dims, get_vector_type
from pyopt.ir import DenseElementsAttr, Op, VectorType, get_splat_attr
from pyopt.rewrite import Rewriter, canonical, register_fold
from pyopt.rewrite.patterns import FoldResult
from pyopt.transforms.vector.builder import VectorBuilder
from pyopt.transforms.vector.canonicalize.constants import get_scalar_constant
from pyopt.transforms.vector.shape_lowering import is_order_preserving
lazy from pyopt.dialects.vector.shapes import can_broadcast
lazy from pyopt.transforms.tensor.splats import get_resized_splat

_DATA_MOVEMENT_OPS = (
    vector.BroadcastOp,
    vector.TransposeOp,
    vector.ShapeCastOp,
    vector.ExtractStridedSliceOp,
)


@register_fold(*_DATA_MOVEMENT_OPS)
def _fold_data_movement_op(op: Op) -> FoldResult:
    source, result_type = op.operands[0], op.results[0].type
    if source.type is result_type and (not isinstance(op, vector.TransposeOp) or is_order_preserving(op)):
        return source
    if (scalar := get_scalar_constant(source)) is not None:
        return get_splat_attr(scalar, result_type)
    return ub.POISON if source.constant is ub.POISON else get_resized_splat(source, result_type)


@canonical(*_DATA_MOVEMENT_OPS)
def fold_data_movement_of_broadcast(op: Op, rewriter: Rewriter) -> bool:
    """Rewrite `op(broadcast(x))` to `broadcast(x)` if `op` preserves the non-unit dimensions of `x`."""
    if not isinstance(producer := op.operands[0].op, vector.BroadcastOp):
        return False
    source_dims, result_dims = get_vector_dims(producer.source.type), get_vector_dims(op.results[0].type)
    if not can_broadcast(producer.source.type, op.results[0].type):
        return False
    non_unit_dims = [dim for dim in range(-len(source_dims), 0) if source_dims[dim] != UNIT_DIM]
    if isinstance(op, vector.TransposeOp) and any(
        op.permutation[dim] != len(result_dims) + dim for dim in non_unit_dims
    ):
        return False
    if isinstance(op, vector.ShapeCastOp) and non_unit_dims:
        if get_vector_dims(producer.result.type)[non_unit_dims[0] :] != result_dims[non_unit_dims[0] :]:
            return False
    builder = VectorBuilder(rewriter)
    return builder.replace(op, builder.broadcast(producer.source, result_dims))


@canonical(vector.TransposeOp)
def fold_transpose_of_transpose(op: vector.TransposeOp, rewriter: Rewriter) -> bool:
    if not isinstance(producer := op.vector.op, vector.TransposeOp):
        return False
    builder = VectorBuilder(rewriter)
    return builder.replace(
        op, builder.transpose(producer.vector, [producer.permutation[dim] for dim in op.permutation])
    )


@register_fold(vector.ShapeCastOp)
def _fold_shape_cast(op: vector.ShapeCastOp) -> FoldResult:
    producer, constant = op.source.op, op.source.constant
    if isinstance(constant, DenseElementsAttr):
        return DenseElementsAttr(get_vector_type(op.result), constant.data)
    if isinstance(producer, vector.ShapeCastOp) or (
        isinstance(producer, vector.TransposeOp) and is_order_preserving(producer)
    ):
        op.set_fields(source=producer.operands[0])
        return True
    return (
        producer.source
        if isinstance(producer, vector.BroadcastOp) and producer.source.type is op.result.type
        else None
    )


@register_fold(vector.BitCastOp)
def _fold_bit_cast(op: vector.BitCastOp) -> FoldResult:
    if isinstance(producer := op.source.op, vector.BitCastOp):
        op.set_fields(source=producer.source)
        return True
    return op.source if op.source.type is op.result.type else None


@register_fold(vector.BroadcastOp)
def _fold_broadcast_of_shape_cast(op: vector.BroadcastOp) -> FoldResult:
    """Skip a shape cast of the source of `op` that only adds or removes leading unit dimensions."""
    producer = op.source.op
    if not isinstance(producer, vector.ShapeCastOp) or not can_broadcast(
        producer.source.type, op.result.type
    ):
        return None
    dim_pairs = zip(get_vector_dims(producer.source.type)[::-1], get_vector_dims(op.source.type)[::-1])
    if any(source_dim != result_dim for source_dim, result_dim in dim_pairs):
        return None
    op.set_fields(source=producer.source)
    return True


@canonical(vector.ShapeCastOp, benefit=2)
def fold_shape_cast_of_unit_broadcast(op: vector.ShapeCastOp, rewriter: Rewriter) -> bool:
    """Skip a broadcast of the source of `op` that only adds unit dimensions."""
    producer = op.source.op
    if not isinstance(producer, vector.BroadcastOp) or not isinstance(producer.source.type, VectorType):
        return False
    source_type, result_type = producer.source.type, get_vector_type(op.result)
    if (source_type.element_count, sum(source_type.scalable)) != (
        result_type.element_count,
        sum(result_type.scalable),
    ):
        return False
    rewriter.update(op, source=producer.source)
    return True


@canonical(vector.TransposeOp)
def fold_transpose_of_shape_cast(op: vector.TransposeOp, rewriter: Rewriter) -> bool:
    if not isinstance(producer := op.vector.op, vector.ShapeCastOp) or not is_order_preserving(op):
        return False
    builder = VectorBuilder(rewriter)
    return builder.replace(op, builder.reshape(producer.source, get_vector_dims(op.result.type)))
