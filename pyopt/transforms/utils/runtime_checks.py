"""The run-time checks that the memref and tensor ops share."""

from collections.abc import Sequence
from functools import reduce

from pyopt.dialects import arith
from pyopt.dialects.shaped import DimLike
from pyopt.dialects.slicing import OffsetSizeAndStrideOpInterface
from pyopt.interfaces.runtime_verification import RuntimeChecks
from pyopt.ir import IntOrValue, Op, ShapedType, Value
from pyopt.rewrite import Rewriter
from pyopt.transforms.affine.builders import get_or_create_index_values
from pyopt.transforms.utils.shapes import create_folded_dim, get_shaped_op_class


def create_comparison(rewriter: Rewriter, predicate: str, lhs: IntOrValue, rhs: IntOrValue) -> Value:
    operands = get_or_create_index_values(rewriter, (lhs, rhs))
    return rewriter.create_or_fold(arith.CmpIOp(*operands, predicate=predicate))


def create_disjunction(rewriter: Rewriter, conditions: Sequence[Value]) -> Value:
    return reduce(lambda lhs, rhs: rewriter.create_or_fold(arith.OrIOp(lhs, rhs)), conditions)


def _create_bounds_check(rewriter: Rewriter, value: IntOrValue, limit: IntOrValue) -> Value:
    """Return the condition that `value` is non-negative and less than `limit`."""
    is_nonnegative = create_comparison(rewriter, "sge", value, 0)
    return rewriter.create_or_fold(
        arith.AndIOp(is_nonnegative, create_comparison(rewriter, "slt", value, limit))
    )


def _create_rank(rewriter: Rewriter, value: Value) -> IntOrValue:
    if isinstance(value.type, ShapedType):
        return value.type.rank
    return rewriter.value(get_shaped_op_class(value.type, "rank")(value))


def check_indices(container: Value, indices: Sequence[Value], rewriter: Rewriter) -> RuntimeChecks:
    """Check that the element of `container` at `indices` exists."""
    conditions = [
        _create_bounds_check(rewriter, value, create_folded_dim(rewriter, container, dim))
        for dim, value in enumerate(indices)
    ]
    if conditions:
        yield (
            reduce(lambda lhs, rhs: rewriter.create_or_fold(arith.AndIOp(lhs, rhs)), conditions),
            "out-of-bounds access",
        )


def check_dim(op: DimLike, rewriter: Rewriter) -> RuntimeChecks:
    """Check that the dimension that `op` reads exists."""
    yield (
        _create_bounds_check(rewriter, op.index, _create_rank(rewriter, op.source)),
        "index is out of bounds",
    )


def check_cast_shape(op: Op, rewriter: Rewriter) -> RuntimeChecks:
    """Check that the operand of the cast `op` has the rank and the static sizes of its result type."""
    source, result_type = op.operands[0], op.results[0].type
    if not isinstance(result_type, ShapedType):
        return
    if not isinstance(source.type, ShapedType):
        yield (
            create_comparison(rewriter, "eq", _create_rank(rewriter, source), result_type.rank),
            "rank mismatch",
        )
    for dim, size in enumerate(result_type.shape):
        if size is not None and not (isinstance(source.type, ShapedType) and source.type.shape[dim] == size):
            (dim_index,) = get_or_create_index_values(rewriter, [dim])
            actual_size = rewriter.value(get_shaped_op_class(source.type, "dim")(source, dim_index))
            yield create_comparison(rewriter, "eq", actual_size, size), f"size mismatch of dim {dim}"


def check_slice(op: OffsetSizeAndStrideOpInterface, rewriter: Rewriter) -> RuntimeChecks:
    """Check that the slice of `op` is within its base. A slice without elements may lie anywhere.

    Tiling creates such slices past the end, for a thread that gets no element and for an empty loop.
    """
    if not op.sizes:
        return
    op_label = "subview" if op.dialect == "memref" else op.name.partition(".")[2]
    is_empty = create_disjunction(rewriter, [create_comparison(rewriter, "eq", size, 0) for size in op.sizes])
    for dim, parameters in enumerate(zip(op.offsets, op.sizes, op.strides)):
        offset, size, stride, constant_one = get_or_create_index_values(rewriter, (*parameters, 1))
        dim_size = create_folded_dim(rewriter, op.base, dim)
        offset_check = _create_bounds_check(rewriter, offset, dim_size)
        yield create_disjunction(rewriter, [is_empty, offset_check]), f"offset {dim} is out-of-bounds"
        span = rewriter.create_or_fold(
            arith.MulIOp(rewriter.create_or_fold(arith.SubIOp(size, constant_one)), stride)
        )
        last_check = _create_bounds_check(
            rewriter, rewriter.create_or_fold(arith.AddIOp(offset, span)), dim_size
        )
        yield (
            create_disjunction(rewriter, [is_empty, last_check]),
            f"{op_label} runs out-of-bounds along dimension {dim}",
        )
