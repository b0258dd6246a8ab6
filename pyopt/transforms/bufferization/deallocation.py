"""Frees buffers that do not outlive the block that allocates them."""

from collections.abc import Iterable

from pyopt.dialects import memref
from pyopt.ir import Op
from pyopt.ir.traits import TERMINATOR
from pyopt.rewrite import Rewriter
lazy from pyopt.analysis.buffer_origins import is_buffer


def free_local_buffers(allocations: Iterable[Op], rewriter: Rewriter) -> None:
    """Free each of `allocations` after its final use. They must be bufferized tensors, which cannot escape.

    %m = memref.alloc(); use(%m)    ->    %m = memref.alloc(); use(%m); memref.dealloc %m
    """
    for allocation in allocations:
        if (last_user := find_last_user(allocation)) is not None:
            rewriter.after(last_user).insert(memref.DeallocOp(allocation.results[0]))


def find_last_user(allocation: Op) -> Op | None:
    """Return the final op in the block of `allocation` that may access it, or `None` if it may escape."""
    block, last_user = allocation.block, allocation
    assert block is not None
    worklist, visited_ops = [allocation], {allocation}
    for op in worklist:
        views = filter(is_buffer, op.results)
        for user in [block.find_ancestor_op(user) for view in views for user in view.users]:
            if user is None or user.traits & TERMINATOR:
                return None
            if user not in visited_ops:
                visited_ops.add(user)
                worklist.append(user)
                last_user = user if last_user.is_before_in_block(user) else last_user
    return last_user
