"""Builds arith and math ops from Python expressions: `(x * x + 1).apply("math.sqrt")`.

Ops are created in Python's evaluation order. A Python number becomes a constant of the other operand's type.
"""

from collections.abc import Callable, Iterable
from typing import Any

from pyopt.dialects import arith
from pyopt.ir import (
    ContainerType,
    FloatType,
    IntegerType,
    Op,
    ShapedType,
    Type,
    Value,
    clone_with_element_type,
    get_bit_width,
    get_element_type_or_self,
    i1,
    registry,
)
from pyopt.ir.floats import FloatFormat
from pyopt.rewrite import Rewriter

type Inserter = Callable[[Op], Value]
"""Inserts a detached op and returns its result, as `Rewriter.value` does."""


class Expr:
    """A scalar, vector or tensor `value`. Its operators create elementwise ops with `insert`."""

    def __init__(self, value: Value, insert: Inserter) -> None:
        self.value = value
        self.insert = insert

    @property
    def element_type(self) -> Type:
        return get_element_type_or_self(self.value.type)

    @property
    def float_format(self) -> FloatFormat:
        assert isinstance(self.element_type, FloatType)
        return self.element_type.format

    def create_constant(self, number: float, element_type: Type | None = None) -> Expr:
        """Return `number` with the shape of this value, and with `element_type` or this value's."""
        result_type = clone_with_element_type(self.value.type, element_type or self.element_type)
        return Expr(self.insert(arith.ConstantOp.build(number, result_type)), self.insert)

    def _to_expr(self, operand: Expr | float) -> Expr:
        return operand if isinstance(operand, Expr) else self.create_constant(operand)

    def apply(self, name: str, *others: Expr | float, result: Type | None = None, **properties: Any) -> Expr:
        """Return the op `name` applied to this value and `others`.

        `result` is the result's element type, by default this value's. Empty `properties` are omitted.
        """
        op_class = registry.find_op(name)
        assert op_class is not None, name
        operands = [self.value, *(self._to_expr(operand).value for operand in others)]
        result_type = clone_with_element_type(self.value.type, result or self.element_type)
        properties = {key: value for key, value in properties.items() if value}
        return Expr(self.insert(op_class.create(operands, [result_type], properties, {})), self.insert)

    def _apply_arithmetic(self, stem: str, other: Expr | float) -> Expr:
        return self.apply(f"arith.{stem}{'f' if isinstance(self.element_type, FloatType) else 'i'}", other)

    def compare(self, predicate: str, other: Expr | float) -> Expr:
        name = "arith.cmpf" if isinstance(self.element_type, FloatType) else "arith.cmpi"
        return self.apply(name, other, result=i1, predicate=predicate)

    def select(self, if_true: Expr | float, if_false: Expr | float) -> Expr:
        """Return `if_true` where this condition holds, else `if_false`. At most one may be a number."""
        typed_operand = if_true if isinstance(if_true, Expr) else if_false
        assert isinstance(typed_operand, Expr)
        return self.apply(
            "arith.select",
            typed_operand._to_expr(if_true),
            typed_operand._to_expr(if_false),
            result=typed_operand.element_type,
        )

    def copy_sign(self, sign: Expr) -> Expr:
        return self.apply("math.copysign", sign)

    def bitcast(self, element_type: Type | None = None) -> Expr:
        """Return the bits of this value as `element_type`, by default a signless integer."""
        return self.apply("arith.bitcast", result=element_type or IntegerType(get_bit_width(self.value.type)))

    def resize_float(self, element_type: Type, **properties: Any) -> Expr:
        """Return this float extended or rounded to `element_type`, which has another width or is its own."""
        if element_type is self.element_type:
            return self
        is_wider = get_bit_width(element_type) > get_bit_width(self.element_type)
        return self.apply("arith.extf" if is_wider else "arith.truncf", result=element_type, **properties)

    def __add__(self, other: Expr | float) -> Expr:
        return self._apply_arithmetic("add", other)

    def __sub__(self, other: Expr | float) -> Expr:
        return self._apply_arithmetic("sub", other)

    def __rsub__(self, other: float) -> Expr:
        return self.create_constant(other) - self

    def __mul__(self, other: Expr | float) -> Expr:
        return self._apply_arithmetic("mul", other)

    def __truediv__(self, other: Expr | float) -> Expr:
        return self.apply("arith.divf", other)

    def __rtruediv__(self, other: float) -> Expr:
        return self.create_constant(other) / self

    def __neg__(self) -> Expr:
        return self.apply("arith.negf")

    def __abs__(self) -> Expr:
        return self.apply("math.absf")

    def __and__(self, other: Expr | int) -> Expr:
        return self.apply("arith.andi", other)

    def __or__(self, other: Expr | int) -> Expr:
        return self.apply("arith.ori", other)

    def __lshift__(self, other: Expr | int) -> Expr:
        return self.apply("arith.shli", other)

    def __rshift__(self, other: Expr | int) -> Expr:
        return self.apply("arith.shrui", other)


def wrap_values(values: Iterable[Value], inserter: Inserter) -> list[Expr]:
    return [Expr(value, inserter) for value in values]


def has_static_shapes(op: Op) -> bool:
    """Return whether a constant can have the type of each operand of `op`."""
    return all(
        not isinstance(value_type, ContainerType)
        or (isinstance(value_type, ShapedType) and None not in value_type.shape)
        for value_type in op.operand_types
    )


def replace_with_expansion(op: Op, expand: Callable[..., Expr], rewriter: Rewriter) -> list[Op]:
    """Replace `op` with `expand(op, *operands)`, and return the ops that this created."""
    builder, created_ops = rewriter.before(op), []

    def insert_op(new_op: Op) -> Value:
        created_ops.append(new_op)
        return builder.value(new_op)

    rewriter.replace(op, [expand(op, *wrap_values(op.operands, insert_op)).value])
    return created_ops
