"""Dispatches. Their workgroups run one after another, and no two may write the same element."""

import math
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from contextvars import ContextVar

from pyopt.dialects import flow
from pyopt.execute.errors import UndefinedBehavior, UnsupportedOpError
from pyopt.execute.iree_tensor_ext import resolve_shape
from pyopt.execute.machine import Machine, executes
from pyopt.execute.memref import allocate_uninitialized, copy_to_new_buffer
from pyopt.execute.races import RaceDetector
from pyopt.execute.values import (
    Array,
    Buffer,
    Datum,
    delinearize,
    expect_shape,
    get_slice_subscript,
    make_index_array,
)
from pyopt.ir import Op, Region, TensorType

_chosen_grid: ContextVar[Sequence[int] | None] = ContextVar("chosen_grid", default=None)
_workgroup: ContextVar[dict[str, Sequence[int]] | None] = ContextVar("workgroup", default=None)
"""The results of the running workgroup's grid queries, keyed by the last component of the op name."""


@contextmanager
def on_grid(x: int, y: int = 1, z: int = 1) -> Iterator[None]:
    """Run dispatches with `x`, `y` and `z` workgroups, along each axis whose id they query."""
    token = _chosen_grid.set((x, y, z))
    try:
        yield
    finally:
        _chosen_grid.reset(token)


def _get_query_name(op: Op) -> str:
    return op.name.rpartition(".")[2]


def _get_distributed_axes(body: Region) -> set[int]:
    return {op.axis for op in body.find_ops(flow.GridQueryOp) if _get_query_name(op) == "id"}


def run_grid(
    machine: Machine,
    body: Region,
    run: Callable[[], object],
    counts: Sequence[int],
    *,
    is_explicit: bool = False,
) -> None:
    """Call `run` for each workgroup of the grid `counts`. Unless `is_explicit`, an unused axis has size 1."""
    grid_override, axes = _chosen_grid.get(), machine.get_cached(_get_distributed_axes, body)
    if grid_override or not is_explicit:
        padded_counts = [*(grid_override or counts), 1, 1, 1]
        counts = [padded_counts[axis] if axis in axes else 1 for axis in range(len(flow.AXES))]
    if min(counts) < 0:
        raise UndefinedBehavior(f"expected non-negative workgroup counts, but got {list(counts)}")
    race_detector, token = RaceDetector("the dispatch"), _workgroup.set(None)
    if (total_count := math.prod(counts)) > 1:
        machine.race_detectors.append(race_detector)
    try:
        for workgroup_index in range(total_count):
            race_detector.thread = workgroup_index + 1
            _workgroup.set({"id": delinearize(workgroup_index, counts), "count": counts})
            run()
    finally:
        _workgroup.reset(token)
        if total_count > 1:
            machine.race_detectors.pop()


@executes(flow.GridQueryOp)
def execute_grid_query(machine: Machine, op: flow.GridQueryOp) -> Array:
    if (query_results := (_workgroup.get() or {}).get(_get_query_name(op))) is None:
        raise UnsupportedOpError(f"cannot run '{op.name}' outside a workgroup grid that defines it")
    return make_index_array(query_results[op.axis])


@executes(flow.WorkgroupRankOp)
def execute_workgroup_rank(machine: Machine, op: flow.WorkgroupRankOp) -> Array:
    return make_index_array(len(flow.AXES))


@executes(flow.WorkgroupsOp)
def execute_workgroups(machine: Machine, op: flow.WorkgroupsOp) -> list[Array]:
    tied_indices = op.tied_operand_indices
    arguments: list[Datum] = machine.get_values(op.arguments)
    for value_index, (value, dims) in enumerate(
        zip(op.arguments, flow.split_dims(op.arguments, op.argument_dims))
    ):
        if isinstance(value.type, TensorType):
            expect_shape(
                machine[value].shape, resolve_shape(machine, value.type, dims), f"operand #{value_index}"
            )
            arguments[value_index] = buffer = copy_to_new_buffer(machine, value.type, machine[value])
            buffer.allocation.is_constant = value_index not in tied_indices
    shapes = [machine.get_integers(flow.get_result_sizes(op, result.index)) for result in op.results]
    arguments += [
        allocate_uninitialized(machine, op, r.type, shapes[r.index])
        for r in op.results
        if tied_indices[r.index] is None
    ]
    workgroup_counts = machine.get_integers(op.workload)
    if op.count.blocks:
        count_values = machine.run_region(op.count, machine.get_values(op.workload))
        workgroup_counts = [int(machine.defined(workgroup_count)) for workgroup_count in count_values]
    run_grid(
        machine,
        op.body,
        lambda: machine.call(op, arguments),
        workgroup_counts,
        is_explicit=bool(op.count.blocks),
    )
    results = []
    for argument, shape in zip(op.result_arguments, shapes):
        written_argument = arguments[argument.index]
        assert isinstance(written_argument, Buffer)
        expect_shape(written_argument.shape, shape, "a tied result")
        results.append(written_argument.contents.drop_empty_mask())
    return results


@executes(flow.RegionOp)
def execute_region(machine: Machine, op: flow.RegionOp) -> list[Array]:
    results = machine.run_region(op.body)
    for value_index, result in enumerate(results):
        expect_shape(
            result.shape,
            machine.get_integers(flow.get_result_sizes(op, value_index)),
            f"result #{value_index}",
        )
    return results


@executes(flow.TieShapeOp)
def execute_tie_shape(machine: Machine, op: flow.TieShapeOp) -> Buffer:
    return machine.get_buffer(op.source)


@executes(flow.TensorUpdateOp)
def execute_tensor_update(machine: Machine, op: flow.TensorUpdateOp) -> Array:
    target, update = machine[op.target].copy(), machine[op.update]
    expect_shape(target.shape, resolve_shape(machine, op.target.type, op.target_dims), "the target")
    expect_shape(update.shape, resolve_shape(machine, op.update.type, op.update_dims), "the update")
    start_indices = machine.get_integers(op.start_indices)
    target[get_slice_subscript(target.shape, start_indices, update.shape, [1] * len(start_indices))] = update
    return target
