"""The preconditions under which linalg ops are speculatable."""

from collections.abc import Sequence

from pyopt.analysis.inequalities import LinearExpr
from pyopt.analysis.speculation import has_sizes
from pyopt.analysis.value_bounds import ValueBoundsConstraintSet, are_equal
from pyopt.dialects import linalg
from pyopt.dialects.linalg.relayout import infer_packed_shape
from pyopt.dialects.linalg.structured import get_loop_operand_dims
from pyopt.interfaces.shapes import ValueDim
from pyopt.interfaces.speculation import ConditionallySpeculatable
from pyopt.ir import (
    AffineBinary,
    AffineConstant,
    AffineDim,
    AffineExpr,
)


@ConditionallySpeculatable.register(linalg.PackOp, linalg.UnPackOp)
def is_safe_relayout(op: linalg.RelayoutOp) -> bool:
    tile_sizes, shape = [tile or 0 for tile in op.constant_tiles], op.unpacked_type.shape
    if None in shape or min(tile_sizes, default=1) <= 0:
        return False
    requires_full_tiles = isinstance(op, linalg.PackOp) and op.padding_value is None
    if requires_full_tiles and any(
        (shape[dim] or 0) % tile for dim, tile in zip(op.inner_dims_pos, tile_sizes)
    ):
        return False
    packed_tensor = op.dest if isinstance(op, linalg.PackOp) else op.source
    return has_sizes(
        packed_tensor, infer_packed_shape(shape, tile_sizes, op.inner_dims_pos, op.outer_dims_perm)
    )


@ConditionallySpeculatable.register(linalg.StructuredOp)
def is_safe_structured_op(op: linalg.StructuredOp) -> bool:
    """Return whether the operands of `op` agree on each loop size, and all other subscripts are in bounds."""
    if not op.has_tensor_semantics:
        return False
    loop_sizes = []
    for size_sources in get_loop_operand_dims(op.indexing_maps):
        first_size, *other_sizes = [
            ValueDim(op.operands[operand_index], dim) for operand_index, dim in size_sources
        ]
        if not all(are_equal(first_size, size) for size in other_sizes):
            return False
        loop_sizes.append(first_size)
    for operand, indexing_map in zip(op.operands, op.indexing_maps):
        for dim, expr in enumerate(indexing_map.results):
            if not isinstance(expr, AffineDim):
                constraints = ValueBoundsConstraintSet()
                interval = _compute_interval(expr, [constraints.get_expr(size) - 1 for size in loop_sizes])
                last_index = constraints.get_expr(ValueDim(operand, dim)) - 1
                if interval is None or not (
                    constraints.is_nonnegative(interval[0])
                    and constraints.is_nonnegative(last_index - interval[1])
                ):
                    return False
    return True


def _compute_interval(
    expr: AffineExpr, last_indices: Sequence[LinearExpr]
) -> tuple[LinearExpr, LinearExpr] | None:
    """Return the bounds of `expr` for dimensions from 0 to `last_indices`, or `None` if it is not linear."""
    match expr:
        case AffineConstant(value=value):
            return LinearExpr(value), LinearExpr(value)
        case AffineDim(position=loop_index):
            return LinearExpr(0), last_indices[loop_index]
        case AffineBinary(operator="+"):
            lhs, rhs = _compute_interval(expr.lhs, last_indices), _compute_interval(expr.rhs, last_indices)
            return (lhs[0] + rhs[0], lhs[1] + rhs[1]) if lhs and rhs else None
        case AffineBinary(operator="*", rhs=AffineConstant(value=factor)):
            if interval := _compute_interval(expr.lhs, last_indices):
                scaled_lower, scaled_upper = interval[0] * factor, interval[1] * factor
                return (scaled_lower, scaled_upper) if factor >= 0 else (scaled_upper, scaled_lower)
    return None
