"""Counts the elements that the collectives of a partitioned function move, and reports them."""

import math
from collections.abc import Mapping
from typing import NamedTuple

from pyopt.dialects import scf, shard
from pyopt.dialects.shard import Axes, Sharding
from pyopt.dialects.shard.attributes import format_split_axes
from pyopt.ir import Diagnostic, IntegerAttr, Op, get_shape
from pyopt.ir.diagnostics import emit_diagnostic, format_count
from pyopt.transforms.shard.layouts import GridTable, get_static_values
from pyopt.transforms.shard.planning import NOMINAL_AXIS_SIZE, estimate_element_count

NOMINAL_TRIP_COUNT = 8
"""The assumed trip count of a loop with dynamic bounds in cost estimates."""


class Estimate(NamedTuple):
    value: int
    is_exact: bool
    """Whether `value` depends on no nominal size or trip count."""

    def format_count(self, noun: str) -> str:
        return f"{'' if self.is_exact else 'an estimated '}{self.value:,} {noun}{'s' * (self.value != 1)}"


def estimate_execution_count(op: Op) -> Estimate:
    """Return how often `op` runs in one call of its function."""
    execution_count, is_exact, parent = 1, True, op.parent
    while parent is not None and parent.dialect not in ("func", "builtin"):
        bounds = [value.constant for value in parent.operands[:3]] if isinstance(parent, scf.ForOp) else []
        match [bound.value for bound in bounds if isinstance(bound, IntegerAttr)]:
            case [lower, upper, step] if step > 0:
                execution_count *= max(-((lower - upper) // step), 0)
            case _:
                execution_count, is_exact = (
                    execution_count * (1 if isinstance(parent, scf.IfOp) else NOMINAL_TRIP_COUNT),
                    False,
                )
        parent = parent.parent
    return Estimate(execution_count, is_exact)


def estimate_received_elements(op: Op, grids: GridTable) -> Estimate:
    """Return the elements that a device receives in all executions of `op`, a collective or halo update."""
    assert isinstance(op, shard.CollectiveOp | shard.UpdateHaloOp)
    shape, grid_shape = get_shape(op.operands[0].type), grids.get_shape(op.grid)
    if isinstance(op, shard.UpdateHaloOp):
        halos = Sharding(op.grid, op.split_axes, halo_sizes=tuple(op.halo_sizes)).halos
        element_count = sum(
            sum(get_static_values(sizes)) * estimate_element_count((*shape[:dim], *shape[dim + 1 :]))
            for dim, sizes in halos.items()
        )
        axes: Axes = ()
    else:
        axes = op.grid_axes
        device_count = math.prod([grid_shape[axis] or NOMINAL_AXIS_SIZE for axis in axes])
        element_count = estimate_element_count(shape) * (device_count - 1)
        if not isinstance(op, shard.AllGatherOp):
            element_count = -(
                -element_count * (2 if isinstance(op, shard.AllReduceOp) else 1) // device_count
            )
    execution_count, is_exact = estimate_execution_count(op)
    is_static = None not in shape and all(grid_shape[axis] for axis in axes)
    return Estimate(element_count * execution_count, is_exact and is_static)


def format_sharding(sharding: Sharding) -> str:
    text = format_split_axes(sharding.split_axes or [()])
    if sharding.partial_axes:
        text += f" partial = {sharding.partial_kind}{list(sharding.partial_axes)}"
    return text + " with halos" * bool(sharding.halo_sizes) + " with offsets" * bool(sharding.offsets)


def report_collectives(function: Op, causes: Mapping[Op, str], grids: GridTable) -> None:
    """Emit a remark for each collective in `causes`, and one with the total of `function`."""
    estimates = [estimate_received_elements(op, grids) for op in causes]
    for (op, cause), estimate in zip(causes.items(), estimates):
        axes = f" over grid axes {list(op.grid_axes)}" if isinstance(op, shard.CollectiveOp) else ""
        execution_count = estimate_execution_count(op)
        execution_suffix = f" in {execution_count.format_count('execution')}" * (execution_count.value != 1)
        message = (
            f"{op.name.partition('.')[2]}{axes} moves {estimate.format_count('element')}{execution_suffix}"
        )
        emit_diagnostic(Diagnostic("remark", f"{message}: {cause}", op.location))
    total = Estimate(
        sum(op_estimate.value for op_estimate in estimates),
        all(op_estimate.is_exact for op_estimate in estimates),
    )
    message = (
        f"each device receives {total.format_count('element')} in {format_count(len(causes), 'collective')}"
    )
    emit_diagnostic(Diagnostic("remark", message, function.location))
