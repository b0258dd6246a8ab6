"""Splits a possibly out-of-bounds transfer into an in-bounds fast path, and a slow path through a buffer.

%view, %x, %y = scf.if %fits { yield %m, %i, %j } else { copy to %buffer; yield %buffer, 0, 0 }
vector.transfer_read %view[%x, %y] {in_bounds = [true, true]}
"""

from functools import reduce

from pyopt.dialects import affine, arith, linalg, memref, scf, vector
from pyopt.dialects.memref.layouts import can_cast, get_strided_layout, try_get_strided_layout
from pyopt.ir import AffineMap, MemRefType, StridedLayout, Value, VectorType, get_bit_width, i1, index
from pyopt.rewrite import PatternSet, Rewriter, pattern
from pyopt.transforms.affine.builders import (
    d0,
    d1,
    get_or_create_index_value,
    get_or_create_index_values,
    make_composed_affine_apply,
)
from pyopt.transforms.utils.shapes import create_cast_if_needed, create_folded_dim
from pyopt.transforms.vector.builder import VectorBuilder
from pyopt.transforms.vector.transfer_loops import create_stack_buffer, get_allocation_scope
from pyopt.transforms.vector.transfer_utils import clone_with_fields, has_scalar_elements

_ALIGNMENT = 32


def get_transfer_splitting_patterns(strategy: str = "linalg-copy") -> PatternSet:
    """Return the patterns for `strategy`: "none", "vector-transfer", "linalg-copy", or "force-in-bounds",
    which assumes that every transfer is in bounds.
    """

    @pattern(vector.TransferOp)
    def split_transfer(op: vector.TransferOp, rewriter: Rewriter) -> bool:
        # The slow path of an earlier split is inside an `scf.if`.
        if not (op.has_out_of_bounds_dim and op.is_minor_identity) or isinstance(op.parent, scf.IfOp):
            return False
        if strategy == "force-in-bounds":
            rewriter.update(op, in_bounds=[True] * len(op.in_bounds))
            return True
        return _split_transfer(op, VectorBuilder(rewriter), by_copy=strategy == "linalg-copy")

    return PatternSet() if strategy == "none" else PatternSet(split_transfer)


def _split_transfer(op: vector.TransferOp, builder: VectorBuilder, *, by_copy: bool) -> bool:
    base_type, rewriter, rank = op.base.type, builder.rewriter, op.vector_type.rank
    if (
        not isinstance(base_type, MemRefType)
        or base_type.rank != rank
        or try_get_strided_layout(base_type) is None
    ):
        return False
    if (
        op.is_masked
        or op.vector_type.is_scalable
        or not has_scalar_elements(op)
        or get_allocation_scope(op) is None
    ):
        return False
    is_in_bounds = _create_in_bounds_condition(op, builder)
    buffer = create_stack_buffer(
        rewriter, op, MemRefType(op.vector_type.shape, base_type.element_type), _ALIGNMENT
    )
    common_type = _get_common_type(base_type, buffer.type_as(MemRefType))
    zero_indices = get_or_create_index_values(rewriter, [0]) * rank

    def build_fast_path(builder: VectorBuilder) -> list[Value]:
        view = op.base
        if base_type.memory_space is not common_type.memory_space:
            default_space_type = MemRefType(base_type.shape, base_type.element_type, base_type.layout)
            view = builder.value(memref.MemorySpaceCastOp(view, result=default_space_type))
        return [create_cast_if_needed(builder.rewriter, view, common_type), *op.indices]

    def build_slow_path(builder: VectorBuilder) -> list[Value]:
        if isinstance(op, vector.TransferReadOp) and by_copy:
            builder.rewriter.insert(linalg.FillOp([op.padding], [buffer]))
            _copy_overlap(op, builder, buffer)
        elif isinstance(op, vector.TransferReadOp):
            _store_vector(builder, builder.rewriter.clone(op).result, buffer, zero_indices)
        return [create_cast_if_needed(builder.rewriter, buffer, common_type), *zero_indices]

    def write_back(builder: VectorBuilder) -> None:
        if by_copy:
            _copy_overlap(op, builder, buffer)
        else:
            builder.rewriter.insert(
                clone_with_fields(op, value_to_store=_load_vector(builder, op, buffer, zero_indices))
            )

    view, *indices = builder.create_if(
        is_in_bounds, [common_type, *[index] * rank], build_fast_path, build_slow_path
    )
    new_transfer = rewriter.insert(clone_with_fields(op, base=view, indices=indices, in_bounds=[True] * rank))
    if isinstance(op, vector.TransferWriteOp):
        builder.create_if(
            builder.value(arith.XOrIOp(is_in_bounds, builder.create_constant(1, i1))), [], write_back
        )
    rewriter.replace_with(op, new_transfer)
    return True


def _create_in_bounds_condition(op: vector.TransferOp, builder: VectorBuilder) -> Value:
    is_in_bounds = None
    for dim, size in enumerate(op.vector_type.shape):
        if not op.in_bounds[dim]:
            end_index = make_composed_affine_apply(builder.rewriter, d0 + size, [op.indices[dim]])
            is_in_bounds = builder.intersect_masks(
                is_in_bounds,
                builder.compare("sle", end_index, create_folded_dim(builder.rewriter, op.base, dim)),
            )
    assert is_in_bounds is not None
    return is_in_bounds


def _get_common_type(base: MemRefType, buffer: MemRefType) -> MemRefType:
    if can_cast(buffer, base) and _has_compatible_strides(base, buffer):
        return base
    base_layout, buffer_layout = get_strided_layout(base), get_strided_layout(buffer)
    parameter_pairs = zip(
        (base_layout.offset, *base_layout.strides, *base.shape),
        (buffer_layout.offset, *buffer_layout.strides, *buffer.shape),
    )
    offset, *strides_and_sizes = [lhs if lhs == rhs else None for lhs, rhs in parameter_pairs]
    return MemRefType(
        strides_and_sizes[base.rank :],
        base.element_type,
        StridedLayout(strides_and_sizes[: base.rank], offset),
    )


def _has_compatible_strides(base: MemRefType, buffer: MemRefType) -> bool:
    return all(
        lhs in (None, rhs)
        for lhs, rhs in zip(get_strided_layout(base).strides, get_strided_layout(buffer).strides)
    )


def _copy_overlap(op: vector.TransferOp, builder: VectorBuilder, buffer: Value) -> None:
    """Copy the in-bounds part of the vector of `op`, if any, between the memref and `buffer`."""
    rewriter, sizes = builder.rewriter, []
    for dim, size in enumerate(op.vector_type.shape):
        operands = get_or_create_index_values(
            rewriter, [create_folded_dim(rewriter, op.base, dim), op.indices[dim], size]
        )
        sizes.append(builder.value(affine.AffineMinOp.build(AffineMap(3, 0, [d0 - d1, size]), operands)))

    def create_copy(builder: VectorBuilder) -> None:
        base_view = builder.value(memref.SubViewOp.build(op.base, op.indices, sizes))
        buffer_view = builder.value(memref.SubViewOp.build(buffer, [0] * len(sizes), sizes))
        builder.rewriter.insert(
            memref.CopyOp(*((base_view, buffer_view) if op.access == "read" else (buffer_view, base_view)))
        )

    zero_index = get_or_create_index_value(rewriter, 0)
    builder.create_if(
        reduce(builder.intersect_masks, [builder.compare("sgt", size, zero_index) for size in sizes]),
        [],
        create_copy,
    )


def _cast_to_vector_memref(builder: VectorBuilder, buffer: Value) -> Value | None:
    """Return `buffer` as a memref of one vector, or `None` if that pads its rows or needs more alignment."""
    buffer_type = buffer.type_as(MemRefType)
    width, shape = get_bit_width(buffer_type), buffer_type.static_shape
    if width % 8 or _ALIGNMENT * 8 % (width * shape[-1]):
        return None
    return builder.value(
        vector.TypeCastOp(buffer, result=MemRefType((), VectorType(shape, buffer_type.element_type)))
    )


def _store_vector(builder: VectorBuilder, value: Value, buffer: Value, zero_indices: list[Value]) -> None:
    if (view := _cast_to_vector_memref(builder, buffer)) is None:
        builder.rewriter.insert(
            vector.TransferWriteOp.build(value, buffer, zero_indices, in_bounds=[True] * len(zero_indices))
        )
    else:
        builder.rewriter.insert(memref.StoreOp(value, view, []))


def _load_vector(
    builder: VectorBuilder, op: vector.TransferOp, buffer: Value, zero_indices: list[Value]
) -> Value:
    if (view := _cast_to_vector_memref(builder, buffer)) is not None:
        return builder.value(memref.LoadOp(view, []))
    vector_type, in_bounds = op.vector_type, [True] * len(zero_indices)
    padding = builder.create_poison(vector_type.element_type)
    return builder.value(
        vector.TransferReadOp.build(vector_type, buffer, zero_indices, padding, in_bounds=in_bounds)
    )
