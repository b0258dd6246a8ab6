"""The builtin attributes, other than types, affine maps, elements and locations."""

from collections.abc import Iterable, Mapping
from typing import Self

from pyopt.ir.interning import AsmFormatter, Attribute, Type
from pyopt.ir.strings import quote_string, quote_unless_bare
from pyopt.ir.types import FloatType, IntegerType, f64, get_bit_width, i1, i64


class TypedAttr(Attribute):
    """An attribute that can be the value of a constant."""

    type: Type


def wrap_integer(value: int, value_type: Type) -> int:
    """Wrap `value` to the range of `value_type`, which is signed except for `i1` and unsigned types."""
    width = get_bit_width(value_type)
    value = int(value) & (1 << width) - 1
    if (
        width == 0
        or value_type is i1
        or (isinstance(value_type, IntegerType) and value_type.signedness == "u")
    ):
        return value
    return value - (value >> width - 1 << width)


class IntegerAttr(TypedAttr):
    """An integer or index constant. `value` is wrapped by `wrap_integer`."""

    __match_args__ = ("value", "type")
    value: int

    def __new__(cls, value: int, value_type: Type = i64) -> Self:
        return cls.intern(wrap_integer(value, value_type), value_type)

    @property
    def unsigned(self) -> int:
        return self.value & (1 << get_bit_width(self.type)) - 1

    @property
    def signed(self) -> int:
        width = get_bit_width(self.type)
        return self.unsigned - (self.unsigned >> max(width - 1, 0) << width)

    def format_value(self) -> str:
        if self.type is i1:
            return ("false", "true")[self.value]
        # Python limits the length of an integer's decimal conversion.
        return str(self.value) if self.value.bit_length() < 10_000 else hex(self.value)

    def format_asm(self, nested: AsmFormatter) -> str:
        return self.format_value() if self.type is i1 else f"{self.format_value()} : {nested(self.type)}"

    def format_asm_in_array(self, nested: AsmFormatter) -> str:
        return str(self.value) if self.type is i64 else nested(self)


class FloatAttr(TypedAttr):
    """A float constant, stored as its bit pattern to preserve signed zeros and NaN payloads."""

    __match_args__ = ("bits", "type")
    bits: int
    type: FloatType

    def __new__(cls, value: float, value_type: Type = f64) -> Self:
        assert isinstance(value_type, FloatType), f"expected a float type, but got {value_type}"
        return cls.intern(value_type.format.encode(value), value_type)

    @classmethod
    def from_bits(cls, bits: int, value_type: FloatType) -> Self:
        return cls.intern(bits, value_type)

    @property
    def value(self) -> float:
        return self.type.format.decode(self.bits)

    def format_value(self) -> str:
        return self.type.format.format_bits(self.bits)

    def format_asm(self, nested: AsmFormatter) -> str:
        return f"{self.format_value()} : {nested(self.type)}"

    def format_asm_in_array(self, nested: AsmFormatter) -> str:
        text = self.format_value()
        return text if self.type is f64 and not text.startswith("0x") else nested(self)


ScalarAttr = IntegerAttr | FloatAttr


def get_scalar_attr(value: float, value_type: Type) -> ScalarAttr:
    """Return `value` as an attribute of the integer, index or float type `value_type`."""
    return (
        FloatAttr(value, value_type)
        if isinstance(value_type, FloatType)
        else IntegerAttr(int(value), value_type)
    )


class StringAttr(Attribute):
    __match_args__ = ("value", "type")
    value: str
    type: Type | None

    def __new__(cls, value: str, value_type: Type | None = None) -> Self:
        return cls.intern(value, value_type)

    def format_asm(self, nested: AsmFormatter) -> str:
        return quote_string(self.value) + _format_type_suffix(self.type, nested)


class UnitAttr(Attribute):
    def __new__(cls) -> Self:
        return cls.intern()

    def format_asm(self, nested: AsmFormatter) -> str:
        return "unit"


class ArrayAttr(Attribute):
    __match_args__ = ("elements",)
    elements: tuple[Attribute, ...]

    def __new__(cls, elements: Iterable[Attribute]) -> Self:
        return cls.intern(tuple(elements))

    def format_asm(self, nested: AsmFormatter) -> str:
        return f"[{', '.join([element.format_asm_in_array(nested) for element in self.elements])}]"


class DictionaryAttr(Attribute):
    __match_args__ = ("items",)
    items: tuple[tuple[str, Attribute], ...]

    def __new__(cls, entries: Mapping[str, Attribute]) -> Self:
        return cls.intern(tuple(sorted(entries.items())))

    @property
    def entries(self) -> dict[str, Attribute]:
        return dict(self.items)

    def format_asm(self, nested: AsmFormatter) -> str:
        return format_dictionary(self.items, nested)


class SymbolRefAttr(Attribute):
    """`@a::@b` has the path `("a", "b")`."""

    __match_args__ = ("path",)
    path: tuple[str, ...]

    def __new__(cls, *path: str) -> Self:
        return cls.intern(path)

    def format_asm(self, nested: AsmFormatter) -> str:
        return "::".join([f"@{quote_unless_bare(name)}" for name in self.path])


class DenseArrayAttr(Attribute):
    """`array<i64: 1, 2>`. For a float type, `values` holds the bits."""

    __match_args__ = ("values", "element_type")
    values: tuple[int, ...]
    element_type: Type

    def __new__(cls, values: Iterable[int], element_type: Type = i64) -> Self:
        return cls.intern(tuple(map(int, values)), element_type)

    def format_asm(self, nested: AsmFormatter) -> str:
        element_type = self.element_type
        if isinstance(element_type, FloatType):
            literals = [element_type.format.format_bits(bits) for bits in self.values]
        else:
            literals = [IntegerAttr(value, element_type).format_value() for value in self.values]
        return f"array<{nested(element_type)}{': ' if literals else ''}{', '.join(literals)}>"


class StridedLayout(Attribute):
    __match_args__ = ("strides", "offset")
    strides: tuple[int | None, ...]
    offset: int | None

    def __new__(cls, strides: Iterable[int | None], offset: int | None = 0) -> Self:
        return cls.intern(tuple(strides), offset)

    def format_asm(self, nested: AsmFormatter) -> str:
        offset, *strides = ["?" if value is None else str(value) for value in (self.offset, *self.strides)]
        return f"strided<[{', '.join(strides)}]{'' if self.offset == 0 else f', offset: {offset}'}>"


class OpaqueAttr(Attribute):
    """A dialect attribute stored as its text, including the `#`: `#gpu.thread<x>`."""

    __match_args__ = ("text", "type")
    text: str
    type: Type | None

    def __new__(cls, text: str, value_type: Type | None = None) -> Self:
        return cls.intern(text, value_type)

    def format_asm(self, nested: AsmFormatter) -> str:
        return self.text + _format_type_suffix(self.type, nested)


class DistinctAttr(Attribute):
    """`distinct[0]<x>`: an attribute that is equal only to itself. The printer assigns its number."""

    __match_args__ = ("referenced",)
    referenced: Attribute

    def __new__(cls, referenced: Attribute) -> Self:
        self = object.__new__(cls)
        self.referenced = referenced
        return self

    def format_asm(self, nested: AsmFormatter, number: int = 0) -> str:
        return f"distinct[{number}]<{'' if self.referenced is unit else nested(self.referenced)}>"


def _format_type_suffix(value_type: Type | None, format_nested: AsmFormatter) -> str:
    return "" if value_type is None else f" : {format_nested(value_type)}"


def format_dictionary(items: Iterable[tuple[str, Attribute]], format_nested: AsmFormatter) -> str:
    entries = [
        quote_unless_bare(key) if value is unit else f"{quote_unless_bare(key)} = {format_nested(value)}"
        for key, value in items
    ]
    return f"{{{', '.join(entries)}}}"


unit = UnitAttr()
true, false = IntegerAttr(1, i1), IntegerAttr(0, i1)
