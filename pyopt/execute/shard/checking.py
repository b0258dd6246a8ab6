"""Makes partitioned functions comparable with their annotated originals, and with each other."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from pyopt.dialects import shard
from pyopt.dialects.builtin import UnrealizedConversionCastOp
from pyopt.dialects.func import FuncOp
from pyopt.dialects.shard import Sharding
from pyopt.dialects.shard.signatures import (
    REPLICATED,
    get_callers_in_module,
    get_shard_ops,
    get_sharding_signature,
)
from pyopt.execute.comparison import find_reachable_symbols, pairing
from pyopt.execute.devices import Sizes, run_on_devices
from pyopt.execute.errors import UnsupportedOpError
from pyopt.execute.layouts import is_memref
from pyopt.execute.machine import Machine
from pyopt.execute.programs import Program
from pyopt.execute.shard.per_device import Launcher, copy_to_device, find_grid, get_concrete_shape
from pyopt.execute.shard.queries import UnpartitionedGrid
from pyopt.execute.shard.shards import get_all_devices, get_grid_shape, get_shard, join_shards
from pyopt.execute.values import Array, Datum, assemble_arrays, get_contents
from pyopt.ir import Op, TensorType, TransformError, Type, get_shape

_DEVICE_OPS = (shard.CollectiveOp, shard.UpdateHaloOp, shard.ProcessMultiIndexOp, shard.ProcessLinearIndexOp)


def _needs_devices(ops: Sequence[Op]) -> bool:
    return any(isinstance(op, _DEVICE_OPS) for root in ops for op in root.walk_materialized())


def _is_partitioned(before: Program, after: Program) -> bool:
    annotations = get_shard_ops(before.function)
    if not annotations:
        return False
    if before.function.function_type is not after.function.function_type:
        return not get_shard_ops(after.function)
    if _needs_devices([after.function]):
        return not _needs_devices([before.function])
    # Clean-up drops annotations too. Partitioning keeps the types only if all split sizes are dynamic.
    return (
        not get_shard_ops(after.function)
        and any(not isinstance(user, shard.ShardOp) for op in annotations for user in op.result.users)
        and all(map(_keeps_type, annotations))
    )


def _keeps_type(op: shard.ShardOp) -> bool:
    sharding, shape = shard.get_static_sharding(op.sharding), get_shape(op.result.type)
    return sharding is not None and all(
        size is None for size, axes in zip(shape, sharding.split_axes) if axes
    )


@pairing
def _pair_sharded_programs(before: Program, after: Program) -> tuple[Program, Program] | None:
    if _is_partitioned(before, after):
        return pair_global_and_partitioned(before, after)
    if not any(_needs_devices(find_reachable_symbols(program)) for program in (before, after)):
        return None
    shape = get_concrete_shape(
        find_grid(before if _needs_devices(find_reachable_symbols(before)) else after).shape
    )
    # A function whose callee is partitioned first has no sharded values yet.
    has_same_inputs = not _needs_devices([before.function]) or bool(get_shard_ops(before.function))
    # An argument that bufferization has turned into a memref may be overwritten.
    argument_types = zip(before.function.function_type.inputs, after.function.function_type.inputs)
    observed_indices = [index for index, types in enumerate(argument_types) if all(map(is_memref, types))]
    return (
        _replicate_on_devices(before, shape, has_same_inputs, observed_indices),
        _replicate_on_devices(after, shape, has_same_inputs, observed_indices),
    )


def _replicate_on_devices(
    program: Program, shape: Sizes, has_same_inputs: bool, observed_indices: Sequence[int]
) -> Program:
    """Return `program` run on each device. Unless `has_same_inputs`, each gets differently rotated inputs.

    The final contents of the arguments at `observed_indices` are further results.
    """
    input_types = program.function.function_type.inputs

    def run_replicated(machine: Machine, arguments: list[Datum]) -> list[Array]:
        device_arguments = [
            [
                copy_to_device(
                    machine,
                    value_type,
                    _roll_array(get_contents(datum), 0 if has_same_inputs else device.linear_index),
                )
                for value_type, datum in zip(input_types, arguments)
            ]
            for device in get_all_devices(shape)
        ]
        results = run_on_devices(machine, program.function, shape, device_arguments)
        observed_values = [
            [*local_results, *[local_arguments[index] for index in observed_indices]]
            for local_results, local_arguments in zip(results, device_arguments)
        ]
        return [
            assemble_arrays(np.concatenate, [get_contents(datum).reshape([-1]) for datum in data])
            for data in zip(*observed_values)
        ]

    return program._replace(runner=run_replicated)


def _roll_array(array: Array, distance: int) -> Array:
    return array.rearrange(lambda data: np.roll(data, distance))


def pair_global_and_partitioned(
    before: Program, after: Program, launcher: Launcher = run_on_devices
) -> tuple[Program, Program]:
    """Return the annotated `before` and its partitioned form `after` as programs on global tensors."""
    global_function, function = before.function, after.function
    assert isinstance(global_function, FuncOp)
    function_ops = function.walk_materialized()
    if get_shard_ops(function) or any(isinstance(op, UnrealizedConversionCastOp) for op in function_ops):
        if any(
            not isinstance(op, shard.ShardOp | shard.ShardingOp) for op in global_function.body.entry.body_ops
        ):
            raise UnsupportedOpError(f"@{global_function.sym_name} mixes shards and global tensors")
    try:
        signature = get_sharding_signature(
            global_function, global_function.sym_name in get_callers_in_module(function)
        )
    except TransformError as error:
        raise UnsupportedOpError(error.diagnostic.message) from None
    shape, value_type = get_concrete_shape(find_grid(before).shape), global_function.function_type
    local_type = function.function_type
    signature_types = zip(
        [*signature.arguments, *signature.results],
        value_type.inputs + value_type.results,
        local_type.inputs + local_type.results,
    )
    if any(
        sharding is REPLICATED and global_type is not device_type
        for sharding, global_type, device_type in signature_types
    ):
        raise UnsupportedOpError(
            "an argument or result without annotation is split; start from the propagated shardings"
        )

    def run_global(machine: Machine, arguments: list[Datum]) -> list[Any]:
        if _needs_devices(find_reachable_symbols(before)):
            return run_on_devices(machine, global_function, shape, [arguments] * len(get_all_devices(shape)))[
                0
            ]
        machine.device = UnpartitionedGrid(0, shape)
        return list(map(get_contents, machine.call(global_function, arguments)))

    def get_sharding_grid(machine: Machine, sharding: Sharding) -> Sizes:
        grid_shape = get_grid_shape(machine, function, sharding.grid, shape) if sharding.used_axes else shape
        if len(get_all_devices(get_concrete_shape(grid_shape))) != len(get_all_devices(shape)):
            raise UnsupportedOpError(
                f"expected grids with equal device counts, but got the shapes {list(shape)}"
                f" and {list(grid_shape)}"
            )
        return grid_shape

    def scatter_argument(machine: Machine, datum: Datum, value_type: Type, sharding: Sharding) -> list[Datum]:
        devices, array = get_all_devices(get_sharding_grid(machine, sharding)), get_contents(datum)
        if isinstance(value_type, TensorType):
            return [
                get_shard(machine, array, value_type, sharding, device, global_function) for device in devices
            ]
        # Each device has its own memory. The first one's is what the comparison looks at.
        return [datum, *[copy_to_device(machine, value_type, array) for _ in devices[1:]]]

    def run_partitioned(machine: Machine, arguments: list[Datum]) -> list[Array]:
        columns = [
            scatter_argument(machine, *argument_info)
            for argument_info in zip(arguments, value_type.inputs, signature.arguments)
        ]
        rows = [[column[device.linear_index] for column in columns] for device in get_all_devices(shape)]
        results = zip(zip(*launcher(machine, function, shape, rows)), value_type.results, signature.results)
        return [
            join_shards(
                machine,
                list(map(get_contents, shards)),
                value_type,
                sharding,
                get_sharding_grid(machine, sharding),
            )
            for shards, value_type, sharding in results
        ]

    return before._replace(runner=run_global), after._replace(
        runner=run_partitioned, input_types=value_type.inputs
    )
