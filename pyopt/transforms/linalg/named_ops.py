"""Patterns that replace a named op with another named op."""

from pyopt.dialects import linalg, tensor
from pyopt.dialects.reassociation import create_reassociation
from pyopt.ir import get_shape
from pyopt.rewrite import Rewriter, pattern
from pyopt.transforms.utils.shapes import get_mixed_sizes

_DEPTHWISE_CLASS_WITHOUT_MULTIPLIER = {
    linalg.NAMED_OPS[f"depthwise_conv_2d_nhwc_hwcm{suffix}"]: linalg.NAMED_OPS[
        f"depthwise_conv_2d_nhwc_hwc{suffix}"
    ]
    for suffix in ("", "_q")
}


@pattern(linalg.PointwiseOp)
def convert_named_to_elementwise(op: linalg.PointwiseOp, rewriter: Rewriter) -> bool:
    """Rewrite pointwise `op` to `linalg.elementwise`, such as `linalg.exp` to `kind=exp`."""
    # As in mlir-opt, only the ops that are named like their kind are converted, which excludes max and min.
    if op.name != f"linalg.{op.function}":
        return False
    rewriter.replace_with(
        op, linalg.ElementwiseOp(op.inputs, op.inits, kind=op.function, indexing_maps=op.indexing_maps)
    )
    return True


@pattern(linalg.ElementwiseOp)
def fold_transposes_into_elementwise(op: linalg.ElementwiseOp, rewriter: Rewriter) -> bool:
    """Rewrite `op`, `elementwise ins(transpose %x)`, to `elementwise ins(%x)` with a permuted map."""
    inputs, indexing_maps = list(op.inputs), list(op.indexing_maps)
    for input_index, value in enumerate(op.inputs):
        if isinstance(transpose_op := value.op, linalg.TransposeOp) and transpose_op.has_tensor_semantics:
            inputs[input_index] = transpose_op.input
            indexing_maps[input_index] = transpose_op.input_maps[0].compose(indexing_maps[input_index])
    if inputs == op.inputs:
        return False
    rewriter.update(op, inputs=inputs, indexing_maps=tuple(indexing_maps))
    return True


@pattern(*_DEPTHWISE_CLASS_WITHOUT_MULTIPLIER)
def drop_unit_channel_multiplier(op: linalg.NamedOp, rewriter: Rewriter) -> bool:
    """Rewrite `op`, `depthwise_conv_2d_nhwc_hwcm` with multiplier 1, to `depthwise_conv_2d_nhwc_hwc`."""
    image, kernel, *zero_points = op.inputs
    if not op.has_tensor_semantics or get_shape(kernel.type)[-1] != 1:
        return False
    reassociation = create_reassociation([1, 1, 1, 2])
    kernel = rewriter.value(tensor.CollapseShapeOp.build(kernel, create_reassociation([1, 1, 2])))
    init = rewriter.value(tensor.CollapseShapeOp.build(op.init, reassociation))
    op_class = _DEPTHWISE_CLASS_WITHOUT_MULTIPLIER[type(op)]
    new_op = op_class([image, kernel, *zero_points], [init], **op.properties)
    new_op.attributes = dict(op.attributes)
    result = rewriter.value(new_op)
    expanded_result = rewriter.value(
        tensor.ExpandShapeOp.build(result, reassociation, get_mixed_sizes(rewriter, op.init))
    )
    rewriter.replace(op, [expanded_result], replacement_op=new_op)
    return True
