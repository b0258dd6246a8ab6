"""Elements attributes: `dense`, `sparse` and `dense_resource`. Their bytes are decoded on demand."""

from collections.abc import Iterable, Iterator, Sequence
from functools import cache, cached_property
from typing import Any, Self, cast
lazy from binascii import b2a_hex
lazy from io import BytesIO
lazy from weakref import WeakValueDictionary

from pyopt.ir.attributes import FloatAttr, IntegerAttr, ScalarAttr, TypedAttr, get_scalar_attr
from pyopt.ir.interning import AsmFormatter, Type
from pyopt.ir.strings import quote_string, quote_unless_bare
from pyopt.ir.types import ComplexType, FloatType, IndexType, IntegerType, ShapedType, get_bit_width, i1

_CHUNK_SIZE = 1 << 15
HEX_THRESHOLD = 100
"""Arrays with more elements than this are printed as one hexadecimal string."""
_MAX_INTERNED_BYTES = 4096


@cache
def _get_large_attrs() -> WeakValueDictionary[tuple[ShapedType, bytes], Any]:
    """Return the weak intern table of larger arrays, which are freed once the IR no longer uses them."""
    return WeakValueDictionary()


def get_storage_scalar_type(shaped_type: ShapedType) -> Type:
    """Return the type of each stored scalar of `shaped_type`. A complex element is stored as two."""
    element_type = shaped_type.element_type
    return element_type.element_type if isinstance(element_type, ComplexType) else element_type


@cache
def has_numeric_elements(shaped_type: ShapedType) -> bool:
    return isinstance(get_storage_scalar_type(shaped_type), (IntegerType, IndexType, FloatType))


@cache
def get_scalar_byte_size(shaped_type: ShapedType) -> int:
    return max((get_bit_width(get_storage_scalar_type(shaped_type)) + 7) // 8, 1)


@cache
def get_element_byte_size(shaped_type: ShapedType) -> int:
    return get_scalar_byte_size(shaped_type) * (2 if isinstance(shaped_type.element_type, ComplexType) else 1)


def pack_scalars(shaped_type: ShapedType, values: Iterable[ScalarAttr]) -> bytes:
    size = get_scalar_byte_size(shaped_type)
    bits = [value.bits if isinstance(value, FloatAttr) else value.unsigned for value in values]
    return b"".join([bit_pattern.to_bytes(size, "little") for bit_pattern in bits])


def iter_hex_chunks(buffers: Iterable[bytes | memoryview]) -> Iterator[str]:
    """Yield the hexadecimal string literal of `buffers` in chunks, to bound memory use."""
    yield '"0x'
    for data in buffers:
        for start_offset in range(0, len(data), _CHUNK_SIZE):
            yield b2a_hex(data[start_offset : start_offset + _CHUNK_SIZE]).upper().decode()
    yield '"'


class ElementsAttr(TypedAttr):
    """The base class of constant tensors and vectors."""

    type: ShapedType

    @property
    def is_splat(self) -> bool:
        return False

    def to_dense(self) -> DenseElementsAttr | None:
        """Return the elements in dense form, or `None` for strings and for a missing resource."""
        return None

    def format_asm(self, nested: AsmFormatter) -> str:
        return f"dense<{self.format_elements()}> : {nested(self.type)}"

    def format_elements(self) -> str:
        raise NotImplementedError


class DenseElementsAttr(ElementsAttr):
    """A tensor or vector of numbers.

    `data` is row-major and little-endian, each number padded to whole bytes (`i1` too). A splat holds one
    element, whatever its shape.
    """

    __match_args__ = ("type", "data")
    data: bytes

    def __new__(cls, shaped_type: ShapedType, data: bytes) -> Self:
        size = get_element_byte_size(shaped_type)
        first_element = data[:size]
        if len(data) > size and data.endswith(first_element) and data.startswith(memoryview(data)[size:]):
            data = first_element
        if len(data) <= _MAX_INTERNED_BYTES:
            return cls.intern(shaped_type, data if 0 not in shaped_type.shape else b"")
        if shaped_type.element_type is i1:
            return cast(Self, _PackedBoolElementsAttr._intern_weakly(shaped_type, b"".join(pack_bits(data))))
        return cast(Self, cls._intern_weakly(shaped_type, data))

    @classmethod
    def _intern_weakly(cls, shaped_type: ShapedType, payload: bytes) -> DenseElementsAttr:
        self = object.__new__(cls)
        self.type = shaped_type
        setattr(self, cls.__match_args__[1], payload)
        return _get_large_attrs().setdefault((shaped_type, payload), self)

    @staticmethod
    def from_bits(shaped_type: ShapedType, bits: bytes) -> DenseElementsAttr:
        """Return the `i1` elements that `bits` holds, packed eight to a byte."""
        element_count = shaped_type.element_count
        is_mixed = bits.count(0, 0, -1) < len(bits) - 1 > bits.count(0xFF, 0, -1)
        if element_count > _MAX_INTERNED_BYTES and is_mixed and bits[-1] >> (element_count % 8 or 8) == 0:
            return _PackedBoolElementsAttr._intern_weakly(shaped_type, bits)
        return DenseElementsAttr(shaped_type, _unpack_bits(bits, element_count))

    @classmethod
    def from_scalars(cls, shaped_type: ShapedType, values: Iterable[ScalarAttr]) -> Self:
        """Return the attribute with the row-major `values`, or a splat if there is only one element."""
        return cls(shaped_type, pack_scalars(shaped_type, values))

    @property
    def byte_count(self) -> int:
        return len(self.data)

    @property
    def is_splat(self) -> bool:
        return self.byte_count == get_element_byte_size(self.type)

    @property
    def splat_value(self) -> ScalarAttr | None:
        """The splat scalar, or `None` if the elements differ or are complex."""
        return self.get_scalar(0) if self.byte_count == get_scalar_byte_size(self.type) else None

    def get_scalar(self, linear_index: int) -> ScalarAttr:
        """Return the scalar at the row-major `linear_index`."""
        size, scalar_type = get_scalar_byte_size(self.type), get_storage_scalar_type(self.type)
        start_offset = linear_index * size % len(self.data)
        bits = int.from_bytes(self.data[start_offset : start_offset + size], "little")
        return (
            FloatAttr.from_bits(bits, scalar_type)
            if isinstance(scalar_type, FloatType)
            else IntegerAttr(bits, scalar_type)
        )

    def get_stored_scalars(self) -> list[ScalarAttr]:
        """Return every stored scalar. A splat is not expanded."""
        return [
            self.get_scalar(linear_index)
            for linear_index in range(len(self.data) // get_scalar_byte_size(self.type))
        ]

    def to_dense(self) -> DenseElementsAttr:
        return self

    def iter_element_chunks(self) -> Iterable[str]:
        if self.is_splat or self.type.element_count <= HEX_THRESHOLD:
            return [self.format_scalars()]
        return self.iter_hex_literal()

    def iter_hex_literal(self) -> Iterable[str]:
        return iter_hex_chunks(pack_bits(self.data) if self.type.element_type is i1 else [self.data])

    def format_elements(self) -> str:
        return "".join(self.iter_element_chunks())

    def format_scalars(self) -> str:
        literals = [scalar.format_value() for scalar in self.get_stored_scalars()]
        if isinstance(self.type.element_type, ComplexType):
            literals = [f"({real},{imaginary})" for real, imaginary in zip(literals[::2], literals[1::2])]
        return literals[0] if self.is_splat else format_nested_list(literals, self.type.static_shape)


class _PackedBoolElementsAttr(DenseElementsAttr):
    """A large `i1` array, bit-packed until `data` is read: unpacked, it is four times its text's size."""

    __match_args__ = ("type", "bits")
    bits: bytes

    @cached_property
    def data(self) -> bytes:  # type: ignore[override]
        return _unpack_bits(self.bits, self.byte_count)

    @property
    def byte_count(self) -> int:
        return self.type.element_count

    def iter_element_chunks(self) -> Iterable[str]:
        return iter_hex_chunks([self.bits])


class DenseStringsAttr(ElementsAttr):
    """Elements of a dialect's type, each given as a string. A splat holds one."""

    __match_args__ = ("type", "strings")
    strings: tuple[str, ...]

    def __new__(cls, shaped_type: ShapedType, strings: Sequence[str]) -> Self:
        return cls.intern(shaped_type, tuple(strings[:1] if len(set(strings)) == 1 else strings))

    @property
    def is_splat(self) -> bool:
        return len(self.strings) == 1

    def format_elements(self) -> str:
        literals = list(map(quote_string, self.strings))
        return literals[0] if self.is_splat else format_nested_list(literals, self.type.static_shape)


class SparseElementsAttr(ElementsAttr):
    """An array that has `values[k]` at the coordinates `indices[k]`, and zero elsewhere."""

    __match_args__ = ("type", "indices", "values")
    indices: DenseElementsAttr
    values: ElementsAttr

    def __new__(cls, shaped_type: ShapedType, indices: DenseElementsAttr, values: ElementsAttr) -> Self:
        return cls.intern(shaped_type, indices, values)

    def get_coordinates(self) -> list[list[int]]:
        rank, entry_count = self.type.rank, self.indices.type.static_shape[0]
        return [
            [int(self.indices.get_scalar(k * rank + dim).value) for dim in range(rank)]
            for k in range(entry_count)
        ]

    def to_dense(self) -> DenseElementsAttr | None:
        values = self.values.to_dense()
        if values is None:
            return None
        size = get_element_byte_size(self.type)
        data = bytearray(size * self.type.element_count)
        # Iterate in reverse, since the first of several values for one element takes precedence.
        for k, coordinates in reversed(list(enumerate(self.get_coordinates()))):
            linear_index = 0
            for coordinate, dim_size in zip(coordinates, self.type.static_shape):
                linear_index = linear_index * dim_size + coordinate
            start_offset = 0 if values.is_splat else k * size
            data[linear_index * size : (linear_index + 1) * size] = values.data[
                start_offset : start_offset + size
            ]
        return DenseElementsAttr(self.type, bytes(data))

    def format_asm(self, nested: AsmFormatter) -> str:
        indices = self.indices.format_scalars()
        return f"sparse<{indices and f'{indices}, {self.values.format_elements()}'}> : {nested(self.type)}"


class Resource:
    """A named blob of a file's `{-# ... #-}` section. `data` is `None` if the file does not have it."""

    def __init__(self, name: str) -> None:
        self.name = name
        self.alignment = 1
        self.data: bytes | memoryview | None = None


class DenseResourceAttr(ElementsAttr):
    __match_args__ = ("type", "resource")
    resource: Resource

    def __new__(cls, shaped_type: ShapedType, resource: Resource) -> Self:
        return cls.intern(shaped_type, resource)

    def to_dense(self) -> DenseElementsAttr | None:
        data, shaped_type = self.resource.data, self.type
        if data is None or not shaped_type.is_static or not has_numeric_elements(shaped_type):
            return None
        return (
            DenseElementsAttr(shaped_type, bytes(data))
            if len(data) == get_element_byte_size(shaped_type) * shaped_type.element_count
            else None
        )

    def format_asm(self, nested: AsmFormatter, name: str = "") -> str:
        return f"dense_resource<{quote_unless_bare(name or self.resource.name)}> : {nested(self.type)}"


def format_nested_list(literals: list[str], shape: Sequence[int]) -> str:
    if not literals:
        return ""
    for size in reversed(shape):
        literals = [
            f"[{', '.join(literals[start_index : start_index + size])}]"
            for start_index in range(0, len(literals), size)
        ]
    return literals[0]


def pack_bits(flags: bytes) -> Iterator[bytes]:
    for start_offset in range(0, len(flags), _CHUNK_SIZE):
        digits = flags[start_offset : start_offset + _CHUNK_SIZE][::-1].translate(
            bytes.maketrans(b"\0\1", b"01")
        )
        yield int(digits, 2).to_bytes((len(digits) + 7) // 8, "little")


def _unpack_bits(packed_bytes: bytes, count: int) -> bytes:
    flags = BytesIO()  # `getvalue` returns the buffer without a copy.
    for start_offset in range(0, len(packed_bytes), _CHUNK_SIZE):
        chunk = packed_bytes[start_offset : start_offset + _CHUNK_SIZE]
        digits = f"{int.from_bytes(chunk, 'little'):0{8 * len(chunk)}b}".encode()
        flags.write(digits[::-1][: count - 8 * start_offset].translate(bytes.maketrans(b"01", b"\0\1")))
    return flags.getvalue()


def get_splat_attr(value: float | ScalarAttr, value_type: Type) -> TypedAttr:
    """Return `value` as a constant of `value_type`: a splat for a tensor or vector, else a scalar."""
    element_type = value_type.element_type if isinstance(value_type, ShapedType) else value_type
    scalar = value if isinstance(value, TypedAttr) else get_scalar_attr(value, element_type)
    return (
        DenseElementsAttr.from_scalars(value_type, [scalar]) if isinstance(value_type, ShapedType) else scalar
    )
