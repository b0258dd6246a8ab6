"""Compiles a function of a module at any level for this process."""

import os
from collections.abc import Mapping

from pyopt.analysis.buffer_origins import get_view_base, is_allocation, is_buffer
from pyopt.backend.function import CompiledFunction
from pyopt.backend.jit import load_module
from pyopt.backend.local_symbols import rename_definitions
from pyopt.backend.lowering import Lowering, LoweringOptions, lower_module
from pyopt.backend.shape_checks import insert_shape_checks
from pyopt.backend.signatures import infer_signature
from pyopt.backend.target import Target, get_host_target
from pyopt.codegen.fusion import drop_destination_constraints, protect_tensor_arguments
from pyopt.conversion.llvm_common.builder import BARE_POINTER_ATTRIBUTE
from pyopt.dialects import func, llvm, memref
from pyopt.dialects.builtin import ModuleOp
from pyopt.dialects.function_like import C_INTERFACE_PREFIX, FunctionLike
from pyopt.dialects.loop_like import build_single_block_region
from pyopt.execute.programs import find_function
from pyopt.execute.shared_arrays import find_read_only_arguments
from pyopt.ir import FunctionType, Op, PyoptError, Value
from pyopt.ir.gc_utils import disable_gc
from pyopt.ir.symbols import get_symbols_by_name, iter_symbol_references
from pyopt.progress import ProgressLine
from pyopt.rewrite import Rewriter

MAX_THREAD_COUNT = 4096


def find_entry_function(module: Op, entry: str | None) -> FunctionLike:
    """Return the `func.func` or `llvm.func` named `entry`; by default `@main`, or the only one."""
    functions = {
        op.sym_name: op
        for op in module.get_child_ops()
        if isinstance(op, llvm.FuncOp | func.FuncOp) and not op.is_declaration
    }
    candidate_names = [name for name in functions if not name.startswith(C_INTERFACE_PREFIX)]
    name = (
        candidate_names[0]
        if entry is None and len(candidate_names) == 1
        else (entry or "main").removeprefix("@")
    )
    return functions.get(name) or find_function(module, entry)


def get_signature(function: FunctionLike) -> FunctionType:
    """Return the type of `function`; for an `llvm.func`, the type inferred for it before conversion."""
    return infer_signature(function) if isinstance(function, llvm.FuncOp) else function.function_type


def resolve_thread_count(thread_count: int | None) -> int:
    """Return `thread_count` after checking its range, or for `None` the number of cores."""
    if thread_count is None:
        return os.process_cpu_count() or 1
    if not isinstance(thread_count, int) or not 1 <= thread_count <= MAX_THREAD_COUNT:
        raise PyoptError(f"expected a 'thread_count' from 1 to {MAX_THREAD_COUNT}, but got {thread_count!r}")
    return thread_count


def compile_function(
    module: Op,
    entry: str | None = None,
    *,
    thread_count: int | None = None,
    signature: FunctionType | None = None,
    lowering: Lowering = lower_module,
    target: Target | None = None,
    optimization_level: int = 2,
    symbols: Mapping[str, int] | None = None,
) -> CompiledFunction:
    """Do what `pyopt.compile_function` does, with `lowering` as the conversion to the LLVM dialect.

    `target` defaults to the host, and must be able to run on it. `optimization_level` is LLVM's, 0 to 3.
    `symbols` has the addresses of further external functions, and is read after `lowering` has run.
    """
    thread_count = resolve_thread_count(thread_count)
    function = find_entry_function(module, entry)
    if signature is None:
        signature = get_signature(function)
    with disable_gc(), ProgressLine(f"compiling @{function.sym_name}") as progress:
        options = LoweringOptions(target or get_host_target(), thread_count, progress)
        program = extract_program(function)
        for op in program.walk_materialized():
            if op.name in ("gpu.launch", "gpu.launch_func"):
                raise PyoptError(f"cannot run '{op.name}' in native code; use --emit-ptx", op.location)
        alignment = _find_argument_alignment(program)
        rename_definitions(program)
        lowering(program, options)
        progress.update("LLVM")
        loaded_module = load_module(
            program, function.sym_name, signature, options.target, optimization_level, symbols=symbols
        )
    return CompiledFunction(
        loaded_module,
        function.sym_name,
        signature,
        function.location,
        thread_count,
        alignment,
        find_read_only_arguments(function),
    )


def _find_argument_alignment(program: Op) -> int:
    """Return the largest alignment that an access in `program` assumes for memory that may be an argument."""
    alignments = [
        op.properties.get("alignment") or 1
        for op in program.walk_materialized()
        if any(is_buffer(value) and not _is_local_buffer(get_view_base(value)) for value in op.operands)
    ]
    return max(alignments, default=1)


def _is_local_buffer(buffer: Value) -> bool:
    return is_allocation(buffer) or isinstance(buffer.op, memref.GetGlobalOp)


def extract_program(entry: FunctionLike) -> Op:
    """Return a new module with copies of `entry`, as its only public function, and the symbols it uses.

    The tensor arguments of `entry` are marked as not writable, and their dynamic sizes are checked.
    """
    source = entry.parent
    assert source is not None
    symbols = get_symbols_by_name(source)
    for op in source.get_child_ops():
        if isinstance(op, llvm.GlobalCtorsOp):
            raise PyoptError(f"cannot run the functions of '{op.name}' in native code", op.location)
    worklist: list[Op] = [entry]
    used_symbols = set(worklist)
    while worklist:
        for op in worklist.pop().walk_materialized():
            referenced_symbols = {symbols.get(reference.path[0]) for reference in iter_symbol_references(op)}
            worklist += (
                unvisited_symbols := [
                    symbol for symbol in referenced_symbols if symbol and symbol not in used_symbols
                ]
            )
            used_symbols.update(unvisited_symbols)
    module = ModuleOp(
        body=build_single_block_region(None), attributes=source.attributes, location=source.location
    )
    rewriter = Rewriter().at_end(module.regions[0].entry)
    for op in filter(used_symbols.__contains__, source.get_child_ops()):
        cloned_op = rewriter.clone(op)
        if isinstance(cloned_op, func.FuncOp) and not cloned_op.is_declaration:
            cloned_op.set_fields(sym_visibility=None if op is entry else "private")
            rewriter.set_attribute(cloned_op, BARE_POINTER_ATTRIBUTE, None)
            drop_destination_constraints(cloned_op, rewriter)
            if op is entry:
                protect_tensor_arguments(cloned_op, rewriter)
                insert_shape_checks(cloned_op)
    return module
