"""Lowers `linalg.pack` and `linalg.unpack` to pad, reshape and transpose ops."""

from typing import NamedTuple

from pyopt.dialects import linalg, tensor
from pyopt.dialects.indexing_utils import invert_permutation
from pyopt.dialects.reassociation import create_reassociation, infer_collapsed_shape
from pyopt.dialects.shaped import join_shapes
from pyopt.ir import IntOrValue, Op, TensorType
from pyopt.rewrite import Rewriter
from pyopt.transforms.affine.builders import make_composed_affine_apply, s0, s1, s2
from pyopt.transforms.linalg.padded_loops import get_zero_attr
from pyopt.transforms.linalg.transposes import create_transpose
from pyopt.transforms.utils.shapes import create_cast_if_needed, create_folded_dim, get_mixed_sizes


class LoweredPack(NamedTuple):
    """The ops that `lower_pack` creates."""

    pad: tensor.PadOp
    expand_shape: tensor.ExpandShapeOp | None = None
    transpose: linalg.TransposeOp | None = None


class LoweredUnpack(NamedTuple):
    """The ops that `lower_unpack` creates."""

    empty: Op | None
    transpose: linalg.TransposeOp | None
    collapse: tensor.CollapseShapeOp | None
    slice: tensor.ExtractSliceOp


def _is_pad_like(op: linalg.RelayoutOp) -> bool:
    """Return whether the packed tensor of `op` is one tile that holds all dimensions in order."""
    rank = op.unpacked_type.rank
    return op.inner_dims_pos == tuple(range(rank)) and op.packed_type.shape[:rank] == (1,) * rank


def lower_pack(op: linalg.PackOp, rewriter: Rewriter, *, use_insert_slice: bool = True) -> LoweredPack:
    """Lower `op` and return the new ops. A pack of `tensor<10x6xf32>` into `tensor<3x2x4x3xf32>` becomes

        tensor.pad to 12x6,  tensor.expand_shape to 3x4x2x3,  linalg.transpose to 3x2x4x3

    or a pad and a `tensor.insert_slice` if there is just one tile.
    """
    unpacked_type, packed_type, dims = op.unpacked_type, op.packed_type, op.packed_dim_groups
    zero_attr = None if op.padding_value else get_zero_attr(unpacked_type.element_type)
    builder = rewriter.before(op)
    permutation = [dim for dim_group in dims for dim in dim_group]
    reassociation = create_reassociation(map(len, dims))
    sizes: list[IntOrValue] = [
        *[create_folded_dim(builder, op.dest, dim) for dim in range(unpacked_type.rank)],
        *op.inner_tiles,
    ]
    high_padding: list[IntOrValue] = [0] * unpacked_type.rank
    for dim in op.inner_dims_pos:
        tile_count, tile_size = [sizes[packed_dim] for packed_dim in dims[dim]]
        high_padding[dim] = make_composed_affine_apply(
            builder, s0 * s2 - s1, [tile_count, create_folded_dim(builder, op.source, dim), tile_size]
        )
    padding_value = (
        builder.create_constant(zero_attr, unpacked_type.element_type) if zero_attr else op.padding_value
    )
    shape = infer_collapsed_shape(tuple([packed_type.shape[dim] for dim in permutation]), reassociation)
    pad = tensor.PadOp.build(op.source, [0] * unpacked_type.rank, high_padding, padding_value)
    pad.set_result_types([unpacked_type.with_shape(join_shapes(shape, pad.result.type_as(TensorType).shape))])
    padded_tensor = create_cast_if_needed(builder, builder.value(pad), unpacked_type.with_shape(shape))
    if use_insert_slice and _is_pad_like(op):
        builder.replace(
            op,
            [
                builder.value(
                    tensor.InsertSliceOp.build(padded_tensor, op.dest, [0] * packed_type.rank, sizes)
                )
            ],
        )
        return LoweredPack(pad)
    expand_op = builder.insert(
        tensor.ExpandShapeOp.build(padded_tensor, reassociation, [sizes[dim] for dim in permutation])
    )
    transpose_op = linalg.TransposeOp(
        [expand_op.result], [op.dest], permutation=tuple(invert_permutation(permutation))
    )
    return LoweredPack(pad, expand_op, builder.replace_with(op, transpose_op))


def lower_unpack(op: linalg.UnPackOp, rewriter: Rewriter, *, use_extract_slice: bool = True) -> LoweredUnpack:
    """Lower `op` and return the new ops. An unpack of `tensor<3x2x4x3xf32>` into `tensor<10x6xf32>` becomes

        linalg.transpose to 3x4x2x3,  tensor.collapse_shape to 12x6,  tensor.extract_slice,  linalg.copy

    or only the slice if there is just one tile.
    """
    builder, rank, dims = rewriter.before(op), op.unpacked_type.rank, op.packed_dim_groups
    if use_extract_slice and _is_pad_like(op):
        sizes = [*[1] * rank, *get_mixed_sizes(builder, op.dest)]
        slice_op = builder.insert(
            tensor.ExtractSliceOp.build(op.source, [0] * 2 * rank, sizes, dropped=range(rank))
        )
        builder.replace(op, [create_cast_if_needed(builder, slice_op.result, op.result.type)])
        return LoweredUnpack(None, None, None, slice_op)
    transpose_op = create_transpose(builder, op.source, [dim for dim_group in dims for dim in dim_group])
    collapse_op = builder.insert(
        tensor.CollapseShapeOp.build(transpose_op.results[0], create_reassociation(map(len, dims)))
    )
    slice_op = builder.insert(
        tensor.ExtractSliceOp.build(collapse_op.result, [0] * rank, get_mixed_sizes(builder, op.dest))
    )
    builder.replace(op, [builder.value(linalg.CopyOp([slice_op.result], [op.dest]))])
    return LoweredUnpack(transpose_op.init.op, transpose_op, collapse_op, slice_op)
