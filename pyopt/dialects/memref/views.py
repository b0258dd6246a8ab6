"""Ops that create an aliasing view of a memref or read its metadata."""

from collections.abc import Collection, Sequence
from typing import Self

from pyopt.dialects.indexing_utils import format_shape
from pyopt.dialects.memref.layouts import (
    STRIDED_MEMREF,
    can_cast,
    get_memory_space,
    get_strided_layout,
    has_identity_layout,
    has_offset_only_since_17,
    infer_collapsed_type,
    infer_expanded_type,
    infer_subview_type,
    infer_transposed_type,
)
from pyopt.dialects.reassociation import CollapseLike, ExpandLike, Reassociation
from pyopt.dialects.shaped import (
    CONVERSION_FORMAT,
    ReshapeLike,
    check_dynamic_sizes,
    check_same_element_type,
    constrain_rank,
    get_static_sizes,
    is_power_of_two,
    preserves_static_information,
)
from pyopt.dialects.slicing import ExtractLike, OffsetSizeAndStrideOpInterface, Slice, find_dropped_unit_dims
from pyopt.ir import (
    IntOrValue,
    MemRefType,
    Op,
    Operand,
    Operands,
    ParseError,
    Property,
    Result,
    Results,
    Type,
    Value,
    i8,
    index,
)
from pyopt.ir.constraints import INTEGER_OR_INDEX, MEMREF, RANKED_MEMREF
from pyopt.ir.field_checks import cache_by_signature
from pyopt.ir.properties import AFFINE_MAP, I32
from pyopt.ir.traits import PURE, SPECULATABLE
from pyopt.syntax import Fields


def check_same_memory_space(op: Op, lhs_type: Type, rhs_type: Type) -> None:
    if get_memory_space(lhs_type) is not get_memory_space(rhs_type):
        raise op.error(f"expected the same memory space, but got {lhs_type} and {rhs_type}")


def check_identity_layouts(op: Op, *values: Value) -> None:
    for value in values:
        if isinstance(value.type, MemRefType) and not has_identity_layout(value.type):
            raise op.error(f"expected a memref with the identity layout, but got {value.type}")


class CastOp(Op, name="memref.cast"):
    """Cast `source` to a compatible memref type."""

    traits = PURE
    result_name = "cast"
    source = Operand(MEMREF)
    result = Result(MEMREF)
    format = CONVERSION_FORMAT

    def verify(self) -> None:
        if not can_cast(self.source.type, self.result.type):
            raise self.error(
                "expected cast-compatible source and result types, "
                f"but got {self.source.type} and {self.result.type}"
            )


class MemorySpaceCastOp(Op, name="memref.memory_space_cast"):
    """Cast `source` to a different memory space."""

    traits = PURE
    result_name = "memspacecast"
    source = Operand(MEMREF)
    result = Result(MEMREF)
    format = CONVERSION_FORMAT

    def verify(self) -> None:
        source_type, result_type = self.source.type, self.result.type
        check_same_element_type(self, source_type, result_type)
        layouts = {
            (memref_type.shape, memref_type.layout) if isinstance(memref_type, MemRefType) else None
            for memref_type in (source_type, result_type)
        }
        if len(layouts) > 1:
            raise self.error(
                f"expected types that differ only in memory space, but got {source_type} and {result_type}"
            )


class _Source(Op):
    source = Operand(STRIDED_MEMREF)


class SubViewOp(ExtractLike, _Source, name="memref.subview"):
    """Create a view of `source` at `offsets`, `sizes` and `strides`."""

    traits = PURE
    result_name = "subview"
    result = Result(STRIDED_MEMREF)

    @staticmethod
    def infer_slice_type(source: Value, slice_parameters: Slice, dropped: Collection[int]) -> Type:
        return infer_subview_type(source.type_as(MemRefType), slice_parameters, dropped)

    @classmethod
    def normalize_parsed_fields(cls, fields: Fields) -> None:
        source, result = fields["type(source)"], fields["type(result)"]
        if cls.until is None and STRIDED_MEMREF.accepts(source) and STRIDED_MEMREF.accepts(result):
            offsets = tuple([offset if isinstance(offset, int) else None for offset in fields["offsets"]])
            if get_strided_layout(result).offset is None and has_offset_only_since_17(source, offsets):
                raise ParseError(
                    f"expected a static offset in the result type of the subview, but got {result}"
                )

    def _infer_unreduced_type(self) -> MemRefType:
        return infer_subview_type(self.source.type_as(MemRefType), self.slice)

    def _infer_dropped_dims(self) -> list[int] | None:
        unreduced_type, result = self._infer_unreduced_type(), self.result.type_as(MemRefType)
        return find_dropped_unit_dims(
            unreduced_type.shape,
            result.shape,
            get_strided_layout(unreduced_type).strides,
            get_strided_layout(result).strides,
        )

    @property
    def dropped_dims(self) -> list[int]:
        return self._infer_dropped_dims() or []

    def infer_result_types(self) -> Sequence[Type]:
        return [self._infer_unreduced_type()]

    @cache_by_signature
    def verify(self) -> None:
        super().verify()
        unreduced_type, result = self._infer_unreduced_type(), self.result.type
        check_same_memory_space(self, self.source.type, result)
        if (
            get_strided_layout(unreduced_type).offset != get_strided_layout(result).offset
            or self._infer_dropped_dims() is None
        ):
            raise self.error(
                f"expected the result layout of {unreduced_type} or a rank-reduced version, but got {result}"
            )


class ReinterpretCastOp(OffsetSizeAndStrideOpInterface, _Source, name="memref.reinterpret_cast"):
    """Create a view of the allocation of `source` with a new offset, sizes and strides."""

    traits = PURE
    result_name = "reinterpret_cast"
    source = Operand(MEMREF)
    result = Result(STRIDED_MEMREF)
    format = (
        "$source `to` `offset` `` `:` $offsets `` `,` `sizes` `` `:` $sizes `` `,` `strides` `` `:` $strides"
        " attr-dict `:` type($source) `to` type($result)"
    )

    @cache_by_signature
    def verify(self) -> None:
        result = self.result.type_as(MemRefType)
        self.check_lists(1, result.rank)
        check_same_element_type(self, self.source.type, result)
        check_same_memory_space(self, self.source.type, result)
        layout = get_strided_layout(result)
        type_entries = ((layout.offset,), result.shape, layout.strides)
        for list_name, entries, expected in zip(("offset", "sizes", "strides"), self.slice, type_entries):
            if not preserves_static_information(get_static_sizes(entries), expected):
                raise self.error(
                    f"expected '{list_name}' to match the static values in {result}, "
                    f"but got {format_shape(get_static_sizes(entries))}"
                )


class CollapseShapeOp(CollapseLike, name="memref.collapse_shape"):
    """Create a view that collapses each `reassociation` group of `src` into one dimension."""

    result_name = "collapse_shape"
    src = Operand(STRIDED_MEMREF)
    result = Result(STRIDED_MEMREF)

    @classmethod
    def build(cls, src: Value, groups: Reassociation) -> Self:
        result = infer_collapsed_type(src.type_as(MemRefType), groups)
        return cls(src, reassociation=tuple(map(tuple, groups)), result=result)

    @cache_by_signature
    def verify(self) -> None:
        super().verify()
        expected = infer_collapsed_type(self.src.type_as(MemRefType), self.reassociation)
        if expected is None:
            raise self.error(f"expected each reassociation group to be contiguous, but got {self.src.type}")
        self.expect_types(self.result_types, [expected], "result")


class ExpandShapeOp(ExpandLike, name="memref.expand_shape"):
    """Create a view that expands each dimension of `src` into a `reassociation` group."""

    result_name = "expand_shape"
    src = Operand(STRIDED_MEMREF)
    result = Result(STRIDED_MEMREF)

    @classmethod
    def build(cls, src: Value, groups: Reassociation, sizes: Sequence[IntOrValue]) -> Self:
        result = infer_expanded_type(src.type_as(MemRefType), groups, get_static_sizes(sizes))
        return cls(src, sizes, reassociation=tuple(map(tuple, groups)), result=result)

    @cache_by_signature
    def verify(self) -> None:
        super().verify()
        shape = self.result.type_as(MemRefType).shape
        expected = infer_expanded_type(self.src.type_as(MemRefType), self.reassociation, shape)
        self.expect_types(self.result_types, [expected], "result")


class ReshapeOp(ReshapeLike, name="memref.reshape"):
    """Create a view of `source` with the sizes in the memref `shape`."""

    source = Operand(MEMREF)
    shape = Operand(constrain_rank(RANKED_MEMREF.with_element_constraint(INTEGER_OR_INDEX), 1), access="read")
    result = Result(MEMREF)
    traits = 0

    def verify(self) -> None:
        super().verify()
        check_identity_layouts(self, self.source, self.result)


class TransposeOp(Op, name="memref.transpose"):
    """Create a view of `source` with its dimensions permuted by `permutation`."""

    traits = PURE | SPECULATABLE
    result_name = "transpose"
    source = Operand(STRIDED_MEMREF)
    permutation = Property(
        AFFINE_MAP.with_syntax(
            "affine_map", lambda permutation, _: str(permutation).removeprefix("affine_map<")[:-1]
        )
    )
    result = Result(STRIDED_MEMREF)
    format = "$source $permutation attr-dict `:` type($source) `to` type($result)"

    @property
    def source_dims(self) -> list[int]:
        return [dim for dim in self.permutation.dim_positions if dim is not None]

    def verify(self) -> None:
        source, result = self.source.type_as(MemRefType), self.result.type_as(MemRefType)
        if not self.permutation.is_permutation or self.permutation.dim_count != source.rank:
            raise self.error(
                f"expected a permutation of {source.rank} dimensions, but got {self.permutation}"
            )
        expected = infer_transposed_type(source, self.source_dims)
        if result.with_layout(get_strided_layout(result)) is not expected:
            raise self.error(f"expected the result type {expected}, but got {result}")


class ViewOp(Op, name="memref.view"):
    """Create a typed view of the byte buffer `source` at a byte offset."""

    traits = PURE
    result_name = "view"
    source = Operand(constrain_rank(RANKED_MEMREF.with_element_constraint(i8), 1))
    byte_shift = Operand(index)
    sizes = Operands(index)
    result = Result(RANKED_MEMREF)
    format = "$source `[` $byte_shift `]` `` `[` $sizes `]` attr-dict `:` type($source) `to` type($result)"

    def verify(self) -> None:
        check_identity_layouts(self, self.source, self.result)
        check_same_memory_space(self, self.source.type, self.result.type)
        check_dynamic_sizes(self, self.sizes, self.result.type)


class AssumeAlignmentOp(Op, name="memref.assume_alignment"):
    """Declare the alignment of a memref to the optimizer."""

    traits = PURE
    result_name = "assume_align"
    memref = Operand(RANKED_MEMREF)
    alignment = Property(I32.with_predicate("a power of 2", is_power_of_two))
    result = Result(like="memref")
    format = "$memref `,` $alignment attr-dict `:` type($memref)"


class DistinctObjectsOp(Op, name="memref.distinct_objects"):
    """Declare that the memrefs in `values` do not alias."""

    traits = PURE
    values = Operands(RANKED_MEMREF)
    outputs = Results(RANKED_MEMREF)
    format = "$values attr-dict `:` type($values)"

    def infer_result_types(self) -> Sequence[Type]:
        return self.operand_types

    def verify(self) -> None:
        if not self.values:
            raise self.error("expected at least one operand, but got 0")
        self.expect_types(self.result_types, self.operand_types, "result")


class ExtractStridedMetadataOp(Op, name="memref.extract_strided_metadata"):
    """Return the base buffer, offset, sizes and strides of `source`."""

    traits = PURE | SPECULATABLE
    source = Operand(STRIDED_MEMREF)
    base_buffer = Result(RANKED_MEMREF)
    offset = Result(index)
    sizes_and_strides = Results(index)
    format = "$source `:` type($source) `->` type(results) attr-dict"

    @property
    def sizes(self) -> list[Value]:
        return self.sizes_and_strides[: len(self.results) // 2 - 1]

    @property
    def strides(self) -> list[Value]:
        return self.sizes_and_strides[len(self.results) // 2 - 1 :]

    def infer_result_types(self) -> Sequence[Type]:
        source_type = self.source.type_as(MemRefType)
        return [source_type.with_shape(()).with_layout(None), *[index] * (1 + 2 * source_type.rank)]

    def get_asm_result_names(self) -> Sequence[str | None]:
        unnamed_results = [None] * (len(self.results) // 2 - 2)
        return ["base_buffer", "offset", "sizes", *unnamed_results, "strides"]

    @cache_by_signature
    def verify(self) -> None:
        self.expect_types(self.result_types, self.infer_result_types(), "result")


class ExtractAlignedPointerAsIndexOp(Op, name="memref.extract_aligned_pointer_as_index"):
    """Return the aligned pointer of a memref as an `index`."""

    traits = PURE | SPECULATABLE
    result_name = "intptr"
    source = Operand(MEMREF)
    result = Result(index)
    format = "$source `:` type($source) `->` type($result) attr-dict"
