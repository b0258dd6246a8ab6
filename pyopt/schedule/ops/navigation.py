"""Adapters of the transform ops that match or navigate to payload ops and values."""

import operator
from collections.abc import Callable, Sequence
from functools import partial
from itertools import islice

from pyopt.dialects.indexing_utils import drop_indices
from pyopt.dialects.transform.navigation import (
    GetConsumersOfResult,
    GetDefiningOp,
    GetOperandOp,
    GetParentOp,
    GetProducerOfOperand,
    GetResultOp,
    GetTypeOp,
    MatchOp,
    MatchOperationEmptyOp,
    MatchOperationNameOp,
    MatchParamCmpIOp,
    PositionSelection,
)
from pyopt.dialects.transform.types import has_op_name
from pyopt.interfaces.tiling import TilingInterface
from pyopt.ir import (
    Diagnostic,
    IntegerAttr,
    Op,
    PyoptError,
    TransformError,
    Value,
    get_element_type_or_self,
    registry,
)
from pyopt.ir.diagnostics import emit_diagnostic, format_count, format_suggestion
from pyopt.ir.generic import get_all_attributes
from pyopt.ir.traits import ISOLATED
from pyopt.schedule import TransformResults, TransformState, applies
lazy from pyopt.dialects.linalg import StructuredOp
lazy from pyopt.dialects.loop_like import LoopLike

_INTERFACES: dict[str, Callable[[Op], bool]] = {
    "LinalgOp": lambda op: isinstance(op, StructuredOp),
    "TilingInterface": TilingInterface.is_implemented_by,
    "LoopLikeInterface": lambda op: isinstance(op, LoopLike),
}


def _warn_of_unknown_names(transform_op: Op, names: Sequence[str]) -> None:
    for name in names:
        is_known = registry.find_op(name) or registry.find_legacy_ops(name)
        if not is_known and registry.is_known_dialect(name.partition(".")[0]):
            hint = format_suggestion(name, [op_class.name for op_class in registry.get_loaded_ops()])
            emit_diagnostic(
                Diagnostic("warning", f"unknown op {name!r} matches nothing{hint}", transform_op.location)
            )


def _matches_filters(transform_op: MatchOp, op: Op) -> bool:
    """Return whether `op` satisfies all filters of `transform_op`."""
    if transform_op.ops is not None and not any(has_op_name(op, name) for name in transform_op.ops):
        return False
    if transform_op.interface and not _INTERFACES[transform_op.interface](op):
        return False
    if transform_op.op_attrs and not transform_op.op_attrs.entries.items() <= get_all_attributes(op).items():
        return False
    if transform_op.filter_result_type and op.result_types != [transform_op.filter_result_type]:
        return False
    if (operand_types := transform_op.filter_operand_types) is None:
        return True
    # A single type applies to all operands.
    return op.operand_types == list(
        operand_types * len(op.operands) if len(operand_types) == 1 else operand_types
    )


@applies(MatchOp)
def _apply_match(transform_op: MatchOp, state: TransformState) -> TransformResults:
    _warn_of_unknown_names(transform_op, transform_op.ops or ())
    root = require_single_op(state, transform_op.target)
    is_match = partial(_matches_filters, transform_op)
    return list(filter(is_match, root.walk_post_order(is_match)))


def require_single_op(state: TransformState, handle: Value) -> Op:
    """Return the only payload op of `handle`. Any other count is a definite failure."""
    try:
        return state.get_single_op(handle, "the target handle")
    except TransformError as error:
        raise PyoptError(error.diagnostic.message) from None


@applies(GetParentOp)
def _get_parent_ops(transform_op: GetParentOp, state: TransformState) -> TransformResults:
    def is_matching_parent(op: Op) -> bool:
        is_isolated = bool(op.traits & ISOLATED) or not transform_op.isolated_from_above
        return is_isolated and (transform_op.op_name is None or has_op_name(op, transform_op.op_name))

    parent_ops = []
    for op in state.ops(transform_op.target):
        parent = next(
            islice(filter(is_matching_parent, op.iter_ancestors()), transform_op.nth_parent - 1, None), None
        )
        if parent is None and transform_op.allow_empty_results:
            break
        if parent is None:
            description = f"'{transform_op.op_name}'" if transform_op.op_name else "matching"
            expected = format_count(transform_op.nth_parent, f"{description} op")
            raise TransformError(f"expected '{op.name}' to be nested in at least {expected}", op.location)
        parent_ops.append(parent)
    return list(dict.fromkeys(parent_ops)) if transform_op.deduplicate else parent_ops


def _get_defining_op(value: Value, user: Op | None = None) -> Op:
    if value.op is None:
        raise TransformError("expected an op result, but got a block argument", (user or value).location)
    return value.op


@applies(GetProducerOfOperand)
def _get_producers(transform_op: GetProducerOfOperand, state: TransformState) -> TransformResults:
    producers = []
    for op in state.ops(transform_op.target):
        if not 0 <= transform_op.operand_number < len(op.operands):
            raise TransformError(
                f"expected an operand number in [0, {len(op.operands)}) for '{op.name}',"
                f" but got {transform_op.operand_number}",
                op.location,
            )
        producers.append(_get_defining_op(op.operands[transform_op.operand_number], op))
    return producers


@applies(GetConsumersOfResult)
def _get_consumers(transform_op: GetConsumersOfResult, state: TransformState) -> TransformResults:
    if not state.get_payload_view(transform_op.target):
        return None
    op = require_single_op(state, transform_op.target)
    if not 0 <= transform_op.result_number < len(op.results):
        raise PyoptError(
            f"expected a result number in [0, {len(op.results)}) for '{op.name}',"
            f" but got {transform_op.result_number}"
        )
    return [user for user, _ in reversed(op.results[transform_op.result_number].uses)]


@applies(GetDefiningOp)
def _get_defining_ops(transform_op: GetDefiningOp, state: TransformState) -> TransformResults:
    return [_get_defining_op(value) for value in state.get_values(transform_op.target)]


def select_indices(transform_op: PositionSelection, op: Op, count: int, value_kind: str) -> list[int]:
    """Return the indices below `count` that `transform_op` selects. `value_kind` names them in errors."""
    for value_index in transform_op.raw_position_list:
        if not -count <= value_index < count:
            bounds = f"[{-count}, {count})"
            raise TransformError(
                f"expected {value_kind} indices in {bounds} for '{op.name}', but got {value_index}",
                op.location,
            )
    indices = [value_index % count for value_index in transform_op.raw_position_list]
    if len(set(indices)) != len(indices):
        raise TransformError(
            f"expected unique {value_kind} indices for '{op.name}', but got {indices}", op.location
        )
    if transform_op.is_all or transform_op.is_inverted:
        return drop_indices(range(count), indices)
    return indices


@applies(GetOperandOp)
def _get_operands(transform_op: GetOperandOp, state: TransformState) -> TransformResults:
    return [
        op.operands[index]
        for op in state.ops(transform_op.target)
        for index in select_indices(transform_op, op, len(op.operands), "operand")
    ]


@applies(GetResultOp)
def _get_results(transform_op: GetResultOp, state: TransformState) -> TransformResults:
    return [
        op.results[index]
        for op in state.ops(transform_op.target)
        for index in select_indices(transform_op, op, len(op.results), "result")
    ]


@applies(GetTypeOp)
def _get_types(transform_op: GetTypeOp, state: TransformState) -> TransformResults:
    return [
        get_element_type_or_self(value.type) if transform_op.elemental else value.type
        for value in state.get_values(transform_op.value)
    ]


@applies(MatchOperationEmptyOp)
def _match_empty(transform_op: MatchOperationEmptyOp, state: TransformState) -> None:
    if state.get_payload_view(transform_op.operand_handle):
        raise TransformError(
            "expected an empty handle, but got a payload op",
            require_single_op(state, transform_op.operand_handle).location,
        )


@applies(MatchOperationNameOp)
def _match_name(transform_op: MatchOperationNameOp, state: TransformState) -> None:
    op = require_single_op(state, transform_op.operand_handle)
    if not any(has_op_name(op, name) for name in transform_op.op_names):
        raise TransformError(
            f"expected one of the ops {list(transform_op.op_names)}, but got '{op.name}'", op.location
        )


@applies(MatchParamCmpIOp)
def _compare_parameters(transform_op: MatchParamCmpIOp, state: TransformState) -> None:
    parameters, references = (
        state.get_parameters(transform_op.param),
        state.get_parameters(transform_op.reference),
    )
    if len(parameters) != len(references):
        raise TransformError(
            f"expected {format_count(len(references), 'parameter')} to match the reference,"
            f" but got {len(parameters)}"
        )
    for lhs, rhs in zip(parameters, references):
        if not (isinstance(lhs, IntegerAttr) and isinstance(rhs, IntegerAttr) and lhs.type is rhs.type):
            raise PyoptError(f"expected integers of the same type, but got {lhs} and {rhs}")
        if not getattr(operator, transform_op.predicate)(lhs.signed, rhs.signed):
            raise TransformError(
                f"expected a parameter that is {transform_op.predicate} {rhs.signed}, but got {lhs.signed}"
            )
