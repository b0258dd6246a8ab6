"""The base class of function-like ops: a symbol name, a signature with attributes, and an optional body."""

from collections.abc import Sequence

from pyopt.ir import (
    Attribute,
    Body,
    DictionaryAttr,
    FunctionType,
    Op,
    Operands,
    OptionalProperty,
    ParseError,
    Property,
    Type,
    Value,
)
from pyopt.ir.properties import DICTIONARY, FUNCTION_TYPE, STRING, SYMBOL_NAME, make_array_codec
from pyopt.ir.strings import quote_unless_bare
from pyopt.ir.traits import AFFINE_SCOPE, ALLOCATION_SCOPE, ISOLATED, PURE, SYMBOL, TERMINATOR
from pyopt.ir.verifier import AttributeTarget, check_dialect_attributes
from pyopt.syntax import Argument, Fields, Printer, builds, prints

Attributes = dict[str, Attribute]
_INFERRED_KEYS = ("sym_name", "sym_visibility", "function_type")

C_INTERFACE_PREFIX = "_mlir_ciface_"
"""The prefix of the name of a function's C wrapper, which takes pointers to memref descriptors."""


class FunctionLike(Op):
    traits = ISOLATED | SYMBOL | AFFINE_SCOPE | ALLOCATION_SCOPE
    sym_name = Property(SYMBOL_NAME)
    function_type = Property(FUNCTION_TYPE)
    sym_visibility = OptionalProperty(STRING)
    arg_attrs = OptionalProperty(make_array_codec(DICTIONARY))
    res_attrs = OptionalProperty(make_array_codec(DICTIONARY))
    body = Body("any")
    format = (
        "custom<function_head>($sym_visibility, $sym_name, $function_type, $arg_attrs, $res_attrs,"
        " arguments($body)) attr-dict-with-keyword ($body^)?"
    )

    @property
    def is_declaration(self) -> bool:
        return not self.body.blocks

    def get_argument_attributes(self, argument_index: int) -> Attributes:
        return self.arg_attrs[argument_index].entries if self.arg_attrs else {}

    @classmethod
    def normalize_parsed_fields(cls, fields: Fields) -> None:
        if fields.get("body") and len(fields["arguments(body)"]) != len(fields["function_type"].inputs):
            fields["arguments(body)"] = None
        if fields.get("body") and not fields["arguments(body)"] and fields["body"].is_empty:
            raise ParseError("expected a non-empty function body; omit the braces for a declaration")
        for key in _INFERRED_KEYS:
            if key in fields.get("attributes", ()):
                raise ParseError(
                    f"'{key}' is inferred from the signature and is not allowed in the attribute dictionary"
                )

    def verify(self) -> None:
        self.verify_signature_attributes()
        if not self.is_declaration:
            inputs = self.function_type.inputs
            self.expect_types(self.body.entry.argument_types, inputs, "entry block argument")

    def verify_signature_attributes(self) -> None:
        if self.arg_attrs is not None:
            self._check_attributes(self.arg_attrs, len(self.function_type.inputs), "argument")
        if self.res_attrs is not None:
            self._check_attributes(self.res_attrs, len(self.function_type.results), "result")

    def _check_attributes(
        self, dictionaries: Sequence[DictionaryAttr], count: int, attribute_site: AttributeTarget
    ) -> None:
        self.expect_count(dictionaries, count, f"{attribute_site} attribute list")
        entries = [entry for dictionary in dictionaries for entry in dictionary.items]
        for key in [key for key, _ in entries if "." not in key]:
            raise self.error(
                f"expected {attribute_site} attribute names with a dialect prefix, but got {key!r}"
            )
        check_dialect_attributes(self, entries, attribute_site)


class FunctionReturnOp(Op):
    """The base class of the terminators that return `values` from a function."""

    traits = PURE | TERMINATOR
    values = Operands()
    format = "attr-dict ($values^ `:` type($values))?"

    def verify(self) -> None:
        if isinstance(function := self.parent, FunctionLike):
            self.expect_types(self.operand_types, function.function_type.results, "returned value")


def create_attribute_dictionaries(entries: Sequence[Attributes | None]) -> tuple[DictionaryAttr, ...] | None:
    """Return `entries` as an `arg_attrs` or `res_attrs` value, or `None` if all are empty."""
    return tuple([DictionaryAttr(attributes or {}) for attributes in entries]) if any(entries) else None


@builds("unnamed_argument")
def _parse_unnamed_argument(
    argument_type: Type, attributes: Attributes | None, location: Attribute | None
) -> Argument:
    return Argument("", argument_type, attributes, location)


@builds("single_function_result")
def _parse_single_result(result_type: Type) -> list[tuple[Type, None]]:
    return [(result_type, None)]


@builds("function_head")
def build_head(
    visibility: list[str] | None,
    name: str,
    arguments: list[Argument] | None,
    results: list[tuple[Type, Attributes | None]] | None,
) -> tuple[object, ...]:
    arguments, results = arguments or [], results or []
    named_arguments = [argument for argument in arguments if argument.name]
    return (
        visibility and visibility[0],
        name,
        FunctionType([argument.type for argument in arguments], [result_type for result_type, _ in results]),
        create_attribute_dictionaries([argument.attributes for argument in arguments]),
        create_attribute_dictionaries([attributes for _, attributes in results]),
        named_arguments,
    )


def _format_types_with_attributes(
    printer: Printer, types: Sequence[Type], dictionaries: Sequence[DictionaryAttr] | None
) -> str:
    type_texts = [
        printer.format_attribute(value_type)
        + printer.format_dictionary((dictionaries and dictionaries[type_index].entries) or None)
        for type_index, value_type in enumerate(types)
    ]
    return ", ".join(type_texts)


@prints("function_head")
def print_head(
    printer: Printer,
    visibility: str | None,
    name: str,
    function_type: FunctionType,
    arg_attrs: Sequence[DictionaryAttr] | None,
    res_attrs: Sequence[DictionaryAttr] | None,
    arguments: Sequence[Value],
    *,
    is_variadic: bool = False,
) -> str:
    if arguments:
        inputs = ", ".join(
            [
                printer.format_argument(argument, arg_attrs[argument.index].entries if arg_attrs else None)
                for argument in arguments
            ]
        )
    else:
        inputs = _format_types_with_attributes(printer, function_type.inputs, arg_attrs)
    if is_variadic:
        inputs += ", ..." if inputs else "..."
    if res_attrs and any(entries.items for entries in res_attrs):
        results = f" -> ({_format_types_with_attributes(printer, function_type.results, res_attrs)})"
    else:
        results = printer.format_arrow_types(function_type.results)
    return f"{visibility + ' ' if visibility else ''}@{quote_unless_bare(name)}({inputs}){results}"
