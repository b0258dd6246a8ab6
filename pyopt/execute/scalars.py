"""Registration and poison tracking for the elementwise ops of `arith`, `math`, `index` and `complex`."""

from collections.abc import Callable
from functools import reduce
from typing import Any

import numpy as np

from pyopt.execute.errors import UndefinedBehavior, UnsupportedOpError
from pyopt.execute.machine import Machine, executes
from pyopt.execute.numbers import Data, is_float, round_float, to_unsigned, wrap_to_type
from pyopt.execute.values import Array, expect_shape, merge_causes
from pyopt.ir import ComplexType, FloatType, Op, Type, get_bit_width, get_element_type_or_self
from pyopt.ir.types import TensorType, UnrankedTensorType


class Evaluation:
    """One execution of a scalar op. `causes` marks the results that are undefined."""

    __slots__ = ("causes", "machine", "op")

    def __init__(self, machine: Machine, op: Op, causes: Data | None) -> None:
        self.machine = machine
        self.op = op
        self.causes = causes

    @property
    def width(self) -> int:
        """The bit width of the first operand."""
        return get_bit_width(self.op.operands[0].type)

    @property
    def result_type(self) -> Type:
        return get_element_type_or_self(self.op.results[0].type)

    def unsigned(self, data: Data) -> Data:
        return to_unsigned(data, self.width)

    def poison(self, mask: Any, description: str) -> None:
        if np.any(mask):
            self.causes = merge_causes(
                [self.causes, self.machine.get_cause_id(self.op, f"poison from {description}") * mask]
            )

    def fail_if(self, mask: Any, message: str) -> None:
        """Raise `UndefinedBehavior` if `mask` is set for any element whose operands are defined."""
        if np.any(mask if self.causes is None else mask & (self.causes == 0)):
            raise UndefinedBehavior(message)


Formula = Callable[..., Any]
formulas: dict[str, Formula] = {}
"""The registered formulas, by op name."""


def get_array_operands(machine: Machine, op: Op) -> list[Array]:
    """Return the operands of the elementwise `op`. A cast of a memref is not supported."""
    operands: list[Array] = machine.get_values(op.operands)
    if not isinstance(operands[0], Array):
        raise UnsupportedOpError(f"cannot run '{op.name}' on a memref: {op.operands[0].type}")
    return operands


def register_scalar_op(*names: str) -> Callable[[Formula], Formula]:
    """Register `formula(evaluation, *data)`. Its results are rounded or wrapped to the result types."""

    def register_formula(formula: Formula) -> Formula:
        def execute_scalar_op(machine: Machine, op: Op) -> list[Array]:
            operands = get_array_operands(machine, op)
            if isinstance(op.results[0].type, TensorType | UnrankedTensorType):
                for operand in operands[1:]:
                    expect_shape(operand.shape, operands[0].shape, "an operand")
            data = [operand.data for operand in operands]
            evaluation = Evaluation(machine, op, merge_causes([operand.undefined for operand in operands]))
            outcome = formula(evaluation, *data)
            results = [
                round_float(raw_result, machine.get_dtype(result_type))
                if isinstance(result_type, FloatType | ComplexType)
                else wrap_to_type(raw_result, result_type)
                for raw_result, result_type in zip(
                    outcome if isinstance(outcome, tuple) else (outcome,),
                    [get_element_type_or_self(value.type) for value in op.results],
                )
            ]
            if fastmath_flags := op.properties.get("fastmath"):
                apply_fastmath_flags(
                    evaluation, fastmath_flags, [array for array in data + results if is_float(array.dtype)]
                )
            return [Array(result, evaluation.causes) for result in results]

        executes(*names, elementwise=True)(execute_scalar_op)
        formulas.update(dict.fromkeys(names, formula))
        return formula

    return register_formula


def apply_fastmath_flags(evaluation: Evaluation, flags: frozenset[str], float_arrays: list[Data]) -> None:
    """Poison the elements of `evaluation` at which one of `float_arrays` has a value that `flags` exclude."""
    for flag, predicate in (("nnan", np.isnan), ("ninf", np.isinf)):
        if flag in flags:
            evaluation.poison(
                reduce(np.logical_or, map(predicate, float_arrays)), f"a value that violates '{flag}'"
            )


def register_float_op(name: str, function: Formula, *, in_double: bool = False) -> None:
    """Register float `function`. Narrow floats are computed in `f32`, which rounds basic ops correctly."""

    @register_scalar_op(name)
    def formula(evaluation: Evaluation, *data: Data) -> Any:
        if in_double or data[0].itemsize < 4:
            data = tuple(
                [round_float(operand, np.dtype(np.float64 if in_double else np.float32)) for operand in data]
            )
        return function(*data)
