"""Semantics that tensor and memref ops share."""

import math
from collections.abc import Sequence

import numpy as np

from pyopt.dialects.reassociation import ExpandLike, ReassociativeReshapeOp
from pyopt.dialects.shaped import DimLike, RankLike, ReshapeLike
from pyopt.execute.errors import SizeMismatch, UndefinedBehavior
from pyopt.execute.machine import Machine, executes
from pyopt.execute.values import Array, assemble_arrays, expect_shape, make_index_array
from pyopt.ir import ShapedType, Type


def expect_type(shape: Sequence[int], value_type: Type, subject: str = "the result") -> None:
    if isinstance(value_type, ShapedType):
        expect_shape(shape, value_type.shape, subject)


@executes("tensor.dim", "memref.dim")
def execute_dim(machine: Machine, op: DimLike) -> Array:
    shape, dim = machine.values[op.source].shape, machine.get_integer(op.index)
    if not 0 <= dim < len(shape):
        raise UndefinedBehavior(f"expected a dimension in [0, {len(shape)}), but got {dim}")
    return make_index_array(shape[dim])


@executes("tensor.rank", "memref.rank", elementwise=True)
def execute_rank(machine: Machine, op: RankLike) -> Array:
    return make_index_array(len(machine.values[op.source].shape))


def _expect_count(sizes: Sequence[int], count: int) -> None:
    if min(sizes, default=0) < 0 or math.prod(sizes) != count:
        raise SizeMismatch(
            f"expected sizes with {count} elements in total, but got {list(sizes)}", count, math.prod(sizes)
        )


def get_reassociated_shape(machine: Machine, op: ReassociativeReshapeOp) -> list[int]:
    source = machine.values[op.src].shape
    if isinstance(op, ExpandLike):
        shape = machine.get_integers(op.output_shape)
        for size, dim_group in zip(source, op.reassociation):
            _expect_count([shape[dim] for dim in dim_group], size)
    else:
        shape = [math.prod([source[dim] for dim in dim_group]) for dim_group in op.reassociation]
    _expect_count(shape, math.prod(source))
    expect_type(machine.check_allocation(shape, np.dtype(bool)), op.result.type)
    return shape


def get_reshaped_shape(machine: Machine, op: ReshapeLike) -> list[int]:
    shape = machine.defined(machine.contents(op.shape)).astype(int).tolist()
    _expect_count(shape, math.prod(machine.values[op.source].shape))
    expect_type(machine.check_allocation(shape, np.dtype(bool)), op.result.type)
    return shape


def concatenate_arrays(machine: Machine, arrays: Sequence[Array], axis: int) -> Array:
    """Return `arrays` concatenated along `axis`. Their other sizes must be equal."""
    shape = list(arrays[0].shape)
    for array in arrays:
        expect_shape(
            array.shape, [None if dim == axis else size for dim, size in enumerate(shape)], "an input"
        )
    shape[axis] = sum([array.shape[axis] for array in arrays])
    machine.check_allocation(shape, arrays[0].data.dtype)
    return assemble_arrays(lambda data: np.concatenate(data, axis), arrays)
