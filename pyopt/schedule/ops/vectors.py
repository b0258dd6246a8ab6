"""Adapters of the transform ops that vectorize, and of those that select vector lowering patterns."""

from pyopt.dialects import func
from pyopt.dialects.transform import vectors as transform_ops
from pyopt.ir import Op, TransformError
from pyopt.rewrite import PatternSet
from pyopt.schedule import (
    ApplicationSite,
    SilenceableFailure,
    TransformResults,
    TransformState,
    applies,
    applies_to_each,
    gives_patterns,
)
from pyopt.schedule.adapters import require_constants
from pyopt.transforms.linalg.vectorization import VectorizeOptions, vectorize, vectorize_children
from pyopt.transforms.linalg.vectorization.pads import PAD_VECTORIZATION_PATTERNS
from pyopt.transforms.vector.contractions import LOWER_OUTER_PRODUCTS, get_contraction_lowering_patterns
from pyopt.transforms.vector.hoisting import hoist_transfers
from pyopt.transforms.vector.leading_unit_dims import DROP_LEADING_UNIT_DIMS
from pyopt.transforms.vector.loads import get_transfer_lowering_patterns
from pyopt.transforms.vector.masks import MATERIALIZE_MASKS, UNROLL_MASKS, lower_masked_transfer
from pyopt.transforms.vector.reduction_to_contract import (
    FOLD_EXTENSIONS,
    REDUCTION_TO_CONTRACT,
    convert_product_to_outer_product,
)
from pyopt.transforms.vector.reductions import get_multi_reduction_lowering_patterns, lower_scan
from pyopt.transforms.vector.shape_lowering import (
    LOWER_BROADCASTS,
    LOWER_SHAPE_CASTS,
    get_transpose_lowering_patterns,
)
from pyopt.transforms.vector.sinking import SINK_MEMORY_OPS, SINK_VECTOR_OPS
from pyopt.transforms.vector.transfer_loops import get_transfer_to_scf_patterns
from pyopt.transforms.vector.transfer_maps import LOWER_PERMUTATION_MAPS
from pyopt.transforms.vector.transfer_splitting import get_transfer_splitting_patterns
from pyopt.transforms.vector.unit_dims import (
    DROP_UNIT_DIMS,
    drop_transfer_inner_unit_dims,
    drop_transfer_unit_dims,
)
from pyopt.transforms.vector.unrolling import (
    UNROLL_BITCASTS,
    UNROLL_GATHERS,
    UNROLL_INTERLEAVES,
    convert_interleave_to_shuffle,
    unroll_from_elements,
    unroll_to_elements,
)


@applies(transform_ops.VectorizeOp)
def _apply_vectorize(transform_op: transform_ops.VectorizeOp, state: TransformState) -> None:
    target_ops = state.ops(transform_op.target)
    if not target_ops:
        return
    sizes = ApplicationSite(state, target_ops[0], 0, 1).resolve_indices(transform_op.vector_sizes)
    options = VectorizeOptions(
        list(zip(require_constants(sizes, "vector_sizes"), transform_op.scalable_sizes)),
        nd_extract=transform_op.vectorize_nd_extract,
        assume_full_vectors=transform_op.assume_dynamic_dims_match_vec_sizes,
        named_contraction=transform_op.create_named_contraction,
    )
    for op in target_ops:
        if op.block is None:
            raise TransformError(
                f"a target op was erased while an earlier target op was vectorized: '{op.name}'"
            )
        try:
            vectorize(op, state.rewriter, options)
        except TransformError as error:
            failure = SilenceableFailure(
                f"cannot vectorize '{op.name}': {error.diagnostic.message}", op.location
            )
            raise failure.attach_note("requested by this transform op", transform_op.location) from None


@applies_to_each(transform_ops.VectorizeChildrenAndApplyPatternsOp)
def _apply_vectorize_children(
    transform_op: transform_ops.VectorizeChildrenAndApplyPatternsOp, op: Op, site: ApplicationSite
) -> TransformResults:
    vectorize_children(
        op,
        site.rewriter,
        VectorizeOptions(
            nd_extract=transform_op.vectorize_nd_extract,
            flatten_depthwise=transform_op.flatten_1d_depthwise_conv,
        ),
        pads=transform_op.vectorize_padding,
        # The legacy versions of this op do not vectorize tensor copies.
        tensor_copies=(transform_op.source_version_class or transform_op).until is None,
        form_contractions=not transform_op.disable_multi_reduction_to_contract_patterns,
        lower_permutations=not transform_op.disable_transfer_permutation_map_lowering_patterns,
        fold_extensions=transform_op.fold_type_extensions_into_contract,
    )
    return op


@applies_to_each(transform_ops.HoistRedundantVectorTransfersOp, func.FuncOp)
def _apply_hoist_transfers(
    transform_op: transform_ops.HoistRedundantVectorTransfersOp, op: Op, site: ApplicationSite
) -> TransformResults:
    hoist_transfers(op, site.rewriter, only_if_entered=transform_op.verify_non_zero_trip)
    return op


_PATTERN_SETS: dict[type[Op], PatternSet] = {
    transform_ops.ApplyPadVectorizationPatternsOp: PAD_VECTORIZATION_PATTERNS,
    transform_ops.ApplyVectorReductionToContractPatternsOp: REDUCTION_TO_CONTRACT,
    transform_ops.ApplyTransferPermutationPatternsOp: LOWER_PERMUTATION_MAPS,
    transform_ops.ApplyLowerOuterProductPatternsOp: LOWER_OUTER_PRODUCTS,
    transform_ops.ApplyLowerShapeCastPatternsOp: LOWER_SHAPE_CASTS,
    transform_ops.ApplyLowerBroadcastPatternsOp: LOWER_BROADCASTS,
    transform_ops.ApplyLowerMaskedTransfersPatternsOp: PatternSet(lower_masked_transfer),
    transform_ops.ApplyFoldArithExtensionPatternsOp: FOLD_EXTENSIONS,
    transform_ops.ApplyCastAwayVectorLeadingOneDimPatternsOp: DROP_LEADING_UNIT_DIMS,
    transform_ops.ApplyRankReducingSubviewPatternsOp: PatternSet(drop_transfer_unit_dims),
    transform_ops.ApplyDropUnitDimWithShapeCastPatternsOp: DROP_UNIT_DIMS,
    transform_ops.ApplyDropInnerMostUnitDimsFromXferOpsPatternsOp: PatternSet(drop_transfer_inner_unit_dims),
    transform_ops.ApplyLowerBitCastPatternsOp: UNROLL_BITCASTS,
    transform_ops.ApplyLowerCreateMaskPatternsOp: UNROLL_MASKS,
    transform_ops.ApplyLowerMasksPatternsOp: UNROLL_MASKS,
    transform_ops.ApplyMaterializeMasksPatternsOp: MATERIALIZE_MASKS,
    transform_ops.ApplyLowerGatherPatternsOp: UNROLL_GATHERS,
    transform_ops.ApplyUnrollFromElementsPatternsOp: PatternSet(unroll_from_elements),
    transform_ops.ApplyUnrollToElementsPatternsOp: PatternSet(unroll_to_elements),
    transform_ops.ApplyLowerScanPatternsOp: PatternSet(lower_scan),
    transform_ops.ApplyLowerInterleavePatternsOp: UNROLL_INTERLEAVES,
    transform_ops.ApplyInterleaveToShufflePatternsOp: PatternSet(convert_interleave_to_shuffle),
    transform_ops.ApplyFoldElementwiseToVectorPatternsOp: PatternSet(convert_product_to_outer_product),
    transform_ops.ApplySinkVectorPatternsOp: SINK_VECTOR_OPS,
    transform_ops.ApplySinkVectorMemPatternsOp: SINK_MEMORY_OPS,
}


def _register_pattern_set(op_class: type[Op], patterns: PatternSet) -> None:
    gives_patterns(op_class)(lambda _: patterns)


for _op_class, _patterns in _PATTERN_SETS.items():
    _register_pattern_set(_op_class, _patterns)


@gives_patterns(transform_ops.ApplyLowerContractionPatternsOp)
def _get_contraction_patterns(transform_op: transform_ops.ApplyLowerContractionPatternsOp) -> PatternSet:
    return get_contraction_lowering_patterns(transform_op.lowering_strategy)


@gives_patterns(transform_ops.ApplyLowerMultiReductionPatternsOp)
def _get_multi_reduction_patterns(
    transform_op: transform_ops.ApplyLowerMultiReductionPatternsOp,
) -> PatternSet:
    return get_multi_reduction_lowering_patterns(transform_op.lowering_strategy)


@gives_patterns(transform_ops.ApplyLowerTransposePatternsOp)
def _get_transpose_patterns(transform_op: transform_ops.ApplyLowerTransposePatternsOp) -> PatternSet:
    return get_transpose_lowering_patterns(
        "avx2" if transform_op.avx2_lowering_strategy else transform_op.lowering_strategy
    )


@gives_patterns(transform_ops.ApplyLowerTransferPatternsOp)
def _get_transfer_patterns(transform_op: transform_ops.ApplyLowerTransferPatternsOp) -> PatternSet:
    return get_transfer_lowering_patterns(transform_op.max_transfer_rank)


@gives_patterns(transform_ops.ApplyTransferToScfPatternsOp)
def _get_transfer_to_scf_patterns(transform_op: transform_ops.ApplyTransferToScfPatternsOp) -> PatternSet:
    return get_transfer_to_scf_patterns(transform_op.max_transfer_rank, unroll=transform_op.full_unroll)


@gives_patterns(transform_ops.ApplySplitTransferFullPartialPatternsOp)
def _get_split_transfer_patterns(
    transform_op: transform_ops.ApplySplitTransferFullPartialPatternsOp,
) -> PatternSet:
    return get_transfer_splitting_patterns(transform_op.split_transfer_strategy)
