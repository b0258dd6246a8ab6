"""Semantics of the complex dialect, for f32 and f64 parts. Functions are computed in f64 and then rounded."""

import operator
from typing import Any

import numpy as np

from pyopt.dialects import complex as complex_ops
from pyopt.execute.errors import UnsupportedOpError
from pyopt.execute.machine import Machine, executes
from pyopt.execute.numbers import Data, get_dtype, round_float, to_signed
from pyopt.execute.scalars import Evaluation, Formula, register_scalar_op
from pyopt.execute.values import Array


def _combine_parts(real: Any, imaginary: Any) -> Data:
    """Return `real + imaginary * i` without arithmetic, which would change infinities and signed zeros."""
    result = np.empty(np.broadcast_shapes(np.shape(real), np.shape(imaginary)), complex)
    result.real, result.imag = real, imaginary
    return result


@executes(complex_ops.ConstantOp, elementwise=True)
def execute_constant(machine: Machine, op: complex_ops.ConstantOp) -> Array:
    dtype = machine.get_dtype(op.result.type)
    return Array(
        _combine_parts(*[machine.get_constant(part).data for part in op.value.elements]).astype(dtype)
    )


@register_scalar_op("complex.bitcast")
def _reinterpret_bits(evaluation: Evaluation, a: Data) -> Data:
    source = round_float(a, get_dtype(evaluation.op.operands[0].type))
    if source.dtype == object or get_dtype(evaluation.result_type).kind == "O":
        raise UnsupportedOpError(f"cannot run 'complex.bitcast' to {evaluation.result_type}")
    return source.view(get_dtype(evaluation.result_type))


def _mark_unspecified_results(evaluation: Evaluation, z: Data, w: Data) -> None:
    """With `checks_assumptions`, poison `z * w` or `z / w` where `w` is 1 and `z` is not finite.

    MLIR allows two results: its fold gives `z`, and its conversions give a NaN part.
    """
    if evaluation.machine.settings.checks_assumptions:
        evaluation.poison((w == 1) & ~np.isfinite(z), "a non-finite complex number and a factor of 1")


@register_scalar_op("complex.div")
def _divide(evaluation: Evaluation, z: Data, w: Data) -> Data:
    _mark_unspecified_results(evaluation, z, w)
    return z.astype(complex) / w.astype(complex)


@register_scalar_op("complex.mul")
def _multiply(evaluation: Evaluation, z: Data, w: Data) -> Data:
    _mark_unspecified_results(evaluation, z, w)
    # NumPy's own product may use fused multiply-adds, depending on the CPU.
    return _combine_parts(z.real * w.real - z.imag * w.imag, z.imag * w.real + z.real * w.imag)


@register_scalar_op("complex.powi")
def _compute_powi(evaluation: Evaluation, z: Data, exponent: Data) -> Any:
    return np.power(z.astype(complex), to_signed(exponent).astype(complex))


def _compute_log1p(z: Data) -> Data:
    logarithm = np.log(_combine_parts(z.real + 1, z.imag))
    near_zero = np.log1p(z.real * (z.real + 2) + z.imag * z.imag) / 2
    return _combine_parts(np.where(abs(z) < 0.5, near_zero, logarithm.real), logarithm.imag)


def _compute_atan2(y: Data, x: Data) -> Data:
    logarithm = np.log(_combine_parts(x.real - y.imag, x.imag + y.real) / np.sqrt(y * y + x * x))
    return _combine_parts(logarithm.imag, -logarithm.real)


def _register_function(name: str, function: Formula) -> None:
    @register_scalar_op(f"complex.{name}")
    def compute_result(evaluation: Evaluation, *operands: Data) -> Any:
        return function(*[operand.astype(complex) for operand in operands])


_FUNCTIONS: dict[str, Formula] = {
    **{
        name: getattr(np, name)
        for name in [
            "abs",
            "angle",
            "conj",
            "cos",
            "exp",
            "expm1",
            "log",
            "pow",
            "sin",
            "sqrt",
            "tan",
            "tanh",
        ]
    },
    **{name: getattr(operator, name) for name in ("add", "sub", "neg", "eq")},
    "atan2": _compute_atan2,
    "create": lambda real, imaginary: _combine_parts(real.real, imaginary.real),
    "im": np.imag,
    "log1p": _compute_log1p,
    "neq": operator.ne,
    "re": np.real,
    "rsqrt": lambda z: 1 / np.sqrt(z),
    "sign": lambda z: np.where(z == 0, z, _combine_parts(z.real / abs(z), z.imag / abs(z))),
}
for _name, _function in _FUNCTIONS.items():
    _register_function(_name, _function)
