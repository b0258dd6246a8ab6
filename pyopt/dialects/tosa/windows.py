"""The convolutions, poolings, matrix product, Fourier transforms and resize of the tosa dialect."""

from collections.abc import Sequence

from pyopt.dialects.tosa.base import (
    ENUM_FORMAT,
    RESIZE_MODE,
    SCALAR_TENSOR,
    NanModeOp,
    ShapeType,
    SingleResultOp,
    TosaOp,
    constrain_tensor_rank,
    get_constant_integers,
    get_element_type,
    get_shape_of_rank,
    make_sizes_codec,
)
from pyopt.ir import FloatType, IntegerType, Operand, Property, Result, Shape, Type, Value, f16, f32, i32
from pyopt.ir.properties import BOOL, TYPE

_TENSOR_3D, _TENSOR_4D, _TENSOR_5D = map(constrain_tensor_rank, (3, 4, 5))
_ACCUMULATOR_TYPE = TYPE.with_predicate(
    "i32, i48, f16 or f32", lambda t: t in (i32, IntegerType(48), f16, f32)
)


class WindowOp(SingleResultOp):
    """An op that slides a window over the spatial dimensions, which lie between batch and channels."""

    input1 = Operand(_TENSOR_4D)
    stride = Property(make_sizes_codec(2, 1))
    pad = Property(make_sizes_codec(4, 0))

    def infer_spatial_sizes(self, kernel: Shape, dilation: Sequence[int]) -> list[int | None]:
        """Return the result size of each spatial dimension for a window of `kernel` and `dilation`."""
        sizes: list[int | None] = []
        for dim, size in enumerate(get_shape_of_rank(self.input1, len(kernel) + 2)[1:-1]):
            if size is None or (kernel_size := kernel[dim]) is None:
                sizes.append(None)
                continue
            distance = size - 1 + sum(self.pad[2 * dim : 2 * dim + 2]) - (kernel_size - 1) * dilation[dim]
            if distance < 0 or distance % self.stride[dim]:
                raise self.error(
                    f"expected the padded size minus the window size in dimension {dim + 1} to be a "
                    f"non-negative multiple of the stride {self.stride[dim]}, but got {distance}"
                )
            sizes.append(distance // self.stride[dim] + 1)
        return sizes

    def check_number_kinds(self, acc_type: Type, *values: Value) -> None:
        """Raise unless `acc_type` and the elements of `values` are all floats, or none is."""
        for value in values:
            if isinstance(get_element_type(value), FloatType) != isinstance(acc_type, FloatType):
                raise self.error(f"expected elements of the kind of {acc_type}, but got {value.type}")


class PoolOp(WindowOp):
    kernel = Property(make_sizes_codec(2, 1))
    same_element_type = "input1 output"

    def infer_shape(self) -> Shape:
        if any(pad_size >= self.kernel[pad_index // 2] for pad_index, pad_size in enumerate(self.pad)):
            raise self.error(
                f"expected padding less than the kernel {list(self.kernel)}, but got {list(self.pad)}"
            )
        shape = get_shape_of_rank(self.input1, 4)
        return shape[0], *self.infer_spatial_sizes(self.kernel, (1, 1)), shape[3]


class MaxPool2dOp(NanModeOp, PoolOp, name="tosa.max_pool2d"): ...


class AvgPool2dOp(PoolOp, name="tosa.avg_pool2d"):
    """The mean of the elements of each window that are not padding."""

    input_zp = Operand(SCALAR_TENSOR)
    output_zp = Operand(SCALAR_TENSOR)
    acc_type = Property(_ACCUMULATOR_TYPE)

    def verify(self) -> None:
        super().verify()
        self.check_number_kinds(self.acc_type, *self.operands)
        self.check_zero_points(self.input_zp, self.output_zp)


class ConvolutionOp(WindowOp):
    weight = Operand(_TENSOR_4D)
    bias = Operand(constrain_tensor_rank(1))
    input_zp = Operand(SCALAR_TENSOR)
    weight_zp = Operand(SCALAR_TENSOR)
    dilation = Property(make_sizes_codec(2, 1))
    acc_type = Property(_ACCUMULATOR_TYPE)
    local_bound = Property(BOOL, default=False)

    def verify(self) -> None:
        super().verify()
        self.check_number_kinds(self.acc_type, *self.operands, self.output)
        self.check_zero_points(self.input_zp, self.weight_zp)

    def join_bias_size(self, channel_count: int | None) -> int | None:
        """Return the count of output channels, given `channel_count` from the weight."""
        (size,) = get_shape_of_rank(self.bias, 1)
        return self.join_sizes(
            "counts of output channels and biases", (channel_count, None if size == 1 else size)
        )

    def infer_shape(self) -> Shape:
        shape, weight_shape = (get_shape_of_rank(value, len(self.stride) + 2) for value in self.operands[:2])
        self.join_sizes("input channel counts", (shape[-1], weight_shape[-1]))
        return shape[0], *self.infer_convolved_sizes(weight_shape[1:-1]), self.join_bias_size(weight_shape[0])

    def infer_convolved_sizes(self, kernel: Shape) -> list[int | None]:
        return self.infer_spatial_sizes(kernel, self.dilation)


class Conv2DOp(ConvolutionOp, name="tosa.conv2d"): ...


class Conv3DOp(ConvolutionOp, name="tosa.conv3d"):
    input1 = Operand(_TENSOR_5D)
    weight = Operand(_TENSOR_5D)
    stride = Property(make_sizes_codec(3, 1))
    pad = Property(make_sizes_codec(6, 0))
    dilation = Property(make_sizes_codec(3, 1))


class DepthwiseConv2DOp(ConvolutionOp, name="tosa.depthwise_conv2d"):
    """A convolution of each channel separately. `weight` is height x width x channels x multiplier."""

    def infer_shape(self) -> Shape:
        shape, weight_shape = get_shape_of_rank(self.input1, 4), get_shape_of_rank(self.weight, 4)
        channel_count = self.join_sizes("input channel counts", (shape[3], weight_shape[2]))
        output_channels = (
            None if channel_count is None or weight_shape[3] is None else channel_count * weight_shape[3]
        )
        return shape[0], *self.infer_convolved_sizes(weight_shape[:2]), self.join_bias_size(output_channels)


class TransposeConv2DOp(ConvolutionOp, name="tosa.transpose_conv2d"):
    """Add each input element, times `weight`, to a window of the result. `pad` may be negative."""

    pad = Property(make_sizes_codec(4), key="out_pad")
    dilation = None  # type: ignore[assignment]

    def infer_convolved_sizes(self, kernel: Shape) -> list[int | None]:
        sizes: list[int | None] = []
        for dim, (size, kernel_size) in enumerate(zip(get_shape_of_rank(self.input1, 4)[1:], kernel)):
            padding = self.pad[2 * dim : 2 * dim + 2]
            if kernel_size is not None and min(padding) <= -kernel_size:
                raise self.error(f"expected out_pad greater than {-kernel_size}, but got {min(padding)}")
            sizes.append(
                None
                if size is None or kernel_size is None
                else (size - 1) * self.stride[dim] + sum(padding) + kernel_size
            )
        return sizes


class MatMulOp(SingleResultOp, name="tosa.matmul"):
    a = Operand(_TENSOR_3D)
    b = Operand(_TENSOR_3D)
    a_zp = Operand(SCALAR_TENSOR)
    b_zp = Operand(SCALAR_TENSOR)

    def infer_shape(self) -> Shape:
        self.check_zero_points(self.a_zp, self.b_zp)
        lhs, rhs = get_shape_of_rank(self.a, 3), get_shape_of_rank(self.b, 3)
        self.join_sizes("contracted sizes", (lhs[2], rhs[1]))
        return self.join_sizes("batch sizes", (lhs[0], rhs[0])), lhs[1], rhs[2]


class FourierOp(TosaOp):
    input_real = Operand(_TENSOR_3D)
    local_bound = Property(BOOL, default=False)
    output_real = Result(_TENSOR_3D)
    output_imag = Result(_TENSOR_3D)


class FFT2dOp(FourierOp, name="tosa.fft2d"):
    """The discrete Fourier transform of the last two dimensions. The `inverse` is not normalized."""

    input_imag = Operand(_TENSOR_3D)
    inverse = Property(BOOL)
    same_element_type = "input_real input_imag output_real output_imag"

    def infer_shape(self) -> Shape:
        shapes = [get_shape_of_rank(value, 3) for value in self.operands]
        return tuple(self.join_sizes("sizes of the two inputs", sizes) for sizes in zip(*shapes))


class RFFT2dOp(FourierOp, name="tosa.rfft2d"):
    same_element_type = "input_real output_real output_imag"

    def infer_shape(self) -> Shape:
        batch_size, height, width = get_shape_of_rank(self.input_real, 3)
        return batch_size, height, None if width is None else width // 2 + 1


class ResizeOp(SingleResultOp, name="tosa.resize"):
    """Sample an image. `scale` holds a numerator and a denominator for the height, then for the width."""

    input1 = Operand(_TENSOR_4D)
    scale = Operand(ShapeType(4))
    offset = Operand(ShapeType(2))
    border = Operand(ShapeType(2))
    mode = Property(RESIZE_MODE)
    format = ENUM_FORMAT

    def infer_shape(self) -> Shape:
        shape = get_shape_of_rank(self.input1, 4)
        scale, offset, border = map(get_constant_integers, self.operands[1:])
        sizes: list[int | None] = [None, None]
        if scale is not None and min(scale) <= 0:
            raise self.error(f"expected a positive scale, but got {scale}")
        for dim, size in enumerate(shape[1:3]):
            # A size of 1 is broadcast to any size.
            if scale and offset and border and size is not None and size != 1:
                distance = (size - 1) * scale[2 * dim] - offset[dim] + border[dim]
                if distance < 0 or distance % scale[2 * dim + 1]:
                    raise self.error(
                        f"expected the scaled size in dimension {dim + 1} to be a non-negative multiple of "
                        f"{scale[2 * dim + 1]}, but got {distance}"
                    )
                sizes[dim] = distance // scale[2 * dim + 1] + 1
        return shape[0], *sizes, shape[3]
