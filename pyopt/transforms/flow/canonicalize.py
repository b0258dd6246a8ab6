"""Folds and canonicalization patterns of flow dispatches, which remove operands and results."""

from collections.abc import Collection

from pyopt.dialects import flow, tensor
from pyopt.dialects.indexing_utils import drop_indices
from pyopt.dialects.iree_tensor_ext import READ_ONLY, READ_WRITE, WRITE_ONLY, DispatchTensorType, StoreOp
from pyopt.ir import FloatAttr, IntegerAttr, Value
from pyopt.rewrite import Rewriter, canonical, register_fold
from pyopt.transforms.tensor.casts import recreate_op


@register_fold(tensor.DimOp)
def fold_dim_of_dispatch(op: tensor.DimOp) -> Value | bool:
    if not isinstance(dispatch_op := op.source.op, flow.WorkgroupsOp | flow.RegionOp) or op.dimension is None:
        return False
    return (
        isinstance(size := flow.get_result_sizes(dispatch_op, op.source.index)[op.dimension], Value) and size
    )


def _flatten_remaining(value_lists: list[list[Value]], dropped_indices: Collection[int]) -> list[Value]:
    return [value for values in drop_indices(value_lists, dropped_indices) for value in values]


def _encode_tied_operands(tied_indices: list[int | None]) -> list[int]:
    return (
        [flow.UNTIED if tied_index is None else tied_index for tied_index in tied_indices]
        if set(tied_indices) - {None}
        else []
    )


@canonical(flow.WorkgroupsOp)
def remove_redundant_operands(op: flow.WorkgroupsOp, rewriter: Rewriter) -> bool:
    """Remove the unused and duplicate operands of `op`, and inline scalar constant operands into its body."""
    body, tied_indices, operands = op.body.entry, op.tied_operand_indices, op.arguments
    first_arguments: dict[Value, Value] = {}
    dropped_indices = set()
    for operand_index, (operand, argument) in enumerate(zip(operands, body.arguments)):
        if operand_index in tied_indices:
            continue
        if argument.uses and isinstance(constant := operand.constant, IntegerAttr | FloatAttr):
            rewriter.replace_uses(argument, rewriter.at_start(body).create_constant(constant, operand.type))
        if argument.uses and first_arguments.setdefault(operand, argument) is not argument:
            rewriter.replace_uses(argument, first_arguments[operand])
        if not argument.uses:
            dropped_indices.add(operand_index)
    if not dropped_indices:
        return False
    body.erase_arguments(dropped_indices)
    remaining_indices = drop_indices(range(len(operands)), dropped_indices)
    rewriter.update(
        op,
        arguments=drop_indices(operands, dropped_indices),
        argument_dims=_flatten_remaining(flow.split_dims(operands, op.argument_dims), dropped_indices),
        tied_operands=_encode_tied_operands(
            [
                None if tied_index is None else remaining_indices.index(tied_index)
                for tied_index in tied_indices
            ]
        ),
    )
    return True


def _is_only_stored_to(argument: Value) -> bool:
    return all(isinstance(user, StoreOp) for user in argument.users)


def _set_access(argument: Value, access: str) -> None:
    argument.type = DispatchTensorType(access, argument.type_as(DispatchTensorType).tensor)


@canonical(flow.WorkgroupsOp)
def drop_unused_results(op: flow.WorkgroupsOp, rewriter: Rewriter) -> bool:
    arguments, tied_indices = op.result_arguments, op.tied_operand_indices
    dropped_indices = [
        result_index
        for result_index, result in enumerate(op.results)
        if not result.uses and _is_only_stored_to(arguments[result_index])
    ]
    if not dropped_indices:
        return False
    for result_index in dropped_indices:
        for store in arguments[result_index].users:
            rewriter.erase(store)
        _set_access(arguments[result_index], READ_ONLY)
    op.body.entry.erase_arguments(
        [
            arguments[result_index].index
            for result_index in dropped_indices
            if tied_indices[result_index] is None
        ]
    )
    new_op = recreate_op(
        op,
        drop_indices(op.result_types, dropped_indices),
        result_dims=_flatten_remaining(flow.split_dims(op.results, op.result_dims), dropped_indices),
        tied_operands=_encode_tied_operands(drop_indices(tied_indices, dropped_indices)),
    )
    for old_result, new_result in zip(
        drop_indices(op.results, dropped_indices), rewriter.insert(new_op).results
    ):
        rewriter.replace_uses(old_result, new_result)
    rewriter.replace(op, op.results, replacement_op=new_op)
    return True


@canonical(flow.WorkgroupsOp)
def mark_results_write_only(op: flow.WorkgroupsOp, rewriter: Rewriter) -> bool:
    for argument in op.result_arguments:
        if argument.type_as(DispatchTensorType).access == READ_WRITE and _is_only_stored_to(argument):
            _set_access(argument, WRITE_ONLY)
            rewriter.notify_modified(op)
            return True
    return False
