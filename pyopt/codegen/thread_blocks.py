"""Selects the blocks of a kernel's parallel loops that threads claim."""

import math

from pyopt.codegen.kernels import Kernel
from pyopt.codegen.tile_sizes import Tiling, estimate_size

MIN_PARALLEL_CYCLES = 20_000
"""A kernel that takes fewer cycles runs on one thread, as starting the others would take as long."""
_MIN_BLOCK_CYCLES = 2_000
_BALANCED_BLOCKS_PER_THREAD = 8


def get_panel_loops(kernel: Kernel, tiling: Tiling) -> list[int]:
    """Return the parallel loops of `kernel` that index the packed operand, or all if none is packed."""
    if tiling.packed_input is None:
        return list(kernel.parallel_loops)
    strides = kernel.root.accesses[tiling.packed_input].strides
    return [loop for loop in kernel.parallel_loops if strides[loop] != 0]


def select_block_sizes(kernel: Kernel, tiling: Tiling, thread_count: int) -> dict[int, int]:
    """Return the block size of each distributed loop of `kernel`. Each is a multiple of the tile size."""
    if thread_count == 1 or tiling.cycles < MIN_PARALLEL_CYCLES:
        return {}
    sizes = [estimate_size(size) for size in kernel.sizes]
    tile_counts = [math.ceil(size / tiling.get_tile_size(loop)) for loop, size in enumerate(sizes)]
    panel_loops = get_panel_loops(kernel, tiling)
    panel_count = math.prod([tile_counts[loop] for loop in panel_loops])
    block_cycles, tiles_per_block = tiling.cycles / panel_count, {}
    for loop in reversed(panel_loops):
        needed_count = math.ceil(_MIN_BLOCK_CYCLES / block_cycles)
        if needed_count < tile_counts[loop] or not isinstance(kernel.sizes[loop], int):
            tiles_per_block[loop] = needed_count
        block_cycles *= min(needed_count, tile_counts[loop])
    # A few panels would leave threads idle, so the loops that share a panel are split too.
    if panel_count < _BALANCED_BLOCKS_PER_THREAD * thread_count:
        is_even = all(sizes[loop] % tiling.get_tile_size(loop) == 0 for loop in panel_loops)
        part_count = thread_count // math.gcd(thread_count, panel_count if is_even else 1)
        shared_loops = [loop for loop in kernel.parallel_loops if loop not in panel_loops]
        if shared_loops and part_count > 1:
            loop = max(shared_loops, key=tile_counts.__getitem__)
            tiles_per_block[loop] = math.ceil(tile_counts[loop] / part_count)
    return {
        loop: tile_count * tiling.get_tile_size(loop) for loop, tile_count in sorted(tiles_per_block.items())
    }
