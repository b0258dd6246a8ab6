"""The lowering of `tosa.reshape`, `tosa.slice`, `tosa.pad` and `tosa.concat` to the tensor dialect."""

import math
from itertools import accumulate
from operator import mul

from pyopt.conversion.tosa_common.builder import Builder
from pyopt.conversion.tosa_common.driver import (
    LoweringTable,
    check_ranked_types,
    expect_integers,
    expect_shape_operands,
    make_lowering_error,
)
from pyopt.dialects import arith, tensor, tosa
from pyopt.ir import IntOrValue, Op, Shape, TensorType, Value, get_shape
from pyopt.ir.values import fold_to_int_or_value
from pyopt.rewrite import Rewriter
from pyopt.transforms.utils.shapes import create_cast_if_needed, create_verifiable_slice
lazy from pyopt.dialects.reassociation import create_reassociation


def _check_op(op: Op) -> None:
    check_ranked_types(op)
    for name, integers in expect_shape_operands(op).items():
        if name in ("padding", "start") and min(integers, default=0) < 0:
            raise make_lowering_error(op, f"expected a non-negative '{name}', but got {integers}")


_table = LoweringTable(_check_op)


def _group_by_common_products(source: Shape, target: Shape) -> tuple[list[list[int]], list[list[int]]]:
    """Return the finest groups of the dimensions of `source` and of `target` that have equal products."""
    if not source or not target:
        return [], []
    group_lengths: tuple[list[int], list[int]] = ([], [])
    source_start = target_start = 0
    if all(source) and all(target):
        source_products, target_products = (
            list(accumulate(filter(None, shape), mul)) for shape in (source, target)
        )
        source_dim = target_dim = 0
        while source_dim < len(source) and target_dim < len(target):
            difference = source_products[source_dim] - target_products[target_dim]
            source_dim, target_dim = source_dim + (difference <= 0), target_dim + (difference >= 0)
            if not difference and source_dim < len(source) and target_dim < len(target):
                group_lengths[0].append(source_dim - source_start)
                group_lengths[1].append(target_dim - target_start)
                source_start, target_start = source_dim, target_dim
    return (
        create_reassociation([*group_lengths[0], len(source) - source_start]),
        create_reassociation([*group_lengths[1], len(target) - target_start]),
    )


@_table.register(tosa.ReshapeOp)
def _lower_reshape(builder: Builder, op: tosa.ReshapeOp) -> Value:
    value, shape = builder.convert_signedness(op.input1), list(op.infer_shape())
    source = value.type_as(TensorType)
    if not shape:
        source = source.with_shape([1] * source.rank)
        value = create_cast_if_needed(builder.rewriter, value, source)
    elif not source.is_static and None not in shape:
        # A dynamic size expands to exactly one dynamic size. A size of 0 must not become the divisor.
        shape[shape.index(0) if 0 in shape else 0] = None
    if source.shape == tuple(shape) and shape.count(None) <= 1:
        return value
    source_groups, target_groups = _group_by_common_products(source.shape, tuple(shape))
    if len(source_groups) != source.rank:
        value = builder.create_reshape(value, source_groups)
    if len(target_groups) == len(shape):
        return value
    sizes: list[IntOrValue] = []
    for size in shape:
        if size is None:
            element_count = builder.create_dim(value, 0)
            sizes.append(
                builder(
                    "divsi",
                    element_count,
                    builder.create_constant(
                        math.prod(static_size for static_size in shape if static_size is not None)
                    ),
                )
            )
        else:
            sizes.append(size)
    return builder.create_reshape(value, target_groups, sizes)


@_table.register(tosa.SliceOp)
def _lower_slice(builder: Builder, op: tosa.SliceOp) -> Value:
    start_offsets = expect_integers(op, "start")
    sizes = [
        size
        if size != -1
        else builder("subi", builder.create_dim(op.input1, dim), builder.create_constant(start_offsets[dim]))
        for dim, size in enumerate(expect_integers(op, "size"))
    ]
    result_type = op.input1.type_as(TensorType).with_shape(
        size if isinstance(size, int) else None for size in sizes
    )
    return builder(
        "tensor.extract_slice",
        op.input1,
        offsets=start_offsets,
        sizes=sizes,
        strides=[1] * len(sizes),
        result=result_type,
    )


@_table.register(tosa.PadOp)
def _lower_pad(builder: Builder, op: tosa.PadOp) -> Value:
    value = builder.rewriter.create_or_fold(tensor.ExtractOp(op.pad_const, [builder.create_constant(0)]))
    padding = builder.create_constants(expect_integers(op, "padding"))
    return builder.rewriter.value(
        tensor.PadOp.build(op.input1, padding[::2], padding[1::2], value, result=op.output.type)
    )


@_table.register(tosa.ConcatOp)
def _lower_concat(builder: Builder, op: tosa.ConcatOp) -> Value:
    axis = builder.create_constant(op.axis)
    sizes = builder.create_sizes(op.inputs[0])
    offsets = [0, sizes[op.axis]]
    for value in op.inputs[1:]:
        size = builder.rewriter.create_or_fold(tensor.DimOp(value, axis))
        offsets.append(
            fold_to_int_or_value(
                builder.rewriter.create_or_fold(arith.AddIOp(builder.materialize_index(offsets[-1]), size))
            )
        )
    sizes[op.axis] = offsets[-1]
    sizes = [
        builder.materialize_index(size) if static_size is None else static_size
        for size, static_size in zip(sizes, get_shape(op.output.type))
    ]
    result = builder.create_empty(sizes, tosa.get_element_type(op.output))
    for value, offset in zip(op.inputs, offsets):
        start_offsets = [offset if dim == op.axis else 0 for dim in range(len(sizes))]
        target_slice = create_verifiable_slice(
            builder.rewriter, result, start_offsets, builder.create_sizes(value)
        )
        result = builder.rewriter.value(tensor.InsertSliceOp.build(value, result, *target_slice))
    return result


def convert_tosa_to_tensor(root: Op, rewriter: Rewriter) -> None:
    """Lower `reshape`, `slice`, `pad` and `concat` under `root` to tensor ops.

        %r = tosa.reshape %a, %shape : (tensor<2x3xf32>, !tosa.shape<2>) -> tensor<3x2xf32>

    becomes a `tensor.collapse_shape` to `tensor<6xf32>` and a `tensor.expand_shape`.
    """
    _table.convert_ops(root, rewriter)
