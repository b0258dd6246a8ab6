"""Property codecs.

An op stores each inherent attribute as a plain, hashable Python value: a `str` for a name or an enum case, a
tuple for a list. A `PropertyCodec` converts that value to and from the attribute of the generic form, and
defines its syntax in a custom format.
"""

from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Any

from pyopt.ir.affine_map import AffineMap
from pyopt.ir.attributes import (
    ArrayAttr,
    DenseArrayAttr,
    DictionaryAttr,
    IntegerAttr,
    OpaqueAttr,
    StringAttr,
    SymbolRefAttr,
    TypedAttr,
    unit,
)
from pyopt.ir.interning import AsmFormatter, Attribute, Type
from pyopt.ir.lazy_dict import LazyDict
from pyopt.ir.types import FunctionType, i1, i16, i32, i64, index

DYNAMIC_SENTINEL = -(2**63)
"""The sentinel for a dynamic entry in the generic form of an index list."""


class PropertyCodec[T]:
    """Converts between property values and attributes. `decode` returns `None` for an invalid attribute.

    A custom format prints the value as its attribute, unless `with_syntax` has set another syntax.
    """

    def __init__(
        self, description: str, decode: Callable[[Any], T | None], encode: Callable[[T], Attribute]
    ) -> None:
        self.description = description
        self.decode = decode
        self.encode = encode
        self.symbol = "ATTR"
        self.keywords: Sequence[str] = ()
        self.from_syntax: Callable[[Any], T | None] = decode
        self.to_syntax: Callable[[T, AsmFormatter], str] = lambda value, format_nested: format_nested(
            encode(value)
        )

    def with_syntax(
        self,
        symbol: str,
        to_syntax: Callable[[T, AsmFormatter], str],
        from_syntax: Callable[[Any], T | None] = lambda value: value,
    ) -> PropertyCodec[T]:
        """Return a copy that custom formats parse with the grammar rule or terminal `symbol`."""
        codec = PropertyCodec(self.description, self.decode, self.encode)
        codec.symbol, codec.to_syntax, codec.from_syntax = symbol, to_syntax, from_syntax
        return codec

    def with_predicate(self, description: str, predicate: Callable[[T], bool]) -> PropertyCodec[T]:
        """Return a copy of this codec that accepts only the values that satisfy `predicate`."""

        def add_check(convert: Callable[[Any], T | None]) -> Callable[[Any], T | None]:
            return lambda parsed_value: (
                value if (value := convert(parsed_value)) is not None and predicate(value) else None
            )

        codec = PropertyCodec(description, add_check(self.decode), self.encode)
        return codec.with_syntax(self.symbol, self.to_syntax, add_check(self.from_syntax))


def make_attribute_codec[A: Attribute](description: str, cls: type[A]) -> PropertyCodec[A]:
    """Return a codec with `description` that stores an attribute of class `cls` unchanged."""
    return PropertyCodec(
        description,
        lambda attribute: attribute if isinstance(attribute, cls) else None,
        lambda attribute: attribute,
    )


def make_integer_codec(value_type: Type) -> PropertyCodec[int]:
    codec: PropertyCodec[int] = PropertyCodec(
        f"an integer of type {value_type}",
        lambda attribute: (
            attribute.value if isinstance(attribute, IntegerAttr) and attribute.type is value_type else None
        ),
        lambda value: IntegerAttr(value, value_type),
    )
    return codec.with_syntax(
        "INT",
        lambda value, _: str(value),
        lambda value: value if IntegerAttr(value, value_type).value == value else None,
    )


def make_array_codec[T](element: PropertyCodec[T]) -> PropertyCodec[tuple[T, ...]]:
    """Return a codec for an array attribute, `[a, b]`, whose elements use the codec `element`."""

    def decode(attribute: Attribute) -> tuple[Any, ...] | None:
        if not isinstance(attribute, ArrayAttr):
            return None
        values = tuple([element.decode(element_attr) for element_attr in attribute.elements])
        return None if None in values else values

    return PropertyCodec(
        f"an array in which each element is {element.description}",
        LazyDict(decode),
        lambda values: ArrayAttr(map(element.encode, values)),
    )


def format_integer_list(values: Iterable[object], format_nested: AsmFormatter = repr) -> str:
    return f"[{', '.join(map(str, values))}]"


def make_dense_array_codec(value_type: Type) -> PropertyCodec[tuple[int, ...]]:
    """Return a codec for a dense `value_type` array, `array<i64: 1, 2>`; `[1, 2]` in custom formats."""
    codec: PropertyCodec[tuple[int, ...]] = PropertyCodec(
        f"an array<{value_type}: ...>",
        lambda attribute: (
            attribute.values
            if isinstance(attribute, DenseArrayAttr) and attribute.element_type is value_type
            else None
        ),
        lambda values: DenseArrayAttr(values, value_type),
    )
    return codec.with_syntax("integer_list", format_integer_list, tuple)


def _make_keyword_codec(
    cases: Sequence[str], decode: Callable[[Any], str | None], encode: Callable[[str], Attribute]
) -> PropertyCodec[str]:
    codec = PropertyCodec(f"one of {', '.join(cases)}", decode, encode)
    codec = codec.with_syntax("", lambda case, _: case, lambda case: case if case in cases else None)
    codec.keywords = cases
    return codec


def make_integer_enum_codec(cases: str | Mapping[str, int], value_type: Type = i64) -> PropertyCodec[str]:
    """Return a codec for an enum stored as an integer attribute. A string of `cases` is numbered from 0."""
    case_values = (
        {case: case_value for case_value, case in enumerate(cases.split())}
        if isinstance(cases, str)
        else cases
    )
    attributes = {case: IntegerAttr(case_value, value_type) for case, case_value in case_values.items()}
    by_attribute = {attribute: case for case, attribute in attributes.items()}
    return _make_keyword_codec(list(case_values), by_attribute.get, attributes.__getitem__)


def _get_opaque_body(attribute: Attribute, prefix: str) -> str | None:
    if isinstance(attribute, OpaqueAttr) and attribute.text.startswith(prefix):
        return attribute.text[len(prefix) : -1].strip()
    return None


def make_dialect_enum_codec(prefix: str, cases: str, *, angled: bool = False) -> PropertyCodec[str]:
    """Return a codec for an enum whose attribute is `prefix`, the case and `>`, as in `#vector.kind<add>`.

    Custom formats print the bare case, or `<case>` if `angled` is true.
    """
    keywords = cases.split()
    codec = _make_keyword_codec(
        keywords,
        lambda attribute: case if (case := _get_opaque_body(attribute, prefix)) in keywords else None,
        lambda case: OpaqueAttr(f"{prefix}{case}>"),
    )
    if not angled:
        return codec
    return codec.with_syntax(
        "angled_keywords",
        lambda case, _: f"<{case}>",
        lambda parsed_value: (
            codec.decode(parsed_value)
            if isinstance(parsed_value, Attribute)
            else codec.from_syntax(",".join(parsed_value))
        ),
    )


def make_bit_enum_codec(
    prefix: str, flags: str, *, separator: str = ", ", all_keyword: str = ""
) -> PropertyCodec[frozenset[str]]:
    """Return a codec for a bit enum, printed `<a, b>` or `<none>`. `all_keyword` denotes all `flags`."""
    keywords = flags.split()
    flags_by_keyword = (
        {"none": keywords[:0]}
        | {flag: [flag] for flag in keywords}
        | ({all_keyword: keywords} if all_keyword else {})
    )

    def parse_flags(parsed_keywords: Iterable[str]) -> frozenset[str] | None:
        flag_lists = [flags_by_keyword.get(keyword.strip()) for keyword in parsed_keywords]
        return None if None in flag_lists else frozenset().union(*filter(None, flag_lists))

    def decode(attribute: Attribute) -> frozenset[str] | None:
        body = _get_opaque_body(attribute, prefix)
        return None if body is None else parse_flags(body.replace("|", ",").split(","))

    def format_flags(value: frozenset[str]) -> str:
        if all_keyword and len(value) == len(keywords):
            return all_keyword
        return separator.join([flag for flag in keywords if flag in value]) or "none"

    codec = PropertyCodec(
        f"flags among {', '.join(flags_by_keyword)}",
        decode,
        lambda value: OpaqueAttr(f"{prefix}{format_flags(value)}>"),
    )
    return codec.with_syntax(
        "angled_keywords",
        lambda value, _: f"<{format_flags(value)}>",
        lambda parsed_value: (
            decode(parsed_value) if isinstance(parsed_value, Attribute) else parse_flags(parsed_value)
        ),
    )


ATTRIBUTE = make_attribute_codec("an attribute", Attribute)
TYPED_ATTRIBUTE = make_attribute_codec("a number or an array of numbers, with its type", TypedAttr)
ARRAY = make_attribute_codec("an array", ArrayAttr)
DICTIONARY = make_attribute_codec("a dictionary", DictionaryAttr)
AFFINE_MAP = make_attribute_codec("an affine map", AffineMap)
SYMBOL_PATH = make_attribute_codec("a symbol reference", SymbolRefAttr)
FUNCTION_TYPE = make_attribute_codec("a function type", FunctionType)
TYPE = make_attribute_codec("a type", Type).with_syntax("TYPE", lambda value_type, nested: nested(value_type))
UNIT: PropertyCodec[bool] = PropertyCodec(
    "a unit attribute", lambda attribute: attribute is unit or None, lambda _: unit
)
BOOL: PropertyCodec[bool] = PropertyCodec(
    "true or false",
    lambda attribute: (
        bool(attribute.value) if isinstance(attribute, IntegerAttr) and attribute.type is i1 else None
    ),
    lambda value: IntegerAttr(value, i1),
)
BOOL = BOOL.with_syntax("boolean", lambda value, _: "true" if value else "false")
I32, I64, INDEX = make_integer_codec(i32), make_integer_codec(i64), make_integer_codec(index)
STRING: PropertyCodec[str] = PropertyCodec(
    "a string", lambda attribute: attribute.value if isinstance(attribute, StringAttr) else None, StringAttr
)
STRING = STRING.with_syntax("STRING", lambda value, _: str(StringAttr(value)))
SYMBOL_NAME = STRING.with_syntax("SYMBOL", lambda name, _: str(SymbolRefAttr(name)))
SYMBOL_REF: PropertyCodec[str] = PropertyCodec(
    "a reference to a symbol, without '::'",
    lambda attribute: (
        attribute.path[0] if isinstance(attribute, SymbolRefAttr) and len(attribute.path) == 1 else None
    ),
    SymbolRefAttr,
)
SYMBOL_REF = SYMBOL_REF.with_syntax("SYMBOL", SYMBOL_NAME.to_syntax)
I64_ARRAY = make_array_codec(I64)
DENSE_I16_ARRAY, DENSE_I32_ARRAY, DENSE_I64_ARRAY = map(make_dense_array_codec, (i16, i32, i64))
DENSE_BOOL_ARRAY: PropertyCodec[tuple[bool, ...]] = PropertyCodec(
    "an array<i1: ...>",
    lambda attribute: (
        tuple(map(bool, attribute.values))
        if isinstance(attribute, DenseArrayAttr) and attribute.element_type is i1
        else None
    ),
    lambda values: DenseArrayAttr(values, i1),
)
DENSE_BOOL_ARRAY = DENSE_BOOL_ARRAY.with_syntax(
    "boolean_list", lambda values, _: format_integer_list(values).lower(), tuple
)
STATIC_INDICES: PropertyCodec[tuple[int | None, ...]] = PropertyCodec(
    DENSE_I64_ARRAY.description,
    lambda attribute: (
        None
        if (values := DENSE_I64_ARRAY.decode(attribute)) is None
        else tuple([None if value == DYNAMIC_SENTINEL else value for value in values])
    ),
    lambda values: DenseArrayAttr([DYNAMIC_SENTINEL if value is None else value for value in values]),
)
