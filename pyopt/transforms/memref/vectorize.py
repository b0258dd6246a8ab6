"""The `VectorizationInterface` models of the memref dialect."""

from pyopt.dialects import memref
from pyopt.interfaces.vectorization import VectorizationInterface
from pyopt.transforms.linalg.vectorization.copies import CopyLikeModel, vectorize_copy


@VectorizationInterface.register(memref.CopyOp)
class CopyVectorizationModel(CopyLikeModel[memref.CopyOp]):
    """The vector sizes of a `memref.copy` refer to its source."""

    is_tensor_copy = False
    create_vector_ops = staticmethod(vectorize_copy)
