"""Builders for the arrays of `grammar/attributes.lark`: `dense`, `sparse`, `dense_resource` and `array`."""

from collections.abc import Iterable
from contextlib import suppress
from typing import Any
lazy import struct

from pyopt.ir import (
    Attribute,
    ComplexType,
    DenseArrayAttr,
    DenseElementsAttr,
    ElementsAttr,
    FloatAttr,
    FloatType,
    IndexType,
    IntegerType,
    ParseError,
    ShapedType,
    TensorType,
    Type,
    i1,
    i64,
)
from pyopt.ir.elements import (
    DenseResourceAttr,
    DenseStringsAttr,
    Resource,
    SparseElementsAttr,
    get_element_byte_size,
    get_scalar_byte_size,
    get_storage_scalar_type,
    has_numeric_elements,
    pack_scalars,
)
from pyopt.syntax.attribute_rules import build_number_attribute, get_literal_range
from pyopt.syntax.core_rules import parse_integer
from pyopt.syntax.definitions import ParseContext
from pyopt.syntax.element_lists import ElementList
from pyopt.syntax.grammar import builds
from pyopt.syntax.parsed_fields import Blob

Literal = Any
"""A number, a pair of numbers, a string, a `Blob`, an `ElementList`, or `None` for no elements."""

ELIDED = "__elided__"
_UNSIGNED_CODES = {1: "B", 2: "H", 4: "I", 8: "Q"}


def check_static_type(shaped_type: Type) -> ShapedType:
    if not isinstance(shaped_type, ShapedType) or not shaped_type.is_static:
        raise ParseError(f"expected a tensor or vector type of static shape, but got {shaped_type}")
    return shaped_type


@builds("PLAIN_SPLAT")
def _parse_plain_splat(text: str) -> Literal:
    number = text.removeprefix("dense<").removesuffix("> :")
    return float(number) if "." in number else parse_integer(number)


@builds("dense_attribute")
def build_dense_elements(literal: Literal, declared_type: Type) -> ElementsAttr:
    shaped_type = check_static_type(declared_type)
    is_numeric = has_numeric_elements(shaped_type)
    if is_numeric and isinstance(literal, (Blob, str)):
        return _parse_hex_elements(literal, shaped_type)
    chunks: Iterable[list[Literal]]
    if isinstance(literal, ElementList):
        if literal.shape != shaped_type.shape:
            raise ParseError(
                f"expected elements with the shape of {shaped_type}, but got shape {list(literal.shape)}"
            )
        chunks = literal.iter_chunks()
    elif literal is None and shaped_type.element_count:
        raise ParseError(f"expected {shaped_type.element_count} elements for {shaped_type}, but got none")
    else:
        chunks = [] if literal is None else [[literal]]
    if is_numeric:
        return DenseElementsAttr(
            shaped_type, b"".join([_pack_literals(chunk, shaped_type) for chunk in chunks])
        )
    elements = [element for chunk in chunks for element in chunk]
    if not all(isinstance(element, (Blob, str)) for element in elements):
        raise ParseError(f"expected string elements for {shaped_type}")
    return DenseStringsAttr(shaped_type, list(map(str, elements)))


def _pack_literals(elements: list[Literal], shaped_type: ShapedType) -> bytes:
    if isinstance(shaped_type.element_type, ComplexType):
        if not all(isinstance(element, tuple) for element in elements):
            raise ParseError(f"expected a complex element of the form (real, imaginary) for {shaped_type}")
        elements = [component for element in elements for component in element]
    return _try_pack_numbers(elements, shaped_type) or pack_scalars(
        shaped_type,
        [build_number_attribute(element, get_storage_scalar_type(shaped_type)) for element in elements],
    )


def _try_pack_numbers(numbers: list[Literal], shaped_type: ShapedType) -> bytes | None:
    """Return the packed bytes of `numbers`, or `None` unless all are decimal literals that fit the type."""
    scalar_type, python_types = get_storage_scalar_type(shaped_type), set(map(type, numbers))
    if python_types == {float} and isinstance(scalar_type, FloatType) and scalar_type.format.signed:
        if type_code := scalar_type.format.struct_code:
            with suppress(OverflowError):
                return struct.pack(f"<{len(numbers)}{type_code}", *numbers)
        numbers = list(map(scalar_type.format.encode, numbers))
    elif python_types == {int} and isinstance(scalar_type, (IntegerType, IndexType)):
        literal_range = get_literal_range(scalar_type)
        if min(numbers) not in literal_range or max(numbers) not in literal_range:
            return None
    else:
        return None
    mask, size = (1 << scalar_type.width) - 1, get_scalar_byte_size(shaped_type)
    if type_code := _UNSIGNED_CODES.get(size, ""):
        return struct.pack(f"<{len(numbers)}{type_code}", *[number & mask for number in numbers])
    return b"".join([(number & mask).to_bytes(size, "little") for number in numbers])


def _parse_hex_elements(literal: Blob | str, shaped_type: ShapedType) -> DenseElementsAttr:
    if not isinstance(literal, Blob):
        raise ParseError(f"expected a string of hexadecimal digits that starts with 0x for {shaped_type}")
    data, element_count = literal.to_bytes(), shaped_type.element_count
    if shaped_type.element_type is i1:
        if data in (b"\0", b"\xff"):
            return DenseElementsAttr(shaped_type, bytes([data[0] & 1]))
        if len(data) == (element_count + 7) // 8:
            return DenseElementsAttr.from_bits(shaped_type, data)
    elif len(data) in (
        get_element_byte_size(shaped_type),
        get_element_byte_size(shaped_type) * element_count,
    ):
        return DenseElementsAttr(shaped_type, data)
    raise ParseError(
        f"expected the data of one element or all elements of {shaped_type}, but got {len(data)} bytes"
    )


@builds("sparse_attribute")
def build_sparse_elements(indices: Literal, values: Literal, declared_type: Type) -> ElementsAttr:
    shaped_type = check_static_type(declared_type)
    if isinstance(indices, (Blob, str)):
        raise ParseError("expected integer indices for sparse elements, but got a string")
    shape = (
        indices.shape if isinstance(indices, ElementList) else (int(indices is not None), shaped_type.rank)
    )
    if shape[1:] != (shaped_type.rank,) and (len(shape), shaped_type.rank) != (1, 1):
        raise ParseError(
            f"expected {shaped_type.rank} coordinates in each index into {shaped_type},"
            f" but got indices of shape {list(shape)}"
        )
    index_elements = build_dense_elements(indices, TensorType(shape, i64))
    assert isinstance(index_elements, DenseElementsAttr)
    sparse_attr = SparseElementsAttr(
        shaped_type,
        index_elements,
        build_dense_elements(values, TensorType(shape[:1], shaped_type.element_type)),
    )
    return check_sparse_indices(sparse_attr)


def check_sparse_indices(sparse_attr: SparseElementsAttr) -> SparseElementsAttr:
    """Return `sparse_attr`, or raise `ParseError` if one of its indices is out of bounds."""
    shaped_type = sparse_attr.type
    for coordinates in sparse_attr.get_coordinates():
        if not all(0 <= coordinate < size for coordinate, size in zip(coordinates, shaped_type.static_shape)):
            raise ParseError(f"the index {coordinates} is outside {shaped_type}")
    return sparse_attr


@builds("resource")
def _get_resource(context: ParseContext, name: str) -> Resource:
    return context.definitions.resources[name]


@builds("dense_resource_attribute")
def build_resource_elements(resource: Resource, shaped_type: Type) -> ElementsAttr:
    if not isinstance(shaped_type, ShapedType):
        raise ParseError(f"expected a tensor or vector type for a resource, but got {shaped_type}")
    return DenseResourceAttr(shaped_type, resource)


@builds("opaque_attribute")
def _build_legacy_elided_elements(
    context: ParseContext, dialect: str, _: str, shaped_type: Type
) -> ElementsAttr:
    if dialect not in ("elided_large_const", "_"):
        raise ParseError(f"expected opaque elements of an elided constant, but got dialect {dialect!r}")
    return build_resource_elements(_get_resource(context, ELIDED), shaped_type)


@builds("array_attribute")
def _build_dense_array(element_type: Type, element_list: ElementList | None) -> Attribute:
    elements = [element for chunk in element_list.iter_chunks() for element in chunk] if element_list else []
    if not isinstance(element_type, (IntegerType, FloatType)) or (
        element_type.width % 8 and element_type.width != 1
    ):
        raise ParseError(
            f"expected an array of i1, or of integers or floats of whole bytes, but got {element_type}"
        )
    if element_type is i1 and not all(isinstance(element, bool) for element in elements):
        raise ParseError("expected true or false as the elements of an array<i1>")
    number_attrs = [build_number_attribute(element, element_type) for element in elements]
    return DenseArrayAttr(
        [
            number_attr.bits if isinstance(number_attr, FloatAttr) else number_attr.value
            for number_attr in number_attrs
        ],
        element_type,
    )
