"""Runs a loop nest defined by indexing maps, as vectorized array operations where that is equivalent.

Each operand becomes a view with one axis for each loop. A loop that indexes distinct elements of every output
is vectorized. NumPy reduces the others if the body is a recognized reduction; else they run sequentially.
"""

import math
from collections.abc import Sequence
from functools import lru_cache
from typing import Any, NamedTuple

import numpy as np
from numpy.lib.stride_tricks import as_strided

from pyopt.dialects.linalg import IndexOp, StructuredOp
from pyopt.execute.combiners import (
    COMBINERS,
    accumulate_products,
    combine_arrays,
    is_order_sensitive,
    reduce_axes,
)
from pyopt.execute.errors import SizeMismatch, UnsupportedOpError
from pyopt.execute.machine import Machine, Semantics, get_semantics, is_elementwise
from pyopt.execute.maps import apply_map, get_linear_form
from pyopt.execute.numbers import Data
from pyopt.execute.scf import iterate_points
from pyopt.execute.values import (
    Array,
    Buffer,
    Subscript,
    expect_in_bounds,
    get_offset_range,
    make_index_array,
)
from pyopt.ir import AffineMap, Block, Op, Value, VectorType, get_shape

_MAX_VECTORIZED_POINTS = 1 << 22
_SET_UP_STEPS = 20
_POINTS_PER_STEP = 20_000
"""Work on arrays counts as one step for this many elements."""
_MAX_SAFE_FACTOR = 2.0**32
"""No sum of fewer than 2^63 products of two such numbers overflows `f32`."""


@lru_cache(maxsize=1024)
def _get_linear_forms(indexing_map: AffineMap) -> list[tuple[int, list[int]]] | None:
    linear_forms = [get_linear_form(expr, indexing_map.dim_count) for expr in indexing_map.results]
    return None if None in linear_forms else [linear_form for linear_form in linear_forms if linear_form]


def get_loop_sizes(indexing_maps: Sequence[AffineMap], shapes: Sequence[Sequence[int]]) -> list[int]:
    sizes: dict[int, int] = {}
    for operand_index, (indexing_map, shape) in enumerate(zip(indexing_maps, shapes)):
        for dim, (loop, size) in enumerate(zip(indexing_map.dim_positions, shape)):
            if loop is not None and sizes.setdefault(loop, size) != size:
                message = (
                    f"expected dimension {dim} of operand #{operand_index} to have its loop's size "
                    f"{sizes[loop]}, but got {size}"
                )
                raise SizeMismatch(message, size, sizes[loop])
    if indexing_maps and (len(sizes) < indexing_maps[0].dim_count or indexing_maps[0].symbol_count):
        raise UnsupportedOpError(
            "cannot infer the size of each loop from the operands:"
            f" inferred {len(sizes)} of {indexing_maps[0].dim_count},"
            f" with {indexing_maps[0].symbol_count} symbols"
        )
    return [sizes[loop] for loop in range(len(sizes))]


def _make_index_grids(sizes: Sequence[int]) -> tuple[Data, ...]:
    return np.ix_(*[np.arange(size) for size in sizes])


def _get_access_indices(
    indexing_map: AffineMap, shape: Sequence[int], sizes: Sequence[int]
) -> tuple[Data, ...]:
    """Return, for each dimension of operand `shape`, its index at each point of the iteration space."""
    subscript = tuple(
        [
            np.array(dim_indices, ndmin=len(sizes))
            for dim_indices in apply_map(indexing_map, _make_index_grids(sizes))
        ]
    )
    for dim, (dim_indices, size) in enumerate(zip(subscript, shape)):
        expect_in_bounds(int(dim_indices.min()), int(dim_indices.max()), size, dim)
    return subscript


@lru_cache(maxsize=1024)
def _get_axis_order(indexing_map: AffineMap) -> tuple[list[int], Subscript]:
    """Return the operand's dimensions in the order of their loops, and the subscript that adds the other
    loops.
    """
    loops, used_loops = range(indexing_map.dim_count), indexing_map.dim_positions
    return [used_loops.index(loop) for loop in loops if loop in used_loops], tuple(
        [slice(None) if loop in used_loops else None for loop in loops]
    )


def map_to_iteration_space(array: Array, indexing_map: AffineMap, sizes: Sequence[int]) -> Array:
    """Return the elements at each point of the loops; an axis has size 1 if they do not depend on its
    loop.
    """
    if indexing_map.is_identity:
        return array
    if indexing_map.is_projected_permutation:
        axis_order, expansion = _get_axis_order(indexing_map)
        return array.rearrange(lambda data: data.transpose(axis_order)[expansion])
    linear_forms = _get_linear_forms(indexing_map)
    if linear_forms is None:
        return array[_get_access_indices(indexing_map, array.shape, sizes)]
    for dim, (constant, factors) in enumerate(linear_forms):
        expect_in_bounds(*get_offset_range(constant, sizes, factors), array.shape[dim], dim)
    columns = [[factors[loop] for _, factors in linear_forms] for loop in range(len(sizes))]
    shape = [size if any(column) else 1 for size, column in zip(sizes, columns)]
    origin: Subscript = (*[slice(constant, None) for constant, _ in linear_forms], ...)

    def make_view(data: Data) -> Data:
        strides = [
            sum([factor * stride for factor, stride in zip(column, data.strides)]) for column in columns
        ]
        return as_strided(data[origin], shape, strides)

    return array.rearrange(make_view)


class _Reduction(NamedTuple):
    """An output becomes `kind(output, term)`; there are two terms if their product is summed."""

    kind: str
    terms: Sequence[Value]


class _Plan(NamedTuple):
    body: Block
    maps: Sequence[AffineMap]
    is_elementwise: bool
    independent: list[int]
    """The loops that can be vectorized."""
    reductions: list[_Reduction] | None
    term_ops: list[tuple[Semantics, Op]]
    has_indices: bool


def _get_combiner_kind(op: Op | None) -> str:
    """Return the name of `op` if it is associative and has no overflow flags."""
    if op is None or op.dialect != "arith" or len(op.results[0].uses) != 1:
        return ""
    combiner_kind = op.name.removeprefix("arith.")
    flags = {flag for value in op.properties.values() if isinstance(value, frozenset) for flag in value}
    return combiner_kind if combiner_kind in COMBINERS and not flags & {"nsw", "nuw"} else ""


def _is_free_of_poison(plan: _Plan, arrays: Sequence[Array]) -> bool:
    """Return whether the operands `arrays` cannot violate an `nnan` or `ninf` flag in the body of `plan`."""
    if not any({"nnan", "ninf"} & {*(op.properties.get("fastmath") or ())} for op in plan.body.body_ops):
        return True
    is_sum_of_operands = all(
        reduction.kind == "addf" and all(term in plan.body.arguments for term in reduction.terms)
        for reduction in plan.reductions or ()
    )
    return is_sum_of_operands and all(
        array.data.dtype in (np.float32, np.float64) and np.abs(array.data).max() < _MAX_SAFE_FACTOR
        for array in arrays
    )


def _build_plan(key: tuple[Block, Sequence[AffineMap], int]) -> _Plan:
    """Return the execution plan for `key`: a body, indexing maps and an input count. Named ops of one
    kind share it.
    """
    body, indexing_maps, input_count = key
    independent_loops = set(range(indexing_maps[0].dim_count if indexing_maps else 0))
    for indexing_map in indexing_maps[input_count:]:
        linear_forms = _get_linear_forms(indexing_map) or []
        used_loops = [[loop for loop, factor in enumerate(factors) if factor] for _, factors in linear_forms]
        independent_loops &= {loops[0] for loops in used_loops if len(loops) == 1}
    reductions: list[_Reduction] = []
    merged_ops: set[Op | None] = set()
    for accumulator, value, indexing_map in zip(
        body.arguments[input_count:], body.terminator.operands, indexing_maps[input_count:]
    ):
        combiner_kind, combiner = _get_combiner_kind(value.op), value.op
        if (
            combiner_kind
            and combiner
            and accumulator.users == [combiner]
            and len(accumulator.uses) == 1
            and indexing_map.get_used_dims() == independent_loops
        ):
            term = combiner.operands[combiner.operands[0] is accumulator]
            is_product = (
                combiner_kind.startswith("add")
                and _get_combiner_kind(term.op).startswith("mul")
                and term.block is body
            )
            reductions.append(
                _Reduction(combiner_kind, term.op.operands if is_product and term.op else [term])
            )
            merged_ops |= {combiner, term.op if is_product else None}
    return _Plan(
        body,
        indexing_maps,
        is_elementwise(body),
        sorted(independent_loops),
        reductions if len(reductions) == len(indexing_maps) - input_count else None,
        [(get_semantics(body_op), body_op) for body_op in body.body_ops if body_op not in merged_ops],
        any(isinstance(op, IndexOp) for top_level_op in body.ops for op in top_level_op.walk_materialized()),
    )


def execute_structured_op(machine: Machine, op: StructuredOp) -> list[Array]:
    operands, input_count = machine.get_values(op.operands), len(op.inputs)
    plan = machine.get_cached(_build_plan, (op.read_only_body, op.indexing_maps, input_count))
    if any(isinstance(argument.type, VectorType) for argument in plan.body.arguments):
        raise UnsupportedOpError("cannot run a structured op on vectors")
    sizes = get_loop_sizes(plan.maps, [operand.shape for operand in operands])
    inits = operands[input_count:]
    machine.consume_steps(_SET_UP_STEPS)
    machine.record_batch(sizes)
    if len(assumed_sizes := machine.settings.assumed_loop_sizes) == len(sizes) and sizes:
        _expect_assumed_sizes(op, sizes, assumed_sizes)
    for init in inits:
        machine.expect_disjoint(init, operands)
    if 0 in sizes:
        return [init for init in inits if isinstance(init, Array)]
    for operand, argument in zip(operands, plan.body.arguments):
        if isinstance(operand, Buffer) and argument.uses:
            machine.record_load(operand, ...)
    outer_context, machine.location = (machine.loop_indices, machine.location), op.location
    is_linear = all(_get_linear_forms(indexing_map) is not None for indexing_map in plan.maps[input_count:])
    if plan.is_elementwise and is_linear and not _has_hazard(operands, plan, input_count, len(sizes)):
        results = _run_on_arrays(machine, op, plan, sizes)
        for init, result in zip(inits, results):
            if isinstance(init, Buffer):
                machine.store(init, ..., result)
    else:
        results = _run_on_elements(machine, op, plan, sizes)
    machine.loop_indices, machine.location = outer_context
    _release_body_values(machine, plan.body)
    return [result.drop_empty_mask() for init, result in zip(inits, results) if isinstance(init, Array)]


def _expect_assumed_sizes(op: StructuredOp, sizes: Sequence[int], assumed: Sequence[int]) -> None:
    for value, indexing_map in zip(op.operands, op.indexing_maps):
        for loop, static_size in zip(indexing_map.dim_positions, get_shape(value.type)):
            if loop is not None and static_size is None and sizes[loop] != assumed[loop]:
                message = (
                    f"expected loop {loop} to have the assumed size {assumed[loop]}, but got {sizes[loop]}"
                )
                raise SizeMismatch(message, sizes[loop], assumed[loop])


def _release_body_values(machine: Machine, body: Block) -> None:
    """Release the values of `body`, which may be large arrays."""
    for value in (*body.arguments, *[result for op in body.ops for result in op.results]):
        machine.values.pop(value, None)


def _has_hazard(operands: Sequence[Any], plan: _Plan, input_count: int, loop_count: int) -> bool:
    """Return whether an iteration may access memory that another writes through another of `operands`."""
    buffers = [
        (element_index, operand)
        for element_index, operand in enumerate(operands)
        if isinstance(operand, Buffer)
    ]
    return any(
        lhs_buffer.allocation is rhs_buffer.allocation
        and not (
            lhs_buffer is rhs_buffer
            and plan.maps[i] is plan.maps[j]
            and i < input_count
            and len(plan.independent) == loop_count
        )
        and np.may_share_memory(lhs_buffer.contents.data, rhs_buffer.contents.data)
        for i, lhs_buffer in buffers
        for j, rhs_buffer in buffers
        if i < j and j >= input_count
    )


def _run_on_elements(machine: Machine, op: StructuredOp, plan: _Plan, sizes: list[int]) -> list[Array]:
    input_count, operands = len(op.inputs), machine.get_values(op.operands)
    arrays = [machine.contents(value) for value in op.operands]
    arrays[input_count:] = [
        operand.copy() if isinstance(operand, Array) else operand.contents
        for operand in operands[input_count:]
    ]
    for indexing_map, array in zip(plan.maps, arrays):
        _get_access_indices(indexing_map, array.shape, sizes)
    for point in machine.limit_iterations(iterate_points([range(size) for size in sizes]), math.prod(sizes)):
        subscripts = [tuple(apply_map(indexing_map, point)) for indexing_map in plan.maps]
        machine.loop_indices = [make_index_array(element_index) for element_index in point]
        yielded_values = machine.run_block(
            plan.body,
            [operand[element_index].drop_empty_mask() for operand, element_index in zip(arrays, subscripts)],
        )
        for element_index, value in enumerate(yielded_values, input_count):
            if isinstance(operands[element_index], Buffer):
                machine.store(operands[element_index], subscripts[element_index], value)
            else:
                arrays[element_index][subscripts[element_index]] = value
    return arrays[input_count:]


def _run_on_arrays(machine: Machine, op: StructuredOp, plan: _Plan, sizes: list[int]) -> list[Array]:
    body, input_count, rank = plan.body, len(op.inputs), len(sizes)
    arrays = [
        datum.contents.drop_empty_mask() if isinstance(datum, Buffer) else datum
        for datum in machine.get_values(op.operands)
    ]
    views = [
        map_to_iteration_space(array, indexing_map, sizes) for array, indexing_map in zip(arrays, plan.maps)
    ]
    indices = [Array(grid) for grid in _make_index_grids(sizes)] if plan.has_indices else []
    dependent_loops = [loop for loop in range(rank) if loop not in plan.independent and sizes[loop] > 1]
    init_maps = plan.maps[input_count:]
    reductions = plan.reductions if dependent_loops and _is_free_of_poison(plan, arrays) else None
    if reductions and any(
        is_order_sensitive(reduction.kind, view) for reduction, view in zip(reductions, views[input_count:])
    ):
        reductions = None
    is_contraction = bool(reductions) and all(len(reduction.terms) == 2 for reduction in reductions or ())
    sequential_loops = dependent_loops
    if reductions:
        shapes = (
            [view.shape for view in views[:input_count]] if is_contraction and not indices else [tuple(sizes)]
        )
        sequential_loops = _choose_outer_loops(dependent_loops, shapes)
    machine.consume_element_steps(math.prod(sizes) // _POINTS_PER_STEP // (5 if is_contraction else 1))
    extents = [1 if loop in sequential_loops else size for loop, size in enumerate(sizes)]
    reduced_loops = [loop for loop in dependent_loops if loop not in sequential_loops]

    def run_iteration(inputs: list[Array], accumulators: list[Array]) -> list[Array]:
        if not reductions:
            return machine.run_block(body, inputs + accumulators)
        machine.values.update(zip(body.arguments, inputs))
        machine.run_ops(plan.term_ops)
        partial_results = []
        for (combiner_kind, terms), accumulator, value in zip(
            reductions, accumulators, body.terminator.operands
        ):
            if len(terms) == 2:
                partial_result = accumulate_products(
                    value.type, accumulator, machine[terms[0]], machine[terms[1]], extents, reduced_loops
                )
            else:
                reduced_terms = reduce_axes(
                    combiner_kind, value.type, machine[terms[0]].broadcast(extents), reduced_loops
                )
                partial_result = combine_arrays(combiner_kind, value.type, accumulator, reduced_terms)
            partial_results.append(partial_result)
        return partial_results

    if not sequential_loops and all(indexing_map.is_projected_permutation for indexing_map in init_maps):
        machine.loop_indices = indices
        accumulators = run_iteration(views[:input_count], views[input_count:])
        results = [
            map_from_iteration_space(accumulator, view.shape, indexing_map)
            for accumulator, view, indexing_map in zip(accumulators, views[input_count:], init_maps)
        ]
        # What is computed from memory may still be a view of it.
        return results if op.has_tensor_semantics else [result.copy() for result in results]
    results = [array.copy() for array in arrays[input_count:]]
    for result in results:
        result.undefined = result.causes.copy()
    targets = [
        map_to_iteration_space(result, indexing_map, sizes)
        for result, indexing_map in zip(results, init_maps)
    ]
    for point in iterate_points([range(sizes[loop]) for loop in sequential_loops]):
        fixed_indices = dict(zip(sequential_loops, point))
        machine.loop_indices = [_slice_at_iteration(index, fixed_indices) for index in indices]
        partial_results = [_slice_at_iteration(target, fixed_indices) for target in targets]
        accumulators = run_iteration(
            [_slice_at_iteration(view, fixed_indices) for view in views[:input_count]],
            [partial_result.copy() for partial_result in partial_results],
        )
        for partial_result, accumulator in zip(partial_results, accumulators):
            partial_result[...] = accumulator
    return results


def _choose_outer_loops(loops: list[int], shapes: Sequence[Sequence[int]]) -> list[int]:
    """Return the prefix of `loops` to run sequentially, so that the remainder of each of `shapes` fits in
    memory.
    """
    for outer_loop_count in range(len(loops)):
        inner_point_counts = [
            math.prod([size for loop, size in enumerate(shape) if loop not in loops[:outer_loop_count]])
            for shape in shapes
        ]
        if max(inner_point_counts, default=0) <= _MAX_VECTORIZED_POINTS:
            return loops[:outer_loop_count]
    return loops[:-1] if len(shapes) > 1 else loops


def _slice_at_iteration(view: Array, fixed_indices: dict[int, int]) -> Array:
    subscript = [
        slice(fixed_indices[loop], fixed_indices[loop] + 1)
        if loop in fixed_indices and size > 1
        else slice(None)
        for loop, size in enumerate(view.shape)
    ]
    return view[(*subscript, ...)]


def map_from_iteration_space(accumulator: Array, shape: Sequence[int], indexing_map: AffineMap) -> Array:
    """Invert `map_to_iteration_space` for a projected permutation `indexing_map`."""
    loops = [loop for loop in indexing_map.dim_positions if loop is not None]
    unused_loops = [loop for loop in range(len(shape)) if loop not in loops]
    return (
        accumulator.broadcast(shape).transpose(loops + unused_loops).reshape([shape[loop] for loop in loops])
    )
