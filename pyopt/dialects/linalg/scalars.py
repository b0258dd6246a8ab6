"""Builders for the scalar ops in the bodies of named ops, selected by element type."""

from collections.abc import Callable, Sequence
from typing import Any

from pyopt.ir import (
    Block,
    ComplexType,
    FloatAttr,
    FloatType,
    IndexType,
    IntegerType,
    Type,
    Value,
    VerifyError,
    f64,
    get_scalar_attr,
    i1,
    i32,
    i64,
    index,
    registry,
)
from pyopt.ir.generic import get_unregistered_op_class

UNARY_FUNCTIONS = "exp log abs ceil floor negf reciprocal round sqrt rsqrt square tanh erf"
_BINARY = {
    # float, integer, i1, complex
    "add": ("arith.addf", "arith.addi", "arith.ori", "complex.add"),
    "sub": ("arith.subf", "arith.subi", "", "complex.sub"),
    "mul": ("arith.mulf", "arith.muli", "arith.andi", "complex.mul"),
    "div": ("arith.divf", "arith.divsi", "", "complex.div"),
    "div_unsigned": ("", "arith.divui", "", ""),
    "max_signed": ("arith.maximumf", "arith.maxsi", "arith.maxsi", ""),
    "min_signed": ("arith.minimumf", "arith.minsi", "arith.minsi", ""),
    "max_unsigned": ("arith.maximumf", "arith.maxui", "arith.maxui", ""),
    "min_unsigned": ("arith.minimumf", "arith.minui", "arith.minui", ""),
    "powf": ("math.powf", "", "", ""),
}
BINARY_FUNCTIONS = " ".join(_BINARY)
ARITIES = dict.fromkeys(UNARY_FUNCTIONS.split(), 1) | dict.fromkeys(_BINARY, 2) | {"select": 3}


def get_cast_op_name(source: Type, target: Type, unsigned: bool) -> str:
    """Return the name of the op that casts a scalar from `source` to `target`, or "" if there is none."""
    if isinstance(source, FloatType):
        if isinstance(target, IntegerType):
            return "arith.fptoui" if unsigned else "arith.fptosi"
        if isinstance(target, FloatType) and source.width != target.width:
            return "arith.extf" if source.width < target.width else "arith.truncf"
    elif isinstance(source, IntegerType):
        if isinstance(target, FloatType):
            return "arith.uitofp" if unsigned else "arith.sitofp"
        if isinstance(target, IntegerType) and source.width > target.width:
            return "arith.trunci"
        if isinstance(target, IntegerType) and source.width < target.width:
            return "arith.extui" if unsigned else "arith.extsi"
    return "arith.index_cast" if {type(source), type(target)} == {IndexType, IntegerType} else ""


class ScalarBuilder:
    """Append scalar ops to `block`. By default `cast` converts to the type of the last block argument."""

    def __init__(self, block: Block, unsigned: bool) -> None:
        self.block = block
        self.unsigned = unsigned

    def emit(self, name: str, operands: Sequence[Value], result_type: Type, **properties: Any) -> Value:
        op_class = registry.find_op(name) or get_unregistered_op_class(name)
        return self.block.insert(op_class.create(list(operands), [result_type], properties, {})).results[0]

    def create_constant(self, value: float, result_type: Type) -> Value:
        return self.emit("arith.constant", (), result_type, value=get_scalar_attr(value, result_type))

    def cast(self, value: Value, target: Type | None = None) -> Value:
        target = target or self.block.arguments[-1].type
        if value.type is target:
            return value
        if name := get_cast_op_name(value.type, target, self.unsigned):
            return self.emit(name, [value], target)
        raise VerifyError(f"cannot convert {value.type} to {target}")

    def apply(self, function: str, *values: Value) -> Value:
        element_type = values[-1].type
        if len(values) == 3:
            return self.emit("arith.select", values, element_type)
        if len(values) == 2:
            type_matches = (
                isinstance(element_type, FloatType),
                isinstance(element_type, IntegerType) and element_type is not i1,
                element_type is i1,
                isinstance(element_type, ComplexType),
            )
            if True in type_matches and (name := _BINARY[function][type_matches.index(True)]):
                return self.emit(name, values, element_type)
        elif isinstance(element_type, FloatType):
            return self._apply_unary(function, values[0])
        raise VerifyError(f"cannot compute '{function}' on elements of type {element_type}")

    def _apply_unary(self, function: str, value: Value) -> Value:
        if function == "square":
            return self.apply("mul", value, value)
        if function == "reciprocal":
            one = self.emit("arith.constant", (), value.type, value=FloatAttr(1, value.type))
            return self.apply("div", one, value)
        name = {"abs": "math.absf", "negf": "arith.negf"}.get(function, f"math.{function}")
        return self.emit(name, [value], value.type)


Formula = Callable[..., Value]
"""A callback that takes a `ScalarBuilder` and the block arguments, and returns the value to yield."""


def build_multiply_add(body: ScalarBuilder, lhs: Value, rhs: Value, out: Value) -> Value:
    return body.apply("add", out, body.apply("mul", body.cast(lhs), body.cast(rhs)))


def build_quantized_multiply_add(
    body: ScalarBuilder, lhs: Value, rhs: Value, lhs_zero_point: Value, rhs_zero_point: Value, out: Value
) -> Value:
    factors = [
        body.apply("sub", body.cast(operand), body.cast(zero_point))
        for operand, zero_point in ((lhs, lhs_zero_point), (rhs, rhs_zero_point))
    ]
    return body.apply("add", out, body.apply("mul", *factors))


def make_pooling_formula(function: str) -> Formula:
    def formula(body: ScalarBuilder, value: Value, window: Value, out: Value) -> Value:
        body.unsigned = function.endswith("_unsigned")
        if body.unsigned and (out.type is i1 or not isinstance(out.type, IntegerType)):
            raise VerifyError(f"cannot compute '{function}' on elements of type {out.type}")
        return body.apply(function, out, body.cast(value))

    return formula


def build_random_uniform(body: ScalarBuilder, low: Value, high: Value, seed: Value, out: Value) -> Value:
    """Return a value in `[low, high]` from two linear congruential steps on `seed`, one per loop index."""

    def advance_state(loop_index: Value, state: Value) -> Value:
        state = body.apply("add", loop_index, state)
        state = body.apply("mul", state, body.cast(body.create_constant(1103515245, i64), i32))
        return body.apply("add", state, body.cast(body.create_constant(12345, i64), i32))

    offset = body.cast(body.create_constant(2**31 - 1, i64), f64)
    column, row = [body.cast(body.emit("linalg.index", (), index, dim=dim), i32) for dim in (1, 0)]
    random_value = body.apply("add", offset, body.cast(advance_state(column, advance_state(row, seed)), f64))
    scale = body.apply("mul", body.apply("sub", high, low), body.create_constant(2.3283064e-10, f64))
    return body.cast(body.apply("add", body.apply("mul", random_value, scale), low))
