"""The public Python API, which the commands also use."""

import os
from collections.abc import Sequence
from contextlib import nullcontext
from typing import Any

from pyopt.dialects.builtin import ModuleOp
from pyopt.files import encode_chunks, write_output
from pyopt.ir import FunctionType, IntOrValue, Op, TransformError
from pyopt.ir.gc_utils import disable_gc
from pyopt.reading import parse as parse
from pyopt.reading import read_source
from pyopt.writing import encode_bytecode, iter_text_chunks
lazy from pyopt import execute
lazy from pyopt.backend import compiler
lazy from pyopt.backend.function import CompiledFunction
lazy from pyopt.dialects.scf import ForOp
lazy from pyopt.execute import Verdict
lazy from pyopt.execute.numbers import Data
lazy from pyopt.passes.pipeline import Instrument, Pipeline, parse_pipeline
lazy from pyopt.rewrite import Rewriter
lazy from pyopt.transforms.scf.peeling import peel_first_iteration, peel_last_iteration
lazy from pyopt.transforms.scf.tile_using_interface import consumers
lazy from pyopt.transforms.scf.tile_using_interface.fusion import tile_and_fuse
lazy from pyopt.transforms.scf.tile_using_interface.tile import (
    SCFTilingResult,
    tile_using_for,
    tile_using_forall,
)


def parse_file(path: str | os.PathLike[str], allow_unregistered: bool = False) -> ModuleOp:
    """Parse and verify the text or bytecode file at `path`, and return its module."""
    return parse(read_source(os.fspath(path)), allow_unregistered=allow_unregistered)


def run_pipeline(
    op: Op,
    pipeline: str | Pipeline,
    verify_each: bool | Sequence[Instrument] = True,
    *,
    instruments: Sequence[Instrument] = (),
) -> None:
    """Run `pipeline`, in the syntax of `--pass-pipeline`, on `op` in place.

    A sequence as the third argument is `instruments`.
    """
    if isinstance(verify_each, Sequence):
        return run_pipeline(op, pipeline, instruments=verify_each)
    passes = parse_pipeline(pipeline) if isinstance(pipeline, str) else pipeline
    with nullcontext() if instruments else disable_gc():
        passes.run(op, Rewriter(), instruments, verify_each=verify_each)


def to_text(
    module: ModuleOp,
    release: int | None = None,
    generic: bool = False,
    local_scope: bool = False,
    debuginfo: bool = False,
    elide_larger_than: int | None = None,
) -> str:
    """Return the text of `module` in the syntax of `release`, or by default the syntax it was parsed in."""
    options: dict[str, Any] = {"generic": generic, "local_scope": local_scope, "debuginfo": debuginfo}
    return "".join(iter_text_chunks(module, release, elide_larger_than=elide_larger_than, **options))


def write_file(
    module: ModuleOp,
    path: str | os.PathLike[str],
    release: int | None = None,
    generic: bool = False,
    local_scope: bool = False,
    debuginfo: bool = False,
    elide_larger_than: int | None = None,
) -> None:
    """Stream the text that `to_text` returns to the file `path`. On failure, the file is unchanged."""
    chunks = iter_text_chunks(
        module,
        release,
        generic=generic,
        local_scope=local_scope,
        debuginfo=debuginfo,
        elide_larger_than=elide_larger_than,
    )
    write_output(os.fspath(path), encode_chunks(chunks))


def to_bytecode(module: ModuleOp, release: int | None = None, version: int | None = None) -> bytes:
    """Return `module` as bytecode for `release`. `version` defaults to the latest that `release` reads."""
    return b"".join(encode_bytecode(module, release, version=version))


def write_bytecode(
    module: ModuleOp, path: str | os.PathLike[str], release: int | None = None, version: int | None = None
) -> None:
    """Write what `to_bytecode` returns to the file `path`, without copying large constants."""
    write_output(os.fspath(path), encode_bytecode(module, release, version=version))


def tile(
    op: Op, sizes: Sequence[IntOrValue], interchange: Sequence[int] = (), parallel: bool = False
) -> SCFTilingResult:
    """Tile `op` by `sizes` into `scf.for` loops, or one `scf.forall` if `parallel`. Size 0 means untiled."""
    if parallel:
        return tile_using_forall(op, Rewriter(), sizes=sizes, interchange=interchange)
    return tile_using_for(op, sizes, Rewriter(), interchange=interchange)


def fuse(
    op: Op, sizes: Sequence[IntOrValue], interchange: Sequence[int] = (), parallel: bool = False
) -> SCFTilingResult:
    """Like `tile`, but also fuse the producers of `op` into the loops wherever that is legal."""
    return tile_and_fuse(op, sizes, Rewriter(), interchange=interchange, use_forall=parallel)


def fuse_consumer(op: Op, loop: Op) -> SCFTilingResult:
    """Compute `op`, a user of the results of the tiled `loop`, tile by tile inside that loop."""
    return consumers.fuse_consumer(op, loop, Rewriter())


def peel(loop: Op, front: bool = False) -> Op:
    """Peel the partial last iteration of `loop`, or the first if `front`, and return the new `scf.for`."""
    if not isinstance(loop, ForOp):
        raise TransformError(f"expected an 'scf.for' to peel, but got '{loop.name}'", loop.location)
    return (peel_first_iteration if front else peel_last_iteration)(loop, Rewriter())


def partition(module: ModuleOp) -> None:
    """Propagate shardings in `module`, and convert each annotated function to its per-device program."""
    run_pipeline(module, "func.func(sharding-propagation,shard-partition)")


def run(module: ModuleOp, entry: str | None = None, *arrays: Any) -> list[Data]:
    """Execute function `entry` (default: `@main`, or the only one) on `arrays`, and return its results."""
    return execute.run(module, entry, *arrays)


def compile_function(
    module: ModuleOp,
    entry: str | None = None,
    *,
    thread_count: int | None = None,
    signature: FunctionType | None = None,
) -> CompiledFunction:
    """Compile function `entry` for this CPU, and return a callable that takes and returns what `run` does.

    `module` is not changed. Parallel loops use `thread_count` threads, by default one for each core.
    For an `llvm.func`, `signature` is the type that it had before its conversion.
    """
    return compiler.compile_function(module, entry, thread_count=thread_count, signature=signature)


def compare(
    before: ModuleOp,
    after: ModuleOp,
    entry: str | None = None,
    inputs: Sequence[Any] | None = None,
    seed: int = 0,
) -> Verdict:
    """Return whether `entry` has equal results in `before` and `after`, on `inputs` or seeded inputs."""
    return execute.compare(before, after, entry, inputs=inputs, seed=seed)
