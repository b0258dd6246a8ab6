"""Adapters of the transform ops on memrefs."""

from pyopt.dialects.memref import AllocaOp, AllocOp
from pyopt.dialects.transform import memrefs as transform_ops
from pyopt.ir import Op
from pyopt.rewrite import PatternSet
from pyopt.schedule import ApplicationSite, TransformResults, applies_to_each, gives_patterns
lazy from pyopt.transforms.memref.address_computations import EXTRACT_ADDRESS_COMPUTATIONS
lazy from pyopt.transforms.memref.allocations import (
    convert_alloca_to_global,
    erase_dead_allocations,
    get_alloc_to_alloca_patterns,
)
lazy from pyopt.transforms.memref.expand_ops import expand_reshape
lazy from pyopt.transforms.memref.expand_strided_metadata import EXPAND_STRIDED_METADATA
lazy from pyopt.transforms.memref.fold_alias_ops import FOLD_ALIAS_OPS
lazy from pyopt.transforms.memref.loop_buffers import make_alloca_loop_independent, multibuffer_allocation
lazy from pyopt.transforms.tensor.dim_resolution import get_dim_resolution_patterns


@applies_to_each(transform_ops.MultiBufferOp, AllocOp)
def _apply_multibuffer(
    transform_op: transform_ops.MultiBufferOp, op: AllocOp, site: ApplicationSite
) -> TransformResults:
    return multibuffer_allocation(
        op, transform_op.factor, site.rewriter, skip_analysis=transform_op.skip_analysis
    )


@applies_to_each(transform_ops.AllocaToGlobalOp, AllocaOp)
def _apply_alloca_to_global(transform_op: Op, op: AllocaOp, site: ApplicationSite) -> TransformResults:
    return convert_alloca_to_global(op, site.rewriter)


@applies_to_each(transform_ops.EraseDeadAllocAndStoresOp)
def _apply_erase_dead_allocations(transform_op: Op, op: Op, site: ApplicationSite) -> None:
    erase_dead_allocations(op, site.rewriter)


@applies_to_each(transform_ops.MakeLoopIndependentOp, AllocaOp)
def _apply_make_loop_independent(
    transform_op: transform_ops.MakeLoopIndependentOp, op: AllocaOp, site: ApplicationSite
) -> TransformResults:
    return make_alloca_loop_independent(op, transform_op.num_loops, site.rewriter)


@gives_patterns(transform_ops.ApplyAllocToAllocaPatternsOp)
def _get_alloc_to_alloca_patterns(transform_op: transform_ops.ApplyAllocToAllocaPatternsOp) -> PatternSet:
    return get_alloc_to_alloca_patterns(transform_op.size_limit)


@gives_patterns(transform_ops.ApplyExpandOpsPatternsOp)
def _get_expansion_patterns(transform_op: Op) -> PatternSet:
    return PatternSet(expand_reshape)


@gives_patterns(transform_ops.ApplyExpandStridedMetadataPatternsOp)
def _get_strided_metadata_patterns(transform_op: Op) -> PatternSet:
    return EXPAND_STRIDED_METADATA


@gives_patterns(transform_ops.ApplyExtractAddressComputationsPatternsOp)
def _get_address_computation_patterns(transform_op: Op) -> PatternSet:
    return EXTRACT_ADDRESS_COMPUTATIONS


@gives_patterns(transform_ops.ApplyFoldMemRefAliasOpsPatternsOp)
def _get_fold_alias_patterns(transform_op: Op) -> PatternSet:
    return FOLD_ALIAS_OPS


@gives_patterns(transform_ops.ApplyResolveResultDimsPatternsOp)
def _get_dim_resolution_patterns(transform_op: Op) -> PatternSet:
    return get_dim_resolution_patterns()
