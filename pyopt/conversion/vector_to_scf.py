"""Lowers n-D transfers and `vector.print` to `scf` loops."""

from pyopt.ir import Op
from pyopt.rewrite import PatternSet, Rewriter
from pyopt.rewrite.greedy import apply_patterns
from pyopt.transforms.vector.masks import lower_masked_transfer
from pyopt.transforms.vector.printing import lower_vector_print
from pyopt.transforms.vector.transfer_loops import get_transfer_to_scf_patterns
lazy from pyopt.transforms.vector.transfer_maps import LOWER_PERMUTATION_MAPS


def convert_vector_to_scf(
    root: Op, rewriter: Rewriter, *, rank: int = 1, unroll: bool = False, tensors: bool = False
) -> None:
    """Lower transfers to ones of `rank`, and the printing of vectors to that of scalars."""
    apply_patterns(root, PatternSet(lower_masked_transfer) + LOWER_PERMUTATION_MAPS, rewriter)
    patterns = get_transfer_to_scf_patterns(rank, unroll=unroll, tensors=tensors)
    apply_patterns(root, patterns + PatternSet(lower_vector_print), rewriter)
