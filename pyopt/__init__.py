"""MLIR's `mlir-opt` for structured ops, in Python. `docs/api.md` describes these names."""

# The subpackages too, so that `import pyopt` is enough to reach them.
lazy from pyopt import dialects as dialects
lazy from pyopt import syntax as syntax
lazy from pyopt.api import (
    compare,
    compile_function,
    fuse,
    fuse_consumer,
    parse,
    parse_file,
    partition,
    peel,
    run,
    run_pipeline,
    tile,
    to_bytecode,
    to_text,
    write_bytecode,
    write_file,
)
lazy from pyopt.ir import PyoptError, verify
lazy from pyopt.passes import register_pass
lazy from pyopt.plugins import load_plugin
lazy from pyopt.version import __version__

__all__ = [
    "PyoptError",
    "__version__",
    "compare",
    "compile_function",
    "fuse",
    "fuse_consumer",
    "load_plugin",
    "parse",
    "parse_file",
    "partition",
    "peel",
    "register_pass",
    "run",
    "run_pipeline",
    "tile",
    "to_bytecode",
    "to_text",
    "verify",
    "write_bytecode",
    "write_file",
]
