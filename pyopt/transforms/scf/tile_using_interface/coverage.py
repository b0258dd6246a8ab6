"""Proves that the slices of the iterations of a loop nest partition a tensor."""

from collections.abc import Sequence

from pyopt.analysis.affine_simplify import simplify_expr
from pyopt.analysis.value_bounds import are_equal
from pyopt.dialects import scf
from pyopt.dialects.affine import AffineApplyOp, AffineMaxOp, AffineMinOp
from pyopt.dialects.shaped import DimLike
from pyopt.dialects.slicing import OffsetSizeAndStrideOpInterface
from pyopt.interfaces.shapes import ValueDim
from pyopt.ir import (
    AffineConstant,
    AffineExpr,
    AffineSymbol,
    IntOrValue,
    Op,
    Value,
    fold_to_int_or_value,
    get_shape,
)


class _IndexExprBuilder:
    """Converts index values to affine expressions. Unlike value bounds, it keeps products of two symbols."""

    def __init__(self) -> None:
        self._symbols: list[Value | ValueDim] = []
        self._cache: dict[Value, AffineExpr] = {}

    def get_dim_expr(self, source: Value, dim: int) -> AffineExpr:
        if (static_size := get_shape(source.type)[dim]) is not None:
            return AffineConstant(static_size)
        value_dim = ValueDim(source, dim)
        equal_symbols = (
            symbol
            for symbol in self._symbols
            if isinstance(symbol, ValueDim) and are_equal(symbol, value_dim)
        )
        return self._get_symbol(next(equal_symbols, value_dim))

    def _get_symbol(self, symbol: Value | ValueDim) -> AffineExpr:
        if symbol not in self._symbols:
            self._symbols.append(symbol)
        return AffineSymbol(self._symbols.index(symbol))

    def get_expr(self, index_value: IntOrValue) -> AffineExpr:
        if isinstance(index_value := fold_to_int_or_value(index_value), int):
            return AffineConstant(index_value)
        if index_value not in self._cache:
            op = index_value.op
            if isinstance(op, AffineApplyOp):
                self._cache[index_value] = self.get_result_exprs(op)[0]
            elif isinstance(op, DimLike) and op.dimension is not None and get_shape(op.source.type):
                self._cache[index_value] = self.get_dim_expr(op.source, op.dimension)
            else:
                self._cache[index_value] = self._get_symbol(index_value)
        return self._cache[index_value]

    def get_result_exprs(self, op: AffineApplyOp | AffineMinOp | AffineMaxOp) -> list[AffineExpr]:
        operands, dim_count = list(map(self.get_expr, op.operands)), op.map.dim_count
        return [expr.replace(operands[:dim_count], operands[dim_count:]) for expr in op.map.results]


def _are_equal_exprs(lhs: AffineExpr, rhs: AffineExpr) -> bool:
    return (
        lhs is rhs
        or simplify_expr(lhs) is simplify_expr(rhs)
        or simplify_expr(lhs - rhs) is AffineConstant(0)
    )


def _get_full_tile_size(
    builder: _IndexExprBuilder, size: IntOrValue, remaining_size: AffineExpr
) -> AffineExpr | None:
    """Return `t` if `size` is `t`, `min(t, remaining_size)` or `max(0, min(t, remaining_size))`."""
    op = size.op if isinstance(size, Value) else None
    if isinstance(op, AffineMaxOp) and len(op.operands) == 1:
        if {*builder.get_result_exprs(op)} == {AffineConstant(0), builder.get_expr(op.operands[0])}:
            return _get_full_tile_size(builder, op.operands[0], remaining_size)
    if not isinstance(op, AffineMinOp):
        return builder.get_expr(size)
    other_exprs = [
        expr for expr in builder.get_result_exprs(op) if not _are_equal_exprs(expr, remaining_size)
    ]
    return other_exprs[0] if len(other_exprs) == 1 else None


def _get_loop_ranges(loop: Op) -> list[tuple[Value, IntOrValue, IntOrValue, IntOrValue]]:
    """Return the induction variable, lower bound, upper bound and step of each dimension of `loop`."""
    if isinstance(loop, scf.ForallOp):
        return list(zip(loop.induction_variables, loop.lower_bounds, loop.upper_bounds, loop.steps))
    assert isinstance(loop, scf.ForOp)
    return [(loop.induction_variable, loop.lower_bound, loop.upper_bound, loop.step)]


def _covers_dim(
    bounds: Sequence[AffineExpr], offset: AffineExpr, tile_size: AffineExpr, dim_size: AffineExpr
) -> bool:
    """Return whether the tiles at `offset` of a loop with `bounds` cover `[0, dim_size)` without overlap."""
    induction_variable, lower_bound, upper_bound, step = bounds
    if lower_bound is not AffineConstant(0):
        return False
    if (
        _are_equal_exprs(offset, induction_variable)
        and _are_equal_exprs(step, tile_size)
        and _are_equal_exprs(upper_bound, dim_size)
    ):
        return True
    if step is not AffineConstant(1) or not _are_equal_exprs(offset, induction_variable * tile_size):
        return False
    excess_size = simplify_expr(upper_bound * tile_size - dim_size)
    has_enough_tiles = isinstance(excess_size, AffineConstant) and excess_size.value >= 0
    return (
        has_enough_tiles
        or _are_equal_exprs(upper_bound, dim_size.ceildiv(tile_size))
        or _are_equal_exprs(tile_size, dim_size.ceildiv(upper_bound))
    )


def is_partition(loops: Sequence[Op], slice_op: OffsetSizeAndStrideOpInterface, source: Value) -> bool:
    """Return whether each element of `source` is in `slice_op` in exactly one iteration of `loops`."""
    if not slice_op.has_unit_strides or not all(isinstance(loop, scf.ForOp | scf.ForallOp) for loop in loops):
        return False
    builder = _IndexExprBuilder()
    unmatched_ranges = [
        list(map(builder.get_expr, bounds)) for loop in loops for bounds in _get_loop_ranges(loop)
    ]
    for dim, (slice_offset, size) in enumerate(zip(slice_op.offsets, slice_op.sizes)):
        offset, dim_size = builder.get_expr(slice_offset), builder.get_dim_expr(source, dim)
        if offset is AffineConstant(0) and _are_equal_exprs(builder.get_expr(size), dim_size):
            continue
        tile_size = _get_full_tile_size(builder, size, dim_size - offset)
        loop_range = tile_size and next(
            (bounds for bounds in unmatched_ranges if _covers_dim(bounds, offset, tile_size, dim_size)), None
        )
        if not loop_range:
            return False
        unmatched_ranges.remove(loop_range)
    return all(
        simplify_expr(upper_bound - lower_bound) is step
        for _, lower_bound, upper_bound, step in unmatched_ranges
    )


def is_same_slice(lhs: OffsetSizeAndStrideOpInterface, rhs: OffsetSizeAndStrideOpInterface) -> bool:
    """Return whether `lhs` and `rhs` provably have equal offsets, sizes and strides."""
    builder = _IndexExprBuilder()
    index_pairs = [
        index_pair for index_lists in zip(lhs.slice, rhs.slice) for index_pair in zip(*index_lists)
    ]
    return all(
        lhs_index is rhs_index or _are_equal_exprs(builder.get_expr(lhs_index), builder.get_expr(rhs_index))
        for lhs_index, rhs_index in index_pairs
    )
