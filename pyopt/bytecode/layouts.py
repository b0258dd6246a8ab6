"""The binary layout of an op's properties, derived from its declaration.

MLIR stores the inherent attributes in order of name, each optional one with a presence flag. Properties that
are not attributes follow, and the operand segment sizes are last. No names are stored.
"""

from collections.abc import Mapping
from enum import Enum, auto

from pyopt.bytecode.encoding import VERSION_SPARSE_SEGMENTS, Decoder, encode_varint, encode_varints
from pyopt.bytecode.layout_exceptions import (
    BOOLEAN_KEYS,
    ENUM_KEYS,
    OPTIONAL_KEYS,
    RELEASE_CHANGES,
    REQUIRED_KEYS,
    get_keys,
)
from pyopt.ir import Attribute, DenseArrayAttr, IntegerAttr, Op, i32, registry, unit
from pyopt.ir.fields import REQUIRED
from pyopt.ir.generic import LATEST_RELEASE
from pyopt.ir.lazy_dict import LazyDict
lazy from pyopt.bytecode.attribute_reader import AttributeReader
lazy from pyopt.bytecode.attribute_writer import AttributeWriter

SEGMENTS_KEY = "operandSegmentSizes"


class Encoding(Enum):
    REQUIRED_ATTRIBUTE = auto()
    OPTIONAL_ATTRIBUTE = auto()
    BOOLEAN = auto()
    ENUM = auto()
    SEGMENT_SIZES = auto()


Layout = Mapping[str, Encoding]
"""The encoding of each property by its key, in storage order."""


_layouts: LazyDict[tuple[type[Op], int, int], Layout] = LazyDict(lambda key: _compute_layout(*key))


def get_layout(op_class: type[Op], release: int, version: int) -> Layout:
    """Return the layout of `op_class` in bytecode of `version` that MLIR `release` reads and writes."""
    return _layouts[op_class, release, version]


def _compute_layout(op_class: type[Op], release: int, version: int) -> Layout:
    if not op_class.prints_properties and op_class.until is not None:
        return {}
    name = op_class.name
    if release < LATEST_RELEASE:
        registry.import_dialect_module("pyopt.releases.{}", op_class.dialect)
    # A key with a dialect prefix is a discardable attribute in MLIR.
    encodings = {
        field.key: Encoding.REQUIRED_ATTRIBUTE if field.default is REQUIRED else Encoding.OPTIONAL_ATTRIBUTE
        for field in op_class.declaration.properties
        if "." not in field.key
        and registry.first_releases.get(f"{name}:{field.name}", 0) <= min(release, LATEST_RELEASE)
    }
    for key_table, encoding in (
        (OPTIONAL_KEYS, Encoding.OPTIONAL_ATTRIBUTE),
        (REQUIRED_KEYS, Encoding.REQUIRED_ATTRIBUTE),
        (BOOLEAN_KEYS, Encoding.BOOLEAN),
        (ENUM_KEYS, Encoding.ENUM),
    ):
        encodings |= dict.fromkeys(get_keys(key_table, name), encoding)
    for releases, key_table in RELEASE_CHANGES:
        for change in get_keys(key_table, name) if release in releases else ():
            if change.startswith("-"):
                encodings.pop(change[1:], None)
            else:
                is_optional = change.endswith("?")
                encodings[change.removesuffix("?")] = (
                    Encoding.OPTIONAL_ATTRIBUTE if is_optional else Encoding.REQUIRED_ATTRIBUTE
                )
    if op_class.declaration.has_segments and op_class.prints_segment_sizes:
        is_attribute = version < VERSION_SPARSE_SEGMENTS
        encodings[SEGMENTS_KEY] = Encoding.REQUIRED_ATTRIBUTE if is_attribute else Encoding.SEGMENT_SIZES
    keys = sorted(
        encodings, key=lambda key: (encodings[key] is Encoding.SEGMENT_SIZES, is_native(encodings[key]), key)
    )
    return {key: encodings[key] for key in keys}


def get_layout_releases(producer_release: int | None) -> list[int]:
    """Return the layout releases to try for `producer_release`; if unknown, its neighbors', op by op."""
    if producer_release is None:
        return [LATEST_RELEASE, 24, 19]
    if producer_release in (19, LATEST_RELEASE):
        return [producer_release]
    return [producer_release, LATEST_RELEASE if producer_release > LATEST_RELEASE else 19]


def is_native(encoding: Encoding) -> bool:
    """Return whether MLIR stores a property of `encoding` as a C++ value that no attribute can set."""
    return encoding in (Encoding.BOOLEAN, Encoding.ENUM)


def decode_properties(
    decoder: Decoder, op_class: type[Op], layout: Layout, attributes: AttributeReader
) -> dict[str, Attribute]:
    """Return the properties in `decoder` as the attributes of the generic form of `op_class`."""
    properties: dict[str, Attribute] = {}
    for key, encoding in layout.items():
        match encoding:
            case Encoding.REQUIRED_ATTRIBUTE:
                properties[key] = attributes.read_attribute(decoder)
            case Encoding.OPTIONAL_ATTRIBUTE:
                index, is_present = decoder.read_flagged()
                if is_present:
                    properties[key] = attributes.get_attribute(decoder, index)
            case Encoding.BOOLEAN:
                if decoder.read_byte():
                    properties[key] = unit
            case Encoding.ENUM:
                if value := decoder.read_varint():
                    properties[key] = IntegerAttr(value, i32)
            case Encoding.SEGMENT_SIZES:
                sizes = decoder.read_sparse_array(len(op_class.declaration.operands))
                properties[key] = DenseArrayAttr(sizes, i32)
    decoder.expect_end(f"the properties of '{op_class.name}'")
    return properties


def encode_properties(
    op: Op, entries: dict[str, Attribute], layout: Layout, attributes: AttributeWriter
) -> bytes:
    """Remove the keys of `layout` from `entries`, the attributes of `op`, and return their encoding."""
    data = bytearray()
    for key, encoding in layout.items():
        attribute = entries.pop(key, None)
        match encoding:
            case Encoding.REQUIRED_ATTRIBUTE:
                if attribute is None:
                    raise op.error(f"requires the attribute '{key}' to be written as bytecode")
                data += encode_varint(attributes.add_attribute(attribute))
            case Encoding.OPTIONAL_ATTRIBUTE:
                data += encode_varint(
                    0 if attribute is None else attributes.add_attribute(attribute) << 1 | 1
                )
            case Encoding.BOOLEAN:
                data.append(attribute is not None)
            case Encoding.ENUM:
                if not isinstance(attribute, IntegerAttr | None):
                    raise op.error(f"expected '{key}' to be an integer, but got {attribute}")
                data += encode_varint(attribute.unsigned if attribute else 0)
            case Encoding.SEGMENT_SIZES:
                data += encode_varints(len(op.segments) << 1, *op.segments)
    return bytes(data)
