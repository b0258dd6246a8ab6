"""The types and attributes. A handle maps to a list of payload ops, payload values or parameters."""

from functools import lru_cache
from typing import Any, Self

from pyopt.ir import (
    AffineMap,
    Attribute,
    IntegerAttr,
    IntegerType,
    Op,
    OpaqueType,
    ParseError,
    StringAttr,
    Type,
    Value,
    registry,
)
from pyopt.ir.constraints import Constraint
from pyopt.ir.interning import AsmFormatter
from pyopt.syntax import builds, register_dialect_syntax

MappedValue = Op | Value | Attribute
"""One element of the payload of a handle."""

any_op = OpaqueType("!transform.any_op")
any_value = OpaqueType("!transform.any_value")
any_param = OpaqueType("!transform.any_param")
pdl_operation = OpaqueType("!pdl.operation")

_ENTITY_CLASSES: dict[Type, type[MappedValue]] = {
    any_op: Op,
    pdl_operation: Op,
    any_value: Value,
    any_param: Attribute,
    OpaqueType("!transform.affine_map"): AffineMap,
    OpaqueType("!transform.type"): Type,
}


class OperationType(Type):
    """`!transform.op<"name">`: a handle to ops named `op_name`."""

    __match_args__ = ("op_name",)
    op_name: str

    def __new__(cls, op_name: str) -> Self:
        return cls.intern(op_name)

    def format_asm(self, nested: AsmFormatter) -> str:
        return f"!transform.op<{StringAttr(self.op_name)}>"


class ParamType(Type):
    """`!transform.param<type>`: a parameter that holds integers of `element_type`."""

    __match_args__ = ("element_type",)
    element_type: Type

    def __new__(cls, element_type: Type) -> Self:
        return cls.intern(element_type)

    def format_asm(self, nested: AsmFormatter) -> str:
        return f"!transform.param<{nested(self.element_type)}>"


register_dialect_syntax("!transform.op", "transform_op_type")
register_dialect_syntax("!transform.param", "transform_param_type")
builds("transform_op_type")(OperationType)


@builds("transform_param_type")
def _build_param_type(element_type: Type) -> Type:
    if not isinstance(element_type, IntegerType):
        raise ParseError(f"expected an integer type in '!transform.param', but got {element_type}")
    return ParamType(element_type)


class ParamOperandAttr(Attribute):
    """A pass option value that refers to the parameter operand `operand_index`."""

    __match_args__ = ("operand_index",)
    operand_index: int

    def __new__(cls, operand_index: int) -> Self:
        return cls.intern(operand_index)

    def format_asm(self, nested: AsmFormatter) -> str:
        return f"#transform.param_operand<index = {self.operand_index} : i64>"


register_dialect_syntax("#transform.param_operand", "transform_operand_marker")


@builds("transform_operand_marker")
def _build_param_operand(operand_index: Attribute) -> ParamOperandAttr:
    if not isinstance(operand_index, IntegerAttr):
        raise ParseError(f"expected 'index' to be an integer, but got {operand_index}")
    return ParamOperandAttr(operand_index.value)


def get_entity_class(handle_type: Type) -> type[MappedValue] | None:
    """Return the class that `handle_type` holds (`Op`, `Value` or `Attribute`), or `None` for other types."""
    if isinstance(handle_type, OperationType):
        return Op
    entity_class = IntegerAttr if isinstance(handle_type, ParamType) else _ENTITY_CLASSES.get(handle_type)
    return Attribute if entity_class and issubclass(entity_class, Attribute) else entity_class


def can_hold_entity(handle_type: Type, entity: MappedValue) -> bool:
    """Return whether a handle of `handle_type` may hold `entity`."""
    if isinstance(handle_type, OperationType):
        return isinstance(entity, Op) and has_op_name(entity, handle_type.op_name)
    if isinstance(handle_type, ParamType):
        return isinstance(entity, IntegerAttr) and entity.type is handle_type.element_type
    return isinstance(entity, _ENTITY_CLASSES.get(handle_type, ()))


def has_op_name(op: Op, name: str) -> bool:
    """Return whether `name` is the name of `op` in any MLIR release."""
    if op.name == name or (op.source_version_class is not None and op.source_version_class.name == name):
        return True
    return any(
        type(op) is legacy_class.current and legacy_class.can_represent(op)
        for legacy_class in _get_legacy_op_classes(name)
    )


@lru_cache(maxsize=256)
def _get_legacy_op_classes(name: str) -> list[Any]:
    """Return the legacy op classes named `name`, or none if a current op has that name.

    They are untyped here, since a higher layer declares them.
    """
    return [] if registry.find_op(name) else registry.find_legacy_ops(name)


OP_HANDLE = Constraint("a handle to ops", lambda handle_type: get_entity_class(handle_type) is Op)
VALUE_HANDLE = Constraint("a handle to values", lambda handle_type: get_entity_class(handle_type) is Value)
PARAMETER = Constraint("a parameter", lambda handle_type: get_entity_class(handle_type) is Attribute)
ANY_HANDLE = Constraint(
    "a handle or a parameter", lambda handle_type: get_entity_class(handle_type) is not None
)


def make_op_handle_constraint(*names: str) -> Constraint:
    """Return a constraint that accepts `!transform.op<"name">` for each name in `names`."""
    operation_types = [OperationType(name) for name in names]
    return Constraint(str(operation_types[0]), lambda handle_type: handle_type in operation_types)
