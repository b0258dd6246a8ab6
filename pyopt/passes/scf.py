"""Passes of the `scf` dialect."""

from pyopt.ir import Op
from pyopt.passes.options import parse_integer_list
from pyopt.passes.registry import register_pass
lazy from pyopt.dialects.scf import ForallOp, ForOp, ParallelOp
lazy from pyopt.rewrite import PatternSet, Rewriter
lazy from pyopt.rewrite.greedy import apply_patterns
lazy from pyopt.transforms.scf import (
    for_to_while,
    forall,
    parallel_tiling,
    range_folding,
    sibling_fusion,
    versioning,
)
lazy from pyopt.transforms.scf.peeling import peel_all_loops
lazy from pyopt.transforms.scf.simplification import LOOP_CANONICALIZATION


@register_pass("scf-for-loop-canonicalization")
def canonicalize_for_loops(root: Op, rewriter: Rewriter) -> None:
    """Simplify affine.min, affine.max and dim ops using loop bounds and iter_args."""
    apply_patterns(root, LOOP_CANONICALIZATION, rewriter)


@register_pass("scf-for-loop-peeling")
def peel_for_loops(
    root: Op, rewriter: Rewriter, *, peel_front: bool = False, skip_partial: bool = True
) -> None:
    """Peel the partial last iteration of each scf.for, or the first with `peel-front`."""
    # Fold first, so that constant loop bounds are recognized.
    apply_patterns(root, PatternSet(), rewriter)
    peel_all_loops(root, rewriter, front=peel_front, skip_partial=skip_partial)
    apply_patterns(root, PatternSet(), rewriter)


@register_pass("scf-forall-to-for")
def convert_forall_to_for(root: Op, rewriter: Rewriter) -> None:
    """Convert each scf.forall to a nest of scf.for."""
    for op in root.walk_materialized_post_order():
        if isinstance(op, ForallOp):
            forall.convert_forall_to_for(op, rewriter)


@register_pass("scf-forall-to-parallel")
def convert_forall_to_parallel(root: Op, rewriter: Rewriter) -> None:
    """Convert each scf.forall to an scf.parallel."""
    for op in root.walk_materialized_post_order():
        if isinstance(op, ForallOp):
            forall.convert_forall_to_parallel(op, rewriter)


@register_pass("scf-parallel-for-to-nested-fors")
def convert_parallel_to_for(root: Op, rewriter: Rewriter) -> None:
    """Convert each scf.parallel to a nest of scf.for."""
    for loop in reversed(root.find_ops(ParallelOp)):
        forall.convert_parallel_to_for(loop, rewriter)


@register_pass("scf-for-to-while")
def convert_for_to_while(root: Op, rewriter: Rewriter) -> None:
    """Convert each scf.for to an scf.while."""
    for loop in reversed(root.find_ops(ForOp)):
        for_to_while.convert_for_to_while(loop, rewriter)


@register_pass("scf-for-loop-range-folding")
def fold_for_loop_ranges(root: Op, rewriter: Rewriter) -> None:
    """Fold additions and multiplications of the induction variable into the bounds of each scf.for."""
    for loop in reversed(root.find_ops(ForOp)):
        range_folding.fold_into_range(loop, rewriter)


@register_pass("scf-for-loop-specialization")
def specialize_for_loops(root: Op, rewriter: Rewriter) -> None:
    """Add a version with a constant upper bound to each scf.for that ends at an affine.min."""
    for loop in reversed(root.find_ops(ForOp)):
        versioning.specialize_loop(loop, rewriter)


@register_pass("scf-parallel-loop-specialization")
def specialize_parallel_loops(root: Op, rewriter: Rewriter) -> None:
    """Add a version with constant upper bounds to each scf.parallel that ends at affine.min ops."""
    for loop in reversed(root.find_ops(ParallelOp)):
        versioning.specialize_loop(loop, rewriter)


@register_pass("scf-parallel-loop-fusion")
def fuse_parallel_loops(root: Op, rewriter: Rewriter) -> None:
    """Fuse adjacent scf.parallel loops with equal bounds and no dependence between different iterations."""
    sibling_fusion.fuse_parallel_loops(root, rewriter)


@register_pass("scf-parallel-loop-tiling")
def tile_parallel_loops(
    root: Op,
    rewriter: Rewriter,
    *,
    parallel_loop_tile_sizes: tuple[str, ...] = (),
    no_min_max_bounds: bool = False,
) -> None:
    """Tile each innermost scf.parallel that has no reductions."""
    tile_sizes = parse_integer_list("parallel-loop-tile-sizes", parallel_loop_tile_sizes, 1)
    parallel_tiling.tile_parallel_loops(root, rewriter, tile_sizes, fixed_bounds=no_min_max_bounds)
