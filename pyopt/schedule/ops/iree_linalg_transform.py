"""Adapters of the `iree_linalg_transform` ops. All functions are cleaned up after each transform op."""

import sys
from contextlib import suppress

from pyopt.debugging import format_op
from pyopt.dialects import iree_linalg_transform as transform_ops
from pyopt.dialects import linalg, pdl
from pyopt.dialects.function_like import FunctionLike
from pyopt.dialects.scf import ForOp
from pyopt.ir import Diagnostic, Op, PyoptError, StringAttr, TransformError
from pyopt.ir.constraints import MEMREF
from pyopt.ir.diagnostics import emit_diagnostic, format_count
from pyopt.rewrite import Listener
from pyopt.rewrite.greedy import apply_patterns, apply_patterns_to_ops
from pyopt.schedule import (
    ApplicationSite,
    TransformResults,
    TransformState,
    applies,
    applies_to_each,
    pdl_constraints,  # noqa: F401 (it registers them)
)
from pyopt.schedule.adapters import apply_to_each
from pyopt.schedule.handles import NewOpRecorder
from pyopt.schedule.ops.tiling import get_tiling_handles
from pyopt.schedule.pdl_matching import find_matching_ops
from pyopt.transforms.linalg.decomposition import decompose_convolution
from pyopt.transforms.linalg.generalization import generalize_op
from pyopt.transforms.post_transform_cleanup import run_post_transform_cleanup
from pyopt.transforms.scf.peeling import get_peeling_failure_reason, peel_last_iteration
from pyopt.transforms.scf.tile_using_interface.tile import scalarize_dynamic_dims, tile_using_for
lazy from pyopt.conversion.llvm_pipeline import lower_to_llvm
lazy from pyopt.interfaces.bufferization_options import BufferizationOptions
lazy from pyopt.schedule.vector_stages import get_stage_patterns
lazy from pyopt.transforms.bufferization.destination_passing import bufferize_into_arguments
lazy from pyopt.transforms.linalg.interchange import interchange_loops
lazy from pyopt.transforms.linalg.pad_hoisting import pad_and_hoist
lazy from pyopt.transforms.linalg.padding import PadOptions, parse_padding_values
lazy from pyopt.transforms.linalg.vectorization import vectorize, vectorize_children
lazy from pyopt.transforms.scf.outlining import outline_loop
lazy from pyopt.transforms.scf.tile_using_interface.fusion import tile_and_fuse
lazy from pyopt.transforms.scf.unrolling import unroll_loop
lazy from pyopt.transforms.vector.hoisting import hoist_transfers
lazy from pyopt.transforms.vector.reduction_to_contract import REDUCTION_TO_CONTRACT
lazy from pyopt.transforms.vector.sinking import SINK_VECTOR_OPS
lazy from pyopt.transforms.vector.transfer_maps import LOWER_PERMUTATION_MAPS

_MATCH_ONLY_REWRITE = f"{transform_ops.DIALECT}.apply"


def _get_functions(state: TransformState) -> list[FunctionLike]:
    """Return the outermost functions of the payload of `state`."""
    functions, worklist = [], [state.root]
    for op in worklist:
        if isinstance(op, FunctionLike):
            functions.append(op)
        else:
            worklist += op.get_materialized_ops()
    return functions


class _CleanupOp(transform_ops.SandboxTransformOp):
    """An internal transform op without syntax, so that instrumentation also wraps the cleanup."""

    name = "clean-up"


class _ChangeListener(Listener):
    """Records whether the payload changed since `has_changed` was last reset."""

    has_changed = True

    def notify_op_inserted(self, op: Op) -> None:
        self.has_changed = True

    notify_op_modified = notify_op_erased = notify_op_inserted


@applies(_CleanupOp)
def _apply_cleanup(transform_op: Op, state: TransformState) -> None:
    for function in _get_functions(state):
        if function.dialect != "llvm":
            run_post_transform_cleanup(function, state.rewriter)


@applies(transform_ops.SequenceOp)
def _apply_sequence(sequence: transform_ops.SequenceOp, state: TransformState) -> None:
    listener = _ChangeListener()

    def run_cleanup_if_changed(previous_op: Op) -> None:
        if listener.has_changed:
            listener.has_changed = False
            state.apply_transform(_CleanupOp(location=previous_op.location))

    with state.rewriter.add_listeners(listener):
        run_cleanup_if_changed(sequence)
        for transform_op in sequence.body.entry.ops:
            for key in [key for key in transform_op.attributes if "." not in key]:
                message = f"'{transform_op.name}' has no option '{key}'"
                emit_diagnostic(Diagnostic("warning", message, transform_op.location))
            state.apply_transform(transform_op)
            run_cleanup_if_changed(transform_op)


@applies(transform_ops.MatchOp)
def _apply_match(transform_op: transform_ops.MatchOp, state: TransformState) -> TransformResults:
    pattern = state.symbols.lookup(transform_op, transform_op.pattern)
    if not isinstance(pattern, pdl.PatternOp):
        raise PyoptError(f"there is no 'pdl.pattern' @{transform_op.pattern} in the enclosing symbol table")
    if pattern.rewrite.function != _MATCH_ONLY_REWRITE:
        error = PyoptError(f"expected the pattern to end with 'rewrite ... with \"{_MATCH_ONLY_REWRITE}\"'")
        raise error.attach_note("the rewrite op", pattern.rewrite.location)
    return [op for function in _get_functions(state) for op in find_matching_ops(pattern, function)]


@applies_to_each(transform_ops.TileOp, linalg.StructuredOp)
def _apply_tile(
    transform_op: transform_ops.TileOp, op: linalg.StructuredOp, site: ApplicationSite
) -> TransformResults:
    tiling_result = tile_using_for(
        op, transform_op.sizes, site.rewriter, interchange=transform_op.interchange
    )
    return get_tiling_handles(tiling_result, len(transform_op.loops))


@applies_to_each(transform_ops.ScalarizeOp, linalg.StructuredOp)
def _apply_scalarize(transform_op: Op, op: linalg.StructuredOp, site: ApplicationSite) -> TransformResults:
    return scalarize_dynamic_dims(op, site.rewriter).op


@applies_to_each(transform_ops.FuseOp, linalg.StructuredOp)
def _apply_fuse(
    transform_op: transform_ops.FuseOp, op: linalg.StructuredOp, site: ApplicationSite
) -> TransformResults:
    return tile_and_fuse(
        op, transform_op.tile_sizes, site.rewriter, interchange=transform_op.tile_interchange
    ).op


@applies_to_each(transform_ops.GeneralizeOp, linalg.StructuredOp)
def _apply_generalize(transform_op: Op, op: linalg.StructuredOp, site: ApplicationSite) -> TransformResults:
    return generalize_op(op, site.rewriter)


@applies_to_each(transform_ops.InterchangeOp, linalg.GenericOp)
def _apply_interchange(
    transform_op: transform_ops.InterchangeOp, op: linalg.GenericOp, site: ApplicationSite
) -> TransformResults:
    return interchange_loops(op, transform_op.iterator_interchange, site.rewriter)


@applies_to_each(transform_ops.PadOp, linalg.StructuredOp)
def _apply_pad(
    transform_op: transform_ops.PadOp, op: linalg.StructuredOp, site: ApplicationSite
) -> TransformResults:
    options = PadOptions(
        dict.fromkeys(transform_op.padding_dimensions, 1),
        values=parse_padding_values(op, list(map(StringAttr, transform_op.padding_values))),
        nofold=[
            operand_index for operand_index, is_nofold in enumerate(transform_op.pack_paddings) if is_nofold
        ],
    )
    padding_result, transposes = pad_and_hoist(
        op, options, transform_op.hoist_paddings, transform_op.transpose_paddings, site.rewriter
    )
    for transpose in transposes:
        generalize_op(transpose, site.rewriter)
    return padding_result.op


@applies_to_each(transform_ops.GetParentLoopOp)
def _get_parent_loop(
    transform_op: transform_ops.GetParentLoopOp, op: Op, site: ApplicationSite
) -> TransformResults:
    loops = [loop for loop in op.iter_ancestors() if isinstance(loop, ForOp)]
    if len(loops) < transform_op.num_loops:
        raise TransformError(
            f"expected at least {format_count(transform_op.num_loops, 'enclosing loop')},"
            f" but got {len(loops)}"
        )
    return loops[transform_op.num_loops - 1]


@applies_to_each(transform_ops.UnrollLoopOp, ForOp)
def _apply_unroll_loop(transform_op: transform_ops.UnrollLoopOp, loop: ForOp, site: ApplicationSite) -> None:
    unroll_loop(loop, site.rewriter, transform_op.factor)


@applies_to_each(transform_ops.PeelLoopOp, ForOp)
def _apply_peel_loop(transform_op: Op, loop: ForOp, site: ApplicationSite) -> TransformResults:
    return loop if get_peeling_failure_reason(loop) else peel_last_iteration(loop, site.rewriter)


@applies_to_each(transform_ops.OutlineLoopOp, ForOp)
def _apply_outline_loop(
    transform_op: transform_ops.OutlineLoopOp, loop: ForOp, site: ApplicationSite
) -> TransformResults:
    return outline_loop(loop, site.rewriter, transform_op.func_name)[0]


@applies(transform_ops.PrintOp)
def _apply_print(transform_op: transform_ops.PrintOp, state: TransformState) -> None:
    print(
        f"[[[ IR printer: {transform_op.title} {'single op' if transform_op.target else 'top-level'} ]]]",
        flush=True,
    )
    for op in state.ops(transform_op.target)[:1] if transform_op.target else [state.root]:
        print(format_op(op), file=sys.stderr)


@applies(transform_ops.DecomposeOp)
def _apply_decompose(transform_op: Op, state: TransformState) -> None:
    for op in state.root.walk():
        if isinstance(op, linalg.IndexedOp):
            with suppress(TransformError):
                decompose_convolution(op, state.rewriter)


@applies(transform_ops.VectorizeOp)
def _apply_vectorize(transform_op: transform_ops.VectorizeOp, state: TransformState) -> TransformResults:
    if transform_op.target:
        return apply_to_each(transform_op, state, _vectorize_target)
    # Slices that are folded into transfers would prevent the hoisting of accumulators.
    for function in _get_functions(state):
        vectorize_children(
            function,
            state.rewriter,
            pads=bool(transform_op.vectorize_padding),
            tensor_copies=False,
            fold_slices=False,
        )
    return None


def _vectorize_target(transform_op: Op, op: Op, site: ApplicationSite) -> None:
    listener = NewOpRecorder()
    with site.rewriter.add_listeners(listener):
        vectorize(op, site.rewriter)
    patterns = LOWER_PERMUTATION_MAPS + REDUCTION_TO_CONTRACT + SINK_VECTOR_OPS
    apply_patterns_to_ops(listener.ops, patterns, site.state.rewriter)


@applies(transform_ops.BufferizeOp)
def _apply_bufferize(transform_op: Op, state: TransformState) -> None:
    options = BufferizationOptions(
        writable_attribute="linalg.inplaceable",
        layout_attribute="linalg.buffer_layout",
        alignment=128,
        copy_op="linalg.copy",
    )
    # Only arguments that were tensors before bufferization are known not to alias.
    noalias_functions = [
        op for op in _get_functions(state) if not any(map(MEMREF.accepts, op.function_type.inputs))
    ]
    bufferize_into_arguments(state.root, state.rewriter, options)
    for function in noalias_functions:
        if any(op.dialect == "vector" for op in function.walk()):
            hoist_transfers(function, state.rewriter, only_if_entered=True, disjoint_arguments=True)


@applies(transform_ops.LowerVectorsOp)
def _apply_lower_vectors(transform_op: transform_ops.LowerVectorsOp, state: TransformState) -> None:
    patterns = get_stage_patterns(transform_op)
    for function in _get_functions(state):
        apply_patterns(function, patterns, state.rewriter)


@applies(transform_ops.LowerToLLVMOp)
def _apply_lower_to_llvm(transform_op: Op, state: TransformState) -> None:
    for option in transform_op.properties:
        raise PyoptError(f"expected '{option}' to be false, since it is not supported")
    lower_to_llvm(state.root, _get_functions(state), state.rewriter)
