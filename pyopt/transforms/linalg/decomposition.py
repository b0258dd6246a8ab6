"""Decomposes 2-D convolutions and poolings into 1-D ones."""

import re

from pyopt.dialects import linalg, tensor
from pyopt.ir import DenseElementsAttr, IntegerAttr, TransformError, VectorType, i64, registry
from pyopt.rewrite import Rewriter
from pyopt.transforms.utils.shapes import get_mixed_sizes


def _get_1d_op_class(op: linalg.StructuredOp) -> type[linalg.IndexedOp] | None:
    """Return the 1-D op class for `op`, such as `conv_1d_nwc_wcf` for `conv_2d_nhwc_hwcf`, or `None`."""
    op_class = registry.find_op(re.sub("hw(?!ise)", "w", op.name.replace("_2d", "_1d")))
    is_window = isinstance(op, linalg.IndexedOp) and op.indices.count("(") == 2
    return (
        op_class
        if is_window and op_class and op_class.name != op.name and issubclass(op_class, linalg.IndexedOp)
        else None
    )


def decompose_convolution(op: linalg.StructuredOp, rewriter: Rewriter) -> linalg.StructuredOp:
    """Rewrite the 2-D `op` as a 1-D op and return that. Its window and output must have size 1 along H or W.

    conv_2d_nhwc_hwcf(1x1x9x3, 1x2x3x4) : 1x1x8x4    ->    conv_1d_nwc_wcf(1x9x3, 2x3x4) : 1x8x4

    The new op works on slices that lack that dimension, and its result is inserted into the old init.
    """
    op_class = _get_1d_op_class(op)
    if op_class is None:
        raise TransformError(f"expected an op with a one-dimensional form, but got '{op.name}'")
    if not op.has_tensor_semantics:
        raise TransformError(f"expected '{op.name}' to have tensor operands, but got a memref")
    sizes = op.static_loop_sizes()
    window_dims = [
        expr.get_used_dims() for expr in op.indexing_maps[0].results if len(expr.get_used_dims()) == 2
    ]
    axis = next(
        (
            window_index
            for window_index, loops in enumerate(window_dims)
            if all(sizes[loop] == 1 for loop in loops)
        ),
        None,
    )
    if axis is None or len(window_dims) != 2:
        raise TransformError(
            "expected the window and the output to have size 1 along H or along W,"
            f" but got the loop sizes {list(sizes)}"
        )
    builder = rewriter.before(op)
    slices = []
    for operand, indexing_map in zip(op.operands, op.indexing_maps):
        dropped_dims = [
            dim for dim, expr in enumerate(indexing_map.results) if expr.get_used_dims() & window_dims[axis]
        ]
        slice_sizes = [
            1 if dim in dropped_dims else size for dim, size in enumerate(get_mixed_sizes(builder, operand))
        ]
        slices.append(
            builder.insert(
                tensor.ExtractSliceOp.build(
                    operand, [0] * len(slice_sizes), slice_sizes, dropped=dropped_dims
                )
            )
        )
    properties = {}
    if isinstance(op, linalg.WindowOp):
        for name in ("strides", "dilations"):
            properties[name] = DenseElementsAttr.from_scalars(
                VectorType([1], i64), [IntegerAttr(op.get_window_attribute(name)[1 - axis])]
            )
    *inputs, init = [slice_op.result for slice_op in slices]
    new_op = builder.insert(op_class(inputs, [init], **properties))
    result = builder.value(tensor.InsertSliceOp.build(new_op.results[0], op.inits[0], *slices[-1].slice))
    builder.replace(op, [result], replacement_op=new_op)
    return new_op
