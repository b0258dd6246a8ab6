"""The greedy pattern rewrite driver: applies folds and patterns until a fixed point.

The traversal order is mlir-opt's, since the order of the resulting ops depends on it. Bottom-up traversal is
quadratic if each op of a chain merges its accumulated operands into its producer, so after several edits per
op the driver processes the remaining worklist top-down.
"""

import math
from collections.abc import Callable, Iterable, Sequence
from typing import NamedTuple

from pyopt.ir import Block, Op, Region, Value
from pyopt.ir.effects import EffectCache, is_never_dead, is_trivially_dead
from pyopt.ir.lazy_dict import LazyDict
from pyopt.ir.locations import strip_location
from pyopt.ir.traits import CONSTANT, ISOLATED, UNREGISTERED
from pyopt.rewrite.folding import apply_folds
from pyopt.rewrite.patterns import NO_RULES, PatternSet, Rules
from pyopt.rewrite.rewriter import Listener, Rewriter

_REWRITES_PER_OP = 1000
_BASE_REWRITE_LIMIT = 20_000
_EDITS_PER_OP = 3
_BASE_EDIT_LIMIT = 1000
_MAX_REVISITED_ANCESTORS = 16


def apply_patterns(
    root: Op,
    patterns: PatternSet,
    rewriter: Rewriter,
    *,
    top_down: bool = False,
    use_folds: bool = True,
    max_iterations: int = 10,
    max_rewrites: int | None = None,
    simplify_regions: Callable[[Region, Rewriter], bool] | None = None,
) -> bool:
    """Apply `patterns` inside `root`, erase dead ops and merge constants. Return whether it converged."""
    has_converged = True
    for region in root.regions:
        driver = _GreedyRewriteDriver(patterns, rewriter, region, use_folds, max_rewrites)
        with rewriter.add_listeners(driver):
            for _ in range(max_iterations):
                driver.enqueue_region(region, top_down)
                has_changed = driver.process_worklist()
                if driver.reached_rewrite_limit and max_rewrites is None:
                    has_converged = False
                    break
                if not ((simplify_regions is not None and simplify_regions(region, rewriter)) or has_changed):
                    break
            else:
                has_converged = False
    return has_converged


class RewriteResult(NamedTuple):
    has_changed: bool
    has_converged: bool
    """False if the rewrite limit left ops unprocessed."""


def apply_patterns_to_ops(
    ops: Iterable[Op], patterns: PatternSet, rewriter: Rewriter, max_rewrites: int | None = None
) -> RewriteResult:
    """Apply `patterns` only to `ops` and to newly created ops."""
    driver = _GreedyRewriteDriver(patterns, rewriter, None, True, max_rewrites)
    initial_ops = list(ops)
    driver.allowed_ops = set(initial_ops)
    for op in reversed(initial_ops):
        driver.enqueue_op(op)
    with rewriter.add_listeners(driver):
        has_changed = driver.process_worklist()
    return RewriteResult(has_changed, not driver.has_pending_ops)


class _GreedyRewriteDriver(Listener):
    def __init__(
        self,
        patterns: PatternSet,
        rewriter: Rewriter,
        scope: Region | None,
        use_folds: bool,
        max_rewrites: int | None,
    ) -> None:
        self.patterns = patterns
        self.rewriter = rewriter
        self._pattern_rewriter = rewriter.copy()
        self.scope = scope
        self.use_folds = use_folds
        self.max_rewrites = max_rewrites
        self.reached_rewrite_limit = False
        self.allowed_ops: set[Op] | None = None
        self._worklist: dict[Op, None] = {}
        self._enqueued_regions: set[Region | None] = set()
        """The regions whose parent ops were enqueued while processing the current op."""
        self._remaining_bottom_up_edits = math.inf
        """The number of edits left before the traversal switches to top-down."""

    @property
    def has_pending_ops(self) -> bool:
        return bool(self._worklist)

    def enqueue_region(self, region: Region, top_down: bool) -> None:
        self._worklist = {}
        self._enqueued_regions.clear()
        constants = ConstantPool(self.rewriter)
        may_change = LazyDict(self._may_change).__getitem__
        ops = region.walk(may_change) if top_down else region.walk_post_order(may_change)
        for op in ops:
            if not op.traits & CONSTANT or constants.insert_known_constant(op):
                self._worklist[op] = None
        if top_down:
            self._worklist = dict.fromkeys(reversed(self._worklist))
        self._remaining_bottom_up_edits = (
            math.inf if top_down else _BASE_EDIT_LIMIT + _EDITS_PER_OP * len(self._worklist)
        )

    def _switch_to_top_down(self) -> None:
        assert self.scope is not None
        pending_ops = [op for op in self.scope.walk_materialized() if op in self._worklist]
        self._worklist.clear()
        self._worklist.update(dict.fromkeys(reversed(pending_ops)))
        self._remaining_bottom_up_edits = math.inf

    def _may_change(self, op: Op) -> bool:
        """Return whether `op`, in a `LazyRegion` template, is a constant to hoist or may match a pattern."""
        return bool(op.traits & CONSTANT) or any(
            isinstance(op, pattern.roots) for pattern in self.patterns.patterns if pattern.applies_to_scalars
        )

    def enqueue_op(self, op: Op) -> None:
        if self.allowed_ops is None or op in self.allowed_ops:
            self._worklist.setdefault(op)

    def _enqueue_with_ancestors(self, op: Op) -> None:
        if (block := op.block) is not None and block.region in self._enqueued_regions:
            return self.enqueue_op(op)
        ancestors = []
        current_op: Op | None = op
        while current_op is not None and (block := current_op.block) is not None:
            ancestors.append(current_op)
            region = block.region
            if region is self.scope or region in self._enqueued_regions:
                break
            current_op = region.op if region else None
        else:
            if self.scope is not None:
                return
        # Outer ancestors are left to the next iteration, or each edit would revisit the entire nest.
        for ancestor in ancestors[:_MAX_REVISITED_ANCESTORS]:
            self.enqueue_op(ancestor)
            self._enqueued_regions.add(ancestor.block.region if ancestor.block else None)

    def notify_op_inserted(self, op: Op) -> None:
        self._remaining_bottom_up_edits += _EDITS_PER_OP + 1
        self.notify_op_moved(op)

    def notify_op_moved(self, op: Op) -> None:
        if op.regions:
            self._enqueued_regions.clear()
        if self.allowed_ops is not None:
            self.allowed_ops.add(op)
        self.notify_op_modified(op)

    def notify_op_modified(self, op: Op) -> None:
        self._remaining_bottom_up_edits -= 1
        self._enqueue_with_ancestors(op)

    def notify_op_erased(self, op: Op) -> None:
        operands = op.operands
        for value in operands:
            # With one user left, or none, the producer may now fold or be dead.
            if value.op is not None and len(value.uses) <= len(operands) + 1:
                if len({user for user, _ in value.uses}) <= 2:
                    self._enqueue_with_ancestors(value.op)
        self._worklist.pop(op, None)

    def process_worklist(self) -> bool:
        worklist = self._worklist
        # The limit reports patterns that undo each other as non-convergence instead of looping forever.
        rewrite_limit = self.max_rewrites
        if rewrite_limit is None:
            rewrite_limit = _BASE_REWRITE_LIMIT + _REWRITES_PER_OP * len(worklist)
        self._remaining_rewrites = rewrite_limit
        has_changed = False
        effects: EffectCache = {}
        patterns = self.patterns
        is_inert: LazyDict[type[Op], bool] = LazyDict(
            lambda cls: is_never_dead[cls] and not patterns.has_rules_for(cls)
        )
        while worklist and self._remaining_rewrites:
            op = worklist.popitem()[0]
            if is_inert[type(op)] or op.block is None:
                continue
            self._enqueued_regions.clear()
            if is_trivially_dead(op, effects):
                self.rewriter.erase(op)
            elif (rules := patterns.get_rules(op)) is NO_RULES or not self._apply_rules(op, rules):
                continue
            has_changed = True
            effects.clear()
            if self._remaining_bottom_up_edits < 0:
                self._switch_to_top_down()
        self.reached_rewrite_limit = not self._remaining_rewrites
        return has_changed

    def _apply_rules(self, op: Op, rules: Rules) -> bool:
        """Fold or rewrite `op` with `rules`, and return whether the IR changed."""
        folds, patterns = rules
        has_changed = False
        if folds and self.use_folds and (results := apply_folds(op, folds)) is not None:
            if results:
                self._replace_by_fold(op, results)
                return True
            self.rewriter.notify_modified(op)
            has_changed = True
            # The fold may have replaced operands, on which the choice of patterns depends.
            _, patterns = self.patterns.get_rules(op)
        if patterns:
            rewriter = self._pattern_rewriter
            rewriter.set_insertion_point(op)
            for pattern in patterns:
                if pattern.apply(op, rewriter):
                    self._remaining_rewrites -= 1
                    return True
        return has_changed

    def _replace_by_fold(self, op: Op, results: Sequence[object]) -> None:
        rewriter = self.rewriter.before(op)
        values = [
            result
            if isinstance(result, Value)
            else rewriter.create_constant(result, old_result.type, op.dialect)  # type: ignore[arg-type]
            for result, old_result in zip(results, op.results)
        ]
        rewriter.replace(op, values)


class ConstantPool:
    """Deduplicates constant ops, and hoists them to the entry block of their isolated region.

    A constant that is merged or leaves its block no longer belongs to one source line, so has no location.
    """

    def __init__(self, rewriter: Rewriter) -> None:
        self.rewriter = rewriter
        self._ops_by_key: dict[tuple[object, ...], Op] = {}
        self._hoisted_ops: set[Op] = set()
        self._insertion_blocks = LazyDict(_get_constant_insertion_block)

    def insert_known_constant(self, op: Op) -> bool:
        """Hoist the constant `op` and return true, or replace it with an equal constant and return false."""
        assert op.block is not None
        insertion_block, result = self._insertion_blocks[op.block], op.results[0]
        key = (insertion_block, op.dialect, result.constant, result.type)
        existing_op = self._ops_by_key.setdefault(key, op)
        if existing_op is not op:
            existing_op.location = strip_location(existing_op.location)
            self.rewriter.replace_with(op, existing_op)
            return False
        if op.block is not insertion_block or (
            op.previous is not None and op.previous not in self._hoisted_ops
        ):
            if op.block is not insertion_block:
                op.location = strip_location(op.location)
            op.detach()
            insertion_block.insert(op, insertion_block.first)
        self._hoisted_ops.add(op)
        return True


def _get_constant_insertion_block(block: Block) -> Block:
    while True:
        assert block.region is not None
        owner = block.region.op
        if owner is None or owner.block is None or owner.traits & (ISOLATED | UNREGISTERED):
            return block.region.entry
        block = owner.block
