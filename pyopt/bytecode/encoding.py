"""The constants and the primitive encodings of MLIR bytecode: variable-width integers, blobs and sections."""

from collections.abc import Iterable, Sequence
from enum import IntEnum
from typing import Any

from pyopt.ir import Attribute, Location, ParseError, Source
from pyopt.ir.lazy_dict import LazyDict

MAGIC = b"ML\xefR"
PADDING = b"\xcb"

# The first bytecode version with each feature.
VERSION_DIALECT_VERSIONS = 1
VERSION_NESTED_SECTIONS = 2
VERSION_USE_LIST_ORDERS = 3
VERSION_OPTIONAL_ARGUMENT_LOCATIONS = 4
VERSION_PROPERTIES = 5
LATEST_VERSION = VERSION_SPARSE_SEGMENTS = 6

# The bits of the mask that lists the components of an op.
HAS_ATTRIBUTES = 1
HAS_RESULTS = 2
HAS_OPERANDS = 4
HAS_SUCCESSORS = 8
HAS_REGIONS = 16
HAS_USE_LIST_ORDERS = 32
HAS_PROPERTIES = 64

_ALIGNED_SECTION = 0x80
_MASK_64 = 2**64 - 1
_MAX_LOCATION_LENGTH = 200

Chunk = bytes | bytearray | memoryview


class Section(IntEnum):
    STRINGS = 0
    DIALECTS = 1
    ENTRIES = 2
    ENTRY_SIZES = 3
    IR = 4
    RESOURCES = 5
    RESOURCE_SIZES = 6
    DIALECT_VERSION = 7
    PROPERTIES = 8


_SECTIONS = {section.value: section for section in Section}


class BytecodeSource(Source):
    """A bytecode input. It has no text, and the offset of a `Location` in it is a byte offset."""

    is_bytecode = True

    def __init__(self, data: bytes, name: str = "<bytes>") -> None:
        super().__init__("", name)
        self.data = data
        self.op_locations: dict[int, Attribute] = {}
        """The location attribute of the op at each offset."""

    def get_line_and_column(self, offset: int) -> tuple[int, int]:
        return 0, 0

    def format_excerpt(self, offset: int) -> str:
        excerpt = f"at byte {offset} of the bytecode"
        if offset not in self.op_locations:
            return excerpt
        # Truncate at each level, because locations with shared parts expand exponentially.
        texts: LazyDict[Attribute, str] = LazyDict(
            lambda attribute: attribute.format_asm(texts)[:_MAX_LOCATION_LENGTH]
        )
        return f"{excerpt}, {texts[self.op_locations[offset]]}"


class Decoder:
    """Reads the bytes of `source` from `offset` up to `end`. Each read is bounds-checked."""

    __slots__ = ("data", "end", "offset", "source")

    def __init__(self, source: BytecodeSource, offset: int, end: int) -> None:
        self.source = source
        self.data = source.data
        self.offset = offset
        self.end = end

    @property
    def remaining_byte_count(self) -> int:
        return self.end - self.offset

    def copy(self) -> Decoder:
        return Decoder(self.source, self.offset, self.end)

    def make_error(self, message: str) -> ParseError:
        return ParseError(f"invalid bytecode: {message}", Location(self.source, self.offset))

    def expect_end(self, description: str) -> None:
        if self.offset != self.end:
            raise self.make_error(
                f"expected the end of {description}, but got {self.remaining_byte_count} more bytes"
            )

    def _make_truncation_error(self, size: int) -> ParseError:
        return self.make_error(
            f"the data is truncated; expected {size} more bytes, but got {self.remaining_byte_count}"
        )

    def skip(self, size: int) -> int:
        """Advance by `size` bytes, and return the previous offset."""
        start_offset = self.offset
        if size > self.end - start_offset:
            raise self._make_truncation_error(size)
        self.offset += size
        return start_offset

    def split(self, size: int) -> Decoder:
        """Consume `size` bytes, and return a decoder for them."""
        return Decoder(self.source, self.skip(size), self.offset)

    def read_byte(self) -> int:
        offset = self.offset
        if offset >= self.end:
            raise self._make_truncation_error(1)
        self.offset = offset + 1
        return self.data[offset]

    def read_view(self, size: int) -> memoryview:
        """Return the next `size` bytes without copying them."""
        return memoryview(self.data)[self.skip(size) : self.offset]

    def read_c_string(self) -> str:
        terminator = self.data.find(0, self.offset, self.end)
        if terminator < 0:
            raise self.make_error(
                "expected a string that ends with a NUL byte"
                f", but got none in the remaining {self.end - self.offset} bytes"
            )
        return decode_text(self.read_view(terminator + 1 - self.offset)[:-1])

    def read_varint(self) -> int:
        """Read an unsigned integer. The trailing zeros of its first byte count the bytes that follow."""
        if (offset := self.offset) >= self.end:
            raise self._make_truncation_error(1)
        if (first_byte := self.data[offset]) & 1:
            self.offset = offset + 1
            return first_byte >> 1
        if first_byte & 2 and offset + 2 <= self.end:
            self.offset = offset + 2
            return self.data[offset + 1] << 6 | first_byte >> 2
        if not first_byte:
            return int.from_bytes(self.read_view(9)[1:], "little")
        size = (first_byte & -first_byte).bit_length()
        return int.from_bytes(self.data[self.skip(size) : self.offset], "little") >> size

    def read_signed(self) -> int:
        zigzag = self.read_varint()
        return zigzag >> 1 ^ -(zigzag & 1)

    def read_flagged(self) -> tuple[int, bool]:
        value = self.read_varint()
        return value >> 1, value & 1 == 1

    def check_count(self, count: int) -> int:
        """Return `count`, the length of a list whose elements each take at least one byte."""
        if count > self.end - self.offset:
            raise self.make_error(f"expected a count of at most {self.remaining_byte_count}, but got {count}")
        return count

    def read_count(self) -> int:
        count = self.read_varint()
        return count if count <= self.end - self.offset else self.check_count(count)

    def check_index(self, index: int, table: Sequence[Any], noun: str) -> int:
        if index >= len(table):
            raise self.make_error(f"expected the {noun} index to be less than {len(table)}, but got {index}")
        return index

    def get_element[T](self, table: Sequence[T], index: int, noun: str) -> T:
        return table[self.check_index(index, table, noun)]

    def read_element[T](self, table: Sequence[T], noun: str) -> T:
        """Read an index, and return that element of `table`. `noun` names an element in the error."""
        return self.get_element(table, self.read_varint(), noun)

    def read_sparse_array(self, size: int) -> list[int]:
        """Read `size` integers, stored either in order or as (index, value) pairs of the nonzero ones."""
        values = [0] * size
        element_count, is_sparse = self.read_flagged()
        index_width = self.read_varint() if element_count and is_sparse else 0
        if index_width > 8:
            raise self.make_error(f"expected at most 8 index bits in a sparse array, but got {index_width}")
        for index in range(element_count):
            value, sparse_index = divmod(self.read_varint(), 1 << index_width)
            values[self.check_index(sparse_index if is_sparse else index, values, "array")] = value
        return values

    def skip_padding(self, alignment: int) -> None:
        if alignment.bit_count() != 1 or alignment >> 32:
            raise self.make_error(f"expected a 32-bit alignment that is a power of 2, but got {alignment}")
        size = -self.offset % alignment
        if self.data.count(PADDING, self.skip(size), self.offset) != size:
            raise self.make_error(f"expected {size} padding bytes")

    def read_section(self) -> tuple[Section, Decoder]:
        section_code = self.read_byte()
        if (section := _SECTIONS.get(section_code & ~_ALIGNED_SECTION)) is None:
            raise self.make_error(f"unknown section {section_code & ~_ALIGNED_SECTION}")
        size = self.read_varint()
        if section_code & _ALIGNED_SECTION:
            self.skip_padding(self.read_varint())
        return section, self.split(size)

    def read_nested_section(self, expected: Section) -> Decoder:
        section, decoder = self.read_section()
        if section is not expected:
            raise self.make_error(f"expected section {expected.value}, but got {section.value}")
        return decoder


def decode_text(data: Chunk) -> str:
    return str(data, "utf-8", "surrogateescape")


def encode_text(text: str) -> bytes:
    return text.encode("utf-8", "surrogateescape")


def encode_varint(value: int) -> bytes:
    size = (value.bit_length() + 6) // 7 or 1
    if size > 8:
        return b"\0" + value.to_bytes(8, "little")
    return ((value << 1 | 1) << size - 1).to_bytes(size, "little")


def encode_varints(*values: int) -> bytes:
    return b"".join(map(encode_varint, values))


def encode_list(values: Sequence[int]) -> bytes:
    return encode_varints(len(values), *values)


def to_zigzag(value: int) -> int:
    """Return the unsigned integer that encodes the low 64 bits of `value` as a signed integer."""
    return (value << 1 ^ -(value >> 63 & 1)) & _MASK_64


def get_total_size(chunks: Iterable[Chunk]) -> int:
    return sum(map(len, chunks))


def encode_section_header(section: Section, size: int, offset: int = 0, alignment: int = 1) -> bytes:
    """Return the header, at the file offset `offset`, of a section of `size` bytes that needs `alignment`."""
    header = bytes([section]) + encode_varint(size)
    if (offset + len(header)) % alignment == 0:
        return header
    header = bytes([section | _ALIGNED_SECTION]) + encode_varints(size, alignment)
    return header + PADDING * (-(offset + len(header)) % alignment)


class IndexTable[T](dict[T, int]):
    """Assigns consecutive indices to keys on their first lookup."""

    def __missing__(self, key: T) -> int:
        index = self[key] = len(self)
        return index
