"""Compiles the kernels of a module to PTX."""

import os
import re
import shutil
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

from pyopt.analysis.trip_counts import get_trip_count
from pyopt.backend.llvm_ir import translate_to_llvm_ir
from pyopt.backend.lowering import lower_buffers
from pyopt.backend.ptx_shared_memory import measure_shared_bytes
from pyopt.backend.target import Target, emit_assembly
from pyopt.conversion.gpu_to_nvvm import buffers
from pyopt.conversion.gpu_to_nvvm.device_ops import VPRINTF, convert_device_ops
from pyopt.conversion.gpu_to_nvvm.kernels import Parameter, convert_kernel
from pyopt.conversion.llvm_common.type_converter import get_index_width
from pyopt.conversion.math_to_libm import FUNCTION_NAMES, convert_math_to_libm
from pyopt.dialects import builtin, func, gpu, linalg, llvm, math, memref, scf
from pyopt.dialects.gpu.types import is_address_space
from pyopt.execute.snapshots import is_structurally_equivalent
from pyopt.ir import (
    ArrayAttr,
    Block,
    MemRefType,
    Op,
    OpaqueAttr,
    PyoptError,
    Region,
    StringAttr,
    VectorType,
    index,
    unit,
)
from pyopt.ir.effects import is_memory_effect_free
from pyopt.ir.symbols import SymbolTableCollection, UniqueNameGenerator, get_symbol_name
from pyopt.passes.pipeline import parse_pipeline
from pyopt.rewrite import Rewriter
from pyopt.transforms.math.approximation import approximate_math_ops
from pyopt.transforms.scf.forall import convert_forall_to_for
from pyopt.transforms.scf.unrolling import unroll_loop
from pyopt.transforms.utils.expressions import Expr

CHIPS = tuple(f"sm_{name}" for name in "70 72 75 80 86 87 89 90 90a 100 100a 103 110 120 120a 121".split())  # noqa: SIM905
_TRIPLE = "nvptx64-nvidia-cuda"
_MAX_SHARED_BYTES = 48 * 1024
_UNROLL_FACTOR = 8
_MAX_UNROLLED_BODY_OPS = 24
_SCALARIZATION_PASSES = (
    "convert-linalg-to-loops, convert-complex-to-standard, convert-math-to-funcs, canonicalize,"
    " bubble-down-memory-space-casts"
)
_INSTRUCTION_OPS = [
    f"math.{name}"
    for name in ("absf", "ceil", "floor", "fma", "round", "roundeven", "rsqrt", "sqrt", "trunc")
]
_LIBDEVICE_NAMES = {
    op_name: f"__nv_{name}"
    for op_name, name in (FUNCTION_NAMES | {"arith.remf": "fmod"}).items()
    if op_name not in _INSTRUCTION_OPS
}
# LLVM ends the process on an intrinsic or a type that the target lacks.
_UNSUPPORTED_LLVM_IR = re.compile(
    r"(?<=@)llvm\.(?:a?(?:sin|cos|tan)|exp(?!and|ect|erimental)|log|pow)\w*|\b(?:x86_fp80|fp128)\b"
)


class _Kernel(NamedTuple):
    name: str
    source: gpu.FuncOp
    parameters: list[Parameter]


def _format_sizes(sizes: Sequence[int] | None) -> str:
    return ", ".join(map(str, sizes)) if sizes else "dynamic"


def _format_comment(kernel: _Kernel, index_width: int, has_aligned_pointers: bool) -> str:
    pointer_name = f"ptr align {buffers.VECTOR_ALIGNMENT}" if has_aligned_pointers else "ptr"
    type_names = {buffers.GLOBAL_POINTER: pointer_name, index: f"i{index_width}"}
    lines = [
        f"kernel {kernel.name}",
        f"  grid: {_format_sizes(kernel.source.known_grid_size)}",
        f"  block: {_format_sizes(kernel.source.known_block_size)}",
        *[
            f"  parameter {position}: {type_names.get(value_type, value_type)} ({description})"
            for position, (value_type, description) in enumerate(kernel.parameters)
        ],
    ]
    return "".join([f"// {' '.join(line.splitlines())}\n" for line in lines])


def _copy_helpers(gpu_modules: Sequence[gpu.ModuleOp], device_module: Op, rewriter: Rewriter) -> list[str]:
    """Copy the symbols of `gpu_modules` other than `gpu.func` ops to `device_module`. Return their names."""
    symbols: dict[str, Op] = {}
    for op in [op for gpu_module in gpu_modules for op in gpu_module.get_child_ops()]:
        if (name := get_symbol_name(op)) is not None and not isinstance(op, gpu.FuncOp):
            if symbols.setdefault(name, op) is op:
                rewriter.at_end(device_module.regions[0].entry).clone(op)
            elif not is_structurally_equivalent(symbols[name], op):
                raise PyoptError(
                    f"expected the same definition of {name!r} in each 'gpu.module'", op.location
                )
    return list(symbols)


def _create_device_module(module: Op, rewriter: Rewriter) -> tuple[Op, list[_Kernel]]:
    """Return a new module with the kernels of `module` as functions without gpu ops, and those kernels."""
    if launch_ops := module.find_ops(gpu.LaunchOp):
        raise PyoptError(
            "expected outlined kernels: run --gpu-kernel-outlining first", launch_ops[0].location
        )
    source_kernels = [op for op in module.find_ops(gpu.FuncOp) if op.is_kernel]
    if not source_kernels:
        raise PyoptError(
            "expected at least one 'gpu.func' kernel to write as PTX, but got 0", module.location
        )
    index_widths = sorted({get_index_width(source) for source in source_kernels})
    if len(index_widths) > 1:
        raise PyoptError(f"expected one index width in all kernels, but got {index_widths}", module.location)
    device_module = builtin.ModuleOp(body=Region(Block()), location=module.location)
    device_module.attributes["dlti.dl_spec"] = OpaqueAttr(f"#dlti.dl_spec<index = {index_widths[0]} : i32>")
    names = UniqueNameGenerator(_copy_helpers(module.find_ops(gpu.ModuleOp), device_module, rewriter))
    for helper_op in device_module.get_child_ops():
        convert_device_ops(helper_op, device_module, None, rewriter)
    launches_by_kernel: dict[Op | None, list[gpu.LaunchFuncOp]] = {}
    symbols, kernels = SymbolTableCollection(), []
    for launch_op in module.find_ops(gpu.LaunchFuncOp):
        if launch_op.cluster_sizes:
            raise PyoptError(
                "cannot translate a 'gpu.launch_func' with cluster sizes to PTX", launch_op.location
            )
        launches_by_kernel.setdefault(symbols.lookup(launch_op.container, launch_op.kernel), []).append(
            launch_op
        )
    for source in source_kernels:
        name = names.generate_name(re.sub(r"\W|^(?=\d)", "_", source.sym_name, flags=re.ASCII))
        try:
            function, parameters = convert_kernel(
                source, name, launches_by_kernel.get(source, ()), device_module, rewriter
            )
        except PyoptError as error:
            raise error.set_default_location(source.location) from None
        convert_device_ops(function, device_module, source.known_block_size, rewriter)
        kernels.append(_Kernel(name, source, parameters))
    return device_module, kernels


def _convert_workgroup_globals(module: Op, rewriter: Rewriter) -> None:
    names: dict[str, str] = {}
    for op in module.find_ops(memref.GetGlobalOp):
        memref_type = op.result.type_as(MemRefType)
        if is_address_space(memref_type.memory_space, gpu.WORKGROUP):
            if op.symbol not in names:
                names[op.symbol] = buffers.declare_shared_buffer(memref_type, module, rewriter)
            rewriter.replace(
                op, [buffers.create_shared_memref(names[op.symbol], memref_type, module, rewriter.before(op))]
            )


def _unroll_load_loops(module: Op, rewriter: Rewriter) -> None:
    """Unroll the small innermost loops that access memory and have a dynamic trip count.

    LLVM does not unroll them, and one load at a time for each thread cannot saturate the memory bandwidth.
    """
    for loop in module.find_ops(scf.ForOp):
        ops = loop.body.ops
        if (
            get_trip_count(loop) is None
            and len(ops) <= _MAX_UNROLLED_BODY_OPS
            and not any(op.regions or op.dialect in ("llvm", "func") for op in ops)
            and not is_memory_effect_free(loop)
        ):
            unroll_loop(loop, rewriter.before(loop), _UNROLL_FACTOR)


def _lower_to_llvm(module: Op, rewriter: Rewriter) -> None:
    """Convert `module` to the LLVM dialect, without calls of the heap allocator or of the host's runtime."""
    _convert_workgroup_globals(module, rewriter)
    buffers.drop_memory_spaces(module, rewriter)
    for function in module.find_ops(func.FuncOp):
        buffers.move_allocations_to_stack(function, rewriter)
    for copy_op in module.find_ops(memref.CopyOp):
        rewriter.before(copy_op).replace_with(copy_op, linalg.CopyOp([copy_op.source], [copy_op.target]))
    for loop in module.find_ops(scf.ForallOp):
        if loop.mapping:
            raise PyoptError(f"expected the loop with the mapping {loop.mapping} to be mapped", loop.location)
        convert_forall_to_for(loop, rewriter.before(loop))
    parse_pipeline(_SCALARIZATION_PASSES).run(module, rewriter)
    _unroll_load_loops(module, rewriter)
    for sincos_op in module.find_ops(math.SincosOp):
        operand = Expr(sincos_op.operand, rewriter.before(sincos_op).value)
        rewriter.replace(sincos_op, [operand.apply(name).value for name in ("math.sin", "math.cos")])
    approximate_math_ops(module, rewriter, includes_scalars=True)
    convert_math_to_libm(module, rewriter, _LIBDEVICE_NAMES)
    parse_pipeline("convert-vector-to-scf{full-unroll}, lower-affine, convert-scf-to-cf").run(
        module, rewriter
    )
    lower_buffers(module)


def _annotate_functions(module: Op, kernels: Sequence[_Kernel]) -> None:
    kernels_by_name = {kernel.name: kernel for kernel in kernels}
    for function in module.find_ops(llvm.FuncOp):
        if kernel := kernels_by_name.get(function.sym_name):
            function.set_fields(calling_convention="ptx_kernelcc")
            if block_sizes := kernel.source.known_block_size:
                reqntid_attribute = [StringAttr("nvvm.reqntid"), StringAttr(",".join(map(str, block_sizes)))]
                function.attributes["passthrough"] = ArrayAttr([ArrayAttr(reqntid_attribute)])
        elif not function.is_declaration:
            function.set_fields(linkage="internal")
        function.attributes["convergent"] = unit


def _read_libdevice(module: Op) -> bytes | None:
    """Return CUDA's math library if `module` calls it. Raise `PyoptError` for other external functions."""
    declarations = [
        op for op in module.find_ops(llvm.FuncOp) if op.is_declaration and op.sym_name != VPRINTF.name
    ]
    for op in declarations:
        if not op.sym_name.startswith(("__nv_", "llvm.")):
            raise PyoptError(
                f"a kernel needs the external function {op.sym_name!r}, which a GPU lacks", op.location
            )
    names = [op.sym_name for op in declarations if op.sym_name.startswith("__nv_")]
    if not names:
        return None
    ptxas = shutil.which("ptxas")
    for root in filter(
        None, (os.environ.get("CUDA_HOME"), ptxas and Path(ptxas).resolve().parent.parent, "/usr/local/cuda")
    ):
        if (path := Path(root, "nvvm", "libdevice", "libdevice.10.bc")).is_file():
            return path.read_bytes()
    raise PyoptError(
        f"{names[0]!r} requires libdevice: set CUDA_HOME to the directory of a CUDA toolkit", module.location
    )


def _check_shared_memory(ptx: str, kernels: Sequence[_Kernel]) -> None:
    shared_bytes = measure_shared_bytes(ptx)
    for kernel in kernels:
        if (size := shared_bytes[kernel.name]) > _MAX_SHARED_BYTES:
            raise PyoptError(
                f"expected at most {_MAX_SHARED_BYTES} bytes of workgroup memory, but got {size}",
                kernel.source.location,
            )


def emit_ptx(module: Op, chip: str) -> str:
    """Return PTX for `chip` with the outlined kernels of `module`, which is not modified.

    A leading comment lists the launch sizes and the parameters of each kernel.
    """
    if chip not in CHIPS:
        raise PyoptError(f"expected a chip among {', '.join(CHIPS)}, but got {chip!r}")
    rewriter = Rewriter()
    device_module, kernels = _create_device_module(module, rewriter)
    has_vectors = any(
        isinstance(value.type, VectorType) for op in device_module.walk_materialized() for value in op.results
    )
    kernel_names = {kernel.name for kernel in kernels}
    for function in device_module.find_ops(func.FuncOp):
        if has_vectors and function.sym_name in kernel_names:
            buffers.assume_aligned_bases(function, rewriter)
    _lower_to_llvm(device_module, rewriter)
    _annotate_functions(device_module, kernels)
    llvm_ir = translate_to_llvm_ir(device_module)
    if match := _UNSUPPORTED_LLVM_IR.search(re.sub(r'"[^"]*"', "", llvm_ir)):
        raise PyoptError(
            f"expected only LLVM IR that PTX supports in a kernel, but got '{match[0]}'", module.location
        )
    ptx = emit_assembly(llvm_ir, Target(_TRIPLE, chip), 3, library=_read_libdevice(device_module))
    _check_shared_memory(ptx, kernels)
    return (
        "".join([_format_comment(kernel, get_index_width(device_module), has_vectors) for kernel in kernels])
        + ptx
    )
