"""Expands `memref.realloc` into a conditional allocation and copy."""

from pyopt.dialects import arith, memref, scf
from pyopt.ir import IntOrValue, MemRefType, Op
from pyopt.rewrite import Rewriter
from pyopt.transforms.affine.builders import get_or_create_index_value
from pyopt.transforms.utils.shapes import create_verifiable_slice


def expand_reallocs(root: Op, rewriter: Rewriter, *, emit_deallocs: bool = True) -> None:
    """Expand each `memref.realloc` in `root`. The old buffer is freed only if `emit_deallocs`.

        %r = memref.realloc %m(%n)

    becomes

        %r = scf.if dim(%m) < %n { %a = alloc(%n); copy %m into %a; dealloc %m; yield %a }
             else { yield reinterpret_cast %m to sizes [%n] }
    """
    for op in root.find_ops(memref.ReallocOp):
        _expand_realloc(op, rewriter.before(op), emit_deallocs)


def _expand_realloc(op: memref.ReallocOp, rewriter: Rewriter, emit_deallocs: bool) -> None:
    source, result_type = op.source, op.result.type_as(MemRefType)
    old_size = source.type_as(MemRefType).shape[0]
    current_size: IntOrValue = (
        rewriter.value(memref.DimOp(source, get_or_create_index_value(rewriter, 0)))
        if old_size is None
        else old_size
    )
    requested_size = op.dynamic_result_size or result_type.static_shape[0]
    sizes = [get_or_create_index_value(rewriter, size) for size in (current_size, requested_size)]
    branch = rewriter.insert(
        scf.IfOp.build(rewriter.value(arith.CmpIOp(*sizes, predicate="ult")), [result_type])
    )
    grow_builder = rewriter.at_end(branch.then_region.entry)
    allocation = memref.AllocOp.build(
        [requested_size], result_type.element_type, result_type.memory_space, op.alignment
    )
    allocation.attributes.update(op.attributes)
    buffer = grow_builder.value(allocation)
    # A static size past the end of the new buffer would not verify, although this branch is then dead.
    copy_size = (
        min(current_size, requested_size)
        if isinstance(current_size, int) and isinstance(requested_size, int)
        else current_size
    )
    prefix_slice = create_verifiable_slice(grow_builder, buffer, [0], [copy_size])
    prefix = grow_builder.value(memref.SubViewOp.build(buffer, *prefix_slice))
    copy_source = (
        source
        if copy_size is current_size
        else grow_builder.value(memref.SubViewOp.build(source, [0], [copy_size]))
    )
    grow_builder.insert(memref.CopyOp(copy_source, prefix))
    if emit_deallocs or "bufferization.manual_deallocation" in op.attributes:
        grow_builder.insert(memref.DeallocOp(source, attributes=op.attributes))
    grow_builder.insert(scf.YieldOp([buffer]))
    shrink_builder = rewriter.at_end(branch.else_region.entry)
    view_op = memref.ReinterpretCastOp(
        source=source, offsets=[0], sizes=[requested_size], strides=[1], result=result_type
    )
    shrink_builder.insert(scf.YieldOp([shrink_builder.value(view_op)]))
    rewriter.replace(op, branch.results)
