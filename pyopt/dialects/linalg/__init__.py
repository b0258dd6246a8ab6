"""The linalg dialect. Named ops without a class here are in `NAMED_OPS`."""

lazy from pyopt.dialects.linalg.contractions import (
    BatchMatmulOp,
    BatchReduceMatmulOp,
    ContractionOp,
    ContractOp,
    MatmulLike,
    MatmulOp,
)
lazy from pyopt.dialects.linalg.generic import BodyBuilder, GenericOp, build_body
lazy from pyopt.dialects.linalg.named import (
    CopyOp,
    ElementwiseOp,
    FillOp,
    IndexedOp,
    NamedOp,
    PointwiseOp,
    WindowOp,
)
lazy from pyopt.dialects.linalg.primitives import BroadcastOp, MapOp, ReduceOp, TransposeOp
lazy from pyopt.dialects.linalg.relayout import PackOp, RelayoutOp, UnPackOp, infer_packed_shape
lazy from pyopt.dialects.linalg.softmax import SoftmaxOp
lazy from pyopt.dialects.linalg.structured import (
    PARALLEL,
    REDUCTION,
    IndexOp,
    Maps,
    StructuredOp,
    YieldOp,
    get_loop_operand_dims,
    get_operand_shape,
    get_payload_type,
)
lazy from pyopt.dialects.linalg.table import NAMED_OPS, ConvolutionOp, PoolingOp

__all__ = [
    "NAMED_OPS",
    "PARALLEL",
    "REDUCTION",
    "BatchMatmulOp",
    "BatchReduceMatmulOp",
    "BodyBuilder",
    "BroadcastOp",
    "ContractOp",
    "ContractionOp",
    "ConvolutionOp",
    "CopyOp",
    "ElementwiseOp",
    "FillOp",
    "GenericOp",
    "IndexOp",
    "IndexedOp",
    "MapOp",
    "Maps",
    "MatmulLike",
    "MatmulOp",
    "NamedOp",
    "PackOp",
    "PointwiseOp",
    "PoolingOp",
    "ReduceOp",
    "RelayoutOp",
    "SoftmaxOp",
    "StructuredOp",
    "TransposeOp",
    "UnPackOp",
    "WindowOp",
    "YieldOp",
    "build_body",
    "get_loop_operand_dims",
    "get_operand_shape",
    "get_payload_type",
    "infer_packed_shape",
]

SEARCH_ORDER = ("table",)
"""Looking up an op without an exported class imports this module first."""
