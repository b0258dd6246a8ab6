"""Finds the ops, the control flow and the buffers of a launch that differ between its threads."""

from collections.abc import Collection, Iterator, Sequence

from pyopt.analysis.buffer_origins import BufferOrigins, is_buffer
from pyopt.dialects import func, gpu, scf
from pyopt.ir import Op, TransformError, Value
from pyopt.ir.effects import get_effects_recursively
from pyopt.ir.symbols import SymbolTableCollection

_THREAD_ID_OPS = (gpu.ThreadIdOp, gpu.GlobalIdOp, gpu.LaneIdOp)


def iter_executed_ops(root: Op) -> Iterator[Op]:
    """Yield `root`, its nested ops, and the ops of the functions that they call, directly or indirectly."""
    roots, symbols = [root], SymbolTableCollection()
    visited_callees: set[Op] = set()
    for current_root in roots:
        for op in current_root.walk_materialized():
            yield op
            callee = symbols.lookup(op, op.callee) if isinstance(op, func.CallOp) else None
            if callee is not None and callee not in visited_callees:
                visited_callees.add(callee)
                roots.append(callee)


def executes_barrier(root: Op) -> bool:
    return any(isinstance(op, gpu.BarrierOp) for op in iter_executed_ops(root))


def is_lane_dependent(op: Op, launch_op: gpu.LaunchOp) -> bool:
    """Return whether `op` itself distinguishes the threads of a warp."""
    return isinstance(op, (*_THREAD_ID_OPS, gpu.ShuffleOp, gpu.AllReduceOp)) or any(
        value in launch_op.thread_ids for value in op.operands
    )


def depends_on_thread_id(values: Sequence[Value], launch_op: gpu.LaunchOp) -> bool:
    """Return whether one of `values` may be computed from the id of a thread of `launch_op`.

    The results and block arguments of an op count as computed from all values that it uses, in its regions
    too. The induction variable of an `scf.for` depends only on the bounds and the step.
    """
    worklist = list(values)
    visited_ops: set[Op] = set()
    while worklist:
        value = worklist.pop()
        if value in launch_op.thread_ids:
            return True
        owner = value.op or value.block.parent
        if owner is None or owner in visited_ops or isinstance(owner, gpu.AllReduceOp):
            continue
        if isinstance(owner, scf.ForOp) and value is owner.induction_variable:
            worklist += [owner.lower_bound, owner.upper_bound, owner.step]
        elif owner is not launch_op and launch_op.contains(owner):
            visited_ops.add(owner)
            for op in iter_executed_ops(owner):
                if isinstance(op, (*_THREAD_ID_OPS, gpu.SubgroupIdOp)):
                    return True
                worklist += op.operands
    return False


def get_control_values(op: Op, launch_op: gpu.LaunchOp) -> list[Value]:
    """Return the values in `launch_op` that determine how often its nested op `op` runs."""
    values: list[Value] = []
    for parent in op.iter_ancestors():
        terminators = [block.last for block in parent.get_materialized_blocks() if block.last]
        values += [
            terminator.operands[0]
            for terminator in terminators
            if len(terminator.successors) > 1 or isinstance(terminator, scf.ConditionOp)
        ]
        if parent is launch_op:
            break
        values += [parent.induction_variable] if isinstance(parent, scf.ForOp) else parent.operands
    return values


def _get_accessed_buffers(root: Op, access: str, origins: BufferOrigins) -> set[Value]:
    """Return the origins of the memrefs on which `root` may have the effect `access`."""
    if (effects := get_effects_recursively(root)) is None:
        values = [value for op in root.walk_materialized() for value in op.operands]
    else:
        values = [value for effect_kind, value in effects if effect_kind == access and value is not None]
    return {origin for value in filter(is_buffer, values) for origin in origins.get_origins(value)}


def check_private_buffers(
    launch_op: gpu.LaunchOp,
    private_buffers: set[Value],
    distributed_ops: Collection[Op],
    replicated_ops: Collection[Op],
) -> None:
    """Raise `TransformError` if one of `distributed_ops` writes a private buffer that another op reads.

    Each thread has its own copy of `private_buffers`. A thread runs all of `replicated_ops`, but
    only a part of `distributed_ops`, so its copy would lack the writes of the other threads.
    """
    origins = BufferOrigins(launch_op)
    writers: dict[Value, set[Op]] = {}
    for op in distributed_ops:
        for buffer in _get_accessed_buffers(op, "write", origins) & private_buffers:
            writers.setdefault(buffer, set()).add(op)
    for op in [*distributed_ops, *replicated_ops]:
        for buffer in _get_accessed_buffers(op, "read", origins):
            if writers.get(buffer, {op}) != {op}:
                raise TransformError(
                    f"'{op.name}' reads values that another thread would write to its own copy of a"
                    f" {buffer.type}: use a workgroup buffer of the launch"
                )
