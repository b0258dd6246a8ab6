"""Folds and canonicalization patterns of `tensor.dim` and of the ops that take their sizes as operands."""

from pyopt.ir import TensorType, Value, get_shape
from pyopt.rewrite import Rewriter, canonical, register_fold
lazy from pyopt.dialects import bufferization, tensor
lazy from pyopt.transforms.affine.operand_uses import may_reach_affine_operand
lazy from pyopt.transforms.tensor.casts import (
    fold_constant_dynamic_sizes,
    get_foldable_cast_source,
    preserves_static_tensor_information,
)
lazy from pyopt.transforms.tensor.destination_roots import DestinationRootCache
lazy from pyopt.transforms.utils.shapes import create_index_cast_if_needed, get_shaped_op_class, resolve_dim


@register_fold(tensor.DimOp)
def fold_dim(op: tensor.DimOp) -> Value | bool:
    producer, dim = op.source.op, op.dimension
    if dim is None:
        return False
    if isinstance(producer, tensor.GenerateOp) or (
        isinstance(producer, tensor.ExtractSliceOp) and not producer.dropped_dims
    ):
        return isinstance(size := producer.sizes[dim], Value) and size
    if (source := get_foldable_cast_source(op.source)) is op.source:
        return False
    op.set_fields(source=source)
    return True


def _replace_dim_source(rewriter: Rewriter, op: tensor.DimOp, source: Value) -> bool:
    if isinstance(source.type, TensorType) and not source.type.rank:
        return False
    rewriter.update(op, source=source)
    return True


@canonical(tensor.DimOp)
def fold_dim_of_cast(op: tensor.DimOp, rewriter: Rewriter) -> bool:
    return isinstance(cast := op.source.op, tensor.CastOp) and _replace_dim_source(rewriter, op, cast.source)


@canonical(tensor.DimOp)
def fold_dim_of_destination_style_op(op: tensor.DimOp, rewriter: Rewriter) -> bool:
    root = rewriter.get_cached_analysis(DestinationRootCache).get_root(op.source, op)
    return root is not op.source and _replace_dim_source(rewriter, op, root)


@canonical(tensor.DimOp)
def fold_dim_of_reshape(op: tensor.DimOp, rewriter: Rewriter) -> bool:
    if not isinstance(reshape_op := op.source.op, tensor.ReshapeOp):
        return False
    # Unlike `tensor.dim`, a `tensor.extract` in a nested region is not a valid affine symbol.
    if op.block is not reshape_op.block and may_reach_affine_operand(op.result.uses):
        return False
    size = rewriter.value(tensor.ExtractOp(reshape_op.shape, [op.index]))
    rewriter.replace(op, [create_index_cast_if_needed(rewriter, size)])
    return True


@canonical(tensor.DimOp)
def fold_dim_of_empty(op: tensor.DimOp, rewriter: Rewriter) -> bool:
    return isinstance(op.source.op, tensor.EmptyOp | bufferization.AllocTensorOp) and resolve_dim(
        op, rewriter
    )


@canonical(tensor.DimOp)
def fold_dim_of_to_tensor(op: tensor.DimOp, rewriter: Rewriter) -> bool:
    if not isinstance(producer := op.source.op, bufferization.ToTensorOp):
        return False
    rewriter.replace_with(op, get_shaped_op_class(producer.buffer.type, "dim")(producer.buffer, op.index))
    return True


@canonical(tensor.CastOp)
def fold_cast_of_empty(op: tensor.CastOp, rewriter: Rewriter) -> bool:
    empty_op, result_type = op.source.op, op.result.type
    if not isinstance(empty_op, tensor.EmptyOp) or not preserves_static_tensor_information(
        result_type, op.source.type
    ):
        return False
    sizes = [size for size, static_size in zip(empty_op.sizes, get_shape(result_type)) if static_size is None]
    rewriter.replace_with(op, tensor.EmptyOp(sizes, result=result_type))
    return True


@canonical(tensor.EmptyOp, tensor.GenerateOp)
def fold_constant_sizes(op: tensor.DynamicallySizedOp, rewriter: Rewriter) -> bool:
    return bool(op.operands) and fold_constant_dynamic_sizes(op, rewriter)
