"""Bounds the rounding error of native code, which cannot be run again in `f64` as the executor can.

The bound comes from the reference. Where it computes without rounding, as it usually does on small
integers, every order of summation yields the same result, so a dropped element shows. Elsewhere, the
bound is a multiple of the rounding error that other runs of the reference have.
"""

from collections.abc import Sequence
from typing import Literal

import numpy as np
lazy import ml_dtypes

from pyopt.execute.numbers import Data, is_float, to_double

type InputKind = Literal["units", "integers", "other"]
"""Whether the floats of a trial are all 1 or -1, small integers, or anything else."""

_EXACT_EPSILONS = 16
"""The error of a result that the reference computes exactly: math libraries differ in the last bits."""
_NOISE_FACTOR = 8
_MAX_NATIVE_NOISE = 2.0**-7
"""A larger relative error in a native run of the reference is taken for a miscompilation."""
_MIN_SAMPLE_SIZE = 32
"""Fewer elements do not show the typical magnitude of the terms that cancel."""


def classify_inputs(inputs: Sequence[Data]) -> InputKind:
    """Return the kind of the floats in `inputs`."""
    float_magnitudes = [abs(to_double(data)) for data in inputs if is_float(data.dtype)]
    if all((data == 1).all() for data in float_magnitudes):
        return "units" if float_magnitudes else "integers"
    return (
        "integers"
        if all(((data < 16) & (data == np.round(data))).all() for data in float_magnitudes)
        else "other"
    )


@np.errstate(all="ignore")
def compute_margin(
    expected: Data, wide: Data | None, native: Data | None, precision: int, kind: InputKind, magnitude: float
) -> Data:
    """Return the absolute error that each element of the float array `expected` may have.

    `wide` and `native` are the same array from runs of the reference in `f64` and in native code, if there
    are any. `precision` is that of the narrowest float arithmetic, and `magnitude` the largest input.
    """
    float_info = ml_dtypes.finfo(expected.dtype)  # type: ignore[no-untyped-call]
    epsilon = 2.0 ** (1 - min(precision, float_info.nmant + 1))
    values = to_double(expected)
    is_finite = np.isfinite(values)
    sizes = abs(values[is_finite & (values != 0)])
    typical_size, largest_size = (np.median(sizes), sizes.max()) if sizes.size else (0, 0)
    scale = np.maximum(abs(values), typical_size)

    def measure_noise(other: Data | None) -> float:
        relative_errors = np.zeros(0) if other is None else np.asarray(abs(to_double(other) - values) / scale)
        return float(relative_errors.max(initial=0, where=np.isfinite(relative_errors)))

    wide_noise = measure_noise(wide)
    is_integral = bool(((values == np.round(values)) | ~is_finite).all())
    if not wide_noise and is_integral and kind != "other" and largest_size * epsilon <= 1:
        # On units, partial sums stay representable even in a narrow type.
        is_narrow = epsilon > 2.0**-20
        error_limit = np.inf if is_narrow and kind == "integers" else 0.5
        return np.asarray(
            np.minimum(_EXACT_EPSILONS * epsilon * np.maximum(scale, is_narrow * 64), error_limit)
        )
    relative_tolerance = max(epsilon**0.5 / 4, 4 * epsilon) if epsilon > 2.0**-40 else 1e-10
    if wide is None:
        relative_tolerance = max(relative_tolerance, min(8 * relative_tolerance, _MAX_NATIVE_NOISE))
    if (native_noise := measure_noise(native)) <= max(_MAX_NATIVE_NOISE, epsilon**0.5 * 8):
        relative_tolerance += _NOISE_FACTOR * native_noise
    relative_tolerance += _NOISE_FACTOR * wide_noise
    absolute_tolerance = float(float_info.smallest_normal)
    if magnitude > 1 or sizes.size < _MIN_SAMPLE_SIZE:
        absolute_tolerance += _EXACT_EPSILONS * epsilon * magnitude * magnitude
    return np.asarray(relative_tolerance * scale + absolute_tolerance)
