"""Semantics of the tosa ops that move elements, compute shapes or hold regions."""

import math
import operator
from collections.abc import Callable
from typing import Any

import numpy as np

from pyopt.dialects import tosa
from pyopt.execute.errors import UndefinedBehavior
from pyopt.execute.machine import Machine, executes
from pyopt.execute.numbers import Data
from pyopt.execute.shaped import concatenate_arrays, expect_type
from pyopt.execute.tosa.formulas import expect_range
from pyopt.execute.values import Array, expect_shape
from pyopt.ir import Op, TensorType, Value


def _get_entries(machine: Machine, value: Value) -> list[int]:
    return list(map(int, machine.defined(machine[value])))


def _make_shape(entries: list[int]) -> Array:
    return Array(np.array(entries, np.int64))


def _register_layout_op[F: Callable[[Machine, Any], Array]](op_class: type[Op]) -> Callable[[F], F]:
    """Register the semantics of `op_class`, and check its result against the result type."""

    def register(function: F) -> F:
        @executes(op_class)
        def execute_layout_op(machine: Machine, op: Op) -> Array:
            result = function(machine, op)
            if isinstance(op.results[0].type, TensorType):
                expect_type(result.shape, op.results[0].type)
            # The result must not share data that the last user of an operand may update.
            return result.copy()

        return function

    return register


@executes(tosa.ConstOp)
def execute_const(machine: Machine, op: tosa.ConstOp) -> Array:
    return machine.get_constant(op.value)


@executes(tosa.ConstShapeOp)
def execute_const_shape(machine: Machine, op: tosa.ConstShapeOp) -> Array:
    return machine.get_constant(op.value)[: op.output.type_as(tosa.ShapeType).rank]


_SHAPE_FUNCTIONS: dict[type[Op], Callable[..., int]] = {
    tosa.AddShapeOp: operator.add,
    tosa.SubShapeOp: operator.sub,
    tosa.MulShapeOp: operator.mul,
    tosa.ModShapeOp: operator.mod,
    tosa.DivFloorShapeOp: operator.floordiv,
    tosa.DivCeilShapeOp: lambda lhs, rhs: -(-lhs // rhs),
    tosa.MaxShapeOp: max,
    tosa.MinShapeOp: min,
    tosa.Exp2ShapeOp: lambda size: 1 << size,
    tosa.Log2FloorShapeOp: lambda size: size.bit_length() - 1,
    tosa.Log2CeilShapeOp: lambda size: (size - 1).bit_length(),
}


@executes(*_SHAPE_FUNCTIONS)
def execute_shape_arithmetic(machine: Machine, op: Op) -> Array:
    operands = [_get_entries(machine, value) for value in op.operands]
    if isinstance(op, tosa.Exp2ShapeOp):
        expect_range(np.array(operands[0]), 0, 62, "an exponent")
    elif len(operands) == 1 or isinstance(op, tosa.ModShapeOp | tosa.DivFloorShapeOp | tosa.DivCeilShapeOp):
        expect_range(np.array(operands[-1]), 1, 2**63 - 1, "a size")
    entries = list(map(_SHAPE_FUNCTIONS[type(op)], *operands))
    expect_range(np.array(entries, object), -(2**63), 2**63 - 1, "a size")
    return _make_shape(entries)


@executes(tosa.ConcatShapeOp)
def execute_concat_shape(machine: Machine, op: Op) -> Array:
    return _make_shape([entry for value in op.operands for entry in _get_entries(machine, value)])


@executes(tosa.SliceShapeOp)
def execute_slice_shape(machine: Machine, op: Op) -> Array:
    entries, (start_index,), (size,) = (_get_entries(machine, value) for value in op.operands)
    expect_range(np.array([start_index, size, start_index + size]), 0, len(entries), "slice bounds")
    return _make_shape(entries[start_index : start_index + size])


@executes(tosa.DimOp)
def execute_dim(machine: Machine, op: tosa.DimOp) -> Array:
    return _make_shape([machine[op.input1].shape[op.axis]])


@_register_layout_op(tosa.IdentityOp)
def execute_identity(machine: Machine, op: tosa.IdentityOp) -> Array:
    return machine[op.input1]


@_register_layout_op(tosa.ReverseOp)
def execute_reverse(machine: Machine, op: tosa.ReverseOp) -> Array:
    return machine[op.input1].rearrange(lambda data: np.flip(data, op.axis))


@_register_layout_op(tosa.TransposeOp)
def execute_transpose(machine: Machine, op: tosa.TransposeOp) -> Array:
    return machine[op.input1].transpose(op.perms)


@_register_layout_op(tosa.TileOp)
def execute_tile(machine: Machine, op: tosa.TileOp) -> Array:
    source, multiples = machine[op.input1], _get_entries(machine, op.multiples)
    expect_range(np.array(multiples), 0, 2**63 - 1, "a multiple")
    machine.check_allocation(list(map(operator.mul, source.shape, multiples)), source.data.dtype)
    return source.rearrange(lambda data: np.tile(data, multiples))


@_register_layout_op(tosa.ConcatOp)
def execute_concat(machine: Machine, op: tosa.ConcatOp) -> Array:
    return concatenate_arrays(machine, machine.get_values(op.inputs), op.axis)


@_register_layout_op(tosa.ReshapeOp)
def execute_reshape(machine: Machine, op: tosa.ReshapeOp) -> Array:
    source, shape = machine[op.input1], _get_entries(machine, op.shape)
    static_product = math.prod(size for size in shape if size != -1)
    shape = [source.data.size // max(static_product, 1) if size == -1 else size for size in shape]
    expect_shape((source.data.size,), (math.prod(shape),), "the element count")
    return source.reshape(shape)


@_register_layout_op(tosa.SliceOp)
def execute_slice(machine: Machine, op: tosa.SliceOp) -> Array:
    source, subscript = machine[op.input1], []
    for start_offset, size, bound in zip(
        _get_entries(machine, op.start), _get_entries(machine, op.size), source.shape
    ):
        end_offset = bound if size == -1 else start_offset + size
        expect_range(np.array([start_offset, end_offset]), 0, bound, "slice bounds")
        subscript.append(slice(start_offset, end_offset))
    return source[tuple(subscript)]


@_register_layout_op(tosa.PadOp)
def execute_pad(machine: Machine, op: tosa.PadOp) -> Array:
    source, padding = machine[op.input1], _get_entries(machine, op.padding)
    expect_range(np.array(padding), 0, 2**63 - 1, "padding")
    shape = machine.check_allocation(
        list(map(sum, zip(padding[::2], source.shape, padding[1::2]))), source.data.dtype
    )
    result = machine[op.pad_const].reshape(()).broadcast(shape).copy()
    result[
        tuple(
            slice(start_offset, start_offset + size) for start_offset, size in zip(padding[::2], source.shape)
        )
    ] = source
    return result


def _get_row_subscript(machine: Machine, op: tosa.GatherOp | tosa.ScatterOp) -> tuple[Data, Data]:
    shape, row_indices = machine[op.values].shape, machine.defined(machine[op.indices])
    expect_shape(row_indices.shape[:1], shape[:1], "the batch of indices")
    expect_range(row_indices.astype(np.int64), 0, shape[1] - 1, "an index")
    return np.arange(len(row_indices))[:, None], row_indices


@_register_layout_op(tosa.GatherOp)
def execute_gather(machine: Machine, op: tosa.GatherOp) -> Array:
    return machine[op.values][_get_row_subscript(machine, op)]


@_register_layout_op(tosa.ScatterOp)
def execute_scatter(machine: Machine, op: tosa.ScatterOp) -> Array:
    result, subscript = machine[op.values].copy(), _get_row_subscript(machine, op)
    expect_shape(machine[op.updates].shape, (*subscript[1].shape, result.shape[2]), "the updates")
    if (np.diff(np.sort(subscript[1])) == 0).any():
        raise UndefinedBehavior("expected distinct indices in each batch, but got a repeated one")
    result[subscript] = machine[op.updates]
    return result


@executes(tosa.IfOp)
def execute_if(machine: Machine, op: tosa.IfOp) -> list[Any]:
    graph = op.then_graph if machine.defined(machine[op.condition]).all() else op.else_graph
    return machine.run_block(graph.entry, machine.get_values(op.inputs))


@executes(tosa.WhileOp)
def execute_while(machine: Machine, op: tosa.WhileOp) -> list[Any]:
    values = machine.get_values(op.inits)
    while machine.defined(machine.run_block(op.before.entry, values)[0]).all():
        values = machine.run_block(op.after.entry, values)
    return values
