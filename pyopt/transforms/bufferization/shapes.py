"""The result shapes and init operands of bufferization ops."""

from pyopt.dialects.bufferization import AllocTensorOp, MaterializeInDestinationOp
from pyopt.dialects.shaped import get_mixed_values
from pyopt.interfaces.destination_style import DestinationStyleOpInterface
from pyopt.interfaces.shapes import ReifyShapeInterface, ShapeExpr, ValueDim
from pyopt.ir import Value, get_shape


@DestinationStyleOpInterface.register(MaterializeInDestinationOp)
def get_dest(op: MaterializeInDestinationOp) -> list[Value]:
    return [op.dest]


@ReifyShapeInterface.register(AllocTensorOp)
def get_allocated_size(op: AllocTensorOp, result_index: int, dim: int) -> ShapeExpr:
    if op.copy is not None:
        return ValueDim(op.copy, dim)
    return get_mixed_values(get_shape(op.result.type), op.dynamic_sizes)[dim]
