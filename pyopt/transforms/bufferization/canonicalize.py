"""Folds and canonicalization patterns of the bufferization dialect."""

from pyopt.analysis.buffer_origins import is_allocation
from pyopt.dialects import arith, bufferization, memref, tensor
from pyopt.ir import MemRefType, Op, TensorType, UnrankedMemRefType, Value, i1
from pyopt.ir.attributes import false
from pyopt.ir.effects import get_effects_recursively
from pyopt.rewrite import Rewriter, canonical, register_fold
from pyopt.transforms.tensor.casts import (
    fold_constant_dynamic_sizes,
    fold_memref_cast_operands,
    fold_tensor_cast_operands,
    replace_op_with_cast,
    replace_op_with_result_type,
)
from pyopt.transforms.utils.shapes import get_mixed_sizes
lazy from pyopt.dialects.memref.layouts import is_guaranteed_cast

MAX_SCANNED_OPS = 256
"""Ops after a `bufferization.clone` among which `canonicalize` looks for a `memref.dealloc`."""

register_fold(bufferization.CloneOp)(fold_memref_cast_operands)
canonical(bufferization.MaterializeInDestinationOp)(fold_tensor_cast_operands)


@register_fold(bufferization.ToTensorOp)
def fold_to_tensor_of_to_buffer(op: bufferization.ToTensorOp) -> Value | None:
    """Fold `op`, `to_tensor(to_buffer(x))`, to `x` if the ops are adjacent, so no write can intervene."""
    producer = op.buffer.op
    if (
        isinstance(producer, bufferization.ToBufferOp)
        and producer.next is op
        and producer.tensor.type is op.result.type
    ):
        return producer.tensor
    return None


@canonical(bufferization.ToBufferOp)
def fold_to_buffer_of_cast(op: bufferization.ToBufferOp, rewriter: Rewriter) -> bool:
    cast, result_type = op.tensor.op, op.result.type
    if not isinstance(cast, tensor.CastOp) or not isinstance(source_type := cast.source.type, TensorType):
        return False
    assert isinstance(result_type, MemRefType | UnrankedMemRefType)
    layout = result_type.layout if isinstance(result_type, MemRefType) else None
    refined_type = MemRefType(source_type.shape, source_type.element_type, layout, result_type.memory_space)
    return replace_op_with_result_type(rewriter, op, refined_type, tensor=cast.source)


@canonical(bufferization.ToBufferOp)
def fold_to_buffer_of_to_tensor(op: bufferization.ToBufferOp, rewriter: Rewriter) -> bool:
    """Rewrite `op`, `to_buffer(to_tensor(x))`, to a cast of `x` if layouts are compatible, else to a copy."""
    if not isinstance(producer := op.tensor.op, bufferization.ToTensorOp):
        return False
    source, result_type = producer.buffer, op.result.type
    if source.type is result_type:
        return replace_op_with_cast(rewriter, op, source)
    if not isinstance(source.type, MemRefType) or not isinstance(result_type, MemRefType):
        return False
    if is_guaranteed_cast(source.type, result_type):
        return replace_op_with_cast(rewriter, op, source)
    if result_type.layout is not None:
        return False
    copy_buffer = rewriter.value(
        memref.AllocOp.build(
            get_mixed_sizes(rewriter, source), result_type.element_type, result_type.memory_space
        )
    )
    rewriter.insert(memref.CopyOp(source, copy_buffer))
    return replace_op_with_cast(rewriter, op, copy_buffer)


@canonical(bufferization.AllocTensorOp)
def fold_constant_alloc_tensor_sizes(op: bufferization.AllocTensorOp, rewriter: Rewriter) -> bool:
    return (
        op.copy is None
        and isinstance(op.result.type, TensorType)
        and fold_constant_dynamic_sizes(op, rewriter)
    )


@canonical(bufferization.DeallocOp)
def erase_always_false_deallocs(op: bufferization.DeallocOp, rewriter: Rewriter) -> bool:
    remaining_indices = [i for i, condition in enumerate(op.conditions) if condition.constant is not false]
    if not remaining_indices:
        rewriter.replace(op, [rewriter.create_constant(false, i1) for _ in op.results])
        return True
    if len(remaining_indices) == len(op.conditions):
        return False
    memrefs, conditions = op.memrefs, op.conditions
    rewriter.update(
        op,
        memrefs=[memrefs[i] for i in remaining_indices],
        conditions=[conditions[i] for i in remaining_indices],
    )
    return True


@canonical(bufferization.DeallocOp)
def merge_duplicate_dealloc_memrefs(op: bufferization.DeallocOp, rewriter: Rewriter) -> bool:
    """Rewrite `op` from `dealloc (%m, %m) if (%a, %b)` to `dealloc (%m) if (%a | %b)`."""
    if len(set(op.memrefs)) == len(op.memrefs):
        return False
    conditions: dict[Value, Value] = {}
    for buffer, condition in zip(op.memrefs, op.conditions):
        if conditions.setdefault(buffer, condition) is not condition:
            conditions[buffer] = rewriter.value(arith.OrIOp(conditions[buffer], condition))
    rewriter.update(op, memrefs=list(conditions), conditions=list(conditions.values()))
    return True


@canonical(bufferization.DeallocOp)
def merge_duplicate_retained_memrefs(op: bufferization.DeallocOp, rewriter: Rewriter) -> bool:
    retained_memrefs = list(dict.fromkeys(op.retained))
    if len(retained_memrefs) == len(op.retained):
        return False
    merged_op = rewriter.insert(bufferization.DeallocOp(op.memrefs, op.conditions, retained_memrefs))
    results = dict(zip(retained_memrefs, merged_op.results))
    rewriter.replace(op, [results[buffer] for buffer in op.retained], replacement_op=merged_op)
    return True


@canonical(bufferization.DeallocOp)
def skip_base_buffer_of_allocation(op: bufferization.DeallocOp, rewriter: Rewriter) -> bool:
    """Make `op` free an allocation directly, not through the base buffer of `extract_strided_metadata`."""
    buffers = [
        view_op.source
        if isinstance(view_op := buffer.op, memref.ExtractStridedMetadataOp) and is_allocation(view_op.source)
        else buffer
        for buffer in op.memrefs
    ]
    if buffers == list(op.memrefs):
        return False
    rewriter.update(op, memrefs=buffers)
    return True


@canonical(bufferization.DeallocOp)
def erase_unused_allocations(op: bufferization.DeallocOp, rewriter: Rewriter) -> bool:
    """Erase each allocation whose only use is to be freed by `op`."""
    unused_allocations = {
        buffer: buffer.op
        for buffer in op.memrefs
        if isinstance(buffer.op, memref.AllocOp) and len(buffer.uses) == 1
    }
    if not unused_allocations:
        return False
    entries = [entry for entry in zip(op.memrefs, op.conditions) if entry[0] not in unused_allocations]
    rewriter.update(op, memrefs=[entry[0] for entry in entries], conditions=[entry[1] for entry in entries])
    for allocation in unused_allocations.values():
        rewriter.erase(allocation)
    return True


def _get_underlying_buffer(buffer: Value) -> Value:
    """Return the source of the chain of casts and reshapes that defines `buffer`."""
    while isinstance(view_op := buffer.op, memref.CastOp | memref.ReshapeOp):
        buffer = view_op.source
    return buffer


def _find_redundant_dealloc(clone_op: bufferization.CloneOp) -> Op | None:
    """Return the `dealloc` of `clone_op`'s input or result if no write or free precedes it, or `None`."""
    buffers, op = (clone_op.result, _get_underlying_buffer(clone_op.input)), clone_op.next
    for _ in range(MAX_SCANNED_OPS):
        if op is None or (effects := get_effects_recursively(op)) is None:
            break
        if isinstance(op, memref.DeallocOp):
            return op if _get_underlying_buffer(op.memref) in buffers else None
        if any(effect_kind not in ("read", "allocate") for effect_kind, _ in effects):
            break
        op = op.next
    return None


@canonical(bufferization.CloneOp)
def remove_redundant_clone(op: bufferization.CloneOp, rewriter: Rewriter) -> bool:
    """Replace `op` by its input if the input or the clone is deallocated before either is written."""
    source_type, result_type = op.input.type, op.result.type
    if source_type is not result_type and not (
        isinstance(source_type, MemRefType)
        and isinstance(result_type, MemRefType)
        and is_guaranteed_cast(source_type, result_type)
    ):
        return False
    if (dealloc := _find_redundant_dealloc(op)) is None:
        return False
    rewriter.erase(dealloc)
    return replace_op_with_cast(rewriter, op, op.input)
