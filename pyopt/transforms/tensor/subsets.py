"""The subset models of tensor ops."""

from pyopt.dialects import tensor
from pyopt.dialects.slicing import OffsetSizeAndStrideOpInterface
from pyopt.interfaces.subset import Subset, SubsetOpInterface


@SubsetOpInterface.register(tensor.ExtractSliceOp, tensor.InsertSliceOp)
def get_slice_subset(op: OffsetSizeAndStrideOpInterface) -> Subset:
    return Subset(op.base, op.slice_value, *op.slice, op.slice_value.type)
