"""Reads a long reduction at several distant addresses at once, so that more cache misses overlap."""

from dataclasses import replace

from pyopt.codegen.kernels import Access, Kernel, restrict_kernel
from pyopt.codegen.tile_sizes import Tiling, count_body_ops
from pyopt.transforms.utils.kernel_builder import KernelBuilder

_STREAM_COUNT = 4
_MIN_SPLIT_LENGTH = 1 << 16
_MAX_MEMORY_BOUND_OPS = 4


def is_single_stream(kernel: Kernel, tiling: Tiling) -> bool:
    """Return whether `kernel` is one long, memory-bound reduction loop that `tiling` vectorizes."""
    if len(kernel.sizes) != 1 or kernel.parallel_count or tiling.vector_loop is None:
        return False
    # A stage keeps its `loops` only if the kernel reads indices.
    if kernel.root.loops or count_body_ops(kernel.root.body) > _MAX_MEMORY_BOUND_OPS:
        return False
    return isinstance(size := kernel.sizes[0], int) and size >= _MIN_SPLIT_LENGTH


def split_streams(builder: KernelBuilder, kernel: Kernel, tiling: Tiling) -> list[tuple[Kernel, Tiling]]:
    """Return the kernels, with their tilings, that compute the single stream `kernel` one after the other.

    for i { sum += a[i] }    ->    for j { for s in 0..4 { sum += a[s * length + j] } };  the remainder
    """
    [size], tile_size = kernel.sizes, tiling.get_tile_size(0)
    assert isinstance(size, int)
    step_count, remainder_size = divmod(size, _STREAM_COUNT * tile_size)

    def split_loop[T](operand: T) -> T | Access:
        if not isinstance(operand, Access):
            return operand
        steps = (tile_size, step_count * tile_size, 1)
        return operand._replace(
            strides=tuple([builder.create_mul(step, operand.strides[0]) for step in steps])
        )

    streams = replace(
        kernel,
        sizes=(step_count, _STREAM_COUNT, tile_size),
        outputs=tuple([split_loop(output) for output in kernel.outputs]),
        root=replace(kernel.root, inputs=tuple([split_loop(operand) for operand in kernel.root.inputs])),
        epilogue=None if remainder_size else kernel.epilogue,
        origins=(0, 0, 0),
    )
    parts = [(streams, tiling._replace(vector_loop=2))]
    if remainder_size:
        remainder = restrict_kernel(builder, kernel, kernel.root, [size - remainder_size], [remainder_size])
        parts.append((replace(remainder, combiners=kernel.combiners, epilogue=kernel.epilogue), tiling))
    return parts
