"""Runs a kernel as a generator that stops at each barrier, which is much faster than an OS thread."""

from collections.abc import Generator, Iterable
from typing import Any

from pyopt.dialects import gpu, scf
from pyopt.execute.machine import Machine, PlanEntry, build_plan
from pyopt.execute.numbers import wrap_to_type
from pyopt.execute.ownership import transfer_ownership
from pyopt.execute.scf import get_for_range
from pyopt.execute.values import Array, Datum
from pyopt.ir import Block, Op, PyoptError


def needs_os_threads(kernel: Op) -> bool:
    """Return whether a thread may have to wait in `kernel` where `iterate_barriers` cannot stop."""
    for op in kernel.regions[0].walk_materialized():
        if isinstance(op, gpu.ShuffleOp | gpu.AllReduceOp) or "call" in op.name or op.successors:
            return True
        if isinstance(op, gpu.BarrierOp):
            parent = op.parent
            while isinstance(parent, scf.ForOp | scf.IfOp):
                parent = parent.parent
            if parent is not kernel:
                return True
    return False


def _split_at_barriers(block: Block) -> list[tuple[list[PlanEntry], Op | None]]:
    """Return each part of the plan of `block` without barriers, and the op with a barrier that follows it."""
    segments: list[tuple[list[PlanEntry], Op | None]] = []
    entries: list[PlanEntry] = []
    for semantics, op in build_plan(block):
        if isinstance(op, Op) and any(isinstance(inner, gpu.BarrierOp) for inner in op.walk_materialized()):
            segments.append((entries, op))
            entries = []
        else:
            entries.append((semantics, op))
    return [*segments, (entries, None)]


def iterate_barriers(
    machine: Machine, block: Block, arguments: Iterable[Datum] = ()
) -> Generator[Op, None, list[Any]]:
    """Run `block` on `arguments`. Yield each barrier on the way, and return the terminator's operands."""
    machine.reached_blocks.add(block)
    machine.values.update(zip(block.arguments, arguments))
    for entries, op in machine.get_cached(_split_at_barriers, block):
        machine.run_ops(entries)
        if isinstance(op, gpu.BarrierOp):
            yield op
        elif isinstance(op, scf.ForOp | scf.IfOp):
            try:
                results = yield from _iterate_control_flow(machine, op)
            except PyoptError as error:
                raise error.set_default_location(op.location) from None
            machine.values.update(zip(op.results, results))
    return machine.get_values(block.terminator.operands)


def _iterate_control_flow(machine: Machine, op: scf.ForOp | scf.IfOp) -> Generator[Op, None, list[Any]]:
    if isinstance(op, scf.IfOp):
        block = op.then_block if machine.get_integer(op.condition) else op.else_block
        return (yield from iterate_barriers(machine, block)) if block else []
    iter_values = machine.get_values(op.inits)
    for iteration in get_for_range(machine, op):
        transfer_ownership(machine, iter_values, op.iter_args)
        induction_value = Array(wrap_to_type(iteration, op.step.type))
        iter_values = yield from iterate_barriers(machine, op.body, [induction_value, *iter_values])
    transfer_ownership(machine, iter_values, op.results)
    return iter_values
