"""The types of the LLVM dialect."""

from collections.abc import Iterable, Sequence
from functools import cache
from typing import Any, Self

from pyopt.ir import FunctionType, OpaqueType, ParseError, StringAttr, Type
from pyopt.ir.interning import AsmFormatter
from pyopt.syntax import builds, register_dialect_syntax


class LlvmType(Type):
    """The base class of the types of the LLVM dialect."""

    def format_asm(self, nested: AsmFormatter) -> str:
        return f"!llvm.{self.format_without_prefix(nested)}"

    def format_without_prefix(self, nested: AsmFormatter) -> str:
        raise NotImplementedError


def _format_nested_type(nested_type: Type, format_nested: AsmFormatter) -> str:
    return (
        nested_type.format_without_prefix(format_nested)
        if isinstance(nested_type, LlvmType)
        else format_nested(nested_type)
    )


class PointerType(LlvmType):
    """An opaque pointer into `address_space`."""

    __match_args__ = ("address_space",)
    address_space: int

    def __new__(cls, address_space: int | None = 0) -> Self:
        return cls.intern(address_space or 0)

    def format_without_prefix(self, nested: AsmFormatter) -> str:
        return f"ptr<{self.address_space}>" if self.address_space else "ptr"


class StructType(LlvmType):
    """A struct of `members`. It is identified if it has a `name`, and has no padding if `is_packed`."""

    __match_args__ = ("members", "name", "is_packed", "is_opaque")
    members: tuple[Type, ...]
    name: str | None
    is_packed: bool
    is_opaque: bool

    def __new__(
        cls,
        members: Iterable[Type],
        name: str | None = None,
        is_packed: bool = False,
        is_opaque: bool = False,
    ) -> Self:
        return cls.intern(tuple(members), name, is_packed, is_opaque)

    def format_without_prefix(self, nested: AsmFormatter) -> str:
        members_text = ", ".join([_format_nested_type(member, nested) for member in self.members])
        body = "opaque" if self.is_opaque else f"{'packed ' * self.is_packed}({members_text})"
        return f"struct<{body}>" if self.name is None else f"struct<{StringAttr(self.name)}, {body}>"


class ArrayType(LlvmType):
    """An array of `length` elements of `element_type`."""

    __match_args__ = ("length", "element_type")
    length: int
    element_type: Type

    def __new__(cls, length: int, element_type: Type) -> Self:
        return cls.intern(length, element_type)

    def format_without_prefix(self, nested: AsmFormatter) -> str:
        return f"array<{self.length} x {_format_nested_type(self.element_type, nested)}>"


class VariadicSignature(FunctionType):
    """The signature of an LLVM function that takes any further arguments after its `inputs`."""


class LlvmFunctionType(LlvmType):
    """The type of an LLVM function with `signature`."""

    __match_args__ = ("signature",)
    signature: FunctionType

    def __new__(cls, signature: FunctionType) -> Self:
        return cls.intern(signature)

    def format_without_prefix(self, nested: AsmFormatter) -> str:
        inputs, results = [
            [_format_nested_type(nested_type, nested) for nested_type in types]
            for types in (self.signature.inputs, self.signature.results)
        ]
        inputs += ["..."] * isinstance(self.signature, VariadicSignature)
        return f"func<{''.join(results) or 'void'} ({', '.join(inputs)})>"


@cache
def get_member_type(container_type: Type, position: tuple[int, ...]) -> Type | None:
    """Return the type at `position` in the nested structs and arrays of `container_type`, or `None`."""
    for index in position:
        if isinstance(container_type, StructType) and 0 <= index < len(container_type.members):
            container_type = container_type.members[index]
        elif isinstance(container_type, ArrayType) and 0 <= index < container_type.length:
            container_type = container_type.element_type
        else:
            return None
    return container_type


def build_signature(inputs: Sequence[Type | str], results: Sequence[Type]) -> FunctionType:
    """Return the signature for parsed `inputs`, the last of which may be `...`."""
    input_types = [input_type for input_type in inputs if isinstance(input_type, Type)]
    if "..." in inputs[:-1]:
        raise ParseError(
            f"expected '...' only as the last argument, but got it at index {inputs.index('...')}"
        )
    return (FunctionType if len(input_types) == len(inputs) else VariadicSignature)(input_types, results)


@builds("llvm_function")
def _build_function_type(result: Type | None, inputs: Sequence[Type | str] | None) -> Type:
    return LlvmFunctionType(
        build_signature(inputs or (), [] if result is None or result is VOID else [result])
    )


@builds("llvm_struct")
def _build_struct(name: str | None, body: list[Any] | None) -> Type:
    if body is not None:
        return StructType(body[1:], name, bool(body[0]))
    if name is None:
        raise ParseError("expected a name for an opaque struct")
    return StructType((), name, is_opaque=True)


pointer = PointerType()
VOID = OpaqueType("!llvm.void")

builds("llvm_pointer")(PointerType)
builds("llvm_array")(ArrayType)
builds("llvm_packed")(lambda: True)
builds("llvm_keyword_type")(lambda keyword: OpaqueType(f"!llvm.{keyword}"))
builds("llvm_void", "llvm_opaque")(lambda: None)
builds("llvm_ellipsis")(lambda: "...")
for _name, _rule in {"ptr": "pointer", "struct": "struct", "array": "array", "func": "function"}.items():
    register_dialect_syntax(f"!llvm.{_name}", f"llvm_{_rule}")
