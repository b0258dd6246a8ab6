"""Fuses a pad into the depthwise convolution or pooling that reads it, to keep the copy in the cache."""

import math
from typing import NamedTuple

from pyopt.codegen.fusion import make_epilogue
from pyopt.codegen.machine import MachineModel
from pyopt.codegen.row_fusion import is_balanced, select_fitting_rows
from pyopt.codegen.tile_sizes import get_byte_size
from pyopt.dialects import linalg, tensor
from pyopt.dialects.slicing import Slice
from pyopt.ir import IntOrValue, TensorType, Value
from pyopt.ir.effects import is_memory_effect_free, is_trivially_dead
from pyopt.rewrite import Rewriter
from pyopt.transforms.scf.tile_using_interface.fusion import fuse_producers
from pyopt.transforms.scf.tile_using_interface.tile import tile_using_forall
from pyopt.transforms.scf.tile_using_interface.utils import create_slice


class _Padding(NamedTuple):
    """A decomposed pad: `insert_op` into `fill_op`, of which `result` keeps the dimensions `kept_dims`."""

    result: Value
    insert_op: tensor.InsertSliceOp
    fill_op: linalg.FillOp
    kept_dims: list[int]

    @property
    def shape(self) -> list[int]:
        return _get_static_shape(self.result)

    @property
    def source_shape(self) -> list[int]:
        return [_get_static_shape(self.insert_op.source)[dim] for dim in self.kept_dims]


def _get_static_shape(value: Value) -> list[int]:
    """Return the shape of the tensor `value`, with 0 for a dynamic size."""
    return [size or 0 for size in value.type_as(TensorType).shape]


def _match_padding(value: Value) -> _Padding | None:
    """Match a static, decomposed pad whose only use is `value`, directly or without its unit dimensions."""
    padded = value.op.operands[0] if isinstance(value.op, tensor.CollapseShapeOp) else value
    op = padded.op
    if not (isinstance(op, tensor.InsertSliceOp) and isinstance(fill_op := op.dest.op, linalg.FillOp)):
        return None
    if len(value.uses) != 1 or len(padded.uses) != 1 or op.dropped_dims or not op.has_unit_strides:
        return None
    shape = _get_static_shape(padded)
    kept_dims = [dim for dim, size in enumerate(shape) if size != 1 or padded is value]
    is_static = all([*shape, *_get_static_shape(op.source)])
    padding = _Padding(value, op, fill_op, kept_dims)
    return padding if is_static and padding.shape == [shape[dim] for dim in kept_dims] else None


def _count_channel_dims(op: linalg.StructuredOp, padding: _Padding) -> int:
    """Return how many leading dimensions of `padding` are unpadded, and are those of the result of `op`.

    Return 0 if the tiles along the last of them would share an input, which each would then pack again.
    """
    output_loops = op.init_maps[0].dim_positions
    input_loops = op.input_maps[op.inputs.index(padding.result)].dim_positions
    dim_count = 0
    for output_loop, input_loop, size, source_size in zip(
        output_loops, input_loops, padding.shape, padding.source_shape
    ):
        if output_loop is None or output_loop != input_loop or size != source_size:
            break
        dim_count += 1
    shares_input = any(
        op.reads_operand(input_index) and output_loops[dim_count - 1] not in input_map.dim_positions
        for input_index, input_map in enumerate(op.input_maps if dim_count else ())
    )
    return 0 if shares_input or dim_count == len(output_loops) else dim_count


def _is_tileable(op: linalg.StructuredOp) -> bool:
    return (
        len(op.results) == 1
        and op.has_tensor_semantics
        and all(op.static_loop_sizes())
        and is_memory_effect_free(op)
    )


def _find_epilogue(op: linalg.StructuredOp) -> linalg.StructuredOp | None:
    """Return the only user of `op` if it is elementwise on the result."""
    if len(op.results[0].uses) != 1:
        return None
    [(user, operand_index)] = op.results[0].uses
    if not (isinstance(user, linalg.StructuredOp) and user.block is op.block and _is_tileable(user)):
        return None
    is_elementwise = user.init_maps[0].is_permutation and not user.reduction_loops
    return user if is_elementwise and user.indexing_maps[operand_index] is user.init_maps[0] else None


def _pad_tile(
    slice_op: tensor.ExtractSliceOp, padding: _Padding, sizes: list[int], rewriter: Rewriter
) -> None:
    """Make `slice_op` read a padded copy of the source's tile, whose leading dimensions have `sizes`."""
    builder, insert_op, rank = rewriter.before(slice_op), padding.insert_op, len(padding.kept_dims)
    source_rank, dim_count = len(insert_op.offsets), len(sizes)
    source_offsets: list[IntOrValue] = [0] * source_rank
    source_sizes = _get_static_shape(insert_op.source)
    for dim, offset, size in zip(padding.kept_dims, slice_op.offsets, sizes):
        source_offsets[dim], source_sizes[dim] = offset, size
    source_tile = create_slice(
        builder,
        insert_op.source,
        Slice(source_offsets, source_sizes, [1] * source_rank),
        [dim for dim in range(source_rank) if dim not in padding.kept_dims],
    ).results[0]
    element_type = padding.result.type_as(TensorType).element_type
    empty_tile = builder.value(tensor.EmptyOp.build([*sizes, *padding.shape[dim_count:]], element_type))
    filled_tile = builder.value(linalg.FillOp(padding.fill_op.inputs, [empty_tile]))
    offsets = [insert_op.offsets[dim] for dim in padding.kept_dims]
    padded_tile = builder.value(
        tensor.InsertSliceOp.build(
            source_tile, filled_tile, offsets, _get_static_shape(source_tile), [1] * rank
        )
    )
    tile_slice = Slice([*[0] * dim_count, *slice_op.offsets[dim_count:]], slice_op.sizes, slice_op.strides)
    rewriter.replace(slice_op, create_slice(builder, padded_tile, tile_slice, slice_op.dropped_dims).results)


def fuse_padding(op: linalg.StructuredOp, rewriter: Rewriter, machine: MachineModel) -> None:
    """Tile the reduction `op` and its epilogue by channels, and pad the input of each tile separately.

    %p = pad %a;  %c = depthwise_conv %p;  %r = relu %c
        ->    scf.forall (channels) { the same three ops on %a[channels] }
    """
    padding = next(filter(None, map(_match_padding, op.inputs)), None)
    if padding is None or not op.reduction_loops or not _is_tileable(op):
        return
    dim_count, byte_size = _count_channel_dims(op, padding), get_byte_size(padding.result)
    if not dim_count or byte_size <= machine.l1_size or padding.insert_op.block is not op.block:
        return
    *batch_sizes, channel_count = padding.shape[:dim_count]
    batch_count = math.prod(batch_sizes)
    sizes = [*[1] * len(batch_sizes), select_fitting_rows(channel_count, byte_size // batch_count, machine)]
    tile_count = batch_count * channel_count // sizes[-1]
    if not is_balanced(tile_count, machine) or byte_size > tile_count * machine.l2_size:
        return
    make_epilogue(op, rewriter)
    consumer = _find_epilogue(op) or op
    loop_sizes = dict(zip(consumer.init_maps[0].dim_positions, sizes))
    tile_sizes = [loop_sizes.get(loop, 0) for loop in range(consumer.loop_count)]
    producers = {op}
    if isinstance(init_op := op.inits[0].op, linalg.StructuredOp) and not init_op.read_only_body.body_ops:
        producers.add(init_op)
    tiling_result = tile_using_forall(consumer, rewriter, sizes=tile_sizes, normalized=False)
    fuse_producers(tiling_result, [0], rewriter, only=producers)
    for user in padding.result.users:
        if isinstance(user, tensor.ExtractSliceOp):
            _pad_tile(user, padding, sizes, rewriter)
    for producer in (padding.result.op, padding.insert_op, padding.fill_op):
        if producer and producer.block and is_trivially_dead(producer):
            rewriter.erase(producer)
