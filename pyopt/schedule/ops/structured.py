"""Adapters of the transform ops that rewrite one structured op without creating loops."""

from itertools import takewhile
from typing import cast

from pyopt.dialects import linalg, scf, tensor
from pyopt.dialects.transform import structured as transform_ops
from pyopt.ir import Op, TransformError
from pyopt.schedule import ApplicationSite, TransformResults, TransformState, applies, applies_to_each
from pyopt.schedule.adapters import apply_to_each, require_constants, require_op_class
from pyopt.transforms.linalg.accumulator_pad_hoisting import get_padded_iter_arg, hoist_accumulator_padding
from pyopt.transforms.linalg.decomposition import decompose_convolution
from pyopt.transforms.linalg.generalization import generalize_op
from pyopt.transforms.linalg.interchange import interchange_loops
from pyopt.transforms.linalg.pack_lowering import lower_pack, lower_unpack
from pyopt.transforms.linalg.packing import pack_operands
from pyopt.transforms.linalg.pad_hoisting import build_packing_loop_nest, hoist_padding, pad_and_hoist
from pyopt.transforms.linalg.padding import CopyBack, PadOptions, pad_iteration_domain, parse_padding_values
lazy from pyopt.transforms.linalg.softmax import decompose_softmax
lazy from pyopt.transforms.linalg.specialization import specialize_op


@applies_to_each(transform_ops.GeneralizeOp, linalg.StructuredOp)
def _apply_generalize(transform_op: Op, op: linalg.StructuredOp, site: ApplicationSite) -> TransformResults:
    return generalize_op(op, site.rewriter)


@applies_to_each(transform_ops.DecomposeOp, linalg.StructuredOp)
def _apply_decompose(transform_op: Op, op: linalg.StructuredOp, site: ApplicationSite) -> TransformResults:
    return decompose_convolution(op, site.rewriter)


@applies_to_each(transform_ops.SpecializeOp, linalg.StructuredOp)
def _apply_specialize(transform_op: Op, op: linalg.StructuredOp, site: ApplicationSite) -> TransformResults:
    return specialize_op(op, site.rewriter)


@applies_to_each(transform_ops.DecomposeInterfaceOp, linalg.SoftmaxOp)
def _apply_decompose_interface(
    transform_op: Op, op: linalg.SoftmaxOp, site: ApplicationSite
) -> TransformResults:
    return decompose_softmax(op, site.rewriter)


@applies_to_each(transform_ops.InterchangeOp, linalg.GenericOp)
def _apply_interchange(
    transform_op: transform_ops.InterchangeOp, op: linalg.GenericOp, site: ApplicationSite
) -> TransformResults:
    return interchange_loops(op, transform_op.iterator_interchange, site.rewriter)


@applies(transform_ops.PackOp)
def _apply_pack(transform_op: transform_ops.PackOp, state: TransformState) -> TransformResults:
    if state.get_payload_view(transform_op.target):
        state.get_single_op(transform_op.target, "the target handle")
    return apply_to_each(
        transform_op,
        state,
        lambda transform_op, op, site: pack_operands(
            op, site.resolve_indices(transform_op.packed_sizes), site.rewriter
        ),
        (linalg.StructuredOp,),
    )


@applies_to_each(transform_ops.PadOp, linalg.StructuredOp)
def _apply_pad(
    transform_op: transform_ops.PadOp, op: linalg.StructuredOp, site: ApplicationSite
) -> TransformResults:
    mixed_multiples = transform_op.pad_to_multiple_of or [1] * len(transform_op.padding_dimensions)
    multiples = require_constants(site.resolve_shared_indices(mixed_multiples), "pad_to_multiple_of")
    options = PadOptions(
        dict(zip(transform_op.padding_dimensions, multiples)),
        values=parse_padding_values(op, transform_op.padding_values.elements),
        nofold=[
            operand_index for operand_index, is_nofold in enumerate(transform_op.nofold_flags) if is_nofold
        ],
        copy_back=cast(CopyBack, transform_op.copy_back_op),
        allow_dynamic=transform_op.use_prescribed_tensor_shapes,
    )
    padding_result, _ = pad_and_hoist(
        op, options, transform_op.hoist_paddings or (), transform_op.transpose_paddings, site.rewriter
    )
    return padding_result


@applies_to_each(transform_ops.PadTilingInterfaceOp, linalg.StructuredOp)
def _apply_pad_tiling_interface(
    transform_op: transform_ops.PadTilingInterfaceOp, op: linalg.StructuredOp, site: ApplicationSite
) -> TransformResults:
    padding_result = pad_iteration_domain(
        op,
        site.resolve_shared_indices(transform_op.padding_sizes),
        parse_padding_values(op, transform_op.padding_values.elements),
        site.rewriter,
        to_multiple=transform_op.pad_to_multiple_of,
    )
    return padding_result.op, padding_result.pads


@applies(transform_ops.BuildPackingLoopNestOp)
def _apply_build_packing_loop_nest(
    transform_op: transform_ops.BuildPackingLoopNestOp, state: TransformState
) -> TransformResults:
    op = require_op_class(state.get_single_op(transform_op.target, "the target handle"), tensor.PadOp)
    loop = state.get_single_op(transform_op.loop, "the loop handle")
    loops = list(takewhile(lambda ancestor: isinstance(ancestor, scf.ForOp), op.iter_ancestors()))
    if loop not in loops:
        raise TransformError("expected only 'scf.for' ops from the loop down to the pad", loop.location)
    loop_nest = build_packing_loop_nest(op, loops.index(loop) + 1, transform_op.transpose, state.rewriter)
    return loop_nest.loops[0] if loop_nest.loops else loop_nest.pad


@applies_to_each(transform_ops.HoistPadOp, tensor.PadOp)
def _apply_hoist_pad(
    transform_op: transform_ops.HoistPadOp, op: tensor.PadOp, site: ApplicationSite
) -> TransformResults:
    if transform_op.num_loops == 1 and not transform_op.transpose and get_padded_iter_arg(op):
        return hoist_accumulator_padding(op, site.rewriter)
    return hoist_padding(op, transform_op.num_loops, transform_op.transpose, site.rewriter).pad


@applies_to_each(transform_ops.LowerPackOp, linalg.PackOp)
def _apply_lower_pack(
    transform_op: transform_ops.LowerPackOp, op: linalg.PackOp, site: ApplicationSite
) -> TransformResults:
    return lower_pack(op, site.rewriter, use_insert_slice=transform_op.use_insert_slice)


@applies_to_each(transform_ops.LowerUnPackOp, linalg.UnPackOp)
def _apply_lower_unpack(
    transform_op: transform_ops.LowerUnPackOp, op: linalg.UnPackOp, site: ApplicationSite
) -> TransformResults:
    return lower_unpack(op, site.rewriter, use_extract_slice=transform_op.use_extract_slice)
