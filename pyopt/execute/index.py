"""Semantics of the index dialect, with 64-bit indices."""

from pyopt.dialects import index as index_ops
from pyopt.execute.arith import execute_constant
from pyopt.execute.machine import Machine, executes
from pyopt.execute.numbers import Data, to_signed, wrap_to_type
from pyopt.execute.scalars import Evaluation, formulas, register_scalar_op
from pyopt.execute.values import Array
from pyopt.ir import IntegerAttr, IntegerType, index
from pyopt.ir.dialect import Dialect

executes(index_ops.ConstantOp, index_ops.BoolConstantOp, elementwise=True)(execute_constant)


@executes(index_ops.SizeOfOp, elementwise=True)
def execute_sizeof(machine: Machine, op: index_ops.SizeOfOp) -> Array:
    return machine.get_constant(IntegerAttr(index.width, index))


@register_scalar_op("index.casts", "index.castu")
def _cast_integer(evaluation: Evaluation, a: Data) -> Data:
    bits = evaluation.unsigned(a)
    if evaluation.op.name == "index.castu":
        return bits
    # The operand may have an unsigned type, whose elements are not stored sign-extended.
    return to_signed(wrap_to_type(bits, IntegerType(evaluation.width)))


for _name, _op_class in Dialect.get("index").ops.items():
    if issubclass(_op_class, index_ops.BinaryOp | index_ops.CmpOp):
        register_scalar_op(_name)(formulas[_op_class.arith_name])
