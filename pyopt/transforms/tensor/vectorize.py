"""The `VectorizationInterface` models of the tensor dialect."""

from pyopt.dialects import tensor
from pyopt.interfaces.vectorization import VectorizationInterface
from pyopt.ir import Value
from pyopt.transforms.linalg.vectorization.copies import CopyLikeModel, vectorize_insert_slice, vectorize_pad


@VectorizationInterface.register(tensor.PadOp)
class PadVectorizationModel(CopyLikeModel[tensor.PadOp]):
    """The vector sizes of a pad refer to its result."""

    create_vector_ops = staticmethod(vectorize_pad)

    def get_vectorized_value(self) -> Value:
        return self.op.result


@VectorizationInterface.register(tensor.InsertSliceOp)
class InsertSliceVectorizationModel(CopyLikeModel[tensor.InsertSliceOp]):
    """The vector sizes of a `tensor.insert_slice` refer to its source."""

    create_vector_ops = staticmethod(vectorize_insert_slice)
