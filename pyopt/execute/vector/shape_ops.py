"""Ops that make vectors and move their elements."""

from collections.abc import Callable, Sequence

import numpy as np

from pyopt.execute.machine import VSCALE, Machine, executes
from pyopt.execute.numbers import Data, reinterpret_bits, round_float, to_unsigned, wrap_to_type
from pyopt.execute.runtime import format_number, print_text, print_value
from pyopt.execute.tensor import execute_from_elements
from pyopt.execute.values import Array, Subscript, assemble_arrays, get_slice_subscript, make_index_array
from pyopt.ir import (
    IntegerType,
    IntOrValue,
    Op,
    Value,
    VectorType,
    get_bit_width,
    get_element_type_or_self,
    index,
)
lazy from pyopt.dialects import vector as vector_ops

_PUNCTUATION = {"newline": "\n", "comma": ", ", "open": "( ", "close": " )", "no_punctuation": ""}

executes("vector.from_elements")(execute_from_elements)


def _get_result_shape(machine: Machine, op: Op) -> tuple[int, ...]:
    return machine.get_shape(op.results[0].type)


def _make_poison(machine: Machine, op: Op) -> Array:
    description = "poison from a position outside the vector"
    return machine.make_undefined(op, description, op.results[0].type, _get_result_shape(machine, op))


@executes("vector.vscale", elementwise=True)
def execute_vscale(machine: Machine, op: Op) -> Array:
    return make_index_array(VSCALE)


@executes("vector.step")
def execute_step(machine: Machine, op: Op) -> Array:
    return Array(np.arange(*_get_result_shape(machine, op), dtype=np.int64))


@executes("vector.broadcast")
def execute_broadcast(machine: Machine, op: Op) -> Array:
    return machine[op.operands[0]].broadcast(_get_result_shape(machine, op))


@executes("vector.shape_cast")
def execute_shape_cast(machine: Machine, op: Op) -> Array:
    return machine[op.operands[0]].reshape(_get_result_shape(machine, op))


@executes("vector.transpose")
def execute_transpose(machine: Machine, op: vector_ops.TransposeOp) -> Array:
    return machine[op.vector].transpose(op.permutation)


@executes("vector.to_elements")
def execute_to_elements(machine: Machine, op: Op) -> list[Array]:
    flat_vector = machine[op.operands[0]].reshape([-1])
    return [flat_vector[element_index] for element_index in range(len(op.results))]


def _get_position(machine: Machine, base: Value, position: Sequence[IntOrValue]) -> Subscript | None:
    """Return the subscript for `position`, or `None` if it is poison or outside the vector `base`."""
    subscript = []
    for entry, size in zip(position, machine[base].shape):
        if not isinstance(entry, int) and machine[entry].drop_empty_mask().undefined is not None:
            return None
        subscript.append(machine.get_integer(entry))
        if not 0 <= subscript[-1] < size:
            return None
    return (*subscript, ...)


@executes("vector.extract")
def execute_extract(machine: Machine, op: vector_ops.ExtractOp) -> Array:
    if (subscript := _get_position(machine, op.source, op.position)) is None:
        return _make_poison(machine, op)
    return machine[op.operands[0]][subscript].reshape(_get_result_shape(machine, op)).drop_empty_mask()


def _insert_at(machine: Machine, op: Op, subscript: Subscript) -> Array:
    result = machine[op.operands[1]].copy()
    result[subscript] = machine[op.operands[0]].reshape(result[subscript].shape)
    return result


@executes("vector.insert")
def execute_insert(machine: Machine, op: vector_ops.InsertOp) -> Array:
    subscript = _get_position(machine, op.dest, op.position)
    return _make_poison(machine, op) if subscript is None else _insert_at(machine, op, subscript)


def _get_slice(base: Array, offsets: Sequence[int], slice_shape: tuple[int, ...]) -> Subscript:
    """Return the subscript of the slice of `base` with `slice_shape` at `offsets`. All strides are 1."""
    rank = len(base.shape)
    sizes = [1] * (rank - len(slice_shape)) + list(slice_shape)
    return get_slice_subscript(base.shape, [*offsets, *[0] * (rank - len(offsets))], sizes, [1] * rank)


@executes("vector.extract_strided_slice")
def execute_extract_slice(machine: Machine, op: vector_ops.ExtractStridedSliceOp) -> Array:
    source = machine[op.operands[0]]
    return source[_get_slice(source, op.offsets, _get_result_shape(machine, op))].drop_empty_mask()


@executes("vector.insert_strided_slice")
def execute_insert_slice(machine: Machine, op: vector_ops.InsertStridedSliceOp) -> Array:
    source, base = machine.get_values(op.operands)
    return _insert_at(machine, op, _get_slice(base, op.offsets, source.shape))


@executes("vector.shuffle")
def execute_shuffle(machine: Machine, op: vector_ops.ShuffleOp) -> Array:
    """Execute the `vector.shuffle` `op`. The mask index -1 selects poison, which is appended last."""
    arrays = [vector.rearrange(np.atleast_1d) for vector in machine.get_values(op.operands)]
    entries = assemble_arrays(np.concatenate, [*arrays, _make_poison(machine, op)])
    return entries[list(op.mask)].drop_empty_mask()


@executes("vector.interleave")
def execute_interleave(machine: Machine, op: Op) -> Array:
    stacked_pairs = assemble_arrays(lambda arrays: np.stack(arrays, -1), machine.get_values(op.operands))
    return stacked_pairs.reshape(_get_result_shape(machine, op))


@executes("vector.deinterleave")
def execute_deinterleave(machine: Machine, op: Op) -> list[Array]:
    return [machine[op.operands[0]][..., start_index::2] for start_index in (0, 1)]


@executes("vector.bitcast")
def execute_bitcast(machine: Machine, op: Op) -> Array:
    """Execute the `vector.bitcast` `op`. The first element holds the least significant bits."""
    source, shape = machine[op.operands[0]], _get_result_shape(machine, op)
    source_type, target_type = (
        get_element_type_or_self(op.operands[0].type),
        get_element_type_or_self(op.results[0].type),
    )
    source_width, target_width = get_bit_width(source_type), get_bit_width(target_type)
    unsigned_values = to_unsigned(
        reinterpret_bits(source.data, source_type, IntegerType(source_width)), source_width
    ).astype(object)
    bits = (unsigned_values.reshape(-1, 1) >> np.arange(source_width, dtype=object) & 1).reshape(
        -1, target_width
    )
    packed_integers = wrap_to_type(
        (bits << np.arange(target_width, dtype=object)).sum(axis=1), IntegerType(target_width)
    )
    data = round_float(
        reinterpret_bits(packed_integers, IntegerType(target_width), target_type),
        machine.get_dtype(target_type),
    )
    causes = source.causes.repeat(source_width).reshape(-1, target_width).max(axis=1)
    return Array(data, causes).reshape(shape).drop_empty_mask()


def _print_elements(machine: Machine, vector: Array, formatter: Callable[[Data], str]) -> None:
    """Print `vector` one element at a time, so that the output compares equal after lowering."""
    if not vector.shape:
        print_value(machine, vector, formatter)
        return
    print_text(machine, "( ")
    for element_index in range(vector.shape[0]):
        print_text(machine, ", " if element_index else "")
        _print_elements(machine, vector[element_index, ...], formatter)
    print_text(machine, " )")


def _format_index(data: Data) -> str:
    return format_number(to_unsigned(data, 64))


@executes("vector.print")
def execute_print(machine: Machine, op: vector_ops.PrintOp) -> None:
    for value in op.operands:
        vector = (
            machine[value].rearrange(np.atleast_1d) if isinstance(value.type, VectorType) else machine[value]
        )
        if machine.settings.write:
            machine.defined(vector)
        _print_elements(
            machine, vector, _format_index if get_element_type_or_self(value.type) is index else format_number
        )
    print_text(machine, _PUNCTUATION[op.punctuation] if op.string_literal is None else op.string_literal)
