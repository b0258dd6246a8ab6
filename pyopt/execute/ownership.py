"""Updating tensors in place, so that a loop of small inserts does not copy the whole tensor each time."""

from collections.abc import Sequence

from pyopt.execute.machine import Machine
from pyopt.execute.values import Array, Datum, Subscript
from pyopt.ir import Op, Value

_READERS = ("tensor.extract_slice", "tensor.extract", "tensor.dim", "vector.transfer_read")
"""These keep no view of an owned array."""
_UPDATERS = ("tensor.insert_slice", "tensor.insert", "vector.transfer_write")
_LOOPS = ("scf.for", "affine.for")


def _consumes_operand(user: Op, operand_index: int) -> bool:
    if user.name in _UPDATERS:
        return operand_index == 1
    return user.name in _LOOPS or (
        user.next is None and user.parent is not None and user.parent.name in _LOOPS
    )


def _is_unshared(value: Value) -> bool:
    """Return whether `value` is only read, and then consumed by one op of its own block."""
    block = value.block
    consumers = [(user, operand_index) for user, operand_index in value.uses if user.name not in _READERS]
    if len(consumers) != 1 or consumers[0][0].block is not block or not _consumes_operand(*consumers[0]):
        return False
    consumer = consumers[0][0]
    readers = [block.find_ancestor_op(user) for user, _ in value.uses if user is not consumer]
    return all(reader is not None and reader.is_before_in_block(consumer) for reader in readers)


def transfer_ownership(machine: Machine, data: Sequence[Datum], ssa_values: Sequence[Value]) -> None:
    """Clear `is_owned` on each array of `data` whose value in `ssa_values` is shared."""
    for datum, ssa_value in zip(data, ssa_values):
        if isinstance(datum, Array) and datum.is_owned:
            datum.is_owned = machine.get_cached(_is_unshared, ssa_value)


def insert_subset(machine: Machine, base: Array, subscript: Subscript, subset: Array, result: Value) -> Array:
    target = base if base.is_owned else base.copy()
    target[subscript] = subset
    target.is_owned = machine.get_cached(_is_unshared, result)
    return target


def extract_subset(base: Array, subscript: Subscript) -> Array:
    return base[subscript].copy() if base.is_owned else base[subscript].drop_empty_mask()
