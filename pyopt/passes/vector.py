"""Passes of the vector dialect."""

from pyopt.ir import Op
from pyopt.passes.options import check_choice
from pyopt.passes.registry import register_pass
lazy from pyopt.rewrite import PatternSet, Rewriter
lazy from pyopt.rewrite.greedy import apply_patterns
lazy from pyopt.transforms.vector.masks import lower_masked_transfer
lazy from pyopt.transforms.vector.reductions import get_multi_reduction_lowering_patterns
lazy from pyopt.transforms.vector.shuffle_tree import lower_from_elements_to_shuffle_tree


@register_pass("lower-vector-mask")
def lower_vector_mask(op: Op, rewriter: Rewriter) -> None:
    """Move the mask of a vector.mask into its transfer or gather."""
    apply_patterns(op, PatternSet(lower_masked_transfer), rewriter)


@register_pass("lower-vector-multi-reduction")
def lower_vector_multi_reduction(
    op: Op, rewriter: Rewriter, *, lowering_strategy: str = "inner-parallel"
) -> None:
    """Lower vector.multi_reduction to elementwise ops or to vector.reduction."""
    check_choice("lowering-strategy", lowering_strategy, ("inner-parallel", "inner-reduction"))
    apply_patterns(op, get_multi_reduction_lowering_patterns(lowering_strategy.replace("-", "")), rewriter)


@register_pass("lower-vector-to-from-elements-to-shuffle-tree")
def lower_vector_to_from_elements_to_shuffle_tree(op: Op, rewriter: Rewriter) -> None:
    """Lower a 1-D vector.from_elements of vector.to_elements results to a tree of shuffles."""
    apply_patterns(op, PatternSet(lower_from_elements_to_shuffle_tree), rewriter)
