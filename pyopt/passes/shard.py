"""Passes of the `shard` dialect, registered under their names in releases 22 and 19."""

import re

from pyopt.ir import Op, PyoptError
from pyopt.passes.options import check_choice
from pyopt.passes.registry import register_pass
lazy from pyopt.rewrite import PatternSet, Rewriter
lazy from pyopt.rewrite.greedy import apply_patterns
lazy from pyopt.transforms.shard.annotation import Split, annotate_signatures
lazy from pyopt.transforms.shard.partitioning import partition_functions
lazy from pyopt.transforms.shard.patterns import (
    get_multi_index_lowering_patterns,
    get_simplification_patterns,
    lower_all_slice,
    reshard_annotation_pairs,
)
lazy from pyopt.transforms.shard.propagation import propagate_shardings

_TRAVERSALS = ("forward", "backward", "forward-backward", "backward-forward")


@register_pass("shard-annotate", anchor="builtin.module")
def run_shard_annotate(
    op: Op,
    rewriter: Rewriter,
    *,
    grid: str = "2",
    arguments: tuple[str, ...] = (),
    results: tuple[str, ...] = (),
) -> None:
    """Add a device grid, and split the `arguments` and `results` of public functions over it.

    `grid` is a shape such as `2x4`. Each split is `INDEX:DIMENSION` or `INDEX:DIMENSION:GRID_AXIS`.
    """
    if not re.fullmatch(r"[1-9][0-9]{0,8}(x[1-9][0-9]{0,8})*", grid):
        raise PyoptError(f"expected 'grid' to be positive sizes such as 2x4, but got {grid!r}")
    if not arguments and not results:
        raise PyoptError("expected the option 'arguments' or 'results', such as arguments=0:0")
    grid_shape = [int(size) for size in grid.split("x")]
    annotate_signatures(op, rewriter, grid_shape, _parse_splits(arguments), _parse_splits(results))


def _parse_splits(texts: tuple[str, ...]) -> list[Split]:
    for text in texts:
        if not re.fullmatch(r"[0-9]{1,9}(:[0-9]{1,9}){1,2}", text):
            raise PyoptError(f"expected INDEX:DIMENSION or INDEX:DIMENSION:GRID_AXIS, but got {text!r}")
    return [Split(*map(int, text.split(":"))) for text in texts]


@register_pass("sharding-propagation")
def run_sharding_propagation(op: Op, rewriter: Rewriter, *, traversal: str = "") -> None:
    """Choose shardings for unannotated ops: by total communication, or greedily in a `traversal` order."""
    if traversal:
        check_choice("traversal", traversal, _TRAVERSALS)
    propagate_shardings(op, rewriter, traversal.split("-") if traversal else None)


@register_pass("shard-partition", "mesh-spmdization")
def run_shard_partition(op: Op, rewriter: Rewriter, *, explain: bool = False) -> None:
    """Partition each annotated function into its per-device (SPMD) form."""
    partition_functions(op, rewriter, explain=explain)


@register_pass("test-grid-resharding-partition", "test-mesh-resharding-spmdization")
def lower_resharding(op: Op, rewriter: Rewriter) -> None:
    """Lower each pair of sharding annotations to the collectives that reshard the tensor."""
    reshard_annotation_pairs(op, rewriter)


@register_pass("test-grid-simplifications", "test-mesh-simplifications")
def simplify_collectives(op: Op, rewriter: Rewriter) -> None:
    """Merge all-reduce ops, and fold static grid sizes."""
    apply_patterns(op, get_simplification_patterns(), rewriter)


@register_pass("test-grid-all-slice-op-lowering", "test-mesh-all-slice-op-lowering")
def lower_all_slices(op: Op, rewriter: Rewriter) -> None:
    """Replace each all_slice by a tensor.extract_slice."""
    apply_patterns(op, PatternSet(lower_all_slice), rewriter)


@register_pass("test-grid-process-multi-index-op-lowering", "test-mesh-process-multi-index-op-lowering")
def lower_multi_indices(op: Op, rewriter: Rewriter) -> None:
    """Lower process_multi_index to a delinearization of process_linear_index."""
    apply_patterns(op, get_multi_index_lowering_patterns(), rewriter)
