"""Reorders the loops of a structured op."""

from collections.abc import Sequence

from pyopt.analysis.reductions import drop_overflow_flags, has_ordered_effects, match_combiner
from pyopt.dialects import linalg
from pyopt.dialects.indexing_utils import is_permutation
from pyopt.ir import AffineMap, TransformError
from pyopt.rewrite import Rewriter
from pyopt.transforms.linalg.body_utils import substitute_indices


def interchange_loops(
    op: linalg.GenericOp, permutation: Sequence[int], rewriter: Rewriter
) -> linalg.GenericOp:
    """Permute the loops of `op` in place, so that new loop `k` is old loop `permutation[k]`, and return `op`.

    With `[1, 0]`, the map `(d0, d1) -> (d0)` becomes `(d0, d1) -> (d1)`, and `linalg.index 0` becomes 1.
    An empty `permutation` keeps the order.
    """
    if not permutation:
        return op
    loop_count = op.loop_count
    if not is_permutation(permutation, loop_count):
        raise TransformError(
            f"expected 'iterator_interchange' to be a permutation of [0, {loop_count}),"
            f" but got {list(permutation)}"
        )
    prepare_loop_reordering(op, permutation, rewriter)
    new_to_old_map = AffineMap.projection(loop_count, map(permutation.index, range(loop_count)))
    rewriter.update(
        op,
        indexing_maps=tuple([indexing_map.compose(new_to_old_map) for indexing_map in op.indexing_maps]),
        iterator_types=tuple([op.iterator_types[loop] for loop in permutation]),
    )
    substitute_indices(op.get_index_ops(), new_to_old_map, (), rewriter)
    return op


def prepare_loop_reordering(op: linalg.StructuredOp, permutation: Sequence[int], rewriter: Rewriter) -> None:
    """Prepare `op` for its loops or their tiles to nest in `permutation`, or raise and leave it unchanged.

    Iterations that update the same element may swap only if the order of its combiner does not matter.
    """

    sizes = op.static_loop_sizes()

    def preserves_order(loops: Sequence[int]) -> bool:
        loops = [loop for loop in loops if sizes[loop] != 1]
        return loops == sorted(loops)

    reduction_loops = [loop for loop in permutation if loop in op.reduction_loops]
    if has_ordered_effects(op) and not preserves_order(reduction_loops):
        raise TransformError(
            f"the body has side effects, whose order would change under the permutation {list(permutation)}"
        )
    reordered_inits = [
        init_index
        for init_index, indexing_map in enumerate(op.init_maps)
        if not preserves_order([loop for loop in permutation if loop not in indexing_map.dim_positions])
    ]
    if not all(match_combiner(op, init_index) for init_index in reordered_inits):
        raise TransformError(
            "the reduction loops would change order, but the body has no recognized combiner"
            f" for one of the inits {reordered_inits}"
        )
    if reordered_inits:
        drop_overflow_flags(op, rewriter)
