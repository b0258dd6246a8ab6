"""Measures a compute-bound tensor-parallel MLP as native code on one MPI rank and on two, one thread each.

python bench/sharding_speedup.py
"""

import os
import subprocess
import sys
import time

import numpy as np
from sharding_models import MlirBuilder, build_mlp

import pyopt
from pyopt.backend.per_device import NativeDeviceFunction
from pyopt.execute.machine import Machine, Settings
from pyopt.execute.programs import find_function
from pyopt.execute.shard.mpi import get_world_communicator, run_on_ranks
from pyopt.execute.values import Array

INPUT_SHAPE, HIDDEN_SIZE, CALL_COUNT = (1, 512, 1024), 4096, 20


def run_rank():
    """Print the minimum time of a call on the slowest rank, including the all-reduce."""
    communicator = get_world_communicator()
    builder = MlirBuilder((communicator.size,))
    result = build_mlp(builder, builder.add_argument(INPUT_SHAPE, [()]), (0,), (), HIDDEN_SIZE)
    module = pyopt.parse(builder.format_module(builder.annotate(result, [()])))
    pyopt.run_pipeline(module, "sharding-propagation,shard-partition")
    function, generator = find_function(module, None), np.random.default_rng(0)
    arguments = [
        Array(generator.uniform(-0.1, 0.1, input_type.shape).astype(np.float32))
        for input_type in function.function_type.inputs
    ]
    call_native, durations = NativeDeviceFunction(thread_count=1), []

    def call_repeatedly(*call_arguments):
        for _ in range(1 + CALL_COUNT):
            communicator.Barrier()
            start_time = time.perf_counter()
            results = call_native(*call_arguments)
            durations.append(time.perf_counter() - start_time)
        return results

    run_on_ranks(
        Machine(Settings()), function, (communicator.size,), [arguments] * communicator.size, call_repeatedly
    )
    all_times = communicator.gather(durations[1:])
    if not communicator.rank:
        print(np.max(all_times, 0).min())


def main():
    print(f"load average {os.getloadavg()[0]:.1f} on {os.process_cpu_count()} cores")
    one, two = [
        float(subprocess.check_output(["mpiexec", "-n", rank_count, sys.executable, __file__, "--rank"]))
        for rank_count in "12"
    ]
    print(f"one rank {one * 1e3:.1f} ms, two ranks {two * 1e3:.1f} ms: {one / two:.2f}x")


if __name__ == "__main__":
    run_rank() if "--rank" in sys.argv else main()
