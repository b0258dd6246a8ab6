"""Semantics of the scf dialect."""

import math
import sys
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np

from pyopt.dialects import scf
from pyopt.dialects.loop_like import Conditional, SequentialLoop
from pyopt.dialects.tensor import ParallelInsertSliceOp
from pyopt.execute.errors import UndefinedBehavior, UnsupportedOpError
from pyopt.execute.loop_nests import try_run_vectorized
from pyopt.execute.machine import Machine, executes
from pyopt.execute.numbers import to_signed, to_unsigned, wrap_to_type
from pyopt.execute.ownership import transfer_ownership
from pyopt.execute.races import RaceDetector
from pyopt.execute.tensor import resolve_insertion
from pyopt.execute.values import Array, make_index_array
from pyopt.ir import Op, PyoptError, get_bit_width, index


def make_loop_range(lower_bound: int, upper: int, step: int) -> range:
    if step <= 0:
        raise UndefinedBehavior(f"expected a positive loop step, but got {step}")
    return range(lower_bound, upper, step)


def get_trip_count(*ranges: range) -> int:
    """Return the product of the lengths of `ranges`, which may exceed the 64-bit limit of `len`."""
    return math.prod([max(-((steps.start - steps.stop) // steps.step), 0) for steps in ranges])


def iterate_points(ranges: Sequence[range]) -> Iterator[tuple[int, ...]]:
    """Yield the Cartesian product of `ranges` lazily, unlike `itertools.product`."""
    if not ranges:
        yield ()
    elif all(ranges):
        for outer_indices in iterate_points(ranges[:-1]):
            for last_index in ranges[-1]:
                yield (*outer_indices, last_index)


def _may_run_longer_when_transformed(loop: SequentialLoop, steps: range) -> bool:
    """Return whether a valid transform of `loop` may run far more iterations than `steps` has.

    Interchange exposes the inner loop of an empty one, and a lowering assumes that no increment overflows.
    """
    if not steps:
        return isinstance(loop.body.terminator.previous, SequentialLoop)
    is_signed = not loop.properties.get("unsigned_cmp")
    return steps[-1] + steps.step >= 1 << get_bit_width(loop.induction_variable.type) - is_signed


def run_loop(machine: Machine, loop: SequentialLoop, steps: range) -> list[Any]:
    if _may_run_longer_when_transformed(loop, steps):
        machine.record_batch([sys.maxsize])
    if try_run_vectorized(machine, loop, steps):
        return []
    body, iter_args, iter_values = loop.body, loop.iter_args, machine.get_values(loop.inits)
    induction_type = body.arguments[0].type
    for iteration in machine.limit_iterations(steps, get_trip_count(steps)):
        transfer_ownership(machine, iter_values, iter_args)
        induction_value = (
            make_index_array(iteration)
            if induction_type is index
            else Array(wrap_to_type(iteration, induction_type))
        )
        iter_values = machine.run_block(body, [induction_value, *iter_values])
    transfer_ownership(machine, iter_values, loop.results)
    return iter_values


def run_branch(machine: Machine, op: Conditional, condition: bool) -> list[Any]:
    if (conditions := machine.settings.assumed_conditions) and conditions.get(op, condition) != condition:
        raise UndefinedBehavior(f"expected the assumed condition {not condition}, but got {condition}")
    block = op.then_block if condition else op.else_block
    return [] if block is None else machine.run_block(block)


def get_for_range(machine: Machine, op: scf.ForOp) -> range:
    induction_type = op.step.type
    bounds = [machine.defined(machine[value]) for value in op.operands[:3]]
    return make_loop_range(
        *[
            int(to_unsigned(bound, get_bit_width(induction_type)) if op.unsigned_cmp else to_signed(bound))
            for bound in bounds
        ]
    )


@executes(scf.ForOp)
def execute_for(machine: Machine, op: scf.ForOp) -> list[Any]:
    return run_loop(machine, op, get_for_range(machine, op))


@executes(scf.IfOp)
def execute_if(machine: Machine, op: scf.IfOp) -> list[Any]:
    return run_branch(machine, op, bool(machine.get_integer(op.condition)))


@executes(scf.ExecuteRegionOp)
def execute_execute_region(machine: Machine, op: scf.ExecuteRegionOp) -> list[Any]:
    return machine.run_region(op.region)


@executes(scf.IndexSwitchOp)
def execute_index_switch(machine: Machine, op: scf.IndexSwitchOp) -> list[Any]:
    return machine.run_region(op.get_case_region(machine.get_integer(op.arg)))


@executes(scf.WhileOp)
def execute_while(machine: Machine, op: scf.WhileOp) -> list[Any]:
    iter_values = machine.get_values(op.inits)
    while True:
        condition, *forwarded_values = machine.run_block(op.before_block, iter_values)
        if not machine.defined(condition):
            return forwarded_values
        iter_values = machine.run_block(op.after_block, forwarded_values)


def iterate_parallel_indices(machine: Machine, op: Op, ranges: Sequence[range]) -> Iterator[list[Array]]:
    """Yield the induction variable values of each iteration of the parallel loop `op` over `ranges`.

    Meanwhile, the last of `machine.race_detectors` treats each iteration as a thread.
    """
    if not all(ranges):
        machine.record_batch(map(get_trip_count, ranges))
    race_detector = RaceDetector(f"the '{op.name}'")
    machine.race_detectors.append(race_detector)
    for point in machine.limit_iterations(iterate_points(ranges), get_trip_count(*ranges)):
        race_detector.thread += 1
        yield [make_index_array(iteration) for iteration in point]
    machine.race_detectors.pop()


def _iterate_loop_indices(machine: Machine, op: scf.ForallOp | scf.ParallelOp) -> Iterator[list[Array]]:
    bounds = [
        machine.get_integers(bound_values) for bound_values in (op.lower_bounds, op.upper_bounds, op.steps)
    ]
    return iterate_parallel_indices(machine, op, list(map(make_loop_range, *bounds)))


@executes(scf.ParallelOp)
def execute_parallel(machine: Machine, op: scf.ParallelOp) -> list[Any]:
    accumulators = machine.get_values(op.inits)
    for induction_values in _iterate_loop_indices(machine, op):
        reductions = zip(
            op.body.terminator.regions, accumulators, machine.run_block(op.body, induction_values)
        )
        accumulators = [machine.run_region(region, operand_pair)[0] for region, *operand_pair in reductions]
    return accumulators


@executes(scf.ForallOp)
def execute_forall(machine: Machine, op: scf.ForallOp) -> list[Array]:
    """Execute the `scf.forall` `op`. Each thread reads the initial values of the shared outputs."""
    shared_outputs = machine.get_values(op.inits)
    results = {argument: array.copy() for argument, array in zip(op.iter_args, shared_outputs)}
    owners = {argument: np.zeros(array.shape, np.int32) for argument, array in results.items()}
    for induction_values in _iterate_loop_indices(machine, op):
        machine.run_block(op.body, [*induction_values, *shared_outputs])
        for insert_op in op.in_parallel.body.ops:
            if not isinstance(insert_op, ParallelInsertSliceOp):
                raise UnsupportedOpError(f"cannot run '{insert_op.name}'", insert_op.location)
            try:
                subscript, source = resolve_insertion(machine, insert_op)
                machine.race_detectors[-1].record_write(owners[insert_op.dest], subscript)
            except PyoptError as error:
                raise error.set_default_location(insert_op.location) from None
            results[insert_op.dest][subscript] = source
    return [array.drop_empty_mask() for array in results.values()]
