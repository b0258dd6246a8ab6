"""Rewrites a 2-D convolution as a copy of its input windows into a matrix, followed by a contraction."""

import math
from collections.abc import Sequence

from pyopt.dialects import linalg, tensor
from pyopt.dialects.indexing_utils import invert_permutation
from pyopt.dialects.linalg.scalars import ScalarBuilder
from pyopt.ir import AffineDim, AffineExpr, AffineMap, Op, TensorType, TransformError, Value, registry
from pyopt.rewrite import Rewriter
from pyopt.transforms.linalg.flattening import delinearize_expr

_DEPTHWISE = "linalg.depthwise_conv_2d_nhwc_hwc"
_SUPPORTED_OPS = (
    "linalg.conv_2d_nhwc_hwcf",
    "linalg.conv_2d_nhwc_fhwc",
    "linalg.conv_2d_nchw_fchw",
    _DEPTHWISE,
)


def convert_to_img2col(op: linalg.StructuredOp, rewriter: Rewriter) -> tuple[Op, Op]:
    """Replace the convolution `op`, and return the op that copies the windows and the op that replaces it.

        conv_2d_nhwc_hwcf : 1x16x16x4, 3x3x4x8 -> 1x14x14x8
            ->    expand_shape (generic : 1x196x36, 36x8 -> 1x196x8)

    All operands must be tensors with static, nonzero sizes.
    """
    if op.name not in _SUPPORTED_OPS:
        raise TransformError(f"expected one of {', '.join(map(repr, _SUPPORTED_OPS))}, but got '{op.name}'")
    for operand_index, operand in enumerate(op.operands):
        if not isinstance(operand.type, TensorType) or not all(operand.type.shape):
            raise TransformError(
                f"expected operand #{operand_index} to be a tensor with static, nonzero sizes,"
                f" but got {operand.type}"
            )
    if op.name == _DEPTHWISE and op.results[0].type_as(TensorType).encoding is not None:
        raise TransformError(f"expected a result without an encoding, but got {op.results[0].type}")
    convert = _convert_depthwise if op.name == _DEPTHWISE else _convert_convolution
    column_tensor, result = convert(op, rewriter.before(op))
    assert column_tensor.op is not None and result.op is not None
    return column_tensor.op, rewriter.replace_with(op, result.op)


def _get_static_shape(value: Value) -> list[int]:
    return list(value.type_as(TensorType).static_shape)


def _create_gather(
    rewriter: Rewriter, source: Value, indices: Sequence[AffineExpr], shape: Sequence[int]
) -> Value:
    """Create a tensor of `shape` whose elements are those of `source` at `indices`."""
    # A dimension that one loop indexes must have its size, but an image may be larger than its windows need.
    sizes = [
        shape[expr.position] if isinstance(expr, AffineDim) else size
        for expr, size in zip(indices, _get_static_shape(source))
    ]
    if sizes != _get_static_shape(source):
        source = rewriter.value(tensor.ExtractSliceOp.build(source, [0] * len(sizes), sizes))
    init = rewriter.value(tensor.EmptyOp.build(shape, source.type_as(TensorType).element_type))
    indexing_maps = [AffineMap(len(shape), 0, indices), AffineMap.identity(len(shape))]
    return rewriter.value(
        linalg.GenericOp.build(
            [source], [init], indexing_maps, ["parallel"] * len(shape), lambda _, arguments: arguments[:1]
        )
    )


def _create_permuted_copy(rewriter: Rewriter, source: Value, permutation: Sequence[int]) -> Value:
    shape = _get_static_shape(source)
    indices = list(map(AffineDim, invert_permutation(permutation)))
    return _create_gather(rewriter, source, indices, [shape[dim] for dim in permutation])


def _create_collapse(rewriter: Rewriter, source: Value, reassociation: Sequence[Sequence[int]]) -> Value:
    source_type, shape = source.type_as(TensorType), _get_static_shape(source)
    result_type = source_type.with_shape(
        [math.prod(shape[dim] for dim in dim_group) for dim_group in reassociation]
    )
    return rewriter.value(
        tensor.CollapseShapeOp(source, reassociation=tuple(map(tuple, reassociation)), result=result_type)
    )


def _create_expand(
    rewriter: Rewriter, source: Value, reassociation: Sequence[Sequence[int]], like: Value
) -> Value:
    return rewriter.value(
        tensor.ExpandShapeOp(
            source, _get_static_shape(like), reassociation=tuple(map(tuple, reassociation)), result=like.type
        )
    )


def _create_contraction(
    rewriter: Rewriter, operands: Sequence[Value], loops: Sequence[Sequence[int]]
) -> Value:
    """Create a multiply-add with three parallel loops and one reduction. `loops` index each of `operands`."""

    def build_multiply_add(body_rewriter: Rewriter, arguments: list[Value]) -> list[Value]:
        body, (lhs, rhs, accumulator) = ScalarBuilder(arguments[0].block, unsigned=False), arguments
        return [body.apply("add", body.apply("mul", body.cast(lhs), body.cast(rhs)), accumulator)]

    indexing_maps = [AffineMap.projection(4, operand_loops) for operand_loops in loops]
    iterator_types = ["parallel", "parallel", "parallel", "reduction"]
    return rewriter.value(
        linalg.GenericOp.build(operands[:2], operands[2:], indexing_maps, iterator_types, build_multiply_add)
    )


def _convert_convolution(op: linalg.StructuredOp, rewriter: Rewriter) -> tuple[Value, Value]:
    image, weights, init = op.operands
    image_map, filter_map, init_map = op.indexing_maps
    is_channels_first, is_filter_first = "nchw" in op.name, "hwcf" not in op.name
    filter_groups = [[0], [1, 2, 3]] if is_filter_first else [[0, 1, 2], [3]]
    init_groups = [[0], [1], [2, 3]] if is_channels_first else [[0], [1, 2], [3]]
    # The windows are the columns of the matrix if the channels come first, and otherwise its rows.
    pixel_dim, window_dim = (2, 1) if is_channels_first else (1, 2)
    loop_exprs: dict[int | None, AffineExpr] = {init_map.dim_positions[0]: AffineDim(0)}
    column_shape = [_get_static_shape(init)[0], 0, 0]
    for column_dim, operand, indexing_map, dim_group in (
        (pixel_dim, init, init_map, init_groups[pixel_dim]),
        (window_dim, weights, filter_map, filter_groups[is_filter_first]),
    ):
        sizes = [_get_static_shape(operand)[dim] for dim in dim_group]
        column_shape[column_dim] = math.prod(sizes)
        loops = [indexing_map.dim_positions[dim] for dim in dim_group]
        loop_exprs.update(zip(loops, delinearize_expr(AffineDim(column_dim), sizes)))
    old_loops: list[AffineExpr | int] = [loop_exprs.get(loop, 0) for loop in range(op.loop_count)]

    filter_matrix = _create_collapse(rewriter, weights, filter_groups)
    accumulator = _create_collapse(rewriter, init, init_groups)
    column_tensor = _create_gather(
        rewriter, image, [expr.replace(old_loops) for expr in image_map.results], column_shape
    )
    if is_channels_first:
        product = _create_contraction(
            rewriter, [filter_matrix, column_tensor, accumulator], [(1, 3), (0, 3, 2), (0, 1, 2)]
        )
    else:
        filter_loops = (2, 3) if is_filter_first else (3, 2)
        product = _create_contraction(
            rewriter, [column_tensor, filter_matrix, accumulator], [(0, 1, 3), filter_loops, (0, 1, 2)]
        )
    return column_tensor, _create_expand(rewriter, product, init_groups, init)


def _convert_depthwise(op: linalg.StructuredOp, rewriter: Rewriter) -> tuple[Value, Value]:
    """Move the channels of `op` outward, where each is a matrix-vector product."""
    assert isinstance(op, linalg.WindowOp)
    image, weights, init = (
        _create_permuted_copy(rewriter, operand, permutation)
        for operand, permutation in zip(op.operands, [(0, 3, 1, 2), (2, 0, 1), (0, 3, 1, 2)])
    )
    steps = zip(op.get_window_attribute("strides"), op.get_window_attribute("dilations"))
    indices = [
        AffineDim(2 + dim) * stride + AffineDim(4 + dim) * dilation
        for dim, (stride, dilation) in enumerate(steps)
    ]
    shape = [*_get_static_shape(init), *_get_static_shape(weights)[1:]]
    column_tensor = _create_gather(rewriter, image, [AffineDim(0), AffineDim(1), *indices], shape)
    # The images of a batch share each filter, so only a batch of 1 merges with the channels.
    reassociation = [[0, 1], [2, 3]] if shape[0] == 1 else [[0], [1], [2, 3]]
    operands = [
        _create_collapse(rewriter, column_tensor, [*reassociation, [4, 5]]),
        _create_collapse(rewriter, weights, [[0], [1, 2]]),
        _create_collapse(rewriter, init, reassociation),
    ]
    if shape[0] == 1:
        batch_matvec_class = registry.find_op("linalg.batch_matvec")
        assert batch_matvec_class is not None
        product = rewriter.value(batch_matvec_class(operands[:2], operands[2:]))
    else:
        product = _create_contraction(rewriter, operands, [(0, 1, 2, 3), (1, 3), (0, 1, 2)])
    result = _create_permuted_copy(
        rewriter, _create_expand(rewriter, product, reassociation, init), (0, 2, 3, 1)
    )
    return column_tensor, result
