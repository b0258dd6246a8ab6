"""The shardings that the arguments and results of an annotated function have after partitioning."""

from typing import NamedTuple

from pyopt.dialects import func
from pyopt.dialects.shard.annotations import Sharding, ShardOp, get_static_sharding
from pyopt.ir import Op, TransformError, Value
from pyopt.ir.symbols import get_nearest_symbol_table

REPLICATED = Sharding("")
"""The fully replicated sharding, on any grid."""


class ShardingSignature(NamedTuple):
    """The sharding of each argument and each result of a function."""

    arguments: list[Sharding]
    results: list[Sharding]


def get_annotated_sharding(op: ShardOp) -> Sharding:
    """Return the sharding of `op`. Raise `TransformError` if it is not static."""
    if (sharding := get_static_sharding(op.sharding)) is None:
        raise TransformError(
            "expected a static sharding, but got one that is computed at run time", op.location
        )
    return sharding


def get_shard_ops(function: Op) -> list[ShardOp]:
    """Return the `shard.shard` ops in `function`."""
    return function.find_ops(ShardOp)


def get_annotated_functions(root: Op) -> list[func.FuncOp]:
    """Return the functions in `root`, which may itself be one, that contain a `shard.shard` op."""
    return [op for op in root.find_ops(func.FuncOp) if get_shard_ops(op)]


def get_annotated_shardings(function: Op) -> dict[Value, Sharding]:
    """Map each annotated value in `function` to its producer's sharding, or else to its first user's."""
    ops = get_shard_ops(function)
    shardings = {op.result: get_annotated_sharding(op) for op in ops}
    for op in sorted(ops, key=lambda op: op.annotate_for_users):
        shardings.setdefault(op.src, shardings[op.result])
    return shardings


def get_callee_name(op: Op) -> str | None:
    """Return the name of the function that `op` calls or references, or `None`."""
    return (
        op.callee if isinstance(op, func.CallOp) else op.function if isinstance(op, func.ConstantOp) else None
    )


def get_callers_in_module(function: Op) -> dict[str, Op]:
    """Map each function name that is referenced in the module of `function` to one referencing op."""
    ops = (get_nearest_symbol_table(function) or function).walk_materialized()
    return {name: op for op in ops if (name := get_callee_name(op)) is not None}


def get_sharding_signature(function: func.FuncOp, is_called: bool) -> ShardingSignature:
    """Return the shardings of the arguments and results of `function`.

    Values without an annotation are replicated. If `is_called`, all values are replicated.
    """
    shardings = {} if is_called else get_annotated_shardings(function)
    return_ops = function.returns
    results = [shardings.get(value, REPLICATED) for value in return_ops[0].operands] if return_ops else []
    return ShardingSignature(
        [shardings.get(value, REPLICATED) for value in function.body.entry.arguments],
        results or [REPLICATED] * len(function.function_type.results),
    )
