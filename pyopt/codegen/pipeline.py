"""The passes of `cpu-codegen-pipeline`. Each generator inspects the module as the passes before left it."""

from collections.abc import Iterator

from pyopt.codegen.bf16_vectors import uses_bf16_vector
from pyopt.codegen.machine import MachineModel
from pyopt.dialects import func
from pyopt.ir import MemRefType, Op, UnrankedMemRefType
from pyopt.transforms.bufferization.utils import has_tensor_semantics

_DEALLOCATING_OPS = (
    "memref.dealloc",
    "memref.realloc",
    "bufferization.dealloc",
    "bufferization.dealloc_tensor",
)


def _get_dialects(module: Op) -> set[str]:
    return {op.dialect for op in module.walk_materialized()}


def _manages_memory(op: Op) -> bool:
    """Return whether inserting deallocations could change what `op` does."""
    if isinstance(op, func.FuncOp):
        return any(isinstance(result, MemRefType | UnrankedMemRefType) for result in op.function_type.results)
    return op.name in _DEALLOCATING_OPS


def iter_codegen_passes(module: Op, machine: MachineModel) -> Iterator[str]:
    """Yield the passes that take `module` to the LLVM dialect, optimized for `machine`."""
    yield from iter_optimization_passes(module, machine)
    yield from iter_llvm_passes(module)


def iter_optimization_passes(module: Op, machine: MachineModel) -> Iterator[str]:
    """Yield the passes that take `module` to memrefs and vectors, optimized for `machine`."""
    options = " ".join([f"{name.replace('_', '-')}={value}" for name, value in machine._asdict().items()])
    if "tosa" in _get_dialects(module):
        yield "tosa-to-mlprogram, tosa-to-linalg-pipeline"
        yield "func.func(tosa-to-tensor, tosa-to-scf, tosa-to-arith{include-apply-rescale})"
    if any(map(has_tensor_semantics, module.walk_materialized())):
        yield from _iter_tensor_lowering_passes(module)
        yield f"cpu-fuse-kernels, cse, cpu-distribute-kernels{{{options}}}, cpu-form-kernels"
        yield from iter_bufferization_passes(module, max_stack_size=machine.l1_size)
        yield f"lower-affine, cpu-vectorize-kernels{{{options}}}"
    yield "math-approximate-vectors"


def _iter_tensor_lowering_passes(module: Op) -> Iterator[str]:
    """Yield the passes that replace the ops on tensors that can be neither fused nor bufferized."""
    if "tm_tensor" in _get_dialects(module):
        yield "tm-tensor-to-loops"
    yield "convert-elementwise-to-linalg"


def iter_bufferization_passes(module: Op, max_stack_size: int = 0) -> Iterator[str]:
    """Yield the passes that convert tensors to memrefs, and free each temporary after its last use.

    A temporary of up to `max_stack_size` bytes is on the stack instead.
    """
    ops = module.walk_materialized()
    functions = [op for op in ops if isinstance(op, func.FuncOp)]
    if not any(map(has_tensor_semantics, ops)):
        return
    # What is not deallocated here is freed at the end of a compiled call.
    can_deallocate = not any(map(_manages_memory, ops)) and all(
        len(function.body.blocks) <= 1 for function in functions
    )
    yield from _iter_tensor_lowering_passes(module)
    yield (
        "one-shot-bufferize{bufferize-function-boundaries allow-return-allocs-from-loops"
        " function-boundary-type-conversion=identity-layout-map}"
    )
    yield "canonicalize, cse, canonicalize"
    if can_deallocate:
        if max_stack_size:
            yield f"promote-buffers-to-stack{{max-alloc-size-in-bytes={max_stack_size}}}"
        yield "buffer-deallocation-pipeline, optimize-allocation-liveness"


def iter_llvm_passes(module: Op) -> Iterator[str]:
    """Yield the passes that convert `module`, which has no tensors. Structured ops become plain loops."""
    dialects = _get_dialects(module)
    if not dialects <= {"builtin", "llvm"}:
        if "bufferization" in dialects:
            yield "convert-bufferization-to-memref"
        yield "convert-linalg-to-loops"
        if "vector" in dialects:
            yield "convert-vector-to-scf"
        yield "expand-realloc, expand-strided-metadata, lower-affine"
        yield "outline-parallel-loops, emulate-small-floats"
        dialects = _get_dialects(module)
        if any(op.name in ("math.ipowi", "math.fpowi") for op in module.walk_materialized()):
            yield "convert-math-to-funcs"
        if "complex" in dialects:
            yield "convert-complex-to-standard"
        yield "convert-scf-to-cf, arith-expand"
        if dialects & {"math", "complex"}:
            yield "convert-math-to-llvm, convert-math-to-libm"
        yield "convert-to-llvm"
        if any(map(uses_bf16_vector, module.walk_materialized())):
            yield "emulate-bf16-vectors, convert-arith-to-llvm"
    yield "reconcile-unrealized-casts"
