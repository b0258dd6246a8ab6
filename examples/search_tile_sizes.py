"""Picks the fastest tile sizes of a matmul by compiling and timing each. It needs the extra `native`."""

import timeit
from itertools import product

import numpy as np

import pyopt

MATRIX = "tensor<128x128xf32>"
MATMUL = f"""
func.func @main(%a: {MATRIX}, %b: {MATRIX}, %c: {MATRIX}) -> {MATRIX} {{
  %r = linalg.matmul ins(%a, %b : {MATRIX}, {MATRIX}) outs(%c : {MATRIX}) -> {MATRIX}
  return %r : {MATRIX}
}}
"""


def compile_schedule(row_count, column_count):
    """Return the compiled matmul, with tiles of the result on threads and the reduction in steps of 1."""
    module = pyopt.parse(MATMUL)
    [matmul] = [op for op in module.walk() if op.name == "linalg.matmul"]
    tile = pyopt.tile(matmul, [row_count, column_count], parallel=True).op
    pyopt.tile(tile, [0, 0, 1])
    return pyopt.compile_function(module)


def measure_seconds(function):
    return min(timeit.repeat(lambda: function(a, b, c), number=1, repeat=20))


a, b, c = np.random.default_rng(0).random((3, 128, 128), np.float32)
functions = {sizes: compile_schedule(*sizes) for sizes in product([4, 32], [8, 64])}
seconds = {sizes: measure_seconds(function) for sizes, function in functions.items()}
for sizes, duration in seconds.items():
    print(f"{list(sizes)}: {duration * 1e3:.3f} ms")
best_sizes = min(seconds, key=seconds.get)
[result] = functions[best_sizes](a, b, c)
print(f"fastest: {list(best_sizes)}; values: {'same' if np.allclose(result, a @ b + c) else 'different'}")
