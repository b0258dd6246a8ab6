"""Legacy versions of the transform ops that vectorize."""

from pyopt.dialects.transform.vectors import VectorizeChildrenAndApplyPatternsOp, VectorizeOp
from pyopt.ir import Op
from pyopt.releases import DowngradeError, LegacyOp, register_first_release
from pyopt.releases.legacy_op import convert_op
from pyopt.releases.transform.untyped import UntypedLegacyOp
from pyopt.rewrite import Rewriter

register_first_release(
    {
        19: "transform.structured.hoist_redundant_vector_transfers transform.structured.convert_to_loops"
        " transform.structured.vectorize_children_and_apply_patterns:flatten_1d_depthwise_conv",
        22: "transform.structured.vectorize:assume_dynamic_dims_match_vec_sizes"
        " transform.structured.vectorize:create_named_contraction"
        " transform.structured.vectorize_children_and_apply_patterns:fold_type_extensions_into_contract"
        " transform.structured.hoist_redundant_vector_transfers:verify_non_zero_trip"
        " transform.apply_patterns.linalg.pad_vectorization"
        " transform.apply_patterns.vector.drop_unit_dims_with_shape_cast"
        " transform.apply_patterns.vector.drop_inner_most_unit_dims_from_xfer_ops"
        " transform.apply_patterns.vector.unroll_from_elements"
        " transform.apply_patterns.vector.unroll_to_elements"
        " transform.apply_patterns.vector.sink_ops"
        " transform.apply_patterns.vector.sink_mem_ops",
    }
)


class VectorizeChildren16(
    UntypedLegacyOp, VectorizeChildrenAndApplyPatternsOp, name="transform.structured.vectorize", until=16
):
    """The untyped predecessor of `vectorize_children_and_apply_patterns`."""


class VectorizeChildren17(
    LegacyOp, VectorizeChildrenAndApplyPatternsOp, name="transform.structured.vectorize", until=17
):
    """The typed predecessor of `vectorize_children_and_apply_patterns`."""

    since = 17


class MaskedVectorize16(UntypedLegacyOp, VectorizeOp, name="transform.structured.masked_vectorize", until=16):
    """The predecessor of `transform.structured.vectorize`, without scalable sizes."""

    scalable_sizes = None  # type: ignore[assignment]
    format = "$target `vector_sizes` $vector_sizes attr-dict"

    def verify(self) -> None:
        """Skip the inherited check of `scalable_sizes`, which this version lacks."""

    def upgrade(self, rewriter: Rewriter) -> Op:
        return convert_op(self, VectorizeOp, scalable_sizes=[False] * len(self.vector_sizes))

    @classmethod
    def create_legacy_op(cls, op: VectorizeOp) -> Op:
        if any(op.scalable_sizes) or op.vectorize_nd_extract:
            raise DowngradeError(
                op,
                "that release supports neither scalable sizes nor 'vectorize_nd_extract'"
                f", but got {'scalable sizes' if any(op.scalable_sizes) else "'vectorize_nd_extract'"}",
            )
        return convert_op(op, cls, scalable_sizes=None)
