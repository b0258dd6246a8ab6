"""Rewrites `memref.reshape` with a ranked result as `memref.reinterpret_cast`.

    %r = memref.reshape %m(%shape) : (memref<*xf32>, memref<2xindex>) -> memref<?x8xf32>

becomes

    %size = memref.load %shape[%c0]
    %r = memref.reinterpret_cast %m to offset: [0], sizes: [%size, 8], strides: [8, 1]
"""

from pyopt.dialects import arith, memref
from pyopt.ir import IntOrValue, MemRefType, Op
from pyopt.rewrite import Rewriter, pattern
from pyopt.transforms.affine.builders import get_or_create_index_value
lazy from pyopt.transforms.utils.shapes import create_index_cast_if_needed


def expand_reshapes(root: Op, rewriter: Rewriter) -> None:
    """Expand each `memref.reshape` under `root` whose result is ranked."""
    for op in list(root.walk_materialized()):
        if isinstance(op, memref.ReshapeOp):
            _expand_reshape(op, rewriter.before(op))


def _expand_reshape(op: memref.ReshapeOp, rewriter: Rewriter) -> bool:
    if not isinstance(result_type := op.result.type, MemRefType):
        return False
    sizes: list[IntOrValue] = []
    strides: list[IntOrValue] = []
    stride: IntOrValue = 1
    for dim, static_size in reversed(list(enumerate(result_type.shape))):
        if static_size is None:
            size = rewriter.value(memref.LoadOp(op.shape, [get_or_create_index_value(rewriter, dim)]))
            size = create_index_cast_if_needed(rewriter, size)
        else:
            size = get_or_create_index_value(rewriter, static_size)
        sizes.append(size if static_size is None else static_size)
        strides.append(stride)
        if isinstance(stride, int) and static_size is not None:
            stride *= static_size
        elif dim:
            stride = rewriter.value(arith.MulIOp(get_or_create_index_value(rewriter, stride), size))
    rewriter.replace_with(
        op, memref.ReinterpretCastOp(op.source, [0], sizes[::-1], strides[::-1], result=result_type)
    )
    return True


expand_reshape = pattern(memref.ReshapeOp)(_expand_reshape)
