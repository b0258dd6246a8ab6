"""Loop-invariant code motion."""

from collections.abc import Iterable

from pyopt.analysis.speculation import can_speculate
from pyopt.analysis.trip_counts import has_positive_trip_count
from pyopt.interfaces.control_flow import LoopLikeOpInterface
from pyopt.interfaces.speculation import ConvergentOpInterface
from pyopt.ir import Op, Value
from pyopt.ir.effects import EffectCache, find_executed_op, is_memory_effect_free, may_abort
from pyopt.ir.traits import TERMINATOR
from pyopt.rewrite import Rewriter


def hoist_invariants(loop: Op, rewriter: Rewriter, effect_cache: EffectCache | None = None) -> None:
    """Move the loop-invariant ops of `loop` that have no side effects to directly before `loop`.

        scf.for %i { %y = f(%x); g(%i, %y) }    ->    %y = f(%x); scf.for %i { g(%i, %y) }

    An op that may trap is hoisted only if `loop` provably executes it.
    """
    builder = rewriter.before(loop)
    for op in find_invariants(loop, effect_cache, is_entered=has_positive_trip_count(loop)):
        builder.move_to_insertion_point(op)


def find_invariants(loop: Op, effect_cache: EffectCache | None, *, is_entered: bool) -> dict[Op, None]:
    """Return the hoistable ops of `loop` in order. `is_entered` states that it iterates at least once."""
    invariants: dict[Op, None] = {}
    blocks, is_reached = loop.get_child_blocks(), is_entered

    def is_defined_outside(values: Iterable[Value]) -> bool:
        return all(value.block not in blocks or value.op in invariants for value in values)

    for op in loop.get_child_ops():
        if (
            not op.traits & TERMINATOR
            and is_defined_outside(op.operands)
            and is_memory_effect_free(op, effect_cache)
            and (
                (is_reached and not find_executed_op(op, _is_convergent, effect_cache))
                or can_speculate(op, effect_cache)
            )
            and all(is_defined_outside(region.get_used_values_defined_above()) for region in op.regions)
        ):
            invariants[op] = None
        elif is_reached and may_abort(op, effect_cache):
            is_reached = False
    return invariants


def _is_convergent(op: Op) -> bool:
    return ConvergentOpInterface.is_implemented_by(op)


def hoist_all_invariants(root: Op, rewriter: Rewriter) -> None:
    """Hoist the invariant ops of each loop in `root`, inner loops first."""
    effect_cache: EffectCache = {}
    for op in root.walk_materialized_post_order():
        if op.regions and LoopLikeOpInterface.is_implemented_by(op):
            hoist_invariants(op, rewriter, effect_cache)
