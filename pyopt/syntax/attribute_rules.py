"""Builders for `grammar/attributes.lark`, except elements, locations and resources."""

from pyopt.ir import (
    ArrayAttr,
    Attribute,
    DictionaryAttr,
    FloatAttr,
    FloatType,
    IndexType,
    IntegerAttr,
    IntegerType,
    NoneType,
    ParseError,
    ScalarAttr,
    StridedLayout,
    StringAttr,
    SymbolRefAttr,
    Type,
    f64,
    i1,
    i64,
    unit,
)
from pyopt.ir.attributes import DistinctAttr
from pyopt.syntax.core_rules import strip_trivia
from pyopt.syntax.definitions import ParseContext
from pyopt.syntax.grammar import builds

builds("dictionary_attribute")(DictionaryAttr)
builds("symbol_attribute")(SymbolRefAttr)


class _HexLiteral(int):
    """A hexadecimal literal, which for a float type is the bit pattern."""


@builds("hex_element")
def _build_hex_element(text: str) -> int:
    return _HexLiteral(strip_trivia(text), 16)


def get_literal_range(integer_type: IntegerType | IndexType) -> range:
    """Return the range of literals of `integer_type`. A signless integer may be signed or unsigned."""
    signedness = integer_type.signedness if isinstance(integer_type, IntegerType) else "s"
    half_range = 1 << integer_type.width >> 1
    return range(
        0 if signedness == "u" else -half_range,
        max(half_range, 1) if signedness == "s" else 1 << integer_type.width,
    )


@builds("number_attribute")
def build_number_attribute(value: object, value_type: Type | None) -> ScalarAttr:
    value_type = value_type or (f64 if isinstance(value, float) else i64)
    if isinstance(value, bool) and not (isinstance(value_type, IntegerType) and value_type.width == 1):
        raise ParseError(f"expected the type i1 for a boolean literal, but got {value_type}")
    if isinstance(value, int) and isinstance(value_type, (IntegerType, IndexType)):
        if int(value) not in get_literal_range(value_type):
            raise ParseError(f"the number does not fit in {value_type}")
        return IntegerAttr(value, value_type)
    if not isinstance(value, (int, float)):
        raise ParseError(f"expected a number of type {value_type}")
    if not isinstance(value_type, FloatType):
        raise ParseError(
            f"{'a float' if isinstance(value, float) else 'an integer'} cannot have the type {value_type}"
        )
    if isinstance(value, float):
        if not value_type.format.signed:
            if value < 0:
                raise ParseError(f"expected a non-negative number for {value_type}, but got {value}")
            value = abs(value)  # mlir-opt reads -0.0 as 0.0.
        return FloatAttr(value, value_type)
    if not isinstance(value, _HexLiteral):
        raise ParseError(f"a number of type {value_type} requires a decimal point")
    if not 0 <= value < 1 << value_type.width:
        raise ParseError(f"the hexadecimal literal does not fit in {value_type}")
    return FloatAttr.from_bits(int(value), value_type)


@builds("hex_attribute")
def _build_hex_attribute(text: str, value_type: Type | None) -> Attribute:
    return build_number_attribute(_build_hex_element(text), value_type)


@builds("boolean_attribute")
def _build_boolean(value: bool) -> Attribute:
    return IntegerAttr(value, i1)


@builds("string_attribute")
def _build_string(value: str, value_type: Type | None) -> Attribute:
    return StringAttr(value, None if isinstance(value_type, NoneType) else value_type)


@builds("unit_attribute")
def _build_unit() -> Attribute:
    return unit


@builds("list_attribute")
def _build_array(*elements: Attribute) -> Attribute:
    return ArrayAttr(elements)


@builds("dictionary")
def _build_dictionary(*entries: tuple[str, Attribute | None]) -> dict[str, Attribute]:
    attributes: dict[str, Attribute] = {}
    for key, value in entries:
        if key in attributes or not key:
            raise ParseError(f"duplicate key {key!r}" if key else "expected a non-empty key")
        attributes[key] = value or unit
    return attributes


@builds("strided_attribute")
def build_strided_layout(strides: list[int | None], offset: list[int | None] | None) -> Attribute:
    for layout_value in (*strides, *(offset or ())):
        if layout_value is not None and abs(layout_value) >> 63:
            raise ParseError(
                "a stride or offset must fit in 64 bits"
                f", but got a magnitude of {abs(layout_value).bit_length()} bits"
            )
    return StridedLayout(strides, offset[0] if offset else 0)


@builds("distinct_attribute")
def _build_distinct(context: ParseContext, distinct_id: int, referenced_attr: Attribute | None) -> Attribute:
    if not 0 <= distinct_id < 2**64:
        raise ParseError(
            "expected the ID of a distinct attribute to be an unsigned 64-bit integer"
            f", but got {'a negative number' if distinct_id < 0 else f'{distinct_id.bit_length()} bits'}"
        )
    attribute = context.definitions.distinct.setdefault(distinct_id, DistinctAttr(referenced_attr or unit))
    if attribute.referenced is not (referenced_attr or unit):
        raise ParseError(f"distinct[{distinct_id}] already refers to {attribute.referenced}")
    return attribute
