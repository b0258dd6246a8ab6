"""`linalg.pack` and `linalg.unpack`, which convert between an unpacked and a tiled layout."""

from collections.abc import Sequence

from pyopt.dialects.indexing_utils import format_shape, invert_permutation, is_permutation
from pyopt.ir import (
    IndexList,
    Op,
    Operand,
    OptionalOperand,
    OptionalProperty,
    Property,
    Result,
    Shape,
    TensorType,
    Value,
    are_shapes_compatible,
    fold_to_int_or_value,
)
from pyopt.ir.constraints import RANKED_TENSOR
from pyopt.ir.properties import DENSE_I64_ARRAY
from pyopt.ir.traits import NO_EFFECT

_LAYOUT = (
    " (`outer_dims_perm` `=` $outer_dims_perm^)? `inner_dims_pos` `=` $inner_dims_pos"
    " `inner_tiles` `=` $inner_tiles `into` $dest attr-dict `:` type($source) `->` type($dest)"
)


def infer_packed_shape(
    shape: Shape, tiles: Sequence[int | None], tiled_dims: Sequence[int], permutation: Sequence[int] | None
) -> Shape:
    """Return `shape` after tiling `tiled_dims` by `tiles` and permuting its outer dimensions."""
    outer_shape = list(shape)
    for tiled_dim, tile in zip(tiled_dims, tiles):
        size = outer_shape[tiled_dim]
        outer_shape[tiled_dim] = None if size is None or tile is None else -(-size // tile)
    return (*[outer_shape[dim] for dim in permutation or range(len(outer_shape))], *tiles)


class RelayoutOp(Op):
    traits = NO_EFFECT
    source = Operand(RANKED_TENSOR)
    dest = Operand(RANKED_TENSOR)
    padding_value = OptionalOperand()
    inner_tiles = IndexList("static_inner_tiles")
    outer_dims_perm = OptionalProperty(DENSE_I64_ARRAY)
    inner_dims_pos = Property(DENSE_I64_ARRAY)
    result = Result(RANKED_TENSOR, like="dest")

    @property
    def inits(self) -> list[Value]:
        return [self.dest]

    @property
    def packed_type(self) -> TensorType:
        return (self.dest if isinstance(self, PackOp) else self.source).type_as(TensorType)

    @property
    def unpacked_type(self) -> TensorType:
        return (self.source if isinstance(self, PackOp) else self.dest).type_as(TensorType)

    @property
    def outer_order(self) -> tuple[int, ...]:
        """For each outer dimension of the packed tensor, the corresponding unpacked dimension."""
        return self.outer_dims_perm or tuple(range(self.unpacked_type.rank))

    @property
    def packed_dim_groups(self) -> list[list[int]]:
        """For each unpacked dimension, its outer dimension in the packed tensor and any tile dimension."""
        dim_groups = [[outer_dim] for outer_dim in invert_permutation(self.outer_order)]
        for tile_index, dim in enumerate(self.inner_dims_pos):
            dim_groups[dim].append(len(dim_groups) + tile_index)
        return dim_groups

    @property
    def static_tiles(self) -> tuple[int | None, ...]:
        return self.properties["static_inner_tiles"]

    @property
    def constant_tiles(self) -> list[int | None]:
        """Like `static_tiles`, but including the tile sizes that constant ops define."""
        return [
            tile if isinstance(tile, int) else None for tile in map(fold_to_int_or_value, self.inner_tiles)
        ]

    def verify(self) -> None:
        unpacked_type, packed_type, tiled_dims = self.unpacked_type, self.packed_type, self.inner_dims_pos
        if unpacked_type.element_type is not packed_type.element_type:
            raise self.error(
                "expected 'source' and 'dest' to have the same element type, "
                f"but got {self.source.type} and {self.dest.type}"
            )
        if any(tile is not None and tile <= 0 for tile in self.constant_tiles):
            raise self.error(
                "expected positive 'inner_tiles', "
                f"but got {min(tile for tile in self.constant_tiles if tile is not None)}"
            )
        if len(set(tiled_dims)) != len(tiled_dims) or not set(tiled_dims) <= set(range(unpacked_type.rank)):
            raise self.error(
                f"expected 'inner_dims_pos' to be distinct dimensions of {unpacked_type}, "
                f"but got {list(tiled_dims)}"
            )
        if not is_permutation(self.outer_order, unpacked_type.rank):
            raise self.error(
                f"expected 'outer_dims_perm' to be a permutation of [0, {unpacked_type.rank}), "
                f"but got {list(self.outer_order)}"
            )
        self.expect_count(self.static_tiles, len(tiled_dims), "inner tile")
        expected_shape = infer_packed_shape(
            unpacked_type.shape, self.static_tiles, tiled_dims, self.outer_dims_perm
        )
        if (
            not are_shapes_compatible(expected_shape, packed_type.shape)
            or packed_type.shape[unpacked_type.rank :] != self.static_tiles
        ):
            sizes = format_shape(expected_shape)
            raise self.error(f"expected the packed tensor to have the shape {sizes}, but got {packed_type}")


class PackOp(RelayoutOp, name="linalg.pack"):
    """Tile `source` by `inner_tiles` into the packed layout of `dest`, with optional padding."""

    result_name = "pack"
    format = "$source (`padding_value` `(` $padding_value^ `:` type($padding_value) `)`)?" + _LAYOUT

    def needs_padding(self) -> bool:
        """Return whether a tile size is statically known not to divide its dimension."""
        shape, outer_sizes = self.unpacked_type.shape, dict(zip(self.outer_order, self.packed_type.shape))
        return any(
            (size := shape[dim]) is not None and size % (tile or outer_sizes[dim] or 1) != 0
            for dim, tile in zip(self.inner_dims_pos, self.constant_tiles)
        )

    def verify(self) -> None:
        super().verify()
        element_type = self.unpacked_type.element_type
        if self.padding_value and self.padding_value.type is not element_type:
            raise self.error(
                f"expected 'padding_value' to have type {element_type}, but got {self.padding_value.type}"
            )
        if not self.padding_value and self.needs_padding():
            raise self.error(
                "expected a 'padding_value', because 'inner_tiles' do not divide the dimensions of "
                f"{self.unpacked_type}"
            )


class UnPackOp(RelayoutOp, name="linalg.unpack"):
    """Convert the packed tensor `source` to the unpacked layout of `dest`."""

    result_name = "unpack"
    padding_value = None
    format = "$source" + _LAYOUT
