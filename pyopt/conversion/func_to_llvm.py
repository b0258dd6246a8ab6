"""Conversion patterns from the func dialect to the LLVM dialect.

A memref argument is passed as the members of its descriptor, and several results as one struct. With
`llvm.bareptr`, a memref is passed and returned as its aligned pointer. A function with
`llvm.emit_c_interface` also has a wrapper, `_mlir_ciface_NAME`, that takes pointers to descriptors, and
returns a struct through a pointer that comes first.
"""

from collections.abc import Sequence

from pyopt.conversion.llvm_common.builder import LLVMBuilder
from pyopt.conversion.llvm_common.calling_convention import (
    C_INTERFACE_ATTRIBUTE,
    CallingConvention,
    convert_function_attributes,
    convert_parameter_attributes,
    get_convention,
    get_linkage,
)
from pyopt.conversion.llvm_common.type_converter import ALIGNED, get_descriptor_positions, get_pointer_type
from pyopt.dialects import func, llvm
from pyopt.dialects.function_like import C_INTERFACE_PREFIX, Attributes, create_attribute_dictionaries
from pyopt.interfaces.llvm_conversion import ConvertToLLVMPatternInterface
from pyopt.ir import (
    ArrayAttr,
    Block,
    DictionaryAttr,
    FunctionType,
    MemRefType,
    Type,
    UnrankedMemRefType,
    Value,
    unit,
)
lazy from pyopt.conversion.llvm_common.descriptors import copy_unranked_descriptor, create_descriptor
lazy from pyopt.transforms.memref.views import StridedMetadata

AttributeLists = tuple[DictionaryAttr, ...] | None


class _SignatureConversion:
    """Maps the arguments and results of `function_type` to those of the LLVM function."""

    def __init__(
        self, builder: LLVMBuilder, function_type: FunctionType, convention: CallingConvention
    ) -> None:
        self.inputs, self.results, self.convention = function_type.inputs, function_type.results, convention
        self.type_converter = builder.type_converter

    def convert_type(self) -> FunctionType:
        input_types = [
            llvm.get_member_type(self.type_converter.convert_type(source_type), position)
            for source_type in self.inputs
            for position in self.convention.get_passed_members(source_type)
        ]
        result_types = [
            get_pointer_type(source_type)
            if self.convention.is_bare_pointer(source_type)
            else self.type_converter.convert_type(source_type)
            for source_type in self.results
        ]
        signature_class = llvm.VariadicSignature if self.convention.is_variadic else FunctionType
        return signature_class(
            filter(None, input_types),
            [llvm.StructType(result_types)] if len(result_types) > 1 else result_types,
        )

    def convert_argument_attributes(self, attribute_dicts: AttributeLists) -> AttributeLists:
        """Return the LLVM arguments' `attribute_dicts`. A ranked memref's go to its aligned pointer."""
        return create_attribute_dictionaries(
            [
                convert_parameter_attributes(self.type_converter, attributes.entries)
                if position == () or (position == (ALIGNED,) and isinstance(source_type, MemRefType))
                else {}
                for source_type, attributes in zip(self.inputs, attribute_dicts or ())
                for position in self.convention.get_passed_members(source_type)
            ]
        )

    def convert_result_attributes(self, attribute_dicts: AttributeLists) -> AttributeLists:
        """Return the LLVM result's attributes from `attribute_dicts`. Returned struct members have none."""
        if not attribute_dicts or isinstance(self.convert_type().results[0], llvm.StructType):
            return None
        return create_attribute_dictionaries(
            [convert_parameter_attributes(self.type_converter, attribute_dicts[0].entries)]
        )

    def flatten_arguments(self, builder: LLVMBuilder, values: Sequence[Value]) -> list[Value]:
        """Return the LLVM arguments that pass `values`."""
        return [
            builder.extract_value(value, *position)
            for value, source_type in zip(values, self.inputs)
            for position in self.convention.get_passed_members(source_type)
        ]

    def regroup_arguments(self, builder: LLVMBuilder, arguments: Sequence[Value]) -> list[Value]:
        """Return one converted value for each source argument, from the flattened LLVM `arguments`."""
        remaining_arguments = iter(arguments)
        return [
            _create_static_descriptor(builder, next(remaining_arguments), source_type)
            if self.convention.is_bare_pointer(source_type)
            else builder.create_aggregate(
                self.type_converter.convert_type(source_type),
                zip(get_descriptor_positions(source_type) or [()], remaining_arguments),
            )
            for source_type in self.inputs
        ]

    def pack_results(self, builder: LLVMBuilder, values: Sequence[Value]) -> list[Value]:
        """Return the operands of the `llvm.return` for `values`: several are packed into a struct."""
        packed_values = []
        for value, source_type in zip(values, self.results):
            if isinstance(source_type, UnrankedMemRefType):
                packed_values.append(copy_unranked_descriptor(builder, value, source_type, to_heap=True))
            else:
                packed_values.append(
                    builder.extract_value(value, ALIGNED)
                    if self.convention.is_bare_pointer(source_type)
                    else builder.convert_operand(value)
                )
        if len(packed_values) < 2:
            return packed_values
        members = [((result_index,), value) for result_index, value in enumerate(packed_values)]
        return [builder.create_aggregate(self.convert_type().results[0], members)]

    def unpack_results(self, builder: LLVMBuilder, call_results: Sequence[Value]) -> list[Value]:
        """Return one converted value for each source result, from the LLVM `call_results`."""
        values = list(call_results)
        if len(self.results) > 1:
            values = [
                builder.extract_value(call_results[0], result_index)
                for result_index in range(len(self.results))
            ]
        for result_index, source_type in enumerate(self.results):
            if isinstance(source_type, UnrankedMemRefType):
                values[result_index] = copy_unranked_descriptor(
                    builder, values[result_index], source_type, to_heap=False
                )
            elif self.convention.is_bare_pointer(source_type):
                values[result_index] = _create_static_descriptor(builder, values[result_index], source_type)
        return values


def _create_static_descriptor(builder: LLVMBuilder, pointer: Value, memref_type: Type) -> Value:
    """Return the descriptor for the bare `pointer` to a `memref_type` with a static shape and layout."""
    assert isinstance(memref_type, MemRefType)
    placeholders = [0] * memref_type.rank
    return create_descriptor(
        builder,
        memref_type,
        [pointer] * 2,
        StridedMetadata(0, placeholders, placeholders).refine_with_type(memref_type),
    )


@ConvertToLLVMPatternInterface.register(func.FuncOp)
def _convert_func(op: func.FuncOp, builder: LLVMBuilder) -> Sequence[Value] | None:
    signature = _SignatureConversion(builder, op.function_type, get_convention(op))
    if not builder.type_converter.can_convert(signature.inputs + signature.results):
        return None
    has_wrapper = C_INTERFACE_ATTRIBUTE in op.attributes and not signature.convention.has_bare_pointers
    function = llvm.FuncOp(
        sym_name=op.sym_name,
        sym_visibility=op.sym_visibility,
        function_type=signature.convert_type(),
        # Each module that declares the function defines it as a call of the wrapper.
        linkage="private" if has_wrapper and op.is_declaration else get_linkage(op),
        calling_convention=signature.convention.calling_convention,
        arg_attrs=signature.convert_argument_attributes(op.arg_attrs),
        res_attrs=signature.convert_result_attributes(op.res_attrs),
        attributes=convert_function_attributes(op),
    )
    builder.context.symbols[op.sym_name] = builder.rewriter.insert(function)
    if not op.is_declaration:
        old_entry = op.body.entry
        body_builder = _add_entry_block(function, builder)
        arguments = signature.regroup_arguments(body_builder, function.body.entry.arguments)
        function.body.take_blocks(op.body)
        builder.rewriter.notify_modified(function)
        body_builder.rewriter.inline_block(
            old_entry,
            [
                body_builder.type_converter.materialize_source(value, source_type, body_builder.rewriter)
                for value, source_type in zip(arguments, signature.inputs)
            ],
        )
    if has_wrapper:
        _add_c_interface(op, function, signature, builder)
    return ()


def _add_entry_block(function: llvm.FuncOp, builder: LLVMBuilder) -> LLVMBuilder:
    """Add the entry block of `function`, and return a builder that inserts at its end."""
    return builder.with_rewriter(
        builder.rewriter.at_end(function.body.insert(Block(function.function_type.inputs)))
    )


def _add_c_interface(
    op: func.FuncOp, function: llvm.FuncOp, signature: _SignatureConversion, builder: LLVMBuilder
) -> None:
    """Create the C wrapper of `function`. A declaration is defined as a call of its wrapper."""
    inputs, results = signature.inputs, function.function_type.results
    struct_results = [value_type for value_type in results if isinstance(value_type, llvm.StructType)]
    c_inputs = [
        llvm.pointer if get_descriptor_positions(value_type) else builder.convert_type(value_type)
        for value_type in inputs
    ]
    # The attributes of a memref describe its elements, so they do not apply to a pointer to its descriptor.
    arg_attrs: list[Attributes | None] = [
        None
        if get_descriptor_positions(value_type)
        else convert_parameter_attributes(builder.type_converter, op.get_argument_attributes(argument_index))
        for argument_index, value_type in enumerate(inputs)
    ]
    wrapper = llvm.FuncOp(
        sym_name=C_INTERFACE_PREFIX + function.sym_name,
        sym_visibility=op.sym_visibility,
        function_type=FunctionType(
            [llvm.pointer] * len(struct_results) + c_inputs, () if struct_results else results
        ),
        linkage=get_linkage(op) if function.is_declaration else None,
        calling_convention=function.calling_convention,
        arg_attrs=create_attribute_dictionaries([*[None] * len(struct_results), *arg_attrs]),
        res_attrs=function.res_attrs,
        attributes=convert_function_attributes(op, is_wrapper=True),
    )
    builder.rewriter.insert(wrapper)
    if function.is_declaration:
        body_builder = _add_entry_block(function, builder)
        values = signature.regroup_arguments(body_builder, function.body.entry.arguments)
        stack_slots = [
            body_builder.create_value(llvm.AllocaOp, 1, elem_type=value_type, result=llvm.pointer)
            for value_type in struct_results
        ]
        call_arguments = [
            body_builder.spill_to_stack(value) if get_descriptor_positions(value_type) else value
            for value, value_type in zip(values, inputs)
        ]
        call_results = _create_call(body_builder, wrapper, stack_slots + call_arguments) or [
            body_builder.create_value(llvm.LoadOp, stack_slot, result=results[0])
            for stack_slot in stack_slots
        ]
    else:
        body_builder = _add_entry_block(wrapper, builder)
        wrapper_arguments = wrapper.body.entry.arguments
        values = [
            body_builder.create_value(llvm.LoadOp, value, result=builder.convert_type(value_type))
            if get_descriptor_positions(value_type)
            else value
            for value, value_type in zip(wrapper_arguments[len(struct_results) :], inputs)
        ]
        call_results = _create_call(body_builder, function, signature.flatten_arguments(body_builder, values))
        if struct_results:
            call_results = body_builder.create_op(llvm.StoreOp, call_results[0], wrapper_arguments[0]).results
    body_builder.rewriter.insert(llvm.ReturnOp(call_results))


def _create_call(builder: LLVMBuilder, callee: llvm.FuncOp, arguments: Sequence[Value]) -> list[Value]:
    call = llvm.CallOp(
        arguments,
        callee=callee.sym_name,
        calling_convention=callee.calling_convention,
        outputs=callee.function_type.results,
    )
    return builder.rewriter.insert(call).results


@ConvertToLLVMPatternInterface.register(func.ReturnOp)
def _convert_return(op: func.ReturnOp, builder: LLVMBuilder) -> Sequence[Value] | None:
    if not isinstance(op.parent, llvm.FuncOp):
        return None
    signature = _SignatureConversion(builder, FunctionType((), op.operand_types), get_convention(op.parent))
    return builder.rewriter.insert(llvm.ReturnOp(signature.pack_results(builder, op.values))).results


@ConvertToLLVMPatternInterface.register(func.CallOp, func.CallIndirectOp)
def _convert_call(op: func.CallOp | func.CallIndirectOp, builder: LLVMBuilder) -> Sequence[Value]:
    callee = op.callee if isinstance(op, func.CallOp) else None
    convention = get_convention(builder.context.symbols.get(callee) if callee else None)
    function_type = FunctionType([value.type for value in op.arguments], op.result_types)
    signature = _SignatureConversion(builder, function_type, convention)
    llvm_type, attributes = signature.convert_type(), dict(op.attributes)
    if arg_attrs := signature.convert_argument_attributes(op.arg_attrs):
        attributes["arg_attrs"] = ArrayAttr(arg_attrs)
    if res_attrs := signature.convert_result_attributes(op.res_attrs):
        attributes["res_attrs"] = ArrayAttr(res_attrs)
    if op.properties.get("no_inline"):
        attributes["no_inline"] = unit
    callee_operands = [builder.convert_operand(op.callee)] if isinstance(op, func.CallIndirectOp) else []
    call = llvm.CallOp(
        callee_operands + signature.flatten_arguments(builder, op.arguments),
        callee=callee,
        calling_convention=convention.calling_convention,
        var_callee_type=llvm_type if convention.is_variadic else None,
        outputs=llvm_type.results,
        attributes=attributes,
    )
    return signature.unpack_results(builder, builder.rewriter.insert(call).results)


@ConvertToLLVMPatternInterface.register(func.ConstantOp)
def _convert_constant(op: func.ConstantOp, builder: LLVMBuilder) -> Value | None:
    function_type = op.result.type_as(FunctionType)
    if not builder.type_converter.can_convert(function_type.inputs + function_type.results):
        return None
    return builder.create_value(llvm.AddressOfOp, global_name=op.function, result=llvm.pointer)
