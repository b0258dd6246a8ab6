"""Adapters of the transform ops that apply patterns or passes to payload ops."""

from pyopt.dialects.transform.cleanup import (
    ApplyCanonicalizationPatternsOp,
    ApplyCommonSubexpressionEliminationOp,
    ApplyDeadCodeEliminationOp,
    ApplyPatternsOp,
    ApplyRegisteredPassOp,
    format_pass_options,
)
from pyopt.ir import Op, PyoptError, TransformError
from pyopt.ir.traits import ISOLATED
from pyopt.limits import MAX_PATTERN_ROUNDS
from pyopt.rewrite import PatternSet
from pyopt.rewrite.greedy import apply_patterns, apply_patterns_to_ops
from pyopt.schedule import ApplicationSite, TransformResults, applies_to_each, gives_patterns
from pyopt.schedule.interpreter import check_attribute_names, get_adapter
from pyopt.transforms.canonicalize import simplify_regions
from pyopt.transforms.cse import eliminate_common_subexpressions
from pyopt.transforms.dead_code import eliminate_dead_code


def _check_not_nested_in_target(transform_op: Op, target: Op) -> None:
    """Raise `PyoptError` if `target` contains `transform_op`, which could then rewrite itself."""
    if target.contains(transform_op):
        error = PyoptError(
            f"the target of '{transform_op.name}' contains the transform sequence; target its functions"
            " instead"
        )
        raise error.attach_note("the target op", target.location)


@applies_to_each(ApplyCommonSubexpressionEliminationOp)
def _apply_cse(transform_op: Op, op: Op, site: ApplicationSite) -> None:
    _check_not_nested_in_target(transform_op, op)
    eliminate_common_subexpressions(op, site.rewriter)


@applies_to_each(ApplyDeadCodeEliminationOp)
def _apply_dce(transform_op: Op, op: Op, site: ApplicationSite) -> None:
    _check_not_nested_in_target(transform_op, op)
    eliminate_dead_code(op, site.rewriter)


@gives_patterns(ApplyCanonicalizationPatternsOp)
def _get_canonicalization_patterns(transform_op: Op) -> PatternSet:
    return PatternSet(with_canonical=True)


@applies_to_each(ApplyPatternsOp)
def _apply_patterns(transform_op: ApplyPatternsOp, op: Op, site: ApplicationSite) -> None:
    _check_not_nested_in_target(transform_op, op)
    patterns = PatternSet()
    for patterns_op in transform_op.patterns.walk():
        check_attribute_names(patterns_op)
        patterns += get_adapter(patterns_op)(patterns_op)
    max_rewrites = transform_op.max_num_rewrites if transform_op.max_num_rewrites >= 0 else None
    max_iterations = transform_op.max_iterations if transform_op.max_iterations >= 0 else MAX_PATTERN_ROUNDS
    for _ in range(MAX_PATTERN_ROUNDS):
        if not op.traits & ISOLATED:
            nested_ops = op.walk_post_order()[:-1]
            if not apply_patterns_to_ops(nested_ops, patterns, site.rewriter, max_rewrites).has_converged:
                limit = "the rewrite limit" if max_rewrites is None else f"max_num_rewrites = {max_rewrites}"
                raise TransformError(f"the patterns did not converge within {limit}")
        elif not apply_patterns(
            op,
            patterns,
            site.rewriter,
            max_iterations=max_iterations,
            max_rewrites=max_rewrites,
            simplify_regions=simplify_regions,
        ):
            raise TransformError(f"the patterns did not converge within {max_iterations} iterations")
        op_count = len(op.walk()) if transform_op.apply_cse else 0
        if op_count:
            eliminate_common_subexpressions(op, site.rewriter)
        if not op_count or len(op.walk()) == op_count:
            return
    raise PyoptError(
        f"the patterns and CSE did not converge within the limit of {MAX_PATTERN_ROUNDS} iterations"
    )


@applies_to_each(ApplyRegisteredPassOp)
def _apply_registered_pass(
    transform_op: ApplyRegisteredPassOp, op: Op, site: ApplicationSite
) -> TransformResults:
    state = site.state
    _check_not_nested_in_target(transform_op, op)
    if state.run_pass is None:
        raise PyoptError("cannot apply a pass: the interpreter was started without 'run_pass'")
    if not op.traits & ISOLATED:
        raise TransformError(f"expected a target that is isolated from above, but got '{op.name}'")
    options = format_pass_options(
        transform_op.options,
        lambda parameter_index: state.get_parameters(transform_op.dynamic_options[parameter_index]),
    )
    try:
        state.run_pass(transform_op.pass_name, options, op, site.rewriter)
    except PyoptError as error:
        cause = error.diagnostic
        failure = PyoptError(
            f"the pass '{transform_op.pass_name}' failed: {cause.message}", transform_op.location
        )
        failure.diagnostic.notes += cause.notes
        raise (
            failure.attach_note("the pass failed here", cause.location) if cause.location.source else failure
        ) from None
    return op
