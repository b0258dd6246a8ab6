"""Patterns that simplify ops with the bounds and iter args of loops."""

from pyopt.analysis.destinations import get_iter_arg_owner, get_same_shape_source
from pyopt.analysis.value_bounds import MAX_SHAPE_STEPS
from pyopt.dialects.affine import AffineMinMaxOp
from pyopt.dialects.shaped import DimLike
from pyopt.rewrite import PatternSet, Rewriter, pattern
from pyopt.transforms.affine.simplify_by_bounds import simplify_min_max


@pattern(AffineMinMaxOp)
def simplify_min_max_in_loop(op: AffineMinMaxOp, rewriter: Rewriter) -> bool:
    return simplify_min_max(op, rewriter)


@pattern(DimLike)
def fold_dim_of_iter_arg(op: DimLike, rewriter: Rewriter) -> bool:
    """Replace `op`, a `dim` of an iter arg or loop result, by the init's `dim` if the shape is invariant."""
    source = op.source
    for _ in range(MAX_SHAPE_STEPS):
        if get_iter_arg_owner(source) is None or (init := get_same_shape_source(source)) is None:
            break
        source = init
    else:
        return False
    if source is op.source:
        return False
    rewriter.update(op, source=source)
    return True


LOOP_CANONICALIZATION = PatternSet(simplify_min_max_in_loop, fold_dim_of_iter_arg)
