"""The result shapes of flow ops, which carry them as operands."""

from pyopt.dialects import flow
from pyopt.interfaces.shapes import ReifyShapeInterface

ReifyShapeInterface.register(flow.WorkgroupsOp, flow.RegionOp, flow.TensorUpdateOp)(
    lambda op, result_index, dim: flow.get_result_sizes(op, result_index)[dim]
)
