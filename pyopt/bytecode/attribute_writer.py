"""Numbers and encodes the attributes and types of a bytecode file."""

from collections.abc import Iterable
from typing import Any

from pyopt.bytecode.builtin_codes import SIGNEDNESS, SINGLETON_TYPES, AttributeCode, TypeCode
from pyopt.bytecode.encoding import Chunk, IndexTable, encode_text, encode_varint, to_zigzag
from pyopt.ir import (
    AffineMap,
    ArrayAttr,
    Attribute,
    ComplexType,
    DenseArrayAttr,
    DenseElementsAttr,
    DictionaryAttr,
    FloatAttr,
    FunctionType,
    IntegerAttr,
    IntegerType,
    Location,
    MemRefType,
    Shape,
    Source,
    StringAttr,
    SymbolRefAttr,
    TensorType,
    TupleType,
    Type,
    UnrankedMemRefType,
    UnrankedTensorType,
    VectorType,
)
from pyopt.ir.attributes import DistinctAttr, UnitAttr
from pyopt.ir.elements import DenseResourceAttr, DenseStringsAttr, Resource, SparseElementsAttr, pack_bits
from pyopt.ir.lazy_dict import LazyDict
from pyopt.ir.locations import (
    FIRST_RELEASE_WITH_RANGES,
    CallSiteLoc,
    FileLoc,
    FusedLoc,
    NameLoc,
    UnknownLoc,
    get_location_attr,
)
from pyopt.ir.properties import DYNAMIC_SENTINEL
from pyopt.ir.types import get_bit_width
from pyopt.syntax.aliases import AliasState

_SINGLETON_CODES = {value_type: code for code, value_type in SINGLETON_TYPES.items()}

_Fields = list[Any]
"""The fields of an entry: integers to encode as varints, optionally followed by one chunk of raw bytes."""


class _EntryTable:
    """The encoded attributes, or the encoded types, in order of their indices."""

    def __init__(self) -> None:
        self.flagged_sizes: list[int] = []
        """The size of each entry, shifted left, with bit 0 set if the entry is binary."""
        self._buffer = bytearray()
        self.contents: list[Chunk] = [self._buffer]

    def add_entry(self, is_binary: bool, data: bytes, raw_data: Chunk = b"") -> int:
        """Append the entry of `data` and `raw_data`, which is not copied, and return its index."""
        self.flagged_sizes.append((len(data) + len(raw_data)) << 1 | is_binary)
        self._buffer += data
        if raw_data:
            self._buffer = bytearray()
            self.contents += raw_data, self._buffer
        return len(self.flagged_sizes) - 1


class AttributeWriter:
    """Assigns indices to attributes and types, and encodes them for `release`.

    `add_attribute` and `add_type` return the index of their argument, and encode it on first use.
    """

    def __init__(self, strings: IndexTable[str], release: int) -> None:
        self.resources: IndexTable[Resource] = IndexTable()
        self.varints = LazyDict(encode_varint)
        """The encoding of each integer."""
        self.add_attribute = LazyDict(self._add_new_attribute).__getitem__
        self.add_type = LazyDict(self._add_new_type).__getitem__
        self._add_name = LazyDict[str, int](lambda name: self.add_attribute(StringAttr(name))).__getitem__
        self._strings = strings
        self._release = release
        self._aliases = AliasState(False, None, release)
        self._attributes = _EntryTable()
        self._types = _EntryTable()
        self._file_location_prefixes = LazyDict(self._encode_file_location_prefix)
        self._file_location_indices: dict[Location, int] = {}

    def add_location(self, location: Location) -> int:
        """Return the index of `get_location_attr(location)`, without interning a `FileLoc` for each op."""
        source = location.source
        if location.attribute is not None or source is None:
            return self.add_attribute(get_location_attr(location))
        if (index := self._file_location_indices.get(location)) is None:
            line, column = source.get_line_and_column(location.offset)
            data = self._file_location_prefixes[source] + self.varints[line] + self.varints[column]
            index = self._file_location_indices[location] = self._attributes.add_entry(True, data)
        return index

    def encode_sections(self, builtin_index: int) -> tuple[bytes, list[Chunk]]:
        """Return the section of entry sizes and the section of entries."""
        sizes = [len(self._attributes.flagged_sizes), len(self._types.flagged_sizes)]
        for table in (self._attributes, self._types):
            if table.flagged_sizes:
                # The dialect of a group only selects the decoder of binary entries, so one group suffices.
                sizes += builtin_index, len(table.flagged_sizes), *table.flagged_sizes
        return self._encode_varints(sizes), self._attributes.contents + self._types.contents

    def _encode_varints(self, values: Iterable[int]) -> bytes:
        return b"".join(map(self.varints.__getitem__, values))

    def _encode_file_location_prefix(self, source: Source) -> bytes:
        return self._encode_varints([AttributeCode.FILE_LOCATION, self._add_name(source.name)])

    def _add_new_attribute(self, attribute: Attribute) -> int:
        return self._add_entry(self._attributes, attribute, self._get_attribute_fields(attribute))

    def _add_new_type(self, value_type: Type) -> int:
        return self._add_entry(self._types, value_type, self._get_type_fields(value_type))

    def _add_entry(self, table: _EntryTable, attribute: Attribute, fields: _Fields | None) -> int:
        if fields is None:
            text = "".join(self._aliases.placeholders.expand(self._aliases.format_attribute(attribute)))
            for resource in self._aliases.resources.values():
                self.resources.setdefault(resource, len(self.resources))
            self._aliases.resources.clear()
            return table.add_entry(False, encode_text(text) + b"\0")
        raw_data = b"" if isinstance(fields[-1], int) else fields.pop()
        return table.add_entry(True, self._encode_varints(fields), raw_data)

    def _add_attributes(self, attributes: Iterable[Attribute | None]) -> list[int]:
        return [self.add_attribute(attribute) for attribute in attributes if attribute is not None]

    def _add_types(self, types: tuple[Type, ...]) -> list[int]:
        return [len(types), *map(self.add_type, types)]

    def _get_attribute_fields(self, attribute: Attribute) -> _Fields | None:
        """Return the fields of `attribute`, or `None` to store it as assembly text."""
        match attribute:
            case FileLoc(file, start, end):
                if start == end or self._release < FIRST_RELEASE_WITH_RANGES:
                    return [AttributeCode.FILE_LOCATION, self._add_name(file), *start]
                coordinates = [*start, *(end[1:] if start[0] == end[0] else end)]
                return [
                    AttributeCode.FILE_RANGE_LOCATION,
                    self._add_name(file),
                    len(coordinates),
                    *coordinates,
                ]
            case Type():
                return [AttributeCode.TYPE, self.add_type(attribute)]
            case ArrayAttr(elements):
                return [AttributeCode.ARRAY, len(elements), *self._add_attributes(elements)]
            case DictionaryAttr(items):
                entries = [entry for key, value in items for entry in (StringAttr(key), value)]
                return [AttributeCode.DICTIONARY, len(items), *self._add_attributes(entries)]
            case StringAttr(value, None):
                return [AttributeCode.STRING, self._strings[value]]
            case StringAttr(value, Type() as value_type):
                return [AttributeCode.TYPED_STRING, self._strings[value], self.add_type(value_type)]
            case SymbolRefAttr(path) if len(path) == 1:
                return [AttributeCode.FLAT_SYMBOL_REF, self._add_name(path[0])]
            case SymbolRefAttr(path):
                nested_indices = self._add_attributes(map(SymbolRefAttr, path[1:]))
                return [
                    AttributeCode.SYMBOL_REF,
                    self._add_name(path[0]),
                    len(nested_indices),
                    *nested_indices,
                ]
            case UnitAttr():
                return [AttributeCode.UNIT]
            case IntegerAttr(_, value_type):
                bit_fields = _get_bit_fields(attribute.unsigned, get_bit_width(value_type))
                return [AttributeCode.INTEGER, self.add_type(value_type), *bit_fields]
            case FloatAttr(bits, float_type):
                return [
                    AttributeCode.FLOAT,
                    self.add_type(float_type),
                    *_get_bit_fields(bits, float_type.width),
                ]
            case UnknownLoc():
                return [AttributeCode.UNKNOWN_LOCATION]
            case NameLoc(name, child):
                child_index = self.add_attribute(child or UnknownLoc())
                return [AttributeCode.NAME_LOCATION, self._add_name(name), child_index]
            case CallSiteLoc(callee, caller):
                return [AttributeCode.CALL_SITE_LOCATION, *self._add_attributes([callee, caller])]
            case FusedLoc(parts, metadata):
                code = (
                    AttributeCode.FUSED_LOCATION_WITH_METADATA if metadata else AttributeCode.FUSED_LOCATION
                )
                return [code, len(parts), *self._add_attributes([*parts, metadata])]
            case DistinctAttr(referenced):
                return [AttributeCode.DISTINCT, self.add_attribute(referenced)]
        return self._get_elements_fields(attribute)

    def _get_elements_fields(self, attribute: Attribute) -> _Fields | None:
        match attribute:
            case DenseResourceAttr(shaped_type, resource):
                return [AttributeCode.DENSE_RESOURCE, self.add_type(shaped_type), self.resources[resource]]
            case DenseArrayAttr(values, element_type):
                width = get_bit_width(element_type)
                size, mask = (width + 7) // 8, (1 << width) - 1
                data = b"".join([(value & mask).to_bytes(size, "little") for value in values])
                return [AttributeCode.DENSE_ARRAY, self.add_type(element_type), len(values), len(data), data]
            case DenseElementsAttr():
                data, element_type = attribute.data, attribute.type.element_type
                if isinstance(element_type, IntegerType) and element_type.width == 0:
                    return None
                if isinstance(element_type, IntegerType) and element_type.width == 1:
                    data = b"\xff" if data == b"\1" else b"".join(pack_bits(data))
                return [AttributeCode.DENSE_ELEMENTS, self.add_type(attribute.type), len(data), data]
            case DenseStringsAttr(shaped_type, strings):
                indices = [self._strings[string] for string in strings]
                return [AttributeCode.DENSE_STRINGS, self.add_type(shaped_type), attribute.is_splat, *indices]
            case SparseElementsAttr():
                child_indices = self._add_attributes([attribute.indices, attribute.values])
                return [AttributeCode.SPARSE_ELEMENTS, self.add_type(attribute.type), *child_indices]
        return None

    def _get_type_fields(self, value_type: Type) -> _Fields | None:
        """Return the fields of `value_type`, or `None` to store it as assembly text."""
        match value_type:
            case TensorType(shape, element_type, None):
                return [TypeCode.TENSOR, *self._get_shape_fields(shape, element_type)]
            case TensorType(shape, element_type, Attribute() as encoding):
                shape_fields = self._get_shape_fields(shape, element_type)
                return [TypeCode.TENSOR_WITH_ENCODING, self.add_attribute(encoding), *shape_fields]
            case IntegerType(width, signedness):
                return [TypeCode.INTEGER, width << 2 | SIGNEDNESS.index(signedness)]
            case FunctionType(inputs, results):
                return [TypeCode.FUNCTION, *self._add_types(inputs), *self._add_types(results)]
            case ComplexType(element_type):
                return [TypeCode.COMPLEX, self.add_type(element_type)]
            case TupleType(types):
                return [TypeCode.TUPLE, *self._add_types(types)]
            case MemRefType(shape, element_type, layout, space):
                return [
                    TypeCode.MEMREF_WITH_MEMORY_SPACE if space else TypeCode.MEMREF,
                    *self._add_attributes([space]),
                    *self._get_shape_fields(shape, element_type),
                    self.add_attribute(layout or AffineMap.identity(len(shape))),
                ]
            case UnrankedMemRefType(element_type, space):
                code = TypeCode.UNRANKED_MEMREF_WITH_MEMORY_SPACE if space else TypeCode.UNRANKED_MEMREF
                return [code, *self._add_attributes([space]), self.add_type(element_type)]
            case UnrankedTensorType(element_type):
                return [TypeCode.UNRANKED_TENSOR, self.add_type(element_type)]
            # The binary encoding of scalable dimensions differs between releases; the text does not.
            case VectorType(shape, element_type) if not value_type.is_scalable:
                return [TypeCode.VECTOR, *self._get_shape_fields(shape, element_type)]
        return [_SINGLETON_CODES[value_type]] if value_type in _SINGLETON_CODES else None

    def _get_shape_fields(self, shape: Shape, element_type: Type) -> list[int]:
        sizes = [to_zigzag(DYNAMIC_SENTINEL if size is None else size) for size in shape]
        return [len(sizes), *sizes, self.add_type(element_type)]


def _get_bit_fields(bits: int, width: int) -> _Fields:
    """Return the fields of the bit pattern `bits` of a number of `width` bits."""
    if width <= 8:
        return [bytes([bits])]
    if width <= 64:
        return [to_zigzag(bits)]
    data = bits.to_bytes(8 * max((bits.bit_length() + 63) // 64, 1), "little")
    words = [
        int.from_bytes(data[byte_offset : byte_offset + 8], "little")
        for byte_offset in range(0, len(data), 8)
    ]
    return [len(words), *map(to_zigzag, words)]
