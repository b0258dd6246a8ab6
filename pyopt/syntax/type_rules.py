"""Builders for `grammar/types.lark`."""

from functools import cache, lru_cache
from typing import cast

from pyopt.ir import (
    AffineMap,
    Attribute,
    ComplexType,
    ContainerType,
    DictionaryAttr,
    FloatType,
    FunctionType,
    IntegerAttr,
    IntegerType,
    MemRefType,
    NoneType,
    OpaqueAttr,
    ParseError,
    Shape,
    StridedLayout,
    StringAttr,
    TensorType,
    TupleType,
    Type,
    UnrankedMemRefType,
    UnrankedTensorType,
    VectorType,
    index,
)
from pyopt.ir.floats import FLOAT_FORMATS
from pyopt.ir.types import Signedness
from pyopt.limits import MAX_RANK
from pyopt.syntax.attribute_rules import build_strided_layout
from pyopt.syntax.core_rules import parse_integer, strip_trivia
from pyopt.syntax.grammar import builds
from pyopt.syntax.parsed_fields import Argument

_MAX_INTEGER_WIDTH = 2**24 - 1

_NON_ELEMENT_TYPES = (TensorType, UnrankedTensorType, FunctionType, TupleType, NoneType)
_INVALID_ELEMENT_TYPES: dict[str, tuple[type[Type], ...]] = {
    "memref": _NON_ELEMENT_TYPES,
    "tensor": (*_NON_ELEMENT_TYPES, MemRefType, UnrankedMemRefType),
    "vector": (*_NON_ELEMENT_TYPES, ContainerType, ComplexType),
}
"""The invalid element types of each container. Dialect types are valid in all three."""
_LAYOUTS = (AffineMap, StridedLayout)


def check_element_type(container: str, element_type: Type) -> Type:
    if isinstance(element_type, _INVALID_ELEMENT_TYPES[container]):
        raise ParseError(f"a {container} cannot hold elements of type {element_type}")
    return element_type


@builds("complex_type")
def build_complex_type(element_type: Type) -> Type:
    if not isinstance(element_type, (IntegerType, FloatType)):
        raise ParseError(f"expected an integer or float element type for complex, but got {element_type}")
    return ComplexType(element_type)


@builds("SCALAR_TYPE")
@cache
def parse_scalar_type(name: str) -> Type:
    if name in FLOAT_FORMATS:
        return FloatType(name)
    if name in ("index", "none"):
        return index if name == "index" else NoneType()
    if name.startswith("f"):
        raise ParseError(f"unknown float type '{name}'")
    signedness, _, width = name.partition("i")
    if parse_integer(width) > _MAX_INTEGER_WIDTH:
        raise ParseError(f"an integer type has at most {_MAX_INTEGER_WIDTH} bits")
    return IntegerType(int(width), cast(Signedness, signedness))


@builds("SIZES")
def _parse_shape(text: str) -> Shape:
    return tuple(map(_parse_size, _split_dimensions(text)))


def _split_dimensions(text: str) -> list[str]:
    sizes = strip_trivia(text).split("x")[:-1]
    if len(sizes) > MAX_RANK:
        raise ParseError(f"the rank {len(sizes)} is above the limit of {MAX_RANK}")
    return sizes


@lru_cache(maxsize=4096)
def _parse_size(text: str) -> int | None:
    if "?" in text:
        return None
    if (size := parse_integer(text)) >> 63:
        raise ParseError(f"expected a dimension size less than 2^63, but got {size:#x}")
    return size


@builds("tensor_type")
def build_tensor_type(shape: Shape | None, element_type: Type, encoding: Attribute | None) -> Type:
    return TensorType(shape or (), check_element_type("tensor", element_type), encoding)


@builds("unranked_tensor_type")
def build_unranked_tensor_type(_: str, element_type: Type) -> Type:
    return UnrankedTensorType(check_element_type("tensor", element_type))


def is_memory_space(attribute: Attribute | None) -> bool:
    """Return whether a memref type may have `attribute` as its memory space."""
    is_builtin = type(attribute).__module__.startswith("pyopt.ir.")
    return not is_builtin or isinstance(attribute, IntegerAttr | StringAttr | DictionaryAttr | OpaqueAttr)


def normalize_memory_space(memory_space: Attribute | None) -> Attribute | None:
    """Return `memory_space`, or `None` for the default 0. Raise `ParseError` if it is invalid."""
    if isinstance(memory_space, _LAYOUTS):
        raise ParseError("a layout comes before the memory space, and only in a memref of known rank")
    if not is_memory_space(memory_space):
        raise ParseError(f"{memory_space} cannot be a memory space")
    return None if isinstance(memory_space, IntegerAttr) and memory_space.value == 0 else memory_space


@builds("memref_type")
def build_memref_type(
    shape: Shape | None, element_type: Type, layout: Attribute | None, memory_space: Attribute | None
) -> Type:
    if not isinstance(layout, _LAYOUTS):
        if memory_space is not None:
            raise ParseError("a memref type has at most one layout, then at most one memory space")
        layout, memory_space = None, layout
    else:
        rank = layout.dim_count if isinstance(layout, AffineMap) else len(layout.strides)
        if rank != len(shape or ()):
            raise ParseError(
                f"expected a layout of the memref's rank {len(shape or ())}, but got rank {rank}"
            )
    if isinstance(layout, AffineMap) and layout.is_identity:
        layout = None
    return MemRefType(
        shape or (),
        check_element_type("memref", element_type),
        layout,
        memory_space and normalize_memory_space(memory_space),
    )


@builds("plain_typed_values")
def _parse_plain_typed_values(text: str) -> list[object]:
    names, _, types = text.partition(" : ")
    return [names.split(", "), [_parse_plain_type(type_text) for type_text in types.split(", ")]]


@builds("plain_arguments")
def _parse_plain_arguments(text: str) -> list[Argument]:
    declarations = [declaration.partition(": ") for declaration in text.split(", ")]
    return [Argument(name, _parse_plain_type(type_text)) for name, _, type_text in declarations]


@builds("PLAIN_INS", "PLAIN_OUTS")
def _parse_plain_operand_clause(text: str) -> list[object]:
    return _parse_plain_typed_values(text[text.index("(") + 1 : -1])


@builds("PLAIN_RESULT")
def _parse_plain_result(text: str) -> list[Type]:
    return [_parse_plain_type(text.removeprefix("-> "))]


@builds("PLAIN_FUNCTION_TYPE")
def _parse_plain_function_type(text: str) -> Type:
    inputs, _, result = text[1:].partition(") -> ")
    return FunctionType(
        map(_parse_plain_type, inputs.split(", ")) if inputs else (),
        () if result == "()" else (_parse_plain_type(result),),
    )


@builds("PLAIN_TYPE")
@lru_cache(maxsize=1024)
def _parse_plain_type(text: str) -> Type:
    if text[-1] != ">":
        return parse_scalar_type(text)
    container, _, content = text[:-1].partition("<")
    element_type = content.lstrip("0123456789?x")
    sizes = content.removesuffix(element_type).split("x")[:-1]
    return (TensorType if container == "tensor" else MemRefType)(
        [_parse_size(size) for size in sizes], parse_scalar_type(element_type)
    )


@builds("memref_type_of_2022")
def _build_legacy_memref_type(
    shape: Shape | None,
    element_type: Type,
    offset: int | None,
    strides: list[int | None],
    memory_space: Attribute | None,
) -> Type:
    return build_memref_type(shape, element_type, build_strided_layout(strides, [offset]), memory_space)


@builds("unranked_memref_type")
def build_unranked_memref_type(_: str, element_type: Type, memory_space: Attribute | None) -> Type:
    return UnrankedMemRefType(
        check_element_type("memref", element_type), memory_space and normalize_memory_space(memory_space)
    )


@builds("vector_type")
def _build_vector_type(text: str | None, element_type: Type) -> Type:
    sizes = _split_dimensions(text or "")
    shape = [_parse_size(size.replace("[", "").replace("]", "")) or 0 for size in sizes]
    if 0 in shape:
        raise ParseError(f"expected positive vector sizes, but got {'x'.join(sizes)}")
    return VectorType(shape, check_element_type("vector", element_type), ["[" in size for size in sizes])


@builds("tuple_type")
def _build_tuple_type(types: list[Type] | None) -> Type:
    return TupleType(types or ())


@builds("function_type")
def _build_function_type(inputs: list[Type] | None, results: list[Type]) -> Type:
    return FunctionType(inputs or (), results)
