"""Decomposes `linalg.softmax` on tensors into structured ops."""

from collections.abc import Callable

from pyopt.analysis.reductions import get_neutral_element
from pyopt.dialects import arith, linalg, math, tensor
from pyopt.dialects.indexing_utils import drop_indices
from pyopt.ir import AffineMap, FloatType, Op, ShapedType, TensorType, TransformError, Value
from pyopt.rewrite import Rewriter
from pyopt.transforms.utils.shapes import create_folded_dim


def decompose_softmax(op: linalg.SoftmaxOp, rewriter: Rewriter) -> linalg.GenericOp:
    """Replace `op` with the following structured ops, and return the last one.

    maximum = reduce maxnumf (input)
    powers = exp(input - maximum)
    sum = reduce addf (powers)
    result = powers / sum
    """
    input_type = op.input.type_as(ShapedType)
    rank, element_type = input_type.rank, input_type.element_type
    if not (isinstance(input_type, TensorType) and op.results and isinstance(element_type, FloatType)):
        raise TransformError(f"expected tensors of floats, but got {input_type} and {op.output.type}")
    builder, kept_dims = rewriter.before(op), drop_indices(range(rank), [op.dimension])
    full_map, reduced_map = AffineMap.identity(rank), AffineMap.projection(rank, kept_dims)
    sizes = [create_folded_dim(builder, op.input, dim) for dim in kept_dims]
    empty_tensor = builder.value(tensor.EmptyOp.build(sizes, element_type))

    def create_reduction(source: Value, combiner: type[Op]) -> Value:
        neutral_element = get_neutral_element(combiner.name.removeprefix("arith."), element_type)
        init = builder.value(
            linalg.FillOp([builder.create_constant(neutral_element, element_type)], [empty_tensor])
        )
        return builder.value(
            linalg.GenericOp.build(
                [source],
                [init],
                [full_map, reduced_map],
                [linalg.PARALLEL if dim in kept_dims else linalg.REDUCTION for dim in range(rank)],
                lambda body, arguments: [body.value(combiner(*arguments))],
            )
        )

    def create_elementwise(
        source: Value, reduced_tensor: Value, build_scalar_op: Callable[[Rewriter, Value, Value], Op]
    ) -> linalg.GenericOp:
        return builder.insert(
            linalg.GenericOp.build(
                [source, reduced_tensor],
                [op.output],
                [full_map, reduced_map, full_map],
                [linalg.PARALLEL] * rank,
                lambda body, arguments: [body.value(build_scalar_op(body, *arguments[:2]))],
            )
        )

    (exponentials,) = create_elementwise(
        op.input,
        create_reduction(op.input, arith.MaxNumFOp),
        lambda body, value, maximum: math.ExpOp(body.value(arith.SubFOp(value, maximum))),
    ).results
    division = create_elementwise(
        exponentials,
        create_reduction(exponentials, arith.AddFOp),
        lambda _, exponential, exponential_sum: arith.DivFOp(exponential, exponential_sum),
    )
    return builder.replace_with(op, division)
