"""Scans, scatters, sorts and attention. Each step runs on all rows at once."""

import math
from collections.abc import Sequence

import numpy as np

from pyopt.dialects import tm_tensor
from pyopt.dialects.indexing_utils import drop_indices
from pyopt.execute.machine import Machine, executes, is_elementwise
from pyopt.execute.numbers import Data, get_dtype, round_float
from pyopt.execute.values import Array, expect_in_bounds, expect_shape, select_elements
from pyopt.ir import Value, get_bit_width, get_element_type_or_self, i1


def _apply_body(machine: Machine, op: tm_tensor.TMTensorOp, *arguments: Array) -> Array:
    """Return what the body of `op` yields for each element of `arguments`, which have the same shape."""
    body = op.body.entry
    result = Array(np.zeros(arguments[0].shape, machine.get_dtype(body.terminator.operands[0].type)))
    for subscript in [...] if result.data.size and is_elementwise(body) else np.ndindex(result.shape):
        [result[subscript]] = machine.run_block(body, [argument[subscript] for argument in arguments])
    return result.drop_empty_mask()


def _get_rows(machine: Machine, op: tm_tensor.RowOp, tensors: Sequence[Value]) -> list[Array]:
    """Return copies of `tensors`, which must have the same shape, as matrices with the rows of `op`."""
    arrays = machine.get_values(tensors)
    shape = arrays[0].shape
    for array in arrays:
        expect_shape(array.shape, shape, "each operand")
    matrix_shape = math.prod(drop_indices(shape, [op.dimension])), shape[op.dimension]
    return [
        array.rearrange(lambda data: np.moveaxis(data, op.dimension, -1)).reshape(matrix_shape).copy()
        for array in arrays
    ]


def _restore_shape(machine: Machine, op: tm_tensor.RowOp, rows: Array) -> Array:
    """Invert `_get_rows` for the first init of `op`."""
    shape = machine[op.inits[0]].shape
    array = rows.reshape([*drop_indices(shape, [op.dimension]), shape[op.dimension]])
    return array.rearrange(lambda data: np.moveaxis(data, -1, op.dimension)).drop_empty_mask()


@executes(tm_tensor.ScanOp)
def execute_scan(machine: Machine, op: tm_tensor.ScanOp) -> list[Array]:
    source, output = _get_rows(machine, op, op.operands[:2])
    accumulator = machine[op.inits[1]]
    expect_shape(
        accumulator.shape, drop_indices(machine[op.inputs[0]].shape, [op.dimension]), "the last init"
    )
    prefix = accumulator.reshape([source.shape[0]])
    for column in range(source.shape[1]):
        if column:
            prefix = _apply_body(machine, op, prefix, source[:, column if op.inclusive else column - 1])
        elif op.inclusive:
            prefix = source[:, 0]
        output[:, column] = prefix
    return [_restore_shape(machine, op, output), prefix.reshape(accumulator.shape)]


@executes(tm_tensor.SortOp)
def execute_sort(machine: Machine, op: tm_tensor.SortOp) -> list[Array]:
    matrices = _get_rows(machine, op, op.inits)
    row_count, size = matrices[0].shape
    for exponent in range(max(size - 1, 0).bit_length()):
        order = _merge_runs(machine, op, matrices, 2**exponent)
        matrices = [matrix[np.arange(row_count)[:, None], order] for matrix in matrices]
    return [_restore_shape(machine, op, matrix) for matrix in matrices]


def _merge_runs(machine: Machine, op: tm_tensor.SortOp, matrices: list[Array], run_length: int) -> Data:
    """Return the permutation of each row of `matrices` that merges its adjacent runs of `run_length`."""
    row_count, size = matrices[0].shape
    starts = np.arange(0, size, 2 * run_length)
    middles, ends = np.minimum(starts + run_length, size), np.minimum(starts + 2 * run_length, size)
    left, right = np.tile(starts, (row_count, 1)), np.tile(middles, (row_count, 1))
    order = np.zeros((row_count, len(starts), 2 * run_length), np.int64)
    for step in range(min(2 * run_length, size)):
        takes_left = left < middles
        compared = np.nonzero(takes_left & (right < ends))
        elements = [
            matrix[compared[0], columns[compared]] for matrix in matrices for columns in (left, right)
        ]
        takes_left[compared] = machine.defined(_apply_body(machine, op, *elements))
        order[:, :, step] = np.where(takes_left, left, right)
        left, right = left + takes_left, right + ~takes_left
    return order.reshape(row_count, len(starts) * 2 * run_length)[:, :size]


@executes(tm_tensor.TopkOp)
def execute_topk(machine: Machine, op: tm_tensor.TopkOp) -> list[Array]:
    source, *source_indices = _get_rows(machine, op, op.inputs)
    values, indices = _get_rows(machine, op, op.inits)
    source_shape = list[int | None](machine[op.inputs[0]].shape)
    source_shape[op.dimension] = None
    expect_shape(machine[op.inits[0]].shape, source_shape, "each init")
    for column in range(source.shape[1]):
        value = source[:, column]
        index = source_indices[0][:, column] if source_indices else Array(np.int32(column))
        for rank in range(values.shape[1]):
            kept_value, kept_index = values[:, rank].copy(), indices[:, rank].copy()
            precedes = machine.defined(_apply_body(machine, op, value, kept_value))
            is_tie = precedes == machine.defined(_apply_body(machine, op, kept_value, value))
            is_lower = machine.defined(index) < machine.defined(kept_index)
            values[:, rank], value = _swap_elements(precedes, kept_value, value)
            indices[:, rank], index = _swap_elements(precedes | (is_tie & is_lower), kept_index, index)
    return [_restore_shape(machine, op, values), _restore_shape(machine, op, indices)]


def _swap_elements(mask: Data, first: Array, second: Array) -> tuple[Array, Array]:
    return select_elements(Array(mask), second, first), select_elements(Array(mask), first, second)


@executes(tm_tensor.ScatterOp)
def execute_scatter(machine: Machine, op: tm_tensor.ScatterOp) -> Array:
    updates, indices, init = machine.get_values(op.operands)
    expect_shape(indices.shape, [updates.shape[0], len(op.dimension_map)], "the indices")
    result = init.copy()
    sizes = ([1] * len(init.shape) + list(updates.shape[1:]))[len(updates.shape) - 1 :]
    for update_index, row in enumerate(machine.defined(indices).tolist() if updates.data.size else ()):
        offsets = dict(zip(op.dimension_map, row))
        window = [slice(offsets.get(dim, 0), offsets.get(dim, 0) + size) for dim, size in enumerate(sizes)]
        for dim, dim_slice in enumerate(window):
            expect_in_bounds(dim_slice.start, dim_slice.stop - 1, init.shape[dim], dim)
        subscript = (*window, ...)
        result[subscript] = _apply_body(machine, op, updates[update_index].reshape(sizes), result[subscript])
    return result.drop_empty_mask()


@executes(tm_tensor.AttentionOp)
def execute_attention(machine: Machine, op: tm_tensor.AttentionOp) -> Array:
    query, key, value, *masks, init = machine.get_values(op.operands)
    (batch_size, query_count, feature_count), key_count = query.shape, key.shape[1]
    expect_shape(key.shape, [batch_size, key_count, feature_count], "the key")
    expect_shape(value.shape, [batch_size, key_count, None], "the value")
    expect_shape(init.shape, [batch_size, query_count, value.shape[2]], "the init")
    machine.check_allocation([batch_size, query_count, key_count], np.dtype(np.float64))
    scale = 1 / np.sqrt(np.float64(feature_count)) if op.scale is None else op.scale.value
    logits = _to_double(query) @ _to_double(key).mT * scale
    row_causes = np.maximum(
        query.causes.max(2, keepdims=True, initial=0), key.causes.max((1, 2), keepdims=True, initial=0)
    )
    if op.mask is not None:
        [mask] = masks
        expect_shape(mask.shape, logits.shape, "the mask")
        is_boolean = get_element_type_or_self(op.mask.type) is i1
        logits += np.where(mask.data, 0, -np.inf) if is_boolean else _to_double(mask)
        row_causes = np.maximum(row_causes, mask.causes.max(2, keepdims=True, initial=0))
    weights = np.exp(logits - logits.max(2, keepdims=True, initial=np.finfo(np.float64).min))
    sums = weights.sum(2, keepdims=True)
    result = weights @ _to_double(value) / np.where(sums == 0, 1, sums)
    if get_bit_width(element_type := get_element_type_or_self(op.results[0].type)) < 32:
        # A conversion from the wider arithmetic, which a run with wide floats rounds too.
        result = round_float(result, get_dtype(element_type))
    causes = np.maximum(row_causes, value.causes.max(1, keepdims=True, initial=0))
    return Array(round_float(result, machine.get_dtype(element_type)), causes).drop_empty_mask()


def _to_double(array: Array) -> Data:
    return round_float(array.data, np.dtype(np.float64))
