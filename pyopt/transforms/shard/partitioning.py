"""SPMD partitioning: rewrites an annotated function into the function that each device runs on its shards."""

from collections import ChainMap
from collections.abc import Sequence
from typing import Any, NamedTuple

from pyopt.dialects import arith, func, scf, shard, tensor
from pyopt.dialects.shard import Sharding
from pyopt.dialects.shard.signatures import (
    REPLICATED,
    get_annotated_functions,
    get_annotated_sharding,
    get_annotated_shardings,
    get_shard_ops,
    get_sharding_signature,
)
from pyopt.interfaces.sharding import (
    ShardingInterface,
    ShardingOption,
    ShardingRule,
)
from pyopt.ir import (
    Block,
    FloatType,
    FunctionType,
    IntOrValue,
    Op,
    PyoptError,
    Region,
    TensorType,
    TransformError,
    Value,
    get_element_type_or_self,
    get_shape,
    index,
)
from pyopt.ir.symbols import SymbolTableCollection
from pyopt.rewrite import Listener, Rewriter
from pyopt.transforms.affine.builders import get_or_create_index_value, make_composed_affine_apply, s0
from pyopt.transforms.shard.calls import CallIndex
from pyopt.transforms.shard.communication import (
    estimate_received_elements,
    format_sharding,
    report_collectives,
)
from pyopt.transforms.shard.layouts import DeviceGroup, GridTable, create_exact_division, get_static_values
from pyopt.transforms.shard.option_selection import ShardingHint, choose_sharding_option, get_value_sharding
from pyopt.transforms.shard.partial_values import create_lead_value_or_identity
from pyopt.transforms.shard.planning import CollectiveStep
from pyopt.transforms.shard.resharding import Resharder, create_collective
from pyopt.transforms.shard.rules import get_sharding_model
from pyopt.transforms.shard.split_reductions import gather_and_merge, get_partial_sharding
from pyopt.transforms.utils.shapes import create_folded_dim


def partition_functions(root: Op, rewriter: Rewriter, *, explain: bool = False) -> None:
    """Partition each annotated function in `root`, which may itself be one. On an error, none is changed.

        func.func @f(%x: tensor<8xf32>) -> tensor<8xf32> {            func.func @f(%x: tensor<4xf32>)
          %a = shard.shard %x to %halves                                  -> tensor<8xf32> {
          %e = math.exp %a                                      =>      %e = math.exp %x
          %r = shard.shard %e to %whole annotate_for_users              %r = shard.all_gather %e ...

    A called function keeps its signature: its body slices the arguments and gathers the results. With
    `explain`, remarks report each collective and the total.
    """
    functions, symbols = get_annotated_functions(root), SymbolTableCollection()
    call_index = rewriter.get_cached_analysis(CallIndex)
    partitioners = [
        _Partitioner(function, call_index.is_called(function), GridTable(function, symbols))
        for function in functions
    ]
    new_bodies = [partitioner.create_partitioned_body() for partitioner in partitioners]
    for partitioner in partitioners if explain else ():
        report_collectives(partitioner.function, partitioner.log.causes, partitioner.grids)
    for function, (body, function_type) in zip(functions, new_bodies):
        for block in reversed(function.body.blocks[:]):
            rewriter.erase_block(block)
        rewriter.move_blocks(body, function.body)
        rewriter.update(function, function_type=function_type)


def count_received_elements(function: func.FuncOp, is_called: bool, grids: GridTable) -> int:
    """Return the number of elements that a device receives in the partitioned form of `function`."""
    partitioner = _Partitioner(function, is_called, grids)
    body, _ = partitioner.create_partitioned_body()
    element_count = sum(estimate_received_elements(op, grids).value for op in partitioner.log.causes)
    for block in body.blocks[::-1]:
        Rewriter().erase_block(block)  # The garbage collector is disabled.
    return element_count


class _CollectiveLog(Listener):
    """Records the current `cause` for each inserted op that communicates."""

    def __init__(self) -> None:
        self.cause = ""
        self.causes: dict[Op, str] = {}

    def notify_op_inserted(self, op: Op) -> None:
        if isinstance(op, shard.CollectiveOp | shard.UpdateHaloOp) and not isinstance(op, shard.AllSliceOp):
            self.causes[op] = self.cause


def _describe_user(op: Op) -> str:
    """Return the quoted name of `op`, or of the op for whose operand `op` is an annotation."""
    if isinstance(op, shard.ShardOp):
        user = next(iter(op.result.users), op) if op.annotate_for_users else op
        return "an annotation" if isinstance(user, shard.ShardOp) else f"'{user.name}'"
    return f"'{op.name}'"


class _LocalValue(NamedTuple):
    value: Value
    sharding: Sharding = REPLICATED


class _Partitioner:
    """Creates the partitioned body of `function`, and leaves the original body unchanged."""

    def __init__(self, function: func.FuncOp, is_called: bool, grids: GridTable) -> None:
        self.function = function
        self.grids = grids
        for op in get_shard_ops(function):
            try:
                self.grids.normalize_sharding(get_annotated_sharding(op), op.result.type)
            except PyoptError as error:
                raise error.set_default_location(op.location) from None
        self.annotated_shardings = get_annotated_shardings(function)
        self.signature = get_sharding_signature(function, is_called)
        self.local_values: dict[Value, _LocalValue] = {}
        self.blocks: dict[Block, Block] = {}
        self.resharded: ChainMap[tuple[Value, Sharding], Value] = ChainMap()
        self.rewriter = Rewriter()
        self.log = _CollectiveLog()
        self.current_op: Op = function
        self.loop_shardings: dict[Op | None, list[Sharding]] = {}
        """For each `scf.for`, the sharding of each loop-carried value."""
        self.empty_ops: dict[Value, tensor.EmptyOp] = {}
        """The `tensor.empty` that defines a value, directly or through annotations."""

    def create_partitioned_body(self) -> tuple[Region, FunctionType]:
        body, function_type = Region(), self.function.function_type
        self._partition_region(self.function.body, body, self.signature.arguments)
        result_types = [
            self.grids.get_local_type(result, self.grids.normalize_sharding(sharding, result))
            for result, sharding in zip(function_type.results, self.signature.results)
        ]
        return body, FunctionType(body.entry.argument_types, result_types)

    def _partition_region(
        self, old_region: Region, new_region: Region, entry_shardings: Sequence[Sharding] = ()
    ) -> None:
        outer_state = self.rewriter, self.resharded
        for block in old_region.blocks:
            self.blocks[block] = new_block = new_region.insert(Block())
            argument_shardings = entry_shardings if block is old_region.entry else ()
            for value, sharding in zip(
                block.arguments, argument_shardings or [REPLICATED] * len(block.arguments)
            ):
                sharding = self.grids.normalize_sharding(sharding, value.type)
                argument = new_block.add_argument(
                    self.grids.get_local_type(value.type, sharding), value.location
                )
                self.local_values[value] = _LocalValue(argument, sharding)
        for block in old_region.blocks:
            self.rewriter = Rewriter([self.log]).at_end(self.blocks[block])
            self.resharded = outer_state[1].new_child()
            for op in block.ops:
                self.rewriter.location, self.current_op = op.location, op
                try:
                    self.local_values.update(zip(op.results, self._partition_op(op)))
                except PyoptError as error:
                    raise error.set_default_location(op.location) from None
        self.rewriter, self.resharded = outer_state

    def _get_local_value(self, value: Value) -> _LocalValue:
        if value not in self.local_values:
            raise TransformError(
                "an operand is defined in a later block; expected blocks in dominance order"
                f", but got a use of {value!r} before its definition"
            )
        return self.local_values[value]

    def _reshard(self, value: Value, sharding: Sharding = REPLICATED) -> Value:
        """Return the current device's shard of the original `value` under `sharding`."""
        if isinstance(op := value.op, shard.ShardingOp):
            return self.rewriter.clone(
                op, {operand: self._reshard(operand) for operand in op.operands}
            ).result
        local_value = self._get_local_value(value)
        if not isinstance(value.type, TensorType):
            return local_value.value
        target = self.grids.normalize_sharding(sharding, value.type)
        if value in self.empty_ops and target != local_value.sharding and not target.halo_sizes:
            return self._partition_empty(self.empty_ops[value], target).value
        if target == local_value.sharding:
            return local_value.value
        if (local_value.value, target) not in self.resharded:
            self.log.cause = (
                f"{_describe_user(self.current_op)} needs {value.type} as {format_sharding(target)},"
                f" but it is {format_sharding(local_value.sharding)}"
            )
            resharded_value = Resharder(self.rewriter, self.grids, value.type).reshard(*local_value, target)
            self.resharded[local_value.value, target] = resharded_value
            self.resharded.setdefault((resharded_value, local_value.sharding), local_value.value)
        return self.resharded[local_value.value, target]

    def _partition_op(self, op: Op) -> Sequence[_LocalValue]:
        if isinstance(op, shard.CollectiveOp | shard.UpdateHaloOp):
            raise TransformError(
                f"'{op.name}' operates on shards, but its function has annotations on global tensors"
            )
        if isinstance(op, shard.ShardingOp):
            return []
        if isinstance(op, shard.ShardOp):
            sharding = self.grids.normalize_sharding(self.annotated_shardings[op.result], op.result.type)
            if op.src in self.empty_ops:
                self.empty_ops[op.result] = self.empty_ops[op.src]
            return [_LocalValue(self._reshard(op.src, sharding), sharding)]
        if isinstance(op, shard.GetShardingOp):
            return [
                _LocalValue(self.rewriter.value(shard.ShardingOp.build(self._get_value_sharding(op.source))))
            ]
        if isinstance(op, tensor.EmptyOp):
            self.empty_ops[op.result] = op
            return [self._partition_empty(op, self.annotated_shardings.get(op.result, REPLICATED))]
        if isinstance(op, scf.ForOp) and not self.annotated_shardings.keys().isdisjoint(
            op.region.entry.arguments
        ):
            return self._partition_loop(op)
        if isinstance(op, scf.YieldOp) and op.parent in self.loop_shardings:
            self._clone_op(op, list(map(self._reshard, op.operands, self.loop_shardings[op.parent])))
            return []
        if isinstance(op, tensor.DimOp) and (size := self._create_global_dim(op)):
            return [_LocalValue(size)]
        if isinstance(op, func.ReturnOp) and op.parent is self.function:
            self._clone_op(op, list(map(self._reshard, op.operands, self.signature.results)))
            return []
        if (model := get_sharding_model(op)) and (rule := model.get_sharding_rule()):
            if local_value := self._partition_with_halos(op, rule):
                return [local_value]
            option = choose_sharding_option(op, rule, self._get_hints(op), self.grids)
            if option and option.axes:
                return self._partition_sharded_op(model, rule, option)
        return list(map(_LocalValue, self._clone_op(op, list(map(self._reshard, op.operands))).results))

    def _partition_loop(self, op: scf.ForOp) -> list[_LocalValue]:
        """Partition `op`. Each loop-carried value keeps the annotated sharding of its block argument."""
        self.loop_shardings[op] = shardings = [
            self.grids.normalize_sharding(self.annotated_shardings.get(value, REPLICATED), value.type)
            for value in op.region.entry.arguments[1:]
        ]
        local_op = op.clone_without_regions({})
        local_op.set_operands(list(map(self._reshard, op.operands, [*[REPLICATED] * 3, *shardings])))
        local_op.set_result_types(map(self.grids.get_local_type, op.result_types, shardings))
        self._partition_region(op.region, self.rewriter.insert(local_op).region, [REPLICATED, *shardings])
        return list(map(_LocalValue, local_op.results, shardings))

    def _partition_with_halos(self, op: Op, rule: ShardingRule) -> _LocalValue | None:
        """Apply an elementwise `op` to the halos too, if its operands have those of its result."""
        result, factors = op.results[0], rule.results[0]
        sharding = self.annotated_shardings.get(result, REPLICATED)
        is_elementwise = len(op.results) == 1 and not op.regions and None not in factors
        if not sharding.halo_sizes or not is_elementwise or rule.reductions or rule.requires_static_axes:
            return None
        operands = [
            value
            for value, operand_factors in zip(op.operands, rule.operands)
            if set(operand_factors) - {None}
        ]
        # The halos at the ends of the tensor are undefined, and an integer op could trap on them.
        if not operands or not all(
            operand_factors == factors
            and isinstance(get_element_type_or_self(value.type), FloatType)
            and self._get_local_value(value).sharding == sharding
            for value, operand_factors in zip(op.operands, rule.operands)
            if value in operands
        ):
            return None
        local_op = self._clone_op(
            op, [self._reshard(value, sharding if value in operands else REPLICATED) for value in op.operands]
        )
        local_op.set_result_types([self.grids.get_local_type(result.type, sharding)])
        return _LocalValue(local_op.results[0], sharding)

    def _get_hints(self, op: Op) -> list[ShardingHint | None]:
        hints: list[ShardingHint | None] = []
        for value in op.operands:
            is_required = isinstance(value.op, shard.ShardOp) and value.op.annotate_for_users
            hints.append(
                ShardingHint(self._get_local_value(value).sharding, is_required)
                if get_shape(value.type)
                else None
            )
        for value in op.results:
            is_required = any(
                isinstance(user, shard.ShardOp) and not user.annotate_for_users for user in value.users
            )
            hints.append(
                ShardingHint(self.annotated_shardings[value], is_required)
                if value in self.annotated_shardings
                else None
            )
        return hints

    def _clone_op(self, op: Op, operands: Sequence[Value]) -> Op:
        """Clone `op` on `operands`. Regions are partitioned if they contain shard ops, and else
        replicated.
        """
        if op.regions and not any(nested_op.dialect == "shard" for nested_op in op.walk_materialized()):
            captured_values = {
                value: self._reshard(value)
                for region in op.regions
                for value in region.get_used_values_defined_above()
            }
            local_op = op.clone(captured_values)
            local_op.set_operands(operands)
            return self.rewriter.insert(local_op)
        local_op = op.clone_without_regions({})
        local_op.set_operands(operands)
        local_op.successors = [self.blocks[block] for block in op.successors] or ()
        self.rewriter.insert(local_op)
        for old_region, new_region in zip(op.regions, local_op.regions):
            self._partition_region(old_region, new_region)
        return local_op

    def _partition_sharded_op(
        self, model: ShardingInterface[Any], rule: ShardingRule, option: ShardingOption
    ) -> list[_LocalValue]:
        op = model.op
        operand_shardings = [get_value_sharding(option, factors) for factors in rule.operands]
        result_shardings = [
            self.grids.normalize_sharding(get_value_sharding(option, factors), value.type)
            for value, factors in zip(op.results, rule.results)
        ]
        if option.reduction_axes:
            return self._partition_reduction(model, option, operand_shardings, result_shardings)
        local_op = self._create_local_op(
            model, list(map(self._reshard, op.operands, operand_shardings)), option, result_shardings
        )
        return list(map(_LocalValue, local_op.results, result_shardings))

    def _create_local_op(
        self,
        model: ShardingInterface[Any],
        operands: Sequence[Value],
        option: ShardingOption,
        result_shardings: Sequence[Sharding],
    ) -> Op:
        local_op = self._clone_op(model.op, operands)
        local_op.set_result_types(map(self.grids.get_local_type, model.op.result_types, result_shardings))
        model.update_local_op(local_op, option, self.rewriter)
        return local_op

    def _partition_reduction(
        self,
        model: ShardingInterface[Any],
        option: ShardingOption,
        operand_shardings: Sequence[Sharding],
        result_shardings: Sequence[Sharding],
    ) -> list[_LocalValue]:
        """Partition a sharded reduction. Each group's first device keeps the init; the others use the
        identity.
        """
        op, rewriter, combiners = model.op, self.rewriter, model.get_combiners()
        input_count = len(op.operands) - len(op.results) * model.has_inits
        partial_shardings = [
            get_partial_sharding(result_sharding, option, combiner)
            for result_sharding, combiner in zip(result_shardings, combiners)
        ]
        operands = list(map(self._reshard, op.operands[:input_count], operand_shardings))
        for init, result_sharding, partial_sharding, combiner in zip(
            op.operands[input_count:], result_shardings, partial_shardings, combiners
        ):
            local_value = self._get_local_value(init)
            if local_value.sharding == partial_sharding and partial_sharding.partial_kind != "generic":
                operands.append(local_value.value)
            else:
                local_init = self._reshard(init, result_sharding)
                operands.append(
                    create_lead_value_or_identity(
                        rewriter, local_init, option.grid, option.reduction_axes, combiner.identity
                    )
                )
        local_op = self._create_local_op(model, operands, option, result_shardings)
        self.log.cause = f"a reduction dimension of '{op.name}' is split"
        return [
            _LocalValue(
                gather_and_merge(rewriter, self.grids, partial_value, partial_sharding, combiner),
                result_sharding,
            )
            if partial_sharding.partial_kind == "generic"
            else self._reduce_partial_value(
                _LocalValue(partial_value, partial_sharding),
                self.annotated_shardings.get(old_result, result_sharding),
                old_result,
            )
            for old_result, partial_value, result_sharding, partial_sharding, combiner in zip(
                op.results, local_op.results, result_shardings, partial_shardings, combiners
            )
        ]

    def _reduce_partial_value(
        self, local_value: _LocalValue, target: Sharding, old_result: Value
    ) -> _LocalValue:
        """All-reduce `local_value` over the axes that are not partial in `target`, if their split axes
        match.
        """
        partial_value, partial_sharding = local_value
        if target.split_axes != partial_sharding.split_axes:
            return local_value
        partial_axes = target.partial_axes if target.partial_kind == partial_sharding.partial_kind else ()
        if axes := tuple([axis for axis in partial_sharding.partial_axes if axis not in partial_axes]):
            partial_value = create_collective(
                self.rewriter, self.grids, partial_value, CollectiveStep("all_reduce", axes), partial_sharding
            )
        remaining_sharding = Sharding.from_axes(
            partial_sharding.grid,
            partial_sharding.split_axes,
            set(partial_sharding.partial_axes) - set(axes),
            partial_sharding.partial_kind,
        )
        return _LocalValue(partial_value, self.grids.normalize_sharding(remaining_sharding, old_result.type))

    def _get_value_sharding(self, value: Value) -> Sharding:
        sharding = self.annotated_shardings.get(value, self._get_local_value(value).sharding)
        return sharding._replace(grid=sharding.grid or next(iter(self.annotated_shardings.values())).grid)

    def _create_global_dim(self, op: tensor.DimOp) -> Value | None:
        """Return the global size that `op` queries, or `None` if its dimension is dynamic or its source
        replicated.
        """
        (local_value, sharding), dim = self._get_local_value(op.source), op.dimension
        if dim is None or sharding == REPLICATED:
            return None
        size: IntOrValue | None = get_shape(op.source.type)[dim]
        if size is None and sharding.offsets and sharding.get_split_axes(dim):
            size = sharding.get_offsets_by_dim(self.grids.get_shape(sharding.grid))[dim][-1]
        if size is not None:
            return get_or_create_index_value(self.rewriter, size)
        halo_size = sum(get_static_values(sharding.halos.get(dim, ())))
        local_size = get_or_create_index_value(
            self.rewriter,
            make_composed_affine_apply(
                self.rewriter, s0 - halo_size, [create_folded_dim(self.rewriter, local_value, dim)]
            ),
        )
        axes = sharding.get_split_axes(dim)
        return (
            self.rewriter.value(arith.MulIOp(local_size, self._create_device_count(sharding.grid, axes)))
            if axes
            else local_size
        )

    def _create_device_count(self, grid: str, axes: shard.Axes) -> Value:
        device_count = self.grids.get_device_count(grid, axes)
        return (
            DeviceGroup(self.rewriter, grid, axes).create_size()
            if device_count is None
            else get_or_create_index_value(self.rewriter, device_count)
        )

    def _partition_empty(self, op: tensor.EmptyOp, sharding: Sharding) -> _LocalValue:
        rewriter, global_type = self.rewriter, op.result.type
        sharding = self.grids.normalize_sharding(sharding, global_type)
        sizes = [size if isinstance(size, int) else self._reshard(size) for size in op.sizes]
        local_type = self.grids.get_local_type(global_type, sharding)
        uneven_sizes = self._create_uneven_sizes(sizes, sharding) if sharding.offsets else []
        dynamic_sizes = []
        for dim in [dim for dim, size in enumerate(get_shape(local_type)) if size is None]:
            size, axes = sizes[dim], sharding.get_split_axes(dim)
            if axes and uneven_sizes:
                size = uneven_sizes[dim]
            elif axes:
                shard_size = create_exact_division(
                    rewriter,
                    get_or_create_index_value(rewriter, size),
                    self._create_device_count(sharding.grid, axes),
                )
                size = make_composed_affine_apply(
                    rewriter, s0 + sum(get_static_values(sharding.halos.get(dim, ()))), [shard_size]
                )
            dynamic_sizes.append(get_or_create_index_value(rewriter, size))
        return _LocalValue(
            rewriter.value(tensor.EmptyOp(dynamic_sizes, result=local_type, attributes=op.attributes)),
            sharding,
        )

    def _create_uneven_sizes(self, sizes: Sequence[IntOrValue], sharding: Sharding) -> list[Value]:
        sharding_value = self.rewriter.value(shard.ShardingOp.build(sharding))
        index_types = [index] * len(self.grids.get_shape(sharding.grid))
        device_index = self.rewriter.insert(
            shard.ProcessMultiIndexOp(grid=sharding.grid, outputs=index_types)
        ).results
        return self.rewriter.insert(
            shard.ShardShapeOp(sizes, sharding_value, device_index, outputs=[index] * len(sizes))
        ).results
