"""Semantics of the func dialect."""

from typing import Any

from pyopt.dialects.func import CallIndirectOp, CallOp, ConstantOp
from pyopt.execute.machine import Machine, executes
from pyopt.execute.runtime import call_external
from pyopt.ir import Op


@executes(CallOp, CallIndirectOp)
def execute_call(machine: Machine, op: CallOp | CallIndirectOp) -> list[Any]:
    callee = machine.lookup_symbol(op, op.callee) if isinstance(op, CallOp) else machine.values[op.callee]
    if callee.regions[0].blocks:
        return machine.call(callee, machine.get_values(op.arguments))
    return call_external(machine, callee.properties["sym_name"], op.arguments, op.result_types)


@executes(ConstantOp)
def execute_constant(machine: Machine, op: ConstantOp) -> Op:
    return machine.lookup_symbol(op, op.function)
