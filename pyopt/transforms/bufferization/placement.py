"""Moves allocations and deallocations: out of branches and loops, to the stack, or closer to the last use."""

from collections.abc import Iterator
from functools import partial

from pyopt.analysis.buffer_origins import BufferOrigins
from pyopt.analysis.trip_counts import has_positive_trip_count
from pyopt.dialects import memref, scf
from pyopt.dialects.loop_like import SequentialLoop
from pyopt.interfaces.control_flow import is_conditional
from pyopt.ir import Block, MemRefType, Op, Region, Value
from pyopt.ir.dominance import DominatorTree, has_cycle
from pyopt.ir.effects import find_first_aborting_op
from pyopt.ir.lazy_dict import LazyDict
from pyopt.ir.traits import ALLOCATION_SCOPE, TERMINATOR
from pyopt.rewrite import Rewriter
from pyopt.transforms.memref.allocas import estimate_bytes
lazy from pyopt.transforms.bufferization.allocation_sizes import (
    can_mask_sizes,
    can_speculate_allocation,
    mask_sizes,
)

MAX_FORWARDED_ALIASES = 256
"""Aliases of an allocation, other than its views, past which it is left where it is."""


class _AllocationUses:
    """The `aliases` of the result of `op`, all their `users`, and the `frees` among those."""

    def __init__(self, op: memref.AllocLike, aliases: list[Value]) -> None:
        self.op = op
        self.aliases = aliases
        self.users = list(dict.fromkeys(user for alias in aliases for user in alias.users))
        self.frees = [user for user in self.users if isinstance(user, memref.DeallocOp | memref.ReallocOp)]

    def get_local_dealloc(self) -> Op | None:
        """Return the only op that frees the allocation if it is a `memref.dealloc` in the same block."""
        match self.frees:
            case [memref.DeallocOp() as free] if free.block is self.op.block and free.memref.op is self.op:
                return free
        return None

    def is_yielded_from(self, region_owner: Op) -> bool:
        """Return whether an alias is passed to a terminator that exits a region of `region_owner`."""
        return any(
            user.traits & TERMINATOR and not user.successors and user.parent is region_owner
            for user in self.users
        )


def _iter_allocations(root: Op, *op_classes: type[memref.AllocLike]) -> Iterator[_AllocationUses]:
    """Yield the uses of each op of `op_classes` in `root` whose aliases are all known."""
    origins = BufferOrigins(root)
    for op in [op for op in root.walk_materialized() if isinstance(op, op_classes)]:
        aliases, visited_values, forwarded_count = [op.results[0]], set[Value](), 0
        for alias in aliases:
            forwarded_count += origins.get_base(alias) is not op.results[0]
            if alias in origins.captured or forwarded_count > MAX_FORWARDED_ALIASES:
                break
            aliases += [
                target_value
                for target_value in dict.fromkeys(origins.targets.get(alias, ()))
                if target_value not in visited_values
            ]
            visited_values.update(origins.targets.get(alias, ()))
        else:
            yield _AllocationUses(op, aliases)


def hoist_buffers(root: Op, rewriter: Rewriter) -> None:
    """Move each `memref.alloc` in `root` up until it dominates its aliases, but not out of a loop.

        %r = scf.if { yield memref.alloc() } ...    ->    %m = memref.alloc(); %r = scf.if { yield %m } ...

    An allocation stays if its size may be invalid on the other paths.
    """
    dominator_trees: LazyDict[Region, DominatorTree] = LazyDict(DominatorTree)
    cycle_cache: LazyDict[Region, bool] = LazyDict(has_cycle)

    def dominates(block: Block, other: Block) -> bool:
        while other.region is not block.region:
            if other.parent is None or other.parent.block is None:
                return False
            other = other.parent.block
        return other is block or (
            block.region is not None and dominator_trees[block.region].dominates(block, other)
        )

    for uses in _iter_allocations(root, memref.AllocOp):
        target: Op = uses.op
        alias_blocks = {alias.block for alias in uses.aliases}
        while (
            not uses.frees
            and (block := target.block)
            and (region := block.region)
            and not cycle_cache[region]
        ):
            if all(dominates(block, other) for other in alias_blocks):
                break
            if any(operand.block is block for operand in uses.op.operands):
                break
            if block is not region.entry and (
                dominator := dominator_trees[region].get_immediate_dominator(block)
            ):
                target = dominator.terminator
            elif block is region.entry and (parent := block.parent) and is_conditional(parent):
                target = parent
            else:
                break
        if target is not uses.op and can_speculate_allocation(uses.op):
            rewriter.before(target).move_to_insertion_point(uses.op)


def hoist_buffers_from_loops(root: Op, rewriter: Rewriter) -> None:
    """Move each allocation in `root` out of the sequential loops whose iterations it does not outlive.

        for { %m = alloc(); f(%m); dealloc %m }    ->    %m = alloc(); for { f(%m) }; dealloc %m

    A size that may be invalid if an `scf.for` has no iterations is replaced by 0 in that case.
    """
    first_aborting_ops: LazyDict[Block, Op | None] = LazyDict(partial(find_first_aborting_op, cache={}))
    for uses in _iter_allocations(root, memref.AllocOp, memref.AllocaOp):
        dealloc = uses.get_local_dealloc()
        if uses.frees and dealloc is None:
            continue
        loops, masking_loops = _find_invariant_loops(uses, root), list[scf.ForOp]()
        if loops and not can_speculate_allocation(uses.op):
            loops, masking_loops = _select_executing_loops(uses.op, loops, first_aborting_ops)
        if loops:
            rewriter.before(loops[-1]).move_to_insertion_point(uses.op)
            if masking_loops:
                mask_sizes(uses.op, masking_loops, rewriter)
            if dealloc is not None:
                rewriter.after(loops[-1]).move_to_insertion_point(dealloc)


def _find_invariant_loops(uses: _AllocationUses, root: Op) -> list[Op]:
    """Return the sequential loops whose iterations can share the allocation of `uses`, innermost first."""
    loops: list[Op] = []
    loop = uses.op.parent
    while (
        isinstance(loop, SequentialLoop | scf.WhileOp)
        and loop is not root
        and not uses.is_yielded_from(loop)
        and not any(map(loop.contains, uses.op.operands))
    ):
        loops.append(loop)
        loop = loop.parent
    return loops


def _select_executing_loops(
    op: memref.AllocLike, loops: list[Op], first_aborting_ops: LazyDict[Block, Op | None]
) -> tuple[list[Op], list[scf.ForOp]]:
    """Return the leading `loops` whose iterations all execute `op`, and those of them that may be empty."""
    masking_loops: list[scf.ForOp] = []
    for depth, (child, loop) in enumerate(zip([op, *loops], loops)):
        assert child.block is not None
        aborting_op = first_aborting_ops[child.block]
        bounds = [bound for inner in masking_loops for bound in (inner.lower_bound, inner.upper_bound)]
        if (aborting_op and aborting_op.is_before_in_block(child)) or any(map(loop.contains, bounds)):
            return loops[:depth], masking_loops
        if has_positive_trip_count(loop) or (
            isinstance(loop, scf.WhileOp) and child.block is loop.before_block
        ):
            continue
        if not (isinstance(loop, scf.ForOp) and can_mask_sizes(op)):
            return loops[:depth], masking_loops
        masking_loops.append(loop)
    return loops, masking_loops


def promote_buffers_to_stack(root: Op, rewriter: Rewriter, *, max_bytes: int, max_rank: int) -> None:
    """Turn each small `memref.alloc` in `root` that is never freed and stays in its scope into an alloca.

    A static buffer is small up to `max_bytes`, and a dynamic one of at most `max_rank` dimensions if each
    dynamic size is a `memref.rank`.

        %m = memref.alloc() : memref<4xf32>    ->    %m = memref.alloca() : memref<4xf32>
    """
    cycle_cache: LazyDict[Region, bool] = LazyDict(has_cycle)
    for uses in list(_iter_allocations(root, memref.AllocOp)):
        op = uses.op
        assert isinstance(op, memref.AllocOp)
        if op.operands:
            is_small = op.result.type_as(MemRefType).rank <= max_rank and all(
                isinstance(size.op, memref.RankOp) for size in op.operands
            )
        else:
            is_small = estimate_bytes(op) <= max_bytes
        scope = _find_allocation_scope(op, cycle_cache) if is_small and not uses.frees else None
        if scope is not None and not uses.is_yielded_from(scope):
            attributes = {
                k: attribute
                for k, attribute in op.attributes.items()
                if k != "bufferization.manual_deallocation"
            }
            rewriter.before(op).replace_with(
                op, memref.AllocaOp(attributes=attributes, **op.get_field_values())
            )


def _find_allocation_scope(op: Op, cycle_cache: LazyDict[Region, bool]) -> Op | None:
    """Return the op that would free an alloca at `op`, or `None` if `op` may run repeatedly within it."""
    while op.block and op.block.region and not cycle_cache[op.block.region] and (parent := op.parent):
        if parent.traits & ALLOCATION_SCOPE:
            return parent
        if not is_conditional(parent):
            break
        op = parent
    return None


def shorten_allocation_lifetimes(root: Op, rewriter: Rewriter) -> None:
    """Move each `memref.dealloc` in `root` up to the last use of its buffer in the same block.

    %m = alloc(); f(%m); g(); dealloc %m    ->    %m = alloc(); f(%m); dealloc %m; g()
    """
    for uses in _iter_allocations(root, memref.AllocOp):
        if (dealloc := uses.get_local_dealloc()) is None or (block := dealloc.block) is None:
            continue
        last_user: Op = uses.op
        for user in uses.users:
            ancestor = block.find_ancestor_op(user)
            if ancestor is None or dealloc.is_before_in_block(ancestor):
                break
            if ancestor is not dealloc and last_user.is_before_in_block(ancestor):
                last_user = ancestor
        else:
            rewriter.after(last_user).move_to_insertion_point(dealloc)
