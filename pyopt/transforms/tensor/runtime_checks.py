"""The run-time checks of tensor ops."""

from pyopt.dialects import tensor
from pyopt.interfaces.runtime_verification import RuntimeChecks, RuntimeVerifiableOpInterface
from pyopt.rewrite import Rewriter
from pyopt.transforms.utils.runtime_checks import check_cast_shape, check_dim, check_indices, check_slice

RuntimeVerifiableOpInterface.register(tensor.CastOp)(check_cast_shape)
RuntimeVerifiableOpInterface.register(tensor.DimOp)(check_dim)
RuntimeVerifiableOpInterface.register(tensor.ExtractSliceOp, tensor.InsertSliceOp)(check_slice)


@RuntimeVerifiableOpInterface.register(tensor.ExtractOp, tensor.InsertOp)
def _check_access(op: tensor.ExtractOp | tensor.InsertOp, rewriter: Rewriter) -> RuntimeChecks:
    return check_indices(op.tensor if isinstance(op, tensor.ExtractOp) else op.dest, op.indices, rewriter)
