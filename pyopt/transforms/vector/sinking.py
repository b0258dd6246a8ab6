"""Moves broadcasts, transposes and extractions across elementwise ops, loads and stores."""

from pyopt.analysis.value_bounds import is_less_or_equal
from pyopt.dialects import memref, vector
from pyopt.dialects.vector.common import UNIT_DIM, get_vector_dims, get_vector_type
from pyopt.ir import (
    Op,
    Type,
    Value,
    VectorType,
    clone_with_element_type,
    get_bit_width,
    get_element_type_or_self,
)
from pyopt.rewrite import PatternSet, Rewriter, pattern
from pyopt.rewrite.folding import has_no_constant_op
from pyopt.transforms.tensor.casts import recreate_op
from pyopt.transforms.tensor.splats import get_splat_value
from pyopt.transforms.vector.builder import VectorBuilder, is_vector_elementwise
from pyopt.transforms.vector.scalar_accesses import add_index


def _is_vector_elementwise(op: Op) -> bool:
    """Return whether `op` is an elementwise op on vectors that also accepts scalars."""
    return op.dialect != "vector" and is_vector_elementwise(op)


def _apply_to_sources(op: Op, builder: VectorBuilder, producer: Op) -> Value | None:
    """Apply `op` to the sources of its operands, if each is a splat or defined by an op like `producer`."""
    source_type = producer.operands[0].type

    def get_source(value: Value) -> Value | None:
        defining_op = value.op
        is_same_kind = (
            defining_op is not None
            and type(defining_op) is type(producer)
            and defining_op.properties == producer.properties
        )
        if (
            defining_op is not None
            and is_same_kind
            and clone_with_element_type(defining_op.operands[0].type, get_element_type_or_self(source_type))
            is source_type
        ):
            return defining_op.operands[0]
        return None

    def get_source_type(value: Value) -> Type:
        return (
            clone_with_element_type(source_type, get_element_type_or_self(value.type))
            if isinstance(source_type, VectorType)
            else get_element_type_or_self(value.type)
        )

    def is_resizable_splat(value: Value) -> bool:
        scalar = get_splat_value(value)
        return scalar is not None and (isinstance(source_type, VectorType) or not has_no_constant_op(scalar))

    if not all(get_source(value) or is_resizable_splat(value) for value in op.operands):
        return None
    operands = [
        get_source(operand)
        or builder.create_constant(get_splat_value(operand) or 0, get_source_type(operand))
        for operand in op.operands
    ]
    return builder.value(recreate_op(op, [get_source_type(op.results[0])], operands))


@pattern(Op)
def sink_broadcast_or_transpose(op: Op, rewriter: Rewriter) -> bool:
    """Rewrite `op`, `f(transpose(a), transpose(b))`, as `transpose(f(a, b))`; likewise for broadcasts."""
    if not _is_vector_elementwise(op):
        return False
    producers = [
        operand.op
        for operand in op.operands
        if isinstance(operand.op, vector.TransposeOp | vector.BroadcastOp)
    ]
    builder = VectorBuilder(rewriter)
    if not producers or (new_result := _apply_to_sources(op, builder, producer := producers[0])) is None:
        return False
    if isinstance(producer, vector.TransposeOp):
        return builder.replace(op, builder.transpose(new_result, producer.permutation))
    return builder.replace(op, builder.broadcast(new_result, get_vector_dims(op.results[0].type)))


@pattern(vector.ExtractOp)
def swap_extract_with_elementwise(op: vector.ExtractOp, rewriter: Rewriter) -> bool:
    """Rewrite `op`, `extract(f(a, b))`, as `f(extract(a), extract(b))`, if `f` has no other use."""
    producer, builder = op.source.op, VectorBuilder(rewriter)
    if (
        producer is None
        or not _is_vector_elementwise(producer)
        or len(op.source.uses) != 1
        or len(op.operands) != 1
    ):
        return False
    operands = [
        builder.extract(operand, *op.position) if isinstance(operand.type, VectorType) else operand
        for operand in producer.operands
    ]
    return builder.replace(op, builder.value(recreate_op(producer, op.result_types, operands)))


sink_broadcast_or_transpose.applies_to_scalars = False
SINK_VECTOR_OPS = PatternSet(sink_broadcast_or_transpose, swap_extract_with_elementwise)


@pattern(vector.ExtractOp)
def narrow_load_to_extracted_part(op: vector.ExtractOp, rewriter: Rewriter) -> bool:
    """Rewrite `op`, `extract (load %m[%i])[2]`, as `memref.load %m[%i + 2]` if the load has one use."""
    load = op.source.op
    if (
        not isinstance(load, vector.LoadOp)
        or len(op.source.uses) != 1
        or get_vector_type(op.source).is_scalable
    ):
        return False
    if isinstance(get_element_type_or_self(load.base.type), VectorType) or get_bit_width(op.source.type) % 8:
        return False
    # An out-of-bounds position yields poison, but a load at that position is undefined behavior.
    if not all(
        is_less_or_equal(0, coordinate) and is_less_or_equal(coordinate, size - 1)
        for coordinate, size in zip(op.position, get_vector_type(op.source).shape)
    ):
        return False
    # The new load takes the position of the old one, since memory may change between the two ops.
    if not all(
        op.block is load.block
        and (value.op is None or value.op.block is not load.block or value.op.is_before_in_block(load))
        for value in op.operands[1:]
    ):
        return False
    builder, indices = VectorBuilder(rewriter.before(load)), list(load.indices)
    for dim, coordinate in enumerate(op.position, len(indices) - get_vector_type(op.source).rank):
        indices[dim] = add_index(builder, indices[dim], coordinate)
    if isinstance(op.result.type, VectorType):
        result = builder.value(vector.LoadOp(load.base, indices, result=op.result.type))
    else:
        result = builder.value(memref.LoadOp(load.base, indices))
    rewriter.replace(op, [result])
    rewriter.erase(load)
    return True


@pattern(vector.StoreOp)
def store_broadcast_source(op: vector.StoreOp, rewriter: Rewriter) -> bool:
    """Rewrite `op`, `store (broadcast %x : f32 to vector<1xf32>), %m[%i]`, as `memref.store %x, %m[%i]`."""
    value = op.value_to_store
    if not isinstance(producer := value.op, vector.BroadcastOp) or len(value.uses) != 1:
        return False
    if isinstance(get_element_type_or_self(op.base.type), VectorType) or set(get_vector_dims(value.type)) - {
        UNIT_DIM
    }:
        return False
    store_class = vector.StoreOp if isinstance(producer.source.type, VectorType) else memref.StoreOp
    rewriter.replace_with(op, store_class(producer.source, op.base, op.indices))
    return True


SINK_MEMORY_OPS = PatternSet(narrow_load_to_extracted_part, store_broadcast_source)
