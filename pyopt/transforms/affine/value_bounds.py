"""The value bounds models of affine ops."""

from pyopt.dialects import affine
from pyopt.interfaces.value_bounds import IndexExpr, MinMaxExpr, RangeExpr, ValueBoundsOpInterface


@ValueBoundsOpInterface.register(affine.AffineApplyOp, affine.AffineMinMaxOp)
def get_map_expr(op: affine.AffineApplyOp | affine.AffineMinMaxOp, result_index: int) -> IndexExpr:
    return MinMaxExpr(op.map, op.operands, is_max=isinstance(op, affine.AffineMaxOp))


@ValueBoundsOpInterface.register(affine.AffineDelinearizeIndexOp)
def get_basis_range(op: affine.AffineDelinearizeIndexOp, result_index: int) -> IndexExpr | None:
    """Return the range that the basis of `op` implies for `result_index`. The outermost is unbounded."""
    return RangeExpr(0, op.effective_basis[result_index - 1]) if result_index else None
