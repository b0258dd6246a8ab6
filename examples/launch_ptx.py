"""Launches the PTX of gpu_row_sum.mlir with CuPy: `python launch_ptx.py row_sum.ptx`. See docs/gpu.md."""

import sys

import cupy

kernel = cupy.RawModule(path=sys.argv[1]).get_function("row_sum_kernel")
matrix = cupy.random.rand(4096, 16384, dtype=cupy.float32)
sums = cupy.zeros(4096, dtype=cupy.float32)
# The grid, the block and the parameters are those in the comment at the top of the PTX file.
kernel((4096, 1, 1), (256, 1, 1), (matrix, sums))
cupy.testing.assert_allclose(sums, matrix.sum(axis=1), rtol=1e-5)
print(sums)
