"""Fuses an elementwise producer into the body of its consumer."""

from collections.abc import Callable
from functools import lru_cache

from pyopt.dialects import linalg
from pyopt.dialects.linalg.structured import Maps
from pyopt.interfaces.shapes import ValueDim
from pyopt.ir import AffineMap, Block, Op, TransformError, Value
from pyopt.ir.effects import is_memory_effect_free
from pyopt.ir.values import BlockArgument
from pyopt.rewrite import Pattern, Rewriter, pattern, requires_producer
from pyopt.transforms.linalg.body_utils import substitute_indices
from pyopt.transforms.linalg.elementwise_fusion.operands import (
    OperandEntry,
    defines_all_loop_bounds,
    get_operand_entries,
    set_generic_operands,
)
lazy from pyopt.analysis.value_bounds import are_equal

MAX_FUSED_BODY_OPS = 200
"""Ops in the body of a producer that elementwise fusion copies into a consumer. Past it, they stay apart."""

ControlFusionFn = Callable[[Op, int], bool]
"""Returns whether to fuse the producer of the op's operand at the given index."""


def has_single_use(op: Op, operand_index: int) -> bool:
    """Return whether the producer of `op`'s operand `operand_index` has exactly one use.

    This is the default `ControlFusionFn`, with which fusion duplicates no computation.
    """
    producer = op.operands[operand_index].op
    return producer is not None and sum([len(result.uses) for result in producer.results]) == 1


def check_fusable(consumer: linalg.GenericOp, operand_index: int) -> str:
    """Return the reason why `fuse_elementwise` fails on `consumer`'s operand `operand_index`, or `""`."""
    operand = consumer.operands[operand_index]
    producer = operand.op
    if not isinstance(producer, linalg.GenericOp) or operand_index >= len(consumer.inputs):
        return f"expected operand #{operand_index} to be an input that is defined by a 'linalg.generic'"
    producer_types, producer_maps = producer.iterator_types, producer.indexing_maps
    result_map = producer_maps[producer.segments[0] + operand.index]
    if linalg.REDUCTION in producer_types or not result_map.is_permutation:
        return (
            "expected the producer to have only parallel loops and a permutation as its result indexing map"
        )
    if (op_count := len(producer.body.entry.ops)) > MAX_FUSED_BODY_OPS:
        return f"expected at most {MAX_FUSED_BODY_OPS} ops in the producer's body, but got {op_count}"
    if not is_memory_effect_free(producer):
        return f"expected the producer of operand #{operand_index} to have no side effects"
    if len(producer.results) > 1 and _has_loop_carried_init(producer):
        return "expected each iteration of the producer to read its own element of each init"
    consumer_maps = consumer.indexing_maps
    for index, dim, loop in _find_new_size_sources(consumer_maps[operand_index], producer_maps, result_map):
        loop_size = ValueDim(*consumer.get_loop_size_sources()[loop])
        if not are_equal(ValueDim(producer.operands[index], dim), loop_size):
            return f"expected dimension {dim} of the producer's operand #{index} to have the size of d{loop}"
    # Otherwise the producer's inits would have to remain operands, to define a loop bound.
    if linalg.REDUCTION in consumer.iterator_types or not consumer.results:
        producer_maps = producer.input_maps
    if not _keeps_loop_bounds(consumer_maps, operand_index, producer_maps, result_map):
        return f"expected all loop bounds to stay defined after fusing operand #{operand_index}"
    return ""


def _has_loop_carried_init(op: linalg.GenericOp) -> bool:
    """Return whether an iteration of `op` may read an element of an init that another iteration wrote."""
    return any(
        argument.uses and not defines_all_loop_bounds((indexing_map,), op.loop_count)
        for argument, indexing_map in zip(op.init_arguments, op.init_maps)
    )


@lru_cache(maxsize=1024)
def _find_new_size_sources(
    operand_map: AffineMap, producer_maps: Maps, result_map: AffineMap
) -> list[tuple[int, int, int]]:
    """Return `(operand_index, dim, loop)` for each producer dimension that only fusion ties to a loop size.

    A dimension that `i + k` indexes may be longer than loop `i`, but one that `i` alone indexes may not.
    """
    loop_map = _get_consumer_to_producer_map(operand_map, result_map)
    consumer_loops = dict(zip(result_map.dim_positions, operand_map.dim_positions))
    return [
        (operand_index, dim, loop)
        for operand_index, indexing_map in enumerate(producer_maps)
        for dim, loop in enumerate(indexing_map.compose(loop_map).dim_positions)
        if loop is not None and consumer_loops.get(indexing_map.dim_positions[dim]) != loop
    ]


@lru_cache(maxsize=1024)
def _keeps_loop_bounds(
    consumer_maps: Maps, operand_index: int, producer_maps: Maps, result_map: AffineMap
) -> bool:
    """Return whether `consumer_maps` define all loop bounds with `producer_maps` at `operand_index`."""
    fused_maps = list(consumer_maps)
    loop_map = _get_consumer_to_producer_map(fused_maps.pop(operand_index), result_map)
    fused_maps += [indexing_map.compose(loop_map) for indexing_map in producer_maps]
    return defines_all_loop_bounds(tuple(fused_maps), loop_map.dim_count)


def _get_consumer_to_producer_map(operand_map: AffineMap, result_map: AffineMap) -> AffineMap:
    """Return the map from a consumer iteration to the producer iteration whose result it reads.

    The consumer reads through `operand_map`, and the producer writes through `result_map`.
    """
    inverse_map = result_map.get_inverse_permutation()
    assert inverse_map is not None
    return inverse_map.compose(operand_map)


def fuse_elementwise(consumer: linalg.GenericOp, operand_index: int, rewriter: Rewriter) -> linalg.GenericOp:
    """Fuse the producer of input `operand_index` into `consumer`, in place, and return `consumer`.

    The producer is erased unless it has other uses. Raise `TransformError` if `check_fusable` fails.

        %p = linalg.generic ins(%a, %b) { addf }
        %r = linalg.generic ins(%p, %c) { mulf }

    becomes

        %r = linalg.generic ins(%a, %b, %c) { addf, mulf }
    """
    if failure_reason := check_fusable(consumer, operand_index):
        raise TransformError(failure_reason, consumer.location)
    _fuse_checked_producer(consumer, operand_index, rewriter)
    return consumer


def _fuse_checked_producer(consumer: linalg.GenericOp, operand_index: int, rewriter: Rewriter) -> None:
    operand, block = consumer.operands[operand_index], consumer.body.entry
    producer = operand.op
    assert isinstance(producer, linalg.GenericOp)
    inputs, inits = get_operand_entries(consumer)
    producer_inputs, producer_inits = get_operand_entries(producer)
    fused_input = inputs.pop(operand_index)
    loop_map = _get_consumer_to_producer_map(
        fused_input.indexing_map, producer_inits[operand.index].indexing_map
    )
    # Such a producer is erased below. Cloning would leave a dead body for each op of a chain.
    takes_body = has_single_use(consumer, operand_index)
    mapping: dict[Value, Value] = {}

    def remap_to_consumer(entry: OperandEntry, yielded: Value | None = None) -> OperandEntry:
        argument = entry.argument
        if not takes_body:
            argument = mapping[entry.argument] = block.add_argument(argument.type, argument.location)
        return OperandEntry(entry.value, entry.indexing_map.compose(loop_map), argument, yielded)

    # An init that the producer reads must become an input if several iterations read its initial value,
    # or if the inits of `consumer` are memrefs.
    inits_as_inputs = [
        init
        for init in producer_inits
        if init.argument.uses
        and not (consumer.results and init.indexing_map.compose(loop_map).is_permutation)
    ]
    inputs[operand_index:operand_index] = map(remap_to_consumer, [*producer_inputs, *inits_as_inputs])
    retained_inits: list[OperandEntry] = []
    for entry in producer_inits:
        indexing_maps = tuple([other.indexing_map for other in (*inputs, *retained_inits, *inits)])
        if entry not in inits_as_inputs and (
            entry.argument.uses or not defines_all_loop_bounds(indexing_maps, loop_map.dim_count)
        ):
            retained_inits.append(remap_to_consumer(entry, entry.yielded))
    if takes_body:
        inlined_ops = _move_body(producer.body.entry, block)
        for value in producer.yielded_values:
            if value.op is not None and value.op.block is block:
                rewriter.notify_modified(value.op)  # It loses a use, and may be dead.
    else:
        builder = rewriter.at_start(block)
        inlined_ops = [builder.clone(op, mapping) for op in producer.body.entry.body_ops]
    produced_value = mapping.get(value := producer.yielded_values[operand.index], value)
    rewriter.replace_uses(fused_input.argument, produced_value)
    inits = list(map(OperandEntry.with_yielded, inits, block.terminator.operands))
    inits[:0] = [
        entry.with_yielded(mapping.get(old_value, old_value))
        for entry in retained_inits
        if (old_value := entry.yielded)
    ]
    set_generic_operands(consumer, inputs, inits, rewriter)
    if index_ops := [op for op in inlined_ops if isinstance(op, linalg.IndexOp)]:
        for op in index_ops:
            rewriter.notify_modified(op)  # It refers to the loops of `consumer` now.
        substitute_indices(index_ops, loop_map, (), rewriter)
    if producer.is_unused:
        rewriter.erase(producer)


def _move_body(source: Block, target: Block) -> list[Op]:
    """Move the ops of `source` but its terminator to the start of `target`, and return them.

    The arguments of `source` move too, and the caller lists those that it keeps in `target.arguments`. No
    operand changes, so the caller notifies the listeners only of the parent of `target`.
    """
    moved_ops, first_op = source.body_ops, target.first
    for op in moved_ops:
        op.detach()
        target.insert(op, first_op)
    for argument in source.arguments:
        assert isinstance(argument, BlockArgument)
        argument.block = target
    source.arguments = []
    return moved_ops


def get_fusion_pattern(control_fn: ControlFusionFn = has_single_use) -> Pattern:
    """Return the pattern that fuses the first fusable producer that `control_fn` accepts."""

    @pattern(linalg.GenericOp)
    @requires_producer("linalg.generic")
    def fuse_producer(op: linalg.GenericOp, rewriter: Rewriter) -> bool:
        for operand_index, value in enumerate(op.inputs):
            if not isinstance(value.op, linalg.GenericOp):
                continue
            if not check_fusable(op, operand_index) and control_fn(op, operand_index):
                _fuse_checked_producer(op, operand_index, rewriter)
                return True
        return False

    return fuse_producer
