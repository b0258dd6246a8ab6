"""Decodes the attributes and types of a bytecode file on first use."""

from collections.abc import Callable
from functools import cached_property

from pyopt.bytecode.affine_reader import read_affine_map, read_integer_set
from pyopt.bytecode.builtin_codes import (
    SIGNEDNESS,
    SINGLETON_TYPES,
    SMALL_FLOAT_TYPES,
    AttributeCode,
    TypeCode,
)
from pyopt.bytecode.encoding import Decoder
from pyopt.bytecode.tables import Entry, FileTables
from pyopt.ir import (
    ArrayAttr,
    Attribute,
    DenseArrayAttr,
    DenseElementsAttr,
    DictionaryAttr,
    ElementsAttr,
    FloatAttr,
    FloatType,
    FunctionType,
    IndexType,
    IntegerAttr,
    IntegerType,
    Location,
    ParseError,
    Shape,
    ShapedType,
    Source,
    StridedLayout,
    StringAttr,
    SymbolRefAttr,
    TupleType,
    Type,
    VectorType,
    unit,
)
from pyopt.ir.attributes import DistinctAttr
from pyopt.ir.elements import (
    DenseResourceAttr,
    DenseStringsAttr,
    SparseElementsAttr,
    get_element_byte_size,
    has_numeric_elements,
)
from pyopt.ir.generic import LATEST_RELEASE
from pyopt.ir.locations import CallSiteLoc, FileLoc, FusedLoc, LocationAttr, NameLoc, UnknownLoc
from pyopt.ir.properties import DYNAMIC_SENTINEL
from pyopt.limits import MAX_ATTRIBUTE_DEPTH, MAX_RANK
from pyopt.syntax import type_rules
from pyopt.syntax.definitions import NESTING_LIMIT_MESSAGE, Definitions
from pyopt.syntax.element_rules import check_sparse_indices, check_static_type
from pyopt.syntax.lexer import Lexer
lazy from pyopt.bytecode.llvm_attributes import LlvmAttributeReader

_LAST_RELEASE_WITH_SCALABLE_COUNT = 16
_MAX_QUOTED_LENGTH = 200


class AttributeReader:
    """Resolves indices into the attribute and type tables of `tables`."""

    def __init__(self, tables: FileTables) -> None:
        self._tables = tables
        self._attributes: dict[int, Attribute] = {}
        self._types: dict[int, Type] = {}
        self._depth = 0
        self._definitions = Definitions()
        self._definitions.resources.update({resource.name: resource for resource in tables.resources})
        self._decode_file_locations()

    @cached_property
    def _llvm_reader(self) -> LlvmAttributeReader:
        return LlvmAttributeReader(self.get_attribute, self._read_string)

    def get_attribute(self, decoder: Decoder, index: int) -> Attribute:
        """Return the attribute `index`. An invalid index is reported at the offset of `decoder`."""
        if (attribute := self._attributes.get(index)) is None:
            entry = decoder.get_element(self._tables.attributes, index, "attribute")
            attribute = self._attributes[index] = self._decode_entry(entry, "#", self._decode_attribute)
        return attribute

    def get_type(self, decoder: Decoder, index: int) -> Type:
        if (value_type := self._types.get(index)) is None:
            entry = decoder.get_element(self._tables.types, index, "type")
            attribute = self._decode_entry(entry, "!", self._decode_type)
            value_type = self._types[index] = _check_class(decoder, attribute, Type)
        return value_type

    def read_attribute(self, decoder: Decoder) -> Attribute:
        return self.get_attribute(decoder, decoder.read_varint())

    def get_attribute_as[A: Attribute](self, decoder: Decoder, index: int, cls: type[A]) -> A:
        attribute = self._attributes.get(index)
        if isinstance(attribute, cls):
            return attribute
        return _check_class(decoder, self.get_attribute(decoder, index), cls)

    def read_attribute_as[A: Attribute](self, decoder: Decoder, cls: type[A]) -> A:
        return self.get_attribute_as(decoder, decoder.read_varint(), cls)

    def read_type(self, decoder: Decoder) -> Type:
        return self.get_type(decoder, decoder.read_varint())

    def read_types(self, decoder: Decoder) -> list[Type]:
        return [self.get_type(decoder, decoder.read_varint()) for _ in range(decoder.read_varint())]

    def read_location(self, decoder: Decoder) -> LocationAttr:
        return self.get_attribute_as(decoder, decoder.read_varint(), LocationAttr)

    def _decode_file_locations(self) -> None:
        """Decode the `file:line:column` entries. There is one for each op, and none needs a nesting check."""
        source, file_location_code = self._tables.source, AttributeCode.FILE_LOCATION
        for index, (dialect, is_binary, start_offset, end_offset) in enumerate(self._tables.attributes):
            decoder = Decoder(source, start_offset, end_offset)
            if is_binary and dialect == "builtin" and decoder.read_varint() == file_location_code:
                filename = self._read_name(decoder)
                self._attributes[index] = FileLoc(filename, (decoder.read_varint(), decoder.read_varint()))
                decoder.expect_end("a location")

    def _decode_entry(self, entry: Entry, sigil: str, decode: Callable[[Decoder], Attribute]) -> Attribute:
        dialect, is_binary, start_offset, end_offset = entry
        decoder = Decoder(self._tables.source, start_offset, end_offset)
        location = Location(decoder.source, start_offset)
        # This also stops an entry that references itself. A type attribute takes two entries for one level.
        if self._depth > 2 * MAX_ATTRIBUTE_DEPTH:
            raise ParseError(NESTING_LIMIT_MESSAGE, location)
        if is_binary and dialect != "builtin":
            if (dialect, sigil, self._tables.release) != ("llvm", "#", 22):
                raise ParseError(
                    f"cannot decode a binary attribute or type of the dialect {dialect!r}; "
                    "convert the file to text with `mlir-opt`",
                    location,
                )
            decode = self._llvm_reader.decode_attribute
        self._depth += 1
        try:
            attribute = decode(decoder) if is_binary else self._parse_assembly(decoder, sigil)
        except ParseError as error:
            raise error.set_default_location(location) from None
        finally:
            self._depth -= 1
        decoder.expect_end("an attribute or type")
        self._definitions.check_expansion("the entry", attribute, location)
        return attribute

    def _parse_assembly(self, decoder: Decoder, sigil: str) -> Attribute:
        lexer = Lexer(Source(decoder.read_c_string()))
        lexer.definitions.resources = self._definitions.resources
        try:
            attribute, end_offset = lexer.parse_alias_value(sigil, 0)
            if end_offset != len(lexer.text):
                raise lexer.make_expected_error("the end of the text", end_offset)
        except ParseError as error:
            raise ParseError(f"in {lexer.text[:_MAX_QUOTED_LENGTH]!r}: {error.diagnostic.message}") from None
        return attribute

    def _read_string(self, decoder: Decoder) -> str:
        return decoder.read_element(self._tables.strings, "string")

    def _read_name(self, decoder: Decoder) -> str:
        return self.get_attribute_as(decoder, decoder.read_varint(), StringAttr).value

    def _read_shaped_type(self, decoder: Decoder) -> ShapedType:
        return _check_class(decoder, self.read_type(decoder), ShapedType)

    def _decode_attribute(self, decoder: Decoder) -> Attribute:
        match attribute_code := decoder.read_varint():
            case AttributeCode.ARRAY:
                return ArrayAttr([self.read_attribute(decoder) for _ in range(decoder.read_count())])
            case AttributeCode.DICTIONARY:
                entry_count = decoder.read_count()
                entries = {self._read_name(decoder): self.read_attribute(decoder) for _ in range(entry_count)}
                if len(entries) != entry_count or "" in entries:
                    raise decoder.make_error(
                        f"expected {entry_count} distinct, non-empty dictionary keys, but got {list(entries)}"
                    )
                return DictionaryAttr(entries)
            case AttributeCode.STRING:
                return StringAttr(self._read_string(decoder))
            case AttributeCode.TYPED_STRING:
                return StringAttr(self._read_string(decoder), self.read_type(decoder))
            case AttributeCode.FLAT_SYMBOL_REF:
                return SymbolRefAttr(self._read_name(decoder))
            case AttributeCode.SYMBOL_REF:
                path = [self._read_name(decoder)]
                for _ in range(decoder.read_count()):
                    path.append(self.read_attribute_as(decoder, SymbolRefAttr).path[0])
                return SymbolRefAttr(*path)
            case AttributeCode.TYPE:
                return self.read_type(decoder)
            case AttributeCode.UNIT:
                return unit
            case AttributeCode.INTEGER:
                value_type = self.read_type(decoder)
                if not isinstance(value_type, IndexType):
                    value_type = _check_class(decoder, value_type, IntegerType)
                return IntegerAttr(_read_bits(decoder, value_type.width), value_type)
            case AttributeCode.FLOAT:
                float_type = _check_class(decoder, self.read_type(decoder), FloatType)
                return FloatAttr.from_bits(_read_bits(decoder, float_type.width), float_type)
            case AttributeCode.DISTINCT:
                return DistinctAttr(self.read_attribute(decoder))
            case AttributeCode.DENSE_RESOURCE:
                shaped_type = self._read_shaped_type(decoder)
                return DenseResourceAttr(
                    shaped_type, decoder.read_element(self._tables.resources, "resource")
                )
            case AttributeCode.DENSE_ARRAY:
                return _read_dense_array(decoder, self.read_type(decoder))
            case AttributeCode.DENSE_ELEMENTS:
                return _read_dense_elements(decoder, check_static_type(self.read_type(decoder)))
            case AttributeCode.DENSE_STRINGS:
                shaped_type = check_static_type(self.read_type(decoder))
                entry_count = decoder.check_count(1 if decoder.read_varint() else shaped_type.element_count)
                return DenseStringsAttr(shaped_type, [self._read_string(decoder) for _ in range(entry_count)])
            case AttributeCode.SPARSE_ELEMENTS:
                return self._decode_sparse_elements(decoder)
            case AttributeCode.AFFINE_MAP:
                return read_affine_map(decoder)
            case AttributeCode.INTEGER_SET:
                return read_integer_set(decoder)
            case AttributeCode.STRIDED_LAYOUT:
                layout_values = [
                    decoder.read_signed(),
                    *[decoder.read_signed() for _ in range(decoder.read_count())],
                ]
                offset, *strides = [
                    None if layout_value == DYNAMIC_SENTINEL else layout_value
                    for layout_value in layout_values
                ]
                return StridedLayout(strides, offset)
        return self._decode_location(decoder, attribute_code)

    def _decode_sparse_elements(self, decoder: Decoder) -> Attribute:
        shaped_type = check_static_type(self.read_type(decoder))
        indices = self.read_attribute_as(decoder, DenseElementsAttr)
        values = self.read_attribute_as(decoder, ElementsAttr)
        shape = indices.type.shape
        if (
            not isinstance(values, DenseElementsAttr | DenseStringsAttr)
            or indices.type.element_type is not IntegerType(64)
            or values.type.element_type is not shaped_type.element_type
            or values.type.shape != shape[:1]
            or (shape[1:] != (shaped_type.rank,) and (len(shape), shaped_type.rank) != (1, 1))
        ):
            raise decoder.make_error(
                f"indices of {indices.type} and values of {values.type} do not match {shaped_type}"
            )
        # Splats store any number of entries in a few bytes.
        if indices.type.static_shape[0] >= len(decoder.data):
            raise decoder.make_error(
                f"expected fewer sparse indices than bytes in the file, but got {shape[0]}"
            )
        return check_sparse_indices(SparseElementsAttr(shaped_type, indices, values))

    def _decode_location(self, decoder: Decoder, code: int) -> LocationAttr:
        match code:
            case AttributeCode.UNKNOWN_LOCATION:
                return UnknownLoc()
            case AttributeCode.FILE_LOCATION:  # Reached only while a file name is decoded.
                raise decoder.make_error("expected a string as a file name, but got a location")
            case AttributeCode.FILE_RANGE_LOCATION:
                filename = self._read_name(decoder)
                match coordinates := [decoder.read_varint() for _ in range(decoder.read_count())]:
                    case [line, column, last_line, last_column]:
                        return FileLoc(filename, (line, column), (last_line, last_column))
                    case [line, column, last_column]:
                        return FileLoc(filename, (line, column), (line, last_column))
                if len(coordinates) > 2:
                    raise decoder.make_error(
                        f"expected at most 4 numbers in a range, but got {len(coordinates)}"
                    )
                line, column, *_ = *coordinates, 0, 0
                return FileLoc(filename, (line, column))
            case AttributeCode.NAME_LOCATION:
                return NameLoc(self._read_name(decoder), self.read_location(decoder))
            case AttributeCode.CALL_SITE_LOCATION:
                return CallSiteLoc(self.read_location(decoder), self.read_location(decoder))
            case AttributeCode.FUSED_LOCATION | AttributeCode.FUSED_LOCATION_WITH_METADATA:
                child_locations = tuple([self.read_location(decoder) for _ in range(decoder.read_count())])
                has_metadata = code == AttributeCode.FUSED_LOCATION_WITH_METADATA
                return FusedLoc.intern(
                    child_locations, self.read_attribute(decoder) if has_metadata else None
                )
        raise decoder.make_error(f"unknown builtin attribute code {code}")

    def _decode_type(self, decoder: Decoder) -> Type:
        match type_code := decoder.read_varint():
            case TypeCode.INTEGER:
                width, signedness_code = divmod(decoder.read_varint(), 4)
                signedness = decoder.get_element(SIGNEDNESS, signedness_code, "signedness")
                return type_rules.parse_scalar_type(f"{signedness}i{width}")
            case TypeCode.FUNCTION:
                return FunctionType(self.read_types(decoder), self.read_types(decoder))
            case TypeCode.COMPLEX:
                return type_rules.build_complex_type(self.read_type(decoder))
            case TypeCode.TUPLE:
                return TupleType(self.read_types(decoder))
            case TypeCode.MEMREF | TypeCode.MEMREF_WITH_MEMORY_SPACE:
                memory_space = None if type_code == TypeCode.MEMREF else self.read_attribute(decoder)
                shape, element_type = _read_shape(decoder), self.read_type(decoder)
                return type_rules.build_memref_type(
                    shape, element_type, self.read_attribute(decoder), memory_space
                )
            case TypeCode.UNRANKED_MEMREF | TypeCode.UNRANKED_MEMREF_WITH_MEMORY_SPACE:
                memory_space = None if type_code == TypeCode.UNRANKED_MEMREF else self.read_attribute(decoder)
                return type_rules.build_unranked_memref_type("*", self.read_type(decoder), memory_space)
            case TypeCode.TENSOR | TypeCode.TENSOR_WITH_ENCODING:
                encoding = None if type_code == TypeCode.TENSOR else self.read_attribute(decoder)
                return type_rules.build_tensor_type(_read_shape(decoder), self.read_type(decoder), encoding)
            case TypeCode.UNRANKED_TENSOR:
                return type_rules.build_unranked_tensor_type("*", self.read_type(decoder))
            case TypeCode.VECTOR | TypeCode.SCALABLE_VECTOR:
                return self._decode_vector_type(decoder, type_code == TypeCode.SCALABLE_VECTOR)
        singleton_type = SINGLETON_TYPES.get(type_code) or SMALL_FLOAT_TYPES.get(type_code)
        if singleton_type is None:
            raise decoder.make_error(f"unknown builtin type code {type_code}")
        return singleton_type

    def _decode_vector_type(self, decoder: Decoder, is_scalable: bool) -> Type:
        flag_count = decoder.read_count() if is_scalable else 0
        has_flags = (
            is_scalable and (self._tables.release or LATEST_RELEASE) > _LAST_RELEASE_WITH_SCALABLE_COUNT
        )
        scalable_flags = list(map(bool, decoder.read_view(flag_count))) if has_flags else [True] * flag_count
        shape = [size or 0 for size in _read_shape(decoder)]
        if not has_flags:
            scalable_flags = [False] * (len(shape) - flag_count) + scalable_flags
        if 0 in shape or len(scalable_flags) != len(shape):
            raise decoder.make_error(f"expected {len(scalable_flags)} positive vector sizes, but got {shape}")
        return VectorType(
            shape, type_rules.check_element_type("vector", self.read_type(decoder)), scalable_flags
        )


def _check_class[A: Attribute](decoder: Decoder, attribute: Attribute, cls: type[A]) -> A:
    if not isinstance(attribute, cls):
        raise decoder.make_error(f"expected {cls.__name__}, but got {type(attribute).__name__}")
    return attribute


def _read_shape(decoder: Decoder) -> Shape:
    sizes = [decoder.read_signed() for _ in range(decoder.read_count())]
    if len(sizes) > MAX_RANK:
        raise ParseError(f"the rank {len(sizes)} is above the limit of {MAX_RANK}")
    if any(DYNAMIC_SENTINEL < size < 0 for size in sizes):
        raise decoder.make_error(f"expected non-negative sizes, but got {sizes}")
    return tuple([None if size < 0 else size for size in sizes])


def _read_bits(decoder: Decoder, width: int) -> int:
    """Read the bit pattern of a number of `width` bits."""
    if width <= 8:
        bits = decoder.read_byte()
    elif width <= 64:
        bits = decoder.read_signed()
    else:
        words = [
            decoder.read_signed().to_bytes(8, "little", signed=True) for _ in range(decoder.read_count())
        ]
        bits = int.from_bytes(b"".join(words), "little")
    return bits & (1 << width) - 1


def _read_dense_array(decoder: Decoder, element_type: Type) -> Attribute:
    element_count, data = decoder.read_varint(), decoder.read_view(decoder.read_varint())
    if not isinstance(element_type, IntegerType | FloatType) or not element_type.width:
        raise decoder.make_error(f"expected an array of integers or floats, but got {element_type}")
    size = (element_type.width + 7) // 8
    if len(data) != element_count * size:
        raise decoder.make_error(
            f"expected {element_count * size} bytes of array elements, but got {len(data)}"
        )
    values = [
        int.from_bytes(data[byte_offset : byte_offset + size], "little")
        for byte_offset in range(0, len(data), size)
    ]
    if isinstance(element_type, IntegerType):
        return DenseArrayAttr([IntegerAttr(value, element_type).value for value in values], element_type)
    return DenseArrayAttr([value & (1 << element_type.width) - 1 for value in values], element_type)


def _read_dense_elements(decoder: Decoder, shaped_type: ShapedType) -> Attribute:
    data = bytes(decoder.read_view(decoder.read_varint()))
    if not has_numeric_elements(shaped_type):
        raise decoder.make_error(f"expected a type with numeric elements, but got {shaped_type}")
    element_type, element_count = shaped_type.element_type, shaped_type.element_count
    if isinstance(element_type, IntegerType) and element_type.width <= 1:
        if data in (b"\0", b"\xff") or not element_type.width:
            return DenseElementsAttr(shaped_type, bytes([data == b"\xff"]))
        if len(data) == (element_count + 7) // 8:
            return DenseElementsAttr.from_bits(shaped_type, data)
        data = data.translate(b"\0" + b"\1" * 255)
    size = get_element_byte_size(shaped_type)
    if len(data) not in (size, size * element_count):
        raise decoder.make_error(
            f"expected {size * element_count} bytes for {shaped_type}, but got {len(data)}"
        )
    return DenseElementsAttr(shaped_type, data)
