"""The lowering of `tosa.cond_if`, `tosa.while_loop` and `tosa.scatter` to the scf dialect."""

from collections.abc import Sequence

from pyopt.conversion.tosa_common.builder import Builder
from pyopt.conversion.tosa_common.driver import LoweringTable, check_numeric_types
from pyopt.dialects import scf, tensor, tosa
from pyopt.ir import Block, Op, Region, TensorType, Type, Value, index
from pyopt.rewrite import Rewriter
from pyopt.transforms.utils.shapes import create_cast_if_needed


def _check_op(op: Op) -> None:
    if isinstance(op, tosa.ScatterOp):
        check_numeric_types(op)


_table = LoweringTable(_check_op)


def _cast_values(rewriter: Rewriter, values: Sequence[Value], target_types: Sequence[Type]) -> list[Value]:
    return [
        create_cast_if_needed(rewriter, value, value_type) for value, value_type in zip(values, target_types)
    ]


def _inline_graph(rewriter: Rewriter, graph: Region, arguments: Sequence[Value]) -> list[Value]:
    """Move the ops of `graph`, applied to `arguments`, to `rewriter`, and return the yielded values."""
    return rewriter.inline_body(graph.entry, _cast_values(rewriter, arguments, graph.entry.argument_types))


def _extract_condition(builder: Builder, condition: Value) -> Value:
    if not isinstance(condition.type, TensorType):
        # It has one element, but may have any rank.
        shape = builder.create_constant(1, TensorType([1], index))
        result_type = TensorType([1], tosa.get_element_type(condition))
        condition = builder("tensor.reshape", condition, shape, result=result_type)
    return builder(
        "tensor.extract", condition, builder.create_constants([0] * condition.type_as(TensorType).rank)
    )


@_table.register(tosa.IfOp)
def _lower_if(builder: Builder, op: tosa.IfOp) -> list[Value]:
    condition = _extract_condition(builder, op.condition)
    branch = builder.rewriter.insert(
        scf.IfOp(condition, then_region=Region(Block()), else_region=Region(Block()), outputs=op.result_types)
    )
    for graph, region in zip(op.regions, branch.regions):
        rewriter = builder.rewriter.at_end(region.entry)
        rewriter.insert(
            scf.YieldOp(_cast_values(rewriter, _inline_graph(rewriter, graph, op.inputs), op.result_types))
        )
    return branch.results


@_table.register(tosa.WhileOp)
def _lower_while(builder: Builder, op: tosa.WhileOp) -> list[Value]:
    argument_types = op.after.entry.argument_types
    before_block, after_block = Block(argument_types), Block(argument_types)
    inits = _cast_values(builder.rewriter, op.inits, argument_types)
    loop = builder.rewriter.insert(
        scf.WhileOp(inits, outputs=argument_types, before=Region(before_block), after=Region(after_block))
    )
    rewriter = builder.rewriter.at_end(before_block)
    (condition,) = _inline_graph(rewriter, op.before, before_block.arguments)
    rewriter.insert(scf.ConditionOp(_extract_condition(Builder(rewriter), condition), before_block.arguments))
    rewriter = builder.rewriter.at_end(after_block)
    rewriter.insert(
        scf.YieldOp(
            _cast_values(rewriter, _inline_graph(rewriter, op.after, after_block.arguments), argument_types)
        )
    )
    return loop.results


@_table.register(tosa.ScatterOp)
def _lower_scatter(builder: Builder, op: tosa.ScatterOp) -> Value:
    batch_size, update_count, channel_count = (
        builder.rewriter.create_or_fold(tensor.DimOp(op.updates, builder.create_constant(dim)))
        for dim in range(3)
    )
    zero, one = builder.create_constants((0, 1))
    result = None
    target, indices = op.values, []
    for bound in (batch_size, update_count):
        body = Block([zero.type, target.type])
        loop = builder.rewriter.insert(
            scf.ForOp(zero, bound, one, [target], region=Region(body), outputs=[target.type])
        )
        if result is not None:
            builder.rewriter.insert(scf.YieldOp(loop.results))
        result = result or loop.results[0]
        builder, target = Builder(builder.rewriter.at_end(body)), body.arguments[1]
        indices.append(body.arguments[0])
    row_index = builder.create_index_cast(builder("tensor.extract", op.indices, indices))
    sizes, strides = [one, one, channel_count], [one] * 3
    update_slice = builder(
        "tensor.extract_slice",
        op.updates,
        offsets=[*indices, zero],
        sizes=sizes,
        strides=strides,
        result=TensorType([None] * 3, tosa.get_element_type(target)),
    )
    insert_op = builder.rewriter.insert(
        tensor.InsertSliceOp.build(update_slice, target, [indices[0], row_index, zero], sizes, strides)
    )
    builder.rewriter.insert(scf.YieldOp(insert_op.results))
    assert result is not None
    return result


def convert_tosa_to_scf(root: Op, rewriter: Rewriter) -> None:
    """Lower `cond_if`, `while_loop` and `scatter` under `root` to `scf.if`, `scf.while` and `scf.for`."""
    _table.convert_ops(root, rewriter)
