"""The result shapes and init operands of tensor ops."""

from pyopt.dialects import tensor
from pyopt.dialects.shaped import DimLike
from pyopt.interfaces.destination_style import DestinationStyleOpInterface
from pyopt.interfaces.shapes import (
    ReifyShapeInterface,
    ShapeCastOpInterface,
    ShapedDimOpInterface,
    ShapeExpr,
    ShapeProduct,
    ShapeSum,
    ValueDim,
)
from pyopt.ir import Op, Value
lazy from pyopt.dialects.reassociation import ExpandLike, ReassociativeReshapeOp
lazy from pyopt.dialects.slicing import OffsetSizeAndStrideOpInterface


@DestinationStyleOpInterface.register(tensor.InsertOp, tensor.InsertSliceOp, tensor.ScatterOp)
def get_dest(op: tensor.InsertOp | tensor.InsertSliceOp | tensor.ScatterOp) -> list[Value]:
    return [op.dest]


@ReifyShapeInterface.register(tensor.DynamicallySizedOp)
def get_operand_size(op: tensor.DynamicallySizedOp, result_index: int, dim: int) -> ShapeExpr:
    return op.sizes[dim]


@ReifyShapeInterface.register(tensor.ExtractSliceOp)
def get_slice_size(op: OffsetSizeAndStrideOpInterface, result_index: int, dim: int) -> ShapeExpr:
    return op.reduced_sizes[dim]


@ReifyShapeInterface.register(tensor.ExpandShapeOp)
def get_expanded_size(op: ExpandLike, result_index: int, dim: int) -> ShapeExpr:
    return op.output_shape[dim]


@ReifyShapeInterface.register(tensor.CollapseShapeOp)
def get_collapsed_size(op: ReassociativeReshapeOp, result_index: int, dim: int) -> ShapeExpr:
    return ShapeProduct(*[ValueDim(op.src, source_dim) for source_dim in op.reassociation[dim]])


@ReifyShapeInterface.register(tensor.PadOp)
def get_padded_size(op: tensor.PadOp, result_index: int, dim: int) -> ShapeExpr:
    return ShapeSum(ValueDim(op.source, dim), op.low[dim], op.high[dim])


@ReifyShapeInterface.register(tensor.ConcatOp)
def get_concatenated_size(op: tensor.ConcatOp, result_index: int, dim: int) -> ShapeExpr:
    if (static_size := op.inferred_result_type.shape[dim]) is not None:
        return static_size
    if dim != op.dim:
        return ValueDim(op.inputs[0], dim)
    return ShapeSum(*[ValueDim(value, dim) for value in op.inputs])


@ShapedDimOpInterface.register(tensor.DimOp)
def get_queried_dim(op: DimLike) -> ValueDim | None:
    return None if (dim := op.dimension) is None else ValueDim(op.source, dim)


@ShapeCastOpInterface.register(tensor.CastOp)
def get_cast_source(op: Op) -> Value:
    return op.operands[0]
