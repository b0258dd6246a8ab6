"""Passes of the `bufferization` dialect."""

from pyopt.ir import Op, PyoptError
from pyopt.passes.options import check_choice
from pyopt.passes.registry import register_pass
lazy from pyopt.conversion.bufferization_to_memref import convert_bufferization_to_memref
lazy from pyopt.interfaces.bufferization_options import LAYOUT_OPTIONS, BufferizationOptions
lazy from pyopt.rewrite import Rewriter
lazy from pyopt.transforms.bufferization import placement
lazy from pyopt.transforms.bufferization.dealloc_lowering import lower_deallocations
lazy from pyopt.transforms.bufferization.dealloc_simplification import simplify_deallocations
lazy from pyopt.transforms.bufferization.deallocation_pipeline import deallocate_buffers
lazy from pyopt.transforms.bufferization.driver import run_one_shot_bufferize
lazy from pyopt.transforms.bufferization.empty_tensor_elimination import (
    convert_empty_to_alloc_tensor,
    eliminate_empty_tensors,
)
lazy from pyopt.transforms.bufferization.equivalent_results import drop_equivalent_results
lazy from pyopt.transforms.bufferization.out_params import OutParamOptions, convert_results_to_out_params
lazy from pyopt.transforms.bufferization.ownership import insert_deallocations
lazy from pyopt.transforms.memref.expand_realloc import expand_reallocs


@register_pass("one-shot-bufferize", anchor="builtin.module")
def bufferize_module(
    op: Op,
    rewriter: Rewriter,
    *,
    bufferize_function_boundaries: bool = False,
    function_boundary_type_conversion: str = "infer-layout-map",
    unknown_type_conversion: str = "fully-dynamic-layout-map",
    dialect_filter: tuple[str, ...] = (),
    allow_unknown_ops: bool = False,
    allow_return_allocs_from_loops: bool = False,
    copy_before_write: bool = False,
    no_analysis_func_filter: tuple[str, ...] = (),
    analysis_heuristic: str = "bottom-up",
    check_parallel_regions: bool = True,
    must_infer_memory_space: bool = False,
    use_encoding_for_memory_space: bool = False,
    buffer_alignment: int = 64,
    test_analysis_only: bool = False,
) -> None:
    """Convert tensors to memrefs, in place unless there is a read-after-write conflict."""
    if buffer_alignment < 0 or buffer_alignment.bit_count() > 1:
        raise PyoptError(f"expected 'buffer-alignment' to be 0 or a power of 2, but got {buffer_alignment}")
    options = BufferizationOptions(
        function_boundaries=bufferize_function_boundaries,
        boundary_layout=check_choice(
            "function-boundary-type-conversion", function_boundary_type_conversion, LAYOUT_OPTIONS
        ),
        unknown_layout=check_choice("unknown-type-conversion", unknown_type_conversion, LAYOUT_OPTIONS[1:]),
        dialects=dialect_filter,
        allow_unknown_ops=allow_unknown_ops,
        allow_allocations_from_loops=allow_return_allocs_from_loops,
        copy_before_write=copy_before_write,
        unanalyzed_functions=no_analysis_func_filter,
        top_down=check_choice("analysis-heuristic", analysis_heuristic, ("bottom-up", "top-down"))
        == "top-down",
        check_parallel_regions=check_parallel_regions,
        must_infer_memory_space=must_infer_memory_space,
        encoding_is_memory_space=use_encoding_for_memory_space,
        alignment=buffer_alignment,
        analysis_only=test_analysis_only,
    )
    run_one_shot_bufferize(op, rewriter, options)


@register_pass("drop-equivalent-buffer-results", anchor="builtin.module")
def drop_equivalent_buffer_results(op: Op, rewriter: Rewriter) -> None:
    """Remove the results of private functions that are equivalent to a memref argument."""
    drop_equivalent_results(op, rewriter)


@register_pass("empty-tensor-to-alloc-tensor")
def replace_empty_tensors(op: Op, rewriter: Rewriter) -> None:
    """Replace each tensor.empty with a bufferization.alloc_tensor."""
    convert_empty_to_alloc_tensor(op, rewriter)


@register_pass("buffer-deallocation-pipeline")
def run_deallocation_pipeline(
    op: Op, rewriter: Rewriter, *, private_function_dynamic_ownership: bool = False
) -> None:
    """Free every heap buffer with memref.dealloc. Callers own the buffers that functions return."""
    deallocate_buffers(op, rewriter, dynamic_ownership=private_function_dynamic_ownership)


@register_pass("ownership-based-buffer-deallocation")
def run_ownership_based_deallocation(
    op: Op, rewriter: Rewriter, *, private_function_dynamic_ownership: bool = False
) -> None:
    """Insert a bufferization.dealloc at the end of each block that may own buffers."""
    insert_deallocations(op, rewriter, dynamic_ownership=private_function_dynamic_ownership)


@register_pass("buffer-deallocation-simplification")
def run_deallocation_simplification(op: Op, rewriter: Rewriter) -> None:
    """Split and shrink bufferization.dealloc ops with static alias information."""
    simplify_deallocations(op, rewriter)


@register_pass("bufferization-lower-deallocations")
def run_deallocation_lowering(op: Op, rewriter: Rewriter) -> None:
    """Lower bufferization.dealloc to memref.dealloc and run-time alias checks."""
    lower_deallocations(op, rewriter)


@register_pass("convert-bufferization-to-memref")
def run_bufferization_to_memref(op: Op, rewriter: Rewriter) -> None:
    """Convert bufferization.clone and bufferization.dealloc to memref ops."""
    convert_bufferization_to_memref(op, rewriter)


@register_pass("expand-realloc")
def run_realloc_expansion(op: Op, rewriter: Rewriter, *, emit_deallocs: bool = True) -> None:
    """Expand memref.realloc into a conditional allocation and copy."""
    expand_reallocs(op, rewriter, emit_deallocs=emit_deallocs)


@register_pass("eliminate-empty-tensors")
def run_empty_tensor_elimination(op: Op, rewriter: Rewriter) -> None:
    """Replace tensor.empty by the destination that its contents are inserted into."""
    eliminate_empty_tensors(op, rewriter)


@register_pass("buffer-hoisting", anchor="func.func")
def run_buffer_hoisting(op: Op, rewriter: Rewriter) -> None:
    """Move allocations out of branches, so that they dominate their aliases."""
    placement.hoist_buffers(op, rewriter)


@register_pass("buffer-loop-hoisting", anchor="func.func")
def run_buffer_loop_hoisting(op: Op, rewriter: Rewriter) -> None:
    """Move allocations out of sequential loops."""
    placement.hoist_buffers_from_loops(op, rewriter)


@register_pass("promote-buffers-to-stack", anchor="func.func")
def run_stack_promotion(
    op: Op, rewriter: Rewriter, *, max_alloc_size_in_bytes: int = 1024, max_rank_of_allocated_memref: int = 1
) -> None:
    """Turn small heap allocations that stay in their scope into stack allocations."""
    placement.promote_buffers_to_stack(
        op, rewriter, max_bytes=max_alloc_size_in_bytes, max_rank=max_rank_of_allocated_memref
    )


@register_pass("optimize-allocation-liveness", anchor="func.func")
def run_liveness_optimization(op: Op, rewriter: Rewriter) -> None:
    """Move each memref.dealloc up to the last use of its buffer."""
    placement.shorten_allocation_lifetimes(op, rewriter)


@register_pass("buffer-results-to-out-params", anchor="builtin.module")
def run_out_param_conversion(
    op: Op,
    rewriter: Rewriter,
    *,
    add_result_attr: bool = False,
    hoist_static_allocs: bool = False,
    hoist_dynamic_allocs: bool = False,
    modify_public_functions: bool = False,
) -> None:
    """Turn the memref results of functions into arguments that the caller allocates."""
    options = OutParamOptions(
        add_result_attr, hoist_static_allocs, hoist_dynamic_allocs, modify_public_functions
    )
    convert_results_to_out_params(op, rewriter, options)
