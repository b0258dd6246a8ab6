"""`ShardingInterface`: the queries that sharding propagation and partitioning make of an op."""

from collections.abc import Sequence
from typing import NamedTuple, Protocol

from pyopt.ir import Op, ScalarAttr, TransformError, Value
from pyopt.ir.op_interface import OpInterface
from pyopt.rewrite import Rewriter

Factors = tuple[int | None, ...]
"""The factor of each dimension of a value, or `None` for a dimension that is never sharded."""


class ShardingRule(NamedTuple):
    """The factors of each operand and result of an op.

    A factor is a set of dimensions that must be sharded identically: for a structured op, a loop.
    """

    operands: Sequence[Factors]
    results: Sequence[Factors]
    reductions: frozenset[int] = frozenset()
    """The factors that, if sharded, leave each device with a partial result."""
    requires_static_axes: bool = False
    """Whether only grid axes of static size can shard the op, for example because it holds static sizes."""


class ShardingOption(NamedTuple):
    """The axes of `grid` that shard each factor of an op."""

    grid: str
    axes: dict[int, tuple[int, ...]]
    """The grid axes of each sharded factor."""
    reduction_axes: tuple[int, ...] = ()
    """The grid axes that shard reduction factors."""


class ReductionCombiner(Protocol):
    """The associative operation by which an op reduces into one init."""

    @property
    def kind(self) -> str:
        """The name of the equivalent arith op, such as "addf"."""

    @property
    def identity(self) -> ScalarAttr:
        """The neutral element."""

    def create_merge(self, rewriter: Rewriter, partial_value: Value, accumulator: Value, /) -> Value:
        """Create the scalar ops that combine `partial_value` with `accumulator`, and return the result."""


class ShardingInterface[OpT: Op = Op](OpInterface[OpT], module="sharding", method="get_sharding_rule"):
    """An op that can run on shards of its operands.

    Partitioning clones the op with the local operands and result types of one device. An op without a model
    is replicated, unless it has the `ELEMENTWISE` trait.
    """

    has_inits = True
    """Whether the last operands of an op with reduction factors are inits, one for each result."""

    def get_sharding_rule(self) -> ShardingRule | None:
        """Return the factors of the op, or `None` if it must be replicated."""
        raise NotImplementedError

    def update_local_op(self, local_op: OpT, option: ShardingOption, rewriter: Rewriter) -> None:
        """Adapt the properties and regions of `local_op`, the clone that one device runs, to `option`."""

    def get_combiners(self) -> Sequence[ReductionCombiner]:
        """Return the combiner of each result, if the rule has reduction factors."""
        raise TransformError(f"cannot shard a reduction of '{self.op.name}': its model defines no combiners")
