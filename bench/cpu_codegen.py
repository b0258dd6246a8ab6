"""Times the code of `cpu-codegen-pipeline` beside IREE's and PyTorch's, interleaved in one run.

    python bench/cpu_codegen.py [REGEX]

Needs the extras `native` and `iree`. PyTorch is timed if it is installed.
"""

import importlib
import importlib.util
import re
import statistics
import sys
import time
from functools import partial

import iree.compiler
import iree.runtime
import numpy as np
from cpu_kernels import KERNELS

import pyopt
from pyopt.dialects import func
from pyopt.execute.numbers import get_dtype

IREE_FLAGS = [
    "--iree-hal-target-device=local",
    "--iree-hal-local-target-device-backends=llvm-cpu",
    "--iree-llvmcpu-target-cpu=host",
    "--iree-opt-level=O3",
]
ROUND_COUNT = 8
# Idle threads of each runtime spin for a while, and would slow the next one.
SETTLE_SECONDS = 0.03


def compile_with_iree(text, inputs, *flags, entry="main"):
    config = iree.runtime.Config("local-task")
    context = iree.runtime.SystemContext(config=config)
    binary = iree.compiler.compile_str(text, extra_args=[*IREE_FLAGS, *flags])
    context.add_vm_module(iree.runtime.VmModule.copy_buffer(context.instance, binary))
    arguments = [iree.runtime.asdevicearray(config.device, array) for array in inputs]
    return lambda: context.modules.module[entry](*arguments)


def measure_seconds(function):
    start_time = time.perf_counter()
    function()
    return time.perf_counter() - start_time


def measure_best_seconds(calls):
    """Return the least time of each of `calls`."""

    def measure_round(call):
        time.sleep(SETTLE_SECONDS)
        return min(measure_seconds(call) for _ in range(4))

    round_durations = [[measure_round(call) for call in calls] for _ in range(ROUND_COUNT)]
    return [min(call_durations) for call_durations in zip(*round_durations)]


def compare_kernel(kernel, torch):
    """Return the seconds of pyopt, of the faster IREE configuration and, with `torch`, of PyTorch."""
    module, generator = pyopt.parse(kernel.text), np.random.default_rng(0)
    [function] = module.find_ops(func.FuncOp)
    inputs = [
        generator.standard_normal(input_type.shape).astype(get_dtype(input_type.element_type))
        for input_type in function.function_type.inputs
    ]
    calls = [partial(pyopt.compile_function(module), *inputs)]
    [expected] = pyopt.run(module, "main", *inputs)
    np.testing.assert_allclose(calls[0]()[0], expected, atol=1e-4 * np.abs(expected).max())
    calls += [
        compile_with_iree(kernel.text, inputs, "--iree-input-demote-f64-to-f32=false", *flags)
        for flags in ([], ["--iree-opt-data-tiling"])
    ]
    if torch:
        calls.append(partial(kernel.torch_function, torch, *map(torch.from_numpy, inputs)))
    seconds = measure_best_seconds(calls)
    return [seconds[0], min(seconds[1:3]), *seconds[3:]]


def main():
    torch = importlib.util.find_spec("torch") and importlib.import_module("torch")
    peers = ["IREE", "PyTorch"][: 2 if torch else 1]
    print(f"| Kernel | pyopt, ms | {' | '.join(f'{peer}, ms | Speedup' for peer in peers)} |")
    print("|---|--:|" + "--:|--:|" * len(peers))
    speedups = []
    for name, kernel in KERNELS.items():
        if re.search(sys.argv[1] if sys.argv[1:] else "", name):
            seconds, *peer_seconds = compare_kernel(kernel, torch)
            speedups.append([peer / seconds for peer in peer_seconds])
            cells = [f"{1e3 * peer:.2f} | {peer / seconds:.2f}x" for peer in peer_seconds]
            print(f"| {name} | {1e3 * seconds:.2f} | {' | '.join(cells)} |", flush=True)
    mean_cells = [f"| {statistics.geometric_mean(peer_speedups):.2f}x" for peer_speedups in zip(*speedups)]
    print(f"| Geometric mean | | {' | '.join(mean_cells)} |")


if __name__ == "__main__":
    main()
