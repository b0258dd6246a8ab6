"""Decomposes a `linalg.pack` or `linalg.unpack` that has one tile in each tiled dimension.

Tiling such an op by 1 produces this form, which needs no reshape.
"""

from pyopt.dialects import linalg, tensor
from pyopt.dialects.indexing_utils import invert_permutation
from pyopt.ir import IntOrValue, TensorType, Value, fold_to_int_or_value
from pyopt.rewrite import PatternSet, Rewriter, pattern
from pyopt.transforms.affine.builders import make_composed_affine_apply, s0, s1
from pyopt.transforms.linalg.transposes import create_transpose
from pyopt.transforms.utils.shapes import create_folded_dim, get_mixed_sizes


def _get_tiled_outer_dims(op: linalg.RelayoutOp) -> list[int]:
    """Return the dimensions of the packed tensor of `op` that count tiles."""
    return [outer_dim for outer_dim, dim in enumerate(op.outer_order) if dim in op.inner_dims_pos]


def _has_single_tile(op: linalg.RelayoutOp) -> bool:
    return all(op.packed_type.shape[dim] == 1 for dim in _get_tiled_outer_dims(op))


def _get_tile_permutation(op: linalg.RelayoutOp) -> list[int]:
    """Return the unpacked dimension of each packed dimension of `op` that does not count tiles."""
    return [*[dim for dim in op.outer_order if dim not in op.inner_dims_pos], *op.inner_dims_pos]


def _pad_to_tile(op: linalg.PackOp, rewriter: Rewriter) -> Value:
    """Return the source of `op`, padded to the tile sizes if `op` has a padding value."""
    if op.padding_value is None:
        return op.source
    shape = list(op.unpacked_type.shape)
    high_padding: list[IntOrValue] = [0] * len(shape)
    for dim, tile, constant_tile in zip(op.inner_dims_pos, op.inner_tiles, op.constant_tiles):
        size = create_folded_dim(rewriter, op.source, dim)
        high_padding[dim] = make_composed_affine_apply(rewriter, s0 - s1, [fold_to_int_or_value(tile), size])
        shape[dim] = constant_tile
    result_type = TensorType(shape, op.unpacked_type.element_type)
    return rewriter.value(
        tensor.PadOp.build(op.source, [0] * len(shape), high_padding, op.padding_value, result=result_type)
    )


@pattern(linalg.PackOp)
def decompose_single_tile_pack(op: linalg.PackOp, rewriter: Rewriter) -> bool:
    """Rewrite `op`, `pack %t : 5x3 -> 1x1x4x8`, to `insert_slice (transpose (pad %t to 8x4) to 4x8)`."""
    if not _has_single_tile(op):
        return False
    tile = create_transpose(rewriter, _pad_to_tile(op, rewriter), _get_tile_permutation(op))
    sizes = get_mixed_sizes(rewriter, tile.init)
    for dim in _get_tiled_outer_dims(op):
        sizes.insert(dim, 1)
    rewriter.replace_with(op, tensor.InsertSliceOp.build(tile.results[0], op.dest, [0] * len(sizes), sizes))
    return True


@pattern(linalg.UnPackOp)
def decompose_single_tile_unpack(op: linalg.UnPackOp, rewriter: Rewriter) -> bool:
    """Rewrite `op`, `unpack %t : 1x1x4x8 -> 5x3`, to `extract_slice(transpose(extract_slice %t to 4x8))`."""
    if not _has_single_tile(op):
        return False
    rank = op.unpacked_type.rank
    packed_sizes = [*[create_folded_dim(rewriter, op.source, dim) for dim in range(rank)], *op.inner_tiles]
    tile = rewriter.value(
        tensor.ExtractSliceOp.build(
            op.source, [0] * len(packed_sizes), packed_sizes, dropped=_get_tiled_outer_dims(op)
        )
    )
    transposed_tile = create_transpose(rewriter, tile, invert_permutation(_get_tile_permutation(op))).results[
        0
    ]
    sizes = get_mixed_sizes(rewriter, op.dest)
    rewriter.replace_with(
        op, tensor.ExtractSliceOp(transposed_tile, [0] * rank, sizes, [1] * rank, result=op.result.type)
    )
    return True


DECOMPOSE_PACK_UNPACK_PATTERNS = PatternSet(decompose_single_tile_pack, decompose_single_tile_unpack)
