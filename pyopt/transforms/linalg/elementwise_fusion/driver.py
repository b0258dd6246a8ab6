"""The pattern sets and the entry point of elementwise fusion."""

from pyopt.dialects import affine, linalg, tensor
from pyopt.ir import Op
from pyopt.rewrite import PatternSet, Rewriter
from pyopt.rewrite.greedy import apply_patterns
from pyopt.rewrite.patterns import get_canonicalization_patterns
from pyopt.transforms.canonicalize import simplify_regions
from pyopt.transforms.linalg.elementwise_fusion.constants import fold_constant_transpose
from pyopt.transforms.linalg.elementwise_fusion.fusion import (
    ControlFusionFn,
    get_fusion_pattern,
    has_single_use,
)
from pyopt.transforms.linalg.elementwise_fusion.operands import (
    inline_uniform_inputs,
    remove_duplicate_and_unused_operands,
    remove_outs_dependency,
)
from pyopt.transforms.linalg.elementwise_fusion.reshape_propagation import get_reshape_propagation_patterns
from pyopt.transforms.linalg.elementwise_fusion.reshapes import get_reshape_by_expansion_patterns


def get_elementwise_fusion_patterns(control_fn: ControlFusionFn = has_single_use) -> PatternSet:
    """Return the patterns that fuse producers where `control_fn` allows, without reshape propagation."""
    return PatternSet(
        get_fusion_pattern(control_fn),
        inline_uniform_inputs,
        remove_outs_dependency,
        remove_duplicate_and_unused_operands,
    )


def fuse_elementwise_ops(root: Op, rewriter: Rewriter, control_fn: ControlFusionFn = has_single_use) -> None:
    """Greedily fuse the elementwise producers in `root` that `control_fn` accepts into their consumers."""
    canonicalized_classes = (
        affine.AffineApplyOp,
        linalg.GenericOp,
        tensor.ExpandShapeOp,
        tensor.CollapseShapeOp,
    )
    cleanup_patterns = PatternSet(
        *get_canonicalization_patterns(*canonicalized_classes), fold_constant_transpose
    )
    patterns = (
        get_elementwise_fusion_patterns(control_fn)
        + get_reshape_by_expansion_patterns(control_fn)
        + cleanup_patterns
        + get_reshape_propagation_patterns(control_fn)
    )
    apply_patterns(root, patterns, rewriter, top_down=True, simplify_regions=simplify_regions)
