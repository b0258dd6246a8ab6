"""Folds of vector ops whose operands are constants."""

from collections.abc import Iterator, Sequence

from pyopt.dialects import arith, ub, vector
from pyopt.dialects.indexing_utils import get_static_indices
from pyopt.dialects.vector.common import get_vector_type
from pyopt.ir import (
    DenseElementsAttr,
    FloatAttr,
    IntegerAttr,
    ScalarAttr,
    Type,
    Value,
    VectorType,
    get_bit_width,
    get_shape,
    get_splat_attr,
)
from pyopt.ir.elements import get_element_byte_size, pack_scalars
from pyopt.rewrite import Rewriter, canonical, register_fold
from pyopt.rewrite.patterns import FoldResult
from pyopt.transforms.vector.builder import iterate_positions, linearize
from pyopt.transforms.vector.masks import MAX_FOLDED_LANES
lazy from pyopt.transforms.tensor.splats import get_splat_value

MAX_DUPLICATED_LANES = 256
"""Elements of a constant with several uses that the fold of an insertion may copy."""


def get_scalar_constant(value: Value) -> ScalarAttr | None:
    """Return the attribute of `value` if it is a scalar constant, or `None`."""
    return constant if isinstance(constant := value.constant, IntegerAttr | FloatAttr) else None


def _is_foldable_type(value_type: Type) -> bool:
    return (
        isinstance(value_type, VectorType)
        and not value_type.is_scalable
        and value_type.element_count <= MAX_FOLDED_LANES
    )


def _get_expanded_data(value: Value) -> bytes | None:
    """Return the bytes of all elements of the scalar or vector constant `value`, or `None`."""
    if (scalar := get_scalar_constant(value)) is not None:
        return pack_scalars(VectorType([1], value.type), [scalar])
    constant = value.constant
    if not isinstance(constant, DenseElementsAttr) or not _is_foldable_type(constant.type):
        return None
    return constant.data * constant.type.element_count if constant.is_splat else constant.data


def _iterate_row_ranges(base: VectorType, offsets: Sequence[int], shape: Sequence[int]) -> Iterator[slice]:
    """Yield the byte range in `base` of each row of the slice of `shape` at `offsets`."""
    element_size = get_element_byte_size(base)
    sizes = [*[1] * (base.rank - len(shape)), *shape] or [1]
    for position in iterate_positions(sizes[:-1]):
        start_offset = (linearize(offsets, base.shape) + linearize(position, base.shape)) * element_size
        yield slice(start_offset, start_offset + sizes[-1] * element_size)


@register_fold(vector.ExtractStridedSliceOp)
def _fold_slice_of_constant(op: vector.ExtractStridedSliceOp) -> FoldResult:
    if (data := _get_expanded_data(op.source)) is None:
        return None
    result_type = get_vector_type(op.result)
    row_ranges = _iterate_row_ranges(get_vector_type(op.source), op.offsets, result_type.shape)
    return DenseElementsAttr(result_type, b"".join([data[row_range] for row_range in row_ranges]))


@register_fold(vector.InsertOp, vector.InsertStridedSliceOp)
def _fold_insertion_into_constant(op: vector.InsertOp | vector.InsertStridedSliceOp) -> FoldResult:
    if op.dest.constant is None or op.value_to_store.constant is None:
        return None
    result_type = get_vector_type(op.result)
    offsets = get_static_indices(op.position) if isinstance(op, vector.InsertOp) else op.offsets
    if offsets is None or -1 in offsets:
        return None
    if result_type.element_count > MAX_DUPLICATED_LANES and len(op.dest.uses) > 1:
        return None
    source, dest = _get_expanded_data(op.value_to_store), _get_expanded_data(op.dest)
    if source is None or dest is None:
        return None
    data, start_offset = bytearray(dest), 0
    source_shape = [size or 1 for size in get_shape(op.value_to_store.type)]
    for row_range in _iterate_row_ranges(result_type, offsets, source_shape):
        data[row_range] = source[
            start_offset : (start_offset := start_offset + row_range.stop - row_range.start)
        ]
    return DenseElementsAttr(result_type, bytes(data))


@register_fold(vector.ShuffleOp)
def _fold_shuffle_of_constants(op: vector.ShuffleOp) -> FoldResult:
    """Fold `op`, a 1-D shuffle of constants. A poison lane takes element 0 of the first constant."""
    defined_operands = [operand for operand in op.operands if operand.constant is not ub.POISON]
    if not defined_operands:
        return ub.POISON
    if get_vector_type(op.v1).rank != 1 or None in map(_get_expanded_data, defined_operands):
        return None
    result_type = get_vector_type(op.result)
    size = get_element_byte_size(result_type)
    default_bytes = (_get_expanded_data(defined_operands[0]) or b"")[:size]
    if not all(_is_foldable_type(operand.type) for operand in op.operands):
        return None
    data = b"".join(
        [
            _get_expanded_data(operand) or default_bytes * get_vector_type(operand).shape[0]
            for operand in op.operands
        ]
    )
    lanes = [default_bytes if lane < 0 else data[lane * size : (lane + 1) * size] for lane in op.mask]
    return DenseElementsAttr(result_type, b"".join(lanes))


@register_fold(vector.FromElementsOp)
def _fold_from_constant_elements(op: vector.FromElementsOp) -> FoldResult:
    scalars = []
    for element in op.elements:
        if (scalar := get_scalar_constant(element)) is None:
            return None
        scalars.append(scalar)
    return DenseElementsAttr.from_scalars(get_vector_type(op.result), scalars)


@register_fold(vector.BitCastOp)
def _fold_bitcast_of_splat(op: vector.BitCastOp) -> FoldResult:
    """Fold `op`, a bitcast of a splat to elements whose width is a multiple of the source's."""
    scalar, result_type = get_splat_value(op.source), get_vector_type(op.result)
    source_width, result_width = get_bit_width(op.source.type), get_bit_width(result_type)
    if scalar is None or not source_width or result_width % source_width:
        return None
    if not all(hasattr(get_vector_type(value).element_type, "width") for value in (op.source, op.result)):
        return None
    bits = scalar.bits if isinstance(scalar, FloatAttr) else scalar.unsigned
    repeated_bits = sum(bits << shift for shift in range(0, result_width, source_width))
    return DenseElementsAttr(
        result_type, repeated_bits.to_bytes(get_element_byte_size(result_type), "little")
    )


def _evaluate_step_comparison(op: arith.CmpIOp, step: Value) -> bool | None:
    """Return the value of all lanes of `op`, which compares `step` with a splat, or `None` if they differ."""
    is_step_lhs, last_lane = op.lhs is step, get_vector_type(step).shape[0] - 1
    splat = get_splat_value(op.rhs if is_step_lhs else op.lhs)
    if not isinstance(splat, IntegerAttr) or (bound := splat.signed) < 0:
        return None
    if op.predicate in ("eq", "ne"):
        return op.predicate == "ne" if bound > last_lane else None
    differences = [lane - bound if is_step_lhs else bound - lane for lane in (0, last_lane)]
    first_result, last_result = [
        {"ult": delta < 0, "ule": delta <= 0, "ugt": delta > 0, "uge": delta >= 0}.get(op.predicate)
        for delta in differences
    ]
    return first_result if first_result == last_result else None


@canonical(vector.StepOp)
def fold_comparisons_of_step(op: vector.StepOp, rewriter: Rewriter) -> bool:
    """Replace each comparison of `op` with a splat by a constant, if all lanes have the same result."""
    if get_vector_type(op.result).is_scalable:
        return False
    is_changed = False
    for user in dict.fromkeys([user for user, _ in op.result.uses]):
        if (
            isinstance(user, arith.CmpIOp)
            and (comparison_result := _evaluate_step_comparison(user, op.result)) is not None
        ):
            result_type = user.result.type
            constant = rewriter.before(user).create_constant(
                get_splat_attr(comparison_result, result_type), result_type
            )
            rewriter.replace(user, [constant])
            is_changed = True
    return is_changed
