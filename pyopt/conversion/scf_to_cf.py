"""Lowers structured control flow to branches.

    scf.for %i = %a to %b step %s { body }

becomes

      cf.br ^header(%a)
    ^header(%i: index):
      %in_range = arith.cmpi slt, %i, %b
      cf.cond_br %in_range, ^body, ^end
    ^body:
      body
      %next = arith.addi %i, %s
      cf.br ^header(%next)
    ^end:
"""

from collections.abc import Callable, Sequence
from typing import Any

from pyopt.dialects import arith, cf, memref, scf
from pyopt.ir import (
    Attribute,
    Block,
    BlockArgument,
    IntegerAttr,
    IntegerType,
    Op,
    Region,
    TransformError,
    Value,
    i1,
    i64,
)
from pyopt.ir.fields import interned_segment_sizes
from pyopt.ir.op_interface import OpTable
from pyopt.rewrite import Rewriter
from pyopt.rewrite.conversion import change_op_class
from pyopt.transforms.memref.allocas import allocates_on_stack
lazy from pyopt.transforms.memref.stack_frames import bound_stack_usage, lower_alloca_scope
lazy from pyopt.transforms.scf.forall import (
    convert_forall_to_for,
    convert_forall_to_parallel,
    convert_parallel_to_for,
)

_LOWERINGS: OpTable[Callable[[Any, Rewriter], None]] = OpTable(
    "convert-scf-to-cf", "pyopt.conversion.{}_to_cf"
)
_SIGNED_LESS_THAN, _UNSIGNED_LESS_THAN = {"predicate": "slt"}, {"predicate": "ult"}


def lower_scf(root: Op, rewriter: Rewriter) -> None:
    """Lower the scf ops under `root` to cf, or raise `TransformError` before any edit."""
    ops = root.walk_materialized()
    has_allocas = any(map(allocates_on_stack, ops))
    ops = [op for op in ops if op.regions]
    for op in ops:
        _check_lowerable(op)
    for op in ops:
        if isinstance(op, scf.ForallOp) and not op.rank:
            convert_forall_to_for(op, rewriter)
        elif isinstance(op, scf.ForallOp):
            op = convert_forall_to_parallel(op, rewriter)
        if isinstance(op, scf.ParallelOp):
            convert_parallel_to_for(op, rewriter.before(op))
    if has_allocas:
        bound_stack_usage(root, rewriter)
    ops = [op for op in root.walk_materialized_post_order() if op.regions]
    for op in ops:
        # A `memref.alloca_scope` has a single block, so it cannot contain branches.
        if isinstance(op, memref.AllocaScopeOp) and any(
            _LOWERINGS[type(nested_op)] for nested_op in op.body.entry.ops
        ):
            lower_alloca_scope(op, rewriter)
    # Last and outermost first, so that each op and each block is moved once.
    for op in reversed(ops):
        if lowering := _LOWERINGS[type(op)]:
            lowering(op, rewriter)


def _check_lowerable(op: Op) -> None:
    if not (_LOWERINGS[type(op)] or isinstance(op, (scf.ParallelOp, scf.ForallOp))):
        return
    if isinstance(op, scf.ForallOp) and op.results:
        raise TransformError("cannot lower an 'scf.forall' on tensors; bufferize it first", op.location)
    parent = op.parent
    while isinstance(parent, memref.AllocaScopeOp):
        parent = parent.parent
    assert parent is not None
    if parent.dialect != "scf" and parent.declaration.regions[0].blocks != "any":
        message = (
            f"cannot lower '{op.name}' inside '{parent.name}', which holds only one block; lower that first"
        )
        raise TransformError(message, op.location)


def _split_after(op: Op, rewriter: Rewriter) -> Block:
    assert op.next is not None, "a structured op is never the last of its block"
    return rewriter.split_block(op.next)


def _inline_before(region: Region, exit_block: Block, rewriter: Rewriter) -> Block:
    """Move the blocks of `region` before `exit_block`, and return its entry block."""
    assert exit_block.region is not None
    entry_block = region.entry
    rewriter.move_blocks(region, exit_block.region, exit_block.region.get_block_index(exit_block))
    return entry_block


def _inline_and_branch(region: Region, exit_block: Block, rewriter: Rewriter) -> Block:
    """Like `_inline_before`, and replace each `scf.yield` with a branch to `exit_block`."""
    for block in region.blocks:
        if isinstance(terminator := block.terminator, scf.YieldOp):
            _convert_yield(terminator, exit_block, rewriter)
    return _inline_before(region, exit_block, rewriter)


def _convert_yield(yield_op: Op, block: Block, rewriter: Rewriter, loop: Op | None = None) -> None:
    """Turn `yield_op` into a branch to `block`. If it is the back edge of `loop`, it is annotated."""
    yield_op.successors = [block]
    yield_op.attributes = _get_loop_annotations(loop) if loop and loop.attributes else {}
    change_op_class(yield_op, cf.BranchOp, yield_op.properties, rewriter)


def _build_branch(block: Block, arguments: Sequence[Value] = ()) -> Op:
    return cf.BranchOp.create(list(arguments), (), {}, {}, successors=[block])


def _build_cond_branch(
    condition: Value, true_block: Block, false_block: Block, arguments: Sequence[Value] = ()
) -> Op:
    """Return a branch on `condition` that passes `arguments` to `true_block`."""
    segments = interned_segment_sizes[1, len(arguments), 0]
    return cf.CondBranchOp.create(
        [condition, *arguments], (), {}, {}, (), [true_block, false_block], segments
    )


def _replace_with_branch(op: Op, branch: Op, results: list[Value], rewriter: Rewriter) -> None:
    rewriter.before(op).insert(branch)
    rewriter.replace(op, results)


def _get_loop_annotations(loop: Op) -> dict[str, Attribute]:
    """Return the LLVM attributes of `loop`, which belong on its back edge."""
    return {key: value for key, value in loop.attributes.items() if key.startswith("llvm.")}


def _create_header_block(region: Region) -> Block:
    """Insert and return a new entry block of `region`, which takes over the arguments of the old one."""
    body, header_block = region.entry, region.insert(Block(), 0)
    header_block.arguments, body.arguments = body.arguments, []
    for argument in header_block.arguments:
        assert isinstance(argument, BlockArgument)
        argument.block = header_block
    return header_block


def _may_overflow(op: scf.ForOp) -> bool:
    """Return whether the last increment of `op` may wrap around. That of an `index` is assumed not to."""
    if not isinstance(induction_type := op.step.type, IntegerType):
        return False
    upper_bound, step = op.upper_bound.constant, op.step.constant
    if not isinstance(step, IntegerAttr):
        return True
    limit = 1 << (induction_type.width - (not op.unsigned_cmp))
    if not isinstance(upper_bound, IntegerAttr):
        return step.unsigned != 1
    return (upper_bound.unsigned if op.unsigned_cmp else upper_bound.signed) + step.unsigned > limit


def _lower_for(op: scf.ForOp, rewriter: Rewriter) -> None:
    exit_block, region = _split_after(op, rewriter), op.region
    lower_bound, upper_bound, step, *inits = op.operands
    body, yield_op = region.entry, region.blocks[-1].terminator
    header_block = _create_header_block(region)
    induction_variable, *iter_args = header_block.arguments
    if _may_overflow(op):
        latch_rewriter = rewriter.before(yield_op)
        distance = latch_rewriter.value(arith.SubIOp(upper_bound, induction_variable))
        step = latch_rewriter.value(arith.MinUIOp(step, distance))
    increment = arith.AddIOp.create([induction_variable, step], (step.type,), {}, {})
    yield_op.set_operands(rewriter.before(yield_op).insert(increment).results + yield_op.operands)
    _convert_yield(yield_op, header_block, rewriter, op)
    _inline_before(region, exit_block, rewriter)
    header_rewriter = rewriter.before(op).at_end(header_block)
    properties = _UNSIGNED_LESS_THAN if op.unsigned_cmp else _SIGNED_LESS_THAN
    comparison = arith.CmpIOp.create([induction_variable, upper_bound], (i1,), properties, {})
    header_rewriter.insert(_build_cond_branch(header_rewriter.value(comparison), body, exit_block))
    _replace_with_branch(op, _build_branch(header_block, [lower_bound, *inits]), iter_args, rewriter)


def _lower_if(op: scf.IfOp, rewriter: Rewriter) -> None:
    exit_block = join_block = _split_after(op, rewriter)
    if op.results:
        join_block = Block(op.result_types, op.location)
        _inline_before(Region(join_block), exit_block, rewriter)
        rewriter.at_end(join_block).insert(_build_branch(exit_block))
    then_block, else_block = [
        _inline_and_branch(region, join_block, rewriter) if region.blocks else join_block
        for region in op.regions
    ]
    _replace_with_branch(
        op, _build_cond_branch(op.condition, then_block, else_block), join_block.arguments, rewriter
    )


def _lower_while(op: scf.WhileOp, rewriter: Rewriter) -> None:
    exit_block, before_block, after_block = _split_after(op, rewriter), op.before.entry, op.after.entry
    condition_op, yield_op = op.before.blocks[-1].terminator, op.after.blocks[-1].terminator
    condition, *forwarded_values = condition_op.operands
    only_forwards = after_block.first is yield_op and yield_op.operands == after_block.arguments
    branch = _build_cond_branch(
        condition, before_block if only_forwards else after_block, exit_block, forwarded_values
    )
    if only_forwards:
        branch.attributes |= _get_loop_annotations(op)
    rewriter.before(condition_op).replace_with(condition_op, branch)
    _inline_before(op.before, exit_block, rewriter)
    if not only_forwards:
        _convert_yield(yield_op, before_block, rewriter, op)
        _inline_before(op.after, exit_block, rewriter)
    _replace_with_branch(op, _build_branch(before_block, op.inits), forwarded_values, rewriter)


def _create_exit_block(op: Op, rewriter: Rewriter) -> Block:
    """Split the block after `op`, and return the new block, with one argument for each result of `op`."""
    exit_block = _split_after(op, rewriter)
    for result in op.results:
        exit_block.add_argument(result.type, op.location)
    return exit_block


def _lower_execute_region(op: scf.ExecuteRegionOp, rewriter: Rewriter) -> None:
    exit_block = _create_exit_block(op, rewriter)
    _replace_with_branch(
        op,
        _build_branch(_inline_and_branch(op.region, exit_block, rewriter)),
        exit_block.arguments,
        rewriter,
    )


def _lower_index_switch(op: scf.IndexSwitchOp, rewriter: Rewriter) -> None:
    exit_block = _create_exit_block(op, rewriter)
    *case_blocks, default_block = [
        _inline_and_branch(region, exit_block, rewriter) for region in (*op.case_regions, op.default_region)
    ]
    flag = rewriter.before(op).value(arith.IndexCastOp(op.arg, result=i64))
    switch_op = cf.SwitchOp.build(
        flag,
        (default_block, []),
        [(case_value, (case_block, [])) for case_value, case_block in zip(op.cases, case_blocks)],
    )
    _replace_with_branch(op, switch_op, exit_block.arguments, rewriter)


_LOWERINGS.add_entry(scf.ForOp, _lower_for)
_LOWERINGS.add_entry(scf.IfOp, _lower_if)
_LOWERINGS.add_entry(scf.WhileOp, _lower_while)
_LOWERINGS.add_entry(scf.ExecuteRegionOp, _lower_execute_region)
_LOWERINGS.add_entry(scf.IndexSwitchOp, _lower_index_switch)
