"""The decomposition of `tosa.transpose_conv2d` into other tosa ops."""

from collections.abc import Sequence
from typing import Any

from pyopt.dialects import tosa
from pyopt.ir import Op, TensorType, Value
from pyopt.rewrite import Rewriter


def _create_layout_op(
    rewriter: Rewriter, op_class: type[tosa.LayoutOp], source: Value, *operands: Value | Sequence[int]
) -> Value:
    """Insert an `op_class` with an inferred result type. A list in `operands` becomes a constant shape."""
    values = [
        operand if isinstance(operand, Value) else rewriter.value(tosa.ConstShapeOp.build(operand))
        for operand in operands
    ]
    op = op_class(source, *values, output=source.type)
    op.output.type = source.type_as(TensorType).with_shape(op.infer_shape() or ())
    return rewriter.value(op)


def _decompose_transposed_convolution(op: tosa.TransposeConv2DOp, rewriter: Rewriter) -> None:
    shape, kernel = tosa.get_ranked_shape(op.input1), tosa.get_ranked_shape(op.weight)
    if shape is None or kernel is None or not all((*shape[1:], *kernel[1:3])):
        return
    if tosa.get_element_type(op.input_zp) is not tosa.get_element_type(op.input1):
        return
    batch_size, height, width, channel_count = (size or -1 for size in shape)
    source, (row_stride, column_stride) = op.input1, op.stride
    if op.stride != (1, 1):
        spans = [(height - 1) * row_stride + 1, (width - 1) * column_stride + 1]
        source = _create_layout_op(
            rewriter, tosa.ReshapeOp, source, [batch_size, height, 1, width, 1, channel_count]
        )
        interior_padding = [0, 0, 0, 0, 0, row_stride - 1, 0, 0, 0, column_stride - 1, 0, 0]
        source = _create_layout_op(rewriter, tosa.PadOp, source, interior_padding, op.input_zp)
        source = _create_layout_op(
            rewriter,
            tosa.ReshapeOp,
            source,
            [batch_size, height * row_stride, width * column_stride, channel_count],
        )
        source = _create_layout_op(
            rewriter, tosa.SliceOp, source, [0] * 4, [batch_size, *spans, channel_count]
        )
    weight = op.weight
    for axis in (1, 2):
        weight = rewriter.value(tosa.ReverseOp(weight, axis=axis, output=weight.type))
    padding = tuple(
        (kernel[1 + pad_index // 2] or 0) - 1 + pad_size for pad_index, pad_size in enumerate(op.pad)
    )
    fields: dict[str, Any] = {
        "input1": source,
        "weight": weight,
        "pad": padding,
        "stride": (1, 1),
        "dilation": (1, 1),
    }
    rewriter.replace_with(op, tosa.Conv2DOp(**op.get_field_values() | fields))


def decompose_ops(root: Op, rewriter: Rewriter) -> None:
    """Rewrite each `tosa.transpose_conv2d` under `root` whose image and kernel sizes are static.

    It becomes a `tosa.conv2d` with the reversed kernel, on the input with zero points between its pixels.
    """
    for op in root.find_ops(tosa.TransposeConv2DOp):
        _decompose_transposed_convolution(op, rewriter.before(op))
