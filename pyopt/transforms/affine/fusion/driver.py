"""Chooses the affine loop nests to fuse, and fuses them."""

from collections.abc import Iterator, Sequence
from functools import cached_property
from itertools import islice, takewhile
from typing import NamedTuple

from pyopt.analysis.affine_accesses import Access, AliasAnalysis, get_affine_access
from pyopt.analysis.affine_dependences import find_parallel_dims, is_parallel
from pyopt.analysis.integer_relations import limit_isl_operations
from pyopt.dialects.affine import AffineForOp
from pyopt.dialects.memref import AllocOp, DeallocOp
from pyopt.ir import Block, Op, Value
from pyopt.rewrite import Rewriter
from pyopt.transforms.affine.fusion.nests import Nest, get_common_loops
from pyopt.transforms.affine.fusion.private_memrefs import Window, create_private_memref, find_private_window
from pyopt.transforms.affine.fusion.profitability import choose_slice
from pyopt.transforms.affine.fusion.slices import NestPair, Slice, compute_slice
from pyopt.transforms.affine.loop_utils import (
    is_rectangular,
    permute_band,
    promote_if_single_iteration,
    set_bounds,
)
from pyopt.transforms.utils.loop_bodies import get_perfect_nest
lazy from pyopt.transforms.utils.op_lists import iter_neighbors, iter_ops_between

MAX_FUSION_DISTANCE = 64
"""Ops between two affine loop nests that are fused. Past it, they stay apart."""


class FusionOptions(NamedTuple):
    """The options of `affine-loop-fusion`. `fast_bytes` is `local-buf-threshold` in bytes."""

    fuse_producers: bool = True
    fuse_siblings: bool = True
    is_maximal: bool = False
    tolerance: float = 0.3
    fast_space: int = 0
    fast_bytes: int = 0


class _Plan(NamedTuple):
    fused: Slice
    erases_source: bool
    windows: dict[Value, Window]


def _is_automatic_deallocation(op: Op) -> bool:
    return isinstance(op, DeallocOp) and "bufferization.manual_deallocation" not in op.attributes


class _BlockFuser:
    def __init__(
        self, block: Block, rewriter: Rewriter, aliases: AliasAnalysis, options: FusionOptions
    ) -> None:
        self.block, self.rewriter, self.aliases, self.options = block, rewriter, aliases, options
        self.nests: dict[Op, Nest] = {}

    def get_nest(self, op: Op) -> Nest:
        if op not in self.nests:
            self.nests[op] = Nest(op)
        return self.nests[op]

    def depends_on(self, later: Op, earlier: Op) -> bool:
        """Return whether the ops `earlier` and `later` of the block cannot be swapped."""
        return any(later.contains(user) for result in earlier.results for user in result.users) or (
            self.aliases.may_conflict(self.get_nest(earlier).accesses, self.get_nest(later).accesses)
        )

    def find_insertion_point(self, first: Op, second: Op) -> Op | None:
        """Return the op before which both `first` and the later `second` can execute, or `None`."""
        insertion_point = second
        for op in iter_ops_between(first, second):
            if insertion_point is second and self.depends_on(op, first):
                insertion_point = op
            if insertion_point is not second and self.depends_on(second, op):
                return None
        return insertion_point

    def find_other_users(self, memref: Value, pair: NestPair) -> list[Op] | None:
        """Return the ops of the block besides `pair` that access `memref`; `None` if others may, too."""
        if memref.op is None or memref.op.name not in ("memref.alloc", "memref.alloca"):
            return None
        users = []
        for user in memref.users:
            access, ancestor = get_affine_access(user), self.block.find_ancestor_op(user)
            if isinstance(user, DeallocOp):
                continue
            if access is None or access.memref is not memref or ancestor is None:
                return None
            if ancestor not in (pair.source.op, pair.destination.op):
                users.append(ancestor)
        return users if memref.block is self.block else None

    def is_dead_after(self, memref: Value, pair: NestPair) -> bool:
        """Return whether only the nests of `pair` access `memref` from the source nest on."""
        users = self.find_other_users(memref, pair)
        return users is not None and all(user.is_before_in_block(pair.source.op) for user in users)

    def iter_legal_slices(
        self,
        pair: NestPair,
        source_loops: Sequence[AffineForOp],
        accesses: Sequence[Access],
        uses: Sequence[Access],
    ) -> Iterator[Slice]:
        """Yield the legal slices of `accesses` for `uses`, deepest first."""
        memrefs = [use.memref for use in uses]
        loops = get_common_loops(
            [use.op for use in pair.destination.get_accesses(memrefs)], pair.destination.op
        )
        for depth in range(len(loops), 0, -1):
            if (
                fused_slice := compute_slice(pair, source_loops, accesses, uses, loops[:depth])
            ) and fused_slice.is_legal():
                yield fused_slice

    @limit_isl_operations
    def plan_producer_fusion(self, source: Nest, destination: Nest, memrefs: Sequence[Value]) -> _Plan | None:
        nest_pair, stores = (
            NestPair(source, destination, self.aliases),
            source.get_accesses(memrefs, is_write=True),
        )
        loops = get_common_loops([store.op for store in stores], source.op)
        slices = self.iter_legal_slices(nest_pair, loops, stores, destination.get_accesses(memrefs))
        if self.options.is_maximal or not stores[0].is_affine:
            fused_slice = next(slices, None)
        else:
            fused_slice = choose_slice(list(slices), stores[0], self.options.tolerance)
        if fused_slice is None:
            return None
        written_memrefs = source.get_memrefs(is_write=True)
        erases_source = fused_slice.is_maximal or all(
            self.is_dead_after(memref, nest_pair) for memref in written_memrefs
        )
        windows = {}
        for memref in memrefs:
            is_read_only = not destination.get_accesses([memref], is_write=True)
            if self.is_dead_after(memref, nest_pair) or (is_read_only and not erases_source):
                is_uninitialized = self.find_other_users(memref, nest_pair) == []
                if window := find_private_window(fused_slice, memref, is_uninitialized=is_uninitialized):
                    windows[memref] = window
        return _Plan(fused_slice, erases_source, windows)

    @limit_isl_operations
    def plan_sibling_fusion(self, source: Nest, destination: Nest, memref: Value) -> _Plan | None:
        nest_pair, loads = NestPair(source, destination, self.aliases), source.get_accesses([memref])
        if not all(dependence.is_empty() for _, _, dependence in nest_pair.cross_dependences):
            return None
        loops = get_common_loops([loads[0].op], source.op)
        if not self.options.is_maximal:
            # A reduction loop stays whole, so that its accumulator can stay in a register.
            loops = list(takewhile(lambda loop: is_parallel(loop, self.aliases), loops))
        slices = self.iter_legal_slices(
            nest_pair, loops, loads, destination.get_accesses([memref], is_write=False)
        )
        fused_slice = next((fused_slice for fused_slice in slices if fused_slice.is_bijective), None)
        return None if fused_slice is None else _Plan(fused_slice, True, {})

    @cached_property
    def has_deallocations(self) -> bool:
        """Whether deallocation has run on the block or around it, so that new buffers must be freed."""
        last_op = self.block.terminator
        blocks = [op.block for op in (last_op, *last_op.iter_ancestors()) if op.block is not None]
        return any(_is_automatic_deallocation(op) for block in blocks for op in block.ops)

    def apply_plan(self, plan: _Plan, insertion_point: Op, *, at_end: bool = False) -> None:
        """Insert the slice of `plan` at the start of its step, or `at_end`, and move the fused nest."""
        fused_slice, rewriter = plan.fused, self.rewriter
        source, destination, body = (
            fused_slice.pair.source.op,
            fused_slice.pair.destination.op,
            fused_slice.steps[-1].body,
        )
        rewriter.before(insertion_point).move_to_insertion_point(destination)
        clone = (rewriter.before(body.terminator) if at_end else rewriter.at_start(body)).clone(source)
        for loop, cloned_loop in zip(source.find_ops(AffineForOp), clone.find_ops(AffineForOp)):
            if loop in fused_slice.bounds:
                set_bounds(cloned_loop, rewriter, *fused_slice.bounds[loop])
                promote_if_single_iteration(cloned_loop, rewriter)
        if plan.erases_source:
            rewriter.erase(source)
            del self.nests[source]
        for memref, window in plan.windows.items():
            buffer = create_private_memref(
                Nest(destination).get_accesses([memref]),
                window,
                rewriter.at_start(self.block),
                fast_space=self.options.fast_space,
                fast_bytes=self.options.fast_bytes,
            )
            if self.has_deallocations or any(map(_is_automatic_deallocation, memref.users)):
                rewriter.before(self.block.terminator).insert(DeallocOp(buffer))
            if isinstance(memref.op, AllocOp) and not memref.uses:
                rewriter.erase(memref.op)
        del self.nests[destination]

    def iter_candidates(self, loop: Op, *, backward: bool) -> Iterator[Nest]:
        for op in islice(iter_neighbors(loop, backward=backward), MAX_FUSION_DISTANCE):
            if isinstance(op, AffineForOp) and self.get_nest(op).is_fusable:
                yield self.get_nest(op)

    def has_other_consumer(self, source: Nest, destination: Nest, memrefs: Sequence[Value]) -> bool:
        users = (self.block.find_ancestor_op(user) for memref in memrefs for user, _ in memref.uses)
        return any(
            isinstance(user, AffineForOp)
            and user is not destination.op
            and source.op.is_before_in_block(user)
            for user in users
        )

    def fuse_producer(
        self, loop: AffineForOp, fused_sources: set[Op], *, allows_other_consumers: bool
    ) -> bool:
        """Fuse one producer that is not in `fused_sources` into `loop`, and return whether there is one."""
        destination = self.get_nest(loop)
        for source in self.iter_candidates(loop, backward=True):
            loaded_memrefs = destination.get_memrefs(is_write=False)
            memrefs = [memref for memref in source.get_memrefs(is_write=True) if memref in loaded_memrefs]
            if not memrefs or source.op in fused_sources or any(map(source.op.contains, memrefs)):
                continue
            self.sink_sequential_loops(loop)
            if not allows_other_consumers and self.has_other_consumer(source, destination, memrefs):
                continue
            if insertion_point := self.find_insertion_point(source.op, loop):
                if plan := self.plan_producer_fusion(source, destination, memrefs):
                    fused_sources.add(source.op)
                    self.apply_plan(plan, insertion_point)
                    return True
        return False

    def fuse_sibling(self, loop: AffineForOp) -> bool:
        """Fuse one independent nest that loads from the same memref into `loop`. Return whether it did."""
        destination = self.get_nest(loop)
        for memref in destination.get_memrefs(is_write=False):
            # The loads of an uninitialized buffer have no reuse to exploit.
            if memref.op and not any(
                not (access := get_affine_access(user)) or access.is_write for user, _ in memref.uses
            ):
                continue
            for is_backward in (True, False):
                for source in self.iter_candidates(loop, backward=is_backward):
                    accesses = source.get_accesses([memref])
                    if len(accesses) != 1 or accesses[0].is_write or not accesses[0].is_affine:
                        continue
                    earlier_loop, later_loop = (source.op, loop) if is_backward else (loop, source.op)
                    if len(source.get_memrefs(is_write=True)) > 1:
                        continue
                    insertion_point = self.find_insertion_point(earlier_loop, later_loop)
                    if insertion_point and (plan := self.plan_sibling_fusion(source, destination, memref)):
                        self.apply_plan(plan, insertion_point, at_end=not is_backward)
                        return True
        return False

    def sink_sequential_loops(self, loop: AffineForOp) -> None:
        """Interchange the perfect nest of `loop` so that its parallel loops are outermost."""
        band = get_perfect_nest(loop)
        if len(band) > 1 and is_rectangular(band) and not any(band_loop.results for band_loop in band):
            parallel_dims = find_parallel_dims(band, self.aliases)
            loop_order = sorted(range(len(band)), key=lambda dim: dim not in parallel_dims)
            permute_band(band, loop_order, self.rewriter)

    def iter_destinations(self, *, backward: bool) -> Iterator[AffineForOp]:
        for op in self.block.ops[:: -1 if backward else 1]:
            if isinstance(op, AffineForOp) and op.block is not None and self.get_nest(op).is_fusable:
                yield op

    def fuse_producers(self, *, allows_other_consumers: bool) -> None:
        # A chain is fused from its end, so that no nest is cloned twice. Shared producers are fused into
        # their first consumer first, which keeps the consumers in order.
        loops = self.iter_destinations(backward=not allows_other_consumers)
        for loop in loops if self.options.fuse_producers else ():
            fused_sources: set[Op] = set()
            while self.get_nest(loop).is_fusable and self.fuse_producer(
                loop, fused_sources, allows_other_consumers=allows_other_consumers
            ):
                pass

    def fuse_siblings(self) -> None:
        for loop in self.iter_destinations(backward=True) if self.options.fuse_siblings else ():
            while self.get_nest(loop).is_fusable and self.fuse_sibling(loop):
                pass


def fuse_loops(root: Op, rewriter: Rewriter, options: FusionOptions) -> None:
    """Fuse the `affine.for` nests in each block under `root` where that is legal and profitable.

    for %i { T[%i] = f(%i) }; for %j { g(T[%j]) }    ->    for %j { P[0] = f(%j); g(P[0]) }
    """
    aliases = AliasAnalysis(root)
    for op in root.walk_materialized_post_order():
        for block in op.get_materialized_blocks():
            if sum(isinstance(child_op, AffineForOp) for child_op in block.ops) > 1:
                fuser = _BlockFuser(block, rewriter, aliases, options)
                fuser.fuse_producers(allows_other_consumers=False)
                fuser.fuse_siblings()
                fuser.fuse_producers(allows_other_consumers=True)
