"""Ops that select tensor simplification patterns."""

from pyopt.dialects.transform.base import PatternsOp
from pyopt.ir import Flag, Property
from pyopt.ir.properties import BOOL


class ApplyTilingCanonicalizationPatternsOp(
    PatternsOp, name="transform.apply_patterns.linalg.tiling_canonicalization"
):
    """Select the canonicalization patterns that simplify tiled code."""


class ApplyFoldTensorEmptyPatternsOp(PatternsOp, name="transform.apply_patterns.tensor.fold_tensor_empty"):
    """Select the patterns that fold `tensor.empty` into its users."""

    fold_single_use_only = Property(BOOL, default=False)


class ApplyFoldTensorSubsetOpsPatternsOp(
    PatternsOp, name="transform.apply_patterns.tensor.fold_tensor_subset_ops"
):
    """Select the patterns that fold tensor slices into vector transfers and other slices."""


class ApplyMergeConsecutiveInsertExtractSlicePatternsOp(
    PatternsOp, name="transform.apply_patterns.tensor.merge_consecutive_insert_extract_slice"
):
    """Select the patterns that merge consecutive `extract_slice` or `insert_slice` ops."""


class ApplyFoldTensorSubsetOpsIntoVectorTransfersPatternsOp(
    PatternsOp, name="transform.apply_patterns.tensor.fold_tensor_subset_ops_into_vector_transfers"
):
    """Select the patterns that fold tensor slices into vector transfers."""


class ApplyDecomposeTensorConcatPatternsOp(
    PatternsOp, name="transform.apply_patterns.tensor.decompose_concat"
):
    """Select the pattern that rewrites `tensor.concat` as a chain of `tensor.insert_slice` ops."""


class ApplyDropRedundantInsertSliceRankExpansionPatternsOp(
    PatternsOp, name="transform.apply_patterns.tensor.drop_redundant_insert_slice_rank_expansion"
):
    """Select the patterns that fold an `insert_slice` that only adds unit dimensions into `extract_slice`."""


class ApplyReassociativeReshapeFoldingPatternsOp(
    PatternsOp, name="transform.apply_patterns.tensor.reassociative_reshape_folding"
):
    """Select the patterns that fold reshapes of unit dimensions into slices."""


class ApplyBubbleUpExtractSlicePatternsOp(
    PatternsOp, name="transform.apply_patterns.tensor.bubble_up_extract_slice"
):
    """Select the pattern that moves `extract_slice` above `expand_shape` and `collapse_shape`."""


class ApplyRewriteTensorOpsAsConstantPatternsOp(
    PatternsOp, name="transform.apply_patterns.tensor.rewrite_as_constant"
):
    """Select the patterns that evaluate `tensor.generate` and `tensor.pad` of constants."""

    aggressive = Flag()
    format = "(`aggressive` $aggressive^)? attr-dict"
