"""Fuses an op into the tiled loop nest that computes its operand."""

from collections.abc import Sequence
from typing import Any, NamedTuple

from pyopt.dialects import scf, tensor
from pyopt.dialects.tensor.slices import InsertSliceLike
from pyopt.interfaces.tiling import IterationTile, TilingInterface
from pyopt.ir import IntOrValue, Op, TransformError, Value
from pyopt.ir.effects import is_memory_effect_free, is_trivially_dead
from pyopt.rewrite import Rewriter
from pyopt.transforms.scf.tile_using_interface.coverage import is_partition, is_same_slice
from pyopt.transforms.scf.tile_using_interface.tile import SCFTilingResult
from pyopt.transforms.scf.tile_using_interface.utils import get_tiling_model, is_full_range, may_be_zero
from pyopt.transforms.utils.shapes import create_cast_if_needed
lazy from pyopt.transforms.utils.op_lists import sort_in_block_order

type _Loop = scf.ForOp | scf.ForallOp


class _TiledResult(NamedTuple):
    """The `loops` that assemble a tensor, outermost first, and the `insert` of each tile into it."""

    loops: list[_Loop]
    insert: InsertSliceLike


def _find_tiled_result(loop: _Loop, result_index: int) -> _TiledResult:
    """Return the nest in `loop` that writes each element of result `result_index` exactly once."""
    loops, index = [loop], result_index
    while True:
        innermost_loop = loops[-1]
        destination = innermost_loop.iter_args[index]
        if isinstance(innermost_loop, scf.ForallOp):
            insert_ops = innermost_loop.get_parallel_inserts(destination)
            writer: Op | None = insert_ops[0] if len(insert_ops) == 1 else None
            break
        yielded_value = innermost_loop.body.terminator.operands[index]
        writer = yielded_value.op if yielded_value.block is innermost_loop.body else None
        if (
            not isinstance(writer, scf.ForOp | scf.ForallOp)
            or writer.get_tied_init(yielded_value) is not destination
        ):
            break
        loops.append(writer)
        index = yielded_value.index
    if not isinstance(writer, InsertSliceLike) or writer.dest is not destination or writer.dropped_dims:
        raise TransformError(
            f"expected one insertion of a tile of full rank into result {result_index} of the loop"
        )
    if not is_partition(loops, writer, loop.inits[result_index]):
        raise TransformError(
            f"cannot prove that the loops write each element of result {result_index} exactly once"
        )
    return _TiledResult(loops, writer)


def _get_ops_to_hoist(consumer: Op, loop: Op) -> list[Op]:
    """Return the ops after `loop` that the other operands of `consumer` depend on, in program order."""
    ops: set[Op] = set()
    worklist = [value for value in consumer.operands if value.op is not loop]
    worklist += [value for region in consumer.regions for value in region.get_used_values_defined_above()]
    for value in worklist:
        op = value.op
        if (
            op is None
            or op in ops
            or op.block is not loop.block
            or (op is not loop and op.is_before_in_block(loop))
        ):
            continue
        if op is loop or not is_memory_effect_free(op):
            raise TransformError(
                f"the consumer depends on '{op.name}', which cannot be moved before the loop", op.location
            )
        ops.add(op)
        worklist += op.get_used_values()
    return sort_in_block_order(ops)


def _get_tile_ranges(
    model: TilingInterface[Any], loop: _Loop, tiled_results: dict[int, _TiledResult]
) -> dict[int, tuple[IntOrValue, IntOrValue]]:
    """Return the offset and size of each tiled consumer loop, given `tiled_results` by operand index."""
    first_index, (loops, insert_op) = next(iter(tiled_results.items()))
    operand_loops = model.get_operand_loops(first_index)
    if operand_loops is None:
        raise TransformError(f"a slice of operand {first_index} corresponds to no tile of '{model.op.name}'")
    for index, other_result in tiled_results.items():
        if (
            other_result.loops != loops
            or not is_same_slice(other_result.insert, insert_op)
            or model.get_operand_loops(index) != operand_loops
        ):
            raise TransformError(f"expected operands {first_index} and {index} to require the same tile")
    init = loop.get_tied_init(model.op.operands[first_index])
    tile_ranges = {
        loop_index: (offset, size)
        for dim, (loop_index, offset, size) in enumerate(
            zip(operand_loops, insert_op.offsets, insert_op.sizes)
        )
        if not is_full_range(init, dim, offset, size)
    }
    model.check_tiling(sorted(tile_ranges), in_parallel=True)
    for result_index in range(len(model.op.results)):
        if not model.can_produce_tile(result_index, tile_ranges):
            raise TransformError(
                f"one tile does not compute final values of result {result_index} of '{model.op.name}'"
            )
    return tile_ranges


def fuse_consumer(consumer: Op, loop: Op, rewriter: Rewriter) -> SCFTilingResult:
    """Compute `consumer`, a user of the results of `loop`, tile by tile in that loop. Return the tiled op.

    %r = scf.for { insert %tile into %a[%i] }    ->    %r, %s = scf.for { insert %tile into %a[%i]
    %s = exp %r into %b                                                   insert (exp %tile) into %b[%i] }

    `loop` is an `scf.forall` or the outermost loop of a nest of `scf.for`. It gets new results in place.
    """
    if not isinstance(loop, scf.ForOp | scf.ForallOp):
        raise TransformError(f"expected an 'scf.for' or 'scf.forall', but got '{loop.name}'", loop.location)
    model = get_tiling_model(consumer)
    tiled_results = {
        index: _find_tiled_result(loop, value.index)
        for index, value in enumerate(consumer.operands)
        if value.op is loop
    }
    if not tiled_results or consumer.block is not loop.block:
        raise TransformError(f"expected '{consumer.name}' to use a result of the loop, in the same block")
    if not consumer.results or not is_memory_effect_free(consumer):
        raise TransformError(
            f"expected '{consumer.name}' to have results and no memory effects"
            f", but got {'memory effects' if consumer.results else 'no results'}"
        )
    tile_ranges = _get_tile_ranges(model, loop, tiled_results)
    hoisted_ops = _get_ops_to_hoist(consumer, loop)

    prologue_builder = rewriter.before(loop)
    for op in hoisted_ops:
        prologue_builder.move_to_insertion_point(op)
    # An init has the shape of its result and dominates the loop, so the model can take sizes from it.
    for index in tiled_results:
        rewriter.set_operand(consumer, index, loop.get_tied_init(consumer.operands[index]))
    iteration_domain, destinations = (
        model.get_iteration_domain(prologue_builder),
        model.get_destinations(prologue_builder),
    )
    loops = next(iter(tiled_results.values())).loops
    for nested_loop in loops:
        destinations = nested_loop.add_iter_args(rewriter, destinations)
    bounds = [tile_ranges.get(loop_index, (0, size)) for loop_index, size in enumerate(iteration_domain)]
    tile = IterationTile(
        [offset for offset, _ in bounds],
        [size for _, size in bounds],
        sorted(tile_ranges),
        may_be_empty=any(may_be_zero(size) for _, size in tile_ranges.values()),
    )
    builder = rewriter.before(loops[-1].body.terminator)
    tiling_result = model.get_tiled_implementation(builder, tile, destinations)
    tiled_op = tiling_result.op
    for index, tiled_result in tiled_results.items():
        placeholder = tiled_op.operands[index]
        source = create_cast_if_needed(
            rewriter.before(tiled_op), tiled_result.insert.source, placeholder.type
        )
        rewriter.set_operand(tiled_op, index, source)
        if placeholder.op and placeholder.op in tiling_result.slices and is_trivially_dead(placeholder.op):
            rewriter.erase(placeholder.op)
    insert_arguments = [
        (value, destination, *model.get_result_tile_position(builder, index, tile, destination))
        for index, (value, destination) in enumerate(zip(tiling_result.values, destinations))
    ]
    rewriter.replace(consumer, _yield_tiles(loops, insert_arguments, builder), replacement_op=tiled_op)
    return SCFTilingResult(tiled_op, loops)


def _yield_tiles(loops: Sequence[_Loop], insert_arguments: Sequence[Any], builder: Rewriter) -> list[Value]:
    """Insert a tile for each of `insert_arguments`, and return the new results of the outermost loop."""
    values: list[Value] = []
    for arguments in insert_arguments:
        if isinstance(innermost_loop := loops[-1], scf.ForallOp):
            builder.at_end(innermost_loop.in_parallel.body).insert(
                tensor.ParallelInsertSliceOp.build(*arguments)
            )
        else:
            values.append(builder.value(tensor.InsertSliceOp.build(*arguments)))
    for loop in reversed(loops):
        if isinstance(loop, scf.ForOp):
            builder.set_operands(
                loop.body.terminator, [*loop.body.terminator.operands[: -len(values)], *values]
            )
        values = list(loop.results[-len(insert_arguments) :])
    return values
