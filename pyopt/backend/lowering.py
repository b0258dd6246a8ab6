"""The default lowering from any level to the LLVM dialect."""

import re
from collections.abc import Callable, Iterable
from functools import cache
from typing import NamedTuple

from pyopt.backend.allocation_checks import insert_allocation_checks
from pyopt.backend.target import Target, emit_assembly, get_host_target
from pyopt.codegen.machine import MachineModel, get_host_model
from pyopt.codegen.pipeline import iter_bufferization_passes, iter_llvm_passes, iter_optimization_passes
from pyopt.ir import Op
from pyopt.passes.pipeline import parse_pipeline
from pyopt.progress import ProgressLine
from pyopt.rewrite import Rewriter


class LoweringOptions(NamedTuple):
    target: Target
    thread_count: int
    progress: ProgressLine | None = None


type Lowering = Callable[[Op, LoweringOptions], None]
"""Converts a module to the LLVM dialect in place. Its one public function is the entry point, whose
arguments and results must stay as they are, except that each tensor becomes a memref of identity layout.
"""


_VECTOR_PROBE = """define void @probe(ptr %address) {
  %vector = load <16 x float>, ptr %address
  %sum = fadd <16 x float> %vector, %vector
  store <16 x float> %sum, ptr %address
  ret void
}"""


@cache
def get_machine_model(target: Target) -> MachineModel:
    """Return the model with the vector registers of `target`, and the caches of the host, where it runs."""
    if target == get_host_target():
        return get_host_model()
    # llvmlite does not list the features of a named processor, but its instruction selection shows them.
    assembly = emit_assembly(_VECTOR_PROBE, target, 0)
    vector_width = 512 if "%zmm" in assembly else 256 if "%ymm" in assembly else 128
    register_count = 16 if target.triple.startswith("x86") and vector_width < 512 else 32
    return get_host_model()._replace(vector_width=vector_width, register_count=register_count)


def lower_module(module: Op, options: LoweringOptions) -> None:
    """Convert `module` to the LLVM dialect with `cpu-codegen-pipeline`."""
    optimize_module(module, options)
    lower_host_buffers(module, options.progress)


def optimize_module(module: Op, options: LoweringOptions) -> None:
    """Run on `module` the part of `cpu-codegen-pipeline` that precedes `lower_buffers`."""
    machine = get_machine_model(options.target)._replace(thread_count=options.thread_count)
    _run_passes(module, iter_optimization_passes(module, machine), options.progress)


def bufferize_module(module: Op) -> None:
    """Convert the tensors of `module` to memrefs, without optimizing."""
    _run_passes(module, iter_bufferization_passes(module))


def lower_buffers(module: Op, progress: ProgressLine | None = None) -> None:
    """Convert `module`, which has no tensors, to the LLVM dialect. Structured ops become plain loops."""
    _run_passes(module, iter_llvm_passes(module), progress)


def lower_host_buffers(module: Op, progress: ProgressLine | None = None) -> None:
    """Like `lower_buffers`, but an allocation whose size overflows becomes an error at run time."""
    insert_allocation_checks(module)
    lower_buffers(module, progress)


def _run_passes(module: Op, pipelines: Iterable[str], progress: ProgressLine | None = None) -> None:
    for text in pipelines:
        if progress:
            progress.update(re.split("[,{]", text)[0])
        parse_pipeline(text).run(module, Rewriter())
