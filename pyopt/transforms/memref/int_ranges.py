"""The integer range model of `memref.dim`."""

from pyopt.dialects.memref import DimOp
from pyopt.interfaces.int_range import InferIntRangeInterface
from pyopt.transforms.utils.dim_ranges import infer_dim_range

InferIntRangeInterface.register(DimOp)(infer_dim_range)
