"""The `VectorizationInterface` models of the linalg dialect."""

from pyopt.dialects import linalg
from pyopt.dialects.linalg.structured import get_loop_operand_dims, get_operand_shape, get_payload_type
from pyopt.interfaces.shapes import ValueDim
from pyopt.interfaces.vectorization import VectorizationInterface, VectorizeOptions
from pyopt.ir import TransformError, Value
from pyopt.rewrite import Rewriter
from pyopt.transforms.linalg.vectorization.bodies import vectorize_body
from pyopt.transforms.linalg.vectorization.contractions import is_named_contraction, vectorize_contraction
from pyopt.transforms.linalg.vectorization.convolutions import has_window, vectorize_convolution
from pyopt.transforms.linalg.vectorization.copies import CopyLikeModel, vectorize_pack, vectorize_unpack
from pyopt.transforms.linalg.vectorization.state import VectorizationState
from pyopt.transforms.linalg.vectorization.transfer_utils import check_vector_element_type
from pyopt.transforms.vector.builder import VectorBuilder


@VectorizationInterface.register(linalg.StructuredOp)
class StructuredVectorizationModel(VectorizationInterface[linalg.StructuredOp]):
    """Maps each loop of a structured op to one vector dimension."""

    def vectorize(self, rewriter: Rewriter, options: VectorizeOptions) -> list[Value]:
        for operand_type in self.op.operand_types:
            check_vector_element_type(get_payload_type(operand_type))
            if 0 in get_operand_shape(operand_type):
                raise TransformError(f"expected non-empty operands, but got {operand_type}")
        state = VectorizationState(self.op, VectorBuilder(rewriter), options)
        if has_window(self.op):
            return vectorize_convolution(state)
        if options.named_contraction and is_named_contraction(self.op):
            return vectorize_contraction(state)
        return vectorize_body(state)

    def get_bounded_sizes(self, options: VectorizeOptions) -> list[list[ValueDim]]:
        if options.assume_full_vectors:
            return []
        return [
            [ValueDim(self.op.operands[operand_index], dim) for operand_index, dim in operand_dims]
            for operand_dims in get_loop_operand_dims(self.op.indexing_maps)
        ]

    def get_nonempty_dims(self) -> list[ValueDim]:
        """Return the dimensions that have a constant index, for which a transfer has no mask."""
        if None not in self.op.static_loop_sizes():
            return []
        return [
            ValueDim(operand, dim)
            for operand, indexing_map in zip(self.op.operands, self.op.indexing_maps)
            for dim, expr in enumerate(indexing_map.results)
            if not expr.get_used_dims()
        ]


@VectorizationInterface.register(linalg.PackOp)
class PackVectorizationModel(CopyLikeModel[linalg.PackOp]):
    """The vector sizes of a pack refer to its destination."""

    create_vector_ops = staticmethod(vectorize_pack)

    def get_vectorized_value(self) -> Value:
        return self.op.dest


@VectorizationInterface.register(linalg.UnPackOp)
class UnPackVectorizationModel(CopyLikeModel[linalg.UnPackOp]):
    """The vector sizes of an unpack refer to its source."""

    create_vector_ops = staticmethod(vectorize_unpack)
