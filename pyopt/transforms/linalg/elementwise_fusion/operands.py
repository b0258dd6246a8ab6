"""Patterns that remove or simplify the operands of a `linalg.generic`."""

from collections.abc import Sequence
from functools import lru_cache
from operator import attrgetter
from typing import NamedTuple

from pyopt.dialects import linalg, tensor
from pyopt.ir import AffineMap, ScalarAttr, TensorType, Value
from pyopt.ir.effects import would_be_trivially_dead
from pyopt.ir.traits import CONSTANT
from pyopt.rewrite import Rewriter, pattern
from pyopt.rewrite.folding import has_no_constant_op
from pyopt.transforms.tensor.splats import get_splat_value
from pyopt.transforms.utils.shapes import create_empty_like

_get_uses = attrgetter("uses")


class OperandEntry(NamedTuple):
    """An operand with its indexing map and block argument. Only an init has `yielded` and `result`."""

    value: Value
    indexing_map: AffineMap
    argument: Value
    yielded: Value | None = None
    result: Value | None = None

    def with_yielded(self, yielded: Value) -> OperandEntry:
        return self if yielded is self.yielded else self._replace(yielded=yielded)


def get_operand_entries(op: linalg.StructuredOp) -> tuple[list[OperandEntry], list[OperandEntry]]:
    """Return the entries for the inputs of `op` and for its inits."""
    block, input_count = op.body.entry, op.segments[0]
    yielded_values = block.terminator.operands
    results: Sequence[Value | None] = op.results or [None] * len(yielded_values)
    padding = [None] * input_count
    columns = (
        op.operands,
        op.indexing_maps,
        block.arguments,
        [*padding, *yielded_values],
        [*padding, *results],
    )
    entries = list(map(OperandEntry, *columns))
    return entries[:input_count], entries[input_count:]


@lru_cache(maxsize=1024)
def defines_all_loop_bounds(indexing_maps: tuple[AffineMap, ...], loop_count: int) -> bool:
    """Return whether each of `loop_count` loops is a result of one of the `indexing_maps`."""
    return (
        len({loop for indexing_map in indexing_maps for loop in indexing_map.dim_positions} - {None})
        == loop_count
    )


def set_generic_operands(
    op: linalg.GenericOp, inputs: Sequence[OperandEntry], inits: Sequence[OperandEntry], rewriter: Rewriter
) -> None:
    """Give `op` the operands, indexing maps, block arguments and results of `inputs` and `inits`, in place.

    The block arguments and results of the omitted operands must be unused.
    """
    block, old_operands, old_result_count = op.body.entry, op.operands, len(op.results)
    yielded_values = [entry.yielded for entry in inits if entry.yielded]
    if yielded_values != block.terminator.operands:
        rewriter.set_operands(block.terminator, yielded_values)
    values, indexing_maps, arguments, *_ = zip(*inputs, *inits) if inputs or inits else ((), (), ())
    op.set_indexed_operands(values, len(inputs), indexing_maps)
    block.arguments = list(arguments)
    op.results = [
        entry.result or Value(entry.value.type, op)
        for entry in inits
        if isinstance(entry.value.type, TensorType)
    ]
    for renumbered_values in (arguments, op.results):
        for index, value in enumerate(renumbered_values):
            value.index = index
    rewriter.notify_modified(op)
    if len(op.results) < old_result_count:
        for body_op in block.ops:
            rewriter.notify_modified(body_op)  # It may be dead.
    _notify_neighbors(op, old_operands, rewriter)


def _notify_neighbors(op: linalg.GenericOp, old_operands: Sequence[Value], rewriter: Rewriter) -> None:
    """Notify of the ops that `op` may now fuse with, and of the producers of unused `old_operands`."""
    for result in op.results:
        for user, _ in reversed(result.uses):
            rewriter.notify_modified(user)
    for value in old_operands:
        producer = value.op
        if producer and (not value.uses or (isinstance(producer, linalg.GenericOp) and _has_one_user(value))):
            rewriter.notify_modified(producer)


def _has_one_user(value: Value) -> bool:
    first_user, _ = next(iter(value.uses))
    return all(user is first_user for user, _ in value.uses)


def _is_dead_cycle(entry: OperandEntry) -> bool:
    """Return whether the init `entry` is read only to compute its own yielded value."""
    users = entry.argument.users
    if len(users) != 1 or entry.yielded is None or len(entry.yielded.uses) != 1:
        return not users
    return entry.yielded is entry.argument or (
        users[0].results == [entry.yielded] and would_be_trivially_dead(users[0])
    )


@pattern(linalg.GenericOp)
def remove_duplicate_and_unused_operands(op: linalg.GenericOp, rewriter: Rewriter) -> bool:
    """Deduplicate the operands of `op`, and remove the unused ones that define no loop bound."""
    if len(set(op.operands)) == len(op.operands) and all(map(_get_uses, op.input_arguments + op.results)):
        return False
    inputs, inits = get_operand_entries(op)
    remaining_entries = dict.fromkeys([*inputs, *inits])
    first_occurrences: dict[object, OperandEntry] = {}
    has_changed = False

    def try_remove_entry(entry: OperandEntry) -> bool:
        is_redundant = defines_all_loop_bounds(
            tuple([other.indexing_map for other in remaining_entries if other is not entry]),
            op.loop_count,
        )
        if is_redundant and len(remaining_entries) > 1:
            del remaining_entries[entry]
        return entry not in remaining_entries

    for entry in inputs:
        if not entry.argument.uses and try_remove_entry(entry):
            has_changed = True
        elif (
            original_entry := first_occurrences.setdefault((entry.value, entry.indexing_map), entry)
        ) is not entry and try_remove_entry(entry):
            rewriter.replace_uses(entry.argument, original_entry.argument)
            has_changed = True
    dead_inits = []
    for entry in inits:
        if entry.result is None:
            continue
        if not entry.result.uses and _is_dead_cycle(entry) and try_remove_entry(entry):
            dead_inits.append(entry)
        elif (
            original_entry := first_occurrences.setdefault(
                (entry.value, entry.indexing_map, entry.yielded), entry
            )
        ) is not entry:
            if not entry.argument.uses and original_entry.result and try_remove_entry(entry):
                rewriter.replace_uses(entry.result, original_entry.result)
                has_changed = True
    if not (has_changed or dead_inits):
        return False
    # Deduplicating inputs may have changed the yielded values.
    inits = [
        entry.with_yielded(value)
        for entry, value in zip(inits, op.yielded_values)
        if entry in remaining_entries
    ]
    if dead_inits:
        rewriter.set_operands(op.body.entry.terminator, [entry.yielded for entry in inits if entry.yielded])
        for user in [user for entry in dead_inits for user in entry.argument.users]:
            rewriter.erase(user)
    set_generic_operands(op, [entry for entry in inputs if entry in remaining_entries], inits, rewriter)
    return True


def _get_uniform_scalar(value: Value, rewriter: Rewriter) -> Value | None:
    """Return the scalar that every element of `value` equals if it is a fill or a constant, or `None`."""
    producer = value.op
    if isinstance(producer, linalg.FillOp):
        builder = rewriter.before(producer)
        (result,) = builder.clone_body(
            producer.body.entry, dict.fromkeys(producer.input_arguments, producer.value)
        )
        return result
    if isinstance(value.constant, ScalarAttr):
        return value
    if not isinstance(value.type, TensorType) or (scalar := get_splat_value(value)) is None:
        return None
    if scalar.type is not value.type.element_type or has_no_constant_op(scalar):
        return None
    return rewriter.create_constant(scalar, scalar.type)


@pattern(linalg.GenericOp)
def inline_uniform_inputs(op: linalg.GenericOp, rewriter: Rewriter) -> bool:
    """Replace the block argument of a fill, splat or scalar constant input of `op` by the scalar value."""
    has_changed = False
    for value, argument in zip(op.operands, op.input_arguments):
        producer = value.op
        is_candidate = producer and (producer.traits & CONSTANT or isinstance(producer, linalg.FillOp))
        if not (is_candidate and argument.uses and op.has_tensor_semantics):
            continue
        if scalar := _get_uniform_scalar(value, rewriter):
            rewriter.replace_uses(argument, scalar)
            has_changed = True
    if has_changed:
        rewriter.notify_modified(op)
    return has_changed


def is_init_overwritten(op: linalg.StructuredOp, init_index: int) -> bool:
    """Return whether `op` overwrites every element of init `init_index` without reading it."""
    indexing_map, sizes = op.init_maps[init_index], op.static_loop_sizes()
    always_runs = all(size or loop in indexing_map.dim_positions for loop, size in enumerate(sizes))
    return indexing_map.is_projected_permutation and always_runs and not op.init_arguments[init_index].uses


@pattern(linalg.GenericOp)
def remove_outs_dependency(op: linalg.GenericOp, rewriter: Rewriter) -> bool:
    """Replace each overwritten init of `op` by a `tensor.empty`, so that its producer can be fused."""
    has_changed = False
    for init_index, init in enumerate(op.inits):
        init_type = init.type
        if (
            isinstance(init_type, TensorType)
            and not init_type.encoding
            and not isinstance(init.op, tensor.EmptyOp)
        ):
            if is_init_overwritten(op, init_index):
                rewriter.set_operand(op, len(op.inputs) + init_index, create_empty_like(rewriter, init))
                has_changed = True
    return has_changed
