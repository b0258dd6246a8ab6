"""Compares the run time of pyopt with mlir-opt-22 and xdsl-opt, and reports which targets it meets.

python bench/compare.py [--rounds N] [MODEL.mlir ...]
"""

import argparse
import os
import statistics
import sys

import inputs
from processes import SCRATCH_DIRECTORY, measure_seconds, run_once, write_file

MLIR_OPT = ["mlir-opt-22", "--mlir-disable-threading"]
CLEANUP_FLAGS = ["--canonicalize", "--cse"]
TILING_FLAGS = ["--transform-interpreter", *CLEANUP_FLAGS]
LOWERING_FLAGS = [
    "--convert-elementwise-to-linalg",
    "--linalg-fuse-elementwise-ops",
    *CLEANUP_FLAGS,
    "--one-shot-bufferize=bufferize-function-boundaries",
    "--convert-linalg-to-loops",
    "--expand-strided-metadata",
    "--lower-affine",
    "--convert-scf-to-cf",
    "--convert-to-llvm",
    "--reconcile-unrealized-casts",
]


def compute_median_ratio(durations, other_durations):
    """Return the median ratio of two runs in the same round, which share the machine's load."""
    return statistics.median(seconds / other for seconds, other in zip(durations, other_durations))


def format_median(durations):
    return f"{statistics.median(durations) * 1000:.0f} ms"


def report_comparison(workload, durations, max_mlir_ratio, min_xdsl_speedup=None):
    """Print the row of `workload`, and return whether the tools' `durations` meet its targets."""
    pyopt_durations, mlir_durations, xdsl_durations = [*durations, None][:3]
    if pyopt_durations is None:
        print(f"{workload}: pyopt FAILS")
        return False
    if mlir_durations is None:
        print(f"{workload}: pyopt {format_median(pyopt_durations)}; mlir-opt does not read it")
        return True
    ratio = compute_median_ratio(pyopt_durations, mlir_durations)
    checks = [
        (
            f"{ratio:.2f}x mlir-opt's {format_median(mlir_durations)}, at most {max_mlir_ratio}x",
            ratio <= max_mlir_ratio,
        )
    ]
    if min_xdsl_speedup:
        speedup = compute_median_ratio(xdsl_durations, pyopt_durations) if xdsl_durations else 0
        checks.append(
            (f"{speedup:.2f}x as fast as xDSL, at least {min_xdsl_speedup}x", speedup >= min_xdsl_speedup)
        )
    print(
        f"{workload}: pyopt {format_median(pyopt_durations)}; "
        + "; ".join(f"{text}: {'met' if is_met else 'MISSED'}" for text, is_met in checks)
    )
    return all(is_met for _, is_met in checks)


def create_lit_suite(name, test_format, opt_command, check_command):
    """Write a lit suite of 300 tests to the directory `name`, and return the command that runs it."""
    for seed in range(300):
        write_file(f"{name}/{seed}.mlir", inputs.generate_lit_test(seed))
    settings = [
        "import os, lit.formats" + (", pyopt.lit" if "pyopt" in test_format else ""),
        f"config.name, config.suffixes, config.test_format = {name!r}, ['.mlir'], {test_format}()",
        f"config.substitutions += [('%opt', {opt_command!r}), ('%check', {check_command!r})]",
        "config.environment = dict(os.environ)",
    ]
    return ["lit", "-q", os.path.dirname(write_file(f"{name}/lit.cfg.py", "\n".join(settings)))]


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("models", nargs="*", metavar="MODEL.mlir")
    parser.add_argument("--rounds", type=int, default=5)
    arguments = parser.parse_args()
    rounds = arguments.rounds

    def measure_tools(path, *flags, xdsl=False, rounds=rounds):
        commands = [["pyopt", path, *flags], [*MLIR_OPT, path, *flags], ["xdsl-opt", path]]
        return measure_seconds(commands if xdsl else commands[:2], rounds)

    small_path = write_file("small.mlir", inputs.SMALL_FUNCTION)
    target_results = [
        report_comparison(
            "One small function", measure_tools(small_path, xdsl=True, rounds=6 * rounds), 1.5, 2
        ),
        report_comparison(
            "18,000 ops in 2,000 functions",
            measure_tools(write_file("layers.mlir", inputs.generate_layers(2000)), xdsl=True),
            4,
            6,
        ),
        report_comparison(
            "Tile 1,000 matmuls",
            measure_tools(write_file("matmuls.mlir", inputs.generate_matmuls(1000)), *TILING_FLAGS),
            2.5,
        ),
        *[
            report_comparison(f"{os.path.basename(path)}, {task_name}", measure_tools(path, *flags), 2.5)
            for path in arguments.models
            for task_name, flags in (("clean-up", CLEANUP_FLAGS), ("lowering to LLVM", LOWERING_FLAGS))
        ],
    ]
    suites = [
        create_lit_suite("in_process", "pyopt.lit.InProcessTest", "pyopt", "filecheck"),
        create_lit_suite("upstream", "lit.formats.ShTest", " ".join(MLIR_OPT), "FileCheck-22"),
    ]
    target_results.append(
        report_comparison("A lit suite of 300 tests", measure_seconds(suites, min(rounds, 3)), 0.12)
    )
    cold_start_seconds = [
        run_once(["pyopt", small_path], PYOPT_CACHE_DIR=f"{SCRATCH_DIRECTORY}/cold{round_index}").seconds
        for round_index in range(rounds)
    ]
    print(f"One small function, with no cached tables: pyopt {format_median(cold_start_seconds)}")
    return 0 if all(target_results) else 1


if __name__ == "__main__":
    sys.exit(main())
