"""The preconditions under which memref ops are speculatable."""

from pyopt.dialects import memref
from pyopt.dialects.memref.layouts import has_identity_layout, is_guaranteed_cast
from pyopt.interfaces.speculation import ConditionallySpeculatable
from pyopt.ir import MemRefType, Op
from pyopt.transforms.tensor.speculation import (
    is_safe_cast,
    is_safe_collapse,
    is_safe_expansion,
    is_safe_slice,
)

ConditionallySpeculatable.register(memref.SubViewOp)(is_safe_slice)
ConditionallySpeculatable.register(memref.ExpandShapeOp)(is_safe_expansion)
ConditionallySpeculatable.register(memref.MemorySpaceCastOp)(is_safe_cast)


@ConditionallySpeculatable.register(memref.CastOp)
def is_safe_memref_cast(op: Op) -> bool:
    return is_safe_cast(op) and is_guaranteed_cast(op.operands[0].type, op.results[0].type)


@ConditionallySpeculatable.register(memref.CollapseShapeOp)
def is_safe_memref_collapse(op: memref.CollapseShapeOp) -> bool:
    return has_identity_layout(op.src.type_as(MemRefType)) and is_safe_collapse(op)
