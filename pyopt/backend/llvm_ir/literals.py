"""Types, names and constants in the syntax of LLVM IR."""

import math
import re
import struct
from collections.abc import Sequence
from functools import cache

from pyopt.dialects import llvm
from pyopt.ir import (
    ArrayAttr,
    Attribute,
    DenseElementsAttr,
    ElementsAttr,
    FloatAttr,
    FloatType,
    FunctionType,
    IntegerAttr,
    IntegerType,
    OpaqueAttr,
    PyoptError,
    StringAttr,
    SymbolRefAttr,
    Type,
    VectorType,
    f32,
    i1,
)

_FLOAT_NAMES = {
    "f16": "half",
    "bf16": "bfloat",
    "f32": "float",
    "f64": "double",
    "f80": "x86_fp80",
    "f128": "fp128",
}
_KEYWORD_CONSTANTS = {"#llvm.zero": "zeroinitializer", "#llvm.undef": "undef", "#llvm.poison": "poison"}
_PLAIN_NAME = re.compile(r"[A-Za-z_.$][\w.$]*", re.ASCII)
_ESCAPED_BYTE = re.compile(rb'[^ -~]|["\\]')


@cache
def format_type(value_type: Type) -> str:
    """Return the LLVM IR for `value_type`. Raise `PyoptError` if LLVM has no such type."""
    match value_type:
        case IntegerType():
            return f"i{value_type.width}"
        case FloatType() if value_type.name in _FLOAT_NAMES:
            return _FLOAT_NAMES[value_type.name]
        case llvm.PointerType(address_space):
            return f"ptr addrspace({address_space})" if address_space else "ptr"
        case llvm.ArrayType(length, element_type):
            return f"[{length} x {format_type(element_type)}]"
        case llvm.StructType():
            members = f"{{{', '.join(map(format_type, value_type.members))}}}"
            return f"<{members}>" if value_type.is_packed else members
        case VectorType() if value_type.rank == 1:
            vscale_prefix = "vscale x " * value_type.is_scalable
            return f"<{vscale_prefix}{value_type.shape[0]} x {format_type(value_type.element_type)}>"
    raise PyoptError(f"expected a type that LLVM IR has, but got {value_type}")


def format_result_type(results: Sequence[Type]) -> str:
    """Return the return type of a function with `results`."""
    return format_type(results[0]) if results else "void"


def format_function_type(signature: FunctionType) -> str:
    inputs = [*map(format_type, signature.inputs), *["..."] * isinstance(signature, llvm.VariadicSignature)]
    return f"{format_result_type(signature.results)} ({', '.join(inputs)})"


def format_string(text: str) -> str:
    """Return `text` in quotes, with LLVM's escapes."""
    data = _ESCAPED_BYTE.sub(lambda match: b"\\%02X" % match[0][0], text.encode("utf-8", "surrogateescape"))
    return f'"{data.decode()}"'


def format_symbol(name: str) -> str:
    """Return the reference to the global or function `name`."""
    return f"@{name if _PLAIN_NAME.fullmatch(name) else format_string(name)}"


def _format_integer(value: IntegerAttr, width: int) -> str:
    """Return `value`, truncated or extended to `width` bits. An unsigned type and `i1` are zero-extended."""
    is_unsigned = value.type is i1 or (isinstance(value.type, IntegerType) and value.type.signedness == "u")
    bits = (value.unsigned if is_unsigned else value.signed) % (1 << width)
    if width == 1:
        return "true" if bits else "false"
    number = bits - (1 << width) if bits.bit_length() == width else bits
    return str(number) if number.bit_length() <= 64 else f"u0x{bits:X}"


def _format_float(value: FloatAttr) -> str:
    bits = value.bits
    match value.type.name:
        case "f16":
            return f"0xH{bits:04X}"
        case "bf16":
            return f"0xR{bits:04X}"
        case "f80":
            return f"0xK{bits:020X}"
        case "f128":
            return f"0xL{bits % 2**64:016X}{bits >> 64:016X}"
        # A `float` is written as the equal `double`. A conversion would change the payload of a NaN.
        case "f32" if bits >> 23 & 0xFF == 0xFF:
            bits = bits >> 31 << 63 | 0x7FF << 52 | bits % 2**23 << 29
        case "f32":
            bits = int.from_bytes(struct.pack(">d", value.value))
    return f"0x{bits:016X}"


def get_members(aggregate_type: Type) -> Sequence[Type] | None:
    match aggregate_type:
        case llvm.StructType(members):
            return members
        case llvm.ArrayType(length, element_type):
            return [element_type] * length
        case VectorType():
            return [aggregate_type.element_type] * aggregate_type.shape[0]
    return None


def _check_value_count(value_type: Type, expected_count: int, actual_count: int) -> None:
    if actual_count != expected_count:
        raise PyoptError(f"expected {expected_count} values for {value_type}, but got {actual_count}")


def format_aggregate(aggregate_type: Type, members: Sequence[Type], literals: Sequence[str]) -> str:
    """Return the constant of `aggregate_type` whose `members` have the values `literals`."""
    type_text = format_type(aggregate_type)
    width = 2 if type_text.startswith("<{") else 1
    if members and not isinstance(aggregate_type, llvm.StructType):
        prefix = f"{format_type(members[0])} "
        text = prefix + f", {prefix}".join(literals)
    else:
        text = ", ".join(
            [f"{format_type(member_type)} {literal}" for member_type, literal in zip(members, literals)]
        )
    return f"{type_text[:width]}{text}{type_text[-width:]}"


@cache
def _count_scalars(value_type: Type) -> int:
    if isinstance(value_type, llvm.ArrayType):
        return value_type.length * _count_scalars(value_type.element_type)
    members = get_members(value_type)
    return 1 if members is None else sum(map(_count_scalars, members))


def _format_scalars(literals: list[str], start: int, value_type: Type) -> str:
    """Format a `value_type` constant of the row-major `literals` from index `start`. A splat wraps."""
    if isinstance(value_type, VectorType) and len(literals) == 1:
        return f"splat ({format_type(value_type.element_type)} {literals[0]})"
    if (members := get_members(value_type)) is None:
        return literals[start % len(literals)]
    is_homogeneous = members and not isinstance(value_type, llvm.StructType)
    if is_homogeneous and _count_scalars(members[0]) % len(literals) == 0:
        member_literals = [_format_scalars(literals, start, members[0])] * len(members)
    elif is_homogeneous and get_members(members[0]) is None and start + len(members) <= len(literals):
        member_literals = literals[start : start + len(members)]
    else:
        member_literals = []
        for member_type in members:
            member_literals.append(_format_scalars(literals, start, member_type))
            start += _count_scalars(member_type)
    return format_aggregate(value_type, members, member_literals)


def _format_stored_scalars(value: DenseElementsAttr, scalar_type: Type) -> list[str]:
    """Return the literal of each stored scalar of `value` as a `scalar_type`."""
    if value.type.element_type is scalar_type is f32:
        # Weights are too many for an attribute each. Only a NaN needs more than a conversion to `double`.
        numbers = struct.unpack(f"<{len(value.data) // 4}f", value.data)
        if not any(map(math.isnan, numbers)):
            digits = struct.pack(f">{len(numbers)}d", *numbers).hex(" ", 8).upper()
            return f"0x{digits.replace(' ', ' 0x')}".split()
    return [format_constant(scalar, scalar_type) for scalar in value.get_stored_scalars()]


def _get_scalar_type(value_type: Type) -> Type:
    while isinstance(value_type, llvm.ArrayType | VectorType):
        value_type = value_type.element_type
    if isinstance(value_type, llvm.StructType) and value_type.members:
        return _get_scalar_type(value_type.members[0])
    return value_type


def format_constant(value: Attribute, value_type: Type) -> str:
    """Return the literal for `value` as a `value_type`, without the type in front."""
    match value:
        case IntegerAttr() if isinstance(value_type, IntegerType):
            return _format_integer(value, value_type.width)
        case FloatAttr() if isinstance(value_type, IntegerType):
            return str(value.bits)
        case FloatAttr() if isinstance(value_type, FloatType):
            return _format_float(value if value.type is value_type else FloatAttr(value.value, value_type))
        case StringAttr():
            return f"c{format_string(value.value)}"
        case ArrayAttr(elements) if (members := get_members(value_type)) is not None:
            _check_value_count(value_type, len(members), len(elements))
            return format_aggregate(value_type, members, list(map(format_constant, elements, members)))
        case SymbolRefAttr() if isinstance(value_type, llvm.PointerType):
            return format_symbol(value.path[0])
        case OpaqueAttr() if value.text in _KEYWORD_CONSTANTS:
            return _KEYWORD_CONSTANTS[value.text]
        case ElementsAttr() if dense_attribute := value.to_dense():
            if not any(dense_attribute.data):
                return "zeroinitializer"
            scalar_type = _get_scalar_type(value_type)
            literals = _format_stored_scalars(dense_attribute, scalar_type)
            if isinstance(value_type, VectorType) and value_type.is_scalable and dense_attribute.is_splat:
                return f"splat ({format_type(scalar_type)} {literals[0]})"
            if not dense_attribute.is_splat:
                _check_value_count(value_type, _count_scalars(value_type), len(literals))
            return _format_scalars(literals, 0, value_type)
    raise PyoptError(f"expected an LLVM constant of type {value_type}, but got {str(value)[:80]}")
