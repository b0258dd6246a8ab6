"""Reductions, contractions and scans of vectors."""

from collections.abc import Sequence

import numpy as np

from pyopt.execute.combiners import (
    accumulate_products,
    combine_arrays,
    get_neutral_element,
    is_order_sensitive,
    reduce_axes,
)
from pyopt.execute.machine import Machine, executes
from pyopt.execute.math import compute_fma
from pyopt.execute.numbers import Data, round_float, to_signed, wrap_to_type
from pyopt.execute.scalars import Evaluation, apply_fastmath_flags, register_scalar_op
from pyopt.execute.structured import get_loop_sizes, map_from_iteration_space, map_to_iteration_space
from pyopt.execute.values import Array, assemble_arrays, select_elements
from pyopt.execute.vector.masks import register_maskable
from pyopt.ir import FloatType, Op, Type, get_element_type_or_self
lazy from pyopt.dialects import vector as vector_ops

register_scalar_op("vector.fma")(compute_fma)


def _get_combiner_name(name: str, element_type: Type) -> str:
    """Return the name in `arith` of the combining kind `name` for `element_type`."""
    if name in ("add", "mul", "and", "or", "xor"):
        return name + ("f" if isinstance(element_type, FloatType) else "i")
    return name


def _get_kind_and_type(op: Op) -> tuple[str, Type]:
    element_type = get_element_type_or_self(op.results[0].type)
    return _get_combiner_name(op.properties.get("kind", "add"), element_type), element_type


def _reduce_vector(
    machine: Machine, op: Op, values: Array, axes: Sequence[int], init: Array | None, mask: Data | None
) -> Array:
    """Reduce `values` along `axes` into `init`, which has the shape of `values` without `axes`."""
    combining_kind, element_type = _get_kind_and_type(op)
    if mask is not None:
        neutral_element = get_neutral_element(machine, combining_kind, element_type)
        if combining_kind == "addf" and (init is not None or mask.any()):
            neutral_element = Array(-neutral_element.data)  # Adding +0.0 would change a sum of -0.0.
        values = select_elements(Array(mask), values, neutral_element)
    parallel_axes = [axis for axis in range(len(values.shape)) if axis not in axes]
    rows = values.transpose([*axes, *parallel_axes]).reshape(
        [-1, *[values.shape[axis] for axis in parallel_axes]]
    )
    if not is_order_sensitive(combining_kind, values):
        rows = reduce_axes(combining_kind, element_type, rows, [0])
    slices = [rows[row_index] for row_index in range(rows.shape[0])]
    accumulator = slices.pop(0) if init is None else init
    for reduced_slice in slices:
        accumulator = combine_arrays(combining_kind, element_type, accumulator, reduced_slice)
    return accumulator.drop_empty_mask()


@register_maskable("vector.reduction", "vector.multi_reduction")
def execute_reduction(machine: Machine, op: Op, mask: Data | None) -> Array:
    source, *init = machine.get_values(op.operands)
    axes = sorted(op.properties.get("reduction_dims", range(len(source.shape))))
    result = _reduce_vector(machine, op, source, axes, init[0] if init else None, mask)
    if not (flags := op.properties.get("fastmath")) or not isinstance(op.results[0].type, FloatType):
        return result
    evaluation = Evaluation(machine, op, result.undefined)
    terms = source.data.ravel() if mask is None else source.data[mask]
    apply_fastmath_flags(evaluation, flags, [*terms, *[array.data for array in init], result.data])
    return Array(result.data, evaluation.causes)


def _promote_elements(machine: Machine, array: Array, element_type: Type) -> Array:
    if isinstance(element_type, FloatType):
        return Array(round_float(array.data, machine.get_dtype(element_type)), array.undefined)
    return Array(wrap_to_type(to_signed(array.data), element_type), array.undefined)


@register_maskable("vector.contract")
def execute_contract(machine: Machine, op: vector_ops.ContractionOp, mask: Data | None) -> Array:
    combining_kind, element_type = _get_kind_and_type(op)
    indexing_maps = op.indexing_maps
    *factors, init = operands = machine.get_values(op.operands)
    sizes = get_loop_sizes(indexing_maps, [operand.shape for operand in operands])
    lhs, rhs = [
        map_to_iteration_space(_promote_elements(machine, factor, element_type), indexing_map, sizes)
        for factor, indexing_map in zip(factors, indexing_maps)
    ]
    axes = [loop for loop in range(len(sizes)) if loop not in indexing_maps[2].dim_positions]
    init = map_to_iteration_space(init, indexing_maps[2], sizes)
    if combining_kind.startswith("add") and mask is None and not is_order_sensitive(combining_kind, lhs):
        accumulator = accumulate_products(element_type, init, lhs, rhs, sizes, axes)
    else:
        products = combine_arrays(_get_combiner_name("mul", element_type), element_type, lhs, rhs).broadcast(
            machine.check_allocation(sizes, lhs.data.dtype)
        )
        squeezed_init = init.rearrange(lambda data: data.squeeze(tuple(axes)))
        accumulator = _reduce_vector(machine, op, products, axes, squeezed_init, mask).reshape(init.shape)
    return map_from_iteration_space(accumulator, init.shape, indexing_maps[2])


@register_maskable("vector.outerproduct")
def execute_outerproduct(machine: Machine, op: Op, mask: Data | None) -> Array:
    combining_kind, element_type = _get_kind_and_type(op)
    lhs, rhs, *init = machine.get_values(op.operands)
    product = combine_arrays(
        _get_combiner_name("mul", element_type), element_type, lhs[:, None] if rhs.shape else lhs, rhs
    )
    result = combine_arrays(combining_kind, element_type, init[0], product) if init else product
    return result if mask is None or not init else select_elements(Array(mask), result, init[0])


@executes("vector.scan")
def execute_scan(machine: Machine, op: vector_ops.ScanOp) -> list[Array]:
    """Execute `op`. An inclusive scan ignores the initial value. Result 1 is the last row of result 0."""
    combining_kind, element_type = _get_kind_and_type(op)
    source, initial_value, axis = machine[op.source], machine[op.initial_value], op.reduction_dim
    rows = [source[(slice(None),) * axis + (row_index,)] for row_index in range(source.shape[axis])]
    first_row, *remaining_rows = rows if op.inclusive else [initial_value, *rows[:-1]]
    accumulators = [first_row]
    for row in remaining_rows:
        accumulators.append(combine_arrays(combining_kind, element_type, accumulators[-1], row))
    return [assemble_arrays(lambda slices: np.stack(slices, axis), accumulators), accumulators[-1]]
