"""Store-to-load forwarding, and the removal of redundant affine loads and stores."""

from collections.abc import Iterator
from itertools import islice

from pyopt.analysis.affine_accesses import (
    Access,
    AliasAnalysis,
    collect_accesses,
    get_affine_access,
    has_transparent_regions,
)
from pyopt.analysis.affine_compose import compose_map_and_operands
from pyopt.analysis.affine_dependences import is_disjoint_from
from pyopt.analysis.affine_simplify import simplify_expr
from pyopt.analysis.buffer_origins import is_allocation, is_buffer
from pyopt.analysis.memory_accesses import has_injective_layout
from pyopt.dialects.loop_like import Conditional
from pyopt.dialects.memref import DeallocOp
from pyopt.ir import AffineConstant, AffineDim, AffineExpr, Block, Op, Value
from pyopt.rewrite import Rewriter
lazy from pyopt.transforms.utils.op_lists import iter_neighbors

MAX_FORWARDING_DISTANCE = 256
"""Ops and accesses searched for an earlier affine access to the same element. Past it, the access stays."""


def _iter_preceding_ops(op: Op) -> Iterator[Op]:
    """Yield the ops that may execute before `op`, nearest first, and each loop that encloses it."""
    while True:
        while op.previous is not None:
            op = op.previous
            yield op
        parent = op.parent
        if parent is None or not has_transparent_regions(parent) or len(parent.regions[0].blocks) != 1:
            return
        if not isinstance(parent, Conditional):
            yield parent
        op = parent


class _ScalarReplacer:
    def __init__(self, root: Op, rewriter: Rewriter) -> None:
        self.rewriter, self.aliases = rewriter, AliasAnalysis(root)
        self.accesses: dict[Op, list[Access]] = {}
        self.subscripts: dict[Op, list[AffineExpr]] = {}
        self.variables: dict[Value, AffineExpr] = {}

    def get_subscripts(self, access: Access) -> list[AffineExpr]:
        """Return the subscripts of `access`, with the same dimension for a value in every access."""
        if access.op not in self.subscripts:
            affine_map, operands = compose_map_and_operands(*access.subscripts)
            inputs = [self.variables.setdefault(value, AffineDim(len(self.variables))) for value in operands]
            dims, symbols = inputs[: affine_map.dim_count], inputs[affine_map.dim_count :]
            self.subscripts[access.op] = [
                simplify_expr(expr.replace(dims, symbols)) for expr in affine_map.results
            ]
        return self.subscripts[access.op]

    def may_overlap(self, access: Access, root: Op, other: Access) -> bool:
        """Return whether an instance of `access` under `root` may touch the elements of `other`."""
        if access.memref is not other.memref:
            return self.aliases.may_alias(access.memref, other.memref)
        if not access.is_affine or access.memref is None or not has_injective_layout(access.memref):
            return True
        if access.op is root and set(access.extents + other.extents) == {1}:
            differences = [
                simplify_expr(lhs - rhs)
                for lhs, rhs in zip(self.get_subscripts(access), self.get_subscripts(other))
            ]
            if any(isinstance(expr, AffineConstant) and expr.value for expr in differences):
                return False
        return not is_disjoint_from(access, root, other)

    def find_equivalent(self, access: Access, ops: Iterator[Op], *, is_write: bool) -> Access | None:
        """Return the first of `ops` that accesses the same elements as `access`, and writes iff `is_write`.

        The search stops at a possible write of those elements if `access` is a load, and else at a read.
        """
        remaining_distance = MAX_FORWARDING_DISTANCE
        for op in islice(ops, MAX_FORWARDING_DISTANCE):
            if op not in self.accesses:
                self.accesses[op] = collect_accesses(op)
            if (remaining_distance := remaining_distance - len(self.accesses[op])) < 0:
                return None
            for other_access in self.accesses[op]:
                if other_access.op.block is None:
                    continue
                if (
                    other_access.op is op
                    and other_access.memref is access.memref
                    and other_access.is_affine
                    and other_access.is_write == is_write
                    and other_access.value.type is access.value.type
                    and self.get_subscripts(other_access) == self.get_subscripts(access)
                ):
                    return other_access
                is_barrier = other_access.is_write != access.is_write or (
                    access.is_write and not other_access.is_affine
                )
                if is_barrier and self.may_overlap(other_access, op, access):
                    return None
        return None

    def forward_to_loads(self, accesses: list[Access], *, from_stores: bool) -> None:
        """Replace each load in `accesses` by the value of a dominating store, or else of a load."""
        source_blocks: dict[Value | None, set[Block | None]] = {}
        for access in accesses:
            if access.op.block is None:
                continue
            blocks = source_blocks.setdefault(access.memref, set())
            # Only an earlier access in an enclosing block dominates, and most loads have none.
            has_candidate = not access.is_write and any(
                op.block in blocks for op in (access.op, *access.op.iter_ancestors())
            )
            if access.is_write == from_stores:
                blocks.add(access.op.block)
            if has_candidate and (
                source := self.find_equivalent(access, _iter_preceding_ops(access.op), is_write=from_stores)
            ):
                if is_buffer(source.value):
                    continue  # A new use of a memref would invalidate the alias analysis.
                self.rewriter.replace(access.op, [source.value])

    def erase_overwritten_stores(self, accesses: list[Access]) -> None:
        for store in accesses:
            if store.is_write and self.find_equivalent(store, iter_neighbors(store.op), is_write=True):
                self.rewriter.erase(store.op)


def _erase_if_write_only(memref: Value, rewriter: Rewriter) -> None:
    def is_store_or_deallocation(user: Op, operand_index: int) -> bool:
        access = get_affine_access(user)
        return isinstance(user, DeallocOp) or bool(access and access.is_write and operand_index == 1)

    allocation = memref.op
    if allocation and allocation.name in ("memref.alloc", "memref.alloca"):
        if all(is_store_or_deallocation(*use) for use in memref.uses):
            for op in [*memref.users, allocation]:
                rewriter.erase(op)


def replace_with_scalars(root: Op, rewriter: Rewriter) -> None:
    """Forward affine stores to loads under `root`, and erase the accesses and buffers that become redundant.

    A[%i] = %x; %y = A[%i]; f(%y)    ->    A[%i] = %x; f(%x)
    """
    replacer = _ScalarReplacer(root, rewriter)
    accesses = [access for op in root.walk_materialized() if (access := get_affine_access(op))]
    replacer.forward_to_loads(accesses, from_stores=True)
    forwarded_memrefs = dict.fromkeys(access.memref for access in accesses if access.op.block is None)
    replacer.erase_overwritten_stores(accesses)
    for memref in forwarded_memrefs:
        if memref and is_allocation(memref):
            _erase_if_write_only(memref, rewriter)
    replacer.forward_to_loads(accesses, from_stores=False)
