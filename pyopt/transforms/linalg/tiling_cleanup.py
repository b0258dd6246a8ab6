"""The canonicalization patterns that run after tiling."""

from pyopt.dialects import affine, linalg, memref, scf, tensor
from pyopt.ir import Op, registry
from pyopt.rewrite import PatternSet
from pyopt.rewrite.patterns import get_canonicalization_patterns
from pyopt.transforms.linalg.canonicalize import fills
from pyopt.transforms.tensor.canonicalize import sizes

_ROOTS: tuple[type[Op], ...] = (
    affine.AffineApplyOp,
    affine.AffineForOp,
    affine.AffineMinOp,
    affine.AffineMaxOp,
    memref.SubViewOp,
    memref.ViewOp,
    scf.ForOp,
    scf.ParallelOp,
    tensor.CastOp,
    tensor.EmptyOp,
    tensor.ExtractSliceOp,
    tensor.InsertSliceOp,
    tensor.PadOp,
)


def get_tiling_cleanup_patterns() -> PatternSet:
    """Return the canonicalization patterns of linalg ops and of the ops that tiling creates."""
    linalg_ops = registry.get_loaded_ops(linalg.GenericOp.dialect)
    user_rooted_patterns = (
        sizes.fold_dim_of_empty,
        fills.fold_concat_of_fills,
        fills.fold_extract_of_fill,
        fills.fold_reshape_of_fill,
    )
    return PatternSet(*get_canonicalization_patterns(*_ROOTS, *linalg_ops), *user_rooted_patterns)
