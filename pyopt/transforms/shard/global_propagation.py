"""Chooses the shardings of a whole function by the total number of elements that a device receives.

The variables are the `ShardingOption` of each op, the sharding of each loop-carried value, and for each value
a shared sharding, to which it is resharded once and from which its users reshard it. A value that depends on
no annotation is unconstrained: every device can compute it, so it takes the sharding that its users need.
"""

from collections import defaultdict
from collections.abc import Sequence
from itertools import takewhile
from typing import NamedTuple

import numpy as np

from pyopt.dialects import func, scf, shard, tensor
from pyopt.dialects.shard import Axes, Sharding
from pyopt.dialects.shard.signatures import get_annotated_sharding, get_annotated_shardings
from pyopt.interfaces.sharding import ShardingOption, ShardingRule
from pyopt.ir import Op, TensorType, Value, get_shape
from pyopt.rewrite import Rewriter
from pyopt.transforms.shard.communication import estimate_execution_count
from pyopt.transforms.shard.elimination import CostTable, minimize_costs
from pyopt.transforms.shard.layouts import GridTable, create_annotation
from pyopt.transforms.shard.option_selection import get_value_sharding
from pyopt.transforms.shard.rules import get_sharding_rule
from pyopt.transforms.shard.search_space import SearchSpace, SearchSpaceTooLarge, get_loop_carried_values

_WORK_COST = 1e-5
"""The cost of an unsharded op, in elements. It only breaks ties, in favor of more devices."""


class _Endpoint(NamedTuple):
    """A producer or user of a value. It has `shardings[i]` if `variable` has the value `i`."""

    variable: int
    shardings: Sequence[Sharding]


def annotate_globally(function: func.FuncOp, is_called: bool, grids: GridTable) -> bool:
    """Annotate `function` with the cheapest shardings. Return `False`, and change nothing, if it is sharded
    over several grids, queries a sharding, or has a tensor with too many shardings.
    """
    annotations = get_annotated_shardings(function)
    grid_names = {sharding.grid for sharding in annotations.values() if sharding.used_axes}
    if len(grid_names) != 1 or function.find_ops(shard.GetShardingOp):
        return False
    try:
        problem = _ShardingProblem(function, is_called, annotations, grid_names.pop(), grids)
        problem.solve()
    except SearchSpaceTooLarge:
        return False
    problem.annotate_function()
    return True


class _ShardingProblem:
    def __init__(
        self,
        function: func.FuncOp,
        is_called: bool,
        annotations: dict[Value, Sharding],
        grid: str,
        grids: GridTable,
    ) -> None:
        self.function, self.is_called, self.annotations = function, is_called, annotations
        self.replicated = Sharding(grid)
        self.ops = function.walk_materialized()
        self.rules = {op: rule for op in self.ops if (rule := get_sharding_rule(op))}
        self.space = SearchSpace(grid, grids.get_shape(grid), self.ops, self.rules, annotations)
        self.domain_sizes = [1]
        """The number of values of each variable. Variable 0 is for the endpoints with a fixed sharding."""
        self.tables: list[CostTable] = []
        self.producers: dict[Value, _Endpoint] = {}
        """The producer of each value that is not unconstrained."""
        self.users: defaultdict[Value, list[tuple[Op, _Endpoint]]] = defaultdict(list)
        self.shared_shardings: dict[Value, _Endpoint] = {}
        self.options: dict[Op, tuple[int, Sequence[ShardingOption]]] = {}
        self.unconstrained_ops: list[Op] = []
        self.assignment: list[int] = []

    def solve(self) -> None:
        for argument in self.function.body.entry.arguments:
            if argument in self.annotations:
                self.producers[argument] = _Endpoint(0, [self.annotations[argument]])
        for op in self.ops:
            self._add_op(op)
        for value, producer in self.producers.items():
            self._add_value(value, producer)
        self.assignment = minimize_costs(self.domain_sizes, self.tables)
        self.tables.clear()

    def _add_variable(self, domain_size: int) -> int:
        self.domain_sizes.append(domain_size)
        return len(self.domain_sizes) - 1

    def _add_op(self, op: Op) -> None:
        if isinstance(op, shard.ShardOp):
            self.producers[op.result] = endpoint = _Endpoint(0, [self.annotations[op.result]])
            self.users[op.src].append((op, endpoint))
        elif isinstance(op, scf.ForOp):
            for init, argument, yielded_value, result in get_loop_carried_values(op):
                shardings = self.space.get_shardings(argument)
                endpoint = _Endpoint(self._add_variable(len(shardings)), shardings)
                self.producers[argument] = self.producers[result] = endpoint
                self.users[init].append((op, endpoint))
                self.users[yielded_value].append((op.region.entry.terminator, endpoint))
        elif op not in self.rules:
            if self._needs_replicated_operands(op):
                for value in op.operands:
                    self.users[value].append((op, _Endpoint(0, [self.replicated])))
        elif any(value in self.producers for value in op.operands):
            self._add_options(op, self.rules[op])
        else:
            self.unconstrained_ops.append(op)

    def _needs_replicated_operands(self, op: Op) -> bool:
        if isinstance(op, func.ReturnOp):
            return self.is_called
        if isinstance(op, tensor.DimOp):
            return op.dimension is None
        return not (isinstance(op, scf.YieldOp) and isinstance(op.parent, scf.ForOp))

    def _add_options(self, op: Op, rule: ShardingRule) -> None:
        """Add the variable of `op`. Its options violate the fewest `annotate_for_users` annotations."""
        required_axes = [
            (factors, self.annotations[value].split_axes)
            for value, factors in zip(op.operands, rule.operands)
            if _is_annotated_for_users(value)
        ]
        options = self.space.get_options(op, rule)
        violation_counts = [0] * len(options)
        for factors, axes in required_axes:
            for index, sharding in enumerate(
                self.space.get_value_shardings(options, factors, is_result=False)
            ):
                violation_counts[index] += sharding.split_axes != axes
        min_violations = min(violation_counts)
        options = [
            option
            for option, violation_count in zip(options, violation_counts)
            if violation_count == min_violations
        ]
        variable = self._add_variable(len(options))
        self.options[op] = variable, options
        device_counts = np.array(list(map(self.space.get_device_count, options)))
        self.tables.append(CostTable((variable,), _WORK_COST / device_counts))
        for value, factors in zip(op.operands, rule.operands):
            shardings = self.space.get_value_shardings(options, factors, is_result=False)
            self.users[value].append((op, _Endpoint(variable, shardings)))
        for value, factors in zip(op.results, rule.results):
            shardings = self.space.get_value_shardings(options, factors, is_result=True)
            self.producers[value] = _Endpoint(variable, shardings)

    def _add_value(self, value: Value, producer: _Endpoint) -> None:
        """Add the costs of resharding `value` from `producer` to its users."""
        if not isinstance(value.type, TensorType):
            return
        users, source = self.users[value], producer
        is_computed = value.op in self.options
        first_op = value.op or value.block.terminator
        if is_computed and value.uses and not users:
            # A result that is only returned keeps the split axes of its op.
            reduced_shardings = [sharding._replace(partial_axes=()) for sharding in producer.shardings]
            self._add_edge(value, first_op, producer, producer._replace(shardings=reduced_shardings))
        elif is_computed or (users and not _is_annotated_for_users(value)):
            domain = self.space.get_shardings(value)
            source = self.shared_shardings[value] = _Endpoint(self._add_variable(len(domain)), domain)
            self._add_edge(value, first_op, producer, source)
        # An op that uses `value` twice with equal shardings reshards it once.
        uses = dict.fromkeys(
            [
                (op, _Endpoint(user_endpoint.variable, tuple(user_endpoint.shardings)))
                for op, user_endpoint in users
            ]
        )
        for user, target in uses:
            # With fewer users, some shared sharding is as cheap as bypassing it.
            may_bypass = len(uses) > 2 and (user in self.options or isinstance(user, shard.ShardOp))
            self._add_edge(value, user, source, target, producer if may_bypass else None)

    def _add_edge(
        self, value: Value, op: Op, source: _Endpoint, target: _Endpoint, producer: _Endpoint | None = None
    ) -> None:
        """Add the cost of resharding `value` from `source` to `target` at each execution of `op`.

        With a `producer`, `target` reshards from that instead where this is cheaper and it is not partial.
        """
        costs = self.space.get_costs(value, source.shardings, target.shardings)
        variables = [source.variable, target.variable]
        if producer is not None:
            direct_costs = self.space.get_costs(value, producer.shardings, target.shardings).T
            is_partial = [bool(sharding.partial_axes) for sharding in producer.shardings]
            costs = np.minimum(costs[:, :, None], np.where(is_partial, np.inf, direct_costs))
            variables.append(producer.variable)
        if (execution_count := estimate_execution_count(op).value) != 1:
            costs = costs * float(min(execution_count, 2**64))
        # This sorts the axes, takes the diagonal of a repeated variable, and drops variable 0.
        axes = {variable: axis for axis, variable in enumerate(sorted(set(variables)))}
        kept_variables = tuple(filter(None, axes))
        costs = np.einsum(
            costs,
            [axes[edge_variable] for edge_variable in variables],
            [axes[edge_variable] for edge_variable in kept_variables],
        )
        if kept_variables:  # A constant cost does not affect the choice.
            self.tables.append(CostTable(kept_variables, costs))

    def _get_sharding(self, endpoint: _Endpoint) -> Sharding:
        return endpoint.shardings[self.assignment[endpoint.variable]]

    def _get_common_sharding(self, value: Value) -> Sharding:
        """Return the finest sharding from which each user of `value` gets its own by slicing."""
        shardings = [self._get_sharding(endpoint) for _, endpoint in self.users[value]]
        shardings = [self.replicated if sharding.offsets else sharding for sharding in shardings]
        split_axes = [
            _get_common_prefix([sharding.get_split_axes(dim) for sharding in shardings])
            for dim in range(len(get_shape(value.type)))
        ]
        return Sharding.from_axes(self.replicated.grid, split_axes)

    def _choose_unconstrained_option(self, op: Op) -> ShardingOption:
        """Return the communication-free option of `op` with the most devices, and record its operands."""
        rule = self.rules[op]
        axis_limits = [
            (factor, sharding.get_split_axes(dim))
            for sharding, factors in zip(map(self._get_common_sharding, op.results), rule.results)
            for dim, factor in enumerate(factors)
        ]
        options = [
            option
            for option in self.space.get_options(op, rule)
            if not option.reduction_axes
            and all(
                axes == limit_axes[: len(axes)]
                for option_factor, axes in option.axes.items()
                for limit_factor, limit_axes in axis_limits
                if option_factor == limit_factor
            )
        ]
        option = max(options, key=self.space.get_device_count)
        for value, factors in zip(op.operands, rule.operands):
            self.users[value].append((op, _Endpoint(0, [get_value_sharding(option, factors)])))
        return option

    def annotate_function(self) -> None:
        rewriter = Rewriter()
        options = {op: choices[self.assignment[variable]] for op, (variable, choices) in self.options.items()}
        options |= {op: self._choose_unconstrained_option(op) for op in reversed(self.unconstrained_ops)}
        chains: dict[Value, list[Sharding]] = {
            argument: [self._get_common_sharding(argument)]
            for argument in self.function.body.entry.arguments
            if self.users[argument]
        }
        for op, option in options.items():
            for value, factors in zip(op.results, self.rules[op].results):
                is_partial = option.reduction_axes and value in self.shared_shardings
                chains[value] = [] if is_partial else [get_value_sharding(option, factors)]
        for value, producer in self.producers.items():
            if value.op not in options:
                chains[value] = [self._get_sharding(producer)]
            if value in self.shared_shardings:
                chains[value].append(self._get_sharding(self.shared_shardings[value]))
        for op, option in options.items():
            for operand_index, (value, factors) in enumerate(zip(op.operands, self.rules[op].operands)):
                sharding = get_value_sharding(option, factors)
                is_annotated = _is_annotated_for_users(value) and self.annotations[value] == sharding
                if isinstance(value.type, TensorType) and not is_annotated:
                    annotation = create_annotation(rewriter.before(op), value, sharding, for_users=True)
                    rewriter.set_operand(op, operand_index, annotation.result)
        for value, chain in chains.items():
            if isinstance(value.type, TensorType):
                self._annotate_value(value, list(dict.fromkeys(chain)), rewriter)

    def _annotate_value(self, value: Value, chain: list[Sharding], rewriter: Rewriter) -> None:
        """Pass `value` through an annotation for each sharding in `chain`, unless it has that already."""
        uses = list(value.uses)
        is_kept = all(isinstance(user, shard.ShardOp) and not user.annotate_for_users for user, _ in uses)
        is_kept = is_kept and {self.annotations[user.results[0]] for user, _ in uses} == {chain[-1]}
        if value.op is None and any(size for size in chain[0].halo_sizes + chain[0].offsets):
            return  # The sizes may be values that are defined after the start of the block.
        builder, values = rewriter.after_value(value), [value]
        for sharding in chain[isinstance(value.op, shard.ShardOp) : len(chain) - is_kept]:
            values.append(create_annotation(builder, values[-1], sharding, for_users=False).result)
        for user, operand_index in uses:
            is_direct = False
            if len(chain) == 2 and not is_kept and isinstance(user, shard.ShardOp):
                direct_cost, shared_cost = self.space.get_costs(value, chain, [get_annotated_sharding(user)])
                is_direct = bool(direct_cost < shared_cost)
            rewriter.set_operand(user, operand_index, values[-2 if is_direct else -1])


def _get_common_prefix(axis_lists: Sequence[Axes]) -> Axes:
    return tuple([axes[0] for axes in takewhile(lambda axes: len(set(axes)) == 1, zip(*axis_lists))])


def _is_annotated_for_users(value: Value) -> bool:
    return isinstance(value.op, shard.ShardOp) and value.op.annotate_for_users
