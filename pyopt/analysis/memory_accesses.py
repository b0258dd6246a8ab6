"""The memory accesses of one op, and whether the indices of a memref identify its elements."""

from typing import NamedTuple

from pyopt.analysis.buffer_origins import get_view_source, is_buffer
from pyopt.dialects import memref
from pyopt.ir import MemRefType, Op, StridedLayout, TensorType, Value
from pyopt.ir.traits import NO_EFFECT


class MemoryAccess(NamedTuple):
    """A read or write of `buffer` by `op`. If `buffer` is `None`, it may be of any memory."""

    op: Op
    buffer: Value | None
    is_write: bool


def get_op_accesses(op: Op) -> list[MemoryAccess]:
    """Return the accesses of `op` without those of its nested ops. Freeing counts as a write."""
    effects = () if op.traits & NO_EFFECT else op.get_effects()
    if effects is None:
        return [MemoryAccess(op, None, True)]
    return [
        MemoryAccess(op, value if value and is_buffer(value) else None, effect_kind != "read")
        for effect_kind, value in effects
        if effect_kind != "allocate" and not (value and isinstance(value.type, TensorType))
    ]


def has_injective_layout(buffer: Value, *, trust_dynamic_strides: bool = False) -> bool:
    """Return whether distinct indices of `buffer` provably address distinct elements.

    With `trust_dynamic_strides`, dynamic strides are assumed to allow that, unless a
    `memref.reinterpret_cast` sets them.
    """
    while isinstance(buffer.op, memref.CastOp | memref.DistinctObjectsOp) and not _is_injective_type(buffer):
        buffer = buffer.op.operands[buffer.index]
    if _is_injective_type(buffer):
        return True
    while (
        trust_dynamic_strides
        and not isinstance(buffer.op, memref.ReinterpretCastOp)
        and _has_disjoint_static_strides(buffer)
    ):
        if (source := get_view_source(buffer)) is None or _is_injective_type(source):
            return True
        buffer = source
    return False


def _is_injective_type(buffer: Value) -> bool:
    if not isinstance(buffer.type, MemRefType):
        return False
    if not isinstance(layout := buffer.type.layout, StridedLayout):
        return layout is None
    return None not in layout.strides and _has_disjoint_static_strides(buffer, dynamic_size=2**63)


def _has_disjoint_static_strides(buffer: Value, dynamic_size: int = 2) -> bool:
    """Return whether each static stride of `buffer` exceeds the extent of the dimensions with smaller ones.

    A dynamic size counts as `dynamic_size`. An unranked memref has no static strides.
    """
    if not isinstance(buffer.type, MemRefType) or (layout := buffer.type.layout) is None:
        return True
    if not isinstance(layout, StridedLayout):
        return False
    extent = 1
    for stride, size in sorted(
        (abs(stride), dynamic_size if size is None else size)
        for stride, size in zip(layout.strides, buffer.type.shape)
        if stride is not None
    ):
        if size > 1 and stride < extent:
            return False
        extent += stride * (size - 1)
    return True
