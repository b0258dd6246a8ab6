"""The resharding costs between all shardings of a tensor."""

import math
from functools import lru_cache
from itertools import combinations
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from pyopt.dialects.shard import Sharding
from pyopt.transforms.shard.planning import PlanSearch, SearchState

MAX_SHARDING_COUNT = 600
"""The number of shardings of one tensor, including partial ones, up to which a matrix is computed."""


class CostMatrix(NamedTuple):
    """The cheapest resharding from the sharding of each row to that of each column."""

    indices: dict[SearchState, int]
    fractions: NDArray[np.float64]
    """The elements that each device receives, as a fraction of the global tensor."""
    collective_counts: NDArray[np.float64]


@lru_cache(maxsize=64)
def compute_cost_matrix(grid_shape: tuple[int, ...], shape: tuple[int, ...]) -> CostMatrix | None:
    """Return the costs for a tensor of `shape`, or `None` if it has over `MAX_SHARDING_COUNT` shardings."""
    axes = [axis for axis, size in enumerate(grid_shape) if size > 1]
    if 2 ** len(axes) > MAX_SHARDING_COUNT:
        return None
    plan_search = PlanSearch(grid_shape, shape, Sharding(""), Sharding(""))
    states = [
        SearchState(((),) * len(shape), partial_axes)
        for axis_count in range(len(axes) + 1)
        for partial_axes in combinations(axes, axis_count)
    ]
    indices = {state: index for index, state in enumerate(states)}
    # A path has fewer than `scale` steps, so the remainder of its weight counts its collectives.
    scale, edges = MAX_SHARDING_COUNT, []
    for source_index, state in enumerate(states):
        for step, target, cost, _ in plan_search.enumerate_steps(
            state, plan_search.get_local_size(state.splits)
        ):
            if indices.setdefault(target, len(states)) == len(states):
                states.append(target)
            edges.append((source_index, indices[target], cost * scale + (step.kind != "all_slice")))
        if len(states) > MAX_SHARDING_COUNT:
            return None
    weights = np.full((len(states), len(states)), 1e300)
    np.fill_diagonal(weights, 0)
    for source_index, target_index, weight in edges:
        weights[source_index, target_index] = min(weights[source_index, target_index], weight)
    for index in range(len(states)):
        np.minimum(weights, weights[:, index, None] + weights[index], out=weights)
    return CostMatrix(indices, weights // scale / math.prod(grid_shape) ** 2, weights % scale)
