"""The lowering of tosa's convolutions, poolings, `matmul` and `transpose` to named linalg ops."""

import math
from collections.abc import Sequence
from functools import partial

from pyopt.conversion.tosa_common.builder import (
    Builder,
    get_signless_element_type,
    get_value_range,
    is_float,
)
from pyopt.conversion.tosa_common.driver import (
    LoweringTable,
    check_numeric_types,
    expect_integers,
    make_lowering_error,
)
from pyopt.conversion.tosa_to_linalg.scalars import ignore_nan
from pyopt.dialects import tensor, tosa
from pyopt.ir import (
    AffineMap,
    DenseElementsAttr,
    IntegerAttr,
    IntOrValue,
    Op,
    TensorType,
    Type,
    Value,
    VectorType,
    get_shape,
    i8,
    i32,
    i64,
)
from pyopt.ir.affine import AffineDim
from pyopt.rewrite import Rewriter


def _get_zero_points(op: Op) -> list[int]:
    """Return the zero points of `op`, which are its last two operands. Those of floats are always 0."""
    return [
        0 if is_float(getattr(op, field.name)) else expect_integers(op, field.name)[0]
        for field in op.declaration.operands[-2:]
    ]


def _check_op(op: Op) -> None:
    if isinstance(op, tosa.TransposeOp):
        if tosa.get_ranked_shape(op.input1) is None:
            raise make_lowering_error(op, f"expected a ranked tensor, but got {op.input1.type}")
        return
    check_numeric_types(op)
    if not isinstance(op, tosa.MaxPool2dOp):
        _get_zero_points(op)
        for value in (*op.operands, *op.results):
            if get_signless_element_type(value) is not tosa.get_element_type(value):
                raise make_lowering_error(op, f"expected signless integers or floats, but got {value.type}")
    if isinstance(op, tosa.DepthwiseConv2DOp) and None in get_shape(op.weight.type):
        raise make_lowering_error(op, f"expected a weight of static shape, but got {op.weight.type}")


def _create_steps(
    values: Sequence[int], container: type[TensorType | VectorType] = TensorType
) -> DenseElementsAttr:
    return DenseElementsAttr.from_scalars(
        container([len(values)], i64), [IntegerAttr(value, i64) for value in values]
    )


def _create_window_sizes(
    builder: Builder, op: tosa.WindowOp, kernel: Sequence[int | tuple[Value, int]], dilation: Sequence[int]
) -> list[IntOrValue]:
    """Return the spatial sizes of the result of `op`. `kernel` holds sizes, or dimensions of the weight."""
    sizes: list[IntOrValue] = []
    for dim, (static_size, source) in enumerate(zip(get_shape(op.output.type)[1:], kernel)):
        if static_size is not None:
            sizes.append(static_size)
            continue
        size = builder.create_dim(op.input1, dim + 1)
        kernel_size = (
            builder.create_constant(source) if isinstance(source, int) else builder.create_dim(*source)
        )
        one_constant = builder.create_constant(1)
        for pad_size in op.pad[2 * dim : 2 * dim + 2]:
            size = builder("addi", size, builder.create_constant(pad_size))
        last_index = builder("subi", kernel_size, one_constant)
        extent = builder(
            "addi", builder("muli", builder.create_constant(dilation[dim]), last_index), one_constant
        )
        sizes.append(
            builder(
                "addi",
                builder("divui", builder("subi", size, extent), builder.create_constant(op.stride[dim])),
                one_constant,
            )
        )
    return sizes


def _pad_input(builder: Builder, op: tosa.WindowOp, source: Value, value: float) -> Value:
    if not any(op.pad):
        return source
    constant = builder.create_constant(value, tosa.get_element_type(source))
    return builder.rewriter.value(
        tensor.PadOp.build(source, [0, *op.pad[::2], 0], [0, *op.pad[1::2], 0], constant)
    )


def _create_transpose(builder: Builder, value: Value, permutation: Sequence[int]) -> Value:
    sizes = builder.create_sizes(value)
    init = builder.create_empty([sizes[dim] for dim in permutation], tosa.get_element_type(value))
    return builder("linalg.transpose", [value], [init], permutation=tuple(permutation))


def _create_convolution(
    builder: Builder, op: tosa.ConvolutionOp, name: str, inputs: list[Value], init: Value
) -> Value:
    if any(zero_points := _get_zero_points(op)):
        name, inputs = f"{name}_q", inputs + builder.create_constants(zero_points, i32)
    return builder(
        f"linalg.{name}",
        inputs,
        [init],
        strides=_create_steps(op.stride),
        dilations=_create_steps(op.dilation),
    )


def _prepare_bias(builder: Builder, op: tosa.ConvolutionOp, rank: int) -> tuple[Value, AffineMap]:
    """Return the bias of `op` and its indexing map, which repeats a single bias for all channels."""
    (size,) = get_shape(op.bias.type)
    if size is not None:
        return op.bias, AffineMap(rank, 0, [0 if size == 1 else AffineDim(rank - 1)])
    weight_dims = (2, 3) if isinstance(op, tosa.DepthwiseConv2DOp) else (0,)
    channel_count = builder.create_dim(op.weight, weight_dims[0])
    for dim in weight_dims[1:]:
        channel_count = builder("muli", channel_count, builder.create_dim(op.weight, dim))
    bias_count = builder.create_dim(op.bias, 0)

    def read_bias(body: Builder, _: Value) -> Value:
        return body("tensor.extract", op.bias, [body("remui", body("linalg.index", dim=0), bias_count)])

    (bias,) = builder.create_generic(
        [], [builder.create_empty([channel_count], tosa.get_element_type(op.bias))], read_bias
    )
    return bias, AffineMap.projection(rank, [rank - 1])


def _convert_accumulator(builder: Builder, value: Value, op: tosa.ConvolutionOp) -> Value:
    result_type = value.type_as(TensorType).with_element_type(tosa.get_element_type(op.output))
    return value if value.type is result_type else builder("tosa.cast", value, output=result_type)


def _lower_convolution(builder: Builder, op: tosa.ConvolutionOp, *, prefer_hwcf: bool) -> Value:
    rank = len(op.stride) + 2
    spatial_sizes = _create_window_sizes(
        builder, op, [(op.weight, dim) for dim in range(1, rank - 1)], op.dilation
    )
    shape = get_shape(op.output.type)
    batch_size = builder.create_dim(op.input1, 0) if shape[0] is None else shape[0]
    channel_count = builder.create_dim(op.weight, 0) if shape[-1] is None else shape[-1]
    source, weight, name = (
        _pad_input(builder, op, op.input1, _get_zero_points(op)[0]),
        op.weight,
        "conv_2d_nhwc_fhwc",
    )
    if rank == 5 or prefer_hwcf:
        weight = _create_transpose(builder, weight, [*range(1, rank), 0])
        name = "conv_3d_ndhwc_dhwcf" if rank == 5 else "conv_2d_nhwc_hwcf"
    init = builder.create_empty([batch_size, *spatial_sizes, channel_count], op.acc_type)
    bias, bias_map = _prepare_bias(builder, op, rank)
    (init,) = builder.create_generic(
        [bias],
        [init],
        lambda body, element, _: body.convert_width(element, op.acc_type),
        [bias_map, AffineMap.identity(rank)],
    )
    return _convert_accumulator(builder, _create_convolution(builder, op, name, [source, weight], init), op)


def _lower_depthwise_convolution(builder: Builder, op: tosa.DepthwiseConv2DOp) -> Value:
    sizes = _create_window_sizes(builder, op, [(op.weight, 0), (op.weight, 1)], op.dilation)
    sizes = builder.create_result_sizes(op.output, [(op.input1, 0)]) + sizes
    channel_count, multiplier = op.weight.type_as(TensorType).static_shape[2:]
    source = _pad_input(builder, op, op.input1, _get_zero_points(op)[0])
    init = builder.create_filled([*sizes, channel_count, multiplier], op.acc_type, 0)
    element_type = tosa.get_element_type(op.output)
    output = builder.create_empty([*sizes, channel_count * multiplier], element_type)
    products = _create_convolution(builder, op, "depthwise_conv_2d_nhwc_hwcm", [source, op.weight], init)
    products = builder.create_reshape(_convert_accumulator(builder, products, op), [[0], [1], [2], [3, 4]])
    bias, bias_map = _prepare_bias(builder, op, 4)
    return builder.create_generic(
        [bias, products],
        [output],
        lambda body, lhs, rhs, _: body.create_add(body.convert_width(lhs, element_type), rhs),
        [bias_map, AffineMap.identity(4), AffineMap.identity(4)],
    )[0]


def _lower_matmul(builder: Builder, op: tosa.MatMulOp) -> Value:
    sizes = builder.create_result_sizes(op.output, [(op.a, 0), (op.a, 1), (op.b, 2)])
    zero_constant = builder.create_constant(0, element_type := tosa.get_element_type(op.output))
    init = builder.create_fill(zero_constant, builder.create_empty(sizes, element_type))
    if any(zero_points := _get_zero_points(op)):
        return builder(
            "linalg.quantized_batch_matmul", [op.a, op.b, *builder.create_constants(zero_points, i32)], [init]
        )
    return builder("linalg.batch_matmul", [op.a, op.b], [init])


def _create_pooling_operands(
    builder: Builder, op: tosa.PoolOp, element_type: Type, identity: float
) -> tuple[list[IntOrValue], list[Value]]:
    """Return the result sizes of `op`, and the padded input, window and init of a linalg pooling."""
    source, shape = builder.convert_signedness(op.input1), get_shape(op.output.type)
    sizes = builder.create_result_sizes(op.output, [(op.input1, 0)]) + _create_window_sizes(
        builder, op, op.kernel, (1, 1)
    )
    sizes.append(builder.create_dim(op.input1, 3) if shape[3] is None else shape[3])
    source = _pad_input(builder, op, source, identity)
    value = builder.create_constant(identity, element_type)
    init = builder.create_fill(value, builder.create_empty(sizes, element_type))
    return sizes, [source, builder.create_empty(op.kernel, element_type), init]


def _create_pooling(builder: Builder, op: tosa.PoolOp, name: str, operands: list[Value]) -> Value:
    strides, dilations = _create_steps(op.stride, VectorType), _create_steps((1, 1), VectorType)
    return builder(
        f"linalg.pooling_nhwc_{name}", operands[:2], operands[2:], strides=strides, dilations=dilations
    )


def _lower_max_pool(builder: Builder, op: tosa.MaxPool2dOp) -> Value:
    element_type, is_unsigned = get_signless_element_type(op.output), tosa.is_unsigned(op.output)
    if not is_float(op.output) or op.nan_mode == "PROPAGATE":
        _, operands = _create_pooling_operands(
            builder, op, element_type, get_value_range(element_type, is_unsigned)[0]
        )
        return _create_pooling(builder, op, "max_unsigned" if is_unsigned else "max", operands)
    _, operands = _create_pooling_operands(builder, op, element_type, math.nan)
    batch, row, column, channel, kernel_row, kernel_column = map(AffineDim, range(6))
    window_exprs = [batch, row * op.stride[0] + kernel_row, column * op.stride[1] + kernel_column, channel]
    return builder.create_generic(
        operands[:2],
        operands[2:],
        lambda body, element, _, max_value: ignore_nan(
            body, element, max_value, body("maximumf", max_value, element)
        ),
        [AffineMap(6, 0, window_exprs), AffineMap.projection(6, (4, 5)), AffineMap.projection(6, range(4))],
    )[0]


def _divide_integers(builder: Builder, op: tosa.AvgPool2dOp, window_sum: Value, count: Value) -> Value:
    """Return the quantized mean for the sum `window_sum` of `count` elements, by a fixed-point reciprocal."""
    input_zp, output_zp = _get_zero_points(op)
    if input_zp:
        zero_point = builder.create_constant(input_zp, window_sum.type)
        window_sum = builder(
            "subi", window_sum, builder("muli", builder.convert_width(count, window_sum.type), zero_point)
        )
    one_constant, width = builder.create_constants((1, 32), i32)
    bit_count = builder("subi", width, builder("math.ctlz", builder("subi", count, one_constant)))
    wide_bit_count = builder.convert_width(bit_count, i64, unsigned=True)
    numerator = builder("shli", builder.create_constant((1 << 30) + 1, i64), wide_bit_count)
    multiplier = builder.convert_width(
        builder("divui", numerator, builder.convert_width(count, i64, unsigned=True)), i32
    )
    shift = builder("addi", builder.convert_width(bit_count, i8), builder.create_constant(30, i8))
    mean = builder(
        "tosa.apply_scale", window_sum, multiplier, shift, rounding_mode="SINGLE_ROUND", output=i32
    )
    if output_zp:
        mean = builder("addi", mean, builder.create_constant(output_zp, i32))
    return builder.create_saturation(mean, tosa.get_element_type(op.output))


def _lower_average_pool(builder: Builder, op: tosa.AvgPool2dOp) -> Value:
    sizes, operands = _create_pooling_operands(builder, op, op.acc_type, 0)
    window_sums = _create_pooling(builder, op, "sum", operands)
    spatial_sizes = [builder.create_dim(window_sums, dim) for dim in (1, 2)]
    one_constant = builder.create_constant(1)
    last_indices = [builder("subi", size, one_constant) for size in spatial_sizes]

    def divide_by_count(body: Builder, window_sum: Value, output: Value) -> Value:
        zero_constant, window_sizes = body.create_constant(0), []
        for dim, last_index in enumerate(last_indices):
            stride, element_count = body.create_constants((op.stride[dim], op.kernel[dim]))
            output_index = body("linalg.index", dim=dim + 1)
            distances = [
                body("muli", steps, stride)
                for steps in (output_index, body("subi", last_index, output_index))
            ]
            for distance, pad_size in zip(distances, op.pad[2 * dim :]):
                if pad_size:
                    element_count = body(
                        "addi",
                        element_count,
                        body("minsi", body("subi", distance, body.create_constant(pad_size)), zero_constant),
                    )
            window_sizes.append(body("maxsi", one_constant, element_count))
        element_count = body.create_index_cast(body("muli", *window_sizes), i32)
        if not is_float(window_sum):
            return _divide_integers(body, op, window_sum, element_count)
        return body.convert_width(
            body("divf", window_sum, body("sitofp", element_count, result=window_sum.type)), output.type
        )

    return builder.create_generic(
        [window_sums], [builder.create_empty(sizes, tosa.get_element_type(op.output))], divide_by_count
    )[0]


def convert_tosa_to_named_ops(root: Op, rewriter: Rewriter, *, prefer_hwcf: bool = False) -> None:
    """Lower the convolutions, poolings, `matmul` and `transpose` under `root` to named linalg ops.

        %r = tosa.matmul %a, %b, %zero, %zero

    becomes a `linalg.fill` and a `linalg.batch_matmul`. `prefer_hwcf` transposes the weight of `conv2d`.
    """
    lowering_table = LoweringTable(_check_op)
    lowering_table.register(tosa.Conv2DOp, tosa.Conv3DOp)(
        partial(_lower_convolution, prefer_hwcf=prefer_hwcf)
    )
    lowering_table.register(tosa.DepthwiseConv2DOp)(_lower_depthwise_convolution)
    lowering_table.register(tosa.MatMulOp)(_lower_matmul)
    lowering_table.register(tosa.MaxPool2dOp)(_lower_max_pool)
    lowering_table.register(tosa.AvgPool2dOp)(_lower_average_pool)
    lowering_table.register(tosa.TransposeOp)(
        lambda builder, op: _create_transpose(builder, op.input1, op.perms)
    )
    lowering_table.convert_ops(root, rewriter)
