"""Queries on the memory effects of an op, including its nested ops."""

from collections.abc import Callable, Sequence
from functools import partial

from pyopt.ir.blocks import Block
from pyopt.ir.core import Effect, Op
from pyopt.ir.fields import EffectKind
from pyopt.ir.lazy_dict import LazyDict
from pyopt.ir.traits import NO_EFFECT, RECURSIVE_EFFECTS, SYMBOL, TEMPLATE_REGIONS, TERMINATOR
from pyopt.ir.values import Value

MAX_REACHED_DISTANCE = 256
"""Ops that `is_always_reached` scans, so that a query for each op of a block takes linear time."""

OpPredicate = Callable[[Op], bool]
EffectCache = dict[tuple[OpPredicate, Op], Op | None]
"""Share one, initially empty, between queries to traverse a loop nest once instead of once for each level.
It is valid until an op with effects is inserted, modified, moved or erased."""


def find_executed_op(op: Op, predicate: OpPredicate, cache: EffectCache | None) -> Op | None:
    """Return `op` or a nested op that it executes if one satisfies `predicate`, else `None`."""
    if not op.traits & RECURSIVE_EFFECTS:
        return op if predicate(op) else None
    if cache is None:
        return _find_in_regions(op, predicate, None)
    if (key := (predicate, op)) not in cache:
        cache[key] = _find_in_regions(op, predicate, cache)
    return cache[key]


def _find_in_regions(op: Op, predicate: OpPredicate, cache: EffectCache | None) -> Op | None:
    if predicate(op):
        return op
    for region in op.regions:
        for block in region.read_only_blocks:
            # A loop is queried after each edit in it. Stores are usually last, so search in reverse.
            nested_op = block.last
            while nested_op is not None:
                if match := find_executed_op(nested_op, predicate, cache):
                    return match
                nested_op = nested_op.previous
    return None


def _get_declared_effect(effect_kinds: Sequence[EffectKind], op_class: type[Op]) -> bool | None:
    """Return whether each `op_class` op has one of `effect_kinds`, or `None` if that depends on the op."""
    if op_class.traits & NO_EFFECT:
        return False
    fields = op_class.declaration.accessed_fields
    if op_class.get_effects is not Op.get_effects or any(field.is_variadic for field in fields):
        return None
    if not fields:
        return not op_class.traits & RECURSIVE_EFFECTS
    return any(effect_kind in effect_kinds for field in fields for effect_kind in field.access)


def _make_effect_predicate(*effect_kinds: EffectKind) -> OpPredicate:
    """Return a predicate for ops with an effect of one of `effect_kinds`, or with unknown effects."""
    declared_results = LazyDict(partial(_get_declared_effect, effect_kinds))

    def has_effect(op: Op) -> bool:
        if (declared_result := declared_results[type(op)]) is not None:
            return declared_result
        effects = op.get_effects()
        for effect_kind, _ in effects or ():
            if effect_kind in effect_kinds:
                return True
        return effects is None

    return has_effect


_NON_READ_KINDS: tuple[EffectKind, ...] = ("write", "allocate", "free")
_has_any_effect = _make_effect_predicate("read", *_NON_READ_KINDS)
_has_non_read_effect = _make_effect_predicate(*_NON_READ_KINDS)
_has_write_effect = _make_effect_predicate("write", "free")


def _may_abort(op: Op) -> bool:
    effects = () if op.traits & NO_EFFECT else op.get_effects()
    return effects is None or ("write", None) in effects


def lacks_speculation_trait(op: Op) -> bool:
    """Return whether `op` is not declared speculatable. A yield is covered by its parent op."""
    is_yield = op.traits & TERMINATOR and op.traits & NO_EFFECT and not op.successors
    return not (is_yield or op.is_speculatable())


def get_effects_recursively(op: Op) -> list[Effect] | None:
    """Return the effects of `op` and its nested ops, or `None` if any is unknown."""
    collected_effects: list[Effect] = []

    def collect_effects(current: Op) -> bool:
        effects = () if current.traits & NO_EFFECT else current.get_effects()
        collected_effects.extend(effects or ())
        return effects is None

    return None if find_executed_op(op, collect_effects, None) else collected_effects


def is_memory_effect_free(op: Op, cache: EffectCache | None = None) -> bool:
    return op.traits & (NO_EFFECT | RECURSIVE_EFFECTS) == NO_EFFECT or not find_executed_op(
        op, _has_any_effect, cache
    )


def has_only_read_effects(op: Op, cache: EffectCache | None = None) -> bool:
    return not find_executed_op(op, _has_non_read_effect, cache)


def may_write(op: Op, cache: EffectCache | None = None) -> bool:
    """Return whether `op` may write or free memory."""
    return bool(find_executed_op(op, _has_write_effect, cache))


def may_abort(op: Op, cache: EffectCache | None = None) -> bool:
    """Return whether `op` may end the program or produce output, as an assertion or a call can."""
    return bool(find_executed_op(op, _may_abort, cache))


def find_first_aborting_op(block: Block, cache: EffectCache | None = None) -> Op | None:
    """Return the first op of `block` that may abort. Each op before it runs whenever `block` does."""
    return next((op for op in block.ops if may_abort(op, cache)), None)


def is_always_reached(op: Op, start_op: Op) -> bool:
    """Return whether `op` runs whenever `start_op` does: it is later in the block, and no op aborts first.

    The result is false past `MAX_REACHED_DISTANCE`. From the start of a block, use `find_first_aborting_op`.
    """
    current_op: Op | None = start_op if start_op.block is op.block else None
    for _ in range(MAX_REACHED_DISTANCE):
        if current_op is None or current_op is op or may_abort(current_op):
            break
        current_op = current_op.next
    return current_op is op


def is_speculatable(op: Op, cache: EffectCache | None = None) -> bool:
    """Return whether `op` and its nested ops are declared speculatable. See also `analysis.speculation`."""
    return not find_executed_op(op, lacks_speculation_trait, cache)


def is_pure(op: Op, cache: EffectCache | None = None) -> bool:
    """Return whether `op` has no memory effects and is speculatable."""
    return is_memory_effect_free(op, cache) and is_speculatable(op, cache)


@LazyDict
def is_never_dead(op_class: type[Op]) -> bool:
    """Return whether the declaration of `op_class` rules out that such an op is trivially dead."""
    return bool(op_class.traits & (TERMINATOR | SYMBOL)) or (
        not op_class.declaration.results and bool(_get_declared_effect(_NON_READ_KINDS, op_class))
    )


def would_be_trivially_dead(op: Op, cache: EffectCache | None = None) -> bool:
    """Return whether `op` could be erased if its results were unused."""
    if is_never_dead[type(op)]:
        return False
    if not op.results and _has_non_read_effect(op):
        return False  # Such an op allocates nothing, so its effect is external.
    effectful_op = find_executed_op(op, _has_non_read_effect, cache)
    if effectful_op is not None and (
        _has_effect_outside(op, effectful_op) or find_executed_op(op, partial(_has_effect_outside, op), None)
    ):
        return False
    return not ((parent := op.parent) and parent.traits & TEMPLATE_REGIONS)


def _has_effect_outside(root: Op, op: Op) -> bool:
    """Return whether `op` has unknown effects, or changes memory that is not allocated inside `root`."""
    effects = () if op.traits & NO_EFFECT else op.get_effects()
    for effect_kind, value in effects or ():
        if effect_kind != "read" and not _is_allocated_in(root, value):
            return True
    return effects is None


def _is_allocated_in(op: Op, value: Value | None) -> bool:
    if value is None or value.op is None:
        return False
    return op.contains(value.op) and ("allocate", value) in (value.op.get_effects() or ())


def is_trivially_dead(op: Op, cache: EffectCache | None = None) -> bool:
    for value in op.results:
        if value.uses:
            return False
    return would_be_trivially_dead(op, cache)
