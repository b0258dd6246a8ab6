"""Accessors and builders for memref descriptors, the LLVM structs that represent memrefs."""

from collections.abc import Sequence

from pyopt.conversion.llvm_common.builder import LLVMBuilder
from pyopt.conversion.llvm_common.type_converter import (
    ALIGNED,
    ALLOCATED,
    OFFSET,
    SIZES,
    STRIDES,
    get_descriptor_positions,
    get_pointer_type,
)
from pyopt.dialects import llvm
from pyopt.ir import IntOrValue, MemRefType, Type, Value, get_shape, i8
from pyopt.transforms.memref.views import StridedMetadata, compute_linear_offset, compute_row_major_strides
lazy from pyopt.dialects.memref.layouts import get_strided_layout

_WORD_BYTES = 8


def _extract_dynamic_values(
    builder: LLVMBuilder, memref: Value, member_index: int, static_values: Sequence[int | None]
) -> list[IntOrValue]:
    """Return `static_values`, with each `None` read from the array `member_index` of the descriptor."""
    return [
        builder.extract_value(memref, member_index, dim) if static_value is None else static_value
        for dim, static_value in enumerate(static_values)
    ]


def extract_sizes(builder: LLVMBuilder, memref: Value) -> list[IntOrValue]:
    return _extract_dynamic_values(builder, memref, SIZES, get_shape(memref.type))


def extract_strides(builder: LLVMBuilder, memref: Value) -> list[IntOrValue]:
    return _extract_dynamic_values(builder, memref, STRIDES, get_strided_layout(memref.type).strides)


def extract_offset(builder: LLVMBuilder, memref: Value) -> IntOrValue:
    offset = get_strided_layout(memref.type).offset
    return builder.extract_value(memref, OFFSET) if offset is None else offset


def extract_strided_metadata(builder: LLVMBuilder, memref: Value) -> StridedMetadata:
    """Return the offset, sizes and strides of `memref`. Static ones are integers."""
    return StridedMetadata(
        extract_offset(builder, memref), extract_sizes(builder, memref), extract_strides(builder, memref)
    )


def extract_pointers(builder: LLVMBuilder, memref: Value) -> list[Value]:
    """Return the allocated and the aligned pointer of the ranked or unranked `memref`."""
    if isinstance(memref.type, MemRefType):
        return [builder.extract_value(memref, member_index) for member_index in (ALLOCATED, ALIGNED)]
    pointer_type, ranked_descriptor = get_pointer_type(memref.type), builder.extract_value(memref, 1)
    return [
        builder.create_value(
            llvm.LoadOp,
            builder.create_gep(ranked_descriptor, pointer_type, member_index),
            result=pointer_type,
        )
        for member_index in (ALLOCATED, ALIGNED)
    ]


def load_unranked_size(builder: LLVMBuilder, memref: Value, dim: IntOrValue) -> Value:
    """Return the size of dimension `dim` from the ranked descriptor behind the unranked `memref`."""
    offset_address = builder.create_gep(
        builder.extract_value(memref, 1), get_pointer_type(memref.type), OFFSET
    )
    address = builder.create_gep(offset_address, builder.index_type, builder.create_add(dim, SIZES - OFFSET))
    return builder.create_value(llvm.LoadOp, address, result=builder.index_type)


def get_element_address(builder: LLVMBuilder, memref: Value, indices: Sequence[IntOrValue] = ()) -> Value:
    """Return the address of the element of `memref` at `indices`, by default the first."""
    strides = extract_strides(builder, memref) if indices else ()
    offset = compute_linear_offset(builder, extract_offset(builder, memref), indices, strides)
    return builder.create_gep(
        builder.extract_value(memref, ALIGNED),
        builder.convert_element_type(memref.type),
        offset,
    )


def create_descriptor(
    builder: LLVMBuilder, memref_type: Type, pointers: Sequence[Value], metadata: StridedMetadata
) -> Value:
    """Return the descriptor of `memref_type` with the allocated and aligned `pointers` and `metadata`."""
    members = [*pointers, metadata.offset, *metadata.sizes, *metadata.strides]
    return builder.create_aggregate(
        builder.convert_type(memref_type), zip(get_descriptor_positions(memref_type), members, strict=True)
    )


def create_contiguous_descriptor(
    builder: LLVMBuilder, memref_type: Type, pointers: Sequence[Value], sizes: Sequence[IntOrValue]
) -> Value:
    """Return the descriptor of `memref_type` with `pointers`, `sizes`, row-major strides and offset 0."""
    metadata = StridedMetadata(0, sizes, compute_row_major_strides(builder, sizes))
    return create_descriptor(builder, memref_type, pointers, metadata)


def create_unranked_descriptor(builder: LLVMBuilder, rank: IntOrValue, ranked_descriptor: Value) -> Value:
    """Return the unranked descriptor that holds `rank` and the pointer `ranked_descriptor`."""
    return builder.create_aggregate(
        builder.type_converter.unranked_descriptor_type, [((0,), rank), ((1,), ranked_descriptor)]
    )


def cast_to_unranked(builder: LLVMBuilder, memref: Value, *, reuse_slot: bool = False) -> Value:
    """Return `memref` as an unranked descriptor. A ranked descriptor is spilled to the stack."""
    if isinstance(memref.type, MemRefType):
        return create_unranked_descriptor(
            builder, memref.type.rank, builder.spill_to_stack(memref, reuse_slot=reuse_slot)
        )
    return builder.convert_operand(memref)


def compute_metadata_size(builder: LLVMBuilder, rank: IntOrValue) -> IntOrValue:
    """Return the number of bytes of the offset, sizes and strides in a descriptor of `rank`."""
    return builder.create_mul(
        builder.create_add(builder.create_mul(rank, 2), 1), builder.index_type.width // 8
    )


def compute_descriptor_size(builder: LLVMBuilder, memref_type: Type, rank: IntOrValue) -> IntOrValue:
    """Return the number of bytes of the descriptor of `rank` behind an unranked `memref_type`."""
    metadata_size = compute_metadata_size(builder, rank)
    return builder.create_add(
        builder.create_size_in_bytes(get_pointer_type(memref_type), OFFSET), metadata_size
    )


def allocate_descriptor(builder: LLVMBuilder, size: IntOrValue) -> Value:
    """Return the address of a new stack slot of `size` bytes, aligned for a descriptor."""
    return builder.create_value(llvm.AllocaOp, size, elem_type=i8, alignment=_WORD_BYTES, result=llvm.pointer)


def copy_unranked_descriptor(
    builder: LLVMBuilder, memref: Value, memref_type: Type, *, to_heap: bool
) -> Value:
    """Copy the ranked descriptor behind the unranked `memref`, and return an unranked one for the copy.

    With `to_heap` the copy is on the heap, to outlive a return. Otherwise it is on the stack, and the source
    is freed.
    """
    rank, source = builder.extract_value(memref, 0), builder.extract_value(memref, 1)
    size = compute_descriptor_size(builder, memref_type, rank)
    if to_heap:
        [descriptor_copy] = builder.call_runtime_function("malloc", [size], llvm.pointer)
    else:
        descriptor_copy = allocate_descriptor(builder, size)
    builder.create_memcpy(descriptor_copy, source, size)
    if not to_heap:
        builder.call_runtime_function("free", [source])
    return create_unranked_descriptor(builder, rank, descriptor_copy)
