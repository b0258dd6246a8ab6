"""The run-time checks of memref ops."""

from pyopt.dialects import arith, memref
from pyopt.dialects.indexing_utils import compute_static_product
from pyopt.dialects.memref.layouts import try_get_strided_layout
from pyopt.interfaces.runtime_verification import RuntimeChecks, RuntimeVerifiableOpInterface
from pyopt.ir import MemRefType, StridedLayout
from pyopt.rewrite import Rewriter
from pyopt.transforms.affine.builders import get_or_create_index_values
from pyopt.transforms.utils.runtime_checks import (
    check_cast_shape,
    check_dim,
    check_indices,
    check_slice,
    create_comparison,
)
from pyopt.transforms.utils.shapes import create_cast_if_needed, create_folded_dim

RuntimeVerifiableOpInterface.register(memref.DimOp)(check_dim)
RuntimeVerifiableOpInterface.register(memref.SubViewOp)(check_slice)


@RuntimeVerifiableOpInterface.register(memref.LoadOp, memref.StoreOp)
def _check_access(op: memref.LoadOp | memref.StoreOp, rewriter: Rewriter) -> RuntimeChecks:
    return check_indices(op.memref, op.indices, rewriter)


@RuntimeVerifiableOpInterface.register(memref.CastOp)
def _check_cast(op: memref.CastOp, rewriter: Rewriter) -> RuntimeChecks:
    yield from check_cast_shape(op, rewriter)
    result_type = op.result.type
    if not isinstance(result_type, MemRefType) or (layout := try_get_strided_layout(result_type)) is None:
        return
    dynamic_entries = [None] * result_type.rank
    dynamic_layout = StridedLayout(dynamic_entries, None)
    dynamic_type = MemRefType(
        dynamic_entries, result_type.element_type, dynamic_layout, result_type.memory_space
    )
    source = create_cast_if_needed(rewriter, op.source, dynamic_type)
    metadata = rewriter.insert(memref.ExtractStridedMetadataOp(source))
    if layout.offset is not None:
        yield create_comparison(rewriter, "eq", metadata.offset, layout.offset), "offset mismatch"
    for dim, (actual, expected) in enumerate(zip(metadata.results[2 + result_type.rank :], layout.strides)):
        if expected is not None:
            yield create_comparison(rewriter, "eq", actual, expected), f"stride mismatch of dim {dim}"


@RuntimeVerifiableOpInterface.register(memref.CopyOp)
def _check_copy(op: memref.CopyOp, rewriter: Rewriter) -> RuntimeChecks:
    source_type, target_type = op.operand_types
    if not isinstance(source_type, MemRefType) or not isinstance(target_type, MemRefType):
        return
    for dim, static_sizes in enumerate(zip(source_type.shape, target_type.shape)):
        if None in static_sizes:
            source_size, target_size = [create_folded_dim(rewriter, value, dim) for value in op.operands]
            message = f"size of {dim}-th source/target dim does not match"
            yield create_comparison(rewriter, "eq", source_size, target_size), message


@RuntimeVerifiableOpInterface.register(memref.ExpandShapeOp)
def _check_expand_shape(op: memref.ExpandShapeOp, rewriter: Rewriter) -> RuntimeChecks:
    shape = op.result.type_as(MemRefType).shape
    for source_dim, dim_group in enumerate(op.reassociation):
        if product := compute_static_product(shape[dim] for dim in dim_group if shape[dim] is not None):
            operands = get_or_create_index_values(
                rewriter, (create_folded_dim(rewriter, op.src, source_dim), product)
            )
            yield (
                create_comparison(rewriter, "eq", rewriter.create_or_fold(arith.RemSIOp(*operands)), 0),
                "static result dims in reassoc group do not divide src dim evenly",
            )


@RuntimeVerifiableOpInterface.register(memref.AssumeAlignmentOp)
def _check_alignment(op: memref.AssumeAlignmentOp, rewriter: Rewriter) -> RuntimeChecks:
    pointer = rewriter.value(memref.ExtractAlignedPointerAsIndexOp(op.memref))
    remainder = rewriter.value(arith.RemUIOp(*get_or_create_index_values(rewriter, (pointer, op.alignment))))
    yield create_comparison(rewriter, "eq", remainder, 0), f"memref is not aligned to {op.alignment}"
