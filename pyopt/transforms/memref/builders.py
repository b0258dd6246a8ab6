"""Builders for the metadata and linear indices of strided memrefs."""

from collections.abc import Sequence

from pyopt.dialects import memref
from pyopt.ir import AffineMap, AffineSymbol, IntOrValue, Value, get_shape
from pyopt.ir.affine import to_affine_expr
from pyopt.rewrite import Rewriter
from pyopt.transforms.affine.builders import make_composed_affine_apply
from pyopt.transforms.memref.views import StridedMetadata


def create_mixed_sizes(rewriter: Rewriter, value: Value) -> Sequence[IntOrValue]:
    """Return the sizes of the strided memref `value`: integers where they are static."""
    shape = get_shape(value.type)
    static_sizes = [size for size in shape if size is not None]
    return static_sizes if len(static_sizes) == len(shape) else create_metadata(rewriter, value)[1].sizes


def create_metadata(rewriter: Rewriter, value: Value) -> tuple[Value, StridedMetadata]:
    """Return the base buffer of the memref `value`, and its metadata with integers where it is static."""
    op = rewriter.insert(memref.ExtractStridedMetadataOp(value))
    return op.base_buffer, StridedMetadata(op.offset, op.sizes, op.strides).refine_with_type(value.type)


def create_linear_index(
    rewriter: Rewriter, start: IntOrValue, indices: Sequence[IntOrValue], strides: Sequence[IntOrValue]
) -> IntOrValue:
    """Return `start` plus the sum of the products of `indices` and `strides`, as one `affine.apply`."""
    operands = [start, *[factor for index_and_stride in zip(indices, strides) for factor in index_and_stride]]
    products = [AffineSymbol(i) * AffineSymbol(i + 1) for i in range(1, len(operands), 2)]
    expr = sum(products, to_affine_expr(AffineSymbol(0)))
    return make_composed_affine_apply(rewriter, AffineMap(0, len(operands), [expr]), operands)
