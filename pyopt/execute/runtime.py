"""The functions that programs expect from MLIR's runner libraries: printing and clocks."""

import re
import time
from collections.abc import Callable, Sequence

import numpy as np

from pyopt.dialects.function_like import C_INTERFACE_PREFIX
from pyopt.execute.errors import UnsupportedOpError
from pyopt.execute.machine import PRINTED_VALUE, Machine
from pyopt.execute.numbers import Data, is_float, to_unsigned
from pyopt.execute.values import Array, Buffer, get_row_major_strides
from pyopt.ir import Type, Value, f64

PUNCTUATION = {"printOpen": "( ", "printClose": " )", "printComma": ", ", "printNewline": "\n"}
PRINT_MEMREF = re.compile(r"print_?[mM]emref_?(\dd)?(B?F\d+|[ICifc]\d+|Ind)")
NANOSECOND_CLOCKS = ("nanoTime", "nano_time")
"""The second is the name in MLIR 14 and earlier."""
_PRINT_NUMBER = re.compile(r"print(B?F|I|U)\d+")


def format_number(data: Data) -> str:
    """Return the scalar `data` formatted like C's `%g` or `%d`."""
    if data.dtype.kind == "c":
        return f"({format_number(data.real)},{format_number(data.imag)})"
    if not is_float(data.dtype):
        return str(int(data))
    return "-nan" if np.isnan(data) and np.signbit(data) else f"{float(data):g}"


def print_value(machine: Machine, value: Array, formatter: Callable[[Data], str]) -> None:
    """Print `value`, or record it for a comparison."""
    if machine.settings.write is None:
        machine.printed.append(value.copy())
        machine.printed_text.append(PRINTED_VALUE)
    else:
        machine.settings.write(formatter(machine.defined(value)))


def print_text(machine: Machine, text: str) -> None:
    """Print `text`, or keep it for a comparison."""
    (machine.settings.write or machine.printed_text.append)(text)


def _format_element(data: Data) -> str:
    if not data.ndim:
        return format_number(data)
    separator = ", " + "  " * (data.ndim - 1)
    return f"({separator.join([_format_element(np.asarray(row)) for row in data])})"


def _format_rows(data: Data, rank: int, depth: int = 1) -> str:
    """Format `data`, whose axes after the first `rank` are those of a vector element."""
    if rank <= 1:
        elements = data if rank else data[None]
        return f"[{',   '.join([_format_element(np.asarray(element)) for element in elements])}]"
    return "[" + f", \n{' ' * depth}".join([_format_rows(row, rank - 1, depth + 1) for row in data]) + "]"


def _format_memref(datum: Array | Buffer, data: Data) -> str:
    return (
        format_memref(data, datum.offset, datum.strides) if isinstance(datum, Buffer) else format_memref(data)
    )


def format_memref_header(shape: Sequence[int], offset: int, strides: Sequence[int]) -> str:
    return (
        f"Unranked Memref base@ = 0x0 rank = {len(shape)} offset = {offset} sizes = {list(shape)} "
        f"strides = {list(strides)}"
    )


def format_memref(data: Data, offset: int = 0, strides: Sequence[int] | None = None) -> str:
    """Return what `printMemrefF32` and its variants print for a memref with the elements `data`."""
    strides = get_row_major_strides(data.shape) if strides is None else strides
    header = format_memref_header(data.shape[: len(strides)], offset, strides)
    return f"{header} data = \n{_format_rows(data, len(strides))}\n"


def call_external(
    machine: Machine, name: str, arguments: Sequence[Value], result_types: Sequence[Type]
) -> list[Array]:
    name = name.removeprefix(C_INTERFACE_PREFIX)
    prints_one = len(arguments) == 1 and not result_types
    if prints_one and PRINT_MEMREF.fullmatch(name):
        datum = machine.values[arguments[0]]
        print_value(machine, machine.contents(arguments[0]), lambda data: _format_memref(datum, data))
    elif prints_one and _PRINT_NUMBER.fullmatch(name) and not machine.contents(arguments[0]).shape:
        is_unsigned = name == "printU64"
        print_value(
            machine,
            machine[arguments[0]],
            lambda scalar: format_number(to_unsigned(scalar, 64) if is_unsigned else scalar),
        )
    elif name == "printFlops" and [value.type for value in arguments] == [f64] and not result_types:
        print_text(machine, f"{float(machine[arguments[0]].data) / 1e9:f} GFLOPS\n")
    elif name in PUNCTUATION and not result_types:
        print_text(machine, PUNCTUATION[name])
    elif name in ("rtclock", *NANOSECOND_CLOCKS) and len(result_types) == 1:
        # Runs that are compared must see the same times.
        timestamp_ns = time.time_ns() if machine.settings.write else 0
        return [
            Array(
                np.asarray(timestamp_ns / 1e9 if name == "rtclock" else timestamp_ns).astype(
                    machine.get_dtype(result_types[0])
                )
            )
        ]
    else:
        raise UnsupportedOpError(f"cannot call the external function @{name}")
    return []
