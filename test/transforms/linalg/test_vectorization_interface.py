"""An op that is defined outside pyopt can be vectorized through `VectorizationInterface`."""

import pytest
from support.modules import transform_text
from support.values import ANY, append_transform_sequence

from pyopt.interfaces.shapes import ValueDim
from pyopt.interfaces.vectorization import VectorizationInterface
from pyopt.ir import Op, Operand, Result
from pyopt.transforms.linalg.vectorization.transfer_utils import (
    create_full_read,
    create_full_write,
    resolve_vector_dims,
)
from pyopt.transforms.vector.builder import VectorBuilder


class SquareOp(Op, name="vectorizable.square"):
    source = Operand()
    result = Result()


@VectorizationInterface.register(SquareOp)
class SquareModel(VectorizationInterface):
    def vectorize(self, rewriter, options):
        builder, source = VectorBuilder(rewriter), self.op.source
        value = create_full_read(builder, source, resolve_vector_dims(source.type.shape, options.dims))
        return create_full_write(builder, builder.combine("mul", value, value), source)

    def get_bounded_sizes(self, options):
        return [[ValueDim(self.op.source, 0)]]


VECTORIZE_OP = f"""
  %square = transform.structured.match ops{{["vectorizable.square"]}} in %root : ({ANY}) -> {ANY}
  transform.structured.vectorize %square vector_sizes [8] : {ANY}
"""
VECTORIZE_CHILDREN = f"""
  %f = transform.structured.match ops{{["func.func"]}} in %root : ({ANY}) -> {ANY}
  transform.structured.vectorize_children_and_apply_patterns %f : ({ANY}) -> {ANY}
"""


@pytest.mark.parametrize(
    ("size", "schedule", "has_fallback"),
    [("6", VECTORIZE_OP, False), ("?", VECTORIZE_OP, True), ("6", VECTORIZE_CHILDREN, False)],
    ids=["static", "dynamic", "children"],
)
def test_plugin_op_is_vectorized(size, schedule, has_fallback):
    tensor_type = f"tensor<{size}xf32>"
    payload = f"""func.func @f(%t: {tensor_type}) -> {tensor_type} {{
      %r = "vectorizable.square"(%t) : ({tensor_type}) -> {tensor_type}
      return %r : {tensor_type}
    }}"""
    module = transform_text(append_transform_sequence(payload, schedule), "transform-interpreter")
    op_names = {op.name for op in module.walk()}
    assert {"vector.transfer_read", "arith.mulf", "vector.transfer_write"} <= op_names
    assert ("scf.if" in op_names) == ("vectorizable.square" in op_names) == has_fallback
