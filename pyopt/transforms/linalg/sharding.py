"""The `ShardingInterface` models of the linalg dialect."""

from collections.abc import Sequence

from pyopt.analysis.reductions import drop_overflow_flags, find_combiners, match_combiner
from pyopt.dialects import arith, linalg
from pyopt.interfaces.sharding import (
    ReductionCombiner,
    ShardingInterface,
    ShardingOption,
    ShardingRule,
)
from pyopt.ir.effects import is_memory_effect_free
from pyopt.rewrite import Rewriter
from pyopt.transforms.affine.builders import get_or_create_index_value
from pyopt.transforms.shard.layouts import DeviceGroup
from pyopt.transforms.shard.rules import get_aligned_rule, get_result_dims
from pyopt.transforms.utils.shapes import create_folded_dim


@ShardingInterface.register(linalg.SoftmaxOp)
def _get_softmax_rule(op: linalg.SoftmaxOp) -> ShardingRule | None:
    return get_aligned_rule(op, [dim for dim in get_result_dims(op) if dim != op.dimension])


@ShardingInterface.register(linalg.StructuredOp)
class StructuredShardingModel(ShardingInterface[linalg.StructuredOp]):
    def get_sharding_rule(self) -> ShardingRule | None:
        """Return a factor for each loop that only indexes dimensions directly, such as a convolution's
        batch.
        """
        op = self.op
        if not op.results or not is_memory_effect_free(op):
            return None
        indexing_maps, unshardable_loops = op.indexing_maps, set()
        for indexing_map in indexing_maps:
            for expr, loop in zip(indexing_map.results, indexing_map.dim_positions):
                if loop is None or indexing_map.dim_positions.count(loop) > 1:
                    unshardable_loops |= expr.get_used_dims()
        if isinstance(op, linalg.NamedOp):
            # The body of a named op is implicit, so it cannot add the shard offset to an index.
            unshardable_loops |= {index_op.dim for index_op in op.get_index_ops()}
        init_loops = [indexing_map.get_used_dims() for indexing_map in op.init_maps]
        reduction_loops = set(op.reduction_loops).difference(*init_loops)
        if reduction_loops and not all(match_combiner(op, init_index) for init_index in range(len(op.inits))):
            reduction_loops = set()
        shardable_loops = (set.intersection(*init_loops) | reduction_loops) - unshardable_loops
        factors = [
            tuple([loop if loop in shardable_loops else None for loop in indexing_map.dim_positions])
            for indexing_map in indexing_maps
        ]
        return ShardingRule(factors, factors[len(op.inputs) :], frozenset(reduction_loops))

    def update_local_op(
        self, local_op: linalg.StructuredOp, option: ShardingOption, rewriter: Rewriter
    ) -> None:
        offset_indices(local_op, option, rewriter)
        if option.reduction_axes:
            drop_overflow_flags(local_op, rewriter)

    def get_combiners(self) -> Sequence[ReductionCombiner]:
        return find_combiners(self.op)


def offset_indices(op: linalg.StructuredOp, sharding_option: ShardingOption, rewriter: Rewriter) -> None:
    """Add the shard offset to each `linalg.index` of the local `op`, so that it indexes the global domain."""
    before_op, shard_offsets = rewriter.before(op), {}
    for index_op in op.get_index_ops():
        if (loop := index_op.dim) not in sharding_option.axes:
            continue
        if loop not in shard_offsets:
            size = get_or_create_index_value(
                before_op, create_folded_dim(before_op, *op.get_loop_size_sources()[loop])
            )
            shard_offsets[loop] = before_op.value(
                arith.MulIOp(
                    DeviceGroup(
                        before_op, sharding_option.grid, sharding_option.axes[loop]
                    ).create_linear_index(),
                    size,
                )
            )
        body_rewriter = rewriter.before(index_op)
        body_rewriter.replace_with(
            index_op, arith.AddIOp(body_rewriter.value(linalg.IndexOp(dim=loop)), shard_offsets[loop])
        )
