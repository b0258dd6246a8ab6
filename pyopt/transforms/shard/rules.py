"""Model lookup and the building blocks of sharding rules."""

from collections.abc import Iterable
from typing import Any

from pyopt.interfaces.sharding import (
    Factors,
    ShardingInterface,
    ShardingRule,
)
from pyopt.ir import Op, TensorType, UnrankedTensorType, Value, get_shape
from pyopt.ir.traits import ELEMENTWISE


def get_sharding_model(op: Op) -> ShardingInterface[Any] | None:
    """Return the registered model of `op`, else the elementwise model if `op` has that trait, else `None`."""
    return ShardingInterface.get(op) or (_ElementwiseShardingModel(op) if op.traits & ELEMENTWISE else None)


def get_sharding_rule(op: Op) -> ShardingRule | None:
    """Return the sharding rule of `op`, or `None` if `op` must be replicated."""
    model = get_sharding_model(op)
    return model.get_sharding_rule() if model else None


def get_aligned_rule(
    op: Op, dims: Iterable[int], *, requires_static_axes: bool = False
) -> ShardingRule | None:
    """Return the rule of `op`, whose tensors have equal rank, with one factor for each of `dims`."""
    if not op.results or not isinstance(result_type := op.results[0].type, TensorType):
        return None
    aligned_dims = set(dims)
    factors = tuple([dim if dim in aligned_dims else None for dim in range(result_type.rank)])

    def get_factors(values: list[Value]) -> list[Factors]:
        return [factors if isinstance(value.type, TensorType) else () for value in values]

    return ShardingRule(
        get_factors(op.operands), get_factors(op.results), requires_static_axes=requires_static_axes
    )


def get_result_dims(op: Op) -> range:
    return range(len(get_shape(op.results[0].type)) if op.results else 0)


def get_static_result_dims(op: Op) -> list[int]:
    return [dim for dim, size in enumerate(get_shape(op.results[0].type)) if size is not None]


def get_elementwise_rule(op: Op) -> ShardingRule | None:
    """Return the rule with one factor for each dimension, or `None` if an operand of `op` is unranked."""
    is_ranked = not any(isinstance(result_type, UnrankedTensorType) for result_type in op.operand_types)
    return get_aligned_rule(op, get_result_dims(op)) if is_ranked else None


class _ElementwiseShardingModel(ShardingInterface[Op]):
    def get_sharding_rule(self) -> ShardingRule | None:
        return get_elementwise_rule(self.op)
