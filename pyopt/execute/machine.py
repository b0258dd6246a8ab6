"""The interpreter: it walks blocks, and leaves each op to the function registered for it."""

import math
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from pyopt import limits
from pyopt.execute.errors import ResourceLimitError, StepLimitError, UndefinedBehavior, UnsupportedOpError
from pyopt.execute.numbers import (
    Data,
    DType,
    from_bytes,
    get_double_dtype,
    get_dtype,
    get_scalar_type,
    is_float,
    round_float,
)
from pyopt.execute.values import (
    CAUSE,
    Allocation,
    Array,
    Buffer,
    Datum,
    Subscript,
    broadcast_data,
    expect_in_bounds,
)
from pyopt.ir import (
    Attribute,
    Block,
    DenseElementsAttr,
    ElementsAttr,
    FloatAttr,
    IntegerAttr,
    IntOrValue,
    Location,
    MemRefType,
    Op,
    PyoptError,
    Region,
    ShapedType,
    SymbolRefAttr,
    Type,
    Value,
    VectorType,
    get_element_type_or_self,
    registry,
)
from pyopt.ir.constraints import CONTAINER, MEMREF
from pyopt.ir.diagnostics import UNKNOWN_LOCATION
from pyopt.ir.op_interface import OpTable
from pyopt.ir.symbols import SymbolTableCollection
lazy from pyopt.execute.devices import Device
lazy from pyopt.execute.gpu.threads import GpuThread
lazy from pyopt.execute.races import RaceDetector

VSCALE = 2
"""The factor by which scalable vectors are longer than their types say."""
PRINTED_VALUE = "\ufffc"
"""The placeholder for a value in `Machine.printed_text`."""
_STEPS_BETWEEN_REPORTS = 20_000
_TRIAL_STEPS = 20_000
"""The steps that a loop runs even if it will exceed the limit, because it may hit undefined behavior."""

Semantics = Callable[["Machine", Any], Any]
PlanEntry = tuple[Semantics, Any]
"""A function, and the op that it executes or the values that it releases."""

_MODULE_PATTERN = "pyopt.execute.{}"
_semantics_by_class: OpTable[Semantics] = OpTable("executes", _MODULE_PATTERN)
_semantics_by_name: dict[str, Semantics] = {}
_elementwise: set[Semantics] = set()


def executes[S: Semantics](*ops: type[Op] | str, elementwise: bool = False) -> Callable[[S], S]:
    """Register `function(machine, op)` as the semantics of `ops`, given by name, class or base class.

    It returns the op's result, a sequence of them, or `None`; for a branch, the index of the successor.
    `elementwise` declares that it also works when arrays that broadcast together stand for its scalar
    operands, which lets a structured op run its body on all elements at once.
    """

    def register_semantics(function: S) -> S:
        for op_key in ops:
            if isinstance(op_key, str):
                _semantics_by_name[op_key] = function
            else:
                _semantics_by_class.add_entry(op_key, function)
        if elementwise:
            _elementwise.add(function)
        return function

    return register_semantics


def get_semantics(op: Op) -> Semantics:
    """Return the function that executes `op`. One registered by name takes precedence over one by class."""
    registry.import_dialect_module(_MODULE_PATTERN, op.name.partition(".")[0])
    return _semantics_by_name.get(op.name) or _semantics_by_class[type(op)] or _reject_unknown_op


def _reject_unknown_op(machine: Machine, op: Op) -> None:
    raise UnsupportedOpError(f"cannot run '{op.name}'")


def is_elementwise_op(op: Op) -> bool:
    """Return whether the semantics of `op` accept arrays for its scalar operands."""
    return get_semantics(op) in _elementwise


def is_elementwise(block: Block) -> bool:
    """Return whether `block` can run on many points at once."""
    return all(
        is_elementwise_op(op) and not any(isinstance(value.type, ShapedType) for value in op.results)
        for op in block.body_ops
    )


class Settings(NamedTuple):
    max_bytes: int = limits.MAX_RUN_BYTES
    max_steps: float = math.inf
    max_op_steps: float = math.inf
    """A second limit, which ignores the steps for the elements of structured ops."""
    wide_floats: bool = False
    """Compute all floats and complex parts as `f64`. Only explicit conversions round."""
    write: Callable[[str], object] | None = None
    """Takes what the program prints. Without it, printed values are kept in `Machine.printed`."""
    progress: Callable[[int], object] | None = None
    """Called periodically with the number of ops executed."""
    constants: Mapping[Attribute, Data] | None = None
    """Values that replace those of constant attributes."""
    checks_assumptions: bool = False
    """Treat as undefined what transforms may assume away, such as overlaps (see `expect_disjoint`)."""
    checks_leaks: bool = False
    """Fail if a heap buffer is neither freed nor returned, or if a memref argument is freed."""
    assumed_loop_sizes: Sequence[int] = ()
    """The sizes that dynamic loops must have, in structured ops with this many loops."""
    assumed_conditions: Mapping[Op, bool] | None = None
    """The value that the condition of each of these `scf.if` ops must have."""


class Cause(NamedTuple):
    """Why some elements are undefined."""

    op_name: str
    description: str
    location: Location


class Symbols(SymbolTableCollection):
    """The symbols of a program. Those that a detached copy of an op names are looked up from `scope`.

    `replacement` is found in place of `scope` itself.
    """

    def __init__(self, scope: Op | None = None, replacement: Op | None = None) -> None:
        super().__init__()
        self.scope = scope
        self.replacement = replacement

    def find(self, user: Op, name: str | SymbolRefAttr) -> Op | None:
        symbol_op = self.lookup(user, name) or (self.scope and self.lookup(self.scope, name))
        return (symbol_op is self.scope and self.replacement) or symbol_op


class Machine:
    """The state of one run."""

    def __init__(self, settings: Settings, symbols: Symbols | None = None) -> None:
        self.settings = settings
        self.symbols = symbols or Symbols()
        self.values: dict[Value, Any] = {}
        self.globals: dict[Op, Buffer] = {}
        self.heap_allocations: dict[Allocation, Op] = {}
        """The op that allocated each heap buffer that is not freed. Filled only with `checks_leaks`."""
        self.printed: list[Array] = []
        self.printed_text: list[str] = []
        """The strings and punctuation that are printed, with `PRINTED_VALUE` for each item of `printed`."""
        self.device: Device | None = None
        self.gpu_thread: GpuThread | None = None
        self.race_detectors: list[RaceDetector] = []
        """One for each parallel loop that is running."""
        self.stack_allocations: list[Allocation] = []
        """The allocas of the running functions and `memref.alloca_scope` ops, the newest last."""
        self.loop_indices: Sequence[Array] = ()
        """The results of `linalg.index`."""
        self.location = UNKNOWN_LOCATION
        """The location of the running structured op, used for the ops of its implied body."""
        self.steps = 0
        self.element_steps = 0
        """The part of `steps` that NumPy has spent on the elements of structured ops."""
        self.max_batch_size = 1
        """The most loop iterations that one executed op may take once it is transformed."""
        self.step_weight = 1
        """The steps that one op counts for: more while it runs for many loop iterations at once."""
        self.causes: list[Cause] = []
        self.reached_blocks: set[Block] = set()
        self._next_report = min(_STEPS_BETWEEN_REPORTS, settings.max_steps, settings.max_op_steps)
        self._depth = 0
        self._cause_ids: dict[Cause, Data] = {}
        self._constants: dict[Attribute, Array] = {}
        self._cache: dict[tuple[object, object], Any] = {}
        self._plans: dict[Block, list[PlanEntry]] = {}

    # Operands.

    def __getitem__(self, value: Value) -> Array:
        """Return the runtime value of the scalar, tensor or vector `value`."""
        return self.values[value]

    def get_buffer(self, value: Value) -> Buffer:
        return self.values[value]

    def get_values(self, values: Iterable[Value]) -> list[Any]:
        environment = self.values
        return [environment[value] for value in values]

    def contents(self, value: Value) -> Array:
        """Return the elements of `value`; for a memref, a view of its memory."""
        datum = self.values[value]
        return datum.contents if isinstance(datum, Buffer) else datum

    def defined(self, array: Array) -> Data:
        """Return the data of `array`. Raise `UndefinedBehavior` if any element is undefined."""
        if array.undefined is not None and array.undefined.any():
            raise self.make_undefined_error("this", array.undefined)
        return array.data

    def get_integer(self, operand: IntOrValue) -> int:
        return operand if isinstance(operand, int) else int(self.defined(self.values[operand]))

    def get_integers(self, operands: Iterable[IntOrValue]) -> list[int]:
        return [self.get_integer(operand) for operand in operands]

    def get_subscript(self, shape: Sequence[int], indices: Iterable[Array]) -> Subscript:
        """Return the NumPy subscript for `indices`, which must be in bounds of `shape`."""
        subscript = tuple([self.defined(index) for index in indices])
        for dim, (dim_indices, size) in enumerate(zip(subscript, shape)):
            if not dim_indices.ndim:
                expect_in_bounds(int(dim_indices), int(dim_indices), size, dim)
            elif dim_indices.size:
                expect_in_bounds(int(dim_indices.min()), int(dim_indices.max()), size, dim)
        return subscript

    # Making values.

    def get_dtype(self, value_type: Type) -> DType:
        dtype = get_dtype(get_element_type_or_self(value_type))
        return get_double_dtype(dtype) if self.settings.wide_floats and is_float(dtype) else dtype

    def get_shape(self, value_type: Type, dynamic_sizes: Iterable[IntOrValue] = ()) -> tuple[int, ...]:
        """Return the shape of a new value of `value_type`, which must be within the memory limit."""
        if not isinstance(value_type, ShapedType):
            return ()
        dynamic_size_iterator = iter(self.get_integers(dynamic_sizes))
        shape = [next(dynamic_size_iterator) if size is None else size for size in value_type.shape]
        if isinstance(value_type, VectorType):
            shape = [
                size * VSCALE if is_scalable else size
                for size, is_scalable in zip(shape, value_type.scalable)
            ]
        if not isinstance(value_type, MemRefType):
            self.record_batch(shape)
        return self.check_allocation(shape, self.get_dtype(get_scalar_type(value_type)))

    def check_allocation(self, shape: Sequence[int], dtype: DType) -> tuple[int, ...]:
        if len(shape) > limits.MAX_RUN_RANK:
            raise ResourceLimitError(f"the rank {len(shape)} is past the limit of {limits.MAX_RUN_RANK}")
        if min(shape, default=0) < 0:
            raise UndefinedBehavior(f"expected non-negative sizes, but got {list(shape)}")
        size, max_bytes = math.prod([size or 1 for size in shape]) * dtype.itemsize, self.settings.max_bytes
        if size > max_bytes:
            raise ResourceLimitError(
                f"expected a value of at most {max_bytes >> 20} MiB, but got {size >> 20} MiB"
            )
        return tuple(shape)

    def decode_constant(self, attribute: Attribute) -> Array:
        if self.settings.constants and attribute in self.settings.constants:
            return Array(self.settings.constants[attribute])
        if isinstance(attribute, ElementsAttr):
            self.get_shape(attribute.type)
            attribute = attribute.to_dense() or attribute
        if isinstance(attribute, DenseElementsAttr):
            value_type: Type = attribute.type
            data, shape = (
                from_bytes(attribute.data, get_element_type_or_self(value_type)),
                self.get_shape(value_type),
            )
            data = data.reshape(() if attribute.is_splat else shape)
        elif isinstance(attribute, FloatAttr):
            value_type, shape = attribute.type, ()
            data = from_bytes(attribute.bits.to_bytes(16, "little"), value_type)[:1].reshape(())
        elif isinstance(attribute, IntegerAttr):
            return Array(np.asarray(attribute.value, get_dtype(attribute.type)))
        else:
            raise UnsupportedOpError(f"cannot read the constant {str(attribute)[:60]}")
        return Array(broadcast_data(round_float(data, self.get_dtype(value_type)), shape))

    def get_constant(self, attribute: Attribute) -> Array:
        """Return the result of `decode_constant` for `attribute`, cached for this run."""
        if attribute not in self._constants:
            self._constants[attribute] = self.decode_constant(attribute)
        return self._constants[attribute]

    def get_cause_id(self, op: Op, description: str) -> Data:
        """Return the id that marks elements that `op` leaves undefined. `description` names them in
        messages.
        """
        cause = Cause(op.name, description, op.location if op.location.source else self.location)
        if cause not in self._cause_ids:
            self.causes.append(cause)
            self._cause_ids[cause] = np.asarray(min(len(self.causes), np.iinfo(CAUSE).max), CAUSE)
        return self._cause_ids[cause]

    def make_undefined(self, op: Op, description: str, value_type: Type, shape: Sequence[int]) -> Array:
        """Return an array of `value_type` without defined elements. It takes no memory."""
        return Array(
            broadcast_data(np.zeros((), self.get_dtype(value_type)), tuple(shape)),
            self.get_cause_id(op, description),
        )

    def poison_elements(self, array: Array, mask: Any, op: Op, description: str) -> Array:
        return array.with_undefined(self.get_cause_id(op, description) * mask) if np.any(mask) else array

    def make_undefined_error(self, subject: str, causes: Data) -> UndefinedBehavior:
        cause = self.causes[int(causes.max()) - 1]
        error = UndefinedBehavior(f"{subject} depends on {cause.description}")
        return error.attach_note(f"it comes from this '{cause.op_name}'", cause.location)

    def store(self, buffer: Buffer, subscript: Subscript, value: Array, *, is_atomic: bool = False) -> None:
        if buffer.allocation.is_constant:
            raise UndefinedBehavior("store to a read-only buffer")
        contents = buffer.contents
        for race_detector in () if is_atomic else self.race_detectors:
            race_detector.record_store(buffer, subscript)
        if self.gpu_thread and not is_atomic:
            self.gpu_thread.record_access(buffer, subscript, is_write=True)
        contents[subscript] = value
        self.record_batch(value.shape)
        buffer.allocation.backs_writable_tensor = False
        for byte_mask in buffer.byte_masks:
            buffer.apply_view(byte_mask)[subscript] = value.causes

    def load(self, source: Value, subscript: Subscript) -> Array:
        """Return the elements of the memref or tensor `source` at `subscript`, possibly as a view."""
        elements = self.contents(source)[subscript]
        self.record_load(self.values[source], subscript)
        return elements

    def record_load(self, source: Datum, subscript: Subscript) -> None:
        """In a parallel loop or a GPU thread, check a read of `source` at `subscript` for races."""
        if not isinstance(source, Buffer):
            return
        for race_detector in self.race_detectors:
            race_detector.record_load(source, subscript)
        if self.gpu_thread:
            self.gpu_thread.record_access(source, subscript, is_write=False)

    def expect_disjoint(self, target: Datum, others: Iterable[Datum]) -> None:
        """Fail if `checks_assumptions` is set and `target` shares overlapping arguments with any of `others`.

        Ops on whole buffers leave the order of their accesses open, so such inputs have no single result.
        """
        if (
            self.settings.checks_assumptions
            and isinstance(target, Buffer)
            and target.allocation.has_overlapping_arguments
            and any(
                isinstance(other_buffer, Buffer)
                and other_buffer.allocation is target.allocation
                and other_buffer.memory is not target.memory
                for other_buffer in others
            )
        ):
            raise UndefinedBehavior("store to an argument that overlaps another operand")

    # Running.

    def get_cached[T](self, compute: Callable[[Any], T], subject: object) -> T:
        """Return `compute(subject)`, cached for this run."""
        key = compute, subject
        if key not in self._cache:
            self._cache[key] = compute(subject)
        return self._cache[key]

    def lookup_symbol(self, user: Op, name: str | SymbolRefAttr) -> Op:
        symbol_op = self.symbols.find(user, name)
        if symbol_op is None:
            raise UnsupportedOpError(f"cannot find the symbol {name}")
        return symbol_op

    @property
    def max_steps(self) -> float:
        return min(self.settings.max_steps, self.settings.max_op_steps + self.element_steps)

    def record_batch(self, sizes: Iterable[int]) -> None:
        """Record an op on the space `sizes`. A size of 0 counts as 1, as loops over the others still run."""
        self.max_batch_size = max(self.max_batch_size, math.prod(filter(None, sizes)))

    def consume_element_steps(self, steps: int) -> None:
        self.element_steps += steps
        self.consume_steps(steps)

    def consume_steps(self, steps: int) -> None:
        self.steps += steps
        if self.steps > self._next_report:
            max_steps = self.max_steps
            if self.steps > max_steps:
                raise StepLimitError(f"the run is past the limit of {max_steps} steps")
            self._next_report = min(self.steps + _STEPS_BETWEEN_REPORTS, max_steps)
            if self.settings.progress:
                self.settings.progress(self.steps)

    def limit_iterations[T](self, iterations: Iterable[T], count: int) -> Iterable[T]:
        """Return the `count` `iterations` of a loop, failing early if they are projected to exceed the
        step limit.
        """
        return iterations if self.max_steps == math.inf else self._limit_iterations(iterations, count)

    def _limit_iterations[T](self, iterations: Iterable[T], count: int) -> Iterator[T]:
        start_steps, min_iteration_steps, max_steps = self.steps, math.inf, self.max_steps
        for completed_count, iteration in enumerate(iterations, 1):
            steps_before = self.steps
            yield iteration
            min_iteration_steps = min(min_iteration_steps, self.steps - steps_before)
            if (
                completed_count > 1
                and self.steps - start_steps > _TRIAL_STEPS
                and count - completed_count > (max_steps - self.steps) / max(min_iteration_steps, 1)
            ):
                raise StepLimitError(f"the run would go past the limit of {max_steps} steps")

    def run_ops(self, plan: Sequence[PlanEntry]) -> None:
        self.consume_steps((len(plan) + 1) * self.step_weight)
        values = self.values
        try:
            for semantics, op in plan:
                outcome = semantics(self, op)
                if isinstance(outcome, list | tuple):
                    values.update(zip(op.results, outcome))
                elif outcome is not None:
                    values[op.results[0]] = outcome
        except PyoptError as error:
            raise error.set_default_location(op.location) from None

    def run_block(self, block: Block, arguments: Iterable[Datum] = ()) -> list[Any]:
        """Run the ops of `block` except the terminator, and return the terminator's operands."""
        plan = self._plans.get(block)
        if plan is None:
            plan = self._plans[block] = build_plan(block)
            self.reached_blocks.add(block)
        self.values.update(zip(block.arguments, arguments))
        self.run_ops(plan)
        return self.get_values(block.terminator.operands)

    def run_region(self, region: Region, arguments: Iterable[Datum] = ()) -> list[Any]:
        block = region.entry
        while True:
            terminator_operands = self.run_block(block, arguments)
            branch = block.terminator
            if not branch.successors:
                return terminator_operands
            try:
                successor_index = get_semantics(branch)(self, branch)
            except PyoptError as error:
                raise error.set_default_location(branch.location) from None
            block, arguments = (
                branch.successors[successor_index],
                [
                    terminator_operands[operand_index]
                    for operand_index in branch.get_successor_operand_indices(successor_index)
                ],
            )

    def call(self, function: Op, arguments: Iterable[Datum]) -> list[Any]:
        """Run `function`, an op whose first region is a function body, on `arguments`."""
        if self._depth >= limits.MAX_CALL_DEPTH:
            raise ResourceLimitError(f"calls nest deeper than the limit of {limits.MAX_CALL_DEPTH}")
        caller_values, self.values = self.values, {}
        stack_size = len(self.stack_allocations)
        self._depth += 1
        try:
            with np.errstate(all="ignore"):
                return self.run_region(function.regions[0], arguments)
        except (MemoryError, RecursionError) as error:
            resource = "memory" if isinstance(error, MemoryError) else "stack"
            raise ResourceLimitError(f"the run is out of {resource}", function.location) from None
        finally:
            self.values = caller_values
            self._depth -= 1
            self.pop_stack(stack_size)

    def pop_stack(self, stack_size: int) -> None:
        """Free all allocas but the first `stack_size`."""
        for allocation in self.stack_allocations[stack_size:]:
            allocation.is_freed = True
        del self.stack_allocations[stack_size:]


def build_plan(block: Block) -> list[PlanEntry]:
    """Return the execution plan of `block`: its ops, and entries that release each tensor after its last
    use.
    """
    ops = block.ops
    if block.successors or get_semantics(block.terminator) is _reject_unknown_op:
        ops.pop()
    released_values: dict[Op | None, list[Value]] = {}
    for value in [value for op in ops for value in op.results if isinstance(value.type, ShapedType)]:
        users = [block.find_ancestor_op(user) for user, _ in value.uses]
        if users and None not in users and block.last not in users:
            released_values.setdefault(_get_last_op(filter(None, users)), []).append(value)
    plan: list[PlanEntry] = []
    for op in ops:
        plan.append((get_semantics(op) if all(map(_is_flat, op.result_types)) else _reject_nested_type, op))
        if op in released_values:
            plan.append((_release_values, released_values[op]))
    return plan


def _is_flat(value_type: Type) -> bool:
    """Return whether the elements of `value_type`, if any, are scalars, or the vectors of a memref."""
    element_type = get_element_type_or_self(value_type)
    is_in_memory = isinstance(element_type, VectorType) and MEMREF.accepts(value_type)
    return is_in_memory or not CONTAINER.accepts(element_type)


def _reject_nested_type(machine: Machine, op: Op) -> None:
    value_type = next(value_type for value_type in op.result_types if not _is_flat(value_type))
    raise UnsupportedOpError(f"cannot compute with values of type {value_type}")


def _get_last_op(ops: Iterable[Op]) -> Op:
    last_op, *other_ops = ops
    for op in other_ops:
        last_op = op if last_op.is_before_in_block(op) else last_op
    return last_op


def _release_values(machine: Machine, values: list[Value]) -> None:
    for value in values:
        del machine.values[value]
