"""Shardings, and the ops that attach them to tensors."""

from collections.abc import Iterable, Sequence
from typing import NamedTuple

from pyopt.dialects.shaped import constrain_nonzero_rank
from pyopt.dialects.shard.attributes import AXES, REDUCTION, SPLIT_AXES, Axes, SplitAxes, sharding_type
from pyopt.dialects.shard.grids import GridUserOp, get_group_size
from pyopt.ir import (
    Flag,
    IndexList,
    IntOrValue,
    Op,
    Operand,
    Property,
    Result,
    Results,
    Shape,
    Value,
    i64,
    index,
    registry,
)
from pyopt.ir.constraints import RANKED_MEMREF, RANKED_TENSOR
from pyopt.ir.core import Effect
from pyopt.ir.properties import STATIC_INDICES
from pyopt.ir.symbols import SymbolTableCollection
from pyopt.ir.traits import PURE


class Sharding(NamedTuple):
    """The distribution of a tensor over a grid. Use `from_axes`, so that equivalent shardings compare equal.

    Dimension `d` is split into one shard for each device along `split_axes[d]`. The tensor is the
    `partial_kind` reduction of the values on the devices along `partial_axes`. It is replicated along all
    other axes.
    """

    grid: str
    split_axes: SplitAxes = ()
    partial_axes: Axes = ()
    partial_kind: str = "sum"
    halo_sizes: tuple[IntOrValue, ...] = ()
    """For each split dimension, the halo sizes before and after the shard."""
    offsets: tuple[IntOrValue, ...] = ()
    """For each split dimension, the shard boundaries, including both ends. Empty for equal shards."""

    @classmethod
    def from_axes(
        cls, grid: str, split_axes: Iterable[Axes], partial_axes: Iterable[int] = (), kind: str = "sum"
    ) -> Sharding:
        """Return the normalized sharding: no trailing empty `split_axes`, and sorted `partial_axes`."""
        trimmed_axes, sorted_partial_axes = list(split_axes), tuple(sorted(partial_axes))
        while trimmed_axes and not trimmed_axes[-1]:
            trimmed_axes.pop()
        return cls(grid, tuple(trimmed_axes), sorted_partial_axes, kind if sorted_partial_axes else "sum")

    def get_split_axes(self, dim: int) -> Axes:
        """Return the grid axes along which dimension `dim` is split."""
        return self.split_axes[dim] if dim < len(self.split_axes) else ()

    @property
    def split_dims(self) -> list[int]:
        return [dim for dim, axes in enumerate(self.split_axes) if axes]

    @property
    def used_axes(self) -> Axes:
        return (*[axis for axes in self.split_axes for axis in axes], *self.partial_axes)

    @property
    def halos(self) -> dict[int, tuple[IntOrValue, ...]]:
        """The leading and trailing halo size of each split dimension."""
        dims = self.split_dims if self.halo_sizes else []
        return {
            dim: self.halo_sizes[2 * split_index : 2 * split_index + 2]
            for split_index, dim in enumerate(dims)
        }

    def get_offsets_by_dim(self, grid_shape: Shape) -> dict[int, tuple[IntOrValue, ...]]:
        """Return the `offsets` of each split dimension, for a grid of `grid_shape`."""
        offsets_by_dim, start_index = {}, 0
        for dim in self.split_dims if self.offsets else ():
            end_index = start_index + (get_group_size(grid_shape, self.split_axes[dim]) or 0) + 1
            offsets_by_dim[dim], start_index = self.offsets[start_index:end_index], end_index
        return offsets_by_dim


class ShardingOp(GridUserOp, name="shard.sharding"):
    """Define a sharding. The `partial` clause is an extension: MLIR 22 has no partial shardings."""

    traits = PURE
    result_name = "sharding"
    split_axes = Property(SPLIT_AXES)
    partial_axes = Property(AXES, default=())
    partial_type = Property(REDUCTION, default="sum")
    sharded_dims_offsets = IndexList("static_sharded_dims_offsets", i64, default=())
    halo_sizes = IndexList("static_halo_sizes", i64, default=())
    result = Result(sharding_type)
    format = """$grid `split_axes` `=` $split_axes
        (`partial` `=` custom<shard_partial>($partial_type, $partial_axes)^)?
        (`halo_sizes` `=` $halo_sizes^)? (`sharded_dims_offsets` `=` $sharded_dims_offsets^)?
        attr-dict `:` type($result)"""

    @classmethod
    def build(cls, sharding: Sharding) -> ShardingOp:
        return cls(
            sharding.offsets,
            sharding.halo_sizes,
            grid=sharding.grid,
            split_axes=sharding.split_axes or ((),),
            partial_axes=sharding.partial_axes,
            partial_type=sharding.partial_kind,
        )

    @property
    def sharding(self) -> Sharding:
        base_sharding = Sharding.from_axes(self.grid, self.split_axes, self.partial_axes, self.partial_type)
        if not base_sharding.split_axes:
            return base_sharding
        halo_sizes = tuple(self.halo_sizes) if any(self.halo_sizes) else ()
        return base_sharding._replace(halo_sizes=halo_sizes, offsets=tuple(self.sharded_dims_offsets))

    def verify(self) -> None:
        axes = self.sharding.used_axes
        if min(axes, default=0) < 0:
            raise self.error(f"expected non-negative grid axes, but got {min(axes)}")
        if len(set(axes)) != len(axes):
            raise self.error(f"expected unique grid axes, but got {list(axes)}")
        if self.halo_sizes:
            if self.sharded_dims_offsets:
                raise self.error("expected 'halo_sizes' or 'sharded_dims_offsets', but got both")
            self.expect_count(self.halo_sizes, 2 * len(self.sharding.split_dims), "halo size")

    def verify_symbol_uses(self, symbols: SymbolTableCollection) -> None:
        # The sharding of a legacy `mesh.shard` is an attribute, whose grid need not exist.
        if self.source_version_class is not type(self) and not self.sharded_dims_offsets:
            return
        grid = self.find_grid(symbols)
        if not self.sharded_dims_offsets:
            return
        if None in grid.shape:
            raise self.error(
                f"expected a static grid shape with 'sharded_dims_offsets', but {self.grid!r} is dynamic"
            )
        sharding = self.sharding
        self.check_axes(sharding.used_axes, grid)
        for dim, dim_offsets in sharding.get_offsets_by_dim(grid.shape).items():
            static_offsets = [offset for offset in dim_offsets if isinstance(offset, int)]
            if static_offsets != sorted(static_offsets):
                raise self.error(
                    f"expected non-decreasing offsets for dimension {dim}, but got {static_offsets}"
                )
            expected_count = (get_group_size(grid.shape, sharding.split_axes[dim]) or 0) + 1
            if len(dim_offsets) != expected_count:
                raise self.error(
                    f"expected {expected_count} offsets for dimension {dim}, but got {len(dim_offsets)}"
                )


# No MLIR release has `partial_axes`. It is registered here, since printing for 22 imports no legacy ops.
registry.first_releases["shard.sharding:partial_axes"] = 23


class ShardOp(Op, name="shard.shard"):
    """Annotate `src` with the sharding of its producer, or with `annotate_for_users` that of its users."""

    traits = PURE
    result_name = "sharding_annotated"
    src = Operand(RANKED_TENSOR, like="result")
    sharding = Operand(sharding_type)
    annotate_for_users = Flag()
    result = Result(RANKED_TENSOR)
    format = "$src `to` $sharding (`annotate_for_users` $annotate_for_users^)? attr-dict `:` type($result)"


def get_static_sharding(value: Value) -> Sharding | None:
    """Return the sharding that the `!shard.sharding` value `value` holds, or `None` if it is not static."""
    while isinstance(op := value.op, GetShardingOp) and isinstance(op.source.op, ShardOp):
        value = op.source.op.sharding
    return op.sharding if isinstance(op, ShardingOp) else None


class GetShardingOp(Op, name="shard.get_sharding"):
    """Return the sharding of `source`."""

    traits = PURE
    source = Operand(RANKED_TENSOR)
    result = Result(sharding_type)
    format = "$source attr-dict `:` type($source) `->` type($result)"


class ShardShapeOp(Op, name="shard.shard_shape"):
    """Return the shape of the shard on `device` of a tensor with the sizes `dims`."""

    traits = PURE
    static_dims = Property(STATIC_INDICES, key="dims")
    static_device = Property(STATIC_INDICES, key="device")
    dims = IndexList("static_dims")
    sharding = Operand(sharding_type)
    device = IndexList("static_device")
    outputs = Results(index)
    format = "`dims` `=` $dims `sharding` `=` $sharding `device` `=` $device attr-dict `:` type($outputs)"

    def get_asm_result_names(self) -> Sequence[str | None]:
        return ["shard_shape", *[None] * len(self.results)][: len(self.results)]


class UpdateHaloOp(GridUserOp, name="shard.update_halo"):
    """Fill the halos of each device's shard from the neighboring devices."""

    destination = Operand(constrain_nonzero_rank(RANKED_TENSOR | RANKED_MEMREF), like="result")
    split_axes = Property(SPLIT_AXES)
    halo_sizes = IndexList("static_halo_sizes", i64, default=())
    result = Result()
    format = """$destination `on` $grid `split_axes` `=` $split_axes (`halo_sizes` `=` $halo_sizes^)?
        attr-dict `:` type($result)"""

    def get_effects(self) -> Sequence[Effect]:
        buffer = self.destination
        return [("read", buffer), ("write", buffer)] if RANKED_MEMREF.accepts(buffer.type) else []
