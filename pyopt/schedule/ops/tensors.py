"""Adapters of the ops that select tensor simplification patterns."""

from pyopt.dialects.transform import tensors as transform_ops
from pyopt.ir import Op
from pyopt.rewrite import PatternSet
from pyopt.schedule import gives_patterns
from pyopt.transforms.linalg.tiling_cleanup import get_tiling_cleanup_patterns
from pyopt.transforms.tensor.empty_folding import get_fold_tensor_empty_patterns
from pyopt.transforms.tensor.subset_folding import FOLD_SUBSET_OPS, MERGE_CONSECUTIVE_SLICES
from pyopt.transforms.vector.slice_folding import FOLD_SLICES_INTO_TRANSFERS
lazy from pyopt.transforms.tensor.bubble_up_slice import bubble_up_slice_of_reshape
lazy from pyopt.transforms.tensor.concat_decomposition import decompose_concat
lazy from pyopt.transforms.tensor.constant_evaluation import get_rewrite_as_constant_patterns
lazy from pyopt.transforms.tensor.unit_dim_folding import DROP_RANK_EXPANSIONS, FOLD_RESHAPES_INTO_SLICES


@gives_patterns(transform_ops.ApplyTilingCanonicalizationPatternsOp)
def _get_tiling_canonicalization_patterns(transform_op: Op) -> PatternSet:
    return get_tiling_cleanup_patterns()


@gives_patterns(transform_ops.ApplyFoldTensorEmptyPatternsOp)
def _get_fold_empty_patterns(transform_op: transform_ops.ApplyFoldTensorEmptyPatternsOp) -> PatternSet:
    return get_fold_tensor_empty_patterns(transform_op.fold_single_use_only)


@gives_patterns(transform_ops.ApplyFoldTensorSubsetOpsPatternsOp)
def _get_fold_subset_patterns(transform_op: Op) -> PatternSet:
    return FOLD_SUBSET_OPS


@gives_patterns(transform_ops.ApplyMergeConsecutiveInsertExtractSlicePatternsOp)
def _get_merge_slice_patterns(transform_op: Op) -> PatternSet:
    return MERGE_CONSECUTIVE_SLICES


@gives_patterns(transform_ops.ApplyFoldTensorSubsetOpsIntoVectorTransfersPatternsOp)
def _get_fold_into_transfer_patterns(transform_op: Op) -> PatternSet:
    return FOLD_SLICES_INTO_TRANSFERS


@gives_patterns(transform_ops.ApplyDecomposeTensorConcatPatternsOp)
def _get_decompose_concat_patterns(transform_op: Op) -> PatternSet:
    return PatternSet(decompose_concat)


@gives_patterns(transform_ops.ApplyDropRedundantInsertSliceRankExpansionPatternsOp)
def _get_rank_expansion_patterns(transform_op: Op) -> PatternSet:
    return DROP_RANK_EXPANSIONS


@gives_patterns(transform_ops.ApplyReassociativeReshapeFoldingPatternsOp)
def _get_reshape_folding_patterns(transform_op: Op) -> PatternSet:
    return FOLD_RESHAPES_INTO_SLICES


@gives_patterns(transform_ops.ApplyBubbleUpExtractSlicePatternsOp)
def _get_bubble_up_slice_patterns(transform_op: Op) -> PatternSet:
    return PatternSet(bubble_up_slice_of_reshape)


@gives_patterns(transform_ops.ApplyRewriteTensorOpsAsConstantPatternsOp)
def _get_constant_patterns(
    transform_op: transform_ops.ApplyRewriteTensorOpsAsConstantPatternsOp,
) -> PatternSet:
    return get_rewrite_as_constant_patterns(aggressive=transform_op.aggressive)
