"""Compiles a module in the LLVM dialect, and links it with the runtime in this process."""

from collections.abc import Iterable, Mapping
from typing import NamedTuple

import numpy as np

from pyopt.backend.arrays import allocate_aligned
from pyopt.backend.entry_point import ENTRY_POINT, write_entry_point
from pyopt.backend.linker import find_process_symbol, link_object
from pyopt.backend.llvm_ir import format_type, translate_to_llvm_ir
from pyopt.backend.local_symbols import LOCAL_SUFFIX, is_definition
from pyopt.backend.runner_functions import find_runner_function
from pyopt.backend.runtime import get_runtime
from pyopt.backend.target import Target, emit_object
from pyopt.codegen.parallel_loops import dispatch_parallel_calls
from pyopt.dialects import llvm
from pyopt.execute.numbers import Data
from pyopt.ir import (
    ElementsAttr,
    FunctionType,
    IntegerAttr,
    Location,
    Op,
    PyoptError,
    Value,
    get_bit_width,
    i64,
)
from pyopt.ir.elements import get_element_byte_size, get_storage_scalar_type
from pyopt.ir.symbols import get_symbols_by_name
from pyopt.rewrite import Rewriter

_MAX_INLINE_ELEMENTS = 256
"""A larger global stays in a NumPy array, as LLVM is slow to parse and emit data."""
_MAX_UNCHECKED_ALLOCA_COUNT = 1 << 16


class LoadedModule(NamedTuple):
    entry_address: int
    assert_locations: list[Location]
    has_parallel_loops: bool
    stores_pointers: bool
    """Whether a mutable global can hold a pointer, so that an allocation may outlive its call."""
    resources: object
    """What keeps the code and its data alive."""
    global_addresses: dict[str, int]


def load_module(
    module: Op,
    entry_name: str,
    signature: FunctionType,
    target: Target,
    optimization_level: int,
    exported_globals: Iterable[str] = (),
    symbols: Mapping[str, int] | None = None,
) -> LoadedModule:
    """Compile and link `module`, which this changes. `signature` is the entry's type before conversion.

    The result has the address of each global of `module` whose name is in `exported_globals`. Those names
    and `entry_name` lack the suffix of `rename_definitions`. `symbols` has the addresses of further external
    functions.
    """
    entry = get_symbols_by_name(module)[entry_name + LOCAL_SUFFIX]
    if not isinstance(entry, llvm.FuncOp):
        raise PyoptError(
            f"cannot convert @{entry_name} of type {signature} to the LLVM dialect", entry.location
        )
    exported_names = {name + LOCAL_SUFFIX: name for name in exported_globals}
    exports: list[str] = []
    rewriter, entry_point = Rewriter(), write_entry_point(entry, signature)
    has_parallel_loops = dispatch_parallel_calls(module, rewriter)
    assert_locations = _redirect_assertions(module, rewriter)
    _check_large_allocas(module, rewriter)
    imports, arrays, stores_pointers = {**get_runtime().symbols, **(symbols or {})}, [], False
    used_names = {op.callee for op in module.find_ops(llvm.CallOp)}
    used_names |= {op.global_name for op in module.find_ops(llvm.AddressOfOp)}
    for op in module.get_child_ops():
        if isinstance(op, llvm.GlobalOp):
            stores_pointers |= not op.constant and "ptr" in format_type(op.global_type)
            if (array := _copy_large_initializer(op)) is not None:
                op.set_fields(value=None, linkage="external")
                imports[op.sym_name] = array.ctypes.data
                arrays.append(array)
                continue
        elif not isinstance(op, llvm.FuncOp):
            continue
        is_defined = is_definition(op)
        if is_defined and op.sym_name in exported_names:
            op.set_fields(linkage="external")
            exports.append(op.sym_name)
        elif is_defined:
            op.set_fields(linkage="internal")
        elif op.sym_name in used_names and op.sym_name not in imports and not op.sym_name.startswith("llvm."):
            address = find_runner_function(op.sym_name) or find_process_symbol(op.sym_name)
            if address is None:
                raise PyoptError(f"there is no definition of the external symbol @{op.sym_name}", op.location)
            imports[op.sym_name] = address
    for key in ("llvm.data_layout", "llvm.target_triple"):
        rewriter.set_attribute(module, key, None)
    object_code = emit_object(translate_to_llvm_ir(module) + entry_point, target, optimization_level)
    library = link_object(object_code, imports, [ENTRY_POINT, *exports])
    addresses = imports | {name: library[name] for name in exports}
    return LoadedModule(
        library[ENTRY_POINT],
        assert_locations,
        has_parallel_loops,
        stores_pointers,
        (library, arrays),
        {name: addresses[symbol] for symbol, name in exported_names.items() if symbol in addresses},
    )


def _copy_large_initializer(op: llvm.GlobalOp) -> Data | None:
    """Return the bytes of `op` if it is a large array whose attribute has the layout of memory."""
    if not isinstance(op.value, ElementsAttr) or op.value.type.element_count <= _MAX_INLINE_ELEMENTS:
        return None
    element_type, dense_attribute = op.global_type, op.value.to_dense()
    while isinstance(element_type, llvm.ArrayType):
        element_type = element_type.element_type
    if dense_attribute is None or (
        element_type is not dense_attribute.type.element_type
        and not isinstance(element_type, llvm.StructType)
    ):
        return None
    if get_bit_width(get_storage_scalar_type(dense_attribute.type)) not in (1, 8, 16, 32, 64):
        return None
    data = np.frombuffer(dense_attribute.data, np.uint8)
    array = allocate_aligned(
        dense_attribute.type.element_count * get_element_byte_size(dense_attribute.type),
        max(op.alignment or 0, 64),
    )
    if not dense_attribute.is_splat:
        array[:] = data
    elif data.any():
        array.view(f"V{data.size}")[:] = data.view(f"V{data.size}")
    return array


def _redirect_assertions(module: Op, rewriter: Rewriter) -> list[Location]:
    """Call `pyopt_fail` before `puts` and `abort` of each `cf.assert` in `module`. Return their locations."""
    locations: list[Location] = []
    for call in module.find_ops(llvm.CallOp):
        if (
            call.callee == "abort"
            and isinstance(puts_call := call.previous, llvm.CallOp)
            and puts_call.callee == "puts"
        ):
            builder = rewriter.before(puts_call)
            index = builder.value(llvm.ConstantOp(value=IntegerAttr(len(locations)), result=i64))
            builder.insert(llvm.CallOp([*puts_call.operands, index], callee="pyopt_fail", outputs=()))
            locations.append(call.location)
    if locations:
        declaration = llvm.FuncOp(sym_name="pyopt_fail", function_type=FunctionType([llvm.pointer, i64], []))
        rewriter.at_end(module.regions[0].entry).insert(declaration)
    return locations


def _is_small_count(count: Value) -> bool:
    constant = count.op.value if isinstance(count.op, llvm.ConstantOp) else None
    return isinstance(constant, IntegerAttr) and constant.unsigned <= _MAX_UNCHECKED_ALLOCA_COUNT


def _check_large_allocas(module: Op, rewriter: Rewriter) -> None:
    """Pass the count of each dynamic or large alloca in `module` through `pyopt_check_alloca`.

    Such an alloca could skip the stack's guard pages, and overwrite other memory.
    """
    alloca_ops = [
        op for op in module.find_ops(llvm.AllocaOp) if op.count.type is i64 and not _is_small_count(op.count)
    ]
    for op in alloca_ops:
        builder = rewriter.before(op)
        null_pointer = builder.value(llvm.ZeroOp(result=llvm.pointer))
        element_end = builder.value(llvm.GEPOp.build(null_pointer, op.elem_type, 1))
        operands = [op.count, builder.value(llvm.PtrToIntOp(element_end, result=i64))]
        rewriter.update(
            op, count=builder.value(llvm.CallOp(operands, callee="pyopt_check_alloca", outputs=[i64]))
        )
    if alloca_ops:
        declaration = llvm.FuncOp(
            sym_name="pyopt_check_alloca", function_type=FunctionType([i64, i64], [i64])
        )
        rewriter.at_end(module.regions[0].entry).insert(declaration)
