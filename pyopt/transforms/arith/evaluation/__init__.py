"""Constant evaluation of arith and math ops on scalars, splats and dense arrays."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any

from pyopt.dialects.ub import POISON
from pyopt.ir import (
    Attribute,
    DenseElementsAttr,
    IntegerAttr,
    IntegerType,
    Op,
    ScalarAttr,
    ShapedType,
    Type,
    get_element_type_or_self,
)
from pyopt.limits import MAX_COMPUTED_BITS
from pyopt.transforms.arith.evaluation import casts, floats, integers

ScalarEvaluator = Callable[..., ScalarAttr | int | tuple[int, int] | None]
"""Takes the op and one scalar per operand. Returns `None` if the result is undefined or is not folded."""

_EVALUATORS: Mapping[str, ScalarEvaluator] = {**integers.EVALUATORS, **floats.EVALUATORS, **casts.EVALUATORS}


def evaluate_op(op: Op, operands: Sequence[Attribute | None]) -> Sequence[Attribute] | None:
    """Return the constant results of `op` for `operands`, in which `None` is a non-constant, or `None`."""
    evaluator = _EVALUATORS.get(op.name)
    if evaluator is None:
        return None
    if POISON in operands:
        return [POISON] * len(op.results)
    if None in operands or any(_exceeds_width_limit(value.type) for value in (*op.operands, *op.results)):
        return None
    if all(isinstance(operand, ScalarAttr) for operand in operands):
        return _evaluate_scalars(evaluator, op, operands)
    arrays = [operand for operand in operands if isinstance(operand, DenseElementsAttr)]
    result_types = [
        result_type
        for result_type in op.result_types
        if isinstance(result_type, ShapedType) and result_type.is_static
    ]
    if len(arrays) < len(operands) or len(result_types) < len(op.results):
        return None
    element_count = 1 if all(array.is_splat for array in arrays) else result_types[0].element_count
    element_results = []
    for element_index in range(element_count):
        if (
            scalars := _evaluate_scalars(evaluator, op, [array.get_scalar(element_index) for array in arrays])
        ) is None:
            return None
        element_results.append(scalars)
    return [
        DenseElementsAttr.from_scalars(result_type, [scalars[result_index] for scalars in element_results])
        for result_index, result_type in enumerate(result_types)
    ]


def _exceeds_width_limit(value_type: Type) -> bool:
    return (
        isinstance(element_type := get_element_type_or_self(value_type), IntegerType)
        and element_type.width > MAX_COMPUTED_BITS
    )


def _evaluate_scalars(evaluator: ScalarEvaluator, op: Op, operands: Sequence[Any]) -> list[ScalarAttr] | None:
    evaluation_result = evaluator(op, *operands)
    if evaluation_result is None:
        return None
    result_values = evaluation_result if isinstance(evaluation_result, tuple) else (evaluation_result,)
    return [
        _to_scalar_attr(result_value, result.type) for result_value, result in zip(result_values, op.results)
    ]


def _to_scalar_attr(number: ScalarAttr | int, result_type: Type) -> ScalarAttr:
    return IntegerAttr(number, get_element_type_or_self(result_type)) if isinstance(number, int) else number
