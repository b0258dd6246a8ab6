"""The codes that select the binary encoding of a builtin attribute or type."""

from enum import IntEnum

from pyopt.ir import FloatType, NoneType, Type, index
from pyopt.ir.types import Signedness

SIGNEDNESS: tuple[Signedness, ...] = ("", "s", "u")


class AttributeCode(IntEnum):
    ARRAY = 0
    DICTIONARY = 1
    STRING = 2
    TYPED_STRING = 3
    FLAT_SYMBOL_REF = 4
    SYMBOL_REF = 5
    TYPE = 6
    UNIT = 7
    INTEGER = 8
    FLOAT = 9
    CALL_SITE_LOCATION = 10
    FILE_LOCATION = 11
    FUSED_LOCATION = 12
    FUSED_LOCATION_WITH_METADATA = 13
    NAME_LOCATION = 14
    UNKNOWN_LOCATION = 15
    DENSE_RESOURCE = 16
    DENSE_ARRAY = 17
    DENSE_ELEMENTS = 18
    DENSE_STRINGS = 19
    SPARSE_ELEMENTS = 20
    DISTINCT = 21
    FILE_RANGE_LOCATION = 22
    # Only releases after 22 have these.
    AFFINE_MAP = 23
    INTEGER_SET = 24
    STRIDED_LAYOUT = 25


class TypeCode(IntEnum):
    """The codes of the types that have parameters."""

    INTEGER = 0
    FUNCTION = 2
    COMPLEX = 9
    MEMREF = 10
    MEMREF_WITH_MEMORY_SPACE = 11
    TENSOR = 13
    TENSOR_WITH_ENCODING = 14
    TUPLE = 15
    UNRANKED_MEMREF = 16
    UNRANKED_MEMREF_WITH_MEMORY_SPACE = 17
    UNRANKED_TENSOR = 18
    VECTOR = 19
    SCALABLE_VECTOR = 20


SINGLETON_TYPES: dict[int, Type] = {
    1: index,
    **dict(enumerate(map(FloatType, ["bf16", "f16", "f32", "f64", "f80", "f128"]), start=3)),
    12: NoneType(),
}
"""The types without parameters, by code."""

_SMALL_FLOAT_NAMES = """tf32 f8E5M2 f8E4M3 f8E4M3FN f8E5M2FNUZ f8E4M3FNUZ f8E4M3B11FNUZ f8E3M4 f4E2M1FN
f6E2M3FN f6E3M2FN f8E8M0FNU"""
SMALL_FLOAT_TYPES: dict[int, Type] = dict(enumerate(map(FloatType, _SMALL_FLOAT_NAMES.split()), start=21))
"""More types without parameters. Releases up to 22 store them as text."""
