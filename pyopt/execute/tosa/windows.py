"""Semantics of tosa's convolutions, poolings, matrix product, Fourier transforms and resize."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from pyopt.dialects import tosa
from pyopt.execute.errors import UndefinedBehavior
from pyopt.execute.numbers import Data, is_float
from pyopt.execute.tosa.elementwise import get_extremum_function
from pyopt.execute.tosa.formulas import apply_scale, register_formula, saturate
from pyopt.execute.values import expect_shape
from pyopt.ir import Op, get_shape


def _get_windows(
    op: tosa.WindowOp,
    data: Data,
    kernel: Sequence[int],
    dilation: Sequence[int] = (1, 1),
    *,
    repeats_edges: bool = False,
) -> Any:
    """Return the windows of the padded `data`: batch, result coordinates, channel, window coordinates."""
    padding = [(0, 0), *zip(op.pad[::2], op.pad[1::2]), (0, 0)]
    padded_data = np.pad(data, padding, "edge") if repeats_edges and data.size else np.pad(data, padding)
    extents = [(size - 1) * step + 1 for size, step in zip(kernel, dilation)]
    for size, extent, stride in zip(padded_data.shape[1:], extents, op.stride):
        if not 0 < extent <= size or (size - extent) % stride:
            raise UndefinedBehavior(
                f"expected a padded size of {extent} plus a multiple of {stride}, but got {size}"
            )
    windows = sliding_window_view(padded_data, extents, range(1, data.ndim - 1))  # type: ignore[call-overload]
    return windows[tuple(slice(None, None, step) for step in (1, *op.stride, 1, *dilation))]


def _add_bias(data: Data, bias: Data) -> Any:
    if len(bias) != 1:
        expect_shape(bias.shape, data.shape[-1:], "the bias")
    return data + bias


@register_formula(tosa.Conv2DOp, tosa.Conv3DOp)
def compute_convolution(
    op: tosa.ConvolutionOp, data: Data, weight: Data, bias: Data, input_zp: Data, weight_zp: Data
) -> Any:
    expect_shape(data.shape[-1:], weight.shape[-1:], "the input channels")
    windows = _get_windows(op, data - input_zp, weight.shape[1:-1], op.dilation)
    return _add_bias(
        np.tensordot(windows, (weight - weight_zp).transpose(-1, *range(1, data.ndim - 1), 0), data.ndim - 1),
        bias,
    )


@register_formula(tosa.DepthwiseConv2DOp)
def compute_depthwise_convolution(
    op: tosa.ConvolutionOp, data: Data, weight: Data, bias: Data, input_zp: Data, weight_zp: Data
) -> Any:
    expect_shape(data.shape[-1:], weight.shape[2:3], "the input channels")
    products = np.einsum(
        "nhwcyx,yxcm->nhwcm",
        _get_windows(op, data - input_zp, weight.shape[:2], op.dilation),
        weight - weight_zp,
    )
    return _add_bias(products.reshape(*products.shape[:3], weight.shape[2] * weight.shape[3]), bias)


@register_formula(tosa.TransposeConv2DOp)
def compute_transposed_convolution(
    op: tosa.ConvolutionOp, data: Data, weight: Data, bias: Data, input_zp: Data, weight_zp: Data
) -> Any:
    expect_shape(data.shape[-1:], weight.shape[-1:], "the input channels")
    strided_extents = [(size - 1) * stride + 1 for size, stride in zip(data.shape[1:], op.stride)]
    sizes = [
        strided_extent + kernel_size - 1
        for strided_extent, kernel_size in zip(strided_extents, weight.shape[1:])
    ]
    result = np.zeros((len(data), *sizes, len(weight)), data.dtype)
    for row, column in np.ndindex(weight.shape[1:3]):
        window = result[
            :,
            row : row + strided_extents[0] : op.stride[0],
            column : column + strided_extents[1] : op.stride[1],
        ]
        window += (data - input_zp) @ (weight[:, row, column] - weight_zp).T
    top_crop, bottom_crop, left_crop, right_crop = (max(-pad_size, 0) for pad_size in op.pad)
    padding = np.maximum([(0, 0), op.pad[:2], op.pad[2:], (0, 0)], 0)
    return _add_bias(
        np.pad(result[:, top_crop : sizes[0] - bottom_crop, left_crop : sizes[1] - right_crop], padding), bias
    )


@register_formula(tosa.MaxPool2dOp)
def compute_max_pool(op: tosa.MaxPool2dOp, data: Data) -> Any:
    # Padding is smaller than the kernel, so a window that holds a copy of an edge also holds the edge.
    windows = _get_windows(op, data, op.kernel, repeats_edges=True)
    return get_extremum_function(op, data, is_maximum=True).reduce(windows, (4, 5))


@register_formula(tosa.AvgPool2dOp)
def compute_average_pool(op: tosa.AvgPool2dOp, data: Data, input_zp: Data, output_zp: Data) -> Any:
    window_sums = _get_windows(op, data - input_zp, op.kernel).sum((4, 5))
    element_counts = _get_windows(op, np.ones(data.shape, np.int64), op.kernel).sum((4, 5))
    if is_float(data.dtype):
        return window_sums / element_counts
    bit_counts = np.frexp(element_counts - 1)[1].astype(np.int64)
    multipliers = (((1 << 30) + 1) << bit_counts) // element_counts
    return saturate(
        apply_scale(window_sums, multipliers, 30 + bit_counts, "SINGLE_ROUND") + output_zp, op.output
    )


@register_formula(tosa.MatMulOp)
def compute_matmul(op: Op, lhs: Data, rhs: Data, lhs_zp: Data, rhs_zp: Data) -> Any:
    expect_shape(rhs.shape[:2], lhs.shape[::2], "the batch and contracted sizes")
    return (lhs - lhs_zp) @ (rhs - rhs_zp)


@register_formula(tosa.FourierOp)
def compute_fourier_transform(op: tosa.FourierOp, real: Data, imaginary: Data | None = None) -> Any:
    if not real.size:
        raise UndefinedBehavior(f"expected a non-empty input, but got the shape {real.shape}")
    if imaginary is None:
        result = np.fft.rfft2(real)
    else:
        expect_shape(imaginary.shape, real.shape, "the imaginary input")
        data = real + 1j * imaginary
        result = np.fft.ifft2(data, norm="forward") if op.properties["inverse"] else np.fft.fft2(data)
    return result.real, result.imag


@register_formula(tosa.ResizeOp)
def compute_resize(op: tosa.ResizeOp, data: Any, scale: Data, offset: Data, border: Data) -> Any:
    for dim in (1, 0):
        axis, (numerator, denominator) = dim + 1, map(int, scale[2 * dim : 2 * dim + 2])
        size = data.shape[axis]
        output_size = get_shape(op.output.type)[axis] if tosa.get_ranked_shape(op.output) else None
        if output_size is None:
            output_size = ((size - 1) * numerator - offset[dim] + border[dim]) // denominator + 1
        if not size:
            raise UndefinedBehavior(f"expected a non-empty image, but got the shape {data.shape}")
        quotient, remainder = np.divmod(np.arange(output_size) * denominator + int(offset[dim]), numerator)
        if op.mode == "NEAREST_NEIGHBOR":
            data = data.take(quotient + (2 * remainder >= numerator), axis, mode="clip")
            continue
        lower_samples, upper_samples = (
            data.take(quotient, axis, mode="clip"),
            data.take(quotient + 1, axis, mode="clip"),
        )
        weight = remainder.reshape(-1, *[1] * (3 - axis))
        if not is_float(data.dtype):
            data = lower_samples * (numerator - weight) + upper_samples * weight
        else:
            data = (
                lower_samples
                if size == 1
                else lower_samples * (1 - weight / numerator) + upper_samples * (weight / numerator)
            )
    return data
