"""Copies cheap computations into launches, so that their results do not become kernel arguments."""

from collections.abc import Container

from pyopt.dialects import gpu
from pyopt.ir import Op, Value
from pyopt.ir.traits import CONSTANT
from pyopt.rewrite import Rewriter
lazy from pyopt.transforms.utils.op_lists import remap_operands

_INDEX_COMPUTATIONS = ("memref.dim", "arith.select", "arith.cmpi")


def _is_cheap(op: Op) -> bool:
    return bool(op.traits & CONSTANT) or op.name in _INDEX_COMPUTATIONS


def _collect_sinkable_ops(root: Op, captured_values: Container[Value], is_sinkable: dict[Op, bool]) -> None:
    """Add `root` and the cheap ops that it depends on to `is_sinkable`, each after its operands' ops.

    An op is sinkable if each operand is in `captured_values` or is the result of a sinkable op.
    """
    worklist = [root]
    while worklist:
        op = worklist[-1]
        producers = [value.op for value in op.operands if value.op and _is_cheap(value.op)]
        if unvisited_ops := [producer for producer in producers if producer not in is_sinkable]:
            worklist += reversed(unvisited_ops)
            continue
        is_sinkable[worklist.pop()] = all(
            value in captured_values or (value.op is not None and is_sinkable.get(value.op, False))
            for value in op.operands
        )


def sink_into_launch(launch_op: gpu.LaunchOp, rewriter: Rewriter) -> None:
    """Copy into `launch_op` the cheap ops whose results it uses, unless that captures another value.

    %c = arith.constant 2;  gpu.launch { use(%c) }    ->    gpu.launch { %c = arith.constant 2;  use(%c) }
    """
    captured_values = dict.fromkeys(launch_op.body.get_used_values_defined_above())
    is_sinkable: dict[Op, bool] = {}
    for value in captured_values:
        if value.op and _is_cheap(value.op):
            _collect_sinkable_ops(value.op, captured_values, is_sinkable)
    users, builder = launch_op.body.walk_materialized(), rewriter.at_start(launch_op.body.entry)
    cloned_values: dict[Value, Value] = {}
    for op in [op for op, is_op_sinkable in is_sinkable.items() if is_op_sinkable]:
        builder.clone(op, cloned_values)
    remap_operands(users, cloned_values, rewriter)


def sink_index_computations(root: Op, rewriter: Rewriter) -> None:
    """Apply `sink_into_launch` to each launch under `root`."""
    for launch_op in reversed(root.find_ops(gpu.LaunchOp)):
        sink_into_launch(launch_op, rewriter)
