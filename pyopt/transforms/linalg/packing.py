"""Packs the operands of a structured op into a tiled layout."""

from collections.abc import Mapping, Sequence

from pyopt.dialects import linalg, tensor
from pyopt.ir import (
    AffineDim,
    AffineMap,
    AffineSymbol,
    Attribute,
    IntOrValue,
    Op,
    TransformError,
    Value,
    fold_to_int_or_value,
    get_element_type_or_self,
)
from pyopt.ir.diagnostics import format_count
from pyopt.ir.dominance import properly_dominates
from pyopt.rewrite import Rewriter
from pyopt.transforms.affine.builders import get_or_create_index_value, make_composed_affine_apply, s0, s1
from pyopt.transforms.linalg.body_utils import build_generic_with_body, substitute_indices
from pyopt.transforms.linalg.generalization import generalize_op
from pyopt.transforms.linalg.interchange import prepare_loop_reordering
from pyopt.transforms.linalg.padded_loops import (
    check_paddable,
    get_loops_to_mask,
    get_zero_attr,
    mask_iterations,
)
from pyopt.transforms.utils.shapes import create_folded_dim, get_mixed_sizes


def pack_operands(
    op: linalg.StructuredOp, sizes: Sequence[IntOrValue], rewriter: Rewriter
) -> linalg.GenericOp:
    """Split each loop whose size is not 0 in `sizes` in two, and pack the operands to match.

        %r = linalg.add ins(%a, %b : tensor<10xf32>, ...) outs(%c)               // sizes = [4]

    becomes

        %p = linalg.pack %a ... -> tensor<3x4xf32>                               // and so for %b and %c
        %s = linalg.generic ins(%p, ...)
        %r = linalg.unpack %s ... into %c

    Partial tiles are padded with zeros. Where those would change a result, the body skips them.
    """
    check_paddable(op)
    tile_sizes = get_tile_sizes(op, sizes)
    loop_count, loop_sizes = op.loop_count, op.static_loop_sizes()
    partial_tile_loops = [
        loop for loop, tile_size in tile_sizes.items() if not is_divisor(tile_size, loop_sizes[loop])
    ]
    padding = [
        get_zero_attr(get_element_type_or_self(operand.type))
        if _needs_padding(operand, indexing_map, tile_sizes)
        else None
        for operand, indexing_map in zip(op.operands, op.indexing_maps)
    ]
    masked_loops = get_loops_to_mask(op, partial_tile_loops, padding)
    prepare_loop_reordering(op, [*range(loop_count), *tile_sizes], rewriter)

    if masked_loops:
        op = generalize_op(op, rewriter)
        loop_bounds = {
            loop: create_folded_dim(rewriter.before(op), *op.get_loop_size_sources()[loop])
            for loop in masked_loops
        }
        mask_iterations(op, loop_bounds, rewriter)
    builder = rewriter.before(op)
    inner_loops = {loop: AffineDim(loop_count + tile_index) for tile_index, loop in enumerate(tile_sizes)}
    operands, indexing_maps = [], []
    for operand, indexing_map, padding_value in zip(op.operands, op.indexing_maps, padding):
        packed_loops = {
            indexing_map.dim_positions.index(loop): loop
            for loop in tile_sizes
            if loop in indexing_map.dim_positions
        }
        indexing_maps.append(
            AffineMap(
                loop_count + len(tile_sizes),
                0,
                [*indexing_map.results, *[inner_loops[loop] for loop in packed_loops.values()]],
            )
        )
        inner_tiles = {dim: tile_sizes[loop] for dim, loop in packed_loops.items()}
        operands.append(
            _create_pack(builder, operand, inner_tiles, padding_value) if inner_tiles else operand
        )
    iterator_types = [op.iterator_types[loop] for loop in (*range(loop_count), *tile_sizes)]
    generic_op = builder.insert(build_generic_with_body(op, operands, indexing_maps, iterator_types))
    old_loops = [
        AffineDim(loop) * AffineSymbol(loop) + inner_loops[loop] if loop in tile_sizes else AffineDim(loop)
        for loop in range(loop_count)
    ]
    substitute_indices(
        generic_op.get_index_ops(), AffineMap(generic_op.loop_count, loop_count, old_loops), sizes, builder
    )
    results = [
        result if init is old_init else _create_unpack(builder, result, init.op)
        for result, init, old_init in zip(generic_op.results, generic_op.inits, op.inits)
    ]
    rewriter.replace(op, results, replacement_op=generic_op)
    return generic_op


def get_tile_sizes(op: linalg.StructuredOp, sizes: Sequence[IntOrValue]) -> dict[int, IntOrValue]:
    """Validate `sizes`, and return the nonzero tile sizes by loop."""
    if len(sizes) != op.loop_count:
        raise TransformError(f"expected {format_count(op.loop_count, 'packed size')}, but got {len(sizes)}")
    tile_sizes = {
        loop: tile_size for loop, tile_size in enumerate(map(fold_to_int_or_value, sizes)) if tile_size != 0
    }
    for loop, tile_size in tile_sizes.items():
        if isinstance(tile_size, int) and tile_size < 0:
            raise TransformError(f"expected a non-negative packed size for loop {loop}, but got {tile_size}")
        if isinstance(tile_size, Value) and not properly_dominates(tile_size, op):
            raise TransformError(f"packed size #{loop} does not dominate '{op.name}'")
        for indexing_map in op.indexing_maps:
            if [expr for expr in indexing_map.results if loop in expr.get_used_dims()] not in (
                [],
                [AffineDim(loop)],
            ):
                raise TransformError(
                    f"expected loop {loop} to index at most one dimension, by itself, but got {indexing_map}"
                )
    return tile_sizes


def is_divisor(tile_size: IntOrValue, size: int | None) -> bool:
    """Return whether `tile_size` provably divides `size`, which is `None` if it is dynamic."""
    return tile_size == 1 or (isinstance(tile_size, int) and size is not None and size % tile_size == 0)


def _needs_padding(operand: Value, indexing_map: AffineMap, tile_sizes: Mapping[int, IntOrValue]) -> bool:
    shape = linalg.get_operand_shape(operand.type)
    sizes = dict(zip(indexing_map.dim_positions, shape))
    return any(
        loop in sizes and not is_divisor(tile_size, sizes[loop]) for loop, tile_size in tile_sizes.items()
    )


def _create_pack(
    rewriter: Rewriter, source: Value, tiles: Mapping[int, IntOrValue], padding: Attribute | None
) -> Value:
    """Create a `linalg.pack` of `source` and return its result. `tiles` maps dimensions to tile sizes."""
    outer_sizes = get_mixed_sizes(rewriter, source)
    for dim, tile_size in tiles.items():
        tile_count = make_composed_affine_apply(rewriter, s0.ceildiv(s1), [outer_sizes[dim], tile_size])
        outer_sizes[dim] = (
            tile_count
            if isinstance(outer_sizes[dim], int)
            else get_or_create_index_value(rewriter, tile_count)
        )
    element_type = get_element_type_or_self(source.type)
    dest = rewriter.value(tensor.EmptyOp.build([*outer_sizes, *tiles.values()], element_type))
    padding_value = padding and rewriter.create_constant(padding, element_type)
    return rewriter.value(
        linalg.PackOp(source, dest, padding_value, list(tiles.values()), inner_dims_pos=tuple(tiles))
    )


def _create_unpack(rewriter: Rewriter, packed_tensor: Value, pack_op: Op | None) -> Value:
    assert isinstance(pack_op, linalg.PackOp)
    return rewriter.value(
        linalg.UnPackOp(
            packed_tensor, pack_op.source, pack_op.inner_tiles, inner_dims_pos=pack_op.inner_dims_pos
        )
    )
