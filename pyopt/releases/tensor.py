"""Legacy ops of the tensor dialect."""

from pyopt.dialects import tensor
from pyopt.ir import registry
from pyopt.releases.legacy_op import register_first_release
from pyopt.releases.reshapes import ExpandWithoutShape

# In MLIR 22, `tensor.pack` is `linalg.pack`, and `linalg.init_tensor` is `tensor.empty`.
registry.import_dialect_module("pyopt.releases.{}", "linalg")

register_first_release({17: "tensor.bitcast", 18: "tensor.concat tensor.splat:dynamic_sizes"})


class ExpandShape(ExpandWithoutShape, name="tensor.expand_shape", until=18):
    current = tensor.ExpandShapeOp
    result_name = "expanded"
