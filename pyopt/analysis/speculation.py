"""Proves that an op cannot trap or access out of bounds, so that it may be executed speculatively.

An op is speculatable if it declares so, or if its `ConditionallySpeculatable` model proves its preconditions.
"""

from collections.abc import Sequence

from pyopt.analysis.value_bounds import ValueBoundsConstraintSet, are_equal
from pyopt.interfaces.shapes import ValueDim
from pyopt.interfaces.speculation import ConditionallySpeculatable
from pyopt.ir import IntOrValue, Op, Value
from pyopt.ir.effects import EffectCache, find_executed_op, lacks_speculation_trait


def can_speculate(op: Op, effect_cache: EffectCache | None = None) -> bool:
    """Return whether `op` and its nested ops have defined behavior wherever their operands are in scope."""
    return not find_executed_op(op, _may_trap, effect_cache)


def _may_trap(op: Op) -> bool:
    if not lacks_speculation_trait(op):
        return False
    model = ConditionallySpeculatable.get(op)
    return model is None or not model.is_speculatable()


def has_sizes(value: Value, sizes: Sequence[IntOrValue | None]) -> bool:
    """Return whether each dimension of `value` provably has its entry of `sizes`. `None` matches any size."""
    return all(size is None or are_equal(ValueDim(value, dim), size) for dim, size in enumerate(sizes))


def is_in_bounds(container: Value, dim: int, start: IntOrValue, extent: int = 1) -> bool:
    """Return whether `extent` elements from `start` are provably within dimension `dim` of `container`."""
    constraints = ValueBoundsConstraintSet()
    start_expr = constraints.get_expr(start)
    return constraints.is_nonnegative(start_expr) and constraints.is_nonnegative(
        constraints.get_expr(ValueDim(container, dim)) - start_expr - extent
    )
