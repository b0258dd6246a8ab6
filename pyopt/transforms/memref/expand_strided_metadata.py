"""Turns memref views into arithmetic on offsets, sizes and strides.

    %v = memref.subview %m[%i] [4] [1] : memref<?xf32> to memref<4xf32, strided<[1], offset: ?>>

becomes

    %base, %offset, %size, %stride = memref.extract_strided_metadata %m
    %v = memref.reinterpret_cast %base to offset: [%i], sizes: [4], strides: [1]
"""

from typing import get_args

from pyopt.dialects import memref
from pyopt.ir import AffineMap, IntOrValue, MemRefType, Op, Value
from pyopt.rewrite import PatternSet, Rewriter, pattern
from pyopt.rewrite.greedy import apply_patterns
from pyopt.transforms.affine.builders import (
    get_or_create_index_value,
    make_composed_affine_apply,
    make_composed_affine_min,
    s0,
    s1,
)
from pyopt.transforms.memref.canonicalize import fold_static_metadata
from pyopt.transforms.memref.views import (
    StridedMetadata,
    ViewLikeOp,
    compute_row_major_strides,
    compute_view_metadata,
)
lazy from pyopt.dialects.memref.layouts import STRIDED_MEMREF
lazy from pyopt.transforms.memref.builders import create_linear_index, create_metadata

_SUM, _PRODUCT = AffineMap(0, 2, [s0 + s1]), AffineMap(0, 2, [s0 * s1])
_METADATA_FORWARDING_OPS = (
    memref.ReinterpretCastOp,
    memref.CastOp,
    memref.MemorySpaceCastOp,
    memref.AssumeAlignmentOp,
)


class AffineArithmetic:
    """Index arithmetic with composed `affine.apply` and `affine.min` ops."""

    def __init__(self, rewriter: Rewriter) -> None:
        self.rewriter = rewriter

    def create_add(self, lhs: IntOrValue, rhs: IntOrValue) -> IntOrValue:
        return make_composed_affine_apply(self.rewriter, _SUM, [lhs, rhs])

    def create_mul(self, lhs: IntOrValue, rhs: IntOrValue) -> IntOrValue:
        return make_composed_affine_apply(self.rewriter, _PRODUCT, [lhs, rhs])

    def create_min(self, lhs: IntOrValue, rhs: IntOrValue) -> IntOrValue:
        return make_composed_affine_min(self.rewriter, [s0, s1], [lhs, rhs])


def _extract_metadata(view: Value, rewriter: Rewriter) -> tuple[Value, StridedMetadata]:
    """Return the base buffer of the memref `view`, and its offset, sizes and strides."""
    cast = view.op
    if isinstance(cast, memref.ReinterpretCastOp) and _is_base_buffer(cast.source):
        return cast.source, StridedMetadata(cast.offsets[0], cast.sizes, cast.strides).refine_with_type(
            view.type
        )
    return create_metadata(rewriter, view)


def _is_base_buffer(value: Value) -> bool:
    return isinstance(value.op, memref.ExtractStridedMetadataOp)


@pattern(*get_args(ViewLikeOp))
def _expand_view(op: ViewLikeOp, rewriter: Rewriter) -> bool:
    base_buffer, source = _extract_metadata(op.operands[0], rewriter)
    offset, sizes, strides = compute_view_metadata(op, source, AffineArithmetic(rewriter))
    if isinstance(op, memref.SubViewOp) and isinstance(offset, Value):
        # A single `affine.apply` lists its operands in the order of the dimensions.
        offset = create_linear_index(rewriter, source.offset, op.offsets, source.strides)
    rewriter.replace_with(
        op, memref.ReinterpretCastOp(base_buffer, [offset], sizes, strides, result=op.result.type)
    )
    return True


def _resolve_metadata(
    op: memref.ExtractStridedMetadataOp, rewriter: Rewriter
) -> tuple[Value, StridedMetadata] | None:
    """Return the results of `op` in terms of the operands of the op that defines its source, or `None`."""
    source, base_type = op.source, op.base_buffer.type
    producer, source_type = source.op, source.type_as(MemRefType)
    if isinstance(producer, memref.ExtractStridedMetadataOp):
        return source, StridedMetadata(0, (), ())
    if isinstance(producer, memref.AllocLike | memref.GetGlobalOp) and source_type.layout is None:
        sizes = producer.sizes if isinstance(producer, memref.AllocLike) else source_type.static_shape
        if source_type is not base_type:
            source = rewriter.value(memref.ReinterpretCastOp(source, [0], [], [], result=base_type))
        return source, StridedMetadata(0, sizes, compute_row_major_strides(AffineArithmetic(rewriter), sizes))
    if not isinstance(producer, _METADATA_FORWARDING_OPS) or not STRIDED_MEMREF.accepts(
        producer.operands[0].type
    ):
        return None
    if isinstance(producer, memref.ReinterpretCastOp):
        base_buffer = producer.source
        base_buffer = (
            base_buffer if _is_base_buffer(base_buffer) else create_metadata(rewriter, base_buffer)[0]
        )
        return base_buffer, StridedMetadata(producer.offsets[0], producer.sizes, producer.strides)
    base_buffer, metadata = create_metadata(rewriter, producer.operands[0])
    if base_buffer.type is not base_type:
        base_buffer = rewriter.value(memref.MemorySpaceCastOp(base_buffer, result=base_type))
    return base_buffer, metadata.refine_with_type(source_type)


@pattern(memref.ExtractStridedMetadataOp)
def _fold_metadata_of_producer(op: memref.ExtractStridedMetadataOp, rewriter: Rewriter) -> bool:
    if (resolved_metadata := _resolve_metadata(op, rewriter)) is None:
        return False
    base_buffer, (offset, sizes, strides) = resolved_metadata
    values = [
        get_or_create_index_value(rewriter, metadata_entry) if result.uses else result
        for result, metadata_entry in zip(op.results[1:], (offset, *sizes, *strides))
    ]
    rewriter.replace(op, [base_buffer, *values])
    return True


EXPAND_STRIDED_METADATA = PatternSet(_expand_view, _fold_metadata_of_producer, fold_static_metadata)


def expand_strided_metadata(root: Op, rewriter: Rewriter) -> None:
    """Rewrite each view op under `root` to a `memref.reinterpret_cast` of its base buffer."""
    apply_patterns(root, EXPAND_STRIDED_METADATA, rewriter, top_down=True)
