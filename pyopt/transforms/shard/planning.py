"""Finds the sequence of collectives between two shardings that transfers the fewest elements per device.

The plan is a shortest path in the graph of shardings. With `L` elements on each device and `n` devices in a
group, `all_slice` transfers none, `all_to_all` and `reduce_scatter` `L (n - 1) / n`, `all_reduce` twice that,
and `all_gather` `L (n - 1)`. Ties go to the plan with the fewest collectives.
"""

import heapq
import math
from collections.abc import Iterator
from functools import lru_cache
from itertools import combinations
from typing import Literal, NamedTuple

from pyopt.dialects.shard import Axes, Sharding, SplitAxes
from pyopt.ir import Shape

MAX_RESHARDING_STATES = 20_000
"""Shardings that the search for one resharding visits. Past it, the plan just gathers and slices."""

NOMINAL_AXIS_SIZE = 4
"""The assumed size of a dynamic grid axis in cost estimates."""
NOMINAL_DIM_SIZE = 64
"""The assumed size of a dynamic tensor dimension in cost estimates."""


class CollectiveStep(NamedTuple):
    """A collective that removes `axes` from the end of dimension `source`, and appends them to `target`."""

    kind: Literal["all_slice", "all_gather", "all_to_all", "all_reduce", "reduce_scatter"]
    axes: Axes
    source: int | None = None
    target: int | None = None


class ReshardingPlan(NamedTuple):
    steps: tuple[CollectiveStep, ...]
    cost: float
    """The elements that each device receives, as a fraction of the global tensor."""
    partial_axes: Axes
    """The axes that are still partial after `steps`: a subset of the target's partial axes."""


class SearchState(NamedTuple):
    splits: SplitAxes
    partial: Axes


def _replace_axes(split_axes: SplitAxes, dim: int, axes: Axes) -> SplitAxes:
    return (*split_axes[:dim], axes, *split_axes[dim + 1 :])


class PlanSearch:
    def __init__(self, grid_shape: Shape, shape: Shape, source: Sharding, target: Sharding) -> None:
        self.grid_shape = grid_shape
        self.shape = shape
        self.dims = range(len(shape))
        self.start = SearchState(tuple(map(source.get_split_axes, self.dims)), source.partial_axes)
        self.goal = tuple(map(target.get_split_axes, self.dims))
        self.allowed_partial_axes = set(
            target.partial_axes if target.partial_kind == source.partial_kind else ()
        )
        self.sizes = [size or NOMINAL_AXIS_SIZE for size in grid_shape]
        target_axes = sum(self.goal, ())
        self.candidate_axes = [
            (axis, size) for axis, size in enumerate(self.sizes) if size > 1 or axis in target_axes
        ]
        self.global_size = math.prod(self.sizes)
        """The device count. Its square is the nominal tensor size, so that all costs are integers."""
        self._divisibility_cache: dict[tuple[int, Axes], bool] = {}

    def get_device_count(self, axes: Axes) -> int:
        return math.prod([self.sizes[axis] for axis in axes])

    def get_local_size(self, splits: SplitAxes) -> int:
        return self.global_size**2 // self.get_device_count(sum(splits, ()))

    def is_divisible(self, dim: int, axes: Axes) -> bool:
        """Return whether `axes` provably divide dimension `dim`, given that the source and target axes do."""
        if (dim, axes) not in self._divisibility_cache:
            endpoint_axes = self.start.splits[dim], self.goal[dim]
            multiple = self.shape[dim]
            if multiple is None:
                multiple = math.lcm(
                    *[
                        math.prod([self.grid_shape[axis] or 1 for axis in endpoint])
                        for endpoint in endpoint_axes
                    ]
                )
            is_static = all(self.grid_shape[axis] for axis in axes)
            self._divisibility_cache[dim, axes] = (
                is_static and multiple % self.get_device_count(axes) == 0
            ) or any(set(axes) <= set(endpoint) for endpoint in endpoint_axes)
        return self._divisibility_cache[dim, axes]

    def _enumerate_appends(
        self, splits: SplitAxes, axes: Axes, skipped_dim: int = -1
    ) -> Iterator[tuple[int, SplitAxes]]:
        for dim in self.dims:
            if dim != skipped_dim and self.is_divisible(dim, extended_axes := splits[dim] + axes):
                yield dim, _replace_axes(splits, dim, extended_axes)

    def enumerate_steps(
        self, state: SearchState, local_size: int
    ) -> Iterator[tuple[CollectiveStep, SearchState, int, int]]:
        """Yield each step from `state`, with the next state, its cost, and the new local size."""
        split_axes, partial_axes = state
        for length in range(len(partial_axes), 0, -1):
            for axes in combinations(partial_axes, length):
                device_count, remaining_axes = (
                    self.get_device_count(axes),
                    tuple([axis for axis in partial_axes if axis not in axes]),
                )
                cost = local_size - local_size // device_count
                yield (
                    CollectiveStep("all_reduce", axes),
                    SearchState(split_axes, remaining_axes),
                    2 * cost,
                    local_size,
                )
                for dim, next_state in self._enumerate_appends(split_axes, axes) if length == 1 else ():
                    yield (
                        CollectiveStep("reduce_scatter", axes, None, dim),
                        SearchState(next_state, remaining_axes),
                        cost,
                        local_size // device_count,
                    )
        for source, source_axes in enumerate(split_axes):
            for start_index in range(len(source_axes)):
                axes, remaining_splits = (
                    source_axes[start_index:],
                    _replace_axes(split_axes, source, source_axes[:start_index]),
                )
                device_count = self.get_device_count(axes)
                yield (
                    CollectiveStep("all_gather", axes, source),
                    SearchState(remaining_splits, partial_axes),
                    local_size * (device_count - 1),
                    local_size * device_count,
                )
                for dim, next_state in self._enumerate_appends(remaining_splits, axes, source):
                    step = CollectiveStep("all_to_all", axes, source, dim)
                    yield (
                        step,
                        SearchState(next_state, partial_axes),
                        local_size - local_size // device_count,
                        local_size,
                    )
        used_axes = sum(split_axes, partial_axes)
        for axis, size in self.candidate_axes:
            for dim, next_state in (
                self._enumerate_appends(split_axes, (axis,)) if axis not in used_axes else ()
            ):
                yield (
                    CollectiveStep("all_slice", (axis,), None, dim),
                    SearchState(next_state, partial_axes),
                    0,
                    local_size // size,
                )

    def find_cheapest_plan(self, max_states: int) -> ReshardingPlan | None:
        """Return the cheapest plan by A* search, or `None` if that visits more than `max_states` states.

        The heuristic is the remaining growth of the local size, which a device must still receive.
        """
        final_size, local_size = self.get_local_size(self.goal), self.get_local_size(self.start.splits)
        queue: list[tuple[int, int, int, int, int, SearchState, tuple[CollectiveStep, ...]]] = []
        queue.append((0, 0, 0, 0, local_size, self.start, ()))
        best_costs, push_count = {self.start: (0, 0)}, 0
        while True:
            _, step_count, _, cost, local_size, state, steps = heapq.heappop(queue)
            if best_costs[state] != (cost, step_count):
                continue
            if state.splits == self.goal and self.allowed_partial_axes.issuperset(state.partial):
                return ReshardingPlan(_merge_steps(steps), cost / self.global_size**2, state.partial)
            for step, next_state, step_cost, size in self.enumerate_steps(state, local_size):
                if len(best_costs) > max_states:
                    return None
                total_cost = cost + step_cost
                if next_state not in best_costs or (total_cost, step_count + 1) < best_costs[next_state]:
                    best_costs[next_state], push_count = (total_cost, step_count + 1), push_count + 1
                    estimated_cost = total_cost + max(final_size - size, 0)
                    heapq.heappush(
                        queue,
                        (
                            estimated_cost,
                            step_count + 1,
                            push_count,
                            total_cost,
                            size,
                            next_state,
                            (*steps, step),
                        ),
                    )

    def create_fallback_plan(self) -> ReshardingPlan:
        """Return the plan that all-reduces, gathers the axes that differ from the target, and slices."""
        split_axes, partial = self.start
        reduced_axes = tuple([axis for axis in partial if axis not in self.allowed_partial_axes])
        prefix_lengths = [
            max(
                [
                    prefix_length
                    for prefix_length in range(len(source_axes) + 1)
                    if source_axes[:prefix_length] == target_axes[:prefix_length]
                ]
            )
            for source_axes, target_axes in zip(split_axes, self.goal)
        ]
        steps = [CollectiveStep("all_reduce", reduced_axes)]
        steps += [
            CollectiveStep("all_gather", split_axes[dim][prefix_length:], dim)
            for dim, prefix_length in enumerate(prefix_lengths)
        ]
        steps += [
            CollectiveStep("all_slice", self.goal[dim][prefix_length:], None, dim)
            for dim, prefix_length in enumerate(prefix_lengths)
        ]
        local_size, gathered_size = map(
            self.get_local_size,
            (
                split_axes,
                tuple([axes[:prefix_length] for axes, prefix_length in zip(split_axes, prefix_lengths)]),
            ),
        )
        cost = (
            2 * (local_size - local_size // self.get_device_count(reduced_axes)) + gathered_size - local_size
        )
        partial_axes = tuple([axis for axis in partial if axis in self.allowed_partial_axes])
        return ReshardingPlan(
            tuple([step for step in steps if step.axes]), cost / self.global_size**2, partial_axes
        )


def _merge_steps(steps: tuple[CollectiveStep, ...]) -> tuple[CollectiveStep, ...]:
    """Return `steps` with consecutive slices or scatters of one dimension merged."""
    merged_steps: list[CollectiveStep] = []
    for step in steps:
        if step.source is None and merged_steps and merged_steps[-1]._replace(axes=step.axes) == step:
            step = step._replace(axes=merged_steps.pop().axes + step.axes)
        merged_steps.append(step)
    return tuple(merged_steps)


@lru_cache(maxsize=1 << 12)
def plan_resharding(
    grid_shape: Shape, shape: Shape, source: Sharding, target: Sharding, max_states: int = 0
) -> ReshardingPlan:
    """Return the plan from `source` to `target`, which both divide `shape`. Ignore halos and offsets."""
    plan_search = PlanSearch(grid_shape, shape, source, target)
    only_slices = not source.partial_axes and all(
        target_axes[: len(source_axes)] == source_axes
        for source_axes, target_axes in zip(plan_search.start.splits, plan_search.goal)
    )
    return (
        not only_slices and plan_search.find_cheapest_plan(max_states or MAX_RESHARDING_STATES)
    ) or plan_search.create_fallback_plan()


def estimate_element_count(shape: Shape) -> int:
    return math.prod([NOMINAL_DIM_SIZE if size is None else size for size in shape])
