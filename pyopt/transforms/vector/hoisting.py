"""Hoists transfers on memrefs out of loops."""

from collections.abc import Callable, Collection, Hashable, Iterable
from functools import partial
from itertools import islice

from pyopt.analysis.memory_accesses import has_injective_layout
from pyopt.analysis.subsets import SubsetAccess
from pyopt.analysis.trip_counts import get_trip_count, has_positive_trip_count
from pyopt.dialects import affine, memref, scf, vector
from pyopt.dialects.function_like import FunctionLike
from pyopt.ir import Op, TensorType, Value
from pyopt.ir.constraints import MEMREF
from pyopt.ir.effects import EffectCache, find_executed_op
from pyopt.ir.traits import ELEMENTWISE, NO_EFFECT, UNREGISTERED
from pyopt.rewrite import Rewriter
from pyopt.transforms.licm import find_invariants, hoist_invariants
from pyopt.transforms.scf.guards import wrap_in_zero_trip_check
from pyopt.transforms.subset_hoisting import MAX_HOISTED_ACCESSES
from pyopt.transforms.vector.transfer_utils import has_scalar_elements, have_same_access

Loop = scf.ForOp | affine.AffineForOp
AccessesByOrigin = dict[Hashable, dict[Op, None]]
"""Ops by the origin of the memory that they use."""
_UNKNOWN = "unknown"
_EXTERNAL = "external"
"""The origin of arguments and globals, any two of which may overlap."""


def hoist_transfers(
    root: Op, rewriter: Rewriter, *, only_if_entered: bool = False, disjoint_arguments: bool = False
) -> None:
    """Hoist invariant reads in `root` out of loops, and turn read/write pairs into `iter_args`.

        scf.for ... { %a = transfer_read %m[%k];  transfer_write f(%a), %m[%k] }

    becomes

        %s = transfer_read %m[%k]
        %r = scf.for ... iter_args(%a = %s) { yield f(%a) }
        transfer_write %r, %m[%k]

    A loop that may be empty is put in an `scf.if`, or is left alone if `only_if_entered` is set. Arguments
    and globals may overlap, unless the IR states otherwise or the caller sets `disjoint_arguments`.
    """
    effect_cache: EffectCache = {}
    for loop in root.walk_materialized_post_order():
        if isinstance(loop, Loop):
            hoist_invariants(loop, rewriter, effect_cache)
            is_entered = has_positive_trip_count(loop)
            can_guard = not only_if_entered and isinstance(loop, scf.ForOp) and get_trip_count(loop) != 0
            if (is_entered or can_guard) and (read_ops := _find_reads(loop, effect_cache)):
                _LoopHoister(loop, is_entered, disjoint_arguments, rewriter, effect_cache).hoist(read_ops)


def _is_assertion(op: Op) -> bool:
    return op.name == "cf.assert"


def _find_reads(loop: Loop, effect_cache: EffectCache) -> list[vector.TransferReadOp]:
    """Return the memref reads in `loop` before its first `cf.assert`, which may guard later ones."""
    read_ops = []
    for op in loop.body.ops:
        if isinstance(op, vector.TransferReadOp) and not op.is_on_tensor:
            read_ops.append(op)
        elif find_executed_op(op, _is_assertion, effect_cache):
            break
    return read_ops


def _get_view_source(value: Value) -> Value | None:
    """Return the memref that `value` is a view of, or `None`."""
    op = value.op
    if op is None or op.dialect not in ("memref", "vector") or op.regions or isinstance(op, memref.AllocLike):
        return None
    if isinstance(op, memref.DistinctObjectsOp):
        return op.operands[value.index]
    sources = [operand for operand in op.operands if MEMREF.accepts(operand.type)]
    return sources[0] if len(sources) == 1 and op.traits & NO_EFFECT else None


def _get_root(value: Value, *, stop_at_distinct: bool = False) -> Value:
    """Follow `value` through views, or only up to a `memref.distinct_objects` with `stop_at_distinct`."""
    while (source := _get_view_source(value)) is not None:
        if stop_at_distinct and isinstance(value.op, memref.DistinctObjectsOp):
            break
        value = source
    return value


def _get_origin(value: Value, disjoint_arguments: bool) -> Hashable:
    """Return the alias class of `value`: an allocation, an unaliased argument, `_EXTERNAL` or `_UNKNOWN`."""
    root = _get_root(value)
    if isinstance(root.op, memref.AllocLike):
        return root
    if isinstance(root.op, memref.GetGlobalOp):
        return _EXTERNAL
    owner = root.block.parent
    if root.op is not None or not isinstance(owner, FunctionLike) or root.block is not owner.regions[0].entry:
        return _UNKNOWN
    return root if disjoint_arguments else _EXTERNAL


def _are_distinct_objects(lhs: Value, rhs: Value) -> bool:
    """Return whether `lhs` and `rhs` view different globals or results of one `distinct_objects`."""
    lhs, rhs = _get_root(lhs, stop_at_distinct=True), _get_root(rhs, stop_at_distinct=True)
    if isinstance(lhs.op, memref.GetGlobalOp) and isinstance(rhs.op, memref.GetGlobalOp):
        return lhs.op.symbol != rhs.op.symbol
    return isinstance(lhs.op, memref.DistinctObjectsOp) and lhs.op is rhs.op and lhs is not rhs


def _collect_accesses(
    loop: Loop, get_origin: Callable[[Value], Hashable]
) -> tuple[AccessesByOrigin, AccessesByOrigin]:
    """Return the ops in `loop` that access memory, and those that may write it, by alias class."""
    users: AccessesByOrigin = {}
    writers: AccessesByOrigin = {}
    for op in loop.walk_materialized()[1:]:
        if (effects := op.get_effects()) is not None:
            accesses = [
                (effect, get_origin(value))
                for effect, value in effects
                if value is not None and effect != "allocate" and not isinstance(value.type, TensorType)
            ]
        else:
            accesses = [("write", get_origin(value)) for value in op.operands if MEMREF.accepts(value.type)]
            # A callee can also reach globals, and any memref that escaped earlier.
            accesses += [] if op.traits & UNREGISTERED else [("write", _UNKNOWN)]
        for effect, origin in accesses:
            for access_table in (users,) if effect == "read" else (users, writers):
                access_table.setdefault(origin, {})[op] = None
    return users, writers


def _are_disjoint(op: vector.TransferOp, other: Op) -> bool:
    def get_subset(op: vector.TransferOp) -> SubsetAccess:
        return SubsetAccess(op, op.base, op.vector, op.indices, op.extents, [1] * len(op.indices), None)

    if not isinstance(other, vector.TransferOp) or other.base is not op.base:
        memrefs = [value for value in other.operands if MEMREF.accepts(value.type)]
        # An op without memref operands accesses memory through a pointer, which may alias any memref.
        has_known_memrefs = bool(memrefs) and other.get_effects() is not None
        return has_known_memrefs and all(_are_distinct_objects(op.base, value) for value in memrefs)
    return (
        not (op.vector_type.is_scalable or other.vector_type.is_scalable)
        and has_injective_layout(op.base, trust_dynamic_strides=True)
        and get_subset(op).is_disjoint(get_subset(other))
    )


def _has_only_elementwise_uses(read_op: vector.TransferReadOp, write: vector.TransferWriteOp) -> bool:
    """Return whether no known op moves data between lanes. In an iter_arg, an out-of-bounds lane no longer
    holds the padding value.
    """
    worklist, visited_set = [read_op.result], set()
    while worklist:
        for user, operand_index in worklist.pop().uses:
            if user is write or (user, operand_index) in visited_set:
                continue
            visited_set.add((user, operand_index))
            if isinstance(user, Loop):
                iter_arg_index = operand_index - len(user.operands) + len(user.results)
                worklist += user.iter_args[iter_arg_index], user.results[iter_arg_index]
            elif isinstance(loop := user.parent, Loop) and user is loop.body.terminator:
                worklist += loop.iter_args[operand_index], loop.results[operand_index]
            elif user.traits & (ELEMENTWISE | UNREGISTERED):
                worklist += user.results
            else:
                return False
    return True


def _can_hoist_pair(loop: Loop, read_op: vector.TransferReadOp, write: vector.TransferWriteOp) -> bool:
    if write.block is not loop.body or write.base is not read_op.base or write.is_masked or read_op.is_masked:
        return False
    is_exact = not read_op.has_out_of_bounds_dim or _has_only_elementwise_uses(read_op, write)
    return is_exact and read_op.is_before_in_block(write) and have_same_access(read_op, write)


class _LoopHoister:
    """Hoists transfers from one loop. Unless `is_entered`, it guards the loop before it moves the first."""

    def __init__(
        self,
        loop: Loop,
        is_entered: bool,
        disjoint_arguments: bool,
        rewriter: Rewriter,
        effect_cache: EffectCache,
    ) -> None:
        self.loop, self.is_entered, self.rewriter = loop, is_entered, rewriter
        self.get_origin = partial(_get_origin, disjoint_arguments=disjoint_arguments)
        self.users, self.writers = _collect_accesses(loop, self.get_origin)
        self.guarded_invariants = {} if is_entered else find_invariants(loop, effect_cache, is_entered=True)
        """The ops that can move only once the loop is guarded."""

    def hoist(self, reads: Iterable[vector.TransferReadOp]) -> None:
        """Move each of `reads` that is invariant out of the loop, with its write if it has one."""
        for read_op in reads:
            if not self._are_invariant(read_op.operands) or not has_scalar_elements(read_op):
                continue
            if sum(map(len, self._get_aliasing_ops(read_op, self.writers))) > MAX_HOISTED_ACCESSES:
                continue
            write_op = next(iter(self._find_conflicts(read_op, self.writers)), None)
            if write_op is None:
                self._ensure_entered()
                self.rewriter.before(self.loop).move_to_insertion_point(read_op)
            elif (
                isinstance(write_op, vector.TransferWriteOp)
                and self._are_invariant(write_op.indices)
                and _can_hoist_pair(self.loop, read_op, write_op)
                and self._find_conflicts(read_op, self.users) == [write_op]
            ):
                self._ensure_entered()
                _hoist_pair(self.loop, read_op, write_op, self.rewriter)

    def _are_invariant(self, values: Iterable[Value]) -> bool:
        return all(not self.loop.contains(value) or value.op in self.guarded_invariants for value in values)

    def _ensure_entered(self) -> None:
        if not self.is_entered:
            assert isinstance(self.loop, scf.ForOp)
            wrap_in_zero_trip_check(self.loop, self.rewriter)
            for op in self.guarded_invariants:
                self.rewriter.before(self.loop).move_to_insertion_point(op)
            self.is_entered = True

    def _get_aliasing_ops(
        self, read: vector.TransferReadOp, accesses: AccessesByOrigin
    ) -> Iterable[Collection[Op]]:
        origin = self.get_origin(read.base)
        return (
            accesses.values() if origin == _UNKNOWN else [accesses.get(key, {}) for key in (origin, _UNKNOWN)]
        )

    def _find_conflicts(self, read: vector.TransferReadOp, accesses: AccessesByOrigin) -> list[Op]:
        """Return up to two other ops in `accesses` that may alias `read`; two already prevent hoisting."""
        op_groups = self._get_aliasing_ops(read, accesses)
        other_ops = (
            op for op_group in op_groups for op in op_group if op is not read and self.loop.contains(op)
        )
        return list(islice((op for op in other_ops if not _are_disjoint(read, op)), 2))


def _hoist_pair(
    loop: Loop, read_op: vector.TransferReadOp, write: vector.TransferWriteOp, rewriter: Rewriter
) -> None:
    rewriter.before(loop).move_to_insertion_point(read_op)
    (iter_arg,) = loop.add_iter_args(rewriter, [read_op.result])
    rewriter.replace_uses(read_op.result, iter_arg, lambda user: user is not loop)
    rewriter.set_operand(loop.body.terminator, len(loop.results) - 1, write.vector)
    rewriter.after(loop).move_to_insertion_point(write)
    rewriter.update(write, value_to_store=loop.results[-1])
