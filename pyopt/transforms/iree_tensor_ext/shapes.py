"""The result shape of a load from a dispatch tensor."""

from pyopt.dialects.iree_tensor_ext import LoadOp
from pyopt.interfaces.shapes import ReifyShapeInterface
from pyopt.transforms.tensor.shapes import get_slice_size

ReifyShapeInterface.register(LoadOp)(get_slice_size)
