"""The transform interpreter: applies transform sequences to payload IR through handles.

To add a transform op, declare it in `pyopt/dialects/transform/<topic>.py` (see `base.py` there), and write
its adapter in `pyopt/schedule/ops/<topic>.py`, which is imported when the op is first applied:

    @applies_to_each(TileOp, StructuredOp)   # called for each target op; other op classes fail
    def apply_tile(transform_op: TileOp, op: StructuredOp, site: ApplicationSite) -> TransformResults:
        tiled = tile(op, site.resolve_indices(transform_op.sizes), site.rewriter)
        return tiled.op, *tiled.loops        # a tuple has an entry for each result: an op, a list or None

    @applies(FuseOp)                         # called once; reads the handles from `state`
    def apply_fuse(transform_op: FuseOp, state: TransformState) -> TransformResults:
        loop = state.get_single_op(transform_op.loop)
        return fuse(state.ops(transform_op.producers), loop, state.rewriter)

    @gives_patterns(FoldEmptyOp)             # for the ops inside `transform.apply_patterns`
    def get_fold_empty_patterns(transform_op: FoldEmptyOp) -> PatternSet: ...

A `TransformError` is a silenceable failure: it is reported at the transform op, with a note at the payload
op, unless a sequence suppresses it. Any other `PyoptError` is a definite failure, which aborts the run.
"""

from pyopt.schedule.adapters import ApplicationSite, applies, applies_to_each, gives_patterns
from pyopt.schedule.interpreter import SilenceableFailure, TransformResults, TransformState

__all__ = [
    "ApplicationSite",
    "SilenceableFailure",
    "TransformResults",
    "TransformState",
    "applies",
    "applies_to_each",
    "gives_patterns",
]
