"""Lowers the printing of a vector to loops that print its elements.

print %v : vector<3xf32>    ->    print <open>; scf.for %i { print %v[%i]; print <comma> }; print <close>
"""

from pyopt.dialects import arith, vector
from pyopt.ir import Value, VectorType
from pyopt.rewrite import Rewriter, pattern
from pyopt.transforms.affine.builders import get_or_create_index_value
from pyopt.transforms.vector.builder import VectorBuilder, linearize


@pattern(vector.PrintOp)
def lower_vector_print(op: vector.PrintOp, rewriter: Rewriter) -> bool:
    if (
        (source := op.source) is None
        or not isinstance(vector_type := source.type, VectorType)
        or vector_type.is_scalable
    ):
        return False
    shape = vector_type.shape or (1,)
    flat_vector = (
        VectorBuilder(rewriter).reshape(source, [(vector_type.element_count, False)])
        if vector_type.rank > 1
        else source
    )

    def create_print(builder: VectorBuilder, punctuation: str, value: Value | None = None) -> None:
        builder.rewriter.insert(vector.PrintOp(value, punctuation=punctuation))

    def extract_element(builder: VectorBuilder, loop_indices: list[Value]) -> Value:
        linear_index = loop_indices[-1]
        for dim in reversed(range(len(loop_indices) - 1)):
            stride = get_or_create_index_value(builder.rewriter, linearize([0] * dim + [1], shape))
            linear_index = builder.value(
                arith.AddIOp(linear_index, builder.value(arith.MulIOp(loop_indices[dim], stride)))
            )
        return builder.extract(flat_vector, *[linear_index] * flat_vector.type_as(VectorType).rank)

    def print_subvector(builder: VectorBuilder, loop_indices: list[Value]) -> None:
        if len(loop_indices) == len(shape):
            create_print(builder, "no_punctuation", extract_element(builder, loop_indices))
            return

        def build_loop_body(builder: VectorBuilder, loop_index: Value, iter_args: list[Value]) -> list[Value]:
            print_subvector(builder, [*loop_indices, loop_index])
            builder.create_if(
                builder.compare("ult", loop_index, shape[len(loop_indices)] - 1),
                [],
                lambda then_builder: create_print(then_builder, "comma"),
            )
            return iter_args

        create_print(builder, "open")
        builder.create_for(shape[len(loop_indices)], [], build_loop_body)
        create_print(builder, "close")

    print_subvector(VectorBuilder(rewriter), [])
    rewriter.replace_with(op, vector.PrintOp(None, punctuation=op.punctuation))
    return True
