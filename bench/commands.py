"""Times the first command of each lit test with pyopt and with mlir-opt-22, and prints the worst ratios.

python bench/commands.py [--rounds N] [--count N] [--keyword WORD] DIRECTORY

The first line of a test is `// RUN: mlir-opt %s FLAGS`. Times are the least CPU time of the rounds, after a
warm-up. A test that mlir-opt-22 fails is skipped.
"""

import argparse
import shlex
import statistics
import sys
from pathlib import Path

from compare import MLIR_OPT
from processes import run_once


def read_arguments(path):
    """Return the arguments of the first command in the RUN line of `path`, or `None` if there is none."""
    with open(path, errors="replace") as file:
        command = file.readline().partition("|")[0]
    if not command.startswith("// RUN: mlir-opt"):
        return None
    return [str(path) if word == "%s" else word for word in shlex.split(command)[3:]]


def measure_cpu_seconds(command, rounds):
    """Return the least CPU time of `command` in `rounds` runs after a warm-up, or `None` if it fails."""
    return min(run_once(command).cpu_seconds for _ in range(rounds)) if run_once(command) else None


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("directory", type=Path)
    parser.add_argument("--rounds", type=int, default=3)
    parser.add_argument("--count", type=int, default=20, help="the number of ratios to print")
    parser.add_argument("--keyword", default="", help="time only the tests whose file name contains it")
    options = parser.parse_args()
    rows, failed_names = [], []
    for path in sorted(options.directory.rglob("*.mlir")):
        arguments = read_arguments(path) if options.keyword in path.name else None
        if not arguments or not (
            mlir_seconds := measure_cpu_seconds([*MLIR_OPT, *arguments], options.rounds)
        ):
            continue
        if pyopt_seconds := measure_cpu_seconds(["pyopt", *arguments], options.rounds):
            rows.append((pyopt_seconds / mlir_seconds, pyopt_seconds, mlir_seconds, path.name))
        else:
            failed_names.append(path.name)
    if not rows:
        sys.exit(f"expected a test that both tools run in {options.directory}, but found none")
    rows.sort(reverse=True)
    print(f"{'ratio':>7} {'pyopt ms':>9} {'mlir-opt ms':>12}  test")
    for ratio, pyopt_seconds, mlir_seconds, name in rows[: options.count]:
        print(f"{ratio:6.1f}x {pyopt_seconds * 1000:9.0f} {mlir_seconds * 1000:12.0f}  {name}")
    ratios, pyopt_times, mlir_times, _ = zip(*rows)
    print(
        f"{len(rows)} tests: median {statistics.median(ratios):.1f}x, total {sum(pyopt_times):.1f} s,"
        f" {sum(pyopt_times) / sum(mlir_times):.1f}x mlir-opt's {sum(mlir_times):.1f} s"
    )
    for name in failed_names:
        print(f"{name}: pyopt FAILS")


if __name__ == "__main__":
    main()
