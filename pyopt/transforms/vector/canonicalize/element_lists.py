"""Folds and canonicalization patterns of `vector.from_elements` and `vector.to_elements`."""

import math

from pyopt.dialects import vector
from pyopt.dialects.indexing_utils import get_static_indices, invert_permutation
from pyopt.dialects.vector.common import get_vector_dims, get_vector_type
from pyopt.ir import Op, Value, VectorType
from pyopt.rewrite import Rewriter, canonical, register_fold
from pyopt.rewrite.patterns import FoldResult
from pyopt.transforms.vector.builder import VectorBuilder, iterate_positions, linearize

MAX_SCALARIZED_LANES = 8
"""Elements of a vector whose inserted subvectors are split into scalars. Larger ones stay vector code."""


@register_fold(vector.ToElementsOp)
def _fold_to_elements(op: vector.ToElementsOp) -> FoldResult:
    producer = op.source.op
    if isinstance(producer, vector.BroadcastOp) and not isinstance(producer.source.type, VectorType):
        return [producer.source] * len(op.results)
    return producer.elements if isinstance(producer, vector.FromElementsOp) else None


@canonical(vector.ToElementsOp)
def fold_to_elements_of_broadcast(op: vector.ToElementsOp, rewriter: Rewriter) -> bool:
    producer = op.source.op
    if not isinstance(producer, vector.BroadcastOp) or not isinstance(producer.source.type, VectorType):
        return False
    shape, source_shape = get_vector_type(op.source).shape, producer.source.type.shape
    elements = rewriter.insert(vector.ToElementsOp(producer.source)).results
    source_positions = (
        [
            coordinate % size
            for coordinate, size in zip(position[len(shape) - len(source_shape) :], source_shape)
        ]
        for position in iterate_positions(shape)
    )
    rewriter.replace(op, [elements[linearize(position, source_shape)] for position in source_positions])
    return True


@register_fold(vector.FromElementsOp)
def _fold_from_elements(op: vector.FromElementsOp) -> FoldResult:
    producer = op.elements[0].op
    if isinstance(producer, vector.ToElementsOp) and producer.source.type is op.result.type:
        return producer.source if list(op.elements) == producer.results else None
    return None


@canonical(vector.FromElementsOp)
def convert_from_elements_to_broadcast(op: vector.FromElementsOp, rewriter: Rewriter) -> bool:
    builder = VectorBuilder(rewriter)
    return len(set(op.elements)) == 1 and builder.replace(
        op, builder.broadcast(op.elements[0], get_vector_dims(op.result.type))
    )


@canonical(vector.FromElementsOp)
def convert_from_elements_to_shape_cast(op: vector.FromElementsOp, rewriter: Rewriter) -> bool:
    """Replace `op` by a reshaped subvector of `x`, if it lists the elements of that subvector in order."""
    first_producer = op.elements[0].op
    if (
        not isinstance(first_producer, vector.ExtractOp)
        or (source_type := get_vector_type(first_producer.source)).is_scalable
    ):
        return False
    shape, element_count = source_type.shape, len(op.elements)
    depth = next(
        (dim for dim in reversed(range(len(shape))) if math.prod(shape[dim:]) == element_count), None
    )
    if (
        element_count == 1
        or depth is None
        or (start_position := get_static_indices(first_producer.position)) is None
    ):
        return False
    for element, suffix in zip(op.elements, iterate_positions(shape[depth:])):
        producer = element.op
        if not isinstance(producer, vector.ExtractOp) or producer.source is not first_producer.source:
            return False
        if producer.position != [*start_position[:depth], *suffix]:
            return False
    builder = VectorBuilder(rewriter)
    subvector = builder.extract(first_producer.source, *start_position[:depth])
    return builder.replace(op, builder.reshape(subvector, get_vector_dims(op.result.type)))


@canonical(vector.ExtractOp, vector.TransposeOp, vector.ShapeCastOp)
def fold_data_movement_of_from_elements(op: Op, rewriter: Rewriter) -> bool:
    """Replace `op`, an extraction, transpose or shape cast of `from_elements`, by a `from_elements`."""
    producer, result_type = op.operands[0].op, op.results[0].type
    if not isinstance(producer, vector.FromElementsOp) or not isinstance(result_type, VectorType):
        return False
    elements, shape = list(producer.elements), get_vector_type(producer.result).shape
    if isinstance(op, vector.TransposeOp):
        inverse_permutation = invert_permutation(op.permutation)
        elements = [
            elements[linearize([position[dim] for dim in inverse_permutation], shape)]
            for position in iterate_positions(result_type.shape)
        ]
    elif isinstance(op, vector.ExtractOp):
        if (prefix := get_static_indices(op.position)) is None or -1 in prefix:
            return False
        start_index = linearize(prefix, shape)
        elements = elements[start_index : start_index + result_type.element_count]
    rewriter.replace_with(op, vector.FromElementsOp(elements, result=result_type))
    return True


@canonical(vector.InsertOp)
def convert_insert_chain_to_from_elements(op: vector.InsertOp, rewriter: Rewriter) -> bool:
    """Replace a chain of insertions that ends in `op` and overwrites every element by `from_elements`."""
    result_type = get_vector_type(op.result)
    if result_type.is_scalable or any(
        isinstance(user, vector.InsertOp) and operand_index == 1 for user, operand_index in op.result.uses
    ):
        return False
    stored_values: list[tuple[int, Value]] = []
    covered_lanes: set[int] = set()
    current_op: Op | None = op
    while len(covered_lanes) < result_type.element_count:
        if not isinstance(current_op, vector.InsertOp) or (
            current_op is not op and len(current_op.result.uses) != 1
        ):
            return False
        position, stored_value = get_static_indices(current_op.position), current_op.value_to_store
        is_subvector = isinstance(stored_value.type, VectorType)
        if (
            position is None
            or -1 in position
            or (is_subvector and result_type.element_count > MAX_SCALARIZED_LANES)
        ):
            return False
        start_index = linearize(position, result_type.shape)
        lanes = range(start_index, start_index + math.prod(result_type.shape[len(position) :]))
        if not covered_lanes.issuperset(lanes):
            covered_lanes.update(lanes)
            stored_values.append((start_index, stored_value))
        current_op = current_op.dest.op
    elements: dict[int, Value] = {}
    for start_index, stored_value in reversed(stored_values):
        is_subvector = isinstance(stored_value.type, VectorType)
        scalars = (
            rewriter.insert(vector.ToElementsOp(stored_value)).results if is_subvector else [stored_value]
        )
        elements.update(enumerate(scalars, start_index))
    rewriter.replace_with(
        op, vector.FromElementsOp([elements[lane] for lane in range(len(elements))], result=result_type)
    )
    return True
