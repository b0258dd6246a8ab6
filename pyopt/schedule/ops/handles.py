"""Adapters of the transform ops that cast, merge, split and filter handles."""

from pyopt.dialects.transform.handles import (
    CastOp,
    MergeHandlesOp,
    NumAssociationsOp,
    ParamConstantOp,
    ReplicateOp,
    SelectOp,
    SplitHandleOp,
)
from pyopt.dialects.transform.types import can_hold_entity, has_op_name
from pyopt.ir import IntegerAttr, Op, TransformError
from pyopt.ir.diagnostics import format_count
from pyopt.schedule import ApplicationSite, TransformResults, TransformState, applies, applies_to_each
from pyopt.schedule.interpreter import check_handle_size


@applies_to_each(CastOp)
def _apply_cast(transform_op: CastOp, op: Op, site: ApplicationSite) -> TransformResults:
    if not can_hold_entity(transform_op.output.type, op):
        raise TransformError(f"a handle of type {transform_op.output.type} cannot hold a '{op.name}' op")
    return op


@applies(MergeHandlesOp)
def _apply_merge_handles(transform_op: MergeHandlesOp, state: TransformState) -> TransformResults:
    check_handle_size(
        sum([len(state.get_payload_view(handle)) for handle in transform_op.handles]), transform_op.location
    )
    payload = [entity for handle in transform_op.handles for entity in state.get_payload_view(handle)]
    return list(dict.fromkeys(payload)) if transform_op.deduplicate else payload


@applies(SplitHandleOp)
def _apply_split_handle(transform_op: SplitHandleOp, state: TransformState) -> TransformResults:
    payload, result_count = state.get_payload(transform_op.handle), len(transform_op.results)
    allows_fewer = not transform_op.fail_on_payload_too_small or (
        transform_op.pass_through_empty_handle and not payload
    )
    if (len(payload) > result_count and transform_op.overflow_result is None) or (
        len(payload) < result_count and not allows_fewer
    ):
        raise TransformError(
            f"expected the handle to hold {format_count(result_count, 'element')}, but got {len(payload)}"
        )
    result_payloads = [payload[result_index : result_index + 1] for result_index in range(result_count)]
    if transform_op.overflow_result is not None:
        result_payloads[transform_op.overflow_result] += payload[result_count:]
    return tuple(result_payloads)


@applies(ReplicateOp)
def _apply_replicate(transform_op: ReplicateOp, state: TransformState) -> TransformResults:
    repeat_count = len(state.get_payload_view(transform_op.pattern))
    for handle in transform_op.handles:
        check_handle_size(repeat_count * len(state.get_payload_view(handle)), transform_op.location)
    return tuple([state.get_payload(handle) * repeat_count for handle in transform_op.handles])


@applies(SelectOp)
def _apply_select(transform_op: SelectOp, state: TransformState) -> TransformResults:
    return [op for op in state.ops(transform_op.target) if has_op_name(op, transform_op.op_name)]


@applies(NumAssociationsOp)
def _apply_num_associations(transform_op: NumAssociationsOp, state: TransformState) -> TransformResults:
    return IntegerAttr(len(state.get_payload_view(transform_op.handle)))


@applies(ParamConstantOp)
def _apply_param_constant(transform_op: ParamConstantOp, state: TransformState) -> TransformResults:
    return transform_op.value
