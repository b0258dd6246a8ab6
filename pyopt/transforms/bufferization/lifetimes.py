"""Finds the tensors that are used after the buffer that they were created from is freed."""

from pyopt.dialects import bufferization, memref
from pyopt.ir import Op, Value
from pyopt.ir.traits import ALLOCATION_SCOPE, TERMINATOR
from pyopt.transforms.bufferization.one_shot_analysis import OneShotAnalysisState
from pyopt.transforms.bufferization.utils import get_insertion_anchor


def find_dangling_tensors(analysis: OneShotAnalysisState) -> list[bufferization.ToTensorOp]:
    """Return the `to_tensor` ops of `analysis` that cannot share their buffer without a use after free.

    The buffer is freed by a `memref.dealloc` of it, or, for a `memref.alloca`, when its scope is left.
    """
    visited_values: set[Value] = set()
    return [
        op
        for op in analysis.ops
        if isinstance(op, bufferization.ToTensorOp)
        and analysis.options.is_op_allowed(op)
        and _outlives_buffer(op, analysis, visited_values)
    ]


def _outlives_buffer(
    op: bufferization.ToTensorOp, analysis: OneShotAnalysisState, visited: set[Value]
) -> bool:
    """Return whether an alias of the result of `op` may be used after its buffer is freed.

    An alias that is in `visited`, from the search for another op, counts as such, to keep the time linear.
    """
    deallocs = [user for user in op.buffer.users if isinstance(user, memref.DeallocOp)]
    scope = None
    if isinstance(alloca := op.buffer.op, memref.AllocaOp):
        scope = next((parent for parent in alloca.iter_ancestors() if parent.traits & ALLOCATION_SCOPE), None)
    if not deallocs and scope is None:
        return False
    graph, aliases, worklist = analysis.graph, {op.result}, [op.result]
    while worklist:
        if (value := worklist.pop()) in visited:
            return True
        visited.add(value)
        for use in value.uses:
            user = use[0]
            if user in graph.unknown_ops or use not in graph.accesses:
                continue  # It keeps a tensor operand.
            leaves_scope = user.parent is scope and user.traits & TERMINATOR and not user.successors
            if leaves_scope or any(_may_follow(user, dealloc) for dealloc in deallocs):
                return True
            if use not in analysis.out_of_place_uses:
                worklist += [alias for alias in graph.accesses[use].aliases if alias not in aliases]
                aliases.update(graph.accesses[use].aliases)
    return False


def _may_follow(op: Op, dealloc: Op) -> bool:
    """Return whether the bufferized `op` may execute after `dealloc`: it does not precede it in any block."""
    if (op := get_insertion_anchor(op)) is dealloc:
        return False
    for ancestor in [dealloc, *dealloc.iter_ancestors()]:
        if ancestor.block and (sibling := ancestor.block.find_ancestor_op(op)):
            return not sibling.is_before_in_block(ancestor)
    return True
