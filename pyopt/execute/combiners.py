"""The associative scalar ops, by their names in `arith`: on pairs, along axes, and in contractions."""

import math
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from pyopt.execute.errors import UnsupportedOpError
from pyopt.execute.machine import Machine
from pyopt.execute.numbers import Data, is_float, round_float, to_signed, to_unsigned, wrap_to_type
from pyopt.execute.values import Array, broadcast_data, merge_causes
from pyopt.ir import Type, get_bit_width, get_element_type_or_self

COMBINERS: dict[str, np.ufunc] = {
    "addf": np.add,
    "mulf": np.multiply,
    "maximumf": np.maximum,
    "minimumf": np.minimum,
    "maxnumf": np.fmax,
    "minnumf": np.fmin,
    "addi": np.add,
    "muli": np.multiply,
    "andi": np.bitwise_and,
    "ori": np.bitwise_or,
    "xori": np.bitwise_xor,
    "maxsi": np.maximum,
    "minsi": np.minimum,
    "maxui": np.maximum,
    "minui": np.minimum,
}


def _apply_combiner(kind: str, value_type: Type, apply_ufunc: Callable[..., Any], *operands: Data) -> Data:
    """Return `apply(ufunc, *operands)` for the ufunc of `kind`, in the arithmetic of `value_type`."""
    ufunc, dtype = COMBINERS[kind], operands[0].dtype
    if not kind.endswith("f"):
        if kind.endswith("ui"):
            return wrap_to_type(
                apply_ufunc(ufunc, *[to_unsigned(data, get_bit_width(value_type)) for data in operands]),
                get_element_type_or_self(value_type),
            )
        return wrap_to_type(
            apply_ufunc(ufunc, *map(to_signed, operands)), get_element_type_or_self(value_type)
        )
    if dtype.itemsize < 4:
        operands = tuple([data.astype(np.float32) for data in operands])
    result = apply_ufunc(ufunc, *operands)
    if kind.startswith(("max", "min")) and (is_zero := result == 0).any():
        # NumPy leaves open which zero wins.
        is_min = kind.startswith("min")
        has_preferred_zero = apply_ufunc(
            np.logical_or, *[(operand == 0) & (np.signbit(operand) == is_min) for operand in operands]
        )
        zero = result.dtype.type(0)
        result = np.where(is_zero, np.where(has_preferred_zero == is_min, -zero, zero), result)
    return round_float(result, dtype)


def combine_arrays(kind: str, value_type: Type, a: Array, b: Array) -> Array:
    data = _apply_combiner(kind, value_type, np.ufunc.__call__, a.data, b.data)
    return Array(data, merge_causes([a.undefined, b.undefined]))


def is_order_sensitive(kind: str, values: Array) -> bool:
    """Return whether a reduction of `kind` over `values` must run in element order to round correctly."""
    return kind in ("addf", "mulf") and values.data.itemsize < 4


def reduce_axes(kind: str, value_type: Type, values: Array, axes: Sequence[int]) -> Array:
    """Reduce `values` along the non-empty `axes`, which are kept with size 1."""
    axis = tuple(axes)
    # NumPy starts a sum from +0.0, which would replace a result of -0.0.
    options: dict[str, Any] = {"initial": -0.0} if kind == "addf" else {}
    data = _apply_combiner(
        kind, value_type, lambda ufunc, x: ufunc.reduce(x, axis, keepdims=True, **options), values.data
    )
    return Array(data, _reduce_causes(values, axis))


def _reduce_causes(values: Array, axes: tuple[int, ...]) -> Data | None:
    return None if values.undefined is None else values.undefined.max(axes, keepdims=True)


def get_neutral_element(machine: Machine, kind: str, value_type: Type) -> Array:
    if kind not in COMBINERS:
        raise UnsupportedOpError(f"expected a reduction kind in {sorted(COMBINERS)}, but got '{kind}'")
    if kind.endswith("f"):
        float_identities = {"addf": 0.0, "mulf": 1.0, "maximumf": -math.inf, "minimumf": math.inf}
        return Array(round_float(float_identities.get(kind, math.nan), machine.get_dtype(value_type)))
    sign_bit = 1 << get_bit_width(value_type) >> 1
    integer_identities = {"muli": 1, "andi": -1, "minui": -1, "maxsi": -sign_bit, "minsi": sign_bit - 1}
    return Array(wrap_to_type(integer_identities.get(kind, 0), get_element_type_or_self(value_type)))


def accumulate_products(
    value_type: Type, accumulator: Array, a: Array, b: Array, sizes: Sequence[int], axes: Sequence[int]
) -> Array:
    """Return `accumulator` plus the sum of `a * b` along `axes`. `a` and `b` broadcast to `sizes`."""
    sums = _contract_arrays(value_type, a, b, sizes, axes)
    if not is_float(accumulator.data.dtype):
        return combine_arrays("addi", value_type, accumulator, sums)
    if ((accumulator.data == 0) & np.signbit(accumulator.data)).any():
        # BLAS starts from +0.0. A sum of zero is -0.0 if all of its products have a negative sign.
        lhs_signs, rhs_signs = [Array(np.where(np.signbit(factor.data), -1.0, 1.0)) for factor in (a, b)]
        sign_sums = _contract_arrays(value_type, lhs_signs, rhs_signs, sizes, axes).data
        is_negative = sign_sums == -math.prod([sizes[axis] for axis in axes])
        sums = Array(np.where(is_negative, -abs(sums.data), sums.data), sums.undefined)
    return combine_arrays("addf", value_type, accumulator, sums)


def _contract_arrays(
    value_type: Type, a: Array, b: Array, sizes: Sequence[int], axes: Sequence[int]
) -> Array:
    """Return the sum of `a * b` along `axes`, as one matrix product. Both broadcast to `sizes`."""
    a, b = [operand.reshape([1] * len(sizes)) if not operand.shape else operand for operand in (a, b)]
    parallel_axes = [axis for axis in range(len(sizes)) if axis not in axes]
    batch_axes = [axis for axis in parallel_axes if a.shape[axis] > 1 and b.shape[axis] > 1]
    column_axes = [axis for axis in parallel_axes if a.shape[axis] == 1]
    row_axes = [axis for axis in parallel_axes if axis not in batch_axes and axis not in column_axes]

    def reshape_to_matrices(
        data: Data, axis_groups: Sequence[Sequence[int]], absent_axes: Sequence[int]
    ) -> Data:
        shape = tuple([sizes[axis] if axis in axes else size for axis, size in enumerate(data.shape)])
        transposed_data = broadcast_data(data, shape).transpose(
            [axis for axis_group in (*axis_groups, absent_axes) for axis in axis_group]
        )
        matrix_batch = transposed_data.reshape(
            [math.prod([shape[axis] for axis in axis_group]) for axis_group in axis_groups]
        )
        # BLAS takes a matrix by rows or by columns, but not one that repeats its elements.
        return np.ascontiguousarray(matrix_batch) if 0 in matrix_batch.strides[1:] else matrix_batch

    lhs_matrices, rhs_matrices = (
        reshape_to_matrices(a.data, (batch_axes, row_axes, axes), column_axes),
        reshape_to_matrices(b.data, (batch_axes, axes, column_axes), row_axes),
    )
    product = (
        lhs_matrices @ rhs_matrices
        if is_float(lhs_matrices.dtype)
        else wrap_to_type(
            _multiply_integer_matrices(lhs_matrices, rhs_matrices), get_element_type_or_self(value_type)
        )
    )
    axis_order = [*batch_axes, *row_axes, *column_axes, *axes]
    shape = [1 if axis in axes else max(a.shape[axis], b.shape[axis]) for axis in axis_order]
    causes = merge_causes([_reduce_causes(operand, tuple(axes)) for operand in (a, b)])
    return Array(product.reshape(shape).transpose(np.argsort(axis_order).tolist()), causes)


def _multiply_integer_matrices(lhs: Data, rhs: Data) -> Data:
    lhs, rhs = to_signed(lhs), to_signed(rhs)
    max_magnitudes = [max(int(matrix.max()), -int(matrix.min())) for matrix in (lhs, rhs)]
    if max(*max_magnitudes, math.prod(max_magnitudes) * lhs.shape[-1]) < 2**53:
        return (lhs.astype(np.float64) @ rhs.astype(np.float64)).astype(np.int64)
    return lhs @ rhs
