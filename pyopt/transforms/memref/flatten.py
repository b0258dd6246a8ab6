"""Rewrites accesses and allocations of multi-dimensional memrefs in terms of 1-D memrefs.

    %x = memref.load %m[%i, %j] : memref<4x8xf32>

becomes

    %k = affine.apply affine_map<()[s0, s1] -> (s0 * 8 + s1)>()[%i, %j]
    %flat = memref.reinterpret_cast %m to offset: [0], sizes: [32], strides: [1]
    %x = memref.load %flat[%k] : memref<32xf32, strided<[1]>>
"""

from pyopt.dialects import memref, vector
from pyopt.dialects.memref.layouts import get_strided_layout
from pyopt.dialects.shaped import get_dynamic_sizes, get_static_sizes
from pyopt.ir import AffineMap, IntOrValue, MemRefType, Op, StridedLayout, get_shape
from pyopt.rewrite import PatternSet, Rewriter, pattern
from pyopt.transforms.affine.builders import make_composed_affine_apply, s0
from pyopt.transforms.memref.accesses import ACCESS_OPS, SCALAR_ACCESS_OPS, get_access, get_access_rewriter
from pyopt.transforms.memref.builders import create_linear_index, create_metadata
from pyopt.transforms.memref.expand_strided_metadata import AffineArithmetic
from pyopt.transforms.memref.views import StridedMetadata, compute_row_major_strides


def _create_flat_size(rewriter: Rewriter, memref_type: MemRefType, metadata: StridedMetadata) -> IntOrValue:
    """Return the number of elements from the first to the last one of a memref with `metadata`."""
    if memref_type.layout is None:
        return create_linear_index(rewriter, 0, metadata.sizes[:1], metadata.strides[:1])
    last_indices = [make_composed_affine_apply(rewriter, s0 - 1, [size]) for size in metadata.sizes]
    return create_linear_index(rewriter, 1, last_indices, metadata.strides)


def _has_flattenable_layout(memref_type: MemRefType) -> bool:
    """Return whether `memref_type` is strided, not statically empty, and has no negative static stride."""
    if not isinstance(layout := memref_type.layout, StridedLayout):
        return layout is None
    return 0 not in memref_type.shape and all(stride is None or stride >= 0 for stride in layout.strides)


@pattern(*ACCESS_OPS)
def _flatten_access(op: Op, rewriter: Rewriter) -> bool:
    if (access := get_access(op)) is None:
        return False
    base_type, fields = access.base.type_as(MemRefType), {}
    if base_type.rank < 2 or not _has_flattenable_layout(base_type):
        return False
    if not isinstance(op, SCALAR_ACCESS_OPS):
        vector_rank = len(get_shape((op.results or [op.get_field_values()["value_to_store"]])[0].type))
        if vector_rank != 1 or get_strided_layout(base_type).strides[-1] != 1:
            return False
    if isinstance(op, vector.TransferOp):
        if op.has_out_of_bounds_dim or op.permutation_map.dim_positions != (base_type.rank - 1,):
            return False
        fields["permutation_map"] = AffineMap.identity(1)
    rewriter = get_access_rewriter(rewriter, op)
    metadata = create_metadata(rewriter, access.base)[1]
    flat_index = create_linear_index(rewriter, 0, access.indices, metadata.strides)
    sizes = [_create_flat_size(rewriter, base_type, metadata)]
    layout = StridedLayout([1], *get_static_sizes([metadata.offset]))
    flat_type = base_type.with_shape(get_static_sizes(sizes)).with_layout(layout)
    flat_memref = rewriter.value(
        memref.ReinterpretCastOp(access.base, [metadata.offset], sizes, [1], result=flat_type)
    )
    access.redirect(rewriter, flat_memref, [flat_index], **fields)
    return True


@pattern(memref.AllocLike)
def _flatten_allocation(op: memref.AllocLike, rewriter: Rewriter) -> bool:
    result_type, arithmetic = op.result.type_as(MemRefType), AffineArithmetic(rewriter)
    if result_type.rank < 2 or result_type.layout is not None:
        return False
    strides = compute_row_major_strides(arithmetic, op.sizes)
    sizes = [arithmetic.create_mul(strides[0], op.sizes[0])]
    flat_type = result_type.with_shape(get_static_sizes(sizes)).with_layout(StridedLayout([1]))
    flat_memref = rewriter.value(type(op)(get_dynamic_sizes(sizes), result=flat_type, alignment=op.alignment))
    rewriter.replace_with(
        op, memref.ReinterpretCastOp(flat_memref, [0], op.sizes, strides, result=result_type)
    )
    return True


FLATTEN_MEMREFS = PatternSet(_flatten_access, _flatten_allocation)
