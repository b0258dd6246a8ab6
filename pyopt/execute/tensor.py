"""Semantics of the tensor dialect."""

import math
from collections.abc import Sequence

import numpy as np

from pyopt.dialects import tensor
from pyopt.dialects.slicing import OffsetSizeAndStrideOpInterface, Slice
from pyopt.execute.errors import UndefinedBehavior
from pyopt.execute.machine import Machine, executes, is_elementwise
from pyopt.execute.numbers import Data, reinterpret_bits, round_float
from pyopt.execute.ownership import extract_subset, insert_subset
from pyopt.execute.scalars import get_array_operands
from pyopt.execute.shaped import concatenate_arrays, expect_type, get_reassociated_shape, get_reshaped_shape
from pyopt.execute.values import (
    Array,
    Subscript,
    assemble_arrays,
    expect_shape,
    get_slice_subscript,
    make_index_array,
)
from pyopt.ir import Block, Op, TensorType, get_element_type_or_self, get_shape


@executes(tensor.EmptyOp)
def execute_empty(machine: Machine, op: tensor.EmptyOp) -> Array:
    shape = machine.get_shape(op.result.type, op.dynamic_sizes)
    return machine.make_undefined(op, "the contents of an empty tensor", op.result.type, shape)


@executes(tensor.SplatOp)
def execute_splat(machine: Machine, op: tensor.SplatOp) -> Array:
    return machine[op.input].broadcast(machine.get_shape(op.result.type, op.dynamic_sizes))


@executes(tensor.FromElementsOp)
def execute_from_elements(machine: Machine, op: Op) -> Array:
    result_type = op.results[0].type
    if not op.operands:
        return Array(np.zeros(machine.get_shape(result_type), machine.get_dtype(result_type)))
    return assemble_arrays(np.stack, machine.get_values(op.operands)).reshape(machine.get_shape(result_type))


def _fill_from_body(machine: Machine, body: Block, target: Array, mask: Data) -> Array:
    """Compute the elements of `target` that `mask` selects, by running `body` on their indices."""
    if not target.shape or not any(argument.uses for argument in body.arguments):
        if mask.any():
            target[mask] = machine.run_block(body, [make_index_array(0)] * len(target.shape))[0]
    elif not is_elementwise(body):
        for point in np.argwhere(mask).tolist():
            target[tuple(point)] = machine.run_block(body, map(make_index_array, point))[0]
    elif mask.any():
        subscript = np.nonzero(mask)
        target[subscript] = machine.run_block(body, map(Array, subscript))[0]
    return target


@executes(tensor.GenerateOp)
def execute_generate(machine: Machine, op: tensor.GenerateOp) -> Array:
    shape = machine.get_shape(op.result.type, op.dynamic_sizes)
    target = Array(np.zeros(shape, machine.get_dtype(op.result.type)))
    return _fill_from_body(machine, op.body.entry, target, np.ones(shape, bool))


@executes(tensor.PadOp)
def execute_pad(machine: Machine, op: tensor.PadOp) -> Array:
    source, low_padding, high_padding = (
        machine[op.source],
        machine.get_integers(op.low),
        machine.get_integers(op.high),
    )
    if min([0, *low_padding, *high_padding]) < 0:
        raise UndefinedBehavior(f"expected non-negative padding, but got {min(low_padding + high_padding)}")
    shape = machine.check_allocation(
        list(map(sum, zip(low_padding, source.shape, high_padding))), source.data.dtype
    )
    expect_type(shape, op.result.type)
    source_subscript: Subscript = (
        *[slice(start_offset, start_offset + size) for start_offset, size in zip(low_padding, source.shape)],
        ...,
    )
    target, is_padding = Array(np.zeros(shape, source.data.dtype)), np.ones(shape, bool)
    target[source_subscript], is_padding[source_subscript] = source, False
    return _fill_from_body(machine, op.region.entry, target, is_padding)


@executes(tensor.ExtractOp, elementwise=True)
def execute_extract(machine: Machine, op: tensor.ExtractOp) -> Array:
    source = machine[op.tensor]
    return extract_subset(source, machine.get_subscript(source.shape, machine.get_values(op.indices)))


@executes(tensor.InsertOp)
def execute_insert(machine: Machine, op: tensor.InsertOp) -> Array:
    subscript = machine.get_subscript(machine[op.dest].shape, machine.get_values(op.indices))
    return insert_subset(machine, machine[op.dest], subscript, machine[op.scalar], op.result)


def resolve_slice(
    machine: Machine, op: OffsetSizeAndStrideOpInterface
) -> tuple[Subscript, list[int], list[int]]:
    """Return the subscript of `op`, its sizes, and the sizes without those that `op` drops."""
    parameters, dropped_dims = machine.get_cached(_get_slice_parameters, op)
    offsets, sizes, strides = map(machine.get_integers, parameters)
    subscript = get_slice_subscript(machine[op.base].shape, offsets, sizes, strides)
    return subscript, sizes, [size for dim, size in enumerate(sizes) if dim not in dropped_dims]


def _get_slice_parameters(op: OffsetSizeAndStrideOpInterface) -> tuple[Slice, list[int]]:
    return op.slice, op.dropped_dims


def resolve_insertion(machine: Machine, op: OffsetSizeAndStrideOpInterface) -> tuple[Subscript, Array]:
    """Return the destination subscript and the reshaped source of the insert `op`."""
    subscript, sizes, reduced_sizes = resolve_slice(machine, op)
    expect_shape(machine[op.slice_value].shape, reduced_sizes, "the source")
    return subscript, machine[op.slice_value].reshape(sizes)


@executes(tensor.ExtractSliceOp)
def execute_extract_slice(machine: Machine, op: tensor.ExtractSliceOp) -> Array:
    subscript, _, reduced_sizes = resolve_slice(machine, op)
    return extract_subset(machine[op.source], subscript).reshape(reduced_sizes)


@executes(tensor.InsertSliceOp)
def execute_insert_slice(machine: Machine, op: tensor.InsertSliceOp) -> Array:
    return insert_subset(machine, machine[op.dest], *resolve_insertion(machine, op), op.result)


@executes(tensor.CastOp)
def execute_cast(machine: Machine, op: tensor.CastOp) -> Array:
    expect_type(machine[op.source].shape, op.result.type)
    return machine[op.source]


@executes(tensor.BitcastOp)
def execute_bitcast(machine: Machine, op: Op) -> Array:
    [source], result_type = get_array_operands(machine, op), op.results[0].type
    if isinstance(result_type, TensorType):
        expect_type(source.shape, result_type)
    data = reinterpret_bits(
        source.data, get_element_type_or_self(op.operands[0].type), get_element_type_or_self(result_type)
    )
    return Array(round_float(data, machine.get_dtype(result_type)), source.undefined)


@executes(tensor.ReshapeOp)
def execute_reshape(machine: Machine, op: tensor.ReshapeOp) -> Array:
    return machine[op.source].reshape(get_reshaped_shape(machine, op))


@executes(tensor.CollapseShapeOp, tensor.ExpandShapeOp)
def execute_reassociate(machine: Machine, op: tensor.CollapseShapeOp | tensor.ExpandShapeOp) -> Array:
    return machine[op.src].reshape(get_reassociated_shape(machine, op))


@executes(tensor.ConcatOp)
def execute_concat(machine: Machine, op: tensor.ConcatOp) -> Array:
    result = concatenate_arrays(machine, machine.get_values(op.inputs), op.dim)
    expect_type(result.shape, op.result.type)
    return result


def _get_gather_subscript(
    machine: Machine, shape: Sequence[int], indices: Array, dims: Sequence[int]
) -> Subscript:
    """Return the subscript whose axes are the leading axes of `indices`, then the dimensions not in
    `dims`.
    """
    free_dims = [dim for dim in range(len(shape)) if dim not in dims]
    subscript = dict(zip(free_dims, map(Array, np.ix_(*[np.arange(shape[dim]) for dim in free_dims]))))
    for value_index, dim in enumerate(dims):
        subscript[dim] = indices[..., value_index].reshape([*indices.shape[:-1], *[1] * len(free_dims)])
    return machine.get_subscript(shape, [subscript[dim] for dim in range(len(shape))])


@executes(tensor.GatherOp)
def execute_gather(machine: Machine, op: tensor.GatherOp) -> Array:
    source, indices = machine[op.source], machine[op.indices]
    result = source[_get_gather_subscript(machine, source.shape, indices, op.gather_dims)]
    if len(result.shape) == len(get_shape(op.result.type)):
        return result
    slice_shape = [1 if dim in op.gather_dims else size for dim, size in enumerate(source.shape)]
    return result.reshape([*indices.shape[:-1], *slice_shape])


@executes(tensor.ScatterOp)
def execute_scatter(machine: Machine, op: tensor.ScatterOp) -> Array:
    result, source, indices = machine[op.dest].copy(), machine[op.source], machine[op.indices]
    subscript = _get_gather_subscript(machine, result.shape, indices, op.scatter_dims)
    coordinates = indices.data.reshape(-1, len(op.scatter_dims))
    if len(np.unique(coordinates, axis=0)) < len(coordinates):
        raise UndefinedBehavior(
            f"expected {len(coordinates)} unique coordinates in 'indices',"
            f" but got {len(np.unique(coordinates, axis=0))}"
        )
    shape = result[subscript].shape
    expect_shape([source.data.size], [math.prod(shape)], "the flattened source")
    result[subscript] = source.reshape(shape)
    return result
