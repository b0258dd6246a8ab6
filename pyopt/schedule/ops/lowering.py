"""Adapters of the transform ops that bufferize and lower."""

from pyopt.conversion.linalg_to_loops import lower_to_loops
from pyopt.dialects.builtin import ModuleOp
from pyopt.dialects.func import FuncOp
from pyopt.dialects.linalg import StructuredOp
from pyopt.dialects.transform.lowering import LAYOUT_OPTION, ConvertToLoopsOp, OneShotBufferizeOp
from pyopt.interfaces.bufferization_options import INFER_LAYOUT, LAYOUT_OPTIONS, BufferizationOptions
from pyopt.ir import Op, PyoptError, TransformError
from pyopt.schedule.adapters import ApplicationSite, applies_to_each
from pyopt.schedule.interpreter import TransformResults
from pyopt.transforms.bufferization.driver import run_one_shot_bufferize


@applies_to_each(OneShotBufferizeOp, ModuleOp, FuncOp)
def _apply_one_shot_bufferize(
    transform_op: OneShotBufferizeOp, op: Op, site: ApplicationSite
) -> TransformResults:
    if transform_op.print_conflicts or transform_op.dump_alias_sets:
        raise PyoptError("'print_conflicts' and 'dump_alias_sets' are not supported", transform_op.location)
    if transform_op.bufferize_function_boundaries and not isinstance(op, ModuleOp):
        raise TransformError(
            f"expected a 'builtin.module' target with 'bufferize_function_boundaries', but got '{op.name}'"
        )
    layouts = dict(zip(LAYOUT_OPTION.keywords, LAYOUT_OPTIONS))
    options = BufferizationOptions(
        function_boundaries=transform_op.bufferize_function_boundaries,
        boundary_layout=layouts.get(transform_op.function_boundary_type_conversion or "", INFER_LAYOUT),
        allow_unknown_ops=transform_op.allow_unknown_ops,
        allow_allocations_from_loops=transform_op.allow_return_allocs_from_loops,
        check_parallel_regions=transform_op.check_parallel_regions,
        copy_op=transform_op.memcpy_op,
        analysis_only=transform_op.test_analysis_only,
    )
    run_one_shot_bufferize(op, site.rewriter, options)
    return op


@applies_to_each(ConvertToLoopsOp, StructuredOp)
def _apply_convert_to_loops(
    transform_op: ConvertToLoopsOp, op: StructuredOp, site: ApplicationSite
) -> TransformResults:
    return lower_to_loops(op, site.rewriter)
