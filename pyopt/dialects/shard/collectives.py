"""The collective ops. Each runs within every group of devices that differ only along `grid_axes`."""

from collections.abc import Sequence
from typing import ClassVar

from pyopt.dialects.shaped import check_same_element_type, constrain_nonzero_rank
from pyopt.dialects.shard.attributes import AXES, REDUCTION
from pyopt.dialects.shard.grids import GridOp, GridUserOp, get_group_size
from pyopt.ir import (
    Flag,
    IndexList,
    IntOrValue,
    Operand,
    OptionalProperty,
    Property,
    Result,
    Shape,
    are_shapes_compatible,
    get_shape,
)
from pyopt.ir.constraints import RANKED_MEMREF, RANKED_TENSOR
from pyopt.ir.core import Effect
from pyopt.ir.properties import I64, INDEX, STATIC_INDICES
from pyopt.ir.symbols import SymbolTableCollection

_RANKED = RANKED_TENSOR | RANKED_MEMREF
_FORMAT_PREFIX = "$input `on` $grid (`grid_axes` `=` $grid_axes^)?"
_REDUCTION = "(`reduction` `=` $reduction^)?"
_TYPES = "attr-dict `:` type($input) `->` type($result)"
_FUNCTIONAL_TYPE = "attr-dict `:` functional-type(operands, results)"


class CollectiveOp(GridUserOp):
    """The base class of the collective ops. On memrefs, the result is a new buffer."""

    input = Operand(constrain_nonzero_rank(_RANKED))
    grid_axes = Property(AXES, default=())
    result = Result(_RANKED)
    split_axis_name: ClassVar[str] = ""
    """The name of the property that holds the dimension that is split among the devices."""
    concat_axis_name: ClassVar[str] = ""
    """The name of the property that holds the dimension along which the shards are concatenated."""
    peer_field: ClassVar[str] = ""

    @property
    def split_dim(self) -> int | None:
        return self.properties.get(self.split_axis_name)

    @property
    def concat_dim(self) -> int | None:
        return self.properties.get(self.concat_axis_name)

    @property
    def peer(self) -> list[IntOrValue]:
        """The in-group coordinates of the root, source or destination device."""
        return getattr(self, self.peer_field, [])

    def get_asm_result_names(self) -> Sequence[str]:
        return (self.name.partition(".")[2],)

    def get_effects(self) -> Sequence[Effect] | None:
        effects: list[Effect] = [("read", self.input), ("allocate", self.result)]
        return [
            (effect_kind, value)
            for effect_kind, value in effects
            if value and RANKED_MEMREF.accepts(value.type)
        ]

    def verify(self) -> None:
        is_buffer = [RANKED_MEMREF.accepts(value.type) for value in (self.input, self.result)]
        if is_buffer[0] != is_buffer[1] and not isinstance(self, AllReduceOp):
            raise self.error(
                f"expected two tensors or two memrefs, but got {self.input.type} and {self.result.type}"
            )
        input_shape, result_shape = get_shape(self.input.type), get_shape(self.result.type)
        if "reduction" not in self.declaration.fields:
            check_same_element_type(self, self.input.type, self.result.type)
        if len(input_shape) != len(result_shape):
            raise self.error(f"expected a result of rank {len(input_shape)}, but got {self.result.type}")
        if not (
            self.split_axis_name or self.concat_axis_name or are_shapes_compatible(input_shape, result_shape)
        ):
            raise self.error(
                f"expected the result shape to match the input {self.input.type}, but got {self.result.type}"
            )
        for name in filter(None, (self.split_axis_name, self.concat_axis_name)):
            if not 0 <= self.properties[name] < len(input_shape):
                raise self.error(
                    f"expected '{name}' in the range [0, {len(input_shape)}), but got {self.properties[name]}"
                )

    def infer_result_shape(self, device_count: int | None) -> Shape:
        """Return the result shape that the input shape implies for groups of `device_count` devices."""
        shape, split_dim, concat_dim = list(get_shape(self.input.type)), self.split_dim, self.concat_dim
        if split_dim == concat_dim:
            return tuple(shape)
        if concat_dim is not None:
            shape[concat_dim] = (
                None if (size := shape[concat_dim]) is None or device_count is None else size * device_count
            )
        if split_dim is not None:
            size = shape[split_dim]
            if size and device_count and size % device_count and concat_dim is None:
                raise self.error(
                    f"expected dimension {split_dim} to be a multiple of the group size,"
                    f" but {device_count} does not divide {size}"
                )
            shape[split_dim] = (
                None if size is None or not device_count or size % device_count else size // device_count
            )
        return tuple(shape)

    def verify_symbol_uses(self, symbols: SymbolTableCollection) -> None:
        grid = self.find_grid(symbols)
        self.check_axes(self.grid_axes, grid)
        self._check_peer(grid)
        if self.split_axis_name or self.concat_axis_name:
            expected_shape = self.infer_result_shape(get_group_size(grid.shape, self.grid_axes))
            for dim, (expected_size, size) in enumerate(zip(expected_shape, get_shape(self.result.type))):
                if size not in (None, expected_size):
                    requirement = "be dynamic" if expected_size is None else f"have size {expected_size}"
                    raise self.error(f"expected result dimension {dim} to {requirement}, but got {size}")

    def _check_peer(self, grid: GridOp) -> None:
        if f"static_{self.peer_field}" not in self.properties:
            return
        self.expect_count(self.peer, len(self.grid_axes), f"'{self.peer_field}' coordinate")
        for coordinate, axis in zip(self.peer, self.grid_axes):
            size = grid.shape[axis]
            if isinstance(coordinate, int) and (coordinate < 0 or (size is not None and coordinate >= size)):
                raise self.error(
                    f"expected the '{self.peer_field}' coordinate to be within grid axis {axis},"
                    f" but got {coordinate}"
                )


class ReductionCollectiveOp(CollectiveOp):
    """A collective that combines the inputs of a group by `reduction`."""

    reduction = Property(REDUCTION, default="sum")


class RootedCollectiveOp(CollectiveOp):
    """A collective with one `root` device in each group."""

    peer_field = "root"
    static_root = Property(STATIC_INDICES, key="root")
    root = IndexList("static_root")


class AllGatherOp(CollectiveOp, name="shard.all_gather"):
    """Concatenate the inputs of a group along `gather_axis`, on every device."""

    concat_axis_name = "gather_axis"
    gather_axis = Property(INDEX)
    format = f"{_FORMAT_PREFIX} `gather_axis` `=` $gather_axis {_TYPES}"


class AllReduceOp(ReductionCollectiveOp, name="shard.all_reduce"):
    """Reduce the inputs of a group, on every device."""

    input = Operand(_RANKED)
    format = f"{_FORMAT_PREFIX} {_REDUCTION} {_TYPES}"


class AllSliceOp(CollectiveOp, name="shard.all_slice"):
    """Return this device's slice of the input along `slice_axis`, without communication."""

    split_axis_name = "slice_axis"
    slice_axis = Property(INDEX)
    format = f"{_FORMAT_PREFIX} `slice_axis` `=` $slice_axis {_TYPES}"


class AllToAllOp(CollectiveOp, name="shard.all_to_all"):
    """Split the input along `split_axis`, exchange the slices, and concatenate along `concat_axis`."""

    split_axis_name, concat_axis_name = "split_axis", "concat_axis"
    split_axis = Property(INDEX)
    concat_axis = Property(INDEX)
    format = f"{_FORMAT_PREFIX} `split_axis` `=` $split_axis `concat_axis` `=` $concat_axis {_TYPES}"


class BroadcastOp(RootedCollectiveOp, name="shard.broadcast"):
    """Copy the input of `root` to every device of its group."""

    input = Operand(_RANKED)
    format = f"{_FORMAT_PREFIX} `root` `=` $root {_FUNCTIONAL_TYPE}"


class GatherOp(RootedCollectiveOp, name="shard.gather"):
    """Concatenate the inputs of a group along `gather_axis`, on `root`."""

    concat_axis_name = "gather_axis"
    gather_axis = Property(INDEX)
    format = f"{_FORMAT_PREFIX} `gather_axis` `=` $gather_axis `root` `=` $root {_FUNCTIONAL_TYPE}"


class ReduceOp(RootedCollectiveOp, ReductionCollectiveOp, name="shard.reduce"):
    """Reduce the inputs of a group, on `root`."""

    input = Operand(_RANKED)
    format = f"{_FORMAT_PREFIX} {_REDUCTION} `root` `=` $root {_FUNCTIONAL_TYPE}"


class ReduceScatterOp(ReductionCollectiveOp, name="shard.reduce_scatter"):
    """Reduce the inputs of a group, and split the result among its devices along `scatter_axis`."""

    split_axis_name = "scatter_axis"
    scatter_axis = Property(INDEX)
    format = f"{_FORMAT_PREFIX} {_REDUCTION} `scatter_axis` `=` $scatter_axis {_TYPES}"


class ScatterOp(RootedCollectiveOp, name="shard.scatter"):
    """Split the input of `root` among the devices of its group along `scatter_axis`."""

    split_axis_name = "scatter_axis"
    scatter_axis = Property(INDEX)
    format = f"{_FORMAT_PREFIX} `scatter_axis` `=` $scatter_axis `root` `=` $root {_FUNCTIONAL_TYPE}"


class _PointToPointOp(CollectiveOp):
    def get_effects(self) -> Sequence[Effect] | None:
        effects = super().get_effects()
        return [*effects, ("read", None), ("write", None)] if effects else None


class RecvOp(_PointToPointOp, name="shard.recv"):
    """Receive a tensor from a device of the group."""

    peer_field = "source"
    static_source = OptionalProperty(STATIC_INDICES, key="source")
    source = IndexList("static_source", default=None)
    format = f"{_FORMAT_PREFIX} (`source` `=` $source^)? {_FUNCTIONAL_TYPE}"


class SendOp(_PointToPointOp, name="shard.send"):
    """Send the input to the device `destination` of the group."""

    peer_field = "destination"
    static_destination = Property(STATIC_INDICES, key="destination")
    destination = IndexList("static_destination")
    format = f"{_FORMAT_PREFIX} `destination` `=` $destination {_FUNCTIONAL_TYPE}"


class ShiftOp(CollectiveOp, name="shard.shift"):
    """Send the input to the device at distance `offset` along `shift_axis`."""

    shift_axis = Property(INDEX)
    offset = Property(I64)
    rotate = Flag()
    format = (
        f"{_FORMAT_PREFIX} `shift_axis` `=` $shift_axis `offset` `=` $offset (`rotate` $rotate^)? {_TYPES}"
    )

    def verify_symbol_uses(self, symbols: SymbolTableCollection) -> None:
        super().verify_symbol_uses(symbols)
        if self.shift_axis not in self.grid_axes:
            raise self.error(
                f"expected 'shift_axis' to be one of the grid axes {list(self.grid_axes)},"
                f" but got {self.shift_axis}"
            )
