"""The functions of executables. To compare two, their bindings and constants become arguments."""

from collections.abc import Hashable, Sequence
from typing import Any

from pyopt.dialects import hal
from pyopt.dialects.func import FuncOp, ReturnOp
from pyopt.dialects.function_like import FunctionLike
from pyopt.dialects.iree_tensor_ext import DispatchTensorType
from pyopt.execute.comparison import pairing
from pyopt.execute.errors import UnsupportedOpError
from pyopt.execute.flow import run_grid
from pyopt.execute.iree_tensor_ext import resolve_shape
from pyopt.execute.machine import Machine, executes
from pyopt.execute.memref import copy_to_new_buffer
from pyopt.execute.programs import Program
from pyopt.execute.values import Buffer, Datum, expect_shape, make_index_array
from pyopt.ir import Block, FunctionType, IntegerAttr, Op, Region, Type

_GRID = (2, 3, 2)
"""A distributed function must work on any grid. On this one, workgroups get unequal shares."""


def _get_slot(op: Op) -> Hashable:
    if isinstance(op, hal.ConstantLoadOp):
        return op.position
    assert isinstance(op, hal.SubspanOp)
    offset = op.byte_offset and op.byte_offset.constant
    if op.byte_offset and not isinstance(offset, IntegerAttr):
        raise UnsupportedOpError("cannot run a binding whose offset is not a constant")
    return op.set_number, op.binding, offset.value if isinstance(offset, IntegerAttr) else 0


def _create_slot_table(_: None) -> dict[Hashable, Any]:
    """Return an empty table for the value of each slot in one run."""
    return {}


def _get_bound_value(machine: Machine, op: Op) -> Any:
    if (datum := machine.get_cached(_create_slot_table, None).get(_get_slot(op))) is None:
        raise UnsupportedOpError(
            f"cannot run '{op.name}': its interface slot has no bound value: {_get_slot(op)}"
        )
    return datum


executes(hal.ConstantLoadOp)(_get_bound_value)


@executes(hal.SubspanOp)
def execute_subspan(machine: Machine, op: hal.SubspanOp) -> Buffer:
    buffer: Buffer = _get_bound_value(machine, op)
    tensor = op.result.type_as(DispatchTensorType).tensor
    expect_shape(buffer.shape, resolve_shape(machine, tensor, op.dims), "the binding")
    return buffer


def _get_slot_types(
    function: FunctionLike,
) -> tuple[dict[Hashable, Type], dict[Hashable, tuple[Hashable, int]]]:
    """Return the type of each slot, and the binding and dimension of each constant that is a binding's
    size.
    """
    slot_types: dict[Hashable, Type] = {
        ("argument", argument.index): argument.type for argument in function.body.entry.arguments
    }
    sizes: dict[Hashable, tuple[Hashable, int]] = {}
    for op in function.walk_materialized():
        if isinstance(op, hal.ConstantLoadOp | hal.SubspanOp):
            if slot_types.setdefault(_get_slot(op), op.result.type) is not op.result.type:
                raise UnsupportedOpError(
                    f"expected one type for each binding or constant, but got {slot_types[_get_slot(op)]}"
                    f" and {op.result.type}"
                )
        if isinstance(op, hal.SubspanOp):
            shape = op.result.type_as(DispatchTensorType).tensor.shape
            for dim, size in zip([dim for dim, size in enumerate(shape) if size is None], op.dims):
                if isinstance(size.op, hal.ConstantLoadOp):
                    sizes.setdefault(_get_slot(size.op), (_get_slot(op), dim))
    return {slot: value_type for slot, value_type in slot_types.items() if slot not in sizes}, sizes


def _wrap_with_interface(program: Program, reference: FunctionLike) -> Program:
    """Return a program that takes the slots of `reference` and returns the contents of its bindings."""
    function, (slot_types, sizes) = program.function, _get_slot_types(reference)

    def run_entry_point(machine: Machine, inputs: list[Any]) -> Sequence[Datum]:
        slot_values = machine.get_cached(_create_slot_table, None)
        for (slot, value_type), array in zip(slot_types.items(), inputs):
            is_binding = isinstance(value_type, DispatchTensorType)
            slot_values[slot] = (
                copy_to_new_buffer(machine, _get_host_type(value_type), array) if is_binding else array
            )
        slot_values.update(
            {
                slot: make_index_array(slot_values[binding].shape[dim])
                for slot, (binding, dim) in sizes.items()
            }
        )
        arguments = [slot_values["argument", value.index] for value in function.body.entry.arguments]
        run_grid(machine, function.body, lambda: machine.call(function, arguments), _GRID)
        return [datum for datum in slot_values.values() if isinstance(datum, Buffer)]

    host_types = list(map(_get_host_type, slot_types.values()))
    block = Block(host_types)
    block.insert(ReturnOp())
    signature = FunctionType(host_types, ())
    wrapper = FuncOp(
        sym_name=function.sym_name, function_type=signature, body=Region(block), location=function.location
    )
    return Program(wrapper, program.symbols, run_entry_point)


def _get_host_type(value_type: Type) -> Type:
    return value_type.tensor if isinstance(value_type, DispatchTensorType) else value_type


@pairing
def _pair_entry_points(before: Program, after: Program) -> tuple[Program, Program] | None:
    functions = before.function, after.function
    if before.function.function_type.results or not any(
        op.dialect == "hal" for function in functions for op in function.walk_materialized()
    ):
        return None
    return _wrap_with_interface(before, before.function), _wrap_with_interface(after, before.function)
