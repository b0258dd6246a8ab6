"""Semantics of the builtin dialect."""

from pyopt.dialects.builtin import UnrealizedConversionCastOp
from pyopt.execute.errors import UnsupportedOpError
from pyopt.execute.machine import Machine, executes
from pyopt.execute.numbers import wrap_to_type
from pyopt.execute.shaped import expect_type
from pyopt.execute.values import Array, Datum
from pyopt.ir import (
    IntegerType,
    MemRefType,
    TensorType,
    Type,
    clone_with_element_type,
    get_element_type_or_self,
)
lazy from pyopt.dialects.iree_tensor_ext import DispatchTensorType


def _differ_only_in_signedness(source: Type, target: Type) -> bool:
    lhs, rhs = get_element_type_or_self(source), get_element_type_or_self(target)
    return (
        isinstance(lhs, IntegerType)
        and isinstance(rhs, IntegerType)
        and lhs.width == rhs.width > 1
        and isinstance(source, IntegerType | TensorType)
        and clone_with_element_type(source, rhs) is target
    )


@executes(UnrealizedConversionCastOp)
def execute_unrealized_conversion_cast(machine: Machine, op: UnrealizedConversionCastOp) -> Datum:
    """Execute `op`, a cast of signedness, of a dispatch tensor to a memref, or between tensor and shard."""
    match op.operand_types, op.result_types:
        case [DispatchTensorType(_, tensor)], [MemRefType() as value_type] if (
            value_type.element_type is tensor.element_type
        ):
            expect_type(machine.get_buffer(op.operands[0]).shape, value_type)
            return machine.get_buffer(op.operands[0])
        case [TensorType() as source], [TensorType() as result] if (
            machine.device and source.element_type is result.element_type
        ):
            return machine[op.operands[0]]
        case [source_type], [result_type] if _differ_only_in_signedness(source_type, result_type):
            operand = machine[op.operands[0]].copy()
            return Array(wrap_to_type(operand.data, get_element_type_or_self(result_type)), operand.undefined)
    raise UnsupportedOpError(f"cannot run '{op.name}'")
