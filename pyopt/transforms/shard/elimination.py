"""Minimizes a sum of cost tables over discrete variables, by variable elimination."""

import heapq
import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

MAX_TABLE_SIZE = 1 << 23
"""The number of entries up to which the tables of one variable are added exactly."""


class CostTable(NamedTuple):
    """A cost for each assignment of `variables`, which are in ascending order and index the axes."""

    variables: tuple[int, ...]
    costs: NDArray[np.float64]


def minimize_costs(domain_sizes: Sequence[int], cost_tables: Sequence[CostTable]) -> list[int]:
    """Return a value below `domain_sizes[v]` for each variable `v` that minimizes the sum of `cost_tables`.

    The result is optimal unless a sum of tables would exceed `MAX_TABLE_SIZE`. Those tables are minimized in
    groups (mini-bucket elimination), which bounds the time for each variable.
    """
    buckets: list[dict[int, CostTable]] = [{} for _ in domain_sizes]
    neighbors: list[set[int]] = [set() for _ in domain_sizes]
    # Integers, because incremental updates of floats would accumulate rounding errors.
    log_sizes = [round(1024 * math.log2(size)) for size in domain_sizes]
    priorities = [0] * len(domain_sizes)

    def add_table(cost_table: CostTable) -> None:
        for variable in cost_table.variables:
            buckets[variable][id(cost_table)] = cost_table
            for neighbor in cost_table.variables:
                if neighbor not in neighbors[variable]:
                    neighbors[variable].add(neighbor)
                    priorities[variable] += log_sizes[neighbor]

    for cost_table in cost_tables:
        add_table(cost_table)
    queue = sorted(zip(priorities, range(len(priorities))))
    elimination_order: dict[int, None] = {}
    while queue:
        priority, variable = heapq.heappop(queue)
        if variable in elimination_order or priority != priorities[variable]:
            continue
        elimination_order[variable] = None
        for key, cost_table in buckets[variable].items():
            for neighbor in cost_table.variables:
                if neighbor != variable:
                    del buckets[neighbor][key]
        for table_group in _group_tables(list(buckets[variable].values()), domain_sizes):
            add_table(_eliminate_variable(variable, table_group, domain_sizes))
        for neighbor in neighbors[variable] - {variable}:
            neighbors[neighbor].remove(variable)
            priorities[neighbor] -= log_sizes[variable]
            heapq.heappush(queue, (priorities[neighbor], neighbor))
    assignment = [0] * len(domain_sizes)
    for variable in reversed(elimination_order):
        costs = np.zeros(domain_sizes[variable])
        for variables, table_costs in buckets[variable].values():
            costs += table_costs[
                *[
                    slice(None) if table_variable == variable else assignment[table_variable]
                    for table_variable in variables
                ]
            ]
        assignment[variable] = int(costs.argmin())
    return assignment


def _group_tables(cost_tables: list[CostTable], domain_sizes: Sequence[int]) -> list[list[CostTable]]:
    table_groups: list[list[CostTable]] = []
    variables: set[int] = set()
    for cost_table in sorted(cost_tables, key=lambda cost_table: -cost_table.costs.size):
        variables.update(cost_table.variables)
        # NumPy limits the rank, which variables with one value increase without increasing the size.
        if (
            not table_groups
            or len(variables) > 32
            or math.prod(domain_sizes[table_variable] for table_variable in variables) > MAX_TABLE_SIZE
        ):
            table_groups.append([])
            variables = set(cost_table.variables)
        table_groups[-1].append(cost_table)
    return table_groups


def _eliminate_variable(
    variable: int, cost_tables: list[CostTable], domain_sizes: Sequence[int]
) -> CostTable:
    variables = sorted(
        {other_variable for cost_table in cost_tables for other_variable in cost_table.variables}
    )
    total_costs = np.zeros([1] * len(variables))
    for cost_table in reversed(cost_tables):
        total_costs = total_costs + cost_table.costs.reshape(
            [
                domain_sizes[table_variable] if table_variable in cost_table.variables else 1
                for table_variable in variables
            ]
        )
    return CostTable(
        tuple([table_variable for table_variable in variables if table_variable != variable]),
        total_costs.min(variables.index(variable)),
    )
