"""Finds perfect nests, and copies loops or their bodies, for the sequential loops of any dialect."""

from collections.abc import Callable
from itertools import groupby

from pyopt.dialects.loop_like import SequentialLoop
from pyopt.ir import Block, Value
from pyopt.rewrite import Rewriter
lazy from pyopt.transforms.memref.allocas import share_allocas


def get_perfect_nest[LoopT: SequentialLoop](loop: LoopT) -> list[LoopT]:
    """Return `loop` and the loops of its class that are each the only op in the body of the previous one."""
    band = [loop]
    while isinstance(inner_loop := band[-1].body.first, type(loop)) and inner_loop.next is band[-1].body.last:
        band.append(inner_loop)
    return band


def append_loop_clone[LoopT: SequentialLoop](loop: LoopT, rewriter: Rewriter) -> LoopT:
    """Insert and return a clone of `loop` that takes its results as inits and replaces their uses."""
    cloned_loop = rewriter.after(loop).clone(loop)
    for old_result, new_result in zip(loop.results, cloned_loop.results):
        rewriter.replace_uses(old_result, new_result)
    cloned_loop.set_inits(loop.results)
    rewriter.notify_modified(cloned_loop)
    return cloned_loop


def replicate_body(
    loop: SequentialLoop,
    rewriter: Rewriter,
    factor: int,
    create_shifted_index: Callable[[Rewriter, int], Value],
) -> None:
    """Append `factor - 1` clones of the body of `loop`. `create_shifted_index` creates their indices."""
    share_allocas(loop, rewriter)
    ops, yielded_values = loop.body.body_ops, list(loop.yielded)
    body_builder, iter_values = rewriter.before(loop.body.terminator), yielded_values
    for step_count in range(1, factor):
        mapping = dict(zip(loop.iter_args, iter_values))
        if loop.induction_variable.uses:
            mapping[loop.induction_variable] = create_shifted_index(body_builder, step_count)
        for op in ops:
            body_builder.clone(op, mapping)
        iter_values = [mapping.get(value, value) for value in yielded_values]
    rewriter.set_operands(loop.body.terminator, iter_values)


def jam_body(
    loop: SequentialLoop,
    factor: int,
    create_shifted_index: Callable[[Rewriter, int], Value],
    rewriter: Rewriter,
) -> None:
    """Add `factor - 1` copies of the ops in `loop`, which share its inner loops of the same class.

    `create_shifted_index(builder, k)` creates the induction variable of copy `k`. The step is not changed.
    """
    induction_variable, loop_class = loop.induction_variable, type(loop)
    mappings: dict[int, dict[Value, Value]] = {copy_index: {} for copy_index in range(1, factor)}

    def remap(values: list[Value], builder: Rewriter, copy_index: int) -> list[Value]:
        mapping = mappings[copy_index]
        if induction_variable in values:
            mapping[induction_variable] = create_shifted_index(builder, copy_index)
        return [mapping.get(value, value) for value in values]

    def jam_inner_loop(inner_loop: SequentialLoop) -> None:
        inits, yielded_values = inner_loop.inits, list(inner_loop.yielded)
        carried_values = [*inner_loop.iter_args, *inner_loop.results]
        for copy_index in mappings if inits else ():
            copied_values = inner_loop.add_iter_args(
                rewriter, remap(inits, rewriter.before(inner_loop), copy_index)
            )
            mappings[copy_index].update(
                zip(carried_values, [*copied_values, *inner_loop.results[-len(copied_values) :]])
            )
        jam_block(inner_loop.body)
        builder = rewriter.before(inner_loop.body.terminator)
        copied_values = [
            value for copy_index in mappings for value in remap(yielded_values, builder, copy_index)
        ]
        rewriter.set_operands(inner_loop.body.terminator, [*yielded_values, *copied_values])

    def jam_block(block: Block) -> None:
        for _, op_group in groupby(block.body_ops, lambda op: isinstance(op, loop_class) and op):
            ops = list(op_group)
            if isinstance(ops[0], loop_class):
                jam_inner_loop(ops[0])
                continue
            builder = rewriter.after(ops[-1])
            operands = [
                value for op in ops for nested_op in op.walk_materialized() for value in nested_op.operands
            ]
            for copy_index, mapping in mappings.items():
                remap(operands, builder, copy_index)
                for op in ops:
                    builder.clone(op, mapping)

    jam_block(loop.body)
