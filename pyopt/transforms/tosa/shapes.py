"""The result shapes of tosa ops in terms of their operands."""

from pyopt.dialects import tosa
from pyopt.interfaces.shapes import ReifyShapeInterface, ShapeExpr, ValueDim


@ReifyShapeInterface.register(tosa.TransposeOp)
def get_transposed_size(op: tosa.TransposeOp, result_index: int, dim: int) -> ShapeExpr:
    return ValueDim(op.input1, op.perms[dim])
