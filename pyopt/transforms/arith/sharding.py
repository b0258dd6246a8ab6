"""The `ShardingInterface` models of the arith dialect."""

from pyopt.dialects import arith
from pyopt.interfaces.sharding import (
    ShardingInterface,
    ShardingOption,
    ShardingRule,
)
from pyopt.ir import DenseElementsAttr, TensorType
from pyopt.rewrite import Rewriter
from pyopt.transforms.shard.rules import get_aligned_rule, get_result_dims


@ShardingInterface.register(arith.ConstantOp)
class ConstantShardingModel(ShardingInterface[arith.ConstantOp]):
    """A splat constant can be sharded: only its type changes."""

    def get_sharding_rule(self) -> ShardingRule | None:
        op = self.op
        is_splat = isinstance(op.value, DenseElementsAttr) and op.value.is_splat
        return get_aligned_rule(op, get_result_dims(op), requires_static_axes=True) if is_splat else None

    def update_local_op(self, local_op: arith.ConstantOp, option: ShardingOption, rewriter: Rewriter) -> None:
        assert isinstance(local_op.value, DenseElementsAttr)
        local_op.set_fields(value=DenseElementsAttr(local_op.result.type_as(TensorType), local_op.value.data))
