"""Semantics of the ub dialect."""

from pyopt.dialects import ub
from pyopt.execute.errors import UndefinedBehavior, UnsupportedOpError
from pyopt.execute.machine import Machine, executes
from pyopt.execute.values import Array
from pyopt.ir import ContainerType, TensorType, VectorType


@executes(ub.PoisonOp, elementwise=True)
def execute_poison(machine: Machine, op: ub.PoisonOp) -> Array:
    value_type = op.result.type
    if isinstance(value_type, ContainerType) and not (
        isinstance(value_type, TensorType | VectorType) and value_type.is_static
    ):
        raise UnsupportedOpError(
            f"expected a scalar, or a static tensor or vector type for poison, but got {value_type}"
        )
    return machine.make_undefined(op, "poison", value_type, machine.get_shape(value_type))


@executes(ub.UnreachableOp)
def execute_unreachable(machine: Machine, op: ub.UnreachableOp) -> None:
    raise UndefinedBehavior("the run reaches code that is marked as unreachable")
