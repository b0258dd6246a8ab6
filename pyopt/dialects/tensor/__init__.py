"""The tensor dialect."""

lazy from pyopt.dialects.tensor.access import DimOp, ExtractOp, GatherOp, InsertOp, RankOp, ScatterOp
lazy from pyopt.dialects.tensor.creation import (
    DynamicallySizedOp,
    EmptyOp,
    FromElementsOp,
    GenerateOp,
    PadOp,
    SplatOp,
    YieldOp,
    infer_padded_shape,
)
lazy from pyopt.dialects.tensor.reshapes import (
    BitcastOp,
    CastOp,
    CollapseShapeOp,
    ConcatOp,
    ExpandShapeOp,
    ReshapeOp,
)
lazy from pyopt.dialects.tensor.slices import (
    ExtractSliceOp,
    InsertSliceLike,
    InsertSliceOp,
    ParallelInsertSliceOp,
    infer_slice_result_type,
)

__all__ = [
    "BitcastOp",
    "CastOp",
    "CollapseShapeOp",
    "ConcatOp",
    "DimOp",
    "DynamicallySizedOp",
    "EmptyOp",
    "ExpandShapeOp",
    "ExtractOp",
    "ExtractSliceOp",
    "FromElementsOp",
    "GatherOp",
    "GenerateOp",
    "InsertOp",
    "InsertSliceLike",
    "InsertSliceOp",
    "PadOp",
    "ParallelInsertSliceOp",
    "RankOp",
    "ReshapeOp",
    "ScatterOp",
    "SplatOp",
    "YieldOp",
    "infer_padded_shape",
    "infer_slice_result_type",
]
