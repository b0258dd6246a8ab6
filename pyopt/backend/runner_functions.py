"""The functions that programs expect from MLIR's runner libraries, as callbacks into Python."""

import ctypes
import re
import sys
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from ctypes import CFUNCTYPE, c_char_p, c_double, c_float, c_int64, c_uint16, c_uint64, c_void_p
from functools import cache, partial
from typing import Any, NamedTuple

import numpy as np

from pyopt.backend.arrays import ElementFormat, read_ranked_descriptor, view_descriptor
from pyopt.backend.linker import keep_alive
from pyopt.dialects.function_like import C_INTERFACE_PREFIX
from pyopt.execute.machine import PRINTED_VALUE
from pyopt.execute.numbers import Data, get_dtype
from pyopt.execute.runtime import (
    NANOSECOND_CLOCKS,
    PRINT_MEMREF,
    PUNCTUATION,
    format_memref,
    format_memref_header,
    format_number,
)
from pyopt.ir import ComplexType, FloatType, IntegerType, Type, VectorType, bf16, f16, f32, index

_PRINT_SHAPE = re.compile(r"printMemrefShape(F\d+|[IC]\d+|Ind)")
_PRINT_VECTORS = "printMemrefVector4x4xf32"
_VERIFY_MEMREF = re.compile(r"verifyMemRef(B?F\d+|[IC]\d+|Ind)")


class RecordedOutput(NamedTuple):
    """The values that a program prints, and its text with `PRINTED_VALUE` for each."""

    values: list[Data]
    text: list[str]


_recordings: list[RecordedOutput] = []


@contextmanager
def record_output() -> Iterator[RecordedOutput]:
    """Record what native code prints instead of printing it, and stop its clocks at zero."""
    _recordings.append(RecordedOutput([], []))
    try:
        yield _recordings[-1]
    finally:
        _recordings.pop()


def _write(text: str) -> None:
    (_recordings[-1].text.append if _recordings else sys.stdout.write)(text)


def _record_value(data: Data) -> None:
    _recordings[-1].values.append(data)
    _write(PRINTED_VALUE)


def _print_number(dtype: Any, value: float) -> None:
    data = np.asarray(value, dtype)
    _record_value(data) if _recordings else _write(format_number(data))


def _print_half(element_type: Type, bits: int) -> None:
    _print_number(np.float32, float(np.asarray(bits, np.uint16).view(get_dtype(element_type))))


def _print_flops(flops: float) -> None:
    (_write if _recordings else sys.stderr.write)(f"{flops / 1e9:f} GFLOPS\n")


_FUNCTIONS: dict[str, tuple[Any, Callable[..., Any]]] = {
    "printF16": (CFUNCTYPE(None, c_uint16), partial(_print_half, f16)),
    "printBF16": (CFUNCTYPE(None, c_uint16), partial(_print_half, bf16)),
    "printF32": (CFUNCTYPE(None, c_float), partial(_print_number, np.float32)),
    "printF64": (CFUNCTYPE(None, c_double), partial(_print_number, np.float64)),
    "printI64": (CFUNCTYPE(None, c_int64), partial(_print_number, np.int64)),
    "printU64": (CFUNCTYPE(None, c_uint64), partial(_print_number, np.uint64)),
    "printString": (CFUNCTYPE(None, c_char_p), lambda text: _write(text.decode(errors="replace"))),
    "printFlops": (CFUNCTYPE(None, c_double), _print_flops),
    "rtclock": (CFUNCTYPE(c_double), lambda: 0.0 if _recordings else time.perf_counter()),
    **dict.fromkeys(NANOSECOND_CLOCKS, (CFUNCTYPE(c_int64), lambda: 0 if _recordings else time.time_ns())),
    **{name: (CFUNCTYPE(None), partial(_write, text)) for name, text in PUNCTUATION.items()},
}


def _get_element_format(suffix: str) -> ElementFormat:
    """Return the format for the `suffix` of a function's name, such as `F32`."""
    suffix = suffix.lower()
    if suffix == "ind":
        return ElementFormat(index)
    if suffix[0] == "c":
        return ElementFormat(ComplexType(FloatType(f"f{suffix[1:]}")))
    return ElementFormat(IntegerType(int(suffix[1:])) if suffix[0] == "i" else FloatType(suffix))


def _print_memref(element_format: ElementFormat, rank: int, address: int, prefix: str = "") -> None:
    words = read_ranked_descriptor(address, rank)
    if _recordings:
        return _record_value(element_format.decode(view_descriptor(words, element_format)))
    text = format_memref(view_descriptor(words, element_format), words[2], words[3 + rank :])
    if element_format.dtype == np.int8:  # The runner library prints these as characters.
        header_line, newline, rows = text.partition("\n")
        text = header_line + newline + re.sub(r"-?\d+", lambda number: chr(int(number[0]) % 256), rows)
    _write(text.replace("0x0", hex(words[1]), 1).removeprefix(prefix))


def _print_memref_shape(rank: int, address: int) -> None:
    words = read_ranked_descriptor(address, rank)
    header = format_memref_header(words[3 : 3 + rank], words[2], words[3 + rank :])
    _write(header.replace("0x0", hex(0 if _recordings else words[1]), 1) + "\n")


def _count_mismatches(element_format: ElementFormat, *unranked_words: int) -> int:
    """Count the differing elements of two unranked memrefs of `element_format`; -1 if their shapes differ."""
    arrays: list[Data] = [
        view_descriptor(read_ranked_descriptor(address, rank), element_format)
        for rank, address in zip(unranked_words[::2], unranked_words[1::2])
    ]
    actual, expected = arrays
    if actual.shape != expected.shape:
        return -1
    if element_format.dtype.kind == "i":
        return int(np.count_nonzero(actual != expected))
    tolerance = 1e-12 if element_format.dtype in (np.float64, np.complex128) else 1e-6
    with np.errstate(all="ignore"):
        return int(np.count_nonzero(~(abs(actual - expected) <= tolerance * abs(expected))))


def _wrap_unranked(
    function: Callable[..., Any], count: int, result_type: Any, *, has_c_interface: bool
) -> Any:
    """Return the callback for `function`, which takes a rank and an address for each of `count` memrefs."""
    if not has_c_interface:
        return CFUNCTYPE(result_type, *[c_int64] * 2 * count)(function)
    return CFUNCTYPE(result_type, *[ctypes.POINTER(c_int64)] * count)(
        lambda *memrefs: function(*[word for memref in memrefs for word in memref[:2]])
    )


@cache
def find_runner_function(symbol: str) -> int | None:
    """Return the address of the runner function `symbol`, or `None` if there is none."""
    name = symbol.removeprefix(C_INTERFACE_PREFIX)
    if name in _FUNCTIONS:
        prototype, function = _FUNCTIONS[name]
        callback = prototype(function)
    elif match := PRINT_MEMREF.fullmatch(name):
        print_memref = partial(_print_memref, _get_element_format(match[2]))
        if match[1]:
            callback = CFUNCTYPE(None, c_void_p)(partial(print_memref, int(match[1][0]), prefix="Unranked "))
        else:
            callback = _wrap_unranked(print_memref, 1, None, has_c_interface=name != symbol)
    elif name == _PRINT_VECTORS:
        element_format = ElementFormat(VectorType((4, 4), f32))
        callback = CFUNCTYPE(None, c_void_p)(partial(_print_memref, element_format, 2, prefix="Unranked "))
    elif _PRINT_SHAPE.fullmatch(name):
        callback = _wrap_unranked(_print_memref_shape, 1, None, has_c_interface=name != symbol)
    elif match := _VERIFY_MEMREF.fullmatch(name):
        count_mismatches = partial(_count_mismatches, _get_element_format(match[1]))
        callback = _wrap_unranked(count_mismatches, 2, c_int64, has_c_interface=name != symbol)
    else:
        return None
    return ctypes.cast(keep_alive(callback), c_void_p).value
