"""Folds and canonicalization patterns of reshapes of constants, casts and other reshapes."""

from pyopt.dialects import tensor
from pyopt.dialects.shaped import get_static_sizes, join_shapes
from pyopt.ir import (
    Attribute,
    DenseElementsAttr,
    TensorType,
    Value,
    are_shapes_compatible,
    fold_to_int_or_value,
    get_shape,
)
from pyopt.rewrite import Rewriter, canonical, register_fold
from pyopt.transforms.utils.shaped_patterns import fold_constant_sizes_to_ints
lazy from pyopt.dialects.reassociation import ReassociativeReshapeOp, infer_collapsed_shape
lazy from pyopt.transforms.tensor.casts import (
    get_foldable_cast_source,
    recreate_op,
    replace_op_with_result_type,
)
lazy from pyopt.transforms.utils.shapes import create_cast_if_needed


@register_fold(tensor.ExpandShapeOp, tensor.CollapseShapeOp)
def fold_reshape_of_constant(op: ReassociativeReshapeOp) -> Attribute | None:
    constant, result_type = op.src.constant, op.result.type_as(TensorType)
    return (
        DenseElementsAttr(result_type, constant.data)
        if isinstance(constant, DenseElementsAttr) and result_type.is_static
        else None
    )


def _is_dim_size(size: Value, value: Value, dim: int) -> bool:
    if isinstance(op := size.op, tensor.DimOp):
        return op.source is value and op.dimension == dim
    return fold_to_int_or_value(size) == get_shape(value.type)[dim]


@register_fold(tensor.ReshapeOp)
def fold_reshape(op: tensor.ReshapeOp) -> Value | bool:
    source, shape_op = op.source, op.shape.op
    if isinstance(producer := source.op, tensor.ReshapeOp) and producer is not op:
        element_counts = {
            tensor_type.element_count
            for tensor_type in (producer.source.type, op.result.type)
            if isinstance(tensor_type, TensorType) and tensor_type.is_static
        }
        if len(element_counts) < 2:
            op.set_fields(source=producer.source)
        return len(element_counts) < 2
    if source.type is not op.result.type or not isinstance(source.type, TensorType):
        return False
    if source.type.rank <= 1:
        return source
    if not isinstance(shape_op, tensor.FromElementsOp):
        return False
    return all(_is_dim_size(size, source, dim) for dim, size in enumerate(shape_op.elements)) and source


@canonical(tensor.ExpandShapeOp)
def fold_expand_of_cast(op: tensor.ExpandShapeOp, rewriter: Rewriter) -> bool:
    """Make the constant output sizes of `op` static in the groups whose size the source cast erases."""
    if (source := get_foldable_cast_source(op.src)) is op.src:
        return False
    source_shape, sizes, result_type = get_shape(source.type), op.output_shape, op.result.type_as(TensorType)
    constants = fold_constant_sizes_to_ints(sizes)
    for size, dim_group in zip(source_shape, op.reassociation):
        for dim in dim_group if size is not None else ():
            sizes[dim] = constants[dim]
    shape = join_shapes(result_type.shape, get_static_sizes(sizes))
    new_source_shape = infer_collapsed_shape(shape, op.reassociation)
    if shape == result_type.shape or not are_shapes_compatible(new_source_shape, source_shape):
        return False
    cast = create_cast_if_needed(rewriter, op.src, op.src.type_as(TensorType).with_shape(new_source_shape))
    return replace_op_with_result_type(
        rewriter, op, result_type.with_shape(shape), src=cast, output_shape=sizes
    )


@canonical(tensor.ExpandShapeOp, tensor.CollapseShapeOp)
def fold_reshape_of_splat_or_from_elements(op: ReassociativeReshapeOp, rewriter: Rewriter) -> bool:
    producer = op.src.op
    if not isinstance(producer, tensor.SplatOp | tensor.FromElementsOp):
        return False
    # A reshape to or from rank 0 may have a static and a dynamic type.
    if None in (*get_shape(op.src.type), *get_shape(op.result.type)):
        return False
    rewriter.replace_with(op, recreate_op(producer, op.result_types))
    return True


@canonical(tensor.CollapseShapeOp)
def fold_collapse_of_cast(op: tensor.CollapseShapeOp, rewriter: Rewriter) -> bool:
    if (source := get_foldable_cast_source(op.src)) is op.src:
        return False
    shape = infer_collapsed_shape(get_shape(source.type), op.reassociation)
    if not op.reassociation and set(get_shape(source.type)) - {1, None}:
        return False
    return replace_op_with_result_type(
        rewriter, op, op.result.type_as(TensorType).with_shape(shape), src=source
    )
