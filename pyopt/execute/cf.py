"""Semantics of the cf dialect."""

from pyopt.dialects import cf
from pyopt.execute.errors import FailedAssertion
from pyopt.execute.machine import Machine, executes


@executes(cf.AssertOp)
def execute_assert(machine: Machine, op: cf.AssertOp) -> None:
    if not machine.get_integer(op.arg):
        raise FailedAssertion(op.msg)


@executes(cf.BranchOp)
def execute_branch(machine: Machine, op: cf.BranchOp) -> int:
    return 0


@executes(cf.CondBranchOp)
def execute_cond_branch(machine: Machine, op: cf.CondBranchOp) -> int:
    return 0 if machine.get_integer(op.condition) else 1


@executes(cf.SwitchOp)
def execute_switch(machine: Machine, op: cf.SwitchOp) -> int:
    flag = machine.get_integer(op.flag)
    return next(
        (value_index for value_index, (case_value, _) in enumerate(op.cases, 1) if case_value == flag), 0
    )
