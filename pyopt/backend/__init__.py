"""From the LLVM dialect to LLVM IR and machine code, and calls of that code from Python."""

import os
from importlib.util import find_spec

lazy from pyopt.backend.checking import ChildProcessRunner


def find_native_runner() -> ChildProcessRunner | None:
    """Return the `native_runner` for `SemanticsCheck`, or `None` if llvmlite is not installed."""
    return ChildProcessRunner() if find_spec("llvmlite") and hasattr(os, "fork") else None
