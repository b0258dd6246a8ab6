"""The `ShardingInterface` models of the tensor dialect."""

from collections.abc import Sequence

from pyopt.dialects import tensor
from pyopt.dialects.slicing import OffsetSizeAndStrideOpInterface
from pyopt.interfaces.sharding import (
    ShardingInterface,
    ShardingOption,
    ShardingRule,
)
from pyopt.ir import IntOrValue, Op, TensorType, get_shape
from pyopt.rewrite import Rewriter
from pyopt.transforms.shard.rules import (
    get_aligned_rule,
    get_elementwise_rule,
    get_result_dims,
    get_static_result_dims,
)

type ReshapeOp = tensor.CollapseShapeOp | tensor.ExpandShapeOp

ShardingInterface.register(tensor.CastOp, tensor.BitcastOp)(get_elementwise_rule)


@ShardingInterface.register(tensor.EmptyOp)
def _get_empty_rule(op: tensor.EmptyOp) -> ShardingRule | None:
    return get_aligned_rule(op, get_result_dims(op))


@ShardingInterface.register(tensor.SplatOp)
def _get_splat_rule(op: tensor.SplatOp) -> ShardingRule | None:
    return get_aligned_rule(op, get_static_result_dims(op), requires_static_axes=True)


@ShardingInterface.register(tensor.ConcatOp)
def _get_concat_rule(op: tensor.ConcatOp) -> ShardingRule | None:
    return get_aligned_rule(op, [dim for dim in get_result_dims(op) if dim != op.dim])


@ShardingInterface.register(tensor.PadOp)
def _get_pad_rule(op: tensor.PadOp) -> ShardingRule | None:
    unpadded_dims = [dim for dim in get_static_result_dims(op) if op.low[dim] == op.high[dim] == 0]
    return get_aligned_rule(op, unpadded_dims) if op.padding_value else None


def _get_local_sizes(
    sizes: Sequence[IntOrValue], local_op: Op, rule: ShardingRule | None, option: ShardingOption
) -> list[IntOrValue | None]:
    """Return `sizes`, with the size of the result of `local_op` in each dimension that `option` shards."""
    assert rule is not None
    dims = zip(sizes, get_shape(local_op.results[0].type), rule.results[0])
    return [local_size if factor in option.axes else size for size, local_size, factor in dims]


@ShardingInterface.register(tensor.ExtractSliceOp, tensor.InsertSliceOp)
class SliceShardingModel(ShardingInterface[OffsetSizeAndStrideOpInterface]):
    def get_sharding_rule(self) -> ShardingRule | None:
        op = self.op
        shapes = [
            get_shape(value.type)
            for value in (*op.operands, *op.results)
            if isinstance(value.type, TensorType)
        ]
        if len(set(map(len, shapes))) != 1:
            return None
        full_dims = [
            dim
            for dim in get_static_result_dims(op)
            if (op.offsets[dim], op.strides[dim]) == (0, 1)
            and all(shape[dim] == op.sizes[dim] for shape in shapes)
        ]
        return get_aligned_rule(op, full_dims, requires_static_axes=True)

    def update_local_op(
        self, local_op: OffsetSizeAndStrideOpInterface, option: ShardingOption, rewriter: Rewriter
    ) -> None:
        local_op.set_fields(
            sizes=_get_local_sizes(local_op.sizes, local_op, self.get_sharding_rule(), option)
        )


@ShardingInterface.register(tensor.CollapseShapeOp, tensor.ExpandShapeOp)
class ReshapeShardingModel(ShardingInterface[ReshapeOp]):
    """A collapsed dimension shares a factor with the first non-unit dimension of its group."""

    def get_sharding_rule(self) -> ShardingRule:
        op = self.op
        is_expand = isinstance(op, tensor.ExpandShapeOp)
        shape = get_shape((op.result if is_expand else op.src).type)
        expanded_factors: list[int | None] = [None] * len(shape)
        collapsed_factors: list[int | None] = []
        for factor, dim_group in enumerate(op.reassociation):
            leading_dim = next((dim for dim in dim_group if shape[dim] != 1), dim_group[0])
            expanded_factors[leading_dim] = (
                factor if shape[leading_dim] is not None or (len(dim_group) == 1 and not is_expand) else None
            )
            collapsed_factors.append(expanded_factors[leading_dim])
        if not is_expand:
            # Divisibility of a collapsed dimension does not imply that of its leading dimension.
            return ShardingRule(
                [tuple(expanded_factors)],
                [tuple(collapsed_factors)],
                requires_static_axes=len(collapsed_factors) < len(expanded_factors),
            )
        operands = [tuple(collapsed_factors), *[()] * (len(op.operands) - 1)]
        return ShardingRule(operands, [tuple(expanded_factors)], requires_static_axes=True)

    def update_local_op(self, local_op: ReshapeOp, option: ShardingOption, rewriter: Rewriter) -> None:
        if isinstance(local_op, tensor.ExpandShapeOp):
            rule = self.get_sharding_rule()
            local_op.set_fields(output_shape=_get_local_sizes(local_op.output_shape, local_op, rule, option))
