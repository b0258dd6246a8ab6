"""The value bounds models of arith ops."""

from pyopt.dialects import arith
from pyopt.interfaces.value_bounds import IndexExpr, MinMaxExpr, ValueBoundsOpInterface
from pyopt.ir import AffineMap, AffineSymbol, Op

_LHS, _RHS = AffineSymbol(0), AffineSymbol(1)
_AFFINE_MAPS = {
    arith.AddIOp.name: AffineMap(0, 2, [_LHS + _RHS]),
    arith.SubIOp.name: AffineMap(0, 2, [_LHS - _RHS]),
    arith.MulIOp.name: AffineMap(0, 2, [_LHS * _RHS]),
    arith.FloorDivSIOp.name: AffineMap(0, 2, [_LHS // _RHS]),
}
_IDENTITY_MAP = AffineMap(0, 2, [_LHS, _RHS])


@ValueBoundsOpInterface.register(arith.AddIOp, arith.SubIOp, arith.MulIOp, arith.FloorDivSIOp)
def get_binary_expr(op: Op, result_index: int) -> IndexExpr:
    return MinMaxExpr(_AFFINE_MAPS[op.name], op.operands)


@ValueBoundsOpInterface.register(arith.MinSIOp, arith.MaxSIOp)
def get_min_max_expr(op: Op, result_index: int) -> IndexExpr:
    return MinMaxExpr(_IDENTITY_MAP, op.operands, is_max=isinstance(op, arith.MaxSIOp))
