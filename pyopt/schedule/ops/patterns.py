"""Adapters of the transform ops that match PDL patterns."""

from pyopt.dialects.pdl import PatternOp
from pyopt.dialects.transform.patterns import PDLMatchOp, WithPDLPatternsOp
from pyopt.ir import PyoptError
from pyopt.schedule import TransformResults, TransformState, applies
from pyopt.schedule.ops.control import get_entry_arguments
from pyopt.schedule.pdl_matching import find_matching_ops


@applies(WithPDLPatternsOp)
def _apply_with_pdl_patterns(transform_op: WithPDLPatternsOp, state: TransformState) -> None:
    state.run_block(transform_op.body.entry, get_entry_arguments(transform_op, state))


@applies(PDLMatchOp)
def _apply_pdl_match(transform_op: PDLMatchOp, state: TransformState) -> TransformResults:
    symbol_table_op = transform_op.get_parent_of_type(WithPDLPatternsOp)
    pattern = symbol_table_op and state.symbols.lookup(symbol_table_op, transform_op.pattern_name)
    if not isinstance(pattern, PatternOp):
        raise PyoptError(
            f"no enclosing 'transform.with_pdl_patterns' defines the pattern {transform_op.pattern_name}"
        )
    if pattern.rewrite.function != "transform.dialect":
        error = PyoptError("expected the pattern to end with 'rewrite ... with \"transform.dialect\"'")
        raise error.attach_note("the rewrite op", pattern.rewrite.location)
    return [op for root in state.ops(transform_op.root) for op in find_matching_ops(pattern, root)]
