"""The builtin types. A dynamic size, offset or stride is `None`."""

from collections.abc import Iterable, Sequence
from typing import Literal, Self, cast
lazy import math

from pyopt.ir.floats import FLOAT_FORMATS, FloatFormat
from pyopt.ir.interning import AsmFormatter, Attribute, Type

Shape = tuple[int | None, ...]
Signedness = Literal["", "s", "u"]


class IntegerType(Type):
    __match_args__ = ("width", "signedness")
    width: int
    signedness: Signedness

    def __new__(cls, width: int, signedness: Signedness = "") -> Self:
        return cls.intern(width, signedness)

    def format_asm(self, nested: AsmFormatter) -> str:
        return f"{self.signedness}i{self.width}"


class IndexType(Type):
    width = 64

    def __new__(cls) -> Self:
        return cls.intern()

    def format_asm(self, nested: AsmFormatter) -> str:
        return "index"


class FloatType(Type):
    __match_args__ = ("name", "format", "width")
    name: str
    format: FloatFormat
    width: int

    def __new__(cls, name: str) -> Self:
        return cls.intern(name, FLOAT_FORMATS[name], FLOAT_FORMATS[name].width)

    def format_asm(self, nested: AsmFormatter) -> str:
        return self.name


class NoneType(Type):
    def __new__(cls) -> Self:
        return cls.intern()

    def format_asm(self, nested: AsmFormatter) -> str:
        return "none"


class ComplexType(Type):
    __match_args__ = ("element_type",)
    element_type: Type

    def __new__(cls, element_type: Type) -> Self:
        return cls.intern(element_type)

    def format_asm(self, nested: AsmFormatter) -> str:
        return f"complex<{nested(self.element_type)}>"


class TupleType(Type):
    __match_args__ = ("types",)
    types: tuple[Type, ...]

    def __new__(cls, types: Iterable[Type]) -> Self:
        return cls.intern(tuple(types))

    def format_asm(self, nested: AsmFormatter) -> str:
        return f"tuple<{', '.join(map(nested, self.types))}>"


class FunctionType(Type):
    __match_args__ = ("inputs", "results")
    inputs: tuple[Type, ...]
    results: tuple[Type, ...]

    def __new__(cls, inputs: Iterable[Type], results: Iterable[Type]) -> Self:
        return cls.intern(tuple(inputs), tuple(results))

    def format_asm(self, nested: AsmFormatter) -> str:
        return format_function_type(self.inputs, self.results, nested)


class OpaqueType(Type):
    """A type of an unregistered dialect, stored as its text, including the `!`."""

    __match_args__ = ("text",)
    text: str

    def __new__(cls, text: str) -> Self:
        return cls.intern(text)

    def format_asm(self, nested: AsmFormatter) -> str:
        return self.text


class ContainerType(Type):
    """A tensor, memref or vector, ranked or not."""

    element_type: Type

    def with_element_type(self, element_type: Type) -> Self:
        return self._replace(element_type=element_type)

    def _replace(self, **changes: object) -> Self:
        return self.intern(*[changes.get(name, getattr(self, name)) for name in self.__match_args__])


class ShapedType(ContainerType):
    """A container of known rank."""

    shape: Shape

    @property
    def rank(self) -> int:
        return len(self.shape)

    @property
    def is_static(self) -> bool:
        return None not in self.shape

    @property
    def static_shape(self) -> tuple[int, ...]:
        assert self.is_static, f"{self} has a dynamic size"
        return cast(tuple[int, ...], self.shape)

    @property
    def element_count(self) -> int:
        return math.prod(self.static_shape)

    def with_shape(self, shape: Iterable[int | None]) -> Self:
        return self._replace(shape=tuple(shape))

    def _format_shape(self, nested: AsmFormatter) -> str:
        sizes = "".join(["?x" if size is None else f"{size}x" for size in self.shape])
        return sizes + nested(self.element_type)


class TensorType(ShapedType):
    __match_args__ = ("shape", "element_type", "encoding")
    encoding: Attribute | None

    def __new__(
        cls, shape: Iterable[int | None], element_type: Type, encoding: Attribute | None = None
    ) -> Self:
        return cls.intern(tuple(shape), element_type, encoding)

    def format_asm(self, nested: AsmFormatter) -> str:
        encoding = "" if self.encoding is None else f", {nested(self.encoding)}"
        return f"tensor<{self._format_shape(nested)}{encoding}>"


class UnrankedTensorType(ContainerType):
    __match_args__ = ("element_type",)

    def __new__(cls, element_type: Type) -> Self:
        return cls.intern(element_type)

    def format_asm(self, nested: AsmFormatter) -> str:
        return f"tensor<*x{nested(self.element_type)}>"


class MemRefType(ShapedType):
    """`layout` is `None` for the identity, else a `StridedLayout` or an `AffineMap`."""

    __match_args__ = ("shape", "element_type", "layout", "memory_space")
    layout: Attribute | None
    memory_space: Attribute | None

    def __new__(
        cls,
        shape: Iterable[int | None],
        element_type: Type,
        layout: Attribute | None = None,
        memory_space: Attribute | None = None,
    ) -> Self:
        return cls.intern(tuple(shape), element_type, layout, memory_space)

    def with_layout(self, layout: Attribute | None) -> Self:
        return self._replace(layout=layout)

    def format_asm(self, nested: AsmFormatter) -> str:
        suffix = _format_optional_attrs(nested, self.layout, self.memory_space)
        return f"memref<{self._format_shape(nested)}{suffix}>"


class UnrankedMemRefType(ContainerType):
    __match_args__ = ("element_type", "memory_space")
    memory_space: Attribute | None

    def __new__(cls, element_type: Type, memory_space: Attribute | None = None) -> Self:
        return cls.intern(element_type, memory_space)

    def format_asm(self, nested: AsmFormatter) -> str:
        return f"memref<*x{nested(self.element_type)}{_format_optional_attrs(nested, self.memory_space)}>"


class VectorType(ShapedType):
    """`scalable` has one flag for each dimension."""

    __match_args__ = ("shape", "element_type", "scalable")
    shape: tuple[int, ...]
    scalable: tuple[bool, ...]

    def __new__(cls, shape: Iterable[int], element_type: Type, scalable: Iterable[bool] = ()) -> Self:
        sizes = tuple(shape)
        return cls.intern(sizes, element_type, tuple(scalable) or (False,) * len(sizes))

    @property
    def is_scalable(self) -> bool:
        return True in self.scalable

    def with_shape(self, shape: Iterable[int | None]) -> Self:
        """Return a vector type with `shape`, the same element type and no scalable dimension."""
        return type(self)(cast(Iterable[int], shape), self.element_type)

    def format_asm(self, nested: AsmFormatter) -> str:
        sizes = [
            f"[{size}]x" if is_scalable else f"{size}x"
            for size, is_scalable in zip(self.shape, self.scalable)
        ]
        return f"vector<{''.join(sizes)}{nested(self.element_type)}>"


def _format_optional_attrs(format_nested: AsmFormatter, *attributes: Attribute | None) -> str:
    return "".join(
        [
            f", {attribute.format_asm_in_array(format_nested)}"
            for attribute in attributes
            if attribute is not None
        ]
    )


def format_result_types(types: Sequence[Type], format_nested: AsmFormatter) -> str:
    """Return the text of the result `types` after `->`. A single type has no parentheses."""
    if len(types) == 1 and not isinstance(types[0], FunctionType):
        return format_nested(types[0])
    return f"({', '.join(map(format_nested, types))})"


def format_function_type(inputs: Sequence[Type], results: Sequence[Type], format_nested: AsmFormatter) -> str:
    return f"({', '.join(map(format_nested, inputs))}) -> {format_result_types(results, format_nested)}"


def has_signedness(value_type: Type) -> bool:
    """Return whether `value_type` is an integer type like `si8` or `ui8`, which no arith op accepts."""
    return isinstance(value_type, IntegerType) and bool(value_type.signedness)


def get_element_type_or_self(value_type: Type) -> Type:
    """Return the element type of a container type, or else `value_type` itself."""
    return value_type.element_type if isinstance(value_type, ContainerType) else value_type


def clone_with_element_type(value_type: Type, element_type: Type) -> Type:
    """Return `value_type` with its element type replaced, or `element_type` if it is a scalar type."""
    return (
        value_type.with_element_type(element_type) if isinstance(value_type, ContainerType) else element_type
    )


def get_shape(value_type: Type) -> Shape:
    """Return the shape of `value_type` if it is a ranked container type, or `()` otherwise."""
    return value_type.shape if isinstance(value_type, ShapedType) else ()


def get_bit_width(value_type: Type) -> int:
    """Return the bit width of `value_type` (integer, index or float), or of a container's element type."""
    element_type = get_element_type_or_self(value_type)
    assert isinstance(element_type, (IntegerType, IndexType, FloatType)), f"{value_type} has no width"
    return element_type.width


def are_shapes_compatible(lhs: Sequence[int | None], rhs: Sequence[int | None]) -> bool:
    """Return whether `lhs` and `rhs` have equal ranks, and equal sizes wherever both are static."""
    return len(lhs) == len(rhs) and all(
        lhs_size == rhs_size or lhs_size is None or rhs_size is None for lhs_size, rhs_size in zip(lhs, rhs)
    )


i1, i8, i16, i32, i64 = (IntegerType(width) for width in (1, 8, 16, 32, 64))
f16, bf16, f32, f64 = (FloatType(name) for name in ("f16", "bf16", "f32", "f64"))
index = IndexType()
