"""Structured ops, softmax, pack and unpack."""

import numpy as np

from pyopt.dialects import linalg
from pyopt.execute.errors import SizeMismatch, UndefinedBehavior
from pyopt.execute.machine import Machine, executes
from pyopt.execute.numbers import round_float
from pyopt.execute.structured import execute_structured_op
from pyopt.execute.values import Array, Buffer, expect_shape

executes(linalg.StructuredOp)(execute_structured_op)


@executes(linalg.IndexOp, elementwise=True)
def execute_index(machine: Machine, op: linalg.IndexOp) -> Array:
    return machine.loop_indices[op.dim]


@executes(linalg.SoftmaxOp)
def execute_softmax(machine: Machine, op: linalg.SoftmaxOp) -> list[Array]:
    source, output, axis = machine.load(op.input, ...), machine.values[op.output], op.dimension
    expect_shape(output.shape, source.shape, "the output")
    data = round_float(source.data, np.dtype(np.float64))
    exponentials = np.exp(data - data.max(axis, keepdims=True, initial=-np.inf))
    result = Array(
        round_float(exponentials / exponentials.sum(axis, keepdims=True), machine.get_dtype(op.output.type)),
        source.causes.max(axis, keepdims=True, initial=0),
    ).drop_empty_mask()
    if isinstance(output, Buffer):
        machine.expect_disjoint(output, machine.get_values([op.input]))
        machine.store(output, ..., result)
    return [result] if op.results else []


class _PackedLayout:
    """An unpacked shape, padded to full tiles, with each tiled dimension split in two."""

    def __init__(
        self, machine: Machine, op: linalg.PackOp | linalg.UnPackOp, unpacked: Array, packed: Array
    ) -> None:
        tile_sizes = dict(zip(op.inner_dims_pos, machine.get_integers(op.inner_tiles)))
        if min(tile_sizes.values(), default=1) <= 0:
            raise UndefinedBehavior(f"expected positive tile sizes, but got {list(tile_sizes.values())}")
        tile_counts = [-(-size // tile_sizes.get(dim, 1)) for dim, size in enumerate(unpacked.shape)]
        expect_shape(
            packed.shape,
            [*[tile_counts[dim] for dim in op.outer_order], *tile_sizes.values()],
            "the packed tensor",
        )
        self.padded = [tile_count * tile_sizes.get(dim, 1) for dim, tile_count in enumerate(tile_counts)]
        self.unpadded_subscript = (*map(slice, unpacked.shape), ...)
        axes = [(dim, False) for dim in op.outer_order] + [(dim, True) for dim in tile_sizes]
        self.order = [axes.index(axis) for axis in sorted(axes)]
        """The axes of the packed tensor, in the order of the split shape."""


@executes(linalg.PackOp)
def execute_pack(machine: Machine, op: linalg.PackOp) -> Array:
    source, dest = machine[op.source], machine[op.dest]
    tiling = _PackedLayout(machine, op, source, dest)
    if tiling.padded != list(source.shape):
        if op.padding_value is None:
            size, padded_size = next(
                size_pair for size_pair in zip(source.shape, tiling.padded) if size_pair[0] != size_pair[1]
            )
            raise SizeMismatch(
                f"a tile does not divide the size {size}, and there is no padding value", size, padded_size
            )
        padded_array = machine[op.padding_value].broadcast(tiling.padded).copy()
        padded_array[tiling.unpadded_subscript] = source
        source = padded_array
    expanded_array = source.reshape([dest.shape[axis] for axis in tiling.order])
    return expanded_array.transpose(np.argsort(tiling.order).tolist())


@executes(linalg.UnPackOp)
def execute_unpack(machine: Machine, op: linalg.UnPackOp) -> Array:
    source = machine[op.source]
    tiling = _PackedLayout(machine, op, machine[op.dest], source)
    return source.transpose(tiling.order).reshape(tiling.padded)[tiling.unpadded_subscript].drop_empty_mask()
