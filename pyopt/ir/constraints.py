"""Type constraints for operands and results."""

from collections.abc import Callable

from pyopt.ir.interning import Type
from pyopt.ir.types import (
    ContainerType,
    FloatType,
    IntegerType,
    MemRefType,
    TensorType,
    UnrankedMemRefType,
    UnrankedTensorType,
    VectorType,
    index,
)


class Constraint:
    """A predicate on types, with a `description` for diagnostics. `|` returns the union of two."""

    def __init__(self, description: str, accepts: Callable[[Type], bool]) -> None:
        self.description = description
        self.accepts = accepts

    def __or__(self, other: Constraint) -> Constraint:
        return Constraint(
            f"{self.description} or {other.description}",
            lambda value_type: self.accepts(value_type) or other.accepts(value_type),
        )

    def with_element_constraint(self, element: Constraint | Type) -> Constraint:
        """Return this container constraint, restricted to element types that satisfy `element`."""
        element_constraint = to_constraint(element)
        return Constraint(
            f"{self.description} whose elements are each {element_constraint.description}",
            lambda value_type: (
                self.accepts(value_type)
                and isinstance(value_type, ContainerType)
                and element_constraint.accepts(value_type.element_type)
            ),
        )


def make_class_constraint(description: str, *classes: type[Type]) -> Constraint:
    return Constraint(description, lambda value_type: isinstance(value_type, classes))


def to_constraint(allowed: Constraint | Type) -> Constraint:
    return (
        allowed
        if isinstance(allowed, Constraint)
        else Constraint(str(allowed), lambda value_type: value_type is allowed)
    )


def make_elementwise_constraint(element: Constraint | Type) -> Constraint:
    """Return a constraint that accepts `element`, or a vector or tensor of it."""
    element_constraint = to_constraint(element)
    container_classes = (VectorType, TensorType, UnrankedTensorType)
    return Constraint(
        f"{element_constraint.description}, or a vector or tensor of that",
        lambda value_type: element_constraint.accepts(
            value_type.element_type if isinstance(value_type, container_classes) else value_type
        ),
    )


ANY = Constraint("any type", lambda t: True)
INTEGER = make_class_constraint("an integer", IntegerType)
SIGNLESS_INTEGER = Constraint("a signless integer", lambda t: isinstance(t, IntegerType) and not t.signedness)
INTEGER_OR_INDEX = SIGNLESS_INTEGER | to_constraint(index)
FLOAT = make_class_constraint("a float", FloatType)
VECTOR = make_class_constraint("a vector", VectorType)
RANKED_TENSOR = make_class_constraint("a ranked tensor", TensorType)
TENSOR = make_class_constraint("a tensor", TensorType, UnrankedTensorType)
RANKED_MEMREF = make_class_constraint("a ranked memref", MemRefType)
MEMREF = make_class_constraint("a memref", MemRefType, UnrankedMemRefType)
CONTAINER = make_class_constraint("a tensor, memref or vector", ContainerType)
