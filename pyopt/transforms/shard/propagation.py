"""Sharding propagation: selects between the greedy plan and the plan of the whole-function search."""

import math
from collections.abc import Sequence

from pyopt.dialects import func
from pyopt.dialects.shard.signatures import get_annotated_functions, get_annotated_sharding, get_shard_ops
from pyopt.ir import Op, PyoptError
from pyopt.ir.symbols import SymbolTableCollection
from pyopt.rewrite import Rewriter
from pyopt.transforms.shard.calls import CallIndex, inline_tensor_calls
from pyopt.transforms.shard.greedy_propagation import annotate_greedily
from pyopt.transforms.shard.layouts import GridTable
from pyopt.transforms.shard.partitioning import count_received_elements
lazy from pyopt.transforms.shard.global_propagation import annotate_globally


def propagate_shardings(root: Op, rewriter: Rewriter, directions: Sequence[str] | None = None) -> None:
    """Annotate the operands and results of the ops of each annotated function in `root`, or of `root`.

        %a = shard.shard %x to %rows          %a = shard.shard %x to %rows
        %r = math.exp %a                =>    %b = shard.shard %a to %rows annotate_for_users
                                              %e = math.exp %b
                                              %r = shard.shard %e to %rows

    With `directions`, there is one greedy traversal for each. Without, the shardings minimize the
    communication of the whole function, and the greedy result is kept if it communicates no more.
    """
    functions, symbols = get_annotated_functions(root), SymbolTableCollection()
    for function in functions:
        for shard_op in get_shard_ops(function):
            get_annotated_sharding(shard_op)  # Raises for an unknown sharding, before any IR mutation.
    call_index = rewriter.get_cached_analysis(CallIndex)
    # All searches precede the edits, so that a caller sees only the user's annotations of its callees.
    cloned_functions = [
        None if directions else _find_cheaper_plan(function, call_index.is_called(function), symbols)
        for function in functions
    ]
    for function, cloned_function in zip(functions, cloned_functions):
        if cloned_function is None:
            annotate_greedily(function, GridTable(function, symbols), rewriter, directions)
        else:
            for block in reversed(function.body.blocks[:]):
                rewriter.erase_block(block)
            rewriter.move_blocks(cloned_function.body, function.body)


def _find_cheaper_plan(
    function: func.FuncOp, is_called: bool, symbols: SymbolTableCollection
) -> func.FuncOp | None:
    """Return an annotated clone of `function` that communicates less than the greedy plan, or `None`."""
    grids, greedy_clone = GridTable(function, symbols), function.clone()
    annotate_greedily(greedy_clone, grids, Rewriter())
    try:
        greedy_cost: float = count_received_elements(greedy_clone, is_called, grids)
        greedy_clone.erase()  # Frees it, although the garbage collector is disabled.
        cloned_function = function.clone()
        if any(map(get_shard_ops, inline_tensor_calls(cloned_function, function, symbols))):
            greedy_cost = math.inf  # The count omits the collectives of the callees.
        if greedy_cost and annotate_globally(cloned_function, is_called, grids):
            if count_received_elements(cloned_function, is_called, grids) < greedy_cost:
                return cloned_function
        cloned_function.erase()
        return None
    except PyoptError:
        # Propagation accepts annotations that cannot be partitioned. Partitioning reports them.
        return None
