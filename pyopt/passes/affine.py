"""Passes of the `affine` dialect."""

from pyopt.ir import Op, PyoptError
from pyopt.passes.options import check_choice, check_minimum, parse_integer_list
from pyopt.passes.registry import register_pass
lazy from pyopt.analysis.affine_accesses import AliasAnalysis
lazy from pyopt.dialects.affine import AffineForOp, AffineMinMaxOp
lazy from pyopt.dialects.scf import ForOp
lazy from pyopt.rewrite import Rewriter
lazy from pyopt.rewrite.greedy import apply_patterns
lazy from pyopt.transforms.affine import coalescing, normalization, unrolling
lazy from pyopt.transforms.affine.expand_index_ops import EXPAND_TO_AFFINE, EXPAND_TO_ARITH
lazy from pyopt.transforms.affine.fusion.driver import FusionOptions, fuse_loops
lazy from pyopt.transforms.affine.licm import hoist_all_invariants
lazy from pyopt.transforms.affine.loop_tiling import tile_loop_nests
lazy from pyopt.transforms.affine.loop_utils import find_outermost_loops
lazy from pyopt.transforms.affine.parallelize import parallelize_loops
lazy from pyopt.transforms.affine.raise_memref import raise_accesses
lazy from pyopt.transforms.affine.scalar_replacement import replace_with_scalars
lazy from pyopt.transforms.affine.simplify_structures import simplify_min_max_ops, simplify_structures
lazy from pyopt.transforms.scf.coalescing import coalesce_nest


@register_pass("affine-parallelize", anchor="func.func")
def parallelize_affine_loops(
    root: Op, rewriter: Rewriter, *, max_nested: int = 2**32 - 1, parallel_reductions: bool = False
) -> None:
    """Convert each affine.for without loop-carried dependences to affine.parallel."""
    max_nested = check_minimum("max-nested", max_nested, 0)
    parallelize_loops(root, rewriter, max_nested=max_nested, with_reductions=parallel_reductions)


@register_pass("affine-loop-tile", anchor="func.func")
def tile_affine_loops(
    root: Op,
    rewriter: Rewriter,
    *,
    cache_size: int = 512,
    separate: bool = False,
    tile_size: int = 0,
    tile_sizes: tuple[str, ...] = (),
) -> None:
    """Tile each outermost perfect nest of affine.for whose dependences allow it."""
    sizes = [] if tile_size else parse_integer_list("tile-sizes", tile_sizes, 1)
    tile_loop_nests(
        root,
        rewriter,
        sizes,
        fill_size=check_minimum("tile-size", tile_size, 0),
        cache_bytes=check_minimum("cache-size", cache_size, 0) * 1024,
        separate=separate,
    )


@register_pass("affine-loop-unroll", anchor="func.func")
def unroll_affine_loops(
    root: Op,
    rewriter: Rewriter,
    *,
    cleanup_unroll: bool = False,
    unroll_factor: int = 4,
    unroll_full_threshold: int = 0,
    unroll_num_reps: int = 1,
    unroll_up_to_factor: bool = False,
) -> None:
    """Unroll each innermost affine.for by `unroll-factor`, or fully if that is -1."""
    if unroll_factor != -1:
        check_minimum("unroll-factor", unroll_factor, 1)
    elif unroll_full_threshold:
        unrolling.unroll_short_loops(root, rewriter, unroll_full_threshold)
        return
    for _ in range(unroll_num_reps):
        if not unrolling.unroll_innermost_loops(
            root, rewriter, unroll_factor, up_to_factor=unroll_up_to_factor, unroll_remainder=cleanup_unroll
        ):
            break


@register_pass("affine-loop-unroll-jam", anchor="func.func")
def unroll_and_jam_affine_loops(root: Op, rewriter: Rewriter, *, unroll_jam_factor: int = 4) -> None:
    """Unroll and jam the first outermost affine.for of each function if its dependences allow it."""
    factor = check_minimum("unroll-jam-factor", unroll_jam_factor, 1)
    for loop in find_outermost_loops(root)[:1]:
        unrolling.unroll_and_jam_loop(loop, factor, rewriter, AliasAnalysis(root))


@register_pass("affine-loop-invariant-code-motion", anchor="func.func")
def hoist_affine_loop_invariants(root: Op, rewriter: Rewriter) -> None:
    """Hoist loop-invariant ops, including affine loads and stores, out of affine.for."""
    hoist_all_invariants(root, rewriter)


@register_pass("affine-scalrep", anchor="func.func", notifies_edits=True)
def replace_affine_accesses(root: Op, rewriter: Rewriter) -> None:
    """Forward affine stores to loads, and erase redundant loads and stores."""
    replace_with_scalars(root, rewriter)


@register_pass("affine-loop-normalize", anchor="func.func")
def normalize_affine_loops(root: Op, rewriter: Rewriter, *, promote_single_iter: bool = False) -> None:
    """Rewrite affine loops to start at 0 with step 1."""
    normalization.normalize_loops(root, rewriter, promote_single_iterations=promote_single_iter)


@register_pass("affine-loop-coalescing", anchor="func.func")
def coalesce_loop_nests(root: Op, rewriter: Rewriter) -> None:
    """Coalesce perfectly nested loops with independent bounds into one loop."""
    for op in root.walk_materialized():
        if op.block is not None and isinstance(op, AffineForOp):
            coalescing.coalesce_nest(op, rewriter)
        elif op.block is not None and isinstance(op, ForOp):
            coalesce_nest(op, rewriter)


@register_pass("affine-simplify-structures", anchor="func.func")
def simplify_affine_structures(root: Op, rewriter: Rewriter) -> None:
    """Simplify the maps and integer sets of affine ops."""
    simplify_structures(root, rewriter)


@register_pass("affine-simplify-min-max", anchor="func.func")
def simplify_affine_min_max(root: Op, rewriter: Rewriter) -> None:
    """Simplify affine.min and affine.max using the bounds of their operands."""
    simplify_min_max_ops(root.find_ops(AffineMinMaxOp), rewriter)


@register_pass("affine-expand-index-ops")
def expand_affine_index_ops(root: Op, rewriter: Rewriter) -> None:
    """Expand affine.delinearize_index and affine.linearize_index to arith ops."""
    apply_patterns(root, EXPAND_TO_ARITH, rewriter)


@register_pass("affine-expand-index-ops-as-affine")
def expand_affine_index_ops_as_affine(root: Op, rewriter: Rewriter) -> None:
    """Expand affine.delinearize_index and affine.linearize_index to affine.apply."""
    apply_patterns(root, EXPAND_TO_AFFINE, rewriter)


@register_pass("affine-raise-from-memref", anchor="func.func")
def raise_memref_accesses(root: Op, rewriter: Rewriter) -> None:
    """Convert memref.load and memref.store with affine indices to affine ops."""
    raise_accesses(root, rewriter)


@register_pass("affine-loop-fusion")
def fuse_affine_loops(
    root: Op,
    rewriter: Rewriter,
    *,
    compute_tolerance: str = "0.3",
    fast_mem_space: int = 0,
    local_buf_threshold: int = 0,
    maximal: bool = False,
    mode: str = "greedy",
) -> None:
    """Fuse affine.for nests into their consumers, and with siblings that load the same memref."""
    check_choice("mode", mode, ("greedy", "producer", "sibling"))
    try:
        tolerance = float(compute_tolerance)
    except ValueError:
        raise PyoptError(
            f"expected 'compute-tolerance' to be a number, but got {compute_tolerance!r}"
        ) from None
    options = FusionOptions(
        fuse_producers=mode != "sibling",
        fuse_siblings=mode != "producer",
        is_maximal=maximal,
        tolerance=tolerance,
        fast_space=check_minimum("fast-mem-space", fast_mem_space, 0),
        fast_bytes=local_buf_threshold * 1024,
    )
    fuse_loops(root, rewriter, options)
