"""Runners for the upstream MLIR tools. A test that needs a missing tool is skipped, or fails if CI=true."""

import os
import shutil
import subprocess
from pathlib import Path

import pytest

import pyopt
from support.modules import transform_text

TIMEOUT_SECONDS = 300
"""Timeout of each subprocess, so that a hang fails its test. It is not a performance limit."""

LOWERING = """--one-shot-bufferize=bufferize-function-boundaries --scf-forall-to-for --convert-linalg-to-loops
--convert-vector-to-scf --expand-strided-metadata --lower-affine --convert-scf-to-cf --arith-expand
--convert-vector-to-llvm --convert-math-to-llvm --convert-math-to-libm --convert-arith-to-llvm
--convert-ub-to-llvm --finalize-memref-to-llvm --convert-func-to-llvm --convert-cf-to-llvm
--reconcile-unrealized-casts"""
PYOPT_LOWERING = (
    "one-shot-bufferize{bufferize-function-boundaries},convert-linalg-to-loops,"
    "lower-affine,convert-scf-to-cf,convert-to-llvm"
)


def require_installed(path, name):
    """Return `path`. If it is `None`, skip the test, or fail it in CI, because `name` is not installed."""
    if path is None:
        (pytest.fail if os.environ.get("CI") == "true" else pytest.skip)(f"{name} is not installed")
    return path


def find_tool(name, release=22):
    return require_installed(shutil.which(f"{name}-{release}"), f"{name}-{release}")


def run_tool(name, text, *flags, release=22):
    """Run tool `name` of `release` on `text`, assert exit status 0, and return its stdout."""
    process = subprocess.run(
        [find_tool(name, release), *flags],
        input=text,
        capture_output=True,
        text=True,
        timeout=TIMEOUT_SECONDS,
    )
    assert process.returncode == 0, (
        f"{name}-{release} exits with {process.returncode}:\n{process.stderr}\n{text[:5000]}"
    )
    return process.stdout


def run_mlir_opt(text, *flags, release=22):
    return run_tool("mlir-opt", text, *flags, release=release)


def run_lowered(text, *flags, entry="main"):
    """Run the llvm dialect function `entry` under mlir-runner, and return its stdout.

    `entry` has no arguments and no results.
    """
    library_directory = Path(find_tool("mlir-runner")).resolve().parent.parent / "lib"
    library_paths = [
        next(library_directory.glob(f"libmlir_{name}.so*")) for name in ("runner_utils", "c_runner_utils")
    ]
    shared_libs_flag = f"-shared-libs={','.join(map(str, library_paths))}"
    return run_tool("mlir-runner", text, "-e", entry, "-entry-point-result=void", shared_libs_flag, *flags)


def run_with_pyopt_lowering(text, *flags, entry="main", before=""):
    """Apply the pipeline `before` to `text`, lower it with pyopt, and return the stdout of `entry`."""
    module = transform_text(text, ",".join(filter(None, [before, PYOPT_LOWERING])))
    return run_lowered(pyopt.to_text(module), *flags, entry=entry)


def run_with_mlir_lowering(text, *flags, entry="main", before=()):
    """Apply the pass flags `before` to `text`, lower it with mlir-opt, and return the stdout of `entry`."""
    return run_lowered(run_mlir_opt(text, *before, *LOWERING.split()), *flags, entry=entry)
