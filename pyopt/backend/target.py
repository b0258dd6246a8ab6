"""Optimizes LLVM IR and compiles it for a target, with llvmlite."""

import re
import threading
from functools import cache
from typing import Any, NamedTuple

from pyopt.ir import PyoptError

# Their conversion to bf16 flushes subnormal numbers to zero.
_DISABLED_HOST_FEATURES = ("avx512bf16", "avxneconvert")
LLVM_LOCK = threading.RLock()
"""Held while a thread uses objects of LLVM that are not thread-safe."""


@cache
def load_llvm() -> Any:
    """Return `llvmlite.binding`, initialized. Raise `PyoptError` if it is not installed."""
    try:
        from llvmlite import binding
    except ImportError:
        raise PyoptError("native code needs llvmlite: run `pip install llvmlite`") from None
    binding.initialize_all_targets()
    binding.initialize_all_asmprinters()
    binding.initialize_native_asmparser()
    # Without this option, no pass expands the `llvm.matrix.*` intrinsics.
    binding.set_option("pyopt", "-enable-matrix")
    return binding


class Target(NamedTuple):
    """A processor, in the terms of `llc`: `Target("aarch64-linux-gnu", "neoverse-n1", "+neon")`."""

    triple: str
    cpu: str = ""
    features: str = ""


@cache
def get_host_target() -> Target:
    """Return the target for this process."""
    binding = load_llvm()
    features = binding.get_host_cpu_features()
    features.update({name: False for name in _DISABLED_HOST_FEATURES if name in features})
    return Target(binding.get_process_triple(), binding.get_host_cpu_name(), features.flatten())


@cache
def get_target_machine(target: Target, optimization_level: int = 2) -> Any:
    """Return llvmlite's `TargetMachine` for `target`."""
    try:
        llvm_target = load_llvm().Target.from_triple(target.triple)
    except RuntimeError as error:
        raise PyoptError(f"cannot compile for the triple {target.triple!r}: {error}") from None
    return llvm_target.create_target_machine(
        target.cpu, target.features, opt=optimization_level, reloc="pic", codemodel="small"
    )


def _link_library(module: Any, bitcode: bytes, context: Any) -> None:
    """Link `bitcode` into `module`. Its definitions become internal, so that the unused ones are removed."""
    library = load_llvm().parse_bitcode(bitcode, context)
    library.triple, library.data_layout = module.triple, module.data_layout
    names = [function.name for function in library.functions if not function.is_declaration]
    module.link_in(library)
    for function in module.functions:
        if function.name in names:
            function.linkage = "internal"


def _parse_and_optimize(
    llvm_ir: str, machine: Any, optimization_level: int, library: bytes | None = None
) -> Any:
    binding = load_llvm()
    # LLVM aborts the process on a scalable vector if the CPU has none. Quoted text is the user's.
    if "vscale" in llvm_ir and re.search(r"<vscale x |@llvm\.vscale\b", re.sub(r'"[^"]*"', "", llvm_ir)):
        raise PyoptError(
            "expected vectors of fixed size for native code, but got a scalable vector or 'vscale'"
        )
    # A context of its own frees the module's constants with it.
    header = f'target datalayout = "{machine.target_data}"\ntarget triple = "{machine.triple}"\n'
    try:
        context = binding.create_context()
        module = binding.parse_assembly(header + llvm_ir, context)
        if library:
            _link_library(module, library, context)
        module.verify()
    except RuntimeError as error:
        raise PyoptError(f"LLVM rejects the module: {str(error).strip()[:1000]}") from None
    if optimization_level:
        options = binding.create_pipeline_tuning_options(optimization_level)
        options.slp_vectorization = optimization_level > 1
        builder = binding.create_pass_builder(machine, options)
        builder.getModulePassManager().run(module, builder)
        try:
            module.verify()
        except RuntimeError:
            # LLVM 22's SROA can use a vector before its definition, and the code generator then aborts.
            module.close()
            return _parse_and_optimize(llvm_ir, machine, 0, library)
    return module


def emit_object(llvm_ir: str, target: Target, optimization_level: int = 2) -> bytes:
    """Return the object file for `llvm_ir`."""
    with LLVM_LOCK:
        machine = get_target_machine(target, optimization_level)
        with _parse_and_optimize(llvm_ir, machine, optimization_level) as module:
            return machine.emit_object(module)


def emit_assembly(
    llvm_ir: str, target: Target, optimization_level: int = 2, *, library: bytes | None = None
) -> str:
    """Return the assembly text for `llvm_ir`, with the functions that it calls in the bitcode `library`."""
    with LLVM_LOCK:
        machine = get_target_machine(target, optimization_level)
        with _parse_and_optimize(llvm_ir, machine, optimization_level, library) as module:
            return machine.emit_assembly(module)
