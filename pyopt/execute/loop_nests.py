"""Runs a perfect nest of `scf.for` or `affine.for` loops over scalars as array operations.

Each induction variable becomes an array along an axis of its own, and each op runs once for all iterations.
Stores are deferred to the end, so a nest that turns out to be unsuitable, or undefined, has had no effect
and runs again iteration by iteration.
"""

import graphlib
import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from pyopt.dialects import memref, scf
from pyopt.dialects.loop_like import SequentialLoop
from pyopt.execute.combiners import COMBINERS
from pyopt.execute.errors import UndefinedBehavior
from pyopt.execute.machine import Machine, get_semantics, is_elementwise_op
from pyopt.execute.numbers import Data, wrap_to_type
from pyopt.execute.values import Array, Buffer, Subscript
from pyopt.ir import Block, ComplexType, FloatType, IndexType, IntegerType, Op, PyoptError, Value
lazy from pyopt.dialects import affine
lazy from pyopt.execute import affine as affine_semantics
lazy from pyopt.execute import scf as scf_semantics

_MIN_POINTS = 128
"""A nest with fewer iterations is not worth planning."""
_MAX_ELEMENTS = 1 << 23
"""The limit on iterations times ops, which bounds the memory of the intermediate arrays."""
_POINTS_PER_STEP = 2000
_UPDATES_PER_STEP = 4
_LOOPS = ("scf.for", "affine.for")
_LOADS = ("memref.load", "affine.load")
_STORES = ("memref.store", "affine.store")
_UPDATE_UFUNCS = {
    f"arith.{kind}": ufunc for kind, ufunc in {**COMBINERS, "subf": np.subtract, "subi": np.subtract}.items()
}


class _UnsuitableNest(Exception):
    """The iterations of a nest depend on each other in a way that this module does not model."""


class _Recurrence(NamedTuple):
    """A load, and a later `store` to the same element.

    The stored value is `ufunc(... ufunc(load, term) ..., term)` for the `updates`, unless those are empty.
    """

    store: Op
    updates: list[tuple[np.ufunc, Value]]


class _Plan(NamedTuple):
    ops: list[Op]
    """The ops of the body except the stores, with the terms of each recurrence before its load."""
    stores: list[Op]
    recurrences: dict[Op, _Recurrence]
    """The recurrence of each load that has one."""
    other_loads: list[Op]
    op_count: int


def try_run_vectorized(machine: Machine, loop: SequentialLoop, steps: range) -> bool:
    """Run the nest that starts at `loop`, which iterates over `steps`. Return whether that was possible."""
    if loop.results or not steps or loop in (rejected_loops := machine.get_cached(_create_loop_set, None)):
        return False
    nest, ranges = [loop], [steps]
    try:
        while (inner_loop := _find_inner_loop(nest[-1], loop)) is not None:
            nest.append(inner_loop)
            semantics = scf_semantics if isinstance(inner_loop, scf.ForOp) else affine_semantics
            ranges.append(semantics.get_for_range(machine, inner_loop))
        point_count = scf_semantics.get_trip_count(*ranges)
        if point_count < _MIN_POINTS:
            return False
        plan = machine.get_cached(_build_plan, (loop, nest[-1].body))
        if point_count * plan.op_count > _MAX_ELEMENTS:
            return False
        writes = _compute_writes(machine, plan, nest, ranges)
    except UndefinedBehavior, _UnsuitableNest:
        rejected_loops.add(loop)
        return False
    machine.reached_blocks.update([nested_loop.body for nested_loop in nest])
    for store, (subscript, value) in zip(plan.stores, writes):
        try:
            machine.store(_get_buffer(machine, store), subscript, value)
        except PyoptError as error:
            raise error.set_default_location(store.location) from None
    return True


def _create_loop_set(_: None) -> set[Op]:
    return set()


def _has_invariant_bounds(loop: SequentialLoop, root: Op) -> bool:
    bounds = loop.operands[: len(loop.operands) - len(loop.results)]
    return not any(
        root.regions[0].entry.find_ancestor_op(bound.op or bound.block.terminator) for bound in bounds
    )


def _find_inner_loop(loop: SequentialLoop, root: Op) -> SequentialLoop | None:
    """Return the loop that is the whole body of `loop`, if its bounds are defined outside `root`."""
    op = loop.body.first
    if not isinstance(op, SequentialLoop) or op.next is not loop.body.last or op.results:
        return None
    return op if op.name in _LOOPS and _has_invariant_bounds(op, root) else None


# Planning.


def _is_scalar(value: Value) -> bool:
    return isinstance(value.type, IntegerType | IndexType | FloatType | ComplexType)


def _can_run_on_arrays(op: Op, root: Op) -> bool:
    """Return whether `op`, which is in the nest `root`, writes no memory and accepts arrays for scalars."""
    if not all(map(_is_scalar, op.results)):
        return False
    if isinstance(op, SequentialLoop):
        return (
            op.name in _LOOPS
            and bool(op.results)
            and _has_invariant_bounds(op, root)
            and all(_can_run_on_arrays(body_op, root) for body_op in op.body.body_ops)
        )
    return op.name in _LOADS or is_elementwise_op(op)


def _build_plan(key: tuple[Op, Block]) -> _Plan:
    """Return the plan for `key`: the outermost loop and the innermost body of a nest."""
    root, body = key
    stores = [op for op in body.body_ops if op.name in _STORES and _is_scalar(op.operands[0])]
    dependences: dict[Op, list[Op]] = {}
    for op in body.body_ops:
        if op not in stores:
            if not _can_run_on_arrays(op, root):
                raise _UnsuitableNest
            operands = [value for nested_op in op.walk() for value in nested_op.operands]
            dependences[op] = _get_defining_ops(operands, body)
    loads = [op for op in root.walk() if op.name in _LOADS]
    recurrences: dict[Op, _Recurrence] = {}
    for store in stores:
        load = next((op for op in loads if op.block is body and _is_same_element(op, store)), None)
        if load is not None:
            recurrences[load] = _Recurrence(store, _find_updates(load, store))
            dependences[load] += _get_defining_ops([term for _, term in recurrences[load].updates], body)
    try:
        ops = list(graphlib.TopologicalSorter(dependences).static_order())
    except graphlib.CycleError:
        raise _UnsuitableNest from None
    other_loads = [load for load in loads if load not in recurrences]
    return _Plan(ops, stores, recurrences, other_loads, sum(1 for _ in root.walk()))


def _get_defining_ops(values: Sequence[Value], body: Block) -> list[Op]:
    return [value.op for value in values if value.op and value.block is body]


def _is_same_element(load: Op, store: Op) -> bool:
    return load.operands == store.operands[1:] and load.properties.get("map") is store.properties.get("map")


def _find_updates(load: Op, store: Op) -> list[tuple[np.ufunc, Value]]:
    """Return the ufuncs and terms that lead from the result of `load` to the value of `store`, if any do."""
    if store.is_before_in_block(load):
        raise _UnsuitableNest
    updates: dict[Value, list[tuple[np.ufunc, Value]]] = {load.results[0]: []}
    dependent_values, op = set(updates), load.next
    while op is not None and op is not store:
        if op.name in _UPDATE_UFUNCS:
            state, term = op.operands[:: 1 if op.operands[0] in updates else -1]
            if state in updates and term not in dependent_values:
                updates[op.results[0]] = [*updates[state], (_UPDATE_UFUNCS[op.name], term)]
        if not dependent_values.isdisjoint(op.operands):
            dependent_values.update(op.results)
        op = op.next
    return updates.get(store.operands[0], [])


# Running.


def _get_buffer(machine: Machine, access: Op) -> Buffer:
    return machine.get_buffer(access.operands[access.name in _STORES])


def _compute_writes(
    machine: Machine, plan: _Plan, nest: Sequence[SequentialLoop], ranges: Sequence[range]
) -> list[tuple[Subscript, Array]]:
    """Return the subscript and the final value for each store of `plan`, over `ranges` of `nest`."""
    written = {_get_buffer(machine, store).allocation for store in plan.stores}
    if len(written) < len(plan.stores) or any(
        _get_buffer(machine, load).allocation in written for load in plan.other_loads
    ):
        raise _UnsuitableNest
    shape = tuple(map(len, ranges))
    for loop, indices in zip(nest, np.ix_(*[np.array(steps) for steps in ranges])):
        machine.values[loop.induction_variable] = Array(wrap_to_type(indices, loop.induction_variable.type))
    machine.record_batch(shape)
    machine.step_weight = 1 + math.prod(shape) // _POINTS_PER_STEP
    try:
        for op in plan.ops:
            if op in plan.recurrences:
                machine.values[op.results[0]] = _predict_loads(machine, op, plan.recurrences[op], shape)
            else:
                machine.run_ops([(get_semantics(op), op)])
        machine.consume_steps(4 * len(plan.stores) * machine.step_weight)
    finally:
        machine.step_weight = 1
    loads = {recurrence.store: load for load, recurrence in plan.recurrences.items()}
    writes = []
    for store in plan.stores:
        access = _Access(machine, store, shape)
        values = machine[store.operands[0]].rearrange(access.group_by_element)
        if store in loads:
            # By induction, the predictions are right if the op semantics lead from each to the next.
            predictions = access.group_by_element(machine[loads[store].results[0]].data)
            if values.causes[:-1].any() or values.data[:-1].tobytes() != predictions[1:].tobytes():
                raise _UnsuitableNest
        writes.append((access.subscript, values[-1].reshape(access.element_shape)))
    for op in plan.ops:
        for result in op.results:
            del machine.values[result]
    return writes


class _Access:
    """The elements that the load or store `op` accesses in a nest whose loops have the sizes `shape`.

    Along the repeated axes the element stays the same. Along the others, all elements are distinct.
    """

    def __init__(self, machine: Machine, op: Op, shape: tuple[int, ...]) -> None:
        buffer = _get_buffer(machine, op)
        if isinstance(op, memref.LoadOp | memref.StoreOp):
            subscript = machine.get_subscript(buffer.shape, machine.get_values(op.indices))
        else:
            assert isinstance(op, affine.AffineLoadOp | affine.AffineStoreOp)
            subscript = affine_semantics.get_access_subscript(machine, op)
        offsets = np.zeros([1] * len(shape), np.int64)
        for indices, stride in zip(subscript, buffer.strides):
            offsets = offsets + indices * stride
        if not np.diff(np.sort(offsets, axis=None)).all():
            raise _UnsuitableNest
        self.element_shape = offsets.shape if offsets.size > 1 else ()
        self.subscript = subscript if offsets.size > 1 else tuple([indices.item() for indices in subscript])
        self._shape, self._element_count = shape, offsets.size
        self._axis_order = sorted(range(len(shape)), key=lambda axis: offsets.shape[axis] > 1)

    def group_by_element(self, data: Data) -> Data:
        """Return `data` as a matrix with a column for each element, whose rows are in execution order."""
        return np.broadcast_to(data, self._shape).transpose(self._axis_order).reshape(-1, self._element_count)

    def restore_axes(self, matrix: Data) -> Data:
        """Invert `group_by_element` on `matrix`."""
        data = matrix.reshape([self._shape[axis] for axis in self._axis_order])
        return data.transpose(np.argsort(self._axis_order).tolist())


def _predict_loads(machine: Machine, load: Op, recurrence: _Recurrence, shape: tuple[int, ...]) -> Array:
    """Return the value of `load` in each iteration of `shape`, assuming that NumPy's ufuncs are the ops."""
    access = _Access(machine, load, shape)
    initial_values = machine.load(load.operands[0], access.subscript).copy()
    if initial_values.data.size == math.prod(shape):
        return initial_values
    state = machine.defined(initial_values).reshape(-1)
    updates = [(ufunc, access.group_by_element(machine[term].data)) for ufunc, term in recurrence.updates]
    if not updates or state.dtype.kind not in "if":
        raise _UnsuitableNest
    (ufunc, terms), *other_updates = updates
    if not other_updates:
        machine.consume_steps(4 * machine.step_weight)
        states = ufunc.accumulate(np.concatenate([state[None], terms[:-1]]), dtype=state.dtype)
        return Array(access.restore_axes(states))
    machine.consume_steps(len(updates) * (len(terms) // _UPDATES_PER_STEP + machine.step_weight))
    states = np.empty(terms.shape, state.dtype)
    for row in range(len(states)):
        states[row] = state
        for ufunc, terms in updates:
            state = ufunc(state, terms[row])
    return Array(access.restore_axes(states))
