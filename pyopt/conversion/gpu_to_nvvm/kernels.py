"""Converts a `gpu.func` to a `func.func` whose parameters are pointers and scalars."""

from collections.abc import Sequence
from typing import NamedTuple

from pyopt.conversion.gpu_to_nvvm.buffers import (
    GLOBAL_POINTER,
    create_memref,
    create_shared_memref,
    declare_shared_buffer,
    get_static_metadata,
)
from pyopt.dialects import func, gpu, memref
from pyopt.ir import (
    Attribute,
    Block,
    FloatType,
    FunctionType,
    IndexType,
    IntegerType,
    MemRefType,
    Op,
    Region,
    TransformError,
    Type,
    Value,
    index,
)
from pyopt.rewrite import Rewriter


class Parameter(NamedTuple):
    """A parameter of a converted kernel, with a `description` of what the caller passes."""

    type: Type
    description: str


def _get_common_constant(values: Sequence[Value]) -> Attribute | None:
    constants = {value.constant for value in values}
    return constants.pop() if len(constants) == 1 else None


def _describe_argument(argument_index: int, launches: Sequence[gpu.LaunchFuncOp]) -> str:
    """Return the origin of kernel argument `argument_index`: the host function's argument, if it is one."""
    if len(launches) == 1:
        value = launches[0].arguments[argument_index]
        function = value.block.parent
        if value.op is None and isinstance(function, func.FuncOp) and value.block is function.body.entry:
            return f"host argument {value.index}"
    return f"kernel argument {argument_index}"


def _get_parameters(argument_type: Type, origin: str) -> list[Parameter]:
    if isinstance(argument_type, IntegerType | IndexType | FloatType):
        return [Parameter(argument_type, origin)]
    if not isinstance(argument_type, MemRefType):
        raise TransformError(
            f"expected scalars and ranked memrefs as kernel arguments, but got {argument_type}"
        )
    dims = range(argument_type.rank)
    names = ["offset", *[f"size {dim}" for dim in dims], *[f"stride {dim}" for dim in dims]]
    return [Parameter(GLOBAL_POINTER, f"{origin}, {argument_type}")] + [
        Parameter(index, f"{name} of {origin}")
        for name, static_value in zip(names, get_static_metadata(argument_type))
        if static_value is None
    ]


def convert_kernel(
    kernel: gpu.FuncOp, name: str, launches: Sequence[gpu.LaunchFuncOp], module: Op, rewriter: Rewriter
) -> tuple[func.FuncOp, list[Parameter]]:
    """Add a copy of `kernel` to `module` as the function `name`. Return it and its parameters.

    A memref becomes a pointer and its dynamic offset, sizes and strides. An argument that is the same
    constant in all of `launches` is no parameter.
    """
    entry_block = Block(location=kernel.location)
    builder = rewriter.at_end(entry_block)
    parameters: list[Parameter] = []
    arguments = []
    for argument_index, argument_type in enumerate(kernel.function_type.inputs):
        if (constant := _get_common_constant([op.arguments[argument_index] for op in launches])) is not None:
            arguments.append(builder.create_constant(constant, argument_type))
            continue
        new_parameters = _get_parameters(argument_type, _describe_argument(argument_index, launches))
        parameters += new_parameters
        value, *metadata = [entry_block.add_argument(parameter.type) for parameter in new_parameters]
        if isinstance(argument_type, MemRefType):
            value = create_memref(value, argument_type, metadata, module, builder)
        arguments.append(value)
    for buffer_type in [buffer.type_as(MemRefType) for buffer in kernel.workgroup_buffers]:
        symbol_name = declare_shared_buffer(buffer_type, module, rewriter)
        arguments.append(create_shared_memref(symbol_name, buffer_type, module, builder))
    for buffer_type in [buffer.type_as(MemRefType) for buffer in kernel.private_buffers]:
        if not buffer_type.is_static:
            raise TransformError(f"expected a static private buffer, but got {buffer_type}")
        arguments.append(builder.value(memref.AllocaOp([], [], result=buffer_type)))
    body = kernel.body.clone()
    builder.inline_block(body.entry, arguments)
    function_type = FunctionType(entry_block.argument_types, ())
    function = func.FuncOp(
        sym_name=name, function_type=function_type, body=Region(entry_block), location=kernel.location
    )
    rewriter.move_blocks(body, function.body)
    for op in function.find_ops(gpu.ReturnOp):
        rewriter.before(op).replace_with(op, func.ReturnOp([]))
    return rewriter.at_end(module.regions[0].entry).insert(function), parameters
