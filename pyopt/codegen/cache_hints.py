"""Selects the buffers that a kernel prefetches, and those that it stores without caching them."""

from pyopt.codegen.kernels import Access, Kernel, flatten_memref, is_strided
from pyopt.codegen.machine import CACHE_LINE_BYTES, MachineModel
from pyopt.codegen.tile_sizes import Tiling, count_body_ops, get_byte_size
from pyopt.dialects import func, linalg, memref, scf
from pyopt.dialects.memref.layouts import get_strided_layout
from pyopt.ir import MemRefType, Op, Value, get_shape
from pyopt.ir.elements import get_element_byte_size
from pyopt.transforms.memref.views import compute_linear_offset
from pyopt.transforms.utils.kernel_builder import KernelBuilder

_MIN_STREAMED_L2_MULTIPLE = 8
"""A buffer that is this many times the L2 cache would displace much of the L3 cache."""
_MIN_STREAMED_VECTOR_BYTES = 16
_RESHAPE_OPS = memref.ExpandShapeOp | memref.CollapseShapeOp


def _is_only_returned(buffer: Value, writer: Op) -> bool:
    """Return whether each user of `buffer` but `writer` returns it, directly or reshaped."""
    return all(
        user is writer
        or isinstance(user, func.ReturnOp)
        or (isinstance(user, _RESHAPE_OPS) and _is_only_returned(user.results[0], writer))
        for user in buffer.users
    )


def has_streamed_output(op: linalg.StructuredOp, machine: MachineModel) -> bool:
    """Return whether `op` writes, from the start of a cache line, a large result that no other op uses."""
    if (
        len(op.inits) != 1
        or op.reduction_loops
        or op.reads_operand(len(op.inputs))
        or op.inits[0] in op.inputs
    ):
        return False
    buffer = op.inits[0]
    writer: Op = op
    if isinstance(view := buffer.op, memref.SubViewOp) and len(buffer.uses) == 1 and is_strided(view.source):
        element_size = get_element_byte_size(view.source.type_as(MemRefType))
        for offset, stride in zip(view.offsets, get_strided_layout(view.source.type).strides):
            if offset != 0 and (stride is None or stride * element_size % CACHE_LINE_BYTES):
                return False
        buffer, writer = view.source, view
    return (
        isinstance(buffer.op, memref.AllocOp)
        and buffer.type_as(MemRefType).layout is None
        and (buffer.op.alignment or 1) % CACHE_LINE_BYTES == 0
        and get_byte_size(buffer) >= _MIN_STREAMED_L2_MULTIPLE * machine.l2_size
        and _is_only_returned(buffer, writer)
    )


def writes_whole_lines(kernel: Kernel, tiling: Tiling) -> bool:
    """Return whether the stores of `tiling` fill one line after another of the aligned output of `kernel`."""
    [output], vector_loop = kernel.outputs, tiling.vector_loop
    if vector_loop is None or output.strides[vector_loop] != 1:
        return False
    size, element_size = kernel.sizes[vector_loop], output.element_size
    is_sequential = tiling.row_loop is None and vector_loop == kernel.parallel_count - 1
    if tiling.width * element_size < (_MIN_STREAMED_VECTOR_BYTES if is_sequential else CACHE_LINE_BYTES):
        return False
    other_strides = [stride for loop, stride in enumerate(output.strides) if loop != vector_loop]
    return (
        isinstance(size, int)
        and size % tiling.width == 0
        and all(
            isinstance(count, int) and count * element_size % CACHE_LINE_BYTES == 0
            for count in (output.offset, *other_strides)
        )
    )


def find_prefetched_tiles(
    loop: scf.ForallOp, machine: MachineModel
) -> dict[linalg.StructuredOp, list[memref.SubViewOp]]:
    """Map the costliest elementwise op in `loop` to the tiles of large buffers that have its shape.

    Fused ops alternate between waiting for memory and computing. Prefetching the tiles overlaps the two.
    """
    ops = [op for op in loop.body.body_ops if isinstance(op, linalg.StructuredOp) and op.has_buffer_semantics]
    elementwise_ops = [
        op for op in ops if not op.reduction_loops and op.inits and op.init_maps[0].is_permutation
    ]
    if loop.rank != 1 or len(ops) < 2 or not elementwise_ops:
        return {}
    carrier = max(
        elementwise_ops, key=lambda op: get_byte_size(op.inits[0]) * count_body_ops(op.read_only_body)
    )
    [index] = loop.induction_variables
    streamed_tiles = {op.inits[0] for op in elementwise_ops if has_streamed_output(op, machine)}
    tiles = [
        view
        for view in loop.body.body_ops
        if isinstance(view, memref.SubViewOp)
        and view.source.block is not loop.body
        and is_strided(view.source)
        and get_byte_size(view.source) > machine.l2_size
        and [offset for offset in view.offsets if not isinstance(offset, int)] == [index]
        and view.has_unit_strides
        and tuple(view.sizes) == get_shape(carrier.inits[0].type)
        and view.result not in streamed_tiles
    ]
    return {carrier: tiles}


def create_next_tile_access(builder: KernelBuilder, tile: memref.SubViewOp) -> Access:
    """Return the access to the elements that `tile` has in the next iteration of its loop."""
    buffer, metadata = flatten_memref(builder, tile.source)
    offsets = [
        offset if isinstance(offset, int) else builder.create_add(offset, size)
        for offset, size in zip(tile.offsets, tile.sizes)
    ]
    return Access(
        buffer, compute_linear_offset(builder, 0, offsets, metadata.strides), tuple(metadata.strides)
    )
