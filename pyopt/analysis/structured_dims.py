"""Classifies the loops of a structured op by their role in a contraction or a convolution."""

from typing import NamedTuple

from pyopt.analysis.affine_simplify import flatten_expr
from pyopt.dialects import linalg
from pyopt.ir import AffineDim, AffineMap, TransformError


class ContractionDims(NamedTuple):
    """The loops of `C[batch, m, n] += A[batch, m, k] * B[batch, k, n]`, each group in ascending order."""

    batch: list[int]
    m: list[int]
    n: list[int]
    k: list[int]


class ConvolutionDims(NamedTuple):
    """The loops of a convolution, the stride of each image loop, and the dilation of each filter loop."""

    batch: list[int]
    output_image: list[int]
    output_channel: list[int]
    filter_loop: list[int]
    input_channel: list[int]
    depth: list[int]
    strides: list[int]
    dilations: list[int]


def _get_direct_loops(indexing_map: AffineMap) -> set[int]:
    """Return the loops that are one whole result of `indexing_map`, and occur in no other result."""
    return {
        loop
        for loop in indexing_map.dim_positions
        if loop is not None and sum(loop in expr.get_used_dims() for expr in indexing_map.results) == 1
    }


def _check_operand_counts(op: linalg.StructuredOp) -> None:
    if (len(op.inputs), len(op.inits)) != (2, 1):
        raise TransformError(f"expected 2 inputs and 1 init, but got {len(op.inputs)} and {len(op.inits)}")


def infer_contraction_dims(op: linalg.StructuredOp) -> ContractionDims:
    """Return the contraction roles of the loops of `op`, from its indexing maps. The body is not checked."""
    _check_operand_counts(op)
    lhs, rhs, output = map(_get_direct_loops, op.indexing_maps)
    output &= {*op.parallel_loops}
    return ContractionDims(
        batch=sorted(output & lhs & rhs),
        m=sorted(output & lhs - rhs),
        n=sorted(output & rhs - lhs),
        k=sorted(lhs & rhs & {*op.reduction_loops}),
    )


def _get_convolved_loops(image_map: AffineMap) -> dict[int, int]:
    """Return the coefficient of each loop in a result `a * i + b * j` of `image_map`, and in no other."""
    coefficients: dict[int, int] = {}
    for expr in image_map.results:
        terms, loops = flatten_expr(expr) or {}, expr.get_used_dims()
        if (
            len(loops) == 2
            and {*terms} == {*map(AffineDim, loops)}
            and sum(not loops.isdisjoint(result.get_used_dims()) for result in image_map.results) == 1
        ):
            coefficients |= {loop: terms[AffineDim(loop)] for loop in loops}
    return coefficients


def infer_convolution_dims(op: linalg.StructuredOp) -> ConvolutionDims:
    """Return the convolution roles of the loops of `op`, from its indexing maps. The body is not checked."""
    _check_operand_counts(op)
    image, kernel, output = map(_get_direct_loops, op.indexing_maps)
    output &= {*op.parallel_loops}
    reduced_loops = kernel & {*op.reduction_loops}
    coefficients = _get_convolved_loops(op.indexing_maps[0])
    output_image, filter_loops = sorted(output & {*coefficients}), sorted(reduced_loops & {*coefficients})
    if not output_image:
        raise TransformError(
            f"expected an input index that adds an image loop to a filter loop, but got {op.indexing_maps[0]}"
        )
    return ConvolutionDims(
        batch=sorted(output & image - kernel),
        output_image=output_image,
        output_channel=sorted(output & kernel - image),
        filter_loop=filter_loops,
        input_channel=sorted(reduced_loops & image),
        depth=sorted(output & kernel & image),
        strides=[coefficients[loop] for loop in output_image],
        dilations=[coefficients[loop] for loop in filter_loops],
    )
