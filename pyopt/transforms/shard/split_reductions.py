"""The partial results of an op whose reduction factors are sharded."""

from collections.abc import Sequence

from pyopt.dialects import linalg, tensor
from pyopt.dialects.shard import Sharding
from pyopt.interfaces.sharding import (
    ReductionCombiner,
    ShardingOption,
)
from pyopt.ir import AffineMap, IntOrValue, TensorType, Value, get_element_type_or_self
from pyopt.rewrite import Rewriter
from pyopt.transforms.affine.builders import get_or_create_index_value
from pyopt.transforms.shard.layouts import GridTable
from pyopt.transforms.shard.partial_values import REDUCTION_OF_COMBINER
from pyopt.transforms.shard.planning import CollectiveStep
from pyopt.transforms.shard.resharding import create_collective
from pyopt.transforms.utils.shapes import create_cast_if_needed, get_mixed_sizes


def get_partial_sharding(
    result_sharding: Sharding, option: ShardingOption, combiner: ReductionCombiner
) -> Sharding:
    """Return the sharding of a partial result. Its kind is "generic" if no collective matches `combiner`."""
    reduction_kind = REDUCTION_OF_COMBINER.get(combiner.kind, "generic")
    return Sharding.from_axes(option.grid, result_sharding.split_axes, option.reduction_axes, reduction_kind)


def gather_and_merge(
    rewriter: Rewriter, grids: GridTable, partial_value: Value, partial: Sharding, combiner: ReductionCombiner
) -> Value:
    """Reduce `partial_value` by a minimum or maximum that no collective supports: all-gather, then reduce."""
    partial_type = partial_value.type_as(TensorType)
    sizes = [
        get_or_create_index_value(rewriter, size) if static_size is None else size
        for static_size, size in zip(partial_type.shape, get_mixed_sizes(rewriter, partial_value))
    ]
    slice_sizes: Sequence[IntOrValue] = [1, *sizes]
    zero_offsets = [0] * len(slice_sizes)
    empty_tensor = rewriter.value(
        tensor.EmptyOp.build(slice_sizes, get_element_type_or_self(partial_type), partial_type.encoding)
    )
    local_slice = rewriter.value(
        tensor.InsertSliceOp.build(partial_value, empty_tensor, zero_offsets, slice_sizes)
    )
    gathered_tensor = create_collective(
        rewriter, grids, local_slice, CollectiveStep("all_gather", partial.partial_axes, 0), partial
    )
    # The first slice is both the init and an input, which is valid for an idempotent combiner.
    first_slice = rewriter.value(
        tensor.ExtractSliceOp.build(gathered_tensor, zero_offsets, slice_sizes, dropped=[0])
    )
    indexing_maps = [
        AffineMap.identity(len(slice_sizes)),
        AffineMap.projection(len(slice_sizes), range(1, len(slice_sizes))),
    ]
    iterators = [linalg.REDUCTION, *[linalg.PARALLEL] * partial_type.rank]
    merge_op = linalg.GenericOp.build(
        [gathered_tensor],
        [first_slice],
        indexing_maps,
        iterators,
        lambda body_rewriter, arguments: [combiner.create_merge(body_rewriter, *arguments)],
    )
    return create_cast_if_needed(rewriter, rewriter.value(merge_op), partial_type)
