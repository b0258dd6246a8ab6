"""Measures how work and memory grow for a 10x larger input, and exits with 1 if a bound is exceeded.

Each workload runs at the sizes N / 10, N and 10 N. Growth compares the cost of one more unit of size on the
way from the first to each of the others, so start-up and free memory in the initial heap cancel. Work is
counted in machine instructions, which needs valgrind. The op count is the larger of the input's and the
output's, without the ops in the implicit bodies of named linalg ops.
"""

import argparse
import math
import os
import shutil
import sys
from pathlib import Path

import chains
import inputs
from counts import count_instructions
from processes import SCRATCH_DIRECTORY, Resources, measure_resources, run_once, write_file

OUTPUT = f"{SCRATCH_DIRECTORY}/output.mlir"
BYTECODE_MAGIC = b"ML\xefR"


def make_opt_command(flags=""):
    return ["pyopt", "-o", OUTPUT, *[f"--{flag}" for flag in flags.split()]]


BUFFERIZE = "one-shot-bufferize=bufferize-function-boundaries"
TO_LLVM = "lower-affine convert-scf-to-cf convert-to-llvm"
LOWER = make_opt_command(f"{BUFFERIZE} convert-linalg-to-loops {TO_LLVM}")
CLEANUP = make_opt_command("canonicalize cse")
FUSE = make_opt_command("linalg-generalize-named-ops linalg-fuse-elementwise-ops")
DISPATCH = make_opt_command("iree-flow-dispatch-linalg-on-tensors-pass")
SCHEDULE = make_opt_command("transform-interpreter")
VERIFY = make_opt_command("linalg-generalize-named-ops verify-semantics")
TOSA_TO_LINALG = make_opt_command(
    "pass-pipeline=func.func(tosa-to-linalg-named,tosa-to-linalg,tosa-to-arith,tosa-to-tensor)"
)
PROPAGATE = make_opt_command("sharding-propagation")
PARTITION_EACH = "pass-pipeline=func.func(sharding-propagation,shard-partition)"


def add_schedule_to_layers(transform_ops):
    return chains.add_schedule(chains.generate_layers, transform_ops)


def generate_split_file(count):
    return "// -----\n".join([inputs.generate_layers(1)] * count)


def generate_small_layers(count):
    """Return `count` layers with small tensors, so that tensor data does not distort the memory per op."""
    return inputs.generate_layers(count, max_size=20)


def make_converted_generator(generate_text, command):
    """Return a generator of the bytes that `command` writes for the output of `generate_text`."""

    def generate_converted(size):
        assert run_once([*command, write_file("unconverted.mlir", generate_text(size))])
        return Path(OUTPUT).read_bytes()

    return generate_converted


WRITE_BYTECODE = make_opt_command("emit-bytecode")
WORKLOADS = [
    ("read one block", inputs.generate_long_block, 10_000, make_opt_command()),
    ("read loop nests", inputs.generate_loop_nests, 45, make_opt_command()),
    ("read a constant, in MB", inputs.generate_hex_constant, 20, make_opt_command()),
    ("read a decimal constant, in MB", inputs.generate_decimal_constant, 10, make_opt_command()),
    ("split the input file", generate_split_file, 600, make_opt_command("split-input-file")),
    ("clean up one block", inputs.generate_long_block, 10_000, CLEANUP),
    ("clean up one wide op", inputs.generate_wide_op, 2000, CLEANUP),
    (
        "clean up loop nests",
        inputs.generate_loop_nests,
        45,
        make_opt_command("canonicalize cse loop-invariant-code-motion"),
    ),
    ("lower loop nests", inputs.generate_loop_nests, 45, make_opt_command("convert-scf-to-cf")),
    ("bufferize one wide loop", inputs.generate_wide_loop, 1000, make_opt_command(BUFFERIZE)),
    ("functions: write for release 16", inputs.generate_layers, 300, make_opt_command("emit-release=16")),
    ("functions: generalize and fuse", inputs.generate_layers, 200, FUSE),
    ("functions: tile", inputs.generate_matmuls, 200, SCHEDULE),
    ("functions: vectorize", chains.add_schedule(inputs.generate_layers, chains.VECTORIZE), 200, SCHEDULE),
    ("functions: form dispatches", inputs.generate_layers, 200, DISPATCH),
    ("functions: bufferize", inputs.generate_layers, 300, make_opt_command(BUFFERIZE)),
    ("functions: lower to LLVM", inputs.generate_layers, 50, LOWER),
    (
        "functions: partition one by one",
        chains.make_multi_function_generator(chains.generate_sharded_ops),
        200,
        make_opt_command(PARTITION_EACH),
    ),
    ("functions: inline a chain of calls", inputs.generate_call_chain, 500, make_opt_command("inline")),
    ("functions: verify semantics", generate_small_layers, 100, VERIFY),
    ("chain: clean up layers", chains.generate_layers, 1800, CLEANUP),
    ("chain: clean up blocks", chains.generate_blocks, 400, CLEANUP),
    ("chain: clean up loads", chains.generate_loads, 600, CLEANUP),
    ("chain: clean up indices", chains.generate_affine_ops, 1000, CLEANUP),
    ("chain: clean up transfers", chains.generate_transfers, 700, CLEANUP),
    (
        "chain: clean up from the bottom",
        chains.generate_dynamic_shapes,
        1500,
        make_opt_command("canonicalize=top-down=false"),
    ),
    ("chain: inline", chains.generate_calls, 500, make_opt_command("inline symbol-dce")),
    (
        "chain: resolve sizes",
        chains.generate_dynamic_shapes,
        500,
        make_opt_command("resolve-shaped-type-result-dims"),
    ),
    ("chain: fold subsets", chains.generate_slices, 700, make_opt_command("fold-tensor-subset-ops")),
    (
        "chain: hoist",
        chains.generate_loops,
        600,
        make_opt_command("loop-invariant-code-motion loop-invariant-subset-hoisting"),
    ),
    (
        "chain: peel",
        chains.generate_loops,
        300,
        make_opt_command("scf-for-loop-peeling scf-for-loop-canonicalization"),
    ),
    ("chain: fuse", chains.generate_elementwise_ops, 400, make_opt_command("linalg-fuse-elementwise-ops")),
    ("chain: tile", add_schedule_to_layers(chains.TILE), 100, SCHEDULE),
    ("chain: tile in a foreach", add_schedule_to_layers(chains.TILE_EACH), 100, SCHEDULE),
    ("chain: tile and fuse", add_schedule_to_layers(chains.FUSE), 150, SCHEDULE),
    ("chain: pad", add_schedule_to_layers(chains.PAD), 400, SCHEDULE),
    ("chain: vectorize", add_schedule_to_layers(chains.VECTORIZE), 200, SCHEDULE),
    ("chain: propagate shardings", chains.generate_sharded_ops, 400, PROPAGATE),
    (
        "chain: reshard and partition",
        make_converted_generator(chains.generate_sharded_ops, PROPAGATE),
        400,
        make_opt_command("shard-partition"),
    ),
    ("chain: form dispatches", chains.generate_layers, 150, DISPATCH),
    ("chain: bufferize insertions", chains.generate_insertions, 1000, make_opt_command(BUFFERIZE)),
    ("chain: bufferize slices", chains.generate_slices, 500, make_opt_command(BUFFERIZE)),
    ("chain: bufferize loops", chains.generate_loops, 400, make_opt_command(BUFFERIZE)),
    ("chain: bufferize choices", chains.generate_selects, 700, make_opt_command(BUFFERIZE)),
    ("chain: lower branches", chains.generate_branches, 300, make_opt_command(TO_LLVM)),
    (
        "chain: lower transfers",
        chains.generate_transfers,
        30,
        make_opt_command(f"{BUFFERIZE} convert-vector-to-scf {TO_LLVM}"),
    ),
    ("chain: lower layers", chains.generate_layers, 30, LOWER),
    ("bytecode: write one block", inputs.generate_long_block, 5000, WRITE_BYTECODE),
    ("bytecode: write functions", inputs.generate_layers, 300, WRITE_BYTECODE),
    (
        "bytecode: read one block",
        make_converted_generator(inputs.generate_long_block, WRITE_BYTECODE),
        5000,
        make_opt_command(),
    ),
    (
        "bytecode: read functions",
        make_converted_generator(inputs.generate_layers, WRITE_BYTECODE),
        300,
        make_opt_command(),
    ),
    ("tosa: lower to linalg", chains.generate_tosa_layers, 100, TOSA_TO_LINALG),
    (
        "tosa: infer shapes, clean up",
        chains.generate_tosa_layers,
        300,
        make_opt_command("tosa-infer-shapes canonicalize cse"),
    ),
    (
        "buffers: deallocate",
        chains.generate_allocations,
        60,
        make_opt_command("buffer-deallocation-pipeline"),
    ),
    (
        "buffers: hoist",
        chains.generate_allocations,
        250,
        make_opt_command("buffer-hoisting buffer-loop-hoisting"),
    ),
    (
        "buffers: promote to the stack",
        chains.generate_allocations,
        250,
        make_opt_command("promote-buffers-to-stack"),
    ),
    (
        "buffers: check at run time",
        chains.generate_allocations,
        100,
        make_opt_command("generate-runtime-verification"),
    ),
    ("affine: tile", chains.generate_affine_nests, 150, make_opt_command("affine-loop-tile=tile-size=4")),
    ("affine: unroll", chains.generate_affine_nests, 150, make_opt_command("affine-loop-unroll")),
    ("affine: fuse", chains.generate_affine_nests, 50, make_opt_command("affine-loop-fusion")),
    ("affine: parallelize", chains.generate_affine_nests, 150, make_opt_command("affine-parallelize")),
    (
        "affine: hoist, replace scalars",
        chains.generate_affine_nests,
        150,
        make_opt_command("affine-loop-invariant-code-motion affine-scalrep"),
    ),
    (
        "LLVM IR: write",
        make_converted_generator(chains.generate_layers, LOWER),
        30,
        make_opt_command("emit-llvm-ir"),
    ),
    ("chain: run", chains.generate_layers, 400, ["pyopt-run"]),
    ("chain: verify semantics", chains.generate_layers, 250, VERIFY),
]
MAX_GROWTH, MAX_KB_PER_OP, MAX_MEMORY_TO_FILE_RATIO = 11, 2, 4
_CPU_TIME_ROUNDS = 5


def get_sizes(workload_index, scale):
    """Return the three input sizes of `workload_index`, where its N is multiplied by `scale`."""
    size = max(round(WORKLOADS[workload_index][2] * scale), 2)
    # Some generators repeat a few kinds of op, and the smallest input must load each.
    return max(size // 10, min(size // 2, 3)), size, 10 * size


def write_inputs(workload_index, sizes):
    return [write_file(f"{size}.mlir", WORKLOADS[workload_index][1](size)) for size in sizes]


def measure_min_costs(command, paths, rounds):
    """Return the least cost of `rounds` runs of `command` on each of `paths`, or None if a run fails."""
    write_file("output.mlir", "")
    run_once([*command, paths[0]])
    round_costs = [[measure_resources([*command, path]) for path in paths] for _ in range(rounds)]
    if not all(map(all, round_costs)):
        return None
    return [Resources(*map(min, zip(*run_costs))) for run_costs in zip(*round_costs)]


def get_op_weight(op):
    """Return 1, or the value count of `op` if it exceeds 100: such an op cannot fit the per-op bound."""
    arguments = sum(
        len(region.read_only_blocks[0].arguments) for region in op.regions if region.read_only_blocks
    )
    value_count = len(op.operands) + len(op.results) + arguments
    return value_count if value_count > 100 else 1


def count_ops(path):
    import pyopt

    data = Path(path).read_bytes()
    if data.startswith(BYTECODE_MAGIC):
        modules = [pyopt.parse_file(path)]
    else:
        modules = map(pyopt.parse, data.decode().split("// -----"))
    return sum(get_op_weight(op) for module in modules for op in module.walk(implied=False))


def compute_growth(sizes, costs):
    """Return the growth factor of `costs` from the second of `sizes` to the third; 10 means linear."""
    small_slope, large_slope = ((costs[k] - costs[0]) / (sizes[k] - sizes[0]) for k in (1, 2))
    return 10 * large_slope / small_slope if small_slope > 0 else math.inf


def report_workload(workload_index, options):
    """Print the row of workload `workload_index`, and return whether it is within the bounds."""
    title, _, _, command = WORKLOADS[workload_index]
    if options.api:
        command = [sys.executable, str(Path(__file__).with_name("through_api.py")), *command]
    sizes = get_sizes(workload_index, 1)
    paths = write_inputs(workload_index, sizes)
    costs = measure_min_costs(command, paths, _CPU_TIME_ROUNDS if options.cpu_time else 1)
    if costs is None:
        print(f"{title:34} FAILS", flush=True)
        return False
    mlir_paths = paths[-1:] if "--emit-llvm-ir" in command else [paths[-1], OUTPUT]
    op_count = max(map(count_ops, mlir_paths))
    peaks = [cost.peak_bytes for cost in costs]
    if title.endswith("in MB"):
        memory_ratio = peaks[-1] / os.path.getsize(paths[-1])
        max_ratio, unit = MAX_MEMORY_TO_FILE_RATIO, "x the file"
    else:
        memory_ratio = (peaks[-1] - peaks[0]) / (op_count * (1 - sizes[0] / sizes[-1])) / 1e3
        max_ratio, unit = MAX_KB_PER_OP, " KB an op"
    memory_growth = compute_growth(sizes, peaks)
    if options.cpu_time:
        work_growth = compute_growth(sizes, [cost.cpu_seconds for cost in costs])
    else:
        sizes = get_sizes(workload_index, options.scale)
        work_growth = compute_growth(sizes, count_instructions(command, write_inputs(workload_index, sizes)))
    is_met = max(work_growth, memory_growth) <= MAX_GROWTH and memory_ratio < max_ratio
    print(
        f"{title:34} {op_count:7} {costs[-1].cpu_seconds:8.2f} {work_growth:6.2f}x {peaks[-1] / 1e6:8.0f}"
        f" {memory_growth:6.1f}x  {memory_ratio:.2f}{unit}  {'met' if is_met else 'MISSED'}",
        flush=True,
    )
    return is_met


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("keywords", nargs="*", help="run only the workloads whose title contains each")
    parser.add_argument("--api", action="store_true", help="use the Python API, not the commands")
    parser.add_argument("--scale", type=float, default=1, help="multiply N by this to count instructions")
    parser.add_argument("--cpu-time", action="store_true", help="compare CPU times, not instructions")
    options = parser.parse_args()
    if not options.cpu_time and shutil.which("valgrind") is None:
        parser.error("expected valgrind on the PATH; install it, or use --cpu-time")
    print(f"{'work':34} {'ops':>7} {'seconds':>8} {'growth':>7} {'peak MB':>8} {'growth':>7}  memory")
    results = [
        report_workload(workload_index, options)
        for workload_index, (title, *_) in enumerate(WORKLOADS)
        if all(keyword in title for keyword in options.keywords)
    ]
    sys.exit(not all(results))


if __name__ == "__main__":
    main()
