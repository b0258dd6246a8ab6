"""The integer range models of the ops that apply an affine map."""

from collections.abc import Sequence

from pyopt.analysis.int_range_arithmetic import infer_affine_map
from pyopt.dialects.affine import AffineApplyOp, AffineMaxOp, AffineMinOp
from pyopt.interfaces.int_range import InferIntRangeInterface, IntRange
from pyopt.ir import Value


@InferIntRangeInterface.register(AffineApplyOp, AffineMinOp, AffineMaxOp)
def _infer_map_range(
    op: AffineApplyOp | AffineMinOp | AffineMaxOp, result: Value, ranges: Sequence[IntRange]
) -> IntRange:
    return infer_affine_map(op.map, ranges, isinstance(op, AffineMaxOp))
