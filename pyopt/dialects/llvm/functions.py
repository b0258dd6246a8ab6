"""LLVM's functions and calls."""

from collections.abc import Sequence

from pyopt.dialects.function_like import (
    Attributes,
    FunctionLike,
    FunctionReturnOp,
    build_head,
    create_attribute_dictionaries,
    print_head,
)
from pyopt.dialects.llvm.arithmetic import HasFastMath
from pyopt.dialects.llvm.keywords import (
    CALLING_CONVENTION,
    LINKAGE,
    TAIL_CALL_KIND,
    UNNAMED_ADDRESS,
    VISIBILITY,
    classify_keywords,
    format_keywords,
)
from pyopt.dialects.llvm.memory import POINTER
from pyopt.dialects.llvm.types import VOID, LlvmFunctionType, VariadicSignature, build_signature
from pyopt.ir import (
    ArrayAttr,
    DictionaryAttr,
    Flag,
    FunctionType,
    Op,
    Operands,
    OptionalProperty,
    ParseError,
    Property,
    Results,
    StringAttr,
    SymbolRefAttr,
    Type,
    Value,
)
from pyopt.ir.properties import (
    ARRAY,
    DENSE_I32_ARRAY,
    STRING,
    SYMBOL_PATH,
    SYMBOL_REF,
    PropertyCodec,
    make_dialect_enum_codec,
    make_integer_enum_codec,
)
from pyopt.ir.symbols import SymbolTableCollection
from pyopt.syntax import Argument, Fields, Printer, builds, prints

NO_BUNDLES = DENSE_I32_ARRAY.with_predicate("empty", lambda sizes: not sizes)
_SIGNATURE: PropertyCodec[FunctionType] = PropertyCodec(
    "an LLVM function type",
    lambda attribute: attribute.signature if isinstance(attribute, LlvmFunctionType) else None,
    LlvmFunctionType,
)


class FuncOp(FunctionLike, name="llvm.func"):
    """An LLVM function. It has at most one result."""

    has_opaque_properties = True
    function_type = Property(_SIGNATURE)
    visibility = Property(VISIBILITY, default="default", key="visibility_")
    unnamed_addr = Property(UNNAMED_ADDRESS, default="none")
    comdat = OptionalProperty(SYMBOL_PATH)
    linkage = OptionalProperty(LINKAGE)
    calling_convention = OptionalProperty(CALLING_CONVENTION, key="CConv")
    format = (
        "custom<llvm_function_head>($linkage, $visibility, $unnamed_addr, $calling_convention, $sym_name,"
        " $function_type, $arg_attrs, $res_attrs, arguments($body)) (`comdat` `(` $comdat^ `)`)?"
        " attr-dict-with-keyword ($body^)?"
    )

    @classmethod
    def normalize_parsed_fields(cls, fields: Fields) -> None:
        visibility = (fields.get("attributes") or {}).pop("sym_visibility", None)
        super().normalize_parsed_fields(fields)
        if visibility is not None:
            fields["attributes"]["sym_visibility"] = visibility

    def verify(self) -> None:
        super().verify()
        if len(self.function_type.results) > 1:
            raise self.error(f"expected at most one result, but got {len(self.function_type.results)}")


@builds("llvm_function_head")
def _build_function_head(
    keywords: list[str],
    name: str,
    parameters: list[Argument | str] | None,
    results: list[tuple[Type, Attributes | None]] | None,
) -> tuple[object, ...]:
    qualifiers = classify_keywords(
        keywords, LINKAGE.keywords, VISIBILITY.keywords, UNNAMED_ADDRESS.keywords, CALLING_CONVENTION.keywords
    )
    arguments = [parameter for parameter in parameters or () if isinstance(parameter, Argument)]
    inputs = [
        parameter.type if isinstance(parameter, Argument) else parameter for parameter in parameters or ()
    ]
    signature = build_signature(
        inputs, [result_type for result_type, _ in results or () if result_type is not VOID]
    )
    return *qualifiers, name, signature, *build_head(None, name, arguments, results)[3:]


@prints("llvm_function_head")
def _print_function_head(
    printer: Printer,
    linkage: str | None,
    visibility: str,
    unnamed_addr: str,
    calling_convention: str | None,
    name: str,
    function_type: FunctionType,
    arg_attrs: Sequence[DictionaryAttr] | None,
    res_attrs: Sequence[DictionaryAttr] | None,
    arguments: Sequence[Value],
) -> str:
    is_variadic = isinstance(function_type, VariadicSignature)
    keywords_text = format_keywords(
        None if linkage == "external" else linkage, visibility, unnamed_addr, calling_convention
    ).strip()
    return print_head(
        printer, keywords_text, name, function_type, arg_attrs, res_attrs, arguments, is_variadic=is_variadic
    )


class ReturnOp(FunctionReturnOp, name="llvm.return"):
    """Return `values` from a function or from the initializer of a global."""


class CallLike(Op):
    """A call of `callee`, or without one of the function pointer that is the first operand."""

    callee = OptionalProperty(SYMBOL_REF)
    calling_convention = OptionalProperty(CALLING_CONVENTION, key="CConv")
    var_callee_type = OptionalProperty(_SIGNATURE)
    outputs = Results()
    has_opaque_properties = True

    def verify_symbol_uses(self, symbols: SymbolTableCollection) -> None:
        arguments = self.operands[: self.segments[0]]
        function = symbols.lookup(self, self.callee) if self.callee else None
        if self.callee and not isinstance(function, FuncOp):
            raise self.error(
                f"expected 'callee' to name an 'llvm.func' of this module, but got {self.callee!r}"
            )
        if isinstance(function, FuncOp):
            signature, argument_types = function.function_type, [value.type for value in arguments]
            if isinstance(signature, VariadicSignature):
                if self.var_callee_type is not signature:
                    raise self.error(
                        f"expected vararg({LlvmFunctionType(signature)}) to call {self.callee!r}"
                    )
                argument_types = argument_types[: len(signature.inputs)]
            self.expect_types(argument_types, signature.inputs, "argument")
            self.expect_types(self.result_types, function.function_type.results, "result")
        elif not arguments or not POINTER.accepts(arguments[0].type):
            raise self.error(
                "expected a 'callee', or a function pointer as operand #0"
                f", but got {arguments[0].type if arguments else 'no operands'}"
            )


class CallOp(CallLike, HasFastMath, name="llvm.call"):
    """Call `callee`, or without one the function pointer that is the first of `arguments`."""

    arguments = Operands()
    bundle_operands = Operands()
    op_bundle_sizes = Property(NO_BUNDLES, default=())
    tail_call_kind = Property(TAIL_CALL_KIND, default="none", key="TailCallKind")
    format = "custom<llvm_call>"


@builds("llvm_call_type")
def _build_call_type(
    pointer_type: Type | None,
    parameters: list[Argument] | None,
    results: list[tuple[Type, Attributes | None]] | None,
) -> Fields:
    parameters, results = parameters or [], results or []
    attribute_lists = {
        "arg_attrs": create_attribute_dictionaries([parameter.attributes for parameter in parameters]),
        "res_attrs": create_attribute_dictionaries([attributes for _, attributes in results]),
    }
    return {
        "type(arguments)": [*filter(None, [pointer_type]), *[parameter.type for parameter in parameters]],
        "type(outputs)": [result_type for result_type, _ in results],
        "attributes": {key: ArrayAttr(entries) for key, entries in attribute_lists.items() if entries},
    }


@builds("llvm_call")
def build_call(
    keywords: list[str],
    callee: str,
    argument_names: list[str] | None,
    variadic_type: Type | None,
    attributes: Attributes | None,
    call_type: Fields,
    *,
    is_invoke: bool = False,
) -> Fields:
    """Return the fields of an `llvm.call`, or with `is_invoke` those that an `llvm.invoke` shares with it."""
    calling_convention, tail_call_kind = classify_keywords(
        keywords, CALLING_CONVENTION.keywords, TAIL_CALL_KIND.keywords
    )
    if is_invoke and tail_call_kind:
        raise ParseError(f"expected no tail call kind on 'llvm.invoke', but got '{tail_call_kind}'")
    if variadic_type and not isinstance(variadic_type, LlvmFunctionType):
        raise ParseError(f"expected an LLVM function type, but got {variadic_type}")
    argument_names = argument_names or []
    is_indirect = callee.startswith("%") and len(call_type["type(arguments)"]) > len(argument_names)
    return call_type | {
        "callee": None if is_indirect else callee,
        "arguments": [callee] * is_indirect + argument_names,
        "calling_convention": calling_convention,
        **({} if is_invoke else {"tail_call_kind": tail_call_kind}),
        "var_callee_type": variadic_type and _SIGNATURE.decode(variadic_type),
        "attributes": call_type["attributes"] | (attributes or {}),
    }


@prints("llvm_call")
def format_call(printer: Printer, op: CallLike, successors_text: str = "") -> str:
    """Return the custom form of `op`, with `successors_text` after its arguments."""
    operands = op.operands[: op.segments[0]]
    callee_pointers, arguments = (operands[:1], operands[1:]) if op.callee is None else ([], operands)
    callee = printer.format_values(callee_pointers) or SymbolRefAttr(op.callee or "")
    types = [
        *[value.type for value in callee_pointers],
        FunctionType([argument.type for argument in arguments], op.result_types),
    ]
    keywords_text = format_keywords(
        op.calling_convention, op.tail_call_kind if isinstance(op, CallOp) else None
    )
    call = f"{keywords_text}{callee}({printer.format_values(arguments)}){successors_text}"
    if op.var_callee_type:
        call += f" vararg({printer.format_attribute(LlvmFunctionType(op.var_callee_type))})"
    attributes = printer.format_attr_dict(
        op, ("callee", "op_bundle_sizes", "calling_convention", "tail_call_kind", "var_callee_type")
    )
    return f"{call}{attributes} : {printer.format_types(types)}"


class CallIntrinsicOp(HasFastMath, name="llvm.call_intrinsic"):
    """Call the LLVM intrinsic named `intrin`."""

    has_opaque_properties = True
    arguments = Operands()
    bundle_operands = Operands()
    intrin = Property(STRING)
    op_bundle_sizes = Property(NO_BUNDLES, default=())
    outputs = Results()
    format = "custom<llvm_intrinsic_call>"

    def verify(self) -> None:
        if not self.intrin.startswith("llvm."):
            raise self.error(f"expected an intrinsic name that starts with 'llvm.', but got {self.intrin!r}")


@builds("llvm_intrinsic_call")
def _build_intrinsic_call(
    name: str, argument_names: list[str] | None, attributes: Attributes | None, call_type: Fields
) -> Fields:
    return call_type | {
        "intrin": name,
        "arguments": argument_names,
        "attributes": call_type["attributes"] | (attributes or {}),
    }


@prints("llvm_intrinsic_call")
def _print_intrinsic_call(printer: Printer, op: CallIntrinsicOp) -> str:
    signature = printer.format_attribute(FunctionType(op.operand_types, op.result_types))
    attributes = printer.format_attr_dict(op, ("intrin", "op_bundle_sizes"))
    return f"{StringAttr(op.intrin)}({printer.format_values(op.operands)}){attributes} : {signature}"


class InlineAsmOp(Op, name="llvm.inline_asm"):
    """Run the assembly `asm_string`, whose operands and result `constraints` describes."""

    arguments = Operands()
    asm_string = Property(STRING)
    constraints = Property(STRING)
    has_side_effects = Flag()
    is_align_stack = Flag()
    tail_call_kind = Property(
        make_dialect_enum_codec("#llvm.tailcallkind<", " ".join(TAIL_CALL_KIND.keywords), angled=True),
        default="none",
    )
    asm_dialect = OptionalProperty(make_integer_enum_codec("att intel"))
    operand_attrs = OptionalProperty(ARRAY)
    outputs = Results()
    format = (
        "(`has_side_effects` $has_side_effects^)? (`is_align_stack` $is_align_stack^)?"
        " (`tail_call_kind` `=` $tail_call_kind^)? (`asm_dialect` `=` $asm_dialect^)?"
        " (`operand_attrs` `=` $operand_attrs^)? attr-dict $asm_string `,` $constraints $arguments"
        " `:` functional-type($arguments, results)"
    )
