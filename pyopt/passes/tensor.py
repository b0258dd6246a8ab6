"""Passes of the `tensor` dialect."""

from pyopt.ir import Op
from pyopt.passes.registry import register_pass
lazy from pyopt.rewrite import Rewriter
lazy from pyopt.rewrite.greedy import apply_patterns
lazy from pyopt.transforms.tensor.subset_folding import FOLD_SUBSET_OPS


@register_pass("fold-tensor-subset-ops")
def fold_tensor_subset_ops(op: Op, rewriter: Rewriter) -> None:
    """Fold tensor slice ops into adjacent slice insertions and vector transfers."""
    apply_patterns(op, FOLD_SUBSET_OPS, rewriter)
