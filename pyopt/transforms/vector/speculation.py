"""The preconditions under which vector ops are speculatable."""

from pyopt.analysis.speculation import is_in_bounds
from pyopt.analysis.value_bounds import is_less_or_equal
from pyopt.dialects import vector
from pyopt.interfaces.speculation import ConditionallySpeculatable


@ConditionallySpeculatable.register(vector.TransferReadOp, vector.TransferWriteOp)
def is_safe_transfer(op: vector.TransferOp) -> bool:
    dims, vector_type = op.permutation_map.dim_positions, op.vector_type
    if not op.is_on_tensor or vector_type.is_scalable or len(dims) != vector_type.rank:
        return False
    extents = dict(zip(dims, vector_type.static_shape))
    out_of_bounds_dims = {dim for dim, in_bounds in zip(dims, op.in_bounds) if not in_bounds}
    return all(
        is_less_or_equal(0, start_index)
        if dim in out_of_bounds_dims
        else is_in_bounds(op.base, dim, start_index, extents.get(dim, 1))
        for dim, start_index in enumerate(op.indices)
    )
