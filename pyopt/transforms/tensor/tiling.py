"""The `TilingInterface` model of `tensor.pad`."""

from collections.abc import Sequence

from pyopt.dialects import arith, scf, tensor
from pyopt.dialects.slicing import Slice
from pyopt.interfaces.tiling import (
    IterationTile,
    TilingInterface,
    TilingResult,
)
from pyopt.ir import (
    IntOrValue,
    TensorType,
    TransformError,
    Value,
    fold_to_int_or_value,
    get_element_type_or_self,
)
from pyopt.rewrite import Rewriter
from pyopt.transforms.affine.builders import (
    d0,
    d1,
    get_or_create_index_value,
    make_composed_affine_apply,
    make_composed_affine_max,
    make_composed_affine_min,
)
from pyopt.transforms.scf.tile_using_interface.utils import create_slice
from pyopt.transforms.utils.shapes import create_cast_if_needed, create_folded_dim, reify_result_shape
lazy from pyopt.transforms.tensor.splats import materialize_padding_value


@TilingInterface.register(tensor.PadOp)
class PadTilingModel(TilingInterface[tensor.PadOp]):
    """A tile pads a slice of the source. A tile that contains only padding is a `tensor.generate`."""

    def check_tiling(self, tiled_dims: Sequence[int], *, in_parallel: bool) -> None:
        if self.op.padding_value is None:
            raise TransformError("expected 'tensor.pad' to have a single padding value, but it varies")

    def get_iteration_domain(self, rewriter: Rewriter) -> list[IntOrValue]:
        return reify_result_shape(rewriter, self.op.result)

    def get_destinations(self, rewriter: Rewriter) -> list[Value]:
        result_type = self.op.result.type_as(TensorType)
        return [
            rewriter.value(
                tensor.EmptyOp.build(
                    self.get_iteration_domain(rewriter), result_type.element_type, result_type.encoding
                )
            )
        ]

    def _is_padded(self, dim: int) -> bool:
        return fold_to_int_or_value(self.op.low[dim]) != 0 or fold_to_int_or_value(self.op.high[dim]) != 0

    def _compute_source_range(
        self, rewriter: Rewriter, dim: int, offset: IntOrValue, size: IntOrValue
    ) -> tuple[IntOrValue, ...]:
        """Return the source offset, source size and low padding of a range of result dimension `dim`."""
        low = fold_to_int_or_value(self.op.low[dim])
        if not self._is_padded(dim):
            return offset, size, 0

        def create_difference(lhs: IntOrValue, rhs: IntOrValue) -> IntOrValue:
            return make_composed_affine_apply(rewriter, d0 - d1, [lhs, rhs])

        source_size = create_folded_dim(rewriter, self.op.source, dim)
        low_padding = (
            0
            if low == 0
            else make_composed_affine_max(rewriter, [d0, d1], [0, create_difference(low, offset)])
        )
        source_offset = (
            offset
            if low == 0
            else make_composed_affine_max(rewriter, [d0, d1], [create_difference(offset, low), 0])
        )
        source_offset = make_composed_affine_min(rewriter, [d0, d1], [source_offset, source_size])
        length = make_composed_affine_min(
            rewriter,
            [d0, d1],
            [create_difference(source_size, source_offset), create_difference(size, low_padding)],
        )
        if low != 0:
            length = make_composed_affine_max(rewriter, [d0, d1], [length, 0])
        return source_offset, length, low_padding

    def get_tiled_implementation(
        self, rewriter: Rewriter, tile: IterationTile, destinations: Sequence[Value]
    ) -> TilingResult:
        dim_ranges = []
        is_outside_source: Value | None = None
        for dim, (offset, size) in enumerate(zip(tile.offsets, tile.sizes)):
            source_offset, length, low_padding = self._compute_source_range(rewriter, dim, offset, size)
            if isinstance(length, Value) and self._is_padded(dim):
                is_empty = rewriter.value(
                    arith.CmpIOp(length, get_or_create_index_value(rewriter, 0), predicate="eq")
                )
                is_outside_source = (
                    rewriter.value(arith.OrIOp(is_empty, is_outside_source))
                    if is_outside_source
                    else is_empty
                )
            high_padding: IntOrValue = 0
            if fold_to_int_or_value(self.op.high[dim]) != 0:
                high_padding = make_composed_affine_apply(
                    rewriter,
                    d0 - d1,
                    [make_composed_affine_apply(rewriter, d0 - d1, [size, length]), low_padding],
                )
            dim_ranges.append((source_offset, length, low_padding, high_padding))
        if any(dim_range[1] == 0 for dim_range in dim_ranges):
            return self._create_generate_op(rewriter, tile)
        if is_outside_source is None:
            return self._create_pad_op(rewriter, tile, dim_ranges)
        if_op = rewriter.insert(scf.IfOp.build(is_outside_source, [self._get_tile_type(tile)]))
        then_rewriter, else_rewriter = [rewriter.at_end(region.entry) for region in if_op.regions]
        then_rewriter.insert(scf.YieldOp(self._create_generate_op(then_rewriter, tile).values))
        tiling_result = self._create_pad_op(else_rewriter, tile, dim_ranges)
        else_rewriter.insert(scf.YieldOp(tiling_result.values))
        return tiling_result._replace(values=if_op.results)

    def _get_tile_type(self, tile: IterationTile) -> TensorType:
        return tensor.slices.infer_slice_result_type(self.op.result.type, tile.sizes)

    def _create_generate_op(self, rewriter: Rewriter, tile: IterationTile) -> TilingResult:
        element_type = get_element_type_or_self(self.op.result.type)
        op = rewriter.insert(
            tensor.GenerateOp.build(tile.sizes, element_type, materialize_padding_value(self.op, rewriter))
        )
        return TilingResult(op, [create_cast_if_needed(rewriter, op.result, self._get_tile_type(tile))])

    def _create_pad_op(
        self, rewriter: Rewriter, tile: IterationTile, dim_ranges: Sequence[Sequence[IntOrValue]]
    ) -> TilingResult:
        source_offsets, lengths, low_padding, high_padding = [
            [dim_range[field_index] for dim_range in dim_ranges] for field_index in range(4)
        ]
        slice_op = create_slice(rewriter, self.op.source, Slice.from_lists(source_offsets, lengths))
        op = tensor.PadOp.build(
            slice_op.results[0],
            low_padding,
            high_padding,
            materialize_padding_value(self.op, rewriter),
            nofold=self.op.nofold,
        )
        op.attributes.update(self.op.attributes)
        return TilingResult(
            op, [create_cast_if_needed(rewriter, rewriter.value(op), self._get_tile_type(tile))], [slice_op]
        )
