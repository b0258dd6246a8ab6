"""Materialization and matching of arith constants."""

from pyopt.dialects import arith
from pyopt.ir import (
    ArrayAttr,
    Attribute,
    ComplexType,
    ContainerType,
    IntegerAttr,
    Op,
    ShapedType,
    Type,
    TypedAttr,
    Value,
    get_splat_attr,
)
from pyopt.rewrite import register_constant_materializer
lazy from pyopt.dialects import ub
lazy from pyopt.dialects.complex import ConstantOp as ComplexConstantOp


@register_constant_materializer
def _materialize_constant(attribute: Attribute, result_type: Type) -> Op | None:
    if attribute is ub.POISON:
        return ub.PoisonOp(result=result_type)
    if isinstance(attribute, ArrayAttr) and isinstance(result_type, ComplexType):
        return ComplexConstantOp(value=attribute, result=result_type)
    if isinstance(attribute, TypedAttr):
        return arith.ConstantOp.create([], (attribute.type,), {"value": attribute}, {})
    return None


def get_scalar_or_splat_attr(number: float, result_type: Type) -> TypedAttr | None:
    """Return `number` as a constant of `result_type`, or `None` if that type has no static shape."""
    if isinstance(result_type, ContainerType) and not (
        isinstance(result_type, ShapedType) and result_type.is_static
    ):
        return None
    return get_splat_attr(number, result_type)


def is_constant_int_value(value: Value, number: int) -> bool:
    """Return whether `value` is a scalar or splat constant with the bit pattern of `number`."""
    scalar = arith.get_constant_scalar(value)
    return isinstance(scalar, IntegerAttr) and scalar is IntegerAttr(number, scalar.type)


def match_bitwise_not(value: Value) -> Value | None:
    """Return `x` if `value` is `xori(x, -1)`, or `None`."""
    op = value.op
    return op.lhs if isinstance(op, arith.XOrIOp) and is_constant_int_value(op.rhs, -1) else None
