"""Folds and canonicalization patterns of strided slices and shuffles."""

from pyopt.dialects import vector
from pyopt.dialects.vector.common import UNIT_DIM, get_vector_dims, get_vector_type
from pyopt.ir import Op, Value, VectorType
from pyopt.rewrite import Rewriter, canonical, register_fold
from pyopt.rewrite.patterns import FoldResult
from pyopt.transforms.vector.builder import VectorBuilder
from pyopt.transforms.vector.canonicalize.elements import MAX_INSERTION_STEPS


def get_full_offsets(op: vector.ExtractStridedSliceOp) -> list[int]:
    """Return the offsets of `op` with a 0 for each trailing dimension that it omits."""
    return [*op.offsets, *[0] * (get_vector_type(op.source).rank - len(op.offsets))]


def _set_slice_source(op: vector.ExtractStridedSliceOp, source: Value, offsets: list[int]) -> bool:
    shape = get_vector_type(op.result).shape
    op.set_fields(source=source, offsets=tuple(offsets), sizes=shape, strides=(1,) * len(shape))
    return True


@register_fold(vector.InsertStridedSliceOp)
def _fold_insert_strided_slice(op: vector.InsertStridedSliceOp) -> FoldResult:
    producer = op.value_to_store.op
    if isinstance(producer, vector.ExtractStridedSliceOp) and producer.source is op.dest:
        if get_full_offsets(producer) == list(op.offsets):
            return op.dest
    return op.value_to_store if op.value_to_store.type is op.result.type else None


@register_fold(vector.ExtractStridedSliceOp)
def _fold_slice_of_insertions(op: vector.ExtractStridedSliceOp) -> FoldResult:
    """Read from the inserted value that contains the slice `op`, looking through disjoint insertions."""
    producer, shape = op.source.op, get_vector_type(op.result).shape
    for _ in range(MAX_INSERTION_STEPS):
        if not isinstance(producer, vector.InsertStridedSliceOp):
            break
        inserted_shape = get_vector_type(producer.value_to_store).shape
        if len(inserted_shape) != len(shape):
            break
        offsets = [
            offset - insert_offset for offset, insert_offset in zip(get_full_offsets(op), producer.offsets)
        ]
        ranges = list(zip(offsets, shape, inserted_shape))
        if all(0 <= offset <= inserted_size - size for offset, size, inserted_size in ranges):
            return _set_slice_source(op, producer.value_to_store, offsets)
        if all(-size < offset < inserted_size for offset, size, inserted_size in ranges):
            break
        producer = producer.dest.op
    return None


@canonical(vector.ExtractStridedSliceOp)
def fold_slice_of_slice(op: vector.ExtractStridedSliceOp, rewriter: Rewriter) -> bool:
    if not isinstance(producer := op.source.op, vector.ExtractStridedSliceOp):
        return False
    builder, depth = VectorBuilder(rewriter), max(len(op.offsets), len(producer.offsets))
    offsets = [
        inner_offset + outer_offset
        for inner_offset, outer_offset in zip(get_full_offsets(op), get_full_offsets(producer))
    ]
    sizes = get_vector_type(op.result).shape[:depth]
    return builder.replace(op, builder.extract_slice(producer.source, offsets[:depth], sizes))


@canonical(vector.ExtractStridedSliceOp)
def swap_slice_with_broadcast(op: vector.ExtractStridedSliceOp, rewriter: Rewriter) -> bool:
    """Rewrite `op` from `slice(broadcast(x))` to `broadcast(slice(x))`."""
    producer = op.source.op
    if not isinstance(producer, vector.BroadcastOp) or not isinstance(producer.source.type, VectorType):
        return False
    source_shape, builder = producer.source.type.shape, VectorBuilder(rewriter)
    start_dim = get_vector_type(op.result).rank - len(source_shape)
    offsets = [offset % size for offset, size in zip(op.offsets[start_dim:], source_shape)]
    sizes = list(map(min, op.sizes[start_dim:], source_shape))
    source = builder.extract_slice(producer.source, offsets, sizes) if sizes else producer.source
    return builder.replace(op, builder.broadcast(source, get_vector_dims(op.result.type)))


@canonical(vector.ExtractStridedSliceOp)
def convert_contiguous_slice_to_extract(op: vector.ExtractStridedSliceOp, rewriter: Rewriter) -> bool:
    """Rewrite the slice `op` with sizes `[1, ..., 1, full, ..., full]` to `shape_cast(extract(x))`."""
    source_type, shape = get_vector_type(op.source), get_vector_type(op.result).shape
    depth = max([dim + 1 for dim, size in enumerate(source_type.shape) if size != shape[dim]], default=0)
    if source_type.is_scalable or depth in (0, len(shape)) or set(shape[:depth]) != {1}:
        return False
    while depth < len(op.sizes) - 1 and shape[depth] == 1:
        depth += 1
    builder = VectorBuilder(rewriter)
    subvector = builder.extract(op.source, *get_full_offsets(op)[:depth])
    return builder.replace(op, builder.reshape(subvector, get_vector_dims(op.result.type)))


@register_fold(vector.ShuffleOp)
def _fold_shuffle(op: vector.ShuffleOp) -> FoldResult:
    start_lane = 0
    for operand in op.operands:
        if operand.type is op.result.type and op.mask == tuple(range(start_lane, start_lane + len(op.mask))):
            return operand
        start_lane += (operand.type_as(VectorType).shape or (1,))[0]
    return None


@canonical(vector.ShuffleOp)
def convert_0d_shuffle_to_broadcast(op: vector.ShuffleOp, rewriter: Rewriter) -> bool:
    if get_vector_type(op.v1).rank or len(op.mask) != 1:
        return False
    builder = VectorBuilder(rewriter)
    return builder.replace(op, builder.broadcast(op.v2 if op.mask[0] else op.v1, [UNIT_DIM]))


@canonical(vector.ShuffleOp)
def convert_shuffle_to_interleave(op: vector.ShuffleOp, rewriter: Rewriter) -> bool:
    shape = get_vector_type(op.v1).shape
    if len(shape) != 1 or op.v1.type is not op.v2.type or len(op.mask) != 2 * shape[0]:
        return False
    if any(lane != position // 2 + position % 2 * shape[0] for position, lane in enumerate(op.mask)):
        return False
    rewriter.replace_with(op, vector.InterleaveOp(op.v1, op.v2))
    return True


@canonical(vector.ShuffleOp, vector.InsertOp, vector.InsertStridedSliceOp, benefit=2)
def fold_combination_of_splats(op: Op, rewriter: Rewriter) -> bool:
    """Replace `op`, a shuffle or an insertion of two broadcasts of the same scalar, by one broadcast."""
    lhs, rhs = op.operands[0].op, op.operands[1].op
    if not isinstance(lhs, vector.BroadcastOp) or not isinstance(rhs, vector.BroadcastOp):
        return False
    if lhs.source is not rhs.source or isinstance(lhs.source.type, VectorType):
        return False
    builder = VectorBuilder(rewriter)
    is_same_type = rhs.result.type is op.results[0].type
    return builder.replace(
        op, rhs.result if is_same_type else builder.broadcast(lhs.source, get_vector_dims(op.results[0].type))
    )
