"""The type converter from builtin types to LLVM types."""

import re
from collections.abc import Iterable, Sequence, Set
from functools import cache

from pyopt.dialects.builtin import UnrealizedConversionCastOp
from pyopt.dialects.llvm import ArrayType, PointerType, StructType, pointer
from pyopt.dialects.llvm.types import LlvmType
from pyopt.ir import (
    ComplexType,
    FloatType,
    FunctionType,
    IndexType,
    IntegerAttr,
    IntegerType,
    MemRefType,
    Op,
    OpaqueAttr,
    TransformError,
    Type,
    UnrankedMemRefType,
    Value,
    VectorType,
    get_element_type_or_self,
    index,
)
from pyopt.ir.lazy_dict import LazyDict
from pyopt.rewrite import Rewriter
from pyopt.rewrite.conversion import TypeConverter
lazy from pyopt.dialects.memref.layouts import try_get_strided_layout

_NATIVE_FLOATS = ("f16", "bf16", "f32", "f64", "f80", "f128")
_INDEX_ENTRY = re.compile(r"(?:[<,]\s*index\s*=|dl_entry\s*<\s*index\s*,)\s*([^\s:,>]+)")
ALLOCATED, ALIGNED, OFFSET, SIZES, STRIDES = range(5)
"""The members of a ranked memref's descriptor."""


@LazyDict
def is_emulated_float(source_type: Type) -> bool:
    """Return whether `source_type`, or its element type, is a float type that LLVM lacks."""
    element_type = get_element_type_or_self(source_type)
    return isinstance(element_type, FloatType) and element_type.name not in _NATIVE_FLOATS


def has_emulated_floats(op: Op) -> bool:
    """Return whether an operand or a result of `op` has a float type that LLVM holds as an integer."""
    return True in [is_emulated_float[value.type] for value in op.operands + op.results]


class LLVMTypeConverter(TypeConverter):
    """Converts builtin types to LLVM types, with `index` as an integer of `index_width` bits."""

    def __init__(self, index_width: int = 64, converted_index_users: Set[Op] = frozenset()) -> None:
        self.index_type = IntegerType(index_width)
        self.unranked_descriptor_type = StructType([self.index_type, pointer])
        self.converted_types: LazyDict[Type, Type | None] = LazyDict(self._try_convert_type)
        """Maps a type to its LLVM type, or to `None` if it has none."""
        self.converted_index_users = converted_index_users
        """The ops that are certain to be converted, by a pattern that accepts converted `index` operands."""

    def can_convert(self, source_types: Iterable[Type]) -> bool:
        """Return whether each of `source_types` has an LLVM type."""
        return None not in map(self.converted_types.__getitem__, source_types)

    def convert_type(self, source_type: Type) -> Type:
        converted_type = self.converted_types[source_type]
        assert converted_type is not None, f"{source_type} has no LLVM type"
        return converted_type

    def materialize_source(self, value: Value, source_type: Type, rewriter: Rewriter) -> Value:
        return get_or_create_cast(value, source_type, rewriter)

    def materialize_target(self, value: Value, rewriter: Rewriter) -> Value:
        return get_or_create_cast(value, self.convert_type(value.type), rewriter)

    def is_materialization(self, op: Op) -> bool:
        return isinstance(op, UnrealizedConversionCastOp)

    def retype_value(self, value: Value, target_type: Type, rewriter: Rewriter) -> None:
        skipped_users = self.converted_index_users if value.type is index else ()
        users = {user for user, _ in value.uses if user not in skipped_users}
        if users and value.type is not target_type:
            self._retype_for_users(value, target_type, users, rewriter)
        value.type = target_type

    def _try_convert_type(self, source_type: Type) -> Type | None:
        if isinstance(source_type, LlvmType):
            return source_type
        if isinstance(source_type, IndexType):
            return self.index_type
        if isinstance(source_type, IntegerType):
            return IntegerType(source_type.width)
        if isinstance(source_type, FloatType):
            return IntegerType(source_type.width) if is_emulated_float(source_type) else source_type
        if isinstance(source_type, FunctionType):
            return pointer
        if not isinstance(source_type, ComplexType | VectorType | MemRefType | UnrankedMemRefType):
            return None
        element_type = self.converted_types[source_type.element_type]
        if element_type is None:
            return None
        if isinstance(source_type, UnrankedMemRefType):
            return self.unranked_descriptor_type
        if isinstance(source_type, ComplexType):
            return StructType([element_type, element_type])
        return (
            _convert_vector_type(source_type, element_type)
            if isinstance(source_type, VectorType)
            else _convert_memref_type(source_type, self.index_type)
        )


def get_or_create_cast(value: Value, result_type: Type, rewriter: Rewriter) -> Value:
    """Return `value` as a `result_type`: itself, the source of its cast, or a new unrealized cast."""
    if value.type is result_type:
        return value
    op = value.op
    if (
        isinstance(op, UnrealizedConversionCastOp)
        and len(op.operands) == 1
        and op.operands[0].type is result_type
    ):
        return op.operands[0]
    return rewriter.value(UnrealizedConversionCastOp.create([value], (result_type,), {}, {}))


def parse_index_width(index_bitwidth: int) -> int | None:
    """Return the width that the pass option `index_bitwidth` selects, or `None` for the data layout's."""
    if index_bitwidth not in (0, 8, 16, 32, 64):
        raise TransformError(f"expected 'index-bitwidth' to be 0, 8, 16, 32 or 64, but got {index_bitwidth}")
    return index_bitwidth or None


def get_index_width(op: Op) -> int:
    """Return the width of `index` in the innermost data layout at or around `op` that has one, or 64."""
    for scope in (op, *op.iter_ancestors()):
        layout = scope.attributes.get("dlti.dl_spec")
        if isinstance(layout, OpaqueAttr) and (entry_match := _INDEX_ENTRY.search(layout.text)):
            if entry_match[1] not in ("8", "16", "32", "64"):
                raise TransformError(
                    f"expected an index width of 8, 16, 32 or 64 in 'dlti.dl_spec', but got {entry_match[1]}",
                    scope.location,
                )
            return int(entry_match[1])
    return 64


def _convert_vector_type(vector_type: VectorType, element_type: Type) -> Type | None:
    """Return nested arrays of 1-D vectors for an n-D `vector_type`, and one element for a 0-D one."""
    if vector_type.is_scalable:
        return vector_type.with_element_type(element_type) if vector_type.rank == 1 else None
    converted_type: Type = VectorType(vector_type.shape[-1:] or (1,), element_type)
    for size in reversed(vector_type.shape[:-1]):
        converted_type = ArrayType(size, converted_type)
    return converted_type


def _convert_memref_type(memref_type: MemRefType, index_type: Type) -> Type | None:
    """Return the descriptor type of `memref_type`, or `None` for an unsupported layout or memory space."""
    if try_get_strided_layout(memref_type) is None or not isinstance(
        memref_type.memory_space, IntegerAttr | None
    ):
        return None
    pointer_type = get_pointer_type(memref_type)
    return StructType(
        [
            pointer_type,
            pointer_type,
            index_type,
            *[ArrayType(memref_type.rank, index_type)] * (2 if memref_type.rank else 0),
        ]
    )


def get_pointer_type(memref_type: Type) -> PointerType:
    """Return the pointer type for the memory space of `memref_type`."""
    assert isinstance(memref_type, (MemRefType, UnrankedMemRefType))
    return PointerType(
        memref_type.memory_space.value if isinstance(memref_type.memory_space, IntegerAttr) else 0
    )


@cache
def get_descriptor_positions(source_type: Type) -> Sequence[tuple[int, ...]]:
    """Return the positions of the scalars in the descriptor of a memref `source_type`, otherwise `[]`."""
    if isinstance(source_type, MemRefType):
        array_positions = [
            (member_index, dim) for member_index in (SIZES, STRIDES) for dim in range(source_type.rank)
        ]
        return [(ALLOCATED,), (ALIGNED,), (OFFSET,), *array_positions]
    return [(0,), (1,)] if isinstance(source_type, UnrankedMemRefType) else []
