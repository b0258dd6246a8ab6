"""Removes the values that no side effect or visible result depends on, across regions and functions."""

from pyopt.analysis.dataflow.call_graph import CallGraph
from pyopt.analysis.dataflow.liveness import Liveness
from pyopt.dialects import func, ub
from pyopt.dialects.cf import BranchOpInterface
from pyopt.interfaces.control_flow import RegionBranchOpInterface
from pyopt.ir import Op
from pyopt.rewrite import PatternSet, Rewriter
from pyopt.rewrite.greedy import apply_patterns_to_ops
from pyopt.transforms.dead_code import erase_block_arguments
from pyopt.transforms.func.signatures import select_arguments, select_results


def remove_dead_values(root: Op, rewriter: Rewriter, *, canonicalize: bool = True) -> None:
    """Erase the dead ops and block arguments in `root`, and dead arguments and results of private functions.

    func.func private @f(%x: i32, %unused: i32) -> (i32, i32)    ->    func.func private @f(%x: i32) -> i32

    A dead operand that a loop or a conditional forwards becomes `ub.poison`. With `canonicalize`, the
    canonicalization patterns of those ops then remove it.
    """
    calls_by_function = _collect_rewritable_functions(root)
    liveness = Liveness(root, calls_by_function.items())
    live_set = liveness.live
    live_ops = [op for op in root.walk_materialized() if op in live_set]
    dead_ops = [child for op in live_ops for child in op.get_materialized_ops() if child not in live_set]
    # Uses among dead ops may be cyclic, so all are dropped before any op is erased.
    for op in dead_ops:
        for nested_op in op.walk_materialized():
            nested_op.set_operands(())
    poison_ops: list[Op] = []
    for op in live_ops:
        if isinstance(op, BranchOpInterface | func.CallOp | func.ReturnOp):
            continue
        for operand_index, operand in enumerate(op.operands):
            if (use := (op, operand_index)) in liveness.forwarded_operands and use not in live_set:
                poison_ops.append(rewriter.before(op).insert(ub.PoisonOp(result=operand.type)))
                rewriter.set_operand(op, operand_index, poison_ops[-1].results[0])
    for function in calls_by_function:
        function_calls = [call for call in calls_by_function[function] if call in live_set]
        result_count = len(function.function_type.results)
        live_results = {value.index for call in function_calls for value in call.results if value in live_set}
        if len(live_results) < result_count:
            select_results(function, function_calls, sorted(live_results), rewriter)
        live_arguments = [value.index for value in function.body.entry.arguments if value in live_set]
        if len(live_arguments) < len(function.function_type.inputs):
            select_arguments(function, function_calls, live_arguments, rewriter)
    for region in [region for op in live_ops for region in op.regions if region.template_block is None]:
        dead_arguments = {
            block: indices
            for block in region.blocks[1:]
            if (indices := {value.index for value in block.arguments if value not in live_set})
        }
        erase_block_arguments(region, dead_arguments, rewriter)
    for op in dead_ops:
        rewriter.erase(op)
    if canonicalize:
        branch_ops = [
            op
            for op in live_ops[1:]
            if RegionBranchOpInterface.is_implemented_by(op) or op.name == "memref.alloca_scope"
        ]
        apply_patterns_to_ops(branch_ops, PatternSet(with_canonical=True), rewriter)
        for op in poison_ops:
            if op.block is not None and op.is_unused:
                rewriter.erase(op)


def _collect_rewritable_functions(root: Op) -> dict[func.FuncOp, list[Op]]:
    """Return the functions in `root` whose callers and returns are all known, each with its calls."""
    call_graph = CallGraph(root)
    return {
        function: call_ops
        for function, call_ops in call_graph.calls.items()
        if isinstance(function, func.FuncOp)
        and call_graph.has_only_known_calls(function)
        and all(isinstance(call, func.CallOp) for call in call_ops)
        and all(
            block.successors or isinstance(block.last, func.ReturnOp | ub.UnreachableOp)
            for block in function.body.blocks
        )
    }
