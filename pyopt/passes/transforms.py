"""Dialect-independent passes: canonicalization, CSE, inlining, code motion and symbol passes."""

from pyopt.ir import Op, PyoptError
from pyopt.ir.diagnostics import Diagnostic, emit_diagnostic
from pyopt.ir.symbols import get_symbols_by_name
from pyopt.passes.options import check_minimum
from pyopt.passes.registry import register_pass
lazy from pyopt.passes.pipeline import Pipeline, parse_pipeline
lazy from pyopt.rewrite import Rewriter
lazy from pyopt.transforms.canonicalize import canonicalize, select_patterns
lazy from pyopt.transforms.control_flow_sink import sink_into_branches
lazy from pyopt.transforms.cse import eliminate_common_subexpressions
lazy from pyopt.transforms.func.duplicate_elimination import eliminate_duplicate_functions
lazy from pyopt.transforms.inlining import inline_calls
lazy from pyopt.transforms.licm import hoist_all_invariants
lazy from pyopt.transforms.memref.bubble_down_casts import bubble_down_memory_space_casts
lazy from pyopt.transforms.runtime_verification import generate_runtime_verification
lazy from pyopt.transforms.single_fold import fold_each_op
lazy from pyopt.transforms.strip_debuginfo import strip_debuginfo
lazy from pyopt.transforms.subset_hoisting import hoist_all_subsets
lazy from pyopt.transforms.symbol_dce import eliminate_dead_symbols

# Before release 19 `region-simplify` was a boolean option.
_REGION_SIMPLIFY_LEVELS = {"disabled": 0, "normal": 1, "aggressive": 2, "false": 0, "0": 0, "true": 2, "1": 2}


@register_pass("canonicalize", notifies_edits=True)
def run_canonicalizer(
    op: Op,
    rewriter: Rewriter,
    *,
    top_down: bool = True,
    region_simplify: str = "normal",
    max_iterations: int = 10,
    max_num_rewrites: int = -1,
    test_convergence: bool = False,
    disable_patterns: tuple[str, ...] = (),
    enable_patterns: tuple[str, ...] = (),
) -> None:
    """Fold ops, apply canonicalization patterns and simplify regions until a fixed point."""
    if region_simplify not in _REGION_SIMPLIFY_LEVELS:
        raise PyoptError(
            f"expected 'region-simplify' to be disabled, normal or aggressive, but got {region_simplify!r}"
        )
    has_converged = canonicalize(
        op,
        rewriter,
        select_patterns(enable_patterns, disable_patterns),
        top_down=top_down,
        simplify=_REGION_SIMPLIFY_LEVELS[region_simplify] > 0,
        merge_blocks=_REGION_SIMPLIFY_LEVELS[region_simplify] > 1,
        max_iterations=None if max_iterations < 0 else max_iterations,
        max_rewrites=None if max_num_rewrites < 0 else max_num_rewrites,
    )
    if test_convergence and not has_converged:
        raise PyoptError(f"canonicalization did not converge within max-iterations={max_iterations}")


@register_pass("cse", notifies_edits=True)
def run_cse(op: Op, rewriter: Rewriter) -> None:
    """Eliminate common subexpressions."""
    eliminate_common_subexpressions(op, rewriter)


@register_pass("symbol-dce")
def run_symbol_dce(op: Op, rewriter: Rewriter) -> None:
    """Erase private symbols that have no uses."""
    eliminate_dead_symbols(op, rewriter)


@register_pass("inline")
def run_inliner(
    op: Op,
    rewriter: Rewriter,
    *,
    default_pipeline: str = "canonicalize",
    op_pipelines: tuple[str, ...] = (),
    max_iterations: int = 4,
    inlining_threshold: int = -1,
) -> None:
    """Inline function calls, and run a simplification pipeline on each function."""
    fallback_pipeline = parse_pipeline(default_pipeline)
    entries = parse_pipeline(",".join(op_pipelines)).entries
    nested_pipelines = [pipeline_entry for pipeline_entry in entries if isinstance(pipeline_entry, Pipeline)]
    if len(nested_pipelines) < len(entries):
        raise PyoptError(
            "each of 'op-pipelines' must be nested under an op's name, as in func.func(cse),"
            f" but only {len(nested_pipelines)} of {len(entries)} are"
        )

    def simplify_function(function: Op, rewriter: Rewriter) -> None:
        next(
            (pipeline for pipeline in nested_pipelines if pipeline.can_run_on(function)), fallback_pipeline
        ).run(function, rewriter)

    threshold = None if inlining_threshold < 0 else inlining_threshold
    inline_calls(op, rewriter, simplify_function, max_iterations=max_iterations, threshold=threshold)


@register_pass("loop-invariant-code-motion")
def hoist_loop_invariant_ops(op: Op, rewriter: Rewriter) -> None:
    """Hoist pure, loop-invariant ops out of loops."""
    hoist_all_invariants(op, rewriter)


@register_pass("loop-invariant-subset-hoisting")
def hoist_loop_invariant_subsets(op: Op, rewriter: Rewriter) -> None:
    """Hoist matching loop-invariant subset extractions and insertions out of loops."""
    hoist_all_subsets(op, rewriter)


@register_pass("test-single-fold", "test-constant-fold")
def run_single_fold(op: Op, rewriter: Rewriter, *, max_iterations: int = 1) -> None:
    """Fold each op once, and erase unused constants."""
    fold_each_op(op, rewriter, max_iterations)


@register_pass("symbol-privatize", anchor="builtin.module")
def privatize_symbols(op: Op, rewriter: Rewriter, *, exclude: tuple[str, ...] = ()) -> None:
    """Set the visibility of the module's symbols to private, except those in `exclude`."""
    for name, symbol in get_symbols_by_name(op).items():
        if name not in exclude and "sym_visibility" in symbol.declaration.fields:
            rewriter.update(symbol, sym_visibility="private")


@register_pass("control-flow-sink")
def run_control_flow_sink(op: Op, rewriter: Rewriter) -> None:
    """Sink ops without memory effects into the conditional regions that use them."""
    sink_into_branches(op, rewriter)


@register_pass("duplicate-function-elimination", anchor="builtin.module")
def run_duplicate_function_elimination(op: Op, rewriter: Rewriter) -> None:
    """Merge functions that differ only in their names."""
    eliminate_duplicate_functions(op, rewriter)


@register_pass("bubble-down-memory-space-casts")
def run_bubble_down_memory_space_casts(op: Op, rewriter: Rewriter) -> None:
    """Move casts to the default memory space below the views and accesses that use them."""
    bubble_down_memory_space_casts(op, rewriter)


@register_pass("strip-debuginfo")
def run_strip_debuginfo(op: Op, rewriter: Rewriter) -> None:
    """Replace all locations with `loc(unknown)`."""
    strip_debuginfo(op)


@register_pass("generate-runtime-verification")
def run_runtime_verification(op: Op, rewriter: Rewriter, *, verbose_level: int = 1) -> None:
    """Assert the preconditions of memref, tensor and linalg ops at run time."""
    if verbose_level not in (0, 1):
        raise PyoptError(f"expected 'verbose-level' to be 0 or 1, but got {verbose_level}")
    generate_runtime_verification(op, rewriter, verbose=bool(verbose_level))


@register_pass("composite-fixed-point-pass")
def run_to_fixed_point(
    op: Op,
    rewriter: Rewriter,
    *,
    name: str = "CompositeFixedPointPass",
    pipeline: str = "",
    max_iterations: int = 10,
) -> None:
    """Repeat a pipeline until it leaves the IR unchanged."""
    check_minimum("max-iterations", max_iterations, 1)
    passes = parse_pipeline(pipeline)
    text = str(op)
    for _ in range(max_iterations):
        passes.run(op, rewriter)
        if text == (text := str(op)):
            return
    message = f"the composite pass {name!r} did not converge within max-iterations={max_iterations}"
    emit_diagnostic(Diagnostic("warning", message, op.location))
