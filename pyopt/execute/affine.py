"""Semantics of the affine dialect."""

from collections.abc import Sequence
from functools import reduce
from itertools import islice
from typing import Any

import numpy as np

from pyopt.dialects import affine
from pyopt.dialects.atomic_kinds import get_combiner_mnemonic
from pyopt.execute.combiners import combine_arrays, get_neutral_element
from pyopt.execute.dma import execute_dma_transfer
from pyopt.execute.errors import UndefinedBehavior
from pyopt.execute.machine import Machine, executes
from pyopt.execute.maps import apply_map, evaluate_expr
from pyopt.execute.scf import iterate_parallel_indices, make_loop_range, run_branch, run_loop
from pyopt.execute.values import Array, Subscript, make_index_array, merge_causes
from pyopt.ir import AffineMap, IntOrValue, Value
lazy from pyopt.execute.vector.memory import load_vector, store_vector


def _get_index_operands(machine: Machine, operands: Sequence[IntOrValue]) -> tuple[list[Any], Any]:
    """Return index `operands` as integers (arrays inside a structured op), and their undefined mask."""
    arrays = [
        make_index_array(operand) if isinstance(operand, int) else machine[operand] for operand in operands
    ]
    index_values = [array.data if array.data.ndim else int(array.data) for array in arrays]
    return index_values, merge_causes([array.undefined for array in arrays])


def _make_index_result(number: Any, causes: Any) -> Array:
    result = make_index_array(number) if isinstance(number, int) else Array(number)
    if causes is None:
        return result
    return result.broadcast(np.broadcast_shapes(result.shape, causes.shape)).with_undefined(causes)


@executes(affine.AffineApplyOp, affine.AffineMinOp, affine.AffineMaxOp, elementwise=True)
def execute_apply(
    machine: Machine, op: affine.AffineApplyOp | affine.AffineMinOp | affine.AffineMaxOp
) -> Array:
    index_values, causes = _get_index_operands(machine, op.operands)
    results, is_max = apply_map(op.map, index_values), isinstance(op, affine.AffineMaxOp)
    if all(isinstance(result, int) for result in results):
        return _make_index_result(max(results) if is_max else min(results), causes)
    return _make_index_result(reduce(np.maximum if is_max else np.minimum, results), causes)


def _expect_positive(basis: Sequence[Any]) -> None:
    if any(np.any(size <= 0) for size in basis):
        raise UndefinedBehavior(f"expected positive basis sizes, but got {min(map(np.min, basis))}")


@executes(affine.AffineDelinearizeIndexOp, elementwise=True)
def execute_delinearize_index(machine: Machine, op: affine.AffineDelinearizeIndexOp) -> list[Array]:
    (quotient, *basis), causes = _get_index_operands(machine, [op.linear_index, *op.basis])
    _expect_positive(basis)
    indices = []
    for size in reversed(basis[op.has_outer_bound :]):
        quotient, component = divmod(quotient, size)
        indices.append(component)
    results = [_make_index_result(component, causes) for component in (quotient, *reversed(indices))]
    if op.has_outer_bound:
        is_out_of_bounds = (quotient < 0) | (quotient >= basis[0])
        return [
            machine.poison_elements(result, is_out_of_bounds, op, "an index outside its basis")
            for result in results
        ]
    return results


@executes(affine.AffineLinearizeIndexOp, elementwise=True)
def execute_linearize_index(machine: Machine, op: affine.AffineLinearizeIndexOp) -> Array:
    index_values, causes = _get_index_operands(machine, [*op.multi_index, *op.basis])
    indices, basis = index_values[: len(op.multi_index)], index_values[len(op.multi_index) :]
    _expect_positive(basis)
    linear_index, is_out_of_bounds = indices[0], False
    for component, size in zip(indices[1:], basis[op.has_outer_bound :]):
        linear_index = linear_index * size + component
    # Without `disjoint` only the outer bound constrains an index, and only analyses rely on it.
    is_first_bounded = op.has_outer_bound and machine.settings.checks_assumptions
    bounded_indices = list(zip(indices[not op.has_outer_bound :], basis))
    for component, size in bounded_indices if op.disjoint else bounded_indices[:is_first_bounded]:
        is_out_of_bounds = is_out_of_bounds | (component < 0) | (component >= size)
    return machine.poison_elements(
        _make_index_result(linear_index, causes), is_out_of_bounds, op, "an index outside its basis"
    )


def _evaluate_map(machine: Machine, indexing_map: AffineMap, operands: Sequence[Value]) -> list[int]:
    return apply_map(indexing_map, machine.get_integers(operands))


def get_for_range(machine: Machine, op: affine.AffineForOp) -> range:
    return make_loop_range(
        max(_evaluate_map(machine, *op.lower)), min(_evaluate_map(machine, *op.upper)), op.step
    )


@executes(affine.AffineForOp)
def execute_for(machine: Machine, op: affine.AffineForOp) -> list[Any]:
    return run_loop(machine, op, get_for_range(machine, op))


@executes(affine.AffineIfOp)
def execute_if(machine: Machine, op: affine.AffineIfOp) -> list[Any]:
    operand_values, condition = machine.get_integers(op.operands), op.condition
    constraint_values = [
        (evaluate_expr(expr, operand_values, operand_values[condition.dim_count :]), eq)
        for expr, eq in condition.constraints
    ]
    return run_branch(
        machine,
        op,
        all(
            constraint_value == 0 if is_equality else constraint_value >= 0
            for constraint_value, is_equality in constraint_values
        ),
    )


@executes(affine.AffineParallelOp)
def execute_parallel(machine: Machine, op: affine.AffineParallelOp) -> list[Array]:
    lower_bounds, upper_bounds = (
        iter(_evaluate_map(machine, *op.lower)),
        iter(_evaluate_map(machine, *op.upper)),
    )
    loop_ranges = [
        make_loop_range(max(islice(lower_bounds, lower_count)), min(islice(upper_bounds, upper_count)), step)
        for lower_count, upper_count, step in zip(op.lower_bounds_groups, op.upper_bounds_groups, op.steps)
    ]
    combiners = [
        (get_combiner_mnemonic(reduction_kind), result_type)
        for reduction_kind, result_type in zip(op.reductions, op.result_types)
    ]
    accumulators = [
        get_neutral_element(machine, reduction_kind, result_type) for reduction_kind, result_type in combiners
    ]
    for induction_values in iterate_parallel_indices(machine, op, loop_ranges):
        yielded_values = machine.run_block(op.body, induction_values)
        accumulators = [
            combine_arrays(*reduction_kind, accumulator, yielded_value)
            for reduction_kind, accumulator, yielded_value in zip(combiners, accumulators, yielded_values)
        ]
    return accumulators


def get_access_subscript(machine: Machine, op: affine.AffineLoadOp | affine.AffineStoreOp) -> Subscript:
    index_values, causes = _get_index_operands(machine, op.indices)
    positions = [_make_index_result(number, causes) for number in apply_map(op.map, index_values)]
    return machine.get_subscript(machine.get_buffer(op.memref).shape, positions)


@executes(affine.AffineLoadOp)
def execute_load(machine: Machine, op: affine.AffineLoadOp) -> Array:
    return machine.load(op.memref, get_access_subscript(machine, op)).copy()


@executes(affine.AffineStoreOp)
def execute_store(machine: Machine, op: affine.AffineStoreOp) -> None:
    machine.store(machine.get_buffer(op.memref), get_access_subscript(machine, op), machine[op.value])


@executes(affine.AffineVectorLoadOp)
def execute_vector_load(machine: Machine, op: affine.AffineVectorLoadOp) -> Array:
    return load_vector(machine, op, op.memref, _evaluate_map(machine, op.map, op.indices))


@executes(affine.AffineVectorStoreOp)
def execute_vector_store(machine: Machine, op: affine.AffineVectorStoreOp) -> None:
    store_vector(machine, op, op.memref, _evaluate_map(machine, op.map, op.indices))


@executes(affine.AffineDmaStartOp)
def execute_dma_start(machine: Machine, op: affine.AffineDmaStartOp) -> None:
    accesses, sizes = op.split_operands()
    start_positions = [
        (memref, _evaluate_map(machine, affine_map, indices))
        for affine_map, (memref, indices) in zip(op.maps, accesses)
    ]
    execute_dma_transfer(machine, start_positions, sizes)


@executes(affine.AffinePrefetchOp, affine.AffineDmaWaitOp)
def execute_hint(machine: Machine, op: affine.AffinePrefetchOp | affine.AffineDmaWaitOp) -> None:
    """Ignore `op`: a prefetch has no observable effect, and a transfer completes when it starts."""
