"""Loads object files into this process."""

import ctypes
from collections.abc import Iterable, Mapping
from functools import cache
from itertools import count
from typing import Any

from pyopt.backend.target import LLVM_LOCK, load_llvm
from pyopt.ir import PyoptError

_library_ids = count()


@cache
def _get_jit() -> Any:
    return keep_alive(load_llvm().create_lljit_compiler(use_jit_link=True, suppress_errors=True))


def keep_alive[T](value: T) -> T:
    """Return `value`, and never finalize it: threads and arrays use it during interpreter shutdown too."""
    ctypes.pythonapi.Py_IncRef(ctypes.py_object(value))
    return value


@cache
def _get_libraries() -> list[ctypes.CDLL]:
    """Return the process, and llvmlite's library, which links libm and the compiler's helper functions."""
    return [ctypes.CDLL(None), load_llvm().ffi.lib._lib]


def find_process_symbol(name: str) -> int | None:
    """Return the address of the C symbol `name` in this process, or `None`."""
    for library in _get_libraries() if name.isascii() and "\0" not in name else ():
        try:
            return ctypes.cast(library[name], ctypes.c_void_p).value
        except AttributeError:
            continue
    return None


def link_object(object_code: bytes, imports: Mapping[str, int], exports: Iterable[str]) -> Any:
    """Load `object_code`, and return a mapping from `exports` to addresses that keeps the code alive.

    A symbol that `imports` lacks is looked up in the process.
    """
    builder = load_llvm().JITLibraryBuilder().add_object_img(object_code).add_current_process()
    for name, address in imports.items():
        builder.import_symbol(name, address)
    for name in exports:
        builder.export_symbol(name)
    with LLVM_LOCK:
        try:
            return builder.link(_get_jit(), f"pyopt{next(_library_ids)}")
        except RuntimeError as error:
            raise PyoptError(f"cannot link the compiled code: {error}") from None
