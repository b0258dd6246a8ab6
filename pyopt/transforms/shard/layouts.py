"""The annotation and local type of a sharded tensor, and the index of a device in its grid."""

from functools import reduce
from itertools import pairwise

from pyopt.dialects import arith, cf, shard
from pyopt.dialects.indexing_utils import get_static_indices
from pyopt.dialects.shard import Axes, Sharding, get_group_size
from pyopt.dialects.shard.signatures import REPLICATED
from pyopt.ir import (
    AffineExpr,
    AffineSymbol,
    IntOrValue,
    Op,
    Shape,
    TensorType,
    TransformError,
    Type,
    Value,
    index,
)
from pyopt.ir.symbols import SymbolTableCollection
from pyopt.rewrite import Rewriter
from pyopt.transforms.affine.builders import get_or_create_index_value, make_composed_affine_apply


def get_static_values(indices: tuple[IntOrValue, ...]) -> list[int]:
    """Return `indices` as integers. Raise `TransformError` if one is dynamic or negative."""
    if (static_values := get_static_indices(indices)) is None:
        raise TransformError(
            "halo sizes and offsets must be constants that are not negative"
            f", but got [{', '.join(str(entry) if isinstance(entry, int) else '?' for entry in indices)}]"
        )
    return static_values


class GridTable:
    """Looks up the grids that are visible from one function."""

    def __init__(self, function: Op, symbols: SymbolTableCollection) -> None:
        self._function = function
        self._symbols = symbols
        self._shapes: dict[str, Shape | None] = {}

    def find_shape(self, name: str) -> Shape | None:
        if name not in self._shapes:
            grid = self._symbols.lookup(self._function, name)
            self._shapes[name] = grid.shape if isinstance(grid, shard.GridOp) else None
        return self._shapes[name]

    def get_shape(self, name: str) -> Shape:
        if (shape := self.find_shape(name)) is None:
            raise TransformError(f"there is no grid {name!r} in this module")
        return shape

    def get_device_count(self, name: str, axes: Axes) -> int | None:
        return get_group_size(self.get_shape(name), axes) if axes else 1

    def normalize_sharding(self, sharding: Sharding, tensor_type: Type) -> Sharding:
        """Return the simplest equivalent of `sharding`. Raise `TransformError` if it is invalid for
        `tensor_type`.
        """
        if not sharding.used_axes:
            return REPLICATED
        assert isinstance(tensor_type, TensorType)
        grid_shape = self.get_shape(sharding.grid)
        if 0 in grid_shape:
            raise TransformError(
                f"expected positive sizes in the grid {sharding.grid!r}, but got {list(grid_shape)}"
            )
        if (axis := max(sharding.used_axes)) >= len(grid_shape):
            raise TransformError(
                f"expected an axis of grid {sharding.grid!r} in the range [0, {len(grid_shape)}), but got"
                f" {axis}"
            )
        if len(sharding.split_axes) > tensor_type.rank:
            raise TransformError(
                f"expected a sharded dimension of {tensor_type} in the range [0, {tensor_type.rank}), but"
                f" got {sharding.split_dims[-1]}"
            )
        if sharding.offsets:
            return self._normalize_offsets(sharding, tensor_type)
        for dim in sharding.split_dims:
            size, device_count = tensor_type.shape[dim], get_group_size(grid_shape, sharding.split_axes[dim])
            if size is None or device_count is None:
                continue
            if size % device_count:
                raise TransformError(
                    f"dimension {dim} of {tensor_type} cannot be split evenly: {device_count} does not"
                    f" divide {size}; pad it, or specify the shards with 'sharded_dims_offsets'"
                )
            if max(get_static_values(sharding.halos.get(dim, (0,)))) > size // device_count:
                raise TransformError(
                    f"expected halo sizes of at most the shard size {size // device_count} in dimension"
                    f" {dim}, but got {get_static_values(sharding.halos[dim])}"
                )
        return sharding

    def _normalize_offsets(self, sharding: Sharding, tensor_type: TensorType) -> Sharding:
        is_even = True
        for dim, bounds in sharding.get_offsets_by_dim(self.get_shape(sharding.grid)).items():
            offsets = get_static_values(bounds)
            if offsets[0] or tensor_type.shape[dim] not in (None, offsets[-1]):
                raise TransformError(
                    f"expected offsets from 0 to the size of dimension {dim} of {tensor_type}, but got"
                    f" {offsets}"
                )
            is_even &= len({end_offset - start_offset for start_offset, end_offset in pairwise(offsets)}) == 1
        return sharding._replace(offsets=()) if is_even else sharding

    def get_local_type(self, global_type: Type, sharding: Sharding) -> Type:
        """Return the type of one device's shard of a value of `global_type`."""
        if not isinstance(global_type, TensorType) or not sharding.split_axes:
            return global_type
        shape = list(global_type.shape)
        for dim in sharding.split_dims:
            size, device_count = shape[dim], self.get_device_count(sharding.grid, sharding.split_axes[dim])
            halo_size = sum(get_static_values(sharding.halos.get(dim, ())))
            shape[dim] = (
                None
                if size is None or not device_count or sharding.offsets
                else size // device_count + halo_size
            )
        return global_type.with_shape(shape)


class DeviceGroup:
    """Creates queries about the devices whose coordinates differ from the current one only along `axes`."""

    def __init__(self, rewriter: Rewriter, grid: str, axes: Axes) -> None:
        self._rewriter = rewriter
        result_types = [index] * len(axes)
        self._coordinates, self._sizes = [
            rewriter.insert(query_class(grid=grid, axes=axes, outputs=result_types)).results
            for query_class in (shard.ProcessMultiIndexOp, shard.GridShapeOp)
        ]

    def create_size(self) -> Value:
        return reduce(lambda lhs, rhs: self._rewriter.value(arith.MulIOp(lhs, rhs)), self._sizes)

    def create_linear_index(self) -> Value:
        """Create and return the row-major index of the current device in the group."""
        linear_index: AffineExpr = AffineSymbol(0)
        operands = self._coordinates[:1]
        for size, coordinate in zip(self._sizes[1:], self._coordinates[1:]):
            linear_index = linear_index * AffineSymbol(len(operands)) + AffineSymbol(len(operands) + 1)
            operands += [size, coordinate]
        return get_or_create_index_value(
            self._rewriter, make_composed_affine_apply(self._rewriter, linear_index, operands)
        )

    def create_is_lead(self) -> Value:
        return _create_is_zero(self._rewriter, self.create_linear_index())


def _create_is_zero(rewriter: Rewriter, value: Value) -> Value:
    return rewriter.value(arith.CmpIOp(value, get_or_create_index_value(rewriter, 0), predicate="eq"))


def create_exact_division(rewriter: Rewriter, size: Value, device_count: Value) -> Value:
    """Create `size / device_count`, with a run-time assertion that the remainder is zero."""
    is_even = _create_is_zero(rewriter, rewriter.value(arith.RemUIOp(size, device_count)))
    rewriter.insert(cf.AssertOp(is_even, msg="the number of devices does not divide the dimension"))
    return rewriter.value(arith.DivUIOp(size, device_count))


def create_annotation(
    rewriter: Rewriter, value: Value, sharding: Sharding, *, for_users: bool
) -> shard.ShardOp:
    sharding_value = rewriter.value(shard.ShardingOp.build(sharding))
    return rewriter.insert(
        shard.ShardOp(value, sharding_value, annotate_for_users=for_users, result=value.type)
    )
