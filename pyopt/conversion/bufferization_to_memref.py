"""Converts `bufferization.clone` and `bufferization.dealloc` to the memref dialect."""

from pyopt.dialects import arith, bufferization, memref, scf
from pyopt.dialects.memref.layouts import get_strided_layout, is_guaranteed_cast, try_get_strided_layout
from pyopt.ir import IntOrValue, MemRefType, Op, TransformError, UnrankedMemRefType, Value, index
from pyopt.rewrite import Rewriter
from pyopt.transforms.affine.builders import get_or_create_index_value
from pyopt.transforms.bufferization.dealloc_lowering import lower_deallocations
from pyopt.transforms.utils.shapes import create_cast_if_needed, create_folded_dim


def convert_bufferization_to_memref(root: Op, rewriter: Rewriter) -> None:
    """Lower the deallocations and the clones in `root`.

    %c = bufferization.clone %m    ->    %c = memref.alloc(); memref.copy %m, %c
    """
    clone_ops = root.find_ops(bufferization.CloneOp)
    for op in clone_ops:
        if isinstance(result_type := op.result.type, MemRefType):
            layout = try_get_strided_layout(result_type)
            if layout is None or any(
                (layout_value or 0) < 0 for layout_value in (*layout.strides, layout.offset)
            ):
                raise TransformError(
                    f"expected a clone with non-negative strides and offset, but got {result_type}",
                    op.location,
                )
    lower_deallocations(root, rewriter)
    for op in clone_ops:
        clone_rewriter, result_type = rewriter.before(op), op.result.type
        if isinstance(result_type, UnrankedMemRefType):
            buffer = _allocate_unranked(clone_rewriter, op.input, result_type)
        else:
            buffer = _allocate_ranked(clone_rewriter, op.input, op.result.type_as(MemRefType))
        clone_rewriter.insert(memref.CopyOp(op.input, buffer))
        clone_rewriter.replace(op, [buffer])


def _allocate_ranked(rewriter: Rewriter, source: Value, result_type: MemRefType) -> Value:
    """Return a new buffer of `result_type` with the shape of `source`."""
    sizes = [
        get_or_create_index_value(rewriter, create_folded_dim(rewriter, source, dim))
        if size is None
        else size
        for dim, size in enumerate(result_type.shape)
    ]
    element_type, memory_space = result_type.element_type, result_type.memory_space
    if result_type.layout is None or is_guaranteed_cast(result_type.with_layout(None), result_type):
        buffer = rewriter.value(memref.AllocOp.build(sizes, element_type, memory_space))
        return create_cast_if_needed(rewriter, buffer, result_type)
    # The layout has gaps. Dynamic strides step over all that the static ones span.
    layout = get_strided_layout(result_type)
    strides: dict[int, IntOrValue] = {}
    extent = get_or_create_index_value(rewriter, 1)
    for dim in sorted(range(len(sizes)), key=lambda dim: (layout.strides[dim] is None, -dim)):
        strides[dim] = extent if (stride := layout.strides[dim]) is None else stride
        span = arith.MulIOp(
            get_or_create_index_value(rewriter, sizes[dim]), get_or_create_index_value(rewriter, strides[dim])
        )
        if stride is None:
            extent = rewriter.create_or_fold(span)
        else:
            extent = rewriter.create_or_fold(arith.AddIOp(extent, rewriter.create_or_fold(span)))
    offset = get_or_create_index_value(rewriter, layout.offset or 0)
    element_count = rewriter.create_or_fold(arith.AddIOp(extent, offset))
    storage = rewriter.value(memref.AllocOp.build([element_count], element_type, memory_space))
    view_op = memref.ReinterpretCastOp(
        source=storage,
        offsets=[offset if layout.offset is None else layout.offset],
        sizes=sizes,
        strides=[strides[dim] for dim in range(len(sizes))],
        result=result_type,
    )
    return rewriter.value(view_op)


def _allocate_unranked(rewriter: Rewriter, source: Value, result_type: UnrankedMemRefType) -> Value:
    """Return a new contiguous buffer with the rank and the shape of `source`."""
    zero_index, one_index = get_or_create_index_value(rewriter, 0), get_or_create_index_value(rewriter, 1)
    rank = rewriter.value(memref.RankOp(source))
    shape = rewriter.value(memref.AllocaOp.build([rank], index))
    loop = rewriter.insert(scf.ForOp.build(zero_index, rank, one_index, [one_index]))
    dim, product = loop.body.arguments
    body = rewriter.before(loop.body.terminator)
    size = body.value(memref.DimOp(source, dim))
    body.insert(memref.StoreOp(size, shape, [dim]))
    body.set_operands(loop.body.terminator, [body.value(arith.MulIOp(product, size))])
    storage = memref.AllocOp.build(loop.results, result_type.element_type, result_type.memory_space)
    return rewriter.value(memref.ReshapeOp(source=rewriter.value(storage), shape=shape, result=result_type))
