"""The runtime library of compiled code. Its `.ll` files are compiled once per process."""

import ctypes
import mmap
import os
import re
import threading
from ctypes import CFUNCTYPE, c_char_p, c_int64, c_size_t, c_void_p, py_object
from functools import cache
from importlib import import_module
from pathlib import Path
from string import Template

import numpy as np

from pyopt.backend.linker import keep_alive, link_object
from pyopt.backend.target import LLVM_LOCK, emit_object, get_host_target
from pyopt.execute.numbers import Data
from pyopt.ir import PyoptError

STACK_BYTES = 1 << 30
"""The address space of each stack. Only the pages that are used take memory."""
_GUARD_BYTES = 1 << 20
_STACK_LIMIT_OFFSET = 2 * _GUARD_BYTES
"""A checked alloca leaves this much of a stack for the guard and for the frames of callees."""
_CONSTANTS = {"MIN_CACHED_BYTES": 1 << 15, "MAX_CACHED_BYTES": 1 << 30, "SPIN_COUNT": 4096}
_PAUSE_INSTRUCTIONS = {
    "x86_64": "call void @llvm.x86.sse2.pause()",
    "aarch64": "call void @llvm.aarch64.hint(i32 1)",
    "arm64": "call void @llvm.aarch64.hint(i32 1)",
}
_REPLACED_SYMBOLS = (
    *("malloc", "calloc", "realloc", "aligned_alloc", "free", "abort", "memrefCopy"),
    *("__truncdfhf2", "__truncsfhf2", "__truncdfbf2", "__truncsfbf2", "__extendhfsf2"),
)
_SET_HANDLER_INDEX = 304
"""The index of `PyDataMem_SetHandler` in NumPy's C API table."""


class CallState(ctypes.Structure):
    """The state of one call of compiled code: `%Call` in calls.ll. It is reused for later calls."""

    _fields_ = [
        ("allocations", c_void_p),
        ("lock", c_int64),
        ("failure_message", c_char_p),
        ("failure_index", c_int64),
        ("thread_count", c_int64),
        ("stack_top", c_void_p),
        ("stack_limit", c_int64),
    ]


class _ArrayHandler(ctypes.Structure):
    """NumPy's `PyDataMem_Handler`."""

    _fields_ = [("name", ctypes.c_char * 127), ("version", ctypes.c_uint8), ("allocator", c_void_p * 5)]


class Runtime:
    """The loaded library. `symbols` has the addresses that compiled code links against."""

    def __init__(self) -> None:
        if os.name != "posix":
            raise PyoptError(f"native code requires a POSIX system, but got {os.name!r}")
        target = get_host_target()
        source = "".join([path.read_text() for path in sorted(Path(__file__).parent.glob("*.ll"))])
        pause_instruction = _PAUSE_INSTRUCTIONS.get(target.triple.partition("-")[0], "")
        source = Template(source).substitute(_CONSTANTS, PAUSE=pause_instruction)
        names = re.findall(r"^define \w+ @(pyopt_\w+)", source, re.MULTILINE)
        self._library = library = link_object(emit_object(source, target, 1), {}, names)
        self.symbols: dict[str, int] = {name: library[name] for name in names}
        self.symbols |= {name: library[f"pyopt_{name}"] for name in _REPLACED_SYMBOLS}
        self.invoke = CFUNCTYPE(None, c_void_p, c_void_p, c_void_p)(library["pyopt_invoke"])
        self.release_call = ctypes.PYFUNCTYPE(None, c_void_p)(library["pyopt_release_call"])
        self.detach_blocks = ctypes.PYFUNCTYPE(None, c_void_p)(library["pyopt_detach_blocks"])
        self._offer_block = ctypes.PYFUNCTYPE(c_int64, c_void_p, c_void_p, c_int64)(
            library["pyopt_offer_block"]
        )
        self.idle_states: list[CallState] = []
        self.worker_count = 0
        self._worker_lock = threading.Lock()
        self._libc = ctypes.CDLL(None)
        self._create_array_handler()
        CFUNCTYPE(None)(library["pyopt_initialize"])()
        os.register_at_fork(after_in_child=self._reset_after_fork)

    def _create_array_handler(self) -> None:
        functions = [self.symbols[f"pyopt_array_{name}"] for name in ("malloc", "calloc", "realloc", "free")]
        self._handler = _ArrayHandler(b"pyopt", 1, (c_void_p * 5)(None, *functions))
        self._capsule_name = b"mem_handler"
        python_api = ctypes.pythonapi
        create_capsule = ctypes.PYFUNCTYPE(py_object, c_void_p, c_char_p, c_void_p)(
            ("PyCapsule_New", python_api)
        )
        self._capsule = create_capsule(ctypes.addressof(self._handler), self._capsule_name, None)
        get_table = ctypes.PYFUNCTYPE(ctypes.POINTER(c_void_p), py_object, c_char_p)(
            ("PyCapsule_GetPointer", python_api)
        )
        api_table = get_table(import_module("numpy._core.multiarray")._ARRAY_API, None)
        self._set_array_handler = ctypes.PYFUNCTYPE(py_object, py_object)(api_table[_SET_HANDLER_INDEX])

    def _reset_after_fork(self) -> None:
        self.worker_count, self._worker_lock = 0, threading.Lock()
        for name in ("pyopt_reset_pool", "pyopt_reset_cache"):
            CFUNCTYPE(None)(self.symbols[name])()

    def _allocate_stack(self) -> tuple[int, int]:
        """Return the address and size of a new stack, which is smaller if the address space is limited."""
        size = STACK_BYTES
        while True:
            try:
                stack_mapping = mmap.mmap(-1, size, flags=mmap.MAP_PRIVATE | mmap.MAP_NORESERVE)
                break
            except OSError as error:
                if (size := size // 4) <= _GUARD_BYTES:
                    raise PyoptError(f"cannot allocate a stack: {error.strerror}") from None
        address = ctypes.addressof(keep_alive(ctypes.c_char.from_buffer(stack_mapping)))
        self._libc.mprotect(c_void_p(address), c_size_t(_GUARD_BYTES), 0)
        return address, size

    def create_state(self) -> CallState:
        """Return a `CallState` with a stack of its own."""
        address, size = self._allocate_stack()
        return CallState(stack_top=address + size - mmap.PAGESIZE, stack_limit=address + _STACK_LIMIT_OFFSET)

    def start_workers(self, count: int) -> None:
        """Grow the pool to `count` workers."""
        with self._worker_lock:
            while self.worker_count < count:
                attributes, thread = (c_int64 * 16)(), c_void_p()
                address, size = self._allocate_stack()
                self._libc.pthread_attr_init(attributes)
                self._libc.pthread_attr_setstack(attributes, c_void_p(address), c_size_t(size))
                start_routine, index = c_void_p(self.symbols["pyopt_run_worker"]), self.worker_count + 1
                parameters = keep_alive((c_int64 * 2)(index, address + _STACK_LIMIT_OFFSET))
                error_code = self._libc.pthread_create(
                    ctypes.byref(thread), attributes, start_routine, parameters
                )
                self._libc.pthread_attr_destroy(attributes)
                if error_code:
                    raise PyoptError(f"cannot start worker thread {index}: {os.strerror(error_code)}")
                self.worker_count += 1

    def adopt_block(self, state: CallState, view: Data) -> Data | None:
        """Return an array like the contiguous `view` that owns its memory, a block of a finished call.

        Return `None` if the call has no such block, or if `view` covers less than half of it.
        """
        previous_handler = self._set_array_handler(self._capsule)
        try:
            is_offered = self._offer_block(ctypes.addressof(state), view.ctypes.data, view.nbytes)
            return np.empty(view.shape, view.dtype) if is_offered else None
        finally:
            self._set_array_handler(previous_handler)


@cache
def _create_runtime() -> Runtime:
    return keep_alive(Runtime())


def get_runtime() -> Runtime:
    """Return the runtime of this process."""
    with LLVM_LOCK:
        return _create_runtime()
