"""Raises `memref.load` and `memref.store` with affine indices to affine ops."""

from pyopt.analysis.affine_compose import MapBuilder, canonicalize_map_and_operands
from pyopt.dialects import arith, memref
from pyopt.dialects.affine import AffineLoadOp, AffineStoreOp
from pyopt.dialects.affine.scopes import MAX_SYMBOL_STEPS, get_affine_scope, is_valid_dim, is_valid_symbol
from pyopt.ir import AffineConstant, AffineExpr, Op, Value, fold_to_int_or_value
from pyopt.rewrite import Rewriter


def raise_access(op: memref.LoadOp | memref.StoreOp, rewriter: Rewriter) -> None:
    """Replace `op` by an affine load or store if each index is an affine function of dimensions and symbols.

    %k = arith.addi %i, %j; memref.load %A[%k]    ->    affine.load %A[%i + %j]
    """
    builder, scope, budget = MapBuilder(), get_affine_scope(op), 0

    def build_expr(value: Value) -> AffineExpr | None:
        nonlocal budget
        if isinstance(constant := fold_to_int_or_value(value), int):
            return AffineConstant(constant)
        if isinstance(value.op, arith.AddIOp | arith.SubIOp | arith.MulIOp) and budget:
            budget -= 1
            lhs, rhs = map(build_expr, value.op.operands)
            if lhs and rhs and not isinstance(value.op, arith.MulIOp):
                return lhs + rhs if isinstance(value.op, arith.AddIOp) else lhs - rhs
            if lhs and rhs and (lhs.is_symbolic or rhs.is_symbolic):
                return lhs * rhs
        if is_valid_symbol(value, scope, MAX_SYMBOL_STEPS):
            return builder.add_operand(value, True)
        return builder.add_operand(value, False) if is_valid_dim(value, scope) else None

    exprs = []
    for index in op.indices:
        budget = MAX_SYMBOL_STEPS
        if (expr := build_expr(index)) is None:
            return
        exprs.append(expr)
    affine_map, operands = canonicalize_map_and_operands(*builder.build_value_map(exprs))
    affine_op = (
        AffineLoadOp(op.memref, operands, map=affine_map)
        if isinstance(op, memref.LoadOp)
        else AffineStoreOp(op.operands[0], op.memref, operands, map=affine_map)
    )
    rewriter.before(op).replace_with(op, affine_op)


def raise_accesses(root: Op, rewriter: Rewriter) -> None:
    """Raise each `memref.load` and `memref.store` under `root` whose indices allow it."""
    for op in root.walk_materialized():
        if isinstance(op, memref.LoadOp | memref.StoreOp):
            raise_access(op, rewriter)
