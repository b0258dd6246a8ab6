"""Canonicalization patterns for the successor operands and successor inputs of all scf region branch ops."""

from collections.abc import Sequence

from pyopt.dialects.indexing_utils import drop_indices
from pyopt.dialects.loop_like import erase_results
from pyopt.dialects.scf import ExecuteRegionOp, ForOp, IfOp, IndexSwitchOp, WhileOp
from pyopt.ir import Op, Value
from pyopt.rewrite import Rewriter, canonical
lazy from pyopt.interfaces.control_flow import RegionBranchOpInterface, RegionEdgeGroup

_REGION_BRANCH_OPS = (ExecuteRegionOp, ForOp, IfOp, IndexSwitchOp, WhileOp)


def _get_edge_groups(op: Op) -> Sequence[RegionEdgeGroup]:
    model = RegionBranchOpInterface.get(op)
    return model.get_edge_groups() if model else ()


def _erase_tied_values(edge_group: RegionEdgeGroup, indices: Sequence[int], rewriter: Rewriter) -> None:
    """Erase the successor operands and successor inputs of `edge_group` at `indices`."""
    for op, start_index in edge_group.predecessors:
        rewriter.set_operands(op, drop_indices(op.operands, [start_index + i for i in indices]))
    for owner, start_index in edge_group.successors:
        if isinstance(owner, Op):
            erase_results(owner, indices)
        else:
            owner.erase_arguments([start_index + i for i in indices])


def _compute_reaching_values(operands_by_input: dict[Value, tuple[Value, ...]]) -> dict[Value, Value | None]:
    """Map each key of `operands_by_input` to the only other value that reaches it, or to `None` if several
    do.
    """
    inputs_by_operand: dict[Value, list[Value]] = {}
    for successor_input, successor_operands in operands_by_input.items():
        for value in successor_operands:
            inputs_by_operand.setdefault(value, []).append(successor_input)
    reaching_values: dict[Value, Value | None] = {}
    worklist: list[tuple[Value, Value | None]] = [
        (value, value) for value in inputs_by_operand if value not in operands_by_input
    ]
    for value, reaching_value in worklist:
        for target_input in inputs_by_operand.get(value, ()):
            if target_input not in reaching_values or reaching_values[target_input] not in (
                reaching_value,
                None,
            ):
                reaching_values[target_input] = None if target_input in reaching_values else reaching_value
                worklist.append((target_input, reaching_values[target_input]))
    return reaching_values


def _computes_all_yielded_values(loop: ForOp) -> bool:
    """Return whether ops in the body define all yielded values, so two values reach each iter arg."""
    body = loop.body
    return all(value.op is not None and value.op.block is body for value in body.terminator.operands)


@canonical(*_REGION_BRANCH_OPS, benefit=2)
def forward_unique_reaching_values(op: Op, rewriter: Rewriter) -> bool:
    """Replace each successor input of `op` by its unique reaching value, if that is defined above `op`."""
    if not op.results and not isinstance(op, WhileOp):
        return False
    if isinstance(op, ForOp) and _computes_all_yielded_values(op):
        return False
    operands_by_input = {
        value: successor_operands
        for edge_group in _get_edge_groups(op)
        for successor_operands, successor_inputs in edge_group.tied_values
        for value in successor_inputs
    }
    has_changed = False
    for successor_input, reaching_value in _compute_reaching_values(operands_by_input).items():
        if successor_input.uses and reaching_value is not None and not op.contains(reaching_value):
            rewriter.replace_uses(successor_input, reaching_value)
            has_changed = True
    if has_changed:
        # Remove them now; otherwise each nesting level forwards the dead uses of all inner levels.
        remove_dead_successor_inputs.apply(op, rewriter)
    return has_changed


@canonical(*_REGION_BRANCH_OPS, benefit=2)
def merge_duplicate_successor_inputs(op: Op, rewriter: Rewriter) -> bool:
    """Merge the successor inputs of `op` that have the same successor operands on every edge."""
    if len(op.results) < 2 and not isinstance(op, WhileOp):
        return False
    has_changed = False
    for edge_group in _get_edge_groups(op):
        first_inputs: dict[tuple[Value, ...], tuple[Value, ...]] = {}
        for successor_operands, successor_inputs in edge_group.tied_values:
            for old_input, new_input in zip(
                successor_inputs, first_inputs.setdefault(successor_operands, successor_inputs)
            ):
                if old_input is not new_input and old_input.uses:
                    rewriter.replace_uses(old_input, new_input)
                    has_changed = True
    return has_changed


@canonical(*_REGION_BRANCH_OPS, benefit=2)
def remove_dead_successor_inputs(op: Op, rewriter: Rewriter) -> bool:
    # Only `scf.while` has successor inputs that are not tied to a result.
    if not isinstance(op, WhileOp) and all(result.uses for result in op.results):
        return False
    for edge_group in _get_edge_groups(op):
        indexed_values = enumerate(edge_group.tied_values)
        if dead_indices := [
            i
            for i, (_, successor_inputs) in indexed_values
            if not any(value.uses for value in successor_inputs)
        ]:
            _erase_tied_values(edge_group, dead_indices, rewriter)
            rewriter.notify_modified(op)
            return True
    return False
