"""Times the executor against NumPy on a matmul, and against mlir-runner on a model.

    python bench/executor.py [MODEL.mlir]

The model's @main must print its result. mlir-runner runs it once, as plain loops at -O3.
"""

import contextlib
import io
import re
import sys
import time
from pathlib import Path

import numpy as np

import pyopt
from pyopt import execute

sys.path.insert(0, str(Path(__file__).resolve().parent.parent / "test"))
from support.tools import LOWERING, run_lowered, run_mlir_opt

MATRIX = "tensor<1024x1024xf32>"
MATMUL = f"""func.func @main(%a: {MATRIX}, %b: {MATRIX}, %c: {MATRIX}) -> {MATRIX} {{
  %r = linalg.matmul ins(%a, %b : {MATRIX}, {MATRIX}) outs(%c : {MATRIX}) -> {MATRIX}
  return %r : {MATRIX}
}}"""


def time_call(function):
    start_time = time.perf_counter()
    result = function()
    return time.perf_counter() - start_time, result


def benchmark_matmul():
    module = pyopt.parse(MATMUL)
    lhs, rhs, accumulator = np.random.default_rng(0).random((3, 1024, 1024), np.float32)
    assert np.allclose(execute.run(module, "main", lhs, rhs, accumulator)[0], lhs @ rhs + accumulator)
    implementations = (
        lambda: execute.run(module, "main", lhs, rhs, accumulator),
        lambda: np.matmul(lhs, rhs),
    )
    pyopt_seconds, reference_seconds = np.min(
        [[time_call(implementation)[0] for implementation in implementations] for _ in range(30)], axis=0
    )
    print(
        f"matmul: {pyopt_seconds * 1e3:.1f} ms, numpy.matmul {reference_seconds * 1e3:.1f} ms:"
        f" {pyopt_seconds / reference_seconds:.2f}x its time"
    )


def parse_printed_numbers(text):
    return [float(number_text) for number_text in re.findall(r"[^][,\s]+", text.partition("data =")[2])]


def benchmark_model(path):
    text = Path(path).read_text()

    def parse_and_run():
        with contextlib.redirect_stdout(io.StringIO()) as output:
            execute.run(pyopt.parse(text), "main")
        return output.getvalue()

    pyopt_seconds, output = min(time_call(parse_and_run) for _ in range(3))
    lowered_module = run_mlir_opt(text, *LOWERING.split())
    reference_seconds, expected = time_call(lambda: run_lowered(lowered_module, "-O3"))
    assert parse_printed_numbers(expected), "the model prints no memref"
    np.testing.assert_allclose(parse_printed_numbers(output), parse_printed_numbers(expected), rtol=1e-4)
    timing_text = f"{pyopt_seconds:.2f} s, mlir-runner {reference_seconds:.1f} s"
    print(f"{Path(path).name}: {timing_text}: {reference_seconds / pyopt_seconds:.0f}x as fast, same values")


if __name__ == "__main__":
    benchmark_matmul()
    for argument in sys.argv[1:]:
        benchmark_model(argument)
