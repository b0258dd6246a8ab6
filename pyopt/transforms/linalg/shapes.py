"""The init operands of linalg ops, and their result shapes in terms of the inputs where possible."""

from pyopt.dialects import linalg
from pyopt.interfaces.destination_style import DestinationStyleOpInterface
from pyopt.interfaces.shapes import ReifyShapeInterface, ShapeExpr, ValueDim

DestinationStyleOpInterface.register(linalg.StructuredOp)(lambda op: op.inits)
DestinationStyleOpInterface.register(linalg.RelayoutOp)(lambda op: [op.dest])
DestinationStyleOpInterface.register(linalg.SoftmaxOp)(lambda op: [op.output])


@ReifyShapeInterface.register(linalg.StructuredOp)
def get_loop_size(op: linalg.StructuredOp, result_index: int, dim: int) -> ShapeExpr:
    loop = op.init_maps[result_index].dim_positions[dim]
    # A dimension that is indexed by an expression may be longer than the loops need.
    if loop is None or linalg.get_loop_operand_dims(op.indexing_maps)[loop][0][0] >= len(op.inputs):
        return ValueDim(op.inits[result_index], dim)
    return ValueDim(*op.get_loop_size_sources()[loop])


@ReifyShapeInterface.register(linalg.SoftmaxOp)
def get_input_size(op: linalg.SoftmaxOp, result_index: int, dim: int) -> ShapeExpr:
    return ValueDim(op.input, dim)
