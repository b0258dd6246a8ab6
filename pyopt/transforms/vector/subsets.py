"""The subset models of vector transfers on tensors."""

from pyopt.analysis.value_bounds import ValueBoundsConstraintSet
from pyopt.dialects import vector
from pyopt.interfaces.shapes import ValueDim
from pyopt.interfaces.subset import Subset, SubsetOpInterface
from pyopt.ir import TensorType


@SubsetOpInterface.register(vector.TransferReadOp, vector.TransferWriteOp)
def get_transfer_subset(op: vector.TransferOp) -> Subset | None:
    base_type, vector_type = op.base.type, op.vector_type
    if (
        not isinstance(base_type, TensorType)
        or base_type.element_type is not vector_type.element_type
        or vector_type.is_scalable
    ):
        return None
    dims, sizes = op.permutation_map.dim_positions, op.extents

    def is_in_bounds(dim: int) -> bool:
        constraints = ValueBoundsConstraintSet()
        remaining_size = constraints.get_expr(ValueDim(op.base, dim)) - constraints.get_expr(op.indices[dim])
        return constraints.is_nonnegative(remaining_size - sizes[dim])

    # A read does not return the written value in lanes that are masked, broadcast or out of bounds.
    is_exact = not op.is_masked and all(
        dim is not None and (in_bounds or is_in_bounds(dim)) for dim, in_bounds in zip(dims, op.in_bounds)
    )
    layout = (vector_type, dims) if is_exact else None
    return Subset(op.base, op.vector, op.indices, sizes, [1] * len(sizes), layout)
