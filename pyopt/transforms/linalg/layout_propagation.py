"""Moves `linalg.pack` toward the producers of its source, and `linalg.unpack` toward its consumers.

The ops in between then work on packed tensors, and a pack that meets an unpack cancels. Only layouts whose
tiles provably divide their dimensions propagate, so no op computes on padding.
"""

from collections.abc import Sequence
from typing import Any, NamedTuple

from pyopt.dialects import linalg, tensor
from pyopt.dialects.reassociation import create_reassociation
from pyopt.ir import AffineMap, IntOrValue, TensorType, Value, fold_to_int_or_value, get_shape
from pyopt.rewrite import PatternSet, Rewriter, pattern
from pyopt.transforms.linalg.body_utils import build_generic_with_body
from pyopt.transforms.linalg.canonicalize.relayouts import cancel_pack_unpack_pair
from pyopt.transforms.linalg.packing import is_divisor
from pyopt.transforms.tensor.splats import materialize_padding_value
from pyopt.transforms.utils.shapes import create_cast_if_needed, create_empty_like, get_mixed_sizes


class _Layout(NamedTuple):
    """The order of the outer dimensions, and the tile size of each tiled dimension in the tiles' order."""

    outer_order: tuple[int, ...]
    tiles: dict[int, int]

    def divides(self, shape: Sequence[int | None]) -> bool:
        return all(is_divisor(tile_size, shape[dim]) for dim, tile_size in self.tiles.items())

    def get_properties(self) -> dict[str, Any]:
        is_permuted = list(self.outer_order) != sorted(self.outer_order)
        return {
            "outer_dims_perm": self.outer_order if is_permuted else None,
            "inner_dims_pos": tuple(self.tiles),
        }

    def create_pack(self, rewriter: Rewriter, source: Value) -> Value:
        """Return `source` in this layout. An unpack from the same layout is bypassed."""
        if not self.tiles and list(self.outer_order) == sorted(self.outer_order):
            return source
        if isinstance(source.op, linalg.UnPackOp) and _get_layout(source.op) == self:
            if list(source.op.inner_dims_pos) == list(self.tiles):
                return source.op.source
        sizes = [
            size // self.tiles.get(dim, 1) if isinstance(size, int) else size
            for dim, size in enumerate(get_mixed_sizes(rewriter, source))
        ]
        packed_sizes = [*[sizes[dim] for dim in self.outer_order], *self.tiles.values()]
        dest = rewriter.value(tensor.EmptyOp.build(packed_sizes, source.type_as(TensorType).element_type))
        if isinstance(source.op, tensor.EmptyOp):
            return dest
        return rewriter.value(
            linalg.PackOp(source, dest, None, list(self.tiles.values()), **self.get_properties())
        )

    def create_unpack(self, rewriter: Rewriter, packed: Value, dest: Value) -> Value:
        return rewriter.value(
            linalg.UnPackOp(packed, dest, list(self.tiles.values()), **self.get_properties())
        )


def _get_layout(op: linalg.RelayoutOp) -> _Layout | None:
    """Return the layout of `op`, or `None` unless it has static tiles, no padding and no encoding."""
    tile_sizes = {dim: size for dim, size in zip(op.inner_dims_pos, op.static_tiles) if size}
    layout, shape = _Layout(tuple(op.outer_order), tile_sizes), op.unpacked_type.shape
    if len(tile_sizes) != len(op.inner_dims_pos) or not layout.divides(shape):
        return None
    if op.packed_type.encoding is not None or op.unpacked_type.encoding is not None:
        return None
    packed_shape = linalg.infer_packed_shape(shape, op.static_tiles, op.inner_dims_pos, op.outer_order)
    return layout if packed_shape == op.packed_type.shape else None


def _infer_operand_layouts(
    op: linalg.GenericOp, operand_index: int, layout: _Layout | None
) -> list[_Layout] | None:
    """Return the operand layouts of `op` that match `layout` of operand `operand_index`, or `None`."""
    if layout is None or len(op.results) != 1 or not op.has_tensor_semantics:
        return None
    if not all(indexing_map.is_projected_permutation for indexing_map in op.indexing_maps):
        return None
    if any(isinstance(operand.type, TensorType) and operand.type.encoding for operand in op.operands):
        return None
    loops = op.indexing_maps[operand_index].dim_positions
    tile_sizes = {loops[dim]: tile_size for dim, tile_size in layout.tiles.items()}
    if any(loop not in op.init_maps[0].dim_positions or loop in op.reduction_loops for loop in tile_sizes):
        return None
    if any(index_op.dim in tile_sizes for index_op in op.get_index_ops()):
        return None
    layouts = []
    for operand, indexing_map in zip(op.operands, op.indexing_maps):
        dims = {loop: dim for dim, loop in enumerate(indexing_map.dim_positions)}
        # The dimensions that this operand shares with the given one take the same relative order.
        shared_dims = iter([dims[loops[dim]] for dim in layout.outer_order if loops[dim] in dims])
        outer_order = tuple(next(shared_dims) if loop in loops else dim for loop, dim in dims.items())
        layouts.append(
            _Layout(outer_order, {dims[loop]: size for loop, size in tile_sizes.items() if loop in dims})
        )
        if not layouts[-1].divides(linalg.get_operand_shape(operand.type)):
            return None
    return layouts


def _create_packed_generic(op: linalg.GenericOp, layouts: Sequence[_Layout], rewriter: Rewriter) -> Value:
    """Create a generic that takes the body of `op` and has its operands in `layouts`. Return its result."""
    tiled_loops = [op.init_maps[0].dim_positions[dim] for dim in layouts[-1].tiles]
    indexing_maps = []
    for indexing_map, layout in zip(op.indexing_maps, layouts):
        loops = [loop or 0 for loop in indexing_map.dim_positions]
        inner_loops = [op.loop_count + tiled_loops.index(loops[dim]) for dim in layout.tiles]
        outer_loops = [loops[dim] for dim in layout.outer_order]
        indexing_maps.append(
            AffineMap.projection(op.loop_count + len(tiled_loops), [*outer_loops, *inner_loops])
        )
    operands = [layout.create_pack(rewriter, operand) for layout, operand in zip(layouts, op.operands)]
    iterator_types = [*op.iterator_types, *["parallel"] * len(tiled_loops)]
    return rewriter.value(build_generic_with_body(op, operands, indexing_maps, iterator_types))


@pattern(linalg.PackOp)
def _bubble_up_pack_through_generic(op: linalg.PackOp, rewriter: Rewriter) -> bool:
    """Rewrite `op`, `pack (generic ins(%a) outs(%b))`, as `generic ins(pack %a) outs(pack %b)`."""
    generic_op = op.source.op
    if not isinstance(generic_op, linalg.GenericOp) or len(op.source.uses) > 1:
        return False
    if (layouts := _infer_operand_layouts(generic_op, len(generic_op.inputs), _get_layout(op))) is None:
        return False
    packed_result = _create_packed_generic(generic_op, layouts, rewriter.before(generic_op))
    rewriter.replace(op, [packed_result])
    rewriter.replace(generic_op, generic_op.inits, replacement_op=packed_result.op)
    return True


@pattern(linalg.GenericOp)
def _sink_unpack_through_generic(op: linalg.GenericOp, rewriter: Rewriter) -> bool:
    """Rewrite `op`, `generic ins(unpack %a, %b)`, as `unpack (generic ins(%a, pack %b))`."""
    for operand_index, operand in enumerate(op.operands):
        if isinstance(operand.op, linalg.UnPackOp):
            if layouts := _infer_operand_layouts(op, operand_index, _get_layout(operand.op)):
                packed_result = _create_packed_generic(op, layouts, rewriter)
                dest = create_empty_like(rewriter, op.inits[0])
                rewriter.replace(
                    op,
                    [layouts[-1].create_unpack(rewriter, packed_result, dest)],
                    replacement_op=packed_result.op,
                )
                return True
    return False


def _pads_only_untiled_dims(op: tensor.PadOp, layout: _Layout) -> bool:
    pad_sizes = [
        fold_to_int_or_value(side_padding[dim]) for dim in layout.tiles for side_padding in (op.low, op.high)
    ]
    return op.padding_value is not None and not any(pad_sizes) and layout.divides(get_shape(op.source.type))


def _create_packed_pad(op: tensor.PadOp, layout: _Layout, rewriter: Rewriter) -> Value:
    """Create the equivalent of `op` on its source in `layout`, and return its result."""
    tile_padding: list[IntOrValue] = [0] * len(layout.tiles)
    low_padding, high_padding = (
        [*[side_padding[dim] for dim in layout.outer_order], *tile_padding]
        for side_padding in (op.low, op.high)
    )
    source, padding_value = layout.create_pack(rewriter, op.source), materialize_padding_value(op, rewriter)
    return rewriter.value(
        tensor.PadOp.build(source, low_padding, high_padding, padding_value, nofold=op.nofold)
    )


@pattern(linalg.PackOp)
def _bubble_up_pack_through_pad(op: linalg.PackOp, rewriter: Rewriter) -> bool:
    """Rewrite `op` from `pack (pad %t)` to `pad (pack %t)`."""
    pad, layout = op.source.op, _get_layout(op)
    if not isinstance(pad, tensor.PadOp) or layout is None or len(op.source.uses) > 1:
        return False
    if not _pads_only_untiled_dims(pad, layout):
        return False
    rewriter.replace(
        op, [create_cast_if_needed(rewriter, _create_packed_pad(pad, layout, rewriter), op.result.type)]
    )
    return True


@pattern(tensor.PadOp)
def _sink_unpack_through_pad(op: tensor.PadOp, rewriter: Rewriter) -> bool:
    """Rewrite `op` from `pad (unpack %t)` to `unpack (pad %t)`."""
    layout = _get_layout(op.source.op) if isinstance(op.source.op, linalg.UnPackOp) else None
    if layout is None or not _pads_only_untiled_dims(op, layout):
        return False
    packed_tensor = _create_packed_pad(op, layout, rewriter)
    outer_sizes = dict(zip(layout.outer_order, get_mixed_sizes(rewriter, packed_tensor)))
    source_shape = get_shape(op.source.type)
    sizes = [
        size if dim in layout.tiles and size is not None else outer_sizes[dim]
        for dim, size in enumerate(source_shape)
    ]
    dest = rewriter.value(tensor.EmptyOp.build(sizes, packed_tensor.type_as(TensorType).element_type))
    rewriter.replace(
        op,
        [
            create_cast_if_needed(
                rewriter, layout.create_unpack(rewriter, packed_tensor, dest), op.result.type
            )
        ],
    )
    return True


def _expand_layout(layout: _Layout, groups: Sequence[Sequence[int]]) -> tuple[_Layout, list[list[int]]]:
    """Return `layout` for dimensions that expand to `groups`, and the groups between the packed tensors."""
    outer_order = tuple(dim for group_index in layout.outer_order for dim in groups[group_index])
    group_sizes = [len(groups[group_index]) for group_index in layout.outer_order]
    expanded_layout = _Layout(
        outer_order, {groups[dim][-1]: tile_size for dim, tile_size in layout.tiles.items()}
    )
    return expanded_layout, create_reassociation([*group_sizes, *[1] * len(layout.tiles)])


@pattern(linalg.PackOp)
def _bubble_up_pack_through_reshape(op: linalg.PackOp, rewriter: Rewriter) -> bool:
    """Rewrite `op`, `pack (collapse_shape %t)`, as `collapse_shape (pack %t)`; likewise `expand_shape`."""
    reshape_op, layout = op.source.op, _get_layout(op)
    if not isinstance(reshape_op, tensor.CollapseShapeOp | tensor.ExpandShapeOp) or layout is None:
        return False
    source_type, reassociation = reshape_op.src.type_as(TensorType), reshape_op.reassociation
    if (
        len(op.source.uses) > 1
        or not reassociation
        or not (source_type.is_static and op.packed_type.is_static)
    ):
        return False
    if isinstance(reshape_op, tensor.CollapseShapeOp):
        source_layout, packed_groups = _expand_layout(layout, reassociation)
        if not source_layout.divides(source_type.shape):
            return False
        rewriter.replace_with(
            op,
            tensor.CollapseShapeOp.build(source_layout.create_pack(rewriter, reshape_op.src), packed_groups),
        )
        return True
    group_indices = {
        dim: group_index for group_index, dim_group in enumerate(reassociation) for dim in dim_group
    }
    source_layout = _Layout(
        tuple(dict.fromkeys(group_indices[dim] for dim in layout.outer_order)),
        {group_indices[dim]: tile_size for dim, tile_size in layout.tiles.items()},
    )
    expanded_layout, packed_groups = _expand_layout(source_layout, reassociation)
    if expanded_layout != layout:
        return False
    packed_tensor = source_layout.create_pack(rewriter, reshape_op.src)
    rewriter.replace_with(
        op, tensor.ExpandShapeOp.build(packed_tensor, packed_groups, get_mixed_sizes(rewriter, op.dest))
    )
    return True


@pattern(tensor.ExpandShapeOp)
def _sink_unpack_through_expand(op: tensor.ExpandShapeOp, rewriter: Rewriter) -> bool:
    """Rewrite `op` from `expand_shape (unpack %t)` to `unpack (expand_shape %t)`."""
    unpack, result_type = op.src.op, op.result.type_as(TensorType)
    if (
        not isinstance(unpack, linalg.UnPackOp)
        or not op.reassociation
        or (layout := _get_layout(unpack)) is None
    ):
        return False
    layout, reassociation = _expand_layout(layout, op.reassociation)
    if not (result_type.is_static and unpack.packed_type.is_static and layout.divides(result_type.shape)):
        return False
    shape = linalg.infer_packed_shape(
        result_type.shape, unpack.static_tiles, list(layout.tiles), layout.outer_order
    )
    packed_tensor = rewriter.value(
        tensor.ExpandShapeOp.build(unpack.source, reassociation, [size or 0 for size in shape])
    )
    rewriter.replace(
        op, [layout.create_unpack(rewriter, packed_tensor, create_empty_like(rewriter, op.result))]
    )
    return True


LAYOUT_PROPAGATION_PATTERNS = PatternSet(
    cancel_pack_unpack_pair,
    _bubble_up_pack_through_generic,
    _bubble_up_pack_through_pad,
    _bubble_up_pack_through_reshape,
    _sink_unpack_through_generic,
    _sink_unpack_through_pad,
    _sink_unpack_through_expand,
)
