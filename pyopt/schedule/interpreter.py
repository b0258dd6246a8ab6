"""Applies transform ops in order, and verifies the operand and result handles of each."""

from collections.abc import Callable, Mapping, Sequence
from contextlib import ExitStack
from contextvars import ContextVar
from typing import Any, cast, override

from pyopt.dialects.transform import TransformOp
from pyopt.dialects.transform.types import MappedValue, can_hold_entity
from pyopt.ir import Attribute, Block, Location, Op, PyoptError, TransformError, Value, registry
from pyopt.ir.diagnostics import format_count, format_suggestion
from pyopt.ir.op_interface import OpTable
from pyopt.ir.symbols import SymbolTableCollection
from pyopt.ir.traits import SYMBOL, TERMINATOR
from pyopt.limits import MAX_HANDLE_SIZE, MAX_SCHEDULE_DEPTH
from pyopt.rewrite import Rewriter
from pyopt.schedule.affine_symbols import AffineSymbolTracker
from pyopt.schedule.handles import HandleBinding, HandleTable
from pyopt.schedule.instruments import transform_instruments, transform_listeners

ResultPayload = MappedValue | Sequence[MappedValue] | None
TransformResults = ResultPayload | tuple[ResultPayload, ...]
"""An adapter's return value: a tuple with one entry for each result, or else the only result."""
PassRunner = Callable[[str, str, Op, Rewriter], None]
"""`(pass_name, options, op, rewriter)`: runs the pass `pass_name` on `op`."""


class _AdapterTable(OpTable[Callable[..., Any]]):
    """An `OpTable` with one module for each declaring module, instead of one for each dialect.

    One module for the transform dialect would import every transform when the first op is applied.
    """

    @override
    def _import_entries(self, op_class: type[Op]) -> None:
        for base_class in op_class.__mro__:
            if vars(base_class).get("dialect") and base_class.__module__.startswith("pyopt.dialects."):
                registry.import_dialect_module(self._module_pattern, base_class.__module__.rpartition(".")[2])


adapters = _AdapterTable("a transform op adapter", "pyopt.schedule.ops.{}")
_depth = ContextVar("depth", default=0)
"""The sequence nesting depth. It spans interpreters, since a pass may start a nested one."""


class SilenceableFailure(PyoptError):
    """A transform op failed and left the payload valid. `results` is the payload of its result handles."""

    results: TransformResults = None


def make_silenceable_failure(
    transform_op: Op, error: TransformError, payload_op: Op | None = None
) -> SilenceableFailure:
    """Return `error` as a silenceable failure of `transform_op`, with a note at `payload_op`."""
    cause = error.diagnostic
    failure = SilenceableFailure(
        f"'{(transform_op.source_version_class or transform_op).name}' failed: {cause.message}",
        transform_op.location,
    )
    location = payload_op.location if payload_op and cause.location.source is None else cause.location
    if location.source is not None and location is not transform_op.location:
        failure.attach_note("when applied to this payload op", location)
    failure.diagnostic.notes += cause.notes
    return failure


def get_adapter(transform_op: Op) -> Callable[..., Any]:
    """Return the function that implements `transform_op`. Raise `PyoptError` if none is registered."""
    if (adapter := adapters[type(transform_op)]) is None:
        raise PyoptError(
            f"'{transform_op.name}' has no registered transform op adapter", transform_op.location
        )
    return adapter


def split_results_by_handle(transform_op: Op, results: TransformResults) -> list[list[MappedValue]]:
    """Return the payload that `results` assigns to each result handle of `transform_op`."""
    if results is None:
        return [[] for _ in transform_op.results]
    entries = results if isinstance(results, tuple) else (results,)
    if len(entries) != len(transform_op.results):
        expected, actual = format_count(len(entries), "result"), len(transform_op.results)
        raise PyoptError(
            f"expected '{transform_op.name}' to have {expected}, but got {actual}", transform_op.location
        )
    return [
        [] if entry is None else list(entry) if isinstance(entry, Sequence) else [entry] for entry in entries
    ]


def describe_entity(entity: MappedValue) -> str:
    """Return a noun phrase for `entity`, for use in diagnostics."""
    if isinstance(entity, Op):
        return f"a '{entity.name}' op"
    return f"a value of type {entity.type}" if isinstance(entity, Value) else f"the parameter {entity}"


class TransformState:
    """The interpreter state for the payload `root`. Edits through `rewriter` update the handles."""

    def __init__(
        self,
        root: Op,
        rewriter: Rewriter,
        run_pass: PassRunner | None = None,
        library: Mapping[str, Op] | None = None,
    ) -> None:
        self.root = root
        self.table = HandleTable()
        self._symbol_tracker = AffineSymbolTracker()
        self.rewriter = Rewriter(
            [*rewriter.listeners, *transform_listeners.get(), self._symbol_tracker, self.table]
        )
        self.run_pass = run_pass
        self.library = library or {}
        """Named sequences from library files, by symbol name. They define the declaration-only sequences."""
        self.symbols = SymbolTableCollection()
        self.top_level_arguments: list[list[MappedValue]] = [[root]]
        self._top_level_op = root.get_root_op()
        self._bindings: dict[Value, HandleBinding] = {}

    # Reading handles.

    def get_payload_view(self, handle: Value) -> Sequence[MappedValue]:
        """Return the current payload of `handle` without copying it."""
        return self.table.get_payload(self._bindings[handle])

    def get_payload(self, handle: Value) -> list[MappedValue]:
        """Return a copy of the current payload of `handle`."""
        return list(self.get_payload_view(handle))

    def ops(self, handle: Value) -> list[Op]:
        """Return the payload ops of the op handle `handle`."""
        return cast(list[Op], self.get_payload(handle))

    def get_values(self, handle: Value) -> list[Value]:
        """Return the payload values of the value handle `handle`."""
        return cast(list[Value], self.get_payload(handle))

    def get_parameters(self, handle: Value) -> list[Attribute]:
        """Return the attributes of the parameter `handle`."""
        return cast(list[Attribute], self.get_payload(handle))

    def get_single_op(self, handle: Value, description: str = "the handle") -> Op:
        """Return the only payload op of `handle`. `description` names the handle in the error."""
        ops = self.ops(handle)
        if len(ops) != 1:
            raise TransformError(f"expected {description} to hold exactly one op, but got {len(ops)}")
        return ops[0]

    def is_alive(self, entity: MappedValue) -> bool:
        """Return whether `entity` has not been erased."""
        if not isinstance(entity, Value):
            return not isinstance(entity, Op) or entity.block is not None or entity is self._top_level_op
        if (owner := entity.op or entity.block.parent) is None or not self.is_alive(owner):
            return False
        # An op or a block can also lose a value in place, which no listener is notified of.
        sibling_values = owner.results if entity.op else entity.block.arguments
        return entity.index < len(sibling_values) and sibling_values[entity.index] is entity

    # Applying transform ops.

    def run_block(
        self,
        block: Block,
        arguments: Sequence[Sequence[MappedValue]],
        *,
        suppress: bool = False,
        partial_results: list[list[MappedValue]] | None = None,
    ) -> list[list[MappedValue]]:
        """Apply the transform ops of `block` to `arguments`, and return the payload of each yielded handle.

        With `suppress`, continue after a silenceable failure. Otherwise, such a failure appends to
        `partial_results` the payload that each yielded handle has by then.
        """
        parent_op = block.parent
        assert parent_op is not None
        if (depth := _depth.get()) >= MAX_SCHEDULE_DEPTH:
            raise PyoptError(
                f"the sequence nesting depth exceeds the limit of {MAX_SCHEDULE_DEPTH}", parent_op.location
            )
        transform_ops = [op for op in block.body_ops if not op.traits & SYMBOL]
        handles = [
            *block.arguments,
            *[result for transform_op in transform_ops for result in transform_op.results],
        ]
        # In a recursive call, the handles of `block` are already bound.
        outer_bindings = {
            handle: self._bindings.pop(handle) for handle in handles if handle in self._bindings
        }
        _depth.set(depth + 1)
        try:
            for handle, payload in zip(block.arguments, arguments, strict=True):
                self._bind(handle, list(payload), handle.location)
            for transform_op in transform_ops:
                try:
                    self.apply_transform(transform_op)
                except SilenceableFailure:
                    if suppress:
                        continue
                    if partial_results is not None:
                        partial_results += [
                            self.get_payload(handle) if handle in self._bindings else []
                            for handle in block.terminator.operands
                        ]
                    raise
            if block.last is None or not block.last.traits & TERMINATOR:
                return []
            self._check_operands(block.last)
            return [self.get_payload(handle) for handle in block.last.operands]
        finally:
            _depth.set(depth)
            for handle in handles:
                if handle in self._bindings:
                    self.table.release(self._bindings.pop(handle))
            self._bindings.update(outer_bindings)

    def apply_transform(self, transform_op: Op) -> None:
        """Apply `transform_op` and bind its results, also after a silenceable failure."""
        adapter = get_adapter(transform_op)
        if not isinstance(transform_op, TransformOp):
            raise PyoptError(f"expected a transform op, but got '{transform_op.name}'", transform_op.location)
        check_attribute_names(transform_op)
        self._check_operands(transform_op)
        handle_table = self.table
        outer_state = handle_table.transform_op, handle_table.consumed
        handle_table.transform_op, handle_table.consumed = transform_op, set()
        try:
            self._consume_operands(transform_op)
            results = self._call_adapter(adapter, transform_op)
        except SilenceableFailure as failure:
            results, failure.results = failure.results, None
            self._bind_results(transform_op, results)
            raise
        except PyoptError as error:
            raise error.set_default_location(transform_op.location) from None
        finally:
            handle_table.transform_op, handle_table.consumed = outer_state
        self._bind_results(transform_op, results)

    def _call_adapter(
        self, adapter: Callable[..., TransformResults], transform_op: TransformOp
    ) -> TransformResults:
        with ExitStack() as exit_stack:
            for instrument in transform_instruments.get() if transform_op.edits_payload else ():
                exit_stack.enter_context(instrument(transform_op, self.root))
            try:
                return adapter(transform_op, self)
            except TransformError as error:
                raise make_silenceable_failure(transform_op, error) from None
            finally:
                self._symbol_tracker.repair_symbols(self.rewriter)

    def _consume_operands(self, transform_op: TransformOp) -> None:
        bindings = [self._bindings[handle] for handle in transform_op.get_consumed_handles()]
        visited_entities: set[MappedValue] = set()
        for binding in () if transform_op.allows_duplicate_payload else bindings:
            for entity in self.table.get_payload(binding):
                if entity in visited_entities and not isinstance(entity, Attribute):
                    failure = SilenceableFailure(
                        f"'{transform_op.name}' consumes the same payload op twice", transform_op.location
                    )
                    raise failure.attach_note("the payload op", entity.location)
                visited_entities.add(entity)
        for binding in bindings:
            self.table.consume(transform_op, binding)

    # Handle verification. These methods check the handles of one transform op; `HandleTable` checks the
    # handles whose payload is edited.

    def _check_operands(self, transform_op: Op) -> None:
        for operand_index, handle in enumerate(transform_op.operands):
            binding = self._bindings.get(handle)
            if binding is None:
                raise PyoptError(
                    f"operand #{operand_index} is not defined by an enclosing transform sequence",
                    transform_op.location,
                )
            if (invalidation := binding.invalidation) is not None:
                name = (invalidation.transform_op.source_version_class or invalidation.transform_op).name
                error = PyoptError(
                    f"operand #{operand_index} is a handle that is no longer valid: '{name}'"
                    f" {invalidation.reason}",
                    transform_op.location,
                )
                error.attach_note("invalidated by this transform op", invalidation.transform_op.location)
                error.attach_note("the handle is defined here", handle.location)
                if invalidation.payload_location:
                    error.attach_note("the payload op", invalidation.payload_location)
                raise error
            self._check_alive(self.table.get_payload(binding), transform_op.location)

    def _check_alive(self, payload: list[MappedValue], location: Location) -> None:
        for entity in dict.fromkeys(payload):
            if not self.is_alive(entity):
                raise PyoptError(
                    f"the handle refers to {describe_entity(entity)} that has been erased", location
                )

    def _bind_results(self, transform_op: Op, results: TransformResults) -> None:
        for handle, payload in zip(transform_op.results, split_results_by_handle(transform_op, results)):
            self._bind(handle, payload, transform_op.location)

    def _bind(self, handle: Value, payload: list[MappedValue], location: Location) -> None:
        check_handle_size(len(payload), location)
        self._check_alive(payload, location)
        for entity in dict.fromkeys(payload):
            if not can_hold_entity(handle.type, entity):
                error = PyoptError(
                    f"a handle of type {handle.type} cannot hold {describe_entity(entity)}", location
                )
                if not isinstance(entity, Attribute):
                    error.attach_note("the payload entity", entity.location)
                raise error
        self._bindings[handle] = self.table.bind(handle, payload if handle.uses else [])


def check_attribute_names(transform_op: Op) -> None:
    """Raise `PyoptError` if a discardable attribute of `transform_op` resembles one of its options."""
    for key in transform_op.attributes:
        if "." in key:
            continue
        source_class = transform_op.source_version_class or transform_op
        declaration = transform_op.declaration
        if hint := format_suggestion(key, list(source_class.declaration.property_by_key), cutoff=0.85):
            raise PyoptError(f"'{transform_op.name}' has no option {key!r}{hint}", transform_op.location)
        if key in declaration.property_by_key or f"static_{key}" in declaration.property_by_key:
            raise PyoptError(
                f"this form of '{source_class.name}' does not take {key!r} as an attribute",
                transform_op.location,
            )


def check_handle_size(size: int, location: Location) -> None:
    """Raise `PyoptError` at `location` if `size` exceeds `MAX_HANDLE_SIZE`."""
    if size > MAX_HANDLE_SIZE:
        raise PyoptError(f"the handle size {size} exceeds the limit of {MAX_HANDLE_SIZE}", location)
