"""The `TilingInterface` models of `linalg.pack` and `linalg.unpack`, over the result's outer dimensions."""

import math
from collections.abc import Sequence

from pyopt.dialects import arith, linalg, scf, tensor
from pyopt.dialects.affine import AffineApplyOp
from pyopt.dialects.slicing import Slice
from pyopt.interfaces.tiling import (
    IterationTile,
    TilingInterface,
    TilingResult,
)
from pyopt.ir import (
    AffineDim,
    AffineSymbol,
    IntOrValue,
    Value,
    fold_to_int_or_value,
    get_element_type_or_self,
)
from pyopt.rewrite import Rewriter
from pyopt.transforms.affine.builders import (
    d0,
    d1,
    get_or_create_index_values,
    make_composed_affine_apply,
    make_composed_affine_min,
    s0,
)
from pyopt.transforms.scf.tile_using_interface.utils import (
    clone_with_operands,
    create_clamped_size,
    create_slice,
)
from pyopt.transforms.utils.shapes import create_folded_dim, get_mixed_sizes
lazy from pyopt.analysis.value_bounds import compute_constant_upper_bound


def get_known_divisor(index_value: IntOrValue) -> int:
    """Return a number that always divides `index_value`, or zero if `index_value` is zero."""
    if isinstance(index_value := fold_to_int_or_value(index_value), int):
        return abs(index_value)
    if isinstance(index_value.op, AffineApplyOp):
        affine_map = index_value.op.map
        dims = [
            AffineDim(index) * get_known_divisor(operand)
            for index, operand in enumerate(index_value.op.operands[: affine_map.dim_count])
        ]
        symbols = [
            AffineSymbol(index) * get_known_divisor(operand)
            for index, operand in enumerate(index_value.op.operands[affine_map.dim_count :])
        ]
        return affine_map.results[0].replace(dims, symbols).divisor
    loop = None if index_value.op else index_value.block.parent
    if isinstance(loop, scf.ForOp) and index_value is loop.induction_variable:
        return math.gcd(get_known_divisor(loop.lower_bound), get_known_divisor(loop.step))
    if isinstance(loop, scf.ForallOp) and index_value.index < loop.rank:
        return math.gcd(
            get_known_divisor(loop.lower_bounds[index_value.index]),
            get_known_divisor(loop.steps[index_value.index]),
        )
    return 1


class _RelayoutTilingModel(TilingInterface[linalg.RelayoutOp]):
    @property
    def loop_count(self) -> int:
        return self.op.unpacked_type.rank

    def get_iteration_domain(self, rewriter: Rewriter) -> list[IntOrValue]:
        return [create_folded_dim(rewriter, self.op.dest, dim) for dim in range(self.loop_count)]

    def _get_inner_tile_size(self, dim: int) -> IntOrValue | None:
        return dict(zip(self.op.inner_dims_pos, self.op.inner_tiles)).get(dim)

    def _clone_op(self, rewriter: Rewriter, source: Value, dest: Value) -> linalg.RelayoutOp:
        return clone_with_operands(rewriter, self.op, [source, dest, *self.op.operands[2:]], [dest])


@TilingInterface.register(linalg.PackOp)
class PackTilingModel(_RelayoutTilingModel):
    def get_tiled_implementation(
        self, rewriter: Rewriter, tile: IterationTile, destinations: Sequence[Value]
    ) -> TilingResult:
        op = self.op
        offsets, sizes = [], []
        source_sizes = get_mixed_sizes(rewriter, op.source) if op.padding_value else []
        for dim in range(self.loop_count):
            loop = op.outer_order.index(dim)
            offset, size = tile.offsets[loop], tile.sizes[loop]
            if (inner_size := self._get_inner_tile_size(dim)) is not None:
                offset, size = [
                    make_composed_affine_apply(rewriter, d0 * s0, [index_value, inner_size])
                    for index_value in (offset, size)
                ]
            if op.padding_value and tile.may_be_empty:
                size = create_clamped_size(rewriter, op.source, dim, offset, size)
            elif op.padding_value:
                remaining_size = make_composed_affine_apply(rewriter, d0 - d1, [source_sizes[dim], offset])
                size = make_composed_affine_min(rewriter, [d0, d1], [size, remaining_size])
            offsets.append(offset)
            sizes.append(size)
        source = create_slice(rewriter, op.source, Slice.from_lists(offsets, sizes))
        dest = create_slice(
            rewriter, destinations[0], self.get_result_tile_position(rewriter, 0, tile, destinations[0])
        )
        tiled_op = self._clone_op(rewriter, source.results[0], dest.results[0])
        return TilingResult(tiled_op, tiled_op.results, [source, dest])

    def get_result_tile_position(
        self, rewriter: Rewriter, result_index: int, tile: IterationTile, destination: Value
    ) -> Slice:
        inner_sizes = [
            create_folded_dim(rewriter, destination, dim)
            for dim in range(self.loop_count, self.op.packed_type.rank)
        ]
        return Slice.from_lists([*tile.offsets, *[0] * len(inner_sizes)], [*tile.sizes, *inner_sizes])

    def get_result_loops(self, result_index: int) -> Sequence[int | None]:
        return [*range(self.loop_count), *[None] * len(self.op.inner_dims_pos)]


@TilingInterface.register(linalg.UnPackOp)
class UnPackTilingModel(_RelayoutTilingModel):
    """A tile that is not aligned to the inner tiles unpacks all that it overlaps, and extracts a slice."""

    def get_tiled_implementation(
        self, rewriter: Rewriter, tile: IterationTile, destinations: Sequence[Value]
    ) -> TilingResult:
        op = self.op
        dim_ranges = [self._compute_source_range(rewriter, dim, tile) for dim in range(self.loop_count)]
        offsets, tile_counts = [
            [dim_ranges[dim][field_index] for dim in op.outer_order] for field_index in (0, 1)
        ]
        inner_sizes = op.inner_tiles
        source = create_slice(
            rewriter,
            op.source,
            Slice.from_lists([*offsets, *[0] * len(inner_sizes)], [*tile_counts, *inner_sizes]),
        )
        if all(dim_range[2] == 0 for dim_range in dim_ranges):
            dest = create_slice(rewriter, destinations[0], Slice.from_lists(tile.offsets, tile.sizes))
            tiled_op = self._clone_op(rewriter, source.results[0], dest.results[0])
            return TilingResult(tiled_op, tiled_op.results, [source, dest])
        scratch_tensor = rewriter.value(
            tensor.EmptyOp.build(
                [dim_range[3] for dim_range in dim_ranges], get_element_type_or_self(op.dest.type)
            )
        )
        tiled_op = self._clone_op(rewriter, source.results[0], scratch_tensor)
        slice_op = create_slice(
            rewriter,
            tiled_op.result,
            Slice.from_lists([dim_range[2] for dim_range in dim_ranges], tile.sizes),
        )
        return TilingResult(tiled_op, slice_op.results, [source])

    def _compute_source_range(
        self, rewriter: Rewriter, dim: int, tile: IterationTile
    ) -> tuple[IntOrValue, IntOrValue, IntOrValue, IntOrValue]:
        """Return the first inner tile that `tile` overlaps, their count, its offset in them, and their
        size.
        """
        offset, size = tile.offsets[dim], tile.sizes[dim]
        if (inner_size := self._get_inner_tile_size(dim)) is None:
            return offset, size, 0, size
        first_tile = make_composed_affine_apply(rewriter, d0 // s0, [offset, inner_size])
        static_inner_size = fold_to_int_or_value(inner_size)
        if offset == 0 or (
            isinstance(static_inner_size, int) and get_known_divisor(offset) % static_inner_size == 0
        ):
            is_single_tile = (
                dim in tile.tiled_dims
                and not tile.may_be_empty
                and compute_constant_upper_bound(size) == static_inner_size
            )
            return (
                first_tile,
                1
                if is_single_tile
                else make_composed_affine_apply(rewriter, d0.ceildiv(s0), [size, inner_size]),
                0,
                size,
            )
        inner_offset = make_composed_affine_apply(rewriter, d0 % s0, [offset, inner_size])
        last_tile = make_composed_affine_apply(
            rewriter,
            d0 // s0,
            [make_composed_affine_apply(rewriter, d0 + d1 - 1, [offset, size]), inner_size],
        )
        tile_count = make_composed_affine_apply(rewriter, d0 - d1 + 1, [last_tile, first_tile])
        if tile.may_be_empty:
            tile_count = create_clamped_size(
                rewriter, self.op.source, self.op.outer_order.index(dim), first_tile, tile_count
            )
        unpacked_size = rewriter.create_or_fold(
            arith.MulIOp(*get_or_create_index_values(rewriter, [tile_count, inner_size]))
        )
        return first_tile, tile_count, inner_offset, fold_to_int_or_value(unpacked_size)
