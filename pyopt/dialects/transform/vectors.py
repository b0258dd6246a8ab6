"""Transform ops that vectorize, and ops that select vector lowering patterns."""

from pyopt.dialects.transform import tiling  # noqa: F401 (registers the `tiling_sizes` directive)
from pyopt.dialects.transform.base import (
    Consumed,
    MixedList,
    PatternsOp,
    RewritingOp,
    TransformOp,
)
from pyopt.ir import Flag, FunctionType, ParseError, Property
from pyopt.ir.properties import BOOL, DENSE_BOOL_ARRAY, I64, PropertyCodec, make_integer_enum_codec
from pyopt.ir.types import i32
from pyopt.syntax import Fields

_RANK = I64.with_predicate("a non-negative integer", lambda rank: rank >= 0)
_PREFIX = "transform.apply_patterns.vector"
_STRATEGY_FORMAT = "(`lowering_strategy` `=` $lowering_strategy^)? attr-dict"


def _make_strategy_enum(cases: str) -> PropertyCodec[str]:
    """Return the property codec of an enum of `cases` that quotes the cases that are not identifiers."""
    codec = make_integer_enum_codec(cases, i32)
    codec.to_syntax = lambda case, _: case if case.isidentifier() else f'"{case}"'
    return codec


class VectorizeOp(TransformOp, name="transform.structured.vectorize"):
    """Vectorize each target op, with masks where `vector_sizes` requires them."""

    target = Consumed()
    vector_sizes = MixedList("static_vector_sizes")
    scalable_sizes = Property(DENSE_BOOL_ARRAY, default=())
    vectorize_nd_extract = Flag()
    assume_dynamic_dims_match_vec_sizes = Flag()
    create_named_contraction = Flag()
    format = (
        "$target (`vector_sizes` custom<tiling_sizes>($vector_sizes, $scalable_sizes)^)? attr-dict"
        " `:` type($target) (`,` type($vector_sizes)^)?"
    )

    @classmethod
    def normalize_parsed_fields(cls, fields: Fields) -> None:
        # In MLIR 17 this name belongs to another op, which has a function type.
        if isinstance(fields.get("type(target)"), FunctionType):
            raise ParseError("expected the type of the target handle, but got a function type")

    def verify(self) -> None:
        self.expect_count(self.scalable_sizes, len(self.vector_sizes), "scalable flag")


class VectorizeChildrenAndApplyPatternsOp(
    RewritingOp, name="transform.structured.vectorize_children_and_apply_patterns"
):
    """Vectorize the structured ops nested in each target op, and simplify the result."""

    fold_type_extensions_into_contract = Flag()
    vectorize_padding = Flag()
    vectorize_nd_extract = Flag()
    flatten_1d_depthwise_conv = Flag()
    disable_multi_reduction_to_contract_patterns = Flag()
    disable_transfer_permutation_map_lowering_patterns = Flag()


class HoistRedundantVectorTransfersOp(
    RewritingOp, name="transform.structured.hoist_redundant_vector_transfers"
):
    """Hoist loop-invariant vector transfers out of the loops of each function."""

    verify_non_zero_trip = Flag()


class ApplyPadVectorizationPatternsOp(PatternsOp, name="transform.apply_patterns.linalg.pad_vectorization"):
    """Select the patterns that fold `tensor.pad` into vector transfers."""


class ApplyVectorReductionToContractPatternsOp(PatternsOp, name=f"{_PREFIX}.reduction_to_contract"):
    """Select the patterns that rewrite reductions as `vector.contract`."""


class ApplyTransferPermutationPatternsOp(PatternsOp, name=f"{_PREFIX}.transfer_permutation_patterns"):
    """Select the patterns that lower the permutation maps of vector transfers."""


class ApplyLowerOuterProductPatternsOp(PatternsOp, name=f"{_PREFIX}.lower_outerproduct"):
    """Select the patterns that lower `vector.outerproduct`."""


class ApplyLowerShapeCastPatternsOp(PatternsOp, name=f"{_PREFIX}.lower_shape_cast"):
    """Select the patterns that lower `vector.shape_cast`."""


class ApplyLowerBroadcastPatternsOp(PatternsOp, name=f"{_PREFIX}.lower_broadcast"):
    """Select the patterns that lower `vector.broadcast`."""


class ApplyLowerMaskedTransfersPatternsOp(PatternsOp, name=f"{_PREFIX}.lower_masked_transfers"):
    """Select the patterns that turn a `vector.mask` around a transfer into its mask operand."""


class ApplyFoldArithExtensionPatternsOp(PatternsOp, name=f"{_PREFIX}.fold_arith_extension"):
    """Select the patterns that fold `arith` extensions into `vector.contract`."""


class ApplyCastAwayVectorLeadingOneDimPatternsOp(
    PatternsOp, name=f"{_PREFIX}.cast_away_vector_leading_one_dim"
):
    """Select the patterns that drop the leading unit dimensions of vector ops."""


class ApplyRankReducingSubviewPatternsOp(PatternsOp, name=f"{_PREFIX}.rank_reducing_subview_patterns"):
    """Select the patterns that drop the unit dimensions of a transfer's memref with a subview."""


class ApplyDropUnitDimWithShapeCastPatternsOp(PatternsOp, name=f"{_PREFIX}.drop_unit_dims_with_shape_cast"):
    """Select the patterns that drop the unit dimensions of elementwise ops, transposes and loops."""


class ApplyDropInnerMostUnitDimsFromXferOpsPatternsOp(
    PatternsOp, name=f"{_PREFIX}.drop_inner_most_unit_dims_from_xfer_ops"
):
    """Select the patterns that drop the innermost unit dimensions of transfers."""


class ApplyLowerBitCastPatternsOp(PatternsOp, name=f"{_PREFIX}.lower_bitcast"):
    """Select the patterns that unroll `vector.bitcast` to 1-D."""


class ApplyLowerCreateMaskPatternsOp(PatternsOp, name=f"{_PREFIX}.lower_create_mask"):
    """Select the patterns that unroll `vector.create_mask` and `vector.constant_mask` to 1-D."""


class ApplyLowerMasksPatternsOp(PatternsOp, name=f"{_PREFIX}.lower_masks"):
    """Select the patterns that unroll masks to 1-D, like `lower_create_mask`."""


class ApplyMaterializeMasksPatternsOp(PatternsOp, name=f"{_PREFIX}.materialize_masks"):
    """Select the patterns that compute 1-D masks with `arith` comparisons."""


class ApplyLowerGatherPatternsOp(PatternsOp, name=f"{_PREFIX}.lower_gather"):
    """Select the patterns that unroll `vector.gather` to 1-D."""


class ApplyUnrollFromElementsPatternsOp(PatternsOp, name=f"{_PREFIX}.unroll_from_elements"):
    """Select the patterns that unroll `vector.from_elements` to 1-D."""


class ApplyUnrollToElementsPatternsOp(PatternsOp, name=f"{_PREFIX}.unroll_to_elements"):
    """Select the patterns that unroll `vector.to_elements` to 1-D."""


class ApplyLowerScanPatternsOp(PatternsOp, name=f"{_PREFIX}.lower_scan"):
    """Select the patterns that lower `vector.scan` to slices and elementwise ops."""


class ApplyLowerInterleavePatternsOp(PatternsOp, name=f"{_PREFIX}.lower_interleave"):
    """Select the patterns that unroll `vector.interleave` and `vector.deinterleave` to 1-D."""


class ApplyInterleaveToShufflePatternsOp(PatternsOp, name=f"{_PREFIX}.interleave_to_shuffle"):
    """Select the patterns that rewrite a 1-D `vector.interleave` as `vector.shuffle`."""


class ApplyFoldElementwiseToVectorPatternsOp(PatternsOp, name=f"{_PREFIX}.elementwise_to_vector"):
    """Select the patterns that rewrite a product of broadcasts as `vector.outerproduct`."""


class ApplySinkVectorPatternsOp(PatternsOp, name=f"{_PREFIX}.sink_ops"):
    """Select the patterns that move broadcasts and transposes after elementwise ops."""


class ApplySinkVectorMemPatternsOp(PatternsOp, name=f"{_PREFIX}.sink_mem_ops"):
    """Select the patterns that narrow loads and stores to the elements that are used."""


class ApplyLowerContractionPatternsOp(PatternsOp, name=f"{_PREFIX}.lower_contraction"):
    """Select the patterns that lower `vector.contract` by `lowering_strategy`."""

    lowering_strategy = Property(
        _make_strategy_enum("dot llvmintr outerproduct parallelarith"), default="outerproduct"
    )
    format = _STRATEGY_FORMAT


class ApplyLowerMultiReductionPatternsOp(PatternsOp, name=f"{_PREFIX}.lower_multi_reduction"):
    """Select the patterns that lower `vector.multi_reduction` by `lowering_strategy`."""

    lowering_strategy = Property(_make_strategy_enum("innerparallel innerreduction"), default="innerparallel")
    format = _STRATEGY_FORMAT


class ApplyLowerTransposePatternsOp(PatternsOp, name=f"{_PREFIX}.lower_transpose"):
    """Select the patterns that lower `vector.transpose` by `lowering_strategy`."""

    lowering_strategy = Property(
        _make_strategy_enum("eltwise llvmintr shuffle_1d shuffle_16x16"), default="eltwise"
    )
    avx2_lowering_strategy = Property(BOOL, default=False)
    format = (
        "oilist(`lowering_strategy` `=` $lowering_strategy"
        " | `avx2_lowering_strategy` `=` $avx2_lowering_strategy) attr-dict"
    )


class ApplyLowerTransferPatternsOp(PatternsOp, name=f"{_PREFIX}.lower_transfer"):
    """Select the patterns that lower vector transfers to loads and stores."""

    max_transfer_rank = Property(_RANK, default=1)
    format = "(`max_transfer_rank` `=` $max_transfer_rank^)? attr-dict"


class ApplyTransferToScfPatternsOp(PatternsOp, name=f"{_PREFIX}.transfer_to_scf"):
    """Select the patterns that lower vector transfers to loops over lower-rank transfers."""

    max_transfer_rank = Property(_RANK, default=1)
    full_unroll = Property(BOOL, default=False)
    format = "oilist(`max_transfer_rank` `=` $max_transfer_rank | `full_unroll` `=` $full_unroll) attr-dict"


class ApplySplitTransferFullPartialPatternsOp(PatternsOp, name=f"{_PREFIX}.split_transfer_full_partial"):
    """Select the patterns that split a transfer into an in-bounds and an out-of-bounds path."""

    split_transfer_strategy = Property(
        _make_strategy_enum("none vector-transfer linalg-copy force-in-bounds"), default="linalg-copy"
    )
    format = "(`split_transfer_strategy` `=` $split_transfer_strategy^)? attr-dict"
