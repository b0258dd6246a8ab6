"""Adapters of the control-flow transform ops: sequences, includes, loops, matchers and alternatives."""

from collections.abc import Sequence

from pyopt.dialects.transform import TransformOp
from pyopt.dialects.transform.control import (
    AlternativesOp,
    CollectMatchingOp,
    ForeachMatchOp,
    ForeachOp,
    IncludeOp,
    NamedSequenceOp,
    SequenceOp,
    TopLevelOp,
    lookup_named_sequence,
)
from pyopt.dialects.transform.types import MappedValue, can_hold_entity
from pyopt.ir import Block, Op, PyoptError, SymbolRefAttr, TransformError
from pyopt.ir.diagnostics import format_count
from pyopt.ir.traits import ISOLATED
from pyopt.schedule import SilenceableFailure, TransformResults, TransformState, applies
lazy from pyopt.schedule.checkpoint import Checkpoint

HandlePayloads = Sequence[Sequence[MappedValue]]


def get_entry_arguments(transform_op: TopLevelOp | NamedSequenceOp, state: TransformState) -> HandlePayloads:
    """Return each block argument's payload: that of `transform_op`'s operands, or the top-level bindings."""
    if transform_op.operands:
        return [state.get_payload(handle) for handle in transform_op.operands]
    argument_count, top_level_arguments = (
        len(transform_op.regions[0].entry.arguments),
        state.top_level_arguments,
    )
    if argument_count != len(top_level_arguments):
        raise PyoptError(
            f"expected the sequence to have {format_count(len(top_level_arguments), 'argument')}"
            " for the payload"
            f" root and the extra bindings, but got {argument_count}"
        )
    return top_level_arguments


@applies(SequenceOp)
def _apply_sequence(transform_op: SequenceOp, state: TransformState) -> TransformResults:
    is_suppressing = transform_op.failure_propagation_mode == "suppress"
    return tuple(
        state.run_block(
            transform_op.body.entry, get_entry_arguments(transform_op, state), suppress=is_suppressing
        )
    )


@applies(NamedSequenceOp)
def _apply_named_sequence(transform_op: NamedSequenceOp, state: TransformState) -> None:
    state.run_block(transform_op.body.entry, get_entry_arguments(transform_op, state))


def _get_sequence_body(transform_op: Op, name: SymbolRefAttr, state: TransformState) -> Block:
    """Return the body of the named sequence `name`, from the library if it is only declared."""
    declaration = lookup_named_sequence(transform_op, name, state.symbols)
    sequence = state.library.get(declaration.sym_name) if declaration.is_declaration else declaration
    if not isinstance(sequence, NamedSequenceOp):
        raise PyoptError(f"{name} is declared, but neither the module nor a library defines it")
    if sequence.function_type is not declaration.function_type:
        error = PyoptError(
            f"expected the declaration of {name} to have type {sequence.function_type},"
            f" but got {declaration.function_type}",
            declaration.location,
        )
        raise error.attach_note("the definition", sequence.location)
    return sequence.body.entry


@applies(IncludeOp)
def _apply_include(transform_op: IncludeOp, state: TransformState) -> TransformResults:
    arguments = [state.get_payload(handle) for handle in transform_op.arguments]
    is_suppressing = transform_op.failure_propagation_mode == "suppress"
    return tuple(
        state.run_block(
            _get_sequence_body(transform_op, transform_op.target, state), arguments, suppress=is_suppressing
        )
    )


@applies(ForeachOp)
def _apply_foreach(transform_op: ForeachOp, state: TransformState) -> TransformResults:
    columns = [state.get_payload(handle) for handle in transform_op.targets]
    sizes = [len(column) for column in columns]
    if len(set(sizes)) > 1 and not transform_op.with_zip_shortest:
        raise TransformError(f"expected all target handles to have the same size, but got {sizes}")
    handle_table, result_bindings = state.table, []
    for row in zip(*columns):
        arguments = [
            [] if (replacement := handle_table.get_replacement(entity)) is None else [replacement]
            for entity in row
        ]
        result_bindings.append(
            list(
                map(
                    handle_table.bind,
                    transform_op.results,
                    state.run_block(transform_op.body.entry, arguments),
                )
            )
        )
    return tuple(handle_table.release_and_concatenate(result_bindings, len(transform_op.results)))


def _get_matcher_body(transform_op: Op, name: SymbolRefAttr, state: TransformState) -> Block:
    """Return the body of the matcher `name`. Raise `PyoptError` if it may modify the payload."""
    body = _get_sequence_body(transform_op, name, state)
    for op in [nested_op for body_op in body.ops for nested_op in body_op.walk()]:
        if isinstance(op, TransformOp) and op.edits_payload:
            error = PyoptError(
                f"expected only read-only transform ops in a matcher, but got '{op.name}'", op.location
            )
            raise error.attach_note("used as a matcher here", transform_op.location)
    return body


def _try_match(
    matcher: Block, op: Op, extra_arguments: HandlePayloads, state: TransformState
) -> HandlePayloads | None:
    """Return the payloads that `matcher` yields for `op` and `extra_arguments`, or `None` on a mismatch."""
    if not can_hold_entity(matcher.arguments[0].type, op):
        return None
    try:
        return state.run_block(matcher, [[op], *extra_arguments])
    except SilenceableFailure:
        return None


def _check_single_entity_results(yielded_payloads: HandlePayloads, description: str, hint: str = "") -> None:
    for result_index, payload in enumerate(yielded_payloads):
        if len(payload) != 1:
            raise PyoptError(
                f"expected result #{result_index} of {description} to hold one entity,"
                f" but got {len(payload)}{hint}"
            )


@applies(CollectMatchingOp)
def _apply_collect_matching(transform_op: CollectMatchingOp, state: TransformState) -> TransformResults:
    matcher = _get_matcher_body(transform_op, transform_op.matcher, state)
    columns: list[list[MappedValue]] = [[] for _ in transform_op.results]
    for op in [nested_op for root in state.ops(transform_op.root) for nested_op in root.walk_post_order()]:
        yielded_payloads = _try_match(matcher, op, (), state) or ()
        _check_single_entity_results(yielded_payloads, "the matcher")
        for column, payload in zip(columns, yielded_payloads):
            column += payload
    return tuple(columns)


@applies(ForeachMatchOp)
def _apply_foreach_match(transform_op: ForeachMatchOp, state: TransformState) -> TransformResults:
    matcher_action_pairs = [
        (
            _get_matcher_body(transform_op, matcher_name, state),
            _get_sequence_body(transform_op, action_name, state),
        )
        for matcher_name, action_name in zip(transform_op.matchers, transform_op.actions)
    ]
    handle_table, result_bindings = state.table, []
    failure: SilenceableFailure | None = None
    for root in state.ops(transform_op.root):
        for op in root.walk_post_order():
            if not state.is_alive(op) or (op is root and not transform_op.restrict_root):
                continue
            extra_arguments = [state.get_payload_view(handle) for handle in transform_op.forwarded_inputs]
            for matcher, action in matcher_action_pairs:
                if (action_arguments := _try_match(matcher, op, extra_arguments, state)) is None:
                    continue
                try:
                    yielded_payloads = state.run_block(action, action_arguments)
                except SilenceableFailure as cause:
                    failure = failure or SilenceableFailure("an action failed", transform_op.location)
                    failure.attach_note(cause.diagnostic.message, cause.diagnostic.location)
                    failure.attach_note("when applied to this matching payload op", op.location)
                    continue
                if not transform_op.flatten_results:
                    _check_single_entity_results(
                        yielded_payloads, "an action", "; 'flatten_results' allows any number"
                    )
                result_bindings.append(
                    list(map(handle_table.bind, transform_op.forwarded_outputs, yielded_payloads))
                )
                break
    results = (
        state.get_payload(transform_op.root),
        *handle_table.release_and_concatenate(result_bindings, len(transform_op.forwarded_outputs)),
    )
    if failure is not None:
        failure.results = results
        raise failure
    return results


@applies(AlternativesOp)
def _apply_alternatives(transform_op: AlternativesOp, state: TransformState) -> TransformResults:
    """Apply the first region of `transform_op` that succeeds, and undo the edits of those before it."""
    scopes = state.ops(transform_op.scope) if transform_op.scope else [state.root]
    for scope in scopes:
        if scope.contains(transform_op):
            raise PyoptError(f"the scope '{scope.name}' contains the transform sequence").attach_note(
                "the scope", scope.location
            )
        if not scope.traits & ISOLATED:
            raise PyoptError(
                f"expected a scope that is isolated from above, but got '{scope.name}'"
            ).attach_note("the scope", scope.location)
    failure = SilenceableFailure("every alternative failed", transform_op.location)
    for region in transform_op.alternatives:
        checkpoint = Checkpoint(scopes, state.root)
        try:
            with state.rewriter.add_listeners(checkpoint):
                return tuple(state.run_block(region.entry, [scopes]))
        except SilenceableFailure as cause:
            failure.attach_note(cause.diagnostic.message, cause.diagnostic.location)
        checkpoint.restore(state.rewriter)
    raise failure
