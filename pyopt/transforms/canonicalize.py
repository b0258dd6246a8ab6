"""Canonicalization: all folds and canonicalization patterns, and region simplification."""

import sys
from collections.abc import Collection, Iterable, Iterator

from pyopt.ir import Op, PyoptError, Region, registry
from pyopt.ir.diagnostics import format_suggestion
from pyopt.ir.dominance import is_graph_region
from pyopt.rewrite import PatternSet, Rewriter
from pyopt.rewrite.greedy import apply_patterns
from pyopt.rewrite.patterns import get_canonicalization_patterns
lazy from pyopt.transforms.block_merging import drop_redundant_arguments, merge_identical_blocks
lazy from pyopt.transforms.dead_code import erase_dead_values, erase_unreachable_blocks

CANONICAL = PatternSet(with_canonical=True)


def canonicalize(
    root: Op,
    rewriter: Rewriter,
    patterns: PatternSet = CANONICAL,
    *,
    top_down: bool = True,
    simplify: bool = True,
    merge_blocks: bool = False,
    max_iterations: int | None = 10,
    max_rewrites: int | None = None,
) -> bool:
    """Canonicalize the ops nested in `root`. Return whether the rewrite converged within the limits.

    %zero = arith.constant 0 : i32
    %y = arith.addi %x, %zero : i32    ->    use(%x)
    use(%y)
    """

    def simplify_region(region: Region, rewriter: Rewriter) -> bool:
        return simplify_regions(region, rewriter, merge_blocks=merge_blocks)

    # In an unreachable block an op may use its own result, so folding it into its producer would not end.
    for region in _iter_regions(root.regions):
        if len(region.blocks) > 1:
            erase_unreachable_blocks(region, rewriter)
    return apply_patterns(
        root,
        patterns,
        rewriter,
        top_down=top_down,
        max_iterations=sys.maxsize if max_iterations is None else max_iterations,
        max_rewrites=max_rewrites,
        simplify_regions=simplify_region if simplify else None,
    )


def simplify_regions(root_region: Region, rewriter: Rewriter, *, merge_blocks: bool = False) -> bool:
    """Erase unreachable blocks and dead values in `root_region`, recursively. Return whether it changed."""
    has_changed = False
    for region in _iter_regions([root_region]):
        # In straight-line code no value depends on itself, so the driver has erased every dead op.
        if len(region.blocks) > 1 or (is_graph_region(region) and any(op.results for op in region.entry.ops)):
            has_changed |= _simplify_control_flow(region, rewriter, merge_blocks)
    return has_changed


def _iter_regions(root_regions: Iterable[Region]) -> Iterator[Region]:
    """Yield the materialized, non-empty `root_regions` and nested regions, breadth-first.

    The caller may edit each region before its ops are visited.
    """
    regions = list(root_regions)
    for region in regions:
        if region.template_block is None and region.blocks:
            yield region
            for block in region.blocks:
                op = block.first
                while op is not None:
                    if nested_regions := op.regions:
                        regions += nested_regions
                    op = op.next


def _simplify_control_flow(region: Region, rewriter: Rewriter, merge_blocks: bool) -> bool:
    has_changed = erase_unreachable_blocks(region, rewriter) | erase_dead_values(region, rewriter)
    if merge_blocks:
        has_changed |= merge_identical_blocks(region, rewriter) | drop_redundant_arguments(region, rewriter)
    return has_changed


def select_patterns(enabled: Collection[str], disabled: Collection[str]) -> PatternSet:
    """Return the canonicalization patterns named in `enabled` (all, if empty) and not in `disabled`."""
    if not enabled and not disabled:
        return CANONICAL
    patterns = list(get_canonicalization_patterns(*registry.load_all_ops()))
    names = [pattern.name for pattern in patterns]
    for name in (*enabled, *disabled):
        if name not in names:
            raise PyoptError(f"unknown canonicalization pattern {name!r}{format_suggestion(name, names)}")
    selected_names = set(enabled or names) - set(disabled)
    return PatternSet(*[pattern for pattern in patterns if pattern.name in selected_names])
