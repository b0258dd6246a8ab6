"""The preconditions under which tensor ops are speculatable."""

import math

from pyopt.analysis.speculation import has_sizes, is_in_bounds
from pyopt.analysis.subsets import SubsetAccess
from pyopt.analysis.value_bounds import ValueBoundsConstraintSet, is_less_or_equal
from pyopt.dialects import tensor
from pyopt.dialects.reassociation import CollapseLike, ExpandLike
from pyopt.dialects.slicing import OffsetSizeAndStrideOpInterface
from pyopt.interfaces.shapes import ValueDim
from pyopt.interfaces.speculation import ConditionallySpeculatable
from pyopt.ir import (
    Op,
    ShapedType,
    fold_to_int_or_value,
    get_shape,
)


@ConditionallySpeculatable.register(tensor.EmptyOp, tensor.SplatOp, tensor.GenerateOp)
def has_nonnegative_sizes(op: tensor.EmptyOp | tensor.SplatOp | tensor.GenerateOp) -> bool:
    return all(is_less_or_equal(0, size) for size in op.dynamic_sizes)


@ConditionallySpeculatable.register(tensor.ExtractOp, tensor.InsertOp)
def is_safe_element_access(op: tensor.ExtractOp | tensor.InsertOp) -> bool:
    container = op.dest if isinstance(op, tensor.InsertOp) else op.tensor
    return all(is_in_bounds(container, dim, subscript) for dim, subscript in enumerate(op.indices))


@ConditionallySpeculatable.register(tensor.ExtractSliceOp, tensor.InsertSliceOp)
def is_safe_slice(op: OffsetSizeAndStrideOpInterface) -> bool:
    access = SubsetAccess(op, op.base, op.slice_value, *op.slice, None)
    return access.is_in_bounds(op.base) and (
        not access.is_write or has_sizes(op.slice_value, op.reduced_sizes)
    )


@ConditionallySpeculatable.register(tensor.CastOp, tensor.BitcastOp)
def is_safe_cast(op: Op) -> bool:
    source, result_type = op.operands[0], op.results[0].type
    if not isinstance(result_type, ShapedType):
        return True
    return isinstance(source.type, ShapedType) and has_sizes(source, result_type.shape)


@ConditionallySpeculatable.register(tensor.CollapseShapeOp)
def is_safe_collapse(op: CollapseLike) -> bool:
    return bool(op.reassociation) or has_sizes(op.src, [1] * len(get_shape(op.src.type)))


@ConditionallySpeculatable.register(tensor.ExpandShapeOp)
def is_safe_expansion(op: ExpandLike) -> bool:
    sizes = list(map(fold_to_int_or_value, op.output_shape))
    for size, static_size in zip(sizes, get_shape(op.result.type)):
        if not is_less_or_equal(0, size) or static_size not in (None, size):
            return False
    for dim, dim_group in enumerate(op.reassociation):
        factors = [sizes[result_dim] for result_dim in dim_group]
        dynamic_factors = [factor for factor in factors if not isinstance(factor, int)]
        constraints, static_product = (
            ValueBoundsConstraintSet(),
            math.prod([factor for factor in factors if isinstance(factor, int)]),
        )
        difference = constraints.get_expr(
            dynamic_factors[0] if dynamic_factors else 1
        ) * static_product - constraints.get_expr(ValueDim(op.src, dim))
        if len(dynamic_factors) > 1 or not (
            constraints.is_nonnegative(difference) and constraints.is_nonnegative(-difference)
        ):
            return False
    return bool(op.reassociation) or all(size == 1 for size in sizes)


@ConditionallySpeculatable.register(tensor.PadOp)
def is_safe_pad(op: tensor.PadOp) -> bool:
    for dim, (low_padding, high_padding, size) in enumerate(zip(op.low, op.high, get_shape(op.result.type))):
        constraints = ValueBoundsConstraintSet()
        nonnegative_exprs = [constraints.get_expr(low_padding), constraints.get_expr(high_padding)]
        if size is not None:
            difference = (
                constraints.get_expr(ValueDim(op.source, dim))
                + constraints.get_expr(low_padding)
                + constraints.get_expr(high_padding)
                - size
            )
            nonnegative_exprs += difference, -difference
        if not all(map(constraints.is_nonnegative, nonnegative_exprs)):
            return False
    return True


@ConditionallySpeculatable.register(tensor.ConcatOp)
def has_static_operands(op: Op) -> bool:
    """Return whether all operand shapes of `op` are static, so that the verifier has compared them."""
    return all(None not in get_shape(value.type) for value in op.operands)
