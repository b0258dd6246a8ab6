"""Canonicalization patterns of the cf dialect."""

from pyopt.dialects import arith, cf, ub
from pyopt.dialects.cf import Edge
from pyopt.ir import Block, Op, i1
from pyopt.rewrite import Rewriter, canonical
lazy from pyopt.transforms.utils.predecessors import get_unique_branch_into


def _replace_with_branch(op: Op, edge: Edge, rewriter: Rewriter) -> bool:
    rewriter.replace_with(op, cf.BranchOp(edge[1], dest=edge[0]))
    return True


def _get_single_incoming_edge(block: Block | None, rewriter: Rewriter) -> tuple[Op, int] | None:
    """Return the branch op and the successor index of the only edge into `block`, or `None`."""
    if block is None or (branch := get_unique_branch_into(block, rewriter)) is None or branch.block is block:
        return None
    return (branch, branch.successors.index(block)) if branch.successors.count(block) == 1 else None


@canonical(cf.AssertOp)
def drop_true_assertion(op: cf.AssertOp, rewriter: Rewriter) -> bool:
    if arith.constant_int(op.arg) != 1:
        return False
    rewriter.erase(op)
    return True


@canonical(cf.BranchOp)
def merge_into_predecessor(op: cf.BranchOp, rewriter: Rewriter) -> bool:
    block, target, values = op.block, op.dest, op.dest_operands
    # An unreachable cycle can pass a block its own values.
    if (
        block is None
        or not _get_single_incoming_edge(target, rewriter)
        or any(value.block is target for value in values)
    ):
        return False
    rewriter.erase(op)
    rewriter.at_end(block).inline_block(target, values)
    return True


def _get_pass_through_branch(block: Block) -> cf.BranchOp | None:
    """Return the only op of `block` if it is a branch and no other op uses the block arguments, or `None`."""
    branch = block.first
    if isinstance(branch, cf.BranchOp):
        if all(user is branch for argument in block.arguments for user, _ in argument.uses):
            return branch
    return None


def _collapse_edge(edge: Edge) -> Edge:
    """Return the edge that skips the pass-through blocks after `edge`, or `edge` if they form a cycle."""
    block, values = edge
    visited_blocks = {block}
    while branch := _get_pass_through_branch(block):
        argument_mapping = dict(zip(block.arguments, values))
        block, values = branch.dest, [argument_mapping.get(value, value) for value in branch.dest_operands]
        if block in visited_blocks:
            return edge
        visited_blocks.add(block)
    return block, values


@canonical(cf.CondBranchOp)
def fold_known_condition(op: cf.CondBranchOp, rewriter: Rewriter) -> bool:
    """Replace `op` by a `cf.br` if its condition is constant, or is tested by the single predecessor."""
    if (condition := arith.constant_int(op.condition)) is not None:
        return _replace_with_branch(op, op.edges[1 - condition], rewriter)
    predecessor_branch, successor_index = _get_single_incoming_edge(op.block, rewriter) or (None, 0)
    if isinstance(predecessor_branch, cf.CondBranchOp) and predecessor_branch.condition is op.condition:
        return _replace_with_branch(op, op.edges[successor_index], rewriter)
    return False


@canonical(cf.BranchOp, cf.CondBranchOp, cf.SwitchOp)
def skip_pass_through_blocks(op: cf.BranchOpInterface, rewriter: Rewriter) -> bool:
    edges = [_collapse_edge(edge) for edge in op.edges]
    if [block for block, _ in edges] == list(op.successors):
        return False
    op.set_edges(edges)
    rewriter.notify_modified(op)
    return True


@canonical(cf.CondBranchOp)
def merge_identical_successors(op: cf.CondBranchOp, rewriter: Rewriter) -> bool:
    """Rewrite `op` from `cond_br %c, ^a(%x), ^a(%y)` to `br ^a(select %c, %x, %y)`."""
    (block, true_operands), (false_block, false_operands) = op.edges
    if block is not false_block or (
        true_operands != false_operands and get_unique_branch_into(block, rewriter) is None
    ):
        return False
    values = [
        true_value
        if true_value is false_value
        else rewriter.value(arith.SelectOp(op.condition, true_value, false_value))
        for true_value, false_value in zip(true_operands, false_operands)
    ]
    return _replace_with_branch(op, (block, values), rewriter)


@canonical(cf.CondBranchOp)
def propagate_condition(op: cf.CondBranchOp, rewriter: Rewriter) -> bool:
    """Replace the condition of `op` by a constant in each successor that has a single incoming edge."""
    has_changed = False
    for block, condition_value in zip(op.successors, (1, 0)):
        if _get_single_incoming_edge(block, rewriter):
            users = {user for user in block.ops if op.condition in user.operands}
            if users:
                constant = rewriter.value(arith.ConstantOp.build(condition_value, i1))
                rewriter.replace_uses(op.condition, constant, users.__contains__)
                has_changed = True
    return has_changed


@canonical(cf.CondBranchOp)
def drop_unreachable_successor(op: cf.CondBranchOp, rewriter: Rewriter) -> bool:
    for block, other_edge in zip(op.successors, reversed(op.edges)):
        if isinstance(block.first, ub.UnreachableOp):
            return _replace_with_branch(op, other_edge, rewriter)
    return False


@canonical(cf.SwitchOp, benefit=2)
def simplify_switch(op: cf.SwitchOp, rewriter: Rewriter) -> bool:
    """Remove the cases of `op` that are unreachable or equal the default; use `cf.br` for a single edge."""
    default_edge, cases = op.edges[0], op.cases
    flag_value, excluded_values = arith.constant_int(op.flag), set[int]()
    predecessor_branch, successor_index = _get_single_incoming_edge(op.block, rewriter) or (None, 0)
    if (
        flag_value is None
        and isinstance(predecessor_branch, cf.SwitchOp)
        and predecessor_branch.flag is op.flag
    ):
        if successor_index:
            flag_value = predecessor_branch.cases[successor_index - 1][0]
        else:
            excluded_values = {case_value for case_value, _ in predecessor_branch.cases}
    first_cases = dict(reversed(cases))
    if flag_value is not None:
        return _replace_with_branch(op, first_cases.get(flag_value, default_edge), rewriter)
    remaining_cases = [
        (case_value, edge)
        for case_value, edge in cases
        if first_cases[case_value] != default_edge and case_value not in excluded_values
    ]
    if not remaining_cases:
        return _replace_with_branch(op, default_edge, rewriter)
    if len(remaining_cases) < len(cases):
        rewriter.replace_with(op, cf.SwitchOp.build(op.flag, default_edge, remaining_cases))
    return len(remaining_cases) < len(cases)
