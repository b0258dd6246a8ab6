"""Computes `linalg.pack` and `linalg.unpack` on memrefs, without a temporary buffer.

Each becomes a `linalg.generic` over its destination, which loads the matching element of the source:

    linalg.generic outs(%packed : memref<2x4xf32>) { yield (memref.load %source[index 0 * 4 + index 1]) }
"""

from pyopt.dialects import arith, linalg, memref
from pyopt.ir import Value
from pyopt.rewrite import Rewriter
from pyopt.transforms.affine.builders import get_or_create_index_value, get_or_create_index_values
from pyopt.transforms.utils.shapes import create_folded_dim
lazy from pyopt.transforms.linalg.body_utils import build_indexed_fill
lazy from pyopt.transforms.utils.conditions import create_conjunction


def create_buffer_pack(op: linalg.PackOp, source: Value, dest: Value, rewriter: Rewriter) -> linalg.GenericOp:
    """Create the op that packs the memref `source` into the memref `dest` with the layout of `op`."""
    rank, tile_sizes = op.unpacked_type.rank, get_or_create_index_values(rewriter, op.inner_tiles)
    padded_sizes = {
        dim: get_or_create_index_value(rewriter, create_folded_dim(rewriter, source, dim))
        for dim, tile in zip(op.inner_dims_pos, op.constant_tiles)
        if op.padding_value and (tile is None or (size := op.unpacked_type.shape[dim]) is None or size % tile)
    }

    def create_element(body: Rewriter, packed_indices: list[Value]) -> Value:
        indices = [packed_indices[op.outer_order.index(dim)] for dim in range(rank)]
        for dim, tile, inner_index in zip(op.inner_dims_pos, tile_sizes, packed_indices[rank:]):
            indices[dim] = body.value(arith.AddIOp(body.value(arith.MulIOp(indices[dim], tile)), inner_index))
        conditions = []
        for dim, size in padded_sizes.items():
            conditions.append(body.value(arith.CmpIOp(indices[dim], size, predicate="ult")))
            # Index 0 is in bounds: a dimension of size 0 has no tiles, so the body would not run.
            zero_index = get_or_create_index_value(body, 0)
            indices[dim] = body.value(arith.SelectOp(conditions[-1], indices[dim], zero_index))
        element = body.value(memref.LoadOp(source, indices))
        if not conditions:
            return element
        is_in_bounds = create_conjunction(conditions, body)
        return body.value(arith.SelectOp(is_in_bounds, element, op.padding_value))

    return rewriter.insert(build_indexed_fill(dest, create_element))


def create_buffer_unpack(
    op: linalg.UnPackOp, source: Value, dest: Value, rewriter: Rewriter
) -> linalg.GenericOp:
    """Create the op that unpacks the memref `source` into the memref `dest` with the layout of `op`."""
    tile_sizes = get_or_create_index_values(rewriter, op.inner_tiles)

    def create_element(body: Rewriter, indices: list[Value]) -> Value:
        inner_indices = []
        for dim, tile in zip(op.inner_dims_pos, tile_sizes):
            inner_indices.append(body.value(arith.RemUIOp(indices[dim], tile)))
            indices[dim] = body.value(arith.DivUIOp(indices[dim], tile))
        return body.value(memref.LoadOp(source, [*[indices[dim] for dim in op.outer_order], *inner_indices]))

    return rewriter.insert(build_indexed_fill(dest, create_element))
