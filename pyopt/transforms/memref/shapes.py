"""The result shapes of memref ops."""

from pyopt.dialects import memref
from pyopt.dialects.shaped import get_mixed_values
from pyopt.interfaces.shapes import (
    ReifyShapeInterface,
    ShapeCastOpInterface,
    ShapedDimOpInterface,
    ShapeExpr,
    ValueDim,
)
from pyopt.ir import get_shape
from pyopt.transforms.tensor.shapes import get_cast_source, get_expanded_size, get_queried_dim, get_slice_size

ReifyShapeInterface.register(memref.ExpandShapeOp)(get_expanded_size)
ReifyShapeInterface.register(memref.SubViewOp, memref.ReinterpretCastOp)(get_slice_size)
ShapedDimOpInterface.register(memref.DimOp)(get_queried_dim)
ShapeCastOpInterface.register(memref.CastOp)(get_cast_source)


@ReifyShapeInterface.register(memref.AllocOp, memref.AllocaOp)
def get_allocated_size(op: memref.AllocOp | memref.AllocaOp, result_index: int, dim: int) -> ShapeExpr:
    return get_mixed_values(get_shape(op.results[0].type), op.dynamic_sizes)[dim]


@ReifyShapeInterface.register(memref.AssumeAlignmentOp)
def get_source_size(op: memref.AssumeAlignmentOp, result_index: int, dim: int) -> ShapeExpr:
    return ValueDim(op.memref, dim)
