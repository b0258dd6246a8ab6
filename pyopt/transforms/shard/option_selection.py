"""Chooses the grid axes that shard each factor of an op, from the shardings of its operands and results."""

import math
from collections.abc import Sequence
from typing import NamedTuple

from pyopt.dialects.shard import Axes, Sharding, get_group_size
from pyopt.interfaces.sharding import (
    Factors,
    ShardingOption,
    ShardingRule,
)
from pyopt.ir import Op, Shape, Value, get_shape
from pyopt.transforms.shard.layouts import GridTable
from pyopt.transforms.shard.planning import (
    NOMINAL_AXIS_SIZE,
    estimate_element_count,
    plan_resharding,
)

_MAX_ESTIMATE_STATES = 150
"""The state limit of each resharding search for one op. On large grids, costs are then upper bounds."""


class ShardingHint(NamedTuple):
    """The sharding of an operand, or the requested sharding of a result."""

    sharding: Sharding
    is_required: bool
    """Whether the annotation constrains this op, rather than its producer or user."""


def get_value_sharding(option: ShardingOption, factors: Factors) -> Sharding:
    """Return the sharding that `option` implies for an operand or result with `factors`."""
    split_axes = [() if factor is None else option.axes.get(factor, ()) for factor in factors]
    return Sharding.from_axes(option.grid, split_axes)


class _HintedValue(NamedTuple):
    value: Value
    factors: Factors
    hint: ShardingHint
    is_result: bool


class _OptionSearch:
    def __init__(
        self, op: Op, rule: ShardingRule, hints: Sequence[ShardingHint | None], grid: str, grids: GridTable
    ) -> None:
        self.rule = rule
        self.grid = grid
        value_factors = list(zip([*op.operands, *op.results], [*rule.operands, *rule.results]))
        self.hinted_values = [
            _HintedValue(value, factors, hint, value_index >= len(op.operands))
            for value_index, ((value, factors), hint) in enumerate(zip(value_factors, hints))
            if hint and (hint.sharding.grid == grid or not hint.sharding.used_axes)
        ]
        # Propagation only copies annotations, so it accepts undefined grids and axes.
        shape = grids.find_shape(grid) or ()
        rank = max(
            [
                axis + 1
                for hinted_value in self.hinted_values
                for axis in hinted_value.hint.sharding.used_axes
            ],
            default=0,
        )
        self.grid_shape: Shape = (*shape, *[None] * (rank - len(shape)))
        self.factor_sizes: dict[int | None, int] = {}
        """For each factor, the greatest common divisor of its static sizes."""
        for value, factors in value_factors:
            for factor, size in zip(factors, get_shape(value.type)):
                self.factor_sizes[factor] = math.gcd(self.factor_sizes.get(factor, 0), size or 0)

    def _is_divisible(self, factor: int, axes: Axes) -> bool:
        device_count = get_group_size(self.grid_shape, axes)
        return (
            self.factor_sizes[factor] % device_count == 0
            if device_count
            else not self.rule.requires_static_axes
        )

    def create_greedy_option(self, order: Sequence[_HintedValue], *, skip_unsharded: bool) -> ShardingOption:
        """Return the option that assigns each factor the axes of the first value in `order` that has it.

        With `skip_unsharded`, only values that shard the factor count.
        """
        chosen_axes: dict[int, Axes] = {}
        for hinted_value in order:
            for factor, hinted_axes in zip(
                hinted_value.factors,
                [*hinted_value.hint.sharding.split_axes, *[()] * len(hinted_value.factors)],
            ):
                if factor is None or (chosen_axes.get(factor) if skip_unsharded else factor in chosen_axes):
                    continue
                may_be_uneven = hinted_value.hint.sharding.offsets and not self.factor_sizes[factor]
                used_axes, axes = sum(chosen_axes.values(), ()), () if may_be_uneven else hinted_axes
                while axes and (set(axes) & set(used_axes) or not self._is_divisible(factor, axes)):
                    axes = axes[:-1]
                chosen_axes[factor] = axes
        sharded_axes = {factor: axes for factor, axes in sorted(chosen_axes.items()) if axes}
        reduction_axes = [axis for factor in self.rule.reductions for axis in sharded_axes.get(factor, ())]
        return ShardingOption(self.grid, sharded_axes, tuple(sorted(reduction_axes)))

    def estimate_cost(self, option: ShardingOption) -> tuple[int, float, int]:
        """Return `option`'s sort key: violated required hints, transferred elements, negated device count."""
        violation_count, transferred_elements = 0, 0.0
        for value, factors, (sharding, is_required), is_result in self.hinted_values:
            option_sharding, shape = get_value_sharding(option, factors), get_shape(value.type)
            # A sharded reduction needs a collective in any case, which can also scatter.
            is_optional = not is_required or (is_result and bool(option.reduction_axes))
            violation_count += not is_optional and option_sharding.split_axes != sharding.split_axes
            hinted_sharding = Sharding.from_axes(
                self.grid, sharding.split_axes[: len(shape)], sharding.partial_axes
            )
            endpoints = (
                (option_sharding._replace(partial_axes=option.reduction_axes), hinted_sharding)
                if is_result
                else (hinted_sharding, option_sharding)
            )
            element_count = estimate_element_count(shape)
            transferred_elements += (
                min(element_count, 2**200)
                * plan_resharding(self.grid_shape, shape, *endpoints, _MAX_ESTIMATE_STATES).cost
            )
        axes = sum(option.axes.values(), ())
        return (
            violation_count,
            transferred_elements,
            -math.prod([self.grid_shape[axis] or NOMINAL_AXIS_SIZE for axis in axes]),
        )

    def find_best_option(self) -> ShardingOption:
        prioritized_values = sorted(
            self.hinted_values,
            key=lambda hinted_value: (not hinted_value.hint.is_required, not hinted_value.is_result),
        )
        distinct_values = {
            (hinted_value.factors, hinted_value.hint.sharding): hinted_value
            for hinted_value in prioritized_values
        }.values()
        candidates: list[ShardingOption] = []
        for first_value in distinct_values:
            for skip_unsharded in (False, True):
                if (
                    option := self.create_greedy_option(
                        [first_value, *prioritized_values], skip_unsharded=skip_unsharded
                    )
                ) not in candidates:
                    candidates.append(option)
        operands = [hinted_value for hinted_value in prioritized_values if not hinted_value.is_result]
        if self.rule.reductions and all(hinted_value.hint.is_required for hinted_value in operands):
            # The result of a sharded reduction may be scattered, and then does not determine the option.
            candidates.append(
                self.create_greedy_option([*operands, *prioritized_values], skip_unsharded=False)
            )
        return candidates[0] if len(candidates) == 1 else min(candidates, key=self.estimate_cost)


def choose_sharding_option(
    op: Op, rule: ShardingRule, hints: Sequence[ShardingHint | None], grids: GridTable
) -> ShardingOption | None:
    """Return the cheapest option for `op`, or `None` if `hints` (operands, then results) are all `None`."""
    shardings = [hint.sharding for hint in hints if hint]
    if not shardings:
        return None
    grid = next((sharding for sharding in shardings if sharding.used_axes), shardings[0]).grid
    return _OptionSearch(op, rule, hints, grid, grids).find_best_option()
