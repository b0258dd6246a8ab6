"""Folds and canonicalization patterns of vector element extraction and insertion."""

from collections.abc import Callable
from typing import Any

from pyopt.dialects import ub, vector
from pyopt.dialects.indexing_utils import get_static_indices, invert_permutation
from pyopt.dialects.vector.common import UNIT_DIM, get_vector_dims, get_vector_type
from pyopt.ir import (
    Attribute,
    DenseElementsAttr,
    IntOrValue,
    Op,
    Value,
    VectorType,
    fold_to_int_or_value,
    get_shape,
)
from pyopt.ir.elements import get_element_byte_size
from pyopt.rewrite import Rewriter, canonical, register_fold
from pyopt.rewrite.patterns import FoldResult
from pyopt.transforms.vector.builder import VectorBuilder, delinearize, linearize
lazy from pyopt.dialects.vector.shapes import can_broadcast
lazy from pyopt.transforms.tensor.splats import get_resized_splat

MAX_INSERTION_STEPS = 256
"""Insertions into a vector through which one extraction looks back."""

_SourcePosition = tuple[Value, list[int]] | None
"""A source value and the position in it that holds the extracted elements, or `None`."""


def _make_position_static(op: vector.ExtractOp | vector.InsertOp, vector_value: Value) -> bool:
    def fold_coordinate(coordinate: IntOrValue, size: int) -> IntOrValue:
        constant = fold_to_int_or_value(coordinate)
        return constant if isinstance(constant, int) and -1 <= constant < size else coordinate

    position = list(map(fold_coordinate, op.position, get_vector_type(vector_value).shape))
    if position == op.position:
        return False
    op.set_fields(position=position)
    return True


def _trace_through_extract(op: vector.ExtractOp, position: list[int]) -> _SourcePosition:
    prefix = get_static_indices(op.position)
    return None if prefix is None else (op.source, prefix + position)


def _trace_through_inserts_and_transposes(op: Op, position: list[int]) -> _SourcePosition:
    """Return the earliest value in an insert/transpose chain with the subvector of `op` at `position`."""
    # Negative coordinates label the dimensions of the subvector, which a transpose may move to the front.
    labels = list(range(len(position) - get_vector_type(op.results[0]).rank, 0))
    traced_source, value, coordinates = None, op.results[0], position + labels
    for _ in range(MAX_INSERTION_STEPS):
        producer = value.op
        if isinstance(producer, vector.TransposeOp):
            value = producer.vector
            coordinates = [coordinates[dim] for dim in invert_permutation(producer.permutation)]
        elif (
            not isinstance(producer, vector.InsertOp)
            or (prefix := get_static_indices(producer.position)) is None
            or -1 in prefix
        ):
            break
        elif prefix == coordinates[: len(prefix)]:
            value, coordinates = producer.value_to_store, coordinates[len(prefix) :]
        elif any(
            0 <= coordinate != prefix_coordinate for coordinate, prefix_coordinate in zip(coordinates, prefix)
        ):
            value = producer.dest
        else:
            break
        if coordinates[(depth := len(coordinates) - len(labels)) :] == labels:
            traced_source = value, coordinates[:depth]
            if not depth:
                break
    return traced_source


def _get_broadcast_source(value: Value) -> Value | None:
    """Return the source of `value`, if that is a broadcast or a shape cast that prepends unit dimensions."""
    producer = value.op
    if isinstance(producer, vector.ShapeCastOp) and can_broadcast(producer.source.type, value.type):
        return producer.source
    return producer.source if isinstance(producer, vector.BroadcastOp) else None


def _trace_through_broadcast(op: vector.ExtractOp) -> tuple[Value, list[IntOrValue]] | None:
    """Return the source of the broadcast that `op` reads and the position in it, which may be dynamic."""
    if (source := _get_broadcast_source(op.source)) is None:
        return None
    source_dims, result_dims = get_vector_dims(source.type), get_vector_dims(op.source.type)
    rank_difference, position = len(result_dims) - len(source_dims), op.position
    if (
        len(position) < rank_difference
        or source_dims[len(position) - rank_difference :] != result_dims[len(position) :]
    ):
        return None
    return source, [
        0 if dim == UNIT_DIM else coordinate
        for coordinate, dim in zip(position[rank_difference:], source_dims)
    ]


def _trace_through_shape_cast(op: vector.ShapeCastOp, position: list[int]) -> _SourcePosition:
    source_type, result_type = get_vector_type(op.source), get_vector_type(op.result)
    position_rank = source_type.rank - result_type.rank + len(position)
    if (
        source_type.is_scalable
        or position_rank < 0
        or source_type.shape[position_rank:] != result_type.shape[len(position) :]
    ):
        return None
    return op.source, delinearize(
        linearize(position, result_type.shape[: len(position)]), source_type.shape[:position_rank]
    )


def _trace_through_extract_strided_slice(
    op: vector.ExtractStridedSliceOp, position: list[int]
) -> _SourcePosition:
    if get_vector_dims(op.source.type)[len(position) :] != get_vector_dims(op.result.type)[len(position) :]:
        return None
    return op.source, [
        coordinate + offset for coordinate, offset in zip(position, [*op.offsets, *[0] * len(position)])
    ]


def _trace_through_insert_strided_slice(
    op: vector.InsertStridedSliceOp, position: list[int]
) -> _SourcePosition:
    source_shape, dest_shape = get_vector_type(op.value_to_store).shape, get_vector_type(op.dest).shape
    rank_difference = len(dest_shape) - len(source_shape)
    relative_position = [coordinate - offset for coordinate, offset in zip(position, op.offsets)]
    if not all(
        0 <= coordinate < size
        for coordinate, size in zip(relative_position, (1,) * rank_difference + source_shape)
    ):
        return op.dest, position
    is_covered = (
        len(position) >= rank_difference
        and source_shape[len(position) - rank_difference :] == dest_shape[len(position) :]
    )
    return (op.value_to_store, relative_position[rank_difference:]) if is_covered else None


def _trace_through_shuffle(op: vector.ShuffleOp, position: list[int]) -> _SourcePosition:
    if not position or not get_shape(op.v1.type) or (lane := op.mask[position[0]]) < 0:
        return None
    v1_size = get_vector_type(op.v1).shape[0]
    return (op.v1, [lane, *position[1:]]) if lane < v1_size else (op.v2, [lane - v1_size, *position[1:]])


def _trace_through_from_elements(op: vector.FromElementsOp, position: list[int]) -> _SourcePosition:
    shape = get_vector_type(op.result).shape
    return (op.elements[linearize(position, shape)], []) if len(position) == len(shape) else None


_POSITION_TRACERS: dict[type, Callable[[Any, list[int]], _SourcePosition]] = {
    vector.ExtractOp: _trace_through_extract,
    vector.InsertOp: _trace_through_inserts_and_transposes,
    vector.TransposeOp: _trace_through_inserts_and_transposes,
    vector.ShapeCastOp: _trace_through_shape_cast,
    vector.ExtractStridedSliceOp: _trace_through_extract_strided_slice,
    vector.InsertStridedSliceOp: _trace_through_insert_strided_slice,
    vector.ShuffleOp: _trace_through_shuffle,
    vector.FromElementsOp: _trace_through_from_elements,
}


def _fold_extract_of_constant(op: vector.ExtractOp, constant: DenseElementsAttr) -> Attribute | None:
    result_type, position = op.result.type, get_static_indices(op.position)
    if constant.is_splat:
        return get_resized_splat(op.source, result_type) or constant.splat_value
    if position is None:
        return None
    start_index = linearize(position, constant.type.static_shape)
    if not isinstance(result_type, VectorType):
        return constant.get_scalar(start_index)
    element_size = get_element_byte_size(result_type)
    return DenseElementsAttr(
        result_type,
        constant.data[start_index * element_size : (start_index + result_type.element_count) * element_size],
    )


@register_fold(vector.ExtractOp)
def _fold_extract(op: vector.ExtractOp) -> FoldResult:
    is_changed = len(op.operands) > 1 and _make_position_static(op, op.source)
    for _ in range(MAX_INSERTION_STEPS):
        source, result_type = op.source, op.result.type
        if source.type is result_type and not op.position:
            return source
        if source.constant is ub.POISON or -1 in op.position:
            return ub.POISON
        if isinstance(source.constant, DenseElementsAttr):
            return _fold_extract_of_constant(op, source.constant) or is_changed
        tracer, position = _POSITION_TRACERS.get(source.op.__class__), get_static_indices(op.position)
        traced_source = _trace_through_broadcast(op) or (
            None if tracer is None or position is None else tracer(source.op, position)
        )
        if traced_source is None:
            break
        if traced_source[0].type is result_type and not traced_source[1]:
            return traced_source[0]
        if not isinstance(traced_source[0].type, VectorType):
            break
        op.set_fields(source=traced_source[0], position=traced_source[1])
        is_changed = True
    return is_changed


@canonical(vector.ExtractOp)
def fold_extract_of_broadcast(op: vector.ExtractOp, rewriter: Rewriter) -> bool:
    """Rewrite `op`, `extract(broadcast(x))`, to `broadcast(x)` if its rank is at least that of `x`."""
    source, dims = _get_broadcast_source(op.source), get_vector_dims(op.result.type)
    if (
        source is None
        or not isinstance(op.result.type, VectorType)
        or len(get_shape(source.type)) > len(dims)
    ):
        return False
    builder = VectorBuilder(rewriter)
    return builder.replace(op, builder.broadcast(source, dims))


@canonical(vector.ExtractOp)
def fold_extract_of_shape_cast(op: vector.ExtractOp, rewriter: Rewriter) -> bool:
    """Rewrite `op`, `extract(shape_cast(x))`, to `shape_cast(x)` if the result has all elements of `x`."""
    producer, outer_dims = op.source.op, get_vector_dims(op.source.type)[: len(op.position)]
    if not isinstance(producer, vector.ShapeCastOp) or not isinstance(op.result.type, VectorType):
        return False
    builder = VectorBuilder(rewriter)
    return all(dim == UNIT_DIM for dim in outer_dims) and builder.replace(
        op, builder.reshape(producer.source, get_vector_dims(op.result.type))
    )


@register_fold(vector.InsertOp)
def _fold_insert(op: vector.InsertOp) -> FoldResult:
    if op.value_to_store.type is op.result.type:
        return op.value_to_store
    if len(op.operands) > 2 and _make_position_static(op, op.dest):
        return True
    if -1 in op.position:
        return ub.POISON
    if isinstance(producer := op.value_to_store.op, vector.ExtractOp):
        if producer.source is op.dest and producer.position == op.position:
            return op.dest
    if isinstance(previous_insert := op.dest.op, vector.InsertOp) and previous_insert.position == op.position:
        op.set_fields(dest=previous_insert.dest)
        return True
    return None


@canonical(vector.InsertOp, benefit=2)
def convert_insert_to_broadcast(op: vector.InsertOp, rewriter: Rewriter) -> bool:
    """Replace `op` by a broadcast if its subvector overwrites all of the destination."""
    builder, dims = VectorBuilder(rewriter), get_vector_dims(op.result.type)
    if not isinstance(op.value_to_store.type, VectorType) or any(
        dim != UNIT_DIM for dim in dims[: len(op.position)]
    ):
        return False
    return builder.replace(op, builder.broadcast(op.value_to_store, dims))
