"""Resolves the name, the attributes and the properties of an op to an op class and its fields."""

from collections.abc import Iterator
from typing import NamedTuple

from pyopt.bytecode.attribute_reader import AttributeReader
from pyopt.bytecode.encoding import VERSION_PROPERTIES, Decoder
from pyopt.bytecode.layout_exceptions import SEMANTIC_KEYS
from pyopt.bytecode.layouts import decode_properties, get_layout, get_layout_releases
from pyopt.bytecode.tables import FileTables
from pyopt.ir import Attribute, DictionaryAttr, Location, Op, ParseError
from pyopt.ir.generic import LATEST_RELEASE
from pyopt.ir.lazy_dict import LazyDict
from pyopt.ir.strings import quote_string
from pyopt.ir.traits import UNREGISTERED
from pyopt.syntax.op_versions import OpVersionResolver, accepts_result_count
from pyopt.syntax.operation_state import OperationState


class OpSignature(NamedTuple):
    """What determines the class, the properties and the attributes of an op."""

    name: str
    is_registered: bool
    attributes: DictionaryAttr | None
    properties: Decoder | None
    operand_count: int
    result_count: int


class SignatureResolver:
    """Resolves the op signatures of the file with `tables`."""

    def __init__(self, tables: FileTables, attributes: AttributeReader, allow_unregistered: bool) -> None:
        self._tables = tables
        self._attributes = attributes
        self._release = min(tables.release or LATEST_RELEASE, LATEST_RELEASE)
        self._version_resolvers: LazyDict[str, OpVersionResolver] = LazyDict(
            lambda name: OpVersionResolver(quote_string(name), "", allow_unregistered)
        )

    def resolve_signature(self, signature: OpSignature, location: Location) -> OperationState:
        """Return the state of the first op class that matches `signature`, preferring the producer's."""
        errors = []
        for op_class in self._iter_op_classes(signature.name, signature.result_count, location):
            try:
                return self._create_state(op_class, signature, location)
            except ParseError as error:
                errors.append(error)
        raise errors[0]

    def _iter_op_classes(self, name: str, result_count: int, location: Location) -> Iterator[type[Op]]:
        """Yield the classes of the op `name`, the likeliest first. Legacy classes are imported on demand."""
        resolver = self._version_resolvers[name]
        op_classes = [resolver.current_class] if resolver.current_class else []
        if (
            op_classes
            and self._release == LATEST_RELEASE
            and accepts_result_count(op_classes[0], result_count)
        ):
            yield op_classes.pop()
        op_classes += resolver.get_legacy_classes(location)
        yield from sorted(op_classes, key=lambda op_class: self._rank_op_class(op_class, result_count))

    def _rank_op_class(self, op_class: type[Op], result_count: int) -> tuple[int, ...]:
        last_release = op_class.until or LATEST_RELEASE
        # Named attributes select a class as in the generic form; a property layout needs the producer's.
        has_layout = self._tables.version >= VERSION_PROPERTIES
        return (
            not accepts_result_count(op_class, result_count),
            not getattr(op_class, "since", 0) <= self._release <= last_release,
            not (has_layout or op_class.until is None or op_class.preferred_for_generic_form),
            not getattr(op_class, "is_default", True),
            last_release,
        )

    def _create_state(self, op_class: type[Op], signature: OpSignature, location: Location) -> OperationState:
        attributes = signature.attributes.entries if signature.attributes else {}
        properties: Attribute | None = None
        if signature.properties:
            decoder = signature.properties.copy()
            if not signature.is_registered:
                properties = self._attributes.read_attribute(decoder)
            elif op_class.traits & UNREGISTERED:
                raise ParseError(
                    f"cannot decode the properties of the unknown op {signature.name!r}; "
                    "convert the file with `mlir-opt --mlir-print-op-generic`",
                    location,
                )
            else:
                attributes |= self._decode_properties(op_class, decoder, location)
        fields = {
            "operands": [""] * signature.operand_count,
            "type(results)": (),
            "properties": properties,
            "attributes": attributes,
        }
        return OperationState(op_class, fields, location)

    def _decode_properties(
        self, op_class: type[Op], decoder: Decoder, location: Location
    ) -> dict[str, Attribute]:
        """Return the properties in `decoder`. As in the custom form, undeclared ones become discardable."""
        errors = []
        for release in get_layout_releases(self._tables.release):
            layout = get_layout(op_class, release, self._tables.version)
            try:
                properties = decode_properties(decoder.copy(), op_class, layout, self._attributes)
            except ParseError as error:
                errors.append(error)
                continue
            for key in SEMANTIC_KEYS:
                if key in properties and key not in op_class.declaration.property_by_key:
                    raise ParseError(f"'{op_class.name}' op has no property '{key}'", location)
            return properties
        raise errors[0].attach_note(f"while decoding the properties of '{op_class.name}'", location)
