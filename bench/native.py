"""Measures the overhead of a call of compiled code, and how two `scf.forall` loops scale to two cores.

python bench/native.py
"""

import os
import timeit
from pathlib import Path

import numpy as np

import pyopt

CYCLIC_SCHEDULE_PATH = Path(__file__).resolve().parent.parent / "examples" / "tile_reduction.mlir"
ROW_SUM_SHAPES = [(16, 50_000), (250, 4000), (1000, 5000)]
ADD = """func.func @main(%a: tensor<4xf32>, %b: tensor<4xf32>) -> tensor<4xf32> {
  %sum = arith.addf %a, %b : tensor<4xf32>
  return %sum : tensor<4xf32>
}"""
ITERATED_ROOTS = """func.func @main(%values: memref<256xf64>) {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %count = arith.constant 2000 : index
  scf.forall (%i) in (256) {
    %start = memref.load %values[%i] : memref<256xf64>
    %end = scf.for %step = %c0 to %count step %c1 iter_args(%x = %start) -> f64 {
      %root = math.sqrt %x : f64
      %next = arith.addf %root, %start : f64
      scf.yield %next : f64
    }
    memref.store %end, %values[%i] : memref<256xf64>
  }
  return
}"""


def measure_seconds(function, *arguments, call_count=1):
    """Return the minimum time of `function(*arguments)`, over 200 batches of `call_count` calls."""
    return min(timeit.repeat(lambda: function(*arguments), number=call_count, repeat=200)) / call_count


def print_scaling(label, module, *arguments):
    one, two = [
        measure_seconds(pyopt.compile_function(module, thread_count=thread_count), *arguments)
        for thread_count in (1, 2)
    ]
    print(f"{label}: {one * 1e3:.2f} ms on one thread, {two * 1e3:.2f} ms on two, {one / two:.2f}x")


def main():
    print(f"load average {os.getloadavg()[0]:.1f} on {os.process_cpu_count()} cores")
    array = np.ones(4, np.float32)
    for name, function in (("compiled", pyopt.compile_function(pyopt.parse(ADD))), ("numpy.add", np.add)):
        print(f"{name}: {measure_seconds(function, array, array, call_count=100) * 1e6:.2f} µs a call")
    print_scaling("compute-bound scf.forall", pyopt.parse(ITERATED_ROOTS), np.ones(256))
    module = pyopt.parse(CYCLIC_SCHEDULE_PATH.read_text())
    pyopt.run_pipeline(module, "transform-interpreter")
    for shape in ROW_SUM_SHAPES:
        arguments = np.ones(shape, np.float32), np.zeros(shape[0], np.float32)
        print_scaling(f"cyclic row sums of {shape[0]}x{shape[1]}", module, *arguments)


if __name__ == "__main__":
    main()
