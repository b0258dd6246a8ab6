"""Replaces allocations with buffers of a static size, which is all that a kernel can declare."""

import math
from collections.abc import Container

from pyopt.analysis.buffer_origins import BufferOrigins
from pyopt.analysis.value_bounds import compute_constant_upper_bound
from pyopt.dialects import memref
from pyopt.dialects.memref.memory import AllocLike
from pyopt.interfaces.shapes import ValueDim
from pyopt.ir import AffineMap, AffineSymbol, Attribute, IntOrValue, MemRefType, Op, TransformError, Value
from pyopt.rewrite import Rewriter
from pyopt.transforms.affine.builders import make_composed_affine_apply
from pyopt.transforms.memref.allocas import can_escape


def get_static_buffer_type(op: AllocLike, memory_space: Attribute | None) -> MemRefType:
    """Return a static type in `memory_space` that can hold each allocation of `op`.

    Raise `TransformError` if a size has no constant bound, or if the buffer may outlive its region.
    """
    memref_type = op.result.type_as(MemRefType)
    assert op.block is not None and op.block.region is not None
    if memref_type.layout is not None or can_escape(op, op.block.region):
        raise TransformError(
            f"expected the '{op.name}' of {memref_type} in a kernel to have the identity layout, and to be"
            " used only in its region"
        )
    if memref_type.is_static:
        return MemRefType(memref_type.shape, memref_type.element_type, None, memory_space)
    bounds = [compute_constant_upper_bound(ValueDim(op.result, dim)) for dim in range(memref_type.rank)]
    if None in bounds:
        raise TransformError(f"expected a constant upper bound for each size of {memref_type} in a kernel")
    element_count = math.prod([max(bound or 0, 1) for bound in bounds])
    return MemRefType([element_count], memref_type.element_type, None, memory_space)


def erase_deallocations(root: Op, allocations: Container[Op | None], rewriter: Rewriter) -> None:
    """Erase each `memref.dealloc` under `root` whose operand is always one of `allocations`."""
    origins = BufferOrigins(root)
    for dealloc in root.find_ops(memref.DeallocOp):
        if all(origin.op in allocations for origin in origins.get_origins(dealloc.memref)):
            rewriter.erase(dealloc)


def replace_allocation(op: AllocLike, buffer: Value, rewriter: Rewriter) -> None:
    """Replace `op` with a view of `buffer`, of the type from `get_static_buffer_type`."""
    builder, result_type = rewriter.before(op), op.result.type_as(MemRefType)
    if buffer.type_as(MemRefType).memory_space is not result_type.memory_space:
        cast_type = MemRefType(
            buffer.type_as(MemRefType).shape, result_type.element_type, None, result_type.memory_space
        )
        buffer = builder.value(memref.MemorySpaceCastOp(buffer, result=cast_type))
    if not result_type.is_static:
        dynamic_sizes = iter(op.dynamic_sizes)
        sizes = [next(dynamic_sizes) if size is None else size for size in result_type.shape]
        product_map = AffineMap(0, 2, [AffineSymbol(0) * AffineSymbol(1)])
        strides: list[IntOrValue] = [1]
        for size in reversed(sizes[1:]):
            strides.insert(0, make_composed_affine_apply(builder, product_map, [size, strides[0]]))
        buffer = builder.value(
            memref.ReinterpretCastOp(
                source=buffer, offsets=[0], sizes=sizes, strides=strides, result=result_type
            )
        )
    rewriter.replace(op, [buffer])
