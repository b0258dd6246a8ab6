"""The shardings that the whole-function search may choose for each op and value, and their costs."""

import math
from collections import defaultdict
from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from pyopt.dialects import scf, shard
from pyopt.dialects.shard import Axes, Sharding, get_group_size
from pyopt.interfaces.sharding import Factors, ShardingOption, ShardingRule
from pyopt.ir import Op, Shape, TensorType, Value, get_shape
from pyopt.transforms.shard.cost_matrices import MAX_SHARDING_COUNT, compute_cost_matrix
from pyopt.transforms.shard.option_selection import get_value_sharding
from pyopt.transforms.shard.planning import NOMINAL_AXIS_SIZE, SearchState, estimate_element_count

_COLLECTIVE_COST = 1e-2
"""The cost of starting a collective, in elements. It only breaks ties."""
_SLICE_COST = 1e-8
"""The cost of any change of sharding, so that a value keeps its sharding where slicing has no benefit."""

type _Dimension = tuple[Value, int]


class SearchSpaceTooLarge(Exception):
    """An op or a tensor has more than `MAX_SHARDING_COUNT` shardings."""


class _Factor(NamedTuple):
    factor_index: int
    static_size: int
    """The greatest common divisor of the static sizes, or 0 if all sizes are dynamic."""
    annotated_axes: frozenset[Axes]
    """The axes that are known to divide the factor, because an annotation requires that."""


def get_loop_carried_values(loop: scf.ForOp) -> list[tuple[Value, Value, Value, Value]]:
    """Return the init, block argument, yielded value and result of each ranked tensor that `loop` carries."""
    body = loop.region.entry
    carried_tuples = zip(loop.init_args, body.arguments[1:], body.terminator.operands, loop.results)
    return [
        carried_tuple for carried_tuple in carried_tuples if isinstance(carried_tuple[0].type, TensorType)
    ]


class SearchSpace:
    """Enumerates the shardings over `grid` that add no precondition to a function with `ops`.

    Where a size or a device count is dynamic, a dimension is split only as an annotation splits it or a
    dimension that shares a factor with it.
    """

    def __init__(
        self,
        grid: str,
        grid_shape: Shape,
        ops: Sequence[Op],
        rules: Mapping[Op, ShardingRule],
        annotations: Mapping[Value, Sharding],
    ) -> None:
        self._grid, self._grid_shape = grid, grid_shape
        self._nominal_shape = tuple([size or NOMINAL_AXIS_SIZE for size in grid_shape])
        self._parents: dict[_Dimension, _Dimension] = {}
        for op in ops:
            self._merge_dimensions(op, rules.get(op))
        self._annotated_axes = self._collect_annotated_axes(annotations)
        self._options: dict[object, list[ShardingOption]] = {}
        self._endpoint_shardings: dict[object, tuple[Sharding, ...]] = {}
        self._costs: dict[object, NDArray[np.float64]] = {}

    def _find_root(self, dimension: _Dimension) -> _Dimension:
        while (parent := self._parents.get(dimension, dimension)) != dimension:
            self._parents[dimension] = dimension = self._parents.get(parent, parent)
        return dimension

    def _merge_dimensions(self, op: Op, rule: ShardingRule | None) -> None:
        if rule and rule.requires_static_axes and None in self._grid_shape:
            return  # The sizes of one factor may differ, as in a reshape.
        dimension_groups: list[Sequence[_Dimension]] = (
            list(_get_factor_dimensions(op, rule).values()) if rule else []
        )
        carried_tuples: Sequence[Sequence[Value]] = (
            get_loop_carried_values(op) if isinstance(op, scf.ForOp) else []
        )
        for tied_values in [(op.src, op.result)] if isinstance(op, shard.ShardOp) else carried_tuples:
            dimension_groups += [
                [(value, dim) for value in tied_values] for dim in range(len(get_shape(tied_values[0].type)))
            ]
        for first_dimension, *other_dimensions in dimension_groups:
            for other_dimension in other_dimensions:
                self._parents[self._find_root(other_dimension)] = self._find_root(first_dimension)

    def _collect_annotated_axes(
        self, annotations: Mapping[Value, Sharding]
    ) -> defaultdict[_Dimension, set[Axes]]:
        """Return the axes that `annotations` prove to divide all dimensions that are merged into a root."""
        # A reshape merges a dimension with one of its divisors, which the same axes may not divide.
        static_sizes: defaultdict[_Dimension, int] = defaultdict(int)
        for value, dim in {*self._parents, *self._parents.values()}:
            root = self._find_root((value, dim))
            static_sizes[root] = math.gcd(static_sizes[root], get_shape(value.type)[dim] or 0)
        annotated_axes: defaultdict[_Dimension, set[Axes]] = defaultdict(set)
        for value, sharding in annotations.items():
            for dim, axes in enumerate(() if sharding.offsets else sharding.split_axes):
                root = self._find_root((value, dim))
                for prefix in [axes[: length + 1] for length in range(len(axes))]:
                    if static_sizes[root] % (get_group_size(self._grid_shape, prefix) or 1) == 0:
                        annotated_axes[root].add(prefix)
        return annotated_axes

    def _create_factor(self, index: int, dimensions: Sequence[_Dimension]) -> _Factor:
        size = math.gcd(*[get_shape(value.type)[dim] or 0 for value, dim in dimensions])
        return _Factor(index, size, frozenset(self._annotated_axes[self._find_root(dimensions[0])]))

    def _is_divisible(self, factor: _Factor, axes: Axes, requires_static_axes: bool) -> bool:
        device_count = get_group_size(self._grid_shape, axes)
        if device_count and factor.static_size:
            return factor.static_size % device_count == 0
        return axes in factor.annotated_axes and bool(device_count or not requires_static_axes)

    def _enumerate_options(
        self, factors: tuple[_Factor, ...], reductions: frozenset[int], requires_static_axes: bool
    ) -> list[ShardingOption]:
        if (key := (factors, reductions, requires_static_axes)) in self._options:
            return self._options[key]
        assignments: list[dict[int, Axes]] = [{}]
        for factor in factors:
            # The loop also visits the assignments that it appends, and extends them by another axis.
            for assignment in assignments:
                used_axes = sum(assignment.values(), ())
                for axis in range(len(self._grid_shape)):
                    axes = (*assignment.get(factor.factor_index, ()), axis)
                    if axis not in used_axes and self._is_divisible(factor, axes, requires_static_axes):
                        if self._grid_shape[axis] != 1 or axes in factor.annotated_axes:
                            assignments.append(assignment | {factor.factor_index: axes})
                if len(assignments) > MAX_SHARDING_COUNT:
                    raise SearchSpaceTooLarge
        self._options[key] = [
            ShardingOption(
                self._grid,
                axes,
                tuple(sorted(sum([axes.get(reduction_factor, ()) for reduction_factor in reductions], ()))),
            )
            for axes in assignments
        ]
        return self._options[key]

    def get_options(self, op: Op, rule: ShardingRule) -> list[ShardingOption]:
        """Return each option of `op`, which has `rule`."""
        factors = [
            self._create_factor(*factor_item)
            for factor_item in sorted(_get_factor_dimensions(op, rule).items())
        ]
        return self._enumerate_options(tuple(factors), rule.reductions, rule.requires_static_axes)

    def get_shardings(self, value: Value) -> tuple[Sharding, ...]:
        """Return each sharding of `value` that is not partial."""
        dims = tuple(range(len(get_shape(value.type))))
        factors = tuple([self._create_factor(dim, [(value, dim)]) for dim in dims])
        options = self._enumerate_options(factors, frozenset(), False)
        return self.get_value_shardings(options, dims, is_result=False)

    def get_value_shardings(
        self, options: Sequence[ShardingOption], factors: Factors, *, is_result: bool
    ) -> tuple[Sharding, ...]:
        """Return the sharding of an operand or result with `factors` under each of `options`.

        `options` are from `get_options`. Ops with the same options share the returned tuple.
        """
        key = (factors, is_result, *map(id, options))
        if key not in self._endpoint_shardings:
            self._endpoint_shardings[key] = tuple(
                get_value_sharding(option, factors)._replace(partial_axes=option.reduction_axes * is_result)
                for option in options
            )
        return self._endpoint_shardings[key]

    def get_device_count(self, option: ShardingOption) -> int:
        return math.prod([self._nominal_shape[axis] for axes in option.axes.values() for axis in axes])

    def get_costs(
        self, value: Value, sources: Sequence[Sharding], targets: Sequence[Sharding]
    ) -> NDArray[np.float64]:
        """Return the elements that a device receives to reshard `value` from `sources[i]` to `targets[j]`."""
        shape = get_shape(value.type)
        if (key := (shape, tuple(sources), tuple(targets))) in self._costs:
            return self._costs[key]
        # The matrix depends only on which device counts divide each size.
        device_count, is_static = math.prod(self._nominal_shape), None not in self._grid_shape
        divisors = tuple([math.gcd(size if size and is_static else 0, device_count) for size in shape])
        if (matrix := compute_cost_matrix(self._nominal_shape, divisors)) is None:
            raise SearchSpaceTooLarge
        row_indices = [matrix.indices[self._get_state(sharding, len(shape))] for sharding in sources]
        column_indices = [
            matrix.indices[self._get_state(sharding, len(shape))._replace(partial=())] for sharding in targets
        ]
        matrix_indices = np.ix_(row_indices, column_indices)
        self._costs[key] = (
            matrix.fractions[matrix_indices] * float(min(estimate_element_count(shape), 2**200))
            + matrix.collective_counts[matrix_indices] * _COLLECTIVE_COST
            + np.not_equal.outer(row_indices, column_indices) * _SLICE_COST
        )
        return self._costs[key]

    def _get_state(self, sharding: Sharding, rank: int) -> SearchState:
        """Return `sharding` without axes of size 1. Uneven shards are resharded through replication."""

        def drop_unit_axes(axes: Axes) -> Axes:
            return tuple([axis for axis in axes if self._nominal_shape[axis] > 1])

        split_axes = [() if sharding.offsets else sharding.get_split_axes(dim) for dim in range(rank)]
        return SearchState(tuple(map(drop_unit_axes, split_axes)), drop_unit_axes(sharding.partial_axes))


def _get_factor_dimensions(op: Op, rule: ShardingRule) -> dict[int, list[_Dimension]]:
    dimensions: dict[int, list[_Dimension]] = {}
    for value, factors in zip([*op.operands, *op.results], [*rule.operands, *rule.results]):
        for dim, factor in enumerate(factors):
            if factor is not None:
                dimensions.setdefault(factor, []).append((value, dim))
    return dimensions
