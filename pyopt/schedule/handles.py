"""The mapping from handles to payload, which a listener updates as the payload is rewritten.

A replaced op is mapped to its replacement, and an erased op is dropped. Consuming an op invalidates all
handles to it. A handle to a nested op or value is invalidated only if that entity is erased.
"""

from collections.abc import Iterable, Sequence
from typing import NamedTuple

from pyopt.dialects.transform.types import MappedValue, can_hold_entity
from pyopt.ir import Attribute, Location, Op, Value
from pyopt.rewrite import Listener


class Invalidation(NamedTuple):
    """Why a handle is invalid, for the diagnostic at its next use."""

    transform_op: Op
    reason: str
    """The text that follows the name of `transform_op` in the diagnostic."""
    payload_location: Location | None


class HandleBinding:
    """The payload of one handle during one execution of its block."""

    __slots__ = ("handle", "invalidation", "is_stale", "payload")

    def __init__(self, handle: Value, payload: list[MappedValue]) -> None:
        self.handle = handle
        self.payload = payload
        self.is_stale = False
        self.invalidation: Invalidation | None = None


class HandleTable(Listener):
    """The live bindings. An edit marks the affected ones as stale, and they are updated when read."""

    def __init__(self) -> None:
        self.transform_op: Op | None = None
        """The transform op that is being applied."""
        self.consumed: set[MappedValue] = set()
        """The payload entities that `transform_op` consumes."""
        self._bindings_by_entity: dict[MappedValue, dict[HandleBinding, None]] = {}
        self._replacements: dict[MappedValue, MappedValue | None] = {}

    def bind(self, handle: Value, payload: list[MappedValue]) -> HandleBinding:
        """Return a new binding of `handle` to `payload`, and start tracking it."""
        binding = HandleBinding(handle, payload)
        for entity in dict.fromkeys(payload):
            if not isinstance(entity, Attribute):
                self._bindings_by_entity.setdefault(entity, {})[binding] = None
        return binding

    def release(self, binding: HandleBinding) -> None:
        """Stop tracking `binding`."""
        for entity in dict.fromkeys(self.get_payload(binding)):
            if (bindings := self._bindings_by_entity.get(entity)) is not None:
                bindings.pop(binding, None)
                if not bindings:
                    del self._bindings_by_entity[entity]

    def release_and_concatenate(
        self, rows: Sequence[Sequence[HandleBinding]], column_count: int
    ) -> list[list[MappedValue]]:
        """Release the bindings in `rows`, and return the concatenated payload of each column."""
        columns: list[list[MappedValue]] = [[] for _ in range(column_count)]
        for row in rows:
            for column, binding in zip(columns, row):
                column += self.get_payload(binding)
                self.release(binding)
        return columns

    def get_payload(self, binding: HandleBinding) -> list[MappedValue]:
        """Return the payload of `binding`, with pending replacements and erasures applied."""
        if binding.is_stale:
            binding.payload = [
                replacement
                for entity in binding.payload
                if (replacement := self.get_replacement(entity)) is not None
            ]
            binding.is_stale = False
        return binding.payload

    def get_replacement(self, entity: MappedValue) -> MappedValue | None:
        """Return the latest replacement of `entity`, `entity` if it has none, or `None` if it was erased."""
        replacement: MappedValue | None = entity
        while replacement in self._replacements:
            replacement = self._replacements[replacement]
        return replacement

    def consume(self, transform_op: Op, binding: HandleBinding) -> None:
        """Invalidate `binding` and all other bindings to its payload ops or their results."""
        binding.invalidation = Invalidation(transform_op, "consumed it", None)
        for entity in self.get_payload(binding):
            if isinstance(entity, Attribute):
                continue
            self.consumed.add(entity)
            aliases: Sequence[MappedValue] = (
                entity.results if isinstance(entity, Op) else [entity.op or entity]
            )
            for alias in (entity, *aliases):
                bindings = self._bindings_by_entity.get(alias, ())
                self._invalidate(bindings, "consumed another handle to its payload", entity.location)

    def _invalidate(self, bindings: Iterable[HandleBinding], reason: str, payload_location: Location) -> None:
        assert self.transform_op is not None
        for binding in bindings:
            binding.invalidation = binding.invalidation or Invalidation(
                self.transform_op, reason, payload_location
            )

    def _replace_entity(self, old_entity: Op | Value, new_entity: Op | Value | None) -> None:
        bindings = self._bindings_by_entity.pop(old_entity, None)
        if bindings is None:
            return
        self._replacements[old_entity] = new_entity
        for binding in bindings:
            binding.is_stale = True
        if new_entity is not None:
            self._bindings_by_entity.setdefault(new_entity, {}).update(bindings)
            incompatible_bindings = [
                binding for binding in bindings if not can_hold_entity(binding.handle.type, new_entity)
            ]
            self._invalidate(
                incompatible_bindings,
                "replaced its payload with an entity that the handle type cannot hold",
                new_entity.location,
            )

    def notify_op_replaced(self, op: Op, values: Sequence[Value], replacement_op: Op | None) -> None:
        if replacement_op is not None:
            self._replace_entity(op, replacement_op)
        for old_value, new_value in zip(op.results, values):
            if old_value is not new_value:
                self._replace_entity(old_value, new_value)

    def notify_op_erased(self, op: Op) -> None:
        arguments = [value for block in op.get_materialized_blocks() for value in block.arguments]
        erased_entities: list[Op | Value] = [op, *op.results, *arguments]
        for entity in erased_entities:
            if entity in self._bindings_by_entity:
                if self.consumed and not self.consumed.isdisjoint((op, *op.iter_ancestors())):
                    reason = "consumed an ancestor of its payload, and erased that payload"
                    self._invalidate(self._bindings_by_entity[entity], reason, op.location)
                self._replace_entity(entity, None)


class NewOpRecorder(Listener):
    """Records in `ops` the inserted ops that have not been erased."""

    def __init__(self) -> None:
        self.ops: dict[Op, None] = {}

    def notify_op_inserted(self, op: Op) -> None:
        self.ops[op] = None

    def notify_op_erased(self, op: Op) -> None:
        self.ops.pop(op, None)
