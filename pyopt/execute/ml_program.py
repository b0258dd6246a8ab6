"""Semantics of tensor globals, which are stored like the globals of the memref dialect."""

from pyopt.dialects import ml_program
from pyopt.dialects.global_like import GlobalLike
from pyopt.execute.machine import Machine, executes
from pyopt.execute.memref import get_global_buffer
from pyopt.execute.shaped import expect_type
from pyopt.execute.values import Array, Buffer, expect_shape
from pyopt.ir import Op


def _get_accessed_buffer(machine: Machine, op: Op) -> Buffer:
    global_op = machine.lookup_symbol(op, op.properties["symbol"])
    assert isinstance(global_op, GlobalLike)
    return get_global_buffer(machine, global_op)


@executes(ml_program.GlobalLoadOp, ml_program.GlobalLoadConstOp)
def execute_global_load(machine: Machine, op: Op) -> Array:
    buffer = _get_accessed_buffer(machine, op)
    expect_type(buffer.shape, op.results[0].type)
    machine.record_load(buffer, ...)
    return buffer.contents.copy()


@executes(ml_program.GlobalStoreOp)
def execute_global_store(machine: Machine, op: Op) -> None:
    buffer, tensor = _get_accessed_buffer(machine, op), machine[op.operands[0]]
    expect_shape(tensor.shape, buffer.shape, "the stored tensor")
    machine.store(buffer, ..., tensor)
