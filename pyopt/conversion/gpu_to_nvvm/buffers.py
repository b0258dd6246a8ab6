"""Creates memrefs from pointers, and allocates storage for the buffers of a kernel.

Memrefs are cast to the generic address space. LLVM infers the specific one from each base pointer.
"""

import math
from collections.abc import Sequence

from pyopt.conversion.llvm_common.type_converter import (
    LLVMTypeConverter,
    get_descriptor_positions,
    get_index_width,
    get_or_create_cast,
)
from pyopt.dialects import builtin, func, llvm, memref
from pyopt.dialects.memref.layouts import try_get_strided_layout
from pyopt.dialects.memref.memory import AllocLike
from pyopt.ir import (
    FunctionType,
    IntegerAttr,
    IntOrValue,
    MemRefType,
    Op,
    Region,
    TransformError,
    Type,
    UnrankedMemRefType,
    Value,
    i64,
)
from pyopt.rewrite import Rewriter
from pyopt.transforms.affine.builders import get_or_create_index_values
from pyopt.transforms.gpu.static_buffers import (
    erase_deallocations,
    get_static_buffer_type,
    replace_allocation,
)
from pyopt.transforms.utils.expressions import Expr
from pyopt.transforms.utils.symbols import generate_symbol_name

GLOBAL_POINTER = llvm.PointerType(1)
VECTOR_ALIGNMENT = 16
"""The size in bytes of the widest vector access."""
_SHARED_ADDRESS_SPACE = 3
_SHARED_POINTER = llvm.PointerType(_SHARED_ADDRESS_SPACE)


def drop_memory_space(value_type: Type) -> Type:
    if isinstance(value_type, MemRefType):
        return MemRefType(value_type.shape, value_type.element_type, value_type.layout)
    return (
        UnrankedMemRefType(value_type.element_type)
        if isinstance(value_type, UnrankedMemRefType)
        else value_type
    )


def _is_shared_base(op: Op) -> bool:
    """Return whether `op` creates a memref from a descriptor with pointers to shared memory."""
    match op.operand_types if isinstance(op, builtin.UnrealizedConversionCastOp) else None:
        case [llvm.StructType(members)]:
            return _SHARED_POINTER in members
    return False


def drop_memory_spaces(module: Op, rewriter: Rewriter) -> None:
    """Move each memref under `module` to the default memory space, except the bases of shared buffers."""
    for op in module.walk_materialized():
        if _is_shared_base(op):
            continue
        for value in [
            *op.results,
            *[value for block in op.get_materialized_blocks() for value in block.arguments],
        ]:
            value.type = drop_memory_space(value.type)
        if isinstance(op, memref.MemorySpaceCastOp) and op.operand_types == op.result_types:
            rewriter.replace(op, list(op.operands))
        elif isinstance(op, memref.GlobalOp):
            rewriter.update(op, type=drop_memory_space(op.type))
        elif isinstance(op, func.FuncOp):
            signature = op.function_type
            inputs, results = [
                list(map(drop_memory_space, types)) for types in (signature.inputs, signature.results)
            ]
            rewriter.update(op, function_type=FunctionType(inputs, results))


def get_static_metadata(memref_type: MemRefType) -> list[int | None]:
    """Return the offset, the sizes and the strides of `memref_type`, with `None` for the dynamic ones."""
    if (layout := try_get_strided_layout(memref_type)) is None:
        raise TransformError(f"expected a strided memref in a kernel, but got {memref_type}")
    return [layout.offset, *memref_type.shape, *layout.strides]


def _convert_type(source_type: Type, module: Op) -> Type:
    converter = LLVMTypeConverter(get_index_width(module))
    if not converter.can_convert([source_type]):
        raise TransformError(f"expected an LLVM-convertible type in a kernel, but got {source_type}")
    return converter.convert_type(source_type)


def create_memref(
    pointer: Value, memref_type: MemRefType, dynamic_metadata: Sequence[Value], module: Op, builder: Rewriter
) -> Value:
    """Return a memref at `pointer`. `dynamic_metadata` completes `get_static_metadata(memref_type)`."""
    dynamic_values = iter(dynamic_metadata)
    metadata: list[IntOrValue] = [
        next(dynamic_values) if static_value is None else static_value
        for static_value in get_static_metadata(memref_type)
    ]
    descriptor_type = memref_type if pointer.type is _SHARED_POINTER else drop_memory_space(memref_type)
    if pointer.type is GLOBAL_POINTER:
        pointer = builder.value(llvm.AddrSpaceCastOp(pointer, result=llvm.pointer))
    members = [pointer, pointer] + [
        get_or_create_cast(value, _convert_type(value.type, module), builder)
        for value in get_or_create_index_values(builder, metadata)
    ]
    descriptor = builder.value(llvm.PoisonOp(result=_convert_type(descriptor_type, module)))
    for position, member in zip(get_descriptor_positions(memref_type), members):
        descriptor = builder.value(llvm.InsertValueOp(container=descriptor, value=member, position=position))
    return get_or_create_cast(descriptor, memref_type, builder)


def create_global(module: Op, rewriter: Rewriter, base_name: str, **fields: object) -> str:
    """Add an internal `llvm.mlir.global` with `fields` to `module`, and return its name."""
    name = generate_symbol_name(base_name, module, rewriter)
    op = llvm.GlobalOp(sym_name=name, linkage="internal", initializer=Region(), **fields)  # type: ignore[arg-type]
    rewriter.at_start(module.regions[0].entry).insert(op)
    return name


def declare_shared_buffer(memref_type: MemRefType, module: Op, rewriter: Rewriter) -> str:
    """Add shared memory for a `memref_type` to `module`, and return its symbol name."""
    if not memref_type.is_static or memref_type.layout is not None:
        raise TransformError(f"expected a static workgroup buffer without a layout, but got {memref_type}")
    array_type = llvm.ArrayType(
        math.prod(memref_type.static_shape), _convert_type(memref_type.element_type, module)
    )
    return create_global(
        module,
        rewriter,
        "workgroup",
        global_type=array_type,
        addr_space=_SHARED_ADDRESS_SPACE,
        alignment=VECTOR_ALIGNMENT,
    )


def create_shared_memref(name: str, memref_type: MemRefType, module: Op, builder: Rewriter) -> Value:
    """Return a `memref_type` view of the shared memory `name`, which is from `declare_shared_buffer`."""
    pointer = builder.value(llvm.AddressOfOp(global_name=name, result=_SHARED_POINTER))
    shared_type = MemRefType(
        memref_type.shape, memref_type.element_type, None, IntegerAttr(_SHARED_ADDRESS_SPACE, i64)
    )
    buffer = create_memref(pointer, shared_type, (), module, builder)
    return builder.value(memref.MemorySpaceCastOp(buffer, result=memref_type))


def move_allocations_to_stack(function: func.FuncOp, rewriter: Rewriter) -> None:
    """Replace each allocation in `function` with a static `memref.alloca` in its entry block."""
    allocations = function.find_ops(AllocLike)
    erase_deallocations(function, set(allocations), rewriter)
    for op in allocations:
        try:
            buffer_type = get_static_buffer_type(op, None)
        except TransformError as error:
            raise error.set_default_location(op.location) from None
        alloca_op = memref.AllocaOp([], [], result=buffer_type, alignment=VECTOR_ALIGNMENT)
        replace_allocation(op, rewriter.at_start(function.body.entry).value(alloca_op), rewriter)


def assume_aligned_bases(function: func.FuncOp, rewriter: Rewriter) -> None:
    """State that the pointer parameters of `function` have `VECTOR_ALIGNMENT`.

    LLVM splits a vector access unless it can derive its alignment, which an `addrspacecast` hides.
    """
    for cast in function.find_ops(llvm.AddrSpaceCastOp):
        [source] = cast.operands
        builder, pointer = rewriter.after(cast), cast.results[0]
        if source.op is None:
            address = Expr(builder.value(llvm.PtrToIntOp(pointer, result=i64)), builder.value)
            builder.insert(llvm.AssumeOp((address & (VECTOR_ALIGNMENT - 1)).compare("eq", 0).value))
