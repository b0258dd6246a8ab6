"""Adapters of the transform ops that change data layouts, or rewrite one op in terms of others."""

from pyopt.dialects import linalg, tensor
from pyopt.dialects.transform import layouts as transform_ops
from pyopt.ir import Op, TransformError
from pyopt.ir.traits import TERMINATOR
from pyopt.schedule import ApplicationSite, TransformResults, TransformState, applies, applies_to_each
from pyopt.schedule.adapters import apply_to_each
from pyopt.schedule.interpreter import SilenceableFailure
lazy from pyopt.transforms.linalg import copies, flattening, matmul_packing, operand_transposition
lazy from pyopt.transforms.linalg.destination_passing import rewrite_in_destination_passing_style
lazy from pyopt.transforms.linalg.img2col import convert_to_img2col
lazy from pyopt.transforms.vector.broadcast_hoisting import hoist_broadcasts


@applies_to_each(transform_ops.PackGreedilyOp)
def _apply_pack_greedily(
    transform_op: transform_ops.PackGreedilyOp, op: Op, site: ApplicationSite
) -> TransformResults:
    if not isinstance(op, linalg.StructuredOp):
        return []
    if matmul_packing.find_matmul_loops(op) is None:
        return op
    return matmul_packing.pack_matmul(
        op,
        site.resolve_shared_indices(transform_op.matmul_packed_sizes),
        transform_op.matmul_padded_sizes_next_multiple_of or (0, 0, 0),
        transform_op.matmul_inner_dims_order,
        site.rewriter,
    )


@applies(transform_ops.PackTransposeOp)
def _apply_pack_transpose(
    transform_op: transform_ops.PackTransposeOp, state: TransformState
) -> TransformResults:
    if not state.get_payload_view(transform_op.target_pack_or_un_pack_op):
        return [], [], []
    relayout_op = state.get_single_op(transform_op.target_pack_or_un_pack_op, "the pack or unpack handle")
    op = state.get_single_op(transform_op.target_linalg_op, "the 'with_compute_op' handle")
    if not isinstance(relayout_op, linalg.RelayoutOp):
        raise TransformError(f"expected 'linalg.pack' or 'linalg.unpack', but got '{relayout_op.name}'")
    if not isinstance(op, linalg.StructuredOp):
        raise TransformError(f"expected 'with_compute_op' to be a structured op, but got '{op.name}'")
    return operand_transposition.transpose_packed_operand(
        op, relayout_op, transform_op.outer_perm, transform_op.inner_perm, state.rewriter
    )


@applies_to_each(transform_ops.ConvertConv2DToImg2ColOp, linalg.StructuredOp)
def _apply_img2col(transform_op: Op, op: linalg.StructuredOp, site: ApplicationSite) -> TransformResults:
    return convert_to_img2col(op, site.rewriter)


@applies_to_each(transform_ops.TransposeConv2DOp, linalg.StructuredOp)
def _apply_transpose_conv2d(
    transform_op: Op, op: linalg.StructuredOp, site: ApplicationSite
) -> TransformResults:
    return operand_transposition.transpose_filter(op, site.rewriter)


@applies_to_each(transform_ops.TransposeMatmulOp, linalg.MatmulOp, linalg.BatchMatmulOp)
def _apply_transpose_matmul(
    transform_op: transform_ops.TransposeMatmulOp,
    op: linalg.MatmulOp | linalg.BatchMatmulOp,
    site: ApplicationSite,
) -> TransformResults:
    input_index = ("lhs", "rhs").index(transform_op.input_to_transpose)
    return operand_transposition.transpose_matmul_input(op, input_index, site.rewriter)


@applies(transform_ops.FlattenElementwiseLinalgOp)
def _apply_flatten_elementwise(transform_op: Op, state: TransformState) -> TransformResults:
    # As in mlir-opt, an unsupported op is reported at its own location.
    for target in state.ops(transform_op.operands[0]):
        if isinstance(target, linalg.StructuredOp) and (reason := flattening.check_flattenable(target)):
            failure = SilenceableFailure(f"'{transform_op.name}' failed: {reason}", target.location)
            failure.results = []
            raise failure
    return apply_to_each(
        transform_op,
        state,
        lambda transform_op, op, site: flattening.flatten_elementwise(op, site.rewriter),
        (linalg.StructuredOp,),
    )


@applies_to_each(
    transform_ops.RewriteInDestinationPassingStyleOp, tensor.FromElementsOp, tensor.GenerateOp, tensor.PadOp
)
def _apply_destination_passing(
    transform_op: Op, op: tensor.FromElementsOp | tensor.GenerateOp | tensor.PadOp, site: ApplicationSite
) -> TransformResults:
    return rewrite_in_destination_passing_style(op, site.rewriter)


@applies_to_each(transform_ops.InsertSliceToCopyOp, tensor.InsertSliceOp, tensor.ParallelInsertSliceOp)
def _apply_insert_slice_to_copy(
    transform_op: Op, op: tensor.InsertSliceLike, site: ApplicationSite
) -> TransformResults:
    return copies.materialize_slice_copy(op, site.rewriter)


@applies_to_each(transform_ops.LinalgCopyToMemrefOp, linalg.CopyOp)
def _apply_copy_to_memref(transform_op: Op, op: linalg.CopyOp, site: ApplicationSite) -> TransformResults:
    return copies.convert_copy_to_memref(op, site.rewriter)


@applies_to_each(transform_ops.HoistRedundantVectorBroadcastsOp)
def _apply_hoist_broadcasts(transform_op: Op, op: Op, site: ApplicationSite) -> TransformResults:
    hoist_broadcasts(op, site.rewriter)
    return op


@applies_to_each(transform_ops.ReplaceOp)
def _apply_replace(transform_op: transform_ops.ReplaceOp, op: Op, site: ApplicationSite) -> TransformResults:
    (replacement,) = transform_op.body.entry.ops
    if op.operands:
        raise TransformError(f"expected a target without operands, but got {len(op.operands)}")
    if op.block is None or op.contains(transform_op):
        raise TransformError(
            "expected a target that is not the root and does not contain the transform op,"
            f" but got '{op.name}'"
        )
    if (op.traits ^ replacement.traits) & TERMINATOR:
        raise TransformError(
            f"expected two terminators or none, but got the target '{op.name}' and '{replacement.name}'"
        )
    if op.result_types != replacement.result_types:
        expected, actual = (", ".join(map(str, typed_op.result_types)) for typed_op in (op, replacement))
        raise TransformError(f"expected the replacement to have the types ({expected}), but got ({actual})")
    return site.rewriter.replace_with(op, replacement.clone())
