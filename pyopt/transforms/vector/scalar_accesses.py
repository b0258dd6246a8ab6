"""Lowers masked vector accesses to scalar ones, where LLVM's intrinsics would compute wrong addresses."""

from collections.abc import Iterator

from pyopt.dialects import arith, memref, vector
from pyopt.dialects.vector.common import get_vector_type
from pyopt.ir import IntOrValue, MemRefType, Op, Value, index
from pyopt.rewrite import Rewriter, pattern
from pyopt.transforms.affine.builders import get_or_create_index_value
from pyopt.transforms.vector.builder import VectorBuilder, check_unrolling, get_masking_op
lazy from pyopt.dialects.memref.layouts import compute_contiguous_strides, get_strided_layout
lazy from pyopt.transforms.utils.shapes import create_folded_dim, create_index_cast_if_needed
lazy from pyopt.transforms.vector.transfer_utils import (
    has_contiguous_inner_dim,
    has_sub_byte_elements,
    has_unit_inner_stride,
)

MASKED_ACCESSES = (
    vector.MaskedLoadOp,
    vector.MaskedStoreOp,
    vector.ExpandLoadOp,
    vector.CompressStoreOp,
    vector.GatherOp,
    vector.ScatterOp,
)
"""Their operands are a base, its indices, maybe a vector of offsets, a mask and a vector of data."""


def has_linear_addresses(op: Op) -> bool:
    """Return whether the elements that the masked access `op` addresses are contiguous in memory.

    Sub-byte integers count as contiguous, because the conversion to LLVM accesses them as bytes.
    """
    base = op.operands[0]
    if not (has_unit_inner_stride if has_sub_byte_elements(base) else has_contiguous_inner_dim)(base):
        return False
    vector_type = base.type_as(MemRefType)
    if vector_type.layout is None or not isinstance(op, vector.GatherOp | vector.ScatterOp):
        return True
    # The offsets of a gather or scatter continue into the next rows.
    strides = compute_contiguous_strides(vector_type.shape)
    return None not in strides and list(get_strided_layout(vector_type).strides) == strides


def add_index(builder: VectorBuilder, start: Value, step: IntOrValue) -> Value:
    """Return `start + step`, folded if possible."""
    return builder.rewriter.create_or_fold(
        arith.AddIOp(start, get_or_create_index_value(builder.rewriter, step))
    )


@pattern(*MASKED_ACCESSES)
def scalarize_masked_access(op: Op, rewriter: Rewriter) -> bool:
    """Replace a 1-D masked access without linear addresses by one conditional scalar access per lane.

    maskedstore %m[%i], %mask, %v    ->    if %mask[0] { store %v[0], %m[%i] }
                                           if %mask[1] { store %v[1], %m[%i + 1] }
    """
    base, *_, mask, data = op.operands
    vector_type, builder = get_vector_type(data), VectorBuilder(rewriter)
    if (
        not isinstance(base.type, MemRefType)
        or vector_type.rank != 1
        or vector_type.is_scalable
        or get_masking_op(op)
    ):
        return False
    if has_linear_addresses(op):
        return False
    check_unrolling(op, vector_type.shape)
    result = data
    for lane, lane_offset in enumerate(_compute_distances(op, builder)):
        is_active, element = builder.extract(mask, lane), builder.extract(data, lane)
        if op.results:
            result = builder.insert(_load_if(op, builder, is_active, lane_offset, element), result, lane)
        else:
            _store_if(op, builder, is_active, lane_offset, element)
    return builder.replace(op, result) if op.results else builder.replace(op)


def _load_if(
    op: Op, builder: VectorBuilder, is_active: Value, lane_offset: IntOrValue, default: Value
) -> Value:
    def create_load(then_builder: VectorBuilder) -> list[Value]:
        return [
            then_builder.value(memref.LoadOp(op.operands[0], _compute_indices(op, then_builder, lane_offset)))
        ]

    return builder.create_if(is_active, [default.type], create_load, lambda _: [default])[0]


def _store_if(
    op: Op, builder: VectorBuilder, is_active: Value, lane_offset: IntOrValue, element: Value
) -> None:
    def create_store(then_builder: VectorBuilder) -> None:
        then_builder.rewriter.insert(
            memref.StoreOp(element, op.operands[0], _compute_indices(op, then_builder, lane_offset))
        )

    builder.create_if(is_active, [], create_store)


def _compute_distances(op: Op, builder: VectorBuilder) -> Iterator[IntOrValue]:
    """Yield, for each lane of `op`, the number of elements between the start indices and its element."""
    mask = op.operands[-2]
    active_count: Value | None = None
    for lane in range(get_vector_type(mask).shape[0]):
        if isinstance(op, vector.GatherOp | vector.ScatterOp):
            yield create_index_cast_if_needed(builder.rewriter, builder.extract(op.indices, lane))
        elif isinstance(op, vector.ExpandLoadOp | vector.CompressStoreOp) and lane:
            previous_mask_bit = builder.value(
                arith.IndexCastUIOp(builder.extract(mask, lane - 1), result=index)
            )
            active_count = (
                previous_mask_bit
                if active_count is None
                else add_index(builder, active_count, previous_mask_bit)
            )
            yield active_count
        else:
            yield lane


def _compute_indices(op: Op, builder: VectorBuilder, lane_offset: IntOrValue) -> list[Value]:
    """Return the indices of the element that is `lane_offset` elements past the start indices of `op`."""
    base = op.operands[0]
    indices = op.operands[1 : 1 + base.type_as(MemRefType).rank]
    if indices:
        indices[-1] = add_index(builder, indices[-1], lane_offset)
    if isinstance(op, vector.GatherOp | vector.ScatterOp):
        for dim in range(len(indices) - 1, 0, -1):
            size = get_or_create_index_value(builder.rewriter, create_folded_dim(builder.rewriter, base, dim))
            carry = builder.value(arith.FloorDivSIOp(indices[dim], size))
            indices[dim] = builder.value(arith.SubIOp(indices[dim], builder.combine("mul", carry, size)))
            indices[dim - 1] = add_index(builder, indices[dim - 1], carry)
    return indices
