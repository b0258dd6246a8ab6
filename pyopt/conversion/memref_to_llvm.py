"""Conversion patterns from the memref dialect to the LLVM dialect."""

from collections.abc import Sequence
from typing import get_args

from pyopt.conversion.llvm_common.alignment import get_buffer_alignment, set_scalar_alignment
from pyopt.conversion.llvm_common.builder import LLVMBuilder
from pyopt.conversion.llvm_common.constants import convert_constant_attribute
from pyopt.conversion.llvm_common.descriptors import (
    create_contiguous_descriptor,
    create_descriptor,
    extract_pointers,
    get_element_address,
)
from pyopt.conversion.llvm_common.type_converter import (
    SIZES,
    get_pointer_type,
    has_emulated_floats,
)
from pyopt.dialects import llvm, memref
from pyopt.dialects.builtin import UnrealizedConversionCastOp
from pyopt.dialects.shaped import get_mixed_values
from pyopt.interfaces.llvm_conversion import ACCEPTS_CONVERTED_INDICES, ConvertToLLVMPatternInterface
from pyopt.ir import (
    Block,
    DenseElementsAttr,
    MemRefType,
    Op,
    Region,
    TransformError,
    Type,
    Value,
    get_bit_width,
    get_shape,
    i8,
    unit,
)
from pyopt.ir.symbols import get_symbol_visibility
from pyopt.transforms.memref.views import (
    StridedMetadata,
    ViewLikeOp,
    compute_product,
    compute_view_metadata,
)
lazy from pyopt.conversion.llvm_common import descriptors, unranked
lazy from pyopt.conversion.llvm_common.atomics import can_split_block, create_compare_and_swap_loop
lazy from pyopt.dialects.memref.layouts import compute_contiguous_strides, get_strided_layout
lazy from pyopt.transforms.memref.stack_frames import lower_alloca_scope

_MALLOC_ALIGNMENT = 16
_ATOMIC_BINARY_OPS = {
    "addf": "fadd",
    "addi": "add",
    "andi": "_and",
    "assign": "xchg",
    "maximumf": "fmaximum",
    "maxnumf": "fmax",
    "maxs": "max",
    "maxu": "umax",
    "minimumf": "fminimum",
    "minnumf": "fmin",
    "mins": "min",
    "minu": "umin",
    "ori": "_or",
    "xori": "_xor",
}
_DESCRIPTOR_READERS = ("func.call", "llvm.call", "memref.copy", "memref.dim", "memref.rank")
ACCEPTS_CONVERTED_INDICES.update((memref.LoadOp, memref.StoreOp))


def _cast_address_space(builder: LLVMBuilder, address: Value, pointer_type: Type) -> Value:
    return (
        address
        if address.type is pointer_type
        else builder.create_value(llvm.AddrSpaceCastOp, address, result=pointer_type)
    )


def _has_identity_layout(memref_type: Type) -> bool:
    return _is_contiguous(memref_type) and get_strided_layout(memref_type).offset == 0


@ConvertToLLVMPatternInterface.register(memref.AllocOp, memref.AllocaOp)
def _convert_alloc(op: memref.AllocLike, builder: LLVMBuilder) -> Value | None:
    memref_type, element_type = op.result.type_as(MemRefType), builder.convert_element_type(op.result.type)
    if not _has_identity_layout(memref_type):
        return None
    element_count = compute_product(builder, op.sizes)
    if isinstance(op, memref.AllocaOp):
        fields = {
            "elem_type": element_type,
            "alignment": op.alignment and get_buffer_alignment(memref_type, op.alignment),
            "result": get_pointer_type(memref_type),
        }
        return create_contiguous_descriptor(
            builder, memref_type, [builder.create_value(llvm.AllocaOp, element_count, **fields)] * 2, op.sizes
        )
    alignment = get_buffer_alignment(memref_type, op.alignment)
    allocated_pointer, aligned_pointer = _allocate_on_heap(
        builder, builder.create_size_in_bytes(element_type, element_count), alignment
    )
    pointers = [
        _cast_address_space(builder, address, get_pointer_type(memref_type))
        for address in (allocated_pointer, aligned_pointer)
    ]
    return create_contiguous_descriptor(builder, memref_type, pointers, op.sizes)


def _get_allocator_name(builder: LLVMBuilder, name: str) -> str:
    """Return the C library function `name`, or its replacement under `use_generic_functions`."""
    if builder.options.use_generic_functions:
        return f"_mlir_memref_to_llvm_{'alloc' if name == 'malloc' else name}"
    return name


def _allocate_on_heap(builder: LLVMBuilder, size: Value, alignment: int | None) -> tuple[Value, Value]:
    """Return the allocated and the aligned pointer of `size` new bytes."""
    # A bare pointer is both accessed and freed, so the two pointers must be equal.
    if builder.options.use_aligned_alloc or (alignment and builder.context.has_bare_pointers):
        alignment = max(alignment, 8) if alignment else _MALLOC_ALIGNMENT
        size = builder.create_value(llvm.AndOp, builder.create_add(size, alignment - 1), -alignment)
        [aligned_pointer] = builder.call_runtime_function(
            _get_allocator_name(builder, "aligned_alloc"), [alignment, size], llvm.pointer
        )
        return aligned_pointer, aligned_pointer
    [allocated_pointer] = builder.call_runtime_function(
        _get_allocator_name(builder, "malloc"), [builder.create_add(size, alignment or 0)], llvm.pointer
    )
    if not alignment:
        return allocated_pointer, allocated_pointer
    negated_address = builder.create_value(
        llvm.SubOp, 0, builder.create_value(llvm.PtrToIntOp, allocated_pointer, result=builder.index_type)
    )
    return allocated_pointer, builder.create_gep(
        allocated_pointer, i8, builder.create_value(llvm.AndOp, negated_address, alignment - 1)
    )


@ConvertToLLVMPatternInterface.register(memref.DeallocOp)
def _convert_dealloc(op: memref.DeallocOp, builder: LLVMBuilder) -> Sequence[Value]:
    return builder.call_runtime_function(
        _get_allocator_name(builder, "free"),
        [_cast_address_space(builder, extract_pointers(builder, op.memref)[0], llvm.pointer)],
    )


@ConvertToLLVMPatternInterface.register(memref.LoadOp)
def _convert_load(op: memref.LoadOp, builder: LLVMBuilder) -> None:
    op.set_operands([get_element_address(builder, op.memref, op.indices)])
    builder.convert_in_place(llvm.LoadOp, op.properties)


@ConvertToLLVMPatternInterface.register(memref.StoreOp)
def _convert_store(op: memref.StoreOp, builder: LLVMBuilder) -> None:
    op.set_operands([op.value, get_element_address(builder, op.memref, op.indices)])
    builder.convert_in_place(llvm.StoreOp, op.properties)


@ConvertToLLVMPatternInterface.register(memref.PrefetchOp)
def _convert_prefetch(op: memref.PrefetchOp, builder: LLVMBuilder) -> Sequence[Value]:
    address = get_element_address(builder, op.memref, op.indices)
    return builder.create_op(
        llvm.PrefetchOp, address, rw=int(op.is_write), hint=op.locality_hint, cache=int(op.is_data_cache)
    ).results


def _has_atomic_width(op: Op) -> bool:
    """Return whether the result of `op` has a power of two of bytes, as LLVM's atomic accesses require."""
    width = get_bit_width(op.results[0].type)
    return width >= 8 and width.bit_count() == 1


@ConvertToLLVMPatternInterface.register(memref.AtomicRMWOp)
def _convert_atomic_rmw(op: memref.AtomicRMWOp, builder: LLVMBuilder) -> Value | None:
    if op.kind not in _ATOMIC_BINARY_OPS and not can_split_block(op):
        return None
    if not _has_atomic_width(op) or (op.kind != "assign" and has_emulated_floats(op)):
        return None
    address = get_element_address(builder, op.memref, op.indices)
    if bin_op := _ATOMIC_BINARY_OPS.get(op.kind):
        return builder.create_value(llvm.AtomicRMWOp, address, op.value, bin_op=bin_op, ordering="acq_rel")
    multiply_class = llvm.FMulOp if op.kind == "mulf" else llvm.MulOp
    return create_compare_and_swap_loop(
        builder, op, address, lambda loop, current: loop.create_value(multiply_class, current, op.value)
    )


@ConvertToLLVMPatternInterface.register(memref.GenericAtomicRMWOp)
def _convert_generic_atomic_rmw(op: memref.GenericAtomicRMWOp, builder: LLVMBuilder) -> Value | None:
    if not can_split_block(op) or not _has_atomic_width(op) or has_emulated_floats(op):
        return None
    address = get_element_address(builder, op.memref, op.indices)
    return create_compare_and_swap_loop(
        builder, op, address, lambda loop, current: loop.rewriter.inline_body(op.body.entry, [current])[0]
    )


def _is_contiguous(memref_type: Type) -> bool:
    if not isinstance(memref_type, MemRefType):
        return False
    expected_strides = compute_contiguous_strides(memref_type.shape)
    return memref_type.layout is None or (
        None not in expected_strides and list(get_strided_layout(memref_type).strides) == expected_strides
    )


@ConvertToLLVMPatternInterface.register(memref.CopyOp)
def _convert_copy(op: memref.CopyOp, builder: LLVMBuilder) -> Sequence[Value]:
    """Convert `op` to a `memcpy` if both memrefs are contiguous, and otherwise to a runtime call."""
    if _is_contiguous(op.source.type) and _is_contiguous(op.target.type):
        size = builder.create_size_in_bytes(
            builder.convert_element_type(op.source.type),
            compute_product(builder, descriptors.extract_sizes(builder, op.source)),
        )
        builder.create_memcpy(
            get_element_address(builder, op.target), get_element_address(builder, op.source), size
        )
        return ()
    if (index_width := builder.index_type.width) != 64:
        raise TransformError(
            f"a strided copy calls 'memrefCopy', which expects an index width of 64, but got {index_width}",
            op.location,
        )
    stack_pointer = builder.create_value(llvm.StackSaveOp, result=llvm.pointer)
    descriptor_pointers = [
        builder.spill_to_stack(descriptors.cast_to_unranked(builder, value)) for value in op.operands
    ]
    builder.call_runtime_function(
        "memrefCopy",
        [builder.create_size_in_bytes(builder.convert_element_type(op.source.type)), *descriptor_pointers],
    )
    return builder.create_op(llvm.StackRestoreOp, stack_pointer).results


@ConvertToLLVMPatternInterface.register(memref.DimOp)
def _convert_dim(op: memref.DimOp, builder: LLVMBuilder) -> Value:
    if not isinstance(op.source.type, MemRefType):
        return descriptors.load_unranked_size(builder, op.source, op.index)
    if op.dimension is not None:
        size = op.source.type.shape[op.dimension]
        return (
            builder.extract_value(op.source, SIZES, op.dimension)
            if size is None
            else builder.convert_operand(size)
        )
    selected_size, *other_sizes = builder.convert_operands(descriptors.extract_sizes(builder, op.source))
    for dim, other_size in enumerate(other_sizes, 1):
        selected_size = builder.create_value(
            llvm.SelectOp, builder.create_icmp("eq", op.index, dim), other_size, selected_size
        )
    return selected_size


@ConvertToLLVMPatternInterface.register(memref.RankOp)
def _convert_rank(op: memref.RankOp, builder: LLVMBuilder) -> Value:
    source_type = op.source.type
    return (
        builder.convert_operand(source_type.rank)
        if isinstance(source_type, MemRefType)
        else builder.extract_value(op.source, 0)
    )


def _is_descriptor_non_escaping(unranked_memref: Value) -> bool:
    """Return whether no user captures the descriptor of `unranked_memref`, so a loop can reuse its slot."""
    values = [unranked_memref]
    for value in values:
        for user in value.users:
            if isinstance(user, UnrealizedConversionCastOp | llvm.ExtractValueOp):
                values += user.results
            elif user.name not in _DESCRIPTOR_READERS:
                return False
    return True


@ConvertToLLVMPatternInterface.register(memref.CastOp)
def _convert_cast(op: memref.CastOp, builder: LLVMBuilder) -> Value:
    if not isinstance(op.result.type, MemRefType):
        return descriptors.cast_to_unranked(
            builder, op.source, reuse_slot=_is_descriptor_non_escaping(op.result)
        )
    if isinstance(op.source.type, MemRefType):
        return builder.convert_operand(op.source)
    return builder.create_value(
        llvm.LoadOp, builder.extract_value(op.source, 1), result=builder.convert_type(op.result.type)
    )


@ConvertToLLVMPatternInterface.register(memref.MemorySpaceCastOp)
def _convert_memory_space_cast(op: memref.MemorySpaceCastOp, builder: LLVMBuilder) -> Value:
    result_type = op.result.type
    pointers = [
        _cast_address_space(builder, address, get_pointer_type(result_type))
        for address in extract_pointers(builder, op.source)
    ]
    if not isinstance(result_type, MemRefType):
        return unranked.replace_pointers(builder, op.source, result_type, pointers)
    return create_descriptor(
        builder, result_type, pointers, descriptors.extract_strided_metadata(builder, op.source)
    )


@ConvertToLLVMPatternInterface.register(*get_args(ViewLikeOp))
def _convert_view_like(op: ViewLikeOp, builder: LLVMBuilder) -> Value:
    metadata = compute_view_metadata(
        op, descriptors.extract_strided_metadata(builder, op.operands[0]), builder
    )
    return create_descriptor(builder, op.result.type, extract_pointers(builder, op.operands[0]), metadata)


@ConvertToLLVMPatternInterface.register(memref.ReinterpretCastOp)
def _convert_reinterpret_cast(op: memref.ReinterpretCastOp, builder: LLVMBuilder) -> Value:
    metadata = StridedMetadata(op.offsets[0], op.sizes, op.strides)
    return create_descriptor(builder, op.result.type, extract_pointers(builder, op.source), metadata)


@ConvertToLLVMPatternInterface.register(memref.ReshapeOp)
def _convert_reshape(op: memref.ReshapeOp, builder: LLVMBuilder) -> Value:
    def load_size(dim: int) -> Value:
        size = builder.create_value(
            llvm.LoadOp,
            get_element_address(builder, op.shape, [dim]),
            result=builder.convert_element_type(op.shape.type),
        )
        return builder.create_integer_cast(size, builder.index_type, signed=True)

    if not isinstance(op.result.type, MemRefType):
        pointers = extract_pointers(builder, op.source)
        return unranked.create_reshaped_descriptor(builder, op.result.type, pointers, op.shape)
    sizes = [load_size(dim) if size is None else size for dim, size in enumerate(op.result.type.shape)]
    return create_contiguous_descriptor(builder, op.result.type, extract_pointers(builder, op.source), sizes)


@ConvertToLLVMPatternInterface.register(memref.ViewOp)
def _convert_view(op: Op, builder: LLVMBuilder) -> Value:
    source, byte_shift, *dynamic_sizes = op.operands
    result_type = op.results[0].type
    set_scalar_alignment(builder, op.results[0])
    allocated_pointer, aligned_pointer = extract_pointers(builder, source)
    pointers = [allocated_pointer, builder.create_gep(aligned_pointer, i8, byte_shift)]
    return create_contiguous_descriptor(
        builder, result_type, pointers, get_mixed_values(get_shape(result_type), dynamic_sizes)
    )


@ConvertToLLVMPatternInterface.register(memref.ExtractStridedMetadataOp)
def _convert_extract_strided_metadata(
    op: memref.ExtractStridedMetadataOp, builder: LLVMBuilder
) -> Sequence[Value]:
    base_descriptor = create_contiguous_descriptor(
        builder, op.base_buffer.type, extract_pointers(builder, op.source), ()
    )
    offset, sizes, strides = descriptors.extract_strided_metadata(builder, op.source)
    return builder.convert_operands([base_descriptor, offset, *sizes, *strides])


@ConvertToLLVMPatternInterface.register(memref.ExtractAlignedPointerAsIndexOp)
def _convert_extract_aligned_pointer(
    op: memref.ExtractAlignedPointerAsIndexOp, builder: LLVMBuilder
) -> Value:
    return builder.create_value(
        llvm.PtrToIntOp, extract_pointers(builder, op.source)[1], result=builder.index_type
    )


@ConvertToLLVMPatternInterface.register(memref.AssumeAlignmentOp, memref.DistinctObjectsOp)
def _convert_assumption(op: Op, builder: LLVMBuilder) -> Sequence[Value]:
    """Forward the operands of `op`, which only carries an optimization hint."""
    return builder.convert_operands(op.operands[: len(op.results)])


@ConvertToLLVMPatternInterface.register(memref.AllocaScopeOp)
def _convert_alloca_scope(op: memref.AllocaScopeOp, builder: LLVMBuilder) -> Sequence[Value]:
    lower_alloca_scope(op, builder.rewriter)
    return ()


@ConvertToLLVMPatternInterface.register(memref.GlobalOp)
def _convert_global(op: memref.GlobalOp, builder: LLVMBuilder) -> Sequence[Value] | None:
    if not builder.type_converter.can_convert([op.type]) or not _has_identity_layout(op.type):
        return None
    shape, value = get_shape(op.type), op.initial_value
    global_type = builder.convert_element_type(op.type)
    for size in reversed(shape):
        global_type = llvm.ArrayType(size or 0, global_type)
    initializer = Region()
    if value is unit:
        value = None
        initializer_builder = builder.with_rewriter(builder.rewriter.at_end(initializer.insert(Block())))
        initializer_builder.rewriter.insert(
            llvm.ReturnOp([initializer_builder.create_value(llvm.UndefOp, result=global_type)])
        )
    elif value is not None:
        scalar = value.splat_value if isinstance(value, DenseElementsAttr) and not shape else None
        value = convert_constant_attribute(builder.type_converter, scalar or value, op.type)
    return builder.create_op(
        llvm.GlobalOp,
        sym_name=op.sym_name,
        global_type=global_type,
        value=value,
        constant=op.constant,
        linkage="external" if get_symbol_visibility(op) == "public" else "private",
        alignment=op.alignment and get_buffer_alignment(op.type, op.alignment),
        addr_space=get_pointer_type(op.type).address_space,
        initializer=initializer,
    ).results


@ConvertToLLVMPatternInterface.register(memref.GetGlobalOp)
def _convert_get_global(op: memref.GetGlobalOp, builder: LLVMBuilder) -> Value | None:
    memref_type = op.result.type_as(MemRefType)
    if not _has_identity_layout(memref_type):
        return None
    address = builder.create_value(
        llvm.AddressOfOp, global_name=op.symbol, result=get_pointer_type(memref_type)
    )
    return create_contiguous_descriptor(builder, memref_type, [address] * 2, memref_type.static_shape)
