"""`OperationState`: creates an op from the `Fields` that its syntax was parsed to."""

from collections.abc import Mapping, Sequence
from itertools import accumulate
from typing import Any

from pyopt.ir import (
    Attribute,
    DenseElementsAttr,
    DictionaryAttr,
    Location,
    Op,
    ParseError,
    Region,
    Type,
    Value,
    i32,
)
from pyopt.ir.diagnostics import format_count
from pyopt.ir.fields import Field, IndexList, OperandField, Operands, RegionField, interned_segment_sizes
from pyopt.ir.lazy_dict import LazyDict
from pyopt.ir.properties import DENSE_I32_ARRAY
from pyopt.ir.traits import UNREGISTERED
from pyopt.syntax.formats import parse_op_format
from pyopt.syntax.parsed_fields import Argument, Fields, RegionText
from pyopt.syntax.scopes import BlockScope, ValueScope
from pyopt.syntax.source_lines import Line

_SEGMENT_KEYS = ("operandSegmentSizes", "operand_segment_sizes")
_EMPTY_MAPPING: Mapping[Any, Any] = {}


def as_sequence(entry: Any) -> Sequence[Any]:
    return () if entry is None else entry if isinstance(entry, (list, tuple)) else (entry,)


def _flatten_fields(fields: Fields, declared_fields: Sequence[Field]) -> Sequence[Any]:
    """Return the regions or successors of the `declared_fields` fields, with `None` for an absent one."""
    entries: list[Any] = []
    for field in declared_fields:
        field_value = fields.get(field.name)
        entries += as_sequence(field_value) if field.is_variadic else [field_value]
    return entries


def _decode_segment_sizes(attribute: Attribute) -> tuple[int, ...] | None:
    # MLIR of spring 2022 stored segment sizes as dense elements.
    if isinstance(attribute, DenseElementsAttr) and attribute.type.element_type is i32:
        segment_count = min(attribute.type.element_count, 64)
        return tuple([int(attribute.get_scalar(index).value) for index in range(segment_count)])
    return DENSE_I32_ARRAY.decode(attribute)


@LazyDict
def _type_keys(op_class: type[Op]) -> dict[str, str]:
    return {name: f"type({name})" for name in op_class.declaration.fields}


@LazyDict
def _operand_syntaxes(op_class: type[Op]) -> list[tuple[OperandField, str, str, tuple[()] | None, bool]]:
    """Return `(field, key, type key, default types, is an IndexList)` for each operand field of `op_class`.

    The default is an empty list for a variadic operand whose types the format requires.
    """
    elements = [
        nested_element
        for element in parse_op_format(op_class)
        if element.kind != "custom"
        for nested_element in element.walk()
    ]
    typed_names = {element.text for element in elements if element.kind == "type"}
    syntaxes = []
    for field in op_class.declaration.operands:
        requires_types = (
            isinstance(field, Operands) and field.name in typed_names and not (field.like or field.fixed_type)
        )
        type_key, default_types = _type_keys[op_class][field.name], () if requires_types else None
        syntaxes.append((field, field.name, type_key, default_types, isinstance(field, IndexList)))
    return syntaxes


class OperationState:
    """The validated fields of a parsed op. Has no side effects until `create_op` resolves the names."""

    def __init__(
        self, op_class: type[Op], fields: Fields, location: Location, dictionary_start: int | None = None
    ) -> None:
        self.op_class = op_class
        self.fields = fields
        self.location = location
        self.attributes: dict[str, Attribute] = fields.get("attributes") or {}
        self.properties: dict[str, Any] = {}
        self.segments: tuple[int, ...] | None = None
        self._operand_names: list[str] = []
        self._operand_types: list[Type | None] = []
        self._field_sizes: Sequence[int] = ()
        """The operand count of each field, or empty if the syntax lists all operands or types at once."""
        self._name_indices: Mapping[str, int] = _EMPTY_MAPPING
        self._region_indices: Mapping[int, int] = _EMPTY_MAPPING
        declaration = op_class.declaration
        if self.attributes or fields.get("properties"):
            self._extract_inherent_attributes(dictionary_start)
        for field in declaration.properties:
            if (value := fields.get(field.name)) is not None and value != field.default:
                self.properties[field.name] = tuple(value) if isinstance(value, list) else value
        if "operands" in fields:
            self._collect_all_operands()
        else:
            self._collect_operand_fields()
        if not declaration.has_segments:
            self.segments = None
        for field in declaration.required:
            if field.name not in self.properties:
                raise self._make_error(f"requires the attribute '{field.key}'")
        self._result_types: Sequence[Type] | None = ()
        self._explicit_result_types: Fields = {}
        if "type(results)" in fields:
            self._result_types = fields["type(results)"] or ()
        elif declaration.results:
            self._collect_result_types()
        self.regions: Sequence[Any] = fields.get("regions", ())
        if declaration.regions and "regions" not in fields:
            self.regions = _flatten_fields(fields, declaration.regions)
        self._labels: Sequence[Any] = fields.get("successors", ())
        if declaration.successors and "successors" not in fields:
            self._labels = _flatten_fields(fields, declaration.successors)

    def _make_error(self, message: str, offset: int | None = None) -> ParseError:
        location = self.location if offset is None else Location(self.location.source, offset)
        return ParseError(f"'{self.op_class.name}' op {message}", location)

    def _extract_inherent_attributes(self, dictionary_start: int | None) -> None:
        declaration, properties = self.op_class.declaration, self.fields.get("properties")
        if self.op_class.traits & UNREGISTERED:
            self.fields["opaque_properties"] = properties
            return
        if properties is not None and not isinstance(properties, DictionaryAttr):
            raise self._make_error(f"expected a dictionary as properties, but got {properties}")
        inherent_attributes = properties.entries if properties else {}
        entries, self.attributes = self.attributes | inherent_attributes, {}
        for key, attribute in entries.items():
            if field := declaration.property_by_key.get(key):
                if (value := field.codec.decode(attribute)) is None:
                    raise self._make_error(
                        f"expected '{key}' to be {field.codec.description}", dictionary_start
                    )
                if value != field.default:
                    self.properties[field.name] = value
            elif key in _SEGMENT_KEYS and (declaration.has_segments or key in inherent_attributes):
                self.segments = _decode_segment_sizes(attribute)
            elif key in inherent_attributes and not self.op_class.has_opaque_properties:
                raise self._make_error(f"has no property '{key}'")
            else:
                self.attributes[key] = attribute

    def _collect_all_operands(self) -> None:
        op_class, names = self.op_class, self.fields["operands"] or ()
        self._add_uses(names, self.fields.get("type(operands)"), None)
        if op_class.declaration.has_segments and not op_class.prints_segment_sizes:
            self.segments = op_class.infer_segments(len(names))
        elif op_class.declaration.has_segments and self.segments is None:
            raise self._make_error("requires the attribute 'operandSegmentSizes', an array<i32: ...>")

    def _collect_operand_fields(self) -> None:
        fields, field_sizes = self.fields, []
        for field, key, type_key, default_types, is_index_list in _operand_syntaxes[self.op_class]:
            names = fields.get(key)
            if is_index_list:
                names = field.flatten(names, self.properties)
            explicit_types = fields.get(type_key, default_types)
            if type(names) is str and (explicit_types is None or isinstance(explicit_types, Type)):
                self._operand_names.append(names)
                self._operand_types.append(explicit_types or field.fixed_type)
                field_sizes.append(1)
                continue
            if type(names) is list and type(explicit_types) is list and len(names) == len(explicit_types):
                self._operand_names += names
                self._operand_types += explicit_types
            else:
                self._add_uses(names := as_sequence(names), explicit_types, field.fixed_type)
            field_sizes.append(len(names))
        self.segments = interned_segment_sizes[tuple(field_sizes)]
        if "type(operands)" in fields:
            names, self._operand_names, self._operand_types = self._operand_names, [], []
            self._add_uses(names, fields["type(operands)"], None)
        else:
            self._field_sizes = self.segments

    def _add_uses(self, names: Sequence[str], explicit_types: Any, default_type: Type | None) -> None:
        types = [default_type] * len(names) if explicit_types is None else as_sequence(explicit_types)
        if len(types) != len(names):
            raise self._make_error(
                f"has {format_count(len(names), 'operand')} but {format_count(len(types), 'type')} for them"
            )
        self._operand_names += names
        self._operand_types += types

    def _collect_result_types(self) -> None:
        result_types: list[Type] = []
        for field in self.op_class.declaration.results:
            explicit_types = self.fields.get(_type_keys[self.op_class][field.name])
            if explicit_types is None:
                self._result_types = None
                continue
            types = as_sequence(explicit_types)
            if not field.is_variadic and len(types) != 1:
                raise self._make_error(f"expected one type for '{field.name}', but got {len(types)}")
            self._explicit_result_types[field.name] = types if field.is_variadic else types[0]
            result_types += types
        if self._result_types is not None:
            self._result_types = result_types

    def get_used_names(self) -> list[str]:
        """Return the SSA names of the operands and region arguments, and the labels of the successors."""
        return [
            *self._operand_names,
            *self._labels,
            *[argument.name for argument in self._get_all_arguments()],
        ]

    def _get_all_arguments(self) -> list[Argument]:
        return [
            argument for field in self.op_class.declaration.regions for argument in self.get_arguments(field)
        ]

    def get_arguments(self, field: RegionField) -> Sequence[Argument]:
        """Return the entry block arguments that the op declares for the region `field`."""
        return self.fields.get(f"arguments({field.name})") or ()

    def get_region_starts(self) -> list[int]:
        """Return the offsets of the unparsed regions, in ascending order."""
        return sorted([region.start for region in self.regions if isinstance(region, RegionText)])

    def bind_line(self, line: Line) -> None:
        """Record that this is the parse of `line`, so that other lines with its key can be substituted."""
        self._name_indices = {name: index for index, name in enumerate(line.names)}
        if line.region_starts:
            self._region_indices = {start: index for index, start in enumerate(line.region_starts)}

    def get_name(self, name: str, line: Line | None) -> str:
        """Return the name in `line` that corresponds to `name`, or `name` if `line` is `None`."""
        return line.names[self._name_indices[name]] if line else name

    def get_region_start(self, region: RegionText, line: Line | None) -> int:
        """Like `get_name`, for the offset of `region`."""
        return line.region_starts[self._region_indices[region.start]] if line else region.start

    def create_op(self, values: ValueScope, blocks: BlockScope, location: Location, line: Line | None) -> Op:
        """Create the op, with the names in `line` if that is set. Unparsed regions are left empty."""
        defined_values = values.values
        operands: list[Value] = []
        for name in self._operand_names:
            if line:
                name = line.names[self._name_indices[name]]
            value, operand_type = defined_values.get(name), self._operand_types[len(operands)]
            if value is None or (value.type is not operand_type and operand_type is not None):
                value = values.resolve_use(
                    name,
                    operand_type or self._infer_forward_reference_type(values, name, len(operands)),
                    location,
                )
            operands.append(value)
        op = self.op_class.create(
            operands,
            self._result_types or (),
            self.properties,
            self.attributes.copy(),
            self.regions and [region if isinstance(region, Region) else Region() for region in self.regions],
            self._labels
            and [blocks.resolve_use(self.get_name(label, line), location) for label in self._labels],
            self.segments or (),
            location,
        )
        if self._result_types is None:
            op.set_result_types(op.resolve_result_types(self._explicit_result_types))
        op.source_version_class = self.op_class
        return op

    def _infer_forward_reference_type(self, values: ValueScope, name: str, operand_index: int) -> Type | None:
        """Return the type that the field of `operand_index` implies for `name`, if it is undefined."""

        def get_explicit_type(field_name: str) -> Type | None:
            return next(iter(as_sequence(self.fields.get(f"type({field_name})"))), None)

        declaration = self.op_class.declaration
        for field, end_index in zip(declaration.operands, accumulate(self._field_sizes)):
            if operand_index < end_index:
                return None if values.lookup(name) else declaration.infer_field_type(field, get_explicit_type)
        return None
