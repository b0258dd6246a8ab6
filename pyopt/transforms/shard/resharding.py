"""Creates the ops that convert a device's shard of a tensor from one sharding to another."""

from itertools import pairwise
from typing import NamedTuple

from pyopt.dialects import arith, shard, tensor
from pyopt.dialects.shard import Axes, Sharding
from pyopt.dialects.shard.signatures import REPLICATED
from pyopt.ir import (
    DenseElementsAttr,
    FloatType,
    IntegerAttr,
    IntOrValue,
    TensorType,
    TransformError,
    Value,
    index,
)
from pyopt.rewrite import Rewriter
from pyopt.transforms.affine.builders import get_or_create_index_value, make_composed_affine_apply, s0
from pyopt.transforms.shard.layouts import DeviceGroup, GridTable, get_static_values
from pyopt.transforms.shard.partial_values import create_partial_value
from pyopt.transforms.shard.planning import CollectiveStep, plan_resharding
from pyopt.transforms.utils.shapes import create_cast_if_needed, get_mixed_sizes

_COLLECTIVES: dict[str, type[shard.CollectiveOp]] = {
    "all_slice": shard.AllSliceOp,
    "all_gather": shard.AllGatherOp,
    "all_to_all": shard.AllToAllOp,
    "all_reduce": shard.AllReduceOp,
    "reduce_scatter": shard.ReduceScatterOp,
}


def create_collective(
    rewriter: Rewriter, grids: GridTable, value: Value, step: CollectiveStep, sharding: Sharding
) -> Value:
    """Create the collective `step` on `value`. `sharding` provides the grid and the reduction kind."""
    op_class, input_type = _COLLECTIVES[step.kind], value.type_as(TensorType)
    op = op_class(value, grid=sharding.grid, grid_axes=step.axes, result=input_type)
    op.set_fields(
        **{
            name: dim
            for name, dim in ((op.concat_axis_name, step.source), (op.split_axis_name, step.target))
            if name
        }
    )
    if isinstance(op, shard.ReductionCollectiveOp):
        reduction_kind = sharding.partial_kind
        if reduction_kind == "generic" or (
            reduction_kind == "average" and not isinstance(input_type.element_type, FloatType)
        ):
            raise TransformError(
                f"cannot reduce {input_type} with the partial reduction kind '{reduction_kind}'"
            )
        op.set_fields(reduction=reduction_kind)
    op.set_result_types(
        [input_type.with_shape(op.infer_result_shape(grids.get_device_count(sharding.grid, step.axes)))]
    )
    return rewriter.value(op)


def _get_offsets(rank: int, dim: int, offset: IntOrValue) -> list[IntOrValue]:
    return [offset if other_dim == dim else 0 for other_dim in range(rank)]


class Resharder(NamedTuple):
    """Reshards the shards of a tensor of `global_type`. Shardings must come from `normalize_sharding`."""

    rewriter: Rewriter
    grids: GridTable
    global_type: TensorType

    def reshard(self, value: Value, source: Sharding, target: Sharding) -> Value:
        """Return the shard under `target`, given the shard `value` under `source`.

        [[0], [1]] to [[], [1, 0]]:   all_to_all %x grid_axes = [0] split_axis = 1 concat_axis = 0
        """
        if source == target:
            return value
        if source.grid != target.grid and REPLICATED not in (source, target):
            return self.reshard(self.reshard(value, source, REPLICATED), REPLICATED, target)
        if source.halo_sizes:
            value = self._remove_halos(value, source)
        for dim, bounds in self._get_shard_bounds(source):
            value = self._gather_uneven(value, source, dim, bounds)
        value = self._reshard_even(value, _get_even_sharding(source), _get_even_sharding(target))
        for dim, bounds in self._get_shard_bounds(target):
            value = self._slice_uneven(value, target.grid, target.split_axes[dim], dim, bounds)
        if target.halo_sizes:
            value = self._add_halos(value, target)
        return create_cast_if_needed(
            self.rewriter, value, self.grids.get_local_type(self.global_type, target)
        )

    def _reshard_even(self, value: Value, source: Sharding, target: Sharding) -> Value:
        grid = source.grid or target.grid
        plan = plan_resharding(self.grids.get_shape(grid), self.global_type.shape, source, target)
        for step in plan.steps:
            value = create_collective(self.rewriter, self.grids, value, step, source._replace(grid=grid))
        if missing_axes := tuple([axis for axis in target.partial_axes if axis not in plan.partial_axes]):
            value = create_partial_value(self.rewriter, value, grid, missing_axes, target.partial_kind)
        return value

    def _get_shard_bounds(self, sharding: Sharding) -> list[tuple[int, list[int]]]:
        bounds = sharding.get_offsets_by_dim(self.grids.get_shape(sharding.grid)) if sharding.offsets else {}
        return [(dim, get_static_values(offsets)) for dim, offsets in bounds.items()]

    def _get_halo_adjusted_slice(
        self, value: Value, sharding: Sharding, sign: int
    ) -> tuple[list[int], list[IntOrValue]]:
        """Return the low halo sizes, and the sizes of `value` plus `sign` times its halo sizes."""
        halos = [get_static_values(sharding.halos.get(dim, (0, 0))) for dim in range(self.global_type.rank)]
        sizes = zip(get_mixed_sizes(self.rewriter, value), halos)
        new_sizes = [
            make_composed_affine_apply(self.rewriter, s0 + sign * sum(halo), [size]) for size, halo in sizes
        ]
        return [low_halo for low_halo, _ in halos], new_sizes

    def _remove_halos(self, value: Value, sharding: Sharding) -> Value:
        return self.rewriter.value(
            tensor.ExtractSliceOp.build(value, *self._get_halo_adjusted_slice(value, sharding, -1))
        )

    def _add_halos(self, value: Value, sharding: Sharding) -> Value:
        offsets, sizes = self._get_halo_adjusted_slice(value, sharding, 1)
        padded_tensor = self._create_insert_slice(value, self._create_empty(sizes), list(offsets))
        return self.rewriter.value(
            shard.UpdateHaloOp(
                padded_tensor,
                sharding.halo_sizes,
                grid=sharding.grid,
                split_axes=sharding.split_axes,
                result=padded_tensor.type,
            )
        )

    def _create_empty(self, sizes: list[IntOrValue]) -> Value:
        return self.rewriter.value(
            tensor.EmptyOp.build(sizes, self.global_type.element_type, self.global_type.encoding)
        )

    def _create_insert_slice(self, source: Value, dest: Value, offsets: list[IntOrValue]) -> Value:
        sizes = zip(source.type_as(TensorType).shape, get_mixed_sizes(self.rewriter, source))
        slice_sizes = [
            get_or_create_index_value(self.rewriter, size) if static_size is None else size
            for static_size, size in sizes
        ]
        return self.rewriter.value(tensor.InsertSliceOp.build(source, dest, offsets, slice_sizes))

    def _get_sizes_with_dim(self, value: Value, dim: int, size: IntOrValue) -> list[IntOrValue]:
        return [
            size if other_dim == dim else old_size
            for other_dim, old_size in enumerate(get_mixed_sizes(self.rewriter, value))
        ]

    def _create_extract_slice(self, value: Value, dim: int, start: IntOrValue, size: IntOrValue) -> Value:
        offsets, sizes = (
            _get_offsets(self.global_type.rank, dim, start),
            self._get_sizes_with_dim(value, dim, size),
        )
        return self.rewriter.value(tensor.ExtractSliceOp.build(value, offsets, sizes))

    def _gather_uneven(self, value: Value, sharding: Sharding, dim: int, bounds: list[int]) -> Value:
        """Pad each shard to the maximum size along `dim`, all-gather, and remove the padding."""
        rank, max_shard_size = (
            self.global_type.rank,
            max([end_offset - start_offset for start_offset, end_offset in pairwise(bounds)]),
        )
        padded_tensor = self._create_insert_slice(
            value, self._create_empty(self._get_sizes_with_dim(value, dim, max_shard_size)), [0] * rank
        )
        step = CollectiveStep("all_gather", sharding.split_axes[dim], dim)
        gathered_tensor = create_collective(self.rewriter, self.grids, padded_tensor, step, sharding)
        dest = self._create_empty(self._get_sizes_with_dim(value, dim, bounds[-1]))
        for device_index, (start_offset, end_offset) in enumerate(pairwise(bounds)):
            if end_offset > start_offset:
                source = self._create_extract_slice(
                    gathered_tensor, dim, device_index * max_shard_size, end_offset - start_offset
                )
                dest = self._create_insert_slice(source, dest, _get_offsets(rank, dim, start_offset))
        return dest

    def _slice_uneven(self, value: Value, grid: str, axes: Axes, dim: int, bounds: list[int]) -> Value:
        rewriter, device_index = self.rewriter, DeviceGroup(self.rewriter, grid, axes).create_linear_index()

        def create_table_lookup(table_entries: list[int]) -> Value:
            lookup_table = DenseElementsAttr.from_scalars(
                TensorType([len(table_entries)], index),
                [IntegerAttr(table_entry, index) for table_entry in table_entries],
            )
            return rewriter.value(
                tensor.ExtractOp(rewriter.value(arith.ConstantOp(value=lookup_table)), [device_index])
            )

        sizes = [end_offset - start_offset for start_offset, end_offset in pairwise(bounds)]
        return self._create_extract_slice(
            value, dim, create_table_lookup(bounds[:-1]), create_table_lookup(sizes)
        )


def _get_even_sharding(sharding: Sharding) -> Sharding:
    """Return `sharding` without halos, and with unevenly split dimensions replicated."""
    return sharding._replace(
        split_axes=() if sharding.offsets else sharding.split_axes, halo_sizes=(), offsets=()
    )
