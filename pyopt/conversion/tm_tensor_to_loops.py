"""Lowers the tm_tensor ops to sequential scf loops on tensors, which then bufferize like any other."""

from collections.abc import Callable, Sequence
from typing import Any

from pyopt.dialects import arith, scf, tensor, tm_tensor
from pyopt.dialects.indexing_utils import drop_indices
from pyopt.ir import Block, IntOrValue, Op, Region, TensorType, Value, i1, i32, index
from pyopt.rewrite import Rewriter
from pyopt.transforms.utils.kernel_builder import KernelBuilder
from pyopt.transforms.utils.shapes import create_empty_like, get_mixed_sizes
lazy from pyopt.conversion.tm_tensor_to_linalg import decompose_attention

type Indices = Sequence[IntOrValue]
type Values = Sequence[Value]


def lower_tm_tensor_ops(root: Op, rewriter: Rewriter) -> None:
    """Replace each tm_tensor op under `root` with loops over its elements, or an attention with linalg ops.

    %r = tm_tensor.scatter ins(%updates, %indices) outs(%init) { body }

    %r = scf.for %n = ... iter_args(%t = %init) {
      %i = tensor.extract %indices[%n, 0]
      scf.yield tensor.insert body(%updates[%n], %t[%i]) into %t[%i]
    }
    """
    # Post-order, because a lowering copies the body of its op.
    for op in root.walk_materialized_post_order():
        if lower_op := _LOWERINGS.get(type(op)):
            rewriter.replace(op, lower_op(KernelBuilder(rewriter.before(op)), op))
        elif isinstance(op, tm_tensor.AttentionOp):
            rewriter.replace(op, [decompose_attention(op, rewriter.before(op))])


def _create_loop_nest(
    builder: KernelBuilder,
    sizes: Indices,
    inits: Values,
    build_body: Callable[[KernelBuilder, Indices, Values], Values],
    outer_indices: Indices = (),
) -> Values:
    """Create a loop for each of `sizes`, and return the final values of the loop-carried `inits`."""
    if not sizes:
        return build_body(builder, outer_indices, inits)
    return builder.create_for(
        0,
        sizes[0],
        1,
        inits,
        lambda body, loop_index, iter_args: _create_loop_nest(
            body, sizes[1:], iter_args, build_body, [*outer_indices, loop_index]
        ),
    )


def _create_extract(builder: KernelBuilder, source: Value, indices: Indices) -> Value:
    return builder.rewriter.value(tensor.ExtractOp(source, list(map(builder.to_value, indices))))


def _create_insert(builder: KernelBuilder, element: Value, target: Value, indices: Indices) -> Value:
    return builder.rewriter.value(tensor.InsertOp(element, target, list(map(builder.to_value, indices))))


def _clone_body(builder: KernelBuilder, op: tm_tensor.TMTensorOp, *arguments: Value) -> Value:
    return builder.rewriter.clone_body(op.body.entry, dict(zip(op.body.entry.arguments, arguments)))[0]


def _create_less_than(builder: KernelBuilder, lhs: IntOrValue, rhs: IntOrValue) -> Value:
    return builder.create_value(arith.CmpIOp, lhs, rhs, predicate="slt")


def _set_column(op: tm_tensor.RowOp, indices: Indices, column: IntOrValue) -> Indices:
    return [*indices[: op.dimension], column, *indices[op.dimension + 1 :]]


def _lower_scan(builder: KernelBuilder, op: tm_tensor.ScanOp) -> Values:
    [source] = op.inputs

    def build_step(builder: KernelBuilder, indices: Indices, iter_args: Values) -> Values:
        (output, accumulator), column = iter_args, indices[op.dimension]
        row_indices = drop_indices(indices, [op.dimension])
        previous_prefix = _create_extract(builder, accumulator, row_indices)

        def extend_prefix(builder: KernelBuilder) -> Values:
            source_indices = _set_column(op, indices, builder.create_sub(column, 0 if op.inclusive else 1))
            return [
                _clone_body(builder, op, previous_prefix, _create_extract(builder, source, source_indices))
            ]

        first_prefix = _create_extract(builder, source, indices) if op.inclusive else previous_prefix
        has_predecessor = _create_less_than(builder, 0, column)
        [prefix] = builder.create_if(
            has_predecessor, [first_prefix.type], extend_prefix, lambda _: [first_prefix]
        )
        return [
            _create_insert(builder, prefix, output, indices),
            _create_insert(builder, prefix, accumulator, row_indices),
        ]

    return _create_loop_nest(builder, get_mixed_sizes(builder.rewriter, source), op.inits, build_step)


def _lower_sort(builder: KernelBuilder, op: tm_tensor.SortOp) -> Values:
    """Merge runs into temporaries and back in each iteration, so that no buffer is swapped or copied."""
    rewriter, tensor_count = builder.rewriter, len(op.inits)
    sizes = get_mixed_sizes(rewriter, op.inits[0])
    inits = [builder.to_value(1), *op.inits, *[create_empty_like(rewriter, init) for init in op.inits]]
    carried_types = [init.type for init in inits]
    before_block, after_block = Block(carried_types), Block(carried_types)
    run_length, *tensors = after_block.arguments
    after_block.insert(yield_op := scf.YieldOp(after_block.arguments))
    loop = rewriter.insert(
        scf.WhileOp(inits, outputs=carried_types, before=Region(before_block), after=Region(after_block))
    )
    before = rewriter.at_end(before_block)
    size = builder.to_value(sizes[op.dimension])
    is_unsorted = before.value(arith.CmpIOp(before_block.arguments[0], size, predicate="slt"))
    before.insert(scf.ConditionOp(is_unsorted, before_block.arguments))

    body = builder.enter(yield_op)
    unsorted_tensors, temporaries = tensors[:tensor_count], tensors[tensor_count:]
    merged_once = _create_merge_pass(body, op, sizes, run_length, unsorted_tensors, temporaries)
    merged_twice = _create_merge_pass(
        body, op, sizes, body.create_mul(run_length, 2), merged_once, unsorted_tensors
    )
    rewriter.set_operands(
        yield_op, [body.to_value(body.create_mul(run_length, 4)), *merged_twice, *merged_once]
    )
    return loop.results[1 : tensor_count + 1]


def _create_merge_pass(
    builder: KernelBuilder,
    op: tm_tensor.SortOp,
    sizes: Indices,
    run_length: IntOrValue,
    sources: Values,
    targets: Values,
) -> Values:
    """Create loops that merge the adjacent runs of `run_length` elements of `sources` into `targets`."""
    size, merged_length = sizes[op.dimension], builder.create_mul(run_length, 2)

    def merge_row(builder: KernelBuilder, row: Indices, targets: Values) -> Values:
        return builder.create_for(
            0,
            size,
            merged_length,
            targets,
            lambda body, start, targets: merge_runs(body, row, start, targets),
        )

    def merge_runs(builder: KernelBuilder, row: Indices, start: IntOrValue, targets: Values) -> Values:
        middle = builder.create_min(builder.create_add(start, run_length), size)
        end = builder.create_min(builder.create_add(start, merged_length), size)

        def move_element(builder: KernelBuilder, column: IntOrValue, iter_args: Values) -> Values:
            left, *targets = iter_args
            right = builder.create_add(middle, builder.create_sub(column, left))

            def compare_elements(builder: KernelBuilder) -> Values:
                elements = [
                    _create_extract(builder, source, _set_column(op, row, source_column))
                    for source in sources
                    for source_column in (left, right)
                ]
                return [_clone_body(builder, op, *elements)]

            has_left = _create_less_than(builder, left, middle)
            has_both = builder.create_value(arith.AndIOp, has_left, _create_less_than(builder, right, end))
            [takes_left] = builder.create_if(has_both, [i1], compare_elements, lambda _: [has_left])
            source_indices = _set_column(
                op, row, builder.create_value(arith.SelectOp, takes_left, left, right)
            )
            elements = [_create_extract(builder, source, source_indices) for source in sources]
            return [
                builder.create_value(arith.SelectOp, takes_left, builder.create_add(left, 1), left),
                *[
                    _create_insert(builder, *pair, _set_column(op, row, column))
                    for pair in zip(elements, targets)
                ],
            ]

        return builder.create_for(start, end, 1, [builder.to_value(start), *targets], move_element)[1:]

    return _create_loop_nest(builder, _set_column(op, sizes, 1), targets, merge_row)


def _lower_topk(builder: KernelBuilder, op: tm_tensor.TopkOp) -> Values:
    kept_count = get_mixed_sizes(builder.rewriter, op.inits[0])[op.dimension]

    def insert_element(builder: KernelBuilder, indices: Indices, outputs: Values) -> Values:
        def swap_elements(builder: KernelBuilder, rank: IntOrValue, iter_args: Values) -> Values:
            value, value_index, *outputs = iter_args
            output_indices = _set_column(op, indices, rank)
            kept_value, kept_index = [_create_extract(builder, output, output_indices) for output in outputs]
            precedes = _clone_body(builder, op, value, kept_value)
            follows = _clone_body(builder, op, kept_value, value)
            is_tie = builder.create_value(arith.CmpIOp, precedes, follows, predicate="eq")
            wins_tie = builder.create_value(
                arith.AndIOp, is_tie, _create_less_than(builder, value_index, kept_index)
            )
            swaps = [
                (precedes, value, kept_value),
                (builder.create_value(arith.OrIOp, precedes, wins_tie), value_index, kept_index),
            ]
            return [
                *[builder.create_value(arith.SelectOp, condition, old, new) for condition, new, old in swaps],
                *[
                    _create_insert(
                        builder, builder.create_value(arith.SelectOp, *swap), output, output_indices
                    )
                    for swap, output in zip(swaps, outputs)
                ],
            ]

        elements = [_create_extract(builder, source, indices) for source in op.inputs]
        if len(elements) == 1:
            elements.append(builder.create_value(arith.IndexCastOp, indices[op.dimension], result=i32))
        return builder.create_for(0, kept_count, 1, [*elements, *outputs], swap_elements)[2:]

    return _create_loop_nest(
        builder, get_mixed_sizes(builder.rewriter, op.inputs[0]), op.inits, insert_element
    )


def _lower_scatter(builder: KernelBuilder, op: tm_tensor.ScatterOp) -> Values:
    updates, offsets, init = op.operands
    rank = init.type_as(TensorType).rank

    def update_element(builder: KernelBuilder, indices: Indices, iter_args: Values) -> Values:
        [target], (update_index, *slice_indices) = iter_args, indices
        target_indices: list[IntOrValue] = [*[0] * (rank - len(slice_indices)), *slice_indices]
        for column, dim in enumerate(op.dimension_map):
            offset = _create_extract(builder, offsets, [update_index, column])
            target_indices[dim] = builder.create_add(
                target_indices[dim], builder.create_value(arith.IndexCastOp, offset, result=index)
            )
        elements = (
            _create_extract(builder, updates, indices),
            _create_extract(builder, target, target_indices),
        )
        return [_create_insert(builder, _clone_body(builder, op, *elements), target, target_indices)]

    return _create_loop_nest(builder, get_mixed_sizes(builder.rewriter, updates), [init], update_element)


_LOWERINGS: dict[type[Op], Callable[[KernelBuilder, Any], Values]] = {
    tm_tensor.ScanOp: _lower_scan,
    tm_tensor.ScatterOp: _lower_scatter,
    tm_tensor.SortOp: _lower_sort,
    tm_tensor.TopkOp: _lower_topk,
}
