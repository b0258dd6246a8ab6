"""Compiles an op's format to the function that prints it."""

from collections.abc import Callable
from operator import attrgetter
from typing import Any

from pyopt.ir import Op
from pyopt.ir.fields import Flag, IndexList, PropertyField, RegionField, SuccessorField, ValueField
from pyopt.ir.lazy_dict import LazyDict
from pyopt.ir.types import format_function_type
from pyopt.syntax.formats import FormatElement, parse_op_format
from pyopt.syntax.grammar import printers
lazy from pyopt.syntax.printer import Printer

OpFormatter = Callable[["Printer", Op], str]
Segment = OpFormatter | str


def _join_segments(segments: list[Segment]) -> OpFormatter:
    formatters, literals = [], [""]
    for segment in segments:
        if isinstance(segment, str):
            literals[-1] += segment
        else:
            formatters.append(segment)
            literals.append("")
    prefix, steps = literals[0], list(zip(formatters, literals[1:]))

    def format_segments(printer: Printer, op: Op) -> str:
        text = prefix
        for formatter, literal in steps:
            text = f"{text}{formatter(printer, op)}{literal}"
        return text

    return format_segments


class _Compiler:
    def __init__(self, op_class: type[Op]) -> None:
        self.fields = op_class.declaration.fields
        self.elements = parse_op_format(op_class)
        all_elements = [nested_element for element in self.elements for nested_element in element.walk()]
        self.keys = {element.key for element in all_elements if element.kind not in ("literal", "custom")}
        self.keys |= {field.static for field in self.fields.values() if isinstance(field, IndexList)}
        self.should_emit_space = True
        self.after_punctuation = False

    def compile_sequence(self, elements: list[FormatElement]) -> OpFormatter:
        return _join_segments([segment for element in elements for segment in self._compile_element(element)])

    def _compile_element(self, element: FormatElement) -> list[Segment]:
        if element.kind == "literal":
            return [self._compile_literal(element.text)]
        if element.kind == "attr-dict":
            self.after_punctuation = False
            elided_fields, has_keyword = self.keys, bool(element.text)
            return [
                lambda printer, op: (
                    printer.format_attr_dict(op, elided_fields, keyword=has_keyword)
                    if op.attributes or not elided_fields.issuperset(op.properties)
                    else ""
                )
            ]
        if element.kind == "group":
            return [self._compile_group(*element.children)]
        if element.kind == "oilist":
            return [
                self._compile_conditional(self._make_presence_predicate(clause), clause, [])
                for clause in element.children
            ]
        if isinstance(self.fields.get(element.key), Flag) and element.kind == "field":
            return []
        space = " " if self.should_emit_space or not self.after_punctuation else ""
        self.should_emit_space, self.after_punctuation = True, False
        return [space, self._compile_variable(element)]

    def _compile_literal(self, text: str) -> Segment:
        if text == "\n":
            return lambda printer, op: printer.newline
        if not text.strip():
            self.should_emit_space, self.after_punctuation = False, not text
            return text
        omits_space = len(text) == 1 and text in (">)}]," if self.after_punctuation else "<>(){}[],")
        space = " " if self.should_emit_space and not omits_space else ""
        self.should_emit_space = text not in ("<", "(", "{", "[")
        self.after_punctuation = not (text[0].isalpha() or text[0] == "_")
        return space + text

    def _compile_group(
        self, then_elements: list[FormatElement], else_elements: list[FormatElement]
    ) -> OpFormatter:
        if any(element.is_anchor for element in else_elements):
            then_elements, else_elements = else_elements, then_elements
        anchors = [element for element in then_elements if element.is_anchor]
        assert anchors, "an optional group needs an anchor, marked with '^'"
        return self._compile_conditional(self._make_presence_predicate(anchors), then_elements, else_elements)

    def _compile_conditional(
        self,
        predicate: Callable[[Op], Any],
        then_elements: list[FormatElement],
        else_elements: list[FormatElement],
    ) -> OpFormatter:
        spacing_state = self.should_emit_space, self.after_punctuation
        format_then = self.compile_sequence(then_elements)
        if not else_elements:
            return lambda printer, op: format_then(printer, op) if predicate(op) else ""
        self.should_emit_space, self.after_punctuation = spacing_state
        format_else = self.compile_sequence(else_elements)
        return lambda printer, op: (format_then if predicate(op) else format_else)(printer, op)

    def _make_presence_predicate(self, elements: list[FormatElement]) -> Callable[[Op], Any]:
        """Return a predicate for whether an op has a value for any field in `elements`."""
        element_kinds = ("field", "type", "qualified")
        predicates = [
            self._make_field_predicate(nested_element)
            for element in elements
            for nested_element in element.walk()
            if nested_element.kind in element_kinds
        ]
        return (
            predicates[0]
            if len(predicates) == 1
            else lambda op: any(predicate(op) for predicate in predicates)
        )

    def _make_field_predicate(self, element: FormatElement) -> Callable[[Op], Any]:
        name, field = element.text, self.fields.get(element.text)
        if element.kind == "type" and isinstance(field, IndexList):
            return field.get_values
        if isinstance(field, PropertyField):
            return lambda op: name in op.properties
        if isinstance(field, RegionField) and not field.is_variadic:
            return lambda op: getattr(op, name).blocks
        return self._make_getter(name)

    def _make_getter(self, name: str) -> Callable[[Op], Any]:
        """Return the function that reads the field or attribute `name` of an op."""
        return self.fields[name].make_getter() if name in self.fields else attrgetter(name)

    def _make_types_getter(self, name: str) -> Callable[[Op], list[Any]]:
        field = self.fields.get(name)
        values = field.get_values if isinstance(field, ValueField) else attrgetter(name)
        return lambda op: [value.type for value in values(op)]

    def _make_argument_getter(self, element: FormatElement) -> Callable[[Op], Any]:
        """Return a function that extracts the custom directive argument `element` from an op."""
        getter, field = self._make_getter(element.text), self.fields.get(element.text)
        if element.kind == "arguments":
            return lambda op: getter(op).entry.arguments if getter(op).blocks else []
        if element.kind != "type":
            return getter
        if field is None or (field.is_variadic and not field.is_optional):
            return self._make_types_getter(element.text)
        return lambda op: value.type if (value := getter(op)) else None

    def _compile_variable(self, element: FormatElement) -> OpFormatter:
        if element.kind == "custom":
            function = printers[element.text]
            if not element.children:
                return function
            getters = [self._make_argument_getter(argument) for argument in element.children[0]]
            return lambda printer, op: function(printer, *[getter(op) for getter in getters])
        if element.kind == "functional-type":
            get_inputs, get_results = [
                self._make_types_getter(argument.text) for argument in element.children[0]
            ]
            return lambda printer, op: format_function_type(
                get_inputs(op), get_results(op), printer.format_attribute
            )
        getter, field = self._make_getter(element.text), self.fields.get(element.text)
        is_single = field is not None and not field.is_variadic
        if element.kind == "type":
            if is_single:
                return lambda printer, op: printer.format_attribute(getter(op).type)
            get_typed_values = field.get_values if isinstance(field, ValueField) else getter
            return lambda printer, op: printer.format_value_types(get_typed_values(op))
        if isinstance(field, PropertyField):
            codec = field.codec
            if element.kind == "qualified":
                return lambda printer, op: printer.format_attribute(codec.encode(getter(op)))
            return lambda printer, op: (
                "" if (value := getter(op)) is None else printer.property_texts[codec, value]
            )
        if isinstance(field, RegionField):
            prints_arguments = f"arguments({field.name})" not in self.keys
            get_regions = (lambda op: [getter(op)]) if is_single else getter
            return lambda printer, op: ", ".join(
                [printer.format_region(region, arguments=prints_arguments) for region in get_regions(op)]
            )
        if isinstance(field, SuccessorField):
            if is_single:
                return lambda printer, op: printer.format_label(getter(op))
            return lambda printer, op: ", ".join(map(printer.format_label, getter(op)))
        if isinstance(field, IndexList):
            return lambda printer, op: f"[{printer.format_indices(getter(op))}]"
        if is_single:
            return lambda printer, op: printer.format_value(getter(op))
        get_values = field.get_values if isinstance(field, ValueField) else getter
        return lambda printer, op: printer.format_values(get_values(op))


@LazyDict
def op_formatters(op_class: type[Op]) -> OpFormatter:
    """Return the function that formats the text after the name of an `op_class` op."""
    compiler = _Compiler(op_class)
    return compiler.compile_sequence(compiler.elements)
