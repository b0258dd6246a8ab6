"""Loop-invariant code motion for `affine.for`, which also hoists affine loads and stores."""

from collections import Counter

from pyopt.analysis.affine_accesses import MAX_MEMREFS, AliasAnalysis, collect_accesses, get_affine_access
from pyopt.analysis.speculation import can_speculate
from pyopt.analysis.trip_counts import has_positive_trip_count
from pyopt.dialects.affine import AffineForOp, AffineIfOp, AffineParallelOp
from pyopt.interfaces.speculation import ConvergentOpInterface
from pyopt.ir import Op
from pyopt.ir.effects import is_memory_effect_free, may_abort
from pyopt.rewrite import Rewriter


def _find_independent_accesses(loop: AffineForOp, aliases: AliasAnalysis) -> set[Op]:
    """Return the affine loads and stores in `loop` that conflict with no other op in it."""
    accesses = collect_accesses(loop)
    access_counts = Counter(access.memref for access in accesses)
    if len(access_counts) > MAX_MEMREFS:
        return set()
    written_memrefs = {access.memref for access in accesses if access.is_write}
    independent_memrefs = {
        memref
        for memref, access_count in access_counts.items()
        if (memref not in written_memrefs or access_count == 1)
        and not any(
            other_memref is not memref and aliases.may_alias(memref, other_memref)
            for other_memref in (access_counts if memref in written_memrefs else written_memrefs)
        )
    }
    return {access.op for access in accesses if access.is_affine and access.memref in independent_memrefs}


def hoist_invariants(loop: AffineForOp, rewriter: Rewriter, aliases: AliasAnalysis) -> None:
    """Move the loop-invariant ops of `loop` to directly before it.

        for %i = 0 to 8 { %x = A[0]; B[%i] = %x }    ->    %x = A[0]; for %i = 0 to 8 { B[%i] = %x }

    An op that accesses memory or may trap is hoisted only if `loop` provably executes it.
    """
    independent_accesses = _find_independent_accesses(loop, aliases)
    builder, is_reached = rewriter.before(loop), has_positive_trip_count(loop)

    def is_movable(op: Op) -> bool:
        if isinstance(op, AffineForOp | AffineIfOp | AffineParallelOp):
            return all(map(is_movable, op.get_child_ops()))
        if get_affine_access(op):
            return op in independent_accesses
        return is_memory_effect_free(op) and not ConvergentOpInterface.is_implemented_by(op)

    for op in loop.body.body_ops:
        captured_values = (value for region in op.regions for value in region.get_used_values_defined_above())
        if (
            not any(value.block is loop.body for value in op.operands)
            and not any(value.block is loop.body for value in captured_values)
            and is_movable(op)
            and (is_reached or (is_memory_effect_free(op) and can_speculate(op)))
        ):
            builder.move_to_insertion_point(op)
        elif is_reached and may_abort(op):
            is_reached = False


def hoist_all_invariants(root: Op, rewriter: Rewriter) -> None:
    """Hoist the invariant ops of each `affine.for` under `root`, inner loops first."""
    aliases = AliasAnalysis(root)
    for op in root.walk_materialized_post_order():
        if isinstance(op, AffineForOp):
            hoist_invariants(op, rewriter, aliases)
