"""The registration of tosa semantics as formulas on `float64` and exact integers."""

from collections.abc import Callable
from typing import Any

import numpy as np

from pyopt.dialects import tosa
from pyopt.execute.errors import UndefinedBehavior
from pyopt.execute.machine import Machine, executes
from pyopt.execute.numbers import Data, is_float, round_float, to_unsigned, wrap_to_type
from pyopt.execute.shaped import expect_type
from pyopt.execute.values import Array, expect_shape, merge_causes
from pyopt.ir import FloatType, Op, TensorType, Value, get_bit_width

type Formula = Callable[..., Any]


def get_width(value: Value) -> int:
    return get_bit_width(tosa.get_element_type(value))


def saturate(data: Data, result: Value, unsigned: bool = False) -> Any:
    """Return the integers `data`, clamped to the range of the elements of `result`."""
    lower_bound = 0 if unsigned or tosa.is_unsigned(result) else -(2 ** (get_width(result) - 1))
    return np.clip(np.asarray(data, object), lower_bound, lower_bound + 2 ** get_width(result) - 1)


def expect_range(data: Any, lower_bound: int, upper: int, description: str) -> None:
    """Raise `UndefinedBehavior` unless all of `data` lies from `lower_bound` to `upper`."""
    if (outliers := np.asarray(data)[np.asarray((data < lower_bound) | (data > upper), bool)]).size:
        raise UndefinedBehavior(
            f"expected {description} from {lower_bound} to {upper}, but got {outliers[0]}"
        )


def apply_scale(value: Any, multiplier: Any, shift: Any, rounding_mode: str) -> Any:
    """Return `value * multiplier / 2**shift`, rounded to nearest with ties upward."""
    expect_range(shift, 0, 63, "a shift")
    value, shift = np.asarray(value).astype(object), np.asarray(shift).astype(object)
    product = value * multiplier + ((1 << shift) >> 1)
    if rounding_mode == "DOUBLE_ROUND":
        product = product + np.where(shift > 31, np.where(value >= 0, 1 << 30, -(1 << 30)), 0).astype(object)
    return product >> shift


def _widen(data: Data, value: Value) -> Data:
    if isinstance(value.type, tosa.ShapeType):
        return data
    if is_float(data.dtype):
        return data.astype(np.float64)
    if tosa.is_unsigned(value):
        data = to_unsigned(data, get_width(value))
    # Products of narrow integers, and their sums, fit in 64 bits.
    return data.astype(np.int64 if get_width(value) <= 32 else object)


def register_formula[F: Formula](*op_classes: type[Op]) -> Callable[[F], F]:
    """Register `formula(op, *data)`. Its results are rounded or wrapped to the result types."""

    def register(formula: F) -> F:
        def execute_formula(machine: Machine, op: Op) -> list[Array]:
            arrays: list[Array] = machine.get_values(op.operands)
            causes = [array.undefined for array in arrays]
            aligned_count = len(op.broadcast_operands) if isinstance(op, tosa.ElementwiseOp) else 0
            if isinstance(op, tosa.ApplyScaleOp):
                aligned_count = len(arrays)
            elif aligned_count:
                _check_broadcast(arrays[:aligned_count])
            if isinstance(op, tosa.SelectOp):
                causes = [causes[0], np.where(arrays[0].data, arrays[1].causes, arrays[2].causes)]
            # Each result element may depend on any element of an operand that is not elementwise.
            causes[aligned_count:] = [
                None if cause is None else np.max(cause, initial=0) for cause in causes[aligned_count:]
            ]
            with np.errstate(all="ignore"):
                outcome = formula(
                    op, *[_widen(array.data, value) for array, value in zip(arrays, op.operands)]
                )
            results = []
            for raw_result, result in zip(outcome if isinstance(outcome, tuple) else (outcome,), op.results):
                element_type = tosa.get_element_type(result)
                is_floating = isinstance(element_type, FloatType)
                data = (
                    round_float(raw_result, machine.get_dtype(element_type))
                    if is_floating
                    else wrap_to_type(np.asarray(raw_result), element_type)
                )
                if isinstance(result.type, TensorType):
                    expect_type(np.shape(data), result.type)
                results.append(Array(data, merge_causes(causes)).drop_empty_mask())
            return results

        executes(*op_classes, elementwise=op_classes == (tosa.ApplyScaleOp,))(execute_formula)
        return formula

    return register


def _check_broadcast(arrays: list[Array]) -> None:
    shape = arrays[0].shape
    for array in arrays[1:]:
        if len(array.shape) != len(shape):
            raise UndefinedBehavior(f"expected an operand of rank {len(shape)}, but got {len(array.shape)}")
        shape = tuple(other_size if size == 1 else size for size, other_size in zip(shape, array.shape))
        expect_shape(
            tuple(size if other_size == 1 else other_size for size, other_size in zip(shape, array.shape)),
            shape,
            "an operand",
        )
