"""The offset, sizes and strides of a memref view, from those of its source.

`expand-strided-metadata` computes them with affine ops, and the LLVM lowering with its own.
"""

from collections.abc import Sequence
from functools import reduce
from typing import NamedTuple, Protocol

from pyopt.dialects import memref
from pyopt.dialects.indexing_utils import drop_indices
from pyopt.ir import IntOrValue, Type, get_shape
lazy from pyopt.dialects.memref.layouts import get_strided_layout

ViewLikeOp = memref.SubViewOp | memref.ExpandShapeOp | memref.CollapseShapeOp | memref.TransposeOp


class IndexArithmetic(Protocol):
    """Index arithmetic that folds constants and creates ops for dynamic values."""

    def create_add(self, lhs: IntOrValue, rhs: IntOrValue) -> IntOrValue: ...
    def create_mul(self, lhs: IntOrValue, rhs: IntOrValue) -> IntOrValue: ...
    def create_min(self, lhs: IntOrValue, rhs: IntOrValue) -> IntOrValue: ...


class StridedMetadata(NamedTuple):
    """The offset, sizes and strides of a memref."""

    offset: IntOrValue
    sizes: Sequence[IntOrValue]
    strides: Sequence[IntOrValue]

    def refine_with_type(self, memref_type: Type) -> StridedMetadata:
        """Return a copy in which each entry that is static in `memref_type` is that integer."""

        def replace_static(
            metadata_entries: Sequence[IntOrValue], static_values: Sequence[int | None]
        ) -> list[IntOrValue]:
            return [
                metadata_entry if static_value is None else static_value
                for metadata_entry, static_value in zip(metadata_entries, static_values)
            ]

        layout = get_strided_layout(memref_type)
        [offset] = replace_static([self.offset], [layout.offset])
        return StridedMetadata(
            offset,
            replace_static(self.sizes, get_shape(memref_type)),
            replace_static(self.strides, layout.strides),
        )


def compute_linear_offset(
    arithmetic: IndexArithmetic,
    start: IntOrValue,
    indices: Sequence[IntOrValue],
    strides: Sequence[IntOrValue],
) -> IntOrValue:
    """Return `start` plus the sum of the products of `indices` and `strides`."""
    return reduce(arithmetic.create_add, map(arithmetic.create_mul, indices, strides), start)


def compute_product(arithmetic: IndexArithmetic, factors: Sequence[IntOrValue]) -> IntOrValue:
    return reduce(arithmetic.create_mul, factors) if factors else 1


def compute_row_major_strides(
    arithmetic: IndexArithmetic, sizes: Sequence[IntOrValue], innermost_stride: IntOrValue = 1
) -> list[IntOrValue]:
    """Return the row-major strides for `sizes`, scaled by `innermost_stride`."""
    strides = [innermost_stride]
    for size in reversed(sizes[1:]):
        strides.append(arithmetic.create_mul(strides[-1], size))
    return strides[::-1][: len(sizes)]


def compute_view_metadata(
    op: ViewLikeOp, source: StridedMetadata, arithmetic: IndexArithmetic
) -> StridedMetadata:
    """Return the metadata of the result of `op`, from the metadata `source` of its operand."""
    offset, sizes, strides = source
    if isinstance(op, memref.SubViewOp):
        offset = compute_linear_offset(arithmetic, offset, op.offsets, strides)
        sizes = drop_indices(op.sizes, op.dropped_dims)
        strides = drop_indices(map(arithmetic.create_mul, op.strides, strides), op.dropped_dims)
    elif isinstance(op, memref.TransposeOp):
        sizes, strides = [sizes[dim] for dim in op.source_dims], [strides[dim] for dim in op.source_dims]
    elif isinstance(op, memref.ExpandShapeOp):
        sizes = op.output_shape
        size_groups = [
            ([sizes[dim] for dim in dim_group], stride)
            for dim_group, stride in zip(op.reassociation, strides)
        ]
        strides = [
            inner_stride
            for dim_group in size_groups
            for inner_stride in compute_row_major_strides(arithmetic, *dim_group)
        ] or [1] * len(sizes)
    else:
        static_strides = get_strided_layout(op.result.type).strides
        strides = [
            _compute_collapsed_stride(arithmetic, source, dim_group) if stride is None else stride
            for dim_group, stride in zip(op.reassociation, static_strides)
        ]
        sizes = [
            compute_product(arithmetic, [sizes[dim] for dim in dim_group]) for dim_group in op.reassociation
        ]
    return StridedMetadata(offset, sizes, strides).refine_with_type(op.result.type)


def _compute_collapsed_stride(
    arithmetic: IndexArithmetic, source: StridedMetadata, group: Sequence[int]
) -> IntOrValue:
    """Return the stride of the innermost non-unit dimension in `group`. Unit dimensions have any stride."""
    stride = source.strides[group[0]]
    for dim in group[1:]:
        size, inner_stride = source.sizes[dim], source.strides[dim]
        if isinstance(size, int):
            stride = stride if size == 1 else inner_stride
        else:
            is_non_unit = arithmetic.create_min(arithmetic.create_add(size, -1), 1)
            stride = arithmetic.create_add(
                stride,
                arithmetic.create_mul(
                    is_non_unit, arithmetic.create_add(inner_stride, arithmetic.create_mul(stride, -1))
                ),
            )
    return stride
