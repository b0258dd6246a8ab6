"""The affine dialect."""

lazy from pyopt.dialects.affine.arithmetic import (
    AffineApplyOp,
    AffineDelinearizeIndexOp,
    AffineLinearizeIndexOp,
    AffineMaxOp,
    AffineMinMaxOp,
    AffineMinOp,
)
lazy from pyopt.dialects.affine.control import AffineForOp, AffineIfOp, AffineParallelOp, AffineYieldOp
lazy from pyopt.dialects.affine.dma import AffineDmaStartOp, AffineDmaWaitOp
lazy from pyopt.dialects.affine.memory import (
    AffineLoadOp,
    AffinePrefetchOp,
    AffineStoreOp,
    AffineVectorLoadOp,
    AffineVectorStoreOp,
)

__all__ = [
    "AffineApplyOp",
    "AffineDelinearizeIndexOp",
    "AffineDmaStartOp",
    "AffineDmaWaitOp",
    "AffineForOp",
    "AffineIfOp",
    "AffineLinearizeIndexOp",
    "AffineLoadOp",
    "AffineMaxOp",
    "AffineMinMaxOp",
    "AffineMinOp",
    "AffineParallelOp",
    "AffinePrefetchOp",
    "AffineStoreOp",
    "AffineVectorLoadOp",
    "AffineVectorStoreOp",
    "AffineYieldOp",
]
