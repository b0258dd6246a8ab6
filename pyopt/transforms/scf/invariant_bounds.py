"""Upper bounds of sizes that hold in all iterations of the enclosing `scf.for` loops."""

from collections.abc import Sequence

from pyopt.analysis.affine_compose import compose_map_and_operands
from pyopt.dialects import scf
from pyopt.dialects.affine import AffineApplyOp, AffineMaxOp, AffineMinOp
from pyopt.ir import (
    AffineBinary,
    AffineConstant,
    AffineDim,
    AffineExpr,
    AffineSymbol,
    IntOrValue,
    Op,
    TransformError,
    Value,
)
from pyopt.ir.effects import is_memory_effect_free

_MAX_VISITED_VALUES = 64


def get_enclosing_loops(op: Op, loop_count: int) -> list[scf.ForOp]:
    """Return the `loop_count` loops around `op`, innermost first. Raise `TransformError` if it has fewer."""
    loops = [ancestor for ancestor in op.iter_ancestors() if isinstance(ancestor, scf.ForOp)]
    if not 0 <= loop_count <= len(loops):
        raise TransformError(
            f"expected {loop_count} enclosing 'scf.for' loops, but got {len(loops)}", op.location
        )
    return loops[:loop_count]


class InvariantBound:
    """An upper bound of `size` in all iterations of `loops`, as an expression of `symbols`."""

    def __init__(self, size: IntOrValue, loops: Sequence[scf.ForOp]) -> None:
        self._loops = {loop.induction_variable: loop for loop in loops}
        self._outermost = loops[-1]
        self._visit_count = 0
        self.symbols: list[Value] = []
        expr = AffineConstant(size) if isinstance(size, int) else self._bound_value(size, is_upper=True)
        if expr is None:
            raise TransformError(
                f"no upper bound of a size is known that is independent of the loops: {size!r}"
            )
        self.expr = expr

    def _bound_value(self, value: Value, is_upper: bool) -> AffineExpr | None:
        if not may_vary(value, self._outermost):
            if value not in self.symbols:
                self.symbols.append(value)
            return AffineSymbol(self.symbols.index(value))
        self._visit_count += 1
        if self._visit_count > _MAX_VISITED_VALUES:
            return None
        if (loop := self._loops.get(value)) is not None:
            bound = self._bound_value(loop.upper_bound if is_upper else loop.lower_bound, is_upper)
            return bound - 1 if bound is not None and is_upper else bound
        op = value.op
        if not isinstance(op, AffineApplyOp | AffineMinOp | AffineMaxOp):
            return None
        if isinstance(op, AffineMaxOp if is_upper else AffineMinOp):
            return None
        affine_map, operands = compose_map_and_operands(op.map, op.operands)
        for operand in operands:
            if not may_vary(operand, self._outermost):
                self._bound_value(operand, is_upper)
        dims, symbols = operands[: affine_map.dim_count], operands[affine_map.dim_count :]
        # Each result of a minimum is an upper bound. A constant one yields a static shape.
        exprs = sorted(affine_map.results, key=lambda expr: not isinstance(expr, AffineConstant))
        bounds = (self._bound_expr(expr, dims, symbols, is_upper) for expr in exprs)
        return next((bound for bound in bounds if bound is not None), None)

    def _bound_expr(
        self, expr: AffineExpr, dims: Sequence[Value], symbols: Sequence[Value], is_upper: bool
    ) -> AffineExpr | None:
        if isinstance(expr, AffineDim | AffineSymbol):
            return self._bound_value(
                (dims if isinstance(expr, AffineDim) else symbols)[expr.position], is_upper
            )
        if not isinstance(expr, AffineBinary):
            return expr
        if expr.operator == "+":
            lhs, rhs = (self._bound_expr(term, dims, symbols, is_upper) for term in (expr.lhs, expr.rhs))
            return None if lhs is None or rhs is None else lhs + rhs
        if not isinstance(expr.rhs, AffineConstant) or (expr.operator != "*" and expr.rhs.value <= 0):
            return None
        factor = expr.rhs.value
        if expr.operator == "mod":
            return AffineConstant(factor - 1 if is_upper else 0)
        if (lhs := self._bound_expr(expr.lhs, dims, symbols, is_upper == (factor > 0))) is None:
            return None
        if expr.operator == "*":
            return lhs * factor
        return lhs // factor if expr.operator == "floordiv" else lhs.ceildiv(factor)


def may_vary(size: IntOrValue, loop: scf.ForOp) -> bool:
    """Return whether `size` may differ between the iterations of `loop` or of a loop in it."""
    worklist = [size] if isinstance(size, Value) else []
    for visit_count, value in enumerate(worklist):
        if loop.contains(value):
            op = value.op
            if op is None or op.regions or not is_memory_effect_free(op) or visit_count > _MAX_VISITED_VALUES:
                return True
            worklist += op.operands
    return False
