"""Builds the ranked descriptors behind unranked memrefs, whose rank is known only at run time."""

from collections.abc import Sequence

from pyopt.conversion.llvm_common.builder import LLVMBuilder
from pyopt.conversion.llvm_common.descriptors import (
    allocate_descriptor,
    compute_descriptor_size,
    compute_metadata_size,
    create_unranked_descriptor,
    extract_sizes,
    extract_strides,
    get_element_address,
)
from pyopt.conversion.llvm_common.type_converter import OFFSET, get_pointer_type
from pyopt.dialects import llvm
from pyopt.ir import Block, FunctionType, IntOrValue, Type, Value


def _create_ranked_descriptor(
    builder: LLVMBuilder, memref_type: Type, rank: IntOrValue, pointers: Sequence[Value]
) -> tuple[Value, Value]:
    """Allocate a descriptor of `rank` that holds `pointers`; return its address and that of its offset."""
    descriptor = allocate_descriptor(builder, compute_descriptor_size(builder, memref_type, rank))
    pointer_type = get_pointer_type(memref_type)
    for member_index, pointer in enumerate(pointers):
        builder.create_op(llvm.StoreOp, pointer, builder.create_gep(descriptor, pointer_type, member_index))
    return descriptor, builder.create_gep(descriptor, pointer_type, OFFSET)


def replace_pointers(
    builder: LLVMBuilder, memref: Value, result_type: Type, pointers: Sequence[Value]
) -> Value:
    """Return a descriptor of `result_type` with `pointers` and the metadata of the unranked `memref`."""
    rank = builder.extract_value(memref, 0)
    descriptor, metadata = _create_ranked_descriptor(builder, result_type, rank, pointers)
    source = builder.create_gep(builder.extract_value(memref, 1), get_pointer_type(memref.type), OFFSET)
    builder.create_memcpy(metadata, source, compute_metadata_size(builder, rank))
    return create_unranked_descriptor(builder, rank, descriptor)


def create_reshaped_descriptor(
    builder: LLVMBuilder, result_type: Type, pointers: Sequence[Value], shape: Value
) -> Value:
    """Return a contiguous, unranked descriptor with `pointers` and the sizes in the 1-D memref `shape`."""
    [rank] = extract_sizes(builder, shape)
    descriptor, metadata = _create_ranked_descriptor(builder, result_type, rank, pointers)
    builder.create_op(llvm.StoreOp, 0, metadata)
    arguments = [
        get_element_address(builder, shape),
        *extract_strides(builder, shape),
        rank,
        builder.create_gep(metadata, builder.index_type, 1),
    ]
    builder.call_runtime_function(_get_or_define_shape_writer(builder, shape.type), arguments)
    return create_unranked_descriptor(builder, rank, descriptor)


def _get_or_define_shape_writer(builder: LLVMBuilder, shape_type: Type) -> str:
    """Return the name of a function `(shape, shape_stride, rank, target)` that stores sizes and strides.

    The loop is in a function of its own, because the op may be in a region that has only one block.
    """
    size_type, index_type = builder.convert_element_type(shape_type), builder.index_type
    pointer_type = get_pointer_type(shape_type)
    name = f"__pyopt_write_shape_{size_type}_{index_type}_{pointer_type.address_space}"
    symbols, module_rewriter = builder.get_symbol_table()
    if name in symbols:
        return name
    signature = FunctionType([pointer_type, index_type, index_type, llvm.pointer], [])
    function = symbols[name] = llvm.FuncOp(sym_name=name, function_type=signature, linkage="private")
    module_rewriter.insert(function)
    entry_block, header_block, body, exit_block = blocks = [
        function.body.insert(Block(argument_types))
        for argument_types in (signature.inputs, [index_type] * 2, (), ())
    ]
    at_entry, at_header, at_body, at_exit = [
        builder.with_rewriter(builder.rewriter.at_end(block)) for block in blocks
    ]
    shape, shape_stride, rank, target = entry_block.arguments
    remaining_count, stride = header_block.arguments
    at_entry.rewriter.insert(llvm.BrOp(at_entry.convert_operands([rank, 1]), dest=header_block))
    has_dims = at_header.create_icmp("sgt", remaining_count, 0)
    at_header.rewriter.insert(llvm.CondBrOp(has_dims, (), (), true_dest=body, false_dest=exit_block))
    dim = at_body.create_add(remaining_count, -1)
    size_address = at_body.create_gep(shape, size_type, at_body.create_mul(dim, shape_stride))
    size = at_body.create_value(llvm.LoadOp, size_address, result=size_type)
    size = at_body.create_integer_cast(size, index_type, signed=True)
    for value, position in ((size, dim), (stride, at_body.create_add(rank, dim))):
        at_body.create_op(llvm.StoreOp, value, at_body.create_gep(target, index_type, position))
    next_arguments = at_body.convert_operands([dim, at_body.create_mul(stride, size)])
    at_body.rewriter.insert(llvm.BrOp(next_arguments, dest=header_block))
    at_exit.rewriter.insert(llvm.ReturnOp([]))
    return name
